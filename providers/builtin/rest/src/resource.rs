//! What the host calls.

use sinter_sdk::prelude::*;

use crate::api::{Api, Config};
use crate::create::{self, Lookups};
use crate::document::pointer;
use crate::properties::{Attributes, Rest, id_field, split_path};
use crate::record::{Memory, Record, secret_places};
use crate::watch::{self, Step};
use crate::{delete, update};

impl Resource for Rest {
    const NAME: &str = "Resource";
    const REPEATABLE_CREATE: bool = true;
    type Config = Config;
    type Attributes = Attributes;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        create::begin(&Api::new(call, &self), call)
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        update::begin(&Api::new(call, &self), call, old)
    }

    fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        let api = &Api::new(call, &self);
        delete::begin(api, call, Record::of(api, state)?)
    }

    fn check(self, call: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        let api = &Api::new(call, &self);
        let before = check.old()?.map(|old| old.properties.body);
        let step = check.checkpoint()?;
        let mut record = || Record::of(api, check.take_state()?);
        match step {
            Step::Send(lookups) => create::resume(api, call, lookups),
            Step::Search { strangers, until, history } => {
                create::search(api, Lookups { strangers, sent: true, history }, until)
            }
            Step::Job { url, grace } => {
                let record = check.state.map(|state| Record::of(api, state)).transpose()?;
                watch::until_job_ends(api, check.verb, record, url, grace)
            }
            Step::Confirm { until } => watch::confirm(api, record()?, until, before.as_ref()),
            Step::Ready => watch::until_ready(api, record()?, before.as_ref()),
            Step::Delete => delete::begin(api, call, record()?),
            Step::Gone => delete::until_gone(api, record()?),
        }
    }
}

impl Planning for Rest {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        plan.known()?.as_ref().map(Rest::validate).transpose()?;
        let in_body = |name: &String| match plan.raw("body").and_then(|body| body.get(name)) {
            Some(_) => sinter_sdk::pointer_to("/body", name),
            None => format!("/body{}", pointer(name)),
        };
        let mut immutable: Vec<_> =
            plan.get::<Vec<String>>("replace_on").iter().flatten().map(in_body).collect();
        if plan.get("update") == Some(false) {
            immutable.push("/body".into());
        }

        // An id of the client's choice is the object's name: another is another object, and the same is taken.
        let (rest, old) = (plan.partial()?, plan.old.as_ref());
        let chosen = rest.as_ref().and_then(Rest::chosen_id);
        let is_same = chosen.is_some() && old.is_some_and(|old| old.state.reference == chosen);
        let both = rest.as_ref().zip(old.map(|old| &old.properties));
        // Neither slashes at the ends of `path` nor another way to make it give the same name another object.
        let path = plan.get::<String>("path");
        let stays =
            path.zip(old).is_some_and(|(new, old)| split_path(&new) == split_path(&old.properties.path))
                || (is_same && both.is_some_and(|(new, old)| new.own_path() == old.own_path()));
        if !stays {
            immutable.push("/path".into());
        }
        let was_chosen = old.is_some_and(|old| old.properties.chosen_id().is_some());
        if !is_same && (chosen.is_some() || (was_chosen && !context.marks.is_known(""))) {
            immutable.extend(["/id".into(), in_body(&plan.get("id_field").unwrap_or_else(id_field))]);
        }

        let proposal = plan.propose(immutable).delete_first(is_same && stays);
        let Some((new, old)) = rest.as_ref().zip(old) else { return Ok(proposal) };
        let before = &old.properties;
        if let Some(because) = proposal.because.first() {
            let is_in_the_way = proposal.change == Change::ReplaceDeleteFirst
                && before.deleting().is_none()
                && !before.always_exists()
                && new.is_readable();
            if is_in_the_way && context.marks.is_known("") {
                let message =
                    "this change needs a new object, and with `delete: false` the old one keeps the id";
                return Err(Failure::permanent(message).at(because));
            }
        } else if old.unfinished.is_some()
            && (new.home(), &new.envelope) != (before.home(), &before.envelope)
            && !Memory::of(&Api::new(context, before), &old.state)?.has_answered(before)
        {
            // The operation failed for want of the right address. A replacement would use the wrong one again.
            return Ok(Proposal::new(Change::Update));
        }
        Ok(proposal)
    }
}

impl Reading for Rest {
    fn read(context: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        let rest = lookup.properties()?;
        let api = &Api::new(context, &rest);
        let is_recorded = lookup.state.is_some();
        let mut record = match lookup.state {
            Some(state) => Record::of(api, state)?,
            None => {
                let only = rest.chosen_id().filter(|_| rest.is_singleton());
                Record::new(only.as_deref().unwrap_or(api.bare(&lookup.id)))
            }
        };
        let mut body = None;
        if rest.is_readable() {
            let Some(seen) = api.read(&record.id)? else {
                return if is_recorded { record.confirm_gone(api).map(|()| None) } else { Ok(None) };
            };
            body = record.drifted(api, &seen.object);
            record.saw(api, &seen.object);
        }
        let secrets = secret_places(api).map(|place| format!("/body{place}"));
        let observed = secrets.fold(Observed::new(record.state(api)), Observed::secret);
        Ok(Some(match body {
            Some(body) => observed.found("body", body),
            // An import claims none of `body`, so that the next run writes it, unless that would take a new object.
            None if rest.updating().is_some() && rest.replace_on.is_none() => {
                observed.found("body", json!({})).unchecked()
            }
            None => observed.unchecked(),
        }))
    }
}
