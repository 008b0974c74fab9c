//! Makes a call again while its service misbehaves. Nothing is sent: the requests before the one that fails get the
//! answers that they had, so a provider that takes the failure wrongly costs no real object.

use std::collections::BTreeSet;

use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use sinter_model::provider::{Answer, Failure, FailureKind, Method, Progress, Verb};
use sinter_sandbox::tap::{Exchange, Fault, Outcome, Tap};

use super::Driver;
use crate::provider::kit::rule::Rule;

/// What a sample's calls have shown of its service.
#[derive(Default)]
pub struct Rehearsals {
    /// Each kind of call is rehearsed once.
    done: BTreeSet<String>,
    /// The URLs, without their queries, at which a read has found something.
    addresses: BTreeSet<String>,
    last_read: Vec<Exchange>,
}

fn address(exchange: &Exchange) -> &str {
    exchange.url.split('?').next().unwrap_or_default()
}

fn status(status: StatusCode) -> Outcome {
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    Outcome::Response { status, headers, body: br#"{"message":"sinter provider test made this up"}"#.into() }
}

impl Driver<'_> {
    /// `method` has just given `answer`, by way of `exchanges`.
    pub(super) async fn rehearse(&mut self, method: &Method, exchanges: &[Exchange], answer: &Answer) {
        let found = exchanges.iter().filter(|it| !it.writes() && it.succeeded());
        self.rehearsals.addresses.extend(found.map(|it| address(it).into()));
        let (verb, is_nameless) = match (method, answer) {
            (Method::Read { .. }, Answer::Read(Some(_))) if !exchanges.is_empty() => {
                self.rehearsals.last_read = exchanges.into();
                return self.fail_read(method).await;
            }
            (Method::Create { .. }, Answer::Progress(_)) => (Verb::Create, true),
            (Method::Update { .. }, Answer::Progress(_)) => (Verb::Update, false),
            (Method::Delete { .. }, Answer::Progress(_)) => (Verb::Delete, false),
            (Method::Act { action, .. }, Answer::Progress(_)) => (Verb::Act(action.name.clone()), false),
            (Method::CheckComplete { check, .. }, Answer::Progress(_)) => {
                (check.verb.clone(), check.verb == Verb::Create && check.state.is_none())
            }
            _ => return,
        };
        let is_accepted = |exchange: &Exchange| exchange.writes() && exchange.succeeded();
        let writes = exchanges.iter().position(is_accepted).zip(exchanges.iter().rposition(is_accepted));
        let Some((first, last)) = writes else { return };
        if !self.rehearsals.done.insert(format!("{verb} {}", method.name())) {
            return;
        }
        self.fail_all_writes(method, &verb, &exchanges[..first]).await;
        if is_nameless {
            self.lose_write(method, &exchanges[..last]).await;
        }
        if matches!(verb, Verb::Update | Verb::Delete) {
            self.misroute(method, &verb, &exchanges[..=first]).await;
        }
    }

    async fn stage(
        &self,
        method: &Method,
        script: Vec<Exchange>,
        otherwise: Outcome,
    ) -> (Answer, Vec<Exchange>) {
        let call = self.sandbox.call(self.addressed(method.clone()));
        let (reply, heard) = Tap::answering(script, otherwise).around(call).await;
        (reply.answer, heard.exchanges)
    }

    /// `None` if the call went another way this time, and no write of it failed.
    async fn fail_write(&self, method: &Method, script: Vec<Exchange>, otherwise: Outcome) -> Option<Answer> {
        let (answer, exchanges) = self.stage(method, script, otherwise).await;
        exchanges.iter().any(|it| it.writes() && !it.succeeded()).then_some(answer)
    }

    async fn fail_read(&mut self, method: &Method) {
        if !self.rehearsals.done.insert(method.name().into()) {
            return;
        }
        for code in [StatusCode::FORBIDDEN, StatusCode::INTERNAL_SERVER_ERROR] {
            let is_gone = matches!(self.stage(method, Vec::new(), status(code)).await.0, Answer::Read(None));
            let fault = format!("with every request answered {code}, `read` said that the object is gone");
            self.judge(Rule::GoneIsSeen, is_gone.then_some(fault));
        }
    }

    async fn fail_all_writes(&mut self, method: &Method, verb: &Verb, before: &[Exchange]) {
        let outage = status(StatusCode::INTERNAL_SERVER_ERROR);
        let Some(answer) = self.fail_write(method, before.into(), outage).await else { return };
        let fault = format!("the {verb} succeeded, though its write and all after it were answered 500");
        self.judge(
            Rule::SuccessIsShown,
            matches!(answer, Answer::Progress(Progress::Done(_))).then_some(fault),
        );
    }

    async fn lose_write(&mut self, method: &Method, before: &[Exchange]) {
        let outcomes = [
            ("was answered 504", status(StatusCode::GATEWAY_TIMEOUT)),
            ("lost its connection", Outcome::Fault(Fault::Broken)),
        ];
        for (what, outcome) in outcomes {
            let claim = match self.fail_write(method, before.into(), outcome).await {
                None => continue,
                Some(Answer::Failure(Failure { kind: FailureKind::Transient, .. })) => Some("transient"),
                Some(Answer::Failure(Failure { kind: FailureKind::Permanent, state: None, .. })) => {
                    Some("permanent with no state")
                }
                Some(_) => None,
            };
            let fault = claim.map(|kind| format!("when its write {what}, the create failed as {kind}"));
            self.judge(Rule::WriteInDoubt, fault);
        }
    }

    /// Answers the last of `exchanges` with 404, while the object still answers a read.
    async fn misroute(&mut self, method: &Method, verb: &Verb, exchanges: &[Exchange]) {
        let Some((write, before)) = exchanges.split_last() else { return };
        let is_own_address = self.rehearsals.addresses.contains(address(write));
        let refused = Exchange { outcome: status(StatusCode::NOT_FOUND), ..write.clone() };
        let script = [before, &[refused], &self.rehearsals.last_read].concat();
        let fault = match self.fail_write(method, script, status(StatusCode::SERVICE_UNAVAILABLE)).await {
            None => return,
            Some(Answer::Failure(Failure { kind: FailureKind::NeedsReplacement, .. })) => {
                Some("the update asked for a replacement when its write was answered 404")
            }
            Some(Answer::Progress(Progress::Done(_))) if *verb == Verb::Delete && !is_own_address => {
                Some("the delete succeeded on a 404 from an address at which the object had never been found")
            }
            Some(_) => None,
        };
        self.judge(Rule::NoGuess, fault.map(String::from));
    }
}
