//! What providers have said to questions that change nothing, so that none is asked twice.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use sinter_model::Value;
use sinter_model::provider::{Answer, Build, Call, Existing, Method, ResourceType, State};
use sinter_template::{Blueprint, Instance};

/// The object that a call is about.
#[derive(Clone)]
pub(crate) struct Subject {
    pub resource_type: ResourceType,
    pub path: Arc<str>,
    pub unique_name: Arc<str>,
    pub ignored: Vec<Arc<str>>,
}

impl Subject {
    pub fn call(self, root: &Arc<str>, build: Option<Build>, method: Method) -> Call {
        let Self { resource_type, path, unique_name, ignored } = self;
        let (stack, resource_name) = match path.rsplit_once('/') {
            Some((parent, name)) => (format!("{root}/{parent}").into(), name.into()),
            None => (root.clone(), path),
        };
        Call { resource_type, build, stack, resource_name, unique_name, ignored, method }
    }
}

/// Holds all that its answer depends on.
#[derive(Clone, PartialEq)]
pub(crate) enum Question {
    Plan { old: Option<Existing>, properties: Value },
    Read { id: Arc<str>, properties: Value },
    ReadAgain { properties: Value, state: State },
    Upgrade { from_version: u32, old: Existing },
    LookUp { properties: Value },
}

impl From<Question> for Method {
    fn from(question: Question) -> Self {
        match question {
            Question::Plan { old, properties } => Self::Plan { old, properties, child: None },
            Question::Read { id, properties } => Self::Read { id, properties, state: None },
            Question::ReadAgain { properties, state } => {
                Self::Read { id: state.id.clone(), properties, state: Some(state) }
            }
            Question::Upgrade { from_version, old } => Self::Upgrade { from_version, old },
            Question::LookUp { properties } => Self::LookUp { properties },
        }
    }
}

type Exchange = Arc<(ResourceType, Question, Answer)>;

/// The work of a plan that its run need not do again, and the answers that the run has had since. An entry is
/// used only if its inputs are exactly the run's, so none can be wrong, and losing them costs only time.
/// Everything is kept by path, and nothing depends on its order.
#[derive(Clone, Default)]
pub struct Cache {
    answers: HashMap<Arc<str>, Vec<Exchange>>,
    blueprints: HashMap<Arc<str>, Arc<(Instance, Blueprint)>>,
}

impl Cache {
    pub(crate) fn answer(&self, subject: &Subject, question: &Question) -> Option<&Answer> {
        let mut known = self.answers.get(&subject.path)?.iter();
        known.find(|it| it.0 == subject.resource_type && it.1 == *question).map(|it| &it.2)
    }

    pub(crate) fn remember(&mut self, subject: Subject, question: Question, answer: Answer) {
        let exchange = Arc::new((subject.resource_type, question, answer));
        self.answers.entry(subject.path).or_default().push(exchange);
    }

    pub(crate) fn has_answers(&self) -> bool {
        !self.answers.is_empty()
    }

    pub(crate) fn forget_answers(&mut self, path: &str) {
        self.answers.remove(path);
    }

    /// `path` is that of the resource which holds the stack.
    pub(crate) fn keep_blueprint(&mut self, path: Arc<str>, instance: Instance, blueprint: Blueprint) {
        self.blueprints.insert(path, Arc::new((instance, blueprint)));
    }

    pub(crate) fn take_blueprint(&mut self, path: &str) -> Option<Arc<(Instance, Blueprint)>> {
        self.blueprints.remove(path)
    }
}

/// It holds secrets that are not yet marked.
impl fmt::Debug for Cache {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Cache").finish_non_exhaustive()
    }
}
