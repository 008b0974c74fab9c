//! Objects that are there already, found by name for a template's `data`.

use sinter_sdk::Marked;
use sinter_sdk::data::{DataSource, Matches, Query};
use sinter_sdk::prelude::*;

use crate::config::Config;
use crate::role::Memberships;
use crate::session::Session;
use crate::sql::Name;

/// The role with a name.
#[derive(Deserialize, JsonSchema)]
pub struct Role {
    /// Exactly as the server has it.
    name: Name,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FoundRole {
    /// Its name.
    name: Name,
    /// Its number in the server's catalog.
    oid: u64,
    /// It may log in.
    login: bool,
    /// It passes every permission check.
    superuser: bool,
    /// It may create databases.
    create_database: bool,
    /// It may create roles.
    create_role: bool,
    /// It may stream the write-ahead log.
    replication: bool,
    /// It is exempt from row-level security.
    bypass_rls: bool,
    /// The most sessions at once, or -1 for any number.
    connection_limit: i32,
    /// When its password expires, in UTC, or `infinity`.
    valid_until: String,
    /// The roles that it is directly a member of, in order of name.
    member_of: Vec<Name>,
}

impl DataSource for Role {
    const NAME: &str = "Role";
    type Config = Config;
    type Attributes = FoundRole;

    fn look_up(self, query: &Query<Self>) -> Matches<Self> {
        let mut session = Session::open(&query.config, None)?;
        let select = format!(
            "SELECT rolname AS name, oid::bigint, rolcanlogin AS login, rolsuper AS superuser, \
             rolcreatedb AS create_database, rolcreaterole AS create_role, rolreplication AS replication, \
             rolbypassrls AS bypass_rls, rolconnlimit AS connection_limit, \
             coalesce(rolvaliduntil, 'infinity') AS valid_until, \
             ARRAY(SELECT DISTINCT pg_get_userbyid(roleid) FROM {} ORDER BY 1) AS member_of \
             FROM pg_roles WHERE rolname = {}",
            Memberships::rows(session.major),
            self.name.literal()
        );
        Ok(session.rows::<FoundRole>(&select)?.into_iter().map(Marked::from).collect())
    }
}

/// The database with a name.
#[derive(Deserialize, JsonSchema)]
pub struct Database {
    /// Exactly as the server has it.
    name: Name,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FoundDatabase {
    /// Its name.
    name: Name,
    /// Its number in the server's catalog.
    oid: u64,
    /// The role that owns it.
    owner: Name,
    /// Such as `UTF8`.
    encoding: String,
    /// Its `LC_COLLATE`.
    locale: String,
    /// The most sessions at once, or -1 for any number.
    connection_limit: i32,
}

impl DataSource for Database {
    const NAME: &str = "Database";
    type Config = Config;
    type Attributes = FoundDatabase;

    fn look_up(self, query: &Query<Self>) -> Matches<Self> {
        let select = format!(
            "SELECT datname AS name, oid::bigint, pg_get_userbyid(datdba) AS owner, \
             pg_encoding_to_char(encoding) AS encoding, datcollate AS locale, datconnlimit AS connection_limit \
             FROM pg_database WHERE datname = {}",
            self.name.literal()
        );
        let found = Session::open(&query.config, None)?.rows::<FoundDatabase>(&select)?;
        Ok(found.into_iter().map(Marked::from).collect())
    }
}

/// The schema with a name, in one database.
#[derive(Deserialize, JsonSchema)]
pub struct Schema {
    /// The database that holds it.
    database: Name,
    /// Exactly as the server has it.
    name: Name,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct FoundSchema {
    /// Its name.
    name: Name,
    /// Its number in the server's catalog.
    oid: u64,
    /// The role that owns it.
    owner: Name,
}

impl DataSource for Schema {
    const NAME: &str = "Schema";
    type Config = Config;
    type Attributes = FoundSchema;

    fn look_up(self, query: &Query<Self>) -> Matches<Self> {
        let select = format!(
            "SELECT nspname AS name, oid::bigint, pg_get_userbyid(nspowner) AS owner \
             FROM pg_namespace WHERE nspname = {}",
            self.name.literal()
        );
        let found = Session::open(&query.config, Some(&self.database))?.rows::<FoundSchema>(&select)?;
        Ok(found.into_iter().map(Marked::from).collect())
    }
}
