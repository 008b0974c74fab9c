//! Getting about the page: the address, the search and the keyboard.

use serde_json::{Value, json};
use sinter_harness::{Server, project};

use super::visit;
use crate::browser::Browser;
use crate::browser::key::{DOWN, ENTER, ESCAPE, RIGHT, TAB};
use crate::client::{body, converge, values};

#[test]
fn back_and_links_with_a_token_work_in_an_open_tab() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let server = project.serve("");
    converge(&server, "first", &body(values(["a"])));
    converge(&server, "second", &body(values(["b"])));
    browser.open(&server.url);
    browser.wait_for_text("#login", "needs a token");
    browser.open(&format!("{}/#token={}", server.url, Server::TOKEN));
    browser.wait_for_text("#name", "first");
    assert_eq!(browser.evaluate("location.hash"), "");

    browser.click("a[href='#stack=second']");
    browser.wait_for_text("#name", "second");
    browser.back();
    browser.wait_for_text("#name", "first");

    visit(&browser, &server, "second");
    assert_eq!(browser.evaluate("location.hash"), "#stack=second");
    browser.open(&format!("{}/#stack=", server.url));
    browser.wait_for_text("#name", "first");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

#[test]
fn the_focus_stays_while_the_list_and_the_graph_change() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let server = project.serve("");
    converge(&server, "busy", &body(values(0..2)));
    converge(&server, "idle", &body(values(0..1)));
    visit(&browser, &server, "busy");

    browser.focus("#graph");
    browser.press(&[DOWN]);
    converge(&server, "busy", &body(values(0..5)));
    browser.wait_for_count(".node.ready", 5);
    browser.press(&[' ']);
    browser.wait_for_text("#details h2", "0");

    browser.wait_for_count("#stacks a", 2);
    browser.focus("a[href='#stack=idle']");
    converge(&server, "another", &body(values(0..1)));
    converge(&server, "idle", &body(values(0..7)));
    browser.wait_for_count("#stacks a", 3);
    browser.wait_for_text("a[href='#stack=idle']", "7 resources");
    browser.press(&[ENTER]);
    browser.wait_for_text("#name", "idle");
}

#[test]
fn one_of_two_thousand_resources_is_found_by_name_or_by_keys() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let server = project.serve("");
    let resource = |index: usize| {
        let value = index.checked_sub(400).map_or("leaf".into(), |earlier| format!("${{r{earlier}.value}}"));
        (format!("r{index}"), json!({"type": "test::Value", "properties": {"value": value}}))
    };
    converge(&server, "large", &body((0..2000).map(resource).collect()));
    visit(&browser, &server, "large");
    browser.wait_for_count(".node.ready", 2000);
    browser.wait_for_text("#span", "2,000 operations");
    assert!(browser.texts(".row").len() < 50);

    browser.focus("#zoom-fit");
    browser.press(&[TAB]);
    assert!(browser.has_focus("#graph"));
    browser.press(&[DOWN, RIGHT, ' ']);
    browser.wait_for_text("#details h2", "r1");
    browser.press(&[ESCAPE]);
    browser.wait_for_text("#details h2", "Outputs");
    browser.press(&[TAB]);
    assert!(browser.has_focus("#timeline"));
    browser.press(&[DOWN; 40]);
    browser.press(&[' ']);
    assert_eq!(browser.texts("#details h2"), browser.texts("#operation-39 b"));

    browser.type_into("#find-resource", " r12");
    browser.wait_for_text("#matches", "1 of 111");
    browser.click("#previous-match");
    browser.wait_for_text("#matches", "111 of 111");
    browser.click("#next-match");
    browser.type_into("#find-resource", "\n");
    browser.wait_for_text("#matches", "2 of 111");
    browser.wait_for_text("#details h2", "r120");
    browser.type_into("#find-resource", "34 ");
    browser.wait_for_text("#details", "r834");
    browser.click(".node.chosen");
    browser.screenshot("found.png");
    browser.type_into("#find-resource", "x");
    browser.wait_for_text("#matches", "no match");

    let loaded = "performance.getEntriesByType('resource').every(it => it.name.startsWith(location.origin))";
    assert_eq!(browser.evaluate(loaded), true);
    assert_eq!(browser.errors(), [] as [Value; 0]);
}
