//! The providers as one stack has them. Nothing else in the runtime reaches a provider, so no caller can forget
//! the stack's tenant.

use std::ops::Deref;
use std::sync::Arc;

use sinter_engine::Head;
use sinter_engine::event::Life;
use sinter_engine::plan::Plan;
use sinter_engine::record::Footprint;
use sinter_engine::report::Change;
use sinter_model::catalog::{Catalog, PropertyError, TypeError, TypeInfo};
use sinter_model::provider::{Answer, Call, ResourceType};
use sinter_model::tenant::Tenant;
use sinter_model::{Answered, Eventually, Providers, Value};
use sinter_store::Store;
use tokio::runtime::Handle;

use crate::handle::{aside, fault};
use crate::service::{OutputsQuery, StackFilter};

/// It names neither tenant, since both may read it.
const ANOTHER_TENANTS: &str = "this host's config gives the stack to one tenant, and the request was another \
                               tenant's: cancel what runs, and send a new one";

/// It stays as it is when the config is reloaded.
#[derive(Clone)]
pub struct View {
    providers: Arc<dyn Providers>,
    tenant: Option<Arc<Tenant>>,
    store: Store,
}

impl Deref for View {
    type Target = dyn Providers;

    fn deref(&self) -> &Self::Target {
        &*self.providers
    }
}

impl View {
    pub(crate) fn new(providers: Arc<dyn Providers>, tenant: Option<Arc<Tenant>>, store: Store) -> Self {
        Self { providers, tenant, store }
    }

    pub fn tenant(&self) -> Option<&Arc<Tenant>> {
        self.tenant.as_ref()
    }

    /// A view in which every provider is missing, for this reason.
    pub(crate) fn emptied(&self, reason: String) -> Self {
        Self { providers: Arc::new(Absent(reason)), ..self.clone() }
    }

    /// For a stack that a reload has just taken from the tenant. Its requests still name that, and so are refused.
    pub(crate) fn emptied_for(&self, tenant: &Arc<Tenant>) -> Self {
        let reason = format!("tenant `{}` no longer has this stack", tenant.name);
        Self { tenant: Some(tenant.clone()), ..self.emptied(reason) }
    }

    /// The view for a stack with this head: an empty one, if the stack has lost its tenant or runs for another.
    pub(crate) fn serving(&self, head: &Head) -> Self {
        let runs_for_another = || self.other_tenant_of(head).filter(|_| head.outcome.is_none());
        let lack = self.lacks_tenant_of(head).or_else(runs_for_another);
        lack.map_or_else(|| self.clone(), |reason| self.emptied(reason))
    }

    /// Why what the stack was last asked cannot be taken up with this view.
    pub(crate) fn other_tenant_of(&self, head: &Head) -> Option<String> {
        self.other_tenant(&head.footprint).filter(|_| head.life != Life::Dead)
    }

    pub(crate) fn lacks_tenant_of(&self, head: &Head) -> Option<String> {
        self.lacks_tenant(&head.footprint).filter(|_| head.life != Life::Dead)
    }

    /// Why a request that was planned with this footprint cannot be carried out.
    pub(crate) fn lack(&self, footprint: &Footprint) -> Option<String> {
        let lack = self.lacks_tenant(footprint).or_else(|| self.other_tenant(footprint));
        lack.or_else(|| footprint.lack(&**self))
    }

    /// The same names would lead to another tenant's tables.
    fn other_tenant(&self, footprint: &Footprint) -> Option<String> {
        (*footprint.tenant.as_ref()? != self.tenant.as_ref()?.name).then(|| ANOTHER_TENANTS.into())
    }

    /// Without its tenant, a stack's names would lead to the operator's own tables.
    fn lacks_tenant(&self, footprint: &Footprint) -> Option<String> {
        let tenant = footprint.tenant.as_ref().filter(|_| self.tenant.is_none())?;
        Some(format!("the stack is one of tenant `{tenant}`, and no tenant in this host's config has it"))
    }

    /// What the run of a plan that was made with this view needs.
    pub(crate) fn footprint(&self, plan: &Plan) -> Footprint {
        let wanted = || plan.steps.iter().filter(|step| step.change != Change::Deleted);
        let grows = plan.steps.iter().any(|step| step.change == Change::Created);
        Footprint {
            resources: wanted().count() as u64,
            // A stack that is over a quota which has been lowered may stay as it is, or shrink.
            room: (!grows).then_some(plan.steps.len() as u64),
            ..self.footprint_of(wanted().map(|step| &step.resource_type))
        }
    }

    /// Leaves out the types that this view does not have either.
    pub(crate) fn footprint_of<'a>(&self, types: impl Iterator<Item = &'a ResourceType>) -> Footprint {
        let types: std::collections::BTreeSet<_> = types.collect();
        let is_known = |it: &&ResourceType| self.describe(it).is_ok() || self.describe_look_up(it).is_ok();
        let types = types.into_iter().filter(is_known).cloned().collect();
        Footprint { tenant: self.tenant.as_ref().map(|it| it.name.clone()), types, ..Footprint::default() }
    }

    /// Makes a call of a plan or of a run. No provider can reach the state, so the host itself answers a look-up
    /// of a stack's outputs, if that stack is `readable`.
    pub(crate) async fn answer(
        &self,
        call: Call,
        readable: StackFilter,
        gate: Eventually<'_, ()>,
    ) -> Answered {
        let Some(query) = OutputsQuery::of(self, &call) else { return self.call(call, gate).await };
        let store = self.store.clone();
        let answer = aside(&Handle::current(), move || query.answer(&store, &readable)).await;
        answer.unwrap_or_else(|panic| Answer::Lost(fault(&*panic))).into()
    }
}

struct Absent(String);

impl Catalog for Absent {
    fn describe(&self, _: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        Err(TypeError::Provider(self.0.clone()))
    }

    fn describe_look_up(&self, look_up: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        self.describe(look_up)
    }

    fn check(&self, _: &ResourceType, _: Value, _: bool) -> Result<Value, Vec<PropertyError>> {
        Err(vec![PropertyError {
            pointer: String::new(),
            in_key: false,
            secret: false,
            message: self.0.clone(),
        }])
    }
}

impl Providers for Absent {
    fn call<'a>(&'a self, _: Call, _: Eventually<'a, ()>) -> Eventually<'a, Answered> {
        Box::pin(async { Answer::NotRun(self.0.clone()).into() })
    }
}
