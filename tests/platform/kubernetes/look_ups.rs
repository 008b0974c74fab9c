//! Objects that a template reads, and does not manage.

use serde_json::{Value, json};
use sinter_harness::Finished;

use super::cluster;
use crate::servers::Servers;

fn look_up(cluster: &Servers, command: &str, properties: Value) -> Finished {
    let data = json!({"found": {"type": "k8s::Object", "properties": properties}});
    let outputs =
        json!({"name": {"value": "${data.found.name}"}, "object": {"value": "${data.found.object}"}});
    cluster.write("stack.json", json!({"data": data, "resources": {}, "outputs": outputs}).to_string());
    cluster.run(&format!("{command} s -t stack.json --yes --json"))
}

#[test]
fn an_object_is_found_by_its_name_or_by_labels_that_it_alone_has() {
    let Some(cluster) = &cluster() else { return };
    for (name, tier) in [("blue", "front"), ("green", "back"), ("red", "back")] {
        cluster.kubectl(&format!("create secret generic {name} -n kube-public --from-literal k=set-by-hand"));
        cluster.kubectl(&format!("label secret {name} -n kube-public app=shop tier={tier}"));
    }
    let secret = |key: &str, value: &str| json!({"api_version": "v1", "kind": "Secret", "namespace": "kube-public", key: value});
    let outputs = |properties| look_up(cluster, "up", properties).succeeds().json()["outputs"].clone();
    let found = outputs(secret("label_selector", "app=shop,tier in (front, side)"));
    assert_eq!(
        [&found["name"], &found["object"]["kind"], &found["object"]["data"]],
        ["blue", "Secret", "(secret)"]
    );
    assert_eq!(outputs(secret("name", "blue")), found);
    assert_eq!(
        outputs(json!({"api_version": "v1", "kind": "Namespace", "name": "default"}))["name"],
        "default"
    );

    for (properties, cause) in [
        (secret("name", "grey"), "nothing was found"),
        (secret("label_selector", "tier=none"), "nothing was found"),
        (secret("label_selector", "tier=back"), "several objects"),
        (secret("label_selector", "tier in ("), "status 400"),
        (secret("name", "../configmaps/a"), "cannot be a name"),
        (secret("kind", "Secret"), "either `name` or `label_selector`"),
        (secret("kind", "Sekret"), "no kind Sekret in v1"),
    ] {
        look_up(cluster, "preview", properties).exits(2).says(cause);
    }
    cluster.kubectl("delete secret blue green red -n kube-public");
}
