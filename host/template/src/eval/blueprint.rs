//! One stack's desired state, with its properties and outputs still to be evaluated.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use ahash::RandomState;
use indexmap::IndexMap;
use sinter_model::budget::{Budget, Overrun, Share};
use sinter_model::{Diagnostic, Diagnostics, Map, Value, limits};

use super::evaluator::Evaluator;
use super::members::{Keys, Loop};
use super::references::{Holder, Reference};
use crate::frontend::{Registry, Site};
use crate::ir::{Expression, Implicit, Output, Target, Template, spelling};
use crate::syntax::Document;
use crate::{Decisions, Definition, Instance, Library, Scope};

#[derive(Clone)]
pub struct Blueprint {
    /// In the template's order, without those whose condition is false. They form no cycle.
    /// A member of a `for_each` is named `NAME/KEY`. Look-ups are among them.
    pub resources: IndexMap<Arc<str>, Definition, RandomState>,
    /// Old paths and new ones.
    pub moved: Vec<(Arc<str>, Arc<str>)>,
    /// Paths, and the ids of the objects that they are to have. An id is text, and may be secret.
    pub imports: BTreeMap<Arc<str>, Value>,
    pub(crate) library: Library,
    /// Pays for all that is evaluated.
    pub(crate) budget: Budget,
    /// What expansion has built.
    pub(crate) share: Arc<Share>,
    pub(crate) template: Arc<Template>,
    pub(crate) base: Arc<str>,
    pub(crate) path: Vec<Arc<str>>,
    pub(crate) isolated: bool,
    pub(crate) parameters: Map,
    pub(crate) facade: Value,
    /// The resources that have `for_each`.
    pub(crate) loops: IndexMap<Arc<str>, Loop>,
    pub(crate) decisions: Decisions,
    /// For each local, its value if it depends on no resource.
    pub(crate) locals: Vec<Option<Value>>,
    pub(crate) local_references: Vec<Box<[Reference]>>,
    /// For each of the template's named conditions.
    pub(crate) conditions: Vec<ConditionState>,
    pub(crate) outputs: Arc<[Output]>,
    /// For each output.
    pub(crate) output_references: Vec<Box<[Reference]>>,
    pub(crate) order: Vec<usize>,
    /// Faults have been reported. What they spoil is unknown, and is not reported again.
    pub(crate) flawed: bool,
    /// Set if the stack's id is read before expansion ends.
    pub(crate) has_read_id: OnceLock<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ConditionState {
    Unread,
    /// On the conditions that it names.
    Waiting,
    /// `None` if it depends on an unknown parameter.
    Decided(Option<bool>),
}

impl Blueprint {
    pub(crate) fn new(
        library: Library,
        template: Arc<Template>,
        base: Arc<str>,
        instance: &Instance,
        budget: &Budget,
    ) -> Self {
        Self {
            resources: IndexMap::default(),
            moved: template.moved.clone(),
            imports: BTreeMap::new(),
            library,
            budget: budget.clone(),
            share: budget.share().into(),
            base,
            path: instance.path.clone(),
            isolated: instance.isolated,
            parameters: Map::new(),
            facade: instance.facade.clone(),
            loops: IndexMap::new(),
            decisions: Decisions::new(),
            locals: vec![None; template.locals.len()],
            local_references: vec![Box::default(); template.locals.len()],
            conditions: vec![ConditionState::Unread; template.conditions.len()],
            outputs: template.outputs.clone(),
            output_references: Vec::new(),
            order: Vec::new(),
            flawed: false,
            has_read_id: OnceLock::new(),
            template,
        }
    }

    /// From here on, this budget pays for what is evaluated.
    #[must_use]
    pub fn within(self, budget: &Budget) -> Self {
        Self { budget: budget.clone(), share: budget.share().into(), ..self }
    }

    /// The properties that the resource's provider gets.
    pub fn properties(&self, name: &str, scope: &dyn Scope) -> Result<Value, Diagnostic> {
        self.about(name, |definition| {
            let properties = self.section(definition, Some(&definition.declaration.properties), scope)?;
            self.lower(name, definition, properties, scope)
        })
    }

    /// What `resource_facade` gives in the resource's child stack.
    pub fn facade(&self, name: &str, scope: &dyn Scope) -> Result<Value, Diagnostic> {
        self.about(name, |definition| {
            let section =
                |key| Ok((key, self.section(definition, definition.declaration.option(key), scope)?));
            let policy = ("deletion_policy", if definition.retain { "Retain" } else { "Delete" }.into());
            [section("metadata"), section("update_policy"), Ok(policy)]
                .into_iter()
                .collect::<Result<Vec<_>, _>>()
                .map(Value::map)
        })
    }

