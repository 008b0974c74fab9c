//! Compares `body` with the object, and with what the API made of it when it was written.

use std::collections::{BTreeMap, BTreeSet};

use sinter_sdk::prelude::*;
use sinter_sdk::time::Span;

use crate::document::{Place, is_blank, is_mask, places, pointer, put, same};

/// The values that the API shows in another form than they were written in, by JSON Pointer.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Spellings(BTreeMap<String, Spelling>);

#[derive(Clone, Serialize, Deserialize)]
struct Spelling {
    written: Json,
    shown: Json,
}

pub struct Comparison<'a> {
    pub body: &'a Json,
    pub object: &'a Json,
    /// Lists whose order matters.
    pub ordered: &'a [String],
}

/// What the object shows just after a write.
#[derive(Default)]
pub struct Lesson {
    pub spellings: Spellings,
    /// The places at which the write has had no effect. They stay drift.
    pub untaken: Vec<String>,
    /// Those that show what they did before, which may be how the API spells the new value too.
    pub unmoved: Vec<String>,
    /// The lists of which it has kept only a part.
    pub shortened: Vec<String>,
}

impl Comparison<'_> {
    /// Learns from the object as it is just after `body` was written over `before`.
    pub fn learn(
        &self,
        before: Option<&Json>,
        mut known: Spellings,
        is_secret: impl Fn(&str) -> bool,
    ) -> Lesson {
        let mut lesson = Lesson::default();
        for Place { pointer, ours: written, theirs } in places(self.body, self.object) {
            let Some(shown) = theirs.filter(|shown| !self.matches(written, shown, &pointer)) else {
                continue;
            };
            let (old, is_secret) = (known.0.remove(&pointer), is_secret(&pointer));
            let new = Spelling { written: written.clone(), shown: narrowed(written, shown) };
            let is_shown = |value: &Json| self.matches(value, shown, &pointer);
            let spelling = match before.and_then(|before| before.pointer(&pointer)) {
                _ if written.is_boolean() && shown.is_boolean() => None,
                _ if is_mask(shown) || is_same_word(written, shown) => Some(new),
                // The value was not changed, so a new form of it is somebody else's doing, or a new hash.
                Some(earlier) if earlier == written => is_secret.then_some(new).or(old),
                Some(earlier) if is_shown(earlier) && !is_secret && !is_conversion(written, shown) => None,
                Some(earlier) => {
                    let was_shown = old.is_some_and(|old| old.written == *earlier && is_shown(&old.shown));
                    let is_unmoved = !is_secret && !is_blank(shown) && (was_shown || is_shown(earlier));
                    let is_same = is_same_amount(written, shown);
                    if is_unmoved && is_same.is_none() {
                        lesson.unmoved.push(pointer.clone());
                    }
                    (!is_unmoved || is_same != Some(false)).then_some(new)
                }
                None => Some(new),
            };
            match spelling {
                Some(spelling) => {
                    if is_shortened(written, shown) {
                        lesson.shortened.push(pointer.clone());
                    }
                    lesson.spellings.0.insert(pointer, spelling);
                }
                None => lesson.untaken.push(pointer),
            }
        }
        lesson
    }

    /// The fields that the object lacks while it has one of nearly that name, which `body` does not set.
    pub fn misspelt(&self) -> Vec<String> {
        let lacking = places(self.body, self.object).into_iter().filter(|place| place.theirs.is_none());
        let suggestion = |Place { pointer, .. }| {
            let (parent, name) = pointer.rsplit_once('/')?;
            let (ours, theirs) = (self.body.pointer(parent)?, self.object.pointer(parent)?.as_object()?);
            let near = theirs.keys().find(|other| ours.get(other).is_none() && is_slip(name, other))?;
            Some(format!("{pointer} (did you mean `{near}`?)"))
        };
        lacking.filter_map(suggestion).collect()
    }

    /// `body` with what has drifted, or `None` if the object shows none of it. What the API adds is no drift,
    /// and nor is what it leaves out, unless it `was_shown`.
    pub fn drifted(&self, spellings: &Spellings, was_shown: impl Fn(&str) -> bool) -> Option<Json> {
        let places = places(self.body, self.object);
        let (mut body, mut compared) = (self.body.clone(), places.is_empty());
        for Place { pointer, ours, theirs } in places {
            let Some(found) = theirs.or_else(|| was_shown(&pointer).then_some(&Json::Null)) else { continue };
            let spelling = spellings.0.get(&pointer).filter(|spelling| spelling.written == *ours);
            if spelling.is_some_and(|spelling| self.matches(&spelling.shown, found, &pointer)) {
                compared |= !is_blank(found);
                continue;
            }
            compared = true;
            if !self.matches(ours, found, &pointer) {
                put(&mut body, &pointer, Some(found.clone()));
            }
        }
        compared.then_some(body)
    }

    /// Whether `actual` is `declared`, as far as both speak of it.
    fn matches(&self, declared: &Json, actual: &Json, place: &str) -> bool {
        match (declared, actual) {
            (Json::Object(fields), Json::Object(found)) => fields.iter().all(|(name, value)| {
                let place = sinter_sdk::pointer_to(place, name);
                found.get(name).is_none_or(|found| self.matches(value, found, &place))
            }),
            (Json::Array(items), Json::Array(found)) if items.len() != found.len() => false,
            (Json::Array(items), Json::Array(found))
                if self.ordered.iter().any(|it| pointer(it) == place) =>
            {
                items.iter().zip(found).all(|(item, found)| self.matches(item, found, place))
            }
            (Json::Array(items), Json::Array(found)) => {
                let mut left: Vec<_> = found.iter().rev().collect();
                items.iter().all(|item| {
                    let at = left.iter().rposition(|found| self.matches(item, found, place));
                    at.map(|at| left.remove(at)).is_some()
                })
            }
            _ => same(declared, actual),
        }
    }
}

