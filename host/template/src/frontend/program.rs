//! What a program sends: parts of a native template, one at a time.

use std::sync::Arc;

use sinter_model::{Diagnostic, Diagnostics};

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
    json: &str,
) -> Result<(Arc<Declaration>, Diagnostics), Diagnostic> {
    read(json, |reader, value| {
        let entry = Entry { at: Position::START, key: name.clone(), style: Style::Text, value };
        sections::check_name(reader, &entry, "resource", Naming::Strict);
        Arc::new(resource::read(reader, &entry))
    })
}

pub(crate) fn outputs(json: &str) -> Result<(Arc<[Output]>, Diagnostics), Diagnostic> {
    read(json, |reader, section| sections::outputs(reader, Some(&section)))
}

fn read<T>(
    json: &str,
    interpret: impl FnOnce(&mut Reader, Node) -> T,
) -> Result<(T, Diagnostics), Diagnostic> {
    // A program may have put a secret anywhere in its text.
    let document = Arc::new(Document::of_values(PROGRAM.into(), json.into()));
    let mut faults = Diagnostics::default();
    let node = syntax::parse(&document, &mut faults)?;
    let read =
        interpret(&mut Reader { document: &document, dialect: Dialect::Native, faults: &mut faults }, node);
    Ok((read, faults))
}
