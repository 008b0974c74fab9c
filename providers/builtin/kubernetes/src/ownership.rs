//! Makes sinter the only owner of what it declared.
//!
//! An apply removes a field that the manifest has dropped only if no other manager owns it too. Whoever made an
//! imported object owns all of it, for ever.

use sinter_sdk::prelude::*;

use crate::cluster::{Cluster, Method};

/// `before` gives the manifest that is about to be superseded, as it would be applied.
pub fn claim(
    cluster: &Cluster,
    path: &str,
    live: &Json,
    before: impl FnOnce() -> Result<Json>,
) -> Result<()> {
    let Some(entries) = live["metadata"]["managedFields"].as_array() else { return Ok(()) };
    if !entries.iter().any(yields) {
        return Ok(());
    }
    let own = |object: &Json| {
        let mut entries = object["metadata"]["managedFields"].as_array()?.iter();
        entries
            .find(|entry| entry["manager"] == cluster.field_manager && entry["operation"] == "Apply")
            .cloned()
    };
    let mut claimed = entries.clone();
    let ours = match own(live) {
        Some(ours) => ours,
        None => {
            let applied = match cluster.dry_run(Method::Apply, path, &before()?)?.0 {
                Err(refusal) if refusal.code == 429 || refusal.reason == "InternalError" => {
                    return Err(refusal.before_storing());
                }
                answer => answer.ok(),
            };
            // A manifest that cannot be applied must not stand in the way of its correction.
            let Some(mut ours) = applied.as_ref().and_then(own) else { return Ok(()) };
            ours["time"].take();
            claimed.push(ours.clone());
            ours
        }
    };
    for entry in claimed.iter_mut().filter(|entry| yields(entry) && **entry != ours) {
        release(&mut entry["fieldsV1"], &ours["fieldsV1"]);
    }
    if claimed == *entries {
        return Ok(());
    }
    let version = &live["metadata"]["resourceVersion"];
    let mut metadata = json!({"resourceVersion": version, "managedFields": claimed});
    // kubectl's copy of a Secret would keep each value that is dropped or changed from now on.
    if live["kind"] == "Secret" {
        metadata["annotations"] = json!({"kubectl.kubernetes.io/last-applied-configuration": null});
    }
    cluster.merge(path, &json!({"metadata": metadata}))
}

/// Other appliers share a field on purpose, and so does an autoscaler, which writes through a subresource.
fn yields(entry: &Json) -> bool {
    entry["subresource"].is_null() && (entry["operation"] == "Update" || entry["manager"] == "kubectl")
}

/// Takes `ours` out of `theirs`. An item of a list goes whole, or its defaults would outlast what they belong to.
fn release(theirs: &mut Json, ours: &Json) {
    let Some(theirs) = theirs.as_object_mut() else { return };
    theirs.retain(|key, part| {
        let Some(own) = ours.get(key) else { return true };
        release(part, own);
        !key.starts_with("k:") && part.as_object().is_some_and(|rest| rest.keys().any(|key| key != "."))
    });
}
