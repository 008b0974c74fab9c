//! Accepts or refuses a request. Every check comes before the first change.

use std::sync::Arc;

use sinter_model::id::{ResourceId, StackId, VersionId};
use sinter_model::provider::{Action, Existing};

use crate::exec::turn::Turn;
use crate::exec::{intervention, program, run, server, traversal, upkeep};
use crate::limits;
use crate::plan::guard::{self, Irreplaceable};
use crate::record::event::{EventKind, Life};
use crate::record::report::{Fault, Outcome, RequestKind};
use crate::record::traversal::Work;
use crate::request::chore::Chore;
use crate::request::{
    Command, DesiredState, Extent, Idempotency, Options, Receipt, Refusal, Request, Resolution,
};
use crate::state::answers::Cache;
use crate::state::run::RunState;

/// The reply to a request whose idempotency key was seen before.
pub fn replay(run: &RunState, sent: &Idempotency) -> Option<Result<Receipt, Refusal>> {
    run.receipt(&sent.key)
        .map(|(seen, receipt)| if seen == sent { Ok(*receipt) } else { Err(Refusal::KeyReused) })
}

pub fn accept(
    turn: &mut Turn,
    Request { command, expect, idempotency, author, observed, labels, cache, .. }: Request,
) -> Result<Receipt, Refusal> {
    if let Some(reply) = idempotency.as_ref().and_then(|sent| replay(turn.run, sent)) {
        return reply;
    }
    let latest = turn.journal.head().latest;
    if let Some(expected) = expect.filter(|expected| *expected != latest) {
        return Err(Refusal::Outdated { expected, latest });
    }
    turn.journal.sign(author);
    require_servers(turn, &command)?;
    let receipt = match command {
        Command::Up { desired, replace, options } => {
            up(turn, desired, &replace, observed, options, cache.unwrap_or_default())?
        }
        Command::Repair { observed, options } => repair(turn, observed, options)?,
        Command::Delete { options } => delete(turn, options)?,
        Command::Cancel { rollback } => cancel(turn, rollback)?,
        Command::Act { action, path, options } => act(turn, action, path.as_ref(), options)?,
        Command::Resolve { path, resolution } => {
            require_stack(turn).and(require_idle(turn))?;
            intervention::resolve(turn, &path, resolution)?
        }
        Command::Import { path, name, resource_type, existing, policy } => {
            require_idle(turn)?;
            intervention::import(turn, &path, &name, &resource_type, existing, policy.unwrap_or_default())?
        }
        Command::ImportAll { adoptees } => {
            require_idle(turn)?;
            intervention::import_all(turn, adoptees)?
        }
        Command::Open { options } => {
            require_providers(turn, "changed")?;
            start_changes(turn, options, program::open)
        }
        Command::Program { run, message } => return program::said(turn, run, message),
        Command::Purge => return purge(turn),
        Command::Chore(chore) => {
            require_stack(turn)?;
            upkeep::accept(turn, chore)?
        }
    };
    if let Some(labels) = labels {
        turn.journal.set_labels(labels);
    }
    if let Some(idempotency) = idempotency {
        turn.run.keep_receipt(idempotency, receipt);
    }
    Ok(receipt)
}

fn require_stack(turn: &Turn) -> Result<(), Refusal> {
    match turn.journal.head().life {
        Life::Dead => Err(Refusal::NoSuchStack(turn.journal.head().name.clone())),
        Life::Alive | Life::Dying => Ok(()),
    }
}

fn require_idle(turn: &Turn) -> Result<(), Refusal> {
    turn.run.current().map_or(Ok(()), |_| Err(Refusal::Busy(turn.journal.head().latest)))
}

