//! One object's life.

use sinter_sdk::prelude::*;
use sinter_sdk::{FailureKind, pointer_to};

use crate::cluster::{Address, Cluster, Method};
use crate::dry_run::{DryRun, Verdict};
use crate::kind::{DEFINITION, SECRET};
use crate::manifest::{self, Manifest, OWNER, is_terminating, owner, trimmed, uid};
use crate::readiness::{Expectation, Rollout, rollout};
use crate::refusal::Refusal;
use crate::{drift, ownership};

/// The unique name that a `read` is given in an import. One for an `external_id` has a name of its own.
const IMPORTED: &str = "imported";

/// An object of any kind, custom resources included. Its reference is its name.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"manifest": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "sample"}, "data": {"a": "1"}}},
    {"manifest": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "sample"}, "data": {"b": "2"}}},
    {"manifest": {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "sample"}, "stringData": {"b": "2"}}},
]))]
#[schemars(extend("x-cascade" = [
    {
        "if": {"/manifest/apiVersion": "v1", "/manifest/kind": "Namespace"},
        "types": ["Object"],
        "same": {"/namespace": "/name"},
    },
    {
        "if": {"/manifest/apiVersion": "apiextensions.k8s.io/v1", "/manifest/kind": "CustomResourceDefinition"},
        "types": ["Object"],
        "same": {"/manifest/kind": "/manifest/spec/names/kind"},
        "below": {"/manifest/apiVersion": "/manifest/spec/group"},
    },
]))]
#[schemars(extend("x-plan" = "on-change"))]
pub struct KubernetesObject {
    /// The object as `kubectl apply` takes it, with `apiVersion`, `kind` and `metadata.name`.
    pub manifest: Manifest,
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
    pub namespace: Option<String>,
    /// The server's id for it.
    #[schemars(extend("x-stable" = true))]
    pub uid: String,
    /// The whole object as the server last gave it. A Secret's `data` is secret.
    pub object: Json,
}

#[derive(Serialize, Deserialize)]
struct Private {
    path: String,
    /// The server's answer to the last apply. See [`drift`].
    baseline: Json,
}

impl KubernetesObject {
    fn state(&self, context: &Context<Self>, private: &Private, object: Json) -> State<Self> {
        let (manifest, object) = (&self.manifest, trimmed(object));
        let mut marks = context.marks.under("/manifest");
        if manifest.kind() == SECRET {
            marks.set_secret("/data");
        }
        marks.fit(&object);
        let (name, uid) = (manifest.metadata.name.clone(), uid(&object).to_owned());
        let namespace = object["metadata"]["namespace"].as_str().map(str::to_owned);
        let id = self.id(namespace.as_deref());
        let mut state = State::new(id, Attributes { name: name.clone(), namespace, uid, object });
        state.marks.graft("/object", &marks);
        state.with_reference(name).with_private(private)
    }

    pub fn id(&self, namespace: Option<&str>) -> String {
        let kind = [self.manifest.kind.as_str(), self.manifest.kind().0].join(".");
        let parts = [Some(kind.trim_end_matches('.')), namespace, Some(&self.manifest.metadata.name)];
        parts.into_iter().flatten().collect::<Vec<_>>().join("/")
    }

    fn locate(&self, cluster: &Cluster, home: Option<&str>) -> Result<Address> {
        // A kind appears a moment after its definition is established.
        cluster.locate(&self.manifest, home)?.ok_or_else(|| self.unserved(FailureKind::Transient))
    }

    pub fn unserved(&self, failure: FailureKind) -> Failure {
        let Manifest { api_version, kind, .. } = &self.manifest;
        Failure::new(failure, format!("the server has no kind {kind} in {api_version}")).at("/manifest/kind")
    }

    pub fn dry_run<'a>(&'a self, cluster: &'a Cluster, address: &'a Address, object: &'a Json) -> DryRun<'a> {
        DryRun { cluster, kind: self.manifest.kind(), path: &address.path, object }
    }

    /// Why the `live` object, which was made from this manifest, is not replaced on account of a refusal.
    pub fn objection(
        &self,
        context: &Context<Self>,
        path: &str,
        live: &Json,
        refusal: &Refusal,
    ) -> Option<String> {
        let is_custom = !matches!(context.config.definition(path), Ok(None));
        let held = self.manifest.kind().holds(live, &json!(self.manifest), is_custom)?;
        Some(format!(
            "{} cannot be changed in place, and to replace the {} would delete {held}: if that is meant, run \
             again with `--replace {}`. The server says: {}",
            refusal.fields.join(" and "),
            self.manifest.kind,
            resource_path(context),
            refusal.message
        ))
    }

