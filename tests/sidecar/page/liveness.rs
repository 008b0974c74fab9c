//! The page says "live" only when it is.

use serde_json::{Value, json};
use sinter_harness::rest::Match;
use sinter_harness::{Server, project, wait_until};

use super::visit;
use crate::browser::Browser;
use crate::client::{Exchange, body, converge, thing, values, with_rest};

#[test]
fn a_stopped_server_is_not_live_and_its_timers_stand_still() {
    let Some(browser) = Browser::start() else { return };
    let (_project, rest, mut server) = with_rest("");
    converge(&server, "other", &body(values(["a"])));
    let _hold = rest.hold(Match::new("POST", "/things"));
    server.put("/v1/stacks/web").json(&body(json!({"slow": thing("slow")}))).expect(202);
    visit(&browser, &server, "web");
    browser.wait_for_count(".row.running", 1);
    browser.wait_for_count("#stacks a", 2);
    let first = browser.texts(".length");
    wait_until("the timer to move", || browser.texts(".length") != first);

    server.process.pause();
    browser.wait_for_text("#link", "reconnecting");
    let after_a_redraw = || {
        browser.evaluate("dispatchEvent(new Event('resize'))");
        browser.evaluate("new Promise(wake => setTimeout(wake, 200))");
        browser.texts(".length")
    };
    assert_eq!(after_a_redraw(), after_a_redraw());
    browser.click("a[href='#stack=other']");
    browser.wait_for_text("#notice", "Loading other");

    server.process.unpause();
    browser.wait_for_text("#name", "other");
    browser.wait_for_text("#link", "live");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

/// Tabs share six connections, so a request that waits on the server would keep the seventh out.
#[test]
fn seven_tabs_follow_a_stack_and_no_request_waits() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let server = project.serve("");
    converge(&server, "web", &body(values(0..1)));
    for _ in 0..7 {
        browser.new_tab();
        visit(&browser, &server, "web");
    }
    converge(&server, "web", &body(values(0..3)));
    browser.wait_for_count(".node.ready", 3);
    let asked = browser.evaluate("performance.getEntriesByType('resource').map(it => it.name).join()");
    let asked = asked.as_str().unwrap();
    assert!(asked.contains("/events?") && !asked.contains("wait=") && !asked.contains("watch"), "{asked}");
}

#[test]
fn a_token_that_is_no_longer_valid_leaves_only_the_form() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let tokens =
        |secret: &str| format!("[[token]]\nname = 'page'\nsecret = '{secret}'\naccess = 'read-only'");
    let old = format!("old-{}", Server::TOKEN);
    project.write("tokens.toml", tokens(&old));
    let mut server = project.serve("--tokens tokens.toml");
    converge(&server, "payroll", &body(values(["a"])));
    browser.open(&format!("{}/#token={old}", server.url));
    browser.wait_for_text("#name", "payroll");

    project.write("tokens.toml", tokens(&format!("new-{}", Server::TOKEN)));
    server.restart();
    browser.wait_for_text("#login", "not valid");
    let shown = browser.texts("body").concat();
    assert!(!shown.contains("payroll") && !shown.contains("live"), "{shown}");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

#[test]
fn a_stack_stays_in_view_when_its_events_are_dropped() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let server = project.serve("--keep-events 100");
    converge(&server, "web", &body(values(0..1)));
    visit(&browser, &server, "web");
    browser.evaluate(
        "new MutationObserver(() => window.vanished ||= document.getElementById('stack').hidden)
            .observe(document.getElementById('stack'), {attributes: true})",
    );
    converge(&server, "web", &body(values(0..500)));
    browser.wait_for_text("#counts", "500 ready");
    browser.wait_for_text("#span", "earlier events are no longer kept");
    assert_ne!(browser.evaluate("window.vanished"), true);
}
