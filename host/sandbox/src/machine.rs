//! The wasmtime engine that all of a sandbox's providers share.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::component::Linker;
use wasmtime::{Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::call::MAX_FRAMES;
use crate::guest::{self, Guest};

/// What one component may have.
pub const MAX_MEMORIES: u32 = 4;
pub const MAX_TABLES: u32 = 16;
pub const MAX_TABLE_ELEMENTS: usize = 200_000;
pub const MAX_CORE_INSTANCES: u32 = 256;

/// A larger pool would take too much address space, so beyond it instances are made on demand.
const MAX_POOL: usize = 2048;
/// How long a guest computes before it lets other tasks run.
const TIME_SLICE: Duration = Duration::from_millis(5);

pub struct Machine {
    pub engine: Engine,
    pub linker: Linker<Guest>,
    /// Tells apart precompiled code that this engine can run.
    pub compatibility: u64,
    running: Arc<AtomicUsize>,
    ticker: Thread,
}

impl Machine {
    /// The caller never has more than `instances` alive at once.
    pub fn new(instances: usize) -> wasmtime::Result<Self> {
        let mut config = wasmtime::Config::new();
        config.epoch_interruption(true).wasm_memory64(false);
        config.wasm_backtrace_max_frames(NonZeroUsize::new(MAX_FRAMES)).native_unwind_info(false);
        let engine = match instances {
            ..=MAX_POOL => Engine::new(config.clone().allocation_strategy(pool(instances as u32))),
            _ => Engine::new(&config),
        };
        // Where address space is limited, bounds checks take the place of guard regions.
        let engine = engine.or_else(|_| {
            Engine::new(
                config
                    .memory_reservation(0)
                    .memory_guard_size(1 << 16)
                    .memory_reservation_for_growth(1 << 22),
            )
        })?;

        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        let running = Arc::new(AtomicUsize::new(0));
        let ticker = start_ticker(&engine, running.clone())?;
        Ok(Self { linker: guest::linker(&engine)?, engine, compatibility: hasher.finish(), running, ticker })
    }

    /// Keeps the epoch moving for as long as the result lives.
    pub fn run(&self) -> Running<'_> {
        if self.running.fetch_add(1, Ordering::AcqRel) == 0 {
            self.ticker.unpark();
        }
        Running(&self.running)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // The ticker goes on until it finds the engine gone.
        self.running.fetch_add(1, Ordering::AcqRel);
        self.ticker.unpark();
    }
}

pub struct Running<'a>(&'a AtomicUsize);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::AcqRel);
    }
}

fn start_ticker(engine: &Engine, running: Arc<AtomicUsize>) -> std::io::Result<Thread> {
    let engine = engine.weak();
    let ticker = thread::Builder::new().name("epoch".into()).spawn(move || {
        loop {
            if running.load(Ordering::Acquire) == 0 {
                thread::park();
            }
            thread::sleep(TIME_SLICE);
            let Some(engine) = engine.upgrade() else { break };
            engine.increment_epoch();
        }
    });
    Ok(ticker?.thread().clone())
}

fn pool(instances: u32) -> InstanceAllocationStrategy {
    // With a scan of the page map, a slot is reset by rewriting just the pages that a call touched.
    // An interpreter touches a few MiB, and would otherwise spend half of each call on page faults.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { 8 << 20 } else { 0 };
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances)
        .total_stacks(instances)
        .total_core_instances(instances * MAX_CORE_INSTANCES)
        .total_memories(instances * MAX_MEMORIES)
        .total_tables(instances * MAX_TABLES)
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .max_core_instance_size(16 << 20)
        .max_component_instance_size(64 << 20)
        .max_unused_warm_slots(32)
        .linear_memory_keep_resident(resident)
        .table_keep_resident(1 << 16)
        .pagemap_scan(Enabled::Auto);
    InstanceAllocationStrategy::Pooling(pool)
}
