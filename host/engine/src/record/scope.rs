//! Which providers a stack may use. A provider must not borrow others' grants through a child stack.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::catalog::ChildGrant;
use sinter_model::provider::ResourceType;
use sinter_template::Definition;

use crate::record::tagged::tagged;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ProviderScope {
    /// Every configured provider, by the operator's name.
    #[default]
    All,
    /// What `granted_to` may use in its child stacks: its own names, mapped to the operator's.
    Only { granted_to: Arc<str>, providers: BTreeMap<Arc<str>, Arc<str>> },
}

impl ProviderScope {
    /// Such a stack sees none of the root's files, registry or defaults.
    pub fn is_isolated(&self) -> bool {
        *self != Self::All
    }

    pub fn resolve(&self, definition: &Definition) -> Result<ResourceType, String> {
        let written = &definition.provider;
        let provider = match self {
            Self::All => written,
            Self::Only { granted_to, providers } => providers.get(written).ok_or_else(|| {
                format!(
                    "a child stack of provider {granted_to} may not use {written}. To allow it, add \
                     `allow.child_stacks = {{ {written} = \"{written}\" }}` under [providers.{granted_to}] in \
                     sinter.toml, and under each provider whose child stack holds it"
                )
            })?,
        };
        Ok(ResourceType { provider: provider.clone(), name: definition.type_name.clone() })
    }

    /// The scope of a child stack that `provider` asks for from a stack with this scope.
    pub fn of_child(&self, provider: &Arc<str>, grant: &ChildGrant) -> Result<Self, String> {
        match grant {
            ChildGrant::Inherited => Ok(self.clone()),
            ChildGrant::Denied => Err(format!(
                "provider {provider} may not make child stacks. To allow it, add `allow.child_stacks` under \
                 [providers.{provider}] in sinter.toml"
            )),
            ChildGrant::Mapped(mapped) => {
                let mut providers = mapped.clone();
                if let Self::Only { providers: outer, .. } = self {
                    providers.retain(|_, resolved| outer.values().any(|allowed| allowed == resolved));
                }
                Ok(Self::Only { granted_to: provider.clone(), providers })
            }
        }
    }
}

tagged!(enum ProviderScope { 0: All, 1: Only { 1: granted_to, 2: providers } });
