//! Walks one stack in the order of its dependencies, with as many resources at once as is safe.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::{LocalBoxFuture, join_all};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use sinter_engine::Tree;
use sinter_engine::decision::{self, Identity};
use sinter_engine::event::Life;
use sinter_engine::request::Desired;
use sinter_model::Providers;
use sinter_model::catalog::{Catalog, ChildGrant, TypeInfo};
use sinter_model::id::{ResourceId, StackId};
use sinter_model::provider::ResourceType;
use sinter_model::{Diagnostic, Diagnostics, Value, limits};
use sinter_template::{Blueprint, Examination, Instance};

use super::blame::{self, Blame};
use super::frame::Frame;
use super::level::Level;
use super::schedule::Schedule;
use super::{Preview, projection};

/// How many resources are under way in the whole tree, beside the one that each stack always may have.
const EXTRA_AT_ONCE: usize = 256;

/// What came of an entry of `moved` whose source exists.
pub(super) enum Move {
    Made {
        from: Arc<str>,
    },
    /// Its target is taken.
    Blocked {
        to: Arc<str>,
    },
}

/// One thread runs a walk, and never holds a borrow of these cells across a wait.
pub(super) struct Walk {
    pub providers: Arc<dyn Providers>,
    pub tree: RefCell<Tree>,
    pub blame: RefCell<Blame>,
    pub replace: HashSet<String>,
    /// The path of the resource that has each identity.
    pub identities: RefCell<HashMap<Identity, String>>,
    pub moved: RefCell<HashMap<ResourceId, Move>>,
    /// How many objects have been planned that have no name yet.
    pub unnamed: Cell<u64>,
    types: RefCell<HashMap<ResourceType, Result<Arc<TypeInfo>, String>>>,
    resources: Cell<usize>,
    weight: Cell<usize>,
    extra: Cell<usize>,
    /// A limit has been passed, so nothing more is started.
    halted: Cell<bool>,
}

impl Walk {
    pub fn new(providers: Arc<dyn Providers>, tree: Tree, replace: Vec<String>) -> Self {
        let (blame, identities, moved, unnamed, types, resources, weight, extra, halted) = Default::default();
        let (tree, replace) = (RefCell::new(tree), replace.into_iter().collect());
        Self {
            providers,
            tree,
            blame,
            replace,
            identities,
            moved,
            unnamed,
            types,
            resources,
            weight,
            extra,
            halted,
        }
    }

    pub async fn up(&self, desired: &Desired) -> Result<Preview, Diagnostics> {
        let instance = {
            let tree = self.tree.borrow();
            let id = if tree.head().life == Life::Dead {
                Value::Unknown
            } else {
                Value::String(tree.stack_id(StackId::ROOT))
            };
            Instance::root(&tree.head().name, id, desired.parameters.clone())
        };
        self.check_replacements();
        let level = self.stack(Frame::root(&desired.library, instance)).await;
        self.check_providers();
        self.conclude(level.unwrap_or_default().into_preview())
    }

    /// `found`, unless there have been faults since the last conclusion.
    pub fn conclude<T>(&self, found: T) -> Result<T, Diagnostics> {
        self.halted.set(false);
        self.blame.take().faults.into_result(found)
    }

    pub fn refuse(&self, fault: Diagnostic) {
        self.blame.borrow_mut().faults.push(fault);
    }

    /// `None` if nothing can be made of the stack's template.
    pub fn stack<'a>(&'a self, mut frame: Frame<'a>) -> LocalBoxFuture<'a, Option<Level>> {
        Box::pin(async move {
            let blueprint = self.expand(&mut frame)?;
            let frame = &frame;
            self.take_on(frame, &blueprint);
            self.load_providers(frame, &blueprint).await;

            let names = blueprint.resources.keys().map(|name| (name.clone(), None));
            let level = RefCell::new(Level { resources: names.collect(), ..Level::default() });
            self.resources_in_order(frame, &blueprint, &level).await;
            let mut level = level.into_inner();
            if self.is_halted() {
                return None;
            }
            self.finish(frame, &blueprint, &mut level);
            level.deleted = self.removals(frame, &blueprint);
            Some(level)
        })
    }

