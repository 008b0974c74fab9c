//! Opening the database, and writing to it.

use std::sync::{Arc, Mutex};

use sinter_model::provider::Build;

use super::connection::{Connection, Connector, Driver};
use super::format::{self, OlderHosts};
use super::membership::Membership;
use super::view::Pool;
use super::{Address, transaction};
use crate::backend::{Backend, Entry, Replace, Sink, View, join_builds, not_empty};
use crate::batch::Part;
use crate::key::KeyId;
use crate::{Error, Key, Result, SPARE_COMPONENTS, hold};

/// A restore sends its rows once they hold this many bytes.
const RESTORE_CHUNK: usize = 4 << 20;

pub(crate) struct Postgres {
    pub(super) connector: Connector,
    pub(super) membership: Arc<Membership>,
    pool: Arc<Pool>,
    /// Writes have a connection of their own, so that readers cannot hold them up.
    writer: Mutex<Option<Connection>>,
    _driver: Driver,
}

impl Postgres {
    pub fn open(address: &Address, key: &Key) -> Result<Self> {
        let (mut connector, driver) = Connector::start(address)?;
        let connection = connector.block_on(connector.connect())?;
        connector.schema = connector.block_on(format::find_schema(&connection, &connector.place))?;
        let place = &connector.place;
        connector.block_on(async {
            connector.enter_schema(&connection).await?;
            if format::stored(&connection, place).await? == 0 {
                format::upgrade(&connection, place, &key.id(), OlderHosts::Spare).await?;
            }
            let stored: Vec<u8> = connection.query_one("SELECT key_id FROM sinter_meta", &[]).await?.get(0);
            let stored = stored.try_into().map_err(|_| Error::damaged(place, "it does not give its key"))?;
            key.clone().require(&stored, &format!("the state in {place}"))?;
            Ok::<_, Error>(())
        })?;
        Ok(Self {
            membership: Membership::new(connector.clone(), key.id()),
            pool: Pool::new(connector.clone(), connection),
            connector,
            writer: None.into(),
            _driver: driver,
        })
    }

    /// Lends the connection for writing, made anew if it has failed.
    fn with_writer<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut writer = hold(&self.writer);
        let connection = match writer.take().filter(Connection::is_usable) {
            Some(connection) => connection,
            None => self.connector.block_on(async {
                let connection = self.connector.connect().await?;
                // It may lead to another server.
                self.membership.audit(&connection).await.map(|()| connection)
            })?,
        };
        // Dropping it after an error also ends any transaction that `work` began.
        let value = work(&connection)?;
        *writer = Some(connection);
        Ok(value)
    }

    pub(super) fn write<T>(&self, work: impl AsyncFnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.with_writer(|connection| self.connector.block_on(work(connection)))
    }

    /// Locks out other writers, and empties the tables.
    async fn begin_replacing(&self, connection: &Connection, what: Replace) -> Result<()> {
        let place = &self.connector.place;
        connection
            .run(
                "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10min';
                 LOCK sinter_roots, sinter_meta IN EXCLUSIVE MODE",
            )
            .await?;
        let text = "SELECT EXISTS (SELECT FROM sinter_roots WHERE running IS NOT NULL),
                           (SELECT count(*) FROM sinter_hosts WHERE expires > clock_timestamp())";
        let found = connection.query_one(text, &[]).await?;
        match (what, found.get(0), found.get::<_, i64>(1)) {
            (Replace::Nothing, true, _) => Err(not_empty(place)),
            (Replace::Nothing, false, _) => connection.run("DELETE FROM sinter_roots").await,
            (Replace::Everything, _, 0) => {
                connection
                    .run(
                        "DELETE FROM sinter_roots; DELETE FROM sinter_hosts; DELETE FROM sinter_rows;
                         DELETE FROM sinter_announcements; DELETE FROM sinter_inbox",
                    )
                    .await
            }
            (Replace::Everything, _, hosts) => Err(Error::Refused(format!(
                "the state in {place} is in use (hosts: {hosts}): stop them all before changing the key"
            ))),
        }
    }
}

impl Backend for Postgres {
    fn commit(&self, parts: &[Part]) -> Result<Vec<Arc<str>>> {
        let roots = || parts.iter().map(|part| &part.root);
        let (host, leases) = match self.membership.leases(roots()) {
            Ok(held) => held,
            Err(lost) => return Ok(lost),
        };
        let lost = self.write(async |connection| {
            let lost = transaction::commit(connection, host, parts, &leases).await?;
            if !lost.is_empty() {
                self.membership.audit(connection).await?;
            }
            Ok(lost)
        })?;
        let lost: Vec<Arc<str>> = lost.into_iter().map(Arc::from).collect();
        if lost.is_empty() {
            self.membership.count_commit(roots().zip(leases));
        }
        self.membership.forget(&lost);
        Ok(lost)
    }

