//! Who made each request, and the desired states that a stack no longer holds.
//!
//! A stack *holds* its latest desired state, or with none the last that it reached. Whenever that changes, a
//! [`Shift`] stores what leads back from the new one to the old. So what is unchanged is never copied, and the
//! oldest rows can be dropped with no regard for the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::Value;
use sinter_model::id::DesiredId;
use sinter_template::{Bundle, File};

use crate::record::error::RecordError;
use crate::record::row::{decode, encode};
use crate::record::run::{Control, DesiredState};
use crate::record::tagged::tagged;

/// Who made a request, and why.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Author {
    pub actor: Option<Arc<str>>,
    pub message: Option<Arc<str>>,
}

/// What leads back from one desired state to that which was held before.
pub struct Shift {
    earlier: Option<DesiredId>,
    later: Option<DesiredId>,
    parts: BTreeMap<Part, Was>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Template(Arc<str>),
    File(Arc<str>),
    Environment(u32, Arc<str>),
    Parameter(Arc<str>),
}

enum Was {
    Absent,
    Whole(Value),
    /// The later text's first `head` and last `tail` bytes, with `middle` between them.
    Edited {
        head: u64,
        middle: String,
        tail: u64,
    },
}

/// A desired state as its parts, or none.
#[derive(Default)]
pub struct Held {
    id: Option<DesiredId>,
    parts: BTreeMap<Part, Value>,
}

impl Held {
    /// Which one the stack holds, by its row at `CONTROL`.
    pub fn id_in(control: &[u8]) -> Result<Option<DesiredId>, RecordError> {
        decode(control).map(|control: Control| control.latest.or(control.complete))
    }

    pub fn new(held: Option<(DesiredId, &DesiredState)>) -> Self {
        let Some((id, desired)) = held else { return Self::default() };
        let Bundle { template, files, environments } = desired.library.bundle();
        let mut texts = vec![(Part::Template(template.name.clone()), &template.text)];
        texts.extend(files.iter().map(|(name, text)| (Part::File(name.clone()), text)));
        texts.extend(
            (0..).zip(environments).map(|(at, it)| (Part::Environment(at, it.name.clone()), &it.text)),
        );
        let mut parts: BTreeMap<_, _> =
            texts.into_iter().map(|(part, text)| (part, Value::String(text.clone()))).collect();
        if let Value::Map(given) = desired.parameters.exposed() {
            let value = |name: &str| desired.parameters.get(name).unwrap_or_default();
            parts.extend(given.keys().map(|name| (Part::Parameter(name.clone()), value(name))));
        }
        Self { id: Some(id), parts }
    }

    /// `None` if it is the same one.
    pub(crate) fn shift_to(self, later: &Self) -> Option<Shift> {
        if self.id == later.id {
            return None;
        }
        let added = later.parts.keys().filter(|part| self.id.is_some() && !self.parts.contains_key(part));
        let mut parts: BTreeMap<_, _> = added.map(|part| (part.clone(), Was::Absent)).collect();
        for (part, value) in self.parts {
            match (&value, later.parts.get(&part)) {
                (old, Some(new)) if old == new && !matches!(old, Value::Map(_) | Value::List(_)) => None,
                (Value::String(old), Some(Value::String(new))) => parts.insert(part, edited(old, new)),
                // Equal maps may differ in their order, which a template can see.
                (old, Some(new)) if encode(old) == encode(new) => None,
                _ => parts.insert(part, Was::Whole(value)),
            };
        }
        Some(Shift { earlier: self.id, later: later.id, parts })
    }

    /// Goes back to what was held before `shift`.
    pub fn undo(&mut self, shift: Shift) -> Result<(), RecordError> {
        let broken = || RecordError::damaged("a revision does not follow from the next");
        if shift.later != self.id {
            return Err(broken());
        }
        self.id = shift.earlier;
        if self.id.is_none() {
            self.parts.clear();
        }
        for (part, was) in shift.parts {
            let value = match (was, self.parts.remove(&part)) {
                (Was::Absent, _) => continue,
                (Was::Whole(value), _) => value,
                (Was::Edited { head, middle, tail }, Some(Value::String(later))) => {
                    let end = later.len().checked_sub(tail as usize).and_then(|start| later.get(start..));
                    let (start, end) = later.get(..head as usize).zip(end).ok_or_else(broken)?;
                    Value::String([start, &middle, end].concat().into())
                }
                (Was::Edited { .. }, _) => return Err(broken()),
            };
            self.parts.insert(part, value);
        }
        Ok(())
    }

