//! A preview for a pull request. All that a user or provider wrote stands in a fenced block, where it is only text.

use std::collections::HashSet;

use console::strip_ansi_codes;
use sinter_model::{Diagnostic, DiagnosticKind};
use sinter_runtime::api::{Change, Detail, PlannedResource, Preview};

use super::difference::{Extent, Line};
use super::preview::{changed_outputs, planned, summary};
use super::words::count;
use crate::terminal::{plain, plain_lines};

/// The bytes that the warnings, the overview and the details may take. GitHub takes a comment of 65,536 characters.
const ROOM: [usize; 3] = [6_000, 14_000, 42_000];

pub fn markdown(preview: &Preview, extent: &Extent) -> String {
    let [for_warnings, for_overview, for_details] =
        ROOM.map(|room| if extent.is_full() { usize::MAX } else { room });
    let stack = plain(&preview.stack).replace('`', "'");
    let mut parts = vec![format!("### `{stack}`: {}", strip_ansi_codes(&summary(preview)))];
    let approved: HashSet<_> = preview.approval.destroys.iter().collect();
    let loss = |resource: &PlannedResource| Loss::of(resource, approved.contains(&resource.name));
    for (kind, words) in [(Loss::Sure, "deletes or replaces"), (Loss::Possible, "may delete or replace")] {
        let number = preview.resources.iter().filter(|it| loss(it) == kind).count() as u64;
        parts.extend((number > 0).then(|| format!("**This {words} {}.**", count(number, "resource"))));
    }

    let warnings =
        preview.warnings.iter().map(|it| Diagnostic::from(it.clone()).of_kind(DiagnosticKind::Warning));
    let warnings = warnings.map(|it| plain_lines(&it.render()).into_owned());
    let warnings = warnings.chain(super::output_errors(&preview.output_errors));
    parts.extend(fenced("text", warnings, for_warnings, "warning"));

    // What matters most comes first, and so is the last to be left out.
    let mut resources: Vec<_> = preview.resources.iter().collect();
    resources.sort_by_key(|it| (loss(it), it.change != Change::Updated));
    let resources: Vec<_> = resources.into_iter().map(|resource| planned(resource, extent)).collect();
    parts.extend(fenced("diff", resources.iter().map(|lines| diff(&lines[..1])), for_overview, "resource"));
    let outputs = changed_outputs(preview, extent);
    let details = resources.iter().chain([&outputs]).filter(|lines| lines.len() > 1).map(|lines| diff(lines));
    let details = fenced("diff", details, for_details, "resource");
    parts.extend(
        details.map(|it| format!("<details open><summary>What changes</summary>\n\n{it}\n\n</details>")),
    );
    parts.extend(extent.advice().map(|advice| advice.replace("--full", "`--full`")));
    parts.join("\n\n")
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    Sure,
    /// Only the run can tell, and a yes allows it.
    Possible,
    None,
}

impl Loss {
    fn of(resource: &PlannedResource, is_approved: bool) -> Self {
        match resource.change {
            _ if matches!(resource.detail, Some(Detail::LookedUp | Detail::Retained)) => Self::None,
            Change::Deleted | Change::Replaced => Self::Sure,
            _ if is_approved => Self::Possible,
            _ => Self::None,
        }
    }
}

fn diff(lines: &[Line]) -> String {
    let line = |Line { mark, text }: &Line| {
        let text = strip_ansi_codes(text);
        let (indent, rest) = text.split_at(text.len() - text.trim_start().len());
        // A sign that says no more than the mark gives way to it.
        match rest.strip_prefix([*mark, '~']).filter(|rest| rest.starts_with(' ')) {
            Some(rest) => format!("{mark}{}{rest}", &indent[indent.len().min(2)..]),
            None => format!("{mark}{}{rest}", &indent[indent.len().min(1)..]),
        }
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Those of the entries that fit into `room`, and a word on the others. `None` if there are no entries.
fn fenced(
    language: &str,
    entries: impl Iterator<Item = String>,
    mut room: usize,
    noun: &str,
) -> Option<String> {
    let (mut shown, mut left_out, mut ticks) = (Vec::new(), 0, 2);
    for entry in entries {
        let longest = entry.split(|it| it != '`').map(str::len).max().unwrap_or(0);
        match room.checked_sub(entry.len() + 1 + 2 * longest) {
            Some(left) => {
                (room, ticks) = (left, ticks.max(longest));
                shown.push(entry);
            }
            None => left_out += 1,
        }
    }
    let fence = "`".repeat(ticks + 1);
    let block = (!shown.is_empty()).then(|| format!("{fence}{language}\n{}\n{fence}", shown.join("\n")));
    let more = (left_out > 0)
        .then(|| format!("**No room for {}:** add `--full` to see all.", count(left_out, noun)));
    block.into_iter().chain(more).reduce(|block, more| format!("{block}\n\n{more}"))
}
