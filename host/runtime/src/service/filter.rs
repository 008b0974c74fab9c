//! Which stacks of a list, or entries of the feed, a client has asked for.

use sinter_engine::record::upkeep::Labels;
use sinter_engine::report::Outcome;

use super::{StackName, labels};
use crate::api::{FilterQuery, Problem, ProblemKind};

/// What `outcome` can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Ended(Outcome),
    /// Only a stack can be.
    Running,
    /// Only an entry of the feed can be.
    Drift,
}

const WORDS: [(&str, Standing); 7] = [
    ("complete", Standing::Ended(Outcome::Complete)),
    ("failed", Standing::Ended(Outcome::Failed)),
    ("rolled-back", Standing::Ended(Outcome::RolledBack)),
    ("cancelled", Standing::Ended(Outcome::Cancelled)),
    ("superseded", Standing::Ended(Outcome::Superseded)),
    ("running", Standing::Running),
    ("drift", Standing::Drift),
];

#[derive(Clone, Debug)]
pub struct Filter {
    pub prefix: String,
    /// All must be there. With no value, any will do.
    labels: Vec<(String, Option<String>)>,
    /// Any will do. With none, all do.
    standings: Vec<Standing>,
}

impl Filter {
    /// `other` is the one standing besides the outcomes that what is filtered can have.
    pub fn new(query: &FilterQuery, other: Standing) -> Result<Self, Problem> {
        let prefix = query.prefix.clone().unwrap_or_default();
        if !prefix.is_empty() {
            let malformed = |why| ProblemKind::Malformed.because(format!("in `prefix`: {why}"));
            prefix.parse::<StackName>().map_err(malformed)?;
        }
        let label = |term: &str| {
            let (key, value) = term.split_once('=').map_or((term, None), |(key, value)| (key, Some(value)));
            labels::check(key, value).map(|()| (key.to_owned(), value.map(str::to_owned)))
        };
        let words = WORDS.iter().filter(|(_, it)| matches!(it, Standing::Ended(_)) || *it == other);
        let standing = |term: &str| {
            words.clone().find(|(word, _)| *word == term).map(|(_, standing)| *standing).ok_or_else(|| {
                let known: Vec<_> = words.clone().map(|(word, _)| *word).collect();
                ProblemKind::Malformed
                    .because(format!("`outcome` is one of {}, not {term:?}", known.join(", ")))
            })
        };
        Ok(Self {
            prefix,
            labels: terms(query.label.as_deref()).map(label).collect::<Result<_, _>>()?,
            standings: terms(query.outcome.as_deref()).map(standing).collect::<Result<_, _>>()?,
        })
    }

    pub fn admits(&self, stack: &str, labels: &Labels, standing: Standing) -> bool {
        let has = |(key, wanted): &(String, Option<String>)| {
            labels.get(key.as_str()).is_some_and(|value| wanted.as_deref().is_none_or(|it| it == &**value))
        };
        stack.starts_with(&self.prefix)
            && self.labels.iter().all(has)
            && (self.standings.is_empty() || self.standings.contains(&standing))
    }
}

fn terms(list: Option<&str>) -> impl Iterator<Item = &str> {
    list.unwrap_or_default().split(',').filter(|term| !term.is_empty())
}