    /// What is left to do for a stack once its resources have been walked.
    pub fn finish(&self, frame: &Frame, blueprint: &Blueprint, level: &mut Level) {
        self.check_attributes(frame, blueprint, None, level);
        level.outputs = blueprint.outputs(level);
        if let Some(fault) =
            level.outputs.iter().find_map(|(_, it)| it.as_ref().err().filter(|it| it.is_about_size()))
        {
            self.halt::<()>(frame, fault.clone());
        }
        note_dependents(blueprint, level);
    }

    fn expand(&self, frame: &mut Frame) -> Option<Blueprint> {
        if let Some(fault) = frame.endlessness() {
            return self.halt(frame, fault);
        }
        let examination = frame.library.examine(&frame.instance);
        let report = |faults: Diagnostics| {
            faults.into_iter().for_each(|it| self.blame.borrow_mut().template(frame, it))
        };
        let Examination { blueprint, faults, arguments } = examination.map_err(report).ok()?;
        report(faults);
        arguments.into_iter().for_each(|fault| self.blame.borrow_mut().argument(frame, fault));

        frame.projection = frame.projection.counting(blueprint.resources.len());
        self.resources.set(self.resources.get() + if frame.trial { 0 } else { blueprint.resources.len() });
        if frame.projection.resources.max(self.resources.get() as u64) > limits::RESOURCES as u64 {
            let message =
                format!("the stack expands to more resources than the limit of {}", limits::RESOURCES);
            return self.halt(frame, Diagnostic::new(message));
        }
        Some(blueprint)
    }

    /// Counts a resource's properties toward the size of the whole.
    pub fn weigh(&self, frame: &Frame, properties: &Value) -> Option<()> {
        self.weight.set(self.weight.get().saturating_add(properties.weigh().unwrap_or(limits::VALUE_WEIGHT)));
        if self.weight.get() <= limits::TREE_WEIGHT {
            return Some(());
        }
        let limit = limits::TREE_WEIGHT / limits::MIB;
        self.halt(
            frame,
            Diagnostic::new(format!("the properties of all resources expand past the limit of {limit} MiB")),
        )
    }

    pub fn halt<T>(&self, frame: &Frame, fault: Diagnostic) -> Option<T> {
        if !self.halted.replace(true) {
            self.blame.borrow_mut().template(frame, fault);
        }
        None
    }

    pub fn is_halted(&self) -> bool {
        self.halted.get() || self.blame.borrow().faults.is_full()
    }

    /// Does to the snapshot what the engine does to the records before a traversal starts.
    fn take_on(&self, frame: &Frame, blueprint: &Blueprint) {
        let Some(stack) = frame.stored else { return };
        let mut tree = self.tree.borrow_mut();
        let before = tree.inventory().stack(stack).map(|row| row.immutable.clone()).unwrap_or_default();
        for name in decision::changed_immutables(&before, &blueprint.immutable()) {
            let fault = Diagnostic::new(format!("parameter `{name}` is immutable, and cannot be changed"));
            self.blame.borrow_mut().template(frame, blueprint.place_at_parameter(&name, fault));
        }
        if !blueprint.moved.is_empty() {
            let inventory = tree.inventory();
            let source = |(old, new): &(Arc<str>, Arc<str>)| {
                inventory.find(stack, old).map(|row| (row.id, inventory.path(row.id), new.clone()))
            };
            let sources: Vec<_> = blueprint.moved.iter().filter_map(source).collect();
            tree.rehearse_moves(&*self.providers, stack, &blueprint.moved);
            let outcome = |(id, old, new)| {
                (
                    id,
                    if tree.inventory().path(id) == old {
                        Move::Blocked { to: new }
                    } else {
                        Move::Made { from: old }
                    },
                )
            };
            self.moved.borrow_mut().extend(sources.into_iter().map(outcome));
        }
    }

    fn check_replacements(&self) {
        let tree = self.tree.borrow();
        let inventory = tree.inventory();
        for path in self.replace.iter().filter(|path| inventory.find(StackId::ROOT, path).is_none()) {
            let paths: Vec<_> = inventory.resources().map(|row| inventory.path(row.id)).collect();
            let fault = Diagnostic::new(format!("there is no resource `{path}` to replace"));
            self.refuse(fault.suggesting(path, paths.iter().map(|path| &**path)));
        }
    }

