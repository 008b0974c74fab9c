//! A copy of examples/platform, with the servers that its script starts, on free ports.

use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use sinter_harness::{Finished, Project, Running, free_port, project, require, tool_path};

/// An API server takes many seconds to start, so the tests of a process take turns with one.
static CLUSTER: Mutex<Option<Cluster>> = Mutex::new(None);

struct Cluster {
    home: Project,
    /// It stops the servers when its input closes, as that does however this process ends.
    _keeper: Child,
}

impl Cluster {
    #[track_caller]
    fn start() -> Self {
        let home = example();
        let mut keeper = home.program("sh");
        keeper.args(["-c", r#"read -r _; ./servers.sh stop; rm -r "$0""#]).arg(home.root()).process_group(0);
        let keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let cluster = Self { home, _keeper: keeper.unwrap() };
        let ports =
            ["KUBERNETES_PORT", "ETCD_PORT", "ETCD_PEER_PORT"].map(|name| (name, free_port().to_string()));
        run(script(&cluster.home).args(["start", "kubernetes"]).envs(ports)).succeeds();
        cluster
    }
}

fn example() -> Project {
    let project = project!().env("PATH", tool_path());
    project.copy("examples/platform", ".");
    let _ = std::fs::remove_dir_all(project.path(".servers"));
    project
}

fn script(project: &Project) -> Command {
    project.program(project.path("servers.sh"))
}

/// When it is dropped, the stack `s` is deleted from the cluster, for the next test's sake.
pub struct Servers {
    project: Project,
    pub postgres_port: u16,
    turn: Option<MutexGuard<'static, Option<Cluster>>>,
}

impl Servers {
    /// `names` are arguments of `servers.sh start`.
    #[track_caller]
    pub fn start(names: &[&str]) -> Option<Self> {
        for name in names {
            require(if *name == "postgres" { "psql" } else { "kube-apiserver" })?;
        }
        let turn =
            names.contains(&"kubernetes").then(|| CLUSTER.lock().unwrap_or_else(PoisonError::into_inner));
        let mut servers = Self { project: example(), postgres_port: free_port(), turn };
        let (project, port) = (&servers.project, servers.postgres_port.to_string());
        project.write("sinter.toml", project.read("sinter.toml").replace("15432", &port));
        if names.contains(&"postgres") {
            run(script(project).args(["start", "postgres"]).env("POSTGRES_PORT", port)).succeeds();
        }
        if let Some(turn) = &mut servers.turn {
            let home = &turn.get_or_insert_with(Cluster::start).home;
            let authority = if project.exists(".servers/ca.crt") { "cluster-ca.crt" } else { "ca.crt" };
            project.write(format!(".servers/{authority}"), home.read(".servers/ca.crt"));
            project
                .write(".servers/kubeconfig", home.read(".servers/kubeconfig").replace("ca.crt", authority));
        }
        Some(servers)
    }

    #[track_caller]
    pub fn psql_as(&self, user: &str, password: &str, database: &str, statement: &str) -> Finished {
        let mut psql = self.program("psql");
        psql.args([
            "-XqAt",
            "-h",
            "127.0.0.1",
            "-p",
            &self.postgres_port.to_string(),
            "-U",
            user,
            "-c",
            statement,
        ]);
        run(psql.env("PGPASSWORD", password).env("PGDATABASE", database).env("PGCLIENTENCODING", "UTF8"))
    }

    /// Runs a statement as the administrator, and gives its rows.
    #[track_caller]
    pub fn sql(&self, database: &str, statement: &str) -> String {
        self.psql_as("admin", &self.read(".servers/password"), database, statement)
            .succeeds()
            .stdout
            .trim()
            .into()
    }

    /// The names of all roles and databases.
    pub fn catalog(&self) -> String {
        self.sql(
            "postgres",
            "SELECT rolname FROM pg_roles UNION ALL SELECT datname FROM pg_database ORDER BY 1",
        )
    }

    /// The arguments are split at spaces.
    pub fn kubectl_command(&self, line: &str) -> Command {
        let mut kubectl = self.program("kubectl");
        kubectl.args(["--kubeconfig", ".servers/kubeconfig", "--cache-dir", ".servers/cache"]);
        kubectl.args(line.split_whitespace());
        kubectl
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        run(&mut self.kubectl_command(line)).succeeds().stdout.trim().into()
    }
}

#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Running::start(command).wait()
}

impl Deref for Servers {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        let is_used = self.turn.is_some() && self.exists(".sinter");
        let deleted =
            is_used.then(|| self.command().args(["delete", "s", "--yes", "--timeout", "2m"]).output());
        let _ = script(self).arg("stop").status();
        if let Some(deleted) = deleted.filter(|_| !std::thread::panicking()).map(Result::unwrap) {
            assert!(deleted.status.success(), "{}", String::from_utf8_lossy(&deleted.stderr));
        }
    }
}
