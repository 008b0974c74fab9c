use sinter_model::budget::{Budget, Overrun};
use sinter_model::limits::{self, MIB};
use sinter_template::{Blueprint, Decisions, Unresolved};

use crate::stack::{Stack, assert_says};

/// A budget of which only this much is left.
fn left(weight: usize, steps: usize) -> Budget {
    let budget = Budget::default();
    budget.hold(limits::REQUEST_WEIGHT - weight).and(budget.work(limits::REQUEST_STEPS - steps)).unwrap();
    budget
}

fn expand(stack: &Stack, budget: &Budget) -> Result<Blueprint, String> {
    stack.library().expand_with(&stack.instance(), Decisions::new(), budget).map_err(|it| it.to_string())
}

/// `count` entries under `section`, in each of which `#` is its number.
fn section(section: &str, count: usize, entry: &str) -> Stack {
    let entries = (0..count).map(|n| format!("  e{n}: {}\n", entry.replace('#', &n.to_string())));
    Stack::new(&format!("{section}:\n{}", entries.collect::<String>()))
}

const COSTLY: &str = "length([for a in range(200) : [for b in range(100) : b]])";

#[test]
fn values_that_are_each_within_their_limit_add_up() {
    let members = |value: &str, count: usize| {
        let stack =
            section("resources", count, &format!("{{type: t::T, properties: {{v: '${{{value}}}'}}}}"));
        let blueprint = expand(&stack, &left(MIB, 200_000)).unwrap();
        blueprint.resources.keys().try_for_each(|name| blueprint.properties(name, &Unresolved).map(drop))
    };
    assert_eq!(members(COSTLY, 1), Ok(()));
    assert_says(&members(COSTLY, 20).unwrap_err().to_string(), "passes its budget of work");
    // What any resource may take does not count.
    assert_eq!(members("length([for n in range(1000) : n])", 300), Ok(()));
}

#[test]
fn conditions_locals_and_outputs_count_too() {
    let costly = format!("'${{{COSTLY} > #}}'");
    for name in ["conditions", "locals"] {
        assert!(expand(&section(name, 1, &costly), &left(MIB, 200_000)).is_ok());
        let fault = expand(&section(name, 20, &costly), &left(MIB, 200_000)).unwrap_err();
        assert_says(&fault, "passes its budget of work");
    }
    let blueprint = expand(&section("outputs", 20, &format!("{{value: {costly}}}")), &left(MIB, 200_000));
    let outputs = blueprint.unwrap().outputs(&Unresolved);
    assert!(outputs[0].1.is_ok());
    assert_says(&outputs[19].1.clone().unwrap_err().to_string(), "passes its budget of work");
}

#[test]
fn a_blueprint_holds_what_it_has_built_until_it_is_dropped() {
    let (stack, budget) = (section("locals", 1, "'${format(\"%600000s\", \"\")}'"), left(MIB, 1_000_000));
    drop(expand(&stack, &budget).unwrap());
    let _kept = expand(&stack, &budget).unwrap();
    assert_says(&expand(&stack, &budget).unwrap_err(), "passes its budget of size");
}

#[test]
fn a_parameter_counts_only_if_it_is_copied() {
    let parameter = |kind: &str| {
        let stack =
            section("parameters", 1, &format!("{{type: {kind}}}")).given("e0", &*"a,".repeat(600_000));
        expand(&stack, &left(MIB, 1_000_000)).map(drop)
    };
    assert_eq!(parameter("string"), Ok(()));
    assert_says(&parameter("comma_delimited_list").unwrap_err(), "passes its budget of size");
}

fn patterns(count: usize, pattern: &str, text: &str) -> Stack {
    let entry = format!("{{type: string, default: {text}, constraints: [{{allowed_pattern: '{pattern}'}}]}}");
    section("parameters", count, &entry)
}

