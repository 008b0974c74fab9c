use sinter_sdk::Marks;
use sinter_sdk::prelude::*;

use crate::cluster::{Address, Cluster, accepted, complaint};
use crate::drift;
use crate::manifest::{Manifest, owner, uid};
use crate::readiness::Expectation;

/// An object of any kind, custom resources included. Its reference is its name.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"manifest": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "sample"}, "data": {"a": "1"}}},
    {"manifest": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "sample"}, "data": {"b": "2"}}},
    {"manifest": {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sample"}, "stringData": {"b": "2"}}},
]))]
pub struct KubernetesObject {
    /// The object as `kubectl apply` takes it, with `apiVersion`, `kind` and `metadata.name`.
    manifest: Manifest,
    /// A create or update waits for a `condition`, or for a `field` that `equals` a value.
    ready_when: Option<Expectation>,
    /// It fails as soon as this holds.
    failed_when: Option<Expectation>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Attributes {
    /// Its name.
    #[schemars(extend("x-echo" = "/manifest/metadata/name"))]
    name: String,
    /// Its namespace, if its kind has them.
    #[schemars(extend("x-stable" = true))]
    namespace: Option<String>,
    /// The server's id for it.
    #[schemars(extend("x-stable" = true))]
    uid: String,
    /// The whole object as the server last gave it. A Secret's `data` is secret.
    object: Json,
}

#[derive(Serialize, Deserialize)]
struct Private {
    path: String,
    /// The server's answer to the last apply. See [`drift`].
    baseline: Json,
}

/// Words with which the server refuses to change a field in place.
const IMMUTABLE: &[&str] =
    &["immutable", "may not change", "cannot change", "updates to statefulset spec", "pod updates may not"];

/// Leaves out bookkeeping, which is large and may repeat a Secret's data.
fn trimmed(mut object: Json) -> Json {
    for (parent, key) in [
        ("/metadata", "managedFields"),
        ("/metadata/annotations", "kubectl.kubernetes.io/last-applied-configuration"),
    ] {
        if let Some(Json::Object(fields)) = object.pointer_mut(parent) {
            fields.shift_remove(key);
        }
    }
    object
}

impl KubernetesObject {
    fn state(&self, context: &Context<Self>, private: &Private, object: Json) -> State<Self> {
        let (manifest, object) = (&self.manifest, trimmed(object));
        let mut marks = context.marks.under("/manifest");
        if manifest.is_secret() {
            marks.set_secret("/data");
        }
        marks.fit(&object);
        let (name, uid) = (manifest.metadata.name.clone(), uid(&object).to_owned());
        let namespace = object["metadata"]["namespace"].as_str().map(str::to_owned);
        let kind = [manifest.kind.as_str(), manifest.group()].join(".");
        let parts = [Some(kind.trim_end_matches('.')), namespace.as_deref(), Some(&name)];
        let id = parts.into_iter().flatten().collect::<Vec<_>>().join("/");
        let mut state = State::new(id, Attributes { name: name.clone(), namespace, uid, object });
        state.marks.graft("/object", &marks);
        state.with_reference(name).with_private(private)
    }

    fn locate(&self, cluster: &Cluster) -> Result<Address> {
        // A kind appears a moment after its definition is established.
        cluster.locate(&self.manifest)?.ok_or_else(|| {
            let Manifest { api_version, kind, .. } = &self.manifest;
            Failure::transient(format!("the server has no kind {kind} in {api_version}")).at("/manifest/kind")
        })
    }

    /// `updated` is the uid of the object to change.
    fn apply(&self, call: &Call<Self>, address: Address, updated: Option<&str>) -> Outcome<Self> {
        let mut applied = self.manifest.applied(address.namespace.as_deref(), &call.unique_name)?;
        if let Some(uid) = updated {
            applied["metadata"]["uid"] = uid.into();
        }
        let response = call.config.apply(&address.path, &applied)?;
        let is_immutable = |message: &String| IMMUTABLE.iter().any(|words| message.contains(words));
        if updated.is_some()
            && response.status == 422
            && let Some(message) = complaint(&response).filter(is_immutable)
        {
            return Err(Failure::needs_replacement(message));
        }
        let object = trimmed(accepted(response)?);
        let private = Private { path: address.path, baseline: self.manifest.comparable(object.clone()) };
        self.judge(self.state(call, &private, object))
    }

