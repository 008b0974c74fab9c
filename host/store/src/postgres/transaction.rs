//! A batch as the arguments of `sinter_commit`.

use std::collections::BTreeMap;
use std::ops::Range;

use sinter_model::commit::Write;

use super::connection::Connection;
use super::ledger::Position;
use super::membership::{HostId, Signal};
use crate::backend::join_builds;
use crate::batch::Part;
use crate::{ANNOUNCEMENTS_KEPT, Result};

/// `sinter_commit` takes any count of commits but the expected one for a repeat. Only one more than expected, in every
/// root, is that: a database that has gone back in time has fewer. Such roots are lost, and nothing is written.
const COMMIT: &str = "
    WITH stored AS (
        SELECT name, epoch, commits FROM sinter_roots WHERE name = ANY ($2) AND holder = $1
        ORDER BY name FOR NO KEY UPDATE
    ), compared AS (
        SELECT name, stored.commits - given.commits AS ahead
        FROM stored JOIN unnest($2::text[], $3::bigint[], $4::bigint[]) AS given (name, epoch, commits)
        USING (name, epoch)
    )
    SELECT coalesce(
        (SELECT array_agg(name) FROM compared
         WHERE ahead <> 0 AND (ahead <> 1 OR EXISTS (SELECT FROM compared WHERE ahead = 0))),
        sinter_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
    )";

/// Writes whose order no longer matters, as long as the ranges go first.
#[derive(Default)]
struct Settled<'a> {
    ranges: Vec<Range<&'a [u8]>>,
    rows: BTreeMap<&'a [u8], Option<&'a [u8]>>,
}

impl<'a> Settled<'a> {
    fn of(writes: impl Iterator<Item = &'a Write>) -> Self {
        let mut settled = Self::default();
        for write in writes {
            match write {
                Write::Put(key, value) => drop(settled.rows.insert(key, Some(value))),
                Write::Delete(key) => drop(settled.rows.insert(key, None)),
                Write::DeleteRange(keys) if keys.is_empty() => {}
                Write::DeleteRange(keys) => {
                    let keys = &keys.start[..]..&keys.end[..];
                    settled.rows.extract_if(keys.clone(), |_, _| true).for_each(drop);
                    settled.ranges.push(keys);
                }
            }
        }
        settled
    }
}

/// `leases` has one for each part. Returns the roots whose lease is lost.
pub(super) async fn commit(
    connection: &Connection,
    host: HostId,
    parts: &[Part],
    leases: &[Position],
) -> Result<Vec<String>> {
    let roots: Vec<&str> = parts.iter().map(|part| &*part.root).collect();
    let (epochs, counts): (Vec<_>, Vec<_>) = leases.iter().map(|lease| (lease.epoch, lease.commits)).unzip();
    let states = parts.iter().map(|part| part.state.as_ref());
    let (running, builds): (Vec<_>, Vec<_>) =
        states.map(|state| state.map(|(running, builds)| (*running, join_builds(builds))).unzip()).unzip();

    let Settled { ranges, rows } = Settled::of(parts.iter().flat_map(|part| &part.writes));
    let (starts, ends): (Vec<_>, Vec<_>) = ranges.iter().map(|keys| (keys.start, keys.end)).unzip();
    let deleted: Vec<_> = rows.iter().filter(|(_, value)| value.is_none()).map(|(key, _)| *key).collect();
    let (keys, values): (Vec<_>, Vec<_>) =
        rows.iter().filter_map(|(key, value)| Some((*key, (*value)?))).unzip();

    let announcements: Vec<_> = parts.iter().flat_map(|part| &part.announcements).collect();
    let replies = parts.iter().flat_map(|part| &part.replies);
    let (messages, replies): (Vec<_>, Vec<_>) = replies.map(|(id, reply)| (id.0, reply)).unzip();

    let changed =
        parts.iter().filter(|part| part.state.is_some()).map(|part| Signal::Changed(part.root.clone()));
    let signals: Vec<_> = changed
        .chain((!announcements.is_empty()).then_some(Signal::Announced))
        .chain((!replies.is_empty()).then_some(Signal::Mail))
        .map(|signal| signal.encode(host))
        .collect();

    let row = connection
        .query_one(
            COMMIT,
            &[
                &host,
                &roots,
                &epochs,
                &counts,
                &running,
                &builds,
                &starts,
                &ends,
                &deleted,
                &keys,
                &values,
                &announcements,
                &ANNOUNCEMENTS_KEPT.cast_signed(),
                &messages,
                &replies,
                &signals,
            ],
        )
        .await?;
    Ok(row.get(0))
}
