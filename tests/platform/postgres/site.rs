//! A server, and a project that manages it.

use std::ops::Deref;

use serde_json::{Value, json};
use sinter_harness::{Finished, Postgres, Project, project};

use crate::outcome::Scenario;
use crate::servers::run;

pub const SUPERUSER: &str = "sinter";
/// As on a managed service, it may create roles and databases and is no superuser.
pub const ADMIN: &str = "admin";
pub const PASSWORD: &str = Postgres::PASSWORD;

pub struct Site {
    pub server: Postgres,
    project: Project,
}

pub fn declare(kind: &str, properties: Value) -> Value {
    json!({"type": format!("pg::{kind}"), "properties": properties})
}

impl Site {
    /// The provider logs in as `user`.
    pub fn new(server: Postgres, user: &str) -> Self {
        eprintln!("on PostgreSQL {}", server.major());
        let site = Self { server, project: project!() };
        site.sql("postgres", &format!("CREATE ROLE {ADMIN} LOGIN CREATEROLE CREATEDB PASSWORD '{PASSWORD}'"));
        site.configure(user, site.server.port(), "");
        site
    }

    pub fn on_each_version(user: &str) -> impl Iterator<Item = Self> {
        Postgres::each_version().map(move |server| Self::new(server, user))
    }

    /// `more` is further lines of the provider's config.
    pub fn configure(&self, user: &str, port: u16, more: &str) {
        let table = format!(
            "[providers.pg]\nsource = 'builtin:postgres'\nallow.tcp = ['127.0.0.1:{port}']\n\
             [providers.pg.config]\nhost = '127.0.0.1'\nport = {port}\nuser = '{user}'\npassword = '{PASSWORD}'\n{more}"
        );
        self.write("sinter.toml", table);
    }

    /// As the superuser.
    #[track_caller]
    pub fn sql(&self, database: &str, statement: &str) -> String {
        self.psql(SUPERUSER, database, statement).succeeds().stdout.trim().into()
    }

    #[track_caller]
    pub fn psql(&self, user: &str, database: &str, statement: &str) -> Finished {
        let url = format!("postgres://{user}:{PASSWORD}@127.0.0.1:{}/{database}", self.server.port());
        run(self.server.program("psql").args(["-XqAt", "-c", statement, &url]))
    }

    /// Each drifted resource and what differs, on one line.
    #[track_caller]
    pub fn drifted(&self) -> String {
        self.drift().iter().map(|(name, what)| format!("{name}: {what}")).collect::<Vec<_>>().join(", ")
    }

    #[track_caller]
    pub fn repair(&self) {
        self.run("drift s --repair --yes").succeeds();
        assert_eq!(self.drifted(), "");
    }
}

impl Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}
