//! What one tenant can do to another, or learn of it.

mod isolation;

use std::io::{BufRead, BufReader};

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};
use sinter_harness::rest::Match;

use crate::client::{Exchange, body, converge, each, metrics, outcome, text, thing, thing_of, values};
use crate::site::{Site, token};
use crate::suite::project;

fn group(provider: &str, member: Value) -> Value {
    json!({"type": format!("{provider}::Group"), "properties": {"resource_def": member}})
}

fn outputs_of(stack: &str) -> Value {
    json!({"type": "stack::Outputs", "properties": {"stack": stack}})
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
fn an_import_tells_of_a_neighbours_object_only_through_a_table_that_both_have() {
    let site = Site::start();
    let account = site.shared.provider_table("acme_account").replace("Idempotency-Key", "Request-Key");
    site.project.write("sinter.toml", account + &site.project.read("sinter.toml"));
    site.reconfigure(r#"api = "acme_api""#, r#"api = "acme_account""#);
    site.converge("globex-web", &body(json!({"a": thing_of("shared", "a")})));
    let import = |provider: &str| {
        let mut import = body(json!({"a": thing_of(provider, "a")}));
        (import["resource"], import["id"]) = ("a".into(), "/things/id-1".into());
        site.request("acme", Method::POST, "/v1/stacks/acme-web/import").json(&import)
    };
    assert!(text(&import("shared").expect(422)["detail"]).contains("another stack manages it"));
    import("api").expect(202);
}

#[test]
fn a_list_has_each_stack_once_however_the_tokens_prefixes_and_the_filter_overlap() {
    let site = Site::start();
    site.project.write(
        "tokens.toml",
        token("acme", "tenant = 'acme'") + &token("wide", "prefixes = ['b', 'acme-', 'acme', 'é']"),
    );
    site.server.post("/v1/reload").expect(200);
    let own: Vec<_> = std::iter::once("acme".into()).chain((10..45).map(|n| format!("acme-{n}"))).collect();
    for stack in own.iter().map(String::as_str).chain(["a", "acme2", "b", "c"]) {
        site.server.put(&format!("/v1/stacks/{stack}")).json(&body(json!({}))).expect(202);
    }
    let list = |token: &str, query: &str| {
        let page = site.request(token, Method::GET, &format!("/v1/stacks?{query}")).expect(200);
        each(&page["stacks"], "stack").join(" ")
    };
    assert_eq!(list("acme", ""), own.join(" "));
    assert_eq!(list("wide", ""), own.join(" ") + " acme2 b");
    assert_eq!(list("wide", "after=acme-43&limit=3"), "acme-44 acme2 b");
    assert_eq!(list("wide", "prefix=a&after=acme-43"), "acme-44 acme2");
    assert_eq!(list("acme", "prefix=acme-4&limit=2"), "acme-40 acme-41");
    assert_eq!(list("acme", "prefix=acme2"), "");
}

#[test]
fn a_stack_whose_provider_points_elsewhere_takes_labels_and_tells_the_feed_but_is_not_changed() {
    let site = Site::start();
    site.converge("acme-web", &body(json!({"a": thing("a")})));
    site.reconfigure(r#"api = "acme_api""#, r#"api = "common""#);
    site.put("acme-web", &body(json!({"a": thing("b")}))).expect(422);
    site.server.post("/v1/stacks/acme-web/labels").json(&json!({"labels": {"moving": "yes"}})).expect(200);
    site.server.post("/v1/stacks/acme-web/drift").expect(200);
    let feed = site.server.get("/v1/feed?outcome=drift").expect(200);
    assert_eq!(feed["entries"][0]["drift"]["resources"][0]["status"], "unreadable", "{feed}");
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

/// Gives `acme-*` to globex.
fn hand_over(site: &Site) {
    let config = site.project.read("sinter.toml").replace(r#"["acme-*", "acme"]"#, r#""acme""#);
    site.project.write("sinter.toml", config);
    site.reconfigure(r#""globex-*""#, r#"["globex-*", "acme-*"]"#);
}

#[test]
fn what_was_asked_for_one_tenant_is_not_carried_on_or_retried_with_anothers_providers() {
    let site = Site::start();
    let hold = site.shared.hold(Match::new("POST", "/things"));
    let mut later = thing("later");
    later["depends_on"] = json!(["first"]);
    let template = body(json!({"first": thing_of("shared", "first"), "later": later}));
    let accepted = site.put("acme-web", &template).expect(202);
    hold.wait_for(1);
    hand_over(&site);
    hold.release();

    let failed = outcome(&site.server, &accepted);
    assert!(text(&failed["reason"]).contains("another tenant's"), "{failed}");
    for (route, body) in
        [("retry", json!({})), ("actions/suspend", json!({})), ("cancel", json!({"rollback": true}))]
    {
        let refused = site.server.post(&format!("/v1/stacks/acme-web/{route}")).json(&body).expect(422);
        assert!(text(&refused["detail"]).contains("another tenant's"), "{refused}");
    }
    assert!(site.globex.calls().is_empty());
    converge(&site.server, "acme-web", &template);
    assert_eq!((site.globex.names("/things"), site.shared.made()), (vec!["later".to_owned()], 1));
}

#[test]
fn a_tenants_request_gets_nothing_of_the_tenant_that_a_reload_gives_its_stack_to_meanwhile() {
    let site = Site::start();
    site.converge("acme-web", &body(json!({"a": thing_of("shared", "a")})));
    let hold = site.shared.hold(Match::new("GET", "/things"));
    let mut up = body(json!({"a": thing_of("shared", "a"), "b": thing("loot")}));
    up["refresh"] = true.into();
    let request = site.put("acme-web", &up);
    let asking = std::thread::spawn(move || request.expect(422));
    hold.wait_for(1);
    hand_over(&site);
    hold.release();
    let refused = asking.join().unwrap();
    assert!(text(&refused["detail"]).contains("tenant `acme` no longer has this stack"), "{refused}");
    assert!(site.globex.calls().is_empty());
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
