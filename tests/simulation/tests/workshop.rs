//! A host with one small provider, `t`, for the schema keywords that the model cloud lacks.
//!
//! A new `zone` replaces any object. A `Box` has a `name`, and takes with it the objects whose `box` is that.
//! A `Planned` has a `plan`, and so has a `Steady`, for changes only.
//! A `Group` has `count` members with its `size`, and changes `batch` of them at a time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use serde_json::{Value as Json, json};
use sinter_engine::plan::{Advisor, Plan, PlanRequest};
use sinter_engine::report::{Outcome, Report};
use sinter_engine::request::{Command, DesiredState, Options, Refusal};
use sinter_engine::{Effect, Input, Tree, record};
use sinter_model::catalog::{Cascade, Catalog, ChildGrant, PropertyError, ProviderInfo, TypeError, TypeInfo};
use sinter_model::commit::Write;
use sinter_model::provider::{
    Answer, Build, Call, ChildOutcome, ChildStack, ChildWork, Existing, Failure, FailureKind, Method, Opaque,
    Progress, Proposal, ResourceType, State, Step, TemplateSource,
};
use sinter_model::{CurrentServer, Server, Time, Value};
use sinter_template::{Bundle, File};

#[derive(Clone)]
struct Types(BTreeMap<&'static str, Arc<TypeInfo>>);

pub struct Workshop {
    tree: Tree,
    types: Types,
    server: CurrentServer,
    rows: BTreeMap<Vec<u8>, Vec<u8>>,
    effects: VecDeque<Effect>,
    loads: u8,
    /// Each one's resource name and properties, by its id.
    pub objects: BTreeMap<Arc<str>, (Arc<str>, Value)>,
    /// Such as `create db`.
    pub calls: Vec<String>,
    pub rows_written: usize,
}

pub fn desired(resources: &Json) -> DesiredState {
    let template =
        File { name: "stack.json".into(), text: json!({"resources": resources}).to_string().into() };
    DesiredState::new(
        Bundle { template, files: BTreeMap::new(), environments: Vec::new() },
        Value::empty_map(),
    )
}

impl Workshop {
    pub fn new() -> Self {
        let (server, rows, effects, loads, objects, calls, rows_written) = Default::default();
        let (tree, types) = (Tree::load("s", [], [0; 32]).unwrap(), Types::new(&server));
        Self { tree, types, server, rows, effects, loads, objects, calls, rows_written }
    }

    /// With these resources made, and nothing counted.
    pub fn with(resources: &Json) -> Self {
        let mut shop = Self::new();
        shop.converge(resources);
        (shop.calls, shop.rows_written) = Default::default();
        shop
    }

    pub fn point_at(&self, address: &str) {
        self.server.set(Some(Server { grants: vec![address.into()], ..Server::default() }));
    }

    /// Whether any record names a server.
    pub fn is_located(&self) -> bool {
        self.tree.inventory().versions().any(|version| version.server.is_some() && version.state.is_some())
    }

    /// The ids of the objects that the records have, sorted.
    pub fn recorded(&self) -> Vec<&Arc<str>> {
        let states = self.tree.inventory().versions().filter_map(|version| version.state.as_ref());
        let mut ids: Vec<_> = states.map(|state| &state.id).collect();
        ids.sort_unstable();
        ids
    }

    pub fn plan(&mut self, resources: &Json) -> Result<Plan, String> {
        self.plan_for(desired(resources))
    }

    fn plan_for(&mut self, desired: DesiredState) -> Result<Plan, String> {
        let request = PlanRequest { desired, replace: Vec::new() };
        let planned = self.tree.planner(Box::new(self.types.clone())).up(&request).now_or_never().unwrap();
        planned.map_err(|faults| faults.to_string())
    }

    /// The run is held to its plan.
    pub fn send(&mut self, resources: &Json) {
        self.send_planned(desired(resources), Options::default()).unwrap();
    }

    /// As a host does. Gives the reason if the plan or the tree refuses it.
    pub fn send_planned(&mut self, desired: DesiredState, options: Options) -> Result<Plan, String> {
        let plan = self.plan_for(desired.clone())?;
        let options = Options { limit: Some(plan.limit.clone()), ..options };
        let up = Command::Up { desired: plan.amend(desired), replace: Vec::new(), options };
        self.submit(up).map(|()| plan).map_err(|why| why.to_string())
    }

    /// With no plan before it.
    pub fn send_with(&mut self, resources: &Json, options: Options) -> Result<(), Refusal> {
        self.submit(Command::Up { desired: desired(resources), replace: Vec::new(), options })
    }

    pub fn submit(&mut self, command: Command) -> Result<(), Refusal> {
        let reply = self.tree.submit(&self.types, Time(1), command.into());
        self.commit();
        reply.map(drop)
    }

    #[track_caller]
    pub fn converge(&mut self, resources: &Json) {
        self.send(resources);
        self.end(Outcome::Complete);
    }

    /// Gives the reason.
    #[track_caller]
    pub fn end(&mut self, outcome: Outcome) -> String {
        while self.step() {}
        let (found, reason) = self.outcome();
        assert_eq!(found, Some(outcome), "{reason}");
        reason
    }

    /// Of the latest request, with its reason.
    pub fn outcome(&self) -> (Option<Outcome>, String) {
        let report: Report =
            record::decode(&self.rows[&record::report_key(self.tree.head().latest)]).unwrap();
        (report.outcome, report.reason.unwrap_or_default())
    }

    /// Commits the answer to one effect. False if nothing can happen.
    pub fn step(&mut self) -> bool {
        let input = match self.effects.pop_front() {
            Some(Effect::Expand(expansion)) => expansion.run(),
            Some(Effect::Call(id, call)) => Input::Answer(id, self.serve(&call)),
            None if self.tree.next_wake() == Some(Time(1)) => Input::Tick,
            None => return false,
        };
        self.tree.apply(&self.types, Time(1), input);
        self.commit();
        true
    }

    /// The calls that are out take effect, and their answers are lost.
    pub fn kill(&mut self) {
        for effect in std::mem::take(&mut self.effects) {
            if let Effect::Call(_, call) = effect {
                self.serve(&call);
            }
        }
        self.loads += 1;
        let rows = self.rows.clone().into_iter().filter(|(key, _)| record::WORKING.contains(&key.as_slice()));
        self.tree = Tree::load("s", rows, [self.loads; 32]).unwrap();
        self.tree.apply(&self.types, Time(1), Input::Resume);
        self.commit();
    }

    /// The resource names of the objects, sorted.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.objects.values().map(|(name, _)| &**name).collect();
        names.sort_unstable();
        names
    }

    fn commit(&mut self) {
        let (commit, effects) = self.tree.flush();
        for write in commit.into_iter().flat_map(|commit| commit.writes) {
            self.rows_written += 1;
            match write {
                Write::Put(key, value) => drop(self.rows.insert(key, value)),
                Write::Delete(key) => drop(self.rows.remove(&key)),
                Write::DeleteRange(range) => self.rows.retain(|key, _| !range.contains(key)),
            }
        }
        self.effects.extend(effects);
    }

    fn serve(&mut self, call: &Call) -> Answer {
        self.calls.push(format!("{} {}", call.method.name(), call.resource_name));
        let id = &call.unique_name;
        match &call.method {
            Method::Create { properties, .. } | Method::Update { properties, .. } => {
                let is_there =
                    |name| self.objects.values().any(|(_, it)| it.get("name").as_ref() == Some(name));
                if properties.get("box").as_ref().is_some_and(|name| !is_there(name)) {
                    return refusal("there is no such box");
                }
                self.objects.insert(id.clone(), (call.resource_name.clone(), properties.clone()));
                let attributes = Value::map([("name", properties.get("name").unwrap_or_default())]);
                let state = State {
                    id: id.clone(),
                    reference: None,
                    secret_id: false,
                    attributes,
                    private: Opaque::default(),
                };
                Answer::Progress(match members(properties) {
                    Some(child) => Progress::Child {
                        work: ChildWork::Converge(child),
                        state,
                        checkpoint: Opaque::default(),
                    },
                    None => Progress::Done(Some(state)),
                })
            }
            Method::Delete { .. } => {
                let mut gone = Vec::from_iter(self.objects.remove(id));
                while let Some((_, properties)) = gone.pop() {
                    let Some(name) = properties.get("name") else { continue };
                    let inside =
                        self.objects.extract_if(.., |_, (_, it)| it.get("box").as_ref() == Some(&name));
                    gone.extend(inside.map(|(_, object)| object));
                }
                Answer::Progress(Progress::Done(None))
            }
            Method::Plan { old, properties, .. } => propose(old.as_ref(), properties),
            Method::CheckComplete { check, .. } if let Some(ChildOutcome::Failed(reason)) = &check.child => {
                refusal(reason)
            }
            _ => Answer::Progress(Progress::Done(None)),
        }
    }
}