    /// Several providers compile at once here, where `describe` would take them in turn.
    async fn load_providers(&self, frame: &Frame<'_>, blueprint: &Blueprint) {
        let mut unloaded = HashSet::new();
        for definition in blueprint.resources.values().filter(|definition| definition.has_type()) {
            let unseen =
                frame.reach.resolve(definition).ok().filter(|it| !self.types.borrow().contains_key(it));
            unloaded.extend(unseen.map(|resource_type| resource_type.provider));
        }
        if unloaded.len() > 1 {
            join_all(unloaded.iter().map(|provider| self.providers.load(provider))).await;
        }
    }

    pub fn describe(&self, resource_type: &ResourceType) -> Result<Arc<TypeInfo>, String> {
        let mut types = self.types.borrow_mut();
        types
            .entry(resource_type.clone())
            .or_insert_with(|| {
                futures::executor::block_on(tokio::task::unconstrained(
                    self.providers.load(&resource_type.provider),
                ));
                self.providers.describe(resource_type)
            })
            .clone()
    }

    async fn resources_in_order(&self, frame: &Frame<'_>, blueprint: &Blueprint, level: &RefCell<Level>) {
        let nests = |index: &usize| {
            let info = frame.reach.resolve(&blueprint.resources[*index]).and_then(|it| self.describe(&it));
            info.is_ok_and(|info| info.provider.child_stacks != ChildGrant::Denied)
        };
        let parents: Vec<_> = (0..blueprint.resources.len()).filter(nests).collect();
        let peers = projection::peers(blueprint, &parents);
        let mut schedule = Schedule::new(blueprint);
        // The first child stack goes alone, depth first, so that a vast tree is found out early.
        let mut alone = parents.len() > 1;

        let mut under_way = FuturesUnordered::new();
        let mut borrowed = 0;
        loop {
            while !self.is_halted() && (under_way.is_empty() || (!alone && self.extra.get() < EXTRA_AT_ONCE))
            {
                let Some(index) = schedule.ready.pop_front() else { break };
                let Some(site) = frame.site(blueprint, index, peers.get(&index).copied().unwrap_or(1)) else {
                    continue;
                };
                let mut resource = Box::pin(self.resource(site, level));
                // Most resources need no call, and are done at the first poll.
                match futures::poll!(&mut resource) {
                    std::task::Poll::Ready(found) => {
                        level.borrow_mut().resources[index] = found;
                        schedule.done(index);
                    }
                    std::task::Poll::Pending => {
                        borrowed += usize::from(!under_way.is_empty());
                        self.extra.set(self.extra.get() + usize::from(!under_way.is_empty()));
                        under_way.push(resource.map(move |found| (index, found)));
                    }
                }
            }
            let Some((index, found)) = under_way.next().await else { break };
            if borrowed > 0 {
                borrowed -= 1;
                self.extra.set(self.extra.get() - 1);
            }
            alone &= parents.binary_search(&index).is_err();
            level.borrow_mut().resources[index] = found;
            schedule.done(index);
        }
    }
}

/// Says of each object that is deleted first what goes without it meanwhile.
fn note_dependents(blueprint: &Blueprint, level: &mut Level) {
    let goes_first =
        |name: &Arc<str>| matches!(level.resources.get(name), Some(Some(it)) if it.entry.delete_first);
    let mut dependents: HashMap<&Arc<str>, Vec<String>> = HashMap::new();
    for (definition, found) in blueprint.resources.values().zip(level.resources.values()) {
        let Some(found) = found.as_ref().filter(|it| it.entry.change != super::Change::Created) else {
            continue;
        };
        for name in definition.dependencies.iter().filter(|name| goes_first(name)) {
            dependents.entry(name).or_default().push(found.entry.path.clone());
        }
    }
    for (name, paths) in dependents {
        if let Some(Some(found)) = level.resources.get_mut(name) {
            found.entry.notes.push(format!(
                "while it is gone, these dependents are affected: {}",
                blame::enumerate(&paths)
            ));
        }
    }
}
