//! Joins typed resources to the WIT exports. Only [`provider!`](crate::provider) uses this.

pub mod look_ups;

use std::marker::PhantomData;

use crate::bindings::exports::sinter::provider::{actions, lifecycle, planning, reading, upgrades};
use crate::marks::{parse, to_text, unpack};
use crate::{
    Action, Call, Check, ChildOutcome, Context, Existing, Failure, Json, Lookup, Marked, Marks, Plan,
    Planning, Progress, Reading, Resource, Result, State, Stored, log, schema, wit,
};

/// Exports a provider. Its version is the crate's, and each key of `needs` is a key of `allow` in sinter.toml.
/// `needs` and `data`, which lists the [look-ups](crate::data), may be left out.
///
/// ```text
/// provider! { name: "dns", needs: { http: "to reach the API" }, types: [Zone, Record], data: [FindZone] }
/// ```
#[macro_export]
macro_rules! provider {
    (@look_ups $first:ty, $exports:ident) => {
        #[cfg(target_family = "wasm")]
        $crate::export::look_ups::bindings::export_look_ups!(
            $exports with_types_in $crate::export::look_ups::bindings
        );
    };
    (
        name: $name:literal,
        $(needs: { $($need:ident: $reason:literal),* $(,)? },)?
        types: [$($type:ty),* $(,)?]
        $(, data: [$first:ty $(, $source:ty)* $(,)?])?
        $(,)?
    ) => {
        const _: () = {
            #[allow(unused_imports)]
            use $crate::export::Absent as _;

            struct This;

            impl $crate::export::Provider for This {
                const NAME: &str = $name;
                const VERSION: &str = env!("CARGO_PKG_VERSION");
                const NEEDS: &[(&str, &str)] = &[$($((stringify!($need), $reason)),*)?];
                const TYPES: &[$crate::export::Type] =
                    &[$($crate::export::Type::of::<$type>(
                        $crate::export::Probe::<$type>::PLAN,
                        $crate::export::Probe::<$type>::READ,
                    )),*];
                const DATA: &[$crate::export::look_ups::Source] = &[$(
                    $crate::export::look_ups::Source::of::<$first>()
                    $(, $crate::export::look_ups::Source::of::<$source>())*
                )?];
            }

            type Exports = $crate::export::Exports<This>;
            #[cfg(target_family = "wasm")]
            $crate::bindings::export!(Exports with_types_in $crate::bindings);
            $($crate::provider!(@look_ups $first, Exports);)?
            #[cfg(not(target_family = "wasm"))]
            let _: Option<Exports> = None;
            let _ = (<This as $crate::export::Provider>::TYPES, <This as $crate::export::Provider>::DATA);
        };
    };
}

pub trait Provider {
    const NAME: &str;
    const VERSION: &str;
    const NEEDS: &[(&str, &str)];
    const TYPES: &[Type];
    const DATA: &[look_ups::Source];
}

type PlanFn = fn(
    wit::Context,
    Option<wit::Existing>,
    wit::Value,
    Option<wit::ChildResult>,
) -> Result<planning::Proposal>;
type ReadFn = fn(wit::Context, String, wit::Value, Option<wit::State>) -> Result<Option<wit::Existing>>;

/// Finds out which optional traits a type implements: an inherent constant hides a trait's, where it applies.
pub struct Probe<R>(PhantomData<R>);

pub trait Absent {
    const PLAN: Option<PlanFn> = None;
    const READ: Option<ReadFn> = None;
}

impl<R> Absent for Probe<R> {}

impl<R: Planning> Probe<R> {
    pub const PLAN: Option<PlanFn> = Some(plan::<R>);
}

impl<R: Reading> Probe<R> {
    pub const READ: Option<ReadFn> = Some(read::<R>);
}

/// A resource type, with its Rust types erased.
pub struct Type {
    name: &'static str,
    actions: &'static [&'static str],
    describe: fn(&Type) -> lifecycle::ResourceType,
    config_schema: fn() -> schemars::Schema,
    operate: fn(wit::Context, wit::Operation, wit::Value, Request) -> Result<wit::Progress>,
    plan: Option<PlanFn>,
    read: Option<ReadFn>,
    upgrade: fn(u32, &mut Stored) -> Result<()>,
}

impl Type {
    pub const fn of<R: Resource>(plan: Option<PlanFn>, read: Option<ReadFn>) -> Self {
        Self {
            name: R::NAME,
            actions: R::ACTIONS,
            describe: describe::<R>,
            config_schema: schema::of::<R::Config>,
            operate: operate::<R>,
            plan,
            read,
            upgrade: R::upgrade,
        }
    }
}

