//! Loads only as much of a large tree as one page of its resources needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sinter_engine::Tree;
use sinter_engine::record::listing::{self, Listing, Paths, paths_key, resource_key};
use sinter_engine::record::{self, Resource, Stack};
use sinter_model::id::ResourceId;
use sinter_store::{Snapshot, Store};

use crate::api::{Problem, ProblemKind};

/// Rows whose numbers are no further apart than this are fetched with one read.
const NEAR: u64 = 4;

pub struct Excerpt {
    /// It has the page's resources, what they depend on, and what holds either.
    pub tree: Tree,
    pub paths: Paths,
    pub more: bool,
}

/// `None` if the tree has no listing, as it is small or a request runs, or if the page would be most of it.
pub fn excerpt(store: &Store, stack: &str, after: &str, size: usize) -> Result<Option<Excerpt>, Problem> {
    let mut rows = Rows { snapshot: store.snapshot(stack)?, fetched: BTreeMap::new() };
    let Some(head) = rows.fetch::<sinter_engine::Head>(record::HEAD.to_vec())? else { return Ok(None) };
    let is_worthwhile = head.outcome.is_some() && size as u64 <= head.resources / 2;
    let Some(listing) = head.upkeep.listing.filter(|_| is_worthwhile) else { return Ok(None) };

    let mut paths = rows.paths_after(listing, after, size + 1)?;
    let more = paths.len() > size;
    paths.truncate(size);
    let shown = rows.resources(paths.iter().map(|(_, id)| *id).collect())?;
    // Only the template has the type of a resource whose create left nothing.
    if shown.iter().any(|resource| resource.versions.is_empty()) {
        rows.fetched.extend(rows.snapshot.range(listing::DESIRED, usize::MAX)?);
    }
    let required = shown.iter().flat_map(|it| &it.versions).flat_map(|it| &it.requires).map(|it| it.resource);
    let mut level = rows.resources(required.collect())?;
    level.extend(shown);
    while !level.is_empty() {
        let mut owners = BTreeSet::new();
        for stack in level.iter().map(|resource| resource.stack).collect::<BTreeSet<_>>() {
            owners.extend(
                rows.fetch::<Stack>(record::stack_key(stack))?.and_then(|it| Some(it.owner?.resource)),
            );
        }
        level = rows.resources(owners)?;
    }
    Ok(Some(Excerpt { tree: Tree::load(stack, rows.fetched, [0; 32])?, paths, more }))
}

struct Rows {
    snapshot: Snapshot,
    fetched: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Rows {
    fn fetch<T: record::Row>(&mut self, key: Vec<u8>) -> Result<Option<T>, Problem> {
        let Some(row) = self.snapshot.get(&key)? else { return Ok(None) };
        let value = record::decode(&row)?;
        self.fetched.insert(key, row);
        Ok(Some(value))
    }

    /// Those of them that were not fetched before.
    fn resources(&mut self, mut ids: BTreeSet<ResourceId>) -> Result<Vec<Resource>, Problem> {
        ids.retain(|id| !self.fetched.contains_key(&resource_key(*id)));
        let (wanted, mut found): (BTreeSet<_>, _) =
            (ids.iter().copied().map(resource_key).collect(), Vec::new());
        for run in Vec::from_iter(ids).chunk_by(|id, next| next.0 - id.0 <= NEAR) {
            let (start, end) = (resource_key(run[0]), resource_key(ResourceId(run[run.len() - 1].0 + 1)));
            for (key, row) in self.snapshot.range(&start..&end, usize::MAX)? {
                if wanted.contains(&key) {
                    found.push(record::decode(&row)?);
                    self.fetched.insert(key, row);
                }
            }
        }
        Ok(found)
    }

    fn paths_after(&self, listing: Listing, after: &str, count: usize) -> Result<Paths, Problem> {
        let is_later = |(path, _): &(Arc<str>, ResourceId)| path.split('/').gt(after.split('/'));
        let (mut low, mut high) = (0, listing.rows);
        while low < high {
            let middle = low.midpoint(high);
            match self.paths(middle)?.last().is_some_and(is_later) {
                true => high = middle,
                false => low = middle + 1,
            }
        }
        let mut paths = Paths::new();
        while low < listing.rows && paths.len() < count {
            paths.extend(self.paths(low)?.into_iter().filter(is_later));
            low += 1;
        }
        Ok(paths)
    }

    fn paths(&self, row: u64) -> Result<Paths, Problem> {
        let missing = || ProblemKind::Internal.because("a row of the stack's listing is missing");
        Ok(record::decode(&self.snapshot.get(&paths_key(row))?.ok_or_else(missing)?)?)
    }
}
