//! Walks one stack in the order of its dependencies, with as many resources at once as is safe, and from each
//! resource down into the child stack that its provider proposes.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::task::Poll;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use sinter_model::id::StackId;
use sinter_model::provider::ChildStack;
use sinter_model::{Diagnostic, Diagnostics, Value};
use sinter_template::{Blueprint, Decision, Decisions, Definition, Examination, Part, Resolved};

use crate::plan::decide::{Facts, Step};
use crate::plan::steps::PlannedStep;
use crate::plan::walk::context::Walk;
use crate::plan::walk::frame::{Frame, Site};
use crate::plan::walk::level::{Foreseen, Level};
use crate::plan::walk::questions::Case;
use crate::plan::walk::schedule::Schedule;
use crate::plan::walk::{adoption, moving, narrowing, projection, removal, resource, tentative, validation};
use crate::plan::{predict, resolve, weight};
use crate::record::report::Change;
use crate::record::scope::ProviderScope;
use crate::record::selection::Extent;

/// How many resources are under way in the whole tree, beside the one that each stack always may have.
const EXTRA_AT_ONCE: usize = 256;

/// `None` if nothing can be made of the stack's template.
pub(crate) fn stack<'a>(walk: &'a Walk, mut frame: Frame<'a>) -> LocalBoxFuture<'a, Option<Level>> {
    Box::pin(async move {
        if let Some(fault) = frame.endlessness() {
            return walk.halt(&frame, fault);
        }
        let mut blueprint = expand(walk, &mut frame, Decisions::new(), 0)?;
        if let Some(stack) = frame.stored {
            moving::take_on(walk, &frame, stack, &blueprint);
        }
        if frame.parent.is_none() && walk.reads_imports {
            walk.fates.borrow_mut().imports = blueprint.imports.clone();
        }
        // The run decides each gate for itself, so it starts from the first blueprint.
        let (mut level, mut first) = (RefCell::<Level>::default(), None);
        loop {
            narrowing::close(walk, &frame, &blueprint);
            let typed = blueprint.resources.values().filter(|definition| definition.has_type());
            walk.load(typed.filter_map(|it| frame.scope.resolve(it).ok()).map(|it| it.provider)).await;
            let mut walked = std::mem::take(&mut level.get_mut().resources);
            let names = blueprint.resources.keys();
            level.get_mut().resources =
                names.map(|name| (name.clone(), walked.swap_remove(name).flatten())).collect();
            let mut decisions = resources_in_order(walk, &frame, &blueprint, &level).await;
            if walk.is_halted() {
                return None;
            } else if decisions.is_empty() {
                break;
            }
            decisions.extend(blueprint.decisions().clone());
            let next = expand(walk, &mut frame, decisions, blueprint.resources.len())?;
            first.get_or_insert(std::mem::replace(&mut blueprint, next));
        }
        let mut level = level.into_inner();
        // A stand-in has not waited for what its members would refer to.
        for (index, _) in blueprint.resources.values().enumerate().filter(|(_, it)| it.is_stand_in()) {
            validation::check_attributes(walk, &frame, &blueprint, Some(index), &level);
        }
        evaluate_outputs(walk, &frame, &blueprint, &mut level);
        narrowing::leave(walk, &frame, &blueprint, &mut level);
        level.deleted =
            frame.stored.map(|stack| removal::unwanted(walk, stack, Some(&blueprint))).unwrap_or_default();
        if frame.parent.is_none() {
            adoption::check_all_met(walk, &blueprint);
        }
        // Equal secrets may differ in what they were joined from, so a child with any is expanded anew.
        let parameters = &frame.instance.parameters;
        if !(frame.trial || parameters.has_unknown() || (frame.parent.is_some() && parameters.has_secret())) {
            walk.cache.borrow_mut().keep_blueprint(frame.path, frame.instance, first.unwrap_or(blueprint));
        }
        Some(level)
    })
}

pub(crate) fn evaluate_outputs(walk: &Walk, frame: &Frame, blueprint: &Blueprint, level: &mut Level) {
    validation::check_attributes(walk, frame, blueprint, None, level);
    level.outputs = blueprint.outputs(level);
    if let Some(fault) =
        level.outputs.iter().find_map(|(_, it)| it.as_ref().err().filter(|it| it.is_about_size()))
    {
        walk.halt::<()>(frame, fault.clone());
    } else if let Err(overrun) = walk.share.hold(weight::of_outputs(&level.outputs)) {
        walk.halt::<()>(frame, blueprint.place_in_file(overrun.into()));
    }
}

