use std::collections::BTreeSet;
use std::time::Duration;

use sinter_sdk::prelude::*;
use sinter_sdk::serde_json;

use crate::config::Config;
use crate::connection::Connection;
use crate::sql::{Name, literal};

/// Privileges of one role on one database, schema, table or view. What the role already had is never revoked.
#[derive(Deserialize, JsonSchema)]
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
    /// The table or view that they are on. Without `schema`, it is in `public`.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    table: Option<Name>,
    /// Such as `CONNECT`, `USAGE`, `SELECT` or `ALL`.
    #[schemars(length(min = 1), extend("x-unordered" = true))]
    privileges: Vec<String>,
}

type Privileges = BTreeSet<String>;

impl Grant {
    /// The object in a statement, and the privileges that it has.
    fn target(&self) -> (String, &'static [&'static str]) {
        match (&self.schema, &self.table) {
            (schema, Some(table)) => (
                format!("TABLE {}.{table}", schema.as_ref().map_or("public".into(), Name::to_string)),
                &["SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER"],
            ),
            (Some(schema), None) => (format!("SCHEMA {schema}"), &["USAGE", "CREATE"]),
            (None, None) => (format!("DATABASE {}", self.database), &["CONNECT", "CREATE", "TEMPORARY"]),
        }
    }

    /// Only words from [`target`](Self::target), so they are safe in a statement.
    fn wanted(&self) -> Result<Privileges> {
        let (_, known) = self.target();
        let mut privileges = Privileges::new();
        for (index, word) in self.privileges.iter().enumerate() {
            match word.to_ascii_uppercase().as_str() {
                "ALL" | "ALL PRIVILEGES" => privileges.extend(known.iter().map(|&word| word.to_owned())),
                word if known.contains(&word) => drop(privileges.insert(word.to_owned())),
                _ => {
                    let message = format!("expected ALL or one of {}", known.join(", "));
                    return Err(Failure::permanent(message).at(format!("/privileges/{index}")));
                }
            }
        }
        Ok(privileges)
    }

    /// A grant on a database needs no session in it, which could get in the way of dropping it.
    fn place(&self) -> Option<&Name> {
        (self.schema.is_some() || self.table.is_some()).then_some(&self.database)
    }

    fn is_public(&self) -> bool {
        self.role.as_str().eq_ignore_ascii_case("public")
    }

    /// What the role holds directly. `None` if it or the object is gone.
    fn held(&self, connection: &mut Connection) -> Result<Option<Privileges>> {
        let schema = self.schema.as_ref().map_or(literal("public"), Name::literal);
        let lists = match (&self.schema, &self.table) {
            (_, Some(table)) => format!(
                "coalesce(relacl, acldefault('r', relowner)) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace \
                 WHERE nspname = {schema} AND relname = {}",
                table.literal()
            ),
            (Some(_), None) => format!(
                "coalesce(nspacl, acldefault('n', nspowner)) FROM pg_namespace WHERE nspname = {schema}"
            ),
            (None, None) => {
                format!(
                    "coalesce(datacl, acldefault('d', datdba)) FROM pg_database WHERE datname = {}",
                    self.database.literal()
                )
            }
        };
        let role = if self.is_public() {
            "0::oid".into()
        } else {
            format!("oid FROM pg_roles WHERE rolname = {}", self.role.literal())
        };
        let row = connection.row(&format!(
            "SELECT ARRAY(SELECT privilege_type FROM aclexplode(target.acl) WHERE grantee = holder.id) AS held \
             FROM (SELECT {lists}) AS target(acl), (SELECT {role}) AS holder(id)"
        ))?;
        Ok(row.map(|mut row| serde_json::from_value(row["held"].take())).transpose()?)
    }

    fn change(&self, connection: &mut Connection, granted: &Privileges, revoked: &Privileges) -> Result<()> {
        let (target, _) = self.target();
        let role = if self.is_public() { "PUBLIC".into() } else { self.role.to_string() };
        // Two sessions that change one object's privileges at once make the server fail one of them.
        let mut statements =
            format!("SELECT pg_advisory_xact_lock(hashtextextended({}, 0))", literal(&target));
        statements
            .extend(granted.iter().map(|privilege| format!("; GRANT {privilege} ON {target} TO {role}")));
        statements
            .extend(revoked.iter().map(|privilege| format!("; REVOKE {privilege} ON {target} FROM {role}")));
        connection.execute(&statements)
    }

    /// `own` is what this grant may have added, and is to take back.
    fn state(&self, own: &Privileges) -> State<Self> {
        let place = self.place().map(|database| format!(" IN {database}")).unwrap_or_default();
        State::new(format!("{}{place} TO {}", self.target().0, self.role), Empty {}).with_private(own)
    }

    /// Only records what is about to be added: a repeated call could no longer tell that from what was there.
    fn begin(&self, config: &Config, own: &Privileges) -> Outcome<Self> {
        let held = self.held(&mut Connection::open(config, self.place())?)?.unwrap_or_default();
        Ok(self.state(&(own | &(&self.wanted()? - &held))).pending().retry_after(Duration::ZERO).into())
    }
}

impl Resource for Grant {
    const NAME: &str = "Grant";
    const REPEATABLE_CREATE: bool = true;
    type Config = Config;
    type Attributes = Empty;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        self.begin(&call.config, &Privileges::new())
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        self.begin(&call.config, &old.state.private()?)
    }

    fn check(self, call: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        let (own, wanted) = (check.take_state()?.private::<Privileges>()?, self.wanted()?);
        self.change(&mut Connection::open(&call.config, self.place())?, &wanted, &(&own - &wanted))?;
        Ok(self.state(&(&own & &wanted)).done())
    }

    fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        if let Some(mut connection) = Connection::open_if_exists(&call.config, self.place())?
            && self.held(&mut connection)?.is_some()
        {
            self.change(&mut connection, &Privileges::new(), &state.private()?)?;
        }
        Ok(Progress::Deleted)
    }
}

impl Planning for Grant {
    fn plan(_: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        plan.known()?.map(|grant| grant.wanted()).transpose()?;
        let target = ["/role", "/database", "/schema", "/table"];
        Ok(plan.propose(target).delete_first(!target.iter().any(|pointer| plan.changes(pointer))))
    }
}

impl Reading for Grant {
    fn read(context: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        let grant = lookup.properties()?;
        let Some(mut connection) = Connection::open_if_exists(&context.config, grant.place())? else {
            return Ok(None);
        };
        let wanted = grant.wanted()?;
        let left = &grant.held(&mut connection)?.unwrap_or_default() & &wanted;
        let observed = Observed::new(lookup.state.unwrap_or_else(|| grant.state(&wanted)));
        Ok(match left {
            _ if left == wanted => Some(observed),
            _ if left.is_empty() => None,
            _ => Some(observed.found("privileges", left)),
        })
    }
}
