//! The lines of `feed`, and what providers logged in calls that failed.

use std::collections::BTreeMap;

use console::style;
use sinter_runtime::api::{DriftFindings, FeedEntry};

use super::words::{outcome, word};
use crate::terminal::{plain, plain_lines};

/// The most logs under one error. The events have them all.
const LOGS_SHOWN: usize = 3;

pub fn feed_entry(entry: &FeedEntry) -> String {
    let what = match &entry.drift {
        Some(findings) => drift(findings),
        None => {
            format!("{} {}", plain(entry.operation.as_deref().unwrap_or_default()), outcome(entry.outcome))
        }
    };
    let (time, stack) = (style(plain(&entry.time)).dim(), style(plain(&entry.stack)).bold());
    let mut line =
        format!("{time}  {stack}  {}  {what}", style(format!("#{}", plain(&entry.traversal))).dim());
    line.extend(
        entry.reason.as_deref().map(|text| format!(": {}", plain_lines(text).replace('\n', "\n    "))),
    );
    line
}

fn drift(DriftFindings { drifted, count, resources }: &DriftFindings) -> String {
    if *count == 0 {
        return style("in sync").green().to_string();
    }
    let mut found: Vec<_> =
        resources.iter().map(|it| format!("{} {}", plain(&it.name), word(&it.status))).collect();
    let more = count.saturating_sub(resources.len() as u64);
    found.extend((more > 0).then(|| format!("and {more} more")));
    format!(
        "{}: {}",
        style(if *drifted { "drifted" } else { "not fully checked" }).yellow(),
        found.join(", ")
    )
}

/// Each line behind a bar, so that none can pass for one of sinter's own.
pub(super) fn log(lines: &[String]) -> String {
    lines.iter().map(|line| format!("\n    | {}", plain(line))).collect()
}

pub(super) fn logs(logs: &BTreeMap<String, Vec<String>>) -> impl Iterator<Item = String> {
    let section = |(path, lines): (&String, &Vec<String>)| {
        format!("The provider's log for {}:{}\n", plain(path), log(lines))
    };
    logs.iter().take(LOGS_SHOWN).map(section)
}
