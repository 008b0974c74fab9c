//! Turns a template into a graph, off the writer, and starts the walk when that comes back.

use std::sync::Arc;

use sinter_model::Value;
use sinter_model::id::{StackId, TraversalId};
use sinter_model::provider::ResourceType;
use sinter_template::{Blueprint, Instance, Library};

use crate::decision;
use crate::event::EventKind;
use crate::graph::Graph;
use crate::reach::Reach;
use crate::report::{Fault, Outputs};
use crate::traversal::{Traversal, Work};
use crate::tree::{Effect, Engine, Input};

/// Pure work that may take a while.
pub struct Expansion {
    stack: StackId,
    traversal: TraversalId,
    library: Arc<Library>,
    instance: Instance,
    reach: Reach,
}

pub struct Expanded {
    stack: StackId,
    traversal: TraversalId,
    reach: Reach,
    result: Result<Box<(Blueprint, Graph)>, String>,
}

impl Expansion {
    pub fn run(self) -> Input {
        let result =
            self.library.expand(&self.instance).map_err(|errors| errors.to_string()).map(|blueprint| {
                let graph = Graph::of_blueprint(&blueprint);
                Box::new((blueprint, graph))
            });
        Input::Expanded(Expanded { stack: self.stack, traversal: self.traversal, reach: self.reach, result })
    }
}

impl Expanded {
    /// The types that the template names, so that a host can load their providers ahead.
    pub fn types(&self) -> impl Iterator<Item = ResourceType> {
        let definitions = self.result.iter().flat_map(|expanded| expanded.0.resources.values());
        definitions.filter_map(|definition| self.reach.resolve(definition).ok())
    }
}

impl Engine<'_> {
    pub fn expand(&mut self, stack: StackId, traversal: TraversalId, instance: Instance) {
        let library = self
            .latest_desired()
            .map_or_else(crate::program::empty_library, |desired| desired.library.clone());
        let reach = self.inventory.stack(stack).map(|row| row.reach.clone()).unwrap_or_default();
        self.effects.push(Effect::Expand(Expansion { stack, traversal, library, instance, reach }));
    }

    pub fn expanded(&mut self, Expanded { stack, traversal, result, .. }: Expanded) {
        if !self.is_current(stack, traversal) || self.walks.get(stack).is_some() {
            return;
        }
        match result.and_then(|expanded| self.take_on(stack, &expanded.0).map(|()| *expanded)) {
            Ok((blueprint, graph)) => self.start_walk(stack, Some(Arc::new(blueprint)), graph),
            Err(reason) => self.end_phase(stack, vec![Fault::new("", reason)]),
        }
    }

    /// Makes the records ready for a blueprint, unless that was done before a restart.
    fn take_on(&mut self, stack: StackId, blueprint: &Blueprint) -> Result<(), String> {
        self.walks.count(stack, blueprint.resources.len())?;
        if self.traversals.get(&stack).is_some_and(|traversal| traversal.marked) {
            return Ok(());
        }
        if !self.is_rolling_back() {
            let before = self.inventory.stack(stack).map(|row| row.immutable.clone()).unwrap_or_default();
            if let Some(name) = decision::changed_immutables(&before, &blueprint.immutable()).first() {
                return Err(format!("the parameter {name} is immutable, and cannot be changed"));
            }
        }
        self.apply_moves(stack, &blueprint.moved);
        self.mark_wanted(stack, |name| blueprint.resources.contains_key(name));
        self.emit(self.inventory.stack_path(stack), EventKind::Planned(blueprint.resources.len() as u64));
        self.check_moves(stack, &blueprint.moved)
    }

    /// Records which of the stack's resources stay, and calls off what is being done for the others.
    pub fn mark_wanted(&mut self, stack: StackId, is_desired: impl Fn(&str) -> bool) {
        let Some(traversal) = self.traversals.edit(&stack) else { return };
        traversal.marked = true;
        let deleting = matches!(traversal, Traversal { work: Work::Delete, .. });
        let spare_imports = !deleting && self.run().is_some_and(|run| run.spares_imports);
        let resources = self.inventory.resources_of(stack);
        let marks: Vec<_> =
            resources.map(|row| (row.id, is_desired(&row.name) || (spare_imports && row.imported))).collect();
        for (resource, wanted) in marks {
            self.set_wanted(resource, wanted);
            if !wanted {
                self.abandon_within(resource);
            }
        }
    }

    pub fn record_outputs(&mut self, stack: StackId, blueprint: &Blueprint) {
        let (mut values, mut errors) = (Vec::new(), Vec::new());
        for (name, result) in blueprint.outputs(&self.inventory.scope(stack, self.catalog)) {
            match result {
                Ok(value) => values.push((name, value)),
                Err(error) => errors.push((name, error.to_string())),
            }
        }
        let (outputs, immutable) = (Outputs { values: Value::map(values), errors }, blueprint.immutable());
        let unchanged = self
            .inventory
            .stack(stack)
            .is_some_and(|row| row.outputs == outputs && row.immutable == immutable);
        if !unchanged && let Some(row) = self.inventory.stacks.edit(&stack) {
            row.outputs = outputs;
            row.immutable = immutable;
        }
    }
}
