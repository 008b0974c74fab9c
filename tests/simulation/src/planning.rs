//! Plans each `up` and `delete` as the runtime does, and holds the run to its plan.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use sinter_engine::Tree;
use sinter_engine::event::{Event, EventKind, OperationResult};
use sinter_engine::plan::{Advisor, Plan, PlanRequest, PlannedStep, Planner};
use sinter_engine::report::{Change, Outcome};
use sinter_engine::request::{Command, Limit, Refusal, Request};
use sinter_model::catalog::{Catalog, PropertyError, TypeError, TypeInfo};
use sinter_model::id::VersionId;
use sinter_model::provider::{Answer, Call, Existing, Method, ResourceType, Verb};
use sinter_model::{Diagnostics, Value};

use crate::catalog::Providers;
use crate::cloud::Cloud;
use crate::design::{Design, Part};
use crate::host::Host;
use crate::ledger::{Intent, Ledger, path_of, versions};
use crate::provider::{Order, Pace, kind_of};
use crate::{heirs, selection};

/// Answers at once. No question is about an object that sinter has made.
struct Instant(RefCell<Providers>, Asked, RefCell<Cloud>);

type Asked = Arc<Mutex<Vec<Question>>>;

type Question = (String, Option<Existing>, Value);

impl Catalog for Instant {
    fn describe(&self, resource_type: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        self.0.borrow().describe(resource_type)
    }

    fn describe_look_up(&self, look_up: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        self.0.borrow().describe_look_up(look_up)
    }

    fn check(&self, of: &ResourceType, properties: Value, coerce: bool) -> Result<Value, Vec<PropertyError>> {
        self.0.borrow().check(of, properties, coerce)
    }
}

impl Advisor for Instant {
    fn catalog(&self) -> &dyn Catalog {
        self
    }

    fn load(&self, provider: Arc<str>) -> LocalBoxFuture<'_, ()> {
        self.0.borrow_mut().loaded.insert(provider);
        Box::pin(async {})
    }

    fn ask(&self, call: Call) -> LocalBoxFuture<'_, Answer> {
        self.1.lock().expect("one thread has it").extend(question(&call));
        let answer = self.2.borrow_mut().serve(&call, self.0.borrow().release, Pace::default(), None);
        Box::pin(async { answer })
    }
}

/// A `plan` whose inputs are known.
fn question(call: &Call) -> Option<Question> {
    let Method::Plan { old, properties, child: None } = &call.method else { return None };
    (!properties.has_unknown()).then(|| (path_of(call), old.clone(), properties.clone()))
}

/// What a plan has said. The run must keep to it, unless something happens that no plan can foresee.
#[derive(Default)]
pub struct Promise {
    /// The plan had these errors, so the run must not succeed.
    rejection: Option<String>,
    steps: BTreeMap<Arc<str>, PlannedStep>,
    limit: Limit,
    /// The versions that references saw. Any other was on its way out already.
    current: BTreeSet<VersionId>,
    /// Undecided creates, which are repeated as they were, to learn what they made.
    settling: BTreeSet<VersionId>,
    /// Their paths. No provider can plan the change of an object that may not exist.
    undecided: BTreeSet<Arc<str>>,
    asked: Vec<Question>,
    is_delete: bool,
    /// The request's own limit, which may stop it.
    is_limited: bool,
}

impl Host {
    /// What a person would be shown. A program is planned from the `goal` that it is going to register.
    pub fn preview(&mut self, command: &Command, goal: Option<&Design>) -> Option<Result<Plan, Diagnostics>> {
        make_plan(self, &Cloud::default(), command, goal, &Arc::default())
    }
}

pub fn make_plan(
    host: &mut Host,
    cloud: &Cloud,
    command: &Command,
    goal: Option<&Design>,
    asked: &Asked,
) -> Option<Result<Plan, Diagnostics>> {
    let providers = Providers::new(host.providers.release, host.providers.parallel);
    let advisor = Box::new(Instant(providers.into(), asked.clone(), cloud.made_by_hand().into()));
    let planned = match (command, goal) {
        (Command::Up { desired, replace, .. }, _) => {
            let wanted = PlanRequest { desired: desired.clone(), replace: replace.clone() };
            host.tree.planner(advisor).up(&wanted).now_or_never()
        }
        (Command::Delete { .. }, _) => host.tree.planner(advisor).delete().now_or_never(),
        (Command::Open { .. }, Some(design)) => {
            plan_program(host.tree.planner(advisor), design).now_or_never()
        }
        _ => return None,
    };
    Some(planned.expect("a planner waits only for its advisor"))
}

