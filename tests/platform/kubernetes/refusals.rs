//! What comes of a manifest that the server turns down.

use serde_json::{Value, json};
use sinter_harness::wait_until;

use super::{apply_by_hand, cluster, deployment, object, preview, uid, widgets};
use crate::outcome::{Scenario, changes};
use crate::servers::{Servers, run};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn with(mut resource: Value, path: &str, value: Value) -> Value {
    *path.split('.').fold(&mut resource["properties"]["manifest"], |place, key| &mut place[key]) = value;
    resource
}

fn is_refused(cluster: &Servers, line: &str) -> bool {
    run(&mut cluster.kubectl_command(&format!("{line} --dry-run=server"))).status != Some(0)
}

#[test]
fn a_wrong_manifest_is_rejected_by_the_preview_in_the_servers_words() {
    let Some(cluster) = &cluster() else { return };
    let resources = json!({
        "misspelt": with(deployment("a"), "spec.replicaz", json!("two")),
        "unencoded": object("v1", "Secret", "a", json!({"data": {"a": "not base64!"}})),
        "escaping": object("v1", "ConfigMap", "../secrets/b", json!({})),
        "list": object("v1", "List", "c", json!({"items": []})),
        "unknown": object("apps/v1beta1", "Deployment", "d", json!({})),
    });
    let rejected = preview(cluster, resources).exits(2).says(".spec.replicaz").says("base64");
    rejected.says("cannot be a name").says("`Bundle`").says("no kind Deployment in apps/v1beta1");

    let deprecated = object("v1", "Endpoints", "e", json!({}));
    let removed = object("networking.k8s.io/v1beta1", "Ingress", "f", json!({}));
    let warned = preview(cluster, json!({"deprecated": deprecated, "removed": removed})).succeeds();
    warned.says("is deprecated").says("no kind Ingress in networking.k8s.io/v1beta1");
}

#[test]
fn a_refusal_that_only_the_run_meets_is_a_plain_failure() {
    let Some(cluster) = &cluster() else { return };
    let resources = |value: &str| {
        let secret = object("v1", "Secret", "late", json!({"data": {"a": value}}));
        json!({"p": {"type": "random::Password"}, "secret": with(secret, "stringData.b", json!("${p.value}"))})
    };
    cluster.attempt(resources("not base64!")).exits(1).says("base64").never_says("undecided");
    assert_eq!(changes(&cluster.converge(resources("YQ=="))), ["secret:created"]);
}

#[test]
fn a_create_waits_for_a_webhook_that_is_down() {
    let Some(cluster) = &cluster() else { return };
    let hook = json!({"webhooks": [{
        "name": "down.example.test", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": "default", "name": "missing"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    }]});
    apply_by_hand(cluster, &object(ADMISSION, "ValidatingWebhookConfiguration", "down", hook));
    wait_until("the webhook to be called", || is_refused(cluster, "create configmap probe"));
    let resources = json!({"map": object("v1", "ConfigMap", "hooked", json!({}))});
    preview(cluster, resources.clone()).succeeds().says("down.example.test");
    cluster.run("up s -t next.json --yes --timeout 1s").exits(1).never_says("undecided");
    cluster.delete("s");

    let mut up = cluster.start(resources);
    wait_until("the create to be tried", || cluster.run("events s").stdout.contains("down.example.test"));
    cluster.kubectl("delete validatingwebhookconfiguration down");
    up.wait().succeeds();
}

#[test]
fn a_policys_denial_deletes_nothing() {
    let Some(cluster) = &cluster() else { return };
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]});
    let policy = json!({"spec": {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "object.metadata.name != 'ruled'", "message": "data: field is immutable"}],
    }});
    let binding = json!({"spec": {"policyName": "fixed", "validationActions": ["Deny"]}});
    apply_by_hand(cluster, &object(ADMISSION, "ValidatingAdmissionPolicy", "fixed", policy));
    apply_by_hand(cluster, &object(ADMISSION, "ValidatingAdmissionPolicyBinding", "fixed", binding));
    let map = |team| json!({"map": object("v1", "ConfigMap", "ruled", json!({"data": {"team": team}}))});
    cluster.converge(map("a"));
    let before = uid(cluster, "configmap ruled");
    wait_until("the policy to hold", || is_refused(cluster, "label configmap ruled a=b"));

    preview(cluster, map("b")).succeeds().says("1 to update").says("denied request");
    cluster.attempt(map("b")).exits(1).says("denied request");
    assert_eq!(uid(cluster, "configmap ruled"), before);
    cluster.kubectl("delete validatingadmissionpolicybinding,validatingadmissionpolicy fixed");
}

#[test]
fn a_claim_is_replaced_only_on_request() {
    let Some(cluster) = &cluster() else { return };
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = object("v1", "PersistentVolumeClaim", "immutable-log", json!({"spec": spec}));
    let changed = |path, value| json!({"claim": with(claim.clone(), path, value)});
    cluster.converge(changed("spec.volumeMode", json!("Filesystem")));
    let before = uid(cluster, "pvc immutable-log");
    assert_eq!(changes(&cluster.converge(json!({"claim": claim}))), ["claim:updated"]);
    cluster.attempt(changed("metadata.labels.team", json!("not a label"))).exits(2).says("metadata.labels");
    cluster.run("up s -t stack.json --yes --replace claim").exits(2).says("metadata.labels");
    cluster.attempt(changed("spec.volumeMode", json!("Block"))).exits(2).says("`--replace claim`");
    assert_eq!(uid(cluster, "pvc immutable-log"), before);

    assert_eq!(changes(&cluster.json("up s -t stack.json --replace claim")), ["claim:replaced"]);
}

