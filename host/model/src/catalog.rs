//! What the engine knows of the configured providers, without calling them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::provider::{Build, ResourceType};
use crate::{CurrentServer, Value};

/// Never blocks. Its answers for a provider that has loaded stay the same for as long as a host runs.
pub trait Catalog {
    fn describe(&self, resource_type: &ResourceType) -> Result<Arc<TypeInfo>, TypeError>;

    /// Checks properties against the type's schema, fills in defaults and marks secrets. Unknown parts
    /// pass. With `coerce`, scalars are first converted as Heat converts them, such as `"3"` to `3`.
    fn check(
        &self,
        resource_type: &ResourceType,
        properties: Value,
        coerce: bool,
    ) -> Result<Value, Vec<PropertyError>>;

    /// As [`Catalog::describe`], for a look-up, which may share its name with a resource type. Only
    /// `provider` and `attributes` say anything.
    fn describe_look_up(&self, look_up: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        Err(TypeError::NoSuchType(format!("unknown look-up `{look_up}`")))
    }

    /// As [`Catalog::check`], for a look-up that [`Catalog::describe_look_up`] knows.
    fn check_look_up(&self, _look_up: &ResourceType, properties: Value) -> Result<Value, Vec<PropertyError>> {
        Ok(properties)
    }

    /// How long an outage of the provider's service is waited out, if its operator has said.
    fn outage(&self, _provider: &str) -> Option<Duration> {
        None
    }
}

/// Why a type cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypeError {
    /// Its provider is not configured, or does not load. The text does not name the type.
    Provider(String),
    /// Its provider does not have it. The text names it, and suggests the nearest name.
    NoSuchType(String),
}

impl std::fmt::Display for TypeError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Provider(reason) | Self::NoSuchType(reason)) = self;
        formatter.write_str(reason)
    }
}

impl std::error::Error for TypeError {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PropertyError {
    /// The property at fault. For a missing one, the object that lacks it.
    pub pointer: String,
    /// The fault is the last key of `pointer` itself, not its value.
    pub in_key: bool,
    /// It is about a secret, so the line where it was written must not be shown.
    pub secret: bool,
    /// Holds no part of a secret.
    pub message: String,
}

/// A resource type as its manifest and schemas describe it. Properties are given as JSON Pointers.
#[derive(Clone, Debug)]
pub struct TypeInfo {
    pub provider: Arc<ProviderInfo>,
    pub server: CurrentServer,
    pub state_version: u32,
    pub repeatable_create: bool,
    /// The provider exports `planning`, and the schema does not say `x-plan: false`.
    pub plans: bool,
    /// `x-plan: on-change`: its `plan` would keep any finished object whose properties are the same.
    pub keeps_unchanged: bool,
    /// The provider exports `reading`.
    pub reads: bool,
    /// A replacement deletes first, unless its template says `replace: create_first`.
    pub deletes_first: bool,
    /// Different objects may have one id, so two states are of one object only if their attributes agree too.
    pub ambiguous_ids: bool,
    /// Its updates heed a call's `ignored`, so the engine need not read those parts for them.
    pub heeds_ignored: bool,
    /// `x-secret-id`: the id by which an object is imported is a secret. Its state has another.
    pub secret_id: bool,
    pub actions: Vec<Arc<str>>,
    /// `x-replace`. The empty pointer stands for all properties.
    pub replace: Vec<String>,
    /// `x-identity`.
    pub identity: Vec<String>,
    /// `x-unordered`. Here and in `write_only`, `*` stands for any item of a list or entry of a map.
    pub unordered: Vec<String>,
    /// `writeOnly`.
    pub write_only: Vec<String>,
    /// The attributes' names, if the schema lists them and allows no others.
    pub attributes: Option<Vec<Arc<str>>>,
    /// `x-stable`: attributes that no update changes.
    pub stable: Vec<Arc<str>>,
    /// `x-echo`: attributes that equal a property.
    pub echoes: Vec<(Arc<str>, String)>,
    /// `x-members`: what a template sees of the resources in this type's child stack.
    pub members: Members,
    /// `x-cascade`.
    pub cascades: Vec<Cascade>,
    /// `x-batch`: the property that says how many of a child stack's kept resources converge at a time.
    pub batch: Option<String>,
}

/// Says which objects of its own provider an object takes with it when it is deleted. Each pointer leads into an
/// object's properties, or else into its attributes.
#[derive(Clone, Debug, Default)]
pub struct Cascade {
    /// What the deleted object must have at these pointers.
    pub condition: Vec<(String, Value)>,
    pub types: Vec<Arc<str>>,
    /// Pairs of a pointer into the other object and one into the deleted, at which they have the same value.
    pub same: Vec<(String, String)>,
    /// As `same`, where the other's text starts with the deleted one's and a `/`.
    pub below: Vec<(String, String)>,
}

impl TypeInfo {
    /// A type with no optional export and no schema keyword.
    pub fn plain(provider: Arc<ProviderInfo>) -> Self {
        Self {
            provider,
            server: CurrentServer::default(),
            state_version: 0,
            repeatable_create: false,
            plans: false,
            keeps_unchanged: false,
            reads: false,
            deletes_first: false,
            ambiguous_ids: false,
            heeds_ignored: false,
            secret_id: false,
            actions: Vec::new(),
            replace: Vec::new(),
            identity: Vec::new(),
            unordered: Vec::new(),
            write_only: Vec::new(),
            attributes: None,
            stable: Vec::new(),
            echoes: Vec::new(),
            members: Members::Hidden,
            cascades: Vec::new(),
            batch: None,
        }
    }

    /// Whether an operation on this type may answer with work for a child stack.
    pub fn may_nest(&self) -> bool {
        self.provider.child_stacks != ChildGrant::Denied
    }
}

#[derive(Clone, Debug)]
pub struct ProviderInfo {
    /// The name in the provider's manifest. It tells an upgrade from a different provider, and grants nothing.
    pub manifest_name: Arc<str>,
    pub build: Build,
    /// The most calls at once.
    pub parallel: usize,
    pub child_stacks: ChildGrant,
}

/// Which providers a provider's child stacks may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChildGrant {
    Denied,
    /// Those of whoever uses it, with their files and environment. Only the built-in `stack` has this.
    Inherited,
    /// `allow.child_stacks`: its name for each provider, mapped to the operator's.
    Mapped(BTreeMap<Arc<str>, Arc<str>>),
}

impl std::fmt::Display for PropertyError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.pointer.as_str() {
            "" => formatter.write_str(&self.message),
            pointer => write!(formatter, "{} (property {pointer})", self.message),
        }
    }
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