async fn plan_program(planner: Planner, design: &Design) -> Result<Plan, Diagnostics> {
    let mut program = planner.program().await;
    for part in &design.parts {
        program.register(&part.name, &design.registration(part)).await?;
    }
    program.finish(true)
}

/// Gives an `up` what its plan has found, and its intent what that means. `None` for a request that has no plan.
pub fn plan(host: &mut Host, cloud: &Cloud, request: &mut Request, intent: &mut Intent) -> Option<Promise> {
    let (asked, design) = (Asked::default(), intent.goal.clone());
    let goal = design.as_deref();
    let plan = match make_plan(host, cloud, &request.command, goal, &asked)? {
        Ok(plan) => plan,
        Err(faults) => return Some(Promise { rejection: Some(faults.to_string()), ..Promise::default() }),
    };
    if let (Command::Up { desired, replace, options }, Some(design)) = (&mut request.command, goal) {
        let named = desired.selection.clone();
        *desired = plan.amend(desired.clone());
        if !named.is_whole() {
            intent.goal = Some(selection::restrict(design, &named, &desired.selection).into());
            intent.selection = desired.selection.clone();
        }
        if replace.is_empty() && !host.tree.is_running() {
            intent.heirs = heirs::of(design, &plan, &host.tree, cloud);
        }
        if let Some(limit) = options.limit.as_ref().filter(|_| intent.saved_at_rest) {
            let beyond = plan.beyond(limit).next().filter(|_| request.expect == Some(plan.basis));
            assert_eq!(beyond, None, "nothing has changed, and a saved plan no longer holds");
        }
    }
    let Plan { steps, limit, cache, .. } = plan;
    let inventory = host.tree.inventory();
    let is_current =
        |id: VersionId| inventory.resource(id.resource).is_some_and(|row| row.current == Some(id));
    let mut promise = Promise {
        steps: steps.into_iter().map(|step| (step.path.clone(), step)).collect(),
        limit,
        current: inventory.versions().map(|it| it.id).filter(|id| is_current(*id)).collect(),
        settling: inventory.versions().filter(|it| it.is_undecided()).map(|it| it.id).collect(),
        is_delete: matches!(request.command, Command::Delete { .. }),
        ..Promise::default()
    };
    promise.undecided = promise.settling.iter().map(|id| inventory.path(id.resource)).collect();
    if let Command::Up { options, .. } | Command::Delete { options } | Command::Open { options } =
        &request.command
    {
        promise.is_limited = options.limit.is_some();
    }
    if matches!(request.command, Command::Up { .. }) {
        (request.cache, promise.asked) =
            (Some(cache), std::mem::take(&mut *asked.lock().expect("one thread has it")));
    }
    // What is asked of an object is asked again once something that it depends on has changed.
    let is_kept = |name: &String| {
        promise.steps.get(&**name).is_some_and(|it| it.change == Change::Kept && !it.tentative)
    };
    let is_settled =
        |part: &Part| !part.looks_up && part.dependencies().all(|it| is_kept(it) && !it.contains('/'));
    promise
        .asked
        .retain(|(path, old, _)| old.is_none() || goal.and_then(|it| it.find(path)).is_some_and(is_settled));
    Some(promise)
}

impl Promise {
    pub fn limit(&self) -> Option<Limit> {
        self.rejection.is_none().then(|| self.limit.clone())
    }

    pub fn rejection(&self) -> Option<&str> {
        self.rejection.as_deref()
    }

    pub fn has_closed_gate(&self) -> bool {
        self.steps.values().any(|step| step.tentative && step.detail.is_none())
    }

    pub fn refused(&self, refusal: &Refusal) {
        let is_about_terms =
            matches!(refusal, Refusal::Outdated { .. }) || refusal.to_string().contains("--rollback");
        let is_nothing = matches!(refusal, Refusal::NoSuchStack(_)) && self.steps.is_empty();
        assert!(
            self.rejection.is_some() || is_nothing || is_about_terms,
            "the plan found nothing wrong, and the request was refused: {refusal}"
        );
    }

