//! Reads each object, to find those that have changed outside.

use std::sync::Arc;

use futures::StreamExt;
use sinter_engine::Tree;
use sinter_engine::event::Life;
use sinter_engine::plan::Mismatch;
use sinter_engine::record::Version;
use sinter_engine::report::{Fault, RequestKind};
use sinter_engine::request::{Command, Options, Refusal};
use sinter_model::budget::Budget;
use sinter_model::catalog::TypeInfo;
use sinter_model::id::StackId;
use sinter_model::provider::{Existing, Method, State};
use sinter_model::{Value, limits};
use tokio_util::task::AbortOnDropHandle;

use super::adoption::read_call;
use super::comparison::{Difference, compare};
use super::conditions::Terms;
use super::edits::{Allowance, Comparer, Sides};
use super::refusal::no_such_stack;
use super::{Conditions, Secrecy, Service, StackName, timestamp};
use crate::api::{CheckDrift, Drift, DriftStatus, DriftedProperty, DriftedResource, Problem, ProblemKind};

/// Each provider's own limits apply within this.
const READS_AT_ONCE: usize = 256;

pub(super) enum Finding {
    Unchecked,
    InSync,
    Changed(Box<Existing>, Vec<Difference>, Arc<TypeInfo>),
    Deleted,
    Unreadable(String),
}

impl Finding {
    /// What counts against the request's budget. As with any answer, that is what goes well beyond the record.
    fn weight_beyond(&self, recorded: &Version) -> usize {
        let weight = match self {
            Self::Changed(found, differences, _) => {
                let read: usize = differences.iter().map(|it| it.pointer.len() + it.as_read.weight()).sum();
                (found.state.weight() + read).saturating_sub(recorded.state.as_ref().map_or(0, State::weight))
            }
            Self::Unreadable(why) => why.len(),
            Self::Unchecked | Self::InSync | Self::Deleted => 0,
        };
        weight.saturating_sub(limits::RESOURCE_WEIGHT)
    }
}

impl Service {
    pub async fn drift(
        &self,
        stack: &StackName,
        check: CheckDrift,
        conditions: Conditions,
        secrecy: Secrecy,
    ) -> Result<Drift, Problem> {
        let terms = self.terms(stack, conditions, "repair").await?;
        let tree = self.tree(stack).await?;
        let mut drift = Drift {
            stack: stack.to_string(),
            time: timestamp(self.runtime.now()),
            drifted: false,
            in_sync: 0,
            unchecked: 0,
            resources: Vec::new(),
            traversal: None,
        };
        if let Some(receipt) = terms.replay(&tree).filter(|_| check.repair) {
            return Ok(Drift { drifted: true, traversal: Some(receipt?.request.to_string()), ..drift });
        }
        let head = tree.head();
        if head.life == Life::Dead {
            return Err(no_such_stack(stack));
        }
        if head.outcome.is_none() {
            return Err(Refusal::Busy(head.latest).into());
        }

        let subjects = subjects(&tree);
        let findings = self.examine_all(stack, subjects).await?;
        let latest = head.latest;
        let report = self.history(stack, move |history| history.report(latest)).await?;
        // A repair records what it has read, so what it then fails to mend agrees with the records.
        let unrepaired = report.filter(|it| it.kind == RequestKind::Repair).map(|it| it.faults);
        let (mut unrepaired, mut observed) = (unrepaired.unwrap_or_default(), Vec::new());
        let mut allowance = Allowance::default();
        for (finding, path, version) in findings {
            if matches!(finding, Finding::Changed(..) | Finding::Deleted) {
                unrepaired.retain(|fault| fault.path != *path);
            }
            if matches!(finding, Finding::Unreadable(_)) || unrepaired.iter().all(|it| it.path != *path) {
                drift.note(&path, &version, &finding, secrecy, &mut allowance);
            }
            match finding {
                Finding::Changed(existing, ..) => observed.push((version.id, Some(*existing))),
                Finding::Deleted => observed.push((version.id, None)),
                _ => {}
            }
        }
        drift.resources.extend(unrepaired.iter().map(|fault| still_drifted(&tree, fault)));
        drift.resources.sort_by(|left, right| left.name.cmp(&right.name));
        drift.drifted = !(observed.is_empty() && unrepaired.is_empty());
        self.tell_of_drift(head, &drift).await?;

        if check.repair && drift.drifted {
            // What was read holds only for the state that it was compared with.
            let terms = Terms { expect: terms.expect.or(Some(head.latest)), ..terms };
            let receipt =
                self.submit(stack, Command::Repair { observed, options: Options::default() }, terms);
            drift.traversal = Some(receipt.await?.request.to_string());
        }
        Ok(drift)
    }

    /// Reads the objects in parallel, and gives them in the order of their paths. To drop it ends the reads.
    pub(super) async fn examine_all(
        &self,
        stack: &StackName,
        subjects: Vec<(Arc<str>, Version)>,
    ) -> Result<Vec<(Finding, Arc<str>, Version)>, Problem> {
        let reads = futures::stream::iter(subjects).map(|(path, version)| {
            let (service, stack) = (self.clone(), stack.clone());
            let read = async move { (service.examine(&stack, &path, &version).await, path, version) };
            AbortOnDropHandle::new(tokio::spawn(read))
        });
        let (mut reads, budget, mut findings) =
            (reads.buffer_unordered(READS_AT_ONCE), Budget::default(), Vec::new());
        while let Some(read) = reads.next().await {
            let (finding, path, version) = read.map_err(|why| ProblemKind::Internal.because(why))?;
            let held = budget.hold(finding.weight_beyond(&version));
            held.map_err(|overrun| ProblemKind::Rejected.because(format!("{path}: {overrun}")))?;
            findings.push((finding, path, version));
        }
        findings.sort_by(|left, right| left.1.cmp(&right.1));
        Ok(findings)
    }

