use serde_json::json;

use crate::stack::{Stack, assert_says, computing};

const SERVICES: &str =
    "map(object({port = number, tls = optional(bool, true), tags = optional(set(string))}))";

fn typed(data_type: &str, more: &str, given: &str) -> Stack {
    computing(&format!("parameters:\n  p: {{type: '{data_type}', {more}}}\n"), "params.p").given("p", given)
}

#[test]
fn parts_are_converted_and_fields_get_their_defaults() {
    let it =
        typed(SERVICES, "", r#"{"a": {"port": "80"}, "b": {"port": 1, "tls": "no", "tags": [1, "1", "x"]}}"#)
            .it();
    assert_eq!(
        it.revealed(),
        json!({"a": {"port": 80, "tls": true, "tags": null}, "b": {"port": 1, "tls": false, "tags": ["1", "x"]}})
    );
    for given in ["1,2", "[1, 2]", "1,2\r\n"] {
        assert_eq!(typed("list(number)", "", given).it().revealed(), json!([1, 2]));
    }
}

#[test]
fn a_part_of_the_wrong_type_is_named_unless_it_is_secret() {
    for (given, said) in [
        (r#"{"hunter2": {"port": "hunter2"}}"#, "must be a number at `hunter2.port`, not `hunter2`"),
        (r#"{"hunter2": {}}"#, "lacks the field `port` at `hunter2`"),
        (r#"{"a": {"port": 1, "hunter2": 1}}"#, "has the unknown field `hunter2` at `a`"),
        (r#"["hunter2"]"#, "must be a map, not a list"),
    ] {
        assert_says(&typed(SERVICES, "", given).complaint(), said);
        assert!(!typed(SERVICES, "hidden: true", given).complaint().contains("hunter2"));
    }
}

#[test]
fn a_type_that_is_none_says_how_to_write_one() {
    for (data_type, said) in [
        ("list(strng)", "did you mean `string`?"),
        ("map()", "write `map(TYPE)`"),
        ("list(optional(string))", "only a field"),
        ("object({a = optional(number, \"x\")})", "a field's default must be a number"),
        ("list", "`list(TYPE)`"),
    ] {
        assert_says(&typed(data_type, "", "[]").complaint(), said);
    }
}

#[test]
fn a_rule_may_use_other_parameters() {
    let stack = |most: &str| {
        let rule = "{rule: '${params.most >= params.least}', description: Not below `least`.}";
        Stack::new(&format!("parameters:\n  most: {{type: number, constraints: [{rule}]}}\n  least: {{type: number, default: 2}}")).given("most", most)
    };
    assert!(stack("2").expand().is_ok());
    assert_says(&stack("1").complaint(), "parameter `most` breaks its rule: Not below `least`.");
    assert_eq!(stack("many").faults().len(), 1);
}

fn matching(pattern: &str, text: &str) -> Result<(), String> {
    typed("string", &format!("constraints: [{{allowed_pattern: '{pattern}'}}]"), text)
        .expand()
        .map(drop)
        .map_err(|it| it.to_string())
}

#[test]
fn patterns_may_repeat_a_class_or_a_look_ahead() {
    assert_eq!(matching(r"[\w.-]{1,253}", "a-b.c"), Ok(()));
    assert_eq!(matching(r"\w{1,5}", "naïve"), Ok(()));
    assert!(matching(r"\w{1,255}", "a b").is_err());
    assert_eq!(matching(r"a(?=\.)*(?!(?:x))+\.b", "a.b"), Ok(()));
    assert!(matching(r"a(?=x)+\.b", "a.b").is_err());
}

#[test]
fn a_pattern_that_would_scan_a_long_text_over_and_over_is_stopped() {
    let long = "a".repeat(100_000);
    assert_says(&matching("((?=a*$)a)*", &long).unwrap_err(), "passes the limit of work");
    assert_eq!(matching("((?=a*$)a)*", "aaa"), Ok(()));
    assert_eq!(matching("(?!.*b).*", &long), Ok(()));
}
