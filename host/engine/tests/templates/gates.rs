//! A `for_each` or `condition` that refers to resources.

use serde_json::json;
use sinter_engine::report::Outcome;

use crate::rig::{Rig, assert_says};

/// `svc` has a member for each of the zones, which a plan knows only of an `Echo`.
fn zoned(kind: &str, zones: &str) -> String {
    r#"
resources:
  net: {type: t::KIND, properties: {value: ZONES}}
  svc: {for_each: '${net.value}', type: t::Thing, properties: {value: '${each.key}', net: '${net.id}'}}
  dns: {for_each: '${svc}', type: t::Thing, properties: {to: '${each.value.id}'}}
  extra: {condition: '${contains(net.value, "c")}', type: t::Thing}
outputs:
  all: {value: '${[for s in svc : s.value]}'}
  has_extra: {value: '${can(extra.id)}'}
"#
    .replace("KIND", kind)
    .replace("ZONES", zones)
}

#[test]
fn one_run_makes_the_members_that_its_preview_could_not_know() {
    let (mut rig, template) = (Rig::new(), zoned("Thing", "[a, b]"));
    assert_eq!(rig.preview(&template), ["net Created", "svc/* Created?", "dns/* Created?", "extra Created?"]);
    assert_eq!(rig.converge(&template), json!({"all": ["a", "b"], "has_extra": false}));
    assert_eq!(
        rig.changes(),
        ["dns/a Created", "dns/b Created", "net Created", "svc/a Created", "svc/b Created"]
    );

    assert_eq!(rig.preview(&template), ["net Kept", "svc/a Kept", "svc/b Kept", "dns/a Kept", "dns/b Kept"]);
    rig.log();
    rig.converge(&template);
    assert_eq!(rig.log(), [""; 0]);
}

#[test]
fn a_preview_shows_the_members_where_it_knows_the_keys() {
    let mut rig = Rig::with(&zoned("Echo", "[a, b]"));
    assert_eq!(
        rig.preview(&zoned("Echo", "[b, c]")).join(", "),
        "net Updated, svc/b Kept, svc/c Created, dns/b Kept, dns/c Created, extra Created, dns/a Deleted, svc/a Deleted"
    );
}

#[test]
fn an_approved_run_may_delete_the_members_that_its_preview_was_unsure_of() {
    let (mut rig, template) = (Rig::with(&zoned("Thing", "[a, c]")), zoned("Thing", "[a, b]"));
    assert_eq!(
        rig.preview(&template).join(", "),
        "net Updated, svc/* Created?, svc/a Updated?, svc/c Updated?, dns/* Created?, dns/a Updated?, dns/c Updated?, extra Updated?"
    );
    rig.converge(&template);
    assert_eq!(rig.objects(), ["dns/a", "dns/b", "net", "svc/a", "svc/b"]);
}

#[test]
fn a_kill_at_any_moment_changes_nothing() {
    for moment in 0.. {
        let mut rig = Rig::with(&zoned("Thing", "[a, b]"));
        rig.send(&zoned("Thing", "[b, c]"), false);
        if !(0..moment).all(|_| rig.step()) {
            return assert!(moment > 8);
        }
        rig.kill();
        let outputs = rig.end(Outcome::Complete).outputs.values.revealed();
        assert_eq!(outputs, json!({"all": ["b", "c"], "has_extra": true}));
        let mut log = rig.log();
        log.sort();
        assert_eq!(
            log.join(", "),
            "create dns/c, create extra, create svc/c, delete dns/a, delete svc/a, update net"
        );
    }
}

#[test]
fn an_update_may_supersede_at_any_moment() {
    for moment in 0.. {
        let mut rig = Rig::with(&zoned("Thing", "[a, b]"));
        rig.send(&zoned("Thing", "[b, c]"), false);
        if !(0..moment).all(|_| rig.step()) {
            return assert!(moment > 8);
        }
        rig.send_unapproved(&zoned("Thing", "[b, d]"));
        rig.end(Outcome::Complete);
        assert_eq!(rig.objects(), ["dns/b", "dns/d", "net", "svc/b", "svc/d"]);
        assert!(!rig.log().iter().any(|call| call.ends_with("/b")));
    }
}