fn refusal(message: &str) -> Answer {
    let (kind, message) = (FailureKind::Permanent, message.into());
    Answer::Failure(Failure { kind, message, property: None, state: None, retry_after: None })
}

/// All but the first batch are kept.
fn members(group: &Value) -> Option<ChildStack> {
    let group = group.revealed();
    let names: Vec<_> = (0..group["count"].as_u64()?).map(|index| format!("m{index}")).collect();
    let mut member = json!({"type": "t::Thing", "properties": {"size": group["size"], "box": group["in"]}});
    member["properties"].as_object_mut()?.retain(|_, value| !value.is_null());
    let mut resources: BTreeMap<_, _> = names.iter().map(|name| (name, member.clone())).collect();
    if let Some(other) = group.get("first_after") {
        resources.get_mut(&names[0])?["depends_on"] = other.clone();
    }
    Some(ChildStack {
        template: TemplateSource::Inline(json!({"resources": resources}).to_string().into()),
        parameters: Value::empty_map(),
        keep: names.iter().skip(group["batch"].as_u64()? as usize).map(|name| name.as_str().into()).collect(),
    })
}

fn propose(old: Option<&Existing>, properties: &Value) -> Answer {
    let step = match old.map(|old| &old.properties) {
        None => Step::Create,
        Some(old) if old == properties => Step::Keep,
        Some(old) if old.get("zone") == properties.get("zone") => Step::Update,
        Some(_) => Step::ReplaceCreateFirst,
    };
    Answer::Proposal(Proposal { step, because: Vec::new(), attributes: Value::Unknown, child: None })
}

