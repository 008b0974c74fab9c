//! The functions that make text or take it apart.

use std::cmp::Reverse;
use std::sync::Arc;

use sha2::Digest;
use sinter_model::{Map, Value, limits};

use super::call::mismatch;
use super::collections::is_blank;
use super::{Call, Outcome, position};
use crate::ir::spelling;

fn join<T: AsRef<str>>(call: &Call, pieces: &[T], delimiter: &str) -> Outcome {
    pieces.iter().try_for_each(|piece| call.spend(piece.as_ref().len() + delimiter.len()))?;
    Ok(pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(delimiter).as_str().into())
}

/// Joins the pieces of a string with `${…}` in it.
pub(crate) fn concatenate(call: &Call, pieces: &[Value]) -> Outcome {
    let piece = |piece| match call.read(piece)? {
        Value::Null => Err("a reference inside text is null".into()),
        other => Ok(spelling::text(other, call.semantics)),
    };
    join(call, &pieces.iter().map(piece).collect::<Outcome<Vec<_>>>()?, "")
}

/// Null is empty, and a list or map is JSON.
fn fragment(call: &Call, value: &Value, role: &str) -> Outcome<Arc<str>> {
    match call.open(value)? {
        Value::Null => Ok("".into()),
        Value::List(_) | Value::Map(_) if call.semantics.joins_collections => {
            Ok(spelling::json(call.read(value)?, call.semantics))
        }
        other @ (Value::List(_) | Value::Map(_)) => Err(mismatch(role, "text", other)),
        scalar => Ok(spelling::text(scalar, call.semantics)),
    }
}

pub(super) fn list_join(call: &Call, argument: &Value) -> Outcome {
    let [delimiter, lists @ ..] = call.list(argument, "the argument")? else {
        return Err("expected a delimiter".into());
    };
    let delimiter = call.text(delimiter, "the delimiter")?;
    let mut pieces = Vec::new();
    for list in lists {
        let items = if is_blank(call, list)? { &[] } else { call.list(list, "what is joined")? };
        for item in items {
            if call.semantics.python && matches!(item.exposed(), Value::Number(_) | Value::Bool(_)) {
                return Err(mismatch("an item", "text, a list or a map", item));
            }
            pieces.push(fragment(call, item, "an item")?);
        }
    }
    join(call, &pieces, delimiter)
}

/// What is asked of each placeholder.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strictness {
    Lax,
    Used,
    UsedAndNotEmpty,
}

pub(super) fn str_replace(call: &Call, argument: &Value, strictness: Strictness) -> Outcome {
    let fields = call.map(argument, "the argument")?;
    let field = |name| fields.get(name).unwrap_or(&Value::Null);
    if matches!(call.open(field("params"))?, Value::Null) {
        return Err("`params` must be a map, not null".into());
    }
    let replacements = call.map(field("params"), "`params`")?;
    substitute(call, call.text(field("template"), "`template`")?, &replacements, strictness)
}

/// Longer placeholders go first, and what has been put in is not searched again.
pub(super) fn substitute(call: &Call, template: &str, replacements: &Map, strictness: Strictness) -> Outcome {
    let mut sorted = Vec::new();
    for (placeholder, value) in replacements {
        let text = fragment(call, value, "a replacement")?;
        let is_empty = text.is_empty()
            || (!matches!(value.exposed(), Value::String(_)) && matches!(&*text, "[]" | "{}"));
        if strictness == Strictness::UsedAndNotEmpty && is_empty {
            return Err(format!("the value for {} is empty", call.quote(placeholder)).into());
        }
        if placeholder.is_empty() {
            return Err("a placeholder is empty".into());
        }
        sorted.push((placeholder, text));
    }
    sorted.sort_by_cached_key(|(placeholder, _)| (Reverse(placeholder.chars().count()), *placeholder));

    // Each piece is text that is still open to replacement, then what replaced a placeholder after it.
    let mut pieces = vec![(template, "")];
    for (placeholder, replacement) in &sorted {
        let before = pieces.len();
        for (open, closed) in std::mem::take(&mut pieces) {
            call.spend_on_search(open)?;
            let mut rest = open;
            while let Some((head, tail)) = rest.split_once(&***placeholder) {
                call.spend(limits::ITEM_WEIGHT)?;
                pieces.push((head, replacement));
                rest = tail;
            }
            pieces.push((rest, closed));
        }
        if strictness != Strictness::Lax && pieces.len() == before {
            return Err(format!("the template does not hold {}", call.quote(placeholder)).into());
        }
    }
    join(call, &pieces.into_iter().flat_map(<[&str; 2]>::from).collect::<Vec<_>>(), "")
}

pub(super) fn str_split(call: &Call, argument: &Value) -> Outcome {
    let [delimiter, text, index @ ..] = call.list(argument, "the argument")? else {
        return Err("expected a delimiter and the text to split".into());
    };
    if matches!(call.open(text)?, Value::Null) {
        return Ok(Value::Null);
    }
    let text = call.text(text, "what is split")?;
    let pieces: Box<dyn Iterator<Item = &str>> = match call.open(delimiter)? {
        Value::Null => Box::new(text.split_whitespace()),
        Value::String(delimiter) if delimiter.is_empty() => return Err("the delimiter is empty".into()),
        _ => Box::new(text.split(&**call.text(delimiter, "the delimiter")?)),
    };
    let pieces = pieces.map(|piece| call.spend(limits::ITEM_WEIGHT + piece.len()).map(|()| piece));
    let pieces = pieces.collect::<Outcome<Vec<_>>>()?;
    let Some(index) = index.first() else { return Ok(Value::list(pieces.into_iter().map(Value::from))) };
    let index = call.index(index)?.ok_or("the index must be an integer")?;
    let found = position(index, pieces.len()).map(|position| pieces[position].into());
    found.ok_or_else(|| format!("the text has no piece at index {}", call.quote(&index.to_string())).into())
}

pub(super) fn digest(call: &Call, argument: &Value) -> Outcome {
    fn hash<D: Digest>(bytes: &[u8]) -> Value {
        hex::encode(D::digest(bytes)).as_str().into()
    }
    let [algorithm, text] = call.arguments(argument)?;
    let algorithm = call.text(algorithm, "the algorithm")?;
    let hash = match algorithm.to_lowercase().as_str() {
        "md5" => hash::<md5::Md5>,
        "sha1" => hash::<sha1::Sha1>,
        "sha224" => hash::<sha2::Sha224>,
        "sha256" => hash::<sha2::Sha256>,
        "sha384" => hash::<sha2::Sha384>,
        "sha512" => hash::<sha2::Sha512>,
        "sha512_224" => hash::<sha2::Sha512_224>,
        "sha512_256" => hash::<sha2::Sha512_256>,
        _ => {
            let known = "md5, sha1, sha224, sha256, sha384, sha512, sha512_224 or sha512_256";
            return Err(format!("the algorithm must be {known}, not {}", call.quote(algorithm)).into());
        }
    };
    let text = call.text(text, "what is digested")?;
    call.spend(text.len())?;
    if !call.semantics.python {
        return Ok(hash(text.as_bytes()));
    }
    let latin_1: Result<Vec<u8>, _> = text.chars().map(u8::try_from).collect();
    Ok(hash(&latin_1.map_err(|_| "HOT digests Latin-1, and the text has other characters")?))
}
