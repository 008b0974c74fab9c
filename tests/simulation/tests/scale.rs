//! What is called, written and worked out for each resource must not grow with the size of the stack.

mod meter;

use std::collections::VecDeque;

use serde_json::{Value, json};
use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Options};
use sinter_engine::{Effect, Input};
use sinter_model::commit::Write;
use sinter_simulation::{Cloud, Design, Host, Kind, Pace, Part};

use crate::labelled;
use crate::workshop::{Workshop, assert_says};

fn value(n: usize) -> Part {
    Part::new(format!("r{n:04}"), Kind::Value)
}

/// Rows and bytes written. With one call at a time and a commit for each answer, no batch hides a rewrite.
fn written(host: &mut Host, cloud: &mut Cloud, command: Command) -> [usize; 2] {
    let request = host.submit(command.into()).unwrap().request;
    let (mut rows, mut bytes, mut effects) = (0, 0, VecDeque::new());
    loop {
        let (commit, more) = host.tree.flush();
        effects.extend(more);
        if let Some(commit) = commit {
            rows += commit.writes.len();
            let size = |write: &Write| match write {
                Write::Put(key, value) => key.len() + value.len(),
                Write::Delete(key) => key.len(),
                Write::DeleteRange(range) => range.start.len() + range.end.len(),
            };
            bytes += commit.writes.iter().map(size).sum::<usize>();
            host.store(commit);
        }
        host.apply(match effects.pop_front() {
            Some(Effect::Expand(expansion)) => expansion.run(),
            Some(Effect::Call(id, call)) => Input::Answer(id, cloud.serve(&call, 0, Pace::default(), None)),
            None => break,
        });
    }
    assert_eq!(host.report(request).outcome, Some(Outcome::Complete));
    [rows, bytes]
}

fn stays_flat(shape: fn(usize) -> Vec<Part>) {
    let [small, large] = [100, 2000].map(|count| {
        let (mut host, mut cloud, mut design) = (Host::new(1), Cloud::default(), Design::of(shape(count)));
        let up = |design: &Design| Command::Up {
            desired: design.desired(),
            replace: Vec::new(),
            options: Options::default(),
        };
        let (create, no_change) = (up(&design), up(&design));
        design.parts[0].size += 1;
        let commands = [create, no_change, up(&design), Command::Delete { options: Options::default() }];
        commands
            .map(|command| written(&mut host, &mut cloud, command).map(|total| total as f64 / count as f64))
    });
    for (phase, (small, large)) in
        ["create", "no change", "one change", "delete"].iter().zip(small.iter().zip(large))
    {
        println!("{phase}: rows and bytes for each of 100 resources {small:.1?}, and of 2,000 {large:.1?}");
        // Larger ids take a byte more.
        assert!(
            large[0] <= small[0] * 1.2 && large[1] <= small[1] * 1.2,
            "{phase}: {small:?} grew to {large:?}"
        );
        assert!(large[0] < 16.0 && large[1] < 2000.0, "{phase}: {large:?}");
    }
}

#[test]
fn writes_per_resource_stay_flat_in_a_wide_stack() {
    stays_flat(|count| (0..count).map(value).collect());
}

#[test]
fn writes_per_resource_stay_flat_in_a_chain() {
    stays_flat(|count| {
        (0..count).map(|n| if n == 0 { value(n) } else { value(n).using(value(n - 1).name) }).collect()
    });
}

#[test]
fn writes_per_resource_stay_flat_with_a_fan_in() {
    stays_flat(|count| {
        let sink = (1..count).fold(value(0), |sink, n| sink.using(value(n).name));
        (1..count).map(value).chain([sink]).collect()
    });
}

#[test]
fn writes_per_resource_stay_flat_in_nested_stacks() {
    stays_flat(|count| {
        (0..count / 10)
            .map(|n| Part::stack(value(n).name, [Part::stack("inner", (0..8).map(value))]))
            .collect()
    });
}

/// `shape` gives a stack of some size, in its first or second form. Each answer has a commit of its own.
fn change_stays_flat(shape: impl Fn(usize, u32) -> Value) {
    let [small, large] = [100, 1000].map(|count| {
        let (mut shop, changed) = (Workshop::with(&shape(count, 0)), shape(count, 1));
        let steps = meter::steps(|| shop.converge(&changed));
        assert!(shop.calls.len() >= count, "it changes too little to tell");
        [shop.calls.len(), shop.rows_written, steps].map(|total| total as f64 / count as f64)
    });
    println!("calls, rows and steps for each of 100 resources {small:.1?}, and of 1,000 {large:.1?}");
    assert!(
        small.iter().zip(large).all(|(small, large)| large <= small * 1.2),
        "{small:?} grew to {large:?}"
    );
}

/// The calls and the number of rows that it takes to change the first of `count` resources.
fn cost_of_one_change(count: usize, kind: &str, anchor: fn(usize) -> Option<usize>) -> (Vec<String>, usize) {
    let mut resources = json!({});
    for n in 0..count {
        let anchors = Vec::from_iter(anchor(n).map(|anchor| format!("r{anchor}")));
        resources[format!("r{n}")] = json!({"type": kind, "depends_on": anchors, "properties": {"size": 0}});
    }
    let mut shop = Workshop::with(&resources);
    resources["r0"]["properties"]["size"] = 1.into();
    shop.converge(&resources);
    (shop.calls, shop.rows_written)
}

