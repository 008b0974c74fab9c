//! The reasons not to go on, most of which keep an object from being lost. A plan reports them ahead, and the
//! run enforces them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use sinter_model::Value;
use sinter_model::catalog::{Catalog, TypeInfo};
use sinter_model::id::{ResourceId, StackId, VersionId};

use crate::record::operation::Policy;
use crate::record::resource::{Resource, Version};
use crate::record::run::Limit;
use crate::state::inventory::Inventory;
use crate::state::moves;
use crate::state::run::RunState;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Blocked {
    #[error("it is protected, and cannot be {0}. First run once without `protect: true`")]
    Protected(Loss),
    #[error("it would be {0}, which --no-destroy forbids")]
    Forbidden(Loss),
    #[error("it is, holds or is used by a resource that this run leaves out")]
    Unselected,
    #[error("it needs `{0}`, which this run leaves out")]
    NeedsUnselected(Arc<str>),
    #[error("it has been imported, and would be replaced in the same run. A new preview shows why")]
    JustImported,
    #[error(
        "`{from}` was moved to `{to}`, which the template does not have. Move it on from there, or drop the entry of \
         `moved` to delete it"
    )]
    Mismoved { from: Arc<str>, to: Arc<str> },
    #[error("it would be {0}, which the approved preview did not show. A new preview shows it")]
    NotApproved(Loss),
    #[error(
        "its update turned out to need a replacement, which the approved preview did not show: {reason}. To \
         replace it, add `--replace {path}`"
    )]
    ReplacementNotApproved { path: Arc<str>, reason: String },
    #[error("it is, holds or is used by an imported object, which a rollback or a repair leaves alone")]
    Imported,
    #[error("{0} is already an object of this identity")]
    IdentityTaken(Arc<str>),
    #[error("no object has the external_id `{0}`")]
    NoSuchObject(Arc<str>),
    #[error(
        "cannot move `{from}` to `{to}`, which has an object already. Remove `{to}` in a run of its own, or drop \
         the entry of `moved` to delete `{from}`"
    )]
    Unmoved { from: Arc<str>, to: Arc<str> },
    #[error(transparent)]
    Mismatch(Mismatch),
}

/// How an object would be lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loss {
    Deleted,
    Replaced,
    DeletedFirst,
}

impl fmt::Display for Loss {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Deleted => "deleted",
            Self::Replaced => "replaced",
            Self::DeletedFirst => "deleted first",
        })
    }
}

/// Why the configured provider cannot be trusted with a version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Mismatch {
    #[error(
        "{reason}. Put provider `{provider}` back as it was, or drop the records with `sinter resolve --forget`"
    )]
    Unusable { provider: Arc<str>, reason: String },
    #[error(
        "it was made by the provider {made_by:?}, and [providers.{provider}] now points at {now:?}: point it back, \
         or drop the record with `sinter resolve --forget`"
    )]
    OtherProvider { provider: Arc<str>, made_by: Arc<str>, now: Arc<str> },
    #[error(
        "its server is {was}, and provider {provider} now points at {now}. Point it back or, if the server itself \
         has moved, confirm that with `sinter resolve STACK RESOURCE --server-moved`"
    )]
    OtherServer { provider: Arc<str>, was: String, now: String },
    #[error(
        "its state has version {stored}, and this build of provider {provider} knows only {known}: use a newer build"
    )]
    OlderBuild { provider: Arc<str>, stored: u32, known: u32 },
}

impl Mismatch {
    pub fn of(info: &TypeInfo, version: &Version) -> Option<Self> {
        let (provider, now) = (&version.resource_type.provider, &info.provider.manifest_name);
        if version.manifest_name != *now {
            Some(Self::OtherProvider {
                provider: provider.clone(),
                made_by: version.manifest_name.clone(),
                now: now.clone(),
            })
        } else if let Some([was, now]) = version.strays(&info.server) {
            Some(Self::OtherServer { provider: provider.clone(), was, now })
        } else if version.state_version > info.state_version {
            Some(Self::OlderBuild {
                provider: provider.clone(),
                stored: version.state_version,
                known: info.state_version,
            })
        } else {
            None
        }
    }
}

/// Whether no delete can reach the version, as it or a stack that holds it is retained.
pub(crate) fn is_retained(inventory: &Inventory, id: VersionId) -> bool {
    inventory.with_owners(id).filter_map(|id| inventory.version(id)).any(Version::outlives_its_record)
}

/// The paths whose objects may have to be changed or deleted, and lack the provider that made them. A request
/// that finds any, as when the config was forgotten, must not go on with the rest.
pub(crate) fn unmanageable(
    inventory: &Inventory,
    catalog: &dyn Catalog,
) -> BTreeMap<Mismatch, Vec<Arc<str>>> {
    let (mut infos, mut found) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for version in inventory.versions().filter(|version| !version.is_placeholder()) {
        let resource_type = &version.resource_type;
        let mismatch = match infos.entry(resource_type).or_insert_with(|| catalog.describe(resource_type)) {
            Ok(info) => Mismatch::of(info, version),
            Err(why) => {
                Some(Mismatch::Unusable { provider: resource_type.provider.clone(), reason: why.to_string() })
            }
        };
        if let Some(mismatch) = mismatch.filter(|_| !is_retained(inventory, version.id)) {
            found.entry(mismatch).or_default().push(inventory.path(version.id.resource));
        }
    }
    found.values_mut().for_each(Vec::dedup);
    found
}

