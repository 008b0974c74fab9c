//! Keeps a provider that points at another server away from the tree's objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::id::VersionId;
use sinter_model::provider::ResourceType;
use sinter_model::{CurrentServer, Server};

use crate::exec::turn::Turn;
use crate::record::resource::Version;

/// Each managed version for which `test` holds, with where its provider points.
fn located<'a>(
    turn: &'a Turn,
    test: impl Fn(&Version) -> bool + 'a,
) -> impl Iterator<Item = (&'a Version, CurrentServer)> + 'a {
    let mut types = BTreeMap::new();
    let managed =
        turn.inventory.versions().filter(move |it| it.external.is_none() && !it.is_placeholder() && test(it));
    managed.filter_map(move |version| {
        let describe = || turn.catalog.describe(&version.resource_type).ok();
        let info = types.entry(&version.resource_type).or_insert_with(describe).as_ref()?;
        // That it is another provider altogether is said elsewhere.
        (info.provider.manifest_name == version.manifest_name).then(|| (version, info.server.clone()))
    })
}

/// Refuses if any version for which `test` holds is on another server than its provider points at.
fn check_where(turn: &Turn, test: impl Fn(&Version) -> bool) -> Result<(), String> {
    let mut recorded = located(turn, |version| version.server.is_some() && test(version));
    let Some((version, [was, now])) = recorded.find_map(|(it, now)| Some((it, it.strays(&now)?))) else {
        return Ok(());
    };
    let (stack, path) = (&turn.journal.head().name, turn.inventory.path(version.id.resource));
    Err(format!(
        "the server of {path} is {was}, and provider {} now points at {now}. Point it back or, if the server itself \
         has moved, confirm that with `sinter resolve {stack} {path} --server-moved`",
        version.resource_type.provider
    ))
}

/// Before a request is accepted.
pub fn check_all(turn: &Turn) -> Result<(), String> {
    check_where(turn, |_| true)
}

/// Before each call of an operation, as a provider can come to point elsewhere in a run, or by a restart.
pub fn check(turn: &mut Turn, resource_type: &ResourceType) -> Result<(), String> {
    let provider = &resource_type.provider;
    let Some(now) = turn.catalog.describe(resource_type).ok().and_then(|info| info.server.get()) else {
        return Ok(());
    };
    if let Some((_, verdict)) = turn.notebook.servers.get(provider).filter(|(checked, _)| *checked == now) {
        return verdict.clone();
    }
    let verdict = check_where(turn, |version| version.resource_type.provider == *provider);
    turn.notebook.servers.insert(provider.clone(), (now, verdict.clone()));
    verdict
}

/// A record that names no server is taken to be on the one that its provider points at when that is first seen.
pub fn record_missing(turn: &mut Turn) {
    let found =
        located(turn, |version| version.server.is_none()).filter_map(|(it, now)| Some((it.id, now.get()?)));
    record(turn, found.collect());
}

/// The versions on the same server as the resource at `path`, each with the other that its provider points at.
pub fn moved_with(turn: &Turn, path: &str) -> Vec<(VersionId, Arc<Server>)> {
    let strays =
        located(turn, |version| version.server.is_some()).filter(|(it, now)| it.strays(now).is_some());
    let strays: Vec<_> = strays.collect();
    let named: Vec<_> =
        strays.iter().filter(|(it, _)| *turn.inventory.path(it.id.resource) == *path).collect();
    let is_beside = |version: &Version, other: &Version| {
        version.resource_type.provider == other.resource_type.provider
            && version
                .server
                .as_ref()
                .zip(other.server.as_ref())
                .is_some_and(|(one, other)| !one.differs_from(other))
    };
    let moved = strays.iter().filter(|(version, _)| named.iter().any(|(other, _)| is_beside(version, other)));
    moved.filter_map(|(version, now)| Some((version.id, now.get()?))).collect()
}

pub fn record(turn: &mut Turn, servers: Vec<(VersionId, Arc<Server>)>) {
    servers.into_iter().for_each(|(id, server)| turn.inventory.record_server(id, server));
}
