//! From a template and one stack's parameters to its blueprint.

use std::collections::HashSet;
use std::sync::Arc;

use ahash::{HashMap, RandomState};
use indexmap::IndexMap;
use sinter_model::budget::{Budget, Overrun};
use sinter_model::{Diagnostic, DiagnosticKind, Diagnostics, Value, limits};

use super::binding::{self, ArgumentFault};
use super::evaluator::decide_conditions;
use super::imports;
use super::members::{self, Keys, Loop};
use super::references::{Holder, Reference, ReferenceFinder};
use crate::ir::order::{self, describe_cycle};
use crate::ir::{Declaration, Expression, Requirement, Target, Traits};
use crate::syntax::Document;
use crate::{Blueprint, Decision, Decisions, Definition, Instance, Library, Part, Source, Unresolved};

/// What it costs to admit a resource once more, in steps.
const READMISSION: usize = 32;

/// What it costs to check an entry of `ignore_changes`, in steps.
const IGNORING: usize = 16;

/// The steps that finding a resource's dependencies may take before they count against the budget.
const CONNECTING: usize = 256;

/// A blueprint in which whatever is at fault is unknown, and the faults.
#[derive(Debug)]
pub struct Examination {
    pub blueprint: Blueprint,
    pub faults: Diagnostics,
    pub arguments: Vec<ArgumentFault>,
}

impl Library {
    /// Binds a template's parameters, decides its conditions and orders its resources, on a budget of its own.
    pub fn expand(&self, instance: &Instance) -> Result<Blueprint, Diagnostics> {
        self.expand_with(instance, Decisions::new(), &Budget::default())
    }

    /// As [`Library::expand`], with some of its gates decided, and as a part of a request.
    pub fn expand_with(
        &self,
        instance: &Instance,
        decisions: Decisions,
        budget: &Budget,
    ) -> Result<Blueprint, Diagnostics> {
        let Examination { blueprint, mut faults, arguments } = self.examine(instance, decisions, budget)?;
        faults.extend(arguments.into_iter().map(|argument| argument.fault));
        faults.into_result(blueprint)
    }

    /// As [`Library::expand_with`], on `steps` alone. Gives `None` for any fault, and the steps that it took.
    pub fn expand_within(
        &self,
        instance: &Instance,
        decisions: Decisions,
        steps: usize,
    ) -> (Option<Blueprint>, usize) {
        let Ok((examined, taken)) = self.examine_within(instance, decisions, &Budget::default(), steps)
        else {
            return (None, 0);
        };
        let is_sound = examined.faults.is_empty() && examined.arguments.is_empty();
        (is_sound.then_some(examined.blueprint), taken)
    }

    /// As [`Library::expand_with`], but gives what it can of a faulty template, so that further faults can
    /// be found in the same go.
    pub fn examine(
        &self,
        instance: &Instance,
        decisions: Decisions,
        budget: &Budget,
    ) -> Result<Examination, Diagnostics> {
        Ok(self.examine_within(instance, decisions, budget, usize::MAX)?.0)
    }

    fn examine_within(
        &self,
        instance: &Instance,
        decisions: Decisions,
        budget: &Budget,
        steps: usize,
    ) -> Result<(Examination, usize), Diagnostics> {
        if let Source::Inline { text, .. } = &instance.source {
            // A provider has written it, so the size of the request does not bound its parsing.
            budget.work(text.len() / limits::STEP_WEIGHT).map_err(Diagnostic::from)?;
        }
        budget.check().map_err(Diagnostic::from)?;
        let (template, base) = self.source(&instance.source, instance.isolated);
        let mut faults = match instance.source {
            Source::Root => self.environment().faults.clone(),
            _ => Diagnostics::default(),
        };
        match template {
            Ok(template) => {
                let blueprint =
                    Blueprint { decisions, ..Blueprint::new(self.clone(), template, base, instance, budget) };
                Ok(expand(blueprint, instance, faults, steps))
            }
            Err(fatal) => {
                faults.extend(fatal);
                Err(faults)
            }
        }
    }
}

