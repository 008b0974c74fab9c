//! The requests and answers of a provider's life cycle.

use bytes::Bytes;
use prost::Message;

pub const ABILITIES: Option<Abilities> = Some(Abilities { write_only: true });

/// A value whose type both sides know from the schema, in one of two encodings.
#[derive(Clone, PartialEq, Message)]
pub struct Encoded {
    #[prost(bytes = "bytes", tag = "1")]
    pub msgpack: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub json: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Diagnostic {
    #[prost(int32, tag = "1")]
    pub severity: i32,
    #[prost(string, tag = "2")]
    pub summary: String,
    #[prost(string, tag = "3")]
    pub detail: String,
    #[prost(message, optional, tag = "4")]
    pub path: Option<Path>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Path {
    #[prost(message, repeated, tag = "1")]
    pub steps: Vec<Step>,
}

/// Has just one of its fields.
#[derive(Clone, PartialEq, Message)]
pub struct Step {
    #[prost(string, optional, tag = "1")]
    pub attribute: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub key: Option<String>,
    #[prost(int64, optional, tag = "3")]
    pub index: Option<i64>,
}

/// What sinter can do.
#[derive(Clone, PartialEq, Message)]
pub struct Abilities {
    #[prost(bool, tag = "2")]
    pub write_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct ValidateConfigRequest {
    #[prost(message, optional, tag = "1")]
    pub config: Option<Encoded>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ValidateConfigResponse {
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ConfigureRequest {
    #[prost(string, tag = "1")]
    pub terraform_version: String,
    #[prost(message, optional, tag = "2")]
    pub config: Option<Encoded>,
    #[prost(message, optional, tag = "3")]
    pub abilities: Option<Abilities>,
}

/// For a resource or a data source.
#[derive(Clone, PartialEq, Message)]
pub struct ValidateRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, optional, tag = "2")]
    pub config: Option<Encoded>,
    #[prost(message, optional, tag = "3")]
    pub abilities: Option<Abilities>,
}

/// The answer to a [`ConfigureRequest`] or a [`ValidateRequest`].
#[derive(Clone, PartialEq, Message)]
pub struct Verdict {
    #[prost(message, repeated, tag = "1")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq, Message)]
pub struct UpgradeRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
    #[prost(message, optional, tag = "3")]
    pub state: Option<RawState>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RawState {
    #[prost(bytes = "bytes", tag = "1")]
    pub json: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct UpgradeResponse {
    #[prost(message, optional, tag = "1")]
    pub state: Option<Encoded>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ReadRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, optional, tag = "2")]
    pub state: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "3")]
    pub private: Bytes,
    #[prost(message, optional, tag = "4")]
    pub meta: Option<Encoded>,
    #[prost(message, optional, tag = "5")]
    pub abilities: Option<Abilities>,
    #[prost(bytes = "bytes", tag = "6")]
    pub identity: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct ReadResponse {
    #[prost(message, optional, tag = "1")]
    pub state: Option<Encoded>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bytes = "bytes", tag = "3")]
    pub private: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub identity: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct PlanRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, optional, tag = "2")]
    pub prior: Option<Encoded>,
    #[prost(message, optional, tag = "3")]
    pub proposed: Option<Encoded>,
    #[prost(message, optional, tag = "4")]
    pub config: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "5")]
    pub private: Bytes,
    #[prost(message, optional, tag = "6")]
    pub meta: Option<Encoded>,
    #[prost(message, optional, tag = "7")]
    pub abilities: Option<Abilities>,
    #[prost(bytes = "bytes", tag = "8")]
    pub identity: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct PlanResponse {
    #[prost(message, optional, tag = "1")]
    pub planned: Option<Encoded>,
    #[prost(message, repeated, tag = "2")]
    pub requires_replace: Vec<Path>,
    #[prost(bytes = "bytes", tag = "3")]
    pub private: Bytes,
    #[prost(message, repeated, tag = "4")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bool, tag = "5")]
    pub legacy_type_system: bool,
    #[prost(bytes = "bytes", tag = "7")]
    pub identity: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct ApplyRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, optional, tag = "2")]
    pub prior: Option<Encoded>,
    #[prost(message, optional, tag = "3")]
    pub planned: Option<Encoded>,
    #[prost(message, optional, tag = "4")]
    pub config: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "5")]
    pub private: Bytes,
    #[prost(message, optional, tag = "6")]
    pub meta: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "7")]
    pub identity: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct ApplyResponse {
    #[prost(message, optional, tag = "1")]
    pub state: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "2")]
    pub private: Bytes,
    #[prost(message, repeated, tag = "3")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bytes = "bytes", tag = "5")]
    pub identity: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct ImportRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(string, tag = "2")]
    pub id: String,
    #[prost(message, optional, tag = "3")]
    pub abilities: Option<Abilities>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ImportResponse {
    #[prost(message, repeated, tag = "1")]
    pub found: Vec<Imported>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Imported {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, optional, tag = "2")]
    pub state: Option<Encoded>,
    #[prost(bytes = "bytes", tag = "3")]
    pub private: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub identity: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct LookUpRequest {
    #[prost(string, tag = "1")]
    pub type_name: String,
    #[prost(message, optional, tag = "2")]
    pub config: Option<Encoded>,
    #[prost(message, optional, tag = "3")]
    pub meta: Option<Encoded>,
    #[prost(message, optional, tag = "4")]
    pub abilities: Option<Abilities>,
}

#[derive(Clone, PartialEq, Message)]
pub struct LookUpResponse {
    #[prost(message, optional, tag = "1")]
    pub state: Option<Encoded>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        const WARNING: i32 = 2;
        self.severity != WARNING
    }

    /// The attribute that it is about.
    pub fn keys(&self) -> Vec<String> {
        self.path.as_ref().map(Path::keys).unwrap_or_default()
    }
}

impl Path {
    pub fn keys(&self) -> Vec<String> {
        let key = |step: &Step| {
            step.attribute.clone().or_else(|| step.key.clone()).or_else(|| Some(step.index?.to_string()))
        };
        self.steps.iter().map_while(key).collect()
    }
}

/// An answer with diagnostics.
pub trait Response: Message + Default {
    fn diagnostics(&self) -> &[Diagnostic];
}

macro_rules! responses {
    ($($name:ty),*) => {$(
        impl Response for $name {
            fn diagnostics(&self) -> &[Diagnostic] {
                &self.diagnostics
            }
        }
    )*};
}

responses!(ValidateConfigResponse, Verdict, UpgradeResponse, ReadResponse, PlanResponse, ApplyResponse);
responses!(ImportResponse, LookUpResponse, super::schema::SchemaResponse);
