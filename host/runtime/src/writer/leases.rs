//! The writer's part in sharing roots with other hosts.
//!
//! A host has a slot for exactly the roots whose lease it holds. It takes a lease when it gets a request or,
//! as a server, to make up its share, and gives it back when the root is idle. A request for another host's
//! root goes to the inbox, where whoever holds the lease next will find it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use sinter_engine::Input;
use sinter_engine::record::{self, encode};
use sinter_engine::request::chore::Chore;
use sinter_engine::request::{Command, Receipt, Refusal};
use sinter_store::{Cluster, Loss, MessageId, Role, Signal, Survey};

use super::slot::{Asker, Client, Job, Slot, Taken};
use super::{Message, SHUN, STOPPING, Writer};
use crate::CarryOn;
use crate::handle::Shared;
use crate::status::Stopped;
use crate::watchers::Topic;

/// A root that nobody has taken after this many surveys is taken whatever the share.
const NEGLECTED: u32 = 3;
/// How long after a message has expired its reply may still come.
const LATE_REPLY: Duration = Duration::from_secs(5);

pub(super) struct Leases {
    cluster: Cluster,
    /// Jobs for roots that this host does not hold.
    unclaimed: Vec<(Arc<str>, Job)>,
    forwarded: HashMap<MessageId, Forwarded>,
    /// The roots that a visitor was asked about, and takes over if their holder goes.
    wanted: HashSet<Arc<str>>,
    /// For how many surveys each free root has been so.
    free_for: HashMap<Arc<str>, u32>,
    shunned: HashMap<Arc<str>, Instant>,
    /// How many servers had another config at the last heartbeat.
    differing: usize,
    mail_due: bool,
    survey_due: bool,
    disconnected: bool,
}

struct Forwarded {
    root: Arc<str>,
    client: Client,
    sent: Instant,
}

impl Leases {
    pub fn start(shared: &Arc<Shared>) -> Option<Self> {
        let cluster = shared.store.cluster()?.clone();
        let role = if shared.carry_on == CarryOn::All { Role::Server } else { Role::Visitor };
        let shared = Arc::downgrade(shared);
        cluster.start(role, move |signal| {
            let Some(shared) = shared.upgrade() else { return };
            match signal {
                Signal::Changed(root) => shared.watchers.notify(&Topic::Root(root)),
                Signal::Announced => shared.watchers.notify(&Topic::Announcements),
                Signal::Connected => shared.watchers.notify_all(),
                Signal::Mail | Signal::Heartbeat | Signal::Disconnected => {
                    shared.send(Message::Heard(signal))
                }
            }
        });
        Some(Self {
            cluster,
            unclaimed: Vec::new(),
            forwarded: HashMap::new(),
            wanted: HashSet::new(),
            free_for: HashMap::new(),
            shunned: HashMap::new(),
            differing: 0,
            mail_due: false,
            survey_due: false,
            disconnected: false,
        })
    }

    pub fn hear(&mut self, signal: &Signal) {
        self.mail_due = true;
        self.survey_due |= *signal == Signal::Heartbeat;
        self.disconnected |= *signal == Signal::Disconnected;
    }

    pub fn await_claim(&mut self, root: Arc<str>, job: Job) {
        self.unclaimed.push((root, job));
    }

    pub fn has_work(&self) -> bool {
        !self.unclaimed.is_empty()
    }

    pub fn shun(&mut self, root: &Arc<str>) {
        self.shunned.insert(root.clone(), Instant::now());
    }

    pub fn shun_none(&mut self) {
        self.shunned.clear();
    }

    /// Stops waiting for the replies about a root, so that it is not claimed for them again.
    pub fn turn_away(&mut self, root: &Arc<str>, reason: &str) {
        for (_, sent) in self.forwarded.extract_if(|_, sent| sent.root == *root) {
            sent.client.turn_away(format!("{reason}. The request may or may not have been stored"));
        }
    }

    pub fn drain(&mut self) {
        self.cluster.set_role(Role::Visitor);
    }
}

impl Writer {
    pub(super) fn tend_leases(&mut self) -> Result<(), Stopped> {
        let Some(leases) = &mut self.leases else { return Ok(()) };
        let cluster = leases.cluster.clone();
        let (mail_due, survey_due) =
            (std::mem::take(&mut leases.mail_due), std::mem::take(&mut leases.survey_due));
        if std::mem::take(&mut leases.disconnected) {
            // With nothing to commit, this is how the host comes to say so, and in time to give up.
            self.persist(|| cluster.ping())?;
            // A failover may have lost them.
            self.kept_builds.clear();
        }
        if survey_due {
            for root in self.roots.names().iter().filter(|root| !cluster.holds(root)) {
                self.lose(root, Vec::new());
            }
            for root in cluster.losses(Loss::Running) {
                self.leases_mut().await_claim(root, Job::Input(Input::Resume));
            }
            self.compare_configs(&cluster);
            self.balance(&cluster)?;
        }
        self.claim_or_forward(&cluster)?;
        if mail_due {
            self.collect_replies(&cluster)?;
            self.read_inbox(&cluster)?;
        }
        Ok(())
    }

