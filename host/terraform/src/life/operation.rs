//! Creates, updates and deletes.
//!
//! The first call only plans, and answers with a checkpoint that holds the request and a ticket for it. So the engine
//! has stored the ticket before anything is sent. Each later call asks the journal what has become of it, and sends
//! the request only if nobody has, and somebody still wants it.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use prost::Message;
use sinter_model::provider::{
    Answer, Attempt, Check, Existing, Failure, FailureKind, Opaque, Progress, State, Verb,
};

use super::plan::Plan;
use super::record::{Object, Record};
use super::{Errand, Setback};
use crate::process::{Begun, Collected, Ticket};
use crate::protocol::{ApplyRequest, ApplyResponse, Rpc};
use crate::schema::Type;
use crate::value::Data;

/// How often an update or a delete is sent to a provider that dies of it.
const MAX_TRIES: u32 = 3;
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// It is stored, so a tag never changes its meaning.
#[derive(Clone, PartialEq, Message)]
struct Checkpoint {
    #[prost(bytes = "vec", tag = "1")]
    ticket: Vec<u8>,
    #[prost(bytes = "bytes", tag = "2")]
    request: Bytes,
    /// The binary that the request is for, and the version of the state that it answers with.
    #[prost(bytes = "vec", tag = "3")]
    build: Vec<u8>,
    #[prost(uint64, tag = "4")]
    version: u64,
    /// How many calls before this one have had no answer.
    #[prost(uint32, tag = "5")]
    tries: u32,
    /// In milliseconds since 1970.
    #[prost(uint64, tag = "6")]
    began: u64,
}

impl Checkpoint {
    /// The longer a call has taken, the less often it is looked at.
    fn pending(&self) -> Answer {
        let pause = Duration::from_millis(now().saturating_sub(self.began) / 8);
        Answer::Progress(Progress::Pending {
            state: None,
            checkpoint: Opaque(self.encode_to_vec().into()),
            retry_after: Some(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)),
            note: None,
        })
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| u64::try_from(time.as_millis()).unwrap_or(u64::MAX))
}

fn done(state: Option<State>) -> Answer {
    Answer::Progress(Progress::Done(state))
}

