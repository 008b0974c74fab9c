//! What a story says to a world: its requests, and which calls are to be held, slow or spoiled.

use std::rc::Rc;
use std::sync::Arc;

use sinter_engine::plan::Plan;
use sinter_engine::report::{Outcome, Report};
use sinter_engine::request::{Command, Options, Receipt, Refusal, Selection};
use sinter_model::id::{RequestId, StackId};
use sinter_model::provider::{Call, ResourceType};
use sinter_model::{Diagnostics, Value};

use crate::cloud::{Object, Phase, Settings};
use crate::design::{Design, Kind};
use crate::ledger::{Intent, id_of, path_of};
use crate::planning::make_plan;
use crate::provider::{Mishap, Pace};
use crate::world::World;

/// Calls are named by their method and path.
#[derive(Default)]
pub struct Script {
    held: Vec<(&'static str, String)>,
    mishaps: Vec<(&'static str, String, Mishap)>,
    paces: Vec<(String, Pace)>,
}

impl Script {
    pub fn holds(&self, call: &Call) -> bool {
        self.held.iter().any(|(method, path)| is_call(call, method, path))
    }

    pub fn take_mishap(&mut self, call: &Call) -> Option<Mishap> {
        let index = self.mishaps.iter().position(|(method, path, _)| is_call(call, method, path))?;
        Some(self.mishaps.remove(index).2)
    }

    pub fn pace(&self, call: &Call) -> Option<Pace> {
        self.paces.iter().rfind(|(path, _)| *path == path_of(call)).map(|(_, pace)| *pace)
    }
}

fn is_call(call: &Call, method: &str, path: &str) -> bool {
    call.method.name() == method && path_of(call) == path
}

impl World {
    pub fn up(&mut self, design: &Design) -> RequestId {
        self.up_with(design, Options::default())
    }

    pub fn up_with(&mut self, design: &Design, options: Options) -> RequestId {
        self.up_within(design, &Selection::default(), options).expect("an `up` is always accepted").request
    }

    /// One that is limited or imports something is refused if its plan rejects it.
    pub fn up_within(
        &mut self,
        design: &Design,
        selection: &Selection,
        options: Options,
    ) -> Result<Receipt, Refusal> {
        let command = design.up(selection, options.clone());
        self.submit(command, &Intent { goal: Some(Rc::new(design.clone())), options, ..Intent::default() })
    }

    /// The plan of an `up`, or the reasons to reject it.
    pub fn preview(&mut self, design: &Design) -> Result<Plan, Diagnostics> {
        self.preview_within(design, &Selection::default())
    }

    pub fn preview_within(&mut self, design: &Design, selection: &Selection) -> Result<Plan, Diagnostics> {
        let command = design.up(selection, Options::default());
        make_plan(&mut self.host, &self.cloud, &command, None, &Arc::default()).expect("an `up` has a plan")
    }

    /// Sends an `up` that is held to its plan, as when a person has approved that.
    pub fn approve(&mut self, design: &Design) -> Plan {
        let plan = self.preview(design).expect("a plan with errors cannot be approved");
        self.up_with(design, Options { limit: Some(plan.limit.clone()), ..Options::default() });
        plan
    }

    pub fn delete(&mut self, options: Options) -> Result<Receipt, Refusal> {
        let intent = Intent { goal: Some(Rc::default()), options: options.clone(), ..Intent::default() };
        self.submit(Command::Delete { options }, &intent)
    }

    /// Sends a request that brings no desired state.
    pub fn ask(&mut self, command: Command) -> Result<Receipt, Refusal> {
        self.submit(command, &Intent::default())
    }

    /// Makes a plain object that sinter knows nothing of.
    pub fn make_by_hand(&mut self) -> Object {
        let object =
            self.cloud.make(Kind::Plain, &Arc::default(), Settings::default()).expect("it has no links");
        (object.phase, object.outlives) = (Phase::Ready, true);
        object.clone()
    }

    /// Makes a plain object by hand, and imports it.
    pub fn import(&mut self, path: &str) {
        let object = self.make_by_hand();
        let (id, existing) =
            (object.id.clone(), object.existing(&Value::empty_map(), self.host.providers.release));
        let resource_type =
            ResourceType { provider: Kind::Plain.provider().into(), name: Kind::Plain.name().into() };
        let name = path.rsplit_once('/').map_or(path, |(_, name)| name);
        self.ask(Command::Import {
            path: path.into(),
            name: name.into(),
            resource_type,
            existing,
            policy: None,
        })
        .expect("the path is free");
        self.cloud.objects.entry(id).and_modify(|object| object.outlives = false);
    }

    /// One `up`, seen to its end.
    pub fn reach(&mut self, design: &Design) -> Report {
        self.up(design);
        self.settle()
    }

    /// Brings the stack to a design, which must succeed.
    pub fn converge(&mut self, design: &Design) {
        let report = self.reach(design);
        assert_eq!(report.outcome, Some(Outcome::Complete), "{:?}", report.reason);
    }

    /// Does all that can be done while the clock stands still.
    pub fn run(&mut self) {
        while self.step() {}
    }

    /// Keeps such calls from reaching the cloud, until they are released or the host dies.
    pub fn hold(&mut self, method: &'static str, path: &str) {
        self.script.held.push((method, path.into()));
    }

    pub fn release(&mut self) {
        self.script.held.clear();
    }

    /// The next such call has this mishap.
    pub fn spoil(&mut self, method: &'static str, path: &str, mishap: Mishap) {
        self.script.mishaps.push((method, path.into(), mishap));
    }

    /// Sets the pace of the operations that begin at this path from now on.
    pub fn slow(&mut self, path: &str, pace: Pace) {
        self.script.paces.push((path.into(), pace));
    }

    /// How many calls of this method have reached the cloud.
    pub fn calls(&self, method: &str) -> u64 {
        self.counts.get(method).copied().unwrap_or(0)
    }

    /// The current object at a path.
    pub fn object(&self, path: &str) -> Option<&Object> {
        self.cloud.object(id_of(self.host.tree.inventory().find(StackId::ROOT, path)?.current_version()?)?)
    }
}
