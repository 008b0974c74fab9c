//! Reads, each in a read-only transaction on a pooled connection.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use sinter_model::provider::Build;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::connection::{Connection, Connector, Parameters};
use super::ledger::{self, Position};
use crate::backend::{Numbered, View, split_builds};
use crate::{Error, Result, Root, Row, hold};

const CONNECTIONS: usize = 6;

/// How long a read waits for a free connection, or for a database that is restarting.
const PATIENCE: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_millis(200);

/// It locks no row, so it may stay open for as long as a slow client takes to fetch a backup.
const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '10min'";

/// Gives a root and the position that a view must have reached, if there is one. It is asked for each attempt.
type Least<'a> = &'a dyn Fn() -> Option<(Arc<str>, Position)>;

pub(super) struct Pool {
    connector: Connector,
    idle: Mutex<Vec<Connection>>,
    permits: Arc<Semaphore>,
}

impl Pool {
    pub fn new(connector: Connector, first: Connection) -> Arc<Self> {
        Arc::new(Self { connector, idle: vec![first].into(), permits: Semaphore::new(CONNECTIONS).into() })
    }

    pub fn view(self: &Arc<Self>, least: Least<'_>) -> Result<PostgresView> {
        self.connector.block_on(async {
            let place = &self.connector.place;
            let deadline = Instant::now() + PATIENCE;
            let permit = timeout_at(deadline, self.permits.clone().acquire_owned())
                .await
                .map_err(|_| Error::unavailable(place, "all connections for reading are busy"))?
                .map_err(|_| Error::unavailable(place, "this host has closed it"))?;
            let connection = (|| self.begin(least()))
                .retry(ConstantBuilder::new().with_delay(RETRY).without_max_times())
                .when(|error| matches!(error, Error::Unavailable { .. }) && Instant::now() < deadline)
                .await?;
            Ok(PostgresView { pool: self.clone(), lent: Some((connection, permit)) })
        })
    }

    async fn begin(&self, least: Option<(Arc<str>, Position)>) -> Result<Connection> {
        let idle = std::iter::from_fn(|| hold(&self.idle).pop()).find(Connection::is_usable);
        let connection = match idle {
            Some(connection) => connection,
            None => self.connector.connect().await?,
        };
        connection.run(BEGIN).await?;
        // This connection may lead to a standby or a former primary. Work on what that shows would be done twice.
        if let Some((root, least)) = least
            && ledger::is_behind(&ledger::read(&connection, std::slice::from_ref(&root)).await?, &root, least)
        {
            let cause = "the server that was read lags behind the one that is written to";
            return Err(Error::unavailable(&self.connector.place, cause));
        }
        Ok(connection)
    }

    pub fn close(&self) {
        self.permits.close();
        hold(&self.idle).clear();
    }
}

pub(super) struct PostgresView {
    pool: Arc<Pool>,
    /// Taken only to be given back.
    lent: Option<(Connection, OwnedSemaphorePermit)>,
}

impl PostgresView {
    fn query<T>(
        &self,
        text: &'static str,
        parameters: Parameters,
        convert: impl Fn(&tokio_postgres::Row) -> T,
    ) -> Result<Vec<T>> {
        let (connection, _) = self.lent.as_ref().expect("a view has its connection until it is dropped");
        Ok(self.pool.connector.block_on(connection.query(text, parameters))?.iter().map(convert).collect())
    }
}

impl Drop for PostgresView {
    fn drop(&mut self) {
        let Some((connection, permit)) = self.lent.take() else { return };
        let pool = self.pool.clone();
        self.pool.connector.handle.spawn(async move {
            if connection.run("ROLLBACK").await.is_ok() {
                hold(&pool.idle).push(connection);
            }
            drop(permit);
        });
    }
}

impl View for PostgresView {
    fn rows(&self, keys: Range<&[u8]>, limit: usize) -> Result<Vec<Row>> {
        self.query(
            "SELECT key, value FROM sinter_rows WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3",
            &[&keys.start, &keys.end, &bigint(limit)],
            |row| (row.get(0), row.get(1)),
        )
    }

    fn roots(&self, after: &str, only_running: bool, limit: usize) -> Result<Vec<Root>> {
        self.query(
            "SELECT name, running, builds FROM sinter_roots
             WHERE name > $1 AND running >= $2 ORDER BY name LIMIT $3",
            &[&before_zero(after), &only_running, &bigint(limit)],
            |row| Root { name: row.get(0), running: row.get(1), builds: split_builds(row.get(2)) },
        )
    }

    fn heads(&self, key: &[u8], after: &str, limit: usize) -> Result<Vec<(String, Vec<u8>)>> {
        self.query(
            "SELECT name, value FROM sinter_roots,
             LATERAL (SELECT value FROM sinter_rows WHERE key = convert_to(name, 'UTF8') || $1::bytea LIMIT 1) head
             WHERE name > $2 ORDER BY name LIMIT $3",
            &[&[&[0], key].concat(), &before_zero(after), &bigint(limit)],
            |row| (row.get(0), row.get(1)),
        )
    }

    fn announcements(&self, after: u64, limit: usize) -> Result<(u64, Vec<Numbered>)> {
        let cursor = |row: &tokio_postgres::Row| row.get::<_, i64>(0).cast_unsigned();
        let last = self.query("SELECT announced FROM sinter_meta", &[], cursor)?.pop().unwrap_or(0);
        let entries = self.query(
            "SELECT position, value FROM sinter_announcements WHERE position > $1 ORDER BY position LIMIT $2",
            &[&bigint(after), &bigint(limit)],
            |row| (cursor(row), row.get(1)),
        )?;
        Ok((last, entries))
    }

    fn component(&self, build: Build) -> Result<Option<Vec<u8>>> {
        let text = "SELECT bytes FROM sinter_components WHERE digest = $1";
        Ok(self.query(text, &[&&build.0[..]], |row| row.get(0))?.pop())
    }
}

fn bigint(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// PostgreSQL's text holds no zero byte. Nor does a name, so the same names come after both.
fn before_zero(text: &str) -> &str {
    text.split_once('\0').map_or(text, |(before, _)| before)
}
