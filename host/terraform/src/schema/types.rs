//! Terraform's types. Blocks, nested attributes and plain objects are all objects here, with notes on their fields.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use serde_json::Value as Json;

use crate::protocol::schema as wire;

/// How deep blocks and nested attributes go.
const MAX_DEPTH: usize = 40;

#[derive(Debug, Default)]
pub enum Type {
    Bool,
    Number,
    String,
    /// Any. Each value says which it has.
    #[default]
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    Object(Fields),
}

pub type Fields = BTreeMap<Arc<str>, Field>;

/// A field of a plain object has a type and nothing else.
#[derive(Debug, Default)]
pub struct Field {
    pub of: Type,
    pub form: Form,
    pub description: String,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    pub write_only: bool,
    pub deprecated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Plain,
    /// An attribute whose objects have attributes of their own.
    Nested,
    Block {
        least: usize,
        most: usize,
    },
    /// One block, which is there even if it is not written.
    Group,
}

impl Field {
    pub fn is_writable(&self) -> bool {
        self.optional || self.required || !self.computed
    }
}

impl Type {
    /// Reads the notation `["list", "string"]`.
    pub fn from_json(json: &Json) -> Option<Self> {
        let inner = || Self::from_json(json.get(1)?).map(Box::new);
        Some(match json.as_str().or_else(|| json.get(0)?.as_str())? {
            "bool" => Self::Bool,
            "number" => Self::Number,
            "string" => Self::String,
            "dynamic" => Self::Dynamic,
            "list" => Self::List(inner()?),
            "set" => Self::Set(inner()?),
            "map" => Self::Map(inner()?),
            "tuple" => {
                Self::Tuple(json.get(1)?.as_array()?.iter().map(Self::from_json).collect::<Option<_>>()?)
            }
            "object" => {
                let fields = json.get(1)?.as_object()?.iter().map(|(name, of)| {
                    Some((name.as_str().into(), Field { of: Self::from_json(of)?, ..Field::default() }))
                });
                Self::Object(fields.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    pub fn from_block(block: &wire::Block, protocol: u8) -> Result<Self, String> {
        object(&block.attributes, &block.blocks, protocol, 0)
    }

    pub fn fields(&self) -> impl Iterator<Item = (&Arc<str>, &Field)> {
        let fields = if let Self::Object(fields) = self { Some(fields) } else { None };
        fields.into_iter().flatten()
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        if let Self::Object(fields) = self { fields.get(name) } else { None }
    }

    /// The type of the field, entry or item with this key.
    pub fn part(&self, key: &str) -> &Self {
        static ANY: Type = Type::Dynamic;
        match self {
            Self::List(item) | Self::Set(item) | Self::Map(item) => item,
            Self::Tuple(items) => key.parse().ok().and_then(|index: usize| items.get(index)).unwrap_or(&ANY),
            _ => self.field(key).map_or(&ANY, |field| &field.of),
        }
    }

    /// The field that the last of these keys names.
    pub fn field_at(&self, keys: &[String]) -> Option<&Field> {
        let (last, above) = keys.split_last()?;
        above.iter().fold(self, |of, key| of.part(key)).field(last)
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }
}

fn object(
    attributes: &[Bytes],
    blocks: &[wire::NestedBlock],
    protocol: u8,
    depth: usize,
) -> Result<Type, String> {
    if depth > MAX_DEPTH {
        return Err(format!("it nests deeper than the limit of {MAX_DEPTH} levels"));
    }
    let attributes = attributes.iter().map(|encoded| attribute(encoded, protocol, depth));
    let blocks = blocks.iter().map(|nested| block(nested, protocol, depth));
    attributes.chain(blocks).collect::<Result<_, _>>().map(Type::Object)
}

fn attribute(encoded: &Bytes, protocol: u8, depth: usize) -> Result<(Arc<str>, Field), String> {
    let malformed = |error: prost::DecodeError| error.to_string();
    let wire::Attribute { name, type_json, description, required, optional, computed, sensitive, deprecated } =
        Message::decode(encoded.clone()).map_err(malformed)?;
    let (nested, write_only) = match protocol {
        5 => wire::Attribute5::decode(encoded.clone()).map(|rest| (None, rest.write_only)),
        _ => wire::Attribute6::decode(encoded.clone()).map(|rest| (rest.nested, rest.write_only)),
    }
    .map_err(malformed)?;
    let (of, form) = match nested {
        Some(nested) => {
            (nest(object(&nested.attributes, &[], protocol, depth + 1)?, nested.nesting), Form::Nested)
        }
        None => (serde_json::from_slice(&type_json).ok().as_ref().and_then(Type::from_json), Form::Plain),
    };
    let of = of.ok_or_else(|| format!("`{name}` has no valid type"))?;
    let field =
        Field { of, form, description, required, optional, computed, sensitive, write_only, deprecated };
    Ok((name.into(), field))
}

fn block(nested: &wire::NestedBlock, protocol: u8, depth: usize) -> Result<(Arc<str>, Field), String> {
    let empty = wire::Block::default();
    let block = nested.block.as_ref().unwrap_or(&empty);
    let of = nest(object(&block.attributes, &block.blocks, protocol, depth + 1)?, nested.nesting);
    let least = usize::try_from(nested.min_items).unwrap_or(0);
    let most = usize::try_from(nested.max_items).ok().filter(|most| *most > 0).unwrap_or(usize::MAX);
    let field = Field {
        of: of.ok_or_else(|| format!("`{}` has no valid nesting", nested.name))?,
        form: if nested.nesting == wire::GROUP { Form::Group } else { Form::Block { least, most } },
        description: block.description.clone(),
        required: least > 0,
        optional: least == 0,
        deprecated: block.deprecated,
        ..Field::default()
    };
    Ok((nested.name.as_str().into(), field))
}

fn nest(object: Type, nesting: i32) -> Option<Type> {
    match nesting {
        wire::SINGLE | wire::GROUP => Some(object),
        wire::LIST => Some(Type::List(object.into())),
        wire::SET => Some(Type::Set(object.into())),
        wire::MAP => Some(Type::Map(object.into())),
        _ => None,
    }
}
