//! Keeps one credential for all the calls that use it, and renews it with one request however many wait.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::{Failure, Obtained, Proof, Source};
use crate::config::Placement;
use crate::grants::client::Endpoint;
use crate::grants::exchange::Outgoing;

/// For so long a failed renewal is not tried again.
const FAILURE_STANDS: Duration = Duration::from_secs(1);
/// Likewise after the issuer's first refusal, and after each later one. Issuers lock an account after a few
/// wrong secrets, Vault after five, so the retries of one run must not use them up.
const FIRST_REFUSAL_STANDS: Duration = Duration::from_secs(5);
const REFUSAL_STANDS: Duration = Duration::from_secs(60);
/// A replacement that no server has accepted yet is not replaced in turn for so long. Else an API that
/// refuses every token would cost one for each request.
const TRIAL: Duration = Duration::from_secs(5);
/// The life of a credential that has expired when it comes, as it seems to if a clock is wrong.
const GRACE: Duration = Duration::from_secs(1);
/// How many secrets a response is searched for. One that was replaced is often still good.
const SECRETS_KEPT: usize = 16;

type Outcome = Result<Arc<Issued>, String>;

pub struct Keeper {
    pub source: Source,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    latest: Option<Arc<Issued>>,
    /// Whether a server has answered the latest with 401.
    refused: bool,
    /// Whether the issuer has refused since it last gave one.
    turned_down: bool,
    renewal: Renewal,
    refresh_token: Option<String>,
}

