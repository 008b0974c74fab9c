//! `moved` for a whole loop.

use sinter_engine::report::Outcome;

use crate::rig::{Rig, assert_says};

const OLD: &str = "resources: {db: {for_each: [a, b], type: t::Thing}}";
const NEW: &str = "resources: {store: {for_each: [a, b], type: t::Thing}}\nmoved: {db: store}";

#[test]
fn a_loop_is_renamed_with_all_its_members() {
    let mut rig = Rig::with(OLD);
    assert_eq!(rig.preview(NEW), ["store/a Kept", "store/b Kept"]);
    rig.converge(NEW);
    rig.converge(NEW);
    assert_eq!(rig.log(), [""; 0]);
}

#[test]
fn so_is_one_whose_keys_only_the_run_can_tell() {
    let mut rig = Rig::with(OLD);
    rig.converge(
        "resources:
  net: {type: t::Thing, properties: {value: [a]}}
  store: {for_each: '${net.value}', type: t::Thing}
moved: {db: store}",
    );
    assert_eq!(rig.log(), ["create net", "delete store/b"]);
}

#[test]
fn a_key_can_change_along_with_the_name() {
    for moved in ["{db/b: store/c, db: store}", "{db: store, store/b: store/c}"] {
        let mut rig = Rig::with(OLD);
        rig.converge(&format!("resources: {{store: {{for_each: [a, c], type: t::Thing}}}}\nmoved: {moved}"));
        assert_eq!(rig.log(), [""; 0], "{moved}");
    }
}

#[test]
fn a_loop_moves_into_a_child_stack_and_out_again() {
    let mut rig = Rig::with(OLD);
    rig.converge(&format!(
        "resources: {{app: {{type: own::Stack, properties: {{child: '{OLD}'}}}}}}\nmoved: {{db: app/db}}"
    ));
    rig.converge(&format!("{OLD}\nmoved: {{app/db: db}}"));
    assert_eq!(rig.log(), ["create app", "check-complete app", "delete app"]);
}

#[test]
fn an_entry_that_stays_leaves_a_new_loop_of_the_old_name_alone() {
    let mut rig = Rig::with(OLD);
    rig.converge(NEW);
    let both = NEW.replace("{store: {", "{db: {for_each: [c], type: t::Thing}, store: {");
    rig.converge(&both);
    rig.converge(&both);
    assert_eq!(rig.log(), ["create db/c"]);
    assert_says(&rig.plan(NEW).err().unwrap(), "cannot move `db/c` to `store`");
}

#[test]
fn a_rollback_takes_the_members_back() {
    let mut rig = Rig::with(OLD);
    rig.send(
        &NEW.replace("{store: {", "{bad: {type: t::Thing, properties: {value: refused}}, store: {"),
        true,
    );
    rig.end(Outcome::RolledBack);
    assert_eq!(rig.log(), ["create bad"]);
    assert_eq!(rig.preview(OLD), ["db/a Kept", "db/b Kept"]);
}
