//! This host's place among the others: its row, the leases that hang on it, and what it hears.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::connection::{Connection, Connector};
use super::format::{self, OlderHosts};
use super::ledger::{self, Ledger, Position};
use super::peers::Peers;
use crate::backend::FORMAT;
use crate::key::{KeyId, random};
use crate::{Error, Result, hold};

/// How long after its last renewal a host's leases may be taken.
const LEASE: Duration = Duration::from_secs(10);
/// A host stops starting calls this long before anybody may take its leases.
const MARGIN: Duration = Duration::from_secs(2);
const HEARTBEAT: Duration = Duration::from_secs(1);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(5);
const RECONNECT: Duration = Duration::from_millis(250);

pub(super) type HostId = i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Takes its share of all running roots.
    Server,
    /// Takes only the roots that it is asked for.
    Visitor,
}

/// What a host hears from the database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Another host has committed to this root.
    Changed(Arc<str>),
    /// Another host has added announcements.
    Announced,
    /// The inbox has a new message or reply.
    Mail,
    /// The connection is new, so signals may have been missed.
    Connected,
    /// The database cannot be reached, so the leases are not being renewed.
    Disconnected,
    /// About once a second: this host's leases were renewed or found lost, and those of dead hosts freed.
    Heartbeat,
}

impl Signal {
    pub(super) fn encode(&self, sender: HostId) -> String {
        match self {
            Self::Changed(root) => format!("{sender} changed {root}"),
            Self::Announced => format!("{sender} announced"),
            _ => format!("{sender} mail"),
        }
    }

    fn decode(payload: &str) -> Option<(HostId, Self)> {
        let (sender, rest) = payload.split_once(' ')?;
        let signal = match rest {
            "announced" => Self::Announced,
            "mail" => Self::Mail,
            _ => Self::Changed(rest.strip_prefix("changed ")?.into()),
        };
        Some((sender.parse().ok()?, signal))
    }
}

/// One row of `sinter_hosts`. A host that finds its row gone begins anew, with no leases.
struct Session {
    id: HostId,
    valid_until: Instant,
    /// It frees nobody's leases before this.
    lenient_until: Instant,
    leases: HashMap<Arc<str>, Position>,
}

pub(super) struct Membership {
    pub ledger: Ledger,
    pub peers: Peers,
    connector: Connector,
    key: KeyId,
    role: Mutex<Role>,
    session: Mutex<Option<Session>>,
    task: Mutex<Option<AbortHandle>>,
}

impl Membership {
    pub fn new(connector: Connector, key: KeyId) -> Arc<Self> {
        Arc::new(Self {
            ledger: Ledger::default(),
            peers: Peers::default(),
            connector,
            key,
            role: Role::Visitor.into(),
            session: None.into(),
            task: None.into(),
        })
    }

    pub fn start(self: &Arc<Self>, role: Role, hear: Arc<dyn Fn(Signal) + Send + Sync>) {
        self.set_role(role);
        let task = self.connector.handle.spawn(self.clone().run(hear));
        *hold(&self.task) = Some(task.abort_handle());
    }

    /// Stops renewing, and returns the row that is left.
    pub fn stop(&self) -> Option<HostId> {
        if let Some(task) = hold(&self.task).take() {
            task.abort();
        }
        hold(&self.session).take().map(|session| session.id)
    }

    pub fn set_role(&self, role: Role) {
        *hold(&self.role) = role;
    }

    pub fn id(&self) -> Option<HostId> {
        hold(&self.session).as_ref().map(|session| session.id)
    }

    /// Registers this host if it has no row, which upgrades older tables. One that only reads never does.
    pub async fn join(&self, connection: &Connection) -> Result<HostId> {
        if let Some(id) = self.id() {
            return Ok(id);
        }
        let older = if self.serves() { OlderHosts::Displace } else { OlderHosts::Spare };
        format::upgrade(connection, &self.connector.place, &self.key, older).await?;
        let (id, sent) = (i64::from_ne_bytes(random()), Instant::now());
        let text = "INSERT INTO sinter_hosts
                    SELECT $1, $2, now() + make_interval(secs => $3), $5 FROM sinter_meta
                    WHERE key_id = $4 FOR SHARE RETURNING true";
        if connection
            .query(text, &[&id, &self.serves(), &LEASE.as_secs_f64(), &&self.key[..], &FORMAT.cast_signed()])
            .await?
            .is_empty()
        {
            let place = &self.connector.place;
            return Err(Error::Key(format!(
                "the key of the state in {place} has changed: restart with the new one"
            )));
        }
        let valid_until = sent + LEASE - MARGIN;
        *hold(&self.session) = Some(Session { id, valid_until, lenient_until: sent, leases: HashMap::new() });
        Ok(id)
    }

    /// `None` if the lease is not this host's, or else whether it is certain to be for a while yet.
    pub fn is_current(&self, root: &str) -> Option<bool> {
        let session = hold(&self.session);
        let session = session.as_ref().filter(|session| session.leases.contains_key(root))?;
        Some(Instant::now() < session.valid_until)
    }

    pub fn lease(&self, root: &str) -> Option<(Arc<str>, Position)> {
        let session = hold(&self.session);
        let (root, position) = session.as_ref()?.leases.get_key_value(root)?;
        Some((root.clone(), *position))
    }

    /// Records leases that `host` has taken, and returns their roots, unless that session has ended since.
    pub fn record(&self, host: HostId, taken: impl Iterator<Item = (Arc<str>, i64)>) -> Vec<Arc<str>> {
        let mut session = hold(&self.session);
        let Some(session) = session.as_mut().filter(|session| session.id == host) else { return Vec::new() };
        taken
            .map(|(root, epoch)| {
                session.leases.insert(root.clone(), Position { epoch, commits: 0 });
                root
            })
            .collect()
    }

