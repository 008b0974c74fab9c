//! The host's side of one instance: its WASI context, its limits and its imports.

use std::sync::Arc;
use std::time::Instant;

use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Engine, ResourceLimiter, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::audit::Audit;
use crate::config::Table;
use crate::grants::{Reach, dirs, http, tcp};
use crate::logs::{self, Journal, Level};
use crate::machine::{MAX_CORE_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};
use crate::text::size;
use crate::wire::bindings::sinter::provider::{host, types};

/// The most files, sockets, streams and other WASI handles that a call has open.
const MAX_HANDLES: usize = 512;

/// A call computes for so many time slices before it first yields. Most end sooner, and so share a
/// few warm instances instead of interleaving in many cold ones.
const FIRST_SLICES: u64 = 4;

/// A limit that a call passed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("a limit was passed")]
pub enum Breach {
    Memory,
    Time,
    Logs,
    Handles,
    /// Wasmtime refused what the guest asked or gave, for this reason. An answer that is too large is one such case,
    /// and has no public type by which to tell it from the others.
    Refused(String),
}

impl Breach {
    /// Which limit an error is about, if any.
    pub fn behind(error: &wasmtime::Error) -> Option<Self> {
        if let Some(breach) = error.downcast_ref::<Self>() {
            return Some(breach.clone());
        }
        if matches!(error.downcast_ref(), Some(wasmtime_wasi::ResourceTableError::Full)) {
            return Some(Self::Handles);
        }
        let is_own_end = error.is::<wasmtime::Trap>() || error.is::<wasmtime_wasi::I32Exit>();
        (!is_own_end).then(|| Self::Refused(error.root_cause().to_string()))
    }

    pub fn explain(self, table: &Table) -> String {
        let (limits, place) = (table.limits, table.whereabouts());
        match self {
            Self::Memory => format!(
                "passed its memory limit of {}; `limits.memory` in {place} raises it",
                size(limits.memory)
            ),
            Self::Time => format!(
                "timed out: it passed its time limit of {} for one call; `limits.call` in {place} raises it",
                humantime::format_duration(limits.call)
            ),
            Self::Refused(reason) => format!(
                "was stopped: {reason}; if its answer is too large, the size limit is {}, and `limits.answer` in {place} raises it",
                size(limits.answer)
            ),
            Self::Logs => format!(
                "passed the limit on logs, which is {} messages or {} in one call",
                logs::MAX_MESSAGES,
                size(logs::MAX_BYTES)
            ),
            Self::Handles => format!("passed the limit of {MAX_HANDLES} open handles"),
        }
    }
}

pub struct Guest {
    wasi: WasiCtx,
    wasi_http: WasiHttpCtx,
    handles: ResourceTable,
    memory_left: usize,
    journal: Journal,
    http: http::Gate,
    pub tcp: tcp::Gate,
    pub dirs: dirs::Gate,
}

/// What the gates of one call share.
pub struct Visit {
    pub table: Arc<Table>,
    pub reach: Reach,
    pub audit: Audit,
    pub journal: Journal,
}

impl Visit {
    pub fn new(table: Arc<Table>, reach: Reach) -> Arc<Self> {
        Arc::new(Self { table, reach, audit: Audit::default(), journal: Journal::default() })
    }
}

impl Guest {
    /// A store with no environment, no arguments, and only what the visit's provider is granted.
    pub fn store(
        engine: &Engine,
        visit: &Arc<Visit>,
        routes: Vec<http::Route>,
    ) -> Result<Store<Self>, String> {
        let limits = visit.table.limits;
        let mut wasi = WasiCtx::builder();
        wasi.stdout(visit.journal.stdout()).stderr(visit.journal.stderr()).max_random_size(1 << 20);
        let tcp = tcp::Gate::install(&mut wasi, visit);
        let dirs = dirs::Gate::install(&mut wasi, visit)?;
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let guest = Self {
            wasi: wasi.build(),
            wasi_http: WasiHttpCtx::new(),
            handles,
            memory_left: limits.memory,
            journal: visit.journal.clone(),
            http: http::Gate::new(visit.clone(), routes),
            tcp,
            dirs,
        };

        let mut store = Store::new(engine, guest);
        store.limiter(|guest| guest);
        store.set_hostcall_fuel(limits.answer);
        let deadline = Instant::now() + limits.call;
        store.set_epoch_deadline(FIRST_SLICES);
        store.epoch_deadline_callback(move |_| match Instant::now() < deadline {
            // Tokio's own yield lets timers and sockets be polled before the guest goes on.
            true => Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))),
            false => Err(Breach::Time.into()),
        });
        Ok(store)
    }
}

/// Links all of WASI, since many guests import what they never use. The gates deny at the call.
pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    types::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    host::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    linker.allow_shadowing(true);
    tcp::link(&mut linker)?;
    dirs::link(&mut linker)?;
    Ok(linker)
}

impl types::Host for Guest {}

impl host::Host for Guest {
    fn log(&mut self, level: host::Level, message: String) -> wasmtime::Result<()> {
        let level = match level {
            host::Level::Debug => Level::Debug,
            host::Level::Info => Level::Info,
            host::Level::Warn => Level::Warn,
            host::Level::Error => Level::Error,
        };
        Ok(self.journal.log(level, message)?)
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.http, table: &mut self.handles, ctx: &mut self.wasi_http }
    }
}

impl ResourceLimiter for Guest {
    /// Traps instead of refusing, since a guest that is refused memory aborts without saying why.
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.memory_left =
            self.memory_left.checked_sub(desired.saturating_sub(current)).ok_or(Breach::Memory)?;
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        MAX_CORE_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}
