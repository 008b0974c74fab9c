//! A function's only way into its arguments, so that none can lose a secret's mark, take an unknown
//! for data, or outgrow the limits.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use sinter_model::{Diagnostic, MASK, Map, Secrets, Value, limits, weight::Excess};

use super::meter::{Meter, Searcher, Tally};
use crate::ir::{Semantics, spelling};

/// Why a function gives no value.
pub(crate) enum Halt {
    /// It had to read something that is not known yet.
    Unknown,
    Fault(Box<Diagnostic>),
}

impl From<Diagnostic> for Halt {
    fn from(fault: Diagnostic) -> Self {
        Self::Fault(Box::new(fault))
    }
}

impl From<Excess> for Halt {
    fn from(excess: Excess) -> Self {
        Diagnostic::from(excess).into()
    }
}

impl From<String> for Halt {
    fn from(message: String) -> Self {
        Diagnostic::new(message).into()
    }
}

impl From<&str> for Halt {
    fn from(message: &str) -> Self {
        Diagnostic::new(message).into()
    }
}

pub(crate) type Outcome<T = Value> = Result<T, Halt>;

pub(crate) struct Call<'a> {
    pub semantics: Semantics,
    meter: &'a Meter,
    /// A secret has been read, so the result is secret.
    tainted: Cell<bool>,
    /// What the result may have been joined from.
    secrets: RefCell<Secrets>,
}

impl<'a> Call<'a> {
    /// Runs a function, and marks its result by what it read.
    pub fn run(
        semantics: Semantics,
        meter: &'a Meter,
        function: impl FnOnce(&Self) -> Outcome,
    ) -> Result<Value, Diagnostic> {
        let call = Self { semantics, meter, tainted: Cell::new(false), secrets: RefCell::default() };
        let outcome = function(&call)
            .and_then(|value| if call.tainted.get() { call.conceal(value) } else { Ok(value) });
        meter.note(call.tainted.get(), matches!(outcome, Err(Halt::Unknown)));
        match outcome {
            Ok(value) => Ok(value),
            Err(Halt::Unknown) => Ok(Value::Unknown),
            Err(Halt::Fault(fault)) => Err(*fault),
        }
    }

    /// Marks a value as secret, with the secrets that it holds as its ingredients.
    pub fn conceal(&self, value: Value) -> Outcome {
        self.spend(value.weigh()? / 16)?;
        if !self.tainted.get() {
            self.secrets.borrow_mut().extend(&value);
        }
        Ok(self.secrets.borrow().seal(value))
    }

    /// A part of what has been opened, for an expression to use: secret if that was.
    pub fn share_mark(&self, part: &Value) -> Value {
        if self.tainted.get() { part.clone().into_secret() } else { part.clone() }
    }

    /// Makes the result secret if any secret has been read since then.
    pub fn inherit_mark(&self, since: Tally) {
        self.tainted.update(|tainted| tainted || self.meter.tally().secrets > since.secrets);
    }

    /// For one item of a result, which may be unknown while the others are not.
    pub fn or_unknown(&self, outcome: Outcome) -> Outcome {
        let Err(Halt::Unknown) = outcome else { return outcome };
        self.meter.note(false, true);
        Ok(Value::Unknown)
    }

    pub fn cached_regex(
        &self,
        pattern: &str,
        compile: impl FnOnce() -> Outcome<Searcher>,
    ) -> Outcome<Rc<Searcher>> {
        let mut known = self.meter.regexes.borrow_mut();
        if !known.contains_key(pattern) {
            known.insert(pattern.to_owned(), Rc::new(compile()?));
        }
        Ok(known[pattern].clone())
    }

    /// To be called before the work is done.
    pub fn spend(&self, weight: usize) -> Outcome<()> {
        Ok(self.meter.spend(weight)?)
    }

    /// For work that goes through a text once and builds nothing, which is far cheaper.
    pub fn spend_on_search(&self, text: &str) -> Outcome<()> {
        self.spend(1 + text.len() / 16)
    }

