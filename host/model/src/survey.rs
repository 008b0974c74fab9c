//! What a stack can take over from a state file of Terraform's.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::provider::{Existing, ResourceType};

/// Its texts are free of secrets.
#[derive(Clone, Debug)]
pub struct Survey {
    /// It keeps the adoptees as they are.
    pub template: String,
    pub adoptees: Vec<Adoptee>,
    /// Why, by Terraform's address.
    pub left_out: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

/// An object that has been read, and the resource of a root stack that it is to be.
#[derive(Clone, Debug)]
pub struct Adoptee {
    pub name: Arc<str>,
    pub resource_type: ResourceType,
    pub existing: Existing,
    /// The indexes of the adoptees that it depends on. They form no cycle.
    pub uses: Vec<u64>,
    pub retain: bool,
}