enum Request {
    Create,
    Update(wit::Existing),
    Delete(wit::State),
    Act(wit::Action, wit::State),
    Check(Box<Resumption>),
}

struct Resumption {
    verb: wit::Verb,
    old: Option<wit::Existing>,
    state: Option<wit::State>,
    checkpoint: Vec<u8>,
    child: Option<wit::ChildOutcome>,
}

fn describe<R: Resource>(of: &Type) -> lifecycle::ResourceType {
    let mut properties = schema::of::<R>();
    let description = properties.remove("description");
    if of.plan.is_none() {
        properties.insert("x-plan".into(), false.into());
    }
    if of.read.is_none() {
        properties.insert("x-read".into(), false.into());
    }
    lifecycle::ResourceType {
        name: R::NAME.into(),
        description: description.as_ref().and_then(Json::as_str).unwrap_or_default().into(),
        properties_schema: to_text(&properties),
        attributes_schema: to_text(&schema::of::<R::Attributes>()),
        state_version: R::STATE_VERSION,
        repeatable_create: R::REPEATABLE_CREATE,
    }
}

fn operate<R: Resource>(
    context: wit::Context,
    operation: wit::Operation,
    properties: wit::Value,
    request: Request,
) -> Result<wit::Progress> {
    let Marked { data: resource, marks } = Marked::<R>::decode(properties, "properties")?;
    let call = &Call::new(context, operation, marks)?;
    let is_pending =
        matches!(&request, Request::Check(check) if check.verb == wit::Verb::Create && check.state.is_none());
    let is_nameless = is_pending || matches!(request, Request::Create);
    let progress = match request {
        Request::Create => resource.create(call),
        Request::Update(old) => resource.update(call, Existing::decode(old)?),
        Request::Delete(state) => resource.delete(call, State::decode(state)?),
        Request::Act(wit::Action { name, arguments }, state) => {
            let action = Action { name, arguments: parse(&arguments, "arguments")? };
            resource.act(call, action, State::decode(state)?)
        }
        Request::Check(resumption) => {
            let Resumption { verb, old, state, checkpoint, child } = *resumption;
            let state = state.or_else(|| old.as_ref().map(|old| old.state.clone()));
            let state = state.map(State::decode).transpose()?;
            resource
                .check(call, Check { verb, child: child.map(ChildOutcome::decode), state, old, checkpoint })
        }
    };
    progress.map(Progress::encode).map_err(|failure| {
        failure
            .after_lost_create(is_nameless && call.uncertain)
            .after_own_write(is_nameless)
            .after_pending_create(is_pending)
    })
}

fn plan<R: Planning>(
    context: wit::Context,
    old: Option<wit::Existing>,
    mut properties: wit::Value,
    child: Option<wit::ChildResult>,
) -> Result<planning::Proposal> {
    let marks = Marks::take(&mut properties);
    let context = Context::new(context, marks.clone())?;
    Ok(R::plan(&context, Plan::new(old, properties.data, marks, child)?)?.encode())
}

fn read<R: Reading>(
    context: wit::Context,
    id: String,
    mut properties: wit::Value,
    state: Option<wit::State>,
) -> Result<Option<wit::Existing>> {
    let context = Context::new(context, Marks::take(&mut properties))?;
    let lookup =
        Lookup { id, state: state.map(State::decode).transpose()?, properties: properties.data.clone() };
    let is_drift_check = lookup.state.is_some();
    let observed = R::read(&context, lookup)?;
    observed.map(|observed| observed.encode(&properties.data, context.marks, is_drift_check)).transpose()
}

fn upgrade(of: &Type, from_version: u32, old: wit::Existing) -> Result<wit::Existing> {
    let mut stored = Stored {
        id: old.state.id,
        properties: Marked::decode(old.properties, "stored properties")?,
        attributes: Marked::decode(old.state.attributes, "stored attributes")?,
        private: unpack(&old.state.private, "private state")?,
    };
    (of.upgrade)(from_version, &mut stored)?;
    stored.properties.marks.fit(&stored.properties.data);
    stored.attributes.marks.fit(&stored.attributes.data);
    let state = wit::State {
        id: stored.id,
        reference: old.state.reference,
        attributes: stored.attributes.encode(),
        private: to_text(&stored.private).into_bytes(),
    };
    Ok(wit::Existing { properties: stored.properties.encode(), state, unfinished: old.unfinished })
}

