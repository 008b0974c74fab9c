//! A file's text, kept so that an error can show the line that it is about.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use sinter_model::Diagnostic;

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
        if concealed { diagnostic } else { diagnostic.with_source(line) }
    }

    fn line(&self, number: u32) -> Option<&str> {
        let text = self.text();
        let starts = self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        });
        text[*starts.get(number.checked_sub(1)? as usize)?..].lines().next()
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}
