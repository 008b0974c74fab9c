//! Turns the properties that a template writes into those that a built-in type takes.

use std::sync::Arc;

use sinter_model::{Diagnostic, Map, Value};

use crate::registry::Target;
use crate::{Blueprint, Definition, Scope, path};

impl Blueprint {
    pub(crate) fn lower(
        &self,
        name: &str,
        definition: &Definition,
        written: Value,
        scope: &dyn Scope,
    ) -> Result<Value, Diagnostic> {
        let written = match &definition.file {
            Some(file) => Value::map([("template", Value::String(file.clone())), ("parameters", written)]),
            None => written,
        };
        let Value::Map(mut properties) = written else { return Ok(written) };
        // To Heat a null property is one that is left out. Only for a value is null a value.
        if definition.coerce
            && !definition.is("test", "Value")
            && properties.values().any(|it| *it == Value::Null)
        {
            Arc::make_mut(&mut properties).retain(|_, value| *value != Value::Null);
        }
        if &*definition.provider == "stack" {
            self.lower_stack(name, definition, Arc::make_mut(&mut properties), scope)?;
        }
        Ok(Value::Map(properties))
    }

    fn lower_stack(
        &self,
        name: &str,
        definition: &Definition,
        properties: &mut Map,
        scope: &dyn Scope,
    ) -> Result<(), Diagnostic> {
        let member_file = |member_type: &Value| {
            let Value::String(written) = member_type else { return None };
            match self.resolve(written, &[&self.path[..], &[name.into()]].concat(), "0") {
                Ok(Target::File { name, base }) => Some((base.unwrap_or_else(|| self.base.clone()), name)),
                _ => None,
            }
        };
        match &*definition.type_name {
            "Stack" => {
                if let Some(Value::String(file)) = properties.get("template").cloned()
                    && path::is_template_file(&file)
                {
                    self.mark_hidden(&definition.base, &file, properties.get_mut("parameters"));
                }
                return Ok(());
            }
            "Group" => {
                if let Some(Value::Map(member)) = properties.get_mut("resource_def")
                    && let Some((base, file)) = member.get("type").and_then(member_file)
                {
                    self.mark_hidden(&base, &file, Arc::make_mut(member).get_mut("properties"));
                }
                if let Some(size) = self.batch_size(definition, scope)? {
                    properties.entry("batch".into()).or_insert(size);
                }
            }
            "Chain" => {
                if let Some(Value::List(types)) = properties.get("resources").cloned() {
                    for (base, file) in types.iter().filter_map(member_file) {
                        self.mark_hidden(&base, &file, properties.get_mut("resource_properties"));
                    }
                }
            }
            _ => return Ok(()),
        }
        if definition.coerce {
            properties.insert("hot".into(), Value::Bool(true));
        }
        Ok(())
    }

    /// What is passed to a child's hidden parameter is secret in the parent too.
    fn mark_hidden(&self, base: &str, file: &str, arguments: Option<&mut Value>) {
        let (Ok(child), Some(Value::Map(arguments))) =
            (self.library.template(base, file, self.isolated), arguments)
        else {
            return;
        };
        for (name, _) in child.parameters.iter().filter(|(_, parameter)| parameter.hidden) {
            if let Some(argument) = Arc::make_mut(arguments).get_mut(name).filter(|it| **it != Value::Null) {
                *argument = std::mem::take(argument).into_secret();
            }
        }
    }

    fn batch_size(&self, definition: &Definition, scope: &dyn Scope) -> Result<Option<Value>, Diagnostic> {
        let policy = self.section(definition, definition.declaration.option("update_policy"), scope)?;
        let batching = policy.get("rolling_update").or_else(|| policy.get("batch_create"));
        Ok(batching.map(|batching| batching.get("max_batch_size").unwrap_or(Value::Number(1.into()))))
    }
}
