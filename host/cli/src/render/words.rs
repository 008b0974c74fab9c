//! Numbers, times and states in English.

use std::fmt::Display;
use std::time::Duration;

use console::{StyledObject, style};
use serde::Serialize;
use sinter_runtime::api::{Change, Detail, Outcome};

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f32()),
        seconds => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
    }
}

/// A state's name, as the JSON has it.
pub fn word(state: &impl Serialize) -> String {
    serde_json::json!(state).as_str().unwrap_or_default().to_owned()
}

/// An operation's name: `create`, `update`, `delete`, or an action's.
pub struct Verb<'a>(pub &'a str);

impl Verb<'_> {
    fn stem(&self) -> Option<&str> {
        matches!(self.0, "create" | "update" | "delete" | "suspend" | "resume")
            .then(|| self.0.trim_end_matches('e'))
    }

    pub fn ongoing(&self) -> String {
        self.stem().map_or_else(|| format!("running {}", self.0), |stem| format!("{stem}ing"))
    }

    pub fn finished(&self) -> String {
        self.stem().map_or_else(|| format!("ran {}", self.0), |stem| format!("{stem}ed"))
    }
}

/// `None` is a traversal that still runs.
pub(super) fn outcome(outcome: Option<Outcome>) -> StyledObject<String> {
    let styled = style(outcome.map_or("running".into(), |outcome| word(&outcome)));
    match outcome {
        None | Some(Outcome::Accepted) => styled.cyan(),
        Some(Outcome::Complete) => styled.green(),
        Some(Outcome::Failed | Outcome::Rejected) => styled.red(),
        Some(Outcome::RolledBack | Outcome::Cancelled | Outcome::Superseded) => styled.yellow(),
    }
}

pub(super) fn in_colour<T: Display>(change: Change, text: T) -> StyledObject<T> {
    match change {
        Change::Created => style(text).green(),
        Change::Updated => style(text).yellow(),
        Change::Replaced => style(text).magenta(),
        Change::Deleted => style(text).red(),
        Change::Kept => style(text),
    }
}

/// Whether a tally is of what would happen, or of what has.
#[derive(Clone, Copy)]
pub(super) enum Tense {
    Future,
    Past,
}

/// Such as `2 created, 1 kept, 1 imported`.
pub(super) fn tally(changes: impl Iterator<Item = (Change, Option<Detail>)>, tense: Tense) -> String {
    const WORDS: [(Change, [&str; 2]); 10] = [
        (Change::Created, ["to create", "created"]),
        (Change::Updated, ["to update", "updated"]),
        (Change::Replaced, ["to replace", "replaced"]),
        (Change::Deleted, ["to delete", "deleted"]),
        (Change::Kept, ["unchanged", "kept"]),
        (Change::Created, ["to import", "imported"]),
        (Change::Kept, ["looked up", "looked up"]),
        (Change::Kept, ["to forget", "forgotten"]),
        (Change::Kept, ["to retain", "retained"]),
        (Change::Updated, ["to import and update", "imported and updated"]),
    ];
    let mut numbers = [0; WORDS.len()];
    for (change, detail) in changes {
        numbers[match detail {
            None => change as usize,
            Some(Detail::Imported) if change == Change::Updated => WORDS.len() - 1,
            Some(detail) => Change::Kept as usize + 1 + detail as usize,
        }] += 1;
    }
    let parts = numbers.into_iter().zip(WORDS).filter(|(number, _)| *number > 0);
    let part = |(number, (colour, words)): (u64, (Change, [&str; 2]))| {
        in_colour(colour, format!("{number} {}", words[tense as usize])).to_string()
    };
    parts.map(part).collect::<Vec<_>>().join(", ")
}
