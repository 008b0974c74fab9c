//! Plans a request against a copy of a tree's records.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use sinter_model::budget::Budget;
use sinter_model::id::StackId;
use sinter_model::{Diagnostic, Diagnostics, Value};
use sinter_template::{Blueprint, Instance, Resolved, Scope};

use crate::plan::guard::{self, Irreplaceable};
use crate::plan::steps::Plan;
use crate::plan::walk::context::{Advisor, Fates, Walk};
use crate::plan::walk::frame::Frame;
use crate::plan::walk::level::Level;
use crate::plan::walk::{cascade, descent, making_way, moving, narrowing, removal};
use crate::record::event::Life;
use crate::record::head::Head;
use crate::record::run::{DesiredState, FoundMove, Limit};
use crate::record::selection::{Extent, Selection};
use crate::state::inventory::Inventory;

/// An identity may hang on a resource that is moved too, and each such step takes another walk.
const MAX_WALKS: usize = 32;

/// What an `up` asks for.
#[derive(Clone, Debug)]
pub struct PlanRequest {
    pub desired: DesiredState,
    /// The paths of resources to replace even if they have not changed.
    pub replace: Vec<Arc<str>>,
}

/// Makes one plan. Its errors are all the reasons to reject the request.
///
/// It recurses once for each level of child stacks, and computes for long between its waits.
pub struct Planner(Walk);

impl Planner {
    pub(crate) fn new(
        advisor: Box<dyn Advisor>,
        head: Head,
        root_id: Arc<str>,
        inventory: Inventory,
        random: u64,
    ) -> Self {
        Self(Walk::new(advisor, head, root_id, inventory, random, Budget::default()))
    }

    /// To stop it is to stop the planner, from any thread and in the middle of its computing.
    pub fn budget(&self) -> &Budget {
        &self.0.budget
    }

    /// Its plan shows what `imports` names as if that were created.
    #[must_use]
    pub fn without_imports(mut self) -> Self {
        self.0.reads_imports = false;
        self
    }

    pub async fn up(self, request: &PlanRequest) -> Result<Plan, Diagnostics> {
        let (mut walk, named) = (self.0, &request.desired.selection);
        let mut level = traverse(&walk, request, named).await;
        if walk.budget.check().is_err() {
            walk.conclude(())?;
        }
        if named.is_whole() {
            (walk, level, _) = find_moves(walk, level, request).await?;
        } else if moving::may_hide_some(&walk) || !walk.findings.borrow().is_empty() {
            // The other end of a move may be among what is left out.
            let selected = walk.selection.take();
            walk = walk.again();
            level = traverse(&walk, request, &Selection::default()).await;
            let found;
            (walk, _, found) = find_moves(walk, level, request).await?;
            walk = walk.again();
            if !found.iter().any(|it| moving::concerns(&selected, it)) {
                walk.moves.clear();
            }
            level = traverse(&walk, request, named).await;
        }
        removal::check_providers(&walk);
        check_replaced(&walk, request);
        let former_outputs = {
            let inventory = walk.inventory.borrow();
            let root = inventory.stack(StackId::ROOT).filter(|_| walk.head.life != Life::Dead);
            root.filter(|root| root.has_converged()).map(|root| root.outputs.values.clone())
        };
        let mut plan = Plan { former_outputs, ..conclude(&walk, level, named)? };
        moving::suggest(&walk, &mut plan.steps);
        Ok(plan)
    }

    pub async fn delete(self) -> Result<Plan, Diagnostics> {
        let walk = &self.0;
        accept(walk).await;
        let deleted = removal::unwanted(walk, StackId::ROOT, None);
        removal::check_providers(walk);
        conclude(walk, Level { deleted, ..Level::default() }, &Selection::default())
    }

    pub async fn program(self) -> ProgramPlanner {
        accept(&self.0).await;
        let (level, registrations) = Default::default();
        let blueprint = Blueprint::open().within(&self.0.budget);
        ProgramPlanner { walk: self.0, blueprint, level, registrations }
    }
}

async fn traverse(walk: &Walk, request: &PlanRequest, selection: &Selection) -> Level {
    walk.selection.replace(selection.clone());
    accept(walk).await;
    request.replace.iter().for_each(|path| force_replacement(walk, path));
    let id = if walk.head.life == Life::Dead { Value::Unknown } else { walk.stack_id(StackId::ROOT) };
    let instance = Instance::root(&walk.head.name, id, request.desired.parameters.clone());
    descent::stack(walk, Frame::root(&request.desired.library, instance)).await.unwrap_or_default()
}

/// Walks the whole tree again with the moves that `walk` has found, until a walk finds no more. Gives that one.
async fn find_moves(
    mut walk: Walk,
    mut level: Level,
    request: &PlanRequest,
) -> Result<(Walk, Level, Vec<(Arc<str>, FoundMove)>), Diagnostics> {
    let mut found = Vec::new();
    for _ in 0..MAX_WALKS {
        let more = moving::find(&walk);
        if more.is_empty() {
            return Ok((walk, level, found));
        }
        walk = walk.again();
        walk.moves.extend(more.iter().map(|(_, it)| it.clone()));
        walk.moves.sort_by(|one, other| one.within.cmp(&other.within));
        found.extend(more);
        level = traverse(&walk, request, &Selection::default()).await;
    }
    let fault = Diagnostic::new(format!(
        "objects move in a chain of more than {MAX_WALKS}, each named after the last"
    ));
    Err(fault.with_hint("list them under `moved`").into())
}

