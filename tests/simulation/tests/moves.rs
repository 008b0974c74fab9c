use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Options, Resolution};
use sinter_simulation::{Design, Kind, Mishap, Part, World};

use crate::{ends, fails_with, id, is_deleted, labelled, with_rollback};

fn moving(from: &str, to: &str, parts: impl IntoIterator<Item = Part>) -> Design {
    Design { moved: Some((from.into(), to.into())), ..Design::of(parts) }
}

#[test]
fn a_rollback_undoes_a_move_into_a_new_stack() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("db")]));
    let original = id(&world, "db");
    world.spoil("create", "app", Mishap::Refused);
    let parts = [Part::stack("tenant", [Part::plain("db")]), Part::plain("app").using("tenant")];
    world.up_with(&moving("db", "tenant/db", parts), with_rollback());
    ends(&mut world, Outcome::RolledBack);
    assert_eq!(id(&world, "db"), original);
}

#[test]
fn what_moves_out_of_a_stack_is_still_deleted_before_what_it_got_as_a_parameter() {
    let mut world = World::default();
    let vm = Part { anchor: Some("input".into()), ..Part::plain("vm") };
    world.converge(&Design::of([Part::plain("net"), Part::stack("pool", [vm]).using("net")]));
    world.hold("delete", "vm");
    world.up(&moving("pool/vm", "vm", [Part::stack("pool", []), Part::plain("vm")]));
    world.run();
    assert_eq!(world.calls("delete"), 0);
    world.release();
    ends(&mut world, Outcome::Complete);
}

#[test]
fn what_moves_into_a_stack_is_still_deleted_after_the_members_that_used_it() {
    let mut world = World::default();
    let pool = Part::stack("pool", [Part::plain("vm").using("input")]).using("net");
    world.converge(&Design::of([Part::plain("net"), pool]));
    world.hold("delete", "pool/vm");
    world.up(&moving("net", "pool/net", [Part::stack("pool", [Part { zone: 1, ..Part::plain("net") }])]));
    world.run();
    assert_eq!(world.calls("delete"), 0);
    world.release();
    ends(&mut world, Outcome::Complete);
}

#[test]
fn forgetting_an_undecided_stack_keeps_what_was_moved_into_it() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("db")]));
    let original = id(&world, "db");
    let design = moving("db", "tenant/db", [Part::stack("tenant", [Part::plain("db")])]);
    world.spoil("create", "tenant", Mishap::UndecidableBefore);
    world.up(&design);
    fails_with(&mut world, "undecided");
    world.ask(Command::Resolve { path: "tenant".into(), resolution: Resolution::Forget }).unwrap();
    world.converge(&design);
    assert_eq!(id(&world, "tenant/db"), original);
}

#[test]
fn a_child_that_its_provider_left_behind_does_not_pass_to_a_type_without_children() {
    let mut world = World::default();
    world.converge(&Design::of([Part { kind: Kind::Composite, ..Part::stack("db", [Part::plain("disk")]) }]));
    world.converge(&Design::of([Part { delete_first: true, ..Part::plain("db") }]));
    assert_eq!(world.cloud.managed().count(), 1);
    is_deleted(&mut world);
}

#[test]
fn a_move_onto_an_object_fails_and_does_not_delete_its_source_instead() {
    let pool = |members: &[&str]| Part::stack("pool", members.iter().copied().map(Part::plain));
    for (from, parts) in
        [("old", [pool(&["old"]), Part::plain("db")]), ("pool/old", [pool(&[]), Part::plain("db")])]
    {
        let mut world = World::default();
        let beside = (from == "old").then(|| Part::plain("old"));
        world.converge(&Design::of([pool(&["old"]), Part::plain("db")].into_iter().chain(beside)));
        world.up(&moving(from, "db", parts));
        fails_with(&mut world, &format!("cannot move `{from}` to `db`"));
        assert_eq!(world.calls("delete"), 0);
    }
}

