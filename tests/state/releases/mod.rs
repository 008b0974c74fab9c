//! What each release left behind must open and run. The `make.sh` beside an archive made it.

mod busy;
mod update;

use std::path::PathBuf;

use sinter_harness::{Postgres, Project, Running, repository};

/// A project for each release's archive in the folder, with its files unpacked and its state folder in use.
fn folders(fixtures: &str) -> Vec<Project> {
    let files = repository().join(fixtures).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let archives: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|it| it == "gz")).collect();
    assert!(!archives.is_empty());
    let unpack = |archive: &PathBuf| {
        let project = sinter_harness::project!();
        Running::start(project.program("tar").arg("-xzf").arg(archive)).wait().succeeds();
        project.write("release", archive.file_name().unwrap().to_str().unwrap().trim_end_matches(".tar.gz"));
        let key = project.read("key");
        project.env("SINTER_KEY", key)
    };
    archives.iter().map(unpack).collect()
}

/// That release recorded no actor, no earlier template and no server.
fn is_of_first_release(project: &Project) -> bool {
    project.read("release") == "0.1.0"
}

/// As [`folders`], with the state restored from the backup of the database.
fn backups(fixtures: &str) -> Vec<Project> {
    let restore = |project: Project| {
        let project = project.env("SINTER_STATE", "restored");
        project.run("restore backup").succeeds();
        project
    };
    folders(fixtures).into_iter().map(restore).collect()
}

/// The same, with the state in a database that is loaded from the dump.
fn databases(fixtures: &str, postgres: &Postgres) -> Vec<Project> {
    let load = |project: Project| {
        let (url, dump) =
            (postgres.database(), postgres.write("dump.sql", project.read("dump.sql").as_bytes()));
        let mut psql = postgres.program("psql");
        Running::start(psql.args(["--set", "ON_ERROR_STOP=1", "--file"]).arg(dump).arg(&url))
            .wait()
            .succeeds();
        project.env("SINTER_STATE", url)
    };
    folders(fixtures).into_iter().map(load).collect()
}
