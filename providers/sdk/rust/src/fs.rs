//! Files, as far as `allow.dirs` grants them. `std::fs` does not work on `wasm32-unknown-unknown`.
//!
//! A relative path starts at `/`. Every error names its path.

use std::io::{self, ErrorKind};
use std::time::Duration;

use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{
    Datetime, Descriptor, DescriptorFlags, DescriptorType, ErrorCode, NewTimestamp, OpenFlags, PathFlags,
};

use bindings::sinter::files::modes;

#[allow(clippy::all)]
mod bindings {
    wit_bindgen::generate!({ path: "wit/files", world: "imports" });
}

const CHUNK: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Directory,
    /// A symbolic link, a device or the like.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Metadata {
    pub kind: Kind,
    /// Since the Unix epoch.
    pub modified: Duration,
}

/// The absolute form of `path`, without `.`, `..` or repeated slashes.
pub fn normalize(path: &str) -> io::Result<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.pop().is_none() => {
                let message = format!("{path}: leads out of the folders that `allow.dirs` grants");
                return Err(io::Error::new(ErrorKind::PermissionDenied, message));
            }
            ".." => {}
            name => parts.push(name),
        }
    }
    Ok(format!("/{}", parts.join("/")))
}

/// A path within the innermost granted folder that holds it.
struct Place {
    folder: Descriptor,
    relative: String,
}

impl Place {
    fn of(path: &str) -> io::Result<Self> {
        let path = normalize(path)?;
        let within = |(folder, name): (Descriptor, String)| {
            let rest = path.strip_prefix(normalize(&name).ok()?.trim_end_matches('/'))?;
            (rest.is_empty() || rest.starts_with('/')).then(|| Self { folder, relative: format!(".{rest}") })
        };
        get_directories().into_iter().filter_map(within).min_by_key(|place| place.relative.len()).ok_or_else(
            || {
                let grant = r#"allow.dirs = [{ host = "FOLDER", guest = "/", write = true }]"#;
                let message =
                    format!("{path}: denied, as no granted folder holds it; sinter.toml needs {grant}");
                io::Error::new(ErrorKind::PermissionDenied, message)
            },
        )
    }

    fn open(&self, how: OpenFlags, access: DescriptorFlags) -> Result<Descriptor, ErrorCode> {
        self.folder.open_at(PathFlags::SYMLINK_FOLLOW, &self.relative, how, access)
    }
}

fn at<T>(path: &str, work: impl FnOnce(&Place) -> Result<T, ErrorCode>) -> io::Result<T> {
    work(&Place::of(path)?).map_err(|code| {
        let (kind, cause) = match code {
            ErrorCode::NoEntry => (ErrorKind::NotFound, "no such file or directory"),
            ErrorCode::Exist => (ErrorKind::AlreadyExists, "already exists"),
            ErrorCode::NotEmpty => (ErrorKind::DirectoryNotEmpty, "the directory is not empty"),
            ErrorCode::IsDirectory => (ErrorKind::IsADirectory, "is a directory"),
            ErrorCode::NotDirectory => (ErrorKind::NotADirectory, "a part of the path is not a directory"),
            ErrorCode::Access => (ErrorKind::PermissionDenied, "permission denied"),
            ErrorCode::NotPermitted => (
                ErrorKind::PermissionDenied,
                "denied: a link leads out of the granted folder, or its `allow.dirs` lacks `write = true`",
            ),
            ErrorCode::ReadOnly => (ErrorKind::ReadOnlyFilesystem, "the file system is read-only"),
            ErrorCode::InsufficientSpace | ErrorCode::Quota => (ErrorKind::StorageFull, "no space is left"),
            ErrorCode::NameTooLong => (ErrorKind::InvalidFilename, "the name is too long"),
            ErrorCode::Busy => (ErrorKind::ResourceBusy, "is in use"),
            ErrorCode::Unsupported => (ErrorKind::Unsupported, "the file system does not support this"),
            other => (ErrorKind::Other, other.name()),
        };
        io::Error::new(kind, format!("{path}: {cause}"))
    })
}

/// `None` if nothing is there. A symbolic link is not followed.
pub fn metadata(path: &str) -> io::Result<Option<Metadata>> {
    at(path, |place| match place.folder.stat_at(PathFlags::empty(), &place.relative) {
        Err(ErrorCode::NoEntry | ErrorCode::NotDirectory) => Ok(None),
        Err(code) => Err(code),
        Ok(stat) => Ok(Some(Metadata {
            kind: match stat.type_ {
                DescriptorType::RegularFile => Kind::File,
                DescriptorType::Directory => Kind::Directory,
                _ => Kind::Other,
            },
            modified: stat
                .data_modification_timestamp
                .map_or(Duration::ZERO, |time| Duration::new(time.seconds, time.nanoseconds)),
        })),
    })
}