#[test]
fn a_name_that_was_moved_from_can_be_used_again() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("old")]));
    let original = id(&world, "old");
    for _ in 0..2 {
        world.converge(&moving("old", "db", [Part::plain("db"), Part::plain("old")]));
        assert_eq!((id(&world, "db"), world.cloud.made()), (original.clone(), 2));
    }
}

#[test]
fn a_member_that_could_not_be_moved_is_not_deleted_to_free_its_name() {
    let mut world = World::default();
    world.converge(&Design::of([Part::stack("pool", [labelled("db", Kind::Named, 1)]), Part::plain("db")]));
    let design = moving("pool/db", "db", [Part::stack("pool", []), labelled("db", Kind::Named, 1)]);
    assert!(world.preview(&design).is_err());
    world.up(&design);
    fails_with(&mut world, "cannot move `pool/db` to `db`");
    assert_eq!(world.calls("delete"), 0);
}

fn list(kind: Kind, labels: &[u32]) -> Vec<Part> {
    labels.iter().enumerate().map(|(index, label)| labelled(&format!("l/{index}"), kind, *label)).collect()
}

#[test]
fn an_object_follows_its_identity_through_a_rename_and_into_and_out_of_a_stack() {
    let db = |name: &str| labelled(name, Kind::Named, 1);
    let mut world = World::default();
    world.converge(&Design::of([db("db")]));
    let mut last = "db";
    for (path, part) in [
        ("main", db("main")),
        ("tenant/inner", Part::stack("tenant", [db("inner")])),
        ("other/inner", Part::stack("other", [db("inner")])),
        ("other", db("other")),
    ] {
        let original = id(&world, last);
        let plan = world.approve(&Design::of([part]));
        assert_eq!(
            plan.steps.iter().find(|step| *step.path == *path).unwrap().moved_from.as_deref(),
            Some(last)
        );
        ends(&mut world, Outcome::Complete);
        assert_eq!(id(&world, path), original);
        last = path;
    }
}

#[test]
fn a_list_that_shifts_loses_only_the_object_that_left_it() {
    for kind in [Kind::Named, Kind::Renamable] {
        let mut world = World::default();
        world.converge(&Design::of(list(kind, &[1, 2, 3])));
        let stay = [id(&world, "l/1"), id(&world, "l/2")];
        let plan = world.approve(&Design::of(list(kind, &[2, 3])));
        assert_eq!(Vec::from_iter(plan.limit.destroys), ["l/0~old".into()]);
        ends(&mut world, Outcome::Complete);
        assert_eq!([id(&world, "l/0"), id(&world, "l/1")], stay);
        assert_eq!(["create", "update", "delete"].map(|method| world.calls(method)), [3, 0, 1]);
    }
}

#[test]
fn a_rollback_shifts_a_list_back_over_the_member_that_was_put_before_it() {
    let mut world = World::default();
    world.converge(&Design::of(list(Kind::Named, &[2, 3])));
    let originals = [id(&world, "l/0"), id(&world, "l/1")];
    world.spoil("create", "app", Mishap::Refused);
    let parts = list(Kind::Named, &[1, 2, 3]).into_iter().chain([Part::plain("app").using("l/0")]);
    world.up_with(&Design::of(parts), with_rollback());
    ends(&mut world, Outcome::RolledBack);
    assert_eq!([id(&world, "l/0"), id(&world, "l/1")], originals);
}

#[test]
fn outside_a_list_an_object_that_takes_the_name_of_one_that_leaves_is_renamed() {
    let mut world = World::default();
    world
        .converge(&Design::of([labelled("blue", Kind::Renamable, 1), labelled("green", Kind::Renamable, 2)]));
    let green = id(&world, "green");
    world.converge(&Design::of([labelled("green", Kind::Renamable, 1)]));
    assert_eq!(id(&world, "green"), green);
}

