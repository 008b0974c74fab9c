//! What one tenant can do to another, or learn of it.

use std::io::{BufRead, BufReader};

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::client::{Exchange, body, converge, each, metrics, outcome, text, thing, thing_of, values};
use crate::site::{Site, token};
use crate::suite::project;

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

fn group(provider: &str, member: Value) -> Value {
    json!({"type": format!("{provider}::Group"), "properties": {"resource_def": member}})
}

fn outputs_of(stack: &str) -> Value {
    json!({"type": "stack::Outputs", "properties": {"stack": stack}})
}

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

/// The status and the body. Of a stream, that is its first event.
fn answer(request: RequestBuilder) -> String {
    let response = request.send().unwrap();
    let status = response.status().as_u16();
    if response.headers()["content-type"] != "text/event-stream" {
        return format!("{status} {}", response.text().unwrap());
    }
    let mut lines = BufReader::new(response).lines().map(Result::unwrap);
    format!("{status} {}", lines.find(|line| line.starts_with("data")).unwrap())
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

#[test]
fn one_name_leads_each_tenant_to_its_own_table_at_every_depth_and_in_every_route() {
    let site = Site::start();
    for tenant in ["acme", "globex"] {
        let (top, deep) = (thing(&format!("{tenant} top")), thing(&format!("{tenant} deep")));
        site.converge(
            &format!("{tenant}-web"),
            &body(json!({"top": top, "deep": group("stack", group("stack", deep))})),
        );
    }
    let post = |path: &str, body: Value| site.request("acme", Method::POST, path).json(&body);
    let run = post("/v1/stacks/acme/runs", json!({})).expect(201);
    let mut registration = thing("acme program");
    registration["name"] = "a".into();
    post(&format!("/v1/runs/{}/resources", text(&run["id"])), registration).expect(200);
    assert_eq!(site.acme.names("/things"), ["acme deep", "acme program", "acme top"]);
    assert_eq!(site.globex.names("/things"), ["globex deep", "globex top"]);

    let calls = site.globex.calls().len();
    let mut import = body(json!({"a": thing("found")}));
    import["resource"] = "a".into();
    import["id"] = format!("/things/{}", site.acme.insert("/things", json!({"name": "found"}))).into();
    post("/v1/stacks/acme-imported/import", import).expect(202);
    let drift = post("/v1/stacks/acme-web/drift", json!({})).expect(200);
    assert_eq!((&drift["in_sync"], &drift["drifted"]), (&json!(2), &json!(false)));
    assert_eq!(site.globex.calls().len(), calls);

    let listed = site.request("acme", Method::GET, "/v1/providers").expect(200);
    assert_eq!(
        each(&listed["providers"], "name"),
        ["api", "bundle", "random", "shared", "stack", "test", "tls"]
    );
    let mistyped = site.put("acme-web", &body(json!({"a": {"type": "api::Resourse"}}))).expect(422);
    assert!(
        text(&mistyped["detail"]).contains("api::Resource") && !mistyped.to_string().contains("acme_api")
    );
    let metrics = metrics(&site.server);
    for series in [
        r#"sinter_calls_total{provider="api",method="create",outcome="pending",tenant="globex"} 2"#,
        r#"sinter_http_requests_total{method="PUT",route="/v1/stacks/{name}",status="202",tenant="acme"} 1"#,
        r#"sinter_call_wait_seconds_total{tenant="acme"}"#,
    ] {
        assert!(metrics.contains(series), "{series} is not in {metrics}");
    }
}

#[test]
fn a_providers_grant_of_child_stacks_gives_a_tenant_only_what_it_has_anyway() {
    let site = Site::start();
    let bundled = |provider| body(json!({"a": group("bundle", thing_of(provider, "member"))}));
    site.converge("acme-web", &bundled("first"));
    assert_eq!(site.acme.names("/things"), ["member"]);
    let refused = site.put("acme-web", &bundled("second")).expect(422);
    assert!(text(&refused["detail"]).contains("may not use second"), "{refused}");
    assert!(site.globex.calls().is_empty());
}

#[test]
fn a_tenants_stack_reads_only_its_tenants_outputs_whoever_sends_the_template() {
    let site = Site::start();
    for stack in ["acme-net", "globex-net"] {
        site.converge(stack, &json!({"template": "outputs: {vpc: {value: vpc-1}}"}));
    }
    // The name is known only in the run.
    let reader = |stack: &str| {
        let template = json!({
            "resources": {"id": {"type": "random::Id"}},
            "data": {"net": outputs_of(&format!("${{substr(id.value, 0, 0)}}{stack}"))},
            "outputs": {"vpc": {"value": "${data.net.outputs.vpc}"}},
        });
        json!({"template": template.to_string()})
    };
    assert_eq!(site.converge("acme-app", &reader("acme-net"))["outputs"]["vpc"], "vpc-1");
    let failed = outcome(
        &site.server,
        &site.server.put("/v1/stacks/acme-spy").json(&reader("globex-net")).expect(202),
    );
    assert!(text(&failed["reason"]).contains("is not a name of tenant `acme`"), "{failed}");
}

#[test]
fn a_stack_that_loses_its_tenant_does_not_get_the_operators_providers() {
    let site = Site::with(|config| config.replace("globex_vault", "api"));
    site.converge("acme-web", &body(json!({"a": thing("a")})));
    let run = site.server.post("/v1/stacks/acme-program/runs").expect(201);
    site.reconfigure(r#"["acme-*", "acme"]"#, r#""acme""#);

    let mut registration = thing("loot");
    registration["name"] = "a".into();
    for request in [
        site.server.post(&format!("/v1/runs/{}/resources", text(&run["id"]))).json(&registration),
        site.server.put("/v1/stacks/acme-web").json(&body(json!({"b": thing("loot")}))),
        site.server.post("/v1/stacks/acme-web/drift"),
        site.server.delete("/v1/stacks/acme-web"),
    ] {
        let said = answer(request);
        assert!(said.starts_with('4') && said.contains("the stack is one of tenant `acme`"), "{said}");
    }
    assert!(site.globex.calls().is_empty());

    site.reconfigure(r#"stacks = "acme""#, r#"stacks = "acme-*""#);
    crate::client::delete(&site.server, "acme-web");
    assert!(site.acme.objects("").is_empty());
}

#[test]
fn tenants_that_overlap_or_name_what_is_not_there_are_refused_with_their_place() {
    let project = project().env("SINTER_TOKEN", "token");
    let tenant = |name: &str, stacks: &str| format!("[tenants.{name}]\nstacks = {stacks}\n");
    let acme = tenant("acme", "'acme-*'");
    for (config, place, reason) in [
        (
            acme.clone() + &tenant("b", "'acme-eu-*'"),
            ":4:10",
            "`acme-eu-*` overlaps `acme-*` of tenant `acme`",
        ),
        (acme.clone() + &tenant("b", "['b', 'acme-web']"), ":4:16", "`acme-web` overlaps `acme-*`"),
        (acme.clone() + &tenant("b", "'*'"), ":2:10", "`acme-*` overlaps `*` of tenant `b`, at line 4"),
        (tenant("a", "'*-prod'"), ":2:10", "is not a pattern"),
        (tenant("a", "[]"), ":2:10", "at least one pattern"),
        (acme.clone() + "providers = { fs = 'tset' }", ":3:20", "did you mean `test`"),
        (acme.clone() + "limits = { parallel = 0 }", ":3:23", "`parallel` is from 1"),
        (acme.clone() + "limits = { stack = 1 }", ":3:12", "did you mean `stacks`"),
    ] {
        project.write("sinter.toml", config);
        project.run("serve --listen 127.0.0.1:0").exits(2).says(&format!("sinter.toml{place}")).says(reason);
    }
    project.write("sinter.toml", &acme).write("tokens.toml", token("a", "tenant = 'acne'"));
    project
        .run("serve --listen 127.0.0.1:0 --tokens tokens.toml")
        .exits(2)
        .says("tokens.toml:5:10")
        .says("acne");

    // As a file that has been through another system's editor.
    project.write("sinter.toml", format!("\u{feff}{acme}").replace('\n', "\r\n"));
    project.write(
        "tokens.toml",
        token("too-wide", "prefixes = ['acme']") + &token("fine", "prefixes = ['acme-x']"),
    );
    let server = project.serve("--tokens tokens.toml");
    converge(&server, "acme-web", &body(values(["a"])));
    let log = server.process.stderr();
    let warnings: Vec<_> = log.lines().filter(|line| line.contains("also stacks of no tenant")).collect();
    assert!(matches!(warnings[..], [only] if only.contains("too-wide")), "{log}");
}

#[test]
fn a_thousand_tables_of_one_component_share_one_compiled_copy() {
    let project = project();
    project.write(
        "own.wasm",
        std::fs::read(sinter_harness::repository().join("providers/dist/test.wasm")).unwrap(),
    );
    let config = |tenants: usize| -> String {
        let tenant = |n| {
            format!(
                "[providers.p{n}]\nsource = './own.wasm'\n[tenants.t{n}]\nstacks = 't{n}-*'\nproviders.own = 'p{n}'\n"
            )
        };
        (0..tenants).map(tenant).collect()
    };
    project.write("sinter.toml", config(40));
    let mut server = project.serve("");
    let up = |server: &_, stack| converge(server, stack, &body(json!({"a": {"type": "own::None"}})));
    // From then on the code is mapped from the cache.
    up(&server, "t0-web");
    server.process.terminate();
    server.process.wait();
    server.restart();
    let mappings = || {
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", server.process.id())).unwrap();
        let code = maps.lines().filter(|line| line.ends_with(".cwasm") && line.contains(" r-x"));
        let mut files: Vec<_> = code.map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect();
        let count = files.len();
        files.sort();
        files.dedup();
        (count, files.len())
    };

    // A reload loads every table that it adds.
    project.write("sinter.toml", config(1000));
    server.post("/v1/reload").expect(200);
    for stack in ["t1-web", "t999-web"] {
        up(&server, stack);
    }
    let (copies, components) = mappings();
    assert!(components > 0 && copies == components, "{copies} copies of {components} components");
}