#[test]
fn members_stay_while_their_loop_is_undecided_and_after_a_rollback() {
    let mut rig = Rig::with(&zoned("Thing", "[a]"));
    rig.send(&zoned("Thing", "refused"), false);
    rig.end(Outcome::Failed);
    assert_eq!(rig.objects(), ["dns/a", "net", "svc/a"]);

    rig.send(&zoned("Thing", "[b, refused]"), true);
    rig.end(Outcome::RolledBack);
    assert_eq!(rig.objects(), ["dns/a", "net", "svc/a"]);
    assert!(!rig.log().iter().any(|call| call.ends_with("/a")));
}

#[test]
fn a_member_waits_only_for_the_member_that_it_uses() {
    let mut rig = Rig::new();
    rig.held = Some("svc/a");
    rig.send(&zoned("Thing", "[a, b]"), false);
    rig.run();
    assert_eq!(rig.objects(), ["dns/b", "net", "svc/b"]);
    rig.held = None;
    rig.end(Outcome::Complete);
}

#[test]
fn each_member_has_its_own_condition() {
    let template = "resources:
  n: {for_each: {a: true, b: false}, type: t::Thing, properties: {value: '${each.value}'}}
  m: {for_each: '${n}', condition: '${each.value.value}', type: t::Thing}
outputs: {on: {value: '${keys(m)}'}, off: {condition: '${n.b.value}', value: '${m.b.id}'}}";
    let mut rig = Rig::new();
    assert_eq!(rig.preview(template), ["n/a Created", "n/b Created", "m/a Created?", "m/b Created?"]);
    assert_eq!(rig.converge(template), json!({"on": ["a"], "off": null}));
}

#[test]
fn a_gate_that_is_at_fault_fails_at_its_line_and_other_branches_finish() {
    let template = |value: &str| {
        format!(
            "resources:
  net: {{type: t::Thing, properties: {{value: {value}}}}}
  svc: {{for_each: '${{net.value}}', type: t::Thing}}
  user: {{type: t::Thing, properties: {{of: '${{svc.a.id}}'}}}}
  other: {{type: t::Thing, depends_on: net}}"
        )
    };
    for (value, said) in [
        ("3", "svc: stack.yaml:3:19: resource `svc`: `for_each` must be a map or a list"),
        ("[b]", "svc: stack.yaml:4:43: resource `user`: unknown resource `svc/a`"),
    ] {
        let mut rig = Rig::new();
        rig.send(&template(value), false);
        assert_says(&rig.end(Outcome::Failed).reason.unwrap(), said);
        assert_eq!(rig.objects(), ["net", "other"]);
        assert_says(&rig.plan(&template(value)).unwrap_err(), &said["svc: ".len()..]);
    }
}

#[test]
fn slips_in_members_are_found_before_their_keys_are_known_and_said_once() {
    for keys in ["'${net.value}'", "[a, b, c]"] {
        for (properties, said) in
            [("{slip: 1}", "unknown property"), ("{x: '${db.vaule}'}", "did you mean `value`?")]
        {
            let template = format!(
                "resources:\n  net: {{type: t::Thing}}\n  svc: {{for_each: {keys}, type: t::Thing, properties: {properties}}}\n  db: {{type: t::Thing}}"
            );
            let faults = Rig::new().plan(&template).unwrap_err();
            assert_says(&faults, said);
            assert_eq!(faults.lines().count(), 1, "{faults}");
        }
    }
}

