mod addresses;
mod doubt;
mod gitea;
mod look_ups;
mod ownership;
mod released;
mod shapes;
mod vault;

use std::time::Duration;

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match, Reply, Settings};
use sinter_harness::{Project, Rest, http_client, project};

use crate::outcome::{Scenario, changes};

/// A project whose API has no idempotency keys.
pub fn keyless(url: &str) -> Project {
    let project = project!();
    let config = format!(r#"{{ base_url = "{url}", lookup_grace = "100ms" }}"#);
    let table = format!(
        "[providers.api]\nsource = \"builtin:rest\"\nconfig = {config}\nallow.http = [{{ origin = \"{url}\" }}]\n"
    );
    project.write("sinter.toml", table);
    project
}

fn keyed(rest: &Rest) -> Project {
    let project = project!();
    project.write("sinter.toml", rest.provider_table("api"));
    project
}

pub fn thing(body: Value, mut properties: Value) -> Value {
    properties["path"] = "/things".into();
    properties["body"] = body;
    json!({"t": {"type": "api::Resource", "properties": properties}})
}

fn ready() -> Value {
    json!({"ready_when": {"field": "status", "equals": "ready"}, "failed_when": {"field": "status", "equals": "failed"}})
}

fn posts() -> Match {
    Match::new("POST", "/things")
}

fn refuse(status: u16) -> Fault {
    Fault::Refuse(status, "no".into())
}

fn writes(rest: &Rest) -> usize {
    rest.calls().iter().filter(|call| call.method != "GET").count()
}

/// How many objects a drift check finds in sync, and how many it cannot compare. None may have drifted.
#[track_caller]
fn tally(project: &Project) -> [Value; 2] {
    let drift = project.json("drift s");
    assert_eq!(drift["resources"], json!([]));
    [drift["in_sync"].clone(), drift["unchecked"].clone()]
}

/// A real API, as another client sees it.
struct Outside {
    base_url: String,
    credential: (&'static str, String),
}

impl Outside {
    /// `line` is a method and a path. Gives the status, and the JSON if there is any.
    #[track_caller]
    fn ask(&self, line: &str, body: Value) -> (u16, Value) {
        let (method, path) = line.split_once(' ').unwrap();
        let mut request = http_client().request(method.parse().unwrap(), format!("{}{path}", self.base_url));
        if !body.is_null() {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        let response = request.header(self.credential.0, &self.credential.1).send().unwrap();
        (response.status().as_u16(), serde_json::from_str(&response.text().unwrap()).unwrap_or_default())
    }

    #[track_caller]
    fn send(&self, line: &str, body: Value) -> Value {
        let (status, answer) = self.ask(line, body);
        assert!(status < 300, "{line}: {status} {answer}");
        answer
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.send(&format!("GET {path}"), Value::Null)
    }
}

#[test]
fn rest_passes_the_kit() {
    let rest =
        Rest::with(Settings { settle: Duration::from_millis(30), upsert: true, ..Settings::default() });
    let sample = |properties: Value| {
        let with =
            |size| thing(json!({"name": "a", "size": size}), properties.clone())["t"]["properties"].take();
        json!({"type": "Resource", "create": with(1), "updates": [with(2)]})
    };
    let samples = json!([
        sample(ready()),
        sample(json!({"find_by": "name", "update_method": "PATCH"})),
        sample(json!({"id": "a b"}))
    ]);
    keyed(&rest).write("samples.json", samples.to_string()).run("provider test api").succeeds();
    assert!(rest.objects("").is_empty());
}

#[test]
fn a_lost_answer_makes_no_second_object_with_a_key_a_lookup_or_a_chosen_id() {
    for fault in [Fault::LoseAnswer, Fault::FailAfter(503)] {
        for way in [json!({}), json!({"find_by": "label"}), json!({"id": "mine"})] {
            let rest = Rest::with(Settings { upsert: true, ..Settings::default() });
            let project = if way == json!({}) { keyed(&rest) } else { keyless(&rest.url()) };
            rest.inject(Match::new("*", "/things").with("label", "a"), fault.clone(), 1);
            project.converge(thing(json!({"label": "a"}), way.clone()));
            assert_eq!(rest.made(), 1, "{way} {fault:?}");
            project.delete("s");
            assert!(rest.objects("").is_empty());
        }
    }
}

#[test]
fn a_lookup_never_takes_an_object_that_was_there_before() {
    let rest = Rest::start();
    let project = keyless(&rest.url());
    let strangers = rest.insert("/things", json!({"label": "a"}));
    rest.inject(posts(), Fault::Refuse(502, "never arrived".into()), 1);
    let made = project.evaluate(thing(json!({"label": "a"}), json!({"find_by": "label"})), &["t.id"]);
    assert_ne!(made[0], strangers);
    project.delete("s");
    assert_eq!(rest.objects(""), [json!({"label": "a", "id": strangers, "status": "ready"})]);
}

#[test]
fn a_chosen_id_that_is_taken_is_refused_until_it_is_imported() {
    let rest = Rest::with(Settings { upsert: true, ..Settings::default() });
    let project = keyed(&rest);
    rest.insert("/things", json!({"id": "a", "size": 1}));
    let resources = thing(json!({"size": 2}), json!({"id": "a"}));
    project.attempt(resources.clone()).exits(1).says("already exists");
    assert_eq!(rest.objects("")[0]["size"], 1);
    project.json("import s t a -t stack.json");
    project.converge(resources);
    assert_eq!((rest.made(), &rest.objects("")[0]["size"]), (1, &json!(2)));
}

#[test]
fn with_no_way_to_find_out_a_lost_create_waits_for_a_person() {
    let rest = Rest::start();
    let project = keyless(&rest.url());
    rest.inject(posts(), Fault::LoseAnswer, 1);
    project.attempt(thing(json!({}), json!({}))).exits(1).says("the object may exist");
    project.json("resolve s t --adopt id-1");
    project.converge(thing(json!({}), json!({})));
    project.delete("s");
    assert_eq!((rest.count(&posts()), rest.objects("").len()), (1, 0));
}

#[test]
fn an_object_that_is_not_found_just_after_its_create_is_still_pending() {
    let rest = Rest::with(Settings { accepted: true, ..Settings::default() });
    rest.inject(Match::new("GET", "/things/"), Fault::Refuse(404, "not yet".into()), 3);
    keyless(&rest.url()).converge(thing(json!({}), ready()));
    assert_eq!((rest.count(&posts()), rest.count(&Match::new("GET", "/things/"))), (1, 4));
}

#[test]
fn throttling_is_waited_out_however_often_it_comes() {
    let rest = Rest::start();
    rest.inject(posts(), Fault::Answer(Reply::new(429, "").header("retry-after", "0.1")), 12);
    keyless(&rest.url()).converge(thing(json!({}), json!({})));
    assert_eq!((rest.count(&posts()), rest.made()), (13, 1));
}

#[test]
fn an_object_that_fails_is_reported_and_cleaned_up() {
    let rest = Rest::with(Settings { settle: Duration::from_millis(30), ..Settings::default() });
    let project = keyed(&rest);
    project.attempt(thing(json!({"doomed": true}), ready())).exits(1).says("status is");
    project.delete("s");
    assert!(rest.objects("").is_empty());
}

#[test]
fn a_patch_removes_dropped_fields_and_leaves_those_of_others() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let patched = |body| thing(body, json!({"update_method": "PATCH"}));
    project.converge(patched(json!({"a": 1, "b": 1})));
    rest.edit("/things/id-1", |body| body["theirs"] = 1.into());
    project.converge(patched(json!({"a": 2})));
    assert_eq!(rest.objects(""), [json!({"a": 2, "theirs": 1, "id": "id-1", "status": "ready"})]);
}

#[test]
fn an_immutable_field_of_an_object_with_a_chosen_id_has_it_deleted_first() {
    let rest = Rest::start();
    let project = keyed(&rest);
    let zoned = |zone| thing(json!({"id": "a/b", "zone": zone}), json!({"replace_on": ["zone"]}));
    project.converge(zoned("x"));
    assert_eq!(changes(&project.converge(zoned("y"))), ["t:replaced"]);
    assert_eq!((rest.objects("").len(), rest.refusals().len()), (1, 0));
    assert_eq!(rest.count(&Match::new("DELETE", "/things/a%2Fb")), 1);
}

#[test]
fn a_list_in_the_servers_own_order_is_no_drift() {
    let rest = Rest::start();
    let project = keyed(&rest);
    project.converge(thing(json!({"tags": ["a", "b"], "steps": [1, 2]}), json!({"ordered": ["steps"]})));
    rest.edit("/things/id-1", |body| body["tags"] = json!(["b", "a"]));
    assert!(project.drift().is_empty());
    rest.edit("/things/id-1", |body| body["steps"] = json!([2, 1]));
    assert!(project.drift()["t"].starts_with("/body/steps"));
    project.json("drift s --repair");
    assert_eq!(rest.objects("")[0]["steps"], json!([1, 2]));
}
