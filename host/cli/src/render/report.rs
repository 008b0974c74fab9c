//! How a request ended, and what to do about it.

use std::collections::BTreeMap;

use console::style;
use sinter_runtime::api::{Change, Life, Object, Outcome, Report, Resource, ResourceStatus};

use super::difference::whole;
use super::words::{Tense, outcome, tally};
use crate::options::Global;
use crate::terminal::{error_label, plain, plain_lines};

/// The most resources that get advice of their own.
const ADVISED: usize = 5;

pub fn report(report: &Report) -> String {
    let stack = style(&report.stack).bold();
    if report.traversal.is_none() {
        return format!("{stack}: nothing to do.");
    }
    let changes = report.changes.iter().chain(&report.nested_changes);
    let changes = changes.map(|(path, change)| (*change, report.details.get(path).copied()));
    let mut text = match tally(changes, Tense::Past) {
        tally if tally.is_empty() => format!("{stack}: {}.\n", outcome(report.outcome)),
        tally => format!("{stack}: {}; {tally}.\n", outcome(report.outcome)),
    };
    if report.partial && report.outcome == Some(Outcome::Complete) {
        text += "It is partly converged: a run without --only or --exclude finishes it.\n";
    }
    if report.outcome == Some(Outcome::Complete) {
        text += &outputs_section(report);
    }
    text
}

pub(super) fn outputs_section(report: &Report) -> String {
    let heading = if report.outputs.is_empty() { "" } else { "\nOutputs:\n" };
    let warnings = output_errors(&report.output_errors).into_iter().map(|warning| warning + "\n");
    format!("{heading}{}{}", outputs(&report.outputs, "  "), warnings.collect::<String>())
}

pub fn outputs(outputs: &Object, indent: &str) -> String {
    outputs.iter().map(|(name, value)| format!("{indent}{} = {}\n", plain(name), whole(value))).collect()
}

pub fn output_errors(errors: &BTreeMap<String, String>) -> Vec<String> {
    let warning =
        |(name, why): (&String, &String)| format!("warning: output `{}`: {}", plain(name), plain(why));
    errors.iter().map(warning).collect()
}

/// For stderr: why a request is not complete, and what to run next.
pub fn ending(report: &Report, resources: &[Resource], global: &Global) -> Option<String> {
    let stack = &report.stack;
    let step = |words: String, why: &str| (global.suggest(&words), why.to_owned());
    let events = step(format!("events {stack}"), "see all that happened");
    let (advice, steps) = match report.outcome? {
        Outcome::Complete | Outcome::Rejected => return None,
        Outcome::RolledBack if report.reason.is_none() => return None,
        Outcome::Accepted => {
            ("The server goes on with it.", vec![step(format!("wait {stack}"), "get the outcome")])
        }
        Outcome::Superseded => {
            ("A newer request has taken over.", vec![step(format!("wait {stack}"), "get its outcome")])
        }
        Outcome::RolledBack if has_new_objects(report) => (
            "The stack is rolled back, but some objects had to be made anew, without what the old ones held.",
            vec![events],
        ),
        Outcome::RolledBack => {
            ("The stack is as it was. Mend the cause, and run the command again.", vec![events])
        }
        Outcome::Cancelled => (
            "What was done is recorded. Run the command again to go on from there.",
            vec![step(format!("show {stack}"), "see what exists")],
        ),
        Outcome::Failed => {
            let steps =
                resources.iter().enumerate().flat_map(|(at, it)| decisions(it, resources.get(at + 1)));
            let steps = steps.take(2 * ADVISED);
            let steps = steps.map(|(words, why)| step(format!("resolve {stack} {words}"), why));
            let advice = "Mend the cause, and run the command again to go on from what is recorded.";
            let retry = step(format!("retry {stack}"), "try the same request again");
            (advice, steps.chain([retry, events]).collect())
        }
    };
    let mut lines = vec![String::new()];
    if let Some(reason) = &report.reason
        && matches!(report.outcome, Some(Outcome::Failed | Outcome::RolledBack))
    {
        lines.push(format!("{} {}\n", error_label(), plain_lines(reason).replace('\n', "\n       ")));
        lines.extend(super::feed::logs(&report.logs));
    }
    lines.push(advice.into());
    let width = steps.iter().map(|(command, _)| command.chars().count()).max().unwrap_or(0);
    for (command, why) in steps {
        let command = style(format!("{:width$}", plain(&command))).for_stderr().bold();
        lines.push(format!("  {command}  {}", style(format!("# {why}")).for_stderr().dim()));
    }
    Some(lines.join("\n"))
}

fn has_new_objects(report: &Report) -> bool {
    let mut changes = report.changes.iter().chain(&report.nested_changes);
    changes.any(|(path, change)| {
        matches!(change, Change::Created | Change::Replaced) && !report.details.contains_key(path)
    })
}

/// What only a person can decide about a resource, as arguments of `resolve`.
fn decisions(resource: &Resource, next: Option<&Resource>) -> Vec<(String, &'static str)> {
    let name = &resource.name;
    // To forget it would be to forget all that is in its child stack.
    let owns_child = next.and_then(|next| next.name.strip_prefix(name)).is_some_and(|it| it.starts_with('/'));
    let is_going = resource.life == Life::Dying || resource.operation.as_deref() == Some("delete");
    match resource.status {
        ResourceStatus::Undecided => vec![
            (format!("{name} --adopt ID"), "if its object was made"),
            (format!("{name} --retry"), "if it was not"),
        ],
        ResourceStatus::Failed if is_going && !owns_child => {
            vec![(format!("{name} --forget"), "only if it can never be deleted")]
        }
        _ => Vec::new(),
    }
}
