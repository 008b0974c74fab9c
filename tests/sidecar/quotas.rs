//! Tenants' quotas, and their turns at a provider that they share.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};
use sinter_harness::wait_until;

use crate::client::{Exchange, body, delete, metrics, outcome, text, thing, thing_of, values};
use crate::site::Site;

const LIMITS: &str = "# The limits of acme.";

fn with_quotas(limits: &str) -> Site {
    Site::with(|config| config.replace(LIMITS, &format!("limits = {{ {limits} }}")))
}

#[track_caller]
fn refused(request: RequestBuilder, reason: &str) {
    let problem = request.expect(422);
    assert!(text(&problem["detail"]).contains(reason), "{problem}");
}

fn things(provider: &str, stack: &str, count: usize) -> Value {
    body((0..count).map(|n| (format!("r{n}"), thing_of(provider, &format!("{stack} {n}")))).collect())
}

#[test]
fn of_many_new_stacks_at_once_only_the_quota_is_accepted() {
    let site = with_quotas("stacks = 3");
    site.converge("globex-web", &body(values(["a"])));
    let answers: Vec<Value> = std::thread::scope(|scope| {
        let put = |n| site.put(&format!("acme-{n}"), &body(values(["a"])));
        let sent: Vec<_> =
            (0..12).map(put).map(|put| scope.spawn(|| put.send().unwrap().json().unwrap())).collect();
        sent.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let (accepted, refusals): (Vec<_>, Vec<_>) = answers.iter().partition(|it| it["outcome"] == "accepted");
    assert_eq!(accepted.len(), 3, "{answers:?}");
    let reason = "the quota of tenant `acme` is 3 stacks, and it has 3";
    assert!(refusals.iter().all(|problem| text(&problem["detail"]).contains(reason)), "{refusals:?}");
    refused(site.request("acme", Method::POST, "/v1/stacks/acme/runs"), reason);
    assert!(
        metrics(&site.server).contains(r#"sinter_quota_refusals_total{tenant="acme",quota="stacks"} 10"#)
    );

    site.converge(text(&accepted[0]["stack"]), &body(values(["a", "b"])));
    delete(&site.server, text(&accepted[1]["stack"]));
    site.converge("acme", &body(values(["a"])));
}

#[test]
fn resources_count_from_their_acceptance_in_every_stack_and_by_every_way_in() {
    let site = with_quotas("resources = 10");
    let hold = site.acme.hold(Match::new("POST", "/things"));
    let group = json!({"type": "stack::Group", "depends_on": ["first"],
        "properties": {"count": 4, "resource_def": {"type": "test::None"}}});
    let slow = site.put("acme-slow", &body(json!({"first": thing("first"), "group": group}))).expect(202);
    hold.wait_for(1);
    refused(site.put("acme-web", &body(values(0..5))), "room for 4 resources, and it would have 5");
    hold.release();
    outcome(&site.server, &slow);

    let template = json!({"resources": {
        "id": {"type": "random::Id"},
        "many": {"type": "test::None", "for_each": "${[for n in range(9) : \"${substr(id.value, 0, 0)}n${n}\"]}"},
    }});
    let late = site.put("acme-web", &json!({"template": template.to_string()})).expect(202);
    let failed = outcome(&site.server, &late);
    assert!(text(&failed["reason"]).contains("room for 4 resources, and it would have 10"), "{failed}");
    site.converge("acme-web", &body(values(0..2)));

    let post = |path: &str, body: Value| site.request("acme", Method::POST, path).json(&body);
    let run = post("/v1/stacks/acme-program/runs", json!({})).expect(201);
    let path = format!("/v1/runs/{}/resources", text(&run["id"]));
    let register = |name: &str| post(&path, json!({"name": name, "type": "test::None"}));
    register("a").expect(200);
    register("b").expect(200);
    refused(register("c"), "room for 2 resources, and it would have 3");

    let mut import = body(json!({"a": thing("found")}));
    import["resource"] = "a".into();
    import["id"] = format!("/things/{}", site.acme.insert("/things", json!({"name": "found"}))).into();
    refused(post("/v1/stacks/acme-imported/import", import), "room for 0 resources");
}

#[test]
fn a_stack_keeps_the_room_that_a_repair_or_a_rollback_could_fill() {
    let site = with_quotas("resources = 10");
    let cancel = |rollback: bool| {
        site.server.post("/v1/stacks/acme-idle/cancel").json(&json!({"rollback": rollback})).expect(202)
    };
    let hold = site.acme.hold(Match::new("POST", "/things"));
    let group = json!({"type": "stack::Group", "depends_on": ["first"],
        "properties": {"count": 4, "resource_def": {"type": "test::None"}}});
    site.put("acme-idle", &body(json!({"first": thing("first"), "group": group}))).expect(202);
    hold.wait_for(1);
    let cancelled = cancel(false);
    hold.release();
    assert_eq!(outcome(&site.server, &cancelled)["outcome"], "cancelled");
    refused(site.put("acme-web", &body(values(0..5))), "room for 4 resources");
    outcome(&site.server, &cancel(true));
    site.converge("acme-web", &body(values(0..10)));
    delete(&site.server, "acme-web");

    let mut resources = values(0..7);
    resources["last"] = thing("last");
    site.converge("acme-idle", &body(resources));
    site.acme.inject(Match::new("DELETE", "/things"), Fault::Refuse(400, "no".into()), usize::MAX);
    let deleted = site.server.delete("/v1/stacks/acme-idle").expect(202);
    assert_eq!(outcome(&site.server, &deleted)["outcome"], "failed");
    refused(site.put("acme-web", &body(values(0..3))), "room for 2 resources");
}

#[test]
fn a_tenant_over_a_lowered_quota_can_keep_and_shed_but_not_grow() {
    let site = with_quotas("resources = 10");
    site.converge("acme-web", &body(values(0..8)));
    site.reconfigure("resources = 10", "resources = 2");
    site.converge("acme-web", &body(values(0..8)));
    site.converge("acme-web", &body(values(0..6)));
    refused(site.put("acme-web", &body(values(0..7))), "`limits.resources` is 2");
    delete(&site.server, "acme-web");
}

#[test]
fn all_of_a_tenants_stacks_together_make_no_more_calls_than_its_quota() {
    let site = with_quotas("parallel = 3");
    let hold = site.acme.hold(Match::new("POST", "/things"));
    let stacks = ["acme-a", "acme-b", "acme-c"];
    let accepted = stacks.map(|stack| site.put(stack, &things("api", stack, 5)).expect(202));
    hold.wait_for(3);
    wait_until("the other calls to queue", || metrics(&site.server).contains("sinter_effects_under_way 9\n"));
    site.converge("globex-web", &things("api", "web", 5));
    assert_eq!(hold.held(), 3);
    hold.release();
    accepted.iter().for_each(|it| assert_eq!(outcome(&site.server, it)["outcome"], "complete"));
    assert_eq!(site.acme.made(), 15);
}

#[test]
fn behind_a_neighbours_thousand_queued_calls_one_resource_waits_for_a_few() {
    let site =
        Site::with(|it| it.replace("# The limits of common.", "limits = { parallel = 10, call = '1h' }"));
    let creates = Match::new("POST", "/things");
    let hold = site.shared.hold(creates.clone());
    for stack in (0..101).map(|n| format!("acme-{n}")) {
        site.put(&stack, &things("shared", &stack, 10)).expect(202);
    }
    let under_way =
        |count: usize| metrics(&site.server).contains(&format!("sinter_effects_under_way {count}\n"));
    wait_until("the neighbour's calls to queue", || under_way(1010));
    let single = site.put("globex-web", &things("shared", "single", 1)).expect(202);
    wait_until("the single call to queue", || under_way(1011));
    hold.wait_for(10);

    // Only the ten that run are answered, so only ten more can start.
    let next = site.shared.hold(creates.clone());
    hold.release();
    next.wait_for(10);
    assert!(site.shared.names("/things").contains(&"single 0".into()));
    assert_eq!(site.shared.count(&creates), 20);
    next.release();
    assert_eq!(outcome(&site.server, &single)["outcome"], "complete");
}
