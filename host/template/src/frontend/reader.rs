//! Reads the fixed structure of a file, noting each fault and carrying on.

use std::sync::Arc;

use sinter_model::{Diagnostic, Diagnostics, Value};

use super::compiler::Compiler;
use super::native::names::Names;
use super::{Dialect, mistakes};
use crate::ir::{spelling, truth};
use crate::syntax::{Document, Entry, Node, Position, Shape};

pub(super) struct Reader<'a> {
    pub document: &'a Arc<Document>,
    pub dialect: Dialect,
    pub names: Names<'a>,
    pub faults: &'a mut Diagnostics,
}

impl<'a> Reader<'a> {
    pub fn compiler(&self) -> Compiler<'a> {
        Compiler { document: self.document, dialect: self.dialect, names: self.names, in_condition: false }
    }

    pub fn fault(&mut self, at: Position, message: impl Into<String>) {
        self.faults.push_with(|| self.document.error(at, message));
    }

    pub fn report(&mut self, at: Position, fault: impl FnOnce() -> Diagnostic) {
        self.faults.push_with(|| self.document.place(at, fault()));
    }

    /// The entries of a map. What is absent or null has none.
    pub fn map<'n>(&mut self, node: Option<&'n Node>, what: &str) -> &'n [Entry] {
        let Some(node) = node.filter(|node| !node.is_null()) else { return &[] };
        if !matches!(node.shape, Shape::Map(_)) {
            self.mismatch(node, what, "a map");
        }
        node.entries()
    }

    /// The items of a list. What is absent or null has none.
    pub fn list<'n>(&mut self, node: Option<&'n Node>, what: &str) -> &'n [Node] {
        match node.filter(|node| !node.is_null()) {
            Some(Node { shape: Shape::List(items), .. }) => items,
            Some(other) => {
                self.mismatch(other, what, "a list");
                &[]
            }
            None => &[],
        }
    }

    /// Checks that `node` is a map with only these keys.
    pub fn keys(&mut self, node: &Node, what: &str, known: &[&str]) {
        for entry in self.map(Some(node), what).iter().filter(|entry| !known.contains(&&*entry.key)) {
            self.report(entry.at, || {
                let fault = Diagnostic::new(format!("unknown key `{}` in {what}", entry.key));
                match mistakes::counterpart(&entry.key, known) {
                    Some(hint) => fault.with_hint(hint),
                    None => fault.suggesting(&entry.key, known.iter().copied()),
                }
            });
        }
    }

    pub fn text<'n>(&mut self, node: &'n Node, what: &str) -> Option<&'n Arc<str>> {
        if node.text().is_none() {
            self.mismatch(node, what, "text");
        }
        node.text()
    }

    pub fn data(&mut self, node: &Node) -> Option<Value> {
        node.data(self.document, self.dialect.yaml()).map_err(|fault| self.faults.push(fault)).ok()
    }

    pub fn flag(&mut self, node: Option<&Node>, what: &str) -> bool {
        let Some(node) = node else { return false };
        let value = self.data(node).unwrap_or_default();
        let flag = truth(&value);
        if flag.is_none() && value != Value::Null {
            self.mismatch(node, what, "true or false");
        }
        flag.unwrap_or_default()
    }

    pub fn mismatch(&mut self, node: &Node, what: &str, expected: &str) {
        let found = match node.shape {
            Shape::List(_) => "a list",
            Shape::Map(_) => "a map",
            Shape::Scalar(..) => {
                node.data(self.document, self.dialect.yaml()).map_or("a number", |it| spelling::kind(&it))
            }
        };
        self.fault(node.at, format!("{what} must be {expected}, not {found}"));
    }
}
