//! What a provider is told with each call.

use std::ops::Deref;

use serde::de::DeserializeOwned;

use crate::marks::{parse, unpack};
pub use crate::wit::Verb;
use crate::{ChildOutcome, Existing, Failure, Json, Marks, Resource, Result, State, wit};

/// Says which resource a call is about.
pub struct Context<R: Resource> {
    pub config: R::Config,
    pub stack: String,
    pub resource_name: String,
    /// A DNS label that this object alone has, for its whole life.
    pub unique_name: String,
    /// Where the properties are secret, or in a plan unknown.
    pub marks: Marks,
}

impl<R: Resource> Context<R> {
    pub(crate) fn new(context: wit::Context, marks: Marks) -> Result<Self> {
        Ok(Self {
            config: parse_config(&context.config)?,
            stack: context.stack,
            resource_name: context.resource_name,
            unique_name: context.unique_name,
            marks,
        })
    }
}

pub(crate) fn parse_config<T: DeserializeOwned>(config: &str) -> Result<T> {
    parse(if config == "null" { "{}" } else { config }, "config")
}

/// One call of a create, update, delete or action. It dereferences to its [`Context`].
pub struct Call<R: Resource> {
    /// The same in every call of this operation and in no other: use it as an idempotency key.
    pub key: String,
    /// An earlier call with this key may have taken effect, and its answer was lost.
    pub uncertain: bool,
    /// Nobody waits for this operation any more. Call it off, if that is possible.
    pub abandoned: bool,
    pub(crate) context: Context<R>,
}

impl<R: Resource> Call<R> {
    pub(crate) fn new(context: wit::Context, operation: wit::Operation, marks: Marks) -> Result<Self> {
        let wit::Operation { key, uncertain, abandoned } = operation;
        Ok(Self { key, uncertain, abandoned, context: Context::new(context, marks)? })
    }
}

impl<R: Resource> Deref for Call<R> {
    type Target = Context<R>;

    fn deref(&self) -> &Context<R> {
        &self.context
    }
}

/// Where an operation stood when it last answered.
pub struct Check<R: Resource> {
    pub verb: Verb,
    /// How the work on the child stack ended, if that is what the operation waited for.
    pub child: Option<ChildOutcome>,
    /// The latest state that the provider gave.
    pub state: Option<State<R>>,
    pub(crate) old: Option<wit::Existing>,
    pub(crate) checkpoint: Vec<u8>,
}

impl<R: Resource> Check<R> {
    /// Takes the state, for an operation that always has one by now.
    pub fn take_state(&mut self) -> Result<State<R>> {
        self.state.take().ok_or_else(|| Failure::permanent("the operation has no state yet"))
    }

    /// The object before an update, delete or action began.
    pub fn old(&self) -> Result<Option<Existing<R>>> {
        self.old.clone().map(Existing::decode).transpose()
    }

    /// What was given to [`Pending::checkpoint`](crate::Pending::checkpoint).
    pub fn checkpoint<T: DeserializeOwned>(&self) -> Result<T> {
        unpack(&self.checkpoint, "checkpoint")
    }
}

/// A request to run one of [`Resource::ACTIONS`].
pub struct Action {
    pub name: String,
    pub arguments: Json,
}

impl PartialEq for Verb {
    fn eq(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other) && self.name() == other.name()
    }
}

impl Verb {
    /// `create`, `update`, `delete` or the action's name.
    pub fn name(&self) -> &str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Act(name) => name,
        }
    }
}
