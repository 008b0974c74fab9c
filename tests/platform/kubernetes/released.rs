//! Objects that the provider of release 0.1.0 made.

use serde_json::json;
use sinter_harness::repository;

use super::{cluster, deployment, object, widgets};
use crate::outcome::{Scenario, changes};

#[test]
fn they_are_carried_on_unchanged() {
    let Some(cluster) = &cluster() else { return };
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [{"kind": "User", "name": "a"}]});
    let mut resources = json!({
        "web": deployment("a"),
        "secret": object("v1", "Secret", "old", json!({"stringData": {"token": "written-long-ago"}})),
        "binding": object("rbac.authorization.k8s.io/v1", "RoleBinding", "old", binding),
        "definition": widgets(),
        "widget": object("example.test/v1", "Widget", "old", json!({"spec": {"colour": "red"}})),
    });
    resources["widget"]["depends_on"] = "definition".into();
    let config = cluster.read("sinter.toml");
    let component = repository().join("tests/platform/kubernetes/0.1.0.wasm");
    cluster.write("released.wasm", std::fs::read(component).unwrap());
    cluster.write("sinter.toml", config.replace("builtin:kubernetes", "./released.wasm"));
    cluster.converge(resources.clone());
    let objects = "deployment/web secret/old rolebinding/old widget/old crd/widgets.example.test";
    let versions =
        || cluster.kubectl(&format!("get {objects} -o jsonpath={{.items[*].metadata.resourceVersion}}"));
    let ids = || {
        let names = ["web", "secret", "binding", "definition", "widget"];
        names.map(|name| cluster.json(&format!("show s {name}"))["id"].as_str().unwrap().to_owned())
    };
    let before = (versions(), ids());

    cluster.write("sinter.toml", config);
    assert!(cluster.drift().is_empty());
    assert_eq!(changes(&cluster.converge(resources.clone())), [""; 0]);
    assert_eq!((versions(), ids()), before);

    resources["secret"]["properties"]["manifest"]["stringData"]["token"] = "new".into();
    assert_eq!(changes(&cluster.converge(resources)), ["secret:updated"]);
    assert_eq!(changes(&cluster.json("up s -t stack.json --replace web")), ["web:replaced"]);
    assert_eq!(ids(), before.1);
}
