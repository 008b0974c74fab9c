use sinter_sdk::prelude::*;

use crate::config::Config;
use crate::named::{self, Named, Ownership, named_resource};
use crate::session::Session;
use crate::sql::{Name, clause};

/// A schema. It is dropped only when it is empty. Its reference is its name.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-cascade" = [{
    "types": ["Grant", "GrantOnAll", "DefaultPrivileges"],
    "same": {"/database": "/database", "/schema": "/name"},
}]))]
#[schemars(extend("x-plan" = "on-change"))]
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

#[derive(Deserialize)]
pub struct Row {
    ownership: Ownership,
}

impl Named for Schema {
    const KEEPS_OID_SINCE: Option<u32> = None;
    type Row = Row;

    fn name(&self) -> &Name {
        &self.name
    }

    fn database(&self) -> Option<&Name> {
        Some(&self.database)
    }

    fn owner(&self) -> Option<&Name> {
        self.owner.as_ref()
    }

    fn query(&self, _: u32) -> String {
        let ownership = Ownership::column("nspowner");
        format!("SELECT oid::bigint, {ownership} FROM pg_namespace WHERE nspname = {}", self.name.literal())
    }

    fn make(&self, session: &mut Session, _: &Config) -> Result<()> {
        session.execute(&format!("CREATE SCHEMA {}{}", self.name, clause("AUTHORIZATION", self.owner())))
    }

    fn changes(&self, old: Option<&Self>, row: &Row) -> Vec<String> {
        named::owner_change(self, old, &row.ownership).into_iter().collect()
    }

    fn observe(&self, row: Row) -> Vec<(&'static str, Json)> {
        vec![("owner", json!(self.owner().and(Some(row.ownership.owner))))]
    }
}

named_resource!(Schema);

impl Planning for Schema {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        named::plan_in_database(context, &plan)
    }
}
