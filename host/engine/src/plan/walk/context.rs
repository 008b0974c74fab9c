//! What all the resources of one walk share.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::future::LocalBoxFuture;
use sinter_model::budget::{Budget, Overrun, Share};
use sinter_model::catalog::{Catalog, TypeError, TypeInfo};
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::{Answer, Call, ResourceType};
use sinter_model::{Diagnostic, Diagnostics, Value, limits};
use sinter_template::Part;

use crate::plan::contents::Contents;
use crate::plan::import::Adoption;
use crate::plan::walk::diagnostics::Findings;
use crate::plan::walk::frame::{Frame, Site};
use crate::record::head::Head;
use crate::record::identity::Identity;
use crate::record::run::FoundMove;
use crate::record::selection::{Extent, Selection};
use crate::state::answers::Cache;
use crate::state::inventory::Inventory;
use crate::state::journal::Journal;
use crate::state::moves::Reason;
use crate::state::run;

/// The providers, as far as a plan needs them. The planner waits for nothing else, so with an advisor that
/// answers at once it needs no executor.
pub trait Advisor: Send {
    fn catalog(&self) -> &dyn Catalog;

    /// Ends once the catalog can describe the provider's types, or can say why not.
    fn load(&self, provider: Arc<str>) -> LocalBoxFuture<'_, ()>;

    /// The call is a `plan`, a `read`, an `upgrade` or a look-up.
    fn ask(&self, call: Call) -> LocalBoxFuture<'_, Answer>;
}

/// One thread runs a walk, and never holds a borrow of these cells across a wait.
pub(crate) struct Walk {
    pub advisor: Box<dyn Advisor>,
    pub head: Head,
    /// One for all the walks of a plan.
    pub budget: Budget,
    /// What this one holds.
    pub share: Share,
    /// A copy, to which the walk does what the run would before its first node: moves and upgrades.
    pub inventory: RefCell<Inventory>,
    /// Takes the events of that, and is never flushed.
    pub journal: RefCell<Journal>,
    pub findings: RefCell<Findings>,
    pub fates: RefCell<Fates>,
    pub cache: RefCell<Cache>,
    /// It grows as the walk finds what the selected resources need.
    pub selection: RefCell<Selection>,
    /// What earlier walks have found.
    pub moves: Vec<FoundMove>,
    /// Whether the entries of `imports` are read, or passed over.
    pub reads_imports: bool,
    /// The records as they were before the walk.
    pristine: Inventory,
    random: u64,
    /// How many resources are under way, beside the one that each stack always may have.
    pub extra: Cell<usize>,
    root_id: Arc<str>,
    /// How the names start that stand in for `unique-name`. It is random, so nothing else holds it.
    provisional: String,
    unnamed: Cell<u64>,
    loaded: RefCell<ahash::HashSet<Arc<str>>>,
    types: RefCell<ahash::HashMap<ResourceType, Result<Arc<TypeInfo>, TypeError>>>,
    resources: Cell<usize>,
    /// A limit has been passed, so nothing more is started.
    halted: Cell<bool>,
}

/// What the steps so far mean for one another. The maps are only for look-ups.
#[derive(Default)]
pub(crate) struct Fates {
    /// The path of the resource that has each identity.
    pub identities: HashMap<Identity, Arc<str>>,
    pub moved: HashMap<ResourceId, Moved>,
    /// The paths at either end of an entry of `moved`, with the length of the path of the stack that has it.
    pub written: HashMap<Arc<str>, usize>,
    pub claims: Vec<Claim>,
    /// Some resource is to have another identity than it has.
    pub changes_identity: bool,
    /// Why each path is selected or left out, where it was not named.
    pub implied: BTreeMap<Arc<str>, Implied>,
    /// The paths that a limited run passes over.
    pub left_out: Vec<Arc<str>>,
    /// The named paths that a template has, though they may get no step.
    pub declared: HashSet<Arc<str>>,
    /// The entries of `imports` whose resources have not been met yet.
    pub imports: BTreeMap<Arc<str>, Value>,
    /// With the id that each was read by.
    pub adoptions: Vec<(Adoption, Value)>,
    /// The paths, which are taken, to which resources should have been moved.
    pub unmoved: HashMap<ResourceId, Arc<str>>,
    /// The versions that are removed or replaced.
    pub outgoing: HashSet<VersionId>,
    /// For the step at each path, the versions that are in its way if they are outgoing.
    pub in_the_way: Vec<(Arc<str>, VersionId)>,
    /// Undecided creates that may turn out to have made their resource's object, which is then replaced.
    pub in_doubt: Vec<VersionId>,
    pub contents: Contents,
    /// The versions in an object that is deleted first, each with the resources of all such objects.
    pub taken: HashMap<VersionId, Vec<ResourceId>>,
    /// Pairs of such a resource and the path of one that is known to depend on it.
    pub followers: HashSet<(ResourceId, Arc<str>)>,
}

pub(crate) struct Moved {
    /// Its path before the first move.
    pub from: Arc<str>,
    /// For the last.
    pub reason: Reason,
}

/// A resource asks for an identity that another has.
pub(crate) struct Claim {
    pub path: Arc<str>,
    pub name: Arc<str>,
    pub identity: Identity,
    pub resource: Option<ResourceId>,
}

