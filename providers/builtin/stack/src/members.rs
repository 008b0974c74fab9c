//! The child stack of a group or chain, and the attributes that come back from it.
//!
//! The template names only types and properties. Every value goes through one `json` parameter, so data stays
//! data whatever it looks like. Both are written as text, member by member: a tree of 100,000 members would
//! not fit in a provider's memory.

use std::collections::BTreeMap;
use std::fmt::Write;

use sinter_sdk::prelude::*;
use sinter_sdk::serde_json::value::RawValue;
use sinter_sdk::{ChildResult, ChildStack, Marked, Marks, pointer_to};

pub const MAX_MEMBERS: usize = 1_000_000;
/// The template and the parameters together.
const MAX_BYTES: usize = 128 << 20;

pub struct Member<'a> {
    /// Letters, digits, `_` and `-`.
    pub name: &'a str,
    pub type_name: &'a str,
    pub properties: &'a Marked<Object>,
    pub metadata: Option<&'a Marked<Json>>,
    pub after: Option<&'a str>,
}

pub struct Members {
    hot: bool,
    expected: usize,
    added: usize,
    template: String,
    values: String,
    marks: Marks,
}

impl Members {
    pub fn new(hot: bool, expected: usize) -> Self {
        let version = if hot { r#""heat_template_version":"2021-04-16","# } else { "" };
        let template = format!(r#"{{{version}"parameters":{{"members":{{"type":"json"}}}},"resources":{{"#);
        Self { hot, expected, added: 0, template, values: r#"{"members":{"#.into(), marks: Marks::default() }
    }

    pub fn add(&mut self, member: &Member) -> Result<()> {
        let Member { name, properties, .. } = *member;
        let before = (self.template.len(), self.values.len());
        let comma = if self.added == 0 { "" } else { "," };
        let _ = write!(self.template, r#"{comma}"{name}":{{"type":{}"#, json!(member.type_name));
        let _ = write!(
            self.values,
            r#"{comma}"{name}":{}"#,
            sinter_sdk::serde_json::to_string(&properties.data)?
        );
        self.marks.graft(&format!("/members/{name}"), &properties.marks);
        self.template.push_str(r#","properties":{"#);
        for (position, key) in properties.data.keys().enumerate() {
            let comma = if position == 0 { "" } else { "," };
            let step = json!(if self.hot { key.clone() } else { key.replace("${", "$${") });
            let _ =
                write!(self.template, r#"{comma}{}:{{"get_param":["members","{name}",{step}]}}"#, json!(key));
        }
        self.template.push('}');
        if let Some(metadata) = member.metadata {
            // No member's name has a dot.
            if self.added == 0 {
                let _ = write!(self.values, r#",".metadata":{}"#, metadata.data);
                self.marks.graft("/members/.metadata", &metadata.marks);
            }
            self.template.push_str(r#","metadata":{"get_param":["members",".metadata"]}"#);
        }
        if let Some(previous) = member.after {
            let _ = write!(self.template, r#","depends_on":"{previous}""#);
        }
        self.template.push('}');
        self.added += 1;
        self.make_room(self.template.len() - before.0, self.values.len() - before.1)
    }

    /// Refuses as soon as the size can be foreseen, and otherwise spares the texts from doubling as they grow.
    fn make_room(&mut self, template_each: usize, values_each: usize) -> Result<()> {
        const SAMPLE: usize = 1000;
        let size = self.template.len() + self.values.len();
        if size > MAX_BYTES
            || (self.added == SAMPLE && (size / SAMPLE).saturating_mul(self.expected) > MAX_BYTES)
        {
            return Err(Failure::permanent(format!(
                "{} members expand to more than the limit of {} MiB",
                self.expected,
                MAX_BYTES >> 20
            )));
        }
        if self.added == SAMPLE {
            // Later names are up to three digits longer.
            let room = |each: usize| (each + 6).saturating_mul(self.expected - SAMPLE).min(MAX_BYTES / 2);
            self.template.reserve_exact(room(template_each));
            self.values.reserve_exact(room(values_each));
        }
        Ok(())
    }

    pub fn finish(self) -> Result<ChildStack> {
        let parameters = RawValue::from_string(self.values + "}}")?;
        Ok(ChildStack::inline(self.template + "}}").parameters(&parameters, &self.marks))
    }
}

/// A group's or chain's own attributes. The host finds any other one in the members.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-members" = "spread", "additionalProperties" = true))]
pub struct References {
    /// The members' references, in order.
    refs: Vec<Json>,
    /// Each member's name, mapped to its reference.
    pub refs_map: Object,
    /// The names that `removal_policies` has taken out of use.
    pub removed_rsrc_list: Vec<String>,
}

impl References {
    pub fn of<'a>(
        result: &ChildResult,
        names: impl Iterator<Item = &'a str>,
        removed: Vec<String>,
    ) -> Result<Marked<Self>> {
        #[derive(Deserialize)]
        struct Made {
            #[serde(default)]
            reference: Json,
        }

        let found = result.resources::<Option<BTreeMap<String, Option<Made>>>>()?;
        let mut made = found.data.unwrap_or_default();
        let mut all =
            Marked { data: Self { removed_rsrc_list: removed, ..Self::default() }, marks: Marks::default() };
        for (index, name) in names.enumerate() {
            let reference = made.remove(name).flatten().map_or(Json::Null, |made| made.reference);
            if !found.marks.is_empty() {
                let marks = found.marks.under(&format!("/{name}/reference"));
                all.marks.graft(&format!("/refs/{index}"), &marks);
                all.marks.graft(&pointer_to("/refs_map", name), &marks);
            }
            all.data.refs.push(reference.clone());
            all.data.refs_map.insert(name.to_owned(), reference);
        }
        Ok(all)
    }
}

/// The properties that members share. To Heat a null is a property left out.
pub fn shared(properties: Option<&Object>, marks: Marks, hot: bool) -> Marked<Object> {
    let mut data = properties.cloned().unwrap_or_default();
    data.retain(|key, value| !hot || !value.is_null() || marks.is_unknown(&pointer_to("", key)));
    let mut kept = Marks::default();
    for key in data.keys() {
        let place = pointer_to("", key);
        kept.graft(&place, &marks.under(&place));
    }
    Marked { data, marks: kept }
}
