//! When a workload counts as ready.

use serde_json::{Value, json};
use sinter_harness::wait_until;

use super::{cluster, deployment, object, widgets};
use crate::outcome::Scenario;
use crate::servers::Servers;

fn web(kind: &str, image: &str, ready_when: Value) -> Value {
    let mut web = deployment("a");
    web["properties"]["ready_when"] = ready_when;
    web["properties"]["manifest"]["kind"] = kind.into();
    web["properties"]["manifest"]["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    json!({"web": web})
}

fn await_note(cluster: &Servers, note: &str) {
    wait_until(note, || cluster.run("events s").stdout.contains(note));
}

/// Reports one ready pod among `replicas`, as the kind's controller would.
fn report(cluster: &Servers, kind: &str, generation: u32, replicas: u32, progress: &str) {
    let status = json!({"status": {
        "observedGeneration": generation, "replicas": replicas,
        "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": progress, "message": progress},
        ],
    }});
    cluster.kubectl(&format!("patch {kind} web --subresource status --type merge -p {status}"));
}

#[test]
fn a_rollout_is_ready_only_once_every_pod_is_new_and_available() {
    let Some(cluster) = &cluster() else { return };
    let start = |image| cluster.start(web("Deployment", image, json!({"condition": "Available"})));
    let mut up = start("web:1");
    await_note(cluster, "Available is not reported yet");
    report(cluster, "deployment", 1, 1, "NewReplicaSetAvailable");
    up.wait().succeeds();

    let mut up = start("missing");
    await_note(cluster, "has not seen the change");
    report(cluster, "deployment", 2, 2, "ReplicaSetUpdated");
    await_note(cluster, "must still be replaced");
    report(cluster, "deployment", 2, 2, "ProgressDeadlineExceeded");
    up.wait().exits(1).says("ProgressDeadlineExceeded");
}

#[test]
fn a_field_of_an_old_status_says_nothing() {
    let Some(cluster) = &cluster() else { return };
    let ready = json!({"field": "status.readyReplicas", "equals": 1});
    for (generation, note) in [(1, "status.readyReplicas is null"), (2, "has not seen the change")] {
        let mut up = cluster.start(web("StatefulSet", &format!("web:{generation}"), ready.clone()));
        await_note(cluster, note);
        report(cluster, "statefulset", generation, 1, "Done");
        up.wait().succeeds();
    }
}

#[test]
fn what_its_controller_has_given_up_on_is_not_waited_for() {
    let Some(cluster) = &cluster() else { return };
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
    let mut job = object("batch/v1", "Job", "once", json!({"spec": {"template": {"spec": pod}}}));
    job["properties"]["ready_when"] = json!({"condition": "Complete"});
    let mut widget = object("example.test/v1", "Widget", "w", json!({}));
    widget["properties"]["ready_when"] = json!({"condition": "Ready"});
    widget["depends_on"] = "definition".into();
    let mut up = cluster.start(json!({"job": job, "definition": widgets(), "widget": widget}));
    await_note(cluster, "Complete is not reported yet");
    await_note(cluster, "Ready is not reported yet");

    let hold = |names: &[&str]| {
        let condition = |name| json!({"type": name, "status": "True", "message": "as reported"});
        json!({"status": {"startTime": "2020-01-01T00:00:00Z", "conditions": Vec::from_iter(names.iter().map(condition))}})
    };
    let patch = |what: &str, names| {
        cluster.write("patch.json", hold(names).to_string());
        cluster.kubectl(&format!("patch {what} --type merge --patch-file patch.json"));
    };
    patch("job once --subresource status", &["FailureTarget", "Failed"]);
    patch("widget w", &["Ready", "Reconciling"]);
    await_note(cluster, "Reconciling is True");
    patch("widget w", &["Stalled"]);
    up.wait().exits(1).says("Failed is True: as reported").says("Stalled is True: as reported");
}

#[test]
fn a_daemon_set_and_a_replica_set_wait_for_every_pod() {
    let daemons =
        ["desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled", "numberReady"];
    for (kind, counts, last) in [
        ("DaemonSet", &daemons[..], "numberAvailable"),
        ("ReplicaSet", &["replicas", "readyReplicas"], "availableReplicas"),
    ] {
        // Each has a state of its own, as a deleted stack's events would show the notes too soon.
        let Some(cluster) = &cluster() else { return };
        let set = |field: &str| {
            let status = json!({"status": {"observedGeneration": 1, field: 1}});
            cluster.kubectl(&format!("patch {kind} web --subresource status --type merge -p {status}"));
        };
        let mut up = cluster.start(web(kind, "web:1", json!({"field": "status.observedGeneration"})));
        await_note(cluster, "status.observedGeneration is null");
        counts.iter().for_each(|field| set(field));
        await_note(cluster, "0 of 1 pods are available");
        set(last);
        up.wait().succeeds();
    }
}
