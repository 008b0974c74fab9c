//! What it takes to bring one resource to its desired state. This is the only code that decides that.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_model::Value;
use sinter_model::id::VersionId;
use sinter_model::provider::{self, Opaque, Proposal, State, Verb};

use crate::plan::guard::{Blocked, Mismatch};
use crate::plan::properties::{equivalent, forcing, ignoring, may_become};
use crate::plan::resolve::ResolvedResource;
use crate::record::identity::Identity;
use crate::record::operation::Operation;
use crate::record::resource::{Resource, Version};

/// What has been found out, beyond the records. `None` in an answer's place means that there is none to be had.
#[derive(Default)]
pub(crate) struct Facts {
    /// What `plan` said of changing each version or, under `None`, of making an object.
    pub proposals: Vec<(Option<VersionId>, Option<Proposal>)>,
    pub reading: Option<Reading>,
    /// Versions that are known to be of no use, as when their update answered that they need replacement.
    pub refused: BTreeSet<VersionId>,
    /// The step is foreseen, not taken, so no undecided create can be settled. Each is taken to have made nothing.
    pub ahead: bool,
}

pub(crate) enum Reading {
    Found(State),
    Missing,
    NotYet,
}

impl Reading {
    pub fn looked_up(attributes: Value) -> Self {
        Self::Found(bare_state(Arc::default(), attributes))
    }
}

/// What the caller must get from the provider before it asks again.
pub(crate) enum Need {
    Plan {
        old: Option<VersionId>,
        properties: Value,
    },
    Read,
    LookUp,
    /// The version, in the form that the configured build understands.
    Upgrade(VersionId),
    /// Whether this undecided create made an object.
    Settle(VersionId),
}

pub(crate) enum Step {
    Keep {
        version: VersionId,
        properties: Value,
    },
    /// `claims` is an identity that it may not have yet. Whatever else has that must go first.
    Update {
        version: VersionId,
        properties: Value,
        claims: Option<Identity>,
    },
    /// Carries on the operation that is parked on this version.
    Resume(VersionId),
    Create(Creation),
    /// Records the object of an `external_id` or a look-up, in the version that stands for it if there is one.
    Read {
        version: Option<VersionId>,
        state: Option<State>,
    },
    Blocked(Blocked),
}

/// A new object, which replaces the current one if there is one.
pub(crate) struct Creation {
    pub properties: Value,
    /// Whatever has this identity must go first.
    pub claims: Option<Identity>,
    /// Those of the resource's own versions that go first in any case.
    pub delete_first: Vec<VersionId>,
    /// It becomes the new version, and so keeps what waits in its child stack.
    pub placeholder: Option<VersionId>,
    /// The properties that force the replacement.
    pub forcing: Vec<String>,
}

impl Step {
    /// The existing version that the resource goes on with.
    pub fn version(&self) -> Option<VersionId> {
        match self {
            Self::Keep { version, .. } | Self::Update { version, .. } | Self::Resume(version) => {
                Some(*version)
            }
            Self::Read { version, .. } => *version,
            Self::Create(creation) => creation.placeholder,
            Self::Blocked(_) => None,
        }
    }

    /// The current version, if the resource leaves it behind.
    pub fn replaces(&self, existing: Option<&Resource>) -> Option<VersionId> {
        existing?
            .current
            .filter(|current| !matches!(self, Self::Blocked(_)) && Some(*current) != self.version())
    }
}

impl Facts {
    pub fn proposal(&self, old: Option<VersionId>) -> Option<&Proposal> {
        self.proposals.iter().find(|(of, _)| *of == old)?.1.as_ref()
    }

    pub fn require(&self, old: Option<VersionId>, properties: &Value) -> Result<Option<&Proposal>, Need> {
        let asked = self.proposals.iter().find(|(of, _)| *of == old);
        asked
            .map(|(_, proposal)| proposal.as_ref())
            .ok_or_else(|| Need::Plan { old, properties: properties.clone() })
    }
}

