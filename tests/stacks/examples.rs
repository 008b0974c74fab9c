//! The examples do what their descriptions say.

use serde_json::json;
use sinter_harness::project;

#[test]
fn the_site_converges_keeps_follows_edits_and_leaves_nothing() {
    let project = project!();
    project.copy("examples/site", "examples/site");
    let _ = std::fs::remove_dir_all(project.path("examples/site/public"));
    let up = "up site --config examples/site/sinter.toml -t examples/site/stack.yaml";
    let changes = |token, settings, assets, style, index| json!({"token": token, "settings": settings, "assets": assets, "style": style, "index": index});

    let first = project.json(up);
    assert_eq!(first["changes"], changes("created", "created", "created", "created", "created"));
    assert_eq!(first["outputs"], json!({"page": "public/index.html", "admin_token": "(secret)"}));
    let token = project.run("outputs site admin_token --show-secrets").succeeds().stdout;
    assert_eq!(token.trim().len(), 32);
    assert_eq!(project.read("examples/site/public/.env"), format!("ADMIN_TOKEN={token}"));

    assert_eq!(project.json(up)["changes"], changes("kept", "kept", "kept", "kept", "kept"));
    let retitled = project.json(&format!("{up} -p title=Grüße"));
    assert_eq!(retitled["changes"], changes("kept", "kept", "kept", "kept", "updated"));
    assert!(project.read("examples/site/public/index.html").contains("<h1>Grüße</h1>"));
    project.write("examples/site/style.css", "body { color: teal }\n");
    let restyled = project.json(&format!("{up} -p title=Grüße"));
    assert_eq!(restyled["changes"], changes("kept", "kept", "kept", "updated", "updated"));

    project.json("delete site --config examples/site/sinter.toml");
    assert_eq!(project.path("examples/site/public").read_dir().unwrap().count(), 0);
    assert_eq!(project.json("list"), json!([]));
}

#[test]
fn taking_a_tenant_out_of_the_nested_example_touches_only_that_tenant() {
    let project = project!();
    project.copy("examples/nested", ".");
    let _ = std::fs::remove_dir_all(project.path("tenants"));
    assert_eq!(
        project.up("all", "stack.yaml")["outputs"]["homes"],
        json!(["tenants/acme", "tenants/globex"])
    );
    let settings = project.read("tenants/globex/worker-1.conf");

    let report = project.json("up all -t stack.yaml -p tenants=globex");
    for (path, change) in report["nested_changes"].as_object().unwrap() {
        assert_eq!(change, if path.starts_with("tenants/acme") { "deleted" } else { "kept" }, "{path}");
    }
    assert!(!project.exists("tenants/acme"));
    assert_eq!(project.read("tenants/globex/worker-1.conf"), settings);

    project.delete("all");
    assert_eq!(project.path("tenants").read_dir().unwrap().count(), 0);
}
