//! Drift, imports, upgrades and look-ups.

use std::sync::Arc;

use sinter_model::Value;
use sinter_model::provider::{Existing, State};

use super::record::{Object, Record};
use super::{Errand, Setback};
use crate::protocol::{ABILITIES, ImportRequest, ImportResponse, LookUpRequest, LookUpResponse, Rpc};
use crate::value::{self, Data, Detail};

impl Errand<'_> {
    pub(super) async fn read(
        &mut self,
        id: &Arc<str>,
        state: Option<&State>,
    ) -> Result<Option<Existing>, Setback> {
        let record = state.map(Record::of).transpose()?;
        let is_foreign = record.as_ref().is_some_and(|record| record.build.is_empty());
        let before = match record {
            Some(record) => self.stored(record).await?,
            None => self.import(id).await?,
        };
        let after = if before.data == Data::Null { Object::default() } else { self.refresh(&before).await? };
        if after.data == Data::Null {
            return Ok(None);
        }
        let found = self.state(&after, if id.is_empty() { &self.call.unique_name } else { id });
        let properties = match state {
            None => Value::Map(self.described(&after.data).into()),
            Some(_) if is_foreign => self.fitting_properties(&after).await?,
            Some(_) => self.drifted(&before.data, &after).await?,
        };
        Ok(Some(Existing { properties: self.mark(properties), state: found, unfinished: None }))
    }

    async fn import(&mut self, id: &str) -> Result<Object, Setback> {
        let request =
            ImportRequest { type_name: self.schema.name.clone(), id: id.into(), abilities: ABILITIES };
        let answer: ImportResponse = self.ask(Rpc::Import, &request).await?;
        let mut found = answer.found.into_iter().filter(|found| found.type_name == request.type_name);
        match (found.next(), found.next()) {
            (None, _) => Ok(Object::default()),
            (Some(only), None) => self.object(only.state, only.private, only.identity),
            (Some(_), Some(_)) => Err(Setback::refused("the provider finds several objects with this id")),
        }
    }

    /// The properties as the object has them now. What has changed is drift only if the provider would undo it: a
    /// rule that another resource has added to a security group is none.
    async fn drifted(&mut self, before: &Data, after: &Object) -> Result<Value, Setback> {
        let (of, written) = (&self.schema.of, self.properties.clone());
        if before.is_like(&after.data) {
            return Ok(written);
        }
        let planned = match self.config() {
            Ok(config) => self.plan(after, config).await.map(|plan| plan.planned.data),
            Err(setback) => Err(setback),
        };
        // With no plan to be had, every change counts.
        let planned = match planned {
            Err(Setback::Failed { .. }) => Data::Unknown,
            planned => planned?,
        };
        let is_undone = |name: &str| planned.get(name) != after.data.get(name);
        let relevant = of.fields().map(|(name, _)| {
            (name.clone(), if is_undone(name) { after.data.get(name) } else { before.get(name) }.clone())
        });
        let observed = value::observed(of, written.exposed(), before, &Data::Map(relevant.collect()));
        let Value::Map(mut entries) = observed.clone() else { return Ok(observed) };
        if observed.same_data(&written) {
            // The provider may undo what no property names, such as one of its default tags.
            for (name, field) in
                of.fields().filter(|(name, _)| !observed.get(name).is_some_and(|it| it != Value::Null))
            {
                let now = after.data.get(name);
                if is_undone(name) && *planned.get(name) != Data::Unknown && !before.get(name).is_like(now) {
                    let shown = value::property(field, now, Detail::Full);
                    Arc::make_mut(&mut entries).extend(shown.map(|shown| (name.clone(), shown)));
                }
            }
        }
        Ok(if matches!(written, Value::Secret(..)) {
            Value::Map(entries).into_secret()
        } else {
            Value::Map(entries)
        })
    }

    pub(super) async fn upgrade(&mut self, old: &Existing) -> Result<Existing, Setback> {
        let upgraded = self.stored(Record::of(&old.state)?).await?;
        // That an object is gone is for a check of drift to say.
        let object =
            Some(self.refresh(&upgraded).await?).filter(|it| it.data != Data::Null).unwrap_or(upgraded);
        Ok(Existing { state: self.state(&object, &old.state.id), ..old.clone() })
    }

    pub(super) async fn look_up(&mut self) -> Result<Value, Setback> {
        let config = self.config()?;
        self.validate(Rpc::ValidateLookUp, &config).await?;
        let (type_name, meta) = (self.schema.name.clone(), self.meta());
        let request = LookUpRequest { type_name, config: config.encode(), meta, abilities: ABILITIES };
        let answer: LookUpResponse = self.ask(Rpc::LookUp, &request).await?;
        let found = self.object(answer.state, Default::default(), Default::default())?;
        if found.data == Data::Null {
            return Err(Setback::refused(format!("nothing was found for {:?}", self.properties)));
        }
        Ok(self.state(&found, &Arc::default()).attributes)
    }
}
