//! Objects that a template's `data` finds.

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match, Reply};
use sinter_harness::{Finished, Project, Rest};

use super::{keyed, writes};

/// Runs a stack whose outputs are what a look-up gives.
fn look_up(project: &Project, properties: Value) -> Finished {
    let template = json!({
        "data": {"d": {"type": "api::Resource", "properties": properties}},
        "outputs": {"id": {"value": "${data.d.id}"}, "size": {"value": "${data.d.response.size}"}},
    });
    project.write("stack.json", template.to_string()).run("up s -t stack.json --json --yes")
}

#[test]
fn exactly_one_object_is_found_by_its_fields_or_its_address_and_is_never_written() {
    let rest = Rest::start();
    let project = keyed(&rest);
    rest.insert("/things", json!({"zone": "a&b", "size": 1}));
    rest.insert("/things", json!({"zone": "a&b", "size": 2}));
    let by_fields = json!({"path": "/things", "where": {"zone": "a&b", "size": 2}});
    for properties in [by_fields, json!({"path": "/things/id-2"})] {
        assert_eq!(
            look_up(&project, properties).succeeds().json()["outputs"],
            json!({"id": "id-2", "size": 2})
        );
    }
    assert_eq!(rest.calls()[0].query.as_deref(), Some("zone=a%26b&size=2"));

    look_up(&project, json!({"path": "/things", "where": {"zone": "a&b"}})).exits(2).says("several");
    for properties in [json!({"path": "/things", "where": {"zone": "c"}}), json!({"path": "/things/id-3"})] {
        look_up(&project, properties).exits(2).says("nothing");
    }
    project.delete("s");
    assert_eq!(writes(&rest), 0);
}

#[test]
fn a_query_that_the_api_ignores_is_checked_on_every_page() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let wanted = json!({"path": "/things", "where": {"zone": "a"}, "envelope": "data"});
    let answer = |page: Value| {
        rest.heal();
        rest.inject(Match::new("GET", "/things"), Fault::Answer(Reply::new(200, page)), 99);
    };
    rest.insert("/more", json!({"zone": "a", "size": 2}));
    answer(json!({"data": [{"id": 1, "zone": "b", "size": 1}], "next": "/more"}));
    assert_eq!(look_up(&project, wanted.clone()).succeeds().json()["outputs"]["size"], 2);

    // A second match may be on a page that cannot be reached.
    answer(json!({"data": [{"id": 1, "zone": "a", "size": 1}], "total": 2}));
    look_up(&project, wanted).exits(2).says("has more pages");
}

#[test]
fn a_secret_field_is_hidden_and_a_misspelt_one_is_an_error() {
    let rest = Rest::start();
    let project = keyed(&rest);
    rest.insert("/things", json!({"size": "key-0123456789"}));
    let hiding = |name: &str| look_up(&project, json!({"path": "/things/id-1", "secret_fields": [name]}));
    assert_eq!(hiding("size").succeeds().never_says("key-0").json()["outputs"]["size"], "(secret)");
    hiding("szie").exits(2).says("no field `szie`").never_says("key-0");
}
