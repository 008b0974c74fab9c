//! What a decided step means: for the person who reads the plan, and for the resources that come after it.

use std::collections::hash_map::Entry;

use sinter_model::id::VersionId;
use sinter_model::provider::{Proposal, Verb};
use sinter_model::{Diagnostic, Value};
use sinter_template::{Part, Resolved};

use crate::plan::decide::Step;
use crate::plan::guard::{self, Blocked};
use crate::plan::properties::equivalent;
use crate::plan::steps::PlannedStep;
use crate::plan::walk::level::{Foreseen, Level};
use crate::plan::walk::questions::Case;
use crate::plan::walk::{cascade, policies, removal};
use crate::plan::{delete_first, difference, predict};
use crate::record::report::{Change, Detail};
use crate::record::resource::{Resource, Version};

/// The properties that the object has after the step.
pub(crate) fn properties_after(case: &Case, step: &Step) -> Value {
    match step {
        Step::Keep { properties, .. } | Step::Update { properties, .. } => properties.clone(),
        Step::Create(creation) => creation.properties.clone(),
        Step::Resume(id) => {
            case.version(Some(*id)).map(|it| case.wanted.properties_for(&it)).unwrap_or_default()
        }
        Step::Read { .. } | Step::Blocked(_) => case.wanted.properties.clone(),
    }
}

/// The version whose child stack the resource goes on with.
pub(crate) fn holder_of_child(case: &Case, step: &Step) -> Option<VersionId> {
    let chosen = step.version()?;
    let is_changed = matches!(step, Step::Update { .. } | Step::Resume(_)) && case.wanted.info.may_nest();
    case.walk.inventory.borrow().placeholder_for(chosen).filter(|_| is_changed).or(Some(chosen))
}

/// Fills in the change, its reasons, and what is known of the object afterwards.
pub(crate) fn describe(
    case: &Case,
    step: &Step,
    proposal: Option<&Proposal>,
    level: &Level,
    found: &mut Foreseen,
) {
    let (wanted, properties, inventory) =
        (&case.wanted, properties_after(case, step), case.walk.inventory.borrow());
    let row = case.resource.and_then(|id| inventory.resource(id));
    let current = row.and_then(Resource::current_version).filter(|version| version.state.is_some());
    let chosen =
        step.version().and_then(|id| inventory.version(id)).filter(|version| version.state.is_some());
    let replaced = current.filter(|_| step.replaces(row).is_some());
    if let Some(state) =
        chosen.and_then(|version| version.state.as_ref()).filter(|_| matches!(step, Step::Keep { .. }))
    {
        case.hold_answer(state.weight());
    }
    let planned = &mut found.step;
    if let Some(kept) = chosen.filter(|version| version.properties == planned.properties) {
        // A large plan then holds no second copy.
        planned.properties = kept.properties.clone();
    }
    planned.policy = policies::wanted(case);
    planned.change = match (step, chosen) {
        (Step::Blocked(blocked), _) => return refuse(case, blocked, current),
        _ if replaced.is_some() => Change::Replaced,
        _ if wanted.looks_up => Change::Kept,
        (_, None) => Change::Created,
        (Step::Keep { .. } | Step::Read { .. }, _) => Change::Kept,
        (_, Some(version)) if version.unfinished == Some(Verb::Create) => Change::Created,
        // It is visited, and is kept unless something inside changes.
        (_, Some(Version { child: Some(_), unfinished: None, properties: old, .. }))
            if equivalent(&wanted.info, "", old, &properties) =>
        {
            Change::Kept
        }
        _ => Change::Updated,
    };

    if let Step::Read { state, .. } = step {
        describe_external(replaced, chosen, planned);
        if !wanted.info.reads && !wanted.looks_up {
            planned.remarks.push("its provider cannot read, so nothing is known of it but its id".into());
        }
        planned.tentative = wanted.looks_up && state.is_none();
        if planned.tentative {
            planned.note("what it finds is known only later");
        } else if let Some(state) = state.as_ref().or(chosen.and_then(|version| version.state.as_ref())) {
            (found.resolved, found.partial) = (predict::unchanged(wanted, state, &properties), false);
        }
    } else {
        if planned.change != Change::Kept {
            let old = current.map_or_else(Value::empty_map, |version| version.properties.clone());
            let forcing = if let Step::Create(creation) = step { &creation.forcing[..] } else { &[] };
            planned.differences = difference::between(&wanted.info, &old, &properties, forcing);
            case.hold_answer(difference::weight(&planned.differences));
            planned.notes.extend(current.and_then(|current| reason(case, current)));
        }
        if let Some(current) = current.filter(|_| replaced.is_none()) {
            policies::note_changes(case, current, planned);
        }
        policies::review_replacement(case, &inventory, replaced, &properties, planned);
        let untouched = matches!(step, Step::Keep { .. }) || planned.change == Change::Kept;
        (found.resolved, found.partial) =
            match chosen.and_then(|version| version.state.as_ref()).filter(|_| untouched) {
                Some(state) => (predict::unchanged(wanted, state, &properties), false),
                None => (
                    predict::changed(wanted, chosen, &properties, proposal),
                    wanted.info.attributes.is_none(),
                ),
            };
        claim_identity(case, &properties, planned);
    }

    let (claims, own) = match step {
        Step::Create(creation) => (creation.claims, &creation.delete_first[..]),
        Step::Update { claims, .. } => (*claims, &[][..]),
        _ => (None, &[][..]),
    };
    if case
        .site
        .frame
        .stored
        .is_some_and(|stack| delete_first::usurps(&inventory, stack, &wanted.name, claims))
    {
        (found.resolved, found.partial) = (Resolved::UNKNOWN, true);
    }
    if !case.site.frame.trial {
        let in_the_way = own.iter().copied().chain(delete_first::rivals(&inventory, claims, step.version()));
        for id in in_the_way {
            case.walk.fates.borrow_mut().in_the_way.push((planned.path.clone(), id));
            if Some(id.resource) == case.resource {
                cascade::expect(case.walk, id);
            }
        }
    }
    let staying = [step.version(), holder_of_child(case, step)];
    for version in row.iter().flat_map(|row| &row.versions) {
        removal::note_unfinished(version, matches!(step, Step::Resume(id) if *id == version.id), planned);
        if !staying.contains(&Some(version.id)) {
            if version.is_undecided() && current.is_none() {
                case.walk.fates.borrow_mut().in_doubt.push(version.id);
            }
            let members = removal::outgoing(case.walk, case.site.blueprint, version);
            if replaced.is_none_or(|replaced| replaced.id != version.id) && version.is_managed() {
                planned.cleans_up |= !version.outlives_its_record();
                planned.note(removal::CLEANED_UP);
            }
            found.outgoing.extend(members);
        }
    }
    if replaced
        .is_some_and(|it| it.is_protected() || row.is_some_and(|row| guard::is_sheltered(&inventory, row)))
    {
        check_protection(case, planned, level);
    }
}

