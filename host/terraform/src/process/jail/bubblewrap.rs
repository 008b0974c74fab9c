//! What a confined provider can see, as bubblewrap's arguments.
//!
//! It runs twice. The outer one makes only the network, which a helper furnishes with the rights that it has there.
//! The inner one unshares all else, and leaves the provider no right over that network or anything else.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use sinter_sandbox::native::{Reach, Table};

use crate::process::HIDDEN_COMMAND;

pub const PROVIDER: &str = "/.sinter/terraform-provider";
/// Private, in memory, and gone with the process. It is not `/tmp`, where a resource's file would vanish unnoticed.
pub const SCRATCH: &str = "/.sinter/tmp";
pub const LIBRARIES: &str = "/.sinter/lib";
const LAUNCHER: &str = "/.sinter/sinter";
/// Holds the folder that is granted as `/`, since the root itself must hold the libraries.
const WORKING_FOLDER: &str = "/.sinter/work";

const RESERVED: [&str; 5] = ["/.sinter", "/dev", "/etc", "/lib", "/lib64"];
const LOADERS: [&str; 4] = [
    "/lib64/ld-linux-x86-64.so.2",
    "/lib/ld-linux-aarch64.so.1",
    "/lib/ld-musl-x86_64.so.1",
    "/lib/ld-musl-aarch64.so.1",
];
/// What sinter, and a Go program that uses C, are linked to.
const C_LIBRARY: [&str; 7] = [
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
];

pub fn find() -> Result<PathBuf, String> {
    if !cfg!(target_os = "linux") {
        return Err("only Linux has the means".into());
    }
    let path = env::var_os("PATH").unwrap_or_default();
    // A relative entry would let a file in the project stand in for it.
    let mut places = env::split_paths(&path).filter(|it| it.is_absolute()).map(|folder| folder.join("bwrap"));
    places.find(|path| path.is_file()).ok_or("`bwrap` is not on PATH; install the package bubblewrap".into())
}

#[derive(Default)]
struct Arguments(Vec<OsString>);

impl Arguments {
    fn words(&mut self, line: &str) -> &mut Self {
        self.0.extend(line.split(' ').map(OsString::from));
        self
    }

    fn word(&mut self, word: impl AsRef<OsStr>) -> &mut Self {
        self.0.push(word.as_ref().into());
        self
    }
}

pub fn outer(sinter: &Path) -> Vec<OsString> {
    let mut line = Arguments::default();
    line.words("--unshare-user --unshare-net --uid 0 --gid 0 --cap-add ALL --die-with-parent --dev-bind / /");
    line.word(sinter).word(HIDDEN_COMMAND).word("network");
    line.0
}

pub fn inner(sinter: &Path, provider: &Path, table: &Table, reach: Reach) -> Result<Vec<OsString>, String> {
    let mut line = Arguments::default();
    line.words("--unshare-all --share-net --unshare-user --uid 1000 --gid 1000 --cap-drop ALL");
    line.words("--hostname localhost --new-session --die-with-parent");
    line.words(&format!("--tmpfs /etc --tmpfs {SCRATCH} --dir {WORKING_FOLDER} --chdir {WORKING_FOLDER}"));
    line.words(&format!("--setenv LD_LIBRARY_PATH {LIBRARIES}"));
    for device in ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"] {
        line.word("--dev-bind").word(device).word(device);
    }
    for (from, to) in libraries() {
        line.word("--ro-bind").word(from).word(to);
    }
    line.word("--ro-bind").word(sinter).word(LAUNCHER).word("--ro-bind").word(provider).word(PROVIDER);
    if reach != Reach::Nothing {
        folders(&mut line, table, reach)?;
    }
    line.words(&format!("--remount-ro / {LAUNCHER} {HIDDEN_COMMAND} launcher"));
    Ok(line.0)
}

fn folders(line: &mut Arguments, table: &Table, reach: Reach) -> Result<(), String> {
    let mut grants: Vec<_> = table.allow.dirs.iter().collect();
    grants.sort_by_key(|grant| &grant.guest);
    for grant in grants {
        let (host, place) = (&grant.host, table.whereabouts());
        if let Some(taken) = RESERVED.iter().find(|taken| Path::new(&grant.guest).starts_with(taken)) {
            return Err(format!(
                "it needs `{taken}` for itself; give `{}` another `guest` in {place}",
                host.display()
            ));
        }
        // A link in the outer one would decide what is mounted, or where.
        let outer = table.allow.dirs.iter().filter(|other| other.write).find(|other| {
            is_below(host, &other.host) || (other.guest != "/" && is_below(&grant.guest, &other.guest))
        });
        if let Some(outer) = outer {
            return Err(format!(
                "the `host` or `guest` of {} lies within that of {}, which it can write; grant them apart in {place}",
                host.display(),
                outer.host.display()
            ));
        }
        let guest = if grant.guest == "/" { WORKING_FOLDER } else { &grant.guest };
        let writable = grant.write && reach == Reach::Full;
        if grant.write && !writable && !host.exists() {
            // A preview makes nothing, so it sees an empty folder in place of the one to come.
            line.word("--dir").word(guest);
            continue;
        }
        let opened = if writable { fs::create_dir_all(host) } else { fs::read_dir(host).map(drop) };
        opened.map_err(|error| {
            format!("cannot open the folder {}, granted in {place}: {error}", host.display())
        })?;
        line.word(if writable { "--bind" } else { "--ro-bind" }).word(host).word(guest);
    }
    Ok(())
}

fn is_below(inner: impl AsRef<Path>, outer: impl AsRef<Path>) -> bool {
    inner.as_ref().strip_prefix(outer).is_ok_and(|rest| rest.components().next().is_some())
}

/// The C library's files, each with its place in the jail. They are looked for where this process has its own.
fn libraries() -> Vec<(PathBuf, PathBuf)> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mapped = maps.lines().filter_map(|line| Some(line[line.find('/')?..].trim_end_matches(" (deleted)")));
    let mapped: BTreeSet<&Path> = mapped.filter(|path| path.contains(".so")).map(Path::new).collect();
    let libraries = C_LIBRARY.iter().filter_map(|name| {
        let found = mapped.iter().map(|path| path.with_file_name(name)).find(|path| path.is_file())?;
        Some((found, Path::new(LIBRARIES).join(name)))
    });
    let is_loader =
        |path: &&Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"));
    let loaders: BTreeSet<&Path> =
        mapped.iter().copied().filter(is_loader).chain(LOADERS.map(Path::new)).collect();
    loaders
        .into_iter()
        .filter(|path| path.is_file())
        .map(|path| (path.into(), path.into()))
        .chain(libraries)
        .collect()
}
