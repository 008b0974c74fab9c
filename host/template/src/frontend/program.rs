//! What a program sends: parts of a native template, one at a time.

use std::sync::Arc;

use sinter_model::{Diagnostic, Diagnostics};

use super::native::names::Names;
use super::reader::Reader;
use super::{Dialect, Naming, resource, sections};
use crate::ir::{Declaration, Output, Template};
use crate::syntax::{self, Document, Entry, Node, Position, Style};

/// What errors call a program's registrations.
const PROGRAM: &str = "(program)";

pub(crate) fn template() -> Template {
    sections::empty(Arc::new(Document::new(PROGRAM.into(), "{}".into())), Dialect::Native)
}

pub(crate) fn declaration(
    name: &Arc<str>,
    is_resource: &dyn Fn(&str) -> bool,
    json: &str,
) -> Result<(Arc<Declaration>, Diagnostics), Diagnostic> {
    read(json, is_resource, |reader, value| {
        let entry = Entry { at: Position::START, key: name.clone(), style: Style::Text, value };
        sections::check_name(reader, &entry, "resource", Naming::Strict);
        if let Some(node) = entry.value.get("for_each") {
            reader.fault(node.at, "a program has no `for_each`: register each resource in a loop of its own");
        }
        let declaration = resource::read(reader, &entry);
        if let Some(condition) = declaration.option("condition").filter(|_| declaration.has_late_condition) {
            reader.fault(
                condition.at,
                "a program's condition cannot refer to a resource: decide in the program",
            );
        }
        Arc::new(declaration)
    })
}

pub(crate) fn outputs(
    is_resource: &dyn Fn(&str) -> bool,
    json: &str,
) -> Result<(Arc<[Output]>, Diagnostics), Diagnostic> {
    read(json, is_resource, |reader, section| sections::outputs(reader, Some(&section)))
}

fn read<T>(
    json: &str,
    is_resource: &dyn Fn(&str) -> bool,
    interpret: impl FnOnce(&mut Reader, Node) -> T,
) -> Result<(T, Diagnostics), Diagnostic> {
    // A program may have put a secret anywhere in its text.
    let document = Arc::new(Document::of_values(PROGRAM.into(), json.into()));
    let mut faults = Diagnostics::default();
    let node = syntax::parse(&document, &mut faults)?;
    let read = interpret(
        &mut Reader {
            document: &document,
            dialect: Dialect::Native,
            names: Names { is_resource, ..Names::NONE },
            faults: &mut faults,
        },
        node,
    );
    Ok((read, faults))
}
