//! `yamldecode`, and `yamlencode` with OpenTofu's layout: its text is compared and hashed.

use std::fmt::Write;

use sinter_model::{Diagnostic, Diagnostics, Value};

use super::Row;
use super::documents::{canonical, invalid, source};
use crate::eval::call::{Call, Outcome};
use crate::syntax::{self, Document, Node, Shape, Style, Yaml};

/// Quoted text is folded at the first space after this column.
const WIDTH: usize = 80;

/// A longer key stands after a `?`, on a line of its own.
const SIMPLE_KEY_BYTES: usize = 128;

pub(super) const ROWS: &[Row] = &[("yamlencode", 1..=1, encode), ("yamldecode", 1..=1, decode)];

fn decode(call: &Call, args: &[Value]) -> Outcome {
    let document = Document::of_values("".into(), source(call, &args[0])?.into());
    let mut faults = Diagnostics::default();
    let parsed = syntax::parse_with_duplicates(&document, &mut faults);
    let value =
        parsed.and_then(|(root, _)| faults.into_iter().next().map_or_else(|| data(&document, &root), Err));
    let value = value.map_err(|fault| match fault.is_about_size() {
        true => sinter_model::weight::Excess::Size.into(),
        false => invalid(call, "YAML", format_args!("line {}: {}", fault.line, fault.message)),
    })?;
    canonical(call, call.read(&value)?)
}

/// YAML 1.2, with the booleans of 1.1.
fn data(document: &Document, node: &Node) -> Result<Value, Diagnostic> {
    Ok(match &node.shape {
        Shape::Scalar(text, style) => match (style, &**text) {
            (Style::Plain, "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON") => Value::Bool(true),
            (Style::Plain, "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF") => Value::Bool(false),
            _ => node.data(document, Yaml::V1_2)?,
        },
        Shape::List(items) => {
            Value::list(items.iter().map(|it| data(document, it)).collect::<Result<Vec<_>, _>>()?)
        }
        Shape::Map(entries) => {
            let entries = entries.iter().map(|entry| Ok((entry.key.clone(), data(document, &entry.value)?)));
            Value::map(entries.collect::<Result<Vec<_>, Diagnostic>>()?)
        }
    })
}

fn encode(call: &Call, args: &[Value]) -> Outcome {
    let value = canonical(call, call.read(&args[0])?)?;
    let mut writer = Writer { call, text: String::new() };
    match &value {
        Value::String(text) => writer.string(text, 2)?,
        _ => writer.value(&value, 0)?,
    }
    writer.line(0)?;
    let is_plain = matches!(value, Value::Null | Value::Bool(_) | Value::Number(_));
    call.made(writer.text + if is_plain { "...\n" } else { "" })
}

struct Writer<'a> {
    call: &'a Call<'a>,
    text: String,
}

impl Writer<'_> {
    /// Starts a line, unless one has just been started.
    fn line(&mut self, indent: usize) -> Outcome<()> {
        if !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.call.spend(indent)
    }

    /// Writes from where the text ends. Further lines have this indent.
    fn value(&mut self, value: &Value, indent: usize) -> Outcome<()> {
        match value {
            Value::List(items) if !items.is_empty() => {
                items.iter().enumerate().try_for_each(|(index, item)| {
                    if index > 0 {
                        self.line(indent)?;
                    }
                    self.text.push_str("- ");
                    self.value(item, indent + 2)
                })
            }
            Value::Map(entries) if !entries.is_empty() => {
                entries.iter().enumerate().try_for_each(|(index, (key, entry))| {
                    if index > 0 {
                        self.line(indent)?;
                    }
                    if key.len() > SIMPLE_KEY_BYTES || key.contains('\n') {
                        self.text.push_str("? ");
                        self.string(key, indent + 2)?;
                        self.line(indent)?;
                        self.text.push_str(": ");
                        return self.value(entry, indent + 2);
                    }
                    self.quoted(key, None)?;
                    self.text.push(':');
                    match entry {
                        Value::List(items) if !items.is_empty() => {
                            self.line(indent).and_then(|()| self.value(entry, indent))
                        }
                        Value::Map(inner) if !inner.is_empty() => {
                            self.line(indent + 2).and_then(|()| self.value(entry, indent + 2))
                        }
                        _ => {
                            self.text.push(' ');
                            self.value(entry, indent + 2)
                        }
                    }
                })
            }
            Value::String(text) => self.string(text, indent),
            other => {
                self.text.push_str(&other.revealed().to_string());
                Ok(())
            }
        }
    }

    fn string(&mut self, text: &str, indent: usize) -> Outcome<()> {
        let fits_a_block = text.chars().all(|it| it == '\n' || is_printable(it))
            && !text.ends_with(' ')
            && !text.contains(" \n");
        if !text.contains('\n') || !fits_a_block {
            return self.quoted(text, Some(indent));
        }
        let margin = if text.starts_with([' ', '\n']) { "2" } else { "" };
        let ending = match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        };
        _ = writeln!(self.text, "|{margin}{ending}");
        for line in text.split_inclusive('\n') {
            self.line(if line == "\n" { 0 } else { indent })?;
            self.text.push_str(line);
        }
        Ok(())
    }

    /// Folded if there is an indent for that.
    fn quoted(&mut self, text: &str, indent: Option<usize>) -> Outcome<()> {
        let mut column = self.text.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        self.text.push('"');
        for (at, letter) in text.char_indices() {
            let folds = letter == ' '
                && column > WIDTH
                && at > 0
                && at + 1 < text.len()
                && !text[..at].ends_with(' ');
            if let Some(indent) = indent.filter(|_| folds) {
                self.line(indent)?;
                let guard = if text[at + 1..].starts_with(' ') { "\\" } else { "" };
                self.text.push_str(guard);
                column = indent + guard.len();
                continue;
            }
            let before = self.text.len();
            match "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}"
                .chars()
                .zip("0abtnvfre\"\\NLP".chars())
                .find(|it| it.0 == letter)
            {
                Some((_, short)) => self.text.extend(['\\', short]),
                None if is_printable(letter) => self.text.push(letter),
                None if letter <= '\u{ff}' => _ = write!(self.text, "\\x{:02X}", letter as u32),
                None if letter <= '\u{ffff}' => _ = write!(self.text, "\\u{:04X}", letter as u32),
                None => _ = write!(self.text, "\\U{:08X}", letter as u32),
            }
            column += self.text[before..].chars().count();
        }
        self.text.push('"');
        Ok(())
    }
}

fn is_printable(letter: char) -> bool {
    matches!(letter, ' '..='~' | '\u{a0}'..='\u{fffd}')
        && !matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}')
}
