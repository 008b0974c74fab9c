use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::*;
use crate::service::comparison::tests::plain;

/// A string that starts with `!` is secret, and `?` is unknown.
fn value(json: &Json) -> Value {
    match json {
        Json::String(text) if text == "?" => Value::Unknown,
        Json::String(text) if text.starts_with('!') => Value::from(&text[1..]).into_secret(),
        Json::Array(items) => Value::list(items.iter().map(value)),
        Json::Object(entries) => Value::map(entries.iter().map(|(key, entry)| (key.as_str(), value(entry)))),
        other => other.into(),
    }
}

fn edits(sides: Sides, secrecy: Secrecy, old: &Json, new: &Json) -> Vec<Edit> {
    let info = TypeInfo { unordered: vec!["/p/set".into()], ..plain() };
    Comparer { info: &info, sides, secrecy }.edits("/p", Some(&value(old)), Some(&value(new)))
}

fn told(sides: Sides, old: Json, new: Json) -> Vec<String> {
    let line =
        |edit: &Edit| format!("{:?} {} {} {}", edit.kind, edit.path, edit.old, edit.new).replace('"', "");
    edits(sides, Secrecy::Masked, &old, &new).iter().map(line).collect()
}

fn planned(old: Json, new: Json) -> Vec<String> {
    told(Sides::RecordAndTemplate, old, new)
}

#[test]
fn an_insertion_a_removal_and_a_move_are_one_change_each() {
    assert_eq!(planned(json!(["a", "b", "c"]), json!(["x", "a", "b", "c"])), ["Added p[0] null x"]);
    assert_eq!(planned(json!(["a", "b", "c"]), json!(["a", "c"])), ["Removed p[1] b null"]);
    assert_eq!(planned(json!(["a", "b", "c"]), json!(["c", "a", "b"])), ["Moved p[0] 2 0"]);
    assert_eq!(planned(json!({"set": [1, 2, 3]}), json!({"set": [3, 4, 2, 1]})), ["Added p.set[1] null 4"]);
}

#[test]
fn an_item_is_followed_by_its_name_or_else_by_its_likeness() {
    let (web, log) = (|image| json!({"name": "web", "image": image}), json!({"name": "log"}));
    assert_eq!(
        planned(json!([web("1")]), json!([log, web("2")])),
        ["Added p[name=log] null {name:log}", "Changed p[name=web].image 1 2"]
    );
    assert_eq!(
        planned(json!([{"port": 80, "from": "a"}]), json!([{"all": true}, {"port": 80, "from": "b"}])),
        ["Added p[0] null {all:true}", "Changed p[1].from a b"]
    );
    assert_eq!(
        planned(json!(["--level=1"]), json!(["-q", "--level=2"])),
        ["Added p[0] null -q", "Changed p[1] --level=1 --level=2"]
    );
    let twins = |last| json!([{"name": "a", "v": 1}, {"name": "a", "v": last}]);
    assert_eq!(planned(twins(2), twins(3)), ["Changed p[1].v 2 3"]);
}

#[test]
fn a_secret_in_a_list_hides_neither_its_neighbours_changes_nor_too_little() {
    let container =
        |password, privileged| json!([{"name": "c", "env": [password], "privileged": privileged}]);
    assert_eq!(
        planned(container("plain", false), container("!hunter2", true)),
        ["Changed p[name=c].env[0] (secret) (secret)", "Changed p[name=c].privileged false true"]
    );
    for actual in [json!(["-q", "a", "--key=2"]), json!(["--key=2", "b"]), json!(["a", "-q", "--key=2"])] {
        let drift = told(Sides::TemplateAndObject, json!(["a", "!--key=1"]), actual);
        assert!(!drift.concat().contains("--key"), "{drift:?}");
    }
    let (whole, read) =
        (value(&json!({"a": "1", "b": "2"})).into_secret(), value(&json!({"a": "!1", "b": "3"})));
    let comparer = Comparer { info: &plain(), sides: Sides::TemplateAndObject, secrecy: Secrecy::Masked };
    assert_eq!(comparer.edits("/p", Some(&whole), Some(&read))[0].new, "(secret)");
    let swapped =
        told(Sides::TemplateAndObject, json!([{"k": "a"}, {"k": "!1"}]), json!([{"k": "--key"}, {"k": "b"}]));
    assert!(!swapped.concat().contains("--key"), "{swapped:?}");

    let lines = |secrecy| {
        edits(Sides::RecordAndTemplate, secrecy, &json!("a\nb\n"), &json!("!a\nc\n")).remove(0).lines
    };
    assert_eq!(lines(Secrecy::Masked), []);
    let run = ChangedLines { line: 2, removed: vec!["b\n".into()], added: vec!["c\n".into()] };
    assert_eq!(lines(Secrecy::Revealed), [run]);
}

