//! Labels, filters and pages.

use serde_json::{Value, json};

use crate::client::{Exchange, body, converge, delete, each, outcome, text, values};
use crate::stores::{in_a_folder, on_each_store};

#[test]
fn stacks_are_found_by_label_prefix_and_outcome() {
    on_each_store(|project, _| {
        let server = project.serve("");
        let client = server.client_project();
        client.write("stack.yaml", json!({"resources": values(["a"])}).to_string());
        client.json("up web -t stack.yaml --label team=shop --label tier=front");
        client.json("up web-2 -t stack.yaml --label team=blog");
        client.json("up wea -t stack.yaml");
        let failing = body(json!({"a": {"type": "test::Resource", "properties": {"fail_on": "create"}}}));
        outcome(&server, &server.put("/v1/stacks/wec").json(&failing).expect(202));
        assert_eq!(client.json("label wec team=shop")["labels"], json!({"team": "shop"}));

        let list = |query: &str| server.get(&format!("/v1/stacks?{query}")).expect(200);
        for (query, found) in [
            ("prefix=web", &["web", "web-2"][..]),
            ("prefix=web&after=web", &["web-2"]),
            ("prefix=web&after=wec", &[]),
            ("label=team", &["web", "web-2", "wec"]),
            ("label=team=shop&label=tier", &["web"]),
            ("label=team%3Dshop&outcome=failed,running", &["wec"]),
        ] {
            assert_eq!(each(&list(query)["stacks"], "stack"), found, "{query}");
        }
        assert_eq!(list("label=team=shop&limit=1")["next"], "web");
        assert_eq!(each(&client.json("list --label team=shop --outcome complete"), "stack"), ["web"]);

        // They outlive a request that names none, and go with the stack.
        assert_eq!(client.up("web", "stack.yaml")["labels"], json!({"team": "shop", "tier": "front"}));
        assert_eq!(client.run("label web --remove tier").succeeds().stdout, "team=shop\n");
        delete(&server, "web");
        assert_eq!(client.up("web", "stack.yaml").get("labels"), None);
    });
}

#[test]
fn a_bad_label_or_filter_is_refused_and_an_unknown_parameter_gets_a_warning() {
    let (project, _) = in_a_folder();
    let server = project.serve("");
    converge(&server, "web", &body(values(["a"])));
    let many: Value = (0..33).map(|number| (format!("k{number}"), Value::from("v"))).collect();
    for (labels, status) in
        [(json!({"": "v"}), 400), (json!({"a=b": "v"}), 400), (json!({"k": "\u{1b}[2J"}), 400), (many, 422)]
    {
        server.post("/v1/stacks/web/labels").json(&json!({"labels": labels})).expect(status);
        let mut up = body(values(["b"]));
        up["labels"] = labels;
        server.put("/v1/stacks/web").json(&up).expect(status);
    }
    assert_eq!(server.get("/v1/stacks/web").expect(200)["traversal"], "1");
    server.post("/v1/stacks/nothing/labels").json(&json!({"labels": {}})).expect(404);
    for query in ["stacks?outcome=fialed", "stacks?outcome=drift", "feed?outcome=running", "stacks?prefix=a*"]
    {
        server.get(&format!("/v1/{query}")).expect(400);
    }

    let of_stack = ["stacks/web/resources", "stacks/web/events", "stacks/web/revisions"];
    for list in ["stacks", "feed", "providers"].into_iter().chain(of_stack) {
        let warnings = &server.get(&format!("/v1/{list}?limit=1&lable=a")).expect(200)["warnings"];
        assert!(matches!(each(warnings, "message")[..], [only] if only.contains("lable")), "{warnings}");
        assert_eq!(server.get(&format!("/v1/{list}?limit=1")).expect(200).get("warnings"), None);
    }
}

#[test]
fn the_pages_of_a_large_tree_add_up_to_the_whole_after_every_kind_of_change() {
    on_each_store(|project, _| {
        let server = project.serve("");
        let read = |query: &str| server.get(&format!("/v1/stacks/web/resources?{query}")).expect(200);
        let tree = |count: usize, last: Value| {
            let mut resources = values((0..count).map(|number| format!("r{number}")));
            let looped = json!({"type": "test::Value", "for_each": ["x", "y"], "properties": {"value": "${r1.value}"}});
            (resources["r1-loop"], resources["r5-last"]) = (looped, last);
            resources["r3-child"] = json!({"type": "child.yaml", "depends_on": ["r2"]});
            let child = "resources: {a: {type: test::Value, properties: {value: 1}}, \
                         b: {type: test::Value, properties: {value: '${a.value}'}}}";
            json!({"template": json!({"resources": resources}).to_string(), "files": {"child.yaml": child}})
        };
        let (fine, refused) = (
            json!({"type": "test::Value", "properties": {"value": "${r9.value}"}}),
            json!({"type": "api::Resource", "properties": {"path": "/things", "body": {"uses": "nothing"}}}),
        );
        for up in [tree(1400, refused), tree(1400, fine.clone()), tree(1030, fine.clone()), tree(10, fine)] {
            outcome(&server, &server.put("/v1/stacks/web").json(&up).expect(202));
            let (mut paged, mut after) = (Vec::new(), Some(String::new()));
            while let Some(cursor) = after {
                let page = read(&format!("limit=97&after={cursor}"));
                paged.extend(page["resources"].as_array().unwrap().clone());
                after = page["next"].as_str().map(Into::into);
            }
            assert!(paged.iter().any(|resource| text(&resource["name"]) == "r3-child/b"));
            assert_eq!(Value::from(paged), read("limit=100000")["resources"]);
        }
    });
}
