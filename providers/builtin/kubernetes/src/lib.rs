//! Any Kubernetes object, by discovery and server-side apply. The host holds the credentials.

mod bundle;
mod cluster;
mod documents;
mod drift;
mod dry_run;
mod kind;
mod manifest;
mod object;
mod ownership;
mod plan;
mod readiness;
mod refusal;
mod search;
mod yaml;

use sinter_heap as _;

sinter_sdk::provider! {
    name: "kubernetes",
    needs: { http: "the cluster's API server, from a kubeconfig" },
    types: [object::KubernetesObject, bundle::Bundle],
    data: [search::Search],
}
