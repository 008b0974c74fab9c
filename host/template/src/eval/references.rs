//! Goes through the branches of an expression that may be taken, checks the names in them, and finds
//! the resources that it depends on.

use std::collections::HashSet;
use std::sync::Arc;

use sinter_model::{Diagnostic, Diagnostics, Value};

use super::evaluator::{Binding, Branch, Evaluator, ID};
use super::functions::{self, Body};
use super::members::{Keys, Loop, member_name};
use crate::ir::{Expression, For, Form, FunctionCall, Intrinsic, Operator, spelling};
use crate::syntax::{Document, Position};
use crate::{Blueprint, Unresolved};

/// What holds the expressions, and is named in their errors.
#[derive(Clone, Debug)]
pub(crate) enum Holder {
    Resource(Arc<str>),
    Output(Arc<str>),
    Local(Arc<str>),
    Parameter(Arc<str>),
    Condition(Arc<str>),
    Imports,
}

/// A reference to a resource that is there.
#[derive(Clone, Debug)]
pub(crate) struct Reference {
    /// The resource's place in the blueprint.
    pub index: usize,
    pub attribute: Option<Arc<str>>,
    pub at: Position,
}

/// Whether a part of an expression is read when the whole is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Certain,
    /// It may name a resource that is left out, or a file that is not there.
    Possible,
    /// Its spelling is checked, and it makes no dependency.
    Never,
}

pub(crate) struct ReferenceFinder<'a> {
    blueprint: &'a Blueprint,
    document: &'a Document,
    evaluator: Evaluator<'a>,
    holder: &'a Holder,
    faults: &'a mut Diagnostics,
    reported: usize,
    visits: usize,
    usage: Use,
    /// A fault that its loop's other members have too is said once.
    is_member: bool,
    /// The locals and whole loops that are among `references` already.
    seen: HashSet<(Option<usize>, usize, Option<Arc<str>>)>,
    pub references: Vec<Reference>,
}

impl<'a> ReferenceFinder<'a> {
    pub fn new(
        blueprint: &'a Blueprint,
        document: &'a Document,
        holder: &'a Holder,
        faults: &'a mut Diagnostics,
    ) -> Self {
        let evaluator = Evaluator::new(blueprint, document, &Unresolved);
        let (reported, visits, seen, references) = Default::default();
        Self {
            blueprint,
            document,
            evaluator,
            holder,
            faults,
            reported,
            visits,
            usage: Use::Certain,
            is_member: false,
            seen,
            references,
        }
    }

    pub fn for_member(self, each: Option<&Value>) -> Self {
        Self { evaluator: self.evaluator.for_member(each), is_member: each.is_some(), ..self }
    }

    /// The work that it has done, in steps.
    pub fn cost(&self) -> usize {
        self.evaluator.cost() + self.visits + 4 * self.references.len()
    }

    pub fn visit(&mut self, expression: &Expression) {
        self.visits += 1;
        match &expression.form {
            Form::Invalid(fault) => self.report(|| (**fault).clone()),
            Form::Intrinsic(Intrinsic::If, argument)
                if !argument
                    .items()
                    .unwrap_or_default()
                    .iter()
                    .take(1)
                    .all(|it| self.is_well_spelled(it)) => {}
            Form::Intrinsic(Intrinsic::If, argument) => match self.evaluator.branch(argument) {
                Ok(Branch::Taken(branch)) => self.visit(branch),
                Ok(Branch::Omitted | Branch::Unknown) => {}
                Err(fault) => self.report(|| fault),
            },
            Form::Intrinsic(function, argument) => {
                self.visit(argument);
                if function.computation().is_none() {
                    self.check(*function, argument);
                }
            }
            Form::Local(index) => self.local(*index),
            Form::Conditional(parts) => {
                let [condition, yes, no] = &**parts;
                self.visit(condition);
                self.visit_if(condition, &[(true, yes), (false, no)]);
            }
            Form::Binary(Operator::Logic { decisive }, operands) => {
                self.visit(&operands[0]);
                self.visit_if(&operands[0], &[(!decisive, &operands[1])]);
            }
            Form::For(it) => self.for_loop(it),
            Form::Call(call) => self.call(call, expression.at),
            _ => expression.for_each_part(&mut |part| self.visit(part)),
        }
    }