/// Whether a list is shown with fewer items than it has, repeats aside.
fn is_shortened(written: &Json, shown: &Json) -> bool {
    let (Json::Array(written), Json::Array(shown)) = (written, shown) else { return false };
    written.iter().map(Json::to_string).collect::<BTreeSet<_>>().len() > shown.len()
}

/// Whether one wrong, lost, added or swapped letter makes one name of the other. Short names are alike by chance.
fn is_slip(name: &str, other: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-'], "").into_bytes();
    let (name, other) = (letters(name), letters(other));
    let same = name.iter().zip(&other).take_while(|(a, b)| a == b).count();
    let (a, b) = (&name[same..], &other[same..]);
    let is_swapped = matches!((a, b), ([p, q, x @ ..], [r, s, y @ ..]) if (p, q, x) == (s, r, y));
    let is_near = [(0, 0), (0, 1), (1, 0), (1, 1)]
        .iter()
        .any(|&(x, y)| a.get(x..).is_some_and(|a| Some(a) == b.get(y..)));
    other.len() >= 4 && (is_near || is_swapped)
}

/// Whether two texts differ only in case and in the signs at their ends, as `#F00` and `f00` do.
fn is_same_word(written: &Json, shown: &Json) -> bool {
    let word = |value: &Json| {
        let word = value.as_str()?.trim_matches(|it: char| it.is_whitespace() || "#/.".contains(it));
        Some(word.to_lowercase())
    };
    word(written).is_some_and(|written| Some(written) == word(shown))
}

/// Whether the two have different types, as `1h` and `3600` do.
fn is_conversion(written: &Json, shown: &Json) -> bool {
    !shown.is_null() && std::mem::discriminant(written) != std::mem::discriminant(shown)
}

/// Whether a number, or a time such as `2h`, is what is shown, in some unit. `None` if they are no such things.
fn is_same_amount(written: &Json, shown: &Json) -> Option<bool> {
    let amount = |value| Some(Span::deserialize(value).ok()?.0.as_secs_f64());
    let (written, shown) = (amount(written)?, amount(shown)?);
    let units = [1e-9, 1e-6, 1e-3, 1.0, 60.0, 3600.0, 86400.0];
    Some(units.iter().any(|unit| (shown * unit - written).abs() <= written * 1e-12))
}

/// Whether two views of an object differ in no field that both have.
pub fn agree(one: &Json, other: &Json) -> bool {
    let comparison = Comparison { body: one, object: other, ordered: &[] };
    comparison.matches(one, other, "")
}

