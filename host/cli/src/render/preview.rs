//! What would change, and what has drifted.

use std::collections::HashSet;

use console::style;
use sinter_runtime::api::{Change, Detail, Drift, DriftStatus, PlannedProperty, PlannedResource, Preview};

use super::difference::{between, brief, name};
use super::words::{Tense, count, in_colour, tally};
use crate::terminal::plain;

const LATER: &str = "(known later)";

pub fn preview(preview: &Preview) -> String {
    let mut lines = Vec::new();
    for resource in &preview.resources {
        planned(resource, &mut lines);
    }
    if !lines.is_empty() {
        lines.push(String::new());
    }
    let later: HashSet<_> = preview.resources.iter().filter(|it| it.tentative).map(|it| &it.name).collect();
    let changes = preview.changes.iter().chain(&preview.nested_changes);
    let unchanged = changes.clone().all(|(_, change)| *change == Change::Kept);
    let known = changes.filter(|(path, _)| !later.contains(path));
    let known = known.map(|(path, it)| (*it, preview.details.get(path).copied()));
    let summary = match tally(known, Tense::Future) {
        tally if !later.is_empty() => {
            format!("{tally}{}{} known later", if tally.is_empty() { "" } else { ", " }, later.len())
        }
        tally if tally.is_empty() => "no resources".into(),
        tally if unchanged && preview.resources.is_empty() => format!("nothing to do, {tally}"),
        tally => tally,
    };
    lines.push(format!("{}: {summary}.", style(&preview.stack).bold()));
    lines.extend(super::output_errors(&preview.output_errors));
    lines.join("\n")
}

fn planned(resource: &PlannedResource, lines: &mut Vec<String>) {
    let (sign, what) = match resource.change {
        _ if resource.detail == Some(Detail::LookedUp) => ('<', "look up"),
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
    lines.push(heading(resource.change, sign, &resource.name, &resource.resource_type, what));
    lines.extend(resource.notes.iter().map(|note| format!("      {}", style(plain(note)).cyan())));
    for property in &resource.properties {
        let (mut change, below) = planned_value(property);
        if property.forces_replacement {
            change += &format!("  {}", style("forces replacement").magenta().bold());
        }
        push_property(&property.property, (change, below), lines);
    }
}

fn planned_value(property: &PlannedProperty) -> (String, Vec<String>) {
    let PlannedProperty { old, new, known_later, .. } = property;
    if !known_later {
        return between(old, new);
    }
    let new = match new.is_null() {
        true => style(LATER).dim().to_string(),
        false => format!("{} {}", brief(new), style("(in part known later)").dim()),
    };
    (if old.is_null() { new } else { format!("{} → {new}", style(brief(old)).red()) }, Vec::new())
}

fn heading(change: Change, sign: char, path: &str, resource_type: &str, what: &str) -> String {
    let (sign, what) = (in_colour(change, sign).bold(), in_colour(change, what));
    format!("  {sign} {}  {}  {what}", style(plain(path)).bold(), style(plain(resource_type)).dim())
}

fn push_property(pointer: &str, (change, below): (String, Vec<String>), lines: &mut Vec<String>) {
    lines.push(format!("      {}: {change}", name(pointer)).trim_end().into());
    lines.extend(below.into_iter().map(|line| format!("        {line}")));
}

/// Each difference reads from what should be to what is.
pub fn drift(drift: &Drift) -> String {
    let mut lines = Vec::new();
    for resource in &drift.resources {
        let (change, sign, what) = match resource.status {
            DriftStatus::Changed => (Change::Updated, '~', "changed outside"),
            DriftStatus::Deleted => (Change::Deleted, '-', "deleted outside"),
            DriftStatus::Unreadable => (Change::Deleted, '?', "could not be read"),
        };
        lines.push(heading(change, sign, &resource.name, &resource.resource_type, what));
        lines.extend(resource.reason.iter().map(|reason| format!("      {}", plain(reason))));
        for difference in &resource.differences {
            push_property(
                &difference.property,
                between(&difference.expected, &difference.actual),
                &mut lines,
            );
        }
    }
    if !lines.is_empty() {
        lines.push(String::new());
    }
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
