//! Turns bytes into a linked component with its manifest, or says what is wrong with them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use sha2::{Digest, Sha256};
use sinter_model::provider::Build;
use wasmtime::component::{self, InstancePre};

use crate::cache::{Cache, write_whole};
use crate::call::mishap;
use crate::config::Table;
use crate::grants::Reach;
use crate::guest::{Breach, Guest, Visit};
use crate::libraries::Libraries;
use crate::machine::Machine;
use crate::manifest::{Declared, DeclaredType, Manifest, Need};
use crate::wire::bindings::exports::sinter::data::look_ups;
use crate::wire::bindings::exports::sinter::provider::{actions, lifecycle, planning, reading, upgrades};
use crate::wire::{Exports, LOOK_UPS, PACKAGE, VERSION};

/// The most bytes in a component.
pub const MAX_SIZE: u64 = 256 << 20;

/// A manifest may be this large, however low `limits.answer` is.
const MANIFEST_SIZE: usize = 16 << 20;

const REBUILD: &str = "build it against this release's WIT, as `sinter provider build` does";

/// The identity of a component.
pub fn digest(bytes: &[u8]) -> Build {
    Build(Sha256::digest(bytes).into())
}

/// A component's bytes, with their digest.
#[derive(Clone)]
pub struct Binary {
    pub build: Build,
    pub bytes: Bytes,
}

impl Binary {
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { build: digest(&bytes), bytes }
    }
}

pub struct Component {
    pub binary: Binary,
    pub linked: InstancePre<Guest>,
    pub exports: Exports,
    pub manifest: Arc<Manifest>,
}

impl Component {
    /// Blocks, and calls `compiling` first if it is going to take long. The error continues a
    /// sentence about the component's source.
    pub fn load(
        machine: &Machine,
        table: &Arc<Table>,
        binary: Binary,
        compiling: impl FnOnce(),
    ) -> Result<Self, String> {
        check_header(&binary.bytes)?;
        let cache = Cache::open();
        let entry = cache.as_ref().map(|cache| cache.precompiled(binary.build, machine.compatibility));
        let cached = || Self::from_cache(machine, cache.as_ref()?, entry.as_ref()?, &binary);
        if let Some(component) = cached() {
            return Ok(component);
        }
        compiling();
        let _lock = entry.as_ref().map(|entry| Cache::lock(entry));
        if let Some(component) = cached() {
            return Ok(component);
        }

        let (compiled, libraries) =
            Libraries::compile(machine, cache.as_ref(), &binary.bytes).map_err(|error| {
                format!("is not a valid WebAssembly component: {error:#}; build or fetch it again")
            })?;
        check_exports(machine, &compiled)?;
        let linked = libraries.link(machine, &compiled).map_err(|error| {
            format!("has an import that the host does not offer: {error:#}; a provider may import only WASI 0.2, `{PACKAGE}/host`, `sinter:files/modes` and `sinter:net/tcp`")
        })?;
        let declared = block_on(describe(machine, table, &linked))??;
        let manifest = Manifest::new(&declared, binary.build)?;
        manifest.verify()?;
        if let (Some(cache), Some(entry)) = (&cache, &entry) {
            cache.prune();
            if let Err(error) = save(entry, &compiled, &declared) {
                tracing::warn!("cannot cache {}: {error:#}", entry.display());
            }
        }
        Ok(Self { exports: Exports::of(&compiled), manifest: Arc::new(manifest), linked, binary })
    }

    /// Only a component that passed every check is ever saved, so none is repeated here.
    fn from_cache(machine: &Machine, cache: &Cache, entry: &Path, binary: &Binary) -> Option<Self> {
        let declared = fs::read(entry.with_extension("json")).ok()?;
        // Wasmtime runs whatever it finds in the file, so damage would end the process.
        if fs::read(entry.with_extension("sum")).ok()? != checksum(&declared, File::open(entry).ok()?).ok()? {
            return None;
        }
        let declared = serde_json::from_slice(&declared).ok()?;
        // SAFETY: only this user can write to the cache, and `save` alone does. It writes what the
        // engine serialised, and replaces files whole, so that a mapped one never changes.
        // The checksum shows that the file is still what was written.
        #[allow(unsafe_code)]
        let compiled = unsafe { component::Component::deserialize_file(&machine.engine, entry) }.ok()?;
        Some(Self {
            binary: binary.clone(),
            linked: Libraries::cached(machine, cache, &compiled)?.link(machine, &compiled).ok()?,
            exports: Exports::of(&compiled),
            manifest: Arc::new(Manifest::new(&declared, binary.build).ok()?),
        })
    }
}

impl Manifest {
    /// That of a build which was once loaded on this machine, even if its file has been replaced since.
    pub fn remembered(build: Build) -> Option<Self> {
        let read = |path| Self::new(&serde_json::from_slice(&fs::read(path).ok()?).ok()?, build).ok();
        Cache::open()?.manifests(build).find_map(read)
    }
}

fn save(entry: &Path, compiled: &component::Component, declared: &Declared) -> wasmtime::Result<()> {
    let (code, declared) = (compiled.serialize()?, serde_json::to_vec(declared)?);
    write_whole(entry, &code)?;
    write_whole(&entry.with_extension("json"), &declared)?;
    Ok(write_whole(&entry.with_extension("sum"), &checksum(&declared, &code[..])?)?)
}

