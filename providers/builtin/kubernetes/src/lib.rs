//! Any Kubernetes object, by discovery and server-side apply. The host holds the credentials.

mod cluster;
mod drift;
mod manifest;
mod object;
mod readiness;

sinter_sdk::provider! {
    name: "kubernetes",
    needs: { http: "the cluster's API server, from a kubeconfig" },
    types: [object::KubernetesObject],
}
