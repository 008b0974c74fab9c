//! A resource as its template writes it.

use std::sync::Arc;

use sinter_model::Value;

use super::compiler::Compiler;
use super::native::names::{Each, look_up_name};
use super::reader::Reader;
use crate::ir::{Declaration, EACH, Expression, Form, FunctionCall, Intrinsic, Named};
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

pub(crate) const LOOK_UP_KEYS: [&str; 6] =
    ["type", "properties", "depends_on", "description", "condition", "for_each"];

pub(super) fn read(reader: &mut Reader, entry: &Entry) -> Declaration {
    let known = reader.dialect.known(&KEYS, 2, 1);
    declaration(reader, &entry.key, entry, known)
}

/// An entry of `data`, with its name among the resources.
pub(super) fn read_look_up(reader: &mut Reader, entry: &Entry) -> (Arc<str>, Declaration) {
    let name = look_up_name(&entry.key);
    let declaration = Declaration { looks_up: true, ..declaration(reader, &name, entry, &LOOK_UP_KEYS) };
    (name, declaration)
}

fn declaration(reader: &mut Reader, name: &str, entry: &Entry, known: &[&str]) -> Declaration {
    let Entry { at, value: body, .. } = entry;
    let is_map = matches!(body.shape, Shape::Map(_));
    if !is_map || body.entries().iter().any(|entry| !known.contains(&&*entry.key)) {
        reader.keys(body, &format!("resource `{name}`"), known);
    }
    if body.get("type").is_none() && (is_map || body.is_null()) {
        reader.fault(*at, format!("resource `{name}` has no `type`"));
    }

    let mut compiler = reader.compiler();
    let for_each = body.entries().iter().find(|entry| &*entry.key == "for_each" && !reader.dialect.is_hot());
    let (mut options, mut follows) = (Vec::new(), None);
    let (mut has_late_loop, mut has_late_condition) = (false, false);
    if let Some(Entry { at, key, value, .. }) = for_each {
        if (compiler.names.is_resource)(EACH) {
            reader.fault(*at, "`for_each` needs the word `each`, which is the name of a resource here");
        }
        let collection = compiler.compile(value);
        has_late_loop = compiler.names.is_late(&collection);
        follows = whole_resource(&collection).filter(|(name, _)| (compiler.names.is_loop)(name));
        options.push((key.clone(), if follows.is_some() { keys_of(collection) } else { collection }));
        compiler.names.each = follows.as_ref().map_or(Each::Entry, |(name, _)| Each::Member(name));
    }
    let mut properties = Expression::literal(*at, Value::Null);
    for Entry { key, value, .. } in body.entries().iter().filter(|entry| !entry.value.is_null()) {
        match &**key {
            "type" | "depends_on" | "ignore_changes" | "description" | "for_each" => {}
            "properties" => properties = map(reader, compiler, name, key, value),
            "metadata" | "update_policy" => {
                options.push((key.clone(), map(reader, compiler, name, key, value)))
            }
            "condition" => {
                let condition = compiler.late_condition(value);
                has_late_condition = compiler.names.is_late(&condition);
                options.push((key.clone(), condition));
            }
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
        looks_up: false,
        has_late_loop,
        has_late_condition,
        follows,
    }
}

/// The name, if the expression is just `${NAME}`.
fn whole_resource(expression: &Expression) -> Option<Named> {
    let Form::Intrinsic(Intrinsic::Attribute, keys) = &expression.form else { return None };
    let [name] = keys.items()? else { return None };
    Some((name.as_text()?.clone(), name.at))
}

fn keys_of(map: Expression) -> Expression {
    let at = map.at;
    let call = FunctionCall { name: "keys".into(), arguments: [map].into(), spreads_last: false };
    Expression { at, form: Form::Call(Box::new(call)) }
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
