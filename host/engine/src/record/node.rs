//! How a row names a node of a traversal's graph.

use std::sync::Arc;

use sinter_model::id::{ResourceId, StackId, VersionId};

use crate::record::key::Key;
use crate::record::tagged::tagged;

/// In a key, it stands in the place of a node's kind. The row then names its nodes itself.
pub(crate) const SHARED_ROW: u8 = 5;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Node {
    /// Does nothing, and joins edges.
    Barrier(u32),
    /// Brings the resource of this name to its desired state.
    Converge(Arc<str>),
    /// Deletes the version, which may be of any stack below the traversal's own.
    CleanUp(VersionId),
    Act(VersionId),
    /// Decides the `for_each` or `condition` of this name, and gives way to what that comes to.
    Gate(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NodeRef {
    pub stack: StackId,
    pub node: Node,
}

impl NodeRef {
    pub fn converge(stack: StackId, name: &Arc<str>) -> Self {
        Self { stack, node: Node::Converge(name.clone()) }
    }

    pub fn all_of(stack: StackId) -> std::ops::Range<Self> {
        Self { stack, node: Node::Barrier(0) }..Self { stack: StackId(stack.0 + 1), node: Node::Barrier(0) }
    }

    /// From a key of format 1.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let (stack, rest) = bytes.split_at_checked(8)?;
        let (tag, rest) = rest.split_first()?;
        let version = || {
            let (resource, serial) = rest.split_last_chunk()?;
            Some(VersionId { resource: ResourceId::read(resource)?, serial: u32::from_be_bytes(*serial) })
        };
        let node = match tag {
            0 => Node::Barrier(version()?.serial),
            1 => Node::Converge(Key::read(rest)?),
            2 => Node::CleanUp(version()?),
            3 => Node::Act(version()?),
            _ => return None,
        };
        Some(Self { stack: StackId::read(stack)?, node })
    }
}

tagged!(enum Node {
    0: Barrier(1: serial), 1: Converge(1: name), 2: CleanUp(1: version), 3: Act(1: version), 4: Gate(1: name),
});
tagged!(struct NodeRef { 1: stack, 2: node });