#[test]
fn members_that_are_sure_to_go_are_deleted_before_what_they_use() {
    let template = |zone: u8, keys: &str| {
        format!(
            "resources:
  net: {{type: t::Echo, replace: delete_first, properties: {{zone: {zone}, value: {keys}}}}}
  svc: {{for_each: '${{net.value}}', type: t::Thing, properties: {{zone: '${{net.id}}'}}}}"
        )
    };
    let mut rig = Rig::with(&template(1, "[a, b]"));
    rig.converge(&template(2, "[b]"));
    // The members do not depend on one another, so they go in any order.
    let mut log = rig.log().to_vec();
    log[..2].sort_unstable();
    assert_eq!(log, ["delete svc/a", "delete svc/b", "delete net", "create net", "create svc/b"]);
}

#[test]
fn a_resource_can_be_moved_into_a_loop_whose_keys_are_not_known() {
    let mut rig = Rig::with("resources: {svc: {type: t::Thing}}");
    let template = "resources:\n  net: {type: t::Thing, properties: {value: [a]}}\n  svc: {for_each: '${net.value}', type: t::Thing}\nmoved: {svc: svc/a}";
    rig.converge(template);
    rig.converge(template);
    assert_eq!(rig.log(), ["create net"]);
}

#[test]
fn a_resource_can_be_moved_into_a_loop_of_a_child_stack() {
    let mut rig = Rig::with("resources: {old: {type: t::Thing}}");
    let child = "resources: {svc: {for_each: [a], type: t::Thing}}";
    rig.converge(&format!("resources: {{app: {{type: own::Stack, properties: {{child: '{child}'}}}}}}\nmoved: {{old: app/svc/a}}"));
    assert_eq!(rig.log(), ["create app", "check-complete app"]);
}

#[test]
fn a_child_stack_has_gates_too() {
    let child = "resources: {net: {type: t::Thing, properties: {value: [a]}}, svc: {for_each: \"@{net.value}\", type: t::Thing}}";
    let rig =
        Rig::with(&format!("resources: {{app: {{type: own::Stack, properties: {{child: '{child}'}}}}}}"));
    assert_eq!(rig.objects(), ["app", "app/net", "app/svc/a"]);
}

#[test]
fn a_tree_gives_way_between_costly_expressions() {
    let template = r#"resources:
  net: {type: t::Thing, properties: {value: 15000000}}
  svc: {for_each: [a, b, c], type: t::Thing, properties: {value: '${can(format("%${net.value}z", 1))}'}}"#;
    let mut rig = Rig::new();
    rig.send(template, false);
    while rig.objects().is_empty() {
        rig.step();
    }
    assert_eq!((rig.tree.calls_under_way(), rig.tree.next_wake()), (0, Some(sinter_model::Time(1))));
    rig.end(Outcome::Complete);
    assert_eq!(rig.objects().len(), 4);
}

#[test]
fn a_delete_first_gives_way_while_it_looks_ahead_at_costly_gates() {
    let template = |zone: u8| {
        r#"resources:
  net: {type: t::Echo, replace: delete_first, properties: {zone: ZONE, value: 15000000}}
  svc: {for_each: [a, b, c], condition: '${!can(format("%${net.value}z", 1))}', type: t::Thing, properties: {zone: '${net.id}'}}"#
            .replace("ZONE", &zone.to_string())
    };
    let mut rig = Rig::with(&template(1));
    rig.send(&template(2), false);
    rig.step();
    assert_eq!((rig.tree.calls_under_way(), rig.tree.next_wake()), (0, Some(sinter_model::Time(1))));
    rig.end(Outcome::Complete);
    let mut log = rig.log().to_vec();
    log[..3].sort_unstable();
    assert_eq!(log[..4], ["delete svc/a", "delete svc/b", "delete svc/c", "delete net"]);
}

#[test]
fn a_rollback_reports_the_delete_of_a_member_that_an_earlier_run_made() {
    let mut rig = Rig::with(&zoned("Thing", "[a]"));
    let failing = zoned("Thing", "[a, b, refused]");
    rig.send(&failing, false);
    rig.end(Outcome::Failed);
    rig.send(&failing, true);
    rig.end(Outcome::RolledBack);
    assert_eq!(rig.changes(), ["dns/a Kept", "dns/b Deleted", "net Updated", "svc/a Kept", "svc/b Deleted"]);
}
