//! The functions that take a regular expression, in the syntax of RE2.

use std::rc::Rc;

use regex::{Captures, Regex, RegexBuilder};
use sinter_model::{Diagnostic, Value, limits};

use super::{Row, re2};
use crate::eval::call::{Call, Outcome};
use crate::eval::meter::Searcher;

/// The size of a compiled pattern.
const COMPILED_BYTES: usize = limits::MIB;

/// The size that a pattern is first tried in. A search may take each byte through all of what is compiled.
const FIRST_BYTES: usize = 1 << 10;

/// How many bytes of a compiled pattern cost a weight of one, for each byte that is searched.
const BYTES_PER_WEIGHT: usize = 128;

/// What compiling a pattern costs, as a weight.
const COMPILING: usize = 256 << 10;

pub(super) const ROWS: &[Row] = &[
    ("regex", 2..=2, |call, args| {
        let (regex, text) = (with_groups(call, &args[0])?, call.string(&args[1])?);
        let found = matches(call, &regex, &text).next().ok_or("the pattern does not match the text")??;
        groups(call, &regex.regex, &found)
    }),
    ("regexall", 2..=2, |call, args| {
        let (regex, text) = (with_groups(call, &args[0])?, call.string(&args[1])?);
        call.collect(matches(call, &regex, &text).map(|found| groups(call, &regex.regex, &found?)))
    }),
    ("replace", 3..=3, replace),
];

fn compile(call: &Call, pattern: &str) -> Outcome<Rc<Searcher>> {
    call.cached_regex(pattern, || {
        call.spend(COMPILING + pattern.len() * 256)?;
        let (mut builder, mut bytes) = (RegexBuilder::new(&re2::translate(pattern)), FIRST_BYTES);
        let error = loop {
            match builder.size_limit(bytes).build() {
                Ok(regex) => return Ok(Searcher { regex, cost: bytes / BYTES_PER_WEIGHT }),
                Err(regex::Error::CompiledTooBig(_)) if bytes < COMPILED_BYTES => bytes *= 4,
                Err(error) => break error.to_string(),
            }
            call.spend(bytes)?;
        };
        let fault = Diagnostic::new(format!("{} is not a valid pattern", call.quote(pattern)));
        // The lines before the last draw the pattern.
        Err(match error.lines().last().filter(|_| !call.has_read_secret()) {
            Some(reason) => fault.with_hint(reason.trim_start_matches("error: ")).into(),
            None => fault.into(),
        })
    })
}

fn with_groups(call: &Call, pattern: &Value) -> Outcome<Rc<Searcher>> {
    let searcher = compile(call, &call.string(pattern)?)?;
    let named = searcher.regex.capture_names().flatten().count();
    if named > 0 && named + 1 < searcher.regex.captures_len() {
        return Err("the pattern must name all of its groups, or none".into());
    }
    Ok(searcher)
}

/// Each search may go through all the text that is left, so each is paid for.
fn matches<'t>(
    call: &'t Call,
    searcher: &'t Searcher,
    text: &'t str,
) -> impl Iterator<Item = Outcome<Captures<'t>>> {
    let (mut found, mut cost) =
        (searcher.regex.captures_iter(text), text.len().saturating_mul(searcher.cost));
    std::iter::from_fn(move || {
        let next = call.spend(cost).map(|()| found.next()).transpose()?;
        let left = next.as_ref().map_or(0, |it| text.len() - it.get_match().end());
        cost = limits::ITEM_WEIGHT + left.saturating_mul(searcher.cost) / 256;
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
