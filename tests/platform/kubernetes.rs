//! The kubernetes provider against a real API server. It has no kubelet, so a test writes what one would report.

mod bundles;
mod holders;
mod look_ups;
mod refusals;
mod released;
mod rollouts;
mod services;

use serde_json::{Value, json};
use sinter_harness::rest::{Fault, Match};
use sinter_harness::{Finished, Rest, wait_until};

use crate::outcome::{Scenario, changes};
use crate::servers::Servers;

#[track_caller]
fn cluster() -> Option<Servers> {
    Servers::start(&["kubernetes"])
}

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

/// Does what a person would, with `kubectl apply`.
fn apply_by_hand(cluster: &Servers, resource: &Value) {
    cluster.write("by-hand.json", resource["properties"]["manifest"].to_string());
    cluster.kubectl("apply -f by-hand.json");
}

fn uid(cluster: &Servers, what: &str) -> String {
    cluster.kubectl(&format!("get {what} -o jsonpath={{.metadata.uid}}"))
}

fn preview(cluster: &Servers, resources: Value) -> Finished {
    cluster.write("next.json", json!({"resources": resources}).to_string());
    cluster.run("preview s -t next.json")
}

#[test]
fn the_provider_passes_the_kit() {
    let Some(cluster) = &cluster() else { return };
    cluster.run("provider test k8s").succeeds().never_says("untested");
}

