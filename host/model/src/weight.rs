//! Measures values. They share their parts, so a small one in memory can be vast when written out.

use std::sync::Arc;

use crate::provider::{Answer, ChildStack, ChildWork, Progress, State, TemplateSource};
use crate::{Diagnostic, DiagnosticKind, Value, limits};

impl Value {
    /// The weight as [`limits::VALUE_WEIGHT`] counts it, or which limit the value passes. It takes
    /// no longer to refuse a vast value than to weigh one at the limit.
    pub fn weigh(&self) -> Result<usize, Excess> {
        let mut weight = 0;
        add(self, 0, 0, &mut weight)?;
        Ok(weight)
    }

    /// The weight, with no limit, of what has been weighed before or has been read from text.
    pub fn weight(&self) -> usize {
        self.weight_below(0)
    }

    fn weight_below(&self, keys: usize) -> usize {
        let of_entry = |(key, entry): (&Arc<str>, &Self)| key.len() + entry.weight_below(keys + key.len());
        item_weight(keys)
            + match self {
                Self::String(text) => text.len(),
                Self::Number(number) => number.as_str().len(),
                Self::Secret(inner, _) => inner.weight_below(keys),
                Self::List(items) => items.iter().map(|item| item.weight_below(keys)).sum(),
                Self::Map(entries) => entries.iter().map(of_entry).sum(),
                Self::Null | Self::Bool(_) | Self::Unknown => 0,
            }
    }

    /// Whether the two are one in memory, secret or not, so that one costs nothing beside the other.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        match (self.exposed(), other.exposed()) {
            (Self::String(one), Self::String(other)) => Arc::ptr_eq(one, other),
            (Self::List(one), Self::List(other)) => Arc::ptr_eq(one, other),
            (Self::Map(one), Self::Map(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

impl State {
    pub fn weight(&self) -> usize {
        let reference = self.reference.as_deref().map_or(0, str::len);
        self.id.len() + reference + self.attributes.weight() + self.private.0.len()
    }
}

impl ChildStack {
    fn weight(&self) -> usize {
        let (TemplateSource::Inline(text) | TemplateSource::Bundled(text)) = &self.template;
        text.len() + self.parameters.weight() + self.keep.iter().map(|name| name.len()).sum::<usize>()
    }
}

impl Answer {
    pub fn weight(&self) -> usize {
        let of_state = |state: &Option<State>| state.as_ref().map_or(0, State::weight);
        match self {
            Self::Progress(Progress::Done(state)) => of_state(state),
            Self::Progress(Progress::Pending { state, checkpoint, .. }) => {
                of_state(state) + checkpoint.0.len()
            }
            Self::Progress(Progress::Child { work, state, checkpoint }) => {
                let child = if let ChildWork::Converge(child) = work { child.weight() } else { 0 };
                child + state.weight() + checkpoint.0.len()
            }
            Self::Proposal(it) => it.attributes.weight() + it.child.as_ref().map_or(0, ChildStack::weight),
            Self::Read(Some(it)) | Self::Upgraded(it) => it.properties.weight() + it.state.weight(),
            Self::Read(None) => 0,
            Self::Found(attributes) => attributes.weight(),
            Self::Failure(failure) => failure.message.len() + of_state(&failure.state),
            Self::Lost(reason) | Self::NotRun(reason) => reason.len(),
        }
    }
}

/// The limit that a value, or the work on one, passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Size,
    Depth,
    Steps,
    Recursion,
}

impl From<Excess> for Diagnostic {
    fn from(excess: Excess) -> Self {
        match excess {
            Excess::Size => {
                let limit = limits::VALUE_WEIGHT / limits::MIB;
                Self::new(format!("the value expands past the size limit of {limit} MiB"))
                    .of_kind(DiagnosticKind::TooLarge)
            }
            Excess::Steps => Self::new(format!(
                "the value takes more steps than the limit of {}",
                limits::EVALUATION_STEPS
            ))
            .of_kind(DiagnosticKind::TooLarge),
            Excess::Recursion => {
                let limit = limits::EVALUATION_DEPTH;
                Self::new(format!("evaluation nests deeper than the limit of {limit} levels"))
                    .of_kind(DiagnosticKind::TooLarge)
            }
            Excess::Depth => {
                Self::new(format!("the value nests deeper than the limit of {} levels", limits::DATA_DEPTH))
            }
        }
    }
}

/// The items in the lists and objects of a JSON text. They are counted before anything is built, since two bytes
/// of JSON can take sixty times that.
pub fn json_items(json: &[u8]) -> usize {
    let (mut bytes, mut items, mut in_text) = (json.iter(), 0, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_text = !in_text,
            b',' | b'[' | b'{' if !in_text => items += 1,
            _ => {}
        }
    }
    items
}

/// Refuses a number of items that no value can have, so that they need not be built.
pub fn check_items(items: usize) -> Result<(), Excess> {
    if items > limits::VALUE_WEIGHT / limits::ITEM_WEIGHT { Err(Excess::Size) } else { Ok(()) }
}

/// `keys` is the size of the keys that lead to the item. Whatever marks, compares or blames it spells them out.
fn item_weight(keys: usize) -> usize {
    limits::ITEM_WEIGHT + keys.saturating_sub(limits::POINTER_BYTES)
}

fn add(value: &Value, depth: usize, keys: usize, weight: &mut usize) -> Result<(), Excess> {
    if depth > limits::DATA_DEPTH {
        return Err(Excess::Depth);
    }
    *weight += item_weight(keys);
    match value {
        Value::String(text) => *weight += text.len(),
        Value::Number(number) => *weight += number.as_str().len(),
        Value::Secret(inner, _) => add(inner, depth, keys, weight)?,
        Value::List(items) => items.iter().try_for_each(|item| add(item, depth + 1, keys, weight))?,
        Value::Map(entries) => entries.iter().try_for_each(|(key, entry)| {
            *weight += key.len();
            add(entry, depth + 1, keys + key.len(), weight)
        })?,
        Value::Null | Value::Bool(_) | Value::Unknown => {}
    }
    if *weight > limits::VALUE_WEIGHT { Err(Excess::Size) } else { Ok(()) }
}
