//! Gives a revision's sources back. They are plain text, so secrets are found in them by value.

mod ingredients;

use std::collections::HashMap;
use std::sync::Arc;

use sinter_engine::report::Outcome;
use sinter_engine::request::DesiredState;
use sinter_model::id::StackId;
use sinter_model::provider::ResourceType;
use sinter_model::{MASK, Secrets, Value};
use sinter_template::{Instance, parse_data};

use super::{Secrecy, Service, StackName};
use crate::api::{Problem, ProblemKind, Up};

/// A shorter line of a secret, such as a closing bracket, tells nothing.
const SHORTEST_LINE: usize = 4;

type TypesByPath = HashMap<Arc<str>, ResourceType>;

fn undecidable(why: impl std::fmt::Display) -> Problem {
    ProblemKind::Conflict.because(format!(
        "cannot tell which parts of these sources are secret, so only --show-secrets shows them: {why}"
    ))
}

fn internal(why: impl ToString) -> Problem {
    ProblemKind::Internal.because(why)
}

impl Service {
    /// `revision` is a number, or `current` for the desired state that the stack holds.
    pub async fn template(&self, stack: &StackName, revision: &str, secrecy: Secrecy) -> Result<Up, Problem> {
        let unknown = |_| ProblemKind::NotFound.because("a revision is a number, or `current`");
        let number = (revision != "current").then(|| revision.parse().map_err(unknown)).transpose()?;
        let desired = self.recall(stack, number).await?;
        let up = Up::from(&desired);
        if secrecy == Secrecy::Revealed {
            return Ok(up);
        }
        let (mut secrets, types) = self.secret_properties(stack, &desired, up.clone()).await?;
        secrets.extend(&self.secret_ids(stack, &desired, &types).await?);
        tokio::task::spawn_blocking(move || mask(up, &desired, secrets)).await.map_err(internal)
    }

    /// The ids in `imports`, but for those whose types are known to have plain ones.
    async fn secret_ids(
        &self,
        stack: &StackName,
        desired: &DesiredState,
        types: &TypesByPath,
    ) -> Result<Value, Problem> {
        if !desired.library.bundle().template.text.contains("imports") {
            return Ok(Value::Null);
        }
        let (library, root) =
            (desired.library.clone(), Instance::root(stack, Value::Unknown, desired.parameters.clone()));
        let imports = tokio::task::spawn_blocking(move || library.expand(&root).map(|it| it.imports));
        let (providers, mut ids) = (self.providers(stack), Vec::new());
        for (path, id) in imports.await.map_err(internal)?.map_err(undecidable)? {
            if let Some(of) = types.get(&path) {
                providers.load(&of.provider).await;
                if providers.describe(of).is_ok_and(|info| !info.secret_id) {
                    continue;
                }
            }
            ids.push(id);
        }
        Ok(Value::list(ids).into_secret())
    }

    /// Those on record, and unless the records are of just these sources, those that a validation finds.
    async fn secret_properties(
        &self,
        stack: &StackName,
        desired: &DesiredState,
        up: Up,
    ) -> Result<(Secrets, TypesByPath), Problem> {
        let (mut secrets, mut types) = (Secrets::default(), TypesByPath::new());
        let is_recorded = {
            let tree = self.runtime.tree(stack).await?;
            let (head, inventory) = (tree.head(), tree.inventory());
            for version in inventory.versions() {
                secrets.extend(&version.properties);
                types.insert(inventory.path(version.id.resource), version.resource_type.clone());
            }
            inventory.stack(StackId::ROOT).into_iter().for_each(|root| secrets.extend(&root.outputs.values));
            let is_same = |it: &DesiredState| {
                it.library.bundle() == desired.library.bundle() && it.parameters == desired.parameters
            };
            head.outcome == Some(Outcome::Complete)
                && !head.partial
                && tree.latest_desired().is_some_and(is_same)
        };
        if !is_recorded {
            let plan = self.plan_as_new(Some(stack), up).await.map_err(undecidable)?.plan;
            plan.steps.iter().for_each(|step| secrets.extend(&step.properties));
            plan.outputs.iter().flat_map(|(_, output)| output).for_each(|output| secrets.extend(output));
            types = plan.steps.into_iter().map(|step| (step.path, step.resource_type)).collect();
        }
        Ok((secrets, types))
    }
}

impl From<&DesiredState> for Up {
    fn from(desired: &DesiredState) -> Self {
        Self {
            parameters: Secrecy::Revealed.object(&desired.parameters),
            ..Self::from(desired.library.bundle())
        }
    }
}

fn mask(mut up: Up, desired: &DesiredState, mut secrets: Secrets) -> Up {
    let hidden = desired.library.hidden_parameters();
    for (name, written) in &hidden {
        secrets.extend(written);
        secrets.extend(&desired.parameters.get(name).unwrap_or_default().into_secret());
    }
    let mut texts: Vec<_> =
        up.template.iter_mut().chain(up.files.values_mut()).chain(&mut up.environments).collect();
    for literal in texts.iter().flat_map(|text| text.split("sensitive(\"").skip(1)) {
        secrets
            .extend(&Value::from(literal.split_once("\")").map_or("", |(literal, _)| literal)).into_secret());
    }
    let data = texts.iter().flat_map(|text| match parse_data("", text) {
        Ok(template) if text.contains("${") => vec![template],
        data => data.into_iter().chain([text.as_str().into()]).collect(),
    });
    ingredients::add(&mut secrets, &Value::list(data.chain([desired.parameters.clone()])));
    let lines =
        secrets.texts().flat_map(|text| text.lines()).filter(|line| line.trim().len() >= SHORTEST_LINE);
    let lines = Value::list(lines.map(|line| line.trim().into())).into_secret().secrets();
    texts.iter_mut().for_each(|text| **text = redact(text, &secrets, &lines));
    for (name, value) in &mut up.parameters {
        *value = if hidden.contains_key(name.as_str()) {
            MASK.into()
        } else {
            secrets.mark((&*value).into()).masked()
        };
    }
    up
}

/// YAML can indent, fold or escape a secret, so that no search of the text finds it. Then it is masked line by line,
/// and failing that the whole file is.
fn redact(text: &str, secrets: &Secrets, lines: &Secrets) -> String {
    // The mask itself holds the word `secret`, which may be somebody's.
    let holds_one = |text: &str| {
        parse_data("", &text.replace(MASK, "§")).map(|data| secrets.mark(data).has_secret()).ok()
    };
    let plain = secrets.redact(text);
    if holds_one(text) != Some(true) || holds_one(&plain) == Some(false) {
        return plain;
    }
    let by_line = plain.split(MASK).map(|part| lines.redact(part)).collect::<Vec<_>>().join(MASK);
    if holds_one(&by_line) == Some(false) { by_line } else { MASK.into() }
}
