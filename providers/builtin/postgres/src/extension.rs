use sinter_sdk::prelude::*;

use crate::named::{Named, named_resource};
use crate::sql::{Name, clause, literal};

/// An extension, installed in one database. It is dropped only when nothing depends on it.
#[derive(Deserialize, JsonSchema)]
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

impl Named for Extension {
    fn name(&self) -> &Name {
        &self.name
    }

    fn database(&self) -> Option<&Name> {
        Some(&self.database)
    }

    fn query(&self) -> String {
        format!(
            "SELECT oid::bigint, extversion AS version, (SELECT nspname FROM pg_namespace WHERE oid = extnamespace) AS schema \
             FROM pg_extension WHERE extname = {}",
            self.name.literal()
        )
    }

    fn creation(&self) -> String {
        let (schema, version) =
            (clause("SCHEMA", self.schema.as_ref()), clause("VERSION", self.version.as_deref().map(literal)));
        format!("SET LOCAL search_path = public; CREATE EXTENSION {}{schema}{version}", self.name)
    }

    fn alteration(&self, old: &Self) -> String {
        let name = &self.name;
        let moved = self.schema.as_ref().filter(|_| self.schema != old.schema);
        let moving = moved.map(|schema| format!("ALTER EXTENSION {name} SET SCHEMA {schema};"));
        let updating = self
            .version
            .as_deref()
            .map(|version| format!("ALTER EXTENSION {name} UPDATE TO {};", literal(version)));
        moving.into_iter().chain(updating).collect()
    }

    fn observe(&self, row: &mut Object) {
        row.retain(
            |column, _| if column == "schema" { self.schema.is_some() } else { self.version.is_some() },
        );
    }
}

named_resource!(Extension);