    fn apply(&self, call: &Call<Self>, address: Address, applied: &Json) -> Outcome<Self> {
        let object = trimmed(call.config.apply(&address.path, applied)?);
        let private = Private { path: address.path, baseline: self.manifest.comparable(object.clone()) };
        self.judge(self.state(call, &private, object))
    }

    /// A dry run comes first, because the server answers some refusals with a 500, which would leave a write in doubt.
    fn make(&self, call: &Call<Self>, address: Address) -> Outcome<Self> {
        let applied = self.manifest.applied(&address, call)?;
        match self.dry_run(&call.config, &address, &applied).create()? {
            Verdict::Invalid(message) => Err(Failure::permanent(message).at("/manifest")),
            Verdict::Refused(refusal) | Verdict::Immutable(refusal) => Err(refusal.before_storing()),
            Verdict::Accepted(_) | Verdict::Leftovers(_) => self.apply(call, address, &applied),
        }
    }

    fn judge(&self, state: State<Self>) -> Outcome<Self> {
        let object = &state.attributes.object;
        let fail = |why: &str| Err(Failure::permanent(format!("{}: {why}", state.id)).leaving(&state));
        if let Some(failed) = self.failed_when.as_ref().filter(|failed| failed.holds(object)) {
            return fail(&failed.describe(object));
        }
        if is_terminating(object) && !self.manifest.removes_itself() {
            return fail("it is being deleted");
        }
        let implied = (self.manifest.kind() == DEFINITION).then(|| Expectation::condition("Established"));
        let unmet = self.ready_when.iter().chain(&implied).find(|expected| !expected.holds(object));
        let rollout = match &self.ready_when {
            Some(expected) if expected.reads_status() => rollout(self.manifest.kind(), object),
            _ => Rollout::Done,
        };
        let note = match (rollout, unmet) {
            (Rollout::Failed(why), _) => return fail(&why),
            (Rollout::Ended(why), Some(_)) => return fail(&why),
            (_, Some(expected)) => expected.describe(object),
            (Rollout::Waiting(note), None) => note,
            (Rollout::Done | Rollout::Ended(_), None) => return Ok(state.done()),
        };
        Ok(state.pending().note(note).into())
    }

    /// The object that a person names, in an import or as an `external_id`.
    fn look_up(&self, context: &Context<Self>, id: &str) -> Result<Option<(Private, Json)>> {
        if id.rsplit('/').next() != Some(&self.manifest.metadata.name) {
            return Err(Failure::permanent("the id must be the `metadata.name` of the manifest"));
        }
        let cluster = &context.config;
        let Some(address) = cluster.locate(&self.manifest, None)? else { return Ok(None) };
        let Some(live) = cluster.get(&address.path)? else { return Ok(None) };
        let mut baseline = json!(self.manifest);
        if context.unique_name == IMPORTED {
            let stack = manifest::stack(&live);
            if let Some(owner) = owner(&live).filter(|_| stack != Some(manifest::root(&context.stack))) {
                return Err(Failure::permanent(format!(
                    "it belongs to the resource {owner} of {}, which may change or delete it. If that has let \
                     it go, remove its annotation `{OWNER}` first",
                    stack.map_or("some stack".into(), |name| format!("the stack {name}"))
                )));
            }
            let applied = self.manifest.applied(&address, context);
            let made = applied.and_then(|applied| cluster.dry_run(Method::Apply, &address.path, &applied));
            if let Ok((Ok(made), _)) = made {
                baseline = self.manifest.comparable(trimmed(made));
            }
        }
        Ok(Some((Private { path: address.path, baseline }, live)))
    }
}

/// As `--replace` takes it.
pub fn resource_path(context: &Context<KubernetesObject>) -> String {
    match context.stack.split_once('/') {
        Some((_, parents)) => format!("{parents}/{}", context.resource_name),
        None => context.resource_name.clone(),
    }
}

