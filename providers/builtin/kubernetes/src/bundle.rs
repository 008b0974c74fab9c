//! Many objects from one text, as a child stack of `Object`s.

use std::collections::{BTreeMap, BTreeSet};

use sinter_sdk::prelude::*;
use sinter_sdk::{ChildOutcome, ChildStack, ChildWork, Marks, pointer_to};

use crate::cluster::Cluster;
use crate::documents::{self, Document, fault};
use crate::kind::{DEFINITION, Kind, SECRET, Stage};
use crate::manifest::{group, root, stack};

/// A resource's name has at most 255 characters, and may need room for a namespace and a number.
const MAX_NAME: usize = 180;

/// Beyond this many dependencies between two stages, one object waits for the earlier on behalf of the later.
const MAX_EDGES: usize = 10_000;

/// The objects of a YAML text, each as a resource of its own.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: sample}}"},
    {"yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: sample}}", "namespace": "kube-public"},
]))]
pub struct Bundle {
    /// What `kubectl apply -f` takes. It may hold Secrets, so a preview shows its objects and not its text.
    #[schemars(extend("x-secret" = true))]
    yaml: String,
    /// For objects that need a namespace and name none. By default the provider's.
    #[schemars(length(min = 1))]
    namespace: Option<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Key {
    group: String,
    kind: String,
    namespace: String,
    name: String,
}

impl Key {
    fn of(object: &Json, cluster: &Cluster) -> Self {
        let Kind(group, kind) = kind(object);
        let namespace = Some(text(object, "/metadata/namespace")).filter(|named| !named.is_empty());
        let (namespace, name) = (namespace.unwrap_or(&cluster.namespace), text(object, "/metadata/name"));
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    /// They may be the very same object, since many kinds pay no heed to a namespace.
    fn is_alike(&self, other: &Self) -> bool {
        (&self.name, &self.kind, &self.group) == (&other.name, &other.kind, &other.group)
    }

    fn stem(&self) -> String {
        format!("{}.{}", self.kind, self.name).replace('/', "_").chars().take(MAX_NAME).collect()
    }
}

/// Each object's resource name. It is the private state, because an object whose resource was renamed would be
/// deleted and made again.
type Names = Vec<(Key, String)>;

fn text<'a>(object: &'a Json, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Json::as_str).unwrap_or_default()
}

fn kind(object: &Json) -> Kind<'_> {
    Kind(group(text(object, "/apiVersion")), text(object, "/kind"))
}

impl Bundle {
    /// In the order of the text. To repeat an object exactly does no harm.
    fn objects(&self, cluster: &Cluster) -> Result<Vec<(Key, Json)>> {
        let (mut objects, mut seen) = (Vec::<(Key, Json)>::new(), BTreeMap::new());
        for Document { line, mut object } in documents::read(&self.yaml)? {
            if let Some(namespace) =
                self.namespace.as_deref().filter(|_| text(&object, "/metadata/namespace").is_empty())
            {
                object["metadata"]["namespace"] = namespace.into();
            }
            let key = Key::of(&object, cluster);
            match *seen.entry(key.clone()).or_insert((objects.len(), line)) {
                (index, _) if index == objects.len() => objects.push((key, object)),
                (index, _) if objects[index].1 == object => {}
                (_, first) => {
                    let Key { kind, name, .. } = key;
                    return Err(fault(format!(
                        "the {kind} {name} is declared twice, at lines {first} and {line}"
                    )));
                }
            }
        }
        Ok(objects)
    }

    fn expand(&self, context: &Context<Self>, old: Option<&Existing<Self>>) -> Result<(ChildStack, Names)> {
        let objects = self.objects(&context.config)?;
        let keys: Vec<_> = objects.iter().map(|(key, _)| key).collect();
        let known: Names = old.map(|old| old.state.private()).transpose()?.unwrap_or_default();
        known.iter().try_for_each(|(key, _)| check_still_held(context, key, &objects))?;
        let names = name(&keys, known);
        let definitions = objects.iter().filter(|(_, object)| kind(object) == DEFINITION);
        let defined: BTreeSet<_> =
            definitions.map(|(_, it)| Kind(text(it, "/spec/group"), text(it, "/spec/names/kind"))).collect();
        let (mut stages, mut manifests, mut marks) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new(), Marks::default());
        for (key, object) in &objects {
            let (kind, name) = (kind(object), &names[key]);
            let stage = if defined.contains(&kind) { Stage::CustomResources } else { kind.stage() };
            stages.entry(stage).or_default().push(name);
            manifests.insert(name, object);
            for key in
                object["data"].as_object().filter(|_| kind == SECRET).into_iter().flat_map(Object::keys)
            {
                marks.set_secret(pointer_to(&(pointer_to("/manifests", name) + "/data"), key));
            }
        }
        let (mut resources, mut before) = (Object::new(), Vec::new());
        for stage in stages.into_values() {
            for &name in &stage {
                let properties = json!({"manifest": {"get_param": ["manifests", name]}});
                let resource =
                    json!({"type": "kubernetes::Object", "properties": properties, "depends_on": before});
                resources.insert(name.clone(), resource);
                if before.len() * stage.len() > MAX_EDGES {
                    before = vec![name];
                }
            }
            before = stage;
        }
        // HOT allows dots in names, and reads no `${…}` in them. The manifests are a parameter, and so stay data.
        let template = json!({
            "heat_template_version": "2021-04-16",
            "parameters": {"manifests": {"type": "json"}},
            "resources": resources,
        });
        let parameters = BTreeMap::from([("manifests", manifests)]);
        let child = ChildStack::inline(template.to_string()).parameters(&parameters, &marks);
        Ok((child, names.into_iter().collect()))
    }

    fn converge(&self, call: &Call<Self>, old: Option<Existing<Self>>) -> Outcome<Self> {
        let (child, names) = self.expand(call, old.as_ref())?;
        let id = old.map_or_else(|| call.unique_name.clone(), |old| old.state.id);
        Ok(State::new(id, Empty {}).with_private(&names).delegate(ChildWork::Converge(child)))
    }
}

