//! Requests to the API server.

use std::fmt::Write;

use sinter_sdk::http::{self, Request, Response};
use sinter_sdk::prelude::*;
use sinter_sdk::{log, serde_json};

use crate::manifest::Manifest;
use crate::refusal::{Answer, answer, harmless};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

#[derive(Deserialize, JsonSchema)]
pub struct Cluster {
    /// The API server. The default is the name under which a `kubeconfig` grant offers it.
    #[serde(default = "base_url")]
    base_url: String,
    /// For objects that need a namespace and name none.
    #[serde(default = "namespace")]
    pub namespace: String,
    /// The name under which sinter owns fields.
    #[serde(default = "field_manager")]
    pub field_manager: String,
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

/// A way to send a whole object.
#[derive(Clone, Copy)]
pub enum Method {
    /// Sets the declared fields, and takes over any that somebody else has set since.
    Apply,
    Create,
    /// Drops every field that is not declared.
    Overwrite,
}

impl Cluster {
    fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, format!("{}{path}", self.base_url.trim_end_matches('/')))
            .header("accept", "application/json")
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
        let namespace = served.namespaced.then(|| manifest.namespace().unwrap_or(&self.namespace).to_owned());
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
        (response.status != 404).then(|| Ok(answer(response)??)).transpose()
    }

    /// The object that was stored at `path`, with the path at which it answers today. A version that is no
    /// longer served gives 404 too, so the group's other versions are asked before the object counts as gone.
    pub fn find(&self, path: &str) -> Result<Option<(String, Json)>> {
        let response = self.request("GET", path).send()?;
        match (response.status, answer(response)) {
            (_, Ok(Ok(object))) => return Ok(Some((path.to_owned(), object))),
            (404, Ok(Err(refusal))) if refusal.names_object => return Ok(None),
            (404, _) => {}
            (_, Ok(Err(refusal))) => return Err(refusal.into()),
            (_, Err(failure)) => return Err(failure),
        }
        let Some((group, rest)) = within_group(path) else { return Ok(None) };
        let served = self.get(&format!("/apis/{group}"))?.unwrap_or_default();
        for version in served["versions"].as_array().into_iter().flatten() {
            let path =
                format!("/apis/{group}/{}/{rest}", segment(version["version"].as_str().unwrap_or_default())?);
            if let Some(object) = self.get(&path)? {
                return Ok(Some((path, object)));
            }
        }
        let Some(definition) = self.definition(path)? else { return Ok(None) };
        let mut versions = definition["spec"]["versions"].as_array().into_iter().flatten();
        if versions.any(|version| version["served"] == true) {
            return Ok(None);
        }
        Err(Failure::permanent(format!(
            "the definition {} serves no version, so the object cannot be reached",
            definition["metadata"]["name"]
        )))
    }

    /// The `CustomResourceDefinition` behind an object's path, or `None` for a kind that is built in.
    pub fn definition(&self, path: &str) -> Result<Option<Json>> {
        let Some((group, rest)) = within_group(path).filter(|(group, _)| group.contains('.')) else {
            return Ok(None);
        };
        self.get(&format!("{DEFINITIONS}/{}.{group}", rest.rsplit('/').nth(1).unwrap_or_default()))
    }

    fn write(&self, method: Method, path: &str, object: &Json) -> Request {
        let request = match method {
            Method::Apply => {
                let body = as_yaml(object).into_bytes();
                self.request("PATCH", path).query("force", "true").body("application/apply-patch+yaml", body)
            }
            Method::Create => {
                self.request("POST", path.rsplit_once('/').map_or(path, |(all, _)| all)).json(object)
            }
            Method::Overwrite => self.request("PUT", path).json(object),
        };
        request.query("fieldManager", &self.field_manager).query("fieldValidation", "Strict")
    }

    pub fn apply(&self, path: &str, object: &Json) -> Result<Json> {
        let response = self.write(Method::Apply, path, object).send()?;
        warnings(&response).iter().for_each(log::warn);
        Ok(answer(response)??)
    }

    /// What the server would answer, and its warnings.
    pub fn dry_run(&self, method: Method, path: &str, object: &Json) -> Result<(Answer, Vec<String>)> {
        let response = self.write(method, path, object).query("dryRun", "All").send().map_err(harmless)?;
        let warnings = warnings(&response);
        Ok((answer(response).map_err(harmless)?, warnings))
    }

    /// Sends a JSON merge patch.
    pub fn merge(&self, path: &str, patch: &Json) -> Result<()> {
        let request = self.request("PATCH", path).query("fieldManager", &self.field_manager);
        answer(request.body("application/merge-patch+json", patch.to_string().into_bytes()).send()?)??;
        Ok(())
    }

    /// Asks to delete the object with this `uid`, and no later one of its name.
    pub fn delete(&self, path: &str, uid: &str) -> Result<()> {
        let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"});
        let response = self.request("DELETE", path).json(&options).send()?;
        // A conflict means another uid, or a delete that is under way already.
        if !matches!(response.status, 404 | 409) {
            answer(response)??;
        }
        Ok(())
    }
}

/// The group of a path below `/apis`, and what follows the version.
fn within_group(path: &str) -> Option<(&str, &str)> {
    let (group, rest) = path.strip_prefix("/apis/")?.split_once('/')?;
    Some((group, rest.split_once('/')?.1))
}

pub fn segment(name: &str) -> Result<String> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Failure::permanent(format!("{name:?} cannot be a name in Kubernetes")).at("/manifest"));
    }
    Ok(http::escape(name))
}

/// JSON that means the same to a YAML parser, which takes some raw characters for line breaks and refuses others.
fn as_yaml(object: &Json) -> String {
    let mut text = String::new();
    for character in object.to_string().chars() {
        match u32::from(character) {
            code @ (0x7f..=0x9f | 0x2028 | 0x2029 | 0xfeff | 0xfffe | 0xffff) => {
                _ = write!(text, "\\u{code:04x}")
            }
            _ => text.push(character),
        }
    }
    text
}

/// The texts of the `Warning` headers, each of which is written `299 - "text"`.
fn warnings(response: &Response) -> Vec<String> {
    let text = |line: &str| {
        let quoted = line.find('"').and_then(|start| serde_json::from_str(&line[start..]).ok());
        quoted.unwrap_or_else(|| line.to_owned())
    };
    response.headers("warning").map(text).collect()
}
