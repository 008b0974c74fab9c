//! Leases and the inbox: how hosts divide the roots, and reach each other.

use std::sync::Arc;
use std::time::Duration;

use super::{Loss, Postgres, Role, Signal, format};
use crate::key::random;
use crate::{Error, Key, Result};

/// The most free roots, or messages, that one look finds.
const PAGE: i64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MessageId(pub(super) i64);

impl MessageId {
    pub fn generate() -> Self {
        Self(i64::from_ne_bytes(random()))
    }

    fn request_context(self, root: &str) -> Vec<u8> {
        format!("request {} to {root}", self.0).into_bytes()
    }

    pub(crate) fn reply_context(self) -> Vec<u8> {
        format!("reply {}", self.0).into_bytes()
    }
}

/// A request for whichever host holds the lease of `root`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub id: MessageId,
    pub root: Arc<str>,
    pub request: Vec<u8>,
}

/// How the running roots are divided at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Survey {
    /// Those that each server would hold if all held equally many, rounded up.
    pub share: usize,
    /// Some that nobody holds.
    pub free: Vec<Arc<str>>,
    /// The roots that the database counts as this host's and the host does not, because the answer to a
    /// claim or a release was lost. Nobody else can take them until they are claimed and released.
    pub strays: Vec<Arc<str>>,
}

/// A host may commit to a root only while it holds the root's lease.
#[derive(Clone)]
pub struct Cluster {
    postgres: Arc<Postgres>,
    key: Key,
}

impl Cluster {
    /// How long a message waits for a host to act on it.
    pub const MESSAGE_LIFE: Duration = Duration::from_secs(30);

    pub(crate) fn new(postgres: Arc<Postgres>, key: Key) -> Self {
        Self { postgres, key }
    }

    /// Begins to renew this host's leases and to listen. `hear` must not block.
    pub fn start(&self, role: Role, hear: impl Fn(Signal) + Send + Sync + 'static) {
        self.postgres.membership.start(role, Arc::new(hear));
    }

    pub fn set_role(&self, role: Role) {
        self.postgres.membership.set_role(role);
    }

    /// Tells the other hosts of this server's config, from the next heartbeat on.
    pub fn set_config(&self, fingerprint: String) {
        self.postgres.membership.peers.set_own(fingerprint);
    }

    /// Whether another server has been heard of lately. It does not block.
    pub fn has_peers(&self) -> bool {
        self.postgres.membership.peers.count() > 0
    }

    /// How many of the other servers have another config. It does not block.
    pub fn differing(&self) -> usize {
        self.postgres.membership.peers.differing()
    }

    /// Frees all of this host's leases at once. Failing that, they run out.
    pub fn leave(&self) -> Result<()> {
        let Some(host) = self.postgres.membership.stop() else { return Ok(()) };
        let text = "DELETE FROM sinter_hosts WHERE id = $1";
        self.postgres.write(async |connection| connection.query(text, &[&host]).await.map(drop))
    }

    /// Fails if the database cannot be reached, or a newer release has upgraded it.
    pub fn ping(&self) -> Result<()> {
        let place = &self.postgres.connector.place;
        self.postgres.write(async |connection| format::stored(connection, place).await.map(drop))
    }

    /// The roots of which the database has lost commits, until each is taken. They are found by whichever call
    /// first writes after a failover, before it does so. It does not block.
    pub fn losses(&self, kind: Loss) -> Vec<Arc<str>> {
        self.postgres.membership.ledger.losses(kind)
    }

    /// True once for each loss. It does not block.
    pub fn take_loss(&self, root: &str, kind: Loss) -> bool {
        self.postgres.membership.ledger.take_loss(root, kind)
    }

    /// Whether this host has the lease, as far as it knows. It does not block.
    pub fn holds(&self, root: &str) -> bool {
        self.postgres.membership.is_current(root).is_some()
    }

    /// Whether the lease was renewed so lately that no other host can have it. It does not block.
    pub fn may_call(&self, root: &str) -> bool {
        self.postgres.membership.is_current(root) == Some(true)
    }

