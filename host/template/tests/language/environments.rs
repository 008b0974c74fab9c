use serde_json::json;
use sinter_template::{Instance, Source, Unresolved};

use crate::stack::{HOT, Stack, assert_says, output};

#[test]
fn the_request_beats_parameters_which_beat_defaults() {
    let schema = "{type: string, default: template}";
    let template = format!(
        "parameters: {{a: {schema}, b: {schema}, c: {schema}, d: {schema}}}\n{}",
        output("${params.a} ${params.b} ${params.c} ${params.d}")
    );
    let stack = Stack::new(&template)
        .environment("one.yaml", "parameters: {a: one, b: one}")
        .environment("two.yaml", "parameter_defaults: {a: two, b: two, c: two, unused: 1}")
        .given("a", "request");
    assert_eq!(stack.it().revealed(), json!("request one two template"));
}

#[test]
fn an_environments_scalars_mean_what_they_do_in_the_template() {
    let template = format!("parameters: {{mode: {{type: string}}}}\n{}", output("{get_param: mode}"));
    let mode = |prefix| {
        Stack::new(&format!("{prefix}{template}"))
            .environment("e.yaml", "parameters: {mode: no}")
            .it()
            .revealed()
    };
    assert_eq!((mode(""), mode(HOT)), (json!("no"), json!("False")));
}

#[test]
fn merge_strategies_combine_files() {
    let template = format!(
        "parameters: {{m: {{type: json}}, l: {{type: comma_delimited_list}}}}\n{}",
        output("['${params.m}', '${params.l}']")
    );
    let stack = Stack::new(&template)
        .environment("one.yaml", "parameter_merge_strategies: {m: deep_merge, l: merge}\nparameters: {m: {a: [1], b: 1}, l: 'a,b'}")
        .environment("two.yaml", "parameters: {m: {a: [2]}, l: [c]}");
    assert_eq!(stack.it().revealed(), json!([{"a": [1, 2], "b": 1}, ["a", "b", "c"]]));
}

#[test]
fn a_fault_in_an_environment_is_at_its_line() {
    let stack = Stack::new("parameters: {size: {type: number}}")
        .environment("e.yaml", "parameters:\n  size: big\n  sise: 1\nparameter_default: {}");
    assert_eq!(
        stack.faults(),
        [
            "e.yaml:2:9: parameter `size` must be a number, not `big`",
            "e.yaml:3:3: unknown parameter `sise`; did you mean `size`?",
            "e.yaml:4:1: unknown key `parameter_default` in the environment; did you mean `parameter_defaults`?",
        ]
    );
}

#[test]
fn a_mapped_file_is_named_from_the_environments_folder() {
    let stack = Stack::new("resources: {a: {type: My::App, properties: {n: 1}}}")
        .environment("envs/e.yaml", "resource_registry: {My::App: ../lib/app.yaml}");
    let blueprint = stack.expand().unwrap();
    assert_eq!(&*blueprint.resources["a"].base, "envs");
    assert_eq!(
        blueprint.properties("a", &Unresolved).unwrap().revealed(),
        json!({"template": "../lib/app.yaml", "parameters": {"n": 1}})
    );
}

#[test]
fn a_file_that_stands_in_for_a_type_may_use_that_type() {
    let stack = Stack::new("{}")
        .file("wrapper.yaml", "resources: {inner: {type: OS::Heat::Value}, other: {type: t::T}}")
        .environment("e.yaml", "resource_registry:\n  OS::Heat::Value: wrapper.yaml\n  resources: {'po*': {other: {t::T: u::U}}}");
    let source = Source::File { name: "wrapper.yaml".into(), base: "".into() };
    let blueprint =
        stack.library().expand(&Instance { source, path: vec!["pool".into()], ..stack.instance() }).unwrap();
    assert_eq!(["inner", "other"].map(|name| type_of(&blueprint.resources[name])), ["test::Value", "u::U"]);
}

#[test]
fn a_registry_that_goes_round_is_refused() {
    let stack = Stack::new("resources: {a: {type: A::A}}")
        .environment("e.yaml", "resource_registry: {A::A: B::B, B::B: A::A}");
    assert_says(&stack.complaint(), "A::A -> B::B -> A::A");
    let growing = Stack::new("resources: {a: {type: A::A}}")
        .environment("e.yaml", "resource_registry: {'A::*': 'A::A*'}");
    assert_says(&growing.complaint(), "goes round");
}

#[test]
fn another_os_type_says_how_to_map_it() {
    assert_says(
        &Stack::new("resources: {a: {type: OS::Nova::Server}}").complaint(),
        "resource_registry: {\"OS::Nova::Server\": PROVIDER::TYPE}",
    );
}

#[test]
fn an_isolated_stack_sees_no_files_registry_or_defaults() {
    let stack = Stack::new("{}")
        .file("key.txt", "k")
        .environment("e.yaml", "parameter_defaults: {p: 1}\nresource_registry: {t::T: u::U}");
    let expand = |text: &str| {
        let source = Source::Inline { text: text.into(), base: "".into() };
        stack.library().expand(&Instance { source, isolated: true, ..stack.instance() })
    };
    assert_says(
        &expand(&output("{get_file: key.txt}")).unwrap_err().to_string(),
        "cannot read the file `key.txt`",
    );
    assert_says(&expand("parameters: {p: {type: number}}").unwrap_err().to_string(), "`p` has no value");
    assert_eq!(type_of(&expand("resources: {a: {type: t::T}}").unwrap().resources["a"]), "t::T");
}

fn type_of(definition: &sinter_template::Definition) -> String {
    format!("{}::{}", definition.provider, definition.type_name)
}
