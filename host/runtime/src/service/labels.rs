//! A stack's labels, which mean nothing to sinter.

use std::collections::BTreeMap;

use sinter_engine::Head;
use sinter_engine::limits::MAX_LABELS;
use sinter_engine::record::upkeep;
use sinter_engine::request::Command;
use sinter_engine::request::chore::Chore;

use super::history::History;
use super::{Conditions, Service, StackName};
use crate::api::{Labels, Problem, ProblemKind, Relabel};

const MAX_KEY_BYTES: usize = 128;
const MAX_VALUE_BYTES: usize = 128;

impl Service {
    /// Starts no traversal, and may come while one runs.
    pub async fn label(
        &self,
        stack: &StackName,
        relabel: Relabel,
        conditions: Conditions,
    ) -> Result<Labels, Problem> {
        relabel.labels.iter().try_for_each(|(key, value)| check(key, value.as_deref()))?;
        let terms = self.terms(stack, conditions, ("label", &relabel)).await?;
        let changes = relabel.labels.into_iter().map(|(key, value)| (key.into(), value.map(Into::into)));
        self.submit(stack, Command::Chore(Chore::Label(changes.collect())), terms).await?;
        let head = self.history(stack, History::head).await?;
        Ok(Labels { labels: head.as_ref().map(of).unwrap_or_default() })
    }
}

/// All the labels of a stack, as a request gives them.
pub fn checked(labels: BTreeMap<String, String>) -> Result<upkeep::Labels, Problem> {
    if labels.len() > MAX_LABELS {
        return Err(ProblemKind::Rejected.because(format!("a stack has at most {MAX_LABELS} labels")));
    }
    labels.iter().try_for_each(|(key, value)| check(key, Some(value)))?;
    Ok(labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
}

/// Neither part can hold what a filter parts its terms with.
pub fn check(key: &str, value: Option<&str>) -> Result<(), Problem> {
    let is_in_key = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-' | '.' | '/');
    let is_in_value = |letter: char| letter != ',' && !sinter_model::steers(letter);
    let fault = if key.is_empty() || key.len() > MAX_KEY_BYTES {
        format!("a label's key has 1 to {MAX_KEY_BYTES} bytes, not {}", key.len())
    } else if !key.chars().all(is_in_key) {
        format!("{key:?} cannot be a label's key: use a to z, A to Z, digits, `_`, `-`, `.` and `/`")
    } else if value.is_some_and(|value| value.len() > MAX_VALUE_BYTES || !value.chars().all(is_in_value)) {
        format!(
            "label `{key}`: a value has at most {MAX_VALUE_BYTES} bytes, and no comma or control character"
        )
    } else {
        return Ok(());
    };
    Err(ProblemKind::Malformed.because(fault))
}

pub fn of(head: &Head) -> BTreeMap<String, String> {
    shown(&head.upkeep.labels)
}

pub fn shown(labels: &upkeep::Labels) -> BTreeMap<String, String> {
    labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}
