use sinter_sdk::prelude::*;

use super::target::{Kind, Scope, Target};
use super::{Declaration, Declares, Others};
use crate::sql::Name;

/// Privileges of one role on all objects of one kind that a schema holds, but for its own and those of
/// extensions. A later object that lacks them is drift.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-plan" = "on-change"))]
pub struct GrantOnAll {
    /// Who gets them: a role, or `public`.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    role: Name,
    /// The database that holds `schema`.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    database: Name,
    /// The schema that holds the objects.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    schema: Name,
    /// Their kind. Tables include views, and functions include procedures.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    objects: Kind,
    /// Such as `SELECT`, `USAGE`, `EXECUTE` or `ALL`. An empty list revokes all that the role has there.
    #[schemars(extend("x-unordered" = true))]
    privileges: Vec<String>,
    /// As for a `Grant`.
    other_privileges: Option<Others>,
}

impl Declares for GrantOnAll {
    fn declaration(&self) -> Result<Declaration> {
        let scope = Scope::Every { kind: self.objects, schema: self.schema.clone() };
        let target = Target { database: self.database.clone(), scope };
        Declaration::new(&self.role, target, &self.privileges, self.other_privileges)
    }
}
