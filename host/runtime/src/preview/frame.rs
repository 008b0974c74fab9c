//! Where the walk is: one stack, and the way to it from the root.

use sinter_engine::id::StackId;
use sinter_engine::reach::Reach;
use sinter_template::{Blueprint, Definition, Instance, Library};

use super::projection::Projection;

pub(super) struct Frame<'a> {
    pub library: &'a Library,
    pub instance: Instance,
    pub reach: Reach,
    /// What exists of this stack.
    pub stored: Option<StackId>,
    /// Of the resource that holds the stack. The root's is empty.
    pub path: String,
    pub parent: Option<&'a Site<'a>>,
    pub projection: Projection,
    /// The stack is walked only to find its faults and its size, and will not be made as it is here.
    pub trial: bool,
}

/// One resource of a frame.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub frame: &'a Frame<'a>,
    pub blueprint: &'a Blueprint,
    pub index: usize,
    pub name: &'a std::sync::Arc<str>,
    pub definition: &'a Definition,
    /// How many of its siblings, with itself, look at least as large as it does.
    pub peers: u64,
    /// Its line may hold a secret.
    pub concealed: bool,
}

impl<'a> Frame<'a> {
    pub fn root(library: &'a Library, instance: Instance) -> Self {
        let (reach, path, projection) = Default::default();
        Self {
            library,
            instance,
            reach,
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

    pub fn site(&'a self, blueprint: &'a Blueprint, index: usize, peers: u64) -> Option<Site<'a>> {
        let (name, definition) = blueprint.resources.get_index(index)?;
        Some(Site { frame: self, blueprint, index, name, definition, peers, concealed: false })
    }
}

impl Site<'_> {
    pub fn path(&self) -> String {
        match self.frame.path.as_str() {
            "" => self.name.to_string(),
            parent => format!("{parent}/{}", self.name),
        }
    }
}
