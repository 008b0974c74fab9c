use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use sinter_sdk::prelude::*;
use sinter_sdk::{ChildResult, ChildStack, ChildWork, Marked, Marks, pointer_to};

use crate::members::{MAX_MEMBERS, Member, Members, References, shared};
use crate::nested::{conclude, passes_requests_to_its_child, propose};
use crate::placeholder::{Placeholder, as_text, fill};

/// Resources of one type, by number or one for each entry of a list or map.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"count": 2, "resource_def": {"type": "test::Value", "properties": {"value": "%index%"}}},
    {"for_each": ["a", "b"], "batch": 1, "resource_def": {"type": "test::Value", "properties": {"value": "%key%"}}},
]))]
pub struct Group {
    /// The members' `type`, `properties` and `metadata`.
    resource_def: Definition,
    /// How many members, named `0`, `1` and so on. One, if neither this nor `for_each` is given.
    #[schemars(range(max = 1_000_000))]
    count: Option<usize>,
    /// One member for each entry, named by its key. In its properties `%key%` and `%value%` are replaced.
    #[schemars(extend("type" = ["array", "object", "null"]))]
    for_each: Option<Json>,
    /// The text in a member's properties that its index replaces.
    #[serde(default = "index_var")]
    #[schemars(length(min = 3))]
    index_var: String,
    /// The most members that are created or changed at once. A failure stops the later batches.
    #[schemars(range(min = 1), extend("x-batch" = true))]
    batch: Option<usize>,
    /// Members to take out, each policy a `resource_list` of names or references. Their names are not used again.
    removal_policies: Option<Vec<RemovalPolicy>>,
    /// With `update`, only the names that are listed now stay out of use.
    #[serde(default)]
    removal_policies_mode: RemovalMode,
    /// The members convert their properties as Heat does. A HOT template sets it.
    #[serde(default)]
    hot: bool,
}

fn index_var() -> String {
    "%index%".into()
}

#[derive(Deserialize, JsonSchema)]
struct Definition {
    #[serde(rename = "type")]
    type_name: String,
    properties: Option<Object>,
    metadata: Option<Object>,
}

#[derive(Deserialize, JsonSchema)]
struct RemovalPolicy {
    resource_list: Option<Vec<Json>>,
}

#[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum RemovalMode {
    #[default]
    Append,
    Update,
}

/// A member's name, and with `for_each` the entry that it stands for.
struct Seat<'a> {
    name: String,
    entry: Option<Box<Entry<'a>>>,
}

struct Entry<'a> {
    index: usize,
    key: String,
    value: &'a Json,
    place: String,
}

/// Spells any key as a resource's name.
fn name_for(key: &str) -> String {
    let mut name = String::new();
    for character in key.chars() {
        if character.is_alphanumeric() || matches!(character, '_' | '-') {
            name.push(character);
        } else {
            let _ = write!(name, "_{:02x}", u32::from(character));
        }
    }
    if name.is_empty() || name == "params" { name + "_" } else { name }
}

