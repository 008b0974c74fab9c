//! Pages of a stack's resources.

use std::collections::HashMap;
use std::sync::Arc;

use sinter_engine::Tree;
use sinter_engine::event::Life;
use sinter_engine::record::Version;
use sinter_engine::record::listing::Paths;
use sinter_model::id::StackId;
use sinter_model::{Providers, Value};
use sinter_store::Store;
use sinter_template::{Blueprint, Instance};

use super::listing::{Excerpt, excerpt};
use super::outputs::is_out_of_reach;
use super::refusal::no_such_stack;
use super::{Secrecy, Service, StackFilter, StackName};
use crate::api::{PageQuery, Problem, Resource, ResourcePage, ResourceStatus};
use crate::load_tree;

impl Service {
    pub async fn resources(
        &self,
        stack: &StackName,
        query: PageQuery,
        secrecy: Secrecy,
    ) -> Result<ResourcePage, Problem> {
        let (size, stack, after) = (query.size()?, stack.clone(), query.after.unwrap_or_default());
        let (providers, visible) = (self.providers(&stack), self.visible.clone());
        let read = move |store: &Store| {
            if let Some(Excerpt { tree, paths, more }) = excerpt(store, &stack, &after, size)? {
                return Ok(View::new(&tree, &*providers, &visible, secrecy).listed(&paths, more));
            }
            let tree = load_tree(store, &stack)?;
            if tree.head().life == Life::Dead {
                return Err(no_such_stack(&stack));
            }
            Ok(View::new(&tree, &*providers, &visible, secrecy).page(&after, size))
        };
        self.runtime.read(read).await
    }
}

struct View<'a> {
    tree: &'a Tree,
    providers: &'a dyn Providers,
    visible: &'a StackFilter,
    secrecy: Secrecy,
    blueprints: HashMap<StackId, Option<Blueprint>>,
}

impl<'a> View<'a> {
    fn new(tree: &'a Tree, providers: &'a dyn Providers, visible: &'a StackFilter, secrecy: Secrecy) -> Self {
        Self { tree, providers, visible, secrecy, blueprints: HashMap::new() }
    }

    fn listed(&mut self, paths: &Paths, more: bool) -> ResourcePage {
        let inventory = self.tree.inventory();
        let resources = paths.iter().filter_map(|(path, id)| {
            let row = inventory.resource(*id)?;
            Some(self.describe(row.stack, path.strip_suffix(&*row.name)?, &row.name))
        });
        page(resources.collect(), more)
    }

    /// By name, each resource followed by those of its child stack.
    fn page(&mut self, after: &str, size: usize) -> ResourcePage {
        let mut resources: Vec<Resource> = Vec::new();
        let mut levels = vec![(StackId::ROOT, String::new(), self.names(StackId::ROOT))];
        while let Some((stack, prefix, names)) = levels.last_mut() {
            let Some(name) = names.pop() else {
                levels.pop();
                continue;
            };
            let (stack, path) = (*stack, format!("{prefix}{name}"));
            if path.split('/').gt(after.split('/')) {
                if resources.len() == size {
                    return page(resources, true);
                }
                resources.push(self.describe(stack, prefix, &name));
            }
            if let Some(child) = self.tree.inventory().named(stack, &name).and_then(|row| row.child()) {
                levels.push((child, format!("{path}/"), self.names(child)));
            }
        }
        page(resources, false)
    }

    /// Those that are recorded and, while the stack converges, those that have yet to start. The first is at the end.
    fn names(&mut self, stack: StackId) -> Vec<Arc<str>> {
        let recorded = self.tree.inventory().resources_of(stack).map(|row| row.name.clone());
        let converging = self.tree.instance(stack).and_then(|_| self.blueprint(stack));
        let intended = converging.into_iter().flat_map(|blueprint| &blueprint.resources);
        let intended =
            intended.filter(|(_, it)| !it.is_gate && !it.is_stand_in()).map(|(name, _)| name.clone());
        let mut names: Vec<_> = recorded.chain(intended).collect();
        names.sort_unstable_by(|left, right| right.split('/').cmp(left.split('/')));
        names.dedup();
        names
    }

