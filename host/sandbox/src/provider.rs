//! A configured provider, and the builds of it that are loaded.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use sinter_model::Value;
use sinter_model::catalog::{ChildGrant, ProviderInfo, TypeInfo};
use sinter_model::provider::{Build, ResourceType};

use crate::component::{Binary, Component};
use crate::config::{Source, Table};
use crate::grants::Clients;
use crate::registry::Lock;
use crate::server::Locator;
use crate::shelf::{Seat, Shelf, hold};
use crate::text::printable;
use crate::throttle::Throttle;
use crate::{builtin, registry};

/// For so long a failed load is not tried again, so that a large stack does not repeat it for each resource.
const FAILURE_STANDS: Duration = Duration::from_secs(3);

/// A slow step in loading a provider, or the end of the last.
#[derive(Clone, Debug)]
pub struct Loading {
    pub provider: Arc<str>,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Pulling,
    /// In bytes.
    Downloading {
        done: u64,
        total: Option<u64>,
    },
    Compiling,
    Describing,
    Ready,
}

impl fmt::Display for Loading {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stage {
            Stage::Pulling => write!(formatter, "pulling provider {}…", self.provider),
            Stage::Downloading { done, total } => {
                let total = total.map(|total| format!(" of {}", total >> 20)).unwrap_or_default();
                write!(formatter, "pulling provider {}: {}{total} MiB…", self.provider, done >> 20)
            }
            Stage::Compiling => write!(formatter, "compiling provider {}…", self.provider),
            Stage::Describing => write!(formatter, "reading the schemas of provider {}…", self.provider),
            Stage::Ready => write!(formatter, "loaded provider {}", self.provider),
        }
    }
}

pub struct Provider {
    pub table: Arc<Table>,
    pub throttle: Arc<Throttle>,
    pub clients: Arc<Clients>,
    pub seat: Arc<Seat>,
    pub builds: Arc<Builds>,
}

#[derive(Default)]
pub struct Builds {
    /// Keeps waiting tasks off the blocking threads while one of them loads.
    pub queue: tokio::sync::Mutex<()>,
    configured: OnceLock<Arc<Loaded>>,
    /// Builds that began operations which are still under way.
    earlier: Mutex<HashMap<Build, Arc<Loaded>>>,
    /// Held while loading.
    loading: Mutex<()>,
    /// When the configured build last failed to load, and why.
    failure: Mutex<Option<(Instant, String)>>,
}

/// One build of a provider, ready to call.
pub struct Loaded {
    pub component: Arc<Component>,
    /// `None` if they are put together for each call, as when they hold credentials.
    pub settings: Option<Value>,
    pub locator: Locator,
    info: Arc<ProviderInfo>,
    /// The type to which the grant of child stacks is limited, if it is.
    nesting_type: Option<&'static str>,
    types: HashMap<String, OnceLock<Arc<TypeInfo>>>,
}

impl Loaded {
    pub fn type_info(&self, wanted: &ResourceType) -> Result<Arc<TypeInfo>, String> {
        let manifest = &self.component.manifest;
        let described = manifest.find(wanted)?;
        let info = self.types[&*wanted.name].get_or_init(|| {
            let provider = match self.nesting_type.is_none_or(|only| only == &*wanted.name) {
                true => self.info.clone(),
                false => Arc::new(ProviderInfo { child_stacks: ChildGrant::Denied, ..(*self.info).clone() }),
            };
            Arc::new(TypeInfo { server: self.locator.current(), ..manifest.type_info(described, provider) })
        });
        Ok(info.clone())
    }

    pub fn look_up_info(&self, wanted: &ResourceType) -> Result<Arc<TypeInfo>, String> {
        let attributes = self.component.manifest.find_look_up(wanted)?.attribute_names();
        Ok(Arc::new(TypeInfo { attributes, ..TypeInfo::plain(self.info.clone()) }))
    }
}

impl Provider {
    pub fn new(table: Arc<Table>, shelf: &Arc<Shelf>) -> Self {
        let (throttle, seat) = (Throttle::new(&table).into(), shelf.seat(Throttle::instances(&table)).into());
        Self { table, throttle, seat, clients: Arc::default(), builds: Arc::default() }
    }

    /// The provider of the same name in a later config. It keeps all that the change leaves true, so that its
    /// limits also count the calls that are under way.
    pub fn succeeded_by(&self, table: Arc<Table>, folder: Option<&Path>) -> Self {
        if !self.throttle.suits(&table) {
            return Self::new(table, &self.seat.shelf);
        }
        let (clients, builds) = match self.table.is_same(&table) && self.is_as_pinned(folder) {
            true => (self.clients.clone(), self.builds.clone()),
            false => Default::default(),
        };
        Self { table, throttle: self.throttle.clone(), seat: self.seat.clone(), clients, builds }
    }

    /// A tag stays the same when its pin is changed.
    fn is_as_pinned(&self, folder: Option<&Path>) -> bool {
        let (Some(loaded), Some(folder), Source::Oci(_)) = (self.configured(), folder, &self.table.source)
        else {
            return true;
        };
        Lock::beside(folder).pinned(&self.table.name, &self.table.source) == Ok(Some(loaded.info.build))
    }

    pub fn configured(&self) -> Option<&Arc<Loaded>> {
        self.builds.configured.get()
    }

