//! A provider's JSON Schemas, and what the host does with them.

mod cascade;
mod complete;
mod effort;
mod faults;
mod plain;
#[cfg(test)]
mod tests;
mod view;

use std::cell::Cell;
use std::sync::OnceLock;
use std::thread;

use complete::Completion;
use jsonschema::{PatternOptions, Validator};
use serde_json::Value as Json;
use sinter_model::catalog::PropertyError;
use sinter_model::{Value, limits, pointer};
use view::View;

use crate::text::printable;

/// How deep, and through how many properties in all, annotations are looked for. A schema may refer to itself.
const MAX_ANNOTATION_DEPTH: usize = 16;
const MAX_ANNOTATION_VISITS: usize = 20_000;
/// Building a validator recurses through the schema and some of its references.
const BUILD_STACK: usize = 64 << 20;

pub struct Schema {
    json: Json,
    has_secrets: bool,
    has_defaults: bool,
    /// Built only when a value needs it, since that takes longer than the rest of a start.
    validator: OnceLock<Result<Validator, String>>,
}

impl Schema {
    pub fn parse(text: &str) -> Result<Self, String> {
        let json: Json = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
        if !json.is_object() && !json.is_boolean() {
            return Err("it is not a JSON object".into());
        }
        effort::admit(&json)?;
        // However the provider has escaped its keywords.
        let plain = json.to_string();
        let [has_secrets, has_defaults] = ["x-secret", "\"default\""].map(|keyword| plain.contains(keyword));
        Ok(Self { json, has_secrets, has_defaults, validator: OnceLock::new() })
    }

    pub fn json(&self) -> &Json {
        &self.json
    }

    /// If the host cannot tell now, a fault shows when a value is checked.
    pub(crate) fn verify(&self) -> Result<(), String> {
        self.validator().map_or(Ok(()), |built| built.as_ref().map(drop).map_err(String::clone))
    }

    /// Whether the host can check a value at all. If not, a refusal is no fault of the value.
    pub(crate) fn can_check(&self) -> bool {
        self.validator().is_ok()
    }

    /// The outer error is the host's, and the inner one the schema's.
    fn validator(&self) -> std::io::Result<&Result<Validator, String>> {
        if let Some(built) = self.validator.get() {
            return Ok(built);
        }
        let build = || {
            // A reference is never fetched, and a pattern cannot take unbounded time.
            let patterns = PatternOptions::fancy_regex().backtrack_limit(100_000);
            let built = jsonschema::options().offline().with_pattern_options(patterns).build(&self.json);
            built.map_err(|error| match error.instance_path().as_str() {
                "" => error.to_string(),
                place => format!("at {place}, {error}"),
            })
        };
        thread::scope(|scope| {
            let once = || self.validator.get_or_init(build);
            let builder = thread::Builder::new().stack_size(BUILD_STACK).spawn_scoped(scope, once)?;
            Ok(builder
                .join()
                .unwrap_or_else(|_| self.validator.get_or_init(|| Err("it cannot be compiled".into()))))
        })
    }

