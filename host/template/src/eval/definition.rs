//! A resource of one stack: its resolved type, its options, and what it depends on.

use std::sync::Arc;
use std::time::Duration;

use sinter_model::{Diagnostic, Value};

use super::references::{Reference, ReferenceFinder};
use crate::ir::{Child, Declaration, Expression, Form, Target, Traits, spelling, truth};
use crate::syntax::Position;

/// Far enough off to mean "never", and near enough to add to any clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Clone, Debug)]
pub struct Definition {
    /// With `type_name`, the type that the written one resolves to.
    pub provider: Arc<str>,
    pub type_name: Arc<str>,
    /// Distinct.
    pub dependencies: Vec<Arc<str>>,
    /// The folder at which the relative names of its child stack start.
    pub base: Arc<str>,
    /// Its properties are converted to their schema's types.
    pub coerce: bool,
    pub retain: bool,
    pub protect: bool,
    /// What `replace` says, if it is written.
    pub delete_first: Option<bool>,
    /// Names of properties, or JSON Pointers to parts of them.
    pub ignore_changes: Vec<Arc<str>>,
    pub external_id: Option<Arc<str>>,
    pub timeout: Option<Duration>,
    /// Its condition or `for_each` is not known yet. Unless it is a gate, only a preview meets this.
    pub tentative: bool,
    /// It is tentative until [`crate::Blueprint::decide`] can tell, from its dependencies.
    pub is_gate: bool,
    /// For a member of a `for_each`, the map of its `key` and `value`. For a stand-in, unknown.
    pub(crate) each: Option<Value>,
    /// The file that is its type.
    pub(crate) file: Option<Arc<str>>,
    pub(crate) traits: &'static Traits,
    pub(crate) declaration: Arc<Declaration>,
    pub(crate) references: Box<[Reference]>,
    /// How many of the first references it waits for. A stand-in only checks those of its members.
    pub(crate) awaited: usize,
}

