//! Three things that YAML forbids, that Heat's parser takes, and that people therefore write: `[-, x]`,
//! and brackets or quotes that go on in a line which is not indented. The text is mended where the
//! parser stopped, and is read again. What to mend is told by the text at that place, and a line may
//! stay indented only if it turns out to be inside brackets or quotes, where that changes nothing.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use saphyr_parser::{Event, Marker, ScalarStyle, Span};
use sinter_model::limits;

use super::document::Position;

/// How much text may be read again, in all.
const BUDGET: usize = 2 * limits::MIB;

/// Stands for a lone `-`, and is as wide. It is of a private-use plane.
const DASH: &str = "\u{10fffd}";

pub(super) struct Mended<'a> {
    pub text: Cow<'a, str>,
    /// The spaces that were put before a line.
    indents: HashMap<usize, usize>,
    has_dashes: bool,
    spent: usize,
}

impl<'a> Mended<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text: text.into(), indents: HashMap::new(), has_dashes: false, spent: 0 }
    }

    /// Where a place in the mended text is in the file.
    pub fn position(&self, marker: &Marker) -> Position {
        let indent = self.indents.get(&marker.line()).copied().unwrap_or_default();
        Position { line: marker.line() as u32, column: marker.col().saturating_sub(indent) as u32 + 1 }
    }

    pub fn scalar<'s>(&self, text: &'s str) -> &'s str {
        if self.has_dashes && text == DASH { "-" } else { text }
    }

    /// `None` if what the parser stopped at is not one of the three.
    pub fn mend(&mut self, stop: &Marker) -> Option<()> {
        self.spent += self.text.len();
        let (line, column) = (stop.line(), stop.col());
        if self.spent > BUDGET {
            return None;
        }
        let start: usize = self.text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
        let offset = start + self.text[start..].char_indices().nth(column)?.0;
        let (before, rest) = (&self.text[start..offset], &self.text[offset..]);
        let margin = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
        let unmended =
            self.text[..offset].lines().zip(1..).filter(|(_, number)| !self.indents.contains_key(number));
        let indent = unmended.map(|(line, _)| margin(line)).max()? + 2;
        let quoted = &rest[..quoted_length(rest).unwrap_or_default()];
        let breaks =
            quoted.match_indices('\n').zip(line + 1..).map(|((at, _), line)| (line, offset + at + 1));
        let breaks: Vec<_> = breaks.filter(|(line, _)| !self.indents.contains_key(line)).collect();
        if rest.strip_prefix('-').is_some_and(|after| after.starts_with([',', '[', ']', '{', '}'])) {
            self.has_dashes = true;
            self.text.to_mut().replace_range(offset..=offset, DASH);
            Some(())
        } else if !breaks.is_empty() {
            breaks.into_iter().rev().try_for_each(|(line, start)| self.indent(line, start, indent))
        } else if before.bytes().all(|it| it == b' ') {
            self.indent(line, start, indent)
        } else {
            None
        }
    }

    /// Each line is indented once at most.
    fn indent(&mut self, line: usize, start: usize, spaces: usize) -> Option<()> {
        self.spent += spaces + self.text.len() / 256;
        if self.spent > BUDGET || self.indents.insert(line, spaces).is_some() {
            return None;
        }
        self.text.to_mut().insert_str(start, &" ".repeat(spaces));
        Some(())
    }
}

fn quoted_length(text: &str) -> Option<usize> {
    match text.strip_prefix('\'') {
        Some(inside) => Some(inside.replace("''", "  ").find('\'')? + 2),
        None => text.starts_with('"').then(|| super::string_length(text)),
    }
}

/// Follows the events of a mended text, to see that it was indented only inside brackets and quotes.
pub(super) struct Audit {
    /// Empty unless a line has been indented.
    lines: Vec<Vec<char>>,
    unexplained: BTreeSet<usize>,
    /// For each list or map that is open, the line of its bracket if it has one.
    open: Vec<Option<usize>>,
}

impl Audit {
    pub fn new(mended: &Mended) -> Self {
        let unexplained: BTreeSet<_> = mended.indents.keys().copied().collect();
        let lines = mended.text.lines().take_while(|_| !unexplained.is_empty());
        Self { lines: lines.map(|line| line.chars().collect()).collect(), unexplained, open: Vec::new() }
    }

    pub fn note(&mut self, event: &Event, span: &Span) {
        if self.unexplained.is_empty() {
            return;
        }
        let (line, column) = (span.start.line(), span.start.col());
        let first_line = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                let letter = self.lines.get(line.wrapping_sub(1)).and_then(|letters| letters.get(column));
                self.open.push((matches!(letter, Some('[' | '{')) && !span.is_empty()).then_some(line));
                None
            }
            Event::SequenceEnd | Event::MappingEnd => self.open.pop().flatten(),
            Event::Scalar(_, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted, ..) => Some(line),
            _ => None,
        };
        if let Some(first) = first_line.filter(|first| *first < span.end.line()) {
            self.unexplained.extract_if(first + 1..=span.end.line(), |_| true).for_each(drop);
        }
    }

    pub fn passes(&self) -> bool {
        self.unexplained.is_empty()
    }
}
