//! Programs' runs. All that a run needs is in the store, so it outlives its host.

use sinter_engine::record;
use sinter_engine::report::{self, RequestKind};
use sinter_engine::request::{Command, Message};
use sinter_model::{Value, pointer, steers};

use super::history::History;
use super::{Conditions, RunId, Secrecy, Service, StackName};
use crate::api::{
    FinishRun, Object, OpenRun, OpenedRun, Problem, ProblemKind, Registered, Registration, Run, RunOutputs,
};

const MAX_ERROR_BYTES: usize = 16 * 1024;

impl Service {
    pub async fn open_run(
        &self,
        stack: &StackName,
        open: OpenRun,
        conditions: Conditions,
    ) -> Result<OpenedRun, Problem> {
        let options = open.options()?;
        let run = if open.preview {
            self.open_program_preview(stack, open.no_destroy).await?
        } else {
            let terms =
                self.terms(stack, conditions, ("run", &open)).await?.approved(open.approval.as_ref())?;
            let terms = terms.saying(open.message.as_deref())?;
            let request = self.submit(stack, Command::Open { options }, terms).await?.request;
            let report = self.history(stack, move |history| history.report(request)).await?;
            let report = report.ok_or_else(|| ProblemKind::Conflict.because("the run was superseded"))?;
            RunId { stack: stack.clone(), request: Some(request), mark: report.accepted.0 }
        };
        let Run { id, stack, traversal, .. } = run.status(true);
        Ok(OpenedRun { token: self.run_token(&run), id, stack, traversal })
    }

    /// Every host that has the state's key gives the same token, and nobody else can make it.
    pub fn run_token(&self, run: &RunId) -> String {
        hex::encode(self.runtime.store().derive_key(&format!("token of run {run}")))
    }

    pub async fn run(&self, run: &RunId, secrecy: Secrecy) -> Result<Run, Problem> {
        if run.request.is_none() {
            return Ok(self.program_preview(run)?.lock().await.status(run, secrecy));
        }
        let (id, tree) = (run.clone(), self.runtime.tree(&run.stack).await?);
        let report = self.history(&run.stack, move |history| id.report(history)).await?;
        Ok(run.status(report.outcome.is_none() && tree.open_run() == run.request))
    }

    /// Answers once the resource has converged.
    pub async fn register(
        &self,
        run: &RunId,
        resource: Registration,
        secrecy: Secrecy,
    ) -> Result<Registered, Problem> {
        let Registration { name, resource_type, mut keys } = resource;
        keys.insert("type".into(), resource_type.into());
        let json = serde_json::Value::Object(keys).to_string();
        if run.request.is_none() {
            let resolved = self.program_preview(run)?.lock().await.register(&name, &json).await?;
            return Ok(registered(name, resolved.reference, resolved.attributes, secrecy));
        }
        self.tell(run, Message::Register { name: name.as_str().into(), json: json.into() }).await?;
        let id = run.clone();
        self.until(&run.stack, None, move |history, _| {
            let report = id.report(history)?;
            let current = history.head()?.is_some_and(|head| Some(head.latest) == id.request);
            let row = history.row::<sinter_engine::Registration>(&record::registration_key(&name))?;
            match row.filter(|_| current).map(|row| row.result) {
                Some(Some(Ok((reference, attributes)))) => {
                    Ok(Some(registered(name.clone(), reference, attributes, secrecy)))
                }
                Some(Some(Err(why))) => Err(ProblemKind::ResourceFailed.because(why)),
                Some(None) if report.outcome.is_none() => Ok(None),
                _ => Err(over(&report, &name)),
            }
        })
        .await
    }

    pub async fn set_outputs(&self, run: &RunId, outputs: RunOutputs) -> Result<Run, Problem> {
        let section =
            outputs.outputs.into_iter().map(|(name, value)| (name, serde_json::json!({"value": value})));
        let json = serde_json::Value::Object(section.collect::<Object>()).to_string();
        match run.request {
            None => self.program_preview(run)?.lock().await.set_outputs(&json)?,
            Some(_) => self.tell(run, Message::Outputs { json: json.into() }).await?,
        }
        Ok(run.status(true))
    }

    pub async fn heartbeat(&self, run: &RunId) -> Result<Run, Problem> {
        match run.request {
            None => self.program_preview(run)?.try_lock().map_or(Ok(()), |mut idle| idle.hear().map(drop))?,
            Some(_) => self.tell(run, Message::Heartbeat).await?,
        }
        Ok(run.status(true))
    }

    pub async fn finish(&self, run: &RunId, finish: FinishRun) -> Result<Run, Problem> {
        let error = finish.error.map(|error| printable(&error));
        match run.request {
            None => self.program_preview(run)?.lock().await.finish(error).await?,
            Some(_) => self.tell(run, Message::Finish { error }).await?,
        }
        Ok(run.status(false))
    }

    async fn tell(&self, run: &RunId, message: Message) -> Result<(), Problem> {
        let id = run.clone();
        let report = self.history(&run.stack, move |history| id.report(history)).await?;
        self.runtime.submit(&run.stack, Command::Program { run: report.request, message }.into()).await?;
        Ok(())
    }
}

impl RunId {
    fn report(&self, history: &History) -> Result<report::Report, Problem> {
        let report = history.report(self.request.unwrap_or_default())?;
        let genuine =
            |report: &report::Report| report.kind == RequestKind::Program && report.accepted.0 == self.mark;
        report.filter(genuine).ok_or_else(|| self.unknown())
    }

    pub(super) fn status(&self, open: bool) -> Run {
        let traversal = self.request.map(|request| request.to_string());
        Run { id: self.to_string(), stack: self.stack.to_string(), traversal, open, preview: None }
    }
}

/// Why a registration has no result. A run that ends takes its registrations' rows with it.
fn over(report: &report::Report, name: &str) -> Problem {
    let own = report.faults.iter().find(|fault| fault.path.split('/').next() == Some(name));
    match (own, &report.reason) {
        (Some(fault), _) => ProblemKind::ResourceFailed.because(fault),
        (None, Some(reason)) => ProblemKind::Conflict.because(format!("the run is over: {reason}")),
        (None, None) => ProblemKind::Conflict.because("the run is over"),
    }
}

fn registered(name: String, reference: Value, attributes: Value, secrecy: Secrecy) -> Registered {
    let (id, json) = (secrecy.text(&reference), secrecy.json(&attributes));
    let mut answer = Registered { name, id, attributes: json, secret: Vec::new(), unknown: Vec::new() };
    answer.note_marks("/id", &reference);
    answer.note_marks("/attributes", &attributes);
    answer
}

impl Registered {
    fn note_marks(&mut self, pointer: &str, value: &Value) {
        match value {
            Value::Unknown => self.unknown.push(pointer.into()),
            Value::Secret(..) => {
                self.secret.push(pointer.into());
                self.unknown.extend(value.has_unknown().then(|| pointer.into()));
            }
            Value::List(items) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, item)| self.note_marks(&format!("{pointer}/{index}"), item));
            }
            Value::Map(entries) => {
                entries.iter().for_each(|(key, entry)| self.note_marks(&pointer::child(pointer, key), entry))
            }
            _ => {}
        }
    }
}

/// A program's own words, as they may be stored and shown.
fn printable(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(MAX_ERROR_BYTES)];
    text.replace(|letter: char| steers(letter) && letter != '\n', " ")
}
