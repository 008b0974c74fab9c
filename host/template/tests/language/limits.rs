use std::fmt::Write;

use sinter_model::limits;

use crate::stack::{Stack, assert_says, output};

/// `first`, then `next(n)` for each n from 1 to `count`.
fn lines(first: &str, count: usize, next: impl Fn(usize) -> String) -> String {
    (1..=count).fold(format!("{first}\n"), |mut text, number| {
        writeln!(text, "{}", next(number)).unwrap();
        text
    })
}

#[test]
fn data_may_nest_to_the_limit_and_no_deeper() {
    // The file, `outputs` and `it` are three levels.
    let nested =
        |depth: usize| Stack::new(&output(&format!("{}{}", "[".repeat(depth - 3), "]".repeat(depth - 3))));
    assert!(nested(limits::DATA_DEPTH).outputs().is_ok());
    for depth in [limits::DATA_DEPTH + 1, 100_000] {
        assert_says(&nested(depth).complaint(), "nest deeper than the limit");
    }
    assert_says(&Stack::new(&"- ".repeat(100_000)).complaint(), "nest deeper than the limit");
    assert_says(
        &Stack::new(&format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000))).complaint(),
        "nest deeper than the limit",
    );
}

#[test]
fn aliases_cannot_multiply_a_file_or_deepen_it() {
    let doubling = lines("a0: &a0 [x]", 60, |n| format!("a{n}: &a{n} [*a{0}, *a{0}]", n - 1));
    assert_says(&Stack::new(&doubling).complaint(), "aliases expand this file past the limit");
    let deepening = lines("a0: &a0 [x]", 200, |n| format!("a{n}: &a{n} [*a{}]", n - 1));
    assert_says(&Stack::new(&deepening).complaint(), "nest deeper than the limit");
}

#[test]
fn functions_cannot_multiply_a_value() {
    let ten = "[a, b, c, d, e, f, g, h, i, j]";
    let wide = format!(
        "{{repeat: {{template: x, for_each: {{{}}}}}}}",
        (0..30).map(|n| format!("P{n}: {ten}, ")).collect::<String>()
    );
    let nest = |wrap: &dyn Fn(String) -> String| (0..12).fold("xxxxxxxx".to_owned(), |inner, _| wrap(inner));
    let deep = nest(&|inner| format!("{{repeat: {{for_each: {{P: {ten}}}, template: {inner}}}}}"));
    let long = nest(&|inner| format!("{{str_replace: {{template: xxxxxxxxxx, params: {{x: {inner}}}}}}}"));
    for expression in [wide, deep, long] {
        assert_says(&Stack::new(&output(&expression)).complaint(), "past the size limit");
    }
}

#[test]
fn resources_cannot_multiply_a_value_or_deepen_it() {
    let chain = |value: &str| {
        let resource = |n: usize| {
            format!(
                "  r{n}: {{type: t::T, properties: {{v: {}}}}}",
                value.replace('V', &format!("'${{r{}.v}}'", n - 1))
            )
        };
        Stack::new(&lines("resources:\n  r0: {type: t::T, properties: {v: x}}", 200, resource)).complaint()
    };
    assert_says(&chain("[V, V]"), "past the size limit");
    assert_says(&chain("[V]"), "nests deeper than the limit");
}

#[test]
fn a_long_chain_of_resources_or_conditions_needs_no_deep_stack() {
    let count = 30_000;
    let chain = |last: &str| {
        let resources =
            lines("resources:", count, |n| format!("  r{n}: {{type: t::T, depends_on: r{}}}", n + 1));
        Stack::new(&format!("{resources}  r{}: {{type: t::T{last}}}", count + 1))
    };
    assert_eq!(chain("").expand().unwrap().order()[0], count);
    assert_says(&chain(", depends_on: r1").faults()[0], "r40 -> (29961 more) -> r1");

    let conditions = lines("conditions:", count, |n| format!("  c{n}: {{not: c{}}}", n + 1));
    let template = format!("{conditions}  c{}: true\n{}", count + 1, output("{if: [c1, even, odd]}"));
    assert_eq!(Stack::new(&template).it(), "even".into());
}

#[test]
fn errors_are_capped() {
    let faults =
        Stack::new(&lines("resources:", 5000, |n| format!("  r{n}: {{type: t::T, depends_on: x{n}}}")))
            .faults();
    assert_eq!(faults.len(), limits::DIAGNOSTICS + 1);
    assert_says(&faults[limits::DIAGNOSTICS], "only the first 100");
}

#[test]
fn a_file_past_the_limit_is_not_parsed() {
    assert_says(
        &Stack::new(&" ".repeat(limits::FILE_BYTES + 1)).complaint(),
        "larger than the limit of 64 MiB",
    );
}

#[test]
fn a_list_that_no_value_can_hold_is_refused_while_it_is_read() {
    let list = format!("{{\"unread\": [{}0]}}", "0,".repeat(limits::VALUE_WEIGHT / limits::ITEM_WEIGHT));
    assert_eq!(
        Stack::new(&list).faults(),
        ["stack.yaml:1:12: the value expands past the size limit of 32 MiB"]
    );
}

#[test]
fn an_expansion_can_be_held_to_fewer_steps() {
    let stack = Stack::new("resources: {a: {for_each: '${range(100)}', type: t::T}}");
    let within = |steps| stack.library().expand_within(&stack.instance(), Default::default(), steps);
    let (whole, taken) = within(usize::MAX);
    assert_eq!(whole.unwrap().resources.len(), 100);
    assert!(within(taken).0.is_some());
    assert!(matches!(within(taken - 1), (None, spent) if spent == taken - 1));
}
