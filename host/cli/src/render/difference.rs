//! One changed value, as lines of text.

use std::cell::Cell;
use std::collections::HashSet;

use console::style;
use serde_json::Value;
use sinter_model::{MASK, pointer};
use sinter_runtime::api::{ChangedLines, Edit, EditKind};

use crate::terminal::{json_line, plain};

const LATER: &str = "(known later)";
const NONE: &str = "(none)";
/// How many characters of a line are shown, and how many lines of one text and of one list or map.
const WIDEST: usize = 300;
const TALLEST_TEXT: usize = 40;
const TALLEST_DATA: usize = 400;
/// A wider list or map gets a line for each part.
const WIDEST_INLINE: usize = 80;
/// What stays of the unchanged start of a long line.
const CONTEXT: usize = 30;

/// A line of a preview, with what a diff would have before it: `+`, `-`, `!` or a space.
pub struct Line {
    pub mark: char,
    pub text: String,
}

/// Whether long values are cut, and whether any has been.
#[derive(Default)]
pub struct Extent {
    full: bool,
    was_cut: Cell<bool>,
}

/// A value on one line, however long.
pub fn whole(value: &Value) -> String {
    if value == MASK { MASK.into() } else { json_line(value) }
}

impl Extent {
    pub fn new(full: bool) -> Self {
        Self { full, was_cut: Cell::new(false) }
    }

    pub fn is_full(&self) -> bool {
        self.full
    }

    /// What to say at the end, if anything was cut.
    pub fn advice(&self) -> Option<&'static str> {
        self.was_cut.get().then_some("Long values are cut at …: add --full to see all of them.")
    }

    /// `is_new` leaves out that there was nothing before, as there was no object.
    pub fn edit(&self, edit: &Edit, is_new: bool) -> Vec<Line> {
        let (mut change, below) = match edit.kind {
            EditKind::Moved => (format!("moved from position {} to {}", edit.old, edit.new), Vec::new()),
            _ if !edit.lines.is_empty() => {
                (String::new(), edit.lines.iter().flat_map(|it| self.run(it)).collect())
            }
            _ => self.values(edit, is_new),
        };
        if edit.forces_replacement {
            change += &format!("  {}", style("forces replacement").magenta().bold());
        }
        let mark = match edit.kind {
            EditKind::Added => '+',
            EditKind::Removed => '-',
            EditKind::Changed | EditKind::Moved => '!',
        };
        let text = format!("      {}: {change}", plain(&edit.path)).trim_end().into();
        std::iter::once(Line { mark, text }).chain(below).collect()
    }

    /// The rest of the path's line, and the lines that go below it.
    fn values(&self, edit: &Edit, is_new: bool) -> (String, Vec<Line>) {
        let (none, unknown) = (HashSet::new(), edit.unknown.iter().map(String::as_str).collect());
        let old = (edit.kind != EditKind::Added).then_some(Part { value: &edit.old, unknown: &none });
        let new = (edit.kind != EditKind::Removed).then_some(Part { value: &edit.new, unknown: &unknown });
        let inline = |part: Option<Part>| part.map_or(Some(NONE.into()), |part| part.inline(""));
        match inline(old).zip(inline(new)) {
            Some((_, new)) if is_new && old.is_none() => (self.shorten(&new), Vec::new()),
            Some((old, new)) => {
                let (old, new) = self.side_by_side(&old, &new);
                (format!("{} → {}", style(old).red(), style(new).green()), Vec::new())
            }
            None => {
                let sides =
                    [('-', old), ('+', new)].into_iter().filter_map(|(sign, part)| Some((sign, part?)));
                let block = |(sign, part)| signed(sign, self.limit(self.block(part, ""), TALLEST_DATA));
                (String::new(), sides.flat_map(block).collect())
            }
        }
    }

    /// A value much as YAML would have it. `at` is its pointer within the edit's value.
    fn block(&self, part: Part, at: &str) -> Vec<String> {
        if let Some(inline) = part.inline(at) {
            return vec![self.shorten(&inline)];
        }
        let mut lines = Vec::new();
        let mut nest = |label: String, key: &str, value: &Value| {
            let (part, at) = (Part { value, ..part }, pointer::child(at, key));
            let mut inner = self.block(part, &at).into_iter();
            lines.push(match value {
                _ if part.inline(&at).is_some() => format!("{label} {}", inner.next().unwrap_or_default()),
                Value::String(_) => format!("{label} |"),
                _ if label == "-" => format!("- {}", inner.next().unwrap_or_default()),
                _ => label,
            });
            lines.extend(inner.map(|line| format!("  {line}")));
        };
        match part.value {
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, it)| nest("-".into(), &at.to_string(), it))
            }
            Value::Object(entries) => {
                entries.iter().for_each(|(key, it)| nest(format!("{}:", label(key)), key, it))
            }
            text => return self.text(text.as_str().unwrap_or_default().split_inclusive('\n')),
        }
        lines
    }

    fn run(&self, ChangedLines { line, removed, added }: &ChangedLines) -> Vec<Line> {
        let (old, new) = match (&removed[..], &added[..]) {
            ([old], [new]) => {
                let (old, new) = self.side_by_side(&bare(old), &bare(new));
                (vec![old], vec![new])
            }
            _ => (self.text(removed.iter().map(String::as_str)), self.text(added.iter().map(String::as_str))),
        };
        let remark = |text: String| Line { mark: ' ', text: format!("        {}", style(text).dim()) };
        let place = (*line > 1).then(|| remark(format!("@ line {line}")));
        let ending = match [removed, added].map(|lines| lines.last().map(|last| last.ends_with('\n'))) {
            [Some(true), Some(false)] => Some(remark("(it no longer ends in a line break)".into())),
            [Some(false), Some(true)] => Some(remark("(it did not end in a line break)".into())),
            _ => None,
        };
        place.into_iter().chain(signed('-', old)).chain(signed('+', new)).chain(ending).collect()
    }

    fn text<'a>(&self, lines: impl Iterator<Item = &'a str>) -> Vec<String> {
        self.limit(lines.map(|line| self.shorten(&bare(line))).collect(), TALLEST_TEXT)
    }

    fn limit(&self, mut lines: Vec<String>, most: usize) -> Vec<String> {
        if !self.full && lines.len() > most + 1 {
            self.was_cut.set(true);
            let more = lines.split_off(most).len();
            lines.push(format!("… {more} more"));
        }
        lines
    }

    fn shorten(&self, text: &str) -> String {
        let Some((end, _)) = text.char_indices().nth(WIDEST).filter(|_| !self.full) else {
            return text.into();
        };
        self.was_cut.set(true);
        format!("{}…", &text[..end])
    }

    /// Both texts, shortened so that the place where they part is still in sight.
    fn side_by_side(&self, old: &str, new: &str) -> (String, String) {
        let same = old.chars().zip(new.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8());
        let same: usize = same.sum();
        if self.full || same <= WIDEST - CONTEXT {
            return (self.shorten(old), self.shorten(new));
        }
        self.was_cut.set(true);
        let start = old.floor_char_boundary(same - CONTEXT);
        (format!("…{}", self.shorten(&old[start..])), format!("…{}", self.shorten(&new[start..])))
    }
}