#[test]
fn a_definition_and_what_a_controller_has_taken_up_are_not_replaced() {
    let Some(cluster) = &cluster() else { return };
    let resources = |scope: &str, colour: &str| {
        let mut widget = object("example.test/v1", "Widget", "w", json!({"spec": {"colour": colour}}));
        widget["depends_on"] = "definition".into();
        json!({"definition": with(widgets(), "spec.scope", json!(scope)), "widget": widget})
    };
    cluster.converge(resources("Namespaced", "red"));
    cluster.kubectl(r#"patch widget w --type merge -p {"status":{"volumes":3}}"#);
    let before = uid(cluster, "widget w");
    cluster.attempt(resources("Cluster", "red")).exits(2).says("spec.scope").says("`--replace definition`");
    cluster.attempt(resources("Namespaced", "blue")).exits(1).says("spec.colour").says("`--replace widget`");
    assert_eq!(uid(cluster, "widget w"), before);
}

#[test]
fn nothing_is_deleted_for_a_successor_that_would_be_refused() {
    let Some(cluster) = &cluster() else { return };
    cluster.converge(json!({"web": deployment("a")}));
    let before = uid(cluster, "deployment web");
    let typo = with(deployment("a"), "spec.selector.matchLabels.app", json!("typo"));
    cluster.attempt(json!({"web": typo})).exits(2).says("does not match");
    assert_eq!(uid(cluster, "deployment web"), before);
}

#[test]
fn a_replacement_on_request_deletes_nothing_for_a_successor_that_would_be_refused() {
    let Some(cluster) = &cluster() else { return };
    apply_by_hand(cluster, &deployment("a"));
    let before = uid(cluster, "deployment web");
    let part = object("apps/v1", "Deployment", "web", json!({"spec": {"replicas": 1}}));
    preview(cluster, json!({"web": part})).succeeds();
    cluster.json("import s web web -t next.json");
    let typo = with(deployment("a"), "spec.selector.matchLabels.app", json!("typo"));
    cluster.write("next.json", json!({"resources": {"web": typo}}).to_string());
    cluster.run("up s -t next.json --yes --replace web").exits(2).says("does not match");
    assert_eq!(uid(cluster, "deployment web"), before);

    let spec = json!({"spec": {"containers": [{"name": "a", "image": "a"}]}});
    let pod = with(object("v1", "Pod", "lax", spec), "metadata.namespace", json!("${space.name}"));
    cluster.converge(json!({"space": object("v1", "Namespace", "guarded", json!({})), "pod": pod}));
    let before = uid(cluster, "pod lax -n guarded");
    cluster.kubectl("label namespace guarded pod-security.kubernetes.io/enforce=restricted");
    wait_until("the label to hold", || is_refused(cluster, "run probe -n guarded --image a"));
    cluster.run("up s -t stack.json --yes --replace pod").exits(2).says("PodSecurity");
    assert_eq!(uid(cluster, "pod lax -n guarded"), before);
}

#[test]
fn any_immutable_field_is_previewed_as_a_replacement() {
    let Some(cluster) = &cluster() else { return };
    let resources = |controller: &str, address: &str| {
        let service =
            json!({"type": "NodePort", "clusterIP": address, "ports": [{"port": 80, "nodePort": 30080}]});
        json!({
            "class": object("networking.k8s.io/v1", "IngressClass", "c", json!({"spec": {"controller": controller}})),
            "service": object("v1", "Service", "fixed", json!({"spec": service})),
        })
    };
    cluster.converge(resources("example.test/a", "10.0.0.10"));
    let next = resources("example.test/b", "10.0.0.11");
    preview(cluster, next.clone()).succeeds().says("2 to replace").says("forces replacement");
    assert_eq!(changes(&cluster.converge(next)), ["class:replaced", "service:replaced"]);
}

#[test]
fn a_default_that_stands_in_the_way_is_dropped() {
    let Some(cluster) = &cluster() else { return };
    let strategy = || cluster.kubectl("get deployment web -o jsonpath={.spec.strategy}");
    cluster.converge(json!({"web": deployment("a")}));
    let recreating = with(deployment("a"), "spec.strategy.type", json!("Recreate"));
    assert_eq!(changes(&cluster.converge(json!({"web": recreating}))), ["web:updated"]);
    assert_eq!(strategy(), r#"{"type":"Recreate"}"#);
    cluster.converge(json!({"web": deployment("a")}));
    assert!(strategy().contains("RollingUpdate"));
}

#[test]
fn a_grant_without_dry_runs_still_previews_and_replaces() {
    let Some(cluster) = &cluster() else { return };
    let view = |path| cluster.kubectl(&format!("config view --raw -o jsonpath={{{path}}}"));
    let (server, token) = (view(".clusters[0].cluster.server"), view(".users[0].user.token"));
    cluster.write("token", token).write(
        "sinter.toml",
        format!(
            r#"
            [providers.k8s]
            source = "builtin:kubernetes"
            config.base_url = "{server}"
            [[providers.k8s.allow.http]]
            origin = "{server}"
            ca_bundle = ".servers/ca.crt"
            headers.authorization = {{ file = "token", prefix = "Bearer " }}
            "#
        ),
    );
    cluster.converge(json!({"web": deployment("a")}));
    let before = uid(cluster, "deployment web");
    let typo = with(deployment("a"), "spec.selector.matchLabels.app", json!("typo"));
    cluster.attempt(json!({"web": typo})).exits(1).says("does not match");
    assert_eq!(uid(cluster, "deployment web"), before);

    preview(cluster, json!({"web": deployment("b")})).succeeds().says("`--replace web`");
    assert_eq!(changes(&cluster.up("s", "next.json")), ["web:replaced"]);
}