#[test]
fn a_pattern_is_paid_for_once_and_before_it_is_compiled() {
    let within = |stack: Stack| expand(&stack, &left(8 * MIB, 10_000_000)).map(drop);
    assert_eq!(within(patterns(50, r"\w{1,63}", "é")), Ok(()));
    assert_eq!(within(patterns(50, r"\w{1,63}(#)?", "e")), Ok(()));
    for stack in [patterns(50, r"\w{1,63}(#)?", "é"), patterns(1, "((a{999}){999}){999}", "a")] {
        assert_says(&within(stack).unwrap_err(), "passes its budget of size");
    }
}

#[test]
fn matches_that_backtrack_add_up() {
    let within =
        |count| expand(&patterns(count, "(?:(?!b)a|a)*b|a*", &"a".repeat(14)), &left(MIB, 3_000_000));
    assert!(within(1).is_ok());
    assert_says(&within(5).unwrap_err(), "passes its budget of work");
}

#[test]
fn a_pattern_that_cannot_be_compiled_is_refused_with_no_value_to_match() {
    let stack = section("parameters", 1, r"{type: string, constraints: [{allowed_pattern: '\p{Nothing}'}]}");
    assert_says(&stack.given("e0", sinter_model::Value::Unknown).complaint(), "invalid `allowed_pattern`");
}

#[test]
fn nothing_is_evaluated_once_a_request_is_called_off() {
    let (stack, budget) = (section("resources", 1, "{type: t::T}"), Budget::default());
    let blueprint = expand(&stack, &budget).unwrap();
    budget.stop(Overrun::CalledOff);
    assert_says(&blueprint.properties("e0", &Unresolved).unwrap_err().to_string(), "called off");
    assert_says(&expand(&stack, &budget).unwrap_err(), "called off");
}

#[test]
fn an_error_does_not_echo_a_vast_key() {
    let fault = Stack::new(&format!(r#"{{"resources": {{}}, "{}": 1}}"#, "k".repeat(MIB))).faults().remove(0);
    assert!(fault.len() < 2 * limits::MESSAGE_BYTES);
    assert_says(&fault, "unknown key `kkk");
    assert_says(&fault, "kkk` in the template");
}

#[test]
fn text_that_would_come_to_too_many_items_is_not_converted() {
    let ones = "1,".repeat(MIB);
    for (kind, text) in [("comma_delimited_list", ones.clone()), ("json", format!("[{ones}1]"))] {
        let stack = section("parameters", 1, &format!("{{type: {kind}}}")).given("e0", &*text);
        assert_says(&stack.complaint(), "parameter `e0` must weigh no more than the limit of 32 MiB");
    }
    let quoted = section("parameters", 1, "{type: json}").given("e0", &*format!(r#"["{ones}"]"#));
    assert!(quoted.expand().is_ok());
}

#[test]
fn a_long_key_weighs_again_for_each_item_below_it() {
    let below = |key: usize| {
        let entry = format!(r#"{{value: '${{{{(format("%{key}s", "")) = range(1000)}}}}'}}"#);
        section("outputs", 1, &entry).outputs().map(|outputs| outputs.weight()).map_err(|it| it.to_string())
    };
    assert!(below(500).unwrap() < 40_000);
    assert!(below(10_000).unwrap() > 9_000_000);
    assert_says(&below(100_000).unwrap_err(), "size limit of 32 MiB");
}

#[test]
fn yaml_is_not_read_far_ahead_for_a_bracket_that_may_be_a_key() {
    let commas = ",".repeat(2_100_000);
    let (first, second) = (format!("a: '{commas}'"), format!("b: '{commas}'"));
    assert!(Stack::new(&format!("locals:\n  {first}\n  c: 1\n  d: 2\n  {second}\n")).expand().is_ok());
    let in_brackets = Stack::new(&format!("{{locals: {{{first}, {second}}}}}"));
    assert_says(&in_brackets.faults()[0], "more punctuation than the limit of 4000000 marks");
}

#[test]
fn lines_that_part_documents_count_as_punctuation_between_brackets() {
    let commas = ",".repeat(3_999_000);
    for line in ["---\n", "...\r", "%A\n"] {
        let stack = Stack::new(&format!("['{commas}'\n{}]", line.repeat(2000)));
        assert_says(&stack.faults()[0], "more punctuation than the limit of 4000000 marks");
    }
}
