//! One stack's outputs as another looks them up. No provider can reach the state, so the host answers for it.

use std::sync::Arc;

use sinter_engine::event::Life;
use sinter_engine::record::{self, Stack, Version};
use sinter_model::Value;
use sinter_model::catalog::{Catalog, ChildGrant};
use sinter_model::id::StackId;
use sinter_model::provider::{Answer, Call, Failure, FailureKind, Method, ResourceType};
use sinter_model::tenant::Tenant;
use sinter_store::Store;

use super::history::History;
use super::{StackFilter, StackName};
use crate::View;
use crate::api::{Problem, ProblemKind};

/// A look-up of a stack's outputs.
pub struct OutputsQuery {
    reader: String,
    tenant: Option<Arc<Tenant>>,
    stack: Value,
}

impl OutputsQuery {
    /// `None` for any other call.
    pub fn of(view: &View, call: &Call) -> Option<Self> {
        let Method::LookUp { properties } = &call.method else { return None };
        let (reader, tenant) = (call.stack.split('/').next()?.into(), view.tenant().cloned());
        reads_stacks(&**view, &call.resource_type)?.then(|| Self {
            reader,
            tenant,
            stack: properties.get("stack").unwrap_or_default(),
        })
    }

    /// `readable` is what the author of the template may read, and nothing for a program. This blocks.
    pub fn answer(&self, store: &Store, readable: &StackFilter) -> Answer {
        self.read(store, readable).map_or_else(
            |Problem { kind, detail: message, .. }| {
                let passes = kind == ProblemKind::Unavailable;
                let kind = if passes { FailureKind::Transient } else { FailureKind::Permanent };
                let property = Some("/stack".into());
                Answer::Failure(Failure { kind, message, property, state: None, retry_after: None })
            },
            |outputs| Answer::Found(Value::map([("stack", self.stack.clone()), ("outputs", outputs)])),
        )
    }

    fn read(&self, store: &Store, readable: &StackFilter) -> Result<Value, Problem> {
        let refuse = |why: String| Err(ProblemKind::Rejected.because(why));
        let Value::String(name) = &self.stack else {
            return refuse("a stack's name cannot be a secret".into());
        };
        let name: StackName = name.parse()?;
        if *name == self.reader {
            return refuse("a stack cannot look up its own outputs".into());
        }
        if readable.prefixes().is_empty() {
            return refuse("a program's child stack may not read other stacks".into());
        }
        // These come first, so that the answer does not tell whether the stack exists.
        if let Some(tenant) = self.tenant.as_ref().filter(|tenant| !tenant.owns(&name)) {
            return refuse(format!(
                "`{name}` is not a name of tenant `{}`, whose stacks read only its own",
                tenant.name
            ));
        }
        if !readable.covers(&name) {
            return refuse(format!("the token that sent this template does not reach stack `{name}`"));
        }
        let history = History::of(store, &name)?;
        if history.head()?.is_none_or(|head| head.life != Life::Alive) {
            return refuse(format!("there is no stack named `{name}`, or it is being deleted"));
        }
        // An empty map would empty the loops over it.
        match history.row::<Stack>(&record::stack_key(StackId::ROOT))?.filter(Stack::has_converged) {
            Some(root) => Ok(root.outputs.values),
            None => refuse(format!("stack `{name}` has no outputs yet, since no `up` of it has succeeded")),
        }
    }
}

/// Whether the version may hold the outputs of a stack that is not `visible`, which another token has looked up.
pub(super) fn is_out_of_reach(version: &Version, catalog: &dyn Catalog, visible: &StackFilter) -> bool {
    let Some(Value::String(stack)) = version.properties.get("stack").filter(|_| version.looked_up) else {
        return false;
    };
    !visible.covers(&stack) && reads_stacks(catalog, &version.resource_type).unwrap_or(true)
}

/// Only the built-in provider of child stacks has this look-up. `None` if the catalog does not know it.
fn reads_stacks(catalog: &dyn Catalog, look_up: &ResourceType) -> Option<bool> {
    Some(catalog.describe_look_up(look_up).ok()?.provider.child_stacks == ChildGrant::Inherited)
}
