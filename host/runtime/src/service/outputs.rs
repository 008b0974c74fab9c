//! One stack's outputs as another looks them up. No provider can reach the state, so the host answers for it.

use std::ops::ControlFlow;
use std::sync::Arc;

use sinter_engine::event::Life;
use sinter_engine::record::{self, Stack, Version};
use sinter_model::catalog::{Catalog, ChildGrant};
use sinter_model::id::StackId;
use sinter_model::provider::{Answer, Call, Failure, FailureKind, Method};
use sinter_model::{Diagnostic, Value};
use sinter_store::Store;

use super::history::{History, heads};
use super::{Service, StackFilter, StackName};
use crate::api::{Fault, Problem, ProblemKind};

/// How many readers a warning names.
const NAMED: usize = 10;

/// A look-up of a stack's outputs.
pub struct OutputsQuery {
    reader: String,
    stack: Value,
}

impl OutputsQuery {
    /// `None` for any other call. Only the built-in provider of child stacks has this look-up.
    pub fn of(catalog: &dyn Catalog, call: &Call) -> Option<Self> {
        let Method::LookUp { properties } = &call.method else { return None };
        let info = catalog.describe_look_up(&call.resource_type).ok()?;
        let reader = call.stack.split('/').next()?.into();
        (info.provider.child_stacks == ChildGrant::Inherited)
            .then(|| Self { reader, stack: properties.get("stack").unwrap_or_default() })
    }

    /// `readable` holds the prefixes of the stacks that the author of the template may read, and none for a
    /// program. This blocks.
    pub fn answer(&self, store: &Store, readable: &[Arc<str>]) -> Answer {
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

    fn read(&self, store: &Store, readable: &[Arc<str>]) -> Result<Value, Problem> {
        let refuse = |why: String| Err(ProblemKind::Rejected.because(why));
        let Value::String(name) = &self.stack else {
            return refuse("a stack's name cannot be a secret".into());
        };
        let name: StackName = name.parse()?;
        if *name == self.reader {
            return refuse("a stack cannot look up its own outputs".into());
        }
        if readable.is_empty() {
            return refuse("a program's child stack may not read other stacks".into());
        }
        // This comes first, so that the answer does not tell whether the stack exists.
        if !readable.iter().any(|prefix| name.starts_with(&**prefix)) {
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
    let info = || catalog.describe_look_up(&version.resource_type).ok();
    !visible.covers(&stack) && info().is_none_or(|info| info.provider.child_stacks == ChildGrant::Inherited)
}

impl Service {
    /// A warning, if other stacks look up the outputs of this one.
    pub(super) async fn readers_of(&self, stack: &StackName) -> Vec<Fault> {
        let (stack, visible) = (stack.clone(), self.visible.clone());
        let find = move |store: &Store| {
            let (mut named, mut others) = (Vec::new(), false);
            heads(store, None, |head| {
                if head.life != Life::Dead && head.reads.iter().any(|read| **read == *stack) {
                    match visible.covers(&head.name) && named.len() < NAMED {
                        true => named.push(format!("`{}`", head.name)),
                        false => others = true,
                    }
                }
                ControlFlow::Continue(())
            })?;
            named.extend(others.then(|| "other stacks".into()));
            let warning = || {
                let message = format!("the outputs of `{stack}` are read by {}", named.join(", "));
                Diagnostic::new(message).with_hint("once it is deleted, their next `up` fails").into()
            };
            Ok((!named.is_empty()).then(warning).into_iter().collect())
        };
        // Another stack's damaged row must not keep this one from being deleted.
        self.runtime.read(find).await.unwrap_or_else(|why: Problem| {
            vec![Diagnostic::new(format!("cannot tell whether other stacks read its outputs: {why}")).into()]
        })
    }
}
