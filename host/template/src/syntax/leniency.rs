//! Three things that YAML forbids, that Heat's parser takes, and that people therefore write: `[-, x]`,
//! and brackets or quotes that go on in a line which is not indented. The text is mended where the
//! parser stopped, and is read again.

use std::borrow::Cow;
use std::collections::HashMap;

use saphyr_parser::{Marker, ScanError};
use sinter_model::limits;

use crate::document::Position;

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

    /// `None` if the error is not one of the three.
    pub fn mend(&mut self, error: &ScanError) -> Option<()> {
        self.spent += self.text.len();
        let (line, column) = (error.marker().line(), error.marker().col());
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
        match error.info() {
            "plain scalar cannot start with '-' followed by ,[]{}" if rest.starts_with('-') => {
                self.has_dashes = true;
                self.text.to_mut().replace_range(offset..=offset, DASH);
            }
            "invalid indentation" | "invalid indentation in flow construct"
                if before.bytes().all(|it| it == b' ') =>
            {
                self.indent(line, start, indent)?;
            }
            "invalid indentation in quoted scalar" => {
                let quoted = &rest[..quoted_length(rest)?];
                let breaks: Vec<_> =
                    quoted.match_indices('\n').map(|(at, _)| offset + at + 1).enumerate().collect();
                breaks
                    .into_iter()
                    .rev()
                    .try_for_each(|(index, start)| self.indent(line + index + 1, start, indent))?;
            }
            _ => return None,
        }
        Some(())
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