fn expand(
    mut blueprint: Blueprint,
    instance: &Instance,
    mut faults: Diagnostics,
    steps: usize,
) -> (Examination, usize) {
    faults.extend(blueprint.template.faults.iter().cloned());
    let (parameters, mut arguments) = binding::bind(&blueprint, instance, &mut faults);
    blueprint.parameters = parameters;
    decide_conditions(&mut blueprint, &mut faults);
    let mut expansion = Expansion::new(&blueprint, faults);
    let allowed = expansion.steps_left.min(steps);
    expansion.steps_left = allowed;
    if let Err(excess) = expansion.run(&mut blueprint, &mut arguments) {
        expansion.steps_left = 0;
        expansion.faults.push(blueprint.place_in_file(excess.of_kind(DiagnosticKind::TooLarge)));
        let Blueprint { library, template, base, budget, parameters, .. } = blueprint;
        let empty = Blueprint::new(library, template, base, instance, &budget);
        blueprint = Blueprint { outputs: Arc::default(), parameters, ..empty };
    }
    let faults = expansion.faults;
    _ = blueprint.has_read_id.set(false);
    blueprint.flawed = !faults.is_empty();
    (Examination { blueprint, faults, arguments }, allowed - expansion.steps_left)
}

/// What is gathered while a blueprint is made.
pub(super) struct Expansion {
    pub faults: Diagnostics,
    /// What each written type has resolved to.
    targets: HashMap<Arc<str>, Target>,
    steps_left: usize,
    budget: Budget,
    /// The size of the stack's path, which that of each resource repeats.
    path_bytes: usize,
}

/// The fault is a passed limit, which ends expansion.
type Progress<T = ()> = Result<T, Diagnostic>;

impl Expansion {
    pub fn new(blueprint: &Blueprint, faults: Diagnostics) -> Self {
        Self {
            faults,
            targets: HashMap::default(),
            steps_left: limits::EXPANSION_STEPS + 8 * blueprint.template.document.text().len(),
            budget: blueprint.budget.clone(),
            path_bytes: blueprint.path.iter().map(|name| name.len()).sum(),
        }
    }

    fn run(&mut self, blueprint: &mut Blueprint, arguments: &mut Vec<ArgumentFault>) -> Progress {
        let template = blueprint.template.clone();
        let entries = template.parameters.len() + template.locals.len() + template.moved.len();
        self.budget.work(entries)?;
        blueprint.share.hold(entries * limits::ITEM_WEIGHT)?;
        for (name, condition) in &template.conditions {
            self.find(blueprint, &template.document, Holder::Condition(name.clone()), None, |it| {
                it.is_well_spelled(condition)
            })?;
        }
        self.check_requirements(blueprint, arguments)?;
        for (index, name, local) in template.locals_in_order().filter(|(_, _, local)| !local.is_late) {
            let value =
                self.find(blueprint, &template.document, Holder::Local(name.clone()), None, |it| {
                    it.early(&local.value, "it")
                })?;
            blueprint.locals[index] = Some(value.unwrap_or(Value::Unknown));
        }
        self.lay_out(blueprint)?;
        while self.faults.is_empty() && self.decide_unaided(blueprint)? {
            self.spend(READMISSION * blueprint.resources.len())?;
            self.lay_out(blueprint)?;
        }
        blueprint.sort(&mut self.faults);
        if let Some(section) = &template.imports {
            blueprint.imports =
                self.find(blueprint, &template.document, Holder::Imports, None, |finder| {
                    imports::read(finder, section, blueprint.path.is_empty())
                })?;
        }
        self.connect_outputs(blueprint)
    }

    /// Finds the resources and their dependencies, as far as the gates are decided.
    fn lay_out(&mut self, blueprint: &mut Blueprint) -> Progress {
        let template = blueprint.template.clone();
        blueprint.loops.clear();
        blueprint.resources =
            IndexMap::with_capacity_and_hasher(template.resources.len(), RandomState::new());
        for (name, declaration) in &template.resources {
            match declaration.option("for_each") {
                Some(collection) => self.admit_members(blueprint, name, declaration, collection)?,
                None => _ = self.admit(blueprint, name.clone(), declaration, None)?,
            }
        }
        for (index, name, local) in template.locals_in_order().filter(|(_, _, local)| local.is_late) {
            blueprint.local_references[index] =
                self.find(blueprint, &template.document, Holder::Local(name.clone()), None, |finder| {
                    finder.visit_local(&local.value);
                    finder.references.as_slice().into()
                })?;
        }
        (0..blueprint.loops.len()).try_for_each(|index| self.connect_loop(blueprint, index))?;
        (0..blueprint.resources.len()).try_for_each(|index| self.connect(blueprint, index))
    }

