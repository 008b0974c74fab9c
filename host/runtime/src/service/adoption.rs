//! Takes over objects that exist already: imports, and creates that a person has found to have worked.

use std::sync::Arc;
use std::time::Duration;

use sinter_engine::Tree;
use sinter_engine::event::Life;
use sinter_engine::plan::{Adoption, known_properties};
use sinter_engine::request::{Command, Refusal, Resolution};
use sinter_model::catalog::{TypeError, TypeInfo};
use sinter_model::id::StackId;
use sinter_model::provider::{Answer, Call, Existing, FailureKind, Method, Opaque, ResourceType, State};
use sinter_model::weight::json_items;
use sinter_model::{Adoptee, Diagnostic, Diagnostics, MASK, Survey, Value, limits};

use super::conditions::acknowledge;
use super::refusal::no_such_stack;
use super::{Conditions, Service, StackName};
use crate::api::{
    Change, Detail, Fault, Import, ImportState, Problem, ProblemKind, Report, Resolve, StateImported,
};
use crate::planning::{self, ownership};

/// How many reasons a refused import of a state gives.
const REASONS: usize = 20;
const READ_RETRIES: u32 = 4;
const MAX_READ_PAUSE: Duration = Duration::from_secs(10);

impl Service {
    pub async fn import(
        &self,
        stack: &StackName,
        import: Import,
        conditions: Conditions,
    ) -> Result<Report, Problem> {
        let terms = self.terms(stack, conditions, ("import", &import)).await?;
        let tree = self.tree(stack).await?;
        if let Some(receipt) = terms.replay(&tree) {
            return Ok(acknowledge(stack, receipt?));
        }
        let (path, id) = (import.resource.clone(), import.id.clone());
        let found = planning::up_without_imports(
            tree,
            self.advisor_of(stack),
            self.plan_request(import.into_up(), None)?,
        )
        .await?
        .plan;
        let desired = || found.steps.iter().filter(|found| Change::from(found.change) != Change::Deleted);
        let resource = desired().find(|found| *found.path == *path).ok_or_else(|| {
            let fault = Diagnostic::new(format!("the template has no resource `{path}`"));
            Diagnostics::from(fault.suggesting(&path, desired().map(|found| &*found.path)))
        })?;

        if resource.detail.map(Detail::from) == Some(Detail::LookedUp) {
            return Err(rejected(format!("{path} is only looked up, so there is nothing to import")));
        }
        if resource.tentative {
            return Err(rejected(format!(
                "{path} cannot be imported while only a run can tell whether it is there"
            )));
        }
        let resource_type = resource.resource_type.clone();
        let info = self.type_info(stack, &resource_type).await.map_err(rejected)?;
        if !info.reads {
            return Err(rejected(format!(
                "{path}: {resource_type} cannot be read, so it cannot be imported"
            )));
        }
        let properties = known_properties(&resource.properties);
        let existing = self.look_up(stack, &path, &resource_type, &id, properties).await?;
        let state = existing.state.clone();
        let adoption = Adoption { path: path.as_str().into(), resource_type: resource_type.clone(), state };
        self.require_unowned(stack, vec![adoption]).await?;
        let (name, policy) = (resource.name.clone(), Some(resource.policy));
        let command = Command::Import { path: path.into(), name, resource_type, existing, policy };
        Ok(acknowledge(stack, self.submit(stack, command, terms).await?))
    }

    /// All that can be read is adopted in one commit. A repeated request reads again, as no template is stored.
    pub async fn import_state(
        &self,
        stack: &StackName,
        import: ImportState,
        conditions: Conditions,
    ) -> Result<StateImported, Problem> {
        let most = limits::REQUEST_WEIGHT / limits::JSON_ITEM_BYTES;
        if json_items(import.state.as_bytes()) > most {
            return Err(ProblemKind::TooLarge
                .because(format!("a state has at most {most} items in its lists and objects")));
        }
        let terms = self.terms(stack, conditions, ("import", &import)).await?;
        let survey = self.providers(stack).survey(stack, &import.state).await;
        let Survey { template, adoptees, left_out, warnings } =
            survey.map_err(|why| rejected(format!("the state cannot be imported: {why}")))?;
        let mut reasons: String =
            left_out.iter().take(REASONS).map(|(address, why)| format!("\n  {address}: {why}")).collect();
        if left_out.len() > REASONS {
            reasons += &format!("\n  and {} more", left_out.len() - REASONS);
        }
        if adoptees.is_empty() {
            return Err(rejected(format!("the state has nothing that can be adopted{reasons}")));
        }
        let adoption = |it: &Adoptee| Adoption {
            path: it.name.clone(),
            resource_type: it.resource_type.clone(),
            state: it.existing.state.clone(),
        };
        self.require_unowned(stack, adoptees.iter().map(adoption).collect()).await?;
        let receipt = self.submit(stack, Command::ImportAll { adoptees }, terms).await;
        let receipt = receipt.map_err(|problem| Problem { detail: problem.detail + &reasons, ..problem })?;
        let warnings = warnings.into_iter().map(|warning| Fault::from(Diagnostic::new(warning))).collect();
        Ok(StateImported { report: Report { warnings, ..acknowledge(stack, receipt) }, template, left_out })
    }

