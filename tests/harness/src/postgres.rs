//! A PostgreSQL server of a test's own, on loopback.

use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs};

use tempfile::TempDir;

use crate::{Running, free_port, require, skip, tool_path, wait_until};

/// PostgreSQL refuses to run as root, so for root it runs as `nobody`.
const NOBODY: u32 = 65_534;
const NEWEST: u32 = 18;

/// It is stopped when dropped.
pub struct Postgres {
    programs: PathBuf,
    port: u16,
    databases: AtomicUsize,
    folder: TempDir,
}

impl Postgres {
    pub const PASSWORD: &str = "a-password-for-tests";

    /// `None`, with the test skipped, if PostgreSQL is not installed.
    #[track_caller]
    pub fn start() -> Option<Self> {
        // Debian keeps the server's programs off the PATH.
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let debian =
            versions.map(|version| version.path().join("bin/initdb")).filter(|path| path.exists()).max();
        Some(Self::start_from(
            debian.or_else(|| require("initdb"))?.canonicalize().ok()?.parent()?.to_owned(),
        ))
    }

    /// The newest version that the provider supports, from where `.ci/install/cluster.sh` puts it.
    #[track_caller]
    pub fn start_newest() -> Option<Self> {
        let (name, path) = (format!("postgresql-{NEWEST}/bin"), tool_path());
        let mut folders = env::split_paths(&path).chain([Path::new("/usr/local/lib/sinter").join(&name)]);
        let programs = folders.find(|folder| folder.ends_with(&name) && folder.join("initdb").exists());
        if programs.is_none() {
            skip(&format!("PostgreSQL {NEWEST} is not installed"));
        }
        programs.map(Self::start_from)
    }

    /// The usual version and then the newest, or else one from each `bin` folder in `SINTER_POSTGRES`.
    pub fn each_version() -> Box<dyn Iterator<Item = Self>> {
        match env::var_os("SINTER_POSTGRES") {
            Some(path) => {
                Box::new(env::split_paths(&path).collect::<Vec<_>>().into_iter().map(Self::start_from))
            }
            None => Box::new([Self::start, Self::start_newest].into_iter().filter_map(|start| start())),
        }
    }

    #[track_caller]
    fn start_from(programs: PathBuf) -> Self {
        let folder =
            tempfile::Builder::new().prefix("sinter-postgres-").tempdir().expect("a temporary folder");
        let server = Self { programs, port: free_port(), databases: 0.into(), folder };

        hand_over(server.folder.path());
        server.write("password", Self::PASSWORD.as_bytes());
        let options = "-D data -U sinter --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
        Running::start(server.program("initdb").args(options.split(' '))).wait().succeeds();
        let port = server.port;
        server.configure(&format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''"
        ));
        server.resume();
        server
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn major(&self) -> u32 {
        let version = fs::read_to_string(self.folder.path().join("data/PG_VERSION")).expect("a data folder");
        version.trim().parse().expect("a major version")
    }

    /// Takes over the data of `old` with `pg_upgrade`, in place of its own. It keeps its port.
    #[track_caller]
    pub fn upgrade_from(&self, old: Self) {
        for server in [&old, self] {
            Running::start(server.program("pg_ctl").args(["stop", "-D", "data"])).wait().succeeds();
        }
        // The two must agree on checksums, which newer versions have by default.
        let has_checksums = |server: &Self| {
            Running::start(server.program("pg_checksums").args(["--check", "-D", "data"])).wait().status
                == Some(0)
        };
        if !has_checksums(&old) && has_checksums(self) {
            Running::start(self.program("pg_checksums").args(["--disable", "-N", "-D", "data"]))
                .wait()
                .succeeds();
        }
        let mut upgrade = self.program("pg_upgrade");
        upgrade.args(["--no-sync", "-U", "sinter", "-D", "data", "-b"]).arg(&old.programs);
        upgrade.arg("-d").arg(old.folder.path().join("data")).env("PGPASSWORD", Self::PASSWORD);
        Running::start(&mut upgrade).wait().succeeds();
        self.resume();
    }

    /// The URL of a new, empty database.
    #[track_caller]
    pub fn database(&self) -> String {
        let name = format!("state{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql(&self.url("postgres"), &format!("CREATE DATABASE {name}"));
        self.url(&name)
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://sinter:{}@127.0.0.1:{}/{database}", Self::PASSWORD, self.port)
    }

    /// Runs a statement that must succeed, and gives its rows, one a line.
    #[track_caller]
    pub fn sql(&self, url: &str, statement: &str) -> String {
        let mut psql = self.program("psql");
        psql.args(["--no-psqlrc", "--tuples-only", "--no-align", "--command", statement, url]);
        Running::start(&mut psql).wait().succeeds().stdout.trim_end().to_owned()
    }

    /// Writes a file that only the server can read, and gives its path.
    pub fn write(&self, name: &str, content: &[u8]) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).expect("the folder is writable");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).expect("the file is ours");
        hand_over(&path);
        path
    }

    /// Adds lines to `postgresql.conf`, which count from the next start.
    pub fn configure(&self, lines: &str) {
        let present = fs::read_to_string(self.folder.path().join("data/postgresql.conf")).expect("a config");
        self.write("data/postgresql.conf", format!("{present}{lines}\n").as_bytes());
    }

    /// Stops the server with no warning to its clients and no checkpoint.
    #[track_caller]
    pub fn crash(&self) {
        self.stop().succeeds();
    }

    #[track_caller]
    pub fn resume(&self) {
        let started =
            Running::start(self.program("pg_ctl").args(["start", "-D", "data", "-l", "log"])).wait();
        let log = || fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        assert_eq!(started.status, Some(0), "PostgreSQL did not start: {}", log());
        wait_until("PostgreSQL to be ready", || {
            Running::start(self.program("pg_isready").args(["-d", &self.url("postgres")])).wait().status
                == Some(0)
        });
    }

    /// Restarts, and keeps the data as it is now, as a replica would that gets no more from here on.
    #[track_caller]
    pub fn leave_replica_behind(&self) {
        self.crash();
        Running::start(self.program("/bin/cp").args(["-a", "data", "replica"])).wait().succeeds();
        self.resume();
    }

    /// Puts that replica in the server's place.
    #[track_caller]
    pub fn fail_over(&self) {
        self.crash();
        let [data, replica] = ["data", "replica"].map(|name| self.folder.path().join(name));
        fs::remove_dir_all(&data).and_then(|()| fs::rename(&replica, &data)).expect("there is a replica");
        self.resume();
    }

    /// One of PostgreSQL's programs, such as `pg_dump`, or with a whole path any other, run as the server is.
    pub fn program(&self, name: impl AsRef<Path>) -> Command {
        let mut command = Command::new(self.programs.join(name));
        command.current_dir(self.folder.path()).env("HOME", self.folder.path());
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn stop(&self) -> crate::Finished {
        Running::start(self.program("pg_ctl").args(["stop", "-D", "data", "-m", "immediate"])).wait()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

fn hand_over(path: &Path) {
    if rustix::process::geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).expect("root may give a file away");
    }
}
