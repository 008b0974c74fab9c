//! A parameter as its template writes it.

use sinter_model::{Diagnostic, Value};

use super::hot::QUEENS;
use super::reader::Reader;
use super::{constraint, native};
use crate::ir::{Parameter, TYPES, Type};
use crate::syntax::{Entry, Shape};

/// The last came with Queens.
pub(crate) const KEYS: [&str; 9] =
    ["type", "default", "description", "label", "hidden", "immutable", "constraints", "schema", "tags"];

/// In a native template, another word for `boolean`.
pub(super) const BOOL: &str = "bool";

pub(super) fn read(reader: &mut Reader, Entry { at, key: name, value: body, .. }: &Entry) -> Parameter {
    let known = if reader.dialect.since(QUEENS) { &KEYS[..] } else { &KEYS[..KEYS.len() - 1] };
    reader.keys(body, &format!("parameter `{name}`"), known);
    reader.list(body.get("tags"), "`tags`");
    if body.get("type").is_none() && (body.is_null() || matches!(body.shape, Shape::Map(_))) {
        reader.fault(*at, format!("parameter `{name}` has no `type`"));
    }
    let mut data_type = None;
    let kind = body.get("type").and_then(|node| {
        let written = reader.text(node, "`type`")?;
        let written = if &**written == BOOL && !reader.dialect.is_hot() { "boolean" } else { written };
        if written.contains('(') && !reader.dialect.is_hot() {
            let read = native::data_type::parse(written);
            data_type = read
                .map_err(|fault| {
                    reader.report(node.at, || fault.about(format_args!("the type of parameter `{name}`")))
                })
                .ok();
            return data_type.as_ref().map(|_| Type::Json);
        }
        let known = TYPES.iter().find(|(name, _)| *name == written);
        let with_parts =
            if reader.dialect.is_hot() { &[][..] } else { &["list(TYPE)", "map(TYPE)", "object({…})"] };
        if known.is_none() {
            reader.report(node.at, || {
                Diagnostic::new(format!("parameter `{name}` has the unknown type `{written}`")).suggesting(
                    written,
                    TYPES.iter().map(|(name, _)| *name).chain(with_parts.iter().copied()),
                )
            });
        }
        known.map(|(_, kind)| *kind)
    });
    let (mut constraints, mut requirements) = (Vec::new(), Vec::new());
    for node in reader.list(body.get("constraints"), "`constraints`") {
        match constraint::requirement(reader, name, node) {
            Some(requirement) => requirements.push(requirement),
            None => constraints.extend(kind.and_then(|kind| constraint::read(reader, name, kind, node))),
        }
    }
    Parameter {
        at: *at,
        kind,
        data_type,
        constraints,
        requirements,
        default: (body.get("default").filter(|node| !node.is_null()))
            .map(|node| (reader.data(node).unwrap_or(Value::Unknown), node.at)),
        hidden: reader.flag(body.get("hidden"), "`hidden`"),
        immutable: reader.flag(body.get("immutable"), "`immutable`"),
    }
}
