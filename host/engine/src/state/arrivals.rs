//! How the nodes of each traversal have ended.
//!
//! Those of one stack that end between two commits share a row, so a resource that is only kept has none of its own.

use std::collections::BTreeMap;

use ahash::HashMap;
use sinter_model::commit::Write;
use sinter_model::id::StackId;

use crate::record::RecordError;
use crate::record::key::{Key, Kind, numbered};
use crate::record::node::{Node, NodeRef, SHARED_ROW};
use crate::record::row::{decode, decode_message, encode};
use crate::record::traversal::Arrival;

#[derive(Default)]
pub(crate) struct Arrivals {
    stacks: BTreeMap<StackId, Ended>,
    unwritten: BTreeMap<StackId, Vec<(Node, Arrival)>>,
    /// The keys of rows that are to be deleted.
    dropped: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Ended {
    /// Only for look-ups, so its order does not matter.
    nodes: HashMap<Node, Arrival>,
    keys: Vec<Vec<u8>>,
}

impl Arrivals {
    /// Takes a stored row, whose key has lost its first byte. Format 1 has one for each node.
    pub fn load(&mut self, key: &[u8], value: &[u8]) -> Result<(), RecordError> {
        let malformed = || RecordError::damaged("its key is malformed");
        let (stack, rest) = key.split_at_checked(size_of::<u64>()).ok_or_else(malformed)?;
        let ended = self.stacks.entry(StackId::read(stack).ok_or_else(malformed)?).or_default();
        if rest.first() == Some(&SHARED_ROW) {
            ended.nodes.extend(decode_message::<Vec<(Node, Arrival)>>(value)?);
        } else {
            ended.nodes.insert(NodeRef::read(key).ok_or_else(malformed)?.node, decode(value)?);
        }
        ended.keys.push([&[Kind::Arrival as u8], key].concat());
        Ok(())
    }

    pub fn flush(&mut self, writes: &mut Vec<Write>) {
        writes.extend(self.dropped.drain(..).map(Write::Delete));
        for (stack, row) in std::mem::take(&mut self.unwritten) {
            let keys = &mut self.stacks.entry(stack).or_default().keys;
            let mut key = numbered(Kind::Arrival, &[stack.0]);
            key.push(SHARED_ROW);
            (keys.len() as u64).write(&mut key);
            keys.push(key.clone());
            writes.push(Write::Put(key, encode(&row)));
        }
    }

    pub fn get(&self, node: &NodeRef) -> Option<&Arrival> {
        self.stacks.get(&node.stack)?.nodes.get(&node.node)
    }

    pub fn insert(&mut self, NodeRef { stack, node }: &NodeRef, arrival: Arrival) {
        self.unwritten.entry(*stack).or_default().push((node.clone(), arrival.clone()));
        self.stacks.entry(*stack).or_default().nodes.insert(node.clone(), arrival);
    }

    pub fn drop_stack(&mut self, stack: StackId) {
        self.unwritten.remove(&stack);
        self.dropped.extend(self.stacks.remove(&stack).into_iter().flat_map(|ended| ended.keys));
    }

    pub fn drop_all(&mut self) {
        self.unwritten.clear();
        self.dropped.extend(std::mem::take(&mut self.stacks).into_values().flat_map(|ended| ended.keys));
    }
}
