//! Reading a tree from the store.

use sinter_engine::Tree;
use sinter_engine::record::{self, RecordError};
use sinter_store::Store;

/// Rows are read a page at a time, so that a large tree is not in memory twice.
const PAGE: usize = 8192;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Store(#[from] sinter_store::Error),
    #[error(transparent)]
    Record(#[from] RecordError),
}

pub(crate) fn entropy() -> [u8; 32] {
    let mut entropy = [0; 32];
    getrandom::fill(&mut entropy).expect("the operating system gives random bytes");
    entropy
}

/// The root's tree as one commit left it. It is empty for a name that was never used. This blocks.
pub fn load_tree(store: &Store, root: &str) -> Result<Tree, ReadError> {
    let snapshot = store.snapshot(root)?;
    let mut failure = None;
    let mut next = Some(record::WORKING.start.to_vec());
    let pages = std::iter::from_fn(|| {
        let page = snapshot.range(&next.take()?..record::WORKING.end, PAGE);
        let page = page.map_err(|error| failure = Some(error)).ok()?;
        next = page.get(PAGE - 1).map(|(last, _)| [last, &[0][..]].concat());
        Some(page)
    });
    let tree = Tree::load(root, pages.flatten(), entropy());
    failure.map_or(Ok(tree?), |error| Err(error.into()))
}
