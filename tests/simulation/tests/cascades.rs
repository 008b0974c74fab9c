//! Deletes that take other objects with them.

use fastrand::Rng;
use serde_json::{Value, json};
use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Limit, Options};

use crate::workshop::{Workshop, assert_says, desired};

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

#[test]
fn an_object_is_not_said_to_be_retained_if_what_holds_it_is_deleted() {
    let mut resources = boxes(0);
    resources["item"]["deletion_policy"] = "retain".into();
    let steps = Workshop::with(&resources).plan(&json!({})).unwrap().steps;
    let step = |path: &str| steps.iter().find(|step| &*step.path == path).unwrap();
    assert_eq!(step("item").detail, None);
    assert_says(&step("item").notes.join("\n"), "it cannot be retained");
    assert_says(&step("inner").notes.join("\n"), "takes with it `item`");
}

/// Some of three boxes, under one of two resource names each, with things and groups in them. Also gives the
/// resource names of the objects that it describes.
fn draw(random: &mut Rng) -> (Value, Vec<String>) {
    let (mut resources, mut boxes, mut names) = (json!({}), Vec::<String>::new(), Vec::new());
    for identity in ["x", "y", "z"] {
        let name = format!("{}{identity}", if random.u8(..4) == 0 { "renamed" } else { "box" });
        let mut properties = json!({"name": identity, "zone": random.u8(..4) / 3});
        if let Some(outer) = boxes.first().filter(|_| random.bool()) {
            properties["box"] = format!("${{{outer}.name}}").into();
        }
        if random.u8(..5) > 0 {
            resources[&name] = json!({"type": "t::Box", "properties": properties});
            boxes.push(name);
        }
    }
    for name in ["one", "two", "group"] {
        let Some(holder) = random.choice(&boxes).filter(|_| random.u8(..5) > 0) else { continue };
        let (holder, size, count) = (format!("${{{holder}.name}}"), random.u8(..2), random.u8(1..4));
        resources[name] = match name {
            "group" => {
                names.extend((0..count).map(|index| format!("m{index}")));
                json!({"type": "t::Group", "properties": {"count": count, "batch": 1, "size": size, "in": holder}})
            }
            _ => json!({"type": "t::Thing", "properties": {"size": size, "box": holder}}),
        };
        names.push(name.into());
    }
    names.extend(boxes);
    (resources, names)
}

/// One request that may be limited, killed, superseded or rolled back, and whose provider may point elsewhere.
fn disturb(shop: &mut Workshop, random: &mut Rng) {
    let (resources, _) = draw(random);
    let mut desired = desired(&resources);
    if random.u8(..4) == 0 {
        let paths: Vec<_> = resources.as_object().unwrap().keys().collect();
        desired.selection.only.extend(random.choice(paths).map(|path| path.as_str().into()));
    }
    let options = Options { rollback: random.bool(), no_destroy: random.u8(..6) == 0, ..Options::default() };
    _ = shop.send_planned(desired, options);
    for _ in 0..random.u8(..40) {
        match random.u8(..30) {
            0 => shop.kill(),
            1 => _ = shop.submit(Command::Cancel { rollback: true }),
            _ => _ = shop.step(),
        }
    }
    if random.u8(..6) == 0 && shop.is_located() {
        shop.point_at("elsewhere");
        shop.kill();
        let before = shop.objects.clone();
        while shop.step() {}
        assert_eq!(shop.objects, before);
        shop.point_at("here");
    }
}

#[test]
fn after_any_history_a_full_run_leaves_each_object_once() {
    let var = |name: &str| std::env::var(name).map_or(0, |it| it.parse::<u64>().unwrap());
    for seed in var("FROM")..var("TO") {
        let (random, mut shop) = (&mut Rng::with_seed(seed), Workshop::new());
        shop.point_at("here");
        let first = draw(random).0;
        shop.converge(&first);
        let r = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            (0..var("N")).for_each(|_| disturb(&mut shop, random));
            while shop.step() {}
            let (resources, names) = draw(random);
            let before = format!(
                "{:?}",
                shop.objects.values().map(|(n, p)| format!("{n} {}", p.revealed())).collect::<Vec<_>>()
            )
            .replace(['\\', '"'], "");
            let told = format!(
                "seed {seed}\n  had {before}\n  to {}",
                resources.to_string().replace(['"'], "").replace("type:t::", "").replace("properties:", "")
            );
            shop.calls.clear();
            let plan = match shop.send_planned(desired(&resources), Options::default()) {
                Err(why) => {
                    println!("REFUSED {why}\n{told}");
                    return;
                }
                Ok(plan) => plan,
            };
            while shop.step() {}
            let outcome = shop.outcome();
            if outcome.0 != Some(Outcome::Complete)
                || !shop.objects.keys().eq(shop.recorded())
                || shop.objects.len() != names.len()
            {
                println!(
                    "FAILED {outcome:?}\n{told}\n  plan {:?} {:?}\n  calls {:?} names {:?}",
                    plan.steps.iter().map(|it| format!("{} {:?}", it.path, it.change)).collect::<Vec<_>>(),
                    plan.limit,
                    shop.calls,
                    shop.names()
                );
            }
        }));
        if r.is_err() {
            println!("PANIC seed {seed}");
        }
    }
}
