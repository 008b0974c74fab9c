//! Finding the tables, making them, and bringing those of an older release up to date.

use std::sync::Arc;

use super::connection::Connection;
use crate::backend::{FORMAT, require_format};
use crate::key::KeyId;
use crate::{Error, Result};

/// What brings the tables from each format to the next, starting with none.
const MIGRATIONS: [&str; FORMAT as usize] = [include_str!("format/1.sql"), include_str!("format/2.sql")];

/// What an upgrade does about hosts of an older release that are at work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OlderHosts {
    /// For a server, which takes their place.
    Displace,
    /// For a command, which would leave their stacks with no host.
    Spare,
}

/// The first schema in the search path that has the tables, or else the one in which they would be made.
pub(super) async fn find_schema(connection: &Connection, place: &str) -> Result<Option<Arc<str>>> {
    let text = "SELECT current_schema()::text, array(
                    SELECT schemaname::text FROM pg_tables
                    WHERE tablename = 'sinter_meta' AND schemaname = ANY (current_schemas(false))
                    ORDER BY array_position(current_schemas(false), schemaname))";
    let row = connection.query_one(text, &[]).await?;
    let found: Vec<&str> = row.get(1);
    if let [first, second, ..] = found[..] {
        tracing::warn!(
            "{place} has a state in the schema {first:?}, which is used, and another in {second:?}; \
             `options=-csearch_path%3DSCHEMA` in the URL chooses one"
        );
    }
    Ok(found.first().copied().or(row.get(0)).map(Arc::from))
}

/// 0 if there are no tables yet. One that is too new is an error.
pub(super) async fn stored(connection: &Connection, place: &str) -> Result<u32> {
    // Unlike `to_regclass`, this sees tables that another host made during our transaction.
    let text = "SELECT FROM pg_tables WHERE tablename = 'sinter_meta' AND schemaname = current_schema()";
    if connection.query(text, &[]).await?.is_empty() {
        return Ok(0);
    }
    let found =
        connection.query_one("SELECT format FROM sinter_meta", &[]).await?.get::<_, i32>(0).cast_unsigned();
    require_format(place, found).map(|()| found)
}

/// Hosts that start together take turns, and all but the first find nothing to do. After an error the connection
/// must be dropped.
pub(super) async fn upgrade(
    connection: &Connection,
    place: &str,
    key: &KeyId,
    older: OlderHosts,
) -> Result<()> {
    if stored(connection, place).await? == FORMAT {
        return Ok(());
    }
    connection.run("BEGIN; SELECT pg_advisory_xact_lock(hashtext('sinter migration'))").await?;
    let found = stored(connection, place).await?;
    if (1..FORMAT).contains(&found) && older == OlderHosts::Spare {
        connection.run("LOCK sinter_hosts").await?;
        let text = "SELECT count(*) FROM sinter_hosts WHERE expires > clock_timestamp()";
        if let hosts @ 1.. = connection.query_one(text, &[]).await?.get::<_, i64>(0) {
            return Err(Error::Refused(format!(
                "the state in {place} is in use by an older release of sinter (hosts: {hosts}), which could not \
                 read what this one writes: stop those hosts, or replace them with `sinter serve` of this release"
            )));
        }
    }
    for migration in &MIGRATIONS[found as usize..] {
        connection.run(migration).await.map_err(|error| match error {
            Error::Refused(why) if found > 0 => {
                Error::Refused(format!("{why}. The tables need an upgrade, which only their owner can make"))
            }
            other => other,
        })?;
    }
    let text = "INSERT INTO sinter_meta (format, key_id) VALUES ($1, $2) ON CONFLICT (single) DO UPDATE SET format = $1";
    connection.query(text, &[&FORMAT.cast_signed(), &&key[..]]).await?;
    connection.run("COMMIT").await
}