impl Group {
    fn entries(&self) -> Option<Vec<Entry<'_>>> {
        Some(match self.for_each.as_ref()? {
            Json::Array(items) => {
                // A scalar is its own key, so that taking one out of the list moves no other.
                let entry = |(index, value): (usize, _)| {
                    let is_scalar = !Json::is_array(value) && !Json::is_object(value);
                    let key = if is_scalar { as_text(value) } else { index.to_string() };
                    Entry { index, key, value, place: format!("/for_each/{index}") }
                };
                items.iter().enumerate().map(entry).collect()
            }
            map => {
                let entry = |(index, (key, value)): (usize, (&String, _))| Entry {
                    index,
                    key: key.clone(),
                    value,
                    place: pointer_to("/for_each", key),
                };
                map.as_object()?.iter().enumerate().map(entry).collect()
            }
        })
    }

    fn seats(&self, removed: &[String]) -> Vec<Seat<'_>> {
        let removed: BTreeSet<_> = removed.iter().collect();
        let in_use = |seat: &Seat| !removed.contains(&seat.name);
        match self.entries() {
            Some(entries) => {
                let seats = entries
                    .into_iter()
                    .map(|entry| Seat { name: name_for(&entry.key), entry: Some(Box::new(entry)) });
                seats.filter(in_use).collect()
            }
            None => {
                let numbered = (0usize..).map(|index| Seat { name: index.to_string(), entry: None });
                numbered.filter(in_use).take(self.count.unwrap_or(1)).collect()
            }
        }
    }

    /// Comes before anything is allocated for the members.
    fn validate(&self, marks: &Marks) -> Result<()> {
        let total = match &self.for_each {
            Some(Json::Array(items)) => items.len(),
            Some(Json::Object(entries)) => entries.len(),
            _ => self.count.unwrap_or(1),
        };
        if total > MAX_MEMBERS {
            return Err(Failure::permanent(format!(
                "{total} members are more than the limit of {MAX_MEMBERS}"
            )));
        }
        let Some(entries) = self.entries() else { return Ok(()) };
        let refuse = |message: &str| Err(Failure::permanent(message).at("/for_each"));
        if self.count.is_some() {
            return refuse("give `count` or `for_each`, not both");
        }
        let keyed_by_value = |entry: &&Entry| {
            self.for_each.as_ref().is_some_and(Json::is_array) && entry.key == as_text(entry.value)
        };
        if marks.is_secret("/for_each")
            || entries.iter().filter(keyed_by_value).any(|entry| marks.is_secret(&entry.place))
        {
            return refuse("keys become names, which are shown: use a map with plain keys and secret values");
        }
        let mut names = BTreeSet::new();
        match entries.iter().find(|entry| !names.insert(name_for(&entry.key))) {
            Some(again) => refuse(&format!("two members would be named `{}`", name_for(&again.key))),
            None => Ok(()),
        }
    }

    /// The names that are out of use, sorted. As in Heat, an entry that names no member is passed over.
    fn removed(&self, old: Option<&Existing<Self>>) -> Vec<String> {
        let policies = self.removal_policies.iter().flatten();
        let listed: BTreeSet<_> =
            policies.flat_map(|policy| policy.resource_list.iter().flatten()).map(as_text).collect();
        let Some(old) = old else { return listed.into_iter().collect() };
        let before = &old.state.attributes;
        let appends = self.removal_policies_mode == RemovalMode::Append;
        let still_out = |name: &&String| appends || listed.contains(*name);
        let mut removed: BTreeSet<_> = before.removed_rsrc_list.iter().filter(still_out).cloned().collect();
        if !listed.is_empty() {
            let reference = |name: &String| before.refs_map.get(name).and_then(Json::as_str);
            let is_listed = |name: &String| {
                listed.contains(name) || reference(name).is_some_and(|it| listed.contains(it))
            };
            let names = old.properties.seats(&before.removed_rsrc_list).into_iter().map(|seat| seat.name);
            removed.extend(names.filter(is_listed));
        }
        removed.into_iter().collect()
    }

    fn shared(&self, marks: &Marks) -> Marked<Object> {
        shared(self.resource_def.properties.as_ref(), marks.under("/resource_def/properties"), self.hot)
    }

    fn properties(&self, shared: &Marked<Object>, seat: &Seat, marks: &Marks) -> Result<Marked<Object>> {
        let (name, plain) = (self.index_var.as_str(), &Marks::default());
        let Some(entry) = &seat.entry else {
            return fill(shared, &[Placeholder { name, value: &json!(seat.name), marks: plain }]);
        };
        let placeholders = [
            Placeholder { name, value: &json!(entry.index.to_string()), marks: plain },
            Placeholder { name: "%key%", value: &json!(entry.key), marks: plain },
            Placeholder { name: "%value%", value: entry.value, marks: &marks.under(&entry.place) },
        ];
        fill(shared, &placeholders)
    }

    fn child(&self, seats: &[Seat], marks: &Marks) -> Result<ChildStack> {
        let Definition { type_name, metadata, .. } = &self.resource_def;
        let metadata = metadata
            .as_ref()
            .map(|data| Marked { data: json!(data), marks: marks.under("/resource_def/metadata") });
        let (shared, mut members) = (self.shared(marks), Members::new(self.hot, seats.len()));
        for seat in seats {
            let properties = &self.properties(&shared, seat, marks)?;
            members.add(&Member {
                name: &seat.name,
                type_name,
                properties,
                metadata: metadata.as_ref(),
                after: None,
            })?;
        }
        members.finish()
    }

    /// The members that may change, in order. Those that certainly do not need no turn in a batch.
    fn changing(&self, seats: &[Seat], old: Option<&Existing<Self>>) -> Result<Vec<String>> {
        // A template file, or a name in the registry such as `My::Server`, can change under the same name.
        let type_name = &self.resource_def.type_name;
        let is_plain = type_name.contains("::")
            && type_name.starts_with(char::is_lowercase)
            && !type_name.starts_with("stack::");
        let comparable = |old: &&Existing<Self>| {
            old.unfinished.is_none() && old.properties.resource_def.type_name == *type_name
        };
        let Some(old) = old.filter(|_| is_plain).filter(comparable) else {
            return Ok(seats.iter().map(|seat| seat.name.clone()).collect());
        };
        let (was, plain) = (&old.properties, &Marks::default());
        let old_seats = was.seats(&old.state.attributes.removed_rsrc_list);
        let old_seats: BTreeMap<_, _> = old_seats.iter().map(|seat| (&seat.name, seat)).collect();
        let (shared, old_shared) = (self.shared(plain), was.shared(plain));
        let mut changing = Vec::new();
        for seat in seats {
            let before =
                old_seats.get(&seat.name).map(|seat| was.properties(&old_shared, seat, plain)).transpose()?;
            if before.map(|before| before.data) != Some(self.properties(&shared, seat, plain)?.data) {
                changing.push(seat.name.clone());
            }
        }
        Ok(changing)
    }

    /// Keeps back the members that change after the first batch, which the host then takes a batch at a time.
    fn roll(&self, call: &Call<Self>, state: State<Self>, old: Option<&Existing<Self>>) -> Outcome<Self> {
        let seats = self.seats(&state.attributes.removed_rsrc_list);
        let waiting: Vec<_> = match self.batch {
            Some(batch) => self.changing(&seats, old)?.into_iter().skip(batch).collect(),
            None => Vec::new(),
        };
        Ok(state.delegate(ChildWork::Converge(self.child(&seats, &call.marks)?.keep(waiting))))
    }

    fn references(&self, result: &ChildResult, removed: Vec<String>) -> Result<Marked<References>> {
        References::of(result, self.seats(&removed).iter().map(|seat| seat.name.as_str()), removed)
    }

    /// Whether a plan can tell which members there are, and which properties they have.
    fn has_known_shape(&self, marks: &Marks) -> bool {
        let known = ["/count", "/removal_policies"].iter().all(|place| marks.is_known(place));
        let present = ["/for_each", "/resource_def/properties"].iter().all(|place| !marks.is_unknown(place));
        let items = self.for_each.as_ref().and_then(Json::as_array).map_or(0, Vec::len);
        known && present && (0..items).all(|index| !marks.is_unknown(&format!("/for_each/{index}")))
    }
}

