//! One root stack with all its descendants, in memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::Time;
use sinter_model::catalog::Catalog;
use sinter_model::commit::Commit;
use sinter_model::id::{RequestId, ResourceId, StackId, VersionId};
use sinter_model::provider::{Existing, Verb};
use sinter_template::Instance;

use crate::exec::effect::{Effect, Input};
use crate::exec::notebook::Notebook;
use crate::exec::turn::Turn;
use crate::exec::{accept, drive, footprint, intervention};
use crate::plan::{Advisor, Planner};
use crate::record::RecordError;
use crate::record::head::Head;
use crate::record::traversal::{Program, Work};
use crate::request::{self, DesiredState, Idempotency, Receipt, Refusal, Request};
use crate::state::inventory::Inventory;
use crate::state::owners::Owners;

pub struct Tree {
    owners: Owners,
    notebook: Notebook,
    effects: Vec<Effect>,
    resumed: bool,
}

impl Tree {
    /// `rows` are those in [`crate::record::WORKING`], and none for a new stack. `entropy` must be new for each
    /// load: keys and unique names come from it, and must differ even if an old backup is restored.
    pub fn load(
        name: &str,
        rows: impl IntoIterator<Item = (Vec<u8>, Vec<u8>)>,
        entropy: [u8; 32],
    ) -> Result<Self, RecordError> {
        Owners::load(name, rows, entropy).map(Self::of)
    }

    /// What loading the last flush would give, to look at or to plan against. `None` while a request runs.
    pub fn copy(&self, entropy: [u8; 32]) -> Option<Self> {
        (!self.is_running()).then(|| Self::of(self.owners.copy(entropy)))
    }

    fn of(owners: Owners) -> Self {
        Self { owners, notebook: Notebook::default(), effects: Vec::new(), resumed: false }
    }

    /// The receipt must not be given out before the next flush is durable.
    pub fn submit(&mut self, catalog: &dyn Catalog, now: Time, request: Request) -> Result<Receipt, Refusal> {
        let mut turn = self.turn(catalog, now);
        let reply = footprint::around(&mut turn, request, accept::accept);
        drive::settle(&mut turn);
        reply
    }

    pub fn apply(&mut self, catalog: &dyn Catalog, now: Time, input: Input) {
        let mut turn = self.turn(catalog, now);
        drive::apply(&mut turn, input);
        drive::settle(&mut turn);
    }

    fn turn<'a>(&'a mut self, catalog: &'a dyn Catalog, now: Time) -> Turn<'a> {
        let Self { owners, notebook, effects, resumed } = self;
        let Owners {
            journal,
            run,
            inventory,
            dependencies,
            operations,
            traversals,
            registrations,
            calls,
            timers,
            cache,
            tokens,
        } = owners;
        journal.set_time(now);
        let mut turn = Turn {
            journal,
            run,
            inventory,
            dependencies,
            operations,
            traversals,
            registrations,
            calls,
            timers,
            cache,
            tokens,
            notebook,
            effects,
            catalog,
            now,
        };
        if !std::mem::replace(resumed, true) {
            drive::resume(&mut turn);
        }
        turn
    }

    /// All that has happened since the last flush. If the commit fails, the tree must be dropped and loaded
    /// again, and the effects forgotten.
    pub fn flush(&mut self) -> (Option<Commit>, Vec<Effect>) {
        self.notebook.steps.set(0);
        (self.owners.flush(), std::mem::take(&mut self.effects))
    }

    /// Takes in what was read of each version (`None`: it is gone), as an `up` does. It is for a copy of an idle
    /// tree that is to be planned against, and never flushed.
    pub fn suppose(&mut self, catalog: &dyn Catalog, now: Time, observed: &[(VersionId, Option<Existing>)]) {
        let mut turn = self.turn(catalog, now);
        for (version, existing) in observed {
            intervention::observe(&mut turn, *version, existing.clone());
        }
    }

    /// As [`Self::planner`], which then has the records to itself.
    pub fn into_planner(mut self, advisor: Box<dyn Advisor>) -> Planner {
        self.planner(advisor)
    }

    /// Plans against a copy of the records as they are now.
    pub fn planner(&mut self, advisor: Box<dyn Advisor>) -> Planner {
        let inventory = self.owners.inventory.clone();
        let random = self.owners.tokens.bits() as u64;
        Planner::new(advisor, self.head().clone(), self.stack_id(StackId::ROOT), inventory, random)
    }

    /// The providers that the host must have loaded before it gives this tree anything.
    pub fn providers(&self) -> BTreeSet<Arc<str>> {
        let versions =
            self.inventory().versions().filter(|version| !version.resource_type.provider.is_empty());
        let mut providers = BTreeSet::from_iter(self.head().footprint.providers());
        providers.extend(versions.map(|version| version.resource_type.provider.clone()));
        let registered = self.owners.registrations.in_order();
        providers.extend(registered.iter().filter_map(|(_, json)| request::registered_provider(json)));
        providers
    }

    /// Why a host with this catalog could not do what the stack was last asked, or manage what it holds.
    pub fn lack(&self, catalog: &dyn Catalog) -> Option<String> {
        footprint::lack(self.head(), self.inventory(), catalog)
    }

    /// The reply to a request whose idempotency key was seen before.
    pub fn replay(&self, sent: &Idempotency) -> Option<Result<Receipt, Refusal>> {
        accept::replay(&self.owners.run, sent)
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.owners.timers.next()
    }

    pub fn is_running(&self) -> bool {
        self.owners.run.current().is_some()
    }

    /// A request has not completed since the last desired state that was reached, so a rollback undoes that too.
    pub fn is_astray(&self) -> bool {
        self.owners.run.is_astray()
    }

    /// The program's run that still takes registrations.
    pub fn open_run(&self) -> Option<RequestId> {
        matches!(self.owners.traversals.program(), Some(Program::Open { .. })).then_some(self.head().latest)
    }

    pub fn calls_under_way(&self) -> usize {
        self.owners.calls.under_way()
    }

    /// Sets how many of the latest events are kept.
    pub fn keep_events(&mut self, count: u64) {
        self.owners.journal.keep_events(count);
    }

    /// A stack that does not exist is dead.
    pub fn head(&self) -> &Head {
        self.owners.journal.head()
    }

    pub fn inventory(&self) -> &Inventory {
        &self.owners.inventory
    }

    /// The verb of the operation that holds the resource's lock.
    pub fn operation_on(&self, resource: ResourceId) -> Option<&Verb> {
        self.owners.operations.holder(resource).map(|operation| &operation.verb)
    }

    /// The desired state that was last asked for, or rolled back to.
    pub fn latest_desired(&self) -> Option<&DesiredState> {
        self.owners.run.latest_desired()
    }

    /// What a stack is converging to, or has converged to in the request under way.
    pub fn instance(&self, stack: StackId) -> Option<&Instance> {
        if let Work::Converge { instance, .. } = self.owners.traversals.work(stack)? {
            Some(instance)
        } else {
            None
        }
    }

    /// The id that a stack's template sees.
    pub fn stack_id(&self, stack: StackId) -> Arc<str> {
        self.owners.run.stack_id(stack)
    }
}
