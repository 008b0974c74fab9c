//! Writes the [`Listing`] of a tree whose request has ended.

use sha2::{Digest, Sha256};
use sinter_model::commit::Write;
use sinter_model::id::StackId;

use crate::record::listing::{Listing, Paths, paths_key};
use crate::record::row::encode;
use crate::state::inventory::Inventory;

const PATHS_PER_ROW: usize = 256;
/// A tree of no more resources than this is loaded about as fast as a page of it is found.
const SMALL: usize = 1024;

pub(crate) fn update(
    inventory: &Inventory,
    stored: Option<Listing>,
    writes: &mut Vec<Write>,
) -> Option<Listing> {
    let mut paths = Paths::new();
    if inventory.count() > SMALL {
        collect(inventory, StackId::ROOT, "", &mut paths);
    }
    let rows: Vec<_> = paths.chunks(PATHS_PER_ROW).map(|row| encode(&row.to_vec())).collect();
    let digest = rows.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into();
    let listing = (!rows.is_empty()).then_some(Listing { rows: rows.len() as u64, digest });
    if listing != stored {
        let unused = rows.len() as u64..stored.map_or(0, |stored| stored.rows);
        writes.extend(unused.map(|number| Write::Delete(paths_key(number))));
        writes.extend((0..).zip(rows).map(|(number, row)| Write::Put(paths_key(number), row)));
    }
    listing
}

/// By name, each resource followed by those of its child stack.
fn collect(inventory: &Inventory, stack: StackId, prefix: &str, paths: &mut Paths) {
    let mut resources: Vec<_> = inventory.resources_of(stack).collect();
    resources.sort_by(|left, right| left.name.split('/').cmp(right.name.split('/')));
    for resource in resources {
        let path = format!("{prefix}{}", resource.name);
        paths.push((path.as_str().into(), resource.id));
        if let Some(child) = resource.child() {
            collect(inventory, child, &format!("{path}/"), paths);
        }
    }
}
