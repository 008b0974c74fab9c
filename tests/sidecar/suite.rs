//! Runs the tests that know nothing of the store a second time, on PostgreSQL.

use std::env;
use std::process::Command;

use sinter_harness::{Postgres, Project, Running};

const KEY: &str = "dGhpcyBpcyBhIGtleSBmb3IgdGVzdHMgb25seS4uLi4=";
/// Set for the second time: the URL of the server, without a database, and its `psql`.
const SERVER: &str = "SIDECAR_TESTS_POSTGRES";
const PSQL: &str = "SIDECAR_TESTS_PSQL";

/// The modules whose projects come from [`project`]. The others choose their stores themselves.
const MODULES: &str = "bad_input crowd hosting outputs programs quotas reload routes tenants tokens watches";

/// Its state is in its folder, or the second time in a database of its own.
pub fn project() -> Project {
    let (Ok(server), Some(psql)) = (env::var(SERVER), env::var_os(PSQL)) else {
        return sinter_harness::project!();
    };
    let name = format!("state{}", fastrand::u64(..));
    let arguments =
        ["--no-psqlrc", "--command", &format!("CREATE DATABASE {name}"), &format!("{server}postgres")];
    Running::start(Command::new(psql).args(arguments)).wait().succeeds();
    in_database(&format!("{server}{name}"))
}

pub fn in_database(url: &str) -> Project {
    sinter_harness::project!().env("SINTER_STATE", url).env("SINTER_KEY", KEY)
}

#[test]
fn the_same_tests_pass_on_postgresql() {
    let Some(postgres) = Postgres::start() else { return };
    let mut again = Command::new(env::current_exe().unwrap());
    again.args(MODULES.split(' ').map(|module| format!("{module}::"))).arg("--test-threads=4");
    again.args(["--skip", "a_thousand_tables"]);
    again.env(SERVER, postgres.url("")).env(PSQL, postgres.program("psql").get_program());
    let ended = again.output().unwrap();
    let said = String::from_utf8_lossy(&ended.stdout);
    assert!(ended.status.success(), "{said}");
    assert!(MODULES.split(' ').all(|module| said.contains(&format!("test {module}::"))), "{said}");
}
