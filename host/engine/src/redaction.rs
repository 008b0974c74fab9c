//! Keeps secrets out of what providers say.
//!
//! The sandbox redacts the secrets that a call was given. But a password that was joined into a longer
//! string may come back on its own, and only the engine knows what the string was made from.

use sinter_template::{Blueprint, Secrets};

use crate::dispatch::Caller;
use crate::id::{StackId, VersionId};
use crate::provider::{Answer, Failure, Progress};
use crate::tree::Engine;

impl Engine<'_> {
    /// Earlier values are kept until the stack is cleaned up, since old objects were made from them.
    pub fn remember_secrets(&mut self, stack: StackId, blueprint: &Blueprint) {
        let secrets = blueprint.secret_parameters();
        let is_new = self
            .inventory
            .stack(stack)
            .is_some_and(|row| row.secrets.last().map_or(secrets.has_secret(), |last| *last != secrets));
        if is_new && let Some(row) = self.inventory.stacks.edit(&stack) {
            row.secrets.retain(|earlier| *earlier != secrets);
            row.secrets.push(secrets);
        }
    }

    pub fn forget_old_secrets(&mut self, stack: StackId) {
        if self.inventory.stack(stack).is_some_and(|row| row.secrets.len() > 1)
            && let Some(row) = self.inventory.stacks.edit(&stack)
        {
            row.secrets.drain(..row.secrets.len() - 1);
        }
    }

    pub fn redact(&self, caller: &Caller, answer: &mut Answer) {
        if let Answer::Failure(Failure { message: text, .. })
        | Answer::Lost(text)
        | Answer::Progress(Progress::Pending { note: Some(text), .. }) = answer
            && let Some(secrets) = self.ingredients(caller)
        {
            *text = secrets.redact(text);
        }
    }

    /// The secrets that a call's properties may have been made from. `None` if they hold no secret.
    fn ingredients(&self, caller: &Caller) -> Option<Secrets> {
        let (stack, mut sources): (_, Vec<VersionId>) = match caller {
            Caller::Operation(resource) => {
                let operation = self.locks.holder(*resource)?;
                let version = self.inventory.version(operation.version)?;
                (operation.properties.has_secret() || version.properties.has_secret()).then_some(())?;
                (
                    self.inventory.resource(*resource)?.stack,
                    version.requires.iter().chain(&version.formerly).copied().collect(),
                )
            }
            Caller::Query { node, .. } => {
                let wish =
                    self.walks.notes(node)?.wish.as_ref().filter(|wish| wish.properties.has_secret())?;
                (node.stack, wish.requires.clone())
            }
        };
        let mut secrets = Secrets::default();
        let mut next = self.inventory.stack(stack);
        while let Some(stack) = next {
            stack.secrets.iter().for_each(|parameters| secrets.extend(parameters));
            let owner = stack.owner.and_then(|owner| self.inventory.version(owner));
            sources.extend(owner.into_iter().flat_map(|owner| owner.requires.iter().chain(&owner.formerly)));
            next = owner
                .and_then(|owner| self.inventory.stack(self.inventory.resource(owner.id.resource)?.stack));
        }
        for state in sources.into_iter().filter_map(|id| self.inventory.version(id)?.state.as_ref()) {
            secrets.extend(&state.attributes);
        }
        Some(secrets)
    }
}
