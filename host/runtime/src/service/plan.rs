//! Validations and previews, and the planning that they share with an `up`.

use std::sync::Arc;

use sinter_engine::plan::{Plan, PlanRequest};
use sinter_engine::request::{DesiredState, Limit, Selection};
use sinter_engine::{Head, Tree};
use sinter_model::{Diagnostic, DiagnosticKind, Value};
use sinter_template::{Bundle, File, Library};

pub(super) use super::presentation::present;
use super::refresh::Refreshed;
use super::{Secrecy, Service, StackName, labels};
use crate::api::{Fault, Preview, Problem, ProblemKind, Up, Validation};
use crate::planning::{self, Advisor, LookUps, Planned};

const NO_TEMPLATE: &str = "in the body: missing field `template`";

/// An `up` that has been planned, and found to be within its limits.
pub(super) struct Rehearsal {
    pub request: PlanRequest,
    pub planned: Planned,
    pub refreshed: Refreshed,
}

impl Service {
    /// Checks a template as for a new stack, with no look-up, and counts the resources that are known.
    pub async fn validate(&self, up: Up) -> Result<Validation, Problem> {
        up.check()?;
        if up.revision.is_some() || up.plan.is_some() || up.save {
            return Err(malformed("a validation has no stack, and so no `revision`, `plan` or `save`"));
        }
        let Planned { plan, warnings } = self.plan_as_new(None, up).await?;
        let warnings = warnings.into_iter().map(Fault::from).collect();
        let resources = plan.steps.iter().filter(|step| !step.tentative).count() as u64;
        Ok(Validation { valid: true, resources, warnings })
    }

    /// With a `stack`, it has that one's name and providers.
    pub(super) async fn plan_as_new(&self, stack: Option<&StackName>, up: Up) -> Result<Planned, Problem> {
        let request = PlanRequest { replace: Vec::new(), ..self.plan_request(up, None)? };
        let nothing = Tree::load(stack.map_or("validation", |name| &**name), [], [0; 32])?;
        let advisor = stack.map_or_else(
            || self.validator(),
            |stack| Advisor::new(&self.runtime, self.providers(stack), LookUps::Skipped),
        );
        Ok(planning::up(nothing, advisor, request).await?)
    }

    pub async fn preview(&self, stack: &StackName, up: Up, secrecy: Secrecy) -> Result<Preview, Problem> {
        up.check()?;
        let (tree, library) = tokio::join!(self.tree(stack), read_ahead(&up));
        let (tree, is_saved) = (tree?, up.plan.is_some());
        let head = tree.head().clone();
        let mut up = self.with_sources(stack, &head, up).await?;
        // Only a saved plan's own approval holds a preview to anything.
        up.approval.take_if(|_| !is_saved);
        let (digest, to_save) = (self.digest(stack, &up)?, up.save.then(|| up.clone()));
        let Rehearsal { planned, .. } = self.rehearse(stack, tree, up, library).await?;
        let mut preview = present(stack, &planned, secrecy);
        if let Some(reason) = self.runtime.lack_of_room(stack, &planned.plan).await {
            preview
                .warnings
                .push(Fault { message: format!("this would be refused: {reason}"), ..Fault::default() });
        }
        if let Some(up) = to_save {
            let up = Up { approval: Some(preview.approval.clone()), save: false, ..up };
            preview.plan = Some(self.save(stack, &head, up, &planned.plan).await?);
        }
        preview.approval.digest = Some(digest);
        Ok(preview)
    }

    pub async fn preview_delete(&self, stack: &StackName) -> Result<Preview, Problem> {
        let plan = planning::delete(self.tree(stack).await?, self.advisor_of(stack)).await?;
        let preview = present(stack, &Planned { plan, warnings: Vec::new() }, Secrecy::Masked);
        Ok(Preview { warnings: self.readers_of(stack).await, ..preview })
    }

    /// Puts in what a request's `revision` or `plan` stands for.
    pub(super) async fn with_sources(
        &self,
        stack: &StackName,
        head: &Head,
        mut up: Up,
    ) -> Result<Up, Problem> {
        if let Some(revision) = up.revision.take() {
            let Up { template, template_name, files, environments, environment_names, parameters, .. } =
                Up::from(&self.recall(stack, Some(revision)).await?);
            return Ok(Up {
                template,
                template_name,
                files,
                environments,
                environment_names,
                parameters,
                ..up
            });
        }
        let Some(plan) = up.plan.take() else { return Ok(up) };
        let saved = self.restore(stack, head, plan).await?;
        Ok(Up {
            rollback: up.rollback || saved.rollback,
            no_destroy: up.no_destroy || saved.no_destroy,
            timeout: up.timeout.or(saved.timeout),
            parallel: up.parallel.or(saved.parallel),
            message: up.message.or(saved.message),
            labels: up.labels.or(saved.labels),
            save: up.save,
            ..saved
        })
    }

