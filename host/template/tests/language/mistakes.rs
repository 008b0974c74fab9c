use serde_json::json;

use crate::stack::{HOT, Stack, assert_says, output};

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
