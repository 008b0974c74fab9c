//! What the page says of a stack is true, and it says what it leaves out.

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};
use sinter_harness::{project, wait_until};

use super::visit;
use crate::browser::Browser;
use crate::client::{Exchange, body, converge, outcome, text, thing, values, with_rest};

/// Each depends on the one before.
fn chain(colour: &str) -> Value {
    let link = |index: usize| {
        let mut link = thing(&format!("r{index}"));
        link["properties"]["body"]["colour"] = json!(colour);
        link["depends_on"] = index.checked_sub(1).map(|before| format!("r{before}")).into_iter().collect();
        (format!("r{index}"), link)
    };
    body((0..5).map(link).collect())
}

#[test]
fn what_an_update_has_not_reached_does_not_count_as_ready() {
    let Some(browser) = Browser::start() else { return };
    let (_project, rest, server) = with_rest("");
    converge(&server, "web", &chain("red"));
    visit(&browser, &server, "web");
    browser.wait_for_text("#counts", "5 ready");

    let hold = rest.hold(Match::new("PUT", "/things").with("name", "r1"));
    rest.inject(Match::new("PUT", "/things").with("name", "r2"), Fault::Refuse(403, "no".into()), 1);
    server.put("/v1/stacks/web").json(&chain("blue")).expect(202);
    wait_until("the counts", || browser.texts("#counts > span") == ["1 ready", "1 running", "3 waiting"]);
    hold.release();
    wait_until("the counts", || browser.texts("#counts > span") == ["2 ready", "1 failed", "2 not reached"]);
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

#[test]
fn a_cancelled_run_keeps_its_operations_and_their_durations() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let server = project.serve("");
    let template = body(json!({
        "slow": {"type": "test::Resource", "properties": {"delay": "1h"}},
        "quick": {"type": "test::Resource", "properties": {"delay": "1s"}},
        "last": {"type": "test::Resource", "depends_on": ["slow"]},
    }));
    server.put("/v1/stacks/web").json(&template).expect(202);
    visit(&browser, &server, "web");
    browser.wait_for_count(".row.complete", 1);
    browser.wait_for_text("#traversal", "3 resources");
    browser.wait_for_text("#stacks a", "running · 3 resources");

    outcome(&server, &server.post("/v1/stacks/web/cancel").json(&json!({})).expect(202));
    browser.wait_for_count(".row.abandoned", 1);
    let seen = browser.texts(".row");
    assert!(seen.len() == 2 && !seen.concat().contains(" ms"), "each took a second or more: {seen:?}");
    browser.reload();
    browser.wait_for_count(".row.abandoned", 1);
    assert_eq!(browser.texts(".row"), seen);
}

#[test]
fn a_stack_says_when_it_is_suspended_or_being_deleted() {
    let Some(browser) = Browser::start() else { return };
    let (_project, rest, server) = with_rest("");
    converge(&server, "web", &body(json!({"machine": {"type": "test::Resource"}, "disk": thing("disk")})));
    visit(&browser, &server, "web");
    outcome(&server, &server.post("/v1/stacks/web/actions/suspend").json(&json!({})).expect(202));
    browser.wait_for_text("#outcome", "suspended");
    browser.wait_for_text("#stacks a", "suspended");

    let hold = rest.hold(Match::new("DELETE", "/things"));
    server.delete("/v1/stacks/web").expect(202);
    browser.wait_for_text("#outcome", "being deleted");
    browser.wait_for_text("#stacks a", "being deleted");
    hold.release();
    browser.wait_for_text("#notice", "no stack named web");
}

#[test]
fn a_broken_output_a_leftover_and_many_properties_are_shown() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let server = project.serve("");
    let template = |value: u32| {
        let keys = |count| (0..count).map(|it| (format!("key{it}"), json!(it))).collect::<Value>();
        json!({"template": json!({
            "resources": {
                "disk": {"type": "test::Resource", "properties": {"value": value, "replace": true, "fail_on": "delete"}},
                "many": {"type": "test::None", "properties": keys(700)},
                "more": {"type": "test::None", "properties": keys(2100)},
                "long": {"type": "test::Value", "properties": {"value": "x".repeat(4100)}},
            },
            "outputs": {"broken": {"value": "${disk.value.missing}"}},
        }).to_string()})
    };
    converge(&server, "web", &template(1));
    visit(&browser, &server, "web");
    browser.wait_for_text("#details", "output broken could not be evaluated");
    for (name, shown) in [("many", "key699"), ("more", "100 more keys"), ("long", "100 more characters")] {
        browser.click(&format!("[data-name={name}]"));
        browser.wait_for_text("#details", shown);
    }

    let old = server.get("/v1/stacks/web/resources").expect(200)["resources"][0]["id"].take();
    outcome(&server, &server.put("/v1/stacks/web").json(&template(2)).expect(202));
    browser.wait_for_count(".node.failed", 1);
    browser.click("[data-name=disk]");
    browser.wait_for_text("#details", &format!("left to delete\n{}", text(&old)));
}

#[test]
fn a_failure_among_more_resources_than_are_drawn_is_counted_and_drawn() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let server = project.serve("");
    let mut resources = values(0..10_499);
    resources["zz"] = json!({"type": "test::Resource", "properties": {"fail_on": "create"}});
    outcome(&server, &server.put("/v1/stacks/huge").json(&body(resources)).expect(202));
    visit(&browser, &server, "huge");
    assert_eq!(browser.texts("#counts > span"), ["10,499 ready", "1 failed"]);
    browser.wait_for_count("#progress .failed, .node.failed", 2);
    browser.wait_for_text("#graph-note", "499 not drawn");
}

#[test]
fn a_stack_that_waits_for_its_next_try_says_so_and_shows_no_running_clock() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let server = project.serve("--repair *=1h");
    let failing = body(json!({"a": {"type": "test::Resource", "properties": {"fail_on": "create"}}}));
    server.put("/v1/stacks/web").json(&failing).expect(202);
    visit(&browser, &server, "web");
    browser.wait_for_text("#traversal", "next try");
    wait_until("the clock to stand still", || {
        let before = browser.texts("#span");
        browser.evaluate("new Promise(wake => setTimeout(wake, 600))");
        browser.texts("#span") == before
    });
}
