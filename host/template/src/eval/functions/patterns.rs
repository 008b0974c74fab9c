//! The functions that take a regular expression, in the syntax of RE2.

use regex::{Captures, Regex, RegexBuilder};
use sinter_model::{Diagnostic, Value, limits};

use super::Row;
use crate::eval::call::{Call, Outcome};

/// The size of a compiled pattern.
const COMPILED_BYTES: usize = limits::MIB;

/// What compiling a pattern costs, as a weight.
const COMPILING: usize = 256 << 10;

pub(super) const ROWS: &[Row] = &[
    ("regex", 2..=2, |call, args| {
        let (regex, text) = (with_groups(call, &args[0])?, call.string(&args[1])?);
        let found = matches(call, &regex, &text).next().ok_or("the pattern does not match the text")??;
        groups(call, &regex, &found)
    }),
    ("regexall", 2..=2, |call, args| {
        let (regex, text) = (with_groups(call, &args[0])?, call.string(&args[1])?);
        call.collect(matches(call, &regex, &text).map(|found| groups(call, &regex, &found?)))
    }),
    ("replace", 3..=3, replace),
];

fn compile(call: &Call, pattern: &str) -> Outcome<std::rc::Rc<Regex>> {
    call.cached_regex(pattern, || {
        call.spend(COMPILING + pattern.len() * 256)?;
        RegexBuilder::new(&with_ascii_classes(pattern)).size_limit(COMPILED_BYTES).build().map_err(|error| {
            let fault = Diagnostic::new(format!("{} is not a valid pattern", call.quote(pattern)));
            // The lines before the last draw the pattern.
            let reason = error.to_string();
            match reason.lines().last().filter(|_| !call.has_read_secret()) {
                Some(reason) => fault.with_hint(reason.trim_start_matches("error: ")).into(),
                None => fault.into(),
            }
        })
    })
}

/// In RE2 the classes with a backslash hold only ASCII.
fn with_ascii_classes(pattern: &str) -> String {
    let (mut letters, mut translated) = (pattern.chars(), String::new());
    while let Some(letter) = letters.next() {
        match (letter == '\\').then(|| letters.next()).flatten() {
            Some('d') => translated.push_str("[0-9]"),
            Some('D') => translated.push_str("[^0-9]"),
            Some('w') => translated.push_str("[0-9A-Za-z_]"),
            Some('W') => translated.push_str("[^0-9A-Za-z_]"),
            Some('s') => translated.push_str(r"[\t\n\f\r ]"),
            Some('S') => translated.push_str(r"[^\t\n\f\r ]"),
            Some('b') => translated.push_str(r"(?-u:\b)"),
            Some(bracket @ ('<' | '>')) => translated.push(bracket),
            Some(other) => translated.extend([letter, other]),
            None => translated.push(letter),
        }
    }
    translated
}

fn with_groups(call: &Call, pattern: &Value) -> Outcome<std::rc::Rc<Regex>> {
    let regex = compile(call, &call.string(pattern)?)?;
    let named = regex.capture_names().flatten().count();
    if named > 0 && named + 1 < regex.captures_len() {
        return Err("the pattern must name all of its groups, or none".into());
    }
    Ok(regex)
}

/// Each search may go through all the text that is left, so each is paid for.
fn matches<'t>(
    call: &'t Call,
    regex: &'t Regex,
    text: &'t str,
) -> impl Iterator<Item = Outcome<Captures<'t>>> {
    let (mut found, mut cost) =
        (regex.captures_iter(text), text.len().saturating_mul(1 + regex.as_str().len() / 16));
    std::iter::from_fn(move || {
        let next = call.spend(cost).map(|()| found.next()).transpose()?;
        cost = limits::ITEM_WEIGHT + next.as_ref().map_or(0, |it| text.len() - it.get_match().end()) / 256;
        Some(next)
    })
}

/// The match, or a list or map of its groups.
fn groups(call: &Call, regex: &Regex, found: &Captures) -> Outcome {
    let text = |group: Option<regex::Match>| group.map_or(Ok(Value::Null), |group| call.made(group.as_str()));
    let named = regex.capture_names().flatten().map(|name| Ok((name, text(found.name(name))?)));
    match named.collect::<Outcome<Vec<_>>>()? {
        named if !named.is_empty() => Ok(Value::map(named)),
        _ if found.len() == 1 => text(found.get(0)),
        _ => call.collect(found.iter().skip(1).map(text)),
    }
}

fn replace(call: &Call, args: &[Value]) -> Outcome {
    let (text, sought, new) = (call.string(&args[0])?, call.string(&args[1])?, call.string(&args[2])?);
    let Some(pattern) = sought.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        call.spend(text.matches(&*sought).count().saturating_mul(new.len()))?;
        return call.made(text.replace(&*sought, &new));
    };
    let (regex, uses) = (compile(call, pattern)?, new.matches('$').count());
    let (mut result, mut copied) = (String::new(), 0);
    for found in matches(call, &regex, &text) {
        let found = found?;
        let whole = found.get_match();
        call.spend(new.len().saturating_add(uses.saturating_mul(whole.len())))?;
        result.push_str(&text[copied..whole.start()]);
        found.expand(&new, &mut result);
        copied = whole.end();
    }
    call.made(result + &text[copied..])
}
