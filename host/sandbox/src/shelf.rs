//! What all tables share, across tenants and reloads: the machines, and one compiled copy of each component.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use bytes::Bytes;
use sinter_model::provider::Build;

use crate::builtin;
use crate::component::{Binary, Component};
use crate::config::{Source, Stamp};
use crate::machine::Machine;

pub struct Shelf {
    /// Its instances come from a pool, which cannot grow.
    pooled: Bench,
    /// For the tables that the pool has no room for. Its instances are made on demand.
    spare: Bench,
    free: AtomicUsize,
    sources: Mutex<HashMap<String, Arc<Mutex<Fetched>>>>,
    supplied: Mutex<HashMap<Build, Bytes>>,
}

/// What a source last gave.
type Fetched = Option<(Option<Stamp>, Build)>;

/// A machine, and the components that somebody has loaded for it.
struct Bench {
    instances: usize,
    machine: OnceLock<Result<Machine, String>>,
    components: Mutex<HashMap<Build, Weak<Component>>>,
}

/// One table's right to instances.
pub struct Seat {
    pub shelf: Arc<Shelf>,
    pooled: Option<usize>,
}

impl Shelf {
    pub fn new(pool: usize) -> Arc<Self> {
        let bench = |instances| Bench { instances, machine: OnceLock::new(), components: Mutex::default() };
        let (sources, supplied) = Default::default();
        Arc::new(Self { pooled: bench(pool), spare: bench(usize::MAX), free: pool.into(), sources, supplied })
    }

    pub fn seat(self: &Arc<Self>, instances: usize) -> Seat {
        let taken =
            self.free.fetch_update(Ordering::AcqRel, Ordering::Acquire, |free| free.checked_sub(instances));
        Seat { shelf: self.clone(), pooled: taken.is_ok().then_some(instances) }
    }

    /// A build that is loaded, supplied or built in. It does not block.
    pub fn binary(&self, build: Build) -> Option<Binary> {
        let loaded = self.pooled.find(build).or_else(|| self.spare.find(build));
        let built_in =
            || builtin::ALL.iter().find(|it| it.build == build).map(|it| Bytes::from_static(it.bytes));
        let supplied = || hold(&self.supplied).get(&build).cloned();
        let bytes =
            loaded.map(|component| component.binary.bytes.clone()).or_else(supplied).or_else(built_in)?;
        Some(Binary { build, bytes })
    }

    pub fn supply(&self, Binary { build, bytes }: Binary) {
        hold(&self.supplied).insert(build, bytes);
    }

    /// Runs `load` with what the source last gave, unless its file has changed. The tables of one source take
    /// turns, so that only the first reads it.
    pub fn fetch(
        &self,
        source: &Source,
        load: impl FnOnce(Option<Binary>) -> Result<Arc<Component>, String>,
    ) -> Result<Arc<Component>, String> {
        let entry = hold(&self.sources).entry(format!("{source:?}")).or_default().clone();
        let (mut fetched, stamp) = (hold(&entry), source.stamp());
        let component = load(fetched.filter(|(then, _)| *then == stamp).and_then(|(_, it)| self.binary(it)))?;
        *fetched = Some((stamp, component.binary.build));
        Ok(component)
    }
}

impl Bench {
    fn find(&self, build: Build) -> Option<Arc<Component>> {
        hold(&self.components).get(&build)?.upgrade()
    }
}

impl Seat {
    fn bench(&self) -> &Bench {
        if self.pooled.is_some() { &self.shelf.pooled } else { &self.shelf.spare }
    }

    pub fn machine(&self) -> Result<&Machine, String> {
        let Bench { instances, machine, .. } = self.bench();
        let start =
            || Machine::new(*instances).map_err(|error| format!("cannot start the sandbox: {error:#}"));
        machine.get_or_init(start).as_ref().map_err(String::clone)
    }

    /// The build as another table has it, or else as `compile` makes it.
    pub fn component(
        &self,
        build: Build,
        compile: impl FnOnce() -> Result<Component, String>,
    ) -> Result<Arc<Component>, String> {
        if let Some(component) = self.bench().find(build) {
            return Ok(component);
        }
        let compiled = Arc::new(compile()?);
        let mut components = hold(&self.bench().components);
        components.retain(|_, component| component.strong_count() > 0);
        let first = components.entry(build).or_insert_with(|| Arc::downgrade(&compiled)).upgrade();
        Ok(first.unwrap_or(compiled))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.shelf.free.fetch_add(self.pooled.unwrap_or(0), Ordering::AcqRel);
    }
}

pub fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