fn require_servers(turn: &Turn, command: &Command) -> Result<(), Refusal> {
    match command {
        Command::Cancel { rollback: false }
        | Command::Program { .. }
        | Command::Resolve { resolution: Resolution::ServerMoved, .. } => Ok(()),
        Command::Chore(chore) if !matches!(chore, Chore::Retry | Chore::PlannedRetry) => Ok(()),
        _ => server::check_all(turn).map_err(|why| Refusal::Invalid(format!("nothing was changed: {why}"))),
    }
}

fn require_providers(turn: &Turn, undone: &str) -> Result<(), Refusal> {
    let unmanageable = guard::unmanageable(turn.inventory, turn.catalog);
    let faults =
        unmanageable.iter().flat_map(|(why, paths)| paths.iter().map(move |path| Fault::new(&**path, why)));
    match &faults.take(limits::MAX_FAULTS).collect::<Vec<_>>()[..] {
        [] => Ok(()),
        faults => Err(Refusal::Invalid(format!(
            "nothing was {undone}, as these need their providers. Check --config:\n{}",
            Fault::join(faults)
        ))),
    }
}

const NO_WAY_BACK: &str = "the stack is partly converged, so no template describes a state to roll back to";

/// Starts a request that brings a desired state.
fn start_changes(
    turn: &mut Turn,
    options: Options,
    start: impl FnOnce(&mut Turn, Options) -> Receipt,
) -> Receipt {
    let lacks_way_back = options.rollback && turn.run.is_partial();
    let last_older = options.no_destroy.then(|| ResourceId(turn.journal.next_id()));
    let receipt = start(turn, Options { rollback: options.rollback && !lacks_way_back, ..options });
    turn.run.set_last_older(last_older);
    if lacks_way_back {
        turn.journal.emit(Arc::default(), EventKind::Noted(format!("a failure will stand: {NO_WAY_BACK}")));
    }
    receipt
}

fn up(
    turn: &mut Turn,
    desired: DesiredState,
    replace: &[Arc<str>],
    observed: Vec<(VersionId, Option<Existing>)>,
    options: Options,
    cache: Cache,
) -> Result<Receipt, Refusal> {
    let replaced: Result<Vec<_>, _> =
        replace.iter().map(|path| guard::replaceable(turn.inventory, path)).collect();
    let replaced = replaced.map_err(|why| match why {
        Irreplaceable::NoSuchResource(path) => Refusal::NoSuchResource(path),
        Irreplaceable::External(_) | Irreplaceable::LookUp(_) => Refusal::Invalid(why.to_string()),
    })?;
    if options.rollback && !desired.selection.is_whole() && turn.run.is_astray() {
        return Err(Refusal::Invalid(
            "the last run did not complete, so a rollback would reach beyond --only and --exclude: leave out --rollback"
                .into(),
        ));
    }
    let receipt = start_changes(turn, options, |turn, options| run::start(turn, RequestKind::Up, options));
    run::bring_to_life(turn);
    for (version, existing) in observed {
        intervention::observe(turn, version, existing);
    }
    upkeep::force_replacements(turn, replaced);
    run::aim_at(turn, desired);
    *turn.cache = cache;
    run::converge_to_latest(turn);
    Ok(receipt)
}

fn repair(
    turn: &mut Turn,
    observed: Vec<(VersionId, Option<Existing>)>,
    options: Options,
) -> Result<Receipt, Refusal> {
    require_stack(turn).and(require_idle(turn))?;
    if turn.run.latest_desired().is_none() {
        return Err(Refusal::Invalid(
            "the stack has no desired state to repair toward: run `sinter up`".into(),
        ));
    }
    let mut drifted = observed.iter().map(|(version, _)| turn.inventory.path(version.resource));
    if let Some(path) = drifted.find(|path| turn.run.extent(|| path.clone()) == Extent::Nothing) {
        return Err(Refusal::Invalid(format!(
            "{path} has drifted, and the last run left it out: finish with a full `sinter up --refresh`"
        )));
    }
    // It must not do more than was approved of a request that failed.
    let options =
        turn.run.failed_with().map_or(options, |failed| Options { rollback: false, ..failed.clone() });
    let receipt = run::start(turn, RequestKind::Repair, options);
    for (version, existing) in observed {
        intervention::observe(turn, version, existing);
    }
    run::converge_to_latest(turn);
    Ok(receipt)
}