impl Errand<'_> {
    pub(super) async fn begin(
        &mut self,
        verb: &Verb,
        old: Option<&Existing>,
        tries: u32,
    ) -> Result<Answer, Setback> {
        let mut prior = Object::default();
        if let Some(old) = old {
            prior = self.stored(Record::of(&old.state)?).await?;
            if tries > 0 || self.is_stale(old)? {
                prior = self.refresh(&prior).await?;
            }
        }
        let plan = match verb {
            Verb::Delete if prior.data == Data::Null => return Ok(done(None)),
            Verb::Update if prior.data == Data::Null => {
                return Err(Setback::failed(FailureKind::NeedsReplacement, "its object is gone"));
            }
            Verb::Delete if self.loaded.schemas.capabilities.plans_deletes => {
                self.plan(&prior, Data::Null).await?
            }
            Verb::Delete => Plan {
                config: Data::Null,
                planned: Object { data: Data::Null, ..prior.clone() },
                forcing: Vec::new(),
            },
            _ => self.plan(&prior, self.config()?).await?,
        };
        if let Some(keys) = plan.forcing.first() {
            let reason = format!("a change of `{}` needs a new object", keys.join("."));
            return Err(Setback::failed(FailureKind::NeedsReplacement, reason));
        }
        if let Some(old) = old.filter(|_| plan.planned.data == prior.data) {
            return Ok(done(Some(self.state(&prior, &old.state.id))));
        }
        // If it cannot start, the operation should end while it is plain that nothing was sent.
        self.process().await?;
        let request = ApplyRequest {
            type_name: self.schema.name.clone(),
            prior: prior.data.encode(),
            planned: plan.planned.data.encode(),
            config: plan.config.encode(),
            private: plan.planned.private,
            meta: self.meta(),
            identity: plan.planned.identity,
        };
        let checkpoint = Checkpoint {
            ticket: self.provider.journal.issue().await.map_err(Setback::NotRun)?.to_bytes(),
            request: request.encode_to_vec().into(),
            build: self.loaded.info.build.0.into(),
            version: self.schema.version.into(),
            tries,
            began: now(),
        };
        Ok(checkpoint.pending())
    }

    pub(super) async fn follow(&mut self, attempt: &Attempt, check: &Check) -> Result<Answer, Setback> {
        let checkpoint = Checkpoint::decode(&*check.checkpoint.0).unwrap_or_default();
        let Some(ticket) = Ticket::from_bytes(&checkpoint.ticket) else {
            return self.unanswered(check, &checkpoint, "its checkpoint cannot be read").await;
        };
        let (journal, passing) =
            (&self.provider.journal, |why: String| Setback::failed(FailureKind::Transient, why));
        // After its last call, another operation may begin on the same object. And between any two, a shared
        // state may pass to a machine that cannot collect the answer.
        let stays = attempt.abandoned || journal.serves_shared_state();
        let patience = if stays { self.provider.table.limits.call } else { Duration::ZERO };
        let mut collected = journal.collect(&ticket, patience).await.map_err(passing)?;
        let is_due = matches!(collected, Collected::NeverSent) && !attempt.abandoned;
        let is_own = checkpoint.build == self.loaded.info.build.0;
        if is_due && (check.unwanted || !is_own) {
            journal.withdraw(&ticket).await.map_err(passing)?;
            collected = journal.collect(&ticket, patience).await.map_err(passing)?;
        } else if is_due {
            let process = self.process().await?;
            let (path, request) = (Rpc::Apply.path(process.plugin.protocol()), checkpoint.request.clone());
            let begun = process.plugin.call_durably(journal, &ticket, &path, request, &self.secrets).await;
            if begun != Ok(Begun::NoRoom) {
                collected = journal.collect(&ticket, patience).await.map_err(passing)?;
            }
            if let (Err(why), Collected::NeverSent) = (begun, &collected) {
                return Err(passing(why));
            }
        }
        let called = match collected {
            Collected::NeverSent | Collected::Running => return Ok(checkpoint.pending()),
            Collected::Withdrawn if check.unwanted => {
                return Err(Setback::refused("it was called off before it was sent"));
            }
            Collected::Withdrawn => {
                return self.begin(&check.verb, check.old.as_ref(), checkpoint.tries).await;
            }
            Collected::Lost(why) => return self.unanswered(check, &checkpoint, &why).await,
            Collected::Ended(called) => called,
        };
        self.audit.extend(called.audit.iter().cloned());
        let applied = Setback::decode::<ApplyResponse>(&called).and_then(|answer| {
            let refusal = self.judge(&answer.diagnostics, &called).err();
            // The answer of another build is kept whole, since its upgrade may need fields that this one lacks.
            let of = if is_own { &self.schema.of } else { &Type::Dynamic };
            Ok((Object::decode(of, answer.state, answer.private, answer.identity)?, refusal))
        });
        match applied {
            Ok((object, refusal)) => self.conclude(check, &checkpoint, object, refusal).await,
            Err(setback) => self.unanswered(check, &checkpoint, setback.message()).await,
        }
    }

    /// The call may have taken effect. An object that has a state can be read, and a create cannot be looked for.
    async fn unanswered(
        &mut self,
        check: &Check,
        checkpoint: &Checkpoint,
        why: &str,
    ) -> Result<Answer, Setback> {
        match checkpoint.tries + 1 {
            _ if check.verb == Verb::Create => Err(Setback::failed(FailureKind::Undecidable, why)),
            MAX_TRIES.. => Err(Setback::refused(format!("{why} (tried {MAX_TRIES} times)"))),
            tries => self.begin(&check.verb, check.old.as_ref(), tries).await,
        }
    }

    async fn conclude(
        &mut self,
        check: &Check,
        checkpoint: &Checkpoint,
        object: Object,
        refusal: Option<Setback>,
    ) -> Result<Answer, Setback> {
        let id = check.old.as_ref().map_or(&self.call.unique_name, |old| &old.state.id);
        let state = (object.data != Data::Null)
            .then(|| self.state_by(&checkpoint.build, checkpoint.version, &object, id));
        let refusal = refusal.or_else(|| {
            let fault = match (&check.verb, &state) {
                (Verb::Delete, None) => return None,
                (Verb::Delete, Some(_)) => "still has the object after its delete",
                (_, None) => "gave no object",
                (_, Some(_)) if object.data.has_unknown() => "left some of its attributes unknown",
                (_, Some(_)) => return None,
            };
            Some(Setback::refused(format!("the provider reported no error, but {fault}")))
        });
        let Some(refusal) = refusal else { return Ok(done(state)) };
        // Under Terraform a read comes before each delete, so not every provider expects an object to be gone.
        if let (Verb::Delete, Some(old)) = (&check.verb, &check.old)
            && self.is_gone(old).await.unwrap_or(false)
        {
            return Ok(done(None));
        }
        Ok(match self.answer(refusal) {
            Answer::Failure(failure) => Answer::Failure(Failure { state, ..failure }),
            other => other,
        })
    }

    async fn is_gone(&mut self, old: &Existing) -> Result<bool, Setback> {
        let stored = self.stored(Record::of(&old.state)?).await?;
        Ok(self.refresh(&stored).await?.data == Data::Null)
    }
}
