//! Compares `body` with the object, and with what the API made of it when it was written.

use std::collections::BTreeMap;

use sinter_sdk::prelude::*;

use crate::document::{Place, is_mask, places, pointer, put, same};

/// The values that the API shows in another form than they were written in, by JSON Pointer.
#[derive(Default, Serialize, Deserialize)]
pub struct Spellings(BTreeMap<String, Spelling>);

#[derive(Serialize, Deserialize)]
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

impl Comparison<'_> {
    /// Learns from the object as it is just after `body` was written over `before`. Also gives the places at
    /// which the write has had no effect: those stay drift.
    pub fn learn(
        &self,
        before: Option<&Json>,
        mut known: Spellings,
        is_secret: impl Fn(&str) -> bool,
    ) -> (Spellings, Vec<String>) {
        let (mut spellings, mut untaken) = (BTreeMap::new(), Vec::new());
        for Place { pointer, ours: written, theirs } in places(self.body, self.object) {
            let Some(shown) = theirs.filter(|shown| !self.matches(written, shown, &pointer)) else {
                continue;
            };
            let earlier = before.and_then(|before| before.pointer(&pointer));
            let could_be = is_mask(shown) || is_secret(&pointer) || is_respelling(written, shown);
            let spelling = Spelling { written: written.clone(), shown: narrowed(written, shown) };
            let spelling = match earlier {
                _ if written.is_boolean() && shown.is_boolean() => None,
                _ if is_mask(shown) => Some(spelling),
                // The value was not changed, so a new form of it is somebody else's doing.
                Some(earlier) if earlier == written => known.0.remove(&pointer),
                Some(earlier) if !could_be && self.matches(earlier, shown, &pointer) => None,
                _ => Some(spelling),
            };
            match spelling {
                Some(spelling) => _ = spellings.insert(pointer, spelling),
                None => untaken.push(pointer),
            }
        }
        (Spellings(spellings), untaken)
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
                compared |= !is_mask(found);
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

/// Whether the two are plainly one value: `1h` and `3600` have different types, `#F00` and `f00` the same letters.
fn is_respelling(written: &Json, shown: &Json) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
    match (written, shown) {
        (Json::String(written), Json::String(shown)) => letters(written) == letters(shown),
        _ => !shown.is_null() && std::mem::discriminant(written) != std::mem::discriminant(shown),
    }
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
        let (spellings, untaken) = of(&body, &object).learn(None, Spellings::default(), |_| false);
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
        let (_, untaken) = of(&body, &object).learn(Some(&before), Spellings::default(), |_| false);
        assert_eq!(untaken, ["/plan", "/zone", "/private"]);
    }

    #[test]
    fn masks_and_fields_that_are_left_out_compare_nothing() {
        let (body, object) = (json!({"password": "p", "key": "k"}), json!({"password": "*****"}));
        let (spellings, _) = of(&body, &object).learn(None, Spellings::default(), |_| false);
        assert_eq!(drifted(&body, &object, &spellings), None);
        let vanished = of(&body, &object).drifted(&spellings, |place| place == "/key");
        assert_eq!(vanished.unwrap(), json!({"password": "p", "key": null}));
    }
}
