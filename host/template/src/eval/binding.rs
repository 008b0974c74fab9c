//! Gives each parameter of one stack its value.

use std::sync::Arc;

use sinter_model::budget::Share;
use sinter_model::{Diagnostic, Diagnostics, Map, Value, limits};

use crate::frontend::environment::{self, Environment, Settings};
use crate::ir::{Implicit, Matcher, Origin, Parameter, Template, Type};
use crate::{Blueprint, Instance, Source};

/// A fault in what a stack was given. A parent can report it at its own line.
#[derive(Debug)]
pub struct ArgumentFault {
    pub parameter: Arc<str>,
    /// The name is at fault, not the value.
    pub in_key: bool,
    pub fault: Diagnostic,
}

struct Binder<'a> {
    template: &'a Template,
    instance: &'a Instance,
    environment: &'a Environment,
    matcher: Matcher<'a>,
    share: &'a Share,
    faults: &'a mut Diagnostics,
    arguments: Vec<ArgumentFault>,
}

/// A parameter that is at fault is unknown, and so are all after the budget is overrun.
pub(crate) fn bind(
    blueprint: &Blueprint,
    instance: &Instance,
    faults: &mut Diagnostics,
) -> (Map, Vec<ArgumentFault>) {
    let (Blueprint { template, library, budget, share, .. }, nothing) = (blueprint, Environment::default());
    let environment = if instance.isolated { &nothing } else { library.environment() };
    let matcher = Matcher { compiled: library.patterns(), budget };
    let mut binder =
        Binder { template, instance, environment, matcher, share, faults, arguments: Vec::new() };
    binder.refuse_undeclared();
    let implicit = |(name, implicit): &(&str, Implicit)| {
        let value = match implicit {
            Implicit::StackName => Value::String(instance.stack_name.clone()),
            Implicit::StackId => instance.stack_id.clone(),
            Implicit::Empty => "".into(),
        };
        (Arc::from(*name), value)
    };
    let mut values: Map = template.implicit.iter().map(implicit).collect();
    for (name, parameter) in &template.parameters {
        values.insert(name.clone(), binder.value(name, parameter).unwrap_or(Value::Unknown));
    }
    (values, binder.arguments)
}

