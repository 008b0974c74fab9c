//! A certificate near its end is an update in a plan, and drift in a read, so that `up` and a repair renew it.

use std::time::Duration;

use sinter_sdk::prelude::*;
use sinter_sdk::time::Span;

use crate::issue::{Issued, Request};

pub const DAY: u64 = 24 * 60 * 60;

pub fn days<const N: u64>() -> Span {
    Span(Duration::from_secs(N * DAY))
}

pub trait Renewable: Resource<Attributes = Issued> {
    fn request(&self) -> Result<Request<'_>>;

    /// The properties `valid_for` and `renew_before`.
    fn spans(&self) -> (Span, Option<Span>);

    fn is_due(&self, issued: &Issued) -> bool {
        let (valid_for, renew_before) = self.spans();
        issued.time_left() <= renew_before.map_or(valid_for.0 / 3, |span| span.0)
    }

    fn issue(&self, id: &str) -> Outcome<Self> {
        Ok(State::new(id, self.request()?.sign()?).done())
    }
}

pub fn plan<R: Renewable>(plan: &Plan<R>) -> Result<Proposal> {
    if let Some(known) = plan.known()? {
        known.request()?;
    }
    let proposal = plan.propose::<&str>([]);
    let is_due = plan.old.as_ref().is_some_and(|old| old.properties.is_due(&old.state.attributes));
    Ok(if is_due && proposal.change == Change::Keep { Proposal::new(Change::Update) } else { proposal })
}

pub fn read<R: Renewable>(lookup: Lookup<R>) -> Result<Option<Observed<R>>> {
    let properties = lookup.properties()?;
    let state = lookup.state.ok_or_else(|| Failure::permanent("a certificate exists only in the state"))?;
    let left = properties.is_due(&state.attributes).then(|| state.attributes.time_left().as_secs());
    let observed = Observed::new(state);
    Ok(Some(match left {
        Some(seconds) => observed.found("valid_for", Span(Duration::from_secs(seconds))),
        None => observed,
    }))
}

/// The traits of a [`Renewable`] type. Every change issues a new certificate under the same id.
macro_rules! renewable_resource {
    ($type:ident) => {
        impl Resource for $type {
            const NAME: &str = stringify!($type);
            const REPEATABLE_CREATE: bool = true;
            type Config = Empty;
            type Attributes = crate::issue::Issued;

            fn create(self, call: &Call<Self>) -> Outcome<Self> {
                self.issue(&call.unique_name)
            }

            fn update(self, _: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
                self.issue(&old.state.id)
            }

            fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> {
                Ok(Progress::Deleted)
            }
        }

        impl Planning for $type {
            fn plan(_: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
                crate::renewal::plan(&plan)
            }
        }

        impl Reading for $type {
            fn read(_: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
                crate::renewal::read(lookup)
            }
        }
    };
}
pub(crate) use renewable_resource;
