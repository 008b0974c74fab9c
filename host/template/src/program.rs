//! A blueprint that grows, as a program registers its resources one by one.

use std::collections::HashMap;
use std::sync::Arc;

use sinter_model::{Diagnostic, Diagnostics, Map, Value, limits};

use crate::declaration::Declaration;
use crate::dialect::Dialect;
use crate::document::{Document, Position};
use crate::reader::Reader;
use crate::syntax::{self, Entry, Node, Style};
use crate::template::{self, Naming, Template};
use crate::{Blueprint, Bundle, File, Instance, Library};

/// What errors call a program's registrations.
const PROGRAM: &str = "(program)";

impl Blueprint {
    /// A native template with no parameters, no files and, so far, no resources.
    pub fn open() -> Self {
        let file = File { name: PROGRAM.into(), text: "{}".into() };
        let template =
            Template::empty(Arc::new(Document::new(file.name.clone(), file.text.clone())), Dialect::Native);
        let library =
            Library::new(Bundle { template: file, files: Default::default(), environments: Vec::new() });
        let instance = Instance::root("", Value::Null, Value::empty_map());
        Self::new(library, Arc::new(template), "".into(), &instance, Map::new())
    }

    /// Adds one resource, which may refer to those that are there. On an error nothing changes.
    pub fn register(&mut self, name: &str, json: &str) -> Result<(), Diagnostics> {
        let index = self.resources.len();
        if self.resources.contains_key(name) {
            return Err(Diagnostic::new(format!("resource `{name}` is registered already")).into());
        } else if index >= limits::RESOURCES {
            return Err(Diagnostic::new(format!("there are more resources than the limit of {index}")).into());
        }
        let name: Arc<str> = name.into();
        let (declaration, mut faults) = read(json, |reader, value| {
            let entry = Entry { at: Position::START, key: name.clone(), style: Style::Text, value };
            template::check_name(reader, &entry, "resource", Naming::Strict);
            Arc::new(Declaration::read(reader, &entry))
        })?;
        let Some(definition) = self.admit(&name, &declaration, &mut HashMap::new(), &mut faults) else {
            return Err(
                Diagnostic::new(format!("resource `{name}` has a false condition: leave it out")).into()
            );
        };
        self.resources.insert(name.clone(), definition);
        self.connect(index, &mut faults);
        if self.resources[index].dependencies.contains(&name) {
            faults.push(Diagnostic::new(format!("resources form a cycle: {name} -> {name}")));
        }
        if faults.is_empty() {
            self.order.push(index);
        } else {
            self.resources.pop();
        }
        faults.into_result(())
    }

    /// Takes a template's `outputs` section. On an error nothing changes.
    pub fn set_outputs(&mut self, json: &str) -> Result<(), Diagnostics> {
        let (outputs, mut faults) = read(json, |reader, section| template::outputs(reader, Some(&section)))?;
        let before =
            (std::mem::replace(&mut self.outputs, outputs), std::mem::take(&mut self.output_references));
        self.survey_outputs(&mut faults);
        if !faults.is_empty() {
            (self.outputs, self.output_references) = before;
        }
        faults.into_result(())
    }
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