/// A symbolic link is followed. Only a regular file is read, as a pipe or a device may never end.
pub fn read(path: &str) -> io::Result<Vec<u8>> {
    match at(path, |place| place.folder.stat_at(PathFlags::SYMLINK_FOLLOW, &place.relative))?.type_ {
        DescriptorType::RegularFile => {}
        DescriptorType::Directory => return at(path, |_| Err(ErrorCode::IsDirectory)),
        _ => return Err(io::Error::new(ErrorKind::InvalidInput, format!("{path}: is not a regular file"))),
    }
    at(path, |place| {
        let file = place.open(OpenFlags::empty(), DescriptorFlags::READ)?;
        let mut content = Vec::new();
        loop {
            let (chunk, end) = file.read(CHUNK as u64, content.len() as u64)?;
            content.extend(chunk);
            if end {
                return Ok(content);
            }
        }
    })
}

/// Creates or overwrites a file, and waits until its content is on the disk.
pub fn write(path: &str, content: &[u8]) -> io::Result<()> {
    at(path, |place| {
        let file = place.open(OpenFlags::CREATE | OpenFlags::TRUNCATE, DescriptorFlags::WRITE)?;
        let mut written = 0;
        while written < content.len() {
            written +=
                file.write(&content[written..content.len().min(written + CHUNK)], written as u64)? as usize;
        }
        file.sync()
    })
}

/// Waits until the names in a directory are on the disk.
pub fn sync_directory(path: &str) -> io::Result<()> {
    at(path, |place| place.open(OpenFlags::DIRECTORY, DescriptorFlags::READ)?.sync())
}

/// The names in a directory, sorted.
pub fn list(path: &str) -> io::Result<Vec<String>> {
    at(path, |place| {
        let directory = place.open(OpenFlags::DIRECTORY, DescriptorFlags::READ)?;
        let entries = directory.read_directory()?;
        let mut names = Vec::new();
        while let Some(entry) = entries.read_directory_entry()? {
            names.push(entry.name);
        }
        names.sort_unstable();
        Ok(names)
    })
}

pub fn create_directory(path: &str) -> io::Result<()> {
    at(path, |place| place.folder.create_directory_at(&place.relative))
}

/// Replaces whatever is at `to`, atomically.
pub fn rename(from: &str, to: &str) -> io::Result<()> {
    let from = Place::of(from)?;
    at(to, |to| from.folder.rename_at(&from.relative, &to.folder, &to.relative))
}

/// Gives a file a second name, unless something has that name.
pub fn hard_link(from: &str, to: &str) -> io::Result<()> {
    let from = Place::of(from)?;
    at(to, |to| from.folder.link_at(PathFlags::empty(), &from.relative, &to.folder, &to.relative))
}

pub fn set_modified(path: &str, since_epoch: Duration) -> io::Result<()> {
    let time = Datetime { seconds: since_epoch.as_secs(), nanoseconds: since_epoch.subsec_nanos() };
    at(path, |place| {
        let (accessed, modified) = (NewTimestamp::NoChange, NewTimestamp::Timestamp(time));
        place.folder.set_times_at(PathFlags::empty(), &place.relative, accessed, modified)
    })
}

/// The permission bits. A symbolic link is not followed.
///
/// A provider that calls this, [`set_mode`] or [`create_with_mode`] imports `sinter:files/modes`, which
/// sinter 0.1.0 does not offer.
pub fn mode(path: &str) -> io::Result<u32> {
    with_modes(path, modes::get)
}

/// `mode` is at most `0o777`. A symbolic link is refused.
pub fn set_mode(path: &str, mode: u32) -> io::Result<()> {
    with_modes(path, |path| modes::set(path, mode))
}

/// Makes an empty file whose mode is at no time wider than `mode`, unless something has that name.
pub fn create_with_mode(path: &str, mode: u32) -> io::Result<()> {
    with_modes(path, |path| modes::create(path, mode))
}

fn with_modes<T>(path: &str, work: impl FnOnce(&str) -> Result<T, modes::Error>) -> io::Result<T> {
    let code = match work(&normalize(path)?) {
        Ok(done) => return Ok(done),
        Err(modes::Error::Failed(cause)) => return Err(io::Error::other(format!("{path}: {cause}"))),
        Err(modes::Error::Denied) => ErrorCode::Access,
        Err(modes::Error::NotFound) => ErrorCode::NoEntry,
        Err(modes::Error::Exists) => ErrorCode::Exist,
    };
    at(path, |_| Err(code))
}

/// A file that is already gone counts as removed.
pub fn remove_file(path: &str) -> io::Result<()> {
    at(path, |place| unless_gone(place.folder.unlink_file_at(&place.relative)))
}

/// Removes an empty directory. One that is already gone counts as removed.
pub fn remove_directory(path: &str) -> io::Result<()> {
    at(path, |place| unless_gone(place.folder.remove_directory_at(&place.relative)))
}

fn unless_gone(removal: Result<(), ErrorCode>) -> Result<(), ErrorCode> {
    removal.or_else(|code| if code == ErrorCode::NoEntry { Ok(()) } else { Err(code) })
}