fn check_replaced(walk: &Walk, request: &PlanRequest) {
    let selection = walk.selection.borrow();
    for path in request.replace.iter().filter(|path| selection.extent(path) == Extent::Nothing) {
        walk.refuse(Diagnostic::new(format!("--replace {path}: this run leaves it out")));
    }
}

/// Does to the copy of the records what accepting a request does to them.
async fn accept(walk: &Walk) {
    let providers: BTreeSet<_> = {
        let inventory = walk.inventory.borrow();
        inventory
            .versions()
            .filter(|it| !it.is_placeholder())
            .map(|it| it.resource_type.provider.clone())
            .collect()
    };
    walk.load(providers.into_iter()).await;
    let mut inventory = walk.inventory.borrow_mut();
    inventory.cancel_forced_replacements();
    inventory.refresh_identities(walk.advisor.catalog());
}

fn force_replacement(walk: &Walk, path: &Arc<str>) {
    let mut inventory = walk.inventory.borrow_mut();
    match guard::replaceable(&inventory, path) {
        Ok(resource) => inventory.force_replacement(resource),
        Err(why @ (Irreplaceable::External(_) | Irreplaceable::LookUp(_))) => {
            walk.refuse(Diagnostic::new(why.to_string()))
        }
        Err(why @ Irreplaceable::NoSuchResource(_)) => {
            let paths: Vec<_> = inventory.resources().map(|row| inventory.path(row.id)).collect();
            let (fault, prefix) = (Diagnostic::new(why.to_string()), format!("{path}/"));
            walk.refuse(match paths.iter().find(|other| other.starts_with(&prefix)) {
                Some(member) => fault.with_hint(format!("it is a loop: name each member, as in `{member}`")),
                None => fault.suggesting(path, paths.iter().map(|path| &**path)),
            });
        }
    }
}

fn conclude(walk: &Walk, mut level: Level, named: &Selection) -> Result<Plan, Diagnostics> {
    walk.conclude(())?;
    let (outputs, mut steps) = (std::mem::take(&mut level.outputs), Vec::new());
    level.flatten(&mut steps);
    let needed = narrowing::conclude(walk, named, &mut steps);
    cascade::check(walk, &mut steps);
    walk.conclude(())?;
    let first = making_way::foresee(walk, &mut steps);
    let destroyed = steps.iter().filter(|step| step.destroys()).map(|step| &step.path);
    let limit = Limit {
        destroys: destroyed.chain(&first.perhaps).cloned().collect(),
        deletes_first: Some(&first.surely | &first.perhaps),
    };
    let Fates { left_out, mut adoptions, .. } = walk.fates.take();
    adoptions.sort_unstable_by(|(one, _), (other, _)| one.path.cmp(&other.path));
    Ok(Plan {
        basis: walk.head.latest,
        steps,
        outputs,
        former_outputs: None,
        limit,
        cache: walk.cache.take(),
        selection: walk.selection.take(),
        left_out,
        needed,
        moves: walk.moves.clone(),
        imports: adoptions.iter().map(|(adoption, id)| (adoption.path.clone(), id.clone())).collect(),
        adoptions: adoptions.into_iter().map(|(adoption, _)| adoption).collect(),
    })
}

/// Plans a program, which registers its resources one at a time.
pub struct ProgramPlanner {
    walk: Walk,
    blueprint: Blueprint,
    level: RefCell<Level>,
    /// What each name was registered as, and what came of it.
    registrations: HashMap<String, (String, Result<Resolved, Diagnostics>)>,
}

impl ProgramPlanner {
    /// `json` is a template's resource. To register the same again gives the same answer.
    pub async fn register(&mut self, name: &str, json: &str) -> Result<Resolved, Diagnostics> {
        match self.registrations.get(name) {
            Some((earlier, outcome)) if earlier == json => return outcome.clone(),
            _ => self.blueprint.register(name, json)?,
        }
        let (index, _) = self.level.get_mut().resources.insert_full(name.into(), None);
        let frame = self.frame();
        if let Some(site) = frame.site(&self.blueprint, index, 1) {
            self.walk.load(std::iter::once(site.definition.provider.clone())).await;
            let found = descent::plan_resource(&self.walk, site, &self.level).await;
            self.level.borrow_mut().resources[index] = found;
        }
        let mut resolved = self.level.borrow().resource(&[name]).unwrap_or(Resolved::UNKNOWN);
        if self.level.borrow().is_partial(&[name]) {
            resolved.attributes = Value::Unknown;
        }
        let outcome = self.walk.conclude(resolved);
        self.registrations.insert(name.into(), (json.into(), outcome.clone()));
        outcome
    }

    /// `json` is a template's `outputs` section.
    pub fn set_outputs(&mut self, json: &str) -> Result<(), Diagnostics> {
        self.blueprint.set_outputs(json)
    }

    /// A program that is not `complete` deletes nothing.
    pub fn finish(&mut self, complete: bool) -> Result<Plan, Diagnostics> {
        let (walk, mut level) = (&self.walk, self.level.take());
        descent::evaluate_outputs(walk, &self.frame(), &self.blueprint, &mut level);
        if complete {
            let names = self.blueprint.resources.keys();
            let refused = names.filter_map(|name| self.registrations.get(&**name)?.1.clone().err());
            refused.flatten().for_each(|fault| walk.refuse(fault));
            level.deleted = removal::unwanted(walk, StackId::ROOT, Some(&self.blueprint));
            removal::check_providers(walk);
        }
        conclude(walk, level, &Selection::default())
    }

    fn frame(&self) -> Frame<'_> {
        Frame::root(
            self.blueprint.library(),
            Instance::root(&self.walk.head.name, Value::Unknown, Value::empty_map()),
        )
    }
}
