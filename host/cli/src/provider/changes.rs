//! What differs between the manifests of two builds.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

use serde::Serialize;
use serde_json::Value as Json;
use sinter_sandbox::{Field, Manifest, Schema, TypeManifest};

/// The keywords that decide what a property takes, and what a change of it costs.
const KEYWORDS: [&str; 17] = [
    "x-replace",
    "x-identity",
    "x-secret",
    "x-unordered",
    "x-stable",
    "x-echo",
    "x-server",
    "writeOnly",
    "default",
    "enum",
    "pattern",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];
/// Those of a type's properties as a whole.
const ROOT_KEYWORDS: [&str; 7] =
    ["x-replace", "x-identity", "x-cascade", "x-secret-id", "x-batch", "x-plan", "x-read"];
/// So many fields of a schema are compared, and so deep. A schema may refer to itself.
const MAX_FIELDS: usize = 5000;
const MAX_DEPTH: usize = 8;
/// A rename that no upgrade carries out is a change to each object, and may replace it.
const NOT_UPGRADED: &str = "with no new state version, so stored objects are not upgraded";

#[derive(Serialize)]
pub struct Change {
    change: Kind,
    /// Such as `allow.http`, `type Bucket` or `type Bucket: property size`.
    what: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    detail: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Added,
    Removed,
    Changed,
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = match self.change {
            Kind::Added => '+',
            Kind::Removed => '-',
            Kind::Changed => '~',
        };
        write!(formatter, "{sign} {}", self.what)?;
        if self.detail.is_empty() { Ok(()) } else { write!(formatter, " ({})", self.detail) }
    }
}

/// What it asks to be granted comes first.
pub fn between(old: &Manifest, new: &Manifest) -> Vec<Change> {
    let mut changes = Changes(Vec::new());
    for (capability, pair) in paired(&needs(old), &needs(new)) {
        let what = format!("asks for allow.{capability}");
        match pair {
            (None, Some(reason)) => changes.push(Kind::Added, what, reason.as_str()),
            (Some(_), None) => changes.push(Kind::Removed, what, ""),
            (Some(old), Some(new)) if old != new => changes.push(Kind::Changed, what, new.as_str()),
            _ => {}
        }
    }
    let before = changes.0.len();
    changes.schemas("config", &old.config, &new.config);
    changes.otherwise(before, "config", &[(&old.config, &new.config)]);
    for (kind, old, new) in [("type", &old.types, &new.types), ("look-up", &old.look_ups, &new.look_ups)] {
        for (name, pair) in paired(old, new) {
            let what = format!("{kind} {name}");
            match pair {
                (Some(old), Some(new)) => changes.types(&what, old, new, kind == "type"),
                (None, _) => changes.push(Kind::Added, what, ""),
                (_, None) => changes.push(Kind::Removed, what, ""),
            }
        }
    }
    changes.0
}

fn needs(manifest: &Manifest) -> BTreeMap<&str, String> {
    let mut needs = BTreeMap::<_, Vec<_>>::new();
    manifest.needs.iter().for_each(|it| needs.entry(&*it.capability).or_default().push(&*it.reason));
    needs.into_iter().map(|(capability, reasons)| (capability, reasons.join("; "))).collect()
}

type Pair<'a, V> = (Option<&'a V>, Option<&'a V>);

fn paired<'a, K: Ord, V>(old: &'a BTreeMap<K, V>, new: &'a BTreeMap<K, V>) -> Vec<(&'a K, Pair<'a, V>)> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter().map(|key| (key, (old.get(key), new.get(key)))).collect()
}

struct Changes(Vec<Change>);

impl Changes {
    fn push(&mut self, change: Kind, what: String, detail: impl Into<String>) {
        self.0.push(Change { change, what, detail: detail.into() });
    }

    fn differences(&mut self, what: &str, differences: impl IntoIterator<Item = Option<String>>) {
        let differences: Vec<String> = differences.into_iter().flatten().collect();
        if !differences.is_empty() {
            self.push(Kind::Changed, what.into(), differences.join("; "));
        }
    }

    fn types(&mut self, what: &str, old: &TypeManifest, new: &TypeManifest, is_stored: bool) {
        let before = self.0.len();
        let own = [
            shift("state version", old.state_version, new.state_version),
            shift("repeatable create", old.repeatable_create, new.repeatable_create),
        ];
        let root = |it: &TypeManifest, name| spelled(it.properties.json().get(name));
        let keywords = ROOT_KEYWORDS.map(|name| shift(name, root(old, name), root(new, name)));
        self.differences(what, own.into_iter().chain(keywords));
        for (kind, these, those) in [(Kind::Added, new, old), (Kind::Removed, old, new)] {
            for action in these.actions.iter().filter(|action| !those.actions.contains(action)) {
                self.push(kind, format!("{what}: action {action}"), "");
            }
        }
        let fields = self.0.len();
        self.schemas(&format!("{what}: property"), &old.properties, &new.properties);
        self.schemas(&format!("{what}: attribute"), &old.attributes, &new.attributes);
        if is_stored && new.state_version <= old.state_version {
            let removed = self.0[fields..].iter_mut().filter(|it| matches!(it.change, Kind::Removed));
            removed.for_each(|it| it.detail = NOT_UPGRADED.into());
        }
        self.otherwise(
            before,
            what,
            &[(&old.properties, &new.properties), (&old.attributes, &new.attributes)],
        );
    }

