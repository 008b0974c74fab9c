//! The live page, in a real browser.

mod counts;
mod finding;
mod liveness;
mod phone;
mod proxy;

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};
use sinter_harness::{Server, project};

use crate::browser::Browser;
use crate::client::{Exchange, body, converge, outcome, thing, values, with_rest};

const SHOP: &str = "
resources:
  network: {type: test::Resource, properties: {delay: 400ms}}
  password: {type: random::Password, properties: {length: 24}}
  database: {type: test::Resource, depends_on: [network], properties: {delay: 900ms, value: '${password.value}'}}
  cache: {type: test::Resource, depends_on: [network], properties: {delay: 500ms}}
  bucket: {type: api::Resource, depends_on: [network], properties: {path: /buckets, body: {name: images}}}
  backups: {type: test::Resource, depends_on: [database, bucket]}
  search: {type: api::Resource, depends_on: [database], properties: {path: /indexes, body: {name: products}}}
  web:
    type: stack::Group
    depends_on: [database, cache]
    properties: {count: 3, resource_def: {type: test::Resource, properties: {delay: 600ms}}}
  dns: {type: test::Resource, depends_on: [web, search]}
";

fn visit(browser: &Browser, server: &Server, stack: &str) {
    browser.open(&format!("{}/#stack={stack}&token={}", server.url, Server::TOKEN));
    browser.wait_for_text("#name", stack);
}

#[test]
fn the_page_asks_for_a_token_and_follows_a_stack_live_to_its_failure() {
    let Some(browser) = Browser::start() else { return };
    let (_project, rest, mut server) = with_rest("");
    converge(&server, "billing", &body(values(0..12)));
    converge(&server, "tenants", &body(values(0..240)));
    browser.open(&format!("{}/#stack=shop", server.url));
    browser.wait_for_text("#login", "needs a token");
    browser.type_into("#token", "wrong\n");
    browser.wait_for_text("#login", "not valid");
    browser.type_into("#token", &format!("{}\n", Server::TOKEN));
    browser.wait_for_text("#notice", "no stack named shop");

    rest.inject(Match::new("POST", "/buckets"), Fault::Refuse(403, "quota exceeded".into()), 1);
    let hold = rest.hold(Match::new("POST", "/indexes"));
    server.put("/v1/stacks/shop").json(&json!({"template": SHOP})).expect(202);
    browser.wait_for_count(".node.ready", 8);
    browser
        .wait_for_count(".node.running[data-name=search], .node.failed[data-name=bucket], .node.waiting", 4);
    browser.wait_for_text("#timeline", "quota exceeded");
    browser.click("[data-name=database]");
    browser.wait_for_text("#details", "(secret)");
    browser.click("[data-name=bucket]");
    browser.wait_for_text("#details", "quota exceeded");
    browser.wait_for_text("#details", "images");
    browser.screenshot("page.png");

    server.restart();
    hold.release();
    browser.wait_for_text("#reason", "bucket: ");
    browser.wait_for_count(".node.ready", 10);
    browser.screenshot("failed.png");
    browser.click("a[href='#stack=billing']");
    browser.wait_for_count(".node.ready", 12);
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

#[test]
fn markup_in_names_values_and_reasons_stays_text() {
    let Some(browser) = Browser::start() else { return };
    let (_project, rest, server) = with_rest("");
    let (name, markup) = ("<script>", "<img src=x onerror=alert(1)>");
    rest.inject(Match::new("POST", "/things"), Fault::Refuse(400, markup.into()), 1);
    let template = json!({
        "heat_template_version": "2021-04-16",
        "resources": {name: {"type": "test::Value", "properties": {"value": markup}}, "bad": thing("bad")},
    });
    outcome(
        &server,
        &server.put("/v1/stacks/web").json(&json!({"template": template.to_string()})).expect(202),
    );

    browser.open(&format!("{}/#token={}", server.url, Server::TOKEN));
    browser.wait_for_text("#reason", markup);
    browser.wait_for_text("#timeline", name);
    browser.click(".node.ready");
    browser.wait_for_text("#details h2", name);
    browser.wait_for_text("#details", markup);
    browser.wait_for_count("main img, main script", 0);
    assert_eq!(browser.evaluate("location.hash"), "");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

#[test]
fn the_history_shows_each_revision_with_its_changes() {
    let Some(browser) = Browser::start() else { return };
    let project = project!();
    let server = project.serve("");
    converge(&server, "web", &body(values(["stays", "goes"])));
    visit(&browser, &server, "web");
    browser.wait_for_text("#history", "complete, 2 created");

    let mut second = body(values(["stays", "comes"]));
    second["message"] = json!("<b>Swap</b> one");
    converge(&server, "web", &second);
    browser.wait_for_text("#history a", "2 · <b>Swap</b> one");
    browser.wait_for_text("#history a", "complete, 1 created, 1 deleted, 1 kept");
    browser.wait_for_text("#history a", "SINTER_TOKEN");
    browser.click("#history a");
    browser.wait_for_text(".changes", "created comes\ndeleted goes");
    browser.click("#history a[href$='revision=1']");
    browser.wait_for_text(".changes", "created goes\ncreated stays");
    browser.back();
    browser.reload();
    browser.wait_for_text("#history a:first-child + .changes", "deleted goes");
    browser.open(&format!("{}/#stack=web&revision=9", server.url));
    browser.wait_for_text(".changes", "no traversal 9");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}
