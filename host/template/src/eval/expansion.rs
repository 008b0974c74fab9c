//! From a template and one stack's parameters to its blueprint.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sinter_model::{Diagnostic, DiagnosticKind, Diagnostics, Value, limits};

use super::binding::{self, ArgumentFault};
use super::evaluator::decide_conditions;
use super::members::{self, Loop};
use super::references::{Holder, Reference, ReferenceFinder};
use crate::frontend::Environment;
use crate::ir::order::{self, describe_cycle};
use crate::ir::{Declaration, Expression, Requirement, Target, Template};
use crate::syntax::Document;
use crate::{Blueprint, Definition, Instance, Library, Part, Source};

/// A blueprint in which whatever is at fault is unknown, and the faults.
#[derive(Debug)]
pub struct Examination {
    pub blueprint: Blueprint,
    pub faults: Diagnostics,
    pub arguments: Vec<ArgumentFault>,
}

impl Library {
    /// Binds a template's parameters, decides its conditions and orders its resources.
    pub fn expand(&self, instance: &Instance) -> Result<Blueprint, Diagnostics> {
        let Examination { blueprint, mut faults, arguments } = self.examine(instance)?;
        faults.extend(arguments.into_iter().map(|argument| argument.fault));
        faults.into_result(blueprint)
    }

    /// As [`Library::expand`], but gives what it can of a faulty template, so that further faults can
    /// be found in the same go.
    pub fn examine(&self, instance: &Instance) -> Result<Examination, Diagnostics> {
        let (template, base) = self.source(&instance.source, instance.isolated);
        let mut faults = match instance.source {
            Source::Root => self.environment().faults.clone(),
            _ => Diagnostics::default(),
        };
        match template {
            Ok(template) => Ok(expand(self, template, base, instance, faults)),
            Err(fatal) => {
                faults.extend(fatal);
                Err(faults)
            }
        }
    }
}

fn expand(
    library: &Library,
    template: Arc<Template>,
    base: Arc<str>,
    instance: &Instance,
    mut faults: Diagnostics,
) -> Examination {
    faults.extend(template.faults.iter().cloned());
    let nothing = Environment::default();
    let environment = if instance.isolated { &nothing } else { library.environment() };
    let (parameters, mut arguments) = binding::bind(&template, instance, environment, &mut faults);

    let mut blueprint = Blueprint::new(library.clone(), template.clone(), base, instance, parameters);
    decide_conditions(&mut blueprint, &mut faults);
    let mut expansion = Expansion::new(&template, faults);
    if let Err(excess) = expansion.run(&mut blueprint, &mut arguments) {
        expansion.faults.push(blueprint.place_in_file(excess.of_kind(DiagnosticKind::TooLarge)));
        blueprint = Blueprint {
            outputs: Arc::default(),
            ..Blueprint::new(
                library.clone(),
                template.clone(),
                blueprint.base,
                instance,
                blueprint.parameters,
            )
        };
    }
    let faults = expansion.faults;
    _ = blueprint.has_read_id.set(false);
    blueprint.flawed = !faults.is_empty();
    Examination { blueprint, faults, arguments }
}

/// What is gathered while a blueprint is made.
pub(super) struct Expansion {
    pub faults: Diagnostics,
    /// What each written type has resolved to.
    targets: HashMap<Arc<str>, Target>,
    steps_left: usize,
}

/// The fault is a passed limit, which ends expansion.
type Progress<T = ()> = Result<T, Diagnostic>;

impl Expansion {
    pub fn new(template: &Template, faults: Diagnostics) -> Self {
        let steps_left = limits::EXPANSION_STEPS + 8 * template.document.text().len();
        Self { faults, targets: HashMap::new(), steps_left }
    }