/// These resources and all that are deleted with them, each parent before its members.
pub(crate) fn with_members<'a>(
    inventory: &'a Inventory,
    rows: impl Iterator<Item = &'a Resource>,
) -> Vec<&'a Resource> {
    let (mut found, mut unvisited) = (Vec::new(), rows.collect::<Vec<_>>());
    unvisited.reverse();
    while let Some(row) = unvisited.pop() {
        found.push(row);
        let children = row.versions.iter().filter(|it| !it.outlives_its_record()).filter_map(|it| it.child);
        let members: Vec<_> = children.flat_map(|child| inventory.resources_of(child)).collect();
        unvisited.extend(members.into_iter().rev());
    }
    found
}

pub(crate) fn is_protected(row: &Resource) -> bool {
    row.current_version().is_some_and(Version::is_protected)
}

/// A member gets its stack's protection when it converges. One that has not since, as when an older release made
/// it, is protected by this.
pub(crate) fn is_sheltered(inventory: &Inventory, row: &Resource) -> bool {
    let Some(version) = row.current_version().filter(|it| row.wanted && it.is_whole()) else { return false };
    inventory.with_owners(version.id).filter_map(|id| inventory.version(id)).any(Version::is_protected)
}

/// Why an object must not be replaced yet: the resource asks for a guard that the object has not been given.
pub(crate) fn unstored_policy(wanted: Policy, old: &Version) -> Option<&'static str> {
    if !old.is_whole() {
        None
    } else if wanted.protect && !old.is_protected() {
        Some(
            "this would replace it before its `protect` is stored. Make the one change in one run, and the other in \
             the next",
        )
    } else if wanted.retain && !old.policy.retain {
        Some(
            "this would replace it, and delete its object before `deletion_policy: retain` is stored. Make the one \
             change in one run, and the other in the next",
        )
    } else {
        None
    }
}

/// Refuses what `--no-destroy` forbids. A record may go if its object stays.
pub(crate) fn check_destruction(inventory: &Inventory, run: &RunState, id: VersionId) -> Result<(), Blocked> {
    let Some(row) = inventory.resource(id.resource).filter(|row| run.forbids_destroying(row.id)) else {
        return Ok(());
    };
    let is_replaced = row.keeps(id);
    let is_lost = |it: &Version| it.is_managed() && (is_replaced || !it.policy.retain);
    match row.version(id).is_some_and(is_lost) {
        true => Err(Blocked::Forbidden(if is_replaced { Loss::Replaced } else { Loss::Deleted })),
        false => Ok(()),
    }
}

/// Refuses to lose an object that is protected, or whose loss goes beyond what a person approved.
pub(crate) fn check_loss(
    inventory: &Inventory,
    limit: Option<&Limit>,
    id: VersionId,
    loss: Loss,
) -> Result<(), Blocked> {
    let Some((row, version)) = inventory.resource(id.resource).zip(inventory.version(id)) else {
        return Ok(());
    };
    if row.current == Some(id) && version.is_protected() {
        return Err(Blocked::Protected(loss));
    }
    let Some(limit) = limit.filter(|_| version.state.is_some() && !version.outlives_its_record()) else {
        return Ok(());
    };
    let path = inventory.path(id.resource);
    let allowed =
        if loss == Loss::DeletedFirst { limit.may_delete_first(&path) } else { limit.may_destroy(&path) };
    if allowed { Ok(()) } else { Err(Blocked::NotApproved(loss)) }
}

/// Why `--replace` cannot be given a path.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Irreplaceable {
    #[error("there is no resource `{0}` to replace")]
    NoSuchResource(Arc<str>),
    #[error("{0} has an external_id, so sinter cannot replace it")]
    External(Arc<str>),
    #[error("{0} is a look-up, so there is nothing to replace")]
    LookUp(Arc<str>),
}

pub(crate) fn replaceable(inventory: &Inventory, path: &Arc<str>) -> Result<ResourceId, Irreplaceable> {
    let row =
        inventory.find(StackId::ROOT, path).ok_or_else(|| Irreplaceable::NoSuchResource(path.clone()))?;
    match row.current_version() {
        Some(Version { looked_up: true, .. }) => Err(Irreplaceable::LookUp(path.clone())),
        Some(Version { external: Some(_), .. }) => Err(Irreplaceable::External(path.clone())),
        _ => Ok(row.id),
    }
}

/// The immutable parameters whose values differ from those that the stack has converged with.
pub(crate) fn changed_immutables(inventory: &Inventory, stack: StackId, new: &Value) -> Vec<Arc<str>> {
    let (Some(row), Value::Map(new)) = (inventory.stack(stack), new) else { return Vec::new() };
    let changed = |name: &str, value: &Value| {
        !value.has_unknown() && row.immutable.get(name).is_some_and(|old| !old.same_data(value))
    };
    new.iter().filter(|(name, value)| changed(name, value)).map(|(name, _)| name.clone()).collect()
}

/// Once the moves are made: the sources of an entry of `moved` that could not be, since both its paths have an
/// object. They must not be deleted instead.
pub(crate) fn unmoved<'a>(
    inventory: &'a Inventory,
    stack: StackId,
    from: &str,
    to: &str,
) -> Vec<&'a Resource> {
    let own = inventory.find(stack, from).filter(|row| !row.versions.iter().all(Version::is_placeholder));
    let is_taken = moves::occupants(inventory, stack, to).next().is_some();
    let sources = own.into_iter().chain(moves::members_to_move(inventory, stack, from, to));
    sources.filter(|_| is_taken).collect()
}