#[test]
fn a_member_that_could_not_be_moved_is_not_deleted_with_the_replaced_stack_that_holds_it() {
    let pool = |member, zone| Part { zone, ..Part::stack("pool", [labelled(member, Kind::Named, 1)]) };
    let mut world = World::default();
    world.converge(&Design::of([pool("old", 0), Part::plain("db")]));
    let original = id(&world, "pool/old");
    world.up(&moving("pool/old", "db", [pool("new", 1), Part::plain("db")]));
    fails_with(&mut world, "cannot move `pool/old` to `db`");
    assert!(world.cloud.object(&original).is_some());
}

#[test]
fn an_object_that_is_moved_below_the_old_name_of_another_does_not_leave_with_that() {
    let mut world = World::default();
    world.converge(&Design::of([labelled("a", Kind::Named, 1), labelled("b", Kind::Named, 2)]));
    let originals = [id(&world, "b"), id(&world, "a")];
    world.converge(&Design::of([
        Part::stack("a", [labelled("db", Kind::Named, 2)]),
        labelled("z", Kind::Named, 1),
    ]));
    assert_eq!([id(&world, "a/db"), id(&world, "z")], originals);
}

#[test]
fn what_follows_its_identity_leaves_behind_what_is_moved_below_its_old_path() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("disk"), labelled("db", Kind::Named, 1)]));
    let originals = [id(&world, "disk"), id(&world, "db")];
    let parts = [labelled("main", Kind::Named, 1), Part::stack("db", [Part::plain("disk")])];
    let plan = world.approve(&moving("disk", "db/disk", parts));
    assert!(plan.limit.destroys.is_empty());
    assert_eq!(plan.steps[0].moved_from.as_deref(), Some("db"));
    ends(&mut world, Outcome::Complete);
    assert_eq!([id(&world, "db/disk"), id(&world, "main")], originals);
}

#[test]
fn a_user_that_moves_ahead_of_what_it_uses_through_a_stack_is_still_deleted_first() {
    let design = |name: &str| {
        let app = Part { anchor: Some("tier".into()), ..labelled("app", Kind::Named, 2) };
        Design::of([Part::stack(name, [Part::stack("tier", [labelled("db", Kind::Named, 1)]), app])])
    };
    let mut world = World::default();
    world.converge(&design("old"));
    world.spoil("create", "new", Mishap::Refused);
    world.up(&design("new"));
    fails_with(&mut world, "quota");
    world.hold("delete", "new/app");
    world.delete(Options::default()).unwrap();
    world.run();
    assert!(world.object("new/tier/db").is_some());
    world.release();
    ends(&mut world, Outcome::Complete);
}

#[test]
fn a_placeholder_goes_with_its_stack_though_its_resource_is_busy() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("disk")]));
    world.spoil("create", "net", Mishap::Refused);
    let pool = Part::stack("pool", [Part::plain("disk")]).using("net");
    world.up(&moving("disk", "pool/disk", [Part::plain("net"), pool]));
    fails_with(&mut world, "quota");
    world.hold("delete", "pool/disk");
    world.up(&Design::of([Part::plain("pool")]));
    world.run();

    // Both of its versions are deleted at once, and the one that has an object holds the lock.
    world.hold("delete", "pool");
    world.delete(Options::default()).unwrap();
    world.run();
    world.release();
    world.hold("delete", "pool");
    world.run();
    world.ask(Command::Cancel { rollback: false }).unwrap();
    world.release();
    ends(&mut world, Outcome::Cancelled);
    is_deleted(&mut world);
}

#[test]
fn a_source_that_could_not_be_moved_is_not_deleted_first_for_a_gate_that_will_leave_it_out() {
    let mut world = World::default();
    let old = Part { after: vec!["net".into()], ..Part::new("a", Kind::Fragile) };
    world.converge(&Design::of([labelled("net", Kind::Named, 1), old, Part::plain("b")]));
    // The template has `a` with another type, and a condition that the new `net` makes false.
    let net = Part { zone: 1, ..labelled("net", Kind::Named, 1) };
    let gated = Part { gate: Some("net".into()), ..Part::plain("b") };
    world.up(&moving("a", "b", [net, gated]));
    fails_with(&mut world, "cannot move `a` to `b`");
    assert!(world.object("a").is_some());
}
