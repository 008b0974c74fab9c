//! The messages in which a provider describes itself.

use bytes::Bytes;
use prost::Message;

use super::Diagnostic;

pub const SINGLE: i32 = 1;
pub const LIST: i32 = 2;
pub const SET: i32 = 3;
pub const MAP: i32 = 4;
pub const GROUP: i32 = 5;

/// Each `bytes` in it is a [`Schema`], which is read only when its type is used.
#[derive(Clone, PartialEq, Message)]
pub struct SchemaResponse {
    #[prost(bytes = "bytes", tag = "1")]
    pub config: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub resources: Vec<Named>,
    #[prost(message, repeated, tag = "3")]
    pub look_ups: Vec<Named>,
    #[prost(message, repeated, tag = "4")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bytes = "bytes", optional, tag = "5")]
    pub meta: Option<Bytes>,
    #[prost(message, optional, tag = "6")]
    pub capabilities: Option<Capabilities>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Named {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub schema: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Capabilities {
    #[prost(bool, tag = "1")]
    pub plans_deletes: bool,
    #[prost(bool, tag = "2")]
    pub schema_call_is_optional: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Schema {
    #[prost(int64, tag = "1")]
    pub version: i64,
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
}

/// Each attribute is an [`Attribute`], and an [`Attribute5`] or an [`Attribute6`] as well.
#[derive(Clone, PartialEq, Message)]
pub struct Block {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub attributes: Vec<Bytes>,
    #[prost(message, repeated, tag = "3")]
    pub blocks: Vec<NestedBlock>,
    #[prost(string, tag = "4")]
    pub description: String,
    #[prost(bool, tag = "6")]
    pub deprecated: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub type_json: Bytes,
    #[prost(string, tag = "3")]
    pub description: String,
    #[prost(bool, tag = "4")]
    pub required: bool,
    #[prost(bool, tag = "5")]
    pub optional: bool,
    #[prost(bool, tag = "6")]
    pub computed: bool,
    #[prost(bool, tag = "7")]
    pub sensitive: bool,
    #[prost(bool, tag = "9")]
    pub deprecated: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute5 {
    #[prost(bool, tag = "10")]
    pub write_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute6 {
    #[prost(message, optional, tag = "10")]
    pub nested: Option<NestedAttributes>,
    #[prost(bool, tag = "11")]
    pub write_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct NestedAttributes {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub attributes: Vec<Bytes>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct NestedBlock {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
    #[prost(int64, tag = "4")]
    pub min_items: i64,
    #[prost(int64, tag = "5")]
    pub max_items: i64,
}