    fn judge(&self, state: State<Self>) -> Outcome<Self> {
        let object = &state.attributes.object;
        if let Some(failed) = self.failed_when.as_ref().filter(|failed| failed.holds(object)) {
            return Err(
                Failure::permanent(format!("{}: {}", state.id, failed.describe(object))).leaving(&state)
            );
        }
        let is_definition = self.manifest.group() == "apiextensions.k8s.io";
        let implied = is_definition.then(|| Expectation::condition("Established"));
        let unmet = self.ready_when.iter().chain(&implied).find(|expected| !expected.holds(object));
        Ok(match unmet.map(|expected| expected.describe(object)) {
            Some(note) => state.pending().note(note).into(),
            None => state.done(),
        })
    }
}

/// The object, unless it is gone or another has taken its name.
fn fetch(cluster: &Cluster, state: &State<KubernetesObject>) -> Result<Option<Json>> {
    Ok(cluster.get(&state.private::<Private>()?.path)?.filter(|object| uid(object) == state.attributes.uid))
}

fn until_gone(cluster: &Cluster, state: State<KubernetesObject>) -> Outcome<KubernetesObject> {
    let Some(object) = fetch(cluster, &state)? else { return Ok(Progress::Deleted) };
    let lists = [&object["metadata"]["finalizers"], &object["spec"]["finalizers"]];
    let finalizers: Vec<_> =
        lists.into_iter().filter_map(Json::as_array).flatten().filter_map(Json::as_str).collect();
    let note = if finalizers.is_empty() {
        "terminating".into()
    } else {
        format!("waiting for finalizers: {}", finalizers.join(", "))
    };
    Ok(state.pending().note(note).into())
}

impl Resource for KubernetesObject {
    const NAME: &str = "Object";
    const REPEATABLE_CREATE: bool = true;
    type Config = Cluster;
    type Attributes = Attributes;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let look =
            || self.locate(&call.config).and_then(|address| Ok((call.config.get(&address.path)?, address)));
        let (found, address) = look().map_err(|failure| failure.in_doubt(call.uncertain))?;
        let Some(found) = found else { return self.apply(call, address, None) };
        let private =
            Private { path: address.path, baseline: self.manifest.comparable(trimmed(found.clone())) };
        let is_ours = owner(&found) == Some(&call.unique_name);
        let is_going = !found["metadata"]["deletionTimestamp"].is_null();
        let state = self.state(call, &private, found);
        match (is_ours, is_going) {
            (true, _) => self.judge(state),
            (false, true) => {
                Err(Failure::transient(format!("an earlier {} is still being deleted", state.id)))
            }
            (false, false) => Err(Failure::permanent(format!(
                "{} already exists: delete it, or take it over with `sinter import`",
                state.id
            ))),
        }
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        let (address, old_uid) = (self.locate(&call.config)?, &old.state.attributes.uid);
        if call.config.get(&address.path)?.is_none_or(|object| uid(&object) != old_uid) {
            return Err(Failure::needs_replacement(format!("{} is gone", old.state.id)));
        }
        self.apply(call, address, Some(old_uid))
    }

    fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        call.config.delete(&state.private::<Private>()?.path, &state.attributes.uid)?;
        until_gone(&call.config, state)
    }

    fn check(self, call: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        let state = check.take_state()?;
        if check.verb == Verb::Delete {
            return until_gone(&call.config, state);
        }
        let gone = || Failure::permanent(format!("{} was deleted before it became ready", state.id));
        let object = fetch(&call.config, &state)?.ok_or_else(gone)?;
        self.judge(self.state(call, &state.private()?, object))
    }
}

impl Planning for KubernetesObject {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        for name in ["ready_when", "failed_when"] {
            plan.get::<Expectation>(name).map(|given| given.validate(&format!("/{name}"))).transpose()?;
        }
        let manifest = plan.raw("manifest").unwrap_or(&Json::Null);
        let mut moved = vec!["/manifest/kind".to_owned(), "/manifest/metadata/name".to_owned()];
        let mut immutable = Vec::new();
        if let Some(Existing { properties, state, .. }) = &plan.old {
            let version = manifest["apiVersion"].as_str().unwrap_or_default();
            if version.split_once('/').map_or("", |(group, _)| group) != properties.manifest.group() {
                moved.push("/manifest/apiVersion".into());
            }
            let namespace =
                manifest["metadata"]["namespace"].as_str().unwrap_or(context.config.default_namespace());
            let is_known = context.marks.is_known("/manifest/metadata/namespace");
            if state.attributes.namespace.as_ref().is_some_and(|old| !is_known || old != namespace) {
                moved.push("/manifest/metadata/namespace".into());
            }
            // To spell out the value that the server had chosen is no change.
            let differs = |field: &&str| {
                manifest.pointer(field).is_none_or(|new| Some(new) != state.attributes.object.pointer(field))
            };
            immutable.extend(
                properties
                    .manifest
                    .immutable_fields()
                    .into_iter()
                    .filter(differs)
                    .map(|field| format!("/manifest{field}")),
            );
        }
        let stays = !moved.iter().any(|pointer| plan.changes(pointer));
        let proposal = plan.propose(moved.iter().chain(&immutable)).delete_first(stays);
        if proposal.change == Change::Keep {
            return Ok(proposal);
        }

        let mut marks = Marks::default();
        marks.graft("/name", &context.marks.under("/manifest/metadata/name"));
        marks.set_unknown("/object");
        let kept =
            plan.old.as_ref().filter(|_| proposal.change == Change::Update).map(|old| &old.state.attributes);
        if kept.is_none() {
            marks.set_unknown("/namespace");
            marks.set_unknown("/uid");
        }
        let (namespace, uid) = (kept.map(|kept| &kept.namespace), kept.map(|kept| &kept.uid));
        let attributes =
            json!({"name": manifest["metadata"]["name"], "namespace": namespace, "uid": uid, "object": null});
        Ok(proposal.attributes(&attributes, &marks))
    }
}

impl Reading for KubernetesObject {
    fn read(context: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        let (this, cluster) = (lookup.properties()?, &context.config);
        let declared = json!(this.manifest);
        let (private, found) = match &lookup.state {
            Some(state) => (state.private()?, fetch(cluster, state)?),
            None if lookup.id.rsplit('/').next() != Some(&this.manifest.metadata.name) => {
                return Err(Failure::permanent("the id must be the `metadata.name` of the manifest"));
            }
            None => {
                let Some(Address { path, .. }) = cluster.locate(&this.manifest)? else { return Ok(None) };
                let found = cluster.get(&path)?;
                (Private { path, baseline: declared.clone() }, found)
            }
        };
        Ok(found.map(|object| {
            let manifest =
                drift::observed(&declared, &private.baseline, &this.manifest.comparable(object.clone()));
            Observed::new(this.state(context, &private, object)).found("manifest", manifest)
        }))
    }
}
