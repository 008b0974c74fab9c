//! `allow.dirs`. Wasmtime keeps every path inside its granted folder; this gate opens the folders,
//! and watches the functions that take a path so as to audit them and explain their refusals.

mod modes;

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;

use wasmtime::component::{Linker, LinkerInstance, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use super::{Reach, WASI_VERSION};
use crate::audit::Capability;
use crate::config::DirGrant;
use crate::guest::{Guest, Visit};

type Handle = Resource<Descriptor>;

pub struct Gate {
    visit: Arc<Visit>,
    /// For each open descriptor, the index of its grant and its path as the guest sees it.
    places: HashMap<u32, (usize, String)>,
    /// The guest asked for its folders, and has none.
    pub found_none: bool,
}

/// What the guest is about to do, and where.
struct Attempt {
    grant: usize,
    path: String,
    verb: &'static str,
}

const READ: &str = "read";

impl Gate {
    pub fn install(wasi: &mut WasiCtxBuilder, visit: &Arc<Visit>) -> Result<Self, String> {
        for grant in visit.table.allow.dirs.iter().filter(|_| visit.reach != Reach::Nothing) {
            open(wasi, grant, visit.reach).map_err(|error| {
                format!(
                    "cannot open the folder {}, granted in {}: {error}",
                    grant.host.display(),
                    visit.table.whereabouts()
                )
            })?;
        }
        Ok(Self { visit: visit.clone(), places: HashMap::new(), found_none: false })
    }

    fn attempt(&self, verb: &'static str, base: &Handle, path: &str) -> Attempt {
        let (grant, base) = self.places.get(&base.rep()).map_or((0, ""), |(grant, base)| (*grant, base));
        let path = path.strip_prefix("./").unwrap_or(path);
        let path = if path.starts_with('/') {
            path.into()
        } else {
            format!("{}/{path}", base.trim_end_matches('/'))
        };
        Attempt { grant, path, verb }
    }

    /// Records how an attempt ended, and gives its result in the guest's form.
    fn settle<T>(&self, attempt: &Attempt, result: FsResult<T>) -> wasmtime::Result<(Result<T, ErrorCode>,)> {
        let result = match result {
            Ok(value) => Ok(value),
            Err(error) => Err(error.downcast()?),
        };
        let Visit { table, reach, audit, .. } = &*self.visit;
        let target = format!("{} {}", attempt.verb, attempt.path);
        match (&result, table.allow.dirs.get(attempt.grant), &table.place) {
            (Err(ErrorCode::NotPermitted), Some(grant), Some((file, _))) => {
                let (writes, line) = (attempt.verb != READ, grant.line);
                let reason = if writes && *reach == Reach::ReadOnly {
                    "folders are read-only in `plan` and `read`".into()
                } else if writes && !grant.write {
                    format!("to allow it, add `write = true` to the `allow.dirs` entry at {file}:{line}")
                } else {
                    format!("the path leads outside the folder that `allow.dirs` grants at {file}:{line}")
                };
                audit.denied(Capability::Dirs, target, reason);
            }
            (Ok(_), ..) => audit.reached(Capability::Dirs, target),
            _ => {}
        }
        Ok((result,))
    }
}

fn open(wasi: &mut WasiCtxBuilder, grant: &DirGrant, reach: Reach) -> wasmtime::Result<()> {
    let writable = grant.write && reach == Reach::Full;
    if grant.write && !grant.host.exists() {
        if !writable {
            // A preview makes nothing, so it sees an empty folder in place of the one to come.
            wasi.preopened_dir(tempfile::tempdir()?.path(), &grant.guest, FsPerms::ReadOnly)?;
            return Ok(());
        }
        fs::create_dir_all(&grant.host)?;
    }
    wasi.preopened_dir(
        &grant.host,
        &grant.guest,
        if writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly },
    )?;
    Ok(())
}

pub fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    let mut interface = linker.instance(&format!("wasi:filesystem/preopens@{WASI_VERSION}"))?;
    interface.func_wrap("get-directories", |mut store, (): ()| {
        let guest = store.data_mut();
        let folders = preopens::Host::get_directories(&mut guest.filesystem())?;
        let places =
            folders.iter().enumerate().map(|(grant, (handle, path))| (handle.rep(), (grant, path.clone())));
        guest.dirs.places.extend(places);
        guest.dirs.found_none = folders.is_empty();
        Ok((folders,))
    })?;
    modes::link(linker)?;
    link_descriptor(&mut linker.instance(&format!("wasi:filesystem/types@{WASI_VERSION}"))?)
}

fn link_descriptor(interface: &mut LinkerInstance<Guest>) -> wasmtime::Result<()> {
    /// Passes a method on to wasmtime, recording it as `verb` on the path `path` under `base`.
    macro_rules! watch {
        ($name:literal, $method:ident($($argument:ident: $type:ty),*), $verb:expr, $base:ident, $path:ident) => {
            interface.func_wrap_async(concat!("[method]descriptor.", $name), |mut store, ($($argument,)*): ($($type,)*)| {
                Box::new(async move {
                    let guest = store.data_mut();
                    let attempt = guest.dirs.attempt($verb, &$base, &$path);
                    let result = HostDescriptor::$method(&mut guest.filesystem(), $($argument),*).await;
                    guest.dirs.settle(&attempt, result)
                })
            })?
        };
    }
    watch!("stat-at", stat_at(base: Handle, flags: PathFlags, path: String), READ, base, path);
    watch!("readlink-at", readlink_at(base: Handle, path: String), READ, base, path);
    watch!("create-directory-at", create_directory_at(base: Handle, path: String), "write", base, path);
    watch!("remove-directory-at", remove_directory_at(base: Handle, path: String), "remove", base, path);
    watch!("unlink-file-at", unlink_file_at(base: Handle, path: String), "remove", base, path);
    watch!("rename-at", rename_at(from: Handle, old: String, base: Handle, path: String), "write", base, path);
    watch!("link-at", link_at(from: Handle, flags: PathFlags, old: String, base: Handle, path: String), "write", base, path);

    type Opening = (Handle, PathFlags, String, OpenFlags, DescriptorFlags);
    interface.func_wrap_async(
        "[method]descriptor.open-at",
        |mut store, (base, follow, path, how, flags): Opening| {
            Box::new(async move {
                let guest = store.data_mut();
                let writes = how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE)
                    || flags.contains(DescriptorFlags::WRITE);
                let attempt = guest.dirs.attempt(if writes { "write" } else { READ }, &base, &path);
                let result =
                    HostDescriptor::open_at(&mut guest.filesystem(), base, follow, path, how, flags).await;
                let (result,) = guest.dirs.settle(&attempt, result)?;
                if let Ok(handle) = &result {
                    // Opening `.` again and again would otherwise lengthen the path without end.
                    let path = attempt.path[..attempt.path.floor_char_boundary(4096)].to_owned();
                    guest.dirs.places.insert(handle.rep(), (attempt.grant, path));
                }
                Ok((result,))
            })
        },
    )?;

    interface.func_wrap_async(
        "[method]descriptor.symlink-at",
        |mut store, (base, target, path): (Handle, String, String)| {
            Box::new(async move {
                let guest = store.data_mut();
                let attempt = guest.dirs.attempt("link", &base, &path);
                // The guest could not follow such a link, but a program that serves the folder would.
                let result = match target.split('/').any(|part| part == "..") {
                    true => Err(ErrorCode::NotPermitted.into()),
                    false => HostDescriptor::symlink_at(&mut guest.filesystem(), base, target, path).await,
                };
                guest.dirs.settle(&attempt, result)
            })
        },
    )
}