pub(crate) enum Implied {
    NeededBy(Arc<str>),
    DependsOn(Arc<str>),
}

impl Walk {
    pub fn new(
        advisor: Box<dyn Advisor>,
        head: Head,
        root_id: Arc<str>,
        inventory: Inventory,
        random: u64,
        budget: Budget,
    ) -> Self {
        let (findings, fates, cache, extra, unnamed, loaded, types, resources, halted) = Default::default();
        Self {
            advisor,
            journal: RefCell::new(Journal::resume(head.clone())),
            head,
            share: budget.share(),
            budget,
            inventory: RefCell::new(inventory.clone()),
            findings,
            fates,
            cache,
            selection: RefCell::default(),
            moves: Vec::new(),
            reads_imports: true,
            pristine: inventory,
            random,
            extra,
            root_id,
            provisional: format!("unnamed-{:08x}-", random >> 32),
            unnamed,
            loaded,
            types,
            resources,
            halted,
        }
    }

    /// A new walk from the same records.
    pub fn again(self) -> Self {
        let fresh = Self::new(self.advisor, self.head, self.root_id, self.pristine, self.random, self.budget);
        Self { moves: self.moves, reads_imports: self.reads_imports, ..fresh }
    }

    pub fn extent(&self, frame: &Frame, name: &Arc<str>) -> Extent {
        match self.selection.borrow() {
            selection if selection.is_whole() || frame.trial => Extent::Whole,
            selection => selection.extent(&frame.path_of(name)),
        }
    }

    pub fn stack_id(&self, stack: StackId) -> Value {
        Value::String(run::stack_id(&self.root_id, stack))
    }

    /// Distinct, so that two objects that are named after theirs do not seem to be one.
    pub fn provisional_name(&self) -> Arc<str> {
        format!("{}{}", self.provisional, self.unnamed.replace(self.unnamed.get() + 1)).into()
    }

    /// Whatever a provider has made from a provisional name is not known yet.
    pub fn forget_provisional(&self, value: &mut Value) {
        match value {
            Value::String(text) if text.contains(&self.provisional) => *value = Value::Unknown,
            Value::List(items) => {
                Arc::make_mut(items).iter_mut().for_each(|item| self.forget_provisional(item))
            }
            Value::Map(entries) => {
                Arc::make_mut(entries).values_mut().for_each(|it| self.forget_provisional(it))
            }
            _ => {}
        }
    }

    /// Loads several providers at once.
    pub async fn load(&self, providers: impl Iterator<Item = Arc<str>>) {
        let unloaded: HashSet<_> =
            providers.filter(|provider| !self.loaded.borrow().contains(provider)).collect();
        futures::future::join_all(unloaded.iter().map(|provider| self.advisor.load(provider.clone()))).await;
        self.loaded.borrow_mut().extend(unloaded);
    }

    pub fn describe(&self, resource_type: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        let mut types = self.types.borrow_mut();
        types
            .entry(resource_type.clone())
            .or_insert_with(|| self.advisor.catalog().describe(resource_type))
            .clone()
    }

    pub fn fault(&self, site: &Site, part: Part, fault: Diagnostic) {
        self.findings.borrow_mut().resource(site, part, fault);
    }

    pub fn fault_in(&self, frame: &Frame, fault: Diagnostic) {
        self.findings.borrow_mut().template(frame, fault);
    }

    pub fn refuse(&self, fault: Diagnostic) {
        self.findings.borrow_mut().push(fault);
    }

    /// `found`, unless there have been faults since the last conclusion.
    pub fn conclude<T>(&self, found: T) -> Result<T, Diagnostics> {
        if let Err(overrun) = self.budget.check()
            && !self.findings.borrow().has_one_about_size()
        {
            self.refuse(overrun.into());
        }
        self.halted.set(false);
        self.findings.take().into_result(found)
    }

    /// Counts a stack's resources toward the size of the whole.
    pub fn count(&self, frame: &mut Frame, resources: usize) -> Option<()> {
        frame.projection = frame.projection.counting(resources);
        self.resources.set(self.resources.get() + if frame.trial { 0 } else { resources });
        if frame.projection.resources.max(self.resources.get() as u64) <= limits::RESOURCES as u64 {
            return Some(());
        }
        self.halt(frame, self.budget.stop(Overrun::Resources).into())
    }

    /// Counts what is kept for a resource against the budget. If its twins would overrun that, they are not waited for.
    pub fn hold(&self, site: &Site, weight: usize) -> Option<()> {
        if site.twins().saturating_mul(weight as u64) > limits::REQUEST_WEIGHT as u64 {
            self.budget.stop(Overrun::Size);
        }
        let Err(overrun) = self.share.hold(weight) else { return Some(()) };
        if !self.halted.replace(true) && !self.findings.borrow().has_one_about_size() {
            self.fault(site, Part::Name, overrun.into());
        }
        None
    }

    pub fn halt<T>(&self, frame: &Frame, fault: Diagnostic) -> Option<T> {
        if !self.halted.replace(true) && !self.findings.borrow().has_one_about_size() {
            self.fault_in(frame, fault);
        }
        None
    }

    pub fn is_halted(&self) -> bool {
        self.halted.get() || self.budget.check().is_err() || self.findings.borrow().is_full()
    }
}