fn delete(turn: &mut Turn, options: Options) -> Result<Receipt, Refusal> {
    require_stack(turn)?;
    let inventory = &*turn.inventory;
    let deleted = guard::with_members(inventory, inventory.resources_of(StackId::ROOT));
    let protected = deleted.into_iter().filter(|row| guard::is_protected(row));
    let protected: Vec<_> = protected.take(10).map(|row| inventory.path(row.id)).collect();
    if !protected.is_empty() {
        let names = protected.join(", ");
        return Err(Refusal::Invalid(format!(
            "protected, so not deleted: {names}. First run once without `protect: true`"
        )));
    }
    require_providers(turn, "deleted")?;
    Ok(run::start_delete(turn, options))
}

fn cancel(turn: &mut Turn, rollback: bool) -> Result<Receipt, Refusal> {
    require_stack(turn)?;
    if rollback && turn.run.is_partial() && (turn.run.current().is_some() || turn.run.is_astray()) {
        return Err(Refusal::Invalid(format!(
            "{NO_WAY_BACK}: cancel without a rollback, or run `sinter up`"
        )));
    }
    let awaits_try = upkeep::stop_retries(turn);
    if !(awaits_try || turn.run.current().is_some() || (rollback && turn.run.is_astray())) {
        return Ok(Receipt { request: turn.journal.head().latest, idle: true });
    }
    let options =
        Options { parallel: turn.run.current().and_then(|run| run.options.parallel), ..Options::default() };
    let receipt =
        run::start(turn, if rollback { RequestKind::Rollback } else { RequestKind::Cancel }, options);
    if rollback {
        run::bring_to_life(turn);
        run::roll_back(turn, "a rollback was asked for".into());
    } else {
        run::conclude(turn, Outcome::Cancelled);
    }
    Ok(receipt)
}

fn act(
    turn: &mut Turn,
    action: Action,
    path: Option<&Arc<str>>,
    options: Options,
) -> Result<Receipt, Refusal> {
    require_stack(turn).and(require_idle(turn))?;
    let target = path.map(|path| action_target(turn, path, &action)).transpose()?;
    let receipt = run::start(turn, RequestKind::Act(action.name.clone()), options);
    traversal::start(turn, StackId::ROOT, Work::Act { action, target });
    Ok(receipt)
}

fn action_target(turn: &Turn, path: &Arc<str>, action: &Action) -> Result<VersionId, Refusal> {
    let resource =
        turn.inventory.find(StackId::ROOT, path).ok_or_else(|| Refusal::NoSuchResource(path.clone()))?;
    let managed = resource.current_version().filter(|v| v.is_managed());
    let version =
        managed.ok_or_else(|| Refusal::Invalid(format!("{path} has no object that sinter manages")))?;
    let info =
        turn.catalog.describe(&version.resource_type).map_err(|error| Refusal::Invalid(error.to_string()))?;
    if info.actions.contains(&action.name) {
        return Ok(version.id);
    }
    let known = if info.actions.is_empty() { "none".into() } else { info.actions.join(", ") };
    Err(Refusal::Invalid(format!(
        "{path} is a {}, which has no action {}. It has: {known}",
        version.resource_type, action.name
    )))
}

fn purge(turn: &mut Turn) -> Result<Receipt, Refusal> {
    require_idle(turn)?;
    if turn.journal.head().life != Life::Dead {
        return Err(Refusal::Invalid("only the history of a deleted stack can be purged".into()));
    }
    let receipt = Receipt { request: turn.journal.head().latest, idle: true };
    turn.run.purge();
    turn.journal.purge();
    Ok(receipt)
}
