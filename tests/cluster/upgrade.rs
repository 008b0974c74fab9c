//! A database that a newer release takes over.

use crate::deployment::{Deployment, pair};

#[test]
fn a_running_server_stops_once_the_tables_are_newer_than_it() {
    let Some(deployment) = Deployment::start() else { return };
    let mut host = deployment.host("older");
    host.completes("web", &host.put("web", &pair("web")));
    deployment.postgres.sql(&deployment.url, "UPDATE sinter_meta SET format = format + 1");
    host.server.process.wait().exits(1).says("newer release of sinter");
    assert_eq!(deployment.count("sinter_hosts"), 0);
}