/// Of a whole entry. It reads the code in pieces, as that of an interpreter is tens of megabytes.
pub fn checksum(declared: &[u8], mut code: impl Read) -> io::Result<[u8; 32]> {
    let (mut sum, mut piece) = (Sha256::new_with_prefix(declared), vec![0; 64 << 10]);
    loop {
        match code.read(&mut piece)? {
            0 => return Ok(sum.finalize().into()),
            length => sum.update(&piece[..length]),
        }
    }
}

/// Runs a future from blocking code, which may itself be on one of a runtime's threads.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> Result<T, String> {
    let run = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map(|runtime| runtime.block_on(future))
    };
    match std::thread::scope(|scope| scope.spawn(run).join()) {
        Ok(result) => result.map_err(|error| format!("cannot be loaded: {error}")),
        Err(_) => Err("cannot be loaded, because of a fault in sinter".into()),
    }
}

fn check_header(bytes: &[u8]) -> Result<(), String> {
    match bytes {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => {
            Err("is a core WebAssembly module, not a component; make it one with \
                                                      `sinter provider build` or `wasm-tools component new`"
                .into())
        }
        _ => {
            Err("is not a WebAssembly component; give the .wasm file that `sinter provider build` makes"
                .into())
        }
    }
}

fn check_exports(machine: &Machine, compiled: &component::Component) -> Result<(), String> {
    let wanted = format!("{PACKAGE}/lifecycle@{VERSION}");
    if compiled.get_export_index(None, wanted.as_str()).is_some() {
        return Ok(());
    }
    let shape = compiled.component_type();
    let prefix = format!("{PACKAGE}/lifecycle@");
    let other =
        shape.exports(&machine.engine).find_map(|(name, _)| name.strip_prefix(&prefix).map(String::from));
    Err(match other {
        Some(version) => format!(
            "was built for WIT version {version} of `{PACKAGE}`, and this sinter has version {VERSION}; use a sinter that has {version}, or {REBUILD}"
        ),
        None => format!("is missing the export `{wanted}`, so it is not a provider; {REBUILD}"),
    })
}

/// Checks the type of every export, and asks the provider what it is.
async fn describe(
    machine: &Machine,
    table: &Arc<Table>,
    linked: &InstancePre<Guest>,
) -> Result<Declared, String> {
    let visit = Visit::new(table.clone(), Reach::Nothing);
    let mut store = Guest::store(&machine.engine, &visit, Vec::new())?;
    store.set_hostcall_fuel(table.limits.answer.max(MANIFEST_SIZE));
    let failed = |error| format!("cannot describe itself: it {}", mishap(&error, &visit));
    let _running = machine.run();
    let describing = async {
        let instance = linked.instantiate_async(&mut store).await.map_err(failed)?;
        macro_rules! bind {
            ($interface:ident) => {
                bind!($interface, format!("{PACKAGE}/{}@{VERSION}", stringify!($interface)))
            };
            ($interface:ident, $name:expr) => {{
                let name: String = $name;
                let exported = linked.component().get_export_index(None, name.as_str());
                let bound =
                    exported.map(|_| $interface::GuestIndices::new(linked)?.load(&mut store, &instance));
                bound.transpose().map_err(|error| {
                    format!("has a missing or mistyped export in `{name}`: {error:#}; {REBUILD}")
                })?
            }};
        }
        let (lifecycle, actions) = (bind!(lifecycle).ok_or("is not a provider")?, bind!(actions));
        let (plans, reads, upgrades) =
            (bind!(planning).is_some(), bind!(reading).is_some(), bind!(upgrades).is_some());
        let look_ups = match bind!(look_ups, LOOK_UPS.into()) {
            Some(exported) => exported.call_supported(&mut store).await.map_err(failed)?,
            None => Vec::new(),
        };
        let look_ups = look_ups.into_iter().map(|declared| DeclaredType {
            name: declared.name,
            description: declared.description,
            properties: declared.properties_schema,
            attributes: declared.attributes_schema,
            ..DeclaredType::default()
        });
        let look_ups: Vec<DeclaredType> = look_ups.collect();

        let manifest = lifecycle.call_describe(&mut store).await.map_err(failed)?;
        let mut types = Vec::new();
        for declared in manifest.resource_types {
            types.push(DeclaredType {
                actions: match &actions {
                    Some(actions) => {
                        actions.call_supported(&mut store, &declared.name).await.map_err(failed)?
                    }
                    None => Vec::new(),
                },
                name: declared.name,
                description: declared.description,
                properties: declared.properties_schema,
                attributes: declared.attributes_schema,
                state_version: declared.state_version,
                repeatable_create: declared.repeatable_create,
            });
        }
        let needs =
            manifest.needs.into_iter().map(|need| Need { capability: need.capability, reason: need.reason });
        let (name, version, config) = (manifest.name, manifest.version, manifest.config_schema);
        Ok(Declared {
            name,
            version,
            config,
            needs: needs.collect(),
            types,
            look_ups,
            plans,
            reads,
            upgrades,
        })
    };
    tokio::time::timeout(table.limits.call, describing)
        .await
        .unwrap_or_else(|_| Err(failed(Breach::Time.into())))
}
