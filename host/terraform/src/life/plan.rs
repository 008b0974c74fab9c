//! Asks a provider what it would do, and decides the step from that as OpenTofu does.

use prost::Message;
use sinter_model::provider::{Existing, Proposal, Step, Verb};
use sinter_model::{Value, pointer};

use super::proposal::{ignore, propose};
use super::record::{Object, Record};
use super::{Errand, Setback};
use crate::protocol::{ABILITIES, Path, PlanRequest, PlanResponse, Rpc, ValidateRequest, Verdict};
use crate::value::{self, Data};

pub struct Plan {
    /// With the ignored parts as the object has them.
    pub config: Data,
    pub planned: Object,
    /// The attributes whose change needs a new object.
    pub forcing: Vec<Vec<String>>,
}

impl Errand<'_> {
    pub(super) async fn propose(&mut self, old: Option<&Existing>) -> Result<Proposal, Setback> {
        let config = self.config()?;
        let record = old.map(|old| Record::of(&old.state)).transpose()?;
        let is_same = old.is_some_and(|old| old.properties.same_data(&self.properties));
        if !(is_same && record.as_ref().is_some_and(|record| self.is_own(record))) {
            self.validate(Rpc::ValidateResource, &config).await?;
        }
        let proposal = |step, because, attributes| Ok(Proposal { step, because, attributes, child: None });
        let Some((old, record)) = old.zip(record) else {
            let plan = self.plan(&Object::default(), config).await?;
            return proposal(Step::Create, Vec::new(), self.attributes(&plan.planned.data));
        };
        // The type says that its replacements delete first, so that a template can say otherwise.
        let replace = |because| proposal(Step::ReplaceCreateFirst, because, Value::Unknown);
        if old.unfinished == Some(Verb::Create) {
            return replace(Vec::new());
        }
        let stored = self.stored(record).await?;
        let fresh = if self.is_stale(old)? { Some(self.refresh(&stored).await?) } else { None };
        let prior = fresh.as_ref().unwrap_or(&stored);
        if prior.data == Data::Null {
            self.warnings.push("its object is gone".into());
            return replace(Vec::new());
        }
        let Plan { planned, forcing, .. } = self.plan(prior, config).await?;
        if is_same && planned.data != prior.data {
            let names = self.differing(&prior.data, &planned.data).join("`, `");
            self.warnings.push(format!("its properties are the same, but the provider changes `{names}`"));
        }
        if !forcing.is_empty() {
            let pointers = forcing.iter().map(|keys| match value::pointer_to(&self.properties, keys) {
                whole if whole.is_empty() => pointer::child("", keys.first().map_or("", String::as_str)),
                written => written,
            });
            return replace(pointers.collect());
        }
        // Only an update can record what an unfinished operation has done.
        let is_recorded = old.unfinished.is_none() || prior.data.is_like(&stored.data);
        let step = if planned.data == prior.data && is_recorded { Step::Keep } else { Step::Update };
        proposal(step, Vec::new(), self.attributes(&planned.data))
    }

    /// The fields that the plan changes. Those that it only leaves open are named if there are no others.
    pub(super) fn differing(&self, prior: &Data, planned: &Data) -> Vec<String> {
        let names = self.schema.of.fields().map(|(name, _)| name.to_string());
        let (open, changed): (Vec<_>, Vec<_>) = names
            .filter(|name| prior.get(name) != planned.get(name))
            .partition(|name| *planned.get(name) == Data::Unknown);
        if changed.is_empty() { open } else { changed }
    }

    pub(super) async fn validate(&mut self, rpc: Rpc, config: &Data) -> Result<(), Setback> {
        let called = self.verdict(rpc, config).await?;
        self.accept::<Verdict>(&called).map(drop)
    }

    /// The answer to a validation, which needs neither settings nor credentials.
    pub(super) async fn verdict(
        &mut self,
        rpc: Rpc,
        config: &Data,
    ) -> Result<crate::process::Called, Setback> {
        let type_name = self.schema.name.clone();
        let request =
            ValidateRequest { type_name, config: config.encode(), abilities: ABILITIES }.encode_to_vec();
        if let Some(called) = self.provider.recent.get(rpc, &request) {
            return Ok(called);
        }
        let process = self.provider.unconfigured(self.loaded).await.map_err(Setback::NotRun)?;
        let called = process.call(rpc, request.clone().into(), &self.secrets).await;
        if called.answer.as_ref().is_ok_and(|answer| answer.is_empty()) {
            self.provider.recent.keep(rpc, &request, &called);
        }
        Ok(called)
    }

    /// A null `prior` plans a create, and a null `config` a delete. An operation takes the answer that its
    /// preview has had, if it asks just the same.
    pub(super) async fn plan(&mut self, prior: &Object, mut config: Data) -> Result<Plan, Setback> {
        let (schema, is_update) = (self.schema, prior.data != Data::Null && config != Data::Null);
        let ignored =
            self.call.ignored.iter().filter(|_| is_update).map(|place| match place.starts_with('/') {
                true => pointer::keys(place).collect(),
                false => vec![place.to_string()],
            });
        let ignored: Vec<Vec<String>> = ignored.collect();
        ignored.iter().for_each(|keys| ignore(&schema.of, &mut config, &prior.data, keys));
        let request = PlanRequest {
            type_name: schema.name.clone(),
            prior: prior.data.encode(),
            proposed: propose(&schema.of, &prior.data, &config).encode(),
            config: config.encode(),
            private: prior.private.clone(),
            meta: self.meta(),
            abilities: ABILITIES,
            identity: prior.identity.clone(),
        };
        let encoded = request.encode_to_vec();
        let called =
            match self.is_operation().then(|| self.provider.recent.get(Rpc::Plan, &encoded)).flatten() {
                Some(called) => called,
                None => self.send(Rpc::Plan, &request).await?,
            };
        let answer: PlanResponse = self.accept(&called)?;
        let mut planned = self.object(answer.planned, answer.private, answer.identity)?;
        if (planned.data == Data::Null) != (config == Data::Null) {
            return Err(Setback::malformed("its plan does not fit what it was asked"));
        }
        if answer.legacy_type_system {
            // The older SDK may rewrite what it is given, as when it stores a hash.
            ignored.iter().for_each(|keys| ignore(&schema.of, &mut planned.data, &prior.data, keys));
        }
        let forces = |keys: &Vec<String>| {
            planned.data.at(keys) != prior.data.at(keys)
                || schema.of.field_at(keys).is_some_and(|it| it.write_only)
        };
        let forcing: Vec<_> =
            answer.requires_replace.iter().filter(|_| is_update).map(Path::keys).filter(forces).collect();
        if !self.is_operation() && forcing.is_empty() && planned.data != prior.data && !config.has_unknown() {
            self.provider.recent.keep(Rpc::Plan, &encoded, &called);
        }
        Ok(Plan { config, planned, forcing })
    }
}