    /// Only those who use a local know whether it is read.
    pub fn visit_local(&mut self, value: &Expression) {
        self.visit_as(Use::Possible, value);
        let mut seen = HashSet::new();
        self.references.retain(|it| seen.insert((it.index, it.attribute.clone())));
    }

    /// What is visited from here on may turn out not to be read.
    pub fn doubt(&mut self) {
        self.usage = self.usage.max(Use::Possible);
    }

    /// Whether the condition is false, whatever is not known. Its faults are left to be found later.
    pub fn rules_out(&self, condition: &Expression) -> bool {
        self.evaluator.holds(condition) == Ok(Some(false))
    }

    fn visit_as(&mut self, usage: Use, expression: &Expression) {
        let before = self.usage;
        self.usage = before.max(usage);
        self.visit(expression);
        self.usage = before;
    }

    /// Each branch is read if the condition has the value beside it.
    fn visit_if(&mut self, condition: &Expression, branches: &[(bool, &Expression)]) {
        let holds = self
            .evaluator
            .value(condition)
            .ok()
            .and_then(|it| if let Value::Bool(it) = it { Some(it) } else { None });
        for (wanted, branch) in branches {
            self.visit_as(
                holds.map_or(Use::Possible, |it| if it == *wanted { Use::Certain } else { Use::Never }),
                branch,
            );
        }
    }

    fn for_loop(&mut self, it: &For) {
        self.visit(&it.collection);
        self.evaluator.bind_turn(it, Value::Unknown, Binding::Value(Value::Unknown));
        it.filter.iter().chain(&it.key).chain([&it.item]).for_each(|part| self.visit_as(Use::Possible, part));
        self.evaluator.unbind(it);
    }

    fn call(&mut self, call: &FunctionCall, at: Position) {
        let body = functions::find(&call.name, call.count()).map(|function| function.body);
        let usage = if matches!(body, Ok(Body::Try | Body::Can)) { Use::Possible } else { Use::Certain };
        call.arguments.iter().for_each(|argument| self.visit_as(usage, argument));
        match body {
            Ok(Body::File | Body::TemplateFile) => {
                call.arguments.iter().take(1).for_each(|name| self.check_file(name))
            }
            Ok(_) => {}
            Err(fault) => self.fault(at, || fault),
        }
    }

    fn local(&mut self, index: usize) {
        if self.usage != Use::Never && self.seen.insert((None, index, None)) {
            self.references
                .extend_from_slice(self.blueprint.local_references.get(index).map_or(&[], |it| it));
        }
    }

    /// Whether the condition holds. `None` if that is not known, or at fault.
    pub fn holds(&mut self, condition: Option<&Expression>) -> Option<bool> {
        let Some(condition) = condition else { return Some(true) };
        let holds = self.is_well_spelled(condition).then(|| self.evaluator.holds(condition))?;
        holds.map_err(|fault| self.report(|| fault)).ok().flatten()
    }

    /// Checks the parts of a condition in which `try` or a branch could hide a slip from evaluation.
    pub fn is_well_spelled(&mut self, condition: &Expression) -> bool {
        let before = self.reported;
        match condition.form {
            Form::Call(_) | Form::Conditional(_) | Form::Binary(..) | Form::For(_) => self.visit(condition),
            _ => condition.for_each_part(&mut |part| _ = self.is_well_spelled(part)),
        }
        self.reported == before
    }