    /// Reads the outside of a value. Its items keep their own marks.
    pub fn open<'v>(&self, value: &'v Value) -> Outcome<&'v Value> {
        match value {
            // A look-up must not cost as much as the whole of what it looks in.
            Value::Secret(inner, ingredients) if matches!(**inner, Value::List(_) | Value::Map(_)) => {
                self.tainted.set(true);
                self.secrets.borrow_mut().add_ingredients(ingredients);
            }
            _ => self.note_secret(value)?,
        }
        match value.exposed() {
            Value::Unknown => Err(Halt::Unknown),
            plain => Ok(plain),
        }
    }

    /// Reads all of a value.
    pub fn read<'v>(&self, value: &'v Value) -> Outcome<&'v Value> {
        self.spend(value.weigh()?)?;
        if value.has_unknown() {
            return Err(Halt::Unknown);
        }
        if value.has_secret() {
            self.tainted.set(true);
            self.secrets.borrow_mut().extend(value);
        }
        Ok(value.exposed())
    }

    /// Notes a value that is secret as a whole.
    fn note_secret(&self, value: &Value) -> Outcome<()> {
        if let Value::Secret(..) = value {
            self.tainted.set(true);
            self.spend(value.weigh()? / 16)?;
            self.secrets.borrow_mut().extend(value);
        }
        Ok(())
    }

    /// What two values share if they are equal.
    pub fn identity(&self, value: &Value) -> Outcome<String> {
        Ok(spelling::identity(self.read(value)?, self.semantics))
    }

    pub fn text<'v>(&self, value: &'v Value, role: &str) -> Outcome<&'v Arc<str>> {
        match self.open(value)? {
            Value::String(text) => Ok(text),
            other => Err(mismatch(role, "text", other)),
        }
    }

    /// Null counts as empty, as it does throughout Heat.
    pub fn list<'v>(&self, value: &'v Value, role: &str) -> Outcome<&'v [Value]> {
        self.note_secret(value)?;
        match self.open(value)? {
            Value::List(items) => self.spend(items.len() * limits::ITEM_WEIGHT).map(|()| items.as_slice()),
            Value::Null => Ok(&[]),
            other => Err(mismatch(role, "a list", other)),
        }
    }

    /// Null counts as empty.
    pub fn map(&self, value: &Value, role: &str) -> Outcome<Arc<Map>> {
        self.note_secret(value)?;
        match self.open(value)? {
            Value::Map(entries) => self.spend(entries.len() * limits::ITEM_WEIGHT).map(|()| entries.clone()),
            Value::Null => Ok(Arc::default()),
            other => Err(mismatch(role, "a map", other)),
        }
    }

    pub fn arguments<'v, const N: usize>(&self, value: &'v Value) -> Outcome<&'v [Value; N]> {
        let items = self.list(value, "the argument")?;
        items.try_into().map_err(|_| format!("expected {N} arguments, not {}", items.len()).into())
    }

    /// An integer, or text that spells one.
    pub fn index(&self, value: &Value) -> Outcome<Option<i64>> {
        Ok(match self.open(value)? {
            Value::Number(number) => number.as_i64(),
            Value::String(text) => text.trim().parse().ok(),
            _ => None,
        })
    }

    pub fn has_read_secret(&self) -> bool {
        self.tainted.get()
    }

    pub fn suggest_key(&self, fault: Diagnostic, wrong: &str, holder: &Value) -> Diagnostic {
        match holder {
            Value::Map(entries) if !self.has_read_secret() => {
                fault.suggesting(wrong, entries.keys().map(|key| &**key))
            }
            _ => fault,
        }
    }

    /// Text from the arguments, for an error.
    pub fn quote(&self, text: &str) -> String {
        if self.tainted.get() { MASK.to_owned() } else { spelling::quoted(&text.into()) }
    }
}

pub(super) fn mismatch(role: &str, expected: &str, found: &Value) -> Halt {
    format!("{role} must be {expected}, not {}", spelling::kind(found)).into()
}

/// A negative index counts from the end.
pub(crate) fn position(index: i64, length: usize) -> Option<usize> {
    let from_start = if index < 0 { index.checked_add_unsigned(length as u64)? } else { index };
    usize::try_from(from_start).ok().filter(|position| *position < length)
}
