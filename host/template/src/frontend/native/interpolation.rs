//! Parses `${…}` in the strings of a native template.
//!
//! What stands there is a path if it can be read as one, and else an expression of HCL's. A path takes
//! names that HCL does not, such as `2nd` and `true`.

use std::cell::LazyCell;

use sinter_model::{Diagnostic, Value};

use super::hcl::{self, Lowering};
use super::names::{LITERAL_HINT, Names};
use crate::ir::{Expression, Form, Step};
use crate::syntax::{self, Document, Position, Style};

/// A scalar with `${` in it.
pub(in crate::frontend) struct Text<'a> {
    pub document: &'a Document,
    pub names: Names<'a>,
    pub at: Position,
    pub style: Style,
    pub text: &'a str,
}

impl Text<'_> {
    pub fn parse(&self) -> Result<Expression, Diagnostic> {
        let (text, at) = (self.text, self.at);
        let positions = LazyCell::new(|| self.document.positions_in(at, text).unwrap_or_default());
        let locate = |offset: usize| positions.get(offset).copied().unwrap_or(at);
        let (mut pieces, mut literal, mut rest) = (Vec::new(), String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            rest = after;
            if let Some(before) = before.strip_suffix('$') {
                literal.extend([before, "${"]);
                continue;
            }
            literal.push_str(before);
            if !literal.is_empty() {
                pieces.push(Expression::literal(at, std::mem::take(&mut literal).as_str().into()));
            }
            pieces.push(self.piece(&mut rest, &locate)?);
        }
        literal.push_str(rest);
        if !literal.is_empty() {
            pieces.push(Expression::literal(at, literal.as_str().into()));
        }
        Ok(match <[Expression; 1]>::try_from(pieces) {
            Ok([only]) => only,
            Err(pieces) => Expression { at, form: Form::Text(pieces.into()) },
        })
    }

    /// Reads from behind a `${` through its `}`.
    fn piece(&self, rest: &mut &str, locate: &dyn Fn(usize) -> Position) -> Result<Expression, Diagnostic> {
        let (inside, start) = (*rest, self.text.len() - rest.len());
        let path = path(rest);
        // `${1.5}` and `${-db.port}` are paths only if there is such a resource.
        let is_path = |(root, keys): &(&str, Vec<Value>)| {
            !keys.is_empty()
                && (!root.starts_with(|it: char| it == '-' || it.is_ascii_digit())
                    || (self.names.is_resource)(root))
        };
        let parsed = (!path.as_ref().is_some_and(is_path)).then(|| hcl::parse_to_brace(inside));
        match (parsed, path) {
            (Some(Ok(Some((written, end)))), _) => {
                *rest = &inside[end + 1..];
                let locate = |offset: usize| locate(start + offset - 1);
                Lowering {
                    document: self.document,
                    locate: &locate,
                    names: Some(self.names),
                    variables: Vec::new(),
                    depth: 0,
                }
                .lower(&written)
            }
            (_, Some((root, keys))) => {
                let at = if start == 2 && rest.is_empty() { self.at } else { locate(start - 2) };
                let steps = keys.into_iter().map(|key| Step::Key(Expression::literal(at, key))).collect();
                self.names.reference(root, at, steps).map_err(|fault| self.document.place(at, fault))
            }
            (Some(Err((offset, reason))), None) => Err(self
                .document
                .error(locate(start + offset), format!("invalid `${{…}}`: {reason}"))
                .with_hint(syntax_hint(inside.get(offset..).unwrap_or_default()))),
            _ => {
                let hint = if self.style == Style::Plain { syntax::SPLIT_HINT } else { LITERAL_HINT };
                Err(self.document.error(locate(start - 2), "this `${` is never closed").with_hint(hint))
            }
        }
    }
}

/// For an expression that cannot be read from `rest` on.
fn syntax_hint(rest: &str) -> &'static str {
    match rest.split_whitespace().next().unwrap_or_default() {
        word if word.starts_with('\'') => "in an expression, text goes between `\"`",
        "and" | "or" => "the operators of logic are `&&`, `||` and `!`",
        "if" => "a conditional is `CONDITION ? A : B`",
        _ => LITERAL_HINT,
    }
}

/// Whether a name in a native template may hold this character.
pub(crate) fn is_name_character(character: char) -> bool {
    match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | '-' => true,
        // Scripts need their combining marks too, which are not alphanumeric.
        _ => !character.is_ascii() && !character.is_whitespace() && !character.is_control(),
    }
}

/// Reads names, `[0]` and `["key"]`, through the closing brace.
fn path<'a>(rest: &mut &'a str) -> Option<(&'a str, Vec<Value>)> {
    *rest = rest.trim_start();
    let (root, mut keys) = (name(rest)?, Vec::new());
    loop {
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            keys.push(name(rest)?.into());
        } else if let Some(after) = rest.strip_prefix('[') {
            *rest = after;
            keys.push(subscript(rest)?);
        } else {
            *rest = rest.trim_start().strip_prefix('}')?;
            return Some((root, keys));
        }
    }
}

fn name<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let (name, after) = rest.split_at(rest.find(|next| !is_name_character(next)).unwrap_or(rest.len()));
    *rest = after;
    (!name.is_empty()).then_some(name)
}

fn subscript(rest: &mut &str) -> Option<Value> {
    let (key, after) = if rest.starts_with('"') {
        let (quoted, after) = rest.split_at(syntax::string_length(rest));
        (serde_json::from_str::<String>(quoted).ok()?.as_str().into(), after)
    } else if let Some((key, after)) = rest.strip_prefix('\'').and_then(|inside| inside.split_once('\'')) {
        (key.into(), after)
    } else {
        let (digits, after) = rest.split_at(rest.find(']')?);
        (Value::Number(digits.parse::<i64>().ok()?.into()), after)
    };
    *rest = after.strip_prefix(']')?;
    Some(key)
}