    /// The value of an expression that is needed before any resource converges. `None` if it is at
    /// fault, or waits on a parameter.
    pub fn constant(&mut self, expression: &Expression, what: &str) -> Option<Value> {
        self.early(expression, what).filter(|value| !value.has_unknown())
    }

    /// As [`ReferenceFinder::constant`], with unknowns for what waits on a parameter.
    pub fn early(&mut self, expression: &Expression, what: &str) -> Option<Value> {
        let (before, reported, seen) = (self.references.len(), self.reported, std::mem::take(&mut self.seen));
        self.visit(expression);
        self.seen = seen;
        if self.references.drain(before..).count() > 0 {
            self.fault(expression.at, || Diagnostic::new(format!("{what} cannot depend on a resource")));
        }
        let value = (self.reported == reported).then(|| self.evaluator.bounded(expression))?;
        let value = value.map_err(|fault| self.report(|| fault)).ok()?;
        self.blueprint.share.hold(self.evaluator.footprint(&value)).ok().map(|()| value)
    }

    /// To a resource, or to every member of a loop.
    pub fn refer(&mut self, name: &str, attribute: Option<Arc<str>>, at: Position) {
        let blueprint = self.blueprint;
        let unknown_loop = || blueprint.loop_of(name).filter(|it| it.keys == Keys::Unknown);
        match (blueprint.resources.get_index_of(name), blueprint.loops.get(name).or_else(unknown_loop)) {
            (None, None) if self.usage != Use::Certain && blueprint.may_declare(name) => {}
            (None, None) => self.fault(at, || blueprint.unknown_resource(name)),
            _ if self.usage == Use::Never => {}
            (Some(index), _) => self.references.push(Reference { index, attribute, at }),
            (None, Some(Loop { places, .. })) => {
                if self.seen.insert((Some(places.start), places.end, attribute.clone())) {
                    self.references.extend(places.clone().map(|index| Reference {
                        index,
                        attribute: attribute.clone(),
                        at,
                    }));
                }
            }
        }
    }

    pub fn fault(&mut self, at: Position, fault: impl FnOnce() -> Diagnostic) {
        let document = self.document;
        self.report(|| document.place(at, fault()));
    }

    /// For a line that may hold a secret.
    pub fn fault_unshown(&mut self, at: Position, fault: Diagnostic) {
        let document = self.document;
        self.report(|| document.place(at, fault).without_source());
    }

    pub fn is_full(&self) -> bool {
        self.faults.is_full()
    }

    fn report(&mut self, fault: impl FnOnce() -> Diagnostic) {
        self.reported += 1;
        if self.faults.is_full() {
            return;
        }
        let fault = fault();
        let is_same = |said: &Diagnostic| said.gist() == fault.gist() && said.place() == fault.place();
        if !(self.is_member && self.faults.iter().any(is_same)) {
            self.faults.push(fault.about(self.holder));
        }
    }

    fn check(&mut self, function: Intrinsic, argument: &Expression) {
        let blueprint = self.blueprint;
        let parts = argument.items().unwrap_or(std::slice::from_ref(argument));
        let Some(first) = parts.first() else { return };
        let lenient = blueprint.template.semantics.lazy_outputs && matches!(self.holder, Holder::Output(_));
        match function {
            Intrinsic::Attribute => {
                first.as_text().into_iter().for_each(|name| self.path(name, &parts[1..], first.at))
            }
            Intrinsic::GetAttr => {
                let attribute = parts.get(1).and_then(|attribute| self.name(attribute));
                if let Some(name) = self.resource_name(first) {
                    self.refer(&name, attribute, first.at);
                }
            }
            Intrinsic::GetResource | Intrinsic::Ref if !lenient => match self.resource_name(first) {
                Some(name)
                    if function == Intrinsic::Ref
                        && blueprint.parameters.contains_key(&name)
                        && !blueprint.declares(&name) => {}
                Some(name) if blueprint.is_look_up(&name) => {
                    self.fault(first.at, || {
                        Diagnostic::new(format!("`{name}` is a look-up, which has only attributes"))
                    });
                }
                Some(name) => self.refer(&name, None, first.at),
                None => {}
            },
            Intrinsic::Parameter | Intrinsic::GetParam if !lenient => {
                if let Some(name) = self.name(first).filter(|name| !blueprint.parameters.contains_key(name)) {
                    self.fault(first.at, || blueprint.template.unknown_parameter(&name));
                }
            }
            Intrinsic::GetFile => self.check_file(first),
            _ => {}
        }
    }