    /// One whose condition is false is null. From the one that overruns the budget on, each gives that fault.
    pub fn outputs(&self, scope: &dyn Scope) -> Vec<(Arc<str>, Result<Value, Diagnostic>)> {
        let (mut steps, mut weight, mut overrun) = (0, 0, None::<Diagnostic>);
        let mut evaluate = |output: &Output| {
            if let Some(fault) = &overrun {
                return Err(fault.clone());
            }
            let evaluator = Evaluator::new(self, &output.document, scope);
            let holds =
                output.condition.as_ref().map_or(Ok(Some(true)), |condition| evaluator.holds(condition));
            let value = holds.and_then(|holds| match holds {
                Some(true) => evaluator.bounded(&output.value),
                Some(false) => Ok(Value::Null),
                None => Ok(Value::Unknown),
            });
            steps += evaluator.cost();
            weight += value.as_ref().map_or_else(|fault| fault.message.len(), Value::weight);
            if weight > limits::OUTPUT_WEIGHT {
                self.budget.stop(Overrun::OutputSize);
            } else if steps > limits::OUTPUT_STEPS {
                self.budget.stop(Overrun::OutputWork);
            }
            let Err(reason) = self.budget.work(evaluator.cost()) else { return value };
            Err(overrun.insert(output.document.place(output.value.at, reason.into())).clone())
        };
        let outputs = self.outputs.iter().map(|output| (output.name.clone(), evaluate(output))).collect();
        scope.spend(steps);
        outputs
    }

    /// Counts the work on one part of a resource, beyond what each may take.
    pub(crate) fn pay(&self, steps: usize, scope: &dyn Scope) -> Result<(), Overrun> {
        scope.spend(steps);
        self.budget.work(steps.saturating_sub(limits::RESOURCE_STEPS))
    }

    /// For each output, the indices of the resources that it refers to.
    pub fn output_references(&self) -> impl Iterator<Item = impl Iterator<Item = usize>> {
        self.output_references.iter().map(|references| references.iter().map(|it| it.index))
    }

    /// What expansion would give with this id for the stack. `None` if expansion has read the id.
    pub fn with_stack_id(mut self, id: Value) -> Option<Self> {
        let name = self.id_parameter().filter(|_| self.has_read_id.get() != Some(&true))?;
        if !self.template.parameters.contains_key(name) {
            self.parameters.insert(name.into(), id);
        }
        Some(self)
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<&Value> {
        if self.id_parameter() == Some(name) {
            _ = self.has_read_id.set(true);
        }
        self.parameters.get(name)
    }

    fn id_parameter(&self) -> Option<&'static str> {
        self.template.implicit.iter().find(|(_, it)| matches!(it, Implicit::StackId)).map(|(name, _)| *name)
    }

    /// A map of the values of the immutable parameters.
    pub fn immutable(&self) -> Value {
        let immutable = self.template.parameters.iter().filter(|(_, parameter)| parameter.immutable);
        Value::map(immutable.filter_map(|(name, _)| Some((name.clone(), self.parameters.get(name)?.clone()))))
    }

