//! Requests to the API server.

use std::fmt::Write;

use sinter_sdk::http::{self, Request, Response};
use sinter_sdk::prelude::*;
use sinter_sdk::{log, serde_json};

use crate::manifest::Manifest;
use crate::refusal::{Answer, answer};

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

/// Where an object lives, or all of a kind.
pub struct Address {
    pub path: String,
    pub namespace: Option<String>,
}

impl Address {
    pub fn member(self, name: &str) -> Result<Self> {
        Ok(Self { path: format!("{}/{}", self.path, segment(name)?), ..self })
    }
}

/// What a read of one address shows.
enum Presence {
    Found(Json),
    /// The server says so of this very object.
    Gone,
    /// A 404 that is about the route.
    Unserved,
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
    pub fn collection(&self, api_version: &str, kind: &str, namespace: &str) -> Result<Option<Address>> {
        let root = match api_version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", segment(group)?, segment(version)?),
            None => format!("/api/{}", segment(api_version)?),
        };
        let Some(discovery) = self.get(&root)? else { return Ok(None) };
        let Discovery { resources } = serde_json::from_value(discovery)?;
        let Some(served) = resources.iter().find(|served| served.kind == kind && !served.name.contains('/'))
        else {
            return Ok(None);
        };
        let namespace = served.namespaced.then(|| namespace.to_owned());
        let scope = namespace.as_deref().map(segment).transpose()?.map(|name| format!("/namespaces/{name}"));
        let path = format!("{root}{}/{}", scope.unwrap_or_default(), segment(&served.name)?);
        Ok(Some(Address { path, namespace }))
    }

    /// An object that exists stays in its namespace, `home`, though the provider's default has changed.
    pub fn locate(&self, manifest: &Manifest, home: Option<&str>) -> Result<Option<Address>> {
        let namespace = manifest.namespace().or(home).unwrap_or(&self.namespace);
        let collection = self.collection(&manifest.api_version, &manifest.kind, namespace)?;
        collection.map(|collection| collection.member(&manifest.metadata.name)).transpose()
    }

    pub fn get(&self, path: &str) -> Result<Option<Json>> {
        Ok(match self.presence(path)? {
            Presence::Found(object) => Some(object),
            Presence::Gone | Presence::Unserved => None,
        })
    }

    fn presence(&self, path: &str) -> Result<Presence> {
        let response = self.request("GET", path).send()?;
        match (response.status, answer(response)) {
            (404, Ok(Err(refusal))) if refusal.names_object => Ok(Presence::Gone),
            (404, _) => Ok(Presence::Unserved),
            (_, answer) => Ok(Presence::Found(answer??)),
        }
    }

    /// The members of a collection that have these labels, as far as the second.
    pub fn select(&self, path: &str, selector: &str) -> Result<Vec<Json>> {
        let (mut found, mut next) = (Vec::new(), String::new());
        loop {
            let request = self.request("GET", path).query("labelSelector", selector);
            let page = answer(request.query("limit", "2").query("continue", &next).send()?)??;
            found.extend(page["items"].as_array().into_iter().flatten().cloned());
            next = page["metadata"]["continue"].as_str().unwrap_or_default().into();
            if found.len() > 1 || next.is_empty() {
                return Ok(found);
            }
        }
    }

    /// The object that was stored at `path`, with the path at which it answers today. A version that is no
    /// longer served gives 404 too, and so does a wrong server. So the object counts as gone only if the server
    /// says that of it by name, or has its kind no more.
    pub fn find(&self, path: &str) -> Result<Option<(String, Json)>> {
        match self.presence(path)? {
            Presence::Found(object) => return Ok(Some((path.to_owned(), object))),
            Presence::Gone => return Ok(None),
            Presence::Unserved => {}
        }
        let is_cluster = self.get("/api")?.is_some_and(|core| core["versions"].is_array());
        let Some((group, rest)) = within_group(path).filter(|_| is_cluster) else {
            return Err(Failure::permanent(format!("the 404 for {path} is not that of an API server")));
        };
        let served = self.get(&format!("/apis/{group}"))?.unwrap_or_default();
        for version in served["versions"].as_array().into_iter().flatten() {
            let path =
                format!("/apis/{group}/{}/{rest}", segment(version["version"].as_str().unwrap_or_default())?);
            match self.presence(&path)? {
                Presence::Found(object) => return Ok(Some((path, object))),
                Presence::Gone => return Ok(None),
                Presence::Unserved => {}
            }
        }
        let doubt = format!("no version of its kind is served, so {path} cannot be reached");
        match self.definition(path) {
            Ok(None) => Ok(None),
            Ok(Some(_)) => Err(Failure::transient(format!("{doubt}, though its definition exists"))),
            Err(failure) => {
                Err(Failure::new(failure.kind(), format!("{doubt}, and may still exist: {failure}")))
            }
        }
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
        let response = self.write(method, path, object).query("dryRun", "All").harmless().send()?;
        let warnings = warnings(&response);
        Ok((answer(response)?, warnings))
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
        return Err(Failure::permanent(format!("{name:?} cannot be a name in Kubernetes")));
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