/// `counted` of its resources have been counted before.
fn expand(walk: &Walk, frame: &mut Frame, decisions: Decisions, counted: usize) -> Option<Blueprint> {
    let report = |faults: Diagnostics| {
        for fault in faults {
            match fault.is_about_size() {
                true => _ = walk.halt::<()>(frame, fault),
                false => walk.fault_in(frame, fault),
            }
        }
    };
    let Examination { blueprint, faults, arguments } =
        frame.library.examine(&frame.instance, decisions, &walk.budget).map_err(report).ok()?;
    report(faults);
    arguments.into_iter().for_each(|fault| walk.findings.borrow_mut().argument(frame, fault));
    walk.count(frame, blueprint.resources.len().saturating_sub(counted))?;
    Some(blueprint)
}

/// Walks what has not been walked. It stops at each gate that can be decided, and gives those decisions.
async fn resources_in_order(
    walk: &Walk,
    frame: &Frame<'_>,
    blueprint: &Blueprint,
    level: &RefCell<Level>,
) -> Decisions {
    let nests = |index: &usize| {
        let definition = &blueprint.resources[*index];
        let is_due = !definition.looks_up() && level.borrow().resources[*index].is_none();
        is_due
            && frame
                .scope
                .resolve(definition)
                .is_ok_and(|it| walk.describe(&it).is_ok_and(|info| info.may_nest()))
    };
    let parents: Vec<_> = (0..blueprint.resources.len()).filter(nests).collect();
    let peers = projection::peers(blueprint, &parents);
    let mut schedule = Schedule::new(blueprint);
    // The first child stack goes alone, depth first, so that a vast tree is found out early.
    let mut alone = parents.len() > 1;

    let is_read = readable(frame, blueprint);
    let record = |index: usize, found: Option<Foreseen>| {
        let forget = |found| Foreseen { resolved: Resolved::UNKNOWN, ..found };
        level.borrow_mut().resources[index] = if is_read[index] { found } else { found.map(forget) };
    };

    let mut under_way = FuturesUnordered::new();
    let (mut borrowed, mut decisions) = (0, Decisions::new());
    loop {
        while !walk.is_halted() && (under_way.is_empty() || (!alone && walk.extra.get() < EXTRA_AT_ONCE)) {
            let Some(index) = schedule.ready.pop_front() else { break };
            let Some(site) = frame.site(blueprint, index, peers.get(&index).copied().unwrap_or(1)) else {
                continue;
            };
            match pass_gate(walk, &site, &level.borrow()) {
                Passage::Plan => {}
                Passage::Skip => {
                    schedule.done(index);
                    continue;
                }
                Passage::Decided(decision) => {
                    decisions.insert(site.name.clone(), decision);
                    continue;
                }
            }
            let mut planning = Box::pin(plan_resource(walk, site, level));
            // Most resources need no call, and are done at the first poll.
            match std::future::poll_fn(|context| Poll::Ready(planning.poll_unpin(context))).await {
                Poll::Ready(found) => {
                    record(index, found);
                    schedule.done(index);
                }
                Poll::Pending => {
                    borrowed += usize::from(!under_way.is_empty());
                    walk.extra.set(walk.extra.get() + usize::from(!under_way.is_empty()));
                    under_way.push(planning.map(move |found| (index, found)));
                }
            }
        }
        if walk.is_halted() {
            // The calls that are out are dropped, and their answers with them.
            walk.extra.set(walk.extra.get() - borrowed);
            break;
        }
        let Some((index, found)) = under_way.next().await else { break };
        if borrowed > 0 {
            borrowed -= 1;
            walk.extra.set(walk.extra.get() - 1);
        }
        alone &= parents.binary_search(&index).is_err();
        record(index, found);
        schedule.done(index);
    }
    decisions
}

/// For each resource, whether anything may read its attributes. A large plan holds no others.
fn readable(frame: &Frame, blueprint: &Blueprint) -> Vec<bool> {
    // A parent may read any, and so may what a gate is yet to bring in.
    let is_open = frame.parent.is_some() || blueprint.resources.values().any(|it| it.tentative);
    let mut is_read = vec![is_open; blueprint.resources.len()];
    let references = blueprint.resources.values().flat_map(Definition::references);
    references.chain(blueprint.output_references().flatten()).for_each(|index| is_read[index] = true);
    is_read
}

enum Passage {
    Plan,
    /// It has been walked, is left out, or its fault has been reported.
    Skip,
    /// What depends on it waits for the next blueprint.
    Decided(Decision),
}

