//! An object as a template declares it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sinter_sdk::prelude::*;

use crate::cluster::Address;
use crate::kind::{Kind, RBAC, SECRET};

/// Holds the unique name of the resource that made an object, so that a repeated create knows its own work.
pub const OWNER: &str = "sinter/owner";
/// Holds the name of that resource's root stack.
const STACK: &str = "sinter/stack";

const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";

/// What a manifest from `kubectl get` holds of the object that it was saved from.
const SAVED: &[&str] = &[
    "/metadata/uid",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/creationTimestamp",
    "/metadata/deletionTimestamp",
    "/metadata/deletionGracePeriodSeconds",
    "/metadata/managedFields",
    "/metadata/selfLink",
    "/metadata/annotations/deployment.kubernetes.io~1revision",
    LAST_APPLIED,
];

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    #[serde(rename = "apiVersion")]
    #[schemars(regex(pattern = "^([a-z0-9.-]+/)?[a-z0-9]+$"), extend("x-identity" = true))]
    pub api_version: String,
    #[schemars(extend("x-identity" = true))]
    pub kind: String,
    pub metadata: Metadata,
    #[serde(rename = "stringData", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("additionalProperties" = {"x-secret": true}))]
    string_data: Option<Json>,
    #[serde(flatten)]
    pub rest: Object,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Metadata {
    #[schemars(length(min = 1), extend("x-identity" = true))]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-identity" = true))]
    namespace: Option<String>,
    #[serde(flatten)]
    rest: Object,
}

impl Manifest {
    pub fn kind(&self) -> Kind<'_> {
        Kind(group(&self.api_version), &self.kind)
    }

    pub fn namespace(&self) -> Option<&str> {
        self.metadata.namespace.as_deref().filter(|name| !name.is_empty())
    }

    /// The places that the cluster fills in, whatever a manifest says of them.
    pub fn filled_in(&self) -> impl Iterator<Item = &'static str> {
        let is_aggregated = self.kind() == Kind(RBAC, "ClusterRole")
            && self.rest.get("aggregationRule").is_some_and(Json::is_object);
        SAVED.iter().copied().chain(is_aggregated.then_some("/rules"))
    }

    /// A Job that the cluster deletes once it has finished.
    pub fn removes_itself(&self) -> bool {
        self.kind() == Kind("batch", "Job")
            && self.rest.get("spec").is_some_and(|spec| spec["ttlSecondsAfterFinished"].is_number())
    }

    /// What is sent to the server.
    pub fn applied<R: Resource>(&self, address: &Address, context: &Context<R>) -> Result<Json> {
        let mut object = json!(self);
        self.filled_in().for_each(|place| remove(&mut object, place));
        let annotations = &mut object["metadata"]["annotations"];
        if !annotations.is_object() && !annotations.is_null() {
            return Err(Failure::permanent("expected a map").at("/manifest/metadata/annotations"));
        }
        annotations[OWNER] = context.unique_name.as_str().into();
        annotations[STACK] = root(&context.stack).into();
        match &address.namespace {
            Some(namespace) => object["metadata"]["namespace"] = namespace.as_str().into(),
            None => remove(&mut object, "/metadata/namespace"),
        }
        // The server tracks no owner for `stringData`, so a key that was dropped from it would stay for ever.
        if self.kind() == SECRET
            && (object["data"].is_object() || object["data"].is_null())
            && let Some(plain) = object.as_object_mut().and_then(|object| object.shift_remove("stringData"))
        {
            let refuse = || Failure::permanent("expected a map of strings").at("/manifest/stringData");
            for (key, text) in plain.as_object().ok_or_else(refuse)? {
                // A chart prints nothing for a value that was left empty.
                let text = text.as_str().or(text.as_null().map(|()| "")).ok_or_else(|| {
                    Failure::permanent(format!("the value of `{key}` in `stringData` must be text: quote it"))
                        .at(sinter_sdk::pointer_to("/manifest/stringData", key))
                })?;
                object["data"][key] = STANDARD.encode(text).into();
            }
        }
        Ok(object)
    }

    /// An object from the server in the terms of this manifest: a Secret also has its `stringData`.
    pub fn comparable(&self, mut object: Json) -> Json {
        if self.kind() == SECRET {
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
}

pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn remove(object: &mut Json, pointer: &str) {
    if let Some((parent, key)) = pointer.rsplit_once('/')
        && let Some(Json::Object(fields)) = object.pointer_mut(parent)
    {
        fields.shift_remove(&key.replace("~1", "/"));
    }
}

/// Leaves out bookkeeping, which is large and may repeat a Secret's data.
pub fn trimmed(mut object: Json) -> Json {
    remove(&mut object, "/metadata/managedFields");
    remove(&mut object, LAST_APPLIED);
    object
}

pub fn owner(object: &Json) -> Option<&str> {
    object["metadata"]["annotations"][OWNER].as_str()
}

pub fn stack(object: &Json) -> Option<&str> {
    object["metadata"]["annotations"][STACK].as_str()
}

/// The name of the root stack, from that of any stack in its tree.
pub fn root(stack: &str) -> &str {
    stack.split_once('/').map_or(stack, |(root, _)| root)
}

pub fn uid(object: &Json) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

pub fn is_terminating(object: &Json) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}
