//! Every route of the API's description, with one tenant's token and another's names.

use reqwest::Method;
use serde_json::{Value, json};

use super::{answer, group, outputs_of};
use crate::client::{Exchange, body, converge, outcome, text, thing, thing_of};
use crate::site::Site;

const SECRET: &str = "the-secret-of-the-neighbour";

/// Names something of the neighbour's, or something that nobody has.
#[derive(Clone, Copy)]
struct Aim {
    stack: &'static str,
    provider: &'static str,
}

const REAL: [Aim; 3] = [
    Aim { stack: "globex-web", provider: "globex_api" },
    Aim { stack: "globex-web", provider: "vault" },
    Aim { stack: "globex-web", provider: "dns" },
];
const NOBODYS: Aim = Aim { stack: "globex-wxy", provider: "xyzzyx" };

/// Every way in which a template can name a provider or a stack.
fn templates(Aim { stack, provider }: Aim) -> Vec<Value> {
    let resource = thing_of(provider, "loot");
    let look_up =
        json!({"type": format!("{provider}::Resource"), "properties": {"path": "/things", "id": "id-1"}});
    let mut external = resource.clone();
    external["external_id"] = "/things/id-1".into();
    [
        json!({"resources": {"a": resource}}),
        json!({"resources": {"a": external}}),
        json!({"resources": {"a": group("stack", group("stack", resource))}}),
        json!({"data": {"a": look_up}}),
        json!({"data": {"a": outputs_of(stack)}, "outputs": {"loot": {"value": "${data.a.outputs}"}}}),
    ]
    .iter()
    .map(|template| json!({"template": template.to_string()}))
    .collect()
}

/// The bodies to try on a route that takes one.
fn bodies(path: &str, aim: Aim) -> Vec<Value> {
    let kind = format!("{}::Resource", aim.provider);
    let with = |mut body: Value, more: Value| {
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        body
    };
    let state = json!({"version": 4, "resources": [{
        "mode": "managed", "type": "dns_record", "name": "a",
        "provider": format!("provider[\"registry.opentofu.org/hashicorp/{}\"]", aim.provider),
        "instances": [{"schema_version": 0, "attributes": {"id": "a"}}],
    }]});
    match path.trim_start_matches("/v1/stacks/{name}").trim_start_matches("/v1/runs/{id}") {
        "" | "/preview" | "/v1/validate" => templates(aim),
        "/import" => {
            let adoption = json!({"resource": "a", "id": "/things/id-1"});
            templates(aim).into_iter().map(|template| with(template, adoption.clone())).collect()
        }
        "/import/terraform" => vec![json!({"state": state.to_string()})],
        "/resolve" => vec![json!({"resource": "a", "adopt": "/things/id-1"})],
        "/resources" => vec![
            with(thing_of(aim.provider, "loot"), json!({"name": "a"})),
            with(group("stack", thing_of(aim.provider, "loot")), json!({"name": "b"})),
        ],
        "/reads" => vec![json!({"name": "c", "type": kind, "id": "/things/id-1"})],
        "/outputs" => vec![json!({"outputs": {}})],
        "/labels" => vec![json!({"labels": {"a": "b"}})],
        "/drift" => vec![json!({"repair": true})],
        "/cancel" | "/actions/{action}" | "/retry" | "/runs" | "/finish" => vec![json!({})],
        _ => panic!("{path} is new: say here how its body could name another tenant's stack or provider"),
    }
}

/// Tries one operation with `token`, on `stack` or on a run of it.
fn attempt(site: &Site, token: &str, operation: &Operation, stack: &str, run: &str, aim: Aim) -> Vec<String> {
    let path = operation.path.replace("runs/{id}", &format!("runs/{run}")).replace("{name}", stack);
    let path = path.replace("{provider}", aim.provider).replace("{action}", "suspend");
    let path = path.replace("{id}", "1").replace("{revision}", "1");
    assert!(!path.contains('{'), "{path} has a parameter that is new");
    let request = || site.request(token, operation.method.clone(), &path);
    match operation.has_body {
        true => bodies(&operation.path, aim).iter().map(|body| answer(request().json(body))).collect(),
        false => vec![answer(request())],
    }
}

struct Operation {
    method: Method,
    path: String,
    has_body: bool,
}

