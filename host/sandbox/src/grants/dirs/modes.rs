//! `sinter:files/modes`. Wasmtime opens the entry's directory, and so keeps the path inside its granted
//! folder. The last step is one name in that directory, which is not followed if it is a link.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawMode};
use rustix::io::Errno;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};

use super::{Attempt, READ};
use crate::audit::Capability;
use crate::grants::Reach;
use crate::guest::Guest;
use bindings::sinter::files::modes::{self, Error};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit/files-0.1.0",
        world: "imports",
        imports: { default: async | trappable },
    });
}

const PERMISSIONS: RawMode = 0o777;
/// Not blocking, in case the name is a pipe's.
const OPENING: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

type Answer<T> = wasmtime::Result<Result<T, Error>>;

pub fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    modes::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

impl modes::Host for Guest {
    async fn get(&mut self, path: String) -> Answer<u32> {
        at(self, path, None, |directory, name| {
            Ok((fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode & PERMISSIONS) as _)
        })
        .await
    }

    async fn set(&mut self, path: String, mode: u32) -> Answer<()> {
        at(self, path, Some(mode), move |directory, name| {
            change(fs::openat(directory, name, OPENING | OFlags::RDONLY, Mode::empty())?.into(), mode as _)
        })
        .await
    }

    async fn create(&mut self, path: String, mode: u32) -> Answer<()> {
        at(self, path, Some(mode), move |directory, name| {
            let how = OPENING | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
            change(fs::openat(directory, name, how, Mode::from_raw_mode(mode as _))?.into(), mode as _)
        })
        .await
    }
}

fn change(entry: File, mode: RawMode) -> Result<(), Errno> {
    let found = fs::fstat(&entry)?.st_mode;
    let present = Mode::from_raw_mode(found);
    let wanted = match FileType::from_raw_mode(found) {
        FileType::RegularFile => Mode::from_raw_mode(mode),
        FileType::Directory => Mode::from_raw_mode(found & !PERMISSIONS | mode),
        _ => return Err(Errno::INVAL),
    };
    // A file system with fixed modes refuses even a change to the same one.
    if present == wanted { Ok(()) } else { fs::fchmod(&entry, wanted) }
}

/// Checks the grant, and has `work` done on a name in its directory. `mode` is the one to be written, if any.
async fn at<T: Send + 'static>(
    guest: &mut Guest,
    path: String,
    mode: Option<u32>,
    work: impl FnOnce(&File, &OsStr) -> Result<T, Errno> + Send + 'static,
) -> Answer<T> {
    let visit = guest.dirs.visit.clone();
    let verb = if mode.is_some() { "chmod" } else { READ };
    let deny = |reason: &str| {
        visit.audit.denied(Capability::Dirs, format!("{verb} {path}"), reason.into());
        Ok(Err(Error::Denied))
    };
    let grants = visit.table.allow.dirs.iter().enumerate().filter(|_| visit.reach != Reach::Nothing);
    let holders = grants.filter_map(|(index, grant)| {
        Some((index, grant, Path::new(&path).strip_prefix(Path::new("/").join(&grant.guest)).ok()?))
    });
    let Some((index, grant, inside)) = holders.min_by_key(|(.., inside)| inside.as_os_str().len()) else {
        return deny("no folder that `allow.dirs` grants holds it");
    };
    let (parent, name) = match (inside.parent().zip(inside.file_name()), mode) {
        (_, Some(0o1000..)) => return deny("a mode cannot have set-id or sticky bits"),
        (Some((parent, name)), _) => (Path::new(".").join(parent), name.to_owned()),
        (None, None) => (Path::new(".").join(inside), ".".into()),
        (None, Some(_)) => return deny("only what is inside a granted folder can be given a mode"),
    };

    let directory = match mode.is_none() || (grant.write && visit.reach == Reach::Full) {
        true => open(guest, index, parent).await?,
        false => Err(ErrorCode::NotPermitted.into()),
    };
    let directory = match guest.dirs.settle(&Attempt { grant: index, path, verb }, directory)?.0 {
        Ok(directory) => directory,
        Err(ErrorCode::NotPermitted) => return Ok(Err(Error::Denied)),
        Err(ErrorCode::NoEntry | ErrorCode::NotDirectory) => return Ok(Err(Error::NotFound)),
        Err(code) => return Ok(Err(Error::Failed(format!("its directory cannot be opened: {code}")))),
    };
    let done = tokio::task::spawn_blocking(move || work(&directory, &name)).await?;
    Ok(done.map_err(|errno| match errno {
        Errno::NOENT => Error::NotFound,
        Errno::EXIST => Error::Exists,
        Errno::LOOP | Errno::INVAL => Error::Failed("is neither a file nor a directory".into()),
        other => Error::Failed(other.to_string()),
    }))
}

/// A directory in the folder of the grant with this index.
async fn open(guest: &mut Guest, grant: usize, path: PathBuf) -> wasmtime::Result<FsResult<Arc<File>>> {
    let mut view = guest.filesystem();
    let folders = preopens::Host::get_directories(&mut view)?;
    let folder = wasmtime::component::Resource::new_borrow(folders[grant].0.rep());
    let (follow, path) = (PathFlags::SYMLINK_FOLLOW, path.display().to_string());
    let opened =
        HostDescriptor::open_at(&mut view, folder, follow, path, OpenFlags::DIRECTORY, DescriptorFlags::READ)
            .await;
    for (handle, _) in folders {
        view.table.delete(handle)?;
    }
    Ok(opened.and_then(|handle| match view.table.delete(handle)? {
        Descriptor::Dir(directory) => Ok(directory.dir),
        Descriptor::File(_) => Err(ErrorCode::NotDirectory.into()),
    }))
}