pub(crate) fn decide(
    wanted: &ResolvedResource,
    existing: Option<&Resource>,
    facts: &Facts,
) -> Result<Step, Need> {
    if wanted.external_id.is_some() {
        return read(wanted, existing, facts);
    } else if wanted.looks_up {
        return look_up(existing, facts);
    }
    let Some(row) = existing else { return create(wanted, None, facts, false, Vec::new()) };
    let settled =
        |id| upsert_in_doubt(row, id).filter(|_| !facts.ahead).map_or(Ok(()), |it| Err(Need::Settle(it)));

    let mut parked = row.versions.iter().filter_map(|version| version.parked.as_deref());
    if let Some(parked) = parked.find(|it| !it.needs_person && is_served_by(wanted, &it.operation, row)) {
        return settled(parked.operation.version).map(|()| Step::Resume(parked.operation.version));
    }

    let (mut delete_first, mut forced_by) = (wanted.delete_first, None);
    let mut candidates = candidates(wanted, row);
    if facts.ahead && candidates.first().is_some_and(|first| may_be_outdone(wanted, row, first.id, facts)) {
        // Nothing is known of the object that it ends up with, which is what a replacement says.
        candidates.clear();
    }
    for version in candidates {
        settled(version.id)?;
        if facts.refused.contains(&version.id) {
            continue;
        }
        if let Some(mismatch) = Mismatch::of(&wanted.info, version) {
            return Ok(Step::Blocked(Blocked::Mismatch(mismatch)));
        }
        if version.state_version < wanted.info.state_version {
            return Err(Need::Upgrade(version.id));
        }
        let properties = wanted.properties_for(version);
        match change(wanted, version, &properties, facts)? {
            // Ahead of a run, an undecided create may yet turn out to have overwritten the object.
            provider::Step::Keep if upsert_in_doubt(row, version.id).is_none() => {
                return Ok(Step::Keep { version: version.id, properties });
            }
            provider::Step::Keep | provider::Step::Update => {
                let is_new =
                    |identity: &Identity| Some(*identity) != version.identity || !version.aliases.is_empty();
                let claims = wanted.identity(&properties).filter(is_new);
                return Ok(Step::Update { version: version.id, properties, claims });
            }
            replacement => delete_first |= replacement == provider::Step::ReplaceDeleteFirst,
        }
        forced_by.get_or_insert_with(|| match facts.proposal(Some(version.id)) {
            Some(proposal) if !proposal.because.is_empty() => proposal.because.clone(),
            _ => forcing(&wanted.info, &version.properties, &properties),
        });
    }
    create(wanted, Some(row), facts, delete_first, forced_by.unwrap_or_default())
}

/// The versions that could become what is wanted, best first: one that already is, then the current one, then
/// the newest. The first that needs no replacement is used, which is how a rollback reuses old objects.
fn candidates<'a>(wanted: &ResolvedResource, row: &'a Resource) -> Vec<&'a Version> {
    let usable = |version: &&Version| {
        version.resource_type == wanted.resource_type
            && version.state.is_some()
            && version.external.is_none()
            && !version.force_replace
            && row.may_switch_to(version.id)
    };
    let mut found: Vec<_> = row.versions.iter().rev().filter(usable).collect();
    found.sort_by_key(|version| {
        let matches = version.unfinished.is_none() && version.properties.same_data(&wanted.properties);
        (!matches, row.current != Some(version.id))
    });
    found
}

/// Whether, once all is known, another version may turn out to be just what is wanted, and be used instead.
fn may_be_outdone(wanted: &ResolvedResource, row: &Resource, first: VersionId, facts: &Facts) -> bool {
    let may_fit = |other: &Version| {
        let finished = Some(&other.properties).filter(|_| other.unfinished.is_none());
        other.id != first
            && !facts.refused.contains(&other.id)
            && other.resource_type == wanted.resource_type
            && row.may_switch_to(other.id)
            && other
                .parked_properties()
                .or(finished)
                .is_some_and(|known| may_become(&wanted.properties_for(other), known))
    };
    row.versions.iter().any(may_fit) && wanted.properties.has_unknown()
}

/// What one version needs. The provider's `plan` says so where there is one, and else the schemas do.
fn change(
    wanted: &ResolvedResource,
    old: &Version,
    properties: &Value,
    facts: &Facts,
) -> Result<provider::Step, Need> {
    use provider::Step::{Keep, ReplaceCreateFirst, Update};
    let same = equivalent(&wanted.info, "", &old.properties, properties);
    // Its files may have changed, and a failure alone never replaces it.
    if old.child.is_some() && same {
        return Ok(Update);
    } else if wanted.info.keeps_unchanged && old.unfinished.is_none() && old.properties.same_data(properties)
    {
        return Ok(Keep);
    }
    let proposal = if wanted.info.plans { facts.require(Some(old.id), properties)? } else { None };
    let broken = old.child.is_none() && matches!(old.unfinished, Some(Verb::Create | Verb::Delete));
    Ok(match proposal.map(|proposal| proposal.step) {
        Some(Keep) if old.child.is_some() => Update,
        Some(provider::Step::Create) => ReplaceCreateFirst,
        Some(proposed) => proposed,
        None if broken => ReplaceCreateFirst,
        None if same && old.unfinished.is_none() => Keep,
        None if forcing(&wanted.info, &old.properties, properties).is_empty() => Update,
        None => ReplaceCreateFirst,
    })
}

