//! The functions of `${…}`, under OpenTofu's names and with its results.

mod collections;
mod dates;
mod documents;
mod encodings;
mod format;
mod networks;
mod numbers;
mod patterns;
mod re2;
mod sets;
mod text;
mod yaml;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use sinter_model::{Diagnostic, Value, nearest};

use super::call::{Call, Outcome};
use super::conversion::unmarked;

pub(super) use text::join_texts;

/// It gets as many arguments as its row allows.
type Compute = fn(&Call, &[Value]) -> Outcome;
type Row = (&'static str, RangeInclusive<usize>, Compute);

const MANY: usize = usize::MAX;

/// What a function needs beside the values of its arguments.
#[derive(Clone, Copy)]
pub(super) enum Body {
    Pure(Compute),
    Try,
    Can,
    File,
    TemplateFile,
    TemplateString,
}

pub(super) struct Function {
    arity: RangeInclusive<usize>,
    pub body: Body,
}

const SECRECY: &[Row] = &[
    ("sensitive", 1..=1, |call, args| call.conceal(args[0].clone())),
    ("nonsensitive", 1..=1, |call, args| call.spend(args[0].weigh()?).map(|()| unmarked(&args[0]))),
    ("issensitive", 1..=1, |_, args| {
        Ok(if args[0] == Value::Unknown {
            Value::Unknown
        } else {
            Value::Bool(matches!(args[0], Value::Secret(..)))
        })
    }),
    ("ephemeralasnull", 1..=1, |_, args| Ok(args[0].clone())),
];

static FUNCTIONS: LazyLock<HashMap<&str, Function>> = LazyLock::new(|| {
    let tables = [
        SECRECY,
        collections::ROWS,
        dates::ROWS,
        documents::ROWS,
        encodings::ROWS,
        format::ROWS,
        networks::ROWS,
        numbers::ROWS,
        patterns::ROWS,
        sets::ROWS,
        text::ROWS,
        yaml::ROWS,
    ];
    let pure = tables
        .into_iter()
        .flatten()
        .map(|(name, arity, compute)| (*name, arity.clone(), Body::Pure(*compute)));
    let others = [
        ("try", 1..=MANY, Body::Try),
        ("can", 1..=1, Body::Can),
        ("file", 1..=1, Body::File),
        ("templatefile", 2..=2, Body::TemplateFile),
        ("templatestring", 2..=2, Body::TemplateString),
    ];
    pure.chain(others).map(|(name, arity, body)| (name, Function { arity, body })).collect()
});

/// OpenTofu's other functions: why each is refused, and what to use.
const REFUSED: [(&[&str], &str, &str); 7] = [
    (
        &["timestamp", "plantimestamp"],
        "reads a clock, so no two runs would agree",
        "pass the time as a parameter",
    ),
    (
        &["uuid"],
        "draws random numbers, so no two runs would agree",
        "use a resource of the `random` provider, or `uuidv5`",
    ),
    (&["bcrypt"], "draws a random salt, so no two runs would agree", "pass the hash as a hidden parameter"),
    (
        &["abspath", "pathexpand", "fileexists", "fileset"],
        "looks at a disk, and a host reads none for a template",
        "pass the names as a parameter",
    ),
    (
        &[
            "filebase64",
            "filebase64sha256",
            "filebase64sha512",
            "filemd5",
            "filesha1",
            "filesha256",
            "filesha512",
        ],
        "reads bytes, and only text is sent with a request",
        "give the result of `file` to a function, as in `sha256(file(NAME))`",
    ),
    (&["rsadecrypt"], "is not supported", "pass the decrypted value as a hidden parameter"),
    (&["list", "map"], "is not supported", "write `[…]` or `{…}`"),
];

/// The functions of `${…}`.
pub fn function_names() -> Vec<&'static str> {
    let mut names: Vec<_> = FUNCTIONS.keys().copied().collect();
    names.sort_unstable();
    names
}

/// `arguments` is `None` while their number is not known.
pub(super) fn find(name: &str, arguments: Option<usize>) -> Result<&'static Function, Diagnostic> {
    let Some(function) = FUNCTIONS.get(name) else {
        if let Some((_, reason, instead)) = REFUSED.iter().find(|(names, ..)| names.contains(&name)) {
            return Err(Diagnostic::new(format!("`{name}` {reason}")).with_hint(*instead));
        }
        let fault = Diagnostic::new(format!("unknown function `{name}`"));
        return Err(nearest(name, function_names())
            .into_iter()
            .fold(fault, |it, near| it.with_hint(format!("did you mean `{near}`?"))));
    };
    let Some(given) = arguments.filter(|given| !function.arity.contains(given)) else { return Ok(function) };
    let (wanted, last) = match (*function.arity.start(), *function.arity.end()) {
        (least, MANY) => (format!("at least {least}"), least),
        (least, most) if least == most => (least.to_string(), most),
        (least, most) => (format!("from {least} to {most}"), most),
    };
    let plural = if last == 1 { "" } else { "s" };
    Err(Diagnostic::new(format!("`{name}` takes {wanted} argument{plural}, not {given}")))
}
