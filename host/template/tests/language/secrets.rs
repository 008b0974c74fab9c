use serde_json::json;
use sinter_model::Value;
use sinter_template::Unresolved;

use crate::stack::{Stack, assert_says, output};

const SECRET: &str = "hunter2";

fn with_secrets(expression: &str) -> Stack {
    let parameters = "parameters:\n  s: {type: string, hidden: true}\n  m: {type: json, hidden: true}\n";
    Stack::new(&format!("{parameters}{}", output(expression)))
        .given("s", SECRET)
        .given("m", r#"{"hunter2": ["hunter2"]}"#)
}

#[test]
fn what_is_made_from_a_secret_is_secret() {
    for expression in [
        "x${params.s}",
        "${params.m.hunter2[0]}",
        "{'${params.s}': 1}",
        "{digest: [sha256, '${params.s}']}",
        "{str_split: [t, '${params.s}', 0]}",
        "{str_replace: {template: a, params: {a: ['${params.s}']}}}",
        "{list_join: ['', ['${params.s}']]}",
        "{make_url: {password: '${params.s}'}}",
        "{repeat: {for_each: {X: '${params.m}'}, template: X}}",
        "{map_merge: ['${params.m}']}",
        "{map_replace: [{a: 1}, {keys: {a: '${params.s}'}}]}",
        "{contains: [a, ['${params.s}']]}",
    ] {
        assert_eq!(with_secrets(expression).it().masked(), json!("(secret)"), "{expression}");
    }
}

#[test]
fn text_that_was_joined_from_a_secret_remembers_it() {
    for expression in [
        "Bearer ${params.s}",
        "Bearer ${params.m.hunter2[0]}",
        "{list_join: [' ', [Bearer, '${params.s}']]}",
        "{list_join: ['-', '${params.m.hunter2}', [x]]}",
        "{str_replace: {template: a b, params: {a: '${params.s}'}}}",
        "{make_url: {host: h, username: u, password: '${params.s}'}}",
        "{repeat: {for_each: {X: '${params.m.hunter2}'}, template: a X}}",
        "{str_split: [',', 'a,b ${params.s}', 1]}",
        "{list_join: ['', ['(', 'a ${params.s}', ')']]}",
    ] {
        let secrets = with_secrets(expression).it().secrets();
        assert_eq!(secrets.redact("[hunter2] Bearer"), "[(secret)] Bearer", "{expression}");
    }
}

#[test]
fn a_secret_remembers_only_so_many_ingredients() {
    let words: Vec<_> = (0..100).map(|number| format!("word-{number:03}")).collect();
    let secrets = Value::list(words.iter().map(|word| word.as_str().into())).into_secret().secrets();
    let remembered = secrets.seal(words.join(" ").as_str().into()).secrets();
    assert_eq!(words.iter().filter(|word| remembered.contains(word)).count(), 64);
}

#[test]
fn what_only_stands_beside_a_secret_is_not() {
    let it =
        with_secrets("[{map_merge: [{a: 1}, {b: '${params.s}'}]}, {list_concat: [[1], ['${params.s}']]}]")
            .it();
    assert_eq!(it.masked(), json!([{"a": 1, "b": "(secret)"}, [1, "(secret)"]]));
}

#[test]
fn no_error_shows_a_secret() {
    let mut stacks: Vec<_> = [
        "${params.m.hunter}",
        "{digest: ['${params.s}', a]}",
        "{get_param: '${params.s}'}",
        "{get_file: '${params.s}'}",
        "{get_resource: '${params.s}'}",
        "{if: ['${params.s}', a, b]}",
        "{str_replace_strict: {template: a, params: '${params.m}'}}",
        "{map_replace: [{}, '${params.m}']}",
        "[{'${params.s}': 1, 'hun${params.m.x}': 2}]",
    ]
    .map(with_secrets)
    .into();
    let hidden = |schema: &str| Stack::new(&format!("parameters:\n  p: {{hidden: true, {schema}}}"));
    stacks.extend([
        hidden("type: number").given("p", SECRET),
        hidden("type: json").given("p", SECRET),
        hidden("type: string, constraints: [{length: {max: 1}}]").given("p", SECRET),
        hidden("type: comma_delimited_list, constraints: [{allowed_values: [a]}]").given("p", SECRET),
        hidden("type: number, default: hunter2"),
        hidden("type: string, default: hunter2, labell: x"),
        hidden("type: string, default: hunter2 ]"),
        hidden("type: number").environment("e.yaml", "parameters:\n  p: hunter2"),
        hidden("type: string").environment("e.yaml", "parameters: {p: hunter2, q: 1}"),
        hidden("type: string").environment("e.yaml", "parameters:\n  p: hunter2: x"),
        hidden("type: string").environment("e.yaml", "parameters:\n  p: !hunter2 x"),
        hidden("type: string").environment("e.yaml", "parameters:\n  p: *hunter2"),
    ]);
    for stack in stacks {
        let complaint = stack.complaint();
        assert!(!complaint.contains(SECRET), "{complaint}");
    }
}

#[test]
fn a_secret_of_the_wrong_type_is_reported_by_its_place_and_type() {
    let stack = Stack::new("parameters:\n  pin: {type: number, hidden: true}").given("pin", SECRET);
    assert_says(
        &stack.faults()[0],
        "stack.yaml:2:3: parameter `pin` must be a number, but the secret is text",
    );
}

#[test]
fn what_is_passed_to_a_hidden_parameter_is_secret_in_the_parent() {
    let template = "resources:\n  a: {type: c.yaml, properties: {key: k, size: 1}}\n  \
                    b: {type: stack::Group, properties: {resource_def: {type: c.yaml, properties: {key: k}}}}";
    let stack = Stack::new(template)
        .file("c.yaml", "parameters: {key: {type: string, hidden: true}, size: {type: number}}");
    let properties = |name| stack.expand().unwrap().properties(name, &Unresolved).unwrap().masked();
    assert_eq!(properties("a")["parameters"], json!({"key": "(secret)", "size": 1}));
    assert_eq!(properties("b")["resource_def"]["properties"], json!({"key": "(secret)"}));
}

#[test]
fn secrets_are_found_again_however_many_there_are() {
    for padding in [0, 100] {
        let texts = ["abcd", "cdef", "7", "say \"hi\""]
            .map(String::from)
            .into_iter()
            .chain((0..padding).map(|it| format!("pad-{it}")));
        let secrets = Value::list(texts.map(|text| text.as_str().into())).into_secret().secrets();
        assert_eq!(
            secrets.redact(r#"xabcdefx 7 17 {"m": "say \"hi\""}"#),
            r#"x(secret)x (secret) 17 {"m": "(secret)"}"#
        );
        let marked = secrets.mark(Value::from(&json!({"url": "u:abcd@h", "port": 17, "inner": {"abcd": 1}})));
        assert_eq!(marked.masked(), json!({"url": "(secret)", "port": 17, "inner": "(secret)"}));
    }
}

#[test]
fn a_huge_secret_is_found_and_costs_short_texts_nothing() {
    let huge = "0123456789".repeat(200_000);
    for others in [1, 20] {
        let texts = (0..others).map(|index| format!("word{index}x")).chain([huge.clone()]);
        let secrets = Value::list(texts.map(|text| Value::from(text.as_str()))).into_secret().secrets();
        assert_eq!(secrets.redact(&format!("a {huge} b word0x")), "a (secret) b (secret)");
        assert!((0..50_000).all(|_| !secrets.contains("a short text")));
    }
}
