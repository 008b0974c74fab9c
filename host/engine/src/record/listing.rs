//! The paths of a large tree in order, so that a reader can find one page of its resources without loading the rest.
//!
//! Keys are not encrypted, so the rows are numbered, and a reader finds a path by bisection.

use std::ops::Range;
use std::sync::Arc;

use sinter_model::id::ResourceId;

use crate::record::key::{Kind, numbered};
use crate::record::tagged::tagged;

/// What one row holds: a few paths, each with its resource.
pub type Paths = Vec<(Arc<str>, ResourceId)>;

/// The rows that hold the desired states, and say which is the latest.
pub const DESIRED: Range<&[u8]> = &[Kind::Control as u8]..&[Kind::Desired as u8 + 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listing {
    /// They are numbered from 0.
    pub rows: u64,
    /// Of all the rows, so that they are written only when they change.
    pub(crate) digest: [u8; 32],
}

/// Holds [`Paths`].
pub fn paths_key(row: u64) -> Vec<u8> {
    numbered(Kind::Listing, &[row])
}

/// Holds a `Resource`.
pub fn resource_key(resource: ResourceId) -> Vec<u8> {
    numbered(Kind::Resource, &[resource.0])
}

tagged!(struct Listing { 1: rows, 2: digest });
