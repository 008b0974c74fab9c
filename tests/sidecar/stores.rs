//! The same story on each store.

use sinter_harness::{Postgres, Project, Rest, project};

use crate::suite::in_database;

/// Its provider `api` uses the service, and gives a call up after three tries.
fn configured(project: Project) -> (Project, Rest) {
    let rest = Rest::start();
    project.write("sinter.toml", rest.provider_table("api") + "limits.outage = \"200ms\"\n");
    (project, rest)
}

pub fn in_a_folder() -> (Project, Rest) {
    configured(project!())
}

/// Any number of servers can be started in the project.
pub fn in_postgres(story: impl FnOnce(&Project, &Rest)) {
    let Some(postgres) = Postgres::start() else { return };
    let (project, rest) = configured(in_database(&postgres.database()));
    story(&project, &rest);
}

pub fn on_each_store(story: impl Fn(&Project, &Rest) + Sync) {
    std::thread::scope(|scope| {
        scope.spawn(|| in_postgres(&story));
        let (project, rest) = in_a_folder();
        story(&project, &rest);
    });
}