    pub(super) fn release(&self, roots: &[Arc<str>]) -> Result<(), Stopped> {
        match &self.leases {
            Some(leases) if !roots.is_empty() => self.persist(|| leases.cluster.release(roots)),
            _ => Ok(()),
        }
    }

    /// Drops a root that another host may have by now. `taken` were in a commit that was refused.
    pub(super) fn lose(&mut self, root: &Arc<str>, taken: Vec<Taken>) {
        let Some(mut slot) = self.roots.remove(root) else { return };
        tracing::warn!(
            stack = &**root,
            "this host has lost the stack's lease, and drops what it had in memory"
        );
        self.shared.metrics.leases_lost.inc();
        let taken = taken.into_iter().map(|taken| (taken.request, taken.asker));
        let requests: Vec<_> = taken.chain(slot.take_requests()).collect();
        self.discard(slot);

        let leases = self.leases_mut();
        leases.await_claim(root.clone(), Job::Input(Input::Resume));
        for (request, asker) in requests.into_iter().filter(|(_, asker)| matches!(asker, Asker::Here(_))) {
            leases.await_claim(root.clone(), Job::Request(request, asker));
        }
    }

    fn compare_configs(&mut self, cluster: &Cluster) {
        let hosts = cluster.differing();
        self.shared.metrics.hosts_differing.set(hosts as i64);
        match std::mem::replace(&mut self.leases_mut().differing, hosts) {
            before if before == hosts => {}
            _ if hosts == 0 => tracing::info!("all hosts have the same config again"),
            _ => tracing::warn!(hosts, "the config of other hosts differs from this one's"),
        }
    }

    fn leases_mut(&mut self) -> &mut Leases {
        self.leases.as_mut().expect("only a host of a shared store tends leases")
    }

    /// Takes those of the leases that are free, and opens their roots. Returns those whose traversal it fails,
    /// because the database has lost commits.
    fn claim(
        &mut self,
        cluster: &Cluster,
        roots: impl IntoIterator<Item = Arc<str>>,
    ) -> Result<Vec<Arc<str>>, Stopped> {
        let roots: BTreeSet<_> = roots.into_iter().filter(|root| !self.roots.contains(root)).collect();
        if roots.is_empty() || self.draining {
            return Ok(Vec::new());
        }
        let (roots, mut failed) = (Vec::from_iter(roots), Vec::new());
        for root in self.persist(|| cluster.claim(&roots))? {
            self.open(&root);
            let is_rewound = cluster.take_loss(&root, Loss::Running);
            if is_rewound {
                // Before any other job, so that the traversal begins nothing new.
                self.queue(root.clone(), Job::Input(Input::Fault(Loss::REASON.into())));
                failed.push(root.clone());
            }
            if is_rewound || self.shared.carry_on == CarryOn::All {
                self.queue(root, Job::Input(Input::Resume));
            }
        }
        Ok(failed)
    }

    fn claim_or_forward(&mut self, cluster: &Cluster) -> Result<(), Stopped> {
        let jobs = std::mem::take(&mut self.leases_mut().unclaimed);
        let failed = self.claim(cluster, jobs.iter().map(|(root, _)| root.clone()))?;
        for (root, job) in jobs {
            match job {
                // Nobody reads this refusal. So the tries stop, and the loss stands for the next who asks.
                Job::Request(request, Asker::Here(client))
                    if matches!(request.command, Command::Chore(Chore::PlannedRetry))
                        && cluster.losses(Loss::Idle).contains(&root) =>
                {
                    if self.roots.contains(&root) {
                        self.queue(root, Job::Input(Input::Fault(Loss::REASON.into())));
                    }
                    client.answer(Err(Refusal::Invalid(Loss::REASON.into()).into()));
                }
                // Its sender cannot know of the loss yet.
                Job::Request(request, Asker::Here(client))
                    if matches!(
                        request.command,
                        Command::Up { .. }
                            | Command::Open { .. }
                            | Command::Repair { .. }
                            | Command::Chore(Chore::Retry)
                    ) && (failed.contains(&root) || cluster.take_loss(&root, Loss::Idle)) =>
                {
                    let reason = format!("{}. Then send this request again", Loss::REASON);
                    client.answer(Err(Refusal::Invalid(reason).into()));
                }
                job if self.roots.contains(&root) => self.queue(root, job),
                Job::Request(_, Asker::Here(client)) if self.draining => client.turn_away(STOPPING),
                Job::Request(request, Asker::Here(client)) => {
                    let message =
                        sinter_store::Message { id: MessageId::generate(), root, request: encode(&*request) };
                    self.persist(|| cluster.post(&message))?;
                    self.shared.metrics.requests_forwarded.inc();
                    let forwarded = Forwarded { root: message.root, client, sent: Instant::now() };
                    self.leases_mut().forwarded.insert(message.id, forwarded);
                }
                _ => self.want(root),
            }
        }
        Ok(())
    }