fn create(
    wanted: &ResolvedResource,
    row: Option<&Resource>,
    facts: &Facts,
    delete_first: bool,
    forcing: Vec<String>,
) -> Result<Step, Need> {
    let versions = row.map(|row| &row.versions[..]).unwrap_or_default();
    if let Some(undecided) = versions.iter().find(|version| version.is_undecided() && !facts.ahead) {
        return Err(Need::Settle(undecided.id));
    }
    let current = row.and_then(Resource::current_version);
    let properties = match (current, row.and_then(|row| row.bequest.as_deref())) {
        (Some(old), _) => wanted.properties_for(old),
        (None, Some(old)) if old.resource_type == wanted.resource_type => {
            ignoring(&wanted.properties, &old.properties, &wanted.ignored)
        }
        (None, _) => wanted.properties.clone(),
    };
    if wanted.info.plans {
        facts.require(None, &properties)?;
    }
    // A type that has no child stacks would never look after what a placeholder holds.
    let placeholder =
        versions.iter().find(|it| it.is_placeholder() && wanted.info.may_nest()).map(|it| it.id);
    let goes_first = |version: &&Version| {
        let half_deleted =
            current.is_some_and(|it| it.id == version.id) && version.unfinished == Some(Verb::Delete);
        match version.state {
            Some(_) => delete_first || half_deleted,
            None => delete_first && version.is_placeholder() && placeholder.is_none(),
        }
    };
    let delete_first = versions.iter().filter(goes_first).map(|version| version.id).collect();
    Ok(Step::Create(Creation {
        claims: wanted.identity(&properties),
        properties,
        delete_first,
        placeholder,
        forcing,
    }))
}

fn read(wanted: &ResolvedResource, existing: Option<&Resource>, facts: &Facts) -> Result<Step, Need> {
    let id = wanted.external_id.clone().unwrap_or_default();
    let state = match &facts.reading {
        // Others can still refer to it by its id.
        _ if !wanted.info.reads => Some(bare_state(id.clone(), Value::empty_map())),
        None => return Err(Need::Read),
        Some(Reading::Found(state)) => Some(state.clone()),
        Some(Reading::Missing) => return Ok(Step::Blocked(Blocked::NoSuchObject(id))),
        Some(Reading::NotYet) => None,
    };
    let is_same = |version: &&Version| {
        let has_id = |id: &str| version.state.as_ref().is_some_and(|known| *known.id == *id);
        version.resource_type == wanted.resource_type
            && state
                .as_ref()
                .map_or_else(|| has_id(&id) || version.external.as_ref() == Some(&id), |it| has_id(&it.id))
    };
    let version = existing.and_then(|row| row.versions.iter().find(is_same)).map(|version| version.id);
    Ok(Step::Read { version, state })
}

/// A look-up has one version, whatever it finds.
fn look_up(existing: Option<&Resource>, facts: &Facts) -> Result<Step, Need> {
    let state = match facts.reading.as_ref().ok_or(Need::LookUp)? {
        Reading::Found(state) => Some(state.clone()),
        Reading::Missing | Reading::NotYet => None,
    };
    let version = existing.and_then(|row| row.versions.iter().find(|version| version.looked_up));
    Ok(Step::Read { version: version.map(|version| version.id), state })
}

/// The state of an object that no provider has given one.
pub(crate) fn bare_state(id: Arc<str>, attributes: Value) -> State {
    State { id, reference: None, secret_id: false, attributes, private: Opaque::default() }
}

/// Whether an operation that an earlier traversal began works toward what is wanted. A replacement serves
/// nobody once the current version will do again, as after a rollback.
pub(crate) fn is_served_by(wanted: &ResolvedResource, operation: &Operation, row: &Resource) -> bool {
    let Some(version) = row.version(operation.version) else { return false };
    let will_do = |current: &Version| {
        current.id != version.id
            && current.resource_type == wanted.resource_type
            && current.unfinished.is_none()
            && !current.force_replace
            && current.external.is_none()
            && current.properties.same_data(&wanted.properties_for(current))
    };
    matches!(operation.verb, Verb::Create | Verb::Update)
        && wanted.external_id.is_none()
        && !wanted.looks_up
        && version.resource_type == wanted.resource_type
        && !version.force_replace
        && row.may_switch_to(version.id)
        && !row.current_version().is_some_and(will_do)
        && operation.properties == wanted.properties_for(version)
}

/// An undecided create that could turn out to be an upsert of this version's object, and can be settled.
pub(crate) fn upsert_in_doubt(row: &Resource, id: VersionId) -> Option<VersionId> {
    let resource_type = &row.version(id)?.resource_type;
    let may_be_it = |other: &&Version| {
        other.id != id
            && other.is_undecided()
            && !other.needs_person()
            && other.resource_type == *resource_type
    };
    row.versions.iter().find(may_be_it).map(|other| other.id)
}