/// It is only looked up, unless it takes the place of an object that is managed.
fn describe_external(replaced: Option<&Version>, chosen: Option<&Version>, planned: &mut PlannedStep) {
    if let Some(old) = replaced.filter(|old| old.is_managed()) {
        let fate = if old.outlives_its_record() { "retained" } else { "deleted" };
        return planned.note(format!("the object that it has now is {fate}, as `external_id` names another"));
    }
    planned.detail = Some(Detail::LookedUp);
    if chosen.is_some_and(Version::is_managed) {
        planned.note("its object is no longer managed: it is read, and never changed or deleted");
    } else if planned.change != Change::Kept {
        planned.note("it is external: it is read, and never changed or deleted");
    }
}

fn refuse(case: &Case, blocked: &Blocked, current: Option<&Version>) {
    // Providers are checked for the whole tree at once, but for what no delete can reach.
    let is_retained =
        current.is_some_and(|version| guard::is_retained(&case.walk.inventory.borrow(), version.id));
    if is_retained || !matches!(blocked, Blocked::Mismatch(_)) {
        case.walk.fault(&case.site, Part::Name, Diagnostic::new(blocked.to_string()));
    }
}

/// Why it changes, where the differences do not tell.
fn reason(case: &Case, current: &Version) -> Option<String> {
    if current.resource_type != case.wanted.resource_type {
        Some(format!("its type was {}", current.resource_type))
    } else if current.external.is_some() {
        Some(
            "its external object stays, and a new one is made. To manage that one, list it in `imports`"
                .into(),
        )
    } else if current.force_replace {
        Some("its replacement was asked for".into())
    } else {
        current.unfinished.as_ref().map(|verb| format!("its last {verb} did not finish"))
    }
}

fn claim_identity(case: &Case, properties: &Value, planned: &PlannedStep) {
    let Some(identity) = case.wanted.identity(properties).filter(|_| !case.site.frame.trial) else { return };
    match case.walk.fates.borrow_mut().identities.entry(identity) {
        Entry::Vacant(free) => _ = free.insert(planned.path.clone()),
        Entry::Occupied(taken) => {
            let pointers = &case.wanted.info.identity;
            let names: Vec<_> = pointers.iter().map(|pointer| pointer.trim_start_matches('/')).collect();
            let message = format!(
                "it would be the same object as `{}`: they have the same {}",
                taken.get(),
                names.join(" and ")
            );
            let first = pointers.first().map_or(Part::Name, |pointer| Part::Value(pointer));
            case.walk.fault(&case.site, first, Diagnostic::new(message));
        }
    }
}

fn check_protection(case: &Case, planned: &PlannedStep, level: &Level) {
    // What an update upstream leaves unknown may well stay the same. If not, the run stops there.
    let is_new = |name| matches!(level.resources.get(name), Some(Some(it)) if matches!(it.step.change, Change::Created | Change::Replaced));
    if !planned.may_stay() || case.site.definition.dependencies.iter().any(is_new) {
        let fault = Diagnostic::new("it is protected, and this would replace it");
        case.walk.fault(&case.site, Part::Name, fault.with_hint(removal::LIFT_PROTECTION));
    }
}
