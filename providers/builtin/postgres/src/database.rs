use sinter_sdk::prelude::*;

use crate::named::{Named, named_resource};
use crate::role::unlimited;
use crate::sql::{Name, clause, literal, owner};

/// A database. Deleting it deletes its data, and is refused while it has sessions. Its reference is its name.
#[derive(Deserialize, JsonSchema)]
pub struct Database {
    /// Any text: it is quoted.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    name: Name,
    /// A role. By default the one that sinter logs in as.
    owner: Option<Name>,
    /// Such as `UTF8`.
    #[schemars(extend("x-replace" = true))]
    encoding: Option<String>,
    /// Such as `C`.
    #[schemars(extend("x-replace" = true))]
    locale: Option<String>,
    /// The database to copy. By default `template1`, or `template0` with an `encoding` or `locale`.
    #[schemars(extend("x-replace" = true, "writeOnly" = true))]
    template: Option<Name>,
    /// The most sessions at once, or -1 for any number.
    #[serde(default = "unlimited")]
    #[schemars(range(min = -1, max = 2_147_483_647))]
    connection_limit: i32,
}

impl Named for Database {
    fn name(&self) -> &Name {
        &self.name
    }

    fn query(&self) -> String {
        format!(
            "SELECT oid::bigint, pg_get_userbyid(datdba) AS owner, datconnlimit AS connection_limit \
             FROM pg_database WHERE datname = {}",
            self.name.literal()
        )
    }

    fn creation(&self) -> String {
        let blank = (self.encoding.is_some() || self.locale.is_some()).then(|| "template0".into());
        let clauses = [
            clause("OWNER", self.owner.as_ref()),
            clause("TEMPLATE", self.template.as_ref().map(Name::to_string).or(blank)),
            clause("ENCODING", self.encoding.as_deref().map(literal)),
            clause("LOCALE", self.locale.as_deref().map(literal)),
        ];
        format!(
            "CREATE DATABASE {}{} CONNECTION LIMIT {}",
            self.name,
            clauses.concat(),
            self.connection_limit
        )
    }

    fn alteration(&self, old: &Self) -> String {
        let name = &self.name;
        let mut statements = format!("ALTER DATABASE {name} CONNECTION LIMIT {}", self.connection_limit);
        if self.owner.is_some() || old.owner.is_some() {
            statements += &format!("; ALTER DATABASE {name} OWNER TO {}", owner(self.owner.as_ref()));
        }
        statements
    }

    fn observe(&self, row: &mut Object) {
        row.retain(|column, _| column != "owner" || self.owner.is_some());
    }
}

named_resource!(Database);
