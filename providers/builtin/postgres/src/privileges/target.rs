//! What privileges are on: how to read its access lists, and how to name it in a statement.

use sinter_sdk::prelude::*;

use super::words::{GRANTABLE, Privileges, split};
use crate::session::Session;
use crate::sql::{Name, clause, list, literal};

const ON_TABLES: &[&str] =
    &["SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "MAINTAIN"];
const ON_TABLES_OR_SEQUENCES: &[&str] =
    &["SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "MAINTAIN", "USAGE"];

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Tables,
    Sequences,
    Functions,
}

impl Kind {
    fn keyword(self) -> &'static str {
        match self {
            Self::Tables => "TABLES",
            Self::Sequences => "SEQUENCES",
            Self::Functions => "FUNCTIONS",
        }
    }
}

pub struct Target {
    pub database: Name,
    pub scope: Scope,
}

pub enum Scope {
    Database,
    Schema(Name),
    /// A table, view or sequence, by default in `public`.
    Relation {
        schema: Option<Name>,
        name: Name,
    },
    /// All that a schema holds now.
    Every {
        kind: Kind,
        schema: Name,
    },
    /// What `owner` makes from now on.
    Future {
        kind: Kind,
        owner: Name,
        schema: Option<Name>,
    },
}

/// One access list, as far as it is about one role.
#[derive(Deserialize)]
pub struct Access {
    /// What follows `ON` in a statement. The server has quoted it.
    pub object: String,
    /// What `ALL` means here.
    pub all: Privileges,
    /// What the role has here before any `GRANT` or `REVOKE`.
    pub built_in: Privileges,
    /// The role owns the object.
    pub is_owner: bool,
    pub entries: Vec<Entry>,
}

#[derive(Deserialize)]
pub struct Entry {
    pub privilege: String,
    /// Who granted it, unless that is whom the admin's own statements speak for.
    pub other_grantor: Option<Name>,
}

impl Access {
    pub fn held(&self) -> Privileges {
        self.entries.iter().map(|entry| entry.privilege.clone()).collect()
    }
}

impl Target {
    /// The database to be in. A grant on one needs no session in it, which could get in the way of dropping it.
    pub fn place(&self) -> Option<&Name> {
        (!matches!(self.scope, Scope::Database)).then_some(&self.database)
    }

    /// It is part of an id, so it never changes.
    pub fn title(&self) -> String {
        let object = match &self.scope {
            Scope::Database => return format!("DATABASE {}", self.database),
            Scope::Schema(schema) => format!("SCHEMA {schema}"),
            Scope::Relation { schema, name } => {
                format!("TABLE {}.{name}", schema.as_ref().map_or("public".into(), Name::to_string))
            }
            Scope::Every { kind, schema } => format!("ALL {} OF SCHEMA {schema}", kind.keyword()),
            Scope::Future { kind, owner, schema } => {
                format!("FUTURE {}{} BY {owner}", kind.keyword(), clause("OF SCHEMA", schema.as_ref()))
            }
        };
        format!("{object} IN {}", self.database)
    }

    /// Whether the two are one, though perhaps only one of them spells out the schema `public`.
    pub fn is(&self, other: &Self) -> bool {
        let spelt_out = |target: &Self| target.title().replacen("TABLE public.", "TABLE \"public\".", 1);
        spelt_out(self) == spelt_out(other)
    }