    /// Decides the gates that turn out to need no resource's values, such as one that takes the keys of
    /// another loop. False if there are none. A gate that is at fault says so when its turn comes.
    fn decide_unaided(&mut self, blueprint: &mut Blueprint) -> Progress<bool> {
        let mut decisions = Vec::new();
        for gate in blueprint.gates() {
            let (decision, cost) = blueprint.evaluate_gate(gate, &Unresolved);
            self.spend(cost)?;
            decisions
                .extend(decision.ok().flatten().and_then(Decision::unaided).map(|it| (gate.clone(), it)));
        }
        let has_any = !decisions.is_empty();
        blueprint.decisions.extend(decisions);
        Ok(has_any)
    }

    fn spend(&mut self, steps: usize) -> Progress {
        self.budget.work(steps)?;
        self.take_steps(steps)
    }

    fn take_steps(&mut self, steps: usize) -> Progress {
        self.steps_left = self.steps_left.checked_sub(steps).ok_or_else(|| {
            let limit = limits::EXPANSION_STEPS;
            Diagnostic::new(format!("the template takes more steps to expand than the limit of {limit}"))
        })?;
        Ok(())
    }

    /// Has a finder do some work, and counts that.
    fn find<T>(
        &mut self,
        blueprint: &Blueprint,
        document: &Document,
        holder: Holder,
        each: Option<&Value>,
        work: impl FnOnce(&mut ReferenceFinder) -> T,
    ) -> Progress<T> {
        self.find_allowing(0, blueprint, document, holder, each, work)
    }

    /// The first `free` steps do not count against the budget.
    fn find_allowing<T>(
        &mut self,
        free: usize,
        blueprint: &Blueprint,
        document: &Document,
        holder: Holder,
        each: Option<&Value>,
        work: impl FnOnce(&mut ReferenceFinder) -> T,
    ) -> Progress<T> {
        let mut finder =
            ReferenceFinder::new(blueprint, document, &holder, &mut self.faults).for_member(each);
        let found = work(&mut finder);
        let cost = finder.cost();
        let paid = self.budget.work(1 + cost.saturating_sub(free)).map_err(Diagnostic::from);
        paid.and_then(|()| self.take_steps(cost)).map_err(|excess| excess.about(&holder))?;
        Ok(found)
    }

    /// A parameter that breaks a rule is unknown from here on.
    fn check_requirements(
        &mut self,
        blueprint: &mut Blueprint,
        arguments: &mut Vec<ArgumentFault>,
    ) -> Progress {
        let template = blueprint.template.clone();
        for (name, parameter) in &template.parameters {
            for Requirement { condition, description } in &parameter.requirements {
                let holder = Holder::Parameter(name.clone());
                if self.find(blueprint, &template.document, holder, None, |it| it.holds(Some(condition)))?
                    == Some(false)
                {
                    let description =
                        description.as_ref().map(|text| format!(": {}", text.trim())).unwrap_or_default();
                    let fault = template
                        .document
                        .error(condition.at, format!("parameter `{name}` breaks its rule{description}"));
                    arguments.push(ArgumentFault { parameter: name.clone(), in_key: false, fault });
                    blueprint.parameters.insert(name.clone(), Value::Unknown);
                }
            }
        }
        Ok(())
    }

    fn admit_members(
        &mut self,
        blueprint: &mut Blueprint,
        name: &Arc<str>,
        declaration: &Arc<Declaration>,
        collection: &Expression,
    ) -> Progress {
        let (document, holder) = (&declaration.document, || Holder::Resource(name.clone()));
        let condition = declaration.option("condition").filter(|_| !declaration.has_late_condition);
        let rules_out = |finder: &mut ReferenceFinder| condition.is_some_and(|it| finder.rules_out(it));
        let is_off = self.find(blueprint, document, holder(), Some(&Value::Unknown), rules_out)?;
        let entries = self.find(blueprint, document, holder(), None, |finder| {
            let value = match declaration.has_late_loop {
                _ if is_off => return None,
                true => blueprint.decisions.get(name)?.value.clone(),
                false => finder.early(collection, "`for_each`")?,
            };
            members::entries(&value).map_err(|fault| finder.fault(collection.at, || fault)).ok()?
        })?;
        let keys = match entries {
            Some(_) => Keys::Known,
            None if is_off => Keys::Unread,
            None => Keys::Unknown,
        };
        let (first, mut left_out) = (blueprint.resources.len(), HashSet::new());
        if keys == Keys::Unknown {
            self.admit(blueprint, name.clone(), declaration, Some(Value::Unknown))?;
        }
        for (key, value) in entries.into_iter().flatten() {
            let member = members::member_name(name, &key);
            let each = Value::map([("key", Value::String(key)), ("value", value)]);
            if !self.admit(blueprint, member.clone(), declaration, Some(each))? {
                left_out.insert(member);
            }
        }
        let places = first..blueprint.resources.len();
        blueprint.loops.insert(name.clone(), Loop { places, keys, left_out, inputs: Box::default() });
        Ok(())
    }