fn operations(site: &Site) -> Vec<Operation> {
    let document = site.server.get("/openapi.json").expect(200);
    let paths = document["paths"].as_object().unwrap().iter();
    let found = paths.flat_map(|(path, methods)| {
        methods.as_object().unwrap().iter().map(move |(method, operation)| Operation {
            method: method.to_uppercase().parse().unwrap(),
            path: path.clone(),
            has_body: operation.get("requestBody").is_some(),
        })
    });
    found.collect()
}

#[test]
fn no_route_lets_a_tenant_touch_or_learn_of_anothers_stacks_and_providers() {
    let site = Site::start();
    let template = json!({"resources": {"a": thing(SECRET)}, "outputs": {"key": {"value": SECRET}}});
    site.converge("globex-web", &json!({"template": template.to_string(), "labels": {"key": SECRET}}));
    site.converge("acme-own", &body(json!({"a": thing("own")})));
    // The neighbour's stacks read nothing of acme's, but the operator's may.
    converge(
        &site.server,
        "ops-report",
        &json!({"template": json!({"data": {"a": outputs_of("acme-own")}}).to_string()}),
    );
    let open = |stack: &str, preview: bool| {
        let opened = site.server.post(&format!("/v1/stacks/{stack}/runs")).json(&json!({"preview": preview}));
        text(&opened.expect(201)["id"]).to_owned()
    };
    let theirs = open("globex-web", true);
    let before = (site.globex.calls().len(), site.server.get("/v1/stacks/globex-web").expect(200));
    let assert_discreet = |said: &str, aim: Aim, operation: &Operation| {
        let unasked = said.replace(aim.stack, "").replace(aim.provider, "");
        for word in ["globex", "vault", "ops-report", SECRET, &site.globex.url()] {
            assert!(
                !unasked.contains(word),
                "{} {} tells of {word}: {said}",
                operation.method,
                operation.path
            );
        }
    };

    let operations = operations(&site);
    for (token, operation) in
        ["acme", "acme-by-prefix"].iter().flat_map(|it| operations.iter().map(move |o| (it, o)))
    {
        let names_a_stack =
            ["/v1/stacks/", "/v1/runs/"].iter().any(|start| operation.path.starts_with(start));
        let try_on = |aim: Aim| {
            let answers =
                attempt(&site, token, operation, aim.stack, &theirs.replace("globex-web", aim.stack), aim);
            answers.iter().for_each(|said| assert_discreet(said, aim, operation));
            assert!(!names_a_stack || answers.iter().all(|said| said.starts_with("403")), "{answers:?}");
            // What exists must get the same answer as what does not.
            let gist = |said: &String| match serde_json::from_str::<Value>(&said[4..]) {
                Ok(problem) if problem["detail"].is_string() => {
                    let first = text(&problem["detail"]).lines().next().unwrap();
                    first.replace(aim.stack, "").replace(aim.provider, "").replace(char::is_numeric, "")
                }
                _ => said[..3].to_owned(),
            };
            answers.iter().map(gist).collect::<Vec<_>>()
        };
        let of_nothing = try_on(NOBODYS);
        REAL.into_iter().for_each(|aim| assert_eq!(try_on(aim), of_nothing, "{}", operation.path));
    }

    // In a stack of its own, the routes let it in.
    let mut refusals = 0;
    for aim in REAL {
        for (operation, preview) in operations.iter().flat_map(|it| [(it, false), (it, true)]) {
            let run = match operation.path.starts_with("/v1/runs/") {
                true => open("acme-program", preview),
                false if preview || operation.method == Method::DELETE => continue,
                false => String::new(),
            };
            for said in attempt(&site, "acme", operation, "acme-own", &run, aim) {
                assert_discreet(&said, aim, operation);
                refusals += usize::from(said.contains("is configured for tenant `acme`"));
            }
            let cancelled =
                site.server.post("/v1/stacks/acme-own/cancel").send().unwrap().json::<Value>().unwrap();
            if cancelled["traversal"].is_string() {
                outcome(&site.server, &cancelled);
            }
        }
    }
    assert!(refusals >= REAL.len() * 20, "only {refusals} requests came as far as a provider's name");
    let deleted = answer(site.request("acme", Method::DELETE, "/v1/stacks/acme-own"));
    assert!(deleted.contains("are read by other stacks") && !deleted.contains("ops-report"), "{deleted}");
    assert_eq!((site.globex.calls().len(), site.server.get("/v1/stacks/globex-web").expect(200)), before);
}
