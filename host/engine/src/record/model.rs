//! The stored form of the types that other crates define. It is given here, so that no change to one of
//! them can change a row unnoticed.

use std::sync::Arc;

use rmp::Marker;
use sinter_model::id::{DesiredId, RequestId, ResourceId, StackId, TraversalId, VersionId};
use sinter_model::provider::{Action, Build, Existing, Opaque, ResourceType, State, Verb};
use sinter_model::{Ingredients, Map, Number, Server, Time, Value, limits};
use sinter_template::{Bundle, File, Instance, Source};

use crate::record::error::RecordError;
use crate::record::tagged::{Read, Reader, Tagged, Writer, tagged, transparent, unknown};

/// Any level of a value may be secret, and a row may wrap a value in a few more.
pub const VALUE_DEPTH: usize = 4 * limits::DATA_DEPTH;

transparent!(DesiredId, RequestId, ResourceId, StackId, TraversalId, Time, Build, Opaque);

tagged!(struct VersionId { 1: resource, 2: serial });
tagged!(struct ResourceType { 1: provider, 2: name });
tagged!(enum Verb { 0: Create, 1: Update, 2: Delete, 3: Act(1: name) });
tagged!(struct Action { 1: name, 2: arguments });
tagged!(struct State { 1: id, 2: reference, 3: secret_id, 4: attributes, 5: private });
tagged!(struct Existing { 1: properties, 2: state, 3: unfinished });
tagged!(struct Server { 1: settings, 2: digest, 3: grants });

impl Tagged for Arc<Server> {
    fn write(&self, out: &mut Writer) {
        (**self).write(out);
    }

    fn read(from: &mut Reader) -> Read<Self> {
        Server::read(from).map(Self::new)
    }
}

tagged!(struct File { 1: name, 2: text });
tagged!(struct Bundle { 1: template, 2: files, 3: environments });
tagged!(enum Source { 0: Root, 1: File { 1: name, 2: base }, 2: Inline { 1: text, 2: base } });
tagged!(struct Instance {
    1: source, 2: parameters, 3: stack_name, 4: stack_id, 5: path, 6: facade, 7: isolated,
});

/// What JSON has no place for is marked by a number, which is free for that: a value's own numbers are
/// stored as the bytes of their text. An unknown is its mark, and a secret is `[SECRET, value, ingredients]`.
const UNKNOWN: u8 = 0;
const SECRET: u8 = 1;

impl Tagged for Value {
    fn write(&self, out: &mut Writer) {
        match self {
            Self::Null => out.nil(),
            Self::Bool(flag) => flag.write(out),
            Self::Number(number) => out.bytes(number.as_str().as_bytes()),
            Self::String(text) => out.text(text),
            Self::List(items) => out.list(items.iter()),
            Self::Map(entries) => {
                out.map(entries.len());
                for (key, entry) in entries.iter() {
                    out.text(key);
                    entry.write(out);
                }
            }
            Self::Secret(inner, ingredients) => {
                out.array(3);
                out.number(SECRET.into());
                (**inner).write(out);
                ingredients.texts().cloned().collect::<Vec<_>>().write(out);
            }
            Self::Unknown => out.number(UNKNOWN.into()),
        }
    }

    fn read(from: &mut Reader) -> Read<Self> {
        read_value(from, VALUE_DEPTH)
    }
}

fn read_value(from: &mut Reader, depth: usize) -> Read<Value> {
    let depth = depth.checked_sub(1).ok_or_else(|| RecordError::damaged("a value nests too deep"))?;
    match from.peek()? {
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 => match from.array()? {
            3 if from.peek()? == Marker::FixPos(SECRET) => {
                u32::read(from)?;
                Ok(Value::Secret(read_value(from, depth)?.into(), Ingredients::new(Tagged::read(from)?)))
            }
            count => {
                let mut items = Vec::with_capacity(count);
                for _ in 0..count {
                    items.push(read_value(from, depth)?);
                }
                Ok(Value::List(Arc::new(items)))
            }
        },
        Marker::FixMap(_) | Marker::Map16 | Marker::Map32 => {
            let count = from.map()?;
            let mut entries = Map::with_capacity(count);
            for _ in 0..count {
                entries.insert(from.shared_text()?, read_value(from, depth)?);
            }
            Ok(Value::Map(Arc::new(entries)))
        }
        marker => read_scalar(from, marker),
    }
}

fn read_scalar(from: &mut Reader, marker: Marker) -> Read<Value> {
    Ok(match marker {
        Marker::Null => from.nil().map(|()| Value::Null)?,
        Marker::True | Marker::False => Value::Bool(bool::read(from)?),
        Marker::Bin8 | Marker::Bin16 | Marker::Bin32 => {
            let text = str::from_utf8(from.bytes()?).map_err(RecordError::damaged)?;
            Value::Number(Number::verbatim(text.into()))
        }
        Marker::FixPos(UNKNOWN) => u32::read(from).map(|_| Value::Unknown)?,
        Marker::FixPos(mark) => return Err(unknown("Value", mark.into())),
        _ => Value::String(from.text()?.into()),
    })
}