pub struct Exports<P>(PhantomData<P>);

type Answer<T> = Result<T, wit::Failure>;

impl<P: Provider> Exports<P> {
    fn find(type_name: &str) -> Answer<&'static Type> {
        log::report_panics();
        let missing = || Failure::permanent(format!("{} has no type `{type_name}`", P::NAME)).encode();
        P::TYPES.iter().find(|of| of.name == type_name).ok_or_else(missing)
    }

    fn operate(
        context: wit::Context,
        operation: wit::Operation,
        properties: wit::Value,
        request: Request,
    ) -> Answer<wit::Progress> {
        (Self::find(&context.type_name)?.operate)(context, operation, properties, request)
            .map_err(Failure::encode)
    }
}

impl<P: Provider> lifecycle::Guest for Exports<P> {
    fn describe() -> lifecycle::Manifest {
        log::report_panics();
        let need = |&(capability, reason): &(&str, &str)| lifecycle::Need {
            capability: capability.into(),
            reason: reason.into(),
        };
        let of_types = P::TYPES.first().map(|of| of.config_schema);
        let config_schema = of_types.or(P::DATA.first().map(|source| source.config_schema));
        lifecycle::Manifest {
            name: P::NAME.into(),
            version: P::VERSION.into(),
            config_schema: config_schema.map_or_else(|| "{}".into(), |schema| to_text(&schema())),
            needs: P::NEEDS.iter().map(need).collect(),
            resource_types: P::TYPES.iter().map(|of| (of.describe)(of)).collect(),
        }
    }

    fn create(
        context: wit::Context,
        operation: wit::Operation,
        properties: wit::Value,
    ) -> Answer<wit::Progress> {
        Self::operate(context, operation, properties, Request::Create)
    }

    fn update(
        context: wit::Context,
        operation: wit::Operation,
        old: wit::Existing,
        properties: wit::Value,
    ) -> Answer<wit::Progress> {
        Self::operate(context, operation, properties, Request::Update(old))
    }

    fn delete(context: wit::Context, operation: wit::Operation, old: wit::Existing) -> Answer<wit::Progress> {
        Self::operate(context, operation, old.properties, Request::Delete(old.state))
    }

    fn check_complete(
        context: wit::Context,
        operation: wit::Operation,
        check: lifecycle::Check,
    ) -> Answer<wit::Progress> {
        let lifecycle::Check { verb, old, properties, state, checkpoint, child } = check;
        let resumption = Box::new(Resumption { verb, old, state, checkpoint, child });
        Self::operate(context, operation, properties, Request::Check(resumption))
    }
}

impl<P: Provider> planning::Guest for Exports<P> {
    fn plan(
        context: wit::Context,
        old: Option<wit::Existing>,
        properties: wit::Value,
        child: Option<wit::ChildResult>,
    ) -> Answer<planning::Proposal> {
        let proposal = match Self::find(&context.type_name)?.plan {
            Some(plan) => plan(context, old, properties, child),
            None => Err(Failure::permanent("this type is planned from its schemas")),
        };
        proposal.map_err(Failure::encode)
    }
}

impl<P: Provider> reading::Guest for Exports<P> {
    fn read(
        context: wit::Context,
        id: String,
        properties: wit::Value,
        state: Option<wit::State>,
    ) -> Answer<Option<wit::Existing>> {
        let found = match Self::find(&context.type_name)?.read {
            Some(read) => read(context, id, properties, state),
            None => Err(Failure::permanent("this type cannot be read")),
        };
        found.map_err(Failure::encode)
    }
}

impl<P: Provider> actions::Guest for Exports<P> {
    fn supported(type_name: String) -> Vec<String> {
        let actions = Self::find(&type_name).map(|of| of.actions).unwrap_or_default();
        actions.iter().map(|&name| name.into()).collect()
    }

    fn act(
        context: wit::Context,
        operation: wit::Operation,
        action: wit::Action,
        old: wit::Existing,
    ) -> Answer<wit::Progress> {
        Self::operate(context, operation, old.properties, Request::Act(action, old.state))
    }
}

impl<P: Provider> upgrades::Guest for Exports<P> {
    fn upgrade(context: wit::Context, from_version: u32, old: wit::Existing) -> Answer<wit::Existing> {
        upgrade(Self::find(&context.type_name)?, from_version, old).map_err(Failure::encode)
    }
}
