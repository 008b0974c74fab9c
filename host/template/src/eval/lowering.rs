//! Turns the properties that a template writes into those that a built-in type takes.

use std::sync::Arc;

use sinter_model::{Diagnostic, Map, Value, pointer};

use crate::ir::Child;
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
            Some(file) => Value::map([
                (&Child::TEMPLATE[1..], Value::String(file.clone())),
                (&Child::PARAMETERS[1..], written),
            ]),
            None => written,
        };
        let Value::Map(mut properties) = written else { return Ok(written) };
        if definition.coerce
            && !definition.traits.keeps_null
            && properties.values().any(|it| *it == Value::Null)
        {
            Arc::make_mut(&mut properties).retain(|_, value| *value != Value::Null);
        }
        if !matches!(definition.traits.child, Child::Opaque) {
            self.lower_child(name, definition, Arc::make_mut(&mut properties), scope)?;
        }
        Ok(Value::Map(properties))
    }

    fn lower_child(
        &self,
        name: &str,
        definition: &Definition,
        properties: &mut Map,
        scope: &dyn Scope,
    ) -> Result<(), Diagnostic> {
        match definition.traits.child {
            Child::Written { names_file: true, .. } => {
                if let Some(Value::String(file)) = part(properties, Child::TEMPLATE).cloned()
                    && path::is_template_file(&file)
                {
                    self.mark_hidden(&definition.base, &file, part(properties, Child::PARAMETERS));
                }
            }
            Child::Generated { types, properties: shared, batch, coerces, .. } => {
                let types = match part(properties, types).cloned() {
                    Some(Value::List(types)) => types,
                    one => Arc::new(Vec::from_iter(one)),
                };
                let parents = [&self.path[..], &[name.into()]].concat();
                for written in types.iter() {
                    if let Value::String(written) = written
                        && let Some(file) = self.resolve(written, &parents, "0").ok().and_then(|it| it.file)
                    {
                        let base = file.base.as_ref().unwrap_or(&self.base);
                        self.mark_hidden(base, &file.name, part(properties, shared));
                    }
                }
                if let Some(batch) = batch
                    && let Some(size) = self.batch_size(definition, scope)?
                {
                    properties.entry(batch.into()).or_insert(size);
                }
                if definition.coerce {
                    properties.insert(coerces.into(), Value::Bool(true));
                }
            }
            _ => {}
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

/// What a pointer reaches through maps that are neither secret nor unknown.
fn part<'a>(properties: &'a mut Map, pointer: &str) -> Option<&'a mut Value> {
    let mut keys = pointer::keys(pointer);
    let first = properties.get_mut(keys.next()?.as_str())?;
    keys.try_fold(first, |holder, key| match holder {
        Value::Map(entries) => Arc::make_mut(entries).get_mut(key.as_str()),
        _ => None,
    })
}
