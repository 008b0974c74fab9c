//! Requests to the API server.

use sinter_sdk::http::{self, Request, Response};
use sinter_sdk::prelude::*;
use sinter_sdk::serde_json;

use crate::manifest::Manifest;

#[derive(Deserialize, JsonSchema)]
pub struct Cluster {
    /// The API server. The default is the name under which a `kubeconfig` grant offers it.
    #[serde(default = "base_url")]
    base_url: String,
    /// For objects that need a namespace and name none.
    #[serde(default = "namespace")]
    namespace: String,
    /// The name under which sinter owns fields.
    #[serde(default = "field_manager")]
    field_manager: String,
}

fn base_url() -> String {
    "https://kubernetes.default.svc".into()
}

fn namespace() -> String {
    "default".into()
}

fn field_manager() -> String {
    "sinter".into()
}

/// Where an object lives.
pub struct Address {
    pub path: String,
    pub namespace: Option<String>,
}

#[derive(Deserialize)]
struct Discovery {
    resources: Vec<Served>,
}

#[derive(Deserialize)]
struct Served {
    name: String,
    kind: String,
    namespaced: bool,
}

impl Cluster {
    fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, format!("{}{path}", self.base_url.trim_end_matches('/')))
            .header("accept", "application/json")
    }

    pub fn default_namespace(&self) -> &str {
        &self.namespace
    }

    /// `None` if the server does not serve the kind.
    pub fn locate(&self, manifest: &Manifest) -> Result<Option<Address>> {
        let root = match manifest.api_version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", segment(group)?, segment(version)?),
            None => format!("/api/{}", segment(&manifest.api_version)?),
        };
        let Some(discovery) = self.get(&root)? else { return Ok(None) };
        let Discovery { resources } = serde_json::from_value(discovery)?;
        let Some(served) =
            resources.iter().find(|served| served.kind == manifest.kind && !served.name.contains('/'))
        else {
            return Ok(None);
        };
        let namespace = served
            .namespaced
            .then(|| manifest.metadata.namespace.as_ref().unwrap_or(&self.namespace).clone());
        let scope = namespace.as_deref().map(segment).transpose()?.map(|name| format!("/namespaces/{name}"));
        let path = format!(
            "{root}{}/{}/{}",
            scope.unwrap_or_default(),
            segment(&served.name)?,
            segment(&manifest.metadata.name)?
        );
        Ok(Some(Address { path, namespace }))
    }

    pub fn get(&self, path: &str) -> Result<Option<Json>> {
        let response = self.request("GET", path).send()?;
        (response.status != 404).then(|| accepted(response)).transpose()
    }

    /// Takes over any declared field that somebody else has set since.
    pub fn apply(&self, path: &str, object: &Json) -> Result<Response> {
        let request = self.request("PATCH", path).query("fieldManager", &self.field_manager);
        let request = request.query("force", "true").query("fieldValidation", "Strict");
        request.body("application/apply-patch+yaml", object.to_string().into_bytes()).send()
    }

    /// Deletes the object with this `uid`, and no later one of its name.
    pub fn delete(&self, path: &str, uid: &str) -> Result<()> {
        let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"});
        let response = self.request("DELETE", path).json(&options).send()?;
        // A conflict means another uid, or a delete that is under way already.
        if matches!(response.status, 404 | 409) { Ok(()) } else { accepted(response).map(drop) }
    }
}

fn segment(name: &str) -> Result<String> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Failure::permanent(format!("{name:?} cannot be a name in Kubernetes")).at("/manifest"));
    }
    Ok(http::escape(name))
}

/// The message of a `Status`.
pub fn complaint(response: &Response) -> Option<String> {
    Some(serde_json::from_slice::<Json>(&response.body).ok()?["message"].as_str()?.to_owned())
}

pub fn accepted(response: Response) -> Result<Json> {
    match complaint(&response).filter(|_| response.status >= 400) {
        // The server answers 500 to a manifest that does not fit the kind's schema, before it stores anything.
        Some(message) if message.starts_with("failed to create typed patch object") => {
            Err(Failure::permanent(message).at("/manifest"))
        }
        Some(message) if response.status == 409 => Err(Failure::transient(message)),
        Some(message) => Err(response.failure(&message)),
        None => response.json(),
    }
}
