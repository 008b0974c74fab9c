use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Action, Call, Check, Existing, Failure, Json, Outcome, Result, State};

/// A resource type. The implementing struct holds its properties.
///
/// Implement [`Reading`](crate::Reading) too for drift detection and import, and
/// [`Planning`](crate::Planning) where the schemas cannot say what a change takes.
pub trait Resource: DeserializeOwned + JsonSchema {
    /// What follows `::` in a template.
    const NAME: &str;
    /// `create` honours [`Call::uncertain`], and so never makes a second object. Without this, a person
    /// decides about a create whose answer was lost. Every other method must always be safe to repeat.
    const REPEATABLE_CREATE: bool = false;
    /// The names that [`act`](Self::act) takes, such as `suspend` and `resume`.
    const ACTIONS: &[&str] = &[];
    /// Raise it when what earlier releases stored needs [`upgrade`](Self::upgrade).
    const STATE_VERSION: u32 = 0;

    /// The operator's settings. All types of a provider share them.
    type Config: DeserializeOwned + JsonSchema;
    /// What templates can read of an object.
    type Attributes: Serialize + DeserializeOwned + JsonSchema;

    fn create(self, call: &Call<Self>) -> Outcome<Self>;

    /// By default every change needs a new object.
    fn update(self, _call: &Call<Self>, _old: Existing<Self>) -> Outcome<Self> {
        Err(Failure::needs_replacement(format!("{} cannot be changed in place", Self::NAME)))
    }

    /// An object that is already gone counts as deleted.
    fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self>;

    /// Carries on an operation that answered with [`Pending`](crate::Pending) or with work for its child stack.
    fn check(self, _call: &Call<Self>, _check: Check<Self>) -> Outcome<Self> {
        Err(Failure::permanent(format!("{} left an operation pending, but has no `check`", Self::NAME)))
    }

    /// Runs one of [`ACTIONS`](Self::ACTIONS).
    fn act(self, _call: &Call<Self>, action: Action, _state: State<Self>) -> Outcome<Self> {
        Err(Failure::permanent(format!("{} has no action `{}`", Self::NAME, action.name)))
    }

    /// Rewrites what a release with an earlier [`STATE_VERSION`](Self::STATE_VERSION) stored.
    fn upgrade(from_version: u32, _stored: &mut Stored) -> Result<()> {
        Err(Failure::permanent(format!("{} cannot upgrade state version {from_version}", Self::NAME)))
    }
}

/// An object in the form that an earlier release gave it.
pub struct Stored {
    pub id: String,
    pub properties: crate::Marked<Json>,
    pub attributes: crate::Marked<Json>,
    /// Null if there is none.
    pub private: Json,
}

// No doc comment: it would become the description of every schema that uses it.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("properties" = {}))]
pub struct Empty {}
