use sinter_sdk::prelude::*;

use crate::named::{Named, named_resource};
use crate::sql::{Name, clause, owner};

/// A schema. It is dropped only when it is empty. Its reference is its name.
#[derive(Deserialize, JsonSchema)]
pub struct Schema {
    /// The database that holds it.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    database: Name,
    /// Any text: it is quoted.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    name: Name,
    /// A role. By default the one that sinter logs in as.
    owner: Option<Name>,
}

impl Named for Schema {
    fn name(&self) -> &Name {
        &self.name
    }

    fn database(&self) -> Option<&Name> {
        Some(&self.database)
    }

    fn query(&self) -> String {
        format!(
            "SELECT oid::bigint, pg_get_userbyid(nspowner) AS owner FROM pg_namespace WHERE nspname = {}",
            self.name.literal()
        )
    }

    fn creation(&self) -> String {
        format!("CREATE SCHEMA {}{}", self.name, clause("AUTHORIZATION", self.owner.as_ref()))
    }

    fn alteration(&self, _: &Self) -> String {
        format!("ALTER SCHEMA {} OWNER TO {}", self.name, owner(self.owner.as_ref()))
    }

    fn observe(&self, row: &mut Object) {
        row.retain(|_, _| self.owner.is_some());
    }
}

named_resource!(Schema);
