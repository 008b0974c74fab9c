//! Compiles a component's shared libraries apart from it, and caches each under its own digest.
//!
//! Nearly all the code of a Python provider is the interpreter, which is the same in every build. So
//! only the first build that a host meets pays for compiling it.

mod split;

use std::fs::{self, File};
use std::path::Path;

use sinter_model::provider::Build;
use wasmtime::Module;
use wasmtime::component::{Component, InstancePre};

use crate::cache::{Cache, write_whole};
use crate::component::checksum;
use crate::guest::Guest;
use crate::machine::Machine;

/// The modules that were taken out of a component, by the names under which it now imports them.
#[derive(Default)]
pub struct Libraries(Vec<(String, Module)>);

impl Libraries {
    /// Compiles the component in `bytes`, and those of its libraries that the cache lacks.
    pub fn compile(
        machine: &Machine,
        cache: Option<&Cache>,
        bytes: &[u8],
    ) -> wasmtime::Result<(Component, Self)> {
        let apart = cache.zip(split::split(bytes)).and_then(|(cache, (rest, libraries))| {
            let component = Component::from_binary(&machine.engine, &rest).ok()?;
            let modules = libraries
                .into_iter()
                .map(|library| Some((library.name, obtain(machine, cache, library.build, library.bytes)?)));
            Some((component, Self(modules.collect::<Option<_>>()?)))
        });
        // Only an error about the whole component has places that its author can find.
        apart.map_or_else(|| Ok((Component::from_binary(&machine.engine, bytes)?, Self::default())), Ok)
    }

    /// The libraries of a component from the cache. One that imports a module of its own accord cannot be
    /// linked, so it is never cached, and gets no other's code from here.
    pub fn cached(machine: &Machine, cache: &Cache, component: &Component) -> Option<Self> {
        let shape = component.component_type();
        let wanted = shape.imports(&machine.engine).filter_map(|(name, _)| Some((name, split::build(name)?)));
        let modules = wanted.map(|(name, build)| {
            Some((name.to_owned(), load(machine, &cache.precompiled(build, machine.compatibility))?))
        });
        modules.collect::<Option<_>>().map(Self)
    }

    pub fn link(&self, machine: &Machine, component: &Component) -> wasmtime::Result<InstancePre<Guest>> {
        if self.0.is_empty() {
            return machine.linker.instantiate_pre(component);
        }
        let mut linker = machine.linker.clone();
        self.0.iter().try_for_each(|(name, module)| linker.root().module(name, module))?;
        linker.instantiate_pre(component)
    }
}

fn obtain(machine: &Machine, cache: &Cache, build: Build, bytes: &[u8]) -> Option<Module> {
    let entry = cache.precompiled(build, machine.compatibility);
    let _lock = Cache::lock(&entry);
    load(machine, &entry).or_else(|| {
        let module = Module::from_binary(&machine.engine, bytes).ok()?;
        if let Err(error) = save(&entry, &module) {
            tracing::warn!("cannot cache {}: {error:#}", entry.display());
        }
        Some(module)
    })
}

fn load(machine: &Machine, entry: &Path) -> Option<Module> {
    if fs::read(entry.with_extension("sum")).ok()? != checksum(&[], File::open(entry).ok()?).ok()? {
        return None;
    }
    // SAFETY: as for a component. Only this user can write to the cache, `save` replaces files whole,
    // and the checksum shows that this one is still what the engine serialised.
    #[allow(unsafe_code)]
    let module = unsafe { Module::deserialize_file(&machine.engine, entry) };
    module.ok()
}

fn save(entry: &Path, module: &Module) -> wasmtime::Result<()> {
    let code = module.serialize()?;
    write_whole(entry, &code)?;
    Ok(write_whole(&entry.with_extension("sum"), &checksum(&[], &code[..])?)?)
}
