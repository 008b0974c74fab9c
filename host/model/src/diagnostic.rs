//! Errors that say where they are, show the source line and suggest a way out.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

use crate::limits;

/// How many characters of a long source line are kept on each side of the column.
const EXCERPT_REACH: usize = 80;

/// One fault in what a person wrote. `Display` gives one line; [`Diagnostic::render`] adds the source.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// Empty if the fault is in no file.
    pub file: Arc<str>,
    /// From 1, or 0 if the fault has no position.
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
    pub message: String,
    pub hint: Option<String>,
    /// Left out where the line may hold a secret.
    pub excerpt: Option<Excerpt>,
    /// For whoever finds the fault to act on. It is not stored or sent.
    #[serde(skip)]
    pub kind: DiagnosticKind,
    /// How many bytes of the message are subjects.
    #[serde(skip)]
    subjects: usize,
}

/// Compares what is shown, which is all that is stored.
impl PartialEq for Diagnostic {
    fn eq(&self, other: &Self) -> bool {
        (self.line, self.column, &self.file, &self.message, &self.hint, &self.excerpt)
            == (other.line, other.column, &other.file, &other.message, &other.hint, &other.excerpt)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DiagnosticKind {
    #[default]
    Error,
    /// A limit of size or work is passed. Unlike other faults of evaluation, that is costly to find,
    /// so it rejects a request even in an output, and nothing catches it.
    TooLarge,
    /// What is written is valid, and probably not what was meant.
    Warning,
}

/// A source line, cut at the column and shortened if it is long.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub before: Box<str>,
    pub after: Box<str>,
}

impl Diagnostic {
    /// A fault with no place.
    pub fn new(message: impl Into<String>) -> Self {
        let message = printable(&message.into());
        Self {
            file: "".into(),
            line: 0,
            column: 0,
            message,
            hint: None,
            excerpt: None,
            kind: DiagnosticKind::Error,
            subjects: 0,
        }
    }

    /// A fault at a byte offset of a file's text.
    pub fn at_offset(file: &str, text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = before.matches('\n').count() + 1;
        let column = before[start..].trim_start_matches('\u{feff}').chars().count() + 1;
        Self::new(message).at(file, line as u32, column as u32).with_source(&text[start..])
    }

    #[must_use]
    pub fn at(self, file: &str, line: u32, column: u32) -> Self {
        Self { file: printable(file).into(), line, column, excerpt: None, ..self }
    }

    /// Shows the first line of `text` as the source.
    #[must_use]
    pub fn with_source(self, text: &str) -> Self {
        let line = text.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
        let column = self.column.saturating_sub(1) as usize;
        let offset = |text: &str, count| text.char_indices().nth(count).map_or(text.len(), |(at, _)| at);
        let (before, after) = line.split_at(offset(line, column));
        let (start, end) =
            (offset(before, column.saturating_sub(EXCERPT_REACH)), offset(after, EXCERPT_REACH));
        let ellipsis = |cut| if cut { "…" } else { "" };
        let excerpt = Excerpt {
            before: format!("{}{}", ellipsis(start > 0), printable(&before[start..])).into(),
            after: format!("{}{}", printable(&after[..end]), ellipsis(end < after.len())).into(),
        };
        Self { excerpt: Some(excerpt), ..self }
    }

    #[must_use]
    pub fn of_kind(self, kind: DiagnosticKind) -> Self {
        Self { kind, ..self }
    }

    pub fn is_about_size(&self) -> bool {
        self.kind == DiagnosticKind::TooLarge
    }