#[test]
fn an_item_that_is_hidden_is_not_named_by_its_key() {
    let drift =
        told(Sides::TemplateAndObject, json!([{"key": "!old"}]), json!([{"key": "hunter2", "a": 1}, 1]));
    let plan = planned(json!([{"key": "hunter2", "a": 1}, 1]), json!([{"key": "!new"}]));
    for told in [drift.concat(), plan.concat()] {
        assert!(told.contains("(secret)") && !told.contains("hunter2"), "{told}");
    }
}

#[test]
fn a_value_that_becomes_secret_is_hidden_in_an_old_list_that_has_other_secrets() {
    let (old, new) = (value(&json!(["!a-key", "hunter2", "b"])), value(&json!(["!a-key", "!hunter2", "c"])));
    assert_eq!(concealed(&old, Some(&new)).masked(), json!(["(secret)", "(secret)", "b"]));
}

#[test]
fn what_is_known_only_later_is_marked_where_it_lies() {
    let found =
        edits(Sides::RecordAndTemplate, Secrecy::Masked, &json!([1, 2]), &json!([1, "?", {"a": ["?"]}]));
    let unknown: Vec<_> = found.iter().map(|edit| (edit.property.as_str(), edit.unknown.concat())).collect();
    assert_eq!(unknown, [("/p/1", String::new()), ("/p/2", "/a/0".into())]);
    assert_eq!(found[0].unknown.len(), 1);
}

/// Of many pairs of lists of up to four items, out of five kinds.
#[test]
fn each_item_has_one_fate_and_those_that_are_not_said_to_move_keep_their_order() {
    let kinds =
        [json!("aaa1"), json!("aaa2"), json!({"name": "n"}), json!({"name": "m", "v": 1}), json!({"v": 1})];
    let kinds = kinds.map(|kind| value(&kind));
    let list = |length: u32, number: usize| -> Arc<[Value]> {
        (0..length).map(|place| kinds[number / 5_usize.pow(place) % 5].clone()).collect()
    };
    let all: Vec<_> =
        (0..=4).flat_map(|length| (0..5_usize.pow(length)).map(move |it| list(length, it))).collect();
    for (old, new) in all.iter().step_by(7).flat_map(|old| all.iter().step_by(3).map(move |new| (old, new))) {
        let (mut olds, mut news, mut in_order) = (Vec::new(), Vec::new(), Vec::new());
        for fate in Lists::new(old, new).fates(true) {
            let (from, to) = match fate {
                Fate::Stays(from, to) | Fate::Becomes(from, to) => {
                    in_order.push(from);
                    (Some(from), Some(to))
                }
                Fate::Moves(from, to) => (Some(from), Some(to)),
                Fate::Goes(from) => (Some(from), None),
                Fate::Comes(to) => (None, Some(to)),
            };
            olds.extend(from);
            news.extend(to);
        }
        olds.sort_unstable();
        assert!(olds.into_iter().eq(0..old.len()) && news.into_iter().eq(0..new.len()), "{old:?} {new:?}");
        assert!(in_order.is_sorted(), "{old:?} {new:?}");
    }
}

#[test]
fn what_is_below_a_long_name_is_one_edit() {
    let count = |name: &str| {
        let list = |n: u8| json!([{"name": name, "a": n, "b": n}]);
        planned(list(1), list(2)).len()
    };
    assert_eq!((count("short"), count(&"n".repeat(limits::POINTER_BYTES))), (2, 1));
}

#[test]
fn large_changes_use_the_allowance_up_and_small_ones_need_none() {
    let mut allowance = Allowance::default();
    let mut covers = |text: String| allowance.covers([&Value::from(&*text)].into_iter());
    assert!(!covers("\n".repeat(limits::MIB)));
    assert!(covers("x".repeat(limits::EDIT_WEIGHT)));
    assert!(!covers("x".repeat(3 * limits::RESOURCE_WEIGHT)));
    assert!((0..1000).all(|_| covers("x".repeat(1000))));
}
