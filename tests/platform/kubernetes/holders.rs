//! Namespaces, definitions and clusters, and what they hold.

use serde_json::json;
use sinter_harness::Rest;

use super::{cluster, deployment, object, uid, widgets};
use crate::outcome::{Scenario, changes};

#[test]
fn what_a_replaced_definition_held_is_made_again() {
    let Some(cluster) = &cluster() else { return };
    let mut resources = json!({
        "definition": widgets(),
        "widget": object("example.test/v1", "Widget", "w", json!({"spec": {"colour": "red"}})),
        "map": object("v1", "ConfigMap", "beside", json!({})),
    });
    resources["widget"]["depends_on"] = "definition".into();
    resources["map"]["depends_on"] = "definition".into();
    cluster.converge(resources);
    let before = uid(cluster, "widget w");
    let report = cluster.json("up s -t stack.json --replace definition");
    assert_eq!(changes(&report), ["definition:replaced", "widget:replaced"]);
    assert_ne!(uid(cluster, "widget w"), before);
}

#[test]
fn what_a_replaced_namespace_held_is_made_again_unless_it_is_protected() {
    let Some(cluster) = &cluster() else { return };
    let yaml = "{apiVersion: v1, kind: ConfigMap, metadata: {name: bundled}}";
    let mut resources = json!({
        "ns": object("v1", "Namespace", "holder", json!({})),
        "map": object("v1", "ConfigMap", "inside", json!({"metadata": {"namespace": "${ns.name}"}})),
        "b": {"type": "k8s::Bundle", "properties": {"yaml": yaml, "namespace": "${ns.name}"}},
    });
    resources["map"]["protect"] = true.into();
    cluster.converge(resources.clone());
    cluster.run("up s -t stack.json --replace ns --yes").exits(2).says("`map`: it is protected");
    resources["map"]["protect"] = false.into();
    cluster.converge(resources);

    let report = cluster.json("up s -t stack.json --replace ns");
    assert_eq!(
        changes(&report),
        ["b/ConfigMap.bundled:replaced", "b:updated", "map:replaced", "ns:replaced"]
    );
    assert!(cluster.drift().is_empty());
}

#[test]
fn a_kubeconfig_that_comes_to_name_another_cluster_is_refused_by_a_host_that_runs_on() {
    let Some(cluster) = &cluster() else { return };
    let (other, _host) = (Rest::start(), cluster.serve(""));
    cluster.converge(json!({"map": object("v1", "ConfigMap", "here", json!({}))}));
    let own = cluster.read(".servers/kubeconfig");
    let address = cluster.kubectl("config view -o jsonpath={.clusters[0].cluster.server}");
    cluster.write(".servers/kubeconfig", own.replace(&address, &other.url()));
    for line in ["delete s --yes", "up s -t stack.json --yes"] {
        cluster.run(line).exits(2).says(&format!("now points at {}", other.url()));
    }
    cluster.run("drift s").exits(1).says("--server-moved");
    assert!(other.calls().is_empty());
    cluster.write(".servers/kubeconfig", own);
    cluster.delete("s");
}

#[test]
fn an_ignored_field_keeps_its_live_value_through_an_update() {
    let Some(cluster) = &cluster() else { return };
    let mut web = deployment("a");
    web["properties"]["manifest"]["spec"]["replicas"] = 2.into();
    web["ignore_changes"] = json!(["manifest.spec.replicas"]);
    cluster.converge(json!({"web": web}));
    cluster.kubectl("scale deployment web --replicas 7");
    web["properties"]["manifest"]["spec"]["template"]["spec"]["containers"][0]["image"] = "web:2".into();
    assert_eq!(changes(&cluster.converge(json!({"web": web}))), ["web:updated"]);
    assert_eq!(cluster.kubectl("get deployment web -o jsonpath={.spec.replicas}/{..image}"), "7/web:2");
}
