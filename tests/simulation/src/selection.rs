//! What a run with `--only` or `--exclude` is to reach, judged by the design.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_engine::request::{Extent, Selection};

use crate::design::{Design, Part};

/// The parts that a plan has `selected`, of which a person `named` some. Whether they are all that they need shows
/// when the ledger holds the run to them.
pub fn restrict(design: &Design, named: &Selection, selected: &Selection) -> Design {
    let goal = Design { parts: keep(&design.parts, "", selected), ..design.clone() };
    for (path, _) in design.paths() {
        let is_below = |paths: &BTreeSet<Arc<str>>| {
            paths.iter().any(|it| format!("{path}/").starts_with(&format!("{it}/")))
        };
        let is_kept = goal.find(&path).is_some();
        assert!(!(is_kept && is_below(&named.exclude)), "{path} is excluded, and was selected");
        assert!(is_kept || !named.only.contains(&*path), "{path} was asked for, and was left out");
    }
    if let Some(reach) = reach(design, named).filter(|_| !selected.is_whole()) {
        let stray = goal.parts.iter().find(|part| !reach.contains(declared(&part.name)));
        assert!(stray.is_none(), "nothing that was asked for needs {stray:?}");
    }
    goal
}

fn keep(parts: &[Part], prefix: &str, selected: &Selection) -> Vec<Part> {
    let keep_one = |part: &Part| {
        let path = format!("{prefix}{}", part.name);
        let members = keep(&part.members, &format!("{path}/"), selected);
        (selected.extent(&path) != Extent::Nothing).then(|| Part { members, ..part.clone() })
    };
    parts.iter().filter_map(keep_one).collect()
}

fn declared(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}

/// The root's declarations that `--only` may bring in. `None` if it names what the design does not have.
fn reach<'a>(design: &'a Design, named: &'a Selection) -> Option<BTreeSet<&'a str>> {
    if named.only.is_empty() || named.only.iter().any(|path| design.find(path).is_none()) {
        return None;
    }
    let (mut reach, mut unvisited) =
        (BTreeSet::new(), Vec::from_iter(named.only.iter().map(|it| declared(it))));
    while let Some(name) = unvisited.pop() {
        if reach.insert(name) {
            let parts = design.parts.iter().filter(|part| declared(&part.name) == name);
            unvisited.extend(parts.flat_map(Part::dependencies).map(|it| declared(it)));
        }
    }
    Some(reach)
}
