use serde_json::json;

use crate::stack::{Stack, assert_says, hot, json, native, output};

#[test]
fn a_native_file_is_yaml_1_2() {
    assert_eq!(
        native("[yes, off, 010, 0o10, 0x1F, 1_000, 1:30, ~, True]"),
        json!(["yes", "off", 10, 8, 31, "1_000", "1:30", null, true])
    );
    assert_eq!(
        native("[+7, .5, 1., 1.10, -0.25, 1.2.3, +, .]"),
        json(r#"[7, 0.5, 1.0, 1.10, -0.25, "1.2.3", "+", "."]"#)
    );
}

#[test]
fn a_hot_file_is_yaml_1_1() {
    assert_eq!(
        hot("[yes, off, 010, 0o10, 089, 0b11, 1_000, 1e3, 0, 0_7]"),
        json!([true, false, 8, "0o10", "089", 3, 1000, "1e3", 0, 7])
    );
    assert_eq!(
        hot("\n    - 1:30\n    - 1:30.5\n    - 01:30\n    - 1.0e+16\n    - 0.00001"),
        json(r#"[90, 90.5, "01:30", 1e+16, 1e-05]"#)
    );
    assert_eq!((hot("1_0:00"), hot("1:0_0")), (json!(600), json!("1:0_0")));
    assert_eq!(hot("{on: 1, 010: 2, 'no': 3}"), json!({"true": 1, "8": 2, "no": 3}));
}

#[test]
fn integers_keep_every_digit() {
    let digits = "123456789012345678901234567890123456789";
    assert_eq!(native(digits).to_string(), digits);
    assert_eq!(hot(digits).to_string(), digits);
    assert_eq!(native("0xFFFFFFFFFFFFFFFFFF").to_string(), "4722366482869645213695");
}

#[test]
fn tags_of_the_core_schema_are_honoured() {
    assert_eq!(native("[!!str 1, !!int '2', !!float 3]"), json(r#"["1", 2, 3.0]"#));
    assert_says(&Stack::new(&output("!Ref db")).complaint(), "tag is not supported");
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let text = "\u{feff}outputs:\r\n  it:\r\n    value: |\r\n      één\r\n      二\r\n";
    assert_eq!(Stack::new(text).it().revealed(), json!("één\n二\n"));
}

#[test]
fn json_may_have_tabs_and_surrogate_pairs() {
    let text = "\u{feff}{\n\t\"outputs\": {\"it\": {\"value\":[\"\\ud83d\\ude00\\/\", \"a\\\\\", -1.5, null, \"true\"]}}\n}";
    assert_eq!(Stack::new(text).it().revealed(), json!(["😀/", "a\\", -1.5, null, "true"]));
}

#[test]
fn json_has_positions_too() {
    let faults = Stack::new("{\n  \"outputs\": {\"é\": {\"value\": 1},\n   \"é\": {\"value\": 2}}}").faults();
    assert_eq!(faults, ["stack.yaml:3:4: duplicate key `é`; it is first given on line 2"]);
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_merges_beat_later() {
    assert_eq!(
        native("[&a {x: 1, y: 1}, {y: 3, <<: [{x: 2}, *a]}, {'<<': 1}]"),
        json!([{"x": 1, "y": 1}, {"x": 2, "y": 3}, {"<<": 1}])
    );
}

#[test]
fn a_second_document_is_refused_and_a_bare_marker_is_not() {
    assert_says(&Stack::new("resources: {}\n---\nresources: {}\n").complaint(), "stack.yaml:3:1");
    assert!(Stack::new("---\nresources: {}\n---\n").expand().is_ok());
}

#[test]
fn what_would_silently_drop_resources_is_refused() {
    assert_says(&Stack::new("").complaint(), "the template is empty");
    assert_says(&Stack::new("# nothing\n").complaint(), "the template is empty");
    assert_says(&Stack::new("resources:\n  a: {type: t::T}\n\0  b: {type: t::T}").complaint(), "NUL");
    assert_says(&Stack::new("resources: &a {x: *a}").complaint(), "inside its own anchor");
}

#[test]
fn what_heats_parser_lets_pass_is_read_as_it_reads_it() {
    assert_eq!(hot("{list_join: [-, [a, -]]}"), json!("a--"));
    assert_eq!(native("[\n    a, {b:\n  c},\n'd'\n    ]"), json!(["a", {"b": "c"}, "d"]));
    assert_eq!(hot("'it''s\nlong\n\n  \"text\"'"), json!("it's long\n\"text\""));
    assert_says(&Stack::new(&output("[\n{get_param: x}]")).complaint(), "stack.yaml:4:13");
    assert_says(&Stack::new("outputs:\n  a: {value: 1\n  b: {value: 2}").complaint(), "stack.yaml:3:");
}