    fn want(&mut self, root: Arc<str>) {
        if self.shared.carry_on == CarryOn::Asked {
            self.leases_mut().wanted.insert(root);
        }
    }

    fn collect_replies(&mut self, cluster: &Cluster) -> Result<(), Stopped> {
        let ids: Vec<_> = self.leases_mut().forwarded.keys().copied().collect();
        if ids.is_empty() {
            return Ok(());
        }
        for (id, reply) in self.persist(|| cluster.replies(ids.iter().copied()))? {
            let Some(Forwarded { root, client, .. }) = self.leases_mut().forwarded.remove(&id) else {
                continue;
            };
            let answer = decode::<Result<Receipt, Refusal>>(&reply).and_then(|answer| answer);
            if answer.is_ok() {
                self.want(root);
            }
            client.answer(answer.map_err(Into::into));
        }
        let forwarded = &mut self.leases_mut().forwarded;
        for (_, late) in forwarded.extract_if(|_, it| it.sent.elapsed() > Cluster::MESSAGE_LIFE + LATE_REPLY)
        {
            late.client.turn_away(
                "the host that holds the stack has not answered. The request may or may not have been stored",
            );
        }
        // Their holders may have let go since.
        let unanswered: Vec<_> = forwarded.values().map(|it| it.root.clone()).collect();
        self.claim(cluster, unanswered).map(drop)
    }

    fn read_inbox(&mut self, cluster: &Cluster) -> Result<(), Stopped> {
        if self.roots.is_empty() || self.draining {
            return Ok(());
        }
        let mut unreadable = Vec::new();
        for sinter_store::Message { id, root, request } in self.persist(|| cluster.inbox())? {
            if self.roots.get(&root).is_some_and(|slot| !slot.has_message(id)) {
                let asker =
                    Asker::Elsewhere { message: id, is_own: self.leases_mut().forwarded.contains_key(&id) };
                match decode(&request) {
                    Ok(request) => self.queue(root, Job::Request(Box::new(request), asker)),
                    Err(refusal) => unreadable.push((root, id, refusal)),
                }
            }
        }
        let mut batch = self.shared.store.batch();
        for (root, id, refusal) in unreadable {
            batch.reply(&root, id, &encode(&Err::<Receipt, _>(refusal)));
        }
        // A lease that this finds lost is dropped at the next heartbeat.
        self.persist(|| self.shared.store.commit(&mut batch, &mut Vec::new()))
    }

    /// Takes over free roots, and hands back some if this host has far more than the others.
    fn balance(&mut self, cluster: &Cluster) -> Result<(), Stopped> {
        let serves = self.shared.carry_on == CarryOn::All;
        if self.draining || !serves && self.leases_mut().wanted.is_empty() {
            return Ok(());
        }
        let Survey { share, mut free, strays } = self.persist(|| cluster.survey())?;
        self.release(&strays)?;

        let held = self.roots.len();
        let leases = self.leases_mut();
        leases.shunned.retain(|_, since| since.elapsed() < SHUN);
        free.retain(|root| !leases.shunned.contains_key(root) && (serves || leases.wanted.contains(root)));
        let surveys = |root: &Arc<str>| leases.free_for.get(root).map_or(1, |surveys| surveys + 1);
        leases.free_for = free.iter().map(|root| (root.clone(), surveys(root))).collect();

        let room = if serves { share.saturating_sub(held) } else { usize::MAX };
        let due = free
            .into_iter()
            .enumerate()
            .filter(|(index, root)| *index < room || leases.free_for[root] > NEGLECTED);
        let due: Vec<_> = due.map(|(_, root)| root).collect();
        self.claim(cluster, due.clone())?;
        for root in &due {
            self.roots.change(root, |slot| slot.push(Job::Input(Input::Resume)));
        }

        // A host with another config may not be able to take them.
        if serves && held > share + share / 4 + 1 && cluster.differing() == 0 {
            let mut surplus = self.roots.names();
            surplus.retain(|root| self.roots.get(root).is_some_and(Slot::is_at_rest));
            surplus.truncate(held - share);
            for root in &surplus {
                self.roots.remove(root).into_iter().for_each(|slot| self.discard(slot));
            }
            self.release(&surplus)?;
        }
        Ok(())
    }
}

/// A message starts with its format, so hosts of different releases never misread each other.
fn decode<T: record::Message>(bytes: &[u8]) -> Result<T, Refusal> {
    let foreign = |_| Refusal::Invalid("the host that holds the stack runs another release of sinter".into());
    record::decode_message(bytes).map_err(foreign)
}
