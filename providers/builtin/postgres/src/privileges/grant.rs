use sinter_sdk::prelude::*;

use super::target::{Scope, Target};
use super::{Declaration, Declares, Others};
use crate::sql::Name;

/// Privileges of one role on one database, schema, table, view or sequence.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-plan" = "on-change"))]
pub struct Grant {
    /// Who gets them: a role, or `public`.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    role: Name,
    /// The database that they are on, or that holds `schema`.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    database: Name,
    /// The schema that they are on, or that holds `table`.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    schema: Option<Name>,
    /// The table, view or sequence that they are on. Without `schema`, it is in `public`.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    table: Option<Name>,
    /// Such as `CONNECT`, `USAGE`, `SELECT` or `ALL`. An empty list revokes all that the role has there.
    #[schemars(extend("x-unordered" = true))]
    privileges: Vec<String>,
    /// What becomes of those that are not listed. By default the role keeps what it had, and any more is drift.
    other_privileges: Option<Others>,
}

impl Declares for Grant {
    fn declaration(&self) -> Result<Declaration> {
        let scope = match (self.schema.clone(), self.table.clone()) {
            (None, None) => Scope::Database,
            (Some(schema), None) => Scope::Schema(schema),
            (schema, Some(name)) => Scope::Relation { schema, name },
        };
        let target = Target { database: self.database.clone(), scope };
        Declaration::new(&self.role, target, &self.privileges, self.other_privileges)
    }
}