impl Binder<'_> {
    fn is_root(&self) -> bool {
        self.instance.source == Source::Root
    }

    fn refuse_undeclared(&mut self) {
        let template = self.template;
        let undeclared = |name: &Arc<str>| !template.parameters.contains_key(name);
        if let Value::Map(given) = self.instance.parameters.exposed() {
            for name in given.keys().filter(|name| undeclared(name)).take(limits::DIAGNOSTICS) {
                let fault = template.unknown_parameter(name).at(&template.document.name, 0, 0);
                self.arguments.push(ArgumentFault { parameter: name.clone(), in_key: true, fault });
            }
        }
        if self.is_root() {
            let settings = self.environment.parameters.iter().filter(|(name, _)| undeclared(name));
            for (name, setting) in settings.filter_map(|(name, settings)| Some((name, settings.last()?))) {
                self.faults
                    .push_with(|| setting.document.place(setting.entry.at, template.unknown_parameter(name)));
            }
        }
    }

    /// The request wins, then `parameters`, then `parameter_defaults`, then the template's default.
    fn value(&mut self, name: &Arc<str>, parameter: &Parameter) -> Option<Value> {
        let (environment, semantics) = (self.environment, self.template.semantics);
        self.matcher.budget.check().ok()?;
        if let Err(reason) = parameter.constraints.iter().try_for_each(|it| it.prepare(self.matcher)) {
            self.matcher.budget.check().ok()?;
            let fault = Diagnostic::new(reason).about(format_args!("parameter `{name}`"));
            self.faults.push(self.template.document.place(parameter.at, fault));
            return None;
        }
        // A default that is wrong is an error even while it is not used.
        let mut value =
            self.setting(&environment.defaults, name, parameter).or_else(|| self.default(name, parameter));
        if self.is_root() {
            value = self.setting(&environment.parameters, name, parameter).or(value);
        }
        // Heat takes the parameters of an inline template as it takes a request's.
        let origin = match self.instance.source {
            Source::Root => Origin::Written,
            Source::Inline { .. } if semantics.coerces => Origin::Written,
            _ => Origin::Passed,
        };
        let given = match self.instance.parameters.get(name) {
            Some(given) if *given.exposed() != Value::Null => Some(given),
            Some(_) if origin == Origin::Written => None,
            Some(_) if semantics.coerces => parameter.kind.map(Type::empty),
            Some(null) if value.is_none() && parameter.kind == Some(Type::Json) => Some(null),
            _ => None,
        };
        let outcome = match (given, value) {
            (Some(given), _) => self.accept(name, parameter, &given, origin),
            (None, Some(value)) => Ok(value),
            (None, None) if self.is_root() => {
                Err(Diagnostic::new(format!("parameter `{name}` has no value"))
                    .with_hint(format!("give it with `-p {name}=VALUE` or in an environment file")))
            }
            (None, None) => Err(Diagnostic::new(format!("parameter `{name}` has no value"))),
        };
        let note = |fault| {
            let fault = self.template.document.place(parameter.at, fault);
            self.arguments.push(ArgumentFault { parameter: name.clone(), in_key: false, fault });
        };
        outcome.map_err(note).ok()
    }

    fn accept(
        &self,
        name: &Arc<str>,
        parameter: &Parameter,
        value: &Value,
        origin: Origin,
    ) -> Result<Value, Diagnostic> {
        let value = if self.environment.encrypted.contains(name) {
            value.clone().into_secret()
        } else {
            value.clone()
        };
        let accepted = parameter.accept(&value, origin, self.template.semantics, self.matcher);
        // A value that is taken as it is costs nothing, however many stacks get it. Expansion reports an overrun.
        let is_copied = accepted.as_ref().is_ok_and(|accepted| !accepted.is_shared_with(&value));
        let passes = parameter.constraints.len() + usize::from(is_copied || accepted.is_err());
        if passes > 0 {
            let weight = accepted.as_ref().unwrap_or(&value).weight();
            _ = self.matcher.budget.work(passes.saturating_mul(1 + weight / limits::STEP_WEIGHT));
            _ = self.share.hold(if is_copied { weight - limits::ITEM_WEIGHT } else { 0 });
        }
        match accepted {
            Err(_) if self.matcher.budget.check().is_err() => Ok(Value::Unknown),
            accepted => accepted.map_err(|reason| Diagnostic::new(format!("parameter `{name}` {reason}"))),
        }
    }

    fn default(&mut self, name: &Arc<str>, parameter: &Parameter) -> Option<Value> {
        let (default, at) = parameter.default.as_ref()?;
        let accepted = self.accept(name, parameter, default, Origin::Written).map_err(|fault| {
            let fault = Diagnostic::new(format!("the default of {}", fault.message));
            self.template.document.place(*at, fault)
        });
        Some(self.or_unknown(accepted))
    }

    fn setting(&mut self, settings: &Settings, name: &Arc<str>, parameter: &Parameter) -> Option<Value> {
        let combined = environment::combine(settings.get(name)?, parameter.kind, self.template.semantics);
        let accepted = combined.transpose()?.and_then(|(value, setting)| {
            let accepted = self.accept(name, parameter, &value, Origin::Written);
            accepted.map_err(|fault| setting.document.place(setting.entry.value.at, fault))
        });
        Some(self.or_unknown(accepted))
    }

    fn or_unknown(&mut self, accepted: Result<Value, Diagnostic>) -> Value {
        accepted.map_err(|fault| self.faults.push(fault)).unwrap_or(Value::Unknown)
    }
}