fn pass_gate(walk: &Walk, site: &Site, level: &Level) -> Passage {
    if level.resources[site.index].is_some() || walk.extent(site.frame, site.name) == Extent::Nothing {
        return Passage::Skip;
    } else if !site.definition.is_gate {
        return Passage::Plan;
    }
    match site.blueprint.decide(site.name, level) {
        Ok(decision) => decision.map_or(Passage::Plan, Passage::Decided),
        Err(fault) if fault.is_about_size() => walk.halt(site.frame, fault).unwrap_or(Passage::Skip),
        Err(fault) => {
            walk.fault_in(site.frame, fault);
            Passage::Skip
        }
    }
}

/// `None` if not even its type is known.
pub(crate) async fn plan_resource(walk: &Walk, site: Site<'_>, level: &RefCell<Level>) -> Option<Foreseen> {
    validation::check_attributes(walk, site.frame, site.blueprint, Some(site.index), &level.borrow());
    let import = adoption::take_entry(walk, &site);
    let (resource_type, info) = validation::type_of(walk, &site)?;
    let mut planned =
        PlannedStep::new(site.path(), site.name.clone(), resource_type.clone(), Change::Created);
    planned.resource =
        site.frame.stored.and_then(|stack| Some(walk.inventory.borrow().named(stack, site.name)?.id));
    if let Some(id) = planned.resource {
        removal::note_move(walk.fates.borrow().moved.get(&id), &mut planned);
    }
    let looks_up = site.definition.looks_up();
    planned.hides_child = info.may_nest() && site.definition.external_id.is_none() && !looks_up;
    let mut found = Foreseen::vague(planned, info.clone(), looks_up);
    if site.definition.tentative {
        tentative::describe(walk, &site, &level.borrow(), &mut found);
        narrowing::check_entered(walk, &site, &found.step);
        return Some(found);
    }
    let provisional_name = if info.plans || info.reads { walk.provisional_name() } else { Arc::default() };
    let Some(wanted) = validation::resolve(walk, site, (resource_type, info), &level.borrow()) else {
        return Some(found);
    };
    found.step.properties = wanted.properties.clone();
    let awaits_change = site.frame.parent.is_some_and(|parent| parent.awaits_change)
        || !site.definition.dependencies.iter().all(|name| level.borrow().is_settled(name));
    let site = Site { concealed: wanted.properties.has_secret(), awaits_change, ..site };
    let mut case =
        Case { walk, site, wanted, resource: found.step.resource, provisional_name, answered: Cell::new(0) };
    moving::claim(&case);
    let adopted = match import {
        Some(id) => Box::pin(adoption::adopt(&case, id)).await,
        None => Ok(None),
    };
    let Ok(adopted) = adopted else { return Some(found) };
    case.resource = adopted.or(case.resource);
    found.step.resource = case.resource;

    if found.step.hides_child {
        Box::pin(plan_parent(&case, level, &mut found)).await;
    } else if let Ok((step, facts)) = case.decide(&mut found.step).await {
        let proposal = facts.proposal(asked_about(&step));
        resource::describe(&case, &step, proposal, &level.borrow(), &mut found);
        if !matches!(step, Step::Keep { .. }) && proposal.is_some_and(|it| it.child.is_some()) {
            // Its provider has no grant for that, which is reported.
            child_scope(&case, &site);
        }
    }
    if adopted.is_some() {
        adoption::describe(&case, &mut found.step);
    }
    narrowing::check_entered(walk, &site, &found.step);
    Some(found)
}

/// The version that the provider's proposal for this step is about.
fn asked_about(step: &Step) -> Option<sinter_model::id::VersionId> {
    step.version().filter(|_| !matches!(step, Step::Create(_)))
}