    async fn examine(&self, stack: &str, path: &str, version: &Version) -> Finding {
        let providers = self.providers(stack);
        providers.load(&version.resource_type.provider).await;
        let info = match providers.describe(&version.resource_type) {
            Ok(info) => info,
            Err(why) => return Finding::Unreadable(why.to_string()),
        };
        let Some(state) = version.state.as_ref().filter(|_| info.reads) else { return Finding::Unchecked };
        if let Some(why) = Mismatch::of(&info, version) {
            return Finding::Unreadable(why.to_string());
        }
        if version.state_version < info.state_version {
            return Finding::Unreadable("its provider was upgraded: run `sinter up` first".into());
        }
        let (id, properties) = (state.id.clone(), version.properties.clone());
        let method = Method::Read { id, properties, state: Some(state.clone()) };
        let call = read_call(stack, path, &version.resource_type, version.unique_name.clone(), method);
        let found = match self.read_object(call).await {
            Ok(Some(found)) if found.properties == Value::Unknown => return Finding::Unchecked,
            Ok(Some(found)) => found,
            Ok(None) => return Finding::Deleted,
            Err(why) => return Finding::Unreadable(why),
        };
        // With defaults filled in, as they were in what is expected.
        let checked = providers.check(&version.resource_type, found.properties.clone(), false);
        let actual = checked.unwrap_or(found.properties);
        match compare(&info, &version.ignored, &version.properties, &actual) {
            (_, differences) if differences.is_empty() => Finding::InSync,
            (properties, differences) => {
                Finding::Changed(Box::new(Existing { properties, ..found }), differences, info)
            }
        }
    }
}

/// The objects that the stack manages, with their paths.
pub(super) fn subjects(tree: &Tree) -> Vec<(Arc<str>, Version)> {
    let inventory = tree.inventory();
    let wanted = inventory.resources().filter(|row| inventory.lineage(row.id).all(|above| above.wanted));
    let subjects = wanted.filter_map(|resource| {
        let managed = |version: &&Version| version.state.is_some() && version.external.is_none();
        // The child stack of a version that is being replaced has the same paths as the new one's.
        let path = inventory.path(resource.id);
        let outgoing = inventory.find(StackId::ROOT, &path).is_some_and(|found| found.id != resource.id);
        Some((path, resource.current_version().filter(managed).filter(|_| !outgoing)?.clone()))
    });
    subjects.collect()
}

fn still_drifted(tree: &Tree, fault: &Fault) -> DriftedResource {
    let row = tree.inventory().find(StackId::ROOT, &fault.path);
    let version = row.and_then(|row| row.current_version());
    let is_gone = row.is_some() && version.is_none();
    DriftedResource {
        name: fault.path.clone(),
        resource_type: version.map(|version| version.resource_type.to_string()).unwrap_or_default(),
        status: if is_gone { DriftStatus::Deleted } else { DriftStatus::Changed },
        differences: Vec::new(),
        edits: Vec::new(),
        reason: Some(format!("its repair failed, and what depends on it was not repaired: {}", fault.reason)),
    }
}

impl Drift {
    fn note(
        &mut self,
        path: &str,
        version: &Version,
        finding: &Finding,
        secrecy: Secrecy,
        allowance: &mut Allowance,
    ) {
        let mut edits = Vec::new();
        let (status, differences, reason) = match finding {
            Finding::InSync => return self.in_sync += 1,
            // Its child stack's resources speak for it.
            Finding::Unchecked if version.child.is_some() => return,
            Finding::Unchecked => return self.unchecked += 1,
            Finding::Changed(_, differences, info) => {
                let comparer = Comparer { info, sides: Sides::TemplateAndObject, secrecy };
                let is_followed =
                    allowance.covers(differences.iter().flat_map(|it| [&it.expected, &it.as_read]));
                for Difference { pointer, expected, as_read, .. } in
                    differences.iter().filter(|_| is_followed)
                {
                    let [old, new] = [expected, as_read].map(|it| Some(it).filter(|it| **it != Value::Null));
                    edits.extend(comparer.edits(pointer, old, new));
                }
                (DriftStatus::Changed, &differences[..], None)
            }
            Finding::Deleted => (DriftStatus::Deleted, &[][..], None),
            Finding::Unreadable(why) => (DriftStatus::Unreadable, &[][..], Some(why.clone())),
        };
        let differences = differences.iter().map(|difference| DriftedProperty {
            property: difference.pointer.clone(),
            expected: secrecy.json(&difference.expected),
            actual: secrecy.json(&difference.actual),
        });
        let (name, resource_type) = (path.to_owned(), version.resource_type.to_string());
        self.resources.push(DriftedResource {
            name,
            resource_type,
            status,
            differences: differences.collect(),
            edits,
            reason,
        });
    }
}