    /// `library` has the request's files, if they were read ahead.
    pub(super) async fn rehearse(
        &self,
        stack: &StackName,
        tree: Tree,
        up: Up,
        library: Option<Arc<Library>>,
    ) -> Result<Rehearsal, Problem> {
        let (options, last, is_partial) =
            (up.options()?, tree.latest_desired().cloned(), tree.head().partial);
        let (no_destroy, is_astray) = (up.no_destroy, tree.is_astray());
        let (tree, refreshed) =
            if up.refresh { self.refresh(stack, tree, &up).await? } else { (tree, Refreshed::default()) };
        let request = self.plan_request(up, library)?;
        let mut planned = planning::up(tree, self.advisor_of(stack), request.clone()).await?;
        if no_destroy {
            planned.plan.check_harmless()?;
        }
        options.limit.as_ref().map_or(Ok(()), |limit| hold_to(limit, &planned.plan))?;
        refreshed.annotate(&mut planned.plan);
        if let Some(last) = last {
            let DesiredState { library, parameters, .. } = &request.desired;
            planned.warnings.extend(library.fallbacks(parameters, &last.library, &last.parameters));
        }
        if options.rollback && (is_partial || is_astray) {
            let warning = Diagnostic::new(match (is_partial, no_destroy) {
                (true, _) => "a failure will not be rolled back, as the stack is only partly converged",
                (_, true) => "the last run did not complete, so a rollback would stop at what that made",
                _ => {
                    "the last run did not complete, so a rollback would undo it too, and delete what it made"
                }
            });
            planned.warnings.push(warning.of_kind(DiagnosticKind::Warning));
        }
        Ok(Rehearsal { request, planned, refreshed })
    }

    pub(super) fn plan_request(
        &self,
        mut up: Up,
        library: Option<Arc<Library>>,
    ) -> Result<PlanRequest, Problem> {
        let replace = up.replace.drain(..).map(Arc::from).collect();
        let [only, exclude] =
            [&mut up.only, &mut up.exclude].map(|paths| paths.drain(..).map(Arc::from).collect());
        let library = library.map_or_else(|| library_of(&up), Ok)?;
        let mut desired = DesiredState::of(library, Value::from(&serde_json::Value::Object(up.parameters)));
        (desired.readable, desired.selection) = (self.visible.prefixes(), Selection { only, exclude });
        Ok(PlanRequest { desired, replace })
    }
}

impl Up {
    /// Finds what is wrong with it whatever the stack is.
    pub(super) fn check(&self) -> Result<(), Problem> {
        self.options()?;
        self.labels.clone().map(labels::checked).transpose()?;
        let has_parts =
            !(self.files.is_empty() && self.environments.is_empty() && self.parameters.is_empty());
        let has_choices =
            self.refresh || [&self.replace, &self.only, &self.exclude].iter().any(|it| !it.is_empty());
        Err(malformed(match (&self.template, self.revision, &self.plan) {
            (None, None, None) => NO_TEMPLATE,
            (None, Some(_), None) if has_parts => {
                "a `revision` has its own `files`, `environments` and `parameters`"
            }
            (None, None, Some(_)) if has_parts || has_choices || self.approval.is_some() => {
                "a `plan` has its own sources, parameters, `replace`, `only`, `exclude`, `refresh` and `approval`"
            }
            (Some(_), None, None) | (None, Some(_), None) | (None, None, Some(_)) => return Ok(()),
            _ => "the body may have only one of `template`, `revision` and `plan`",
        }))
    }
}

/// Parses the request's template, which takes about as long as loading its stack.
pub(super) async fn read_ahead(up: &Up) -> Option<Arc<Library>> {
    let library = library_of(up).ok()?;
    let parse = async move || {
        library.read_ahead();
        Ok(library)
    };
    planning::aside(parse).await.ok()
}

fn malformed(why: &str) -> Problem {
    ProblemKind::Malformed.because(why)
}

/// Refuses what can be seen now to go beyond an approval. The engine refuses what shows only later.
fn hold_to(limit: &Limit, plan: &Plan) -> Result<(), Problem> {
    let beyond: Vec<_> = plan.beyond(limit).take(20).collect();
    match beyond.is_empty() {
        true => Ok(()),
        false => Err(ProblemKind::Stale.because(format!(
            "this would delete or replace {} in a way that the approved preview did not show: preview it again",
            beyond.join(", ")
        ))),
    }
}

fn library_of(up: &Up) -> Result<Arc<Library>, Problem> {
    if up.environment_names.len() > up.environments.len() {
        return Err(malformed("there are more `environment_names` than `environments`"));
    }
    let environments = up.environments.iter().enumerate().map(|(index, text)| {
        let name =
            up.environment_names.get(index).cloned().unwrap_or_else(|| format!("environments[{index}]"));
        File { name: name.into(), text: text.as_str().into() }
    });
    let name = up.template_name.as_deref().unwrap_or("template.yaml").into();
    let bundle = Bundle {
        template: File { name, text: up.template.as_deref().ok_or_else(|| malformed(NO_TEMPLATE))?.into() },
        files: up.files.iter().map(|(name, text)| (name.as_str().into(), text.as_str().into())).collect(),
        environments: environments.collect(),
    };
    Ok(Arc::new(Library::new(bundle)))
}