    fn root(&self) -> View<'_> {
        View::of(&self.json)
    }

    /// Fills in defaults, marks secrets and validates. Unknown parts pass. With `coerce`, scalars are
    /// first converted as Heat converts them.
    pub fn check(&self, value: Value, coerce: bool) -> Result<Value, Vec<PropertyError>> {
        let value = if value == Value::Null { Value::empty_map() } else { value };
        if !(self.has_defaults || self.has_secrets || coerce) {
            return self.validate(&value).map(|()| value);
        }
        let root = self.root();
        let room = Cell::new(Some(limits::VALUE_WEIGHT));
        let value = Completion { defaults: Some(&room), coerce }.apply(&root, &value, 0).unwrap_or(value);
        room.get().ok_or_else(|| unusable("its defaults are too large"))?;
        self.validate(&value).map(|()| value)
    }

    /// Validates a value as it is. Unknown parts pass.
    pub fn validate(&self, value: &Value) -> Result<(), Vec<PropertyError>> {
        effort::check(&self.json, value).map_err(|reason| unusable(&reason))?;
        if plain::surely_valid(&self.json, &self.json, value, 0) {
            return Ok(());
        }
        let faults = match self.validator() {
            Ok(Ok(validator)) => faults::find(validator, &self.root(), value),
            Ok(Err(reason)) => unusable(reason),
            Err(cause) => {
                let message =
                    format!("sinter cannot start a thread to check this, as under a low ulimit: {cause}");
                vec![PropertyError { pointer: String::new(), in_key: false, secret: false, message }]
            }
        };
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }

    /// Marks what the schema calls `x-secret`.
    pub(crate) fn mark_secrets(&self, value: Value) -> Value {
        if !self.has_secrets {
            return value;
        }
        Completion { defaults: None, coerce: false }.apply(&self.root(), &value, 0).unwrap_or(value)
    }

    /// The pointers of the properties, at any depth of objects, on which `keyword` is true.
    pub fn flagged(&self, keyword: &str) -> Vec<String> {
        self.find_flags(keyword, false)
    }

    /// As [`Self::flagged`], and inside lists and maps too, where `*` stands for any item or entry.
    pub fn flagged_throughout(&self, keyword: &str) -> Vec<String> {
        self.find_flags(keyword, true)
    }

    fn find_flags(&self, keyword: &str, throughout: bool) -> Vec<String> {
        let mut found = Vec::new();
        let mut pending = std::collections::VecDeque::from([(self.root(), String::new(), 0)]);
        let mut visits = 0;
        while let Some((view, pointer, depth)) = pending.pop_front() {
            if view.flag(keyword) {
                found.push(pointer.clone());
            }
            if depth < MAX_ANNOTATION_DEPTH && visits < MAX_ANNOTATION_VISITS {
                let keys = view.keys();
                let any = throughout.then(|| view.any_part()).filter(|any| !any.is_silent());
                visits += keys.len() + 1;
                pending.extend(any.map(|any| (any, pointer::child(&pointer, "*"), depth + 1)));
                pending.extend(
                    keys.into_iter()
                        .map(|key| (view.property(key), pointer::child(&pointer, key), depth + 1)),
                );
            }
        }
        found
    }

    /// The top-level properties that have `keyword`, each with its value.
    pub(crate) fn annotated<'a>(&'a self, keyword: &'a str) -> impl Iterator<Item = (&'a str, &'a Json)> {
        let root = self.root();
        root.keys().into_iter().filter_map(move |key| Some((key, root.property(key).keyword(keyword)?)))
    }

    /// The top-level keys, if no others are allowed.
    pub(crate) fn closed_keys(&self) -> Option<Vec<&str>> {
        let root = self.root();
        let closed = root.keyword("additionalProperties") == Some(&Json::Bool(false));
        (closed && root.keyword("patternProperties").is_none()).then(|| root.keys())
    }

    /// The top-level properties, as a manual lists them.
    pub fn fields(&self) -> Vec<Field<'_>> {
        fields(&self.root())
    }
}

fn fields<'a>(object: &View<'a>) -> Vec<Field<'a>> {
    let required = object.keyword("required").and_then(Json::as_array);
    let field = |name| Field {
        name,
        required: required.is_some_and(|required| required.iter().any(|key| key == name)),
        view: object.property(name),
    };
    object.keys().into_iter().map(field).collect()
}

fn unusable(reason: &str) -> Vec<PropertyError> {
    of_the_whole(format!("the provider's schema cannot be used on this: {}", printable(reason)))
}

/// A fault that lies in no one property.
pub(crate) fn of_the_whole(reason: impl std::fmt::Display) -> Vec<PropertyError> {
    vec![PropertyError { pointer: String::new(), in_key: false, secret: false, message: reason.to_string() }]
}

/// One property of an object.
pub struct Field<'a> {
    pub name: &'a str,
    pub required: bool,
    view: View<'a>,
}

impl<'a> Field<'a> {
    /// The JSON types that it may have. None stands for any.
    pub fn types(&self) -> Vec<&'a str> {
        self.view.types()
    }

    /// Those of the object that it is, or of the objects that it is a list or map of.
    pub fn fields(&self) -> Vec<Self> {
        Some(fields(&self.view))
            .filter(|own| !own.is_empty())
            .unwrap_or_else(|| fields(&self.view.any_part()))
    }

    /// A keyword of its schema, looked for through references.
    pub fn keyword(&self, keyword: &str) -> Option<&'a Json> {
        self.view.keyword(keyword)
    }
}