/// Plans a resource that may have a child stack.
async fn plan_parent(case: &Case<'_>, level: &RefCell<Level>, found: &mut Foreseen) -> Option<()> {
    let (walk, wanted) = (case.walk, &case.wanted);
    try_one_member(case).await?;
    let (step, mut facts): (_, Facts) = case.decide(&mut found.step).await.ok()?;
    let (old, properties) = (asked_about(&step), resource::properties_after(case, &step));
    // Only a proposal tells what is in a child stack, whatever has been decided of its parent.
    if wanted.info.plans
        && matches!(step, Step::Update { .. })
        && let Err(need) = facts.require(old, &properties)
    {
        case.supply(need, &mut facts, &mut found.step).await.ok()?;
    }
    resource::describe(case, &step, facts.proposal(old), &level.borrow(), found);
    let stored = case.version(resource::holder_of_child(case, &step)).and_then(|version| version.child);
    let Some(child) = facts.proposal(old).and_then(|proposal| proposal.child.clone()) else {
        found.step.hides_child = !matches!(step, Step::Keep { .. });
        if stored.is_some() {
            found.step.note("what changes in its child stack is known only later");
            // Otherwise a later plan shows what goes. Here none ever could, so it is approved now or never.
            if !wanted.info.plans && found.step.change != Change::Kept {
                found.step.may_destroy = true;
                found
                    .step
                    .note("its provider cannot plan, so anything in that stack may be replaced or deleted");
            }
            // Its outputs may change with what is in it.
            found.resolved =
                predict::changed(wanted, case.version(old).as_ref(), &properties, facts.proposal(old));
            found.partial = wanted.info.attributes.is_none();
        }
        return None;
    };
    found.step.hides_child = false;
    let mut child = stack(walk, child_frame(case, &case.site, child, stored)?).await?;
    if found.step.change == Change::Replaced {
        removal::pair_with_successors(walk, &mut found.outgoing, &mut child);
    }

    let outputs = stored.and_then(|stack| Some(walk.inventory.borrow().stack(stack)?.outputs.values.clone()));
    if found.step.change == Change::Kept && !child.is_kept() {
        found.step.change = Change::Updated;
    }
    // The run settles what goes with the old stack before the new one has outputs, so the plan must do without.
    let goes_first = matches!(&step, Step::Create(creation) if !creation.delete_first.is_empty());
    // Nothing that is selected depends on a stack of which a part is left out.
    let is_used = !goes_first && walk.extent(case.site.frame, case.site.name) == Extent::Whole;
    if is_used && (found.step.change != Change::Kept || outputs != Some(child.output_values())) {
        let old = case.version(old);
        let proposal =
            case.plan(old.as_ref(), &properties, Some(child.result()), &mut found.step).await.ok().flatten();
        found.resolved = predict::changed(wanted, old.as_ref(), &properties, proposal.as_ref());
        found.partial = wanted.info.attributes.is_none() && proposal.is_none();
        // A proposal has no place for a reference, but a child can choose one.
        if let Some(reference) = case.site.definition.child_reference(&child.output_values()) {
            found.resolved.reference = reference;
        }
    }
    found.child = Some(Box::new(child));
    Some(())
}

/// Walks one member of a group in place of all. That finds a tree that is too large before its first level
/// is made, and the faults of members whose number is not known yet.
async fn try_one_member(case: &Case<'_>) -> Option<()> {
    let Case { walk, site, wanted, .. } = case;
    let Some(sample) = site.definition.sample(&wanted.properties, site.frame.trial) else { return Some(()) };
    let faults = walk.findings.borrow().count();
    let mut unshown =
        PlannedStep::new(site.path(), site.name.clone(), wanted.resource_type.clone(), Change::Created);
    let proposal = case.plan(None, &sample.properties, None, &mut unshown).await.ok()?;
    if let Some(child) = proposal.and_then(|proposal| proposal.child) {
        let frame = child_frame(case, site, child, None)?;
        stack(walk, Frame { trial: true, projection: frame.projection.times(sample.members), ..frame })
            .await?;
    }
    (walk.findings.borrow().count() == faults).then_some(())
}

fn child_scope(Case { walk, wanted, .. }: &Case, site: &Site) -> Option<ProviderScope> {
    let scope = site.frame.scope.of_child(&wanted.resource_type.provider, &wanted.info.provider.child_stacks);
    scope.map_err(|reason| walk.fault(site, Part::Type, Diagnostic::new(reason))).ok()
}

fn child_frame<'a>(
    case: &Case,
    site: &'a Site<'a>,
    child: ChildStack,
    stored: Option<StackId>,
) -> Option<Frame<'a>> {
    let (Case { walk, wanted, .. }, Site { frame, name, peers, .. }) = (case, *site);
    let scope = child_scope(case, site)?;
    let names = [&frame.instance.path[..], std::slice::from_ref(name)].concat();
    let id = stored.map_or(Value::Unknown, |stack| walk.stack_id(stack));
    Some(Frame {
        library: frame.library,
        instance: resolve::child_instance(&walk.head.name, names, id, child, wanted.nesting.clone()?, &scope),
        scope,
        stored,
        path: site.path(),
        parent: Some(site),
        projection: frame.projection.below(peers, site.twins()),
        trial: frame.trial,
    })
}
