//! `--only` and `--exclude`.

use std::sync::Arc;

use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Options, Selection};
use sinter_simulation::{Design, Kind, Mishap, Part, World};

use crate::{ends, id, labelled, with_rollback};

fn only(path: &str) -> Selection {
    Selection { only: [path.into()].into(), ..Selection::default() }
}

fn exclude(path: &str) -> Selection {
    Selection { exclude: [path.into()].into(), ..Selection::default() }
}

fn converge(world: &mut World, design: &Design, selection: &Selection) {
    world.up_within(design, selection, Options::default()).unwrap();
    ends(world, Outcome::Complete);
}

fn recorded(world: &World) -> String {
    let inventory = world.host.tree.inventory();
    let mut paths: Vec<Arc<str>> = inventory.resources().map(|row| inventory.path(row.id)).collect();
    paths.sort();
    paths.join(" ")
}

fn refusal(world: &mut World, design: &Design, selection: &Selection) -> String {
    world.preview_within(design, selection).unwrap_err().to_string()
}

fn site() -> Design {
    let members = [Part::plain("disk"), Part::plain("vm").using("disk"), Part::plain("spare")];
    let pool = Part::stack("pool", members).using("net");
    Design::of([Part::plain("net"), pool, Part::plain("dns").using("pool"), Part::plain("logs")])
}

#[test]
fn only_brings_in_what_a_member_needs_survives_a_restart_and_a_full_run_finishes() {
    let mut world = World::default();
    assert_eq!(
        world.preview_within(&site(), &only("pool/vm")).unwrap().needed,
        ["net".into(), "pool/disk".into()]
    );
    world.hold("create", "pool/disk");
    world.up_within(&site(), &only("pool/vm"), Options::default()).unwrap();
    world.run();
    world.release();
    world.restart();
    ends(&mut world, Outcome::Complete);
    assert_eq!(recorded(&world), "net pool pool/disk pool/vm");
    assert!(world.host.tree.head().partial);

    world.converge(&site());
    assert!(!world.host.tree.head().partial);
    assert_eq!(world.cloud.made(), 7);
}

#[test]
fn exclude_takes_what_depends_on_it_along() {
    let mut world = World::default();
    converge(&mut world, &site(), &exclude("pool/disk"));
    assert_eq!(recorded(&world), "logs net pool pool/spare");
    let both = Selection { exclude: exclude("net").exclude, ..only("dns") };
    assert!(refusal(&mut world, &site(), &both).contains("--only dns: it needs `pool`"));
}

#[test]
fn a_selection_that_leaves_nothing_out_is_a_full_run() {
    let mut world = World::default();
    converge(&mut world, &Design::of([Part::plain("net"), Part::plain("vm").using("net")]), &only("vm"));
    assert!(!world.host.tree.head().partial);
}

#[test]
fn a_path_that_names_nothing_is_refused() {
    let mut world = World::default();
    assert!(refusal(&mut world, &site(), &exclude("pool/dsk")).contains("did you mean `pool/disk`"));
    assert!(refusal(&mut world, &site(), &only("net/x")).contains("there is no such resource"));
}

#[test]
fn a_resource_that_has_left_the_template_is_deleted_only_if_it_is_selected() {
    let mut world = World::default();
    world.converge(&Design::of(["a", "b", "c", "l/0", "l/1"].map(Part::plain)));
    let design = Design::of([Part::plain("a")]);
    converge(&mut world, &design, &only("b"));
    converge(&mut world, &design, &only("l/1"));
    assert_eq!(recorded(&world), "a c l/0");
}

#[test]
fn an_old_object_stays_for_as_long_as_what_is_left_out_uses_it() {
    let design = |zone, delete_first| {
        Design::of([Part { zone, delete_first, ..Part::plain("net") }, Part::plain("vm").using("net")])
    };
    let mut world = World::default();
    world.converge(&design(0, false));
    let old = id(&world, "net");
    assert!(refusal(&mut world, &design(1, true), &only("net")).contains("it must be deleted first"));
    converge(&mut world, &design(1, false), &only("net"));
    assert!(id(&world, "net") != old && world.cloud.object(&old).is_some());
    world.converge(&design(1, false));
    assert!(world.cloud.object(&old).is_none());
}

#[test]
fn a_stack_is_not_replaced_for_the_sake_of_one_member() {
    let (mut world, mut design) = (World::default(), site());
    world.converge(&design);
    design.parts[1].zone = 1;
    assert!(refusal(&mut world, &design, &only("pool/vm")).contains("it is replaced with all that it holds"));
}

#[test]
fn the_old_name_of_a_renamed_resource_cannot_be_selected_for_deletion() {
    let mut world = World::default();
    world.converge(&Design::of([labelled("db", Kind::Named, 1), Part::plain("app")]));
    let (original, renamed) =
        (id(&world, "db"), Design::of([labelled("main", Kind::Named, 1), Part::plain("app")]));
    assert!(refusal(&mut world, &renamed, &only("db")).contains("it is moved to `main`"));
    converge(&mut world, &renamed, &only("main"));
    assert_eq!(id(&world, "main"), original);
}

#[test]
fn a_limited_run_rolls_back_but_nothing_rolls_back_over_one_that_completed() {
    let mut world = World::default();
    world.spoil("create", "pool/vm", Mishap::Refused);
    world.up_within(&site(), &only("pool/vm"), with_rollback()).unwrap();
    ends(&mut world, Outcome::RolledBack);
    assert_eq!(recorded(&world), "");

    converge(&mut world, &site(), &only("net"));
    world.spoil("create", "logs", Mishap::Refused);
    world.up_with(&site(), with_rollback());
    ends(&mut world, Outcome::Failed);
    assert!(world.ask(Command::Cancel { rollback: true }).is_err());
    assert!(world.object("net").is_some());
}

#[test]
fn a_selection_that_names_every_member_shows_the_deletes_of_the_full_run_that_it_is() {
    let design = |members: &[&str]| {
        let pool = Part::stack("pool", members.iter().copied().map(Part::plain));
        Design::of([pool, Part::stack("app", [Part::plain("vm")]).using("pool")])
    };
    let mut world = World::default();
    world.converge(&design(&["spare", "disk"]));
    let plan = world.preview_within(&design(&["disk"]), &only("app/vm")).unwrap();
    assert_eq!(plan.limit.destroys, ["pool/spare".into()].into());
    converge(&mut world, &design(&["disk"]), &only("app/vm"));
    assert_eq!(recorded(&world), "app app/vm pool pool/disk");
}

#[test]
fn an_approved_run_cleans_up_after_a_replacement_whose_resource_it_spares() {
    let design = |zone| Design::of([Part { zone, ..Part::plain("net") }]);
    let mut world = World::default();
    world.converge(&design(0));
    world.spoil("delete", "net", Mishap::Refused);
    world.up(&Design::of(design(1).parts.into_iter().chain([Part::plain("vm").using("net")])));
    ends(&mut world, Outcome::Failed);

    let (rest, selection) = (Design::of([Part::plain("vm")]), exclude("vm"));
    let plan = world.preview_within(&rest, &selection).unwrap();
    assert_eq!(plan.steps[0].notes, ["objects that an earlier run replaced are cleaned up"]);
    world.up_within(&rest, &selection, Options { limit: Some(plan.limit), ..Options::default() }).unwrap();
    ends(&mut world, Outcome::Complete);
    assert_eq!((recorded(&world), world.cloud.managed().count()), ("net vm".into(), 2));
}
