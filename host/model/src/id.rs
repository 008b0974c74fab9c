//! Identifiers. Each is unique within its root stack, and is never used again.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

ids! {
    StackId;
    /// Stays the same when the resource is moved or renamed.
    ResourceId;
    /// Counts a root stack's accepted requests from 1. Users know it as the traversal's number.
    RequestId;
    /// One stack's traversal. A request has several if it has child stacks or rolls back.
    TraversalId;
    DesiredId;
    /// Pairs an answer with its call. It is not stored, as no call outlives its host.
    CallId;
}

impl StackId {
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VersionId {
    pub resource: ResourceId,
    pub serial: u32,
}
