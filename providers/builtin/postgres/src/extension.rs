use sinter_sdk::prelude::*;

use crate::config::Config;
use crate::named::{self, Named, named_resource};
use crate::session::Session;
use crate::sql::{Name, clause, literal};

/// An extension, installed in one database. It is dropped only when nothing depends on it.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-plan" = "on-change"))]
pub struct Extension {
    /// The database to install it in.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    database: Name,
    /// Such as `pgcrypto`.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    name: Name,
    /// The schema for its objects. By default its own choice, or `public`.
    schema: Option<Name>,
    /// By default the server's default when it is installed.
    version: Option<String>,
}

#[derive(Deserialize)]
pub struct Row {
    schema: Name,
    version: String,
}

impl Named for Extension {
    const KEEPS_OID_SINCE: Option<u32> = None;
    type Row = Row;

    fn name(&self) -> &Name {
        &self.name
    }

    fn database(&self) -> Option<&Name> {
        Some(&self.database)
    }

    fn query(&self, _: u32) -> String {
        format!(
            "SELECT pg_extension.oid::bigint, extversion AS version, nspname AS schema \
             FROM pg_extension JOIN pg_namespace ON pg_namespace.oid = extnamespace WHERE extname = {}",
            self.name.literal()
        )
    }

    fn make(&self, session: &mut Session, _: &Config) -> Result<()> {
        let (schema, version) =
            (clause("SCHEMA", self.schema.as_ref()), clause("VERSION", self.version.as_deref().map(literal)));
        session.execute(&format!(
            "SET LOCAL search_path = public; CREATE EXTENSION {}{schema}{version}",
            self.name
        ))
    }

    fn changes(&self, _: Option<&Self>, row: &Row) -> Vec<String> {
        let schema = self.schema.iter().filter(|schema| **schema != row.schema);
        let version = self.version.iter().filter(|version| **version != row.version);
        let moving = schema.map(|schema| format!("SET SCHEMA {schema}"));
        let updating = version.map(|version| format!("UPDATE TO {}", literal(version)));
        moving.chain(updating).map(|change| format!("ALTER EXTENSION {} {change}", self.name)).collect()
    }

    fn observe(&self, row: Row) -> Vec<(&'static str, Json)> {
        vec![
            ("schema", json!(self.schema.as_ref().and(Some(row.schema)))),
            ("version", json!(self.version.as_ref().and(Some(row.version)))),
        ]
    }
}

named_resource!(Extension);

impl Planning for Extension {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        named::plan_in_database(context, &plan)
    }
}
