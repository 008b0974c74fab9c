//! Child stacks. A `child` answer starts the child's traversal, and its end brings on the parent's
//! `check-complete`. Nothing polls, and the waiting parent holds no permit.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sinter_model::Value;
use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::{ChildOutcome, ChildResult, ChildStack, ChildWork, TemplateSource};
use sinter_template::{Instance, Source};

use crate::inventory::Version;
use crate::operation::Next;
use crate::progress::Ending;
use crate::reach::Reach;
use crate::report::Fault;
use crate::traversal::{Traversal, Work};
use crate::tree::Engine;
use crate::{Tree, limits};

/// What a child stack takes from the place where its parent resource was written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Nesting {
    pub base: Arc<str>,
    pub facade: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum ChildEnd {
    Complete,
    Failed(Vec<Fault>),
    Missing,
}

impl Engine<'_> {
    pub fn reach(&self, stack: StackId) -> Reach {
        match self.traversals.get(&stack) {
            Some(Traversal { work: Work::Converge { reach, .. }, .. }) => reach.clone(),
            _ => Reach::All,
        }
    }

    /// Starts the work that the resource's operation has asked of its child stack.
    pub fn delegate(&mut self, resource: ResourceId, work: ChildWork) {
        let Some(owner) = self.locks.holder(resource).map(|operation| operation.version) else { return };
        // Even if nobody wants the work now, having a child keeps the version from being replaced.
        let child = match work {
            ChildWork::Converge(_) => Some(self.child_row(owner)),
            _ => self.inventory.version(owner).and_then(|version| version.child),
        };
        if self.end_if_pointless(resource) {
            return;
        }
        let Some(child) = child else { return self.resume_parent(owner, ChildEnd::Missing) };
        let work = match work {
            ChildWork::Converge(wanted) => self.child_work(owner, child, wanted),
            ChildWork::Delete => Ok(Work::Delete),
            ChildWork::Act(action) => Ok(Work::Act { action, target: None }),
        };
        match work {
            Ok(work) => self.start_traversal(child, work),
            Err(reason) => self.end_operation(resource, Ending::refused(reason)),
        }
    }

    fn child_work(&self, owner: VersionId, child: StackId, wanted: ChildStack) -> Result<Work, String> {
        let found = self.inventory.resource(owner.resource).zip(self.inventory.version(owner));
        let (resource, version) = found.ok_or("its record is gone")?;
        let info = self.catalog.describe(&version.resource_type)?;
        let reach = self
            .reach(resource.stack)
            .of_child(&version.resource_type.provider, &info.provider.child_stacks)?;
        let nesting = self.locks.holder(owner.resource).and_then(|operation| operation.nesting.clone());
        let Nesting { base, facade } =
            nesting.ok_or("only a create or an update may converge a child stack")?;
        let mut path: Vec<_> =
            self.inventory.lineage(owner.resource).map(|ancestor| ancestor.name.clone()).collect();
        path.reverse();
        if path.len() > limits::MAX_DEPTH {
            return Err(format!("stacks are nested more than {} deep", limits::MAX_DEPTH));
        }
        let instance = Instance {
            source: match wanted.template {
                TemplateSource::Inline(text) => Source::Inline { text, base },
                TemplateSource::Bundled(name) => Source::File { name, base },
            },
            parameters: wanted.parameters,
            stack_name: Tree::stack_name(&self.head().name, &path.join("/")),
            stack_id: Value::String(self.stack_id(child)),
            path,
            facade,
            isolated: reach.is_isolated(),
        };
        Ok(Work::Converge { instance: Box::new(instance), reach, keep: wanted.keep.into_iter().collect() })
    }

    /// A phase of the traversal of `owner`'s child stack has ended.
    pub fn child_ended(&mut self, owner: VersionId, faults: Vec<Fault>, deleted: bool) {
        if deleted
            && let Some(child) = self.inventory.edit_version(owner, |version| version.child.take()).flatten()
        {
            self.drop_traversal(child);
            self.inventory.stacks.remove(&child);
        }
        self.resume_parent(
            owner,
            if faults.is_empty() { ChildEnd::Complete } else { ChildEnd::Failed(faults) },
        );
        self.wake_waiters(owner.resource);
    }

    fn resume_parent(&mut self, owner: VersionId, end: ChildEnd) {
        let now = self.now;
        let Some(operation) =
            self.locks.operations.edit(&owner.resource).filter(|held| held.version == owner)
        else {
            return;
        };
        let Next::Child { checkpoint, since } = operation.next.clone() else { return };
        operation.next = Next::Check { checkpoint, child: Some(end) };
        if let (Some(deadline), None) = (operation.deadline, operation.policy.timeout) {
            self.set_deadline(owner.resource, deadline + now.since(since));
        }
        self.proceed(owner.resource, Duration::ZERO);
    }

    /// Ends the traversals below a version where they stand, and calls off their operations.
    pub fn stop_child(&mut self, owner: VersionId) {
        let Some(child) = self.inventory.version(owner).and_then(|version| version.child) else { return };
        let stacks = self.inventory.subtree(child);
        for stack in &stacks {
            self.drop_traversal(*stack);
        }
        let inside: Vec<_> =
            stacks.iter().flat_map(|stack| self.inventory.resources_of(*stack)).map(|row| row.id).collect();
        for resource in inside {
            self.abandon_unless_claimed(resource);
        }
    }

    pub fn child_outcome(&self, version: &Version, end: &ChildEnd) -> ChildOutcome {
        match end {
            ChildEnd::Missing => ChildOutcome::Missing,
            ChildEnd::Failed(faults) => ChildOutcome::Failed(Fault::join(faults)),
            ChildEnd::Complete => {
                let outputs = version
                    .child
                    .and_then(|child| self.inventory.stack(child))
                    .map(|row| row.outputs.values.clone());
                let members = version.child.into_iter().flat_map(|child| self.inventory.resources_of(child));
                let resources = members.filter(|member| member.wanted).filter_map(|member| {
                    let state = member.current_version()?.state.as_ref()?;
                    let entry =
                        [("reference", state.reference_value()), ("attributes", state.attributes.clone())];
                    Some((member.name.clone(), Value::map(entry)))
                });
                ChildOutcome::Complete(ChildResult {
                    outputs: outputs.unwrap_or_else(Value::empty_map),
                    resources: Value::map(resources),
                })
            }
        }
    }
}
