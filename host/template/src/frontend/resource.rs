//! A resource as its template writes it.

use sinter_model::Value;

use super::compiler::Compiler;
use super::native::names::Names;
use super::reader::Reader;
use crate::ir::{Declaration, EACH, Expression, Form, Named};
use crate::syntax::{Entry, Node, Shape};

/// The last is not in HOT, and the two before it came with Newton.
pub(crate) const KEYS: [&str; 14] = [
    "type",
    "properties",
    "depends_on",
    "deletion_policy",
    "protect",
    "ignore_changes",
    "replace",
    "timeout",
    "description",
    "metadata",
    "update_policy",
    "condition",
    "external_id",
    "for_each",
];

pub(super) fn read(reader: &mut Reader, Entry { at, key: name, value: body, .. }: &Entry) -> Declaration {
    let known = reader.dialect.known(&KEYS, 2);
    let is_map = matches!(body.shape, Shape::Map(_));
    if !is_map || body.entries().iter().any(|entry| !known.contains(&&*entry.key)) {
        reader.keys(body, &format!("resource `{name}`"), known);
    }
    if body.get("type").is_none() && (is_map || body.is_null()) {
        reader.fault(*at, format!("resource `{name}` has no `type`"));
    }

    let mut compiler = reader.compiler();
    let for_each = body.entries().iter().find(|entry| &*entry.key == "for_each" && !reader.dialect.is_hot());
    let mut options = Vec::from_iter(for_each.map(|Entry { at, key, value, .. }| {
        if (compiler.names.is_resource)(EACH) {
            reader.fault(*at, "`for_each` needs the word `each`, which is the name of a resource here");
        }
        let names = Names { early: Some("`for_each`"), ..compiler.names };
        (key.clone(), Compiler { names, ..compiler }.compile(value))
    }));
    compiler.names.has_each = for_each.is_some();
    let mut properties = Expression::literal(*at, Value::Null);
    for Entry { key, value, .. } in body.entries().iter().filter(|entry| !entry.value.is_null()) {
        match &**key {
            "type" | "depends_on" | "ignore_changes" | "description" | "for_each" => {}
            "properties" => properties = map(reader, compiler, name, key, value),
            "metadata" | "update_policy" => {
                options.push((key.clone(), map(reader, compiler, name, key, value)))
            }
            "condition" => options.push((key.clone(), compiler.condition(value))),
            _ => options.push((key.clone(), compiler.compile(value))),
        }
    }
    Declaration {
        document: reader.document.clone(),
        at: *at,
        type_name: body.get("type").and_then(|node| Some((reader.text(node, "`type`")?.clone(), node.at))),
        properties,
        depends_on: names(reader, body.get("depends_on"), "a name in `depends_on`"),
        ignore_changes: names(reader, body.get("ignore_changes"), "a name in `ignore_changes`"),
        options: options.into(),
    }
}

/// A map, or a function that may give one.
fn map(reader: &mut Reader, compiler: Compiler, resource: &str, key: &str, node: &Node) -> Expression {
    let expression = compiler.compile(node);
    if matches!(expression.form, Form::Map(_)) || expression.form.is_computed() {
        return expression;
    }
    reader.mismatch(node, &format!("resource `{resource}`: `{key}`"), "a map");
    Expression::literal(node.at, Value::Unknown)
}

/// One name, or a list of them.
fn names(reader: &mut Reader, node: Option<&Node>, what: &str) -> Box<[Named]> {
    let nodes = match node.filter(|node| !node.is_null()) {
        Some(Node { shape: Shape::List(items), .. }) => items,
        Some(one) => std::slice::from_ref(one),
        None => &[],
    };
    nodes.iter().filter_map(|node| Some((reader.text(node, what)?.clone(), node.at))).collect()
}
