//! How an expression sees the resources that it refers to.

use sinter_model::{Members, Value};

pub trait Scope {
    /// `path[0]` is a resource of the template's own stack, and each further name is a resource in
    /// the child stack of the one before. `None` if there is no such resource.
    fn resource(&self, path: &[&str]) -> Option<Resolved>;

    /// Whether the resource may yet get attributes that it does not list, as in a preview.
    fn is_partial(&self, _path: &[&str]) -> bool {
        false
    }

    /// Why the resource's child stack could not evaluate its output of this name.
    fn failed_output(&self, _path: &[&str], _name: &str) -> Option<String> {
        None
    }

    /// Hears how many steps an evaluation in this scope has taken.
    fn spend(&self, _steps: usize) {}
}

/// A scope in which nothing is known of any resource.
pub struct Unresolved;

impl Scope for Unresolved {
    fn resource(&self, _path: &[&str]) -> Option<Resolved> {
        Some(Resolved::UNKNOWN)
    }
}

#[derive(Clone, Debug)]
pub struct Resolved {
    pub reference: Value,
    pub attributes: Value,
    pub members: Members,
}

impl Resolved {
    /// A resource of which nothing is known yet.
    pub const UNKNOWN: Self =
        Self { reference: Value::Unknown, attributes: Value::Unknown, members: Members::Hidden };
}
