//! Child stacks: a resource that expands into other resources.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::marks::{parse, to_text};
use crate::{Action, Failure, Marked, Marks, Result, wit};

/// What the host should do with an object's child stack.
pub enum ChildWork {
    Converge(ChildStack),
    Delete,
    Act(Action),
}

impl ChildWork {
    pub(crate) fn encode(self) -> wit::ChildWork {
        match self {
            Self::Converge(child) => wit::ChildWork::Converge(child.0),
            Self::Delete => wit::ChildWork::Delete,
            Self::Act(Action { name, arguments }) => {
                wit::ChildWork::Act(wit::Action { name, arguments: to_text(&arguments) })
            }
        }
    }
}

/// A desired state for a child stack.
pub struct ChildStack(pub(crate) wit::ChildStack);

impl ChildStack {
    /// A template's text. Pass data as [`parameters`](Self::parameters), never in the text.
    pub fn inline(template: impl Into<String>) -> Self {
        Self::new(wit::TemplateSource::Inline(template.into()))
    }

    /// A file that was submitted with the root stack.
    pub fn bundled(name: impl Into<String>) -> Self {
        Self::new(wit::TemplateSource::Bundled(name.into()))
    }

    fn new(template: wit::TemplateSource) -> Self {
        Self(wit::ChildStack { template, parameters: Marks::default().attach("{}".into()), keep: Vec::new() })
    }

    pub fn parameters(mut self, parameters: &impl Serialize, marks: &Marks) -> Self {
        self.0.parameters = marks.attach(to_text(parameters));
        self
    }

    /// Resources to leave as they are for now, as in a rolling update.
    pub fn keep(mut self, names: Vec<String>) -> Self {
        self.0.keep = names;
        self
    }
}

/// How the work on a child stack ended.
pub enum ChildOutcome {
    Complete(ChildResult),
    /// The path of the resource that failed, and its reason.
    Failed(String),
    Cancelled,
    /// There is no child stack.
    Missing,
}

impl ChildOutcome {
    /// The result of work that completed, or `None` if there is no child stack. The child's failure becomes
    /// the parent's, in its own words.
    pub fn into_result(self) -> Result<Option<ChildResult>> {
        match self {
            Self::Complete(result) => Ok(Some(result)),
            Self::Missing => Ok(None),
            Self::Failed(reason) => Err(Failure::permanent(reason)),
            Self::Cancelled => Err(Failure::permanent("the child stack was cancelled")),
        }
    }

    pub(crate) fn decode(outcome: wit::ChildOutcome) -> Self {
        match outcome {
            wit::ChildOutcome::Complete(result) => Self::Complete(ChildResult(result)),
            wit::ChildOutcome::Failed(reason) => Self::Failed(reason),
            wit::ChildOutcome::Cancelled => Self::Cancelled,
            wit::ChildOutcome::Missing => Self::Missing,
        }
    }
}

/// What a child stack came to. Only what is asked for is parsed.
pub struct ChildResult(pub(crate) wit::ChildResult);

impl ChildResult {
    pub fn outputs<T: DeserializeOwned>(&self) -> Result<Marked<T>> {
        read(&self.0.outputs, "outputs of the child stack")
    }

    /// Each resource's name, mapped to its `reference` and `attributes`.
    pub fn resources<T: DeserializeOwned>(&self) -> Result<Marked<T>> {
        read(&self.0.resources, "resources of the child stack")
    }
}

fn read<T: DeserializeOwned>(value: &wit::Value, what: &str) -> Result<Marked<T>> {
    let mut marks = Marks::default();
    value.secret.iter().for_each(|place| marks.set_secret(place));
    value.unknown.iter().for_each(|place| marks.set_unknown(place));
    Ok(Marked { data: parse(&value.data, what)?, marks })
}