/// A value, and the pointers of the edit's parts that are known only later.
#[derive(Clone, Copy)]
struct Part<'a> {
    value: &'a Value,
    unknown: &'a HashSet<&'a str>,
}

impl Part<'_> {
    /// `None` if it needs several lines.
    fn inline(self, at: &str) -> Option<String> {
        let mut room = WIDEST_INLINE;
        let mut inner = |label: String, key: &str, value| {
            let text = label + &Self { value, ..self }.inline(&pointer::child(at, key))?;
            room = room.checked_sub(text.chars().count() + 1)?;
            Some(text)
        };
        match self.value {
            Value::Null | Value::String(_) if self.unknown.contains(at) => Some(LATER.into()),
            Value::String(text) if text.trim_end().contains('\n') => None,
            Value::Array(items) => {
                let items =
                    items.iter().enumerate().map(|(at, item)| inner(String::new(), &at.to_string(), item));
                Some(format!("[{}]", items.collect::<Option<Vec<_>>>()?.join(",")))
            }
            Value::Object(entries) => {
                let entries =
                    entries.iter().map(|(key, entry)| inner(format!("{}:", json_line(key)), key, entry));
                Some(format!("{{{}}}", entries.collect::<Option<Vec<_>>>()?.join(",")))
            }
            scalar => Some(whole(scalar)),
        }
    }
}

fn label(key: &str) -> String {
    let is_bare = !key.is_empty() && key.chars().all(|it| it.is_alphanumeric() || "_-./".contains(it));
    if is_bare { plain(key).into() } else { json_line(&key) }
}

fn bare(line: &str) -> String {
    plain(line.strip_suffix('\n').unwrap_or(line)).into()
}

fn signed(mark: char, lines: Vec<String>) -> impl Iterator<Item = Line> {
    lines.into_iter().map(move |line| {
        let line = style(format!("{mark} {line}"));
        Line { mark, text: format!("        {}", if mark == '+' { line.green() } else { line.red() }) }
    })
}