/// The object with its path, unless it is gone or another has taken its name.
pub fn fetch(cluster: &Cluster, state: &State<KubernetesObject>) -> Result<Option<(String, Json)>> {
    Ok(cluster.find(&state.private::<Private>()?.path)?.filter(|(_, live)| uid(live) == state.attributes.uid))
}

/// Deletes the object, or tells what its deletion waits for.
fn remove(cluster: &Cluster, state: State<KubernetesObject>) -> Outcome<KubernetesObject> {
    let mut found = fetch(cluster, &state)?;
    if let Some((path, _)) = found.as_ref().filter(|(_, live)| !is_terminating(live)) {
        cluster.delete(path, &state.attributes.uid)?;
        found = fetch(cluster, &state)?;
    }
    let Some((_, live)) = found else { return Ok(Progress::Deleted) };
    let lists = [&live["metadata"]["finalizers"], &live["spec"]["finalizers"]];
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
        let look = || {
            self.locate(&call.config, None).and_then(|address| Ok((call.config.get(&address.path)?, address)))
        };
        let (found, address) = look().map_err(|failure| failure.in_doubt(call.uncertain))?;
        let Some(found) = found else { return self.make(call, address).map_err(Failure::settled) };
        let private =
            Private { path: address.path, baseline: self.manifest.comparable(trimmed(found.clone())) };
        let (is_ours, is_going) = (owner(&found) == Some(&call.unique_name), is_terminating(&found));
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
        let (cluster, id) = (&call.config, &old.state.id);
        let address = self.locate(cluster, old.state.attributes.namespace.as_deref())?;
        let Some(live) = cluster.get(&address.path)?.filter(|live| uid(live) == old.state.attributes.uid)
        else {
            return Err(match fetch(cluster, &old.state)? {
                Some(_) => self.unserved(FailureKind::Transient),
                None => Failure::needs_replacement(format!("{id} is gone")),
            });
        };
        if is_terminating(&live) {
            return Err(Failure::needs_replacement(format!("{id} is being deleted")));
        }
        let mut applied = self.manifest.applied(&address, call)?;
        ownership::claim(cluster, &address.path, &live, || old.properties.manifest.applied(&address, call))?;
        match self.dry_run(cluster, &address, &applied).update(&live)? {
            Verdict::Accepted(_) => {}
            Verdict::Leftovers(patch) => cluster.merge(&address.path, &patch)?,
            Verdict::Immutable(refusal) => {
                return Err(match old.properties.objection(call, &address.path, &live, &refusal) {
                    Some(objection) => Failure::permanent(objection).at("/manifest"),
                    None => Failure::needs_replacement(refusal.message),
                });
            }
            Verdict::Invalid(message) => return Err(Failure::permanent(message).at("/manifest")),
            Verdict::Refused(refusal) => return Err(refusal.before_storing()),
        }
        applied["metadata"]["uid"] = uid(&live).into();
        self.apply(call, address, &applied)
    }

    fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        remove(&call.config, state)
    }

    fn check(self, call: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        let state = check.take_state()?;
        if check.verb == Verb::Delete {
            return remove(&call.config, state);
        }
        let Some((_, live)) = fetch(&call.config, &state)? else {
            let hint =
                if self.manifest.removes_itself() { ": raise its `ttlSecondsAfterFinished`" } else { "" };
            return Err(Failure::permanent(format!("{} was deleted before it became ready{hint}", state.id)));
        };
        self.judge(self.state(call, &state.private()?, live))
    }
}

impl Reading for KubernetesObject {
    fn read(context: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        let this = lookup.properties()?;
        let found = match lookup.state {
            None => this.look_up(context, &lookup.id)?,
            Some(state) => match fetch(&context.config, &state)? {
                found
                    if this.manifest.removes_itself()
                        && found.as_ref().is_none_or(|(_, live)| is_terminating(live)) =>
                {
                    return Ok(Some(Observed::new(state)));
                }
                found => Some(state.private()?).zip(found.map(|(_, live)| live)),
            },
        };
        let Some((private, live)) = found else { return Ok(None) };
        let manifest = drift::observed(&this.manifest, &private.baseline, &live);
        let mut observed = Observed::new(this.state(context, &private, live)).found("manifest", &manifest);
        if this.manifest.kind() == SECRET {
            for key in manifest["data"].as_object().into_iter().flat_map(Object::keys) {
                observed = observed.secret(pointer_to("/manifest/data", key));
            }
        }
        Ok(Some(observed))
    }
}
