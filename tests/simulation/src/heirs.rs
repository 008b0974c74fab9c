//! Which objects a new design has at another path. It works that out from the design and the cloud, and not from
//! the moves that a plan has found.

use std::sync::Arc;

use sinter_engine::Tree;
use sinter_engine::plan::Plan;
use sinter_engine::report::Change;
use sinter_model::id::StackId;

use crate::cloud::{Cloud, Phase};
use crate::design::{Design, Kind, Part};
use crate::ledger::id_of;

/// The objects that must outlive a run toward the design, each with its new path. That leaves out whatever might be
/// replaced where it arrives, and all of a plan that cannot see everything.
pub fn of(design: &Design, plan: &Plan, tree: &Tree, cloud: &Cloud) -> Vec<(Arc<str>, String)> {
    let is_plain =
        |change: Change, kind: &str| change != Change::Replaced || !["Stack", "Rolling"].contains(&kind);
    let is_clear = plan
        .steps
        .iter()
        .all(|it| !it.tentative && !it.hides_child && is_plain(it.change, &it.resource_type.name));
    if design.moved.is_some() || !is_clear {
        return Vec::new();
    }
    let inventory = tree.inventory();
    let heir = |(path, part): (String, &Part)| {
        let object = cloud.managed().find(|it| it.kind == part.kind && it.settings.label == part.label)?;
        let settings = &object.settings;
        let fits = (settings.zone, settings.shape, &settings.anchor, &part.anchor)
            == (part.zone, part.shape, &None, &None);
        let row =
            inventory.resources().find(|row| row.current_version().and_then(id_of) == Some(&object.id))?;
        let is_whole =
            object.phase == Phase::Ready && matches!(&row.versions[..], [only] if only.unfinished.is_none());
        let from = inventory.path(row.id);
        let is_swap = design.find(&from).is_none() && inventory.find(StackId::ROOT, &path).is_none();
        let list = |path: &str| path.strip_suffix(char::is_numeric).map(str::to_owned);
        let is_shift = list(&from).is_some() && list(&from) == list(&path) && *from != *path;
        let mut holders =
            path.match_indices('/').filter_map(|(end, _)| inventory.find(StackId::ROOT, &path[..end]));
        let is_home_settled =
            holders.all(|row| row.versions.len() == 1 && row.versions[0].unfinished.is_none());
        let is_hidden = |(end, _)| design.find(&path[..end]).is_some_and(|it| it.kind == Kind::Composite);
        let is_seen = !path.match_indices('/').any(is_hidden);
        (is_seen && fits && is_whole && is_home_settled && (is_swap || is_shift))
            .then(|| (object.id.clone(), path.clone()))
    };
    design.paths().into_iter().filter(|(_, part)| part.kind.has_identity()).filter_map(heir).collect()
}
