use serde_json::json;

use crate::stack::{HOT, Stack, assert_says, computing, output};

fn warnings(template: &str) -> String {
    let stack = Stack::new(template);
    let library = stack.library();
    library.expand(&stack.instance()).unwrap();
    library.warnings().render()
}

#[test]
fn what_is_valid_and_probably_not_meant_gets_a_warning() {
    for (value, said) in [
        ("{get_parm: size}", "did you mean the function `get_param`?"),
        ("{getAttr: [a, b]}", "did you mean the function `get_attr`?"),
        ("{mode: 0400}", "`0400` is the decimal number 400"),
        ("'port-%value.port%'", "write `${each.value.port}`"),
    ] {
        let warning = warnings(&output(value));
        assert!(warning.starts_with("warning: "), "{value}");
        assert_says(&warning, said);
    }
    assert_says(
        &warnings(&format!("heat_template_version: 2013-05-23\n{}", output("{map_merge: []}"))),
        "came with HOT 2016-04-08",
    );
}

#[test]
fn ordinary_data_gets_none() {
    let data = "[{filters: 1}, {container: 1}, {get_parm: 1, b: 2}, '0400', 0, 0.5, 0o400, '%value%.%key%', 5%value. 6%]";
    assert_eq!(
        warnings(&format!(
            "parameters: {{pin: {{type: string, hidden: true, default: 0123}}}}\n{}",
            output(data)
        )),
        ""
    );
    assert_eq!(warnings(&format!("{HOT}{}", output("0400"))), "");
}

#[test]
fn in_hot_the_last_of_two_equal_keys_counts_with_a_warning() {
    let template = format!("{HOT}{}", output("{a: 1, b: 2, a: 3}"));
    assert_eq!(Stack::new(&template).it().revealed().to_string(), json!({"a": 3, "b": 2}).to_string());
    assert_says(&warnings(&template), "warning: duplicate key `a`");
}

#[test]
fn a_file_of_another_tool_is_told_what_it_is() {
    for (text, said) in [
        (
            "AWSTemplateFormatVersion: '2010-09-09'\nResources: {B: {Type: AWS::S3::Bucket}}",
            "a CloudFormation template",
        ),
        ("Resources:\n  B: {Type: AWS::S3::Bucket, Properties: {Name: !Ref N}}", "a CloudFormation template"),
        (r#"{"apiVersion": "v1", "kind": "Namespace"}"#, "a Kubernetes manifest"),
        ("apiVersion: v1\nkind: Namespace\n---\napiVersion: v1\nkind: Secret", "`kubernetes` provider"),
    ] {
        let faults = Stack::new(text).faults();
        assert_eq!(faults.len(), 1);
        assert_says(&faults[0], said);
    }
}

#[test]
fn wrong_indentation_outside_brackets_is_never_mended() {
    for text in [
        "outputs:\n  a:\n    value:\n      - 1\n     - 2",
        "outputs:\n  a:\n    value: x\n  y\n",
        "outputs:\n    a: {value: 1}\n  b: {value: 2}",
    ] {
        assert_says(&Stack::new(text).complaint(), "invalid YAML");
    }
}

#[test]
fn a_habit_from_another_language_is_told_what_to_write() {
    let before = "parameters: {n: {type: number, default: 2}}
locals: {x: 1}
resources: {one: {type: t::T}, many: {for_each: [a], type: t::T}}
";
    for (expression, said) in [
        ("HOME", "`$${` for a literal `${`"),
        ("ONE.id", "did you mean `one`?"),
        ("params.n-1", "write `n - 1`"),
        ("locals.x-1", "write `x - 1`"),
        ("params.n == 'a'", "text goes between `\"`"),
        ("params.n > 1 and true", "`&&`"),
        ("1 if true else 2", "`CONDITION ? A : B`"),
        ("many[*].id", "write `values(many)[*]`"),
        ("module.one.id", "leave out `module.`"),
        ("path.module", "starts at the template's folder"),
        ("terraform.workspace", r#"`${params["OS::stack_name"]}`"#),
        (r#"templatestring("%%{ if true }a", {})"#, "needs its `%{ endif }`"),
    ] {
        assert_says(&computing(before, expression).complaint(), said);
    }
    assert_eq!(computing("", r#"params["OS::stack_name"]"#).it().revealed(), json!("web"));

    for (template, said) in [
        ("variables: {}", "did you mean `parameters`?"),
        ("parameters: {a: {type: string, default: x, sensitive: true}}", "did you mean `hidden`?"),
        ("outputs: {a: {value: 1, sensitive: true}}", "`${sensitive(…)}`"),
        ("resources: {a: {type: t::T, count: 2}}", "`for_each: ${range(N)}`"),
        ("resources: {a: {type: t::T, for_each: 2}}", "`${range(N)}`"),
        ("resources: {a: {type: t::T, for_each: params.x}}", "inside `${…}`"),
        ("resources: {a: {type: t::T, condition: params.x}}", "inside `${…}`"),
        ("resources: {a: {type: t::T, lifecycle: {}}}", "`protect`"),
        ("resources: {a: {type: t::T}, b: {type: t::T, depends_on: '${a}'}}", "the name alone"),
        ("resource \"a\" \"b\" {\n  x = 1\n}", "a configuration of Terraform's"),
        ("variable \"a\" {\n  default = {a: 1}\n  b = x ? 1 : 2\n}", "a configuration of Terraform's"),
    ] {
        assert_says(&Stack::new(template).complaint(), said);
    }
}

#[test]
fn bool_is_a_type_alone_as_it_is_in_a_list() {
    let stack = computing("parameters: {on: {type: bool}}\n", "params.on").given("on", "yes");
    assert_eq!(stack.it().revealed(), json!(true));
}
