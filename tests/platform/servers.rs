//! A copy of examples/platform, with the servers that its script starts, on free ports.

use std::ops::Deref;
use std::process::Command;

use sinter_harness::{Finished, Project, Running, free_port, project, require, tool_path};

pub struct Servers {
    project: Project,
    pub postgres_port: u16,
}

impl Servers {
    /// `names` are arguments of `servers.sh start`.
    #[track_caller]
    pub fn start(names: &[&str]) -> Option<Self> {
        for name in names {
            require(if *name == "postgres" { "psql" } else { "kube-apiserver" })?;
        }
        let postgres_port = free_port();
        let project = project!().env("PATH", tool_path());
        project.copy("examples/platform", ".");
        let _ = std::fs::remove_dir_all(project.path(".servers"));
        project
            .write("sinter.toml", project.read("sinter.toml").replace("15432", &postgres_port.to_string()));
        let mut script = project.program(project.path("servers.sh"));
        script.arg("start").args(names).env("POSTGRES_PORT", postgres_port.to_string());
        for variable in ["KUBERNETES_PORT", "ETCD_PORT", "ETCD_PEER_PORT"] {
            script.env(variable, free_port().to_string());
        }
        let servers = Self { project, postgres_port };
        run(&mut script).succeeds();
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
        let _ = self.program(self.path("servers.sh")).arg("stop").status();
    }
}