    /// Adds the resource, without its options and dependencies. False if its condition is.
    pub fn admit(
        &mut self,
        blueprint: &mut Blueprint,
        name: Arc<str>,
        declaration: &Arc<Declaration>,
        each: Option<Value>,
    ) -> Progress<bool> {
        if blueprint.resources.len() >= limits::RESOURCES {
            return Err(self.budget.stop(Overrun::Resources).into());
        }
        let known =
            declaration.type_name.as_ref().and_then(|(written, _)| self.targets.get(written)).cloned();
        let (is_new, is_stand_in) = (known.is_none(), each == Some(Value::Unknown));
        let (holds, target) = self.find(
            blueprint,
            &declaration.document,
            Holder::Resource(name.clone()),
            each.as_ref(),
            |finder| {
                let holds = match declaration.has_late_condition {
                    true => blueprint.decisions.get(&name).map(|it| it.value == Value::Bool(true)),
                    false => finder.holds(declaration.option("condition")),
                };
                let holds = holds.filter(|_| !is_stand_in);
                let resolve = || {
                    let (written, at) = declaration.type_name.as_ref().filter(|_| holds != Some(false))?;
                    blueprint
                        .resolve(written, &blueprint.path, &name)
                        .map_err(|fault| finder.fault(*at, || fault))
                        .ok()
                };
                (holds, known.or_else(resolve))
            },
        )?;
        if is_new && !blueprint.library.depends_on_path() {
            self.targets.extend(
                declaration.type_name.as_ref().map(|(written, _)| written.clone()).zip(target.clone()),
            );
        }
        if holds != Some(false) {
            let target =
                if declaration.looks_up { self.look_up_target(&name, declaration, target) } else { target };
            let waits = if is_stand_in { declaration.has_late_loop } else { declaration.has_late_condition };
            let (tentative, is_gate) = (holds.is_none(), holds.is_none() && waits);
            let definition = Definition::new(
                declaration.clone(),
                target,
                &blueprint.base,
                blueprint.template.semantics.coerces,
            );
            let ignored: usize = definition.ignore_changes.iter().map(|entry| entry.len()).sum();
            self.budget.work(IGNORING * definition.ignore_changes.len())?;
            blueprint.share.hold(self.path_bytes + name.len() + ignored)?;
            blueprint.resources.insert(name, Definition { tentative, is_gate, each, ..definition });
        }
        Ok(holds != Some(false))
    }

    /// What the language knows of a resource type does not hold for a look-up of the same name.
    fn look_up_target(
        &mut self,
        name: &Arc<str>,
        declaration: &Declaration,
        target: Option<Target>,
    ) -> Option<Target> {
        let (target, (_, at)) = target.zip(declaration.type_name.as_ref())?;
        if target.file.is_some() {
            let fault =
                declaration.document.error(*at, "the type of a look-up must be a provider's, not a file");
            self.faults.push(fault.about(Holder::Resource(name.clone())));
            return None;
        }
        Some(Target { traits: &Traits::ORDINARY, ..target })
    }

    /// Finds what a loop's `for_each` waits for, once all resources have been admitted.
    fn connect_loop(&mut self, blueprint: &mut Blueprint, index: usize) -> Progress {
        let Some((name, members)) = blueprint.loops.get_index(index) else { return Ok(()) };
        let declaration = &blueprint.template.resources[name];
        let waits = declaration.has_late_loop && members.keys != Keys::Unread && blueprint.has_inputs(name);
        let Some(collection) = declaration.option("for_each").filter(|_| waits) else { return Ok(()) };
        blueprint.loops[index].inputs =
            self.find(blueprint, &declaration.document, Holder::Resource(name.clone()), None, |finder| {
                finder.visit(collection);
                finder.references.as_slice().into()
            })?;
        Ok(())
    }