/// `shown` without the fields that the API has added, such as times, to the items of a list.
fn narrowed(written: &Json, shown: &Json) -> Json {
    match (written, shown) {
        (Json::Object(written), Json::Object(shown)) => {
            let part = |(name, value): (&String, _)| Some((name.clone(), narrowed(value, shown.get(name)?)));
            written.iter().filter_map(part).collect::<Object>().into()
        }
        (Json::Array(written), Json::Array(shown)) if written.len() == shown.len() => {
            written.iter().zip(shown).map(|(written, shown)| narrowed(written, shown)).collect()
        }
        _ => shown.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of<'a>(body: &'a Json, object: &'a Json) -> Comparison<'a> {
        Comparison { body, object, ordered: &[] }
    }

    fn learn(before: Option<&Json>, body: &Json, object: &Json) -> Lesson {
        of(body, object).learn(before, Spellings::default(), |_| false)
    }

    fn drifted(body: &Json, object: &Json, spellings: &Spellings) -> Option<Json> {
        of(body, object).drifted(spellings, |_| false)
    }

    #[test]
    fn what_the_server_adds_hides_or_reorders_is_no_drift() {
        let body = json!({"password": "p", "size": 1, "rules": [{"port": 1}, {"port": 2}]});
        let object = json!({"id": 7, "size": 1.0, "rules": [{"port": 2, "id": "b"}, {"port": 1, "id": "a"}]});
        assert_eq!(drifted(&body, &object, &Spellings::default()).unwrap(), body);
        let ordered = Comparison { ordered: &["rules".into()], ..of(&body, &object) };
        assert_eq!(ordered.drifted(&Spellings::default(), |_| false).unwrap()["rules"], object["rules"]);
    }

    #[test]
    fn a_changed_item_is_drift_even_where_another_repeats() {
        let found = json!([1, 2, 2]);
        assert_eq!(drifted(&json!([1, 1, 2]), &found, &Spellings::default()).unwrap(), found);
    }

    #[test]
    fn the_form_that_the_api_gave_a_value_is_no_drift_and_any_other_is() {
        let body = json!({"color": "#0F0", "ttl": "1h", "rules": [{"net": "10.0.0.1"}]});
        let mut object =
            json!({"color": "00ff00", "ttl": 3600, "rules": [{"net": "10.0.0.1/32", "hits": 0}]});
        let Lesson { spellings, untaken, .. } = learn(None, &body, &object);
        assert!(untaken.is_empty());
        object["rules"][0]["hits"] = 9.into();
        assert_eq!(drifted(&body, &object, &spellings).unwrap(), body);
        object["ttl"] = 60.into();
        assert_eq!(drifted(&body, &object, &spellings).unwrap()["ttl"], 60);
    }

    #[test]
    fn neither_an_ignored_write_nor_a_change_from_outside_is_taken_for_a_spelling() {
        let before = json!({"plan": "free", "zone": "a", "color": "ff0000"});
        let body = json!({"plan": "pro", "zone": "a", "color": "#FF0000", "private": true});
        let object = json!({"plan": "free", "zone": "b", "color": "ff0000", "private": false});
        assert_eq!(learn(Some(&before), &body, &object).untaken, ["/plan", "/zone", "/private"]);
        let (wide, narrow) = (json!({"rule": "path app/*"}), json!({"rule": "path app"}));
        assert_eq!(learn(Some(&wide), &narrow, &wide).untaken, ["/rule"]);
    }

    #[test]
    fn a_new_value_that_is_shown_as_the_old_one_was_is_drift_or_else_pointed_out() {
        let before = json!({"a": "1h", "b": "1h", "c": "1KiB"});
        let body = json!({"a": "2h", "b": "60m", "c": "2KiB"});
        let object = json!({"a": 3600, "b": 3600, "c": 1024});
        let known = learn(None, &before, &object).spellings;
        let update = of(&body, &object).learn(Some(&before), known, |_| false);
        let repair = learn(Some(&object), &body, &object);
        for lesson in [update, repair] {
            assert_eq!([lesson.untaken, lesson.unmoved], [["/a"], ["/c"]]);
        }
    }

    #[test]
    fn a_slip_in_a_name_is_told_from_a_field_that_is_never_shown() {
        let object =
            json!({"private": false, "full_name": "", "id": 1, "has_password": true, "a": {"port": 1}});
        for name in ["privte", "privaet", "privats", "privates", "Private", "fullName"] {
            assert_eq!(of(&json!({name: 1}), &object).misspelt().len(), 1, "{name}");
        }
        let body = json!({"password": "p", "uid": 1, "private": true, "privates": 1, "a": {"prot": 2}});
        assert_eq!(of(&body, &object).misspelt(), ["/a/prot (did you mean `port`?)"]);
    }

    #[test]
    fn a_list_that_has_lost_items_is_pointed_out_unless_they_were_repeats() {
        let (body, object) = (json!({"a": ["x", "y"], "b": ["x", "x"]}), json!({"a": ["x"], "b": ["x"]}));
        assert_eq!(learn(None, &body, &object).shortened, ["/a"]);
    }

    #[test]
    fn masks_and_fields_that_are_left_out_compare_nothing() {
        let body = json!({"password": "p", "pin": "1", "key": "k"});
        let object = json!({"password": "*****", "pin": null});
        let spellings = learn(None, &body, &object).spellings;
        assert_eq!(drifted(&body, &object, &spellings), None);
        let vanished = of(&body, &object).drifted(&spellings, |place| place == "/key");
        assert_eq!(vanished.unwrap(), json!({"password": "p", "pin": "1", "key": null}));
    }
}
