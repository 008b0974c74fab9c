//! The functions of text. A character is what a reader takes for one: a grapheme cluster.

use std::sync::Arc;

use sinter_model::Value;
use unicode_segmentation::UnicodeSegmentation;

use super::{MANY, Row};
use crate::eval::call::{Call, Outcome};

pub(super) const ROWS: &[Row] = &[
    ("chomp", 1..=1, |call, args| call.made(call.string(&args[0])?.trim_end_matches(['\r', '\n']))),
    ("trimspace", 1..=1, |call, args| call.made(call.string(&args[0])?.trim())),
    ("trim", 2..=2, |call, args| {
        let (text, unwanted) = (call.string(&args[0])?, call.string(&args[1])?);
        let unwanted: std::collections::HashSet<_> = unwanted.chars().collect();
        call.made(text.trim_matches(|letter| unwanted.contains(&letter)))
    }),
    ("trimprefix", 2..=2, |call, args| {
        with_two(call, args, |text, end| text.strip_prefix(end).unwrap_or(text).into())
    }),
    ("trimsuffix", 2..=2, |call, args| {
        with_two(call, args, |text, end| text.strip_suffix(end).unwrap_or(text).into())
    }),
    ("startswith", 2..=2, |call, args| with_two(call, args, |text, end| Value::Bool(text.starts_with(end)))),
    ("endswith", 2..=2, |call, args| with_two(call, args, |text, end| Value::Bool(text.ends_with(end)))),
    ("strcontains", 2..=2, |call, args| with_two(call, args, |text, part| Value::Bool(text.contains(part)))),
    ("lower", 1..=1, |call, args| call.made(String::from_iter(call.string(&args[0])?.chars().map(lower)))),
    ("upper", 1..=1, |call, args| call.made(String::from_iter(call.string(&args[0])?.chars().map(upper)))),
    ("title", 1..=1, title),
    ("strrev", 1..=1, |call, args| {
        call.made(String::from_iter(call.string(&args[0])?.graphemes(true).rev()))
    }),
    ("substr", 3..=3, substring),
    ("indent", 2..=2, indent),
    ("join", 2..=MANY, |call, args| {
        let lists = args[1..].iter().map(|list| call.strings(list)).collect::<Outcome<Vec<_>>>()?;
        join_texts(call, &lists.concat(), &call.string(&args[0])?)
    }),
    ("split", 2..=2, split),
    ("basename", 1..=1, |call, args| {
        let path = call.string(&args[0])?;
        call.made(path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(if path.is_empty() {
            "."
        } else {
            "/"
        }))
    }),
    ("dirname", 1..=1, folder),
];

fn with_two(call: &Call, args: &[Value], compute: fn(&str, &str) -> Value) -> Outcome {
    Ok(compute(&call.string(&args[0])?, &call.string(&args[1])?))
}

pub(in crate::eval) fn join_texts(call: &Call, pieces: &[Arc<str>], separator: &str) -> Outcome {
    pieces.iter().try_for_each(|piece| call.spend(piece.len() + separator.len()))?;
    Ok(pieces.join(separator).as_str().into())
}

fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

/// A letter whose capital is two letters stays.
fn upper(letter: char) -> char {
    let mut capital = letter.to_uppercase();
    if capital.len() == 1 { capital.next().unwrap_or(letter) } else { letter }
}

fn title(call: &Call, args: &[Value]) -> Outcome {
    let text = call.string(&args[0])?;
    let separates =
        |it: char| it.is_whitespace() || (it.is_ascii() && !it.is_ascii_alphanumeric() && it != '_');
    let before = std::iter::once(' ').chain(text.chars());
    call.made(String::from_iter(
        text.chars().zip(before).map(|(it, before)| if separates(before) { upper(it) } else { it }),
    ))
}

fn substring(call: &Call, args: &[Value]) -> Outcome {
    let (text, offset, length) = (call.string(&args[0])?, call.integer(&args[1])?, call.integer(&args[2])?);
    call.spend(text.len())?;
    let start = if offset < 0 { (text.graphemes(true).count() as i64 + offset).max(0) } else { offset };
    // After an offset from the end, OpenTofu takes a length of zero for all that is left.
    let length = usize::try_from(length).ok().filter(|length| *length > 0 || offset >= 0);
    let letters = text.graphemes(true).skip(start as usize).take(length.unwrap_or(usize::MAX));
    call.made(String::from_iter(letters))
}

fn indent(call: &Call, args: &[Value]) -> Outcome {
    let (spaces, text) = (call.count(&args[0], "the number of spaces")?, call.string(&args[1])?);
    call.spend(spaces.saturating_mul(text.matches('\n').count() + 1))?;
    call.made(text.replace('\n', &format!("\n{}", " ".repeat(spaces))))
}

fn split(call: &Call, args: &[Value]) -> Outcome {
    let (separator, text) = (call.string(&args[0])?, call.string(&args[1])?);
    let pieces = text.split(&*separator).filter(|piece| !(separator.is_empty() && piece.is_empty()));
    call.collect(pieces.map(|piece| call.made(piece)))
}

fn folder(call: &Call, args: &[Value]) -> Outcome {
    let path = call.string(&args[0])?;
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut names = Vec::new();
    for name in path.rsplit_once('/').map_or("", |(folder, _)| folder).split('/') {
        match name {
            "" | "." => {}
            ".." if !root.is_empty() || names.last().is_some_and(|last| *last != "..") => _ = names.pop(),
            _ => names.push(name),
        }
    }
    call.made(if names.is_empty() && root.is_empty() {
        ".".to_owned()
    } else {
        format!("{root}{}", names.join("/"))
    })
}
