//! Sets of paths, in which a path stands for what is below it too.

use std::collections::BTreeSet;
use std::sync::Arc;

/// The part of a tree that a run is limited to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// With none, it is all.
    pub only: BTreeSet<Arc<str>>,
    pub exclude: BTreeSet<Arc<str>>,
}

/// How much of what is at and below a path is selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Nothing,
    /// It is a stack or a loop that the run enters for the sake of some members.
    Part,
    Whole,
}

impl Selection {
    pub fn is_whole(&self) -> bool {
        self.only.is_empty() && self.exclude.is_empty()
    }

    pub fn extent(&self, path: &str) -> Extent {
        if self.is_whole() {
            Extent::Whole
        } else if covers(&self.exclude, path) {
            Extent::Nothing
        } else if self.only.is_empty() || covers(&self.only, path) {
            if leads_to(&self.exclude, path) { Extent::Part } else { Extent::Whole }
        } else if leads_to(&self.only, path) {
            Extent::Part
        } else {
            Extent::Nothing
        }
    }
}

/// Whether the path is one of them, or is below one.
pub(crate) fn covers(paths: &BTreeSet<Arc<str>>, path: &str) -> bool {
    paths.contains(path) || path.match_indices('/').any(|(end, _)| paths.contains(&path[..end]))
}

/// Whether one of them is below the path.
pub(crate) fn leads_to(paths: &BTreeSet<Arc<str>>, path: &str) -> bool {
    let prefix: Arc<str> = format!("{path}/").into();
    paths.range(prefix.clone()..).next().is_some_and(|next| next.starts_with(&*prefix))
}
