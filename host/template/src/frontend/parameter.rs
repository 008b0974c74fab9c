//! A parameter as its template writes it.

use sinter_model::{Diagnostic, Value};

use super::constraint;
use super::hot::QUEENS;
use super::reader::Reader;
use crate::ir::{Parameter, TYPES};
use crate::syntax::{Entry, Shape};

/// The last came with Queens.
pub(crate) const KEYS: [&str; 9] =
    ["type", "default", "description", "label", "hidden", "immutable", "constraints", "schema", "tags"];

pub(super) fn read(reader: &mut Reader, Entry { at, key: name, value: body, .. }: &Entry) -> Parameter {
    let known = if reader.dialect.since(QUEENS) { &KEYS[..] } else { &KEYS[..KEYS.len() - 1] };
    reader.keys(body, &format!("parameter `{name}`"), known);
    reader.list(body.get("tags"), "`tags`");
    if body.get("type").is_none() && (body.is_null() || matches!(body.shape, Shape::Map(_))) {
        reader.fault(*at, format!("parameter `{name}` has no `type`"));
    }
    let kind = body.get("type").and_then(|node| {
        let written = reader.text(node, "`type`")?;
        let known = TYPES.iter().find(|(name, _)| *name == &**written);
        if known.is_none() {
            reader.report(node.at, || {
                Diagnostic::new(format!("parameter `{name}` has the unknown type `{written}`"))
                    .suggesting(written, TYPES.map(|(name, _)| name))
            });
        }
        known.map(|(_, kind)| *kind)
    });
    let constraints = reader.list(body.get("constraints"), "`constraints`").iter();
    Parameter {
        at: *at,
        kind,
        constraints: constraints.filter_map(|node| constraint::read(reader, name, kind?, node)).collect(),
        default: (body.get("default").filter(|node| !node.is_null()))
            .map(|node| (reader.data(node).unwrap_or(Value::Unknown), node.at)),
        hidden: reader.flag(body.get("hidden"), "`hidden`"),
        immutable: reader.flag(body.get("immutable"), "`immutable`"),
    }
}
