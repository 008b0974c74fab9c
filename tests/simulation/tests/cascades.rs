//! Deletes that take other objects with them.

use serde_json::{Value, json};
use sinter_engine::report::Outcome;
use sinter_engine::request::{Limit, Options};

use crate::workshop::{Workshop, assert_says};

/// `near` depends on the box, and is not in it.
fn boxes(zone: u32) -> Value {
    json!({
        "outer": {"type": "t::Box", "properties": {"name": "o", "zone": zone}},
        "inner": {"type": "t::Box", "properties": {"name": "i", "box": "${outer.name}"}},
        "item": {"type": "t::Thing", "properties": {"box": "${inner.name}"}},
        "near": {"type": "t::Thing", "properties": {"size": "${outer.name}"}},
        "far": {"type": "t::Thing", "properties": {"box": "o"}, "depends_on": "near"},
    })
}

const ALL: [&str; 5] = ["far", "inner", "item", "near", "outer"];

#[test]
fn what_a_replaced_object_held_is_shown_and_made_again_and_its_other_dependents_stay() {
    let mut shop = Workshop::with(&boxes(0));
    let steps = shop.plan(&boxes(1)).unwrap().steps;
    let shown: Vec<_> =
        steps.iter().map(|it| format!("{} {:?} {}", it.path, it.change, it.delete_first)).collect();
    for step in [
        "outer Replaced true",
        "inner Replaced true",
        "item Replaced true",
        "far Replaced true",
        "near Kept false",
    ] {
        assert!(shown.contains(&step.into()), "{shown:?}");
    }
    let item = steps.iter().find(|step| &*step.path == "item").unwrap();
    assert_says(&item.notes.join("\n"), "goes with that of `outer`");
    shop.converge(&boxes(1));
    assert_eq!(shop.names(), ALL);
    shop.calls.sort();
    assert_eq!(shop.calls, ["create far", "create inner", "create item", "create outer", "delete outer"]);
}

#[test]
fn it_is_made_again_whenever_the_host_dies_or_the_request_is_superseded() {
    for is_killed in [true, false] {
        for steps in 0.. {
            let mut shop = Workshop::with(&boxes(0));
            shop.send(&boxes(1));
            if !(0..steps).all(|_| shop.step()) {
                break;
            }
            if is_killed {
                shop.kill()
            } else {
                shop.send_with(&boxes(0), Options::default()).unwrap()
            }
            shop.end(Outcome::Complete);
            assert_eq!(shop.names(), ALL, "after {steps} steps");
        }
    }
}

#[test]
fn the_members_of_a_child_stack_are_made_again_too() {
    let with = |zone: u32| {
        json!({
            "outer": {"type": "t::Box", "properties": {"name": "o", "zone": zone}},
            "group": {"type": "t::Group", "properties": {"count": 2, "batch": 1, "in": "${outer.name}"}},
        })
    };
    let mut shop = Workshop::with(&with(0));
    shop.converge(&with(1));
    assert_eq!(shop.names(), ["group", "m0", "m1", "outer"]);
}

#[test]
fn a_protected_object_keeps_what_holds_it_in_the_plan_and_in_the_run() {
    let with = |zone| {
        let mut resources = boxes(zone);
        resources["item"]["protect"] = true.into();
        resources
    };
    let mut shop = Workshop::with(&with(0));
    assert_says(&shop.plan(&with(1)).unwrap_err(), "`item`: it is protected");
    shop.send_with(&with(1), Options::default()).unwrap();
    assert_says(&shop.end(Outcome::Failed), "would take item with it: it is protected");
    assert_eq!(shop.calls, [""; 0]);
}

#[test]
fn an_approval_of_the_holder_alone_does_not_cover_what_it_holds() {
    let mut shop = Workshop::with(&boxes(0));
    let limit = Some(Limit { destroys: ["outer".into()].into(), ..Limit::default() });
    shop.send_with(&boxes(1), Options { limit, ..Options::default() }).unwrap();
    assert_says(&shop.end(Outcome::Failed), "which the approved preview did not show");
    assert_eq!(shop.calls, [""; 0]);
}

#[test]
fn nothing_is_deleted_that_would_take_what_stays_and_could_not_be_made_again() {
    let item = json!({"type": "t::Thing", "properties": {"box": "o"}});
    let outer = |zone: u32| json!({"type": "t::Box", "properties": {"name": "o", "zone": zone}});
    let mut shop = Workshop::with(&json!({"outer": outer(0)}));
    shop.converge(&json!({"outer": outer(0), "item": item}));
    for resources in [json!({"item": item}), json!({"outer": outer(1), "item": item})] {
        assert_says(&shop.plan(&resources).unwrap_err(), "deleting `outer` would take with it `item`");
    }
    shop.send_with(&json!({"item": item}), Options::default()).unwrap();
    assert_says(&shop.end(Outcome::Failed), "would take item with it");
    assert_eq!(shop.names(), ["item", "outer"]);

    // An update that takes it out comes before the clean-up.
    shop.converge(&json!({"item": {"type": "t::Thing"}}));
    assert_eq!(shop.names(), ["item"]);
}
