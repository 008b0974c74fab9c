//! When a workload counts as ready.

use serde_json::{Value, json};
use sinter_harness::wait_until;

use super::deployment;
use crate::outcome::Scenario;
use crate::servers::Servers;

pub const ALL: &[fn(&Servers)] =
    &[a_rollout_is_ready_only_once_every_pod_is_new_and_available, a_field_of_an_old_status_says_nothing];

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

fn a_rollout_is_ready_only_once_every_pod_is_new_and_available(cluster: &Servers) {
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

fn a_field_of_an_old_status_says_nothing(cluster: &Servers) {
    let ready = json!({"field": "status.readyReplicas", "equals": 1});
    for (generation, note) in [(1, "status.readyReplicas is null"), (2, "has not seen the change")] {
        let mut up = cluster.start(web("StatefulSet", &format!("web:{generation}"), ready.clone()));
        await_note(cluster, note);
        report(cluster, "statefulset", generation, 1, "Done");
        up.wait().succeeds();
    }
}