/// Refuses to let a namespace or a definition leave the text while it holds an object that stays, which its
/// deletion would take along.
fn check_still_held(context: &Context<Bundle>, old: &Key, objects: &[(Key, Json)]) -> Result<()> {
    let (cluster, container) = (&context.config, Kind(&old.group, &old.kind));
    if container.stage() != Stage::Containers || objects.iter().any(|(key, _)| key.is_alike(old)) {
        return Ok(());
    }
    let version = if container == DEFINITION { "apiextensions.k8s.io/v1" } else { "v1" };
    let Some(all) = cluster.collection(version, &old.kind, &old.namespace)? else { return Ok(()) };
    let may_hold = |key: &Key| match container {
        DEFINITION => old.name.split_once('.').is_some_and(|(_, group)| group == key.group),
        _ => key.namespace == old.name,
    };
    let mut suspects = objects.iter().filter(|(key, _)| may_hold(key)).peekable();
    let Some(address) = suspects.peek().and_then(|_| all.member(&old.name).ok()) else { return Ok(()) };
    // The bundle's create may have failed, because another had made it.
    let live = cluster.get(&address.path)?.filter(|live| stack(live) == Some(root(&context.stack)));
    let Some(live) = live else { return Ok(()) };
    for (key, object) in suspects {
        let holds = match container {
            DEFINITION => live["spec"]["names"]["kind"] == key.kind,
            _ => {
                let collection =
                    cluster.collection(text(object, "/apiVersion"), &key.kind, &key.namespace)?;
                collection.is_none_or(|collection| collection.namespace.is_some())
            }
        };
        if holds {
            return Err(fault(format!(
                "the {} {} has left the text, and its deletion would take the {} {} with it: put it back, or \
                 leave both out",
                old.kind, old.name, key.kind, key.name
            )));
        }
    }
    Ok(())
}

/// Names a new object `Kind.name`, and adds its namespace or a number if that is taken.
fn name(keys: &[&Key], old: Vec<(Key, String)>) -> BTreeMap<Key, String> {
    let present: BTreeSet<_> = keys.iter().copied().collect();
    let (mut names, mut gone): (BTreeMap<_, _>, BTreeMap<_, _>) =
        old.into_iter().partition(|(key, _)| present.contains(key));
    let mut taken: BTreeSet<_> = names.values().chain(gone.values()).cloned().collect();
    for &key in keys {
        if names.contains_key(key) {
            continue;
        }
        let elsewhere = gone.keys().find(|old| old.is_alike(key)).cloned();
        let (stem, namespace) = (key.stem(), key.namespace.chars().take(63).collect::<String>());
        let mut choices = [stem.clone(), format!("{stem}.{namespace}")]
            .into_iter()
            .chain((2..).map(|number| format!("{stem}.{number}")));
        let name = elsewhere.and_then(|old| gone.remove(&old));
        let name = name.or_else(|| choices.find(|choice| taken.insert(choice.clone())));
        names.extend(name.map(|name| (key.clone(), name)));
    }
    // After a failed run an object that has left the text still exists, and may come back.
    let stems: BTreeSet<_> = keys.iter().map(|key| key.stem()).collect();
    names.extend(gone.into_iter().filter(|(key, name)| *name != key.stem() || stems.contains(name)));
    names
}

impl Resource for Bundle {
    const NAME: &str = "Bundle";
    const REPEATABLE_CREATE: bool = true;
    type Config = Cluster;
    type Attributes = Empty;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        self.converge(call, None)
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        self.converge(call, Some(old))
    }

    fn delete(self, _: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        Ok(state.delegate(ChildWork::Delete))
    }

    fn check(self, _: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        match check.child.take().unwrap_or(ChildOutcome::Missing).into_result()? {
            _ if check.verb == Verb::Delete => Ok(Progress::Deleted),
            Some(_) => Ok(check.take_state()?.done()),
            None => Err(Failure::permanent("the child stack is gone")),
        }
    }
}

impl Planning for Bundle {
    /// Never a replacement: whatever went wrong or changed, the objects can converge from there.
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        let proposal = Proposal::new(match &plan.old {
            None => Change::Create,
            Some(old) if old.unfinished.is_none() && plan.changed().is_empty() => Change::Keep,
            Some(_) => Change::Update,
        });
        let proposal = proposal.attributes(&Empty {}, &Marks::default());
        Ok(match plan.known()?.filter(|_| plan.child.is_none()) {
            Some(bundle) => proposal.child(bundle.expand(context, plan.old.as_ref())?.0),
            None => proposal,
        })
    }
}