    fn run(&mut self, blueprint: &mut Blueprint, arguments: &mut Vec<ArgumentFault>) -> Progress {
        let template = blueprint.template.clone();
        for (name, condition) in &template.conditions {
            self.find(blueprint, &template.document, Holder::Condition(name.clone()), None, |it| {
                it.is_well_spelled(condition)
            })?;
        }
        self.check_requirements(blueprint, arguments)?;
        let locals = || {
            template.local_order.iter().filter_map(|index| Some((*index, template.locals.get_index(*index)?)))
        };
        for (index, (name, local)) in locals().filter(|(_, (_, local))| !local.is_late) {
            let value =
                self.find(blueprint, &template.document, Holder::Local(name.clone()), None, |it| {
                    it.early(&local.value, "it")
                })?;
            blueprint.locals[index] = Some(value.unwrap_or(Value::Unknown));
        }
        blueprint.resources.reserve_exact(template.resources.len());
        for (name, declaration) in &template.resources {
            match declaration.option("for_each") {
                Some(collection) => self.admit_members(blueprint, name, declaration, collection)?,
                None => _ = self.admit(blueprint, name.clone(), declaration, None)?,
            }
        }
        for (index, (name, local)) in locals().filter(|(_, (_, local))| local.is_late) {
            blueprint.local_references[index] =
                self.find(blueprint, &template.document, Holder::Local(name.clone()), None, |finder| {
                    finder.visit_local(&local.value);
                    finder.references.as_slice().into()
                })?;
        }
        (0..blueprint.resources.len()).try_for_each(|index| self.connect(blueprint, index))?;
        blueprint.sort(&mut self.faults);
        self.connect_outputs(blueprint)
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
        let mut finder =
            ReferenceFinder::new(blueprint, document, &holder, &mut self.faults).for_member(each);
        let found = work(&mut finder);
        self.steps_left = self.steps_left.checked_sub(finder.cost()).ok_or_else(|| {
            let limit = limits::EXPANSION_STEPS;
            Diagnostic::new(format!("the template takes more steps to expand than the limit of {limit}"))
                .about(&holder)
        })?;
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
        let entries =
            self.find(blueprint, &declaration.document, Holder::Resource(name.clone()), None, |finder| {
                let entries = members::entries(&finder.early(collection, "`for_each`")?);
                entries.map_err(|fault| finder.fault(collection.at, || fault)).ok()?
            })?;
        let (first, has_keys, mut left_out) = (blueprint.resources.len(), entries.is_some(), HashSet::new());
        if !has_keys && self.admit(blueprint, name.clone(), declaration, Some(Value::Unknown))? {
            blueprint.resources[first].tentative = true;
        }
        for (key, value) in entries.into_iter().flatten() {
            let member = members::member_name(name, &key);
            let each = Value::map([("key", Value::String(key)), ("value", value)]);
            if !self.admit(blueprint, member.clone(), declaration, Some(each))? {
                left_out.insert(member);
            }
        }
        blueprint
            .loops
            .insert(name.clone(), Loop { places: first..blueprint.resources.len(), has_keys, left_out });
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
            return Err(Diagnostic::new(format!(
                "there are more resources than the limit of {}",
                limits::RESOURCES
            )));
        }
        let known =
            declaration.type_name.as_ref().and_then(|(written, _)| self.targets.get(written)).cloned();
        let is_new = known.is_none();
        let (holds, target) = self.find(
            blueprint,
            &declaration.document,
            Holder::Resource(name.clone()),
            each.as_ref(),
            |finder| {
                let holds = finder.holds(declaration.option("condition"));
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
            let definition = Definition::new(
                declaration.clone(),
                target,
                &blueprint.base,
                blueprint.template.semantics.coerces,
            );
            blueprint.resources.insert(name, Definition { tentative: holds.is_none(), each, ..definition });
        }
        Ok(holds != Some(false))
    }

    /// Finds the options and dependencies of a resource, once all have been admitted.
    pub fn connect(&mut self, blueprint: &mut Blueprint, index: usize) -> Progress {
        let Some((name, admitted)) = blueprint.resources.get_index(index) else { return Ok(()) };
        let (declaration, mut definition) = (&admitted.declaration, admitted.clone());
        let references = self.find(
            blueprint,
            &declaration.document,
            Holder::Resource(name.clone()),
            admitted.each.as_ref(),
            |finder| {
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
        let mut indices: Vec<_> = references.iter().map(|reference| reference.index).collect();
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
                if finder.holds(output.condition.as_ref()) == Some(true) {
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
    fn sort(&mut self, faults: &mut Diagnostics) {
        let mut edges = Vec::new();
        for (index, definition) in self.resources.values().enumerate() {
            edges
                .extend(definition.references.iter().map(|reference| (index as u32, reference.index as u32)));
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
