//! From a template and one stack's parameters to its blueprint.

use std::collections::HashMap;
use std::sync::Arc;

use sinter_model::{Diagnostic, Diagnostics};

use super::binding::{self, ArgumentFault};
use super::evaluator::decide_conditions;
use super::order::{self, describe_cycle};
use super::references::{Holder, ReferenceFinder};
use crate::frontend::Environment;
use crate::ir::{Declaration, Target, Template};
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
    let (parameters, arguments) = binding::bind(&template, instance, environment, &mut faults);

    let mut blueprint = Blueprint::new(library.clone(), template.clone(), base, instance, parameters);
    decide_conditions(&mut blueprint, &mut faults);
    let mut targets = HashMap::new();
    blueprint.resources.reserve_exact(template.resources.len());
    for (name, declaration) in &template.resources {
        if let Some(definition) = blueprint.admit(name, declaration, &mut targets, &mut faults) {
            blueprint.resources.insert(name.clone(), definition);
        }
    }
    (0..blueprint.resources.len()).for_each(|index| blueprint.connect(index, &mut faults));
    blueprint.sort(&mut faults);
    blueprint.connect_outputs(&mut faults);
    _ = blueprint.has_read_id.set(false);
    blueprint.flawed = !faults.is_empty();
    Examination { blueprint, faults, arguments }
}

impl Blueprint {
    /// The resource without its options and dependencies, unless its condition is false.
    pub(crate) fn admit(
        &self,
        name: &Arc<str>,
        declaration: &Arc<Declaration>,
        targets: &mut HashMap<Arc<str>, Target>,
        faults: &mut Diagnostics,
    ) -> Option<Definition> {
        let holder = Holder::Resource(name.clone());
        let mut finder = ReferenceFinder::new(self, &declaration.document, &holder, faults);
        let holds = finder.holds(declaration.option("condition"));
        if holds == Some(false) {
            return None;
        }
        let target = declaration.type_name.as_ref().and_then(|(written, at)| {
            if let Some(known) = targets.get(written) {
                return Some(known.clone());
            }
            let target =
                self.resolve(written, &self.path, name).map_err(|fault| finder.fault(*at, || fault)).ok()?;
            if !self.library.depends_on_path() {
                targets.insert(written.clone(), target.clone());
            }
            Some(target)
        });
        let definition =
            Definition::new(declaration.clone(), target, &self.base, self.template.semantics.coerces);
        Some(Definition { tentative: holds.is_none(), ..definition })
    }

    /// Finds the options and dependencies of a resource, once all have been admitted.
    pub(crate) fn connect(&mut self, index: usize, faults: &mut Diagnostics) {
        let Some((name, definition)) = self.resources.get_index(index) else { return };
        let (declaration, mut definition) = (&definition.declaration, definition.clone());
        let holder = Holder::Resource(name.clone());
        let mut finder = ReferenceFinder::new(self, &declaration.document, &holder, faults);
        definition.read_options(&mut finder);
        finder.visit(&declaration.properties);
        ["metadata", "update_policy"]
            .iter()
            .filter_map(|key| declaration.option(key))
            .for_each(|it| finder.visit(it));
        // To depend on a resource whose condition is false is allowed, and means nothing.
        let is_left_out = |name: &str| !self.resources.contains_key(name) && self.declares(name);
        for (dependency, at) in declaration.depends_on.iter().filter(|(name, _)| !is_left_out(name)) {
            finder.refer(dependency, None, *at);
        }
        let mut indices: Vec<_> = finder.references.iter().map(|reference| reference.index).collect();
        indices.sort_unstable();
        indices.dedup();
        definition.dependencies =
            indices.iter().filter_map(|it| Some(self.resources.get_index(*it)?.0.clone())).collect();
        definition.references = finder.references.into();
        self.resources[index] = definition;
    }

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

    pub(crate) fn connect_outputs(&mut self, faults: &mut Diagnostics) {
        let references = self.outputs.iter().map(|output| {
            let holder = Holder::Output(output.name.clone());
            let mut finder = ReferenceFinder::new(self, &output.document, &holder, faults);
            if finder.holds(output.condition.as_ref()) == Some(true) {
                finder.visit(&output.value);
            }
            finder.references.into()
        });
        self.output_references = references.collect();
    }
}