#[test]
fn defaults_are_no_drift_and_an_immutable_field_replaces() {
    let Some(cluster) = &cluster() else { return };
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

#[test]
fn a_custom_resource_waits_for_its_condition_and_its_finalizer() {
    let Some(cluster) = &cluster() else { return };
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

#[test]
fn what_others_made_is_left_alone_until_it_is_imported() {
    let Some(cluster) = &cluster() else { return };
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

#[test]
fn a_key_dropped_from_a_secret_goes_and_no_form_of_its_value_shows() {
    let Some(cluster) = &cluster() else { return };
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

#[test]
fn a_secrets_values_are_never_printed() {
    let Some(cluster) = &cluster() else { return };
    let written = object("v1", "Secret", "written", json!({"stringData": {"token": "in-the-template"}}));
    preview(cluster, json!({"written": written})).succeeds().says("token").never_says("in-the-template");

    let encoded = object("v1", "Secret", "encoded", json!({"data": {"token": "c2V0LW1l"}}));
    cluster.converge(json!({"written": written, "encoded": encoded}));
    cluster.kubectl(r#"patch secret written encoded -p {"stringData":{"token":"set-by-hand"}}"#);
    let drift = cluster.run("drift s --check").exits(4).says("2 drifted");
    drift.never_says("set-by-hand").never_says("c2V0LWJ5LWhhbmQ");
}

#[test]
fn what_is_dropped_after_an_import_goes_and_what_was_never_declared_stays() {
    let Some(cluster) = &cluster() else { return };
    let map = |data| object("v1", "ConfigMap", "keys", json!({"data": data}));
    let mut probed = deployment("a");
    probed["properties"]["manifest"]["spec"]["template"]["spec"]["containers"][0]["livenessProbe"] =
        json!({"httpGet": {"port": 80}});
    apply_by_hand(cluster, &map(json!({"kept": "1", "revoked": "2", "theirs": "3"})));
    apply_by_hand(cluster, &probed);
    let imported = json!({"keys": map(json!({"kept": "1", "revoked": "2"})), "web": probed});
    preview(cluster, imported.clone()).succeeds().says("ConfigMap/default/keys already exists");
    cluster.json("import s keys keys -t next.json");
    cluster.json("import s web web -t next.json");
    preview(cluster, imported).succeeds().says("nothing to do");

    cluster.converge(json!({"keys": map(json!({"kept": "1"})), "web": deployment("a")}));
    assert_eq!(cluster.kubectl("get configmap keys -o jsonpath={.data}"), r#"{"kept":"1","theirs":"3"}"#);
    assert_eq!(cluster.kubectl("get deployment web -o jsonpath={.spec..livenessProbe}"), "");
}

#[test]
fn no_copy_stays_of_a_value_that_is_dropped_from_an_imported_secret() {
    let Some(cluster) = &cluster() else { return };
    let secret = |data| json!({"keys": object("v1", "Secret", "keys", json!({"stringData": data}))});
    let imported = secret(json!({"kept": "first-value", "revoked": "second-value"}));
    apply_by_hand(cluster, &imported["keys"]);
    cluster.write("next.json", json!({"resources": imported}).to_string());
    cluster.json("import s keys keys -t next.json");
    cluster.converge(secret(json!({"kept": "first-value"})));
    let stored = cluster.kubectl("get secret keys -o json");
    assert!(stored.contains("kept") && !stored.contains("revoked"), "{stored}");
}

#[test]
fn an_object_stays_where_it_is_when_the_default_namespace_changes() {
    let Some(cluster) = &cluster() else { return };
    let map = |value| json!({"map": object("v1", "ConfigMap", "settled", json!({"data": {"k": value}}))});
    cluster.converge(map("1"));
    cluster.write("sinter.toml", cluster.read("sinter.toml") + "config.namespace = \"kube-public\"\n");
    assert_eq!(changes(&cluster.converge(map("2"))), ["map:updated"]);
    assert_eq!(cluster.kubectl("get configmap settled -o jsonpath={.data.k}"), "2");
}

#[test]
fn a_404_from_what_is_no_api_server_deletes_no_record() {
    let Some(cluster) = &cluster() else { return };
    cluster.converge(json!({"map": object("v1", "ConfigMap", "afar", json!({})), "web": deployment("a")}));
    let (config, other) = (cluster.read("sinter.toml"), Rest::start());
    let url = other.url();
    let grant = format!("config.base_url = \"{url}\"\nallow.http = [{{ origin = \"{url}\" }}]");
    cluster.write("sinter.toml", format!("[providers.k8s]\nsource = \"builtin:kubernetes\"\n{grant}"));
    other.inject(Match::new("GET", "/api"), Fault::Refuse(404, "no route".into()), 1000);
    cluster.json("resolve s map --server-moved");
    let refused = cluster.run("delete s --yes");
    cluster.write("sinter.toml", config).json("resolve s map --server-moved");
    refused.exits(1).says("is not that of an API server");
    assert_eq!(changes(&cluster.delete("s")), ["map:deleted", "web:deleted"]);
}

#[test]
fn another_stacks_object_is_read_but_not_imported() {
    let Some(cluster) = &cluster() else { return };
    let mut map = object("v1", "ConfigMap", "owned", json!({}));
    cluster.converge(json!({"map": map}));
    cluster.run("import other map owned -t stack.json --yes").exits(2).says("the stack s");
    map["external_id"] = "owned".into();
    cluster.write("other.json", json!({"resources": {"map": map}}).to_string());
    cluster.up("other", "other.json");
    cluster.delete("other");
}

#[test]
fn a_manifest_saved_from_the_cluster_is_a_manifest_like_any_other() {
    let Some(cluster) = &cluster() else { return };
    cluster.kubectl("create configmap saved");
    let mut saved: Value = serde_json::from_str(&cluster.kubectl("get configmap saved -o json")).unwrap();
    cluster.kubectl("delete configmap saved");
    for value in ["1", "2"] {
        saved["data"] = json!({"n": value});
        cluster.converge(json!({"saved": object("v1", "ConfigMap", "saved", saved.clone())}));
    }
    cluster.kubectl("label configmap saved seen=yes");
    assert!(cluster.drift().is_empty());
}

#[test]
fn text_is_stored_as_it_was_declared() {
    let Some(cluster) = &cluster() else { return };
    let data = json!({"text": "a\u{85}b \u{2028} c\u{7f}\u{9f}\u{feff}\u{ffff}\u{1f980}\t\\u0085"});
    cluster.converge(json!({"map": object("v1", "ConfigMap", "text", json!({"data": data}))}));
    let stored: Value = serde_json::from_str(&cluster.kubectl("get configmap text -o json")).unwrap();
    assert_eq!(stored["data"], data);
}

#[test]
fn an_added_subject_and_a_pending_deletion_are_drift() {
    let Some(cluster) = &cluster() else { return };
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "admin"}, "subjects": [{"kind": "User", "name": "a"}]});
    cluster.converge(json!({
        "admins": object("rbac.authorization.k8s.io/v1", "RoleBinding", "admins", binding),
        "held": object("v1", "ConfigMap", "held", json!({"metadata": {"finalizers": ["example.test/hold"]}})),
    }));
    cluster.kubectl("set subject rolebinding admins --user b");
    cluster.kubectl("delete configmap held --wait=false");
    let drift = cluster.drift();
    assert_eq!(
        [&drift["admins"], &drift["held"]],
        ["/manifest/subjects", "/manifest/metadata/deletionTimestamp"]
    );

    let before = uid(cluster, "configmap held");
    let mut repair = cluster.spawn("drift s --repair --yes");
    wait_until("the repair to wait", || cluster.run("events s").stdout.contains("example.test/hold"));
    let release = r#"patch configmap held --type merge -p {"metadata":{"finalizers":null}}"#;
    cluster.kubectl(release);
    repair.wait().succeeds();
    assert_ne!(uid(cluster, "configmap held"), before);
    assert_eq!(cluster.kubectl("get rolebinding admins -o jsonpath={.subjects[*].name}"), "a");
    cluster.kubectl(release);
}

#[test]
fn a_kind_is_known_by_its_group_and_outlives_its_version() {
    let Some(cluster) = &cluster() else { return };
    let define = |group: &str, beta_is_served: bool| {
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        let versions = json!([
            {"name": "v1beta1", "served": beta_is_served, "storage": false, "schema": schema},
            {"name": "v1", "served": true, "storage": true, "schema": schema},
        ]);
        let names = json!({"kind": "Gate", "plural": "gates"});
        let spec =
            json!({"spec": {"group": group, "scope": "Namespaced", "names": names, "versions": versions}});
        let name = format!("gates.{group}");
        apply_by_hand(cluster, &object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, spec));
    };
    define("a.test", true);
    define("b.test", true);
    let gate = |version| object(version, "Gate", "main", json!({}));
    cluster.converge(json!({"a": gate("a.test/v1beta1"), "b": gate("b.test/v1beta1")}));

    define("a.test", false);
    wait_until("the version to go", || !cluster.kubectl("get --raw /apis/a.test").contains("v1beta1"));
    assert!(cluster.drift().is_empty());
    cluster.delete("s");
    assert_eq!(cluster.kubectl("get gates.v1.a.test,gates.v1.b.test -o name"), "");
    cluster.kubectl("delete crd gates.a.test gates.b.test");
}
