//! Holds each request of a tenant to its quotas. What the tenant has is read from the heads of its stacks, so all
//! hosts count alike.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use sinter_engine::event::Life;
use sinter_engine::plan::Plan;
use sinter_engine::record::Footprint;
use sinter_engine::request::chore::Chore;
use sinter_engine::request::{Command, Message, Refusal, Request};
use sinter_model::provider::ResourceType;
use sinter_model::tenant::Tenant;
use sinter_store::Store;
use tokio::sync::OwnedMutexGuard;

use crate::api::Problem;
use crate::service::{History, StackFilter, heads};
use crate::{Runtime, SubmitError, View};

/// A tenant's requests for room take turns, from when they count until they are stored.
#[derive(Default)]
pub(crate) struct Counters(Mutex<HashMap<Arc<str>, Arc<tokio::sync::Mutex<()>>>>);

pub(crate) type Counting = OwnedMutexGuard<()>;

/// What a tenant has, as a request for one of its stacks sees it.
#[derive(Default)]
struct Usage {
    other_stacks: u64,
    other_resources: u64,
    /// The resources of the stack itself, if it exists.
    held: Option<u64>,
}

impl Runtime {
    /// Completes the request's footprint, and refuses it if that is too large. The result must be kept until the
    /// request is stored.
    pub(crate) async fn admit(
        &self,
        view: &View,
        root: &str,
        request: &mut Request,
    ) -> Result<Option<Counting>, SubmitError> {
        if let Some(most) = view.tenant().and_then(|tenant| tenant.quotas.parallel) {
            limit_parallel(&mut request.command, most);
        }
        if view.tenant().is_some() && relies_on_earlier(&request.command) {
            let name = root.to_owned();
            let head = self.read(move |store| History::of(store, &name)?.head()).await;
            let head = head.map_err(|why| SubmitError::Unavailable(why.to_string()))?;
            if let Some(why) = head.and_then(|head| view.other_tenant_of(&head)) {
                return Err(
                    Refusal::Invalid(format!("cannot go on from the last request, since {why}")).into()
                );
            }
        }
        let Some(added) = resources_added(&request.command) else { return Ok(None) };
        let planned = request.footprint.take();
        let footprint = match planned {
            Some(footprint) => footprint,
            None => unplanned(view, &request.command, self.store().is_shared()).await,
        };
        let footprint = request.footprint.insert(footprint);
        let least = footprint.room.take().unwrap_or(0);
        let Some(tenant) = view.tenant() else { return Ok(None) };
        // One that was planned before a reload keeps the tenant that it was planned for.
        footprint.tenant.get_or_insert_with(|| tenant.name.clone());
        let is_registration = matches!(request.command, Command::Program { .. });
        let stacks = tenant.quotas.stacks.filter(|_| !is_registration);
        if stacks.or(tenant.quotas.resources).is_none() || matches!(request.command, Command::Delete { .. }) {
            return Ok(None);
        }

        let counting = self.counters().of(tenant).lock_owned().await;
        let (owner, name) = (tenant.clone(), root.to_owned());
        let usage = self.read(move |store| Usage::of(store, owner, &name)).await;
        let usage =
            usage.map_err(|why| SubmitError::Unavailable(format!("cannot count the quota: {why}")))?;
        usage.hold(tenant, stacks, footprint, least, added).map_err(|(quota, reason)| {
            self.metrics().count_refusal(&tenant.name, quota);
            Refusal::Invalid(reason)
        })?;
        Ok(Some(counting))
    }

    /// Why an `up` with this plan would find no room now. It takes none.
    pub(crate) async fn lack_of_room(&self, root: &str, plan: &Plan) -> Option<String> {
        let view = self.setup().view(root).clone();
        let tenant = view.tenant().filter(|it| it.quotas.stacks.or(it.quotas.resources).is_some())?;
        let (owner, name) = (tenant.clone(), root.to_owned());
        let usage = self.read(move |store| Usage::of(store, owner, &name)).await.ok()?;
        let mut footprint = view.footprint(plan);
        let least = footprint.room.take().unwrap_or(0);
        usage.hold(tenant, tenant.quotas.stacks, &mut footprint, least, 0).err().map(|(_, reason)| reason)
    }
}

