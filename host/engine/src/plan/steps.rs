//! A plan: what would happen to each resource of a tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::id::{RequestId, ResourceId};
use sinter_model::provider::ResourceType;
use sinter_model::{Diagnostic, Diagnostics, Value};

use crate::plan::difference::Difference;
use crate::plan::import::Adoption;
use crate::record::operation::Policy;
use crate::record::report::{Change, Detail};
use crate::record::run::{DesiredState, FoundMove, Limit};
use crate::record::selection::Selection;
use crate::state::answers::Cache;

#[derive(Debug, Default)]
pub struct Plan {
    /// The stack's latest request when it was planned, or 0.
    pub basis: RequestId,
    /// The whole tree, kept resources too, each parent before its children.
    pub steps: Vec<PlannedStep>,
    pub outputs: Vec<(Arc<str>, Result<Value, Diagnostic>)>,
    /// The outputs as they are now, if a template is planned for a stack that has converged before.
    pub former_outputs: Option<Value>,
    /// What a run that is held to this plan may destroy.
    pub limit: Limit,
    /// What the run need not work out again.
    pub cache: Cache,
    /// The paths that a limited run leaves as they are. They have no steps.
    pub left_out: Vec<Arc<str>>,
    /// The paths that were not asked for, and are brought in as something needs them.
    pub needed: Vec<Arc<str>>,
    /// The host must see to it that no other stack manages any of these.
    pub adoptions: Vec<Adoption>,
    pub(crate) selection: Selection,
    pub(crate) moves: Vec<FoundMove>,
    pub(crate) imports: BTreeMap<Arc<str>, Value>,
}

/// What would happen to one resource.
#[derive(Debug)]
pub struct PlannedStep {
    pub path: Arc<str>,
    /// The resource's own name, which the path ends with.
    pub name: Arc<str>,
    pub resource_type: ResourceType,
    pub change: Change,
    pub detail: Option<Detail>,
    /// As desired, or null if it is deleted.
    pub properties: Value,
    pub differences: Vec<Difference>,
    /// As desired, with the protection of the stacks that hold it.
    pub policy: Policy,
    /// An old object goes before this one is made.
    pub delete_first: bool,
    /// It may have a child stack, of which nothing is known before the run.
    pub hides_child: bool,
    /// Only the run can tell whether it is there or, of a look-up, what it finds. If it exists, it may be
    /// replaced or deleted. The members that a `for_each` may get have one step, at `NAME/*`.
    pub tentative: bool,
    /// The path that its object has now, if that is another.
    pub moved_from: Option<Arc<str>>,
    /// What else a person should know.
    pub notes: Vec<String>,
    /// As `notes`, but none of them tells of anything that happens.
    pub remarks: Vec<String>,
    /// Beyond its change, something at its path or below may be deleted. A note says what.
    pub(crate) may_destroy: bool,
    /// An object that it no longer uses is deleted.
    pub(crate) cleans_up: bool,
    /// Why it must not be replaced, where the run would not stop by itself.
    pub(crate) objection: Option<&'static str>,
    /// What is recorded at its path.
    pub(crate) resource: Option<ResourceId>,
}

impl PlannedStep {
    pub(crate) fn new(path: Arc<str>, name: Arc<str>, resource_type: ResourceType, change: Change) -> Self {
        let (detail, properties, differences, delete_first, hides_child, notes, resource) =
            Default::default();
        Self {
            path,
            name,
            resource_type,
            change,
            detail,
            properties,
            differences,
            policy: Policy::default(),
            delete_first,
            hides_child,
            tentative: false,
            moved_from: None,
            notes,
            remarks: Vec::new(),
            may_destroy: false,
            cleans_up: false,
            objection: None,
            resource,
        }
    }

    pub(crate) fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Whether the run leaves its objects and its record as they are.
    pub fn is_idle(&self) -> bool {
        self.change == Change::Kept && self.notes.is_empty() && !self.cleans_up
    }

    /// Whether only what is known later forces its replacement, so that the run may find no need for one.
    pub(crate) fn may_stay(&self) -> bool {
        let mut forcing = self.differences.iter().filter(|it| it.forces_replacement).peekable();
        forcing.peek().is_some() && forcing.all(|it| it.new.as_ref().is_some_and(Value::has_unknown))
    }

    /// Whether it does, or may.
    pub fn destroys(&self) -> bool {
        self.may_destroy || matches!(self.change, Change::Deleted | Change::Replaced)
    }
}

impl Plan {
    /// Adds to the desired state that was planned what its run cannot find out for itself.
    pub fn amend(&self, desired: DesiredState) -> DesiredState {
        let (selection, moves, imports) = (self.selection.clone(), self.moves.clone(), self.imports.clone());
        let first = self.limit.deletes_first.clone().unwrap_or_default();
        DesiredState { selection, moves, imports, first, ..desired }
    }

    /// The reasons to reject this plan for its `protect` and `deletion_policy`, beyond those that its run enforces.
    pub fn check_policies(&self) -> Result<(), Diagnostics> {
        let mut faults = Diagnostics::default();
        for step in self.steps.iter().filter(|step| step.change == Change::Replaced) {
            if let Some(why) = step.objection {
                faults.push_with(|| Diagnostic::new(format!("resource `{}`: {why}", step.path)));
            }
        }
        faults.into_result(())
    }

    /// The reasons to reject this plan under `--no-destroy`.
    pub fn check_harmless(&self) -> Result<(), Diagnostics> {
        let mut faults = Diagnostics::default();
        for step in &self.steps {
            let loss = match (step.change, step.detail) {
                (Change::Deleted, None) => "delete it",
                (Change::Replaced, None) => "replace it",
                _ if step.cleans_up => "delete an old object of it",
                _ => continue,
            };
            faults.push_with(|| {
                Diagnostic::new(format!(
                    "resource `{}`: this would {loss}, which --no-destroy forbids",
                    step.path
                ))
            });
        }
        faults.into_result(())
    }

    /// The paths at which this plan is more destructive than `limit` allows.
    pub fn beyond<'a>(&'a self, limit: &'a Limit) -> impl Iterator<Item = &'a str> {
        let first = self.limit.deletes_first.iter().flatten();
        let first = first.filter(|path| limit.may_destroy(path) && !limit.may_delete_first(path));
        self.limit.destroys.iter().filter(|path| !limit.may_destroy(path)).chain(first).map(|path| &**path)
    }
}
