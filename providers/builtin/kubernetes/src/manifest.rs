//! An object as a template declares it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sinter_sdk::prelude::*;

/// Holds the unique name of the resource that made an object, so that a repeated create knows its own work.
const OWNER: &str = "sinter/owner";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    #[serde(rename = "apiVersion")]
    #[schemars(regex(pattern = "^([a-z0-9.-]+/)?[a-z0-9]+$"))]
    pub api_version: String,
    #[schemars(extend("x-identity" = true))]
    pub kind: String,
    pub metadata: Metadata,
    #[serde(flatten)]
    rest: Object,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Metadata {
    #[schemars(length(min = 1), extend("x-identity" = true))]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-identity" = true))]
    pub namespace: Option<String>,
    #[serde(flatten)]
    rest: Object,
}

impl Manifest {
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn is_secret(&self) -> bool {
        self.group().is_empty() && self.kind == "Secret"
    }

    /// What is sent to the server.
    pub fn applied(&self, namespace: Option<&str>, owner: &str) -> Result<Json> {
        let mut object = json!(self);
        let annotations = &mut object["metadata"]["annotations"];
        if !annotations.is_object() && !annotations.is_null() {
            return Err(Failure::permanent("expected a map").at("/manifest/metadata/annotations"));
        }
        annotations[OWNER] = owner.into();
        if let Some(namespace) = namespace {
            object["metadata"]["namespace"] = namespace.into();
        }
        // The server tracks no owner for `stringData`, so a key that was dropped from it would stay for ever.
        if self.is_secret()
            && (object["data"].is_object() || object["data"].is_null())
            && let Some(plain) = object.as_object_mut().and_then(|object| object.shift_remove("stringData"))
        {
            let refuse = || Failure::permanent("expected a map of strings").at("/manifest/stringData");
            for (key, text) in plain.as_object().ok_or_else(refuse)? {
                object["data"][key] = STANDARD.encode(text.as_str().ok_or_else(refuse)?).into();
            }
        }
        Ok(object)
    }

    /// An object from the server in the terms of this manifest: a Secret also has its `stringData`.
    pub fn comparable(&self, mut object: Json) -> Json {
        if self.is_secret() {
            let decode = |(key, encoded): (&String, &Json)| {
                Some((key.clone(), String::from_utf8_lossy(&STANDARD.decode(encoded.as_str()?).ok()?).into()))
            };
            object["stringData"] = object["data"]
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(decode)
                .collect::<Object>()
                .into();
        }
        object
    }

    /// The fields that the server lets nobody change, of the built-in kinds, so that a preview can tell.
    /// For any other, the server's refusal leads to the replacement.
    pub fn immutable_fields(&self) -> Vec<&'static str> {
        let mut fields = match (self.group(), self.kind.as_str()) {
            ("", "Secret") => vec!["/type"],
            ("", "Service") => vec!["/spec/clusterIP"],
            ("", "PersistentVolumeClaim") => {
                vec!["/spec/storageClassName", "/spec/accessModes", "/spec/volumeMode"]
            }
            ("apps", "Deployment" | "DaemonSet" | "ReplicaSet") => vec!["/spec/selector"],
            ("apps", "StatefulSet") => {
                vec![
                    "/spec/selector",
                    "/spec/serviceName",
                    "/spec/volumeClaimTemplates",
                    "/spec/podManagementPolicy",
                ]
            }
            ("batch", "Job") => vec!["/spec/selector", "/spec/template", "/spec/completionMode"],
            ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => vec!["/roleRef"],
            ("storage.k8s.io", "StorageClass") => {
                vec!["/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"]
            }
            ("scheduling.k8s.io", "PriorityClass") => vec!["/value"],
            _ => Vec::new(),
        };
        if self.group().is_empty() && self.rest.get("immutable") == Some(&Json::Bool(true)) {
            fields.extend(["/data", "/binaryData", "/stringData", "/immutable"]);
        }
        fields
    }
}

pub fn owner(object: &Json) -> Option<&str> {
    object["metadata"]["annotations"][OWNER].as_str()
}

pub fn uid(object: &Json) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}
