//! Parses `${…}` in the strings of a native template.

use sinter_model::{Diagnostic, Value};

use crate::ir::{Expression, Form, Intrinsic, spelling};
use crate::syntax::{self, Position};

/// Every piece is placed at `at`, the start of the string: escapes and folded lines hide the rest.
pub(crate) fn parse(text: &str, at: Position, in_condition: bool) -> Result<Form, Diagnostic> {
    let mut pieces = Vec::new();
    let mut literal = String::new();
    let mut rest = text;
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
        let path = path(&mut rest).map_err(malformed)?;
        pieces.push(Expression { at, form: reference(path, at, in_condition)? });
    }
    literal.push_str(rest);
    if !literal.is_empty() {
        pieces.push(Expression::literal(at, literal.as_str().into()));
    }
    Ok(match <[Expression; 1]>::try_from(pieces) {
        Ok([only]) => only.form,
        Err(pieces) => Form::Text(pieces.into()),
    })
}

/// Whether a name in a native template may hold this character.
pub(crate) fn is_name_character(character: char) -> bool {
    match character {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | '-' => true,
        // Scripts need their combining marks too, which are not alphanumeric.
        _ => !character.is_ascii() && !character.is_whitespace() && !character.is_control(),
    }
}

fn malformed(reason: &str) -> Diagnostic {
    Diagnostic::new(format!("invalid `${{…}}`: {reason}"))
        .with_hint("write `${params.NAME}` or `${RESOURCE.ATTRIBUTE}`, or `$${` for a literal `${`")
}

/// Reads names, `[0]` and `["key"]`, through the closing brace.
fn path(rest: &mut &str) -> Result<Vec<Value>, &'static str> {
    *rest = rest.trim_start();
    let mut keys = vec![name(rest)?];
    loop {
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            keys.push(name(rest)?);
        } else if let Some(after) = rest.strip_prefix('[') {
            *rest = after;
            keys.push(subscript(rest)?);
        } else {
            *rest = rest.trim_start().strip_prefix('}').ok_or("expected `.`, `[` or `}` after a name")?;
            return Ok(keys);
        }
    }
}

fn name(rest: &mut &str) -> Result<Value, &'static str> {
    let (name, after) = rest.split_at(rest.find(|next| !is_name_character(next)).unwrap_or(rest.len()));
    *rest = after;
    if name.is_empty() { Err("expected a name") } else { Ok(name.into()) }
}

fn subscript(rest: &mut &str) -> Result<Value, &'static str> {
    let (key, after) = if rest.starts_with('"') {
        let (quoted, after) = rest.split_at(syntax::string_length(rest));
        (serde_json::from_str::<String>(quoted).ok().map(|key| key.as_str().into()), after)
    } else if let Some((key, after)) = rest.strip_prefix('\'').and_then(|inside| inside.split_once('\'')) {
        (Some(key.into()), after)
    } else {
        let (digits, after) = rest.split_at(rest.find(']').unwrap_or(rest.len()));
        (digits.parse::<i64>().ok().map(|index| Value::Number(index.into())), after)
    };
    let key = key.ok_or("expected a number or a quoted key after `[`")?;
    *rest = after.strip_prefix(']').ok_or("expected `]`")?;
    Ok(key)
}

fn reference(mut keys: Vec<Value>, at: Position, in_condition: bool) -> Result<Form, Diagnostic> {
    let is = |index: usize, name: &str| matches!(keys.get(index), Some(Value::String(key)) if &**key == name);
    let (of_parameter, of_id) = (is(0, "params"), is(1, "id"));
    let function = match keys.len() {
        1 => return Err(malformed(&format!("{} needs a `.` and a name", spelling::quoted(&keys[0])))),
        _ if of_parameter => {
            keys.remove(0);
            Intrinsic::Parameter
        }
        _ if in_condition => return Err(Diagnostic::new("a condition cannot refer to a resource")),
        2 if of_id => {
            let name = Expression::literal(at, keys.swap_remove(0));
            return Ok(Form::Intrinsic(Intrinsic::GetResource, Box::new(name)));
        }
        _ if of_id => return Err(malformed("an `id` has no parts")),
        _ => Intrinsic::Attribute,
    };
    let keys = keys.into_iter().map(|key| Expression::literal(at, key)).collect();
    Ok(Form::Intrinsic(function, Box::new(Expression { at, form: Form::List(keys) })))
}
