//! Where the walk is: one stack, and the way to it from the root.

use std::sync::Arc;

use sinter_model::id::StackId;
use sinter_model::{Diagnostic, limits};
use sinter_template::{Blueprint, Definition, Instance, Library, Source};

use crate::plan::selection;
use crate::plan::walk::projection::Projection;
use crate::record::scope::ProviderScope;

pub(crate) struct Frame<'a> {
    pub library: &'a Library,
    pub instance: Instance,
    pub scope: ProviderScope,
    /// What exists of this stack.
    pub stored: Option<StackId>,
    /// Of the resource that holds the stack. The root's is empty.
    pub path: Arc<str>,
    pub parent: Option<&'a Site<'a>>,
    pub projection: Projection,
    /// The stack is walked only to find its faults and its size, and will not be made as it is here.
    pub trial: bool,
}

/// One resource of a frame.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub frame: &'a Frame<'a>,
    pub blueprint: &'a Blueprint,
    pub index: usize,
    pub name: &'a Arc<str>,
    pub definition: &'a Definition,
    /// How many of its siblings, with itself, look at least as large as it does.
    pub peers: u64,
    /// Its line may hold a secret.
    pub concealed: bool,
    /// What it depends on, or what a resource that holds it does, is about to change.
    pub awaits_change: bool,
}

impl<'a> Frame<'a> {
    pub fn root(library: &'a Library, instance: Instance) -> Self {
        let (scope, path, projection) = Default::default();
        Self {
            library,
            instance,
            scope,
            stored: Some(StackId::ROOT),
            path,
            parent: None,
            projection,
            trial: false,
        }
    }

    /// This frame, then its parent's, and so on to the root.
    pub fn lineage(&self) -> impl Iterator<Item = &Frame<'a>> {
        std::iter::successors(Some(self), |frame| Some(frame.parent?.frame))
    }

    /// Why the descent would never end, or not within the limits.
    pub fn endlessness(&self) -> Option<Diagnostic> {
        let Instance { source, parameters, path, .. } = &self.instance;
        let template = || match source {
            Source::File { name, .. } => format!("`{name}`"),
            _ => "the template".to_owned(),
        };
        let earlier = || self.lineage().skip(1).filter(|ancestor| ancestor.instance.source == *source);
        let is_heavy = || !parameters.weigh().is_ok_and(|weight| weight <= limits::RECURSION_WEIGHT);
        if earlier().any(|ancestor| ancestor.instance.parameters == *parameters) {
            Some(Diagnostic::new(format!("{} includes itself", template())))
        } else if matches!(source, Source::File { .. }) && earlier().next().is_some() && is_heavy() {
            let limit = limits::RECURSION_WEIGHT / limits::MIB;
            Some(Diagnostic::new(format!(
                "{} includes itself, with parameters past the limit of {limit} MiB",
                template()
            )))
        } else if path.len() > limits::STACK_DEPTH {
            let message = format!("stacks nest deeper than the limit of {} levels", limits::STACK_DEPTH);
            Some(Diagnostic::new(message).with_hint(format!("see whether {} includes itself", template())))
        } else {
            None
        }
    }

    pub fn path_of(&self, name: &Arc<str>) -> Arc<str> {
        selection::path_in(&self.path, name)
    }

    pub fn site(&'a self, blueprint: &'a Blueprint, index: usize, peers: u64) -> Option<Site<'a>> {
        let (name, definition) = blueprint.resources.get_index(index)?;
        Some(Site {
            frame: self,
            blueprint,
            index,
            name,
            definition,
            peers,
            concealed: false,
            awaits_change: false,
        })
    }
}

impl Site<'_> {
    /// How many resources of the tree, with itself, are sure to weigh as much.
    pub fn twins(&self) -> u64 {
        let is_member = self.frame.parent.is_some_and(|parent| parent.definition.is_group());
        if is_member { self.frame.projection.twins(self.peers) } else { 1 }
    }

    pub fn path(&self) -> Arc<str> {
        self.frame.path_of(self.name)
    }
}
