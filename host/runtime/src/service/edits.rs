//! Follows the difference of a property down to each value that changes, and keeps secrets hidden on the way.

mod lists;
mod outputs;
#[cfg(test)]
mod tests;

use lists::{Fate, Lists};
pub use outputs::output_edits;
use sinter_engine::plan::properties;
use sinter_model::catalog::TypeInfo;
use sinter_model::{Value, limits, pointer};

use super::Secrecy;
use crate::api::{ChangedLines, Edit, EditKind};

/// What is compared. The secret marks of the template's side are sure, and those of the other may be missing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sides {
    RecordAndTemplate,
    /// A property that is null is not told from one that is absent, nor one that cannot be read back.
    TemplateAndObject,
}

pub struct Comparer<'a> {
    pub info: &'a TypeInfo,
    pub sides: Sides,
    pub secrecy: Secrecy,
}

/// The weight of the changed values that one answer has given edits for.
#[derive(Default)]
pub struct Allowance(usize);

impl Allowance {
    /// Whether there is room for the edits of one resource, whose old and new values these are.
    pub fn covers<'a>(&mut self, values: impl Iterator<Item = &'a Value>) -> bool {
        let weight: usize = values.map(|it| it.weight() + line_breaks(it) * limits::ITEM_WEIGHT).sum();
        let taken = self.0 + weight.saturating_sub(limits::RESOURCE_WEIGHT);
        let has_room = taken <= limits::EDIT_WEIGHT;
        if has_room {
            self.0 = taken;
        }
        has_room
    }
}

/// A text is compared as a list of its lines.
fn line_breaks(value: &Value) -> usize {
    match value.exposed() {
        Value::String(text) => text.matches('\n').count(),
        Value::List(items) => items.iter().map(line_breaks).sum(),
        Value::Map(entries) => entries.values().map(line_breaks).sum(),
        _ => 0,
    }
}

#[derive(Default)]
struct Place {
    pointer: String,
    path: String,
}

impl Place {
    fn entry(&self, key: &str) -> Self {
        let is_word = key.starts_with(|it: char| !it.is_ascii_digit()) && is_bare(key);
        let path = match (is_word, self.path.as_str()) {
            (true, "") => key.into(),
            (true, path) => format!("{path}.{key}"),
            (false, path) => format!("{path}[{}]", serde_json::Value::from(key)),
        };
        Self { pointer: pointer::child(&self.pointer, key), path }
    }

    fn item(&self, index: usize, name: Option<(&str, &str)>) -> Self {
        let label = match name {
            Some((key, name)) if is_bare(name) => format!("{key}={name}"),
            Some((key, name)) => format!("{key}={}", serde_json::Value::from(name)),
            None => index.to_string(),
        };
        Self { pointer: format!("{}/{index}", self.pointer), path: format!("{}[{label}]", self.path) }
    }

    fn edit(&self, kind: EditKind) -> Edit {
        let path = if self.path.is_empty() { "properties" } else { &self.path };
        Edit { property: self.pointer.clone(), path: path.into(), kind, ..Edit::default() }
    }
}

fn is_bare(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || matches!(it, '_' | '-'))
}

/// What stands where a secret does was one, or is about to be, whether it is marked or not.
pub fn concealed(own: &Value, other: Option<&Value>) -> Value {
    match other.filter(|other| other.has_secret()) {
        None => own.clone(),
        Some(other) if own.has_secret() || own.has_unknown() => other.secrets().mark(own.clone()),
        Some(_) => own.clone().into_secret(),
    }
}

