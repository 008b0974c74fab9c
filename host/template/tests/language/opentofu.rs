//! Compares expressions with the answers that OpenTofu 1.11.5 gave to `../opentofu/record.py`.

use serde_json::Value as Json;

use crate::stack::{computing, json};

const ANSWERS: &str = include_str!("../opentofu/answers.jsonl");

/// Sinter's own answers, with `None` for an error. `docs/expressions.md` gives the reasons.
const ON_PURPOSE: [(&str, Option<&str>); 26] = [
    ("1 / 3", Some("0.3333333333333333333333333333333333")),
    ("pow(2, 100)", Some("1267650600228229401496703205376")),
    ("5 % 0", None),
    (r#"true ? 1 : "a""#, Some("1")),
    (r#"true ? [1] : "a""#, Some("[1]")),
    (r#"["a", "b"][-1]"#, Some(r#""b""#)),
    (r#"[for k, v in toset(["a"]) : k]"#, Some("[0]")),
    (r#"toset(["a"])[0]"#, Some(r#""a""#)),
    (r#"{(lower("A")) = 1, (lower("a")) = 2}"#, None),
    (r#"length("e\u0301") == 1 && "e\u0301" == "\u00e9""#, Some("false")),
    ("-0", Some("0")),
    ("{a = 1, a = 2}", None),
    (r#"format("%.1f|%.1f", 0.25, 0.35)"#, Some(r#""0.2|0.4""#)),
    (r#"setproduct(toset(["b", "a"]), [2, 1])"#, Some(r#"[["a", 2], ["a", 1], ["b", 2], ["b", 1]]"#)),
    (
        r#"yamldecode("[2001-12-14, 2001-12-14T21:59:43Z]")"#,
        Some(r#"["2001-12-14", "2001-12-14T21:59:43Z"]"#),
    ),
    (r#"yamldecode("{y: 1, 010: 2}")"#, Some(r#"{"010": 2, "y": 1}"#)),
    (r#"yamldecode("!!binary aGk=")"#, None),
    (r#"cidrhost("010.001.002.000/24", 1)"#, None),
    (r#"cidrsubnet("10.0.0.0/16", 8, -1)"#, None),
    (r#"["a", "b"][" 1"]"#, Some(r#""b""#)),
    ("coalescelist(null, [1])", Some("[1]")),
    ("contains([null], null)", Some("true")),
    (r#"yamldecode("")"#, Some("null")),
    (r#"cidrsubnets("fd00::/8", 40)"#, Some(r#"["fd00::/48"]"#)),
    (r#"templatestring("$${upper(a)}", {a = "x", "b c" = 1})"#, Some(r#""X""#)),
    (r#"base64gzip("a")"#, Some(r#""H4sIAAAAAAAA/0sEAEO+t+gBAAAA""#)),
];

/// Each expression, and its value unless that is an error.
pub fn recorded() -> Vec<(String, Option<Json>)> {
    let case = |case: Json| (case["expression"].as_str().unwrap().to_owned(), case.get("value").cloned());
    ANSWERS.lines().map(json).map(case).collect()
}

#[test]
fn expressions_give_what_opentofu_gives() {
    let mut wrong = Vec::new();
    for (expression, theirs) in recorded() {
        let own = ON_PURPOSE.iter().find(|own| own.0 == expression).map(|own| own.1.map(json));
        assert_ne!(own, Some(theirs.clone()), "{expression} does not differ");
        let stack =
            computing("", &expression).file("greeting.tftpl", include_str!("../opentofu/greeting.tftpl"));
        let ours = stack.outputs().map(|outputs| outputs.get("it").unwrap().revealed());
        let expected = own.unwrap_or(theirs);
        if ours.as_ref().ok() != expected.as_ref() {
            wrong.push(format!("{expression}\n  expected {expected:?}\n  got {ours:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_function_is_recorded_and_documented() {
    let (cases, page) = (recorded(), include_str!("../../../../docs/expressions.md"));
    assert!(cases.len() >= 500);
    for name in sinter_template::function_names() {
        let outcomes = || {
            cases.iter().filter(|case| case.0.starts_with(&format!("{name}("))).map(|case| case.1.is_some())
        };
        assert!(outcomes().any(|has_value| has_value), "no value of {name}");
        assert!(outcomes().any(|has_value| !has_value), "no error of {name}");
        assert!(page.contains(&format!("`{name}`")), "{name} is not in the docs");
    }
}