impl Types {
    fn new(server: &CurrentServer) -> Self {
        let plain = |child_stacks| {
            let provider =
                ProviderInfo { manifest_name: "t".into(), build: Build([0; 32]), parallel: 8, child_stacks };
            let (server, replace) = (server.clone(), vec!["/zone".into()]);
            TypeInfo { server, repeatable_create: true, replace, ..TypeInfo::plain(provider.into()) }
        };
        let (types, same) = (vec!["Thing".into(), "Box".into()], vec![("/box".into(), "/name".into())]);
        let holder = TypeInfo {
            identity: vec!["/name".into()],
            attributes: Some(vec!["name".into()]),
            echoes: vec![("name".into(), "/name".into())],
            cascades: vec![Cascade { types, same, ..Cascade::default() }],
            ..plain(ChildGrant::Denied)
        };
        let types = [
            ("Thing", plain(ChildGrant::Denied)),
            ("Planned", TypeInfo { plans: true, ..plain(ChildGrant::Denied) }),
            ("Steady", TypeInfo { plans: true, keeps_unchanged: true, ..plain(ChildGrant::Denied) }),
            ("Box", holder),
            ("Group", TypeInfo { batch: Some("/batch".into()), ..plain(ChildGrant::Inherited) }),
        ];
        Self(types.map(|(name, info)| (name, Arc::new(info))).into())
    }
}

impl Catalog for Types {
    fn describe(&self, of: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        self.0.get(&*of.name).cloned().ok_or_else(|| TypeError::NoSuchType(format!("there is no {of}")))
    }

    fn check(&self, _: &ResourceType, properties: Value, _: bool) -> Result<Value, Vec<PropertyError>> {
        Ok(properties)
    }
}

impl Advisor for Types {
    fn catalog(&self) -> &dyn Catalog {
        self
    }

    fn load(&self, _: Arc<str>) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn ask(&self, call: Call) -> LocalBoxFuture<'_, Answer> {
        let Method::Plan { old, properties, .. } = call.method else { panic!("a plan asks nothing else") };
        Box::pin(async move { propose(old.as_ref(), &properties) })
    }
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in: {text}");
}
