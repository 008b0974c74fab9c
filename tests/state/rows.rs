//! Writing and reading rows without an engine.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use sinter_engine::record;
use sinter_model::commit::{Commit, Write};
use sinter_model::provider::Build;
use sinter_store::{Row, Store};

pub fn put(key: &str, value: &str) -> Write {
    Write::Put(key.into(), value.into())
}

pub fn row(key: &str, value: &str) -> Row {
    (key.into(), value.into())
}

pub fn change(root: &str, writes: impl IntoIterator<Item = Write>) -> Commit {
    let writes = writes.into_iter().collect();
    Commit { root: root.into(), writes, running: false, builds: Vec::new(), announcements: Vec::new() }
}

pub fn build_of(component: &[u8]) -> Build {
    Build(Sha256::digest(component).into())
}

/// Commits as the holder of the roots' leases, and lets them go.
#[track_caller]
pub fn commit(store: &Store, commits: impl IntoIterator<Item = Commit>) {
    let commits: Vec<_> = commits.into_iter().collect();
    let roots: Vec<_> = commits.iter().map(|commit| commit.root.clone()).collect();
    store.cluster().map(|cluster| cluster.claim(&roots).unwrap());
    assert_eq!(try_commit(store, commits).unwrap(), []);
    store.cluster().inspect(|cluster| cluster.leave().unwrap());
}

/// Returns the roots whose leases are not held.
pub fn try_commit(
    store: &Store,
    commits: impl IntoIterator<Item = Commit>,
) -> sinter_store::Result<Vec<Arc<str>>> {
    let (mut batch, mut lost) = (store.batch(), Vec::new());
    commits.into_iter().for_each(|commit| batch.push(commit));
    store.commit(&mut batch, &mut lost).map(|()| lost)
}

#[track_caller]
pub fn rows(store: &Store, root: &str) -> Vec<Row> {
    store.snapshot(root).unwrap().range(record::ALL, usize::MAX).unwrap()
}

#[track_caller]
pub fn refusal<T>(result: sinter_store::Result<T>) -> String {
    result.err().expect("it is refused").to_string()
}

pub fn contains(haystack: &[u8], needle: &str) -> bool {
    haystack.windows(needle.len()).any(|window| window == needle.as_bytes())
}
