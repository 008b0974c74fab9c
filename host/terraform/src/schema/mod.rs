//! What a provider says of itself. It is asked once for each binary, and a type's schema is read when it is used.

mod manifest;
mod types;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use prost::Message;
use sinter_model::catalog::{ProviderInfo, TypeInfo};
use sinter_model::provider::ResourceType;
use sinter_sandbox::native::{Locator, printable};

use crate::protocol::schema as wire;
pub use types::{Field, Fields, Form, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Resource,
    LookUp,
}

pub struct Schemas {
    /// What the names of its types begin with, such as `aws`.
    pub prefix: String,
    pub config: Type,
    pub capabilities: wire::Capabilities,
    /// It has a schema for what a Terraform module says of itself, and so expects a value.
    pub takes_meta: bool,
    protocol: u8,
    resources: BTreeMap<Box<str>, Entry>,
    look_ups: BTreeMap<Box<str>, Entry>,
}

struct Entry {
    encoded: wire::Named,
    read: OnceLock<Result<TypeSchema, String>>,
}

/// A resource type or a data source.
pub struct TypeSchema {
    /// With its prefix.
    pub name: String,
    pub version: u32,
    pub description: String,
    pub of: Type,
    info: OnceLock<Arc<TypeInfo>>,
}

impl Schemas {
    /// `answer` is the provider's to the call for its schema.
    pub fn new(protocol: u8, answer: Bytes) -> Result<Self, String> {
        let wire::SchemaResponse { config, resources, look_ups, meta, capabilities, .. } =
            Message::decode(answer).map_err(|error| error.to_string())?;
        let prefix = commonest_prefix(resources.iter().chain(&look_ups));
        let by_name = |types: Vec<wire::Named>| {
            let entries = types.into_iter().map(|encoded| {
                let short = encoded.name.strip_prefix(&prefix).and_then(|rest| rest.strip_prefix('_'));
                (printable(short.unwrap_or(&encoded.name)).into(), Entry { encoded, read: OnceLock::new() })
            });
            entries.collect()
        };
        Ok(Self {
            config: TypeSchema::read(&wire::Named { name: "config".into(), schema: config }, protocol)?.of,
            capabilities: capabilities.unwrap_or_default(),
            takes_meta: meta.is_some(),
            protocol,
            resources: by_name(resources),
            look_ups: by_name(look_ups),
            prefix,
        })
    }

    /// It stays the same when the provider comes from another registry, or from a file.
    pub fn name(&self) -> String {
        format!("terraform:{}", self.prefix)
    }

    fn of_role(&self, role: Role) -> &BTreeMap<Box<str>, Entry> {
        if role == Role::Resource { &self.resources } else { &self.look_ups }
    }

    /// The error suggests the nearest name.
    pub fn find(&self, role: Role, wanted: &ResourceType) -> Result<&TypeSchema, String> {
        let entry = self.of_role(role).get(&*wanted.name).ok_or_else(|| self.unknown(role, wanted))?;
        let read = entry.read.get_or_init(|| TypeSchema::read(&entry.encoded, self.protocol));
        read.as_ref().map_err(String::clone)
    }

    fn unknown(&self, role: Role, wanted: &ResourceType) -> String {
        if role == Role::Resource && self.look_ups.contains_key(&*wanted.name) {
            return format!("`{wanted}` is a look-up, not a resource type; it belongs in `data`");
        }
        let short = wanted.name.strip_prefix(&format!("{}_", self.prefix)).unwrap_or(&wanted.name);
        let nearest = sinter_model::nearest(short, self.of_role(role).keys().map(|name| &**name));
        let hint = match nearest {
            Some(nearest) => format!("did you mean `{}::{nearest}`?", wanted.provider),
            None => format!("`sinter provider inspect {}` lists them", wanted.provider),
        };
        format!("unknown {} `{wanted}`; {hint}", if role == Role::Resource { "type" } else { "look-up" })
    }
}

fn commonest_prefix<'a>(types: impl Iterator<Item = &'a wire::Named>) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for named in types {
        *counts.entry(named.name.split('_').next().unwrap_or_default()).or_default() += 1;
    }
    counts
        .into_iter()
        .max_by_key(|(_, count)| *count)
        .map(|(prefix, _)| printable(prefix))
        .unwrap_or_default()
}

impl TypeSchema {
    fn read(encoded: &wire::Named, protocol: u8) -> Result<Self, String> {
        let name = encoded.name.clone();
        let invalid =
            |fault: String| printable(&format!("the provider's schema of `{name}` is invalid: {fault}"));
        let schema = wire::Schema::decode(encoded.schema.clone()).map_err(|it| invalid(it.to_string()))?;
        let version =
            u32::try_from(schema.version).map_err(|_| invalid("its version is out of range".into()))?;
        let block = schema.block.unwrap_or_default();
        let of = Type::from_block(&block, protocol).map_err(invalid)?;
        Ok(Self { name, version, description: block.description, of, info: OnceLock::new() })
    }

    /// What the engine needs to know of it.
    pub fn info(&self, provider: &Arc<ProviderInfo>, locator: &Locator) -> Arc<TypeInfo> {
        let describe = || {
            let sets = self.of.fields().filter(|(_, field)| matches!(field.of, Type::Set(_)));
            Arc::new(TypeInfo {
                server: locator.current(),
                state_version: self.version,
                // A create only plans. What it leads to is sent at most once.
                repeatable_create: true,
                plans: true,
                reads: true,
                deletes_first: true,
                ambiguous_ids: true,
                heeds_ignored: true,
                unordered: sets.map(|(name, _)| sinter_model::pointer::child("", name)).collect(),
                attributes: Some(self.of.fields().map(|(name, _)| name.clone()).collect()),
                ..TypeInfo::plain(provider.clone())
            })
        };
        self.info.get_or_init(describe).clone()
    }
}
