//! A blueprint that grows, as a program registers its resources one by one.

use std::sync::Arc;

use sinter_model::budget::Budget;
use sinter_model::{Diagnostic, Diagnostics, Value, limits};

use super::expansion::Expansion;
use crate::frontend::program;
use crate::{Blueprint, Bundle, File, Instance, Library};

impl Blueprint {
    /// A native template with no parameters, no files and, so far, no resources.
    pub fn open() -> Self {
        let template = program::template();
        let file = File { name: template.document.name.clone(), text: template.document.text().into() };
        let library =
            Library::new(Bundle { template: file, files: Default::default(), environments: Vec::new() });
        let instance = Instance::root("", Value::Null, Value::empty_map());
        Self::new(library, Arc::new(template), "".into(), &instance, &Budget::default())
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
        let (declaration, faults) =
            program::declaration(&name, &|name| self.resources.contains_key(name), json)?;
        if declaration.option("for_each").is_some() || declaration.has_late_condition {
            return Err(faults);
        }
        let mut expansion = Expansion::new(self, faults);
        if !expansion.admit(self, name.clone(), &declaration, None)? {
            return Err(
                Diagnostic::new(format!("resource `{name}` has a false condition: leave it out")).into()
            );
        }
        let excess = expansion.connect(self, index).err();
        let mut faults = expansion.faults;
        faults.extend(excess);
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
        let (outputs, faults) = program::outputs(&|name| self.resources.contains_key(name), json)?;
        let before =
            (std::mem::replace(&mut self.outputs, outputs), std::mem::take(&mut self.output_references));
        let mut expansion = Expansion::new(self, faults);
        let excess = expansion.connect_outputs(self).err();
        let mut faults = expansion.faults;
        faults.extend(excess);
        if !faults.is_empty() {
            (self.outputs, self.output_references) = before;
        }
        faults.into_result(())
    }
}