    /// The configured build, or why there is none. It never waits for a load.
    pub fn serving(&self) -> Result<&Arc<Loaded>, String> {
        self.configured().ok_or_else(|| match &*hold(&self.builds.failure) {
            Some((_, reason)) => reason.clone(),
            None => {
                format!("provider `{}` was used before it was loaded; please report this", self.table.name)
            }
        })
    }

    /// A build that is loaded already. `None` asks for the configured one.
    pub fn loaded(&self, build: Option<Build>) -> Option<Arc<Loaded>> {
        let configured = self
            .configured()
            .filter(|loaded| build.is_none_or(|build| build == loaded.component.binary.build));
        configured.cloned().or_else(|| hold(&self.builds.earlier).get(&build?).cloned())
    }

    /// Blocks until the configured build is loaded.
    pub fn load(&self, folder: Option<&Path>, report: &dyn Fn(Stage)) -> Result<&Arc<Loaded>, String> {
        let Builds { loading, failure, configured, .. } = &*self.builds;
        let _loading = hold(loading);
        if let Some(loaded) = configured.get() {
            return Ok(loaded);
        }
        if let Some((_, reason)) = hold(failure).clone().filter(|(when, _)| when.elapsed() < FAILURE_STANDS) {
            return Err(reason);
        }
        let loaded = self.fetch(folder, report).and_then(|component| {
            let settings = self.table.settings.check(&component.manifest.config);
            let settings = settings.map_err(|fault| {
                let state =
                    if component.manifest.config.can_check() { "is misconfigured" } else { "cannot load" };
                format!("provider `{}` {state}: {fault}", self.table.name)
            })?;
            Ok(self.assemble(component, settings))
        });
        match loaded {
            Ok(loaded) => Ok(configured.get_or_init(|| loaded)),
            Err(reason) => Err(hold(failure).insert((Instant::now(), reason)).1.clone()),
        }
    }

    /// Blocks until the configured build has described itself, whether or not its settings fit it.
    pub fn inspect(&self, folder: Option<&Path>, report: &dyn Fn(Stage)) -> Result<Arc<Component>, String> {
        let _loading = hold(&self.builds.loading);
        self.configured().map_or_else(|| self.fetch(folder, report), |loaded| Ok(loaded.component.clone()))
    }

    fn fetch(&self, folder: Option<&Path>, report: &dyn Fn(Stage)) -> Result<Arc<Component>, String> {
        let Table { name, source, .. } = &*self.table;
        self.seat.shelf.fetch(source, |known| {
            let binary = match source {
                Source::Builtin(name) => builtin::find(name)
                    .map(|builtin| Binary { build: builtin.build, bytes: Bytes::from_static(builtin.bytes) })
                    .ok_or_else(|| "is not part of this build of sinter".into()),
                source => registry::obtain(name, source, folder, known, || report(Stage::Pulling)),
            };
            self.compile(binary.map_err(|fault| self.complaint(&fault))?, report)
        })
    }

    fn compile(&self, binary: Binary, report: &dyn Fn(Stage)) -> Result<Arc<Component>, String> {
        self.seat.component(binary.build, || {
            Component::load(self.seat.machine()?, &self.table, binary, || report(Stage::Compiling))
                .map_err(|fault| self.complaint(&fault))
        })
    }

    /// Blocks until a build other than the configured one is loaded.
    pub fn load_earlier(&self, binary: Binary, report: &dyn Fn(Stage)) -> Result<Arc<Loaded>, String> {
        let _loading = hold(&self.builds.loading);
        let build = binary.build;
        let loaded = self.assemble(self.compile(binary, report)?, None);
        hold(&self.builds.earlier).insert(build, loaded.clone());
        Ok(loaded)
    }

    fn assemble(&self, component: Arc<Component>, settings: Option<Value>) -> Arc<Loaded> {
        let (table, manifest) = (&self.table, &component.manifest);
        let (child_stacks, nesting_type) = match (&table.allow.child_stacks, &table.source) {
            (Some(names), _) => (ChildGrant::Mapped(names.clone()), None),
            (None, Source::Builtin(name)) if name == "stack" => (ChildGrant::Inherited, None),
            // A bundle holds objects of its own provider, and so reaches nothing more.
            (None, Source::Builtin(name)) if name == "kubernetes" => {
                (ChildGrant::Mapped([(name.as_str().into(), table.name.clone())].into()), Some("Bundle"))
            }
            (None, _) => (ChildGrant::Denied, None),
        };
        let info = ProviderInfo {
            manifest_name: manifest.name.as_str().into(),
            build: manifest.build,
            parallel: table.limits.parallel,
            child_stacks,
        };
        let types = manifest.types.keys().map(|name| (name.clone(), OnceLock::new())).collect();
        let locator = Locator::new(table.clone(), Some(manifest.clone()));
        Arc::new(Loaded { component, settings, locator, info: Arc::new(info), nesting_type, types })
    }

    fn complaint(&self, fault: &str) -> String {
        let Table { name, source, place, .. } = &*self.table;
        let place = place.as_ref().map(|(file, line)| format!(" ({file}:{line})")).unwrap_or_default();
        let fault = printable(fault).split_whitespace().collect::<Vec<_>>().join(" ");
        format!("cannot load provider `{name}`{place}: {source} {fault}")
    }
}