    /// Takes the leases that no other host holds, each with a new epoch, and returns their roots.
    pub fn claim(&self, roots: &[Arc<str>]) -> Result<Vec<Arc<str>>> {
        let membership = &self.postgres.membership;
        self.postgres.write(async |connection| {
            let host = membership.join(connection).await?;
            let text = "WITH known AS (
                            UPDATE sinter_roots SET holder = $1, epoch = epoch + 1, commits = 0 WHERE name IN (
                                SELECT name FROM sinter_roots
                                WHERE name = ANY ($2) AND (holder IS NULL OR holder = $1)
                                FOR NO KEY UPDATE SKIP LOCKED)
                            RETURNING name, epoch
                        ), new AS (
                            INSERT INTO sinter_roots (name, holder)
                            SELECT given, $1 FROM unnest($2::text[]) AS given
                            WHERE NOT EXISTS (SELECT FROM sinter_roots WHERE name = given) ORDER BY given
                            ON CONFLICT DO NOTHING RETURNING name, epoch
                        )
                        SELECT * FROM known UNION ALL SELECT * FROM new";
            let taken = connection.query(text, &[&host, &names(roots)]).await?;
            Ok(membership.record(host, taken.iter().map(|row| (row.get::<_, &str>(0).into(), row.get(1)))))
        })
    }

    /// Whatever the result, this host no longer holds them. One with a [`Loss::Running`] stays a stray, so that
    /// no other host carries it on.
    pub fn release(&self, roots: &[Arc<str>]) -> Result<()> {
        self.postgres.membership.forget(roots);
        let Some(host) = self.postgres.membership.id() else { return Ok(()) };
        // A release that a crash undoes leaves a stray, which the next survey finds. So it need not be synced.
        let text = "WITH unused AS (
                        DELETE FROM sinter_roots WHERE name = ANY ($2) AND holder = $1 AND running IS NULL
                        RETURNING name
                    ), used AS (
                        UPDATE sinter_roots SET holder = NULL
                        WHERE name = ANY ($2) AND holder = $1 AND running IS NOT NULL
                    )
                    SELECT array(SELECT name FROM unused), set_config('synchronous_commit', 'off', true),
                           (SELECT pg_notify('sinter', $3) FROM sinter_inbox
                            WHERE expires > now() AND reply IS NULL AND root = ANY ($2) LIMIT 1)::text";
        let signal = Signal::Mail.encode(host);
        self.postgres.write(async |connection| {
            let kept = self.losses(Loss::Running);
            let roots: Vec<_> = roots.iter().filter(|root| !kept.contains(root)).cloned().collect();
            let row = connection.query_one(text, &[&host, &names(&roots), &signal]).await?;
            row.get::<_, Vec<&str>>(0)
                .into_iter()
                .for_each(|root| self.postgres.membership.ledger.forget(root));
            Ok(())
        })
    }

    pub fn survey(&self) -> Result<Survey> {
        let text = "SELECT (SELECT count(*) FROM sinter_roots WHERE running),
                           (SELECT count(*) FROM sinter_hosts WHERE serving AND expires > now()),
                           array(SELECT name FROM sinter_roots WHERE running AND holder IS NULL
                                 ORDER BY random() LIMIT $2),
                           array(SELECT name FROM sinter_roots WHERE holder = $1)";
        let row = self.postgres.write(async |connection| {
            let host = self.postgres.membership.join(connection).await?;
            connection.query_one(text, &[&host, &PAGE]).await
        })?;
        let count = |column| row.get::<_, i64>(column) as usize;
        let roots = |column| row.get::<_, Vec<&str>>(column).into_iter().map(Arc::<str>::from);
        Ok(Survey {
            share: count(0).div_ceil(count(1).max(1)),
            free: roots(2).collect(),
            strays: roots(3).filter(|root| !self.holds(root)).collect(),
        })
    }

    /// Puts a message in the inbox. Posting it again does nothing.
    pub fn post(&self, message: &Message) -> Result<()> {
        let Message { id, root, request } = message;
        let sealed = self.key.sealer().seal(&id.request_context(root), request);
        let text = "WITH posted AS (
                        INSERT INTO sinter_inbox VALUES ($1, $2, $3, NULL, now() + make_interval(secs => $4))
                        ON CONFLICT DO NOTHING)
                    SELECT pg_notify('sinter', $5)::text";
        let (life, signal) = (Self::MESSAGE_LIFE.as_secs_f64(), Signal::Mail.encode(0));
        self.postgres.write(async |connection| {
            connection.query(text, &[&id.0, &&**root, &sealed, &life, &signal]).await.map(drop)
        })
    }

    /// The unanswered messages for this host's roots, oldest first. [`crate::Batch::reply`] answers one.
    pub fn inbox(&self) -> Result<Vec<Message>> {
        let Some(host) = self.postgres.membership.id() else { return Ok(Vec::new()) };
        let text = "SELECT id, root, request FROM sinter_inbox JOIN sinter_roots ON name = root
                    WHERE holder = $1 AND reply IS NULL AND expires > now() ORDER BY expires LIMIT $2";
        let rows = self.postgres.write(async |connection| connection.query(text, &[&host, &PAGE]).await)?;
        let read = |row: &tokio_postgres::Row| {
            let (id, root) = (MessageId(row.get(0)), row.get::<_, &str>(1));
            Ok(Message {
                id,
                root: root.into(),
                request: self.unseal(&id.request_context(root), row.get(2))?,
            })
        };
        rows.iter().map(read).collect()
    }

    /// The replies that these messages have got so far.
    pub fn replies(&self, messages: impl Iterator<Item = MessageId>) -> Result<Vec<(MessageId, Vec<u8>)>> {
        let ids: Vec<_> = messages.map(|id| id.0).collect();
        let text = "SELECT id, reply FROM sinter_inbox WHERE id = ANY ($1) AND reply IS NOT NULL";
        let rows = self.postgres.write(async |connection| connection.query(text, &[&ids]).await)?;
        let read = |row: &tokio_postgres::Row| {
            let id = MessageId(row.get(0));
            Ok((id, self.unseal(&id.reply_context(), row.get(1))?))
        };
        rows.iter().map(read).collect()
    }

    fn unseal(&self, context: &[u8], sealed: &[u8]) -> Result<Vec<u8>> {
        let damaged =
            || Error::damaged(&self.postgres.connector.place, "a message in its inbox does not decrypt");
        self.key.open(context, sealed).ok_or_else(damaged)
    }
}

fn names(roots: &[Arc<str>]) -> Vec<&str> {
    roots.iter().map(|root| &**root).collect()
}
