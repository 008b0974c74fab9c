//! The look-up: an object by its name or its labels.

use sinter_sdk::Marked;
use sinter_sdk::data::{DataSource, Matches, Query};
use sinter_sdk::prelude::*;

use crate::cluster::Cluster;
use crate::kind::{Kind, SECRET};
use crate::manifest::{group, trimmed, uid};

/// An object that is there already, found by its `name` or by a `label_selector`.
#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// Such as `v1` or `apps/v1`.
    #[schemars(regex(pattern = "^([a-z0-9.-]+/)?[a-z0-9]+$"))]
    api_version: String,
    /// Such as `Service`.
    kind: String,
    /// Its `metadata.name`.
    #[schemars(length(min = 1))]
    name: Option<String>,
    /// As `kubectl get -l` takes it, such as `app=web,tier in (a,b)`.
    #[schemars(length(min = 1, max = 4096))]
    label_selector: Option<String>,
    /// Where to look, if its kind has namespaces. By default the provider's.
    #[schemars(length(min = 1))]
    namespace: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Attributes {
    /// Its name.
    name: String,
    /// Its namespace, if its kind has them.
    namespace: Option<String>,
    /// The server's id for it.
    uid: String,
    /// The whole object. A Secret's `data` is secret.
    object: Json,
}

impl Search {
    fn attributes(&self, object: Json) -> Marked<Attributes> {
        let mut object = trimmed(object);
        // The items of a list may lack them.
        if let Some(fields) = object.as_object_mut() {
            fields.insert("apiVersion".into(), self.api_version.as_str().into());
            fields.insert("kind".into(), self.kind.as_str().into());
        }
        let hides = Kind(group(&self.api_version), &self.kind) == SECRET && !object["data"].is_null();
        let text = |field: &str| object["metadata"][field].as_str().map(str::to_owned);
        let (name, namespace) = (text("name").unwrap_or_default(), text("namespace"));
        let mut found = Marked::from(Attributes { name, namespace, uid: uid(&object).into(), object });
        if hides {
            found.marks.set_secret("/object/data");
        }
        found
    }
}

impl DataSource for Search {
    const NAME: &str = "Object";
    type Config = Cluster;
    type Attributes = Attributes;

    fn look_up(self, query: &Query<Self>) -> Matches<Self> {
        let (cluster, Self { api_version, kind, .. }) = (&query.config, &self);
        let namespace = self.namespace.as_deref().unwrap_or(&cluster.namespace);
        let collection = cluster.collection(api_version, kind, namespace)?.ok_or_else(|| {
            Failure::permanent(format!("the server has no kind {kind} in {api_version}")).at("/kind")
        })?;
        let found = match (&self.name, &self.label_selector) {
            (Some(name), None) => {
                let address = collection.member(name).map_err(|failure| failure.at("/name"))?;
                Vec::from_iter(cluster.get(&address.path)?)
            }
            (None, Some(selector)) => cluster.select(&collection.path, selector)?,
            _ => return Err(Failure::permanent("give either `name` or `label_selector`")),
        };
        Ok(found.into_iter().map(|object| self.attributes(object)).collect())
    }
}