    /// The lease of each root, or else the roots that have none.
    pub fn leases<'a>(
        &self,
        roots: impl Iterator<Item = &'a Arc<str>> + Clone,
    ) -> Result<(HostId, Vec<Position>), Vec<Arc<str>>> {
        let session = hold(&self.session);
        let Some(session) = &*session else { return Err(roots.cloned().collect()) };
        match roots.clone().map(|root| session.leases.get(root).copied()).collect() {
            Some(leases) => Ok((session.id, leases)),
            None => Err(roots.filter(|root| !session.leases.contains_key(*root)).cloned().collect()),
        }
    }

    /// Takes each root with its position before the commit.
    pub fn count_commit<'a>(&self, roots: impl Iterator<Item = (&'a Arc<str>, Position)>) {
        let mut session = hold(&self.session);
        for (root, before) in roots {
            let after = Position { commits: before.commits + 1, ..before };
            self.ledger.acknowledge(root, after);
            if let Some(lease) = session.as_mut().and_then(|session| session.leases.get_mut(root)) {
                *lease = after;
            }
        }
    }

    pub fn forget(&self, roots: &[Arc<str>]) {
        let Some(session) = &mut *hold(&self.session) else { return };
        for root in roots {
            session.leases.remove(root);
        }
    }

    /// Compares the database with what it has acknowledged, and drops the leases of the roots of which it has less.
    /// No other write of this host may go on meanwhile.
    pub async fn audit(&self, connection: &Connection) -> Result<()> {
        let mut roots = self.ledger.roots();
        roots.extend(hold(&self.session).iter().flat_map(|session| session.leases.keys().cloned()));
        if roots.is_empty() {
            return Ok(());
        }
        let stored = ledger::read(connection, &roots).await?;
        self.ledger.compare(&stored);
        if let Some(session) = &mut *hold(&self.session) {
            session.leases.retain(|root, known| !ledger::is_behind(&stored, root, *known));
        }
        Ok(())
    }

    fn serves(&self) -> bool {
        *hold(&self.role) == Role::Server
    }

    async fn run(self: Arc<Self>, hear: Arc<dyn Fn(Signal) + Send + Sync>) {
        loop {
            let Err(error) = self.stay_connected(&hear).await;
            tracing::debug!(%error, "cannot renew the leases");
            hear(Signal::Disconnected);
            sleep(RECONNECT).await;
        }
    }

    async fn stay_connected(
        self: &Arc<Self>,
        hear: &Arc<dyn Fn(Signal) + Send + Sync>,
    ) -> Result<std::convert::Infallible> {
        let (membership, listener) = (self.clone(), hear.clone());
        let notified = move |payload: &str| match Signal::decode(payload) {
            Some((sender, signal)) if signal == Signal::Mail || Some(sender) != membership.id() => {
                if let Signal::Changed(root) = &signal {
                    membership.ledger.forget(root);
                }
                listener(signal)
            }
            _ => membership.peers.hear(payload, membership.id()),
        };
        let connection = self.connector.connect_and_listen(Arc::new(notified)).await?;
        connection.run("LISTEN sinter").await?;
        hear(Signal::Connected);
        loop {
            timeout(HEARTBEAT_TIMEOUT, self.beat(&connection)).await.map_err(|_| {
                connection.abandon();
                super::connection::silent(&self.connector.place)
            })??;
            hear(Signal::Heartbeat);
            sleep(HEARTBEAT).await;
        }
    }

    async fn beat(&self, connection: &Connection) -> Result<()> {
        let Some(id) = self.id() else { return connection.run("SELECT").await };
        let (lease, sent) = (LEASE.as_secs_f64(), Instant::now());
        // A row that has expired but is still there has lost nothing.
        let renew = "UPDATE sinter_hosts SET expires = now() + make_interval(secs => $2), serving = $3
                     WHERE id = $1 RETURNING true";
        let renewed = !connection.query(renew, &[&id, &lease, &self.serves()]).await?.is_empty();
        let is_fit_to_judge = self.note_renewal(id, sent, renewed);
        if let Some(payload) = self.peers.payload(id).filter(|_| self.serves()) {
            connection.query("SELECT pg_notify('sinter', $1)::text", &[&payload]).await?;
        }
        if !is_fit_to_judge {
            return Ok(());
        }
        // Nobody could renew while the database was down, so after a restart all get the time to.
        let reap = "WITH mail AS (
                        DELETE FROM sinter_inbox WHERE id IN (
                            SELECT id FROM sinter_inbox WHERE expires < now() - interval '1 minute'
                            FOR UPDATE SKIP LOCKED))
                    DELETE FROM sinter_hosts WHERE id IN (
                        SELECT id FROM sinter_hosts
                        WHERE expires < now() AND pg_postmaster_start_time() < now() - make_interval(secs => $1)
                        FOR UPDATE SKIP LOCKED)";
        connection.query(reap, &[&lease]).await.map(drop)
    }

    /// Returns whether this host is fit to judge that others are dead.
    fn note_renewal(&self, id: HostId, sent: Instant, renewed: bool) -> bool {
        let mut present = hold(&self.session);
        let Some(session) = present.as_mut().filter(|session| session.id == id) else { return false };
        if !renewed {
            tracing::warn!(
                "the database no longer knows this host: it was silent for too long, or a failover lost its row"
            );
            *present = None;
            return false;
        }
        // Whatever kept this host from renewing may have kept them all.
        let now = Instant::now();
        if now > session.valid_until {
            session.lenient_until = now + LEASE;
        }
        session.valid_until = sent + LEASE - MARGIN;
        now >= session.lenient_until
    }
}
