//! Roles, databases, schemas, privileges and extensions of a PostgreSQL server.

mod blank;
mod config;
mod database;
mod extension;
mod look_ups;
mod named;
mod privileges;
mod role;
mod schema;
mod session;
mod sql;

use sinter_heap as _;

sinter_sdk::provider! {
    name: "postgres",
    needs: { tcp: "the server's host and port" },
    types: [
        role::Role,
        database::Database,
        schema::Schema,
        privileges::Grant,
        privileges::GrantOnAll,
        privileges::DefaultPrivileges,
        extension::Extension,
    ],
    data: [look_ups::Role, look_ups::Database, look_ups::Schema],
}
