//! The list of stacks, a stack's tree, and one resource.

use std::collections::BTreeMap;

use console::{measure_text_width, style};
use serde_json::Value;
use sinter_runtime::api::{Life, Outcome, Report, Resource, ResourceStatus, StackSummary};

use super::difference::whole;
use super::nesting::places;
use super::report::outputs_section;
use super::words::{Verb, outcome, word};
use crate::terminal::{plain, plain_after};

/// One very long cell does not push all other rows aside.
const WIDEST_COLUMN: usize = 60;

pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0).min(WIDEST_COLUMN)
    });
    let line = |row: &[String; N]| {
        let padded = |(cell, width): (&String, usize)| {
            format!("{cell}{:1$}", "", width.saturating_sub(measure_text_width(cell)) + 2)
        };
        row.iter().zip(widths).map(padded).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn stacks(stacks: &[StackSummary]) -> String {
    if stacks.is_empty() {
        return String::new();
    }
    let labelled = if stacks.iter().any(|stack| !stack.labels.is_empty()) { "LABELS" } else { "" };
    let heading =
        ["STACK", "OUTCOME", "RESOURCES", "UPDATED", labelled].map(|title| style(title).bold().to_string());
    let row = |stack: &StackSummary| {
        let remark = match stack.life {
            Life::Dying => " (being deleted)",
            _ if stack.suspended => " (suspended)",
            _ => "",
        };
        let status = format!(
            "{}{remark}{}",
            outcome(stack.outcome),
            remarks(stack.partial, stack.next_try.as_deref())
        );
        [
            plain(&stack.stack).into(),
            status,
            stack.resources.to_string(),
            second(&stack.updated),
            labels(&stack.labels),
        ]
    };
    table(&std::iter::once(heading).chain(stacks.iter().map(row)).collect::<Vec<_>>())
}

fn remarks(partial: bool, next_try: Option<&str>) -> String {
    let next_try = next_try.map(|time| format!(" (next try at {})", second(time)));
    format!("{}{}", if partial { " (partly converged)" } else { "" }, next_try.unwrap_or_default())
}

/// A time without its milliseconds.
fn second(time: &str) -> String {
    plain(&time.split_once('.').map_or(time.into(), |(time, _)| format!("{time}Z"))).into()
}

fn labels(labels: &BTreeMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("{}={}", plain(key), plain(value))).collect::<Vec<_>>().join(",")
}

fn status(resource: &Resource) -> String {
    let operation = plain(resource.operation.as_deref().unwrap_or_default());
    let status = match resource.status {
        ResourceStatus::Ready => style("ready".into()).green(),
        ResourceStatus::Running => style(Verb(&operation).ongoing()).cyan(),
        ResourceStatus::Failed => style(format!("{operation} failed").trim().to_owned()).red(),
        ResourceStatus::Undecided => style("undecided".into()).red().bold(),
        other => style(word(&other)).dim(),
    };
    format!("{status}{}", if resource.protected { ", protected" } else { "" })
}

pub fn tree(report: &Report, resources: &[Resource]) -> String {
    let mut resources: Vec<_> = resources.iter().collect();
    // Member 2 comes before member 10.
    resources.sort_by_cached_key(|it| {
        it.name.split('/').map(|name| (name.parse::<u64>().ok(), name)).collect::<Vec<_>>()
    });
    let places = places(resources.iter().map(|it| it.name.as_str()));
    let mut has_later = Vec::new();
    let is_last = |&(depth, _): &(usize, &str)| {
        has_later.resize(depth + 1, false);
        !std::mem::replace(&mut has_later[depth], true)
    };
    let is_last: Vec<_> = places.iter().rev().map(is_last).collect();
    let mut trunk = Vec::new();
    let row = |((resource, (depth, name)), is_last): ((&Resource, (usize, &str)), bool)| {
        trunk.truncate(depth);
        let branch = format!("{}{}", trunk.concat(), if is_last { "└─ " } else { "├─ " });
        trunk.push(if is_last { "   " } else { "│  " });
        let mut remark = resource.reason.as_deref().or(resource.id.as_deref()).map(plain).unwrap_or_default();
        if !resource.outgoing.is_empty() {
            remark = format!("{remark} (still to delete: {})", plain(&resource.outgoing.join(", "))).into();
        }
        let resource_type = style(plain(&resource.resource_type)).dim().to_string();
        [format!("{}{}", style(branch).dim(), plain(name)), resource_type, status(resource), remark.into()]
    };
    let rows: Vec<_> = resources.into_iter().zip(places).zip(is_last.into_iter().rev()).map(row).collect();
    let traversal =
        style(format!("traversal {}", plain(report.traversal.as_deref().unwrap_or_default()))).dim();
    let remarks = remarks(report.partial, report.next_try.as_deref());
    let mut text =
        format!("{}  {}{remarks}  {traversal}\n", style(&report.stack).bold(), outcome(report.outcome));
    if !report.labels.is_empty() {
        text += &format!("Labels: {}\n", labels(&report.labels));
    }
    text += &table(&rows);
    text += &outputs_section(report);
    if let Some(reason) = report.reason.as_ref().filter(|_| report.outcome != Some(Outcome::Complete)) {
        text += &format!("\nReason: {}\n", plain_after(8, reason));
    }
    text
}

pub fn resource(resource: &Resource) -> String {
    let (name, resource_type) = (plain(&resource.name), plain(&resource.resource_type));
    let mut text = format!("{}  {}  {}\n", style(name).bold(), style(resource_type).dim(), status(resource));
    let facts = [
        ("Id", resource.id.clone().unwrap_or_default()),
        ("Reason", resource.reason.clone().unwrap_or_default()),
        ("Depends on", resource.dependencies.join(", ")),
        ("Still to delete", resource.outgoing.join(", ")),
    ];
    for (label, fact) in facts.iter().filter(|(_, fact)| !fact.is_empty()) {
        text += &format!("{label}: {}\n", plain(fact));
    }
    for (label, value) in [("Properties", &resource.properties), ("Attributes", &resource.attributes)] {
        match value {
            Value::Null => {}
            Value::Object(fields) if fields.is_empty() => {}
            Value::Object(fields) => text += &format!("\n{label}:\n{}", super::outputs(fields, "  ")),
            other => text += &format!("\n{label}: {}\n", whole(other)),
        }
    }
    text
}
