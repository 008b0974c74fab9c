use sinter_sdk::prelude::*;

use super::target::{Kind, Scope, Target};
use super::{Declaration, Declares, Others};
use crate::sql::Name;

/// Privileges of one role on the objects that another makes from now on. Those that exist need a `GrantOnAll`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-plan" = "on-change"))]
pub struct DefaultPrivileges {
    /// Who gets them: a role, or `public`.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    role: Name,
    /// The database in which the objects are made.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    database: Name,
    /// The schema in which they are made. By default any. A schema's privileges add to those for any.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    schema: Option<Name>,
    /// The role that makes them, such as the one that runs migrations.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    owner: Name,
    /// Their kind.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    objects: Kind,
    /// Such as `SELECT`, `USAGE` or `ALL`. An empty list revokes all that the role would get.
    #[schemars(extend("x-unordered" = true))]
    privileges: Vec<String>,
    /// As for a `Grant`.
    other_privileges: Option<Others>,
}

impl Declares for DefaultPrivileges {
    fn declaration(&self) -> Result<Declaration> {
        let scope =
            Scope::Future { kind: self.objects, owner: self.owner.clone(), schema: self.schema.clone() };
        let target = Target { database: self.database.clone(), scope };
        Declaration::new(&self.role, target, &self.privileges, self.other_privileges)
    }
}