    /// It may read no other stack's outputs until its new author is known.
    pub fn into_desired(self) -> Option<DesiredState> {
        let (mut template, mut files, mut environments) = (None, BTreeMap::new(), Vec::new());
        let mut parameters = Vec::new();
        for part in self.parts {
            match part {
                (Part::Parameter(name), value) => parameters.push((name, value)),
                (Part::Template(name), Value::String(text)) => template = Some(File { name, text }),
                (Part::File(name), Value::String(text)) => _ = files.insert(name, text),
                (Part::Environment(_, name), Value::String(text)) => environments.push(File { name, text }),
                _ => return None,
            }
        }
        Some(DesiredState::new(Bundle { template: template?, files, environments }, Value::map(parameters)))
    }
}

fn edited(old: &str, new: &str) -> Was {
    let same = |(left, right): &(u8, u8)| left == right;
    let head = old.floor_char_boundary(old.bytes().zip(new.bytes()).take_while(same).count());
    let (old, new) = (&old[head..], &new[head..]);
    let end =
        old.ceil_char_boundary(old.len() - old.bytes().rev().zip(new.bytes().rev()).take_while(same).count());
    Was::Edited { head: head as u64, middle: old[..end].into(), tail: (old.len() - end) as u64 }
}

tagged!(struct Author { 1: actor, 2: message });
tagged!(struct Shift { 1: earlier, 2: later, 3: parts });
tagged!(enum Part {
    0: Template(1: name), 1: File(1: name), 2: Environment(1: place, 2: name), 3: Parameter(1: name),
});
tagged!(enum Was { 0: Absent, 1: Whole(1: value), 2: Edited { 1: head, 2: middle, 3: tail } });

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::row::decode_message;

    fn desired(template: &str, files: &[(&str, &str)], parameters: serde_json::Value) -> DesiredState {
        let file = |name: &str, text: &str| File { name: name.into(), text: text.into() };
        let bundle = Bundle {
            template: file("stack.yaml", template),
            files: files.iter().map(|(name, text)| ((*name).into(), (*text).into())).collect(),
            environments: files.iter().map(|(name, text)| file(name, text)).collect(),
        };
        DesiredState::new(bundle, Value::from(&parameters))
    }

    #[test]
    fn every_desired_state_comes_back_exactly_from_any_that_followed_it() {
        let states = [
            None,
            Some(desired("", &[], serde_json::json!({}))),
            Some(desired(
                "aéa",
                &[("z", "1"), ("a", "2")],
                serde_json::json!({"p": null, "q": {"a": 1, "b": 2}}),
            )),
            Some(desired(
                "aèa",
                &[("a", "2"), ("z", "1")],
                serde_json::json!({"p": "é", "q": {"b": 2, "a": 1}}),
            )),
            Some(desired("aéaéa", &[("a", "")], serde_json::json!({"p": "©"}))),
        ];
        let held = |at: usize| Held::new(states[at].as_ref().map(|it| (DesiredId(at as u64), it)));
        for (earlier, later) in (0..states.len()).flat_map(|at| (0..states.len()).map(move |to| (at, to))) {
            let mut recalled = held(later);
            if let Some(shift) = held(earlier).shift_to(&recalled) {
                recalled.undo(decode_message(&encode(&shift)).unwrap()).unwrap();
            }
            assert_eq!(encode(&recalled.into_desired()), encode(&states[earlier]), "{earlier} from {later}");
        }
    }

    #[test]
    fn a_shift_holds_only_what_changed_and_fits_only_its_own_place() {
        let long = "a line of the template\n".repeat(1_000);
        let held = |id, size: &str| {
            let template = format!("{long}size: {size}\n{long}");
            let state =
                desired(&template, &[("big", &long)], serde_json::json!({"key": long, "list": [long]}));
            Held::new(Some((DesiredId(id), &state)))
        };
        let shift = held(1, "small").shift_to(&held(2, "large")).unwrap();
        assert!(encode(&shift).len() < 100);
        assert!(held(3, "large").undo(shift).is_err());
    }
}
