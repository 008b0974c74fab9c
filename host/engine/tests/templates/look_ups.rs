//! The `data` section.

use serde_json::json;
use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Options};
use sinter_model::Value;
use sinter_model::id::StackId;

use crate::rig::{Rig, assert_says};

const READER: &str = "
data:
  net: {type: t::Thing, properties: {name: shared}}
resources:
  app: {type: t::Thing, properties: {value: '${data.net.value}'}}
outputs: {id: {value: '${data.net.id}'}, value: {value: '${app.value}'}}";

/// Someone else makes the object, or changes it.
fn share(rig: &Rig, value: &str) {
    let properties = Value::map([("name", "shared".into()), ("value", value.into())]);
    rig.cloud.0.lock().unwrap().all.insert("theirs".into(), ("theirs".into(), properties));
}

#[test]
fn a_look_up_is_made_once_and_is_never_a_create_or_a_delete() {
    let mut rig = Rig::new();
    share(&rig, "one");
    assert_eq!(rig.converge(READER), json!({"id": "theirs", "value": "one"}));
    assert_eq!(rig.log(), ["look-up data.net", "create app"]);
    assert_eq!(rig.changes(), ["app Created", "data.net Kept"]);

    share(&rig, "two");
    assert_eq!(rig.preview(READER), ["data.net Kept", "app Updated"]);
    assert_eq!(rig.preview("resources: {}"), ["app Deleted"]);
    rig.submit(Command::Delete { options: Options::default() }.into());
    rig.end(Outcome::Complete);
    assert_eq!((rig.changes(), rig.objects()), (vec!["app Deleted".into()], vec!["theirs".into()]));
}

#[test]
fn the_run_has_the_value_that_its_preview_showed() {
    let mut rig = Rig::new();
    share(&rig, "one");
    rig.send(READER, false);
    share(&rig, "two");
    assert_eq!(rig.end(Outcome::Complete).outputs.values.get("value"), Some("one".into()));
}

#[test]
fn one_that_finds_nothing_rejects_the_request() {
    assert_eq!(Rig::new().plan(READER).unwrap_err(), "stack.yaml:3:3: resource `data.net`: nothing matches");
}

#[test]
fn one_that_depends_on_a_change_waits_for_the_run_and_can_feed_a_loop() {
    let template = |zones: &str| {
        format!(
            "data:
  net: {{type: t::Thing, depends_on: net, properties: {{name: own}}}}
resources:
  net: {{type: t::Thing, properties: {{name: own, value: {zones}}}}}
  svc: {{for_each: '${{data.net.value}}', type: t::Thing, properties: {{net: '${{data.net.id}}'}}}}"
        )
    };
    for moment in 0.. {
        let mut rig = Rig::new();
        assert_eq!(rig.preview(&template("[a]")), ["data.net Kept?", "net Created", "svc/* Created?"]);
        rig.send(&template("[a]"), false);
        if !(0..moment).all(|_| rig.step()) {
            return assert!(moment > 3);
        }
        rig.kill();
        rig.end(Outcome::Complete);
        assert_eq!(rig.preview(&template("[a]")), ["data.net Kept", "net Kept", "svc/a Kept"]);
        rig.converge(&template("[b]"));
        assert_eq!(rig.objects(), ["net", "svc/b"]);
        rig.converge("resources: {}");
        assert_eq!((rig.objects().len(), rig.tree.inventory().resources().count()), (0, 0));
    }
}

#[test]
fn a_stack_is_known_to_read_another_until_it_stops() {
    let mut rig = Rig::with(
        "data: {others: {for_each: [dns, net], type: own::Outputs, properties: {stack: '${each.key}'}}}",
    );
    assert_eq!(rig.tree.head().reads, ["dns".into(), "net".into()]);
    rig.converge("data: {others: {type: t::Thing, properties: {stack: net}}}");
    assert!(rig.tree.head().reads.is_empty());
}

#[test]
fn a_third_partys_child_stack_cannot_read_other_stacks() {
    let child = "data: {net: {type: own::Outputs, properties: {stack: net}}}";
    let template =
        |kind| format!("resources: {{app: {{type: {kind}::Stack, properties: {{child: '{child}'}}}}}}");
    assert_eq!(Rig::with(&template("own")).tree.head().reads, ["net".into()]);

    let mut rig = Rig::new();
    rig.send(&template("third"), false);
    assert_says(&rig.end(Outcome::Failed).reason.unwrap(), "may not read other stacks");
    assert!(!rig.log().contains(&"look-up app/data.net".to_owned()));
}

const ZONED: &str = "
data:
  net: {type: t::Thing, properties: {name: shared}}
resources:
  db: {for_each: '${[data.net.value]}', type: t::Thing}";

fn repair(rig: &mut Rig, gone: &str) {
    let version = rig.tree.inventory().find(StackId::ROOT, gone).unwrap().current.unwrap();
    rig.cloud.0.lock().unwrap().all.retain(|_, (path, _)| path != gone);
    rig.submit(Command::Repair { observed: vec![(version, None)], options: Options::default() }.into());
    rig.end(Outcome::Complete);
}

#[test]
fn a_rollback_and_a_repair_take_what_was_found_for_their_desired_state() {
    let mut rig = Rig::new();
    share(&rig, "a");
    rig.converge(ZONED);
    share(&rig, "b");
    repair(&mut rig, "db/a");
    assert_eq!(rig.objects(), ["db/a", "theirs"]);

    let failing = format!("{ZONED}\n  bad: {{type: t::Thing, properties: {{value: refused}}}}");
    rig.send(&failing, false);
    rig.end(Outcome::Failed);
    share(&rig, "c");
    rig.send(&failing, true);
    rig.step();
    rig.kill();
    rig.end(Outcome::RolledBack);
    assert_eq!(rig.objects(), ["db/a", "theirs"]);

    rig.converge(ZONED);
    assert_eq!(rig.objects(), ["db/c", "theirs"]);
}

#[test]
fn a_repair_takes_nothing_that_was_found_for_another_desired_state() {
    let mut rig = Rig::new();
    share(&rig, "a");
    rig.converge(ZONED);
    rig.send_unapproved(ZONED);
    rig.submit(Command::Cancel { rollback: false }.into());
    rig.end(Outcome::Cancelled);
    rig.log();
    repair(&mut rig, "db/a");
    assert_eq!(rig.log(), ["look-up data.net", "create db/a"]);
}

#[test]
fn a_repair_looks_again_for_what_it_has_made_again() {
    let found = "type: t::Thing, properties: {name: own}";
    for reader in [
        format!("}}\ndata: {{it: {{{found}, depends_on: net}}}}"),
        format!(
            ", app: {{type: own::Stack, depends_on: net, properties: {{child: 'data: {{it: {{{found}}}}}'}}}}}}"
        ),
    ] {
        let mut rig = Rig::with(&format!("resources: {{other: {{type: t::Thing}}, net: {{{found}}}{reader}"));
        for (gone, looks) in [("other", false), ("net", true)] {
            repair(&mut rig, gone);
            assert_eq!(rig.log().iter().any(|call| call.starts_with("look-up")), looks, "{gone} of {reader}");
        }
    }
}