    /// A child's is known only while it converges.
    fn blueprint(&mut self, stack: StackId) -> Option<&Blueprint> {
        let tree = self.tree;
        let expand = || {
            let (desired, id) = (tree.latest_desired()?, Value::String(tree.stack_id(stack)));
            let root = (stack == StackId::ROOT)
                .then(|| Instance::root(&tree.head().name, id, desired.parameters.clone()));
            desired.library.expand(tree.instance(stack).or(root.as_ref())?).ok()
        };
        self.blueprints.entry(stack).or_insert_with(expand).as_ref()
    }

    fn describe(&mut self, stack: StackId, prefix: &str, name: &str) -> Resource {
        let (inventory, secrecy) = (self.tree.inventory(), self.secrecy);
        let row = inventory.named(stack, name);
        let versions = row.map(|row| &row.versions[..]).unwrap_or_default();
        let version = row.and_then(|row| row.current_version()).or(versions.last());
        let state = version.and_then(|version| version.state.as_ref());
        let running = row.and_then(|row| self.tree.operation_on(row.id));
        let unfinished = version.and_then(|version| version.unfinished.as_ref());
        let reason = row.and_then(|row| row.failure.clone());
        let status = match state {
            _ if running.is_some() => ResourceStatus::Running,
            _ if versions.iter().any(Version::is_undecided) => ResourceStatus::Undecided,
            _ if reason.is_some() || unfinished.is_some() => ResourceStatus::Failed,
            Some(_) => ResourceStatus::Ready,
            None => ResourceStatus::Waiting,
        };
        let (resource_type, dependencies) = match version {
            Some(version) => {
                let required = version.requires.iter().filter_map(|id| inventory.resource(id.resource));
                (
                    version.resource_type.to_string(),
                    required.map(|row| inventory.path(row.id).to_string()).collect(),
                )
            }
            None => self.intended(stack, prefix, name).unwrap_or_default(),
        };
        let others = versions.iter().filter(|other| Some(other.id) != version.map(|shown| shown.id));
        let id_of = |version: &Version| secrecy.text(&version.state.as_ref()?.id_value());
        let json = |value: Option<&Value>| value.map(|value| secrecy.json(value)).unwrap_or_default();
        let (providers, visible) = (self.providers, self.visible);
        let state = state.filter(|_| !version.is_some_and(|it| is_out_of_reach(it, providers, visible)));
        Resource {
            name: format!("{prefix}{name}"),
            resource_type,
            life: row.map_or(Life::Alive, |row| row.life).into(),
            status,
            operation: running.or(unfinished).map(ToString::to_string),
            reason,
            id: version.and_then(id_of),
            dependencies,
            properties: json(version.map(|version| &version.properties).or_else(|| row?.refused.as_ref())),
            attributes: json(state.map(|state| &state.attributes)),
            outgoing: others.filter_map(id_of).collect(),
            protected: version.is_some_and(|version| version.policy.protect),
        }
    }

    /// The type and dependencies of a resource that has no object, which only its template has.
    fn intended(&mut self, stack: StackId, prefix: &str, name: &str) -> Option<(String, Vec<String>)> {
        let definition = self.blueprint(stack)?.resources.get(name)?;
        let dependencies = definition.dependencies.iter().map(|name| format!("{prefix}{name}"));
        Some((format!("{}::{}", definition.provider, definition.type_name), dependencies.collect()))
    }
}

fn page(resources: Vec<Resource>, more: bool) -> ResourcePage {
    let next = resources.last().filter(|_| more).map(|last| last.name.clone());
    ResourcePage { resources, next, warnings: Vec::new() }
}
