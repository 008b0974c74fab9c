//! Roles, databases, schemas, grants and extensions of a PostgreSQL server.

mod config;
mod connection;
mod crypto;
mod database;
mod extension;
mod grant;
mod named;
mod role;
mod schema;
mod sql;
mod transport;

sinter_sdk::provider! {
    name: "postgres",
    needs: { tcp: "the server's host and port" },
    types: [role::Role, database::Database, schema::Schema, grant::Grant, extension::Extension],
}