#[test]
fn one_change_takes_no_call_and_no_row_for_the_others() {
    let shapes: [fn(usize) -> Option<usize>; 3] = [|_| None, |n| n.checked_sub(1), |n| (n > 0).then_some(0)];
    for anchor in shapes {
        for (kind, calls) in [("t::Thing", &["update r0"][..]), ("t::Steady", &["plan r0", "update r0"])] {
            let [small, large] = [100, 2000].map(|count| cost_of_one_change(count, kind, anchor));
            assert_eq!(large.0, calls);
            assert_eq!(small, large);
        }
    }
}

#[test]
fn a_type_that_does_not_say_otherwise_is_planned_though_nothing_has_changed() {
    let (calls, _) = cost_of_one_change(3, "t::Planned", |_| None);
    assert_eq!(calls, ["plan r0", "plan r1", "plan r2", "update r0"]);
}

#[test]
fn renaming_two_stacks_of_which_one_uses_the_other_writes_the_same_for_each_member() {
    let [small, large] = [50, 400].map(|count: u32| {
        let (mut host, mut cloud) = (Host::new(1), Cloud::default());
        let member = |label| labelled(&format!("r{label:04}"), Kind::Named, label);
        let [_, renamed] = [["net", "app"], ["base", "web"]].map(|[used, user]| {
            let user = Part::stack(user, (count + 1..=2 * count).map(member)).using(used);
            let desired = Design::of([Part::stack(used, (1..=count).map(member)), user]).desired();
            let up = |desired| Command::Up { desired, replace: Vec::new(), options: Options::default() };
            let plan = host.preview(&up(desired.clone()), None).unwrap().unwrap();
            written(&mut host, &mut cloud, up(plan.amend(desired)))
        });
        assert_eq!(cloud.made(), 2 * count + 4);
        renamed[1] as f64 / f64::from(count)
    });
    assert!(large <= small * 1.2, "the bytes for each member grew from {small} to {large}");
}

#[test]
fn an_unknown_type_does_not_lift_the_limit_on_its_providers_calls() {
    let mut resources = json!({});
    for (prefix, kind, count) in [("a", "t::Thing", 20), ("b", "u::Unknown", 1), ("c", "u::Thing", 20)] {
        for n in 0..count {
            resources[format!("{prefix}{n}")] = json!({"type": kind});
        }
    }
    let mut shop = Workshop::new();
    shop.send_with(&resources, Options::default()).unwrap();
    shop.step();
    shop.kill();
    let out =
        ["create a", "create c"].map(|call| shop.calls.iter().filter(|it| it.starts_with(call)).count());
    assert_eq!(out, [8, 8]);
}

#[test]
fn a_free_permit_begins_one_operation_however_many_wait() {
    let [small, large] = [100, 2000].map(|count| {
        let (mut shop, mut most) = (Workshop::new(), 0);
        shop.send(&(0..count).map(|n| (format!("r{n}"), json!({"type": "t::Thing"}))).collect());
        for _ in 0..20 {
            shop.rows_written = 0;
            shop.step();
            most = most.max(shop.rows_written);
        }
        most
    });
    assert_eq!(small, large);
}

/// A hub that is deleted first, and others that a new object of the one which `anchor` names replaces.
fn dependents(count: usize, zone: u32, kind: &str, anchor: fn(usize) -> usize) -> Value {
    let mut resources =
        json!({"r0": {"type": kind, "replace": "delete_first", "properties": {"zone": zone}}});
    for n in 1..count {
        resources[format!("r{n}")] =
            json!({"type": kind, "properties": {"zone": format!("${{r{}}}", anchor(n))}});
    }
    resources
}

#[test]
fn a_delete_first_costs_the_same_for_each_dependent() {
    for kind in ["t::Thing", "t::Planned"] {
        change_stays_flat(|count, zone| dependents(count, zone, kind, |_| 0));
        change_stays_flat(|count, zone| dependents(count, zone, kind, |n| n - 1));
    }
}

#[test]
fn a_delete_costs_the_same_for_each_object_that_it_takes_with_it() {
    change_stays_flat(|count, zone| {
        let mut resources = json!({});
        for n in 0..count {
            resources[format!("r{n}")] = match n % 2 {
                0 => json!({"type": "t::Box", "properties": {"name": n, "zone": zone}}),
                _ => json!({"type": "t::Thing", "properties": {"box": format!("${{r{}.name}}", n - 1)}}),
            };
        }
        resources
    });
}

fn group(count: usize, size: u32) -> Value {
    json!({"g": {"type": "t::Group", "properties": {"count": count, "size": size, "batch": 2}}})
}

#[test]
fn a_group_in_small_batches_costs_the_same_for_each_member() {
    change_stays_flat(group);
}

#[test]
fn batches_keep_their_order_whenever_the_host_dies() {
    for steps in 0.. {
        let mut shop = Workshop::with(&group(12, 0));
        shop.send(&group(12, 1));
        if !(0..steps).all(|_| shop.step()) {
            break;
        }
        shop.kill();
        shop.end(Outcome::Complete);
        let members = shop.calls.iter().filter_map(|call| call.strip_prefix("update m")?.parse::<u32>().ok());
        let mut batches: Vec<_> = members.map(|index| index / 2).collect();
        batches.dedup();
        assert_eq!(batches, [0, 1, 2, 3, 4, 5], "after {steps} steps");
    }
}

#[test]
fn a_member_that_depends_on_one_of_a_later_batch_fails_its_stack() {
    let (mut shop, mut resources) = (Workshop::new(), group(4, 0));
    resources["g"]["properties"]["first_after"] = "m3".into();
    shop.send(&resources);
    assert_says(&shop.end(Outcome::Failed), "depends on one of a later batch");
}
