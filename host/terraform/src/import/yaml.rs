//! The parts of a template, and their spelling. Whatever an object holds is read back as the same data.

use std::sync::Arc;

use indexmap::IndexMap;
use sinter_model::Value;

#[derive(Clone, PartialEq)]
pub enum Node {
    /// Null, a boolean or a number.
    Scalar(Value),
    Text(Vec<Piece>),
    List(Vec<Node>),
    Map(IndexMap<Arc<str>, Node>),
}

#[derive(Clone, PartialEq)]
pub enum Piece {
    /// Before another piece, it never ends with `$`.
    Literal(Arc<str>),
    Reference(Reference),
    Expression(String),
}

#[derive(Clone, PartialEq)]
pub struct Reference {
    pub object: usize,
    pub resource: Arc<str>,
    pub key: Option<Arc<str>>,
    pub attribute: Arc<str>,
}

impl Node {
    pub fn literal(text: &str) -> Self {
        Self::Text(if text.is_empty() { Vec::new() } else { vec![Piece::Literal(text.into())] })
    }

    pub fn expression(text: String) -> Self {
        Self::Text(vec![Piece::Expression(text)])
    }

    pub fn map<K: Into<Arc<str>>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, node)| (key.into(), node)).collect())
    }

    /// Adds the objects that it refers to.
    pub fn collect_uses(&self, uses: &mut impl Extend<usize>) {
        match self {
            Self::Scalar(_) => {}
            Self::Text(pieces) => uses.extend(pieces.iter().filter_map(|piece| match piece {
                Piece::Reference(reference) => Some(reference.object),
                _ => None,
            })),
            Self::List(items) => items.iter().for_each(|item| item.collect_uses(uses)),
            Self::Map(entries) => entries.values().for_each(|entry| entry.collect_uses(uses)),
        }
    }

    /// Writes `key: value` on lines of its own.
    pub fn write_entry(&self, key: &str, depth: usize, out: &mut String) {
        out.extend(["  ".repeat(depth), scalar(key), ":".into()]);
        self.write(depth + 1, out);
    }

    /// Goes on after a `:` or a `-`.
    fn write(&self, depth: usize, out: &mut String) {
        let indent = "  ".repeat(depth);
        match self {
            Self::Scalar(value) => *out += &format!(" {}\n", value.masked()),
            Self::Text(pieces) => match pieces.iter().map(Piece::spelled).collect::<String>() {
                text if fits_block(&text) => {
                    *out += if text.ends_with('\n') { " |\n" } else { " |-\n" };
                    text.lines().for_each(|line| {
                        out.extend([if line.is_empty() { "" } else { &indent }, line, "\n"])
                    });
                }
                text => *out += &format!(" {}\n", scalar(&text)),
            },
            Self::List(items) if items.is_empty() => *out += " []\n",
            Self::Map(entries) if entries.is_empty() => *out += " {}\n",
            Self::List(items) => {
                out.push('\n');
                for item in items {
                    let mut text = String::new();
                    item.write(depth + 1, &mut text);
                    // A collection starts on the line of its dash.
                    out.extend([&indent, "- ", text.trim_start_matches([' ', '\n'])]);
                }
            }
            Self::Map(entries) => {
                out.push('\n');
                for (key, entry) in entries {
                    // Alone, such a key would call a function.
                    let key = match entries.len() == 1 && sinter_template::is_function(key) {
                        true => format!("${{\"{key}\"}}"),
                        false => escaped(key),
                    };
                    entry.write_entry(&key, depth, out);
                }
            }
        }
    }
}

impl Piece {
    fn spelled(&self) -> String {
        match self {
            Self::Literal(text) => escaped(text),
            Self::Expression(text) => format!("${{{text}}}"),
            Self::Reference(Reference { resource, key, attribute, .. }) => {
                format!("${{{resource}{}{}}}", key.as_deref().map(step).unwrap_or_default(), step(attribute))
            }
        }
    }
}

/// Reaches a key in an expression.
pub fn step(key: &str) -> String {
    let is_word = key.starts_with(|it: char| it.is_ascii_alphabetic())
        && key.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | '-'));
    if is_word { format!(".{key}") } else { format!("[{}]", serde_json::Value::from(key)) }
}

fn escaped(text: &str) -> String {
    text.replace("${", "$${")
}

fn is_visible(character: char) -> bool {
    !character.is_control()
        && !sinter_model::steers(character)
        && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn fits_block(text: &str) -> bool {
    text.trim_end_matches('\n').contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| line.chars().all(is_visible) && !line.ends_with(' '))
}

/// Bare only where no version of YAML takes it for anything but text.
fn scalar(text: &str) -> String {
    let is_keyword =
        ["true", "false", "null", "yes", "no", "on", "off", "y", "n"].contains(&&*text.to_lowercase());
    let starts_well = text.starts_with(|it: char| it.is_alphabetic() || matches!(it, '$' | '/'))
        || (text.starts_with(|it: char| it.is_ascii_digit()) && text.contains('/'));
    let ends_well = !text.ends_with(|it: char| it == ':' || it.is_whitespace());
    if !text.chars().all(is_visible) {
        let escape = |it: char| match it {
            '"' | '\\' => format!("\\{it}"),
            '\n' => "\\n".into(),
            _ if is_visible(it) => it.into(),
            _ if it > '\u{ffff}' => format!("\\U{:08x}", u32::from(it)),
            _ => format!("\\u{:04x}", u32::from(it)),
        };
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    } else if starts_well && ends_well && !is_keyword && !text.contains(": ") && !text.contains(" #") {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}
