//! What each kind of token may do.

use reqwest::Method;
use serde_json::{Value, json};
use sinter_harness::{Project, Server, http_client};

use crate::client::{Exchange, Watch, body, converge, each, values};
use crate::suite::project;

pub fn serve() -> (Project, Server) {
    let project = project();
    project.write(
        "tokens.toml",
        r#"
[[token]]
name = "dashboard"
secret = "reader"
access = "read-only"

[[token]]
name = "team a"
secret = "team"
access = "read-write"
prefixes = ["a-"]
"#,
    );
    let server = project.serve("--tokens tokens.toml");
    converge(&server, "a-web", &body(values(["v"])));
    converge(&server, "b-web", &body(values(["v"])));
    (project, server)
}

/// Every documented operation, as its method and its path for stack `b-web`.
fn operations(server: &Server) -> Vec<(Method, String)> {
    let document = server.get("/openapi.json").expect(200);
    let paths = document["paths"].as_object().unwrap().iter();
    let found = paths.flat_map(|(path, methods)| {
        let path = path.replace("runs/{id}", "runs/b-web.1.1").replace("{name}", "b-web");
        let path = path.replace("{id}", "1").replace("{action}", "suspend");
        let path = path.replace("{revision}", "1").replace("{provider}", "test");
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(move |method| (method.to_uppercase().parse().unwrap(), path.clone()))
    });
    found.collect()
}

/// The operations that are not answered with `refusal`.
fn allowed(server: &Server, token: Option<&str>, refusal: u16) -> Vec<String> {
    let client = http_client();
    let passes = |(method, path): &(Method, String)| {
        let request = client.request(method.clone(), format!("{}{path}", server.url));
        token.iter().fold(request, |request, token| request.bearer_auth(token)).send().unwrap().status()
            != refusal
    };
    let mut found: Vec<_> =
        operations(server).into_iter().filter(passes).map(|(m, p)| format!("{m} {p}")).collect();
    found.sort();
    found
}

#[test]
fn without_a_valid_token_only_the_health_routes_and_the_page_answer() {
    let (_project, server) = serve();
    for token in [None, Some("wrong"), Some(&Server::TOKEN[1..])] {
        assert_eq!(allowed(&server, token, 401), ["GET /healthz", "GET /readyz"]);
    }
    let get = |path: &str| http_client().get(format!("{}{path}", server.url));
    assert_eq!(get("/").send().unwrap().status(), 200);
    assert_eq!(get("/v1/stacks").send().unwrap().headers()["www-authenticate"], "Bearer");
    get("/v1/nothing").expect(401);
}

#[test]
fn a_read_only_token_changes_nothing_and_sees_no_secret() {
    let (_project, server) = serve();
    let allowed = allowed(&server, Some("reader"), 403);
    let posts: Vec<_> = allowed.iter().filter(|operation| !operation.starts_with("GET")).collect();
    assert_eq!(
        posts,
        ["POST /v1/stacks/b-web/drift", "POST /v1/stacks/b-web/preview/delete", "POST /v1/validate"]
    );
    assert!(!allowed.contains(&"GET /v1/backup".into()));

    let request = |method, path: &str| {
        http_client().request(method, format!("{}/v1/stacks/b-web{path}", server.url)).bearer_auth("reader")
    };
    for path in ["", "/traversals/1", "/resources"] {
        request(Method::GET, path).expect(200);
        request(Method::GET, &format!("{path}?show_secrets=true")).expect(403);
    }
    request(Method::POST, "/drift?show_secrets=true").expect(403);
    request(Method::POST, "/drift").json(&json!({"repair": true})).expect(403);
}

#[test]
fn a_token_with_a_prefix_neither_reaches_nor_sees_other_stacks() {
    let (_project, server) = serve();
    let general =
        "healthz openapi.json readyz v1/feed v1/providers v1/providers/test v1/schema v1/stacks v1/watch";
    let general = general.split(' ').map(|path| format!("GET /{path}")).chain(["POST /v1/validate".into()]);
    assert_eq!(allowed(&server, Some("team"), 403), general.collect::<Vec<_>>());

    let request = |method, path: &str| {
        http_client().request(method, format!("{}{path}", server.url)).bearer_auth("team")
    };
    assert_eq!(each(&request(Method::GET, "/v1/stacks").expect(200)["stacks"], "stack"), ["a-web"]);
    let mut watch = Watch::open(request(Method::GET, "/v1/watch"), None).unwrap();
    assert_eq!(each(&Value::from(watch.next().unwrap()), "name"), ["a-web"]);
    converge(&server, "b-new", &body(values(["v"])));
    request(Method::PUT, "/v1/stacks/a-new").json(&body(values(["v"]))).expect(202);
    assert_eq!(each(&Value::from(watch.next().unwrap()), "name"), ["a-new"]);
}

#[test]
fn a_runs_token_is_good_for_that_run_alone() {
    let (_project, server) = serve();
    let run = server.post("/v1/stacks/b-web/runs").expect(201);
    assert_eq!(allowed(&server, run["token"].as_str(), 401), ["GET /healthz", "GET /readyz"]);
}

#[test]
fn a_server_refuses_to_start_with_no_token_or_a_bad_file_and_quotes_no_secret() {
    let project = project();
    project.run("serve --listen 127.0.0.1:0").exits(2).says("SINTER_TOKEN");
    let entry = "[[token]]\nname = 'a'\nsecret = 'hush'\naccess = 'read-only'\n";
    for (file, place) in [
        (entry.replace("read-only", "readonly"), "tokens.toml:4:10"),
        (format!("{entry}prefix = 'a-'"), "tokens.toml:5:1"),
        (entry.replace("'hush'", "hush"), "tokens.toml:3:10"),
        (entry.replace("'hush'", "['hush']"), "tokens.toml:3:10"),
        (entry.repeat(2), "tokens.toml:7:10"),
    ] {
        project.write("tokens.toml", file);
        project
            .run("serve --listen 127.0.0.1:0 --tokens tokens.toml")
            .exits(2)
            .says(place)
            .never_says("hush");
    }
    assert!(!project.exists(".sinter"));
}
