//! A stack's revisions.

use console::style;
use sinter_runtime::api::Revision;

use super::stack::table;
use super::words::outcome;
use crate::terminal::plain;

pub fn history(revisions: &[Revision]) -> String {
    let heading = ["REVISION", "TIME", "ACTOR", "REQUEST", "OUTCOME", "CHANGES", "MESSAGE"];
    let row = |revision: &Revision| {
        let second =
            revision.time.split_once('.').map_or(revision.time.clone(), |(time, _)| format!("{time}Z"));
        let counts = revision.counts.iter().filter(|(_, number)| **number > 0);
        let counts: Vec<_> =
            counts.map(|(change, number)| format!("{number} {}", change.replace('-', " "))).collect();
        let message = revision.message.as_deref().unwrap_or_default();
        [
            revision.revision.to_string(),
            plain(&second).into(),
            plain(revision.actor.as_deref().unwrap_or("-")).into(),
            plain(&revision.kind).into(),
            outcome(revision.outcome).to_string(),
            if counts.is_empty() { "-".into() } else { plain(&counts.join(", ")).into() },
            plain(&message.split_whitespace().collect::<Vec<_>>().join(" ")).into(),
        ]
    };
    let heading = heading.map(|title| style(title).bold().to_string());
    table(&std::iter::once(heading).chain(revisions.iter().map(row)).collect::<Vec<_>>())
}
