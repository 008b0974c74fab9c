//! Finds the properties that a person would have written for an object. Schemas do not tell defaults or conflicts,
//! so the provider is asked.

use std::sync::Arc;

use sinter_model::{Map, Value, pointer};

use super::record::Object;
use super::{Errand, Setback};
use crate::protocol::{Rpc, Verdict};
use crate::schema::{Field, Form};
use crate::value::{self, Data, Detail};

/// How many properties are dropped to please a provider's validation.
const MAX_DROPPED: usize = 32;

impl Errand<'_> {
    /// All that can be written and is not blank. The older SDK calls every `id` writable.
    pub(super) fn described(&self, data: &Data) -> Map {
        let fields = self.schema.of.fields().filter(|(name, field)| &***name != "id" || !field.computed);
        fields
            .filter_map(|(name, it)| {
                Some((name.clone(), value::property(it, data.get(name), Detail::Brief)?))
            })
            .collect()
    }

    /// Warns if no properties are found that keep the object as it is.
    pub(super) async fn fitting_properties(&mut self, object: &Object) -> Result<Value, Setback> {
        let mut entries = self.described(&object.data);
        entries.retain(|name, value| {
            !self.schema.of.field(name).is_some_and(|it| is_filled_in(name, it, value))
        });
        self.drop_conflicts(&mut entries).await?;
        self.drop_defaults(&mut entries, &object.data).await?;
        let mut outcome = self.changes(&entries, object).await;
        // What is missing is put back briefly, and then with its blanks.
        for detail in [Detail::Brief, Detail::Full] {
            let Some(names) = outcome.as_ref().ok().filter(|names| !names.is_empty()) else { break };
            for (name, field) in
                self.schema.of.fields().filter(|(name, _)| names.iter().any(|it| **it == ***name))
            {
                let property =
                    value::property(field, object.data.get(name), detail).filter(|_| &**name != "id");
                entries.extend(property.map(|property| (name.clone(), property)));
            }
            self.drop_conflicts(&mut entries).await?;
            outcome = self.changes(&entries, object).await;
        }
        // Those were about drafts.
        self.warnings.clear();
        match outcome {
            Ok(names) if names.is_empty() => {}
            Ok(names) => self.warnings.push(format!("the provider would change `{}`", names.join("`, `"))),
            Err(Setback::Failed { message, .. }) => self.warnings.push(message),
            Err(setback) => return Err(setback),
        }
        entries.sort_keys();
        Ok(Value::Map(entries.into()))
    }

    fn draft(&mut self, entries: &Map) -> Result<Data, Setback> {
        self.properties = Value::Map(entries.clone().into());
        self.config()
    }

    async fn changes(&mut self, entries: &Map, object: &Object) -> Result<Vec<String>, Setback> {
        let config = self.draft(entries)?;
        self.validate(Rpc::ValidateResource, &config).await?;
        let planned = self.plan(object, config).await?.planned;
        Ok(self.differing(&object.data, &planned.data))
    }

    /// The attributes that the provider objects to. `None` if the draft does not even fit the schema.
    async fn objections(&mut self, entries: &Map) -> Result<Option<Vec<Vec<String>>>, Setback> {
        let Ok(config) = self.draft(entries) else { return Ok(None) };
        let verdict: Verdict = Setback::decode(&self.verdict(Rpc::ValidateResource, &config).await?)?;
        Ok(Some(verdict.diagnostics.iter().filter(|it| it.is_error()).map(|it| it.keys()).collect()))
    }

    /// Of `zone` and `zone_id`, the one with the plainer name stays.
    async fn drop_conflicts(&mut self, entries: &mut Map) -> Result<(), Setback> {
        // A provider may itself give a block that lacks what a template would have to say.
        let misfits = value::configuration(&self.schema.of, &Value::Map(entries.clone().into())).err();
        for name in misfits.iter().flatten().filter_map(|error| pointer::keys(&error.pointer).next()) {
            entries.shift_remove(name.as_str());
        }
        for _ in 0..MAX_DROPPED {
            let objections = self.objections(entries).await?.unwrap_or_default();
            let droppable = objections.iter().filter_map(|keys| {
                let field = self.schema.of.field_at(keys).filter(|field| !field.required)?;
                let pointer = value::pointer_to(&self.properties, keys);
                let written: Vec<_> = pointer::keys(&pointer).collect();
                (written.last() == keys.last()).then_some((field.computed, pointer.len(), written))
            });
            let Some((.., keys)) = droppable.max() else { break };
            if let Value::Map(rest) = without(&self.properties, &keys) {
                *entries = Arc::unwrap_or_clone(rest);
            }
        }
        Ok(())
    }

    /// Drops what a create would come to by itself.
    async fn drop_defaults(&mut self, entries: &mut Map, data: &Data) -> Result<(), Setback> {
        let may_have_default: [fn(&Field) -> bool; 2] =
            [|field| field.computed || (field.optional && field.of.is_scalar()), |field| field.computed];
        for is_tried in may_have_default {
            let mut fewer = entries.clone();
            fewer.retain(|name, _| !self.schema.of.field(name).is_some_and(is_tried));
            // One of several may be needed, though none is required.
            let missed = self.objections(&fewer).await?.unwrap_or_default();
            let missed = missed.iter().filter_map(|keys| entries.get_key_value(keys.first()?.as_str()));
            fewer.extend(missed.map(|(name, value)| (name.clone(), value.clone())));
            if !self.objections(&fewer).await?.is_some_and(|found| found.is_empty()) {
                continue;
            }
            let config = self.draft(&fewer)?;
            if let Ok(plan) = self.plan(&Object::default(), config).await {
                entries.retain(|name, _| {
                    fewer.contains_key(name) || plan.planned.data.get(name) != data.get(name)
                });
                break;
            }
        }
        Ok(())
    }
}

/// Whether it is likely the provider's own doing. A schema never says that of a block.
fn is_filled_in(name: &str, field: &Field, value: &Value) -> bool {
    match field.form {
        Form::Block { .. } => !field.required && (field.deprecated || is_hollow(value)),
        _ => field.computed && name == "arn",
    }
}

fn is_hollow(value: &Value) -> bool {
    matches!(value, Value::Map(entries) if entries.values().all(is_hollow))
}

fn without(value: &Value, keys: &[String]) -> Value {
    let Some((key, deeper)) = keys.split_first() else { return value.clone() };
    let part = |own: &str, part: &Value| if own == key { without(part, deeper) } else { part.clone() };
    match value {
        Value::Secret(inner, ingredients) => ingredients.seal(without(inner, keys)),
        Value::List(items) => Value::list(items.iter().enumerate().map(|(at, it)| part(&at.to_string(), it))),
        Value::Map(entries) => {
            let kept = entries.iter().filter(|(own, _)| ***own != **key || !deeper.is_empty());
            Value::map(kept.map(|(own, entry)| (own.clone(), part(own, entry))))
        }
        scalar => scalar.clone(),
    }
}
