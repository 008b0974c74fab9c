//! A resource is renamed with no `moved`, and its object's identity stays the same.

use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Limit, Options};

use crate::rig::{Rig, assert_says, desired};

fn template(name: &str) -> String {
    "resources:
  NAME: {type: t::Named, properties: {value: main}}
  table: {type: t::Thing, properties: {zone: '${NAME.value}'}}"
        .replace("NAME", name)
}

#[test]
fn the_object_is_moved_and_what_lives_in_it_is_kept_even_after_a_failed_run() {
    for fails_first in [false, true] {
        let (mut rig, renamed) = (Rig::with(&template("db")), template("database"));
        if fails_first {
            let options = Options { limit: Some(Limit::default()), ..Options::default() };
            rig.submit(Command::Up { desired: desired(&renamed), replace: Vec::new(), options }.into());
            rig.end(Outcome::Failed);
        }
        assert_eq!(rig.preview(&renamed), ["database Kept", "table Kept"]);
        assert_eq!(rig.plan(&renamed).unwrap().steps[0].moved_from.as_deref(), Some("db"));
        rig.converge(&renamed);
        assert!(rig.log().is_empty());
    }
}

#[test]
fn an_identity_that_hangs_on_a_renamed_resource_is_followed_too() {
    let template = "resources:
  NAME1: {type: t::Named, properties: {value: main}}
  NAME2: {type: t::Named, properties: {value: '${NAME1.id}'}}
  NAME3: {type: t::Named, properties: {value: '${NAME2.id}'}}";
    let mut rig = Rig::with(&template.replace("NAME", "a"));
    assert_eq!(rig.preview(&template.replace("NAME", "b")), ["b1 Kept", "b2 Kept", "b3 Kept"]);
    rig.converge(&template.replace("NAME", "b"));
    assert!(rig.log().is_empty());
}

#[test]
fn more_protected_resources_than_a_rejection_lists_are_renamed_at_once() {
    let template = "resources:
  NAME: {type: t::Named, for_each: '${range(300)}', protect: true, properties: {value: '${each.key}'}}";
    let mut rig = Rig::with(&template.replace("NAME", "a"));
    rig.converge(&template.replace("NAME", "b"));
    assert!(rig.log().is_empty());
}

#[test]
fn a_slip_in_the_key_that_a_resource_is_moved_to_does_not_delete_it() {
    let before = "resources: {db: {type: t::Thing}}";
    let after = "moved: {db: dbs/mian}\nresources: {dbs: {type: t::Thing, for_each: [main]}}";
    let refusal = Rig::with(before).plan(after).unwrap_err();
    assert_says(
        &refusal,
        "`db` is moved to `dbs/mian`, which the template does not have; did you mean `dbs/main`?",
    );

    let inside = "moved: {db: plain/db}\nresources: {plain: {type: t::Thing}}";
    assert_says(&Rig::with(before).plan(inside).unwrap_err(), "`db` is moved to `plain/db`");

    let late = "moved: {db: dbs/mian}
resources:
  key: {type: t::Thing, properties: {value: main}}
  dbs: {type: t::Thing, for_each: ['${key.value}']}";
    let mut rig = Rig::with(before);
    rig.send(late, false);
    assert_says(&rig.end(Outcome::Failed).reason.unwrap(), "`db` was moved to `dbs/mian`");
    assert_eq!(rig.log(), ["create key", "create dbs/main"]);
}

#[test]
fn a_resource_may_be_moved_to_one_that_its_condition_leaves_out() {
    let mut rig = Rig::with("resources: {db: {type: t::Thing}}");
    assert_eq!(
        rig.preview("moved: {db: main}\nresources: {main: {type: t::Thing, condition: false}}"),
        ["main Deleted"]
    );
}
