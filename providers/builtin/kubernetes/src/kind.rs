//! What is known of particular kinds, beyond what the server tells.

use sinter_sdk::prelude::*;

pub const RBAC: &str = "rbac.authorization.k8s.io";
pub const SECRET: Kind = Kind("", "Secret");
pub const SERVICE: Kind = Kind("", "Service");
pub const DEFINITION: Kind = Kind("apiextensions.k8s.io", "CustomResourceDefinition");

/// A group, which is empty for the core one, and a kind within it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind<'a>(pub &'a str, pub &'a str);

/// The order in which a bundle's objects are made. They are deleted in reverse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Containers,
    /// What a pod or a binding must find when it is admitted.
    Prerequisites,
    /// Secrets are here because the cluster deletes a token whose account it does not find.
    Access,
    Workloads,
    /// Their finalizers need their operator, so they go while it still runs.
    CustomResources,
    /// They would hold up the other objects for as long as their own pods do not run.
    Interceptors,
}

impl Kind<'_> {
    pub fn stage(self) -> Stage {
        match self {
            Kind("", "Namespace") | DEFINITION => Stage::Containers,
            Kind("", "ServiceAccount" | "ConfigMap" | "LimitRange" | "ResourceQuota")
            | Kind(RBAC, "Role" | "ClusterRole")
            | Kind(_, "PriorityClass" | "RuntimeClass" | "StorageClass") => Stage::Prerequisites,
            Kind(RBAC, _) | SECRET => Stage::Access,
            Kind("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Stage::Interceptors,
            _ => Stage::Workloads,
        }
    }

    /// What would go with the `live` object, and could not be made again from a manifest.
    pub fn holds(self, live: &Json, declared: &Json, is_custom: bool) -> Option<&'static str> {
        let is_filled = |value: &Json| {
            value.as_array().is_some_and(|items| !items.is_empty())
                || value.as_object().is_some_and(|fields| !fields.is_empty())
        };
        let has_undeclared_keys = |field: &str| {
            let mut keys = live[field].as_object().into_iter().flat_map(Object::keys);
            keys.any(|key| declared[field][key].is_null() && declared["stringData"][key].is_null())
        };
        match self {
            Kind("", "Namespace") => Some("everything in it"),
            DEFINITION => Some("every object of its kind"),
            Kind("", "PersistentVolumeClaim" | "PersistentVolume") => Some("its data"),
            Kind("", "Secret" | "ConfigMap") => (has_undeclared_keys("data")
                || has_undeclared_keys("binaryData"))
            .then_some("the keys that others put in it"),
            Kind("apps", "StatefulSet") => {
                let policy = &live["spec"]["persistentVolumeClaimRetentionPolicy"];
                (policy["whenDeleted"] == "Delete").then_some("its volume claims")
            }
            _ => (is_custom && (is_filled(&live["metadata"]["finalizers"]) || is_filled(&live["status"])))
                .then_some("whatever its controller keeps for it"),
        }
    }

    /// The fields of an `object` that usually need a new one. They stand in for a dry run in a preview that
    /// does not know the whole manifest yet.
    pub fn immutable_fields(self, object: &Json) -> Vec<&'static str> {
        let mut fields = match self {
            SECRET => vec!["/type"],
            SERVICE => vec!["/spec/clusterIP"],
            Kind("apps", "Deployment" | "DaemonSet" | "ReplicaSet") => vec!["/spec/selector"],
            Kind("apps", "StatefulSet") => {
                vec![
                    "/spec/selector",
                    "/spec/serviceName",
                    "/spec/volumeClaimTemplates",
                    "/spec/podManagementPolicy",
                ]
            }
            Kind("batch", "Job") => vec!["/spec/selector", "/spec/template", "/spec/completionMode"],
            Kind(RBAC, "RoleBinding" | "ClusterRoleBinding") => vec!["/roleRef"],
            Kind("storage.k8s.io", "StorageClass") => {
                vec!["/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"]
            }
            Kind("scheduling.k8s.io", "PriorityClass") => vec!["/value"],
            _ => Vec::new(),
        };
        if self.0.is_empty() && object["immutable"] == true {
            fields.extend(["/data", "/binaryData", "/stringData", "/immutable"]);
        }
        fields
    }
}