    /// For a line that may hold a secret.
    #[must_use]
    pub fn without_source(self) -> Self {
        Self { excerpt: None, ..self }
    }

    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(printable(&hint.into())), ..self }
    }

    /// Hints at the name nearest to `wrong`, or else lists the names if they are few.
    #[must_use]
    pub fn suggesting<'a>(self, wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        let names: Vec<&str> = names.into_iter().collect();
        match nearest(wrong, names.iter().copied()) {
            Some(name) => self.with_hint(format!("did you mean `{name}`?")),
            None if (1..=16).contains(&names.len()) => {
                self.with_hint(format!("expected `{}`", names.join("`, `")))
            }
            None => self,
        }
    }

    /// Says what the message is about, as in ``resource `db`: …``.
    #[must_use]
    pub fn about(self, subject: impl fmt::Display) -> Self {
        let subject = printable(&subject.to_string()) + ": ";
        Self { subjects: self.subjects + subject.len(), message: subject + &self.message, ..self }
    }

    /// The message without the subjects that [`Diagnostic::about`] has put before it.
    pub fn gist(&self) -> &str {
        self.message.get(self.subjects..).unwrap_or(&self.message)
    }

    /// Several lines for a terminal, without colour and without a last line break.
    pub fn render(&self) -> String {
        let label = if self.kind == DiagnosticKind::Warning { "warning" } else { "error" };
        let mut text = format!("{label}: {}", self.message);
        let gutter = " ".repeat(self.line.to_string().len());
        if let Some(place) = self.place() {
            _ = write!(text, "\n{gutter}--> {place}");
        }
        if let Some(Excerpt { before, after }) = &self.excerpt {
            let indent = " ".repeat(before.width());
            _ = write!(text, "\n{gutter} |\n{} | {before}{after}\n{gutter} | {indent}^", self.line);
        }
        if let Some(hint) = &self.hint {
            _ = write!(text, "\n{gutter} = {hint}");
        }
        text
    }

    /// `file:line:column`, as far as they are known.
    pub fn place(&self) -> Option<String> {
        match (&*self.file, self.line) {
            ("", _) => None,
            (file, 0) => Some(file.to_owned()),
            (file, line) => Some(format!("{file}:{line}:{}", self.column)),
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.place() {
            write!(formatter, "{place}: ")?;
        }
        formatter.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(formatter, "; {hint}"))
    }
}

impl std::error::Error for Diagnostic {}

/// All the faults that were found, each once, up to [`limits::DIAGNOSTICS`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.push_with(|| diagnostic);
    }

    /// Spares the work of wording a fault that there is no room for.
    pub fn push_with(&mut self, diagnostic: impl FnOnce() -> Diagnostic) {
        if self.0.len() == limits::DIAGNOSTICS {
            self.0.push(Diagnostic::new(format!("only the first {} errors are shown", limits::DIAGNOSTICS)));
        } else if !self.is_full() {
            let diagnostic = diagnostic();
            if !self.0.contains(&diagnostic) {
                self.0.push(diagnostic);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.0.len() > limits::DIAGNOSTICS
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter()
    }

    /// `value` if nothing was found, or else the faults in the order of their places.
    pub fn into_result<T>(mut self, value: T) -> Result<T, Self> {
        self.0.sort_by_key(|fault| (fault.file.is_empty(), fault.file.clone(), fault.line, fault.column));
        if self.is_empty() { Ok(value) } else { Err(self) }
    }

    pub fn render(&self) -> String {
        self.iter().map(Diagnostic::render).collect::<Vec<_>>().join("\n\n")
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl From<Vec<Diagnostic>> for Diagnostics {
    fn from(faults: Vec<Diagnostic>) -> Self {
        let mut diagnostics = Self::default();
        diagnostics.extend(faults);
        diagnostics
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        diagnostics.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// The name that `wrong` is most likely a slip for, if any is near.
pub fn nearest<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // A hint is not worth seconds, however many and long the names are.
    let affordable = 1_000_000 / wrong.len().max(4).pow(2);
    let reach = wrong.chars().count().div_ceil(3).max(1);
    let wrong = wrong.to_lowercase();
    names
        .into_iter()
        .filter(|name| name.len().abs_diff(wrong.len()) <= reach * 4)
        .take(affordable)
        .map(|name| (strsim::osa_distance(&wrong, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= reach)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// Whether a terminal would obey the character, or break or reorder text at it.
pub fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Keeps text on one line, and keeps it from steering a terminal.
fn printable(text: &str) -> String {
    abridged(text, limits::MESSAGE_BYTES).replace(['\t', '\n', '\r'], " ").replace(steers, "\u{fffd}")
}

/// At most `bytes` of the text. A message that quotes something vast has its sense at both ends, so the middle goes.
pub fn abridged(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let half = bytes.saturating_sub('…'.len_utf8()) / 2;
    let (start, end) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
    format!("{}…{}", &text[..start], &text[end..]).into()
}