/// Which part of a resource an error is about.
#[derive(Clone, Copy, Debug)]
pub enum Part<'a> {
    Name,
    Type,
    /// What a JSON Pointer reaches in the evaluated properties, or the nearest that is written out.
    Value(&'a str),
    /// The last key of such a pointer.
    Key(&'a str),
    /// An entry of `ignore_changes`, by its index.
    Ignored(usize),
}

impl Definition {
    /// Without a target, the type is at fault and both its names are empty.
    pub(crate) fn new(
        declaration: Arc<Declaration>,
        target: Option<Target>,
        base: &Arc<str>,
        coerce: bool,
    ) -> Self {
        let (provider, type_name, traits, file) = match target {
            Some(Target { provider, name, traits, file }) => (provider, name, traits, file),
            None => (Arc::default(), Arc::default(), &Traits::ORDINARY, None),
        };
        let (file, own_base) = file.map_or((None, None), |file| (Some(file.name), file.base));
        let ignored = |(name, _): &(Arc<str>, Position)| {
            let pointer = sinter_model::pointer::child("", name).replace('.', "/");
            match file {
                Some(_) => format!("{}{pointer}", Child::PARAMETERS).into(),
                None if name.contains('.') => pointer.into(),
                None => name.clone(),
            }
        };
        Self {
            provider,
            type_name,
            dependencies: Vec::new(),
            base: own_base.unwrap_or_else(|| base.clone()),
            coerce,
            retain: false,
            protect: false,
            delete_first: None,
            ignore_changes: declaration.ignore_changes.iter().map(ignored).collect(),
            external_id: None,
            timeout: None,
            tentative: false,
            is_gate: false,
            each: None,
            file,
            traits,
            declaration,
            references: Box::default(),
            awaited: 0,
        }
    }

    /// It finds an object by its properties, and manages none.
    pub fn looks_up(&self) -> bool {
        self.declaration.looks_up
    }

    /// It stands for all the members of a `for_each` whose keys are not known.
    pub fn is_stand_in(&self) -> bool {
        self.each == Some(Value::Unknown)
    }

    /// The indices of its dependencies, and of those that a stand-in's members may have. They may repeat.
    pub fn references(&self) -> impl Iterator<Item = usize> {
        self.references.iter().map(|reference| reference.index)
    }

    /// False only in an examination that has reported the type.
    pub fn has_type(&self) -> bool {
        !self.provider.is_empty()
    }

    /// A pointer into the evaluated properties, as one into those that are written. `None` for what
    /// comes from the type.
    pub fn as_written<'a>(&self, pointer: &'a str) -> Option<&'a str> {
        if self.file.is_some() { pointer.strip_prefix(Child::PARAMETERS) } else { Some(pointer) }
    }

    /// Puts a fault at the line of one part of the resource.
    pub fn place(&self, part: Part, fault: Diagnostic) -> Diagnostic {
        let declaration = &self.declaration;
        let of_type = declaration.type_name.as_ref().map_or(declaration.at, |(_, at)| *at);
        let at = match part {
            Part::Name => declaration.at,
            Part::Type => of_type,
            Part::Ignored(index) => {
                declaration.ignore_changes.get(index).map_or(declaration.at, |(_, at)| *at)
            }
            Part::Value(pointer) | Part::Key(pointer) => {
                self.as_written(pointer).map_or(of_type, |pointer| {
                    let keys: Vec<_> = sinter_model::pointer::keys(pointer).collect();
                    declaration.properties.locate(&keys, matches!(part, Part::Key(_)))
                })
            }
        };
        declaration.document.place(at, fault)
    }

    /// Evaluates the options, which must be known before anything converges.
    pub(crate) fn read_options(&mut self, finder: &mut ReferenceFinder) {
        self.read_timeout_property();
        let declaration = self.declaration.clone();
        for key in ["deletion_policy", "protect", "replace", "external_id", "timeout"] {
            let Some(expression) = declaration.option(key) else { continue };
            let Some(value) = finder.constant(expression, &format!("`{key}`")) else { continue };
            if let Err(expected) = self.set_option(key, &value) {
                let message = format!("`{key}` must be {expected}, not {}", spelling::quoted(&value));
                finder.fault(expression.at, || Diagnostic::new(message));
            }
        }
    }

    fn read_timeout_property(&mut self) {
        if let Some(property) = self.traits.timeout_minutes
            && let Some((_, Expression { form: Form::Literal(Value::Number(minutes)), .. })) =
                self.declaration.properties.entry(property)
        {
            let timeout =
                Duration::try_from_secs_f64(minutes.as_f64() * 60.0).ok().filter(|it| !it.is_zero());
            self.timeout = timeout.map(|timeout| timeout.min(LONGEST_TIMEOUT));
        }
    }

    fn set_option(&mut self, key: &str, value: &Value) -> Result<(), &'static str> {
        let text = match value {
            Value::Null => return Ok(()),
            Value::String(text) => text,
            Value::Number(number) => number.as_str(),
            _ => "",
        };
        match (key, text) {
            ("deletion_policy", "retain" | "Retain") => self.retain = true,
            ("deletion_policy", "delete" | "Delete") => {}
            ("deletion_policy", _) => return Err("`delete` or `retain`"),
            ("replace", "create_first" | "delete_first") => self.delete_first = Some(text == "delete_first"),
            ("replace", _) => return Err("`create_first` or `delete_first`"),
            ("protect", _) => self.protect = truth(value.exposed()).ok_or("true or false")?,
            ("external_id", "") => return Err("an id that is neither empty nor secret"),
            ("external_id", id) => self.external_id = Some(id.into()),
            _ => {
                let timeout =
                    humantime::parse_duration(text).ok().filter(|it| !it.is_zero() && *it <= LONGEST_TIMEOUT);
                self.timeout = Some(timeout.ok_or("a duration such as `90s` or `10m`, of at most a year")?);
            }
        }
        Ok(())
    }
}