impl Comparer<'_> {
    /// `pointer` leads through maps only. There is at least one edit, as the two are known to differ.
    pub fn edits(&self, pointer: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<Edit> {
        let place = pointer::keys(pointer).fold(Place::default(), |place, key| place.entry(&key));
        let [old, new] = [old, new].map(|side| match self.secrecy {
            Secrecy::Masked => side.cloned(),
            Secrecy::Revealed => side.map(unmarked),
        });
        let mut found = Vec::new();
        self.descend(&place, old.as_ref(), new.as_ref(), &mut found);
        if found.is_empty() {
            found.push(self.undivided(&place, old.as_ref(), new.as_ref()));
        }
        found
    }

    fn compare(&self, place: &Place, old: Option<&Value>, new: Option<&Value>, found: &mut Vec<Edit>) {
        let is_same = match self.sides {
            Sides::RecordAndTemplate => old
                .zip(new)
                .is_some_and(|(old, new)| properties::equivalent(self.info, &place.pointer, old, new)),
            Sides::TemplateAndObject => {
                let [old, new] = [old, new].map(|side| side.unwrap_or(&Value::Null));
                properties::reads_back(self.info, &place.pointer, old, new)
            }
        };
        if !is_same {
            self.descend(place, old, new, found);
        }
    }

    fn descend(&self, place: &Place, old: Option<&Value>, new: Option<&Value>, found: &mut Vec<Edit>) {
        match (old, new) {
            _ if place.path.len() > limits::POINTER_BYTES => found.push(self.undivided(place, old, new)),
            (Some(Value::Map(old)), Some(Value::Map(new))) => {
                for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                    self.compare(&place.entry(key), old.get(key), new.get(key), found);
                }
            }
            (Some(Value::List(old)), Some(Value::List(new))) => self.items(place, old, new, found),
            _ => found.push(self.undivided(place, old, new)),
        }
    }

    fn undivided(&self, place: &Place, old: Option<&Value>, new: Option<&Value>) -> Edit {
        // Of an object, only the secrets that are still the same come with marks.
        let is_hidden = self.sides == Sides::TemplateAndObject && old.is_some_and(Value::has_secret);
        whole(
            place,
            old,
            new.map(|new| if is_hidden { new.clone().into_secret() } else { new.clone() }).as_ref(),
        )
    }

    fn items(&self, list: &Place, old: &[Value], new: &[Value], found: &mut Vec<Edit>) {
        let lists = Lists::new(old, new);
        let fates = lists.fates(!pointer::is_among(&list.pointer, &self.info.unordered));
        // Where a secret has no sure counterpart, any item of the other side that has none may be it.
        let (mut hides_old, mut hides_new) = (false, false);
        for fate in &fates {
            match (self.sides, *fate) {
                (Sides::RecordAndTemplate, Fate::Comes(to)) => hides_old |= new[to].has_secret(),
                (Sides::TemplateAndObject, Fate::Goes(from) | Fate::Becomes(from, _)) => {
                    hides_new |= old[from].has_secret();
                }
                _ => {}
            }
        }
        let shown =
            |item: &Value, hidden: bool| if hidden { item.clone().into_secret() } else { item.clone() };
        for fate in fates {
            match fate {
                Fate::Goes(from) => {
                    let place = list.item(from, lists.name(&old[from]).filter(|_| !hides_old));
                    found.push(whole(&place, Some(&shown(&old[from], hides_old)), None));
                }
                Fate::Comes(to) => {
                    let place = list.item(to, lists.name(&new[to]).filter(|_| !hides_new));
                    found.push(whole(&place, None, Some(&shown(&new[to], hides_new))));
                }
                Fate::Stays(from, to) | Fate::Moves(from, to) | Fate::Becomes(from, to) => {
                    let is_guess = matches!(fate, Fate::Becomes(..));
                    let place = list.item(to, lists.name(&new[to]).filter(|_| !is_guess));
                    if matches!(fate, Fate::Moves(..)) {
                        found.push(Edit { old: from.into(), new: to.into(), ..place.edit(EditKind::Moved) });
                    }
                    // A map that holds the secret hides its place by itself.
                    let shows_where = matches!(old[from], Value::Map(_)) && old[from].has_secret();
                    let item = shown(&new[to], hides_new && is_guess && !shows_where);
                    self.compare(&place, Some(&old[from]), Some(&item), found);
                }
            }
        }
    }
}

fn kind(old: Option<&Value>, new: Option<&Value>) -> EditKind {
    match (old, new) {
        (None, _) => EditKind::Added,
        (_, None) => EditKind::Removed,
        _ => EditKind::Changed,
    }
}

/// One edit for all of a value.
fn whole(place: &Place, old: Option<&Value>, new: Option<&Value>) -> Edit {
    let edit = place.edit(kind(old, new));
    let has_lines = |text: &str| text.trim_end().contains('\n');
    if let (Some(Value::String(old)), Some(Value::String(new))) = (old, new)
        && (has_lines(old) || has_lines(new))
    {
        return Edit { lines: changed_lines(old, new), ..edit };
    }
    let shown =
        |own: Option<&Value>, other| own.map(|own| concealed(own, other).masked()).unwrap_or_default();
    let unknown = new.map(|new| unknown_parts("", new)).unwrap_or_default();
    Edit { old: shown(old, new), new: shown(new, old), unknown, ..edit }
}

fn changed_lines(old: &str, new: &str) -> Vec<ChangedLines> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let owned = |lines: &[&str]| lines.iter().map(ToString::to_string).collect();
    let changed = lists::runs(&old, &new).into_iter().filter(|(same, ..)| !same);
    changed
        .map(|(_, from, to)| ChangedLines {
            line: from.start as u64 + 1,
            removed: owned(&old[from]),
            added: owned(&new[to]),
        })
        .collect()
}

fn unknown_parts(at: &str, value: &Value) -> Vec<String> {
    match value {
        _ if !value.has_unknown() => Vec::new(),
        Value::List(items) => items
            .iter()
            .enumerate()
            .flat_map(|(index, it)| unknown_parts(&format!("{at}/{index}"), it))
            .collect(),
        Value::Map(entries) => {
            entries.iter().flat_map(|(key, entry)| unknown_parts(&pointer::child(at, key), entry)).collect()
        }
        _ => vec![at.into()],
    }
}

fn unmarked(value: &Value) -> Value {
    match value.exposed() {
        Value::List(items) => Value::list(items.iter().map(unmarked)),
        Value::Map(entries) => Value::map(entries.iter().map(|(key, entry)| (key.clone(), unmarked(entry)))),
        scalar => scalar.clone(),
    }
}