    /// Finds the options and dependencies of a resource, once all have been admitted.
    pub fn connect(&mut self, blueprint: &mut Blueprint, index: usize) -> Progress {
        let Some((name, admitted)) = blueprint.resources.get_index(index) else { return Ok(()) };
        let (declaration, mut definition) = (&admitted.declaration, admitted.clone());
        let of = blueprint.loop_of(name).or_else(|| blueprint.loops.get(name));
        let inputs = of.map_or(&[][..], |it| &it.inputs);
        let references = self.find_allowing(
            CONNECTING,
            blueprint,
            &declaration.document,
            Holder::Resource(name.clone()),
            admitted.each.as_ref(),
            |finder| {
                finder.references.extend_from_slice(inputs);
                if let Some(((followed, at), (_, key))) =
                    declaration.follows.as_ref().zip(name.split_once('/'))
                {
                    finder.refer(&members::member_name(followed, key), None, *at);
                }
                if admitted.is_stand_in() {
                    finder.doubt();
                }
                let waits = declaration.has_late_condition && blueprint.has_inputs(name);
                declaration.option("condition").filter(|_| waits).into_iter().for_each(|it| finder.visit(it));
                if admitted.tentative && (admitted.is_gate || admitted.each.is_some()) {
                    finder.doubt();
                }
                definition.read_options(finder);
                finder.visit(&declaration.properties);
                ["metadata", "update_policy"]
                    .iter()
                    .filter_map(|key| declaration.option(key))
                    .for_each(|it| finder.visit(it));
                // To depend on a resource whose condition is false is allowed, and means nothing.
                for (dependency, at) in
                    declaration.depends_on.iter().filter(|(name, _)| !blueprint.is_left_out(name))
                {
                    finder.refer(dependency, None, *at);
                }
                Box::<[Reference]>::from(finder.references.as_slice())
            },
        )?;
        blueprint.share.hold(definition.external_id.as_deref().map_or(0, str::len))?;
        definition.awaited = if admitted.is_stand_in() { inputs.len() } else { references.len() };
        let mut indices: Vec<_> =
            references[..definition.awaited].iter().map(|reference| reference.index).collect();
        indices.sort_unstable();
        indices.dedup();
        definition.dependencies =
            indices.iter().filter_map(|it| Some(blueprint.resources.get_index(*it)?.0.clone())).collect();
        definition.references = references;
        blueprint.resources[index] = definition;
        Ok(())
    }

    pub fn connect_outputs(&mut self, blueprint: &mut Blueprint) -> Progress {
        let references = blueprint.outputs.iter().map(|output| {
            self.find(blueprint, &output.document, Holder::Output(output.name.clone()), None, |finder| {
                let is_read = match output.condition.as_ref().filter(|_| output.has_late_condition) {
                    Some(condition) => {
                        finder.visit(condition);
                        finder.doubt();
                        !finder.rules_out(condition)
                    }
                    None => finder.holds(output.condition.as_ref()) == Some(true),
                };
                if is_read {
                    finder.visit(&output.value);
                }
                finder.references.as_slice().into()
            })
        });
        blueprint.output_references = references.collect::<Progress<_>>()?;
        Ok(())
    }
}

impl Blueprint {
    /// Whether the gate of this name waits, or has waited, for what it refers to.
    fn has_inputs(&self, gate: &str) -> bool {
        self.decisions.get(gate).is_none_or(|decision| decision.has_inputs)
    }

    fn sort(&mut self, faults: &mut Diagnostics) {
        let mut edges = Vec::new();
        for (index, definition) in self.resources.values().enumerate() {
            let awaited = &definition.references[..definition.awaited];
            edges.extend(awaited.iter().map(|reference| (index as u32, reference.index as u32)));
        }
        let order = order::order(self.resources.len(), &edges);
        for cycle in &order.cycles {
            faults.push_with(|| {
                let names = cycle.iter().filter_map(|index| Some(&**self.resources.get_index(*index)?.0));
                let fault = Diagnostic::new(format!("resources form a cycle: {}", describe_cycle(names)));
                let first = &self.resources[cycle[0]];
                match first.references.iter().find(|reference| reference.index == cycle[1 % cycle.len()]) {
                    Some(reference) => first.declaration.document.place(reference.at, fault),
                    None => first.place(Part::Name, fault),
                }
            });
        }
        self.order = order.sorted;
    }
}