    /// The privileges that it has in any version of the server.
    pub fn known(&self) -> &'static [&'static str] {
        match &self.scope {
            Scope::Database => &["CONNECT", "CREATE", "TEMPORARY"],
            Scope::Schema(_) => &["USAGE", "CREATE"],
            Scope::Relation { .. } => ON_TABLES_OR_SEQUENCES,
            Scope::Every { kind, .. } | Scope::Future { kind, .. } => match kind {
                Kind::Tables => ON_TABLES,
                Kind::Sequences => &["USAGE", "SELECT", "UPDATE"],
                Kind::Functions => &["EXECUTE"],
            },
        }
    }

    /// A condition that holds if it exists, though it may have no objects.
    pub fn existence(&self) -> String {
        match &self.scope {
            Scope::Every { schema, .. } => {
                format!("EXISTS (SELECT FROM pg_namespace WHERE nspname = {})", schema.literal())
            }
            _ => format!("EXISTS ({})", self.lists()),
        }
    }

    /// Selects each object's name, its owner, its letter for `acldefault`, and its list unless that is the default.
    fn lists(&self) -> String {
        let relations = |schema: String, filter: &str| {
            format!(
                "SELECT 'TABLE ' || pg_class.oid::regclass, relowner, CASE relkind WHEN 'S' THEN 's' ELSE 'r' END, relacl \
                 FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = {schema} AND {filter}"
            )
        };
        // What an extension brings is its own affair, and is seldom the admin's to change.
        let free = |catalog: &str| {
            format!(
                "NOT EXISTS (SELECT FROM pg_depend \
                 WHERE classid = '{catalog}'::regclass AND objid = {catalog}.oid AND deptype = 'e')"
            )
        };
        match &self.scope {
            Scope::Database => format!(
                "SELECT 'DATABASE ' || quote_ident(datname), datdba, 'd', datacl FROM pg_database WHERE datname = {}",
                self.database.literal()
            ),
            Scope::Schema(schema) => format!(
                "SELECT 'SCHEMA ' || quote_ident(nspname), nspowner, 'n', nspacl FROM pg_namespace WHERE nspname = {}",
                schema.literal()
            ),
            Scope::Relation { schema, name } => relations(
                schema.as_ref().map_or(literal("public"), Name::literal),
                &format!("relname = {}", name.literal()),
            ),
            Scope::Every { kind: Kind::Tables, schema } => relations(
                schema.literal(),
                &format!("relkind IN ('r', 'p', 'v', 'm', 'f') AND {}", free("pg_class")),
            ),
            Scope::Every { kind: Kind::Sequences, schema } => {
                relations(schema.literal(), &format!("relkind = 'S' AND {}", free("pg_class")))
            }
            Scope::Every { kind: Kind::Functions, schema } => format!(
                "SELECT 'ROUTINE ' || pg_proc.oid::regprocedure, proowner, 'f', proacl \
                 FROM pg_proc JOIN pg_namespace ON pg_namespace.oid = pronamespace WHERE nspname = {} AND {}",
                schema.literal(),
                free("pg_proc")
            ),
            Scope::Future { kind, owner, schema } => {
                let (letter, stored) = match kind {
                    Kind::Tables => ('r', 'r'),
                    Kind::Sequences => ('s', 'S'),
                    Kind::Functions => ('f', 'f'),
                };
                // A schema's list is added to the database's, so it starts empty.
                let (place, unset) = match schema {
                    Some(schema) => {
                        (format!("oid FROM pg_namespace WHERE nspname = {}", schema.literal()), "'{}'")
                    }
                    None => ("0::oid".into(), "NULL"),
                };
                format!(
                    "SELECT '{}', pg_roles.oid, '{letter}', coalesce((SELECT defaclacl FROM pg_default_acl \
                     WHERE (defaclrole, defaclnamespace, defaclobjtype) = (pg_roles.oid, place.id, '{stored}')), {unset}) \
                     FROM pg_roles, (SELECT {place}) AS place(id) WHERE rolname = {}",
                    kind.keyword(),
                    owner.literal()
                )
            }
        }
    }

    /// What the role with the oid `grantee` holds directly, on each object.
    pub fn access(&self, session: &mut Session, grantee: u64) -> Result<Vec<Access>> {
        // `aclexplode` refuses an empty list.
        session.rows(&format!(
            "SELECT object, owner = {grantee} AS is_owner, \
             ARRAY(SELECT DISTINCT privilege_type FROM aclexplode(initial)) AS all, \
             ARRAY(SELECT privilege_type FROM aclexplode(initial) WHERE grantee = {grantee}) AS built_in, \
             ARRAY(SELECT json_build_object('privilege', privilege_type || suffix, 'other_grantor', \
                     CASE WHEN grantor <> owner AND pg_get_userbyid(grantor) <> current_user \
                     AND (pg_has_role(owner, 'USAGE') OR NOT pg_has_role(grantor, 'USAGE')) \
                     THEN pg_get_userbyid(grantor) END) \
                 FROM aclexplode(CASE WHEN acl IS NULL THEN initial WHEN cardinality(acl) > 0 THEN acl END), \
                     (VALUES (''), ('{}')) AS suffixes(suffix) \
                 WHERE grantee = {grantee} AND (suffix = '' OR is_grantable)) AS entries \
             FROM ({}) AS lists(object, owner, letter, acl), \
                 LATERAL (SELECT acldefault(letter::\"char\", owner)) AS defaults(initial)",
            GRANTABLE,
            self.lists()
        ))
    }

    fn prefix(&self) -> String {
        let Scope::Future { owner, schema, .. } = &self.scope else { return String::new() };
        format!("ALTER DEFAULT PRIVILEGES FOR ROLE {owner}{} ", clause("IN SCHEMA", schema.as_ref()))
    }

    pub fn granting(&self, privileges: &Privileges, access: &Access, role: &str) -> Vec<String> {
        let statement = |(words, option): (String, &str)| {
            format!("{}GRANT {words} ON {} TO {role}{option}", self.prefix(), access.object)
        };
        by_option(privileges.iter()).map(statement).collect()
    }

    /// `REVOKE` takes only what its speaker granted, so it is said as each grantor.
    pub fn revoking(&self, entry: &Entry, access: &Access, role: &str) -> String {
        let (privilege, option) = split(&entry.privilege);
        let only = if option.is_empty() { "" } else { "GRANT OPTION FOR " };
        let statement = format!("{}REVOKE {only}{privilege} ON {} FROM {role}", self.prefix(), access.object);
        match &entry.other_grantor {
            Some(grantor) => format!("SET LOCAL ROLE {grantor}; {statement}; RESET ROLE"),
            None => statement,
        }
    }
}

/// One list for the plain privileges and one for those with the grant option, where there are any.
fn by_option<'a>(
    privileges: impl Iterator<Item = &'a String> + Clone,
) -> impl Iterator<Item = (String, &'static str)> {
    ["", GRANTABLE].into_iter().filter_map(move |option| {
        let words = list(privileges.clone().map(|it| split(it)).filter(|it| it.1 == option).map(|it| it.0));
        (!words.is_empty()).then_some((words, option))
    })
}