    /// False once a provider has gone back on its plan, or the request has turned or ended.
    pub fn outlasts(&self, event: &Event) -> bool {
        match &event.kind {
            EventKind::Ended { outcome: Outcome::Complete, .. } if let Some(faults) = &self.rejection => {
                panic!("the run completed what its plan had rejected: {faults}")
            }
            EventKind::Finished { result: OperationResult::NeedsReplacement, .. }
            | EventKind::RollingBack { .. } => false,
            EventKind::Failed { reason }
                if reason.contains("approved preview") && self.rejection.is_none() =>
            {
                let is_unforeseen = self.undecided.contains(&event.path) && reason.contains("deleted first");
                assert!(
                    self.is_limited || is_unforeseen || self.is_hidden(&event.path),
                    "{} went beyond its own plan: {reason}",
                    event.path
                );
                false
            }
            _ => true,
        }
    }

    /// It is in a child stack that the plan could not see into.
    fn is_hidden(&self, path: &str) -> bool {
        path.match_indices('/')
            .any(|(end, _)| self.steps.get(&path[..end]).is_some_and(|step| step.hides_child))
    }

    /// The step that a call begins was in the plan, and is no more destructive than it was there.
    pub fn judge(&mut self, call: &Call, tree: &Tree, ledger: &Ledger) {
        let path = path_of(call);
        // A node that has ended forgets its answers, and a rolling update visits it again.
        if let Some(question) = question(call).filter(|_| !path.contains('/')) {
            assert!(
                !self.asked.contains(&question),
                "the run asked again what the plan had asked about {path}"
            );
        }
        let Some(order) = Order::of(&call.method).filter(|it| it.check.is_none() && !it.attempt.uncertain)
        else {
            return;
        };
        let Some((_, version)) = versions(tree).find(|(_, it)| it.unique_name == call.unique_name) else {
            return;
        };
        let stand_in = path.rsplit_once('/').map(|(declared, _)| format!("{declared}/*"));
        let (own, stand_in) = (self.steps.get(&*path), stand_in.and_then(|it| self.steps.get(&*it)));
        // The step of a replaced stack's member is about the old object, and the stand-in may give a new one.
        let step = if order.verb == Verb::Create { stand_in.or(own) } else { own.or(stand_in) };
        let change = step.map(|step| step.change);
        if let (Some(step), Verb::Create | Verb::Update) = (step, &order.verb) {
            for link in ["/anchor", "/uses/0", "/uses/1"] {
                let shown = step.properties.at(link).filter(|shown| !shown.has_unknown());
                let is_kept_to = shown.is_none()
                    || shown == order.properties.at(link)
                    || self.settling.contains(&version.id);
                assert!(is_kept_to, "{path} did not get the {link} that its plan showed, {shown:?}");
            }
        }
        let is_planned = match order.verb {
            _ if self.rejection.is_some() || self.is_hidden(&path) => true,
            Verb::Create if step.is_some_and(|step| step.tentative) => true,
            Verb::Create => matches!(change, Some(Change::Created | Change::Replaced)),
            Verb::Update if kind_of(call).nests() => change.is_some_and(|change| change != Change::Deleted),
            Verb::Update => matches!(change, Some(Change::Updated | Change::Replaced | Change::Created)),
            Verb::Delete if !self.current.contains(&version.id) => true,
            Verb::Delete if ledger.is_early(&order.attempt.key) && !self.is_delete => {
                self.limit.may_destroy(&path) && self.limit.may_delete_first(&path)
            }
            Verb::Delete => self.limit.may_destroy(&path),
            Verb::Act(_) => false,
        };
        assert!(is_planned, "the run began a {} of {path}, which its plan did not show so", order.verb);
    }
}

impl fmt::Display for Promise {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "  plan:{}", self.rejection.as_deref().unwrap_or_default())?;
        self.steps.values().try_for_each(|step| write!(formatter, " {} {:?}", step.path, step.change))?;
        write!(formatter, "; first {:?}", self.limit.deletes_first.iter().flatten().collect::<Vec<_>>())
    }
}