#[derive(Default)]
enum Renewal {
    #[default]
    Idle,
    Running(Shared<BoxFuture<'static, Outcome>>),
    /// With the moment of the next try.
    Failed(Instant, String),
}

pub struct Issued {
    proof: Proof,
    /// Its own, and then those of the ones before.
    secrets: Vec<String>,
    /// By the wall clock, which goes on while a machine sleeps.
    life: Option<Life>,
    obtained: Instant,
    on_trial: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Life {
    /// From then on a successor is obtained, while this one still serves.
    due: SystemTime,
    /// From then on it might expire on its way to the server.
    spent: SystemTime,
}

impl Life {
    fn new(now: SystemTime, expires: SystemTime) -> Self {
        let left = expires.duration_since(now).unwrap_or(GRACE);
        Self {
            due: now + (left - (left / 4).min(Duration::from_secs(5 * 60))),
            spent: now + (left - (left / 10).min(Duration::from_secs(10))),
        }
    }
}

impl Issued {
    /// Gives the signature, if it made one.
    pub fn apply(
        &self,
        request: &mut Outgoing,
        endpoint: &mut Endpoint,
        placement: &Placement,
    ) -> Result<Option<String>, String> {
        self.proof.apply(request, endpoint, placement)
    }

    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// A server has answered it with something other than 401.
    pub fn accepted(&self) {
        self.on_trial.store(false, Ordering::Relaxed);
    }
}

impl Keeper {
    pub fn new(source: Source) -> Arc<Self> {
        Arc::new(Self { source, state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The credential to send now. Waits only if there is none that still serves.
    pub async fn current(self: &Arc<Self>) -> Outcome {
        let renewal = {
            let (mut state, now) = (self.state(), SystemTime::now());
            let serves =
                |issued: &Arc<Issued>| !state.refused && issued.life.is_none_or(|life| now < life.spent);
            match state.latest.clone().filter(serves) {
                Some(issued) => {
                    if issued.life.is_some_and(|life| now >= life.due) {
                        drop(self.renewal(&mut state));
                    }
                    return Ok(issued);
                }
                None => self.renewal(&mut state)?,
            }
        };
        renewal.await
    }

    /// A server has answered `refused` with 401. Tells whether another credential is worth a try.
    pub fn give_up(&self, refused: &Arc<Issued>) -> bool {
        let mut state = self.state();
        if state.latest.as_ref().is_some_and(|latest| Arc::ptr_eq(latest, refused)) {
            if refused.on_trial.load(Ordering::Relaxed) && refused.obtained.elapsed() < TRIAL {
                return false;
            }
            state.refused = true;
        }
        true
    }

    /// Joins the renewal that is running, or starts one. It is a task of its own, since a refresh token
    /// would be lost if it stopped with the call that began it.
    fn renewal(self: &Arc<Self>, state: &mut State) -> Result<Shared<BoxFuture<'static, Outcome>>, String> {
        match &state.renewal {
            Renewal::Running(running) => return Ok(running.clone()),
            Renewal::Failed(until, cause) if Instant::now() < *until => return Err(cause.clone()),
            Renewal::Failed(..) | Renewal::Idle => {}
        }
        let (keeper, refresh_token) = (self.clone(), state.refresh_token.clone());
        let task = tokio::spawn(async move {
            let obtained = AssertUnwindSafe(keeper.source.obtain(refresh_token)).catch_unwind().await;
            keeper
                .state()
                .settle(obtained.unwrap_or_else(|_| Err("a fault in sinter itself".to_owned().into())))
        });
        let running =
            task.map(|joined| joined.unwrap_or_else(|_| Err("sinter is stopping".into()))).boxed().shared();
        state.renewal = Renewal::Running(running.clone());
        Ok(running)
    }
}

impl State {
    fn settle(&mut self, obtained: Result<Obtained, Failure>) -> Outcome {
        let Obtained { proof, expires, refresh_token } = obtained.map_err(|failure| self.fail(failure))?;
        self.turned_down = false;
        self.refresh_token = refresh_token.or(self.refresh_token.take());
        let mut secrets = proof.secrets();
        for secret in self.refresh_token.iter().chain(self.latest.iter().flat_map(|before| &before.secrets)) {
            if secrets.len() < SECRETS_KEPT && !secrets.contains(secret) {
                secrets.push(secret.clone());
            }
        }
        let issued = Arc::new(Issued {
            proof,
            secrets,
            life: expires.map(|expires| Life::new(SystemTime::now(), expires)),
            obtained: Instant::now(),
            on_trial: self.refused.into(),
        });
        (self.latest, self.refused, self.renewal) = (Some(issued.clone()), false, Renewal::Idle);
        Ok(issued)
    }

    fn fail(&mut self, Failure { cause, refused }: Failure) -> String {
        let stands = match (refused, self.turned_down) {
            (false, _) => FAILURE_STANDS,
            (true, false) => FIRST_REFUSAL_STANDS,
            (true, true) => REFUSAL_STANDS,
        };
        self.turned_down |= refused;
        self.renewal = Renewal::Failed(Instant::now() + stands, cause.clone());
        cause
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grants::auth::Command;

    /// One that holds the token `old`, whose life is as given, and that runs `program` for another.
    fn keeper(program: &str, due: bool, spent: bool) -> Arc<Keeper> {
        let command =
            Command { program: program.into(), arguments: vec!["new".into()], ..Command::default() };
        let keeper = Keeper::new(Source::Command(command));
        let moment = |passed| SystemTime::now() + Duration::from_secs(if passed { 0 } else { 3600 });
        keeper.state().latest = Some(Arc::new(Issued {
            proof: Proof::Token("old".into()),
            secrets: vec!["old".into()],
            life: Some(Life { due: moment(due), spent: moment(spent) }),
            obtained: Instant::now(),
            on_trial: false.into(),
        }));
        keeper
    }

    async fn token(keeper: &Arc<Keeper>) -> String {
        keeper.current().await.unwrap().secrets()[0].clone()
    }

    async fn settled(keeper: &Keeper) {
        let running = match &keeper.state().renewal {
            Renewal::Running(running) => running.clone(),
            _ => panic!("no renewal was begun"),
        };
        drop(running.await);
    }

    #[tokio::test]
    async fn a_token_that_is_due_serves_while_its_successor_is_obtained() {
        let keeper = keeper("echo", true, false);
        assert_eq!(token(&keeper).await, "old");
        settled(&keeper).await;
        assert_eq!(keeper.current().await.unwrap().secrets(), ["new", "old"]);
        // A program that gives the same token again does not push out the one before.
        assert!(keeper.give_up(&keeper.current().await.unwrap()));
        assert_eq!(keeper.current().await.unwrap().secrets(), ["new", "old"]);
    }

    #[tokio::test]
    async fn a_failed_renewal_matters_only_once_the_token_is_spent() {
        let due = keeper("false", true, false);
        assert_eq!(token(&due).await, "old");
        settled(&due).await;
        assert_eq!(token(&due).await, "old");
        assert!(keeper("false", true, true).current().await.is_err());
        assert_eq!(token(&keeper("echo", true, true)).await, "new");
    }

    #[tokio::test]
    async fn a_replacement_is_given_up_only_once_a_server_has_accepted_it() {
        let keeper = keeper("echo", false, false);
        let old = keeper.current().await.unwrap();
        assert!(keeper.give_up(&old));
        let new = keeper.current().await.unwrap();
        // A request that was still on its way with the old one.
        assert!(keeper.give_up(&old) && Arc::ptr_eq(&new, &keeper.current().await.unwrap()));
        assert!(!keeper.give_up(&new));
        new.accepted();
        assert!(keeper.give_up(&new) && !Arc::ptr_eq(&new, &keeper.current().await.unwrap()));
    }

    #[test]
    fn a_refusal_stands_longer_than_an_outage_and_longest_when_it_is_repeated() {
        let mut state = State::default();
        for stands in [FIRST_REFUSAL_STANDS, REFUSAL_STANDS, FAILURE_STANDS, REFUSAL_STANDS] {
            let before = Instant::now();
            state.fail(Failure { cause: "no".into(), refused: stands != FAILURE_STANDS });
            let Renewal::Failed(until, _) = state.renewal else { panic!("the failure is not kept") };
            assert!((before..=Instant::now()).contains(&(until - stands)), "{stands:?}");
        }
        assert!(state.settle(Ok(Obtained::new(Proof::Token("new".into()), None))).is_ok());
        assert!(!state.turned_down);
    }

    #[test]
    fn the_margins_shrink_with_a_short_life() {
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        assert_eq!(Life::new(at(0), at(3600)), Life { due: at(3300), spent: at(3590) });
        assert_eq!(Life::new(at(0), at(20)), Life { due: at(15), spent: at(18) });
        assert!(Life::new(at(9), at(0)).due > at(9));
    }
}