    /// Whether an output that names no output of a child spoils only itself.
    pub fn tolerates_absent_outputs(&self) -> bool {
        self.template.semantics.lazy_outputs
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    /// The indices of `resources`, each after those that it depends on.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// Puts a fault at the line that declares a parameter.
    pub fn place_at_parameter(&self, name: &str, fault: Diagnostic) -> Diagnostic {
        match self.template.parameters.get(name) {
            Some(parameter) => self.template.document.place(parameter.at, fault),
            None => fault,
        }
    }

    /// Puts a fault in the template's file, at no line.
    pub fn place_in_file(&self, fault: Diagnostic) -> Diagnostic {
        fault.at(&self.template.document.name, 0, 0)
    }

    /// Checks the attributes that the resource at `index` asks for, or with `None` the outputs.
    /// `refute` gets a resource's index and an attribute, and gives the known names if it is not one.
    pub fn check_attributes(
        &self,
        index: Option<usize>,
        refute: impl Fn(usize, &str) -> Option<Vec<Arc<str>>>,
        faults: &mut Diagnostics,
    ) {
        let mut check = |holder: &dyn Fn() -> Holder, document: &Document, references: &[Reference]| {
            for Reference { index, attribute, at } in references {
                let attribute =
                    attribute.as_deref().filter(|name| *name != "show" || !self.template.semantics.has_show);
                let Some((attribute, known)) = attribute.and_then(|name| Some((name, refute(*index, name)?)))
                else {
                    continue;
                };
                let Some((resource, _)) = self.resources.get_index(*index) else { continue };
                faults.push_with(|| {
                    let fault = Diagnostic::new(format!("`{resource}` has no attribute `{attribute}`"));
                    document
                        .place(*at, fault.suggesting(attribute, known.iter().map(|it| &**it)))
                        .about(holder())
                });
            }
        };
        match index.and_then(|index| self.resources.get_index(index)) {
            Some((name, it)) => {
                check(&|| Holder::Resource(name.clone()), &it.declaration.document, &it.references)
            }
            None => self.outputs.iter().zip(&self.output_references).for_each(|(output, references)| {
                check(&|| Holder::Output(output.name.clone()), &output.document, references);
            }),
        }
    }

    fn about(
        &self,
        name: &str,
        work: impl FnOnce(&Definition) -> Result<Value, Diagnostic>,
    ) -> Result<Value, Diagnostic> {
        let definition = self.resources.get(name).ok_or_else(|| self.unknown_resource(name))?;
        work(definition).map_err(|fault| fault.about(Holder::Resource(name.into())))
    }

    /// A part of a resource that is a map, and is empty if it is left out.
    pub(crate) fn section(
        &self,
        definition: &Definition,
        section: Option<&Expression>,
        scope: &dyn Scope,
    ) -> Result<Value, Diagnostic> {
        let Some(section) = section else { return Ok(Value::empty_map()) };
        let document = &definition.declaration.document;
        let place = |overrun: Overrun| document.place(section.at, overrun.into());
        self.budget.check().map_err(place)?;
        let evaluator = Evaluator::new(self, document, scope).for_member(definition.each.as_ref());
        let value = evaluator.bounded(section);
        self.pay(evaluator.cost(), scope).map_err(place)?;
        let value = value?;
        match value.exposed() {
            Value::Null => Ok(Value::empty_map()),
            Value::Map(entries) if matches!(value, Value::Secret(..)) => {
                Ok(Value::map(entries.keys().filter_map(|key| Some((key.clone(), value.get(key)?)))))
            }
            Value::Map(_) | Value::Unknown => Ok(value),
            other => {
                Err(document.error(section.at, format!("expected a map, not {}", spelling::kind(other))))
            }
        }
    }

    /// Whether the template has the resource, whatever its condition.
    pub(crate) fn declares(&self, name: &str) -> bool {
        self.template.resources.contains_key(name)
    }

    /// Whether the resource could be there with other parameters.
    pub(crate) fn may_declare(&self, name: &str) -> bool {
        self.declares(name) || self.loop_of(name).is_some()
    }

    /// `name` may be that of a loop, or of a member.
    pub(crate) fn is_look_up(&self, name: &str) -> bool {
        let declared = name.split_once('/').map_or(name, |(declared, _)| declared);
        self.template.resources.get(declared).is_some_and(|it| it.looks_up)
    }

    /// Whether a condition that is false is why it has no resource of this name.
    pub fn is_left_out(&self, name: &str) -> bool {
        match self.loop_of(name) {
            Some(members) => members.keys == Keys::Unread || members.left_out.contains(name),
            None => {
                self.declares(name) && !self.resources.contains_key(name) && !self.loops.contains_key(name)
            }
        }
    }

    pub(crate) fn unknown_resource(&self, name: &str) -> Diagnostic {
        if self.is_left_out(name) {
            return Diagnostic::new(format!("resource `{name}` is left out by its condition"))
                .with_hint("refer to it inside an `if` on the same condition, or inside `try(…)`");
        }
        let fault = Diagnostic::new(format!("unknown resource `{name}`"));
        if name.starts_with("${") {
            return fault.with_hint("write the name alone, with no `${…}`");
        }
        self.nearest_resource(name)
            .into_iter()
            .fold(fault, |it, near| it.with_hint(format!("did you mean `{near}`?")))
    }

    pub(crate) fn nearest_resource(&self, name: &str) -> Option<&str> {
        match self.loop_of(name).and_then(|of| self.resources.get_range(of.places.clone())) {
            Some(members) => sinter_model::nearest(name, members.keys().map(|name| &**name)),
            None => sinter_model::nearest(
                name,
                self.resources.keys().chain(self.loops.keys()).map(|name| &**name),
            ),
        }
    }

    pub(crate) fn file(&self, name: &str) -> Result<&Arc<str>, Diagnostic> {
        self.library.text(&self.base, name, self.isolated)
    }

    pub(crate) fn resolve(
        &self,
        written: &str,
        parents: &[Arc<str>],
        resource: &str,
    ) -> Result<Target, Diagnostic> {
        let site = Site {
            parents,
            resource,
            file: &self.template.document.name,
            semantics: self.template.semantics,
        };
        if self.isolated {
            return Registry::default().resolve(written, &site);
        }
        self.library.environment().registry.resolve(written, &site)
    }
}

impl fmt::Debug for Blueprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Blueprint")
            .field(&self.template.document)
            .field(&self.resources.keys())
            .finish()
    }
}
