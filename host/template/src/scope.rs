//! How an expression sees the resources that it refers to.

use crate::Value;

pub trait Scope {
    /// `path[0]` is a resource of the template's own stack, and each further name is a resource in
    /// the child stack of the one before. `None` if there is no such resource.
    fn resource(&self, path: &[&str]) -> Option<Resolved>;

    /// Whether the resource may yet get attributes that it does not list, as in a preview.
    fn is_partial(&self, _path: &[&str]) -> bool {
        false
    }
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

/// What a template sees of the resources in a resource's child stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Members {
    #[default]
    Hidden,
    /// `resource.NAME` and `resource.NAME.ATTRIBUTE` reach them.
    Named,
    /// As `Named`. Besides, an attribute that the resource lacks is the list of its members'
    /// attributes of that name, in the order of the keys of its `refs_map` attribute.
    Spread,
}
