//! The model providers' schemas.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::Value;
use sinter_model::catalog::{Catalog, ChildGrant, PropertyError, ProviderInfo, TypeError, TypeInfo};
use sinter_model::provider::{Build, ResourceType};

use crate::design::Kind;

/// The composite provider's name for `cloud`.
pub const GRANTED_NAME: &str = "granted";

#[derive(Clone)]
pub struct Providers {
    /// Each release is a new build, with a new `state-version`.
    pub release: u8,
    /// Each provider's `limits.parallel`.
    pub parallel: usize,
    /// The providers that the engine has named since the host started. It must ask about no other.
    pub loaded: BTreeSet<Arc<str>>,
    types: Vec<Arc<TypeInfo>>,
}

impl Providers {
    pub fn new(release: u8, parallel: usize) -> Self {
        Self {
            release,
            parallel,
            loaded: BTreeSet::new(),
            types: Kind::ALL.map(|kind| Arc::new(type_info(kind, release, parallel))).into(),
        }
    }
}

fn type_info(kind: Kind, release: u8, parallel: usize) -> TypeInfo {
    let child_stacks = match kind {
        Kind::Stack | Kind::Rolling => ChildGrant::Inherited,
        Kind::Composite => ChildGrant::Mapped([(GRANTED_NAME.into(), "cloud".into())].into()),
        _ => ChildGrant::Denied,
    };
    let replace: &[&str] = match kind {
        Kind::Planned => &[],
        Kind::Named | Kind::Upsert => &["/zone", "/anchor", "/label"],
        _ => &["/zone", "/anchor"],
    };
    let (manifest_name, build) = (kind.provider().into(), Build([release; 32]));
    TypeInfo {
        state_version: release.into(),
        repeatable_create: kind != Kind::Fragile,
        plans: matches!(kind, Kind::Planned | Kind::Stack | Kind::Rolling),
        reads: true,
        actions: if kind == Kind::Value { Vec::new() } else { vec!["suspend".into(), "resume".into()] },
        replace: replace.iter().map(|pointer| (*pointer).into()).collect(),
        identity: if kind.has_identity() { vec!["/label".into()] } else { Vec::new() },
        ..TypeInfo::plain(Arc::new(ProviderInfo { manifest_name, build, parallel, child_stacks }))
    }
}

impl Catalog for Providers {
    fn describe(&self, resource_type: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        let provider = &resource_type.provider;
        assert!(
            provider.is_empty() || self.loaded.contains(provider),
            "provider {provider} was used before it was loaded"
        );
        let kind =
            Kind::named(&resource_type.name).filter(|kind| kind.provider() == &*resource_type.provider);
        kind.map(|kind| self.types[kind as usize].clone())
            .ok_or_else(|| TypeError::NoSuchType(format!("there is no type {resource_type}")))
    }

    /// The one look-up hands on its first link, as a `Value` does.
    fn describe_look_up(&self, look_up: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        self.describe(look_up)
    }

    fn check(&self, _: &ResourceType, properties: Value, _: bool) -> Result<Value, Vec<PropertyError>> {
        Ok(properties)
    }
}
