//! A file's text, kept so that an error can show the line that it is about.

use std::fmt;
use std::iter::repeat_n;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use sinter_model::{Diagnostic, limits};

/// A line and a column in characters, both from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };
}

pub(crate) struct Document {
    pub name: Arc<str>,
    text: Arc<str>,
    line_starts: OnceLock<Vec<usize>>,
    /// The lines that may hold a secret. Until a file is understood, a guess is made line by line.
    concealed: OnceLock<Vec<RangeInclusive<u32>>>,
    /// Any value in the file may be a secret, as in an environment.
    keys_only: bool,
}

impl Document {
    pub fn new(name: Arc<str>, text: Arc<str>) -> Self {
        Self { name, text, line_starts: OnceLock::new(), concealed: OnceLock::new(), keys_only: false }
    }

    /// Errors show this file's lines only as far as their first key.
    pub fn of_values(name: Arc<str>, text: Arc<str>) -> Self {
        Self { keys_only: true, ..Self::new(name, text) }
    }

    pub fn text(&self) -> &str {
        self.text.trim_start_matches('\u{feff}')
    }

    pub fn conceal(&self, lines: Vec<RangeInclusive<u32>>) {
        _ = self.concealed.set(lines);
    }

    pub fn error(&self, at: Position, message: impl Into<String>) -> Diagnostic {
        self.place(at, Diagnostic::new(message))
    }

    pub fn place(&self, at: Position, diagnostic: Diagnostic) -> Diagnostic {
        let diagnostic = diagnostic.at(&self.name, at.line, at.column);
        let Some(line) = self.line(at.line) else { return diagnostic };
        if self.keys_only {
            let is_plain = |key: &str| !key.contains(['{', '[', '"', '\'', '#']);
            return match line.split_once(": ").or(line.strip_suffix(':').map(|key| (key, ""))) {
                Some((key, "")) if is_plain(key) => diagnostic.with_source(&format!("{key}:")),
                Some((key, _)) if is_plain(key) => diagnostic.with_source(&format!("{key}: …")),
                _ => diagnostic,
            };
        }
        let concealed = match self.concealed.get() {
            Some(ranges) => ranges.iter().any(|range| range.contains(&at.line)),
            None => line.contains("default") && self.text.contains("hidden"),
        };
        if concealed || line.contains("sensitive(\"") { diagnostic } else { diagnostic.with_source(line) }
    }

    /// The place of each byte of the text.
    pub fn positions(&self) -> Vec<Position> {
        places(self.text(), Position::START)
            .flat_map(|(letter, at)| repeat_n(at, letter.len_utf8()))
            .collect()
    }

    /// The place of each byte of a scalar that starts at `at`. Quotes, escapes and folding only add
    /// to what a scalar holds, or change its white space, so its other characters are found in order.
    /// `None` where they are not, as behind an alias, and where the search would be long.
    pub fn positions_in(&self, at: Position, scalar: &str) -> Option<Vec<Position>> {
        const FARTHEST_COLUMN: u32 = 1000;
        const LONGEST_GAP: usize = 12;
        if at.column > FARTHEST_COLUMN || scalar.len() > limits::MIB {
            return None;
        }
        let source = places(self.text_from(at.line)?, Position { column: 1, ..at })
            .skip(at.column.checked_sub(1)? as usize);
        let mut source = source.filter(|(letter, _)| !letter.is_whitespace());
        let (mut positions, mut last) = (Vec::with_capacity(scalar.len()), at);
        for letter in scalar.chars() {
            if !letter.is_whitespace() {
                last = source.by_ref().take(LONGEST_GAP).find(|(own, _)| *own == letter)?.1;
            }
            positions.extend(repeat_n(last, letter.len_utf8()));
        }
        Some(positions)
    }

    fn line(&self, number: u32) -> Option<&str> {
        self.text_from(number)?.lines().next()
    }

    fn text_from(&self, number: u32) -> Option<&str> {
        let text = self.text();
        let starts = self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        });
        Some(&text[*starts.get(number.checked_sub(1)? as usize)?..])
    }
}

fn places(text: &str, start: Position) -> impl Iterator<Item = (char, Position)> {
    text.chars().scan(start, |next, letter| {
        let at = *next;
        *next = if letter == '\n' {
            Position { line: at.line + 1, column: 1 }
        } else {
            Position { column: at.column + 1, ..at }
        };
        Some((letter, at))
    })
}

impl fmt::Debug for Document {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}
