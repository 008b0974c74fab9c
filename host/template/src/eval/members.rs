//! `for_each`: one declaration that comes to a resource for each key, named `NAME/KEY`.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use sinter_model::{Diagnostic, Value, limits};

use super::references::Reference;
use crate::Blueprint;
use crate::ir::{Child, Semantics, spelling};

#[derive(Clone)]
pub(crate) struct Loop {
    /// Its places in the blueprint's resources. Without keys, one tentative entry stands for all.
    pub places: Range<usize>,
    pub keys: Keys,
    /// The names of the members whose condition is false.
    pub left_out: HashSet<Arc<str>>,
    /// What its `for_each` waits for, and so each member does.
    pub inputs: Box<[Reference]>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keys {
    Known,
    /// They wait on a resource, or on a parameter that a preview does not know.
    Unknown,
    /// The condition is false whatever they are, so `for_each` is not read.
    Unread,
}

pub(crate) fn member_name(resource: &str, key: &str) -> Arc<str> {
    format!("{resource}/{key}").into()
}

type Entries = Vec<(Arc<str>, Value)>;

/// The keys and values that a `for_each` gives. `None` if the keys are not known.
pub(crate) fn entries(value: &Value) -> Result<Option<Entries>, Diagnostic> {
    let secret = || Diagnostic::new("`for_each` has a secret key, which would be shown in the member's name");
    let entries: Vec<_> = match value {
        Value::Unknown => return Ok(None),
        Value::Secret(..) => {
            return Err(secret().with_hint("loop over `nonsensitive(keys(…))`, and look each value up"));
        }
        Value::Map(entries) => entries.iter().map(|(key, entry)| (key.clone(), entry.clone())).collect(),
        Value::List(items) if items.contains(&Value::Unknown) => return Ok(None),
        Value::List(items) => {
            let entry = |item: &Value| match item {
                Value::String(_) | Value::Number(_) | Value::Bool(_) => {
                    Ok((spelling::text(item, Semantics::PLAIN), item.clone()))
                }
                Value::Secret(..) => Err(secret()),
                _ => Err(Diagnostic::new(format!(
                    "an item of `for_each` is {}, which cannot be a key",
                    spelling::kind(item)
                ))
                .with_hint("make a map of the list, as in `{for item in LIST : item.name => item}`")),
            };
            items.iter().map(entry).collect::<Result<_, _>>()?
        }
        other => {
            let fault =
                Diagnostic::new(format!("`for_each` must be a map or a list, not {}", spelling::kind(other)));
            return Err(match other {
                Value::Number(_) => fault.with_hint("for so many members, write `${range(N)}`"),
                Value::String(_) => {
                    fault.with_hint("an expression goes inside `${…}`, and `split` makes a list of text")
                }
                _ => fault,
            });
        }
    };
    let mut seen = HashSet::new();
    for (key, _) in &entries {
        let shown = || spelling::quoted(&Value::String(key.clone()));
        if !(1..=limits::NAME_LENGTH).contains(&key.chars().count())
            || key.contains(|it: char| it == '/' || it.is_control())
        {
            let rule = format!(
                "it must have from 1 to {} characters, with no `/` and no control character",
                limits::NAME_LENGTH
            );
            return Err(Diagnostic::new(format!("{} cannot be a key of `for_each`: {rule}", shown())));
        } else if !seen.insert(key) {
            return Err(Diagnostic::new(format!("`for_each` has {} twice", shown()))
                .with_hint("`distinct(…)` drops repeats"));
        }
    }
    Ok(Some(entries))
}

impl Blueprint {
    /// Whether a resource of this name, which is not among `resources`, may yet be: the keys of its
    /// `for_each` are not known.
    pub fn may_yet_have(&self, name: &str) -> bool {
        self.loop_of(name).is_some_and(|members| members.keys == Keys::Unknown)
    }

    /// Whether a resource of this name must not be removed.
    pub fn wants(&self, name: &str) -> bool {
        self.resources.get(name).map_or_else(|| self.may_yet_have(name), |it| !it.is_stand_in())
    }

    /// The names of the entries that have `for_each`.
    pub fn loops(&self) -> impl Iterator<Item = &Arc<str>> {
        self.loops.keys()
    }

    /// The names of the groups and child stacks, but for those in loops.
    pub fn parents(&self) -> impl Iterator<Item = &Arc<str>> {
        let single = self.resources.iter().filter(|(_, it)| it.each.is_none());
        single.filter(|(_, it)| !matches!(it.traits.child, Child::Opaque)).map(|(name, _)| name)
    }

    pub(crate) fn loop_of(&self, member: &str) -> Option<&Loop> {
        self.loops.get(member.split_once('/')?.0)
    }

    /// Each member's key and name. `None` if it is not known which there are.
    pub(crate) fn members(&self, of: &Loop) -> Option<impl Iterator<Item = (&str, &Arc<str>)>> {
        let members =
            self.resources.get_range(of.places.clone()).filter(|all| all.values().all(|it| !it.tentative))?;
        Some(members.keys().filter_map(|name| Some((name.split_once('/')?.1, name))))
    }
}
