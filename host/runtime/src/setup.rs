//! One config as the runtime has it: whose stack each name is, and the view that goes with it.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Bound, ControlFlow};
use std::sync::Arc;

use sinter_engine::event::Life;
use sinter_model::Providers;
use sinter_model::tenant::Tenant;
use sinter_store::Store;

use crate::api::Problem;
use crate::service::{StackFilter, heads};
use crate::{Runtime, View};

pub struct Setup {
    /// For the stacks of no tenant.
    operator: View,
    by_name: HashMap<Arc<str>, View>,
    /// No patterns overlap, so only the last stem up to a name can be that of its pattern.
    by_stem: BTreeMap<Arc<str>, View>,
}

impl Setup {
    pub fn new(providers: Arc<dyn Providers>, store: &Store) -> Self {
        let (mut by_name, mut by_stem) = (HashMap::new(), BTreeMap::new());
        for (tenant, own) in providers.tenants() {
            let view = View::new(own, Some(tenant.clone()), store.clone());
            by_stem.extend(tenant.stacks.iter().map(|pattern| (pattern.stem.clone(), view.clone())));
            by_name.insert(tenant.name.clone(), view);
        }
        Self { operator: View::new(providers, None, store.clone()), by_name, by_stem }
    }

    pub fn tenant(&self, name: &str) -> Option<&Arc<Tenant>> {
        self.by_name.get(name)?.tenant()
    }

    pub fn tenants(&self) -> impl Iterator<Item = &Arc<Tenant>> {
        self.by_name.values().filter_map(View::tenant)
    }

    pub fn view(&self, stack: &str) -> &View {
        let nearest = self.by_stem.range::<str, _>((Bound::Unbounded, Bound::Included(stack))).next_back();
        let owner =
            nearest.map(|(_, view)| view).filter(|view| view.tenant().is_some_and(|it| it.owns(stack)));
        owner.unwrap_or(&self.operator)
    }

    /// The view of all the stacks whose names start so: the operator's, unless they are all one tenant's.
    pub fn view_of_prefix(&self, prefix: &str) -> &View {
        // No stack's name has this character, so only a pattern that is open can match.
        self.view(&format!("{prefix}*"))
    }

    /// For what concerns no one stack: the most that a caller who reaches these stacks could use in one of them,
    /// or the first tenant's if it reaches only tenants'.
    pub(crate) fn view_of(&self, visible: &StackFilter) -> View {
        let views: Vec<_> = match visible {
            StackFilter::All => vec![&self.operator],
            StackFilter::Prefixes(prefixes) => prefixes.iter().map(|it| self.view_of_prefix(it)).collect(),
            StackFilter::Tenant(tenant) => self.by_name.get(&tenant.name).into_iter().collect(),
        };
        match views.into_iter().min_by_key(|view| view.tenant().is_some()) {
            Some(view) => view.clone(),
            None => self.operator.emptied("the token reaches no stack, and so no provider".into()),
        }
    }
}

/// Whose a stack was when it was last changed, and whose the config makes it. `None` is the operator.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handover {
    pub from: Option<Arc<str>>,
    pub to: Option<Arc<str>>,
}

impl Runtime {
    /// The stacks that have changed hands. One that is deleted counts if a tenant can now read its history.
    pub async fn handovers(&self) -> Result<BTreeMap<Handover, Vec<Arc<str>>>, Problem> {
        let setup = self.setup();
        let find = move |store: &Store| {
            let mut handovers = BTreeMap::<_, Vec<_>>::new();
            heads(store, &StackFilter::All, |head| {
                let to = setup.view(&head.name).tenant().map(|tenant| tenant.name.clone());
                let from = head.footprint.tenant;
                if from != to && (to.is_some() || head.life != Life::Dead) {
                    handovers.entry(Handover { from, to }).or_default().push(head.name);
                }
                ControlFlow::Continue(())
            })?;
            Ok(handovers)
        };
        self.read(find).await
    }
}
