use serde_json::{Value, json};
use sinter_harness::wait_until;

use crate::outcome::{Scenario, changes};
use crate::servers::Servers;

fn object(api_version: &str, kind: &str, name: &str, mut manifest: Value) -> Value {
    manifest["apiVersion"] = api_version.into();
    manifest["kind"] = kind.into();
    manifest["metadata"]["name"] = name.into();
    json!({"type": "k8s::Object", "properties": {"manifest": manifest}})
}

fn deployment(label: &str) -> Value {
    let container = json!({"name": "web", "image": "web:1", "resources": {"limits": {"cpu": "1000m", "memory": "1024Mi"}}});
    let template = json!({"metadata": {"labels": {"app": label}}, "spec": {"hostNetwork": false, "containers": [container]}});
    object(
        "apps/v1",
        "Deployment",
        "web",
        json!({"spec": {"selector": {"matchLabels": {"app": label}}, "template": template}}),
    )
}

fn widgets() -> Value {
    let colour = json!({"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "is immutable"}]});
    let schema = json!({"type": "object", "properties": {
        "spec": {"type": "object", "properties": {"colour": colour}},
        "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }});
    let spec = json!({
        "group": "example.test", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
    });
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "widgets.example.test",
        json!({"spec": spec}),
    )
}

/// One server is shared, because it takes seconds to start.
#[test]
fn against_a_real_api_server() {
    let Some(cluster) = Servers::start(&["kubernetes"]) else { return };
    cluster.run("provider test k8s").succeeds().never_says("untested");
    for scenario in [
        defaults_are_no_drift_and_an_immutable_field_replaces,
        a_custom_resource_waits_for_its_condition_and_its_finalizer,
        what_others_made_is_left_alone_until_it_is_imported,
        a_key_dropped_from_a_secret_goes_and_no_form_of_its_value_shows,
        a_wrong_manifest_fails_in_the_servers_words,
    ] {
        scenario(&cluster);
        cluster.delete("s");
    }
}

fn defaults_are_no_drift_and_an_immutable_field_replaces(cluster: &Servers) {
    cluster.converge(json!({"web": deployment("a")}));
    cluster.kubectl("scale deployment web --replicas 3");
    assert!(cluster.drift().is_empty());
    cluster.kubectl("set image deployment/web web=web:2");
    assert!(cluster.drift()["web"].starts_with("/manifest/spec/template/spec/containers"));
    cluster.json("drift s --repair");
    assert_eq!(cluster.kubectl("get deployment web -o jsonpath={.spec.replicas}/{..image}"), "3/web:1");

    cluster.write("next.json", json!({"resources": {"web": deployment("b")}}).to_string());
    assert_eq!(cluster.json("preview s -t next.json")["resources"][0]["delete_first"], true);
    assert_eq!(changes(&cluster.up("s", "next.json")), ["web:replaced"]);
}

fn a_custom_resource_waits_for_its_condition_and_its_finalizer(cluster: &Servers) {
    let resources = |colour: &str| {
        let mut widget = object("example.test/v1", "Widget", "w", json!({"spec": {"colour": colour}}));
        widget["depends_on"] = "definition".into();
        json!({"definition": widgets(), "widget": widget})
    };
    let has_noted = |note: &str| cluster.run("events s").stdout.contains(note);
    cluster.converge(resources("red"));
    assert_eq!(changes(&cluster.converge(resources("blue"))), ["widget:replaced"]);

    let mut waiting = resources("blue");
    waiting["widget"]["properties"]["ready_when"] = json!({"condition": "Ready"});
    let mut up = cluster.start(waiting);
    wait_until("the widget to be pending", || has_noted("Ready is not reported yet"));
    let patch = json!({"metadata": {"finalizers": ["example.test/hold"]}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    cluster.kubectl(&format!("patch widget w --type merge -p {patch}"));
    up.wait().succeeds();

    let mut delete = cluster.spawn("delete s --yes");
    wait_until("the delete to be pending", || has_noted("example.test/hold"));
    cluster.kubectl(r#"patch widget w --type merge -p {"metadata":{"finalizers":null}}"#);
    delete.wait().succeeds();
    assert_eq!(cluster.kubectl("get crd -o name"), "");
}

fn what_others_made_is_left_alone_until_it_is_imported(cluster: &Servers) {
    let map = |name| object("v1", "ConfigMap", name, json!({"data": {"k": "ours"}}));
    let value = |name| cluster.kubectl(&format!("get configmap {name} -o jsonpath={{.data.k}}"));
    cluster.kubectl("create configmap taken --from-literal k=theirs");
    cluster
        .attempt(json!({"taken": map("taken"), "swapped": map("swapped")}))
        .exits(1)
        .says("already exists");
    cluster.kubectl("delete configmap swapped");
    cluster.kubectl("create configmap swapped --from-literal k=theirs");
    cluster.delete("s");
    assert_eq!([value("taken"), value("swapped")], ["theirs"; 2]);

    cluster.json("import s taken taken -t stack.json");
    cluster.converge(json!({"taken": map("taken")}));
    assert_eq!(value("taken"), "ours");
}

fn a_key_dropped_from_a_secret_goes_and_no_form_of_its_value_shows(cluster: &Servers) {
    let secret = |data| json!({"p": {"type": "random::Password"}, "secret": object("v1", "Secret", "s", json!({"stringData": data}))});
    cluster.converge(secret(json!({"a": "${p.value}", "b": "2"})));
    cluster.converge(secret(json!({"a": "${p.value}"})));
    let data: Value = serde_json::from_str(&cluster.kubectl("get secret s -o jsonpath={.data}")).unwrap();
    assert_eq!(data.as_object().unwrap().len(), 1);
    cluster.run("show s --json").succeeds().never_says(data["a"].as_str().unwrap());
    assert!(cluster.drift().is_empty());
    cluster.kubectl(r#"patch secret s -p {"stringData":{"a":"set-by-hand"}}"#);
    cluster.run("drift s --check").exits(4).never_says("set-by-hand");
}

fn a_wrong_manifest_fails_in_the_servers_words(cluster: &Servers) {
    let misspelt = object("v1", "ConfigMap", "a", json!({"date": {}}));
    let escaping = object("v1", "ConfigMap", "../secrets/b", json!({}));
    cluster.attempt(json!({"a": misspelt, "b": escaping})).exits(1).says(".date").says("cannot be a name");
}