    pub async fn resolve(
        &self,
        stack: &StackName,
        resolve: Resolve,
        conditions: Conditions,
    ) -> Result<Report, Problem> {
        let terms = self.terms(stack, conditions, ("resolve", &resolve)).await?;
        let resolution = match (&resolve.adopt, resolve.retry, resolve.forget, resolve.server_moved) {
            (None, true, false, false) => Resolution::Retry,
            (None, false, true, false) => Resolution::Forget,
            (None, false, false, true) => Resolution::ServerMoved,
            (Some(id), false, false, false) => {
                let tree = self.tree(stack).await?;
                if let Some(receipt) = terms.replay(&tree) {
                    return Ok(acknowledge(stack, receipt?));
                }
                let (resource_type, properties) = undecided(&tree, &resolve.resource)?;
                let state =
                    self.look_up(stack, &resolve.resource, &resource_type, id, properties).await?.state;
                let adoption =
                    Adoption { path: resolve.resource.as_str().into(), resource_type, state: state.clone() };
                self.require_unowned(stack, vec![adoption]).await?;
                Resolution::Adopt(state)
            }
            _ => {
                return Err(ProblemKind::Malformed
                    .because("give exactly one of `adopt`, `retry`, `forget` and `server_moved`"));
            }
        };
        let command = Command::Resolve { path: resolve.resource.into(), resolution };
        Ok(acknowledge(stack, self.submit(stack, command, terms).await?))
    }

    async fn require_unowned(&self, stack: &StackName, adoptions: Vec<Adoption>) -> Result<(), Diagnostics> {
        ownership::check(&self.advisor_of(stack), Arc::from(&**stack), adoptions).await
    }

    /// The object with an id that a person typed. If its type cannot be read, that is taken on trust.
    async fn look_up(
        &self,
        stack: &StackName,
        path: &str,
        resource_type: &ResourceType,
        id: &str,
        properties: Value,
    ) -> Result<Existing, Problem> {
        if id.is_empty() {
            return Err(rejected("an object's id cannot be empty"));
        }
        let info = self.type_info(stack, resource_type).await.map_err(rejected)?;
        if !info.reads {
            let (attributes, private) = (Value::empty_map(), Opaque::default());
            let state = State { id: id.into(), reference: None, secret_id: false, attributes, private };
            return Ok(Existing { properties, state, unfinished: None });
        }
        let shown = if info.secret_id { MASK.into() } else { format!("{id:?}") };
        let method = Method::Read { id: id.into(), properties, state: None };
        let found = self.read_object(read_call(stack, path, resource_type, "imported".into(), method)).await;
        let mut found = found
            .map_err(|why| rejected(format!("{path}: cannot read {shown}: {why}")))?
            .ok_or_else(|| rejected(format!("{path}: there is no {resource_type} with the id {shown}")))?;
        // Defaults are filled in as in a template, so that they do not count as changes.
        if let Ok(filled) = self.providers(stack).check(resource_type, found.properties.clone(), false) {
            found.properties = filled;
        }
        Ok(found)
    }

    async fn type_info(
        &self,
        stack: &StackName,
        resource_type: &ResourceType,
    ) -> Result<Arc<TypeInfo>, TypeError> {
        let providers = self.providers(stack);
        providers.load(&resource_type.provider).await;
        providers.describe(resource_type)
    }

    pub(super) async fn read_object(&self, call: Call) -> Result<Option<Existing>, String> {
        let providers = self.providers(call.stack.split('/').next().unwrap_or_default());
        let mut failures = 0;
        loop {
            let failure = match providers.ask(call.clone()).await.explained() {
                Answer::Read(found) => return Ok(found),
                Answer::Failure(failure) => failure,
                Answer::Lost(why) | Answer::NotRun(why) => return Err(why),
                _ => return Err("the provider did not answer what it was asked".into()),
            };
            if failures == READ_RETRIES
                || !matches!(failure.kind, FailureKind::Transient | FailureKind::Interrupted)
            {
                return Err(failure.message);
            }
            let pause = failure.retry_after.unwrap_or(Duration::from_millis(100 << failures));
            tokio::time::sleep(pause.min(MAX_READ_PAUSE)).await;
            failures += 1;
        }
    }
}

pub fn read_call(
    root: &str,
    path: &str,
    resource_type: &ResourceType,
    unique_name: Arc<str>,
    method: Method,
) -> Call {
    let (stack, name) = match path.rsplit_once('/') {
        Some((parent, name)) => (format!("{root}/{parent}").into(), name),
        None => (root.into(), path),
    };
    Call {
        resource_type: resource_type.clone(),
        build: None,
        stack,
        resource_name: name.into(),
        unique_name,
        ignored: Vec::new(),
        method,
    }
}

fn rejected(detail: impl ToString) -> Problem {
    ProblemKind::Rejected.because(detail)
}

/// The type and properties of the create at `path` whose outcome is unknown.
fn undecided(tree: &Tree, path: &str) -> Result<(ResourceType, Value), Problem> {
    if tree.head().life == Life::Dead {
        return Err(no_such_stack(&tree.head().name));
    }
    let resource =
        tree.inventory().find(StackId::ROOT, path).ok_or_else(|| Refusal::NoSuchResource(path.into()))?;
    let version = resource.versions.iter().find(|version| version.is_undecided());
    let version =
        version.ok_or_else(|| rejected(format!("{path} is not undecided: there is nothing to adopt")))?;
    Ok((version.resource_type.clone(), version.parked_properties().unwrap_or(&version.properties).clone()))
}
