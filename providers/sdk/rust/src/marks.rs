//! Data with the places in it that are secret or not known yet.

use std::collections::BTreeSet;
use std::ops::Bound;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Failure, Json, Result, wit};

/// Places in a value, as JSON Pointers. A mark covers everything below it.
///
/// The host keeps whatever contains a secret's text secret. Carry marks along where that is not enough: for
/// what is derived from a secret, and for unknowns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    secret: BTreeSet<String>,
    unknown: BTreeSet<String>,
}

impl Marks {
    /// Whether the place, or any part of it, is secret.
    pub fn has_secret(&self, pointer: &str) -> bool {
        !under(&self.secret, pointer).is_empty()
    }

    /// Whether the whole of the place is secret.
    pub fn is_secret(&self, pointer: &str) -> bool {
        covers(&self.secret, pointer)
    }

    /// Whether the place and all its parts are known.
    pub fn is_known(&self, pointer: &str) -> bool {
        under(&self.unknown, pointer).is_empty()
    }

    /// Whether nothing at all is known of the place.
    pub fn is_unknown(&self, pointer: &str) -> bool {
        covers(&self.unknown, pointer)
    }

    pub fn is_empty(&self) -> bool {
        self.secret.is_empty() && self.unknown.is_empty()
    }

    pub fn set_secret(&mut self, pointer: impl Into<String>) {
        self.secret.insert(pointer.into());
    }

    pub fn set_unknown(&mut self, pointer: impl Into<String>) {
        self.unknown.insert(pointer.into());
    }

    /// The marks of the part at `pointer`, as seen from that part.
    pub fn under(&self, pointer: &str) -> Self {
        Self { secret: under(&self.secret, pointer), unknown: under(&self.unknown, pointer) }
    }

    /// Adds the marks of a part that is put at `pointer`.
    pub fn graft(&mut self, pointer: &str, part: &Self) {
        self.secret.extend(part.secret.iter().map(|rest| [pointer, rest].concat()));
        self.unknown.extend(part.unknown.iter().map(|rest| [pointer, rest].concat()));
    }

    /// Drops the marks of places that `data` lacks.
    pub fn fit(&mut self, data: &Json) {
        self.secret.retain(|pointer| data.pointer(pointer).is_some());
        self.unknown.retain(|pointer| data.pointer(pointer).is_some());
    }

    pub(crate) fn take(value: &mut wit::Value) -> Self {
        Self { secret: value.secret.drain(..).collect(), unknown: value.unknown.drain(..).collect() }
    }

    pub(crate) fn attach(&self, data: String) -> wit::Value {
        let outermost = |places: &BTreeSet<String>| {
            let is_outermost =
                |place: &&String| place.rsplit_once('/').is_none_or(|(parent, _)| !covers(places, parent));
            places.iter().filter(is_outermost).cloned().collect()
        };
        wit::Value { data, secret: outermost(&self.secret), unknown: outermost(&self.unknown) }
    }
}

fn covers(places: &BTreeSet<String>, pointer: &str) -> bool {
    !places.is_empty()
        && (places.contains(pointer)
            || pointer.match_indices('/').any(|(end, _)| places.contains(&pointer[..end])))
}

fn under(places: &BTreeSet<String>, pointer: &str) -> BTreeSet<String> {
    if places.is_empty() {
        return BTreeSet::new();
    }
    if covers(places, pointer) {
        return BTreeSet::from([String::new()]);
    }
    let prefix = [pointer, "/"].concat();
    places
        .range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded))
        .take_while(|place| place.starts_with(&prefix))
        .map(|place| place[pointer.len()..].to_owned())
        .collect()
}

/// The JSON Pointer to `key` within the place `parent`.
pub fn pointer_to(parent: &str, key: &str) -> String {
    [parent, "/", &key.replace('~', "~0").replace('/', "~1")].concat()
}

/// Data and its marks. An unknown place holds null.
#[derive(Clone, Debug, Default)]
pub struct Marked<T> {
    pub data: T,
    pub marks: Marks,
}

impl<T> From<T> for Marked<T> {
    fn from(data: T) -> Self {
        Self { data, marks: Marks::default() }
    }
}

impl<T: DeserializeOwned> Marked<T> {
    pub(crate) fn decode(mut value: wit::Value, what: &str) -> Result<Self> {
        Ok(Self { marks: Marks::take(&mut value), data: parse(&value.data, what)? })
    }
}

impl<T: Serialize> Marked<T> {
    pub(crate) fn encode(&self) -> wit::Value {
        self.marks.attach(to_text(&self.data))
    }
}

/// A value of which nothing is known.
pub(crate) fn unknown() -> wit::Value {
    wit::Value { data: "null".into(), secret: Vec::new(), unknown: vec![String::new()] }
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str, what: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| unreadable(what, &error))
}

fn unreadable(what: &str, error: &serde_json::Error) -> Failure {
    // The position is in text that the user never saw.
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
    Failure::permanent(format!("invalid {what}: {cause}"))
}

/// Reads private state or a checkpoint, where no bytes stand for null.
pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T> {
    parse(if bytes.is_empty() { "null" } else { str::from_utf8(bytes).unwrap_or_default() }, what)
}

pub(crate) fn to_text(data: &impl Serialize) -> String {
    serde_json::to_string(data).expect("a provider's data must have a JSON form")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(places: &[&str]) -> Marks {
        let mut marks = Marks::default();
        places.iter().for_each(|place| marks.set_secret(*place));
        marks
    }

    #[test]
    fn a_part_has_its_own_marks_and_not_those_of_a_name_that_it_begins() {
        let marks = secrets(&["/a/x", "/a-b", "/ab/y", "/a/z/0"]);
        assert_eq!(marks.under("/a"), secrets(&["/x", "/z/0"]));
        assert!(!marks.has_secret("/a/y"));
    }

    #[test]
    fn a_mark_covers_what_is_below_it() {
        assert_eq!(secrets(&["/a"]).under("/a/b/c"), secrets(&[""]));
        assert_eq!(secrets(&[""]).under("/a"), secrets(&[""]));
        assert_eq!(secrets(&["/a", "/a/b", "/c"]).attach(String::new()).secret, ["/a", "/c"]);
    }

    #[test]
    fn a_key_stays_one_step_of_a_pointer() {
        assert_eq!(pointer_to("/a", "b/~c"), "/a/b~1~0c");
    }
}