    /// Not every keyword is compared, so schemas that differ are named even if nothing was found since `before`.
    fn otherwise(&mut self, before: usize, what: &str, schemas: &[(&Schema, &Schema)]) {
        if self.0.len() == before && schemas.iter().any(|(old, new)| old.json() != new.json()) {
            self.push(Kind::Changed, what.into(), "in descriptions or other keywords");
        }
    }

    fn schemas(&mut self, what: &str, old: &Schema, new: &Schema) {
        if old.json() == new.json() {
            return;
        }
        let mut pending = VecDeque::from([(format!("{what} "), old.fields(), new.fields(), 1)]);
        let mut compared = 0;
        while let Some((prefix, old, new, depth)) = pending.pop_front() {
            let [old, new] =
                [old, new].map(|all| BTreeMap::from_iter(all.into_iter().map(|it| (it.name, it))));
            for (name, pair) in paired(&old, &new) {
                let what = format!("{prefix}{name}");
                compared += 1;
                match pair {
                    (Some(old), Some(new)) => {
                        self.fields(&what, old, new);
                        if depth < MAX_DEPTH && compared < MAX_FIELDS {
                            pending.push_back((format!("{what}."), old.fields(), new.fields(), depth + 1));
                        }
                    }
                    (None, Some(new)) => self.push(Kind::Added, what, traits(new)),
                    _ => self.push(Kind::Removed, what, ""),
                }
            }
        }
    }

    fn fields(&mut self, what: &str, old: &Field<'_>, new: &Field<'_>) {
        let own = [shift("type", types(old), types(new)), shift("required", old.required, new.required)];
        let keywords =
            KEYWORDS.map(|name| shift(name, spelled(old.keyword(name)), spelled(new.keyword(name))));
        self.differences(what, own.into_iter().chain(keywords));
    }
}

fn shift<T: PartialEq + fmt::Display>(name: &str, old: T, new: T) -> Option<String> {
    (old != new).then(|| format!("{name}: {old} → {new}"))
}

fn spelled(keyword: Option<&Json>) -> String {
    keyword.map_or_else(|| "none".into(), Json::to_string)
}

fn types(field: &Field<'_>) -> String {
    let types: BTreeSet<_> = field.types().into_iter().collect();
    if types.is_empty() { "any".into() } else { Vec::from_iter(types).join(" or ") }
}

/// What matters of a new field to the objects that exist.
fn traits(field: &Field<'_>) -> String {
    let flags =
        ["x-replace", "x-identity"].into_iter().filter(|name| field.keyword(name) == Some(&Json::Bool(true)));
    let traits = field.required.then_some("required").into_iter().chain(flags).map(String::from);
    let default = field.keyword("default").map(|default| format!("default {default}"));
    [types(field)].into_iter().chain(traits).chain(default).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn described(properties: Json) -> TypeManifest {
        TypeManifest {
            description: String::new(),
            properties: Schema::parse(&properties.to_string()).unwrap(),
            attributes: Schema::parse("{}").unwrap(),
            state_version: 0,
            repeatable_create: false,
            actions: Vec::new(),
        }
    }

    #[test]
    fn a_property_that_goes_with_no_upgrade_of_the_stored_objects_is_pointed_out() {
        let line = |state_version, is_stored| {
            let new = TypeManifest { state_version, ..described(json!({})) };
            let mut changes = Changes(Vec::new());
            changes.types("A", &described(json!({"properties": {"name": {}}})), &new, is_stored);
            changes.0.last().unwrap().to_string()
        };
        assert_eq!(line(0, true), format!("- A: property name ({NOT_UPGRADED})"));
        assert_eq!([line(1, true), line(0, false)], ["- A: property name"; 2]);
    }

    #[test]
    fn no_change_of_a_types_schema_goes_unmentioned() {
        let lines = |new| {
            let mut changes = Changes(Vec::new());
            changes.types("type A", &described(json!({})), &described(new), true);
            changes.0.iter().map(Change::to_string).collect::<Vec<_>>()
        };
        assert!(lines(json!({})).is_empty());
        assert_eq!(lines(json!({"x-replace": true})), ["~ type A (x-replace: none → true)"]);
        assert_eq!(lines(json!({"maxProperties": 1})), ["~ type A (in descriptions or other keywords)"]);
    }

    #[test]
    fn fields_are_compared_through_references_and_a_schema_that_holds_itself_ends() {
        let schema = |rule: Json, required: &[&str]| {
            let rule = json!({"properties": rule, "required": required});
            let rules = json!({"type": "array", "items": {"$ref": "#/$defs/rule"}});
            let root =
                json!({"properties": {"rules": rules, "again": {"$ref": "#"}}, "$defs": {"rule": rule}});
            Schema::parse(&root.to_string()).unwrap()
        };
        let old = schema(json!({"port": {"type": "string"}, "note": {}}), &[]);
        let new = schema(json!({"port": {"type": "integer", "x-replace": true}, "zone": {}}), &["zone"]);
        let mut changes = Changes(Vec::new());
        changes.schemas("property", &old, &new);

        let lines: Vec<String> = changes.0.iter().map(Change::to_string).collect();
        let expected = [
            "- property rules.note",
            "~ property rules.port (type: string → integer; x-replace: none → true)",
            "+ property rules.zone (any, required)",
        ];
        assert_eq!(lines[..3], expected);
        assert_eq!(lines.len(), 3 * (MAX_DEPTH - 1));
    }
}
