//! One property's old and new value.

use std::time::{Duration, Instant};

use console::style;
use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use sinter_model::pointer;

use crate::terminal::{json_line, plain};

/// How much of a long value is shown. `--json` has all of it.
const WIDEST: usize = 200;
const TALLEST: usize = 12;
/// What stays of the unchanged start of a long line.
const CONTEXT: usize = 30;
/// How long the shortest difference of two texts is looked for, before a longer one will do.
const SEARCH: Duration = Duration::from_millis(200);

/// A JSON Pointer as a template would write it: `/body/ports/0` is `body.ports[0]`.
pub fn name(pointer: &str) -> String {
    let mut name = String::new();
    for key in pointer::keys(pointer) {
        if !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_digit()) {
            name += &format!("[{key}]");
        } else if !key.is_empty() && key.chars().all(|it| it.is_alphanumeric() || "_-".contains(it)) {
            name += if name.is_empty() { "" } else { "." };
            name += &key;
        } else {
            name += &format!("[{}]", json_line(&key));
        }
    }
    if name.is_empty() { "properties".into() } else { name }
}

/// A value on one line, however long.
pub fn whole(value: &Value) -> String {
    if value == sinter_model::MASK { sinter_model::MASK.into() } else { json_line(value) }
}

fn shorten(text: &str) -> String {
    text.char_indices().nth(WIDEST).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn brief(value: &Value) -> String {
    shorten(&whole(value))
}

/// A change, as text for the rest of the property's line, and the lines that go below it.
pub fn between(old: &Value, new: &Value) -> (String, Vec<String>) {
    let is_text = |value: &Value| value.is_null() || value.is_string() && value != sinter_model::MASK;
    let has_lines = |value: &Value| value.as_str().is_some_and(|text| text.trim_end().contains('\n'));
    if is_text(old) && is_text(new) && (has_lines(old) || has_lines(new)) {
        return (String::new(), changed_lines(old.as_str(), new.as_str()));
    }
    if old.is_null() {
        return (brief(new), Vec::new());
    }
    let (old, new) = (whole(old), if new.is_null() { "(none)".into() } else { whole(new) });
    let (old, new) = from_first_difference(&old, &new);
    (format!("{} → {}", style(old).red(), style(new).green()), Vec::new())
}

/// Both texts, shortened so that the place where they part is still in sight.
fn from_first_difference(old: &str, new: &str) -> (String, String) {
    let same: usize =
        old.chars().zip(new.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
    if same <= WIDEST - CONTEXT {
        return (shorten(old), shorten(new));
    }
    let start = old.floor_char_boundary(same - CONTEXT);
    (format!("…{}", shorten(&old[start..])), format!("…{}", shorten(&new[start..])))
}

/// The runs of lines that differ, each with its place in the old text.
fn changed_lines(old: Option<&str>, new: Option<&str>) -> Vec<String> {
    let [old, new] =
        [old, new].map(|text| text.unwrap_or_default().split_inclusive('\n').collect::<Vec<_>>());
    let deadline = Instant::now() + SEARCH;
    let mut lines = Vec::new();
    for run in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline)) {
        if run.tag() != DiffTag::Equal {
            let from = run.old_range().start;
            lines.extend((from > 0).then(|| style(format!("@ line {}", from + 1)).dim().to_string()));
            lines.extend(signed('-', &old[run.old_range()]).map(|line| style(line).red().to_string()));
            lines.extend(signed('+', &new[run.new_range()]).map(|line| style(line).green().to_string()));
        }
    }
    lines
}

fn signed(sign: char, lines: &[&str]) -> impl Iterator<Item = String> {
    let show =
        move |line: &&str| format!("{sign} {}", shorten(&plain(line.strip_suffix('\n').unwrap_or(line))));
    let more = (lines.len() > TALLEST).then(|| format!("{sign} … {} more", lines.len() - TALLEST));
    lines.iter().take(TALLEST).map(show).chain(more)
}