impl Counters {
    fn of(&self, tenant: &Tenant) -> Arc<tokio::sync::Mutex<()>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(tenant.name.clone()).or_default().clone()
    }
}

/// So that a stack commits no call for which its tenant has no place.
fn limit_parallel(command: &mut Command, most: u32) {
    if let Command::Up { options, .. }
    | Command::Repair { options, .. }
    | Command::Delete { options, .. }
    | Command::Act { options, .. }
    | Command::Open { options, .. } = command
    {
        options.parallel = Some(options.parallel.map_or(most, |asked| asked.min(most)));
    }
}

/// It calls providers under the footprint of an earlier request.
fn relies_on_earlier(command: &Command) -> bool {
    matches!(
        command,
        Command::Repair { .. }
            | Command::Act { .. }
            | Command::Cancel { rollback: true }
            | Command::Chore(Chore::Retry | Chore::PlannedRetry)
    )
}

/// What a command adds that neither a plan nor its run counts. `None` if it leaves the footprint as it is.
fn resources_added(command: &Command) -> Option<u64> {
    match command {
        Command::Import { .. } => Some(1),
        Command::ImportAll { adoptees } => Some(adoptees.len() as u64),
        Command::Up { .. }
        | Command::Delete { .. }
        | Command::Open { .. }
        | Command::Program { message: Message::Register { .. }, .. } => Some(0),
        _ => None,
    }
}

/// The footprint of a request that had no plan. If it `may_travel` to a host that lacks its types, they must be known
/// here first. Otherwise the writer loads them, and keeps the requests in their order.
async fn unplanned(view: &View, command: &Command, may_travel: bool) -> Footprint {
    let types: Vec<ResourceType> = match command {
        Command::Import { resource_type, .. } => vec![resource_type.clone()],
        Command::ImportAll { adoptees } => adoptees.iter().map(|it| it.resource_type.clone()).collect(),
        Command::Program { message: Message::Register { json, .. }, .. } => {
            registered_type(json).into_iter().collect()
        }
        _ => Vec::new(),
    };
    for resource_type in types.iter().filter(|_| may_travel) {
        view.load(&resource_type.provider).await;
    }
    view.footprint_of(types.iter())
}

fn registered_type(json: &str) -> Option<ResourceType> {
    let resource: serde_json::Value = serde_json::from_str(json).ok()?;
    let (provider, name) = resource.get("type")?.as_str()?.split_once("::")?;
    Some(ResourceType { provider: provider.into(), name: name.into() })
}

impl Usage {
    /// Gives the footprint its room, which is at least `least`. Or else names the quota that it passes, and says how.
    fn hold(
        &self,
        tenant: &Tenant,
        stacks: Option<u64>,
        footprint: &mut Footprint,
        least: u64,
        added: u64,
    ) -> Result<(), (&'static str, String)> {
        if let Some(most) = stacks.filter(|most| self.held.is_none() && self.other_stacks >= *most) {
            let reason = format!(
                "the quota of tenant `{}` is {most} stacks, and it has {}: delete one, or have `limits.stacks` raised",
                tenant.name, self.other_stacks
            );
            return Err(("stacks", reason));
        }
        let Some(most) = tenant.quotas.resources else { return Ok(()) };
        let (held, others) = (self.held.unwrap_or(0), self.other_resources);
        footprint.room = Some(most.saturating_sub(others).max(least));
        if added > 0 {
            footprint.resources = held + added;
        }
        footprint.allows(footprint.resources, held).map_err(|why| {
            ("resources", format!("{why} (`limits.resources` is {most}, and its other stacks take {others})"))
        })
    }

    /// This blocks.
    fn of(store: &Store, tenant: Arc<Tenant>, root: &str) -> Result<Self, Problem> {
        let mut usage = Self::default();
        heads(store, &StackFilter::Tenant(tenant), |head| {
            match head.life {
                Life::Dead => {}
                _ if *head.name == *root => usage.held = Some(head.resources),
                _ => {
                    usage.other_stacks += 1;
                    usage.other_resources += head.resources.max(head.footprint.reserved());
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(usage)
    }
}
