//! What people and tools are told of the configured providers.

use serde_json::Value as Json;

/// One provider as the operator has configured it.
#[derive(Clone, Debug, Default)]
pub struct Configured {
    /// As templates name it.
    pub name: String,
    pub source: String,
    /// Each capability that it is granted, and on what.
    pub grants: Vec<(String, String)>,
}

/// What a provider says of itself. Its text, outside the schemas, is free of control characters.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub name: String,
    pub version: String,
    pub digest: String,
    /// Each capability that it asks for, and why.
    pub needs: Vec<(String, String)>,
    pub config: Json,
    pub types: Vec<DescribedType>,
    /// Each has only a name, a description and schemas.
    pub look_ups: Vec<DescribedType>,
}

#[derive(Clone, Debug, Default)]
pub struct DescribedType {
    pub name: String,
    pub description: String,
    pub properties: Json,
    pub attributes: Json,
    pub actions: Vec<String>,
    pub state_version: u32,
    pub repeatable_create: bool,
}

/// The types of which more than the name is wanted. A provider of Terraform's may have thousands.
#[derive(Clone, Copy, Debug)]
pub enum Detailed<'a> {
    None,
    Only(&'a str),
    All,
}

impl Detailed<'_> {
    pub fn has(self, name: &str) -> bool {
        match self {
            Self::None => false,
            Self::Only(only) => only == name,
            Self::All => true,
        }
    }
}
