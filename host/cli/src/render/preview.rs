//! What would change, and what has drifted.

use std::collections::HashSet;

use console::style;
use serde_json::Value;
use sinter_runtime::api::{Change, Detail, Drift, DriftStatus, Edit, EditKind, PlannedResource, Preview};

use super::difference::{Extent, Line};
use super::words::{Tense, count, in_colour, tally};
use crate::terminal::{plain, plain_after};

pub fn preview(preview: &Preview, extent: &Extent) -> String {
    let resources = preview.resources.iter().flat_map(|resource| planned(resource, extent));
    let mut lines: Vec<_> = resources.chain(changed_outputs(preview, extent)).map(|line| line.text).collect();
    end_list(&mut lines, extent);
    lines.push(format!("{}: {}.", style(&preview.stack).bold(), summary(preview)));
    lines.extend(super::output_errors(&preview.output_errors));
    lines.join("\n")
}

pub fn changes_nothing(preview: &Preview) -> bool {
    preview.output_edits.is_empty() && preview.resources.iter().all(|resource| resource.idle)
}

/// With a heading, if there are any.
pub(super) fn changed_outputs(preview: &Preview, extent: &Extent) -> Vec<Line> {
    let heading = (!preview.output_edits.is_empty()).then(|| Line {
        mark: '!',
        text: format!("  {} the stack's outputs", in_colour(Change::Updated, '~').bold()),
    });
    heading.into_iter().chain(preview.output_edits.iter().flat_map(|it| extent.edit(it, false))).collect()
}

fn end_list(lines: &mut Vec<String>, extent: &Extent) {
    if !lines.is_empty() {
        lines.push(String::new());
    }
    lines.extend(extent.advice().map(String::from));
}

pub(super) fn summary(preview: &Preview) -> String {
    let later: HashSet<_> = preview.resources.iter().filter(|it| it.tentative).map(|it| &it.name).collect();
    let only_moves = |it: &&PlannedResource| {
        it.change == Change::Kept && it.moved_from.is_some() && it.detail.is_none() && !it.tentative
    };
    let moved: HashSet<_> = preview.resources.iter().filter(only_moves).map(|it| &it.name).collect();
    let changes = preview.changes.iter().chain(&preview.nested_changes);
    let unchanged = changes.clone().all(|(_, change)| *change == Change::Kept);
    let known = changes.filter(|(path, _)| !later.contains(path) && !moved.contains(path));
    let known = known.map(|(path, it)| (*it, preview.details.get(path).copied()));
    let others = [(moved.len(), "to move"), (later.len(), "known later")];
    let others =
        others.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{number} {what}"));
    let parts = Some(tally(known, Tense::Future)).filter(|tally| !tally.is_empty()).into_iter().chain(others);
    let is_idle = unchanged && preview.resources.iter().all(|it| it.idle);
    let only_outputs = (is_idle && !preview.output_edits.is_empty()).then(|| "outputs to change".into());
    match parts.chain(only_outputs).collect::<Vec<_>>().join(", ") {
        tally if tally.is_empty() => "no resources".into(),
        tally if unchanged && changes_nothing(preview) => format!("nothing to do, {tally}"),
        tally => tally,
    }
}

/// The first line is the heading.
pub(super) fn planned(resource: &PlannedResource, extent: &Extent) -> Vec<Line> {
    let (sign, what) = match resource.change {
        _ if resource.detail == Some(Detail::LookedUp) => ('<', "look up"),
        Change::Created if resource.detail == Some(Detail::Imported) => ('=', "import"),
        Change::Updated if resource.detail == Some(Detail::Imported) => ('~', "import, and update"),
        Change::Kept if resource.moved_from.is_some() => ('>', "move"),
        Change::Deleted if resource.detail == Some(Detail::Retained) => {
            ('-', "drop the record, keep the object")
        }
        Change::Created if resource.tentative => ('?', "may be created"),
        _ if resource.tentative => ('?', "may change"),
        Change::Created => ('+', "create"),
        Change::Updated => ('~', "update"),
        Change::Replaced if resource.delete_first => ('±', "replace, and delete the old one first"),
        Change::Replaced => ('±', "replace"),
        Change::Deleted => ('-', "delete"),
        Change::Kept => ('·', "keep"),
    };
    let mark = match sign {
        '+' | '-' => sign,
        '~' | '?' => '!',
        '±' => '-',
        _ => ' ',
    };
    let text = heading(resource.change, sign, &resource.name, &resource.resource_type, what);
    let notes = resource
        .notes
        .iter()
        .flat_map(|note| note.lines())
        .map(|it| Line { mark: ' ', text: format!("      {}", style(plain(it)).cyan()) });
    let whole = resource.properties.iter().filter(|_| resource.edits.is_empty()).map(|it| Edit {
        unknown: it.known_later.then(String::new).into_iter().collect(),
        forces_replacement: it.forces_replacement,
        ..undivided(&it.property, &it.old, &it.new)
    });
    let whole: Vec<_> = whole.collect();
    let edits = resource
        .edits
        .iter()
        .chain(&whole)
        .flat_map(|it| extent.edit(it, resource.change == Change::Created));
    std::iter::once(Line { mark, text }).chain(notes).chain(edits).collect()
}

/// A server of release 0.1.0 gives no edits.
fn undivided(property: &str, old: &Value, new: &Value) -> Edit {
    let kind = match (old, new) {
        (Value::Null, _) => EditKind::Added,
        _ => EditKind::Changed,
    };
    Edit { path: property.into(), kind, old: old.clone(), new: new.clone(), ..Edit::default() }
}

fn heading(change: Change, sign: char, path: &str, resource_type: &str, what: &str) -> String {
    let (sign, what) = (in_colour(change, sign).bold(), in_colour(change, what));
    format!("  {sign} {}  {}  {what}", style(plain(path)).bold(), style(plain(resource_type)).dim())
}

/// Each difference reads from what should be to what is.
pub fn drift(drift: &Drift, extent: &Extent) -> String {
    let mut lines = Vec::new();
    for resource in &drift.resources {
        let (change, sign, what) = match resource.status {
            DriftStatus::Changed => (Change::Updated, '~', "changed outside"),
            DriftStatus::Deleted => (Change::Deleted, '-', "deleted outside"),
            DriftStatus::Unreadable => (Change::Deleted, '?', "could not be read"),
        };
        lines.push(heading(change, sign, &resource.name, &resource.resource_type, what));
        lines.extend(resource.reason.iter().map(|reason| format!("      {}", plain_after(6, reason))));
        let whole = resource.differences.iter().filter(|_| resource.edits.is_empty());
        let whole: Vec<_> = whole.map(|it| undivided(&it.property, &it.expected, &it.actual)).collect();
        let edits = resource.edits.iter().chain(&whole).flat_map(|edit| extent.edit(edit, false));
        lines.extend(edits.map(|line| line.text));
    }
    end_list(&mut lines, extent);
    let unreadable = drift.resources.iter().filter(|it| it.status == DriftStatus::Unreadable).count() as u64;
    let drifted = drift.resources.len() as u64 - unreadable;
    let mut parts = vec![if drifted == 0 { "no drift".into() } else { count(drifted, "drifted resource") }];
    let others = [(unreadable, "unreadable"), (drift.in_sync, "in sync"), (drift.unchecked, "unchecked")];
    parts.extend(
        others.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{number} {what}")),
    );
    lines.push(format!("{}: {}.", style(&drift.stack).bold(), parts.join(", ")));
    lines.join("\n")
}