impl Resource for Group {
    const NAME: &str = "Group";
    type Attributes = References;
    passes_requests_to_its_child!();

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        self.validate(&call.marks)?;
        let mut state = State::<Self>::new(&call.unique_name, References::default());
        state.attributes.removed_rsrc_list = self.removed(None);
        self.roll(call, state, None)
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        self.validate(&call.marks)?;
        let mut state = State::<Self>::new(&old.state.id, old.state.attributes.clone());
        state.marks = old.state.marks.clone();
        state.attributes.removed_rsrc_list = self.removed(Some(&old));
        self.roll(call, state, Some(&old))
    }

    fn check(self, _: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        conclude(&mut check, |mut state, result| {
            let removed = std::mem::take(&mut state.attributes).removed_rsrc_list;
            Marked { data: state.attributes, marks: state.marks } = self.references(&result, removed)?;
            Ok(state.done())
        })
    }
}

impl Planning for Group {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        let marks = &context.marks;
        let Some(group) = plan.partial()?.filter(|group| group.has_known_shape(marks)) else {
            return propose(&plan, || Ok(None), |_| Ok(Marked::<Empty>::default()));
        };
        group.validate(marks)?;
        let removed = group.removed(plan.old.as_ref());
        let child = || group.child(&group.seats(&removed), marks).map(Some);
        propose(&plan, child, |result| group.references(result, removed.clone()))
    }
}
