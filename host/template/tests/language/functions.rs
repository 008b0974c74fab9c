use serde_json::json;

use crate::stack::{HOT, Stack, assert_says, hot, native, output};

fn hot_complaint(expression: &str) -> String {
    Stack::new(&format!("{HOT}{}", output(expression))).complaint()
}

fn in_version(version: &str, expression: &str) -> Stack {
    Stack::new(&format!("heat_template_version: {version}\n{}", output(expression)))
}

#[test]
fn str_replace_takes_longer_placeholders_first_and_never_looks_again() {
    assert_eq!(hot("{str_replace: {template: ab a b, params: {a: b, b: a, ab: '[a]'}}}"), json!("[a] b a"));
    assert_says(
        &hot_complaint("{str_replace_strict: {template: ab, params: {ab: x, a: y}}}"),
        "does not hold `a`",
    );
    assert_says(&hot_complaint("{str_replace_vstrict: {template: a, params: {a: []}}}"), "is empty");
    assert_eq!(hot("{str_replace_vstrict: {template: a b, params: {a: 0, b: '[]'}}}"), json!("0 []"));
}

#[test]
fn python_shows_through_only_in_hot() {
    let replaced = "{str_replace: {template: a b, params: {a: true, b: [é]}}}";
    assert_eq!(hot(replaced), json!("True [\"\\u00e9\"]"));
    assert_eq!(native(replaced), json!("true [\"é\"]"));
    assert_eq!(hot("{list_concat_unique: [[1, true, 1.0, '1']]}"), json!([1, "1"]));
    assert_eq!(native("{list_concat_unique: [[1, true, 1.0, '1']]}"), json!([1, true, "1"]));
    assert_eq!(hot("{digest: [md5, é]}"), json!("3406877694691ddd1dfb0aca54681407"));
    assert_eq!(native("{digest: [md5, é]}"), json!("66ddcd97cfdeabb2f6fb8a999b4bc76f"));
    assert_says(&hot_complaint("{digest: [md5, 二]}"), "Latin-1");
}

#[test]
fn only_a_native_file_joins_and_repeats_numbers() {
    assert_eq!(native("{list_join: [':', [a, 80]]}"), json!("a:80"));
    assert_eq!(native("{repeat: {for_each: {P: [80]}, template: pP}}"), json!(["p80"]));
    assert_says(&hot_complaint("{list_join: [':', [a, 80]]}"), "not a number");
    assert_says(&hot_complaint("{repeat: {for_each: {P: [80]}, template: pP}}"), "not a number");
}

#[test]
fn repeat_goes_over_a_maps_keys_and_takes_null_for_empty() {
    assert_eq!(
        hot("{repeat: {for_each: {K: {b: 1, a: 2}}, template: {K: K}}}"),
        json!([{"b": "b"}, {"a": "a"}])
    );
    assert_eq!(hot("{repeat: {for_each: {A: [x], B: null}, template: A, permutations: false}}"), json!([]));
}

#[test]
fn map_replace_renames_keys_and_refuses_collisions() {
    assert_eq!(
        hot("{map_replace: [{a: 1, b: x}, {keys: {a: c, b: b}, values: {x: y, 1: 2}}]}"),
        json!({"c": 2, "b": "y"})
    );
    assert_says(&hot_complaint("{map_replace: [{a: 1, b: 2}, {keys: {a: c, b: c}}]}"), "`c` collides");
    assert_says(&hot_complaint("{map_replace: [{}, {key: {}}]}"), "not `key`");
}

#[test]
fn str_split_takes_null_and_refuses_an_index_past_the_end() {
    assert_eq!(
        hot("[{str_split: [',', null]}, {str_split: [',', '']}, {str_split: ['--', 'a--b--']}]"),
        json!([null, [""], ["a", "b", ""]])
    );
    assert_says(&hot_complaint("{str_split: [',', 'a,b', 2]}"), "no piece at index `2`");
}

#[test]
fn make_url_puts_its_parts_together() {
    let cases = [
        ("{scheme: https, host: h, port: '8443', path: a/b}", "https://h:8443/a/b"),
        ("{host: '::1', port: 80}", "//[::1]:80"),
        ("{scheme: file, path: /etc}", "file:///etc"),
        ("{scheme: mailto, path: me}", "mailto:me"),
        ("{path: p, query: {t: true, l: [a]}}", "p?t=True&l=%5B%27a%27%5D"),
        ("{host: h, password: p}", "//:p@h"),
    ];
    for (parts, url) in cases {
        assert_eq!(hot(&format!("{{make_url: {parts}}}")), json!(url));
    }
    assert_says(&hot_complaint("{make_url: {port: 65536}}"), "wrong arguments for `make_url`");
}

#[test]
fn a_function_is_data_before_its_version() {
    assert_eq!(in_version("2016-04-08", "{if: [a, b]}").it().revealed(), json!({"if": ["a", "b"]}));
    assert_says(&in_version("rocky", "{if: [false, b]}").complaint(), "wrong arguments for `if`");
    assert_says(&in_version("2014-10-16", "{Ref: a}").complaint(), "not in HOT after version 2013-05-23");
    assert_eq!(native("{Ref: a}"), json!({"Ref": "a"}));
}

#[test]
fn the_first_version_has_cloudformations_functions() {
    let calls = "[{'Fn::Join': ['-', {'Fn::Split': [',', 'a,b']}]}, {'Fn::Select': ['1', [a, b]]}, {'Fn::Select': [k, '{}']}, \
                 {'Fn::Replace': [{a: b}, aa]}, {'Fn::Base64': a}, {'Fn::MemberListToMap': [N, V, ['.member.0.N=k', '.member.0.V=v']]}]";
    assert_eq!(
        in_version("2013-05-23", calls).it().revealed(),
        json!(["a-b", "b", "", "bb", "a", {"k": "v"}])
    );
}

#[test]
fn yaql_is_refused_by_name() {
    assert_says(&hot_complaint("{yaql: {expression: $.data}}"), "`yaql` is not supported");
}

#[test]
fn a_branch_that_is_not_taken_is_not_read() {
    assert_eq!(hot("{if: [true, a, [{get_attr: [nobody, x]}, {list_join: wrong}, {yaql: 1}]]}"), json!("a"));
}

#[test]
fn a_function_that_fails_in_an_output_spoils_only_that_output() {
    let template = format!("{HOT}outputs:\n  good: {{value: 1}}\n  bad: {{value: {{get_param: nothing}}}}");
    let outputs = Stack::new(&template).expand().unwrap().outputs(&sinter_template::Unresolved);
    assert!(outputs[0].1.is_ok());
    assert_says(&outputs[1].1.as_ref().unwrap_err().to_string(), "unknown parameter `nothing`");
}