    /// `${NAME.KEY…}`. Of a loop it needs one member, where the key is known.
    fn path(&mut self, name: &Arc<str>, mut keys: &[Expression], at: Position) {
        let (blueprint, mut name) = (self.blueprint, name.clone());
        if !blueprint.resources.contains_key(&name) && !blueprint.declares(&name) {
            return self.fault(at, || {
                let hint = (blueprint.template.name_hint)(
                    &name,
                    !blueprint.locals.is_empty(),
                    blueprint.nearest_resource(&name),
                );
                blueprint.unknown_resource(&name).with_hint(hint)
            });
        }
        if self.blueprint.loops.contains_key(&name)
            && let Some((key, rest)) = keys.split_first()
        {
            if let Ok(key @ (Value::String(_) | Value::Number(_) | Value::Bool(_))) =
                self.evaluator.value(key)
            {
                name = member_name(&name, &spelling::text(&key, self.blueprint.template.semantics));
            }
            keys = rest;
        }
        let attribute = keys.first().and_then(|attribute| self.name(attribute));
        let is_id = attribute.as_deref() == Some(ID) && !blueprint.is_look_up(&name);
        if let Some(part) = keys.get(1).filter(|_| is_id) {
            self.fault(part.at, || Diagnostic::new("an `id` has no parts"));
        }
        self.refer(&name, attribute.filter(|_| !is_id), at);
    }

    fn check_file(&mut self, name: &Expression) {
        if self.usage == Use::Certain
            && let Some(Err(fault)) = self.name(name).map(|name| self.blueprint.file(&name))
        {
            self.fault(name.at, || fault);
        }
    }

    /// A name, if it is known by now and may be shown. Its faults are found when it is evaluated.
    fn name(&self, expression: &Expression) -> Option<Arc<str>> {
        match self.evaluator.value(expression) {
            Ok(Value::String(name)) => Some(name),
            _ => None,
        }
    }

    /// The graph needs a resource's name before anything converges.
    fn resource_name(&mut self, expression: &Expression) -> Option<Arc<str>> {
        let value = match &expression.form {
            Form::Literal(value) => value.clone(),
            _ => self.constant(expression, "a resource's name")?,
        };
        let found = match value {
            Value::String(name) if self.blueprint.loops.contains_key(&name) => {
                let fault = Diagnostic::new(format!("`{name}` has `for_each`, so it is many resources"));
                self.fault(expression.at, || {
                    fault.with_hint(format!("name one, as in `{name}/KEY`, or write `${{{name}}}`"))
                });
                return None;
            }
            Value::String(name) => return Some(name),
            Value::Number(number) => return Some(number.as_str().into()),
            Value::Secret(..) => "a secret",
            other => spelling::kind(&other),
        };
        self.fault(expression.at, || Diagnostic::new(format!("a resource's name must be text, not {found}")));
        None
    }
}

impl std::fmt::Display for Holder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Resource(name) => write!(formatter, "resource `{name}`"),
            Self::Output(name) => write!(formatter, "output `{name}`"),
            Self::Condition(name) => write!(formatter, "condition `{name}`"),
            Self::Local(name) => write!(formatter, "local `{name}`"),
            Self::Parameter(name) => write!(formatter, "parameter `{name}`"),
            Self::Imports => formatter.write_str("`imports`"),
        }
    }
}
