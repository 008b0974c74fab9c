//! A certificate near its end is an update in a plan, and drift in a read, so that `up` and a repair renew it.

use std::time::Duration;

use sinter_sdk::log;
use sinter_sdk::prelude::*;
use sinter_sdk::time::Span;

use crate::issue::{Issued, Request, first_of};

pub const DAY: u64 = 24 * 60 * 60;

pub fn days<const N: u64>() -> Span {
    Span(Duration::from_secs(N * DAY))
}

pub trait Renewable: Resource<Attributes = Issued> {
    fn request(&self) -> Result<Request<'_>>;

    /// The properties `valid_for` and `renew_before`.
    fn spans(&self) -> (Span, Option<Span>);

    fn ca_certificate(&self) -> Option<&str>;

    /// It is near its end, and a new one would last longer. One that has ended is always due.
    fn is_due(&self, issued: &Issued) -> bool {
        let (Span(valid_for), renew_before) = self.spans();
        let margin = match renew_before {
            Some(Span(margin)) if margin < valid_for => margin,
            Some(_) => {
                log::warn("`renew_before` is not less than `valid_for`, so a third of `valid_for` is used");
                valid_for / 3
            }
            None => valid_for / 3,
        };
        let left = issued.time_left();
        if left.is_zero() || left > margin {
            return left.is_zero();
        }
        match self.ca_certificate().and_then(first_of).map(|issuer| issuer.validity.not_after) {
            Some(end) if end.to_unix_duration() <= issued.end() => {
                log::warn(format!("its authority ends at {end}, so only a renewed authority can renew it"));
                false
            }
            _ => true,
        }
    }

    fn issue(&self, id: &str) -> Outcome<Self> {
        Ok(State::new(id, self.request()?.sign()?).done())
    }
}

/// Only what is to be issued is checked, so that a certificate that exists never gets a template rejected.
pub fn plan<R: Renewable>(plan: &Plan<R>) -> Result<Proposal> {
    let proposal = match (plan.propose::<&str>([]), &plan.old) {
        (kept, Some(old)) if kept.change == Change::Keep => {
            match old.properties.is_due(&old.state.attributes) {
                true => Proposal::new(Change::Update),
                false => return Ok(kept),
            }
        }
        (proposal, _) => proposal,
    };
    if let Some((valid_for, renew_before)) =
        plan.get::<Span>("valid_for").zip(plan.get::<Span>("renew_before"))
        && renew_before.0 >= valid_for.0
        && (plan.changes("/valid_for") || plan.changes("/renew_before"))
    {
        let message = "it must be less than `valid_for`, or every run would renew the certificate";
        return Err(Failure::permanent(message).at("/renew_before"));
    }
    if let Some(known) = plan.known()? {
        known.request()?;
    }
    Ok(proposal)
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
