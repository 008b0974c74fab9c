//! What holds of every expression: secrets stay secret, and a preview does not lie.
//!
//! The expressions are the recorded ones, which call every function, with some of their literals
//! taken from a resource, and some of the results passed on through further expressions.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use regex::{Captures, Regex};
use sinter_model::{Diagnostic, Members, Value};
use sinter_template::{Blueprint, Scope, Unresolved};

use crate::opentofu::recorded;
use crate::stack::{World, computing, json};

/// Plain strings and small numbers, and whatever else must be passed over whole.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|[\w.]+"#).unwrap());

const AROUND: [&str; 10] = [
    "@",
    "try(@, 0)",
    "can(@)",
    "[for x in [@] : x]",
    "jsonencode(@)",
    "length([@, 1])",
    "{a = 1}[@]",
    "\"<${@}>\"",
    "@ == null || false",
    "[@][*]",
];

/// Each secret holds this, and no expression does.
const MARK: &str = "qzqzq";

struct Case {
    expression: String,
    blueprint: Blueprint,
    /// The literals that the expression takes from `r.v`.
    taken: Vec<Value>,
}

/// `None` if the expression is refused before anything is evaluated.
fn case(written: &str, chosen: u32, around: [usize; 2]) -> Option<Case> {
    let (mut taken, mut seen) = (Vec::new(), 0);
    let inner = TOKEN.replace_all(written, |token: &Captures| {
        let is_literal = token[0].parse::<u8>().is_ok_and(|it| it.to_string() == token[0])
            || (token[0].starts_with('"') && !token[0].contains(['$', '%']) && !token[0].contains("\\U"));
        seen += u32::from(is_literal);
        if !is_literal || chosen.rotate_right(seen) & 1 == 0 {
            return token[0].to_owned();
        }
        taken.push(Value::from(&json(&token[0])));
        format!("(r.v[{}])", taken.len() - 1)
    });
    let expression = around
        .iter()
        .fold(inner.into_owned(), |inner, outer| AROUND[*outer].replace('@', &format!("({inner})")));
    let stack = computing("resources: {r: {type: t::T}}\n", &expression)
        .file("greeting.tftpl", "${name} ${ports[0]}");
    Some(Case { blueprint: stack.expand().ok()?, expression, taken })
}

impl Case {
    fn within(&self, scope: &dyn Scope) -> Result<Value, Diagnostic> {
        self.blueprint.outputs(scope).remove(0).1
    }

    fn with(&self, change: impl Fn(usize, &Value) -> Value) -> Result<Value, Diagnostic> {
        let mut world = World::default();
        let values = self.taken.iter().enumerate().map(|(index, value)| change(index, value));
        world.add("r", Value::map([("v", Value::list(values))]), Members::Hidden);
        self.within(&world)
    }
}

fn foretells(preview: &Value, run: &Value) -> bool {
    match (preview.exposed(), run.exposed()) {
        (Value::Unknown, _) => true,
        (Value::List(left), Value::List(right)) => {
            left.len() == right.len() && left.iter().zip(right.iter()).all(|(a, b)| foretells(a, b))
        }
        (Value::Map(left), Value::Map(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, a)| right.get(key).is_some_and(|b| foretells(a, b)))
        }
        (left, right) => left == right,
    }
}

fn other(value: &Value) -> Value {
    match value {
        Value::String(text) => format!("{text}{MARK}").as_str().into(),
        Value::Number(number) => Value::Number((number.as_i64().unwrap() + 1).into()),
        _ => unreachable!(),
    }
}

proptest! {
    // Each case goes through all the recorded expressions.
    #![proptest_config(Config { cases: 8, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_a_preview_knows_is_so_in_the_run(chosen: u32, unknown: u32, around in [0..AROUND.len(), 0..AROUND.len()]) {
        for (index, (written, _)) in recorded().iter().enumerate() {
            let Some(case) = case(written, chosen.rotate_left(index as u32), around.map(|it| (it + index) % AROUND.len())) else { continue };
            let run = case.with(|_, value| value.clone());
            let partly = case.with(|index, value| if unknown >> (index % 32) & 1 == 0 { Value::Unknown } else { value.clone() });
            prop_assert!(!run.as_ref().is_ok_and(Value::has_unknown), "{}", case.expression);
            for preview in [partly, case.within(&Unresolved)] {
                let agrees = run.iter().all(|run| preview.as_ref().is_ok_and(|preview| foretells(preview, run)));
                prop_assert!(agrees, "{}: {preview:?}, then {run:?}", case.expression);
            }
        }
    }

    /// A preview or an event shows the masked value, so that must be the same whatever the secrets are.
    #[test]
    fn nothing_that_is_shown_depends_on_a_secret(chosen: u32, around in [0..AROUND.len(), 0..AROUND.len()]) {
        for (index, (written, _)) in recorded().iter().enumerate().filter(|(_, it)| !it.0.contains("nonsensitive")) {
            let Some(case) = case(written, chosen.rotate_left(index as u32), around.map(|it| (it + index) % AROUND.len())) else { continue };
            let (first, second) = (case.with(|_, it| it.clone().into_secret()), case.with(|_, it| other(it).into_secret()));
            if !written.contains("issensitive") {
                let open = case.with(|_, it| it.clone());
                prop_assert_eq!(first.as_ref().ok().map(Value::revealed), open.ok().map(|it| it.revealed()), "{}", case.expression);
            }
            match (first, second) {
                (Ok(first), Ok(second)) if first.has_secret() && second.has_secret() || !(first.has_secret() || second.has_secret()) => {
                    prop_assert_eq!(first.masked(), second.masked(), "{}", case.expression);
                }
                (Ok(first), Ok(second)) => prop_assert!(!format!("{first:?}{second:?}").to_lowercase().contains(MARK), "{}", case.expression),
                (_, Err(fault)) => prop_assert!(!fault.render().to_lowercase().contains(MARK), "{}", fault.render()),
                (Err(_), Ok(second)) => prop_assert!(!format!("{second:?}").to_lowercase().contains(MARK), "{}", case.expression),
            }
        }
    }
}
