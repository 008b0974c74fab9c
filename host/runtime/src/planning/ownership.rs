//! An object has one owner: no stack may import what another of the same state manages.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sinter_engine::plan::Adoption;
use sinter_engine::record::{self, Version};
use sinter_model::{Diagnostic, Diagnostics};
use sinter_store::Store;

use super::{Advisor, LookUps};
use crate::load::{ReadError, load_tree};
use crate::view::View;

const HEADS_PER_READ: usize = 1_000;

/// Reads each other stack once, however many objects there are.
pub async fn check(advisor: &Advisor, stack: Arc<str>, adoptions: Vec<Adoption>) -> Result<(), Diagnostics> {
    if adoptions.is_empty() {
        return Ok(());
    }
    let search = Search { advisor: advisor.clone(), stack, adoptions };
    advisor.runtime.read(move |store| search.run(store)).await
}

struct Search {
    advisor: Advisor,
    stack: Arc<str>,
    adoptions: Vec<Adoption>,
}

impl Search {
    fn run(&self, store: &Store) -> Result<(), Diagnostics> {
        let unreadable = |what: String, why: ReadError| {
            Diagnostic::new(format!(
                "nothing can be imported while it is not known what {what} manages: {why}"
            ))
        };
        let mut by_id = HashMap::<_, Vec<_>>::new();
        self.adoptions
            .iter()
            .for_each(|adoption| by_id.entry(&adoption.state.id).or_default().push(adoption));
        let (mut faults, tables) = (Diagnostics::default(), self.tables());
        for other in names(store).map_err(|why| unreadable("the state".into(), why))? {
            let theirs = self.advisor.runtime.view(&other);
            // Another tenant's table may be another account of one server, whose ids are no business of this one.
            let tenants = self.advisor.view.tenant().zip(theirs.tenant());
            let is_neighbour = tenants.is_some_and(|(ours, theirs)| ours.name != theirs.name);
            let is_shared =
                |provider: &str| theirs.settings_digest(provider).is_some_and(|it| tables.contains(&it));
            if *other == *self.stack
                || is_neighbour && !theirs.configured().iter().any(|it| is_shared(&it.name))
            {
                continue;
            }
            let is_visible = self.may_name(&other);
            let tree = load_tree(store, &other).map_err(|why| match is_visible {
                true => unreadable(format!("stack `{other}`"), why),
                false => {
                    Diagnostic::new("nothing can be imported while another stack's records cannot be read")
                }
            })?;
            let inventory = tree.inventory();
            for version in
                inventory.versions().filter(|it| !is_neighbour || is_shared(&it.resource_type.provider))
            {
                let candidates = version.state.as_ref().and_then(|state| by_id.get(&state.id));
                for adoption in
                    candidates.into_iter().flatten().filter(|it| self.is_same(it, version, &theirs))
                {
                    let owner = match is_visible {
                        true => format!(
                            "stack `{other}` manages it, as `{}`",
                            inventory.path(version.id.resource)
                        ),
                        false => "another stack manages it".into(),
                    };
                    let fault = Diagnostic::new(format!(
                        "resource `{}`: it cannot be imported: {owner}",
                        adoption.path
                    ));
                    faults.push(
                        fault.with_hint("drop its record there first, or refer to it with `external_id`"),
                    );
                }
            }
        }
        faults.into_result(())
    }

    /// The digests of the tables that the objects are read through, if those lead to a server.
    fn tables(&self) -> HashSet<[u8; 32]> {
        let (view, types) = (&self.advisor.view, self.adoptions.iter().map(|it| &it.resource_type));
        let served = types.filter(|it| view.describe(it).is_ok_and(|info| info.server.get().is_some()));
        served.filter_map(|it| view.settings_digest(&it.provider)).collect()
    }

    fn may_name(&self, stack: &str) -> bool {
        matches!(&self.advisor.look_ups, LookUps::Made(visible) if visible.covers(stack))
            && self.advisor.view.tenant().is_none_or(|tenant| tenant.owns(stack))
    }

    /// Two tables of the config may lead to one server, and one name to two for different tenants.
    fn is_same(&self, adoption: &Adoption, version: &Version, theirs: &View) -> bool {
        let (ours, provider) = (&self.advisor.view, &version.resource_type.provider);
        let Ok(info) = ours.describe(&adoption.resource_type) else { return false };
        let is_one_server = || match version.server.as_ref().zip(info.server.get()) {
            Some((recorded, current)) => !recorded.differs_from(&current),
            None => match ours
                .settings_digest(&adoption.resource_type.provider)
                .zip(theirs.settings_digest(provider))
            {
                Some((one, other)) => one == other,
                None => *provider == adoption.resource_type.provider,
            },
        };
        version.manifest_name == info.provider.manifest_name
            && adoption.is_managed_as(version)
            && is_one_server()
    }
}

fn names(store: &Store) -> Result<Vec<String>, ReadError> {
    let mut names: Vec<String> = Vec::new();
    loop {
        let page = store.heads(record::HEAD, names.last().map(String::as_str), HEADS_PER_READ)?;
        let is_last = page.len() < HEADS_PER_READ;
        names.extend(page.into_iter().map(|(name, _)| name));
        if is_last {
            return Ok(names);
        }
    }
}