    fn view(&self) -> Result<Box<dyn View>> {
        Ok(Box::new(self.pool.view(&|| None)?))
    }

    fn view_of(&self, root: &str) -> Result<Box<dyn View>> {
        Ok(Box::new(self.pool.view(&|| self.membership.lease(root))?))
    }

    fn keep_component(&self, build: Build, bytes: &[u8]) -> Result<()> {
        self.write(async |connection| {
            let touch = "UPDATE sinter_components SET kept = now() WHERE digest = $1 RETURNING true";
            if !connection.query(touch, &[&&build.0[..]]).await?.is_empty() {
                return Ok(());
            }
            put_component(connection, build, bytes).await?;
            // Another host may be about to name one that it has lately asked to keep.
            let collect = "DELETE FROM sinter_components WHERE kept < now() - interval '1 day' AND digest IN (
                               SELECT digest FROM sinter_components
                               WHERE NOT EXISTS (SELECT FROM sinter_roots WHERE position(digest IN builds) > 0)
                               ORDER BY kept DESC OFFSET $1)";
            connection.query(collect, &[&(SPARE_COMPONENTS as i64)]).await.map(drop)
        })
    }

    fn replace(&self, what: Replace, key: KeyId, fill: &mut dyn FnMut(Sink) -> Result<()>) -> Result<()> {
        self.with_writer(|connection| {
            self.connector.block_on(format::upgrade(connection, &self.connector.place, &key, OlderHosts::Spare))?;
            self.connector.block_on(self.begin_replacing(connection, what))?;
            let (mut chunk, mut size) = (Vec::new(), 0);
            fill(&mut |entry| {
                size += match &entry {
                    Entry::Root(root) => root.name.len(),
                    Entry::Row(_, bytes) | Entry::Announcement(_, bytes) | Entry::Component(_, bytes) => bytes.len(),
                };
                chunk.push(entry);
                if size >= RESTORE_CHUNK {
                    size = 0;
                    self.connector.block_on(insert(connection, &std::mem::take(&mut chunk)))?;
                }
                Ok(())
            })?;
            self.connector.block_on(async {
                insert(connection, &chunk).await?;
                let text = "UPDATE sinter_meta
                            SET key_id = $1, announced = (SELECT coalesce(max(position), 0) FROM sinter_announcements)";
                connection.query(text, &[&&key[..]]).await?;
                connection.run("COMMIT").await
            })
        })
    }

    fn close(&self) {
        self.membership.stop();
        self.pool.close();
        hold(&self.writer).take();
    }
}

async fn put_component(connection: &Connection, build: Build, bytes: &[u8]) -> Result<()> {
    let text = "INSERT INTO sinter_components VALUES ($1, $2, now()) ON CONFLICT DO NOTHING";
    connection.query(text, &[&&build.0[..], &bytes]).await.map(drop)
}

async fn insert(connection: &Connection, entries: &[Entry]) -> Result<()> {
    let mut roots = (Vec::new(), Vec::new(), Vec::new());
    let mut rows = (Vec::new(), Vec::new());
    let mut announcements = (Vec::new(), Vec::new());
    for entry in entries {
        match entry {
            Entry::Root(root) => roots.extend([(&root.name, root.running, join_builds(&root.builds))]),
            Entry::Row(key, value) => rows.extend([(key, value)]),
            Entry::Announcement(cursor, value) => announcements.extend([(cursor.cast_signed(), value)]),
            Entry::Component(build, bytes) => put_component(connection, *build, bytes).await?,
        }
    }
    let text = "INSERT INTO sinter_roots (name, running, builds) SELECT * FROM unnest($1::text[], $2::bool[], $3::bytea[])";
    connection.query(text, &[&roots.0, &roots.1, &roots.2]).await?;
    let text = "INSERT INTO sinter_rows SELECT * FROM unnest($1::bytea[], $2::bytea[])";
    connection.query(text, &[&rows.0, &rows.1]).await?;
    let text = "INSERT INTO sinter_announcements SELECT * FROM unnest($1::bigint[], $2::bytea[])";
    connection.query(text, &[&announcements.0, &announcements.1]).await.map(drop)
}
