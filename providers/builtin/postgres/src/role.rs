use std::collections::BTreeSet;

use postgres_protocol::password::scram_sha_256;
use sinter_sdk::prelude::*;

use crate::named::{Named, named_resource};
use crate::sql::{Name, literal};

/// A role. Its reference is its name.
#[derive(Deserialize, JsonSchema)]
pub struct Role {
    /// Any text: it is quoted.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    name: Name,
    /// The server gets only its SCRAM verifier.
    #[schemars(length(min = 1), extend("writeOnly" = true))]
    password: Option<Secret>,
    /// It may log in. By default, if it has a password.
    login: Option<bool>,
    /// It passes every permission check.
    #[serde(default)]
    superuser: bool,
    /// It may create databases.
    #[serde(default)]
    create_database: bool,
    /// It may create roles.
    #[serde(default)]
    create_role: bool,
    /// It may stream the write-ahead log.
    #[serde(default)]
    replication: bool,
    /// It has the privileges of the roles that it is a member of.
    #[serde(default = "yes")]
    inherit: bool,
    /// The most sessions at once, or -1 for any number.
    #[serde(default = "unlimited")]
    #[schemars(range(min = -1, max = 2_147_483_647))]
    connection_limit: i32,
    /// The roles that it is a member of. If this is left out, memberships are left alone.
    #[schemars(extend("x-unordered" = true))]
    member_of: Option<Vec<Name>>,
}

fn yes() -> bool {
    true
}

pub fn unlimited() -> i32 {
    -1
}

impl Role {
    fn logs_in(&self) -> bool {
        self.login.unwrap_or(self.password.is_some())
    }

    fn options(&self, old: Option<&Self>) -> String {
        let mut options = format!("CONNECTION LIMIT {}", self.connection_limit);
        let flags = [
            ("LOGIN", self.logs_in(), true),
            ("INHERIT", self.inherit, true),
            // Only a role that has one of these may so much as mention it.
            ("SUPERUSER", self.superuser, old.is_some_and(|old| old.superuser)),
            ("CREATEDB", self.create_database, old.is_some_and(|old| old.create_database)),
            ("CREATEROLE", self.create_role, old.is_some_and(|old| old.create_role)),
            ("REPLICATION", self.replication, old.is_some_and(|old| old.replication)),
        ];
        for (keyword, wanted, _) in flags.into_iter().filter(|&(_, wanted, may_have)| wanted || may_have) {
            options += &format!(" {}{keyword}", if wanted { "" } else { "NO" });
        }
        match &self.password {
            Some(password) => {
                options += &format!(" PASSWORD {}", literal(&scram_sha_256(password.expose().as_bytes())))
            }
            None if old.is_some_and(|old| old.password.is_some()) => options += " PASSWORD NULL",
            None => {}
        }
        options
    }

    fn groups(&self) -> BTreeSet<&Name> {
        self.member_of.iter().flatten().collect()
    }

    fn joining(&self) -> String {
        self.groups().iter().map(|group| format!("; GRANT {group} TO {}", self.name)).collect()
    }
}

impl Named for Role {
    fn name(&self) -> &Name {
        &self.name
    }

    fn query(&self) -> String {
        format!(
            "SELECT oid::bigint, rolcanlogin AS login, rolsuper AS superuser, rolcreatedb AS create_database, \
             rolcreaterole AS create_role, rolreplication AS replication, rolinherit AS inherit, \
             rolconnlimit AS connection_limit, \
             ARRAY(SELECT DISTINCT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = pg_roles.oid ORDER BY 1) AS member_of \
             FROM pg_roles WHERE rolname = {}",
            self.name.literal()
        )
    }

    fn creation(&self) -> String {
        format!("CREATE ROLE {} {}{}", self.name, self.options(None), self.joining())
    }

    fn alteration(&self, old: &Self) -> String {
        let (name, (before, now)) = (&self.name, (old.groups(), self.groups()));
        let leaving: String =
            before.difference(&now).map(|group| format!("; REVOKE {group} FROM {name}")).collect();
        format!("ALTER ROLE {name} {}{leaving}{}", self.options(Some(old)), self.joining())
    }

    fn observe(&self, row: &mut Object) {
        if row["login"] == self.logs_in() {
            row.shift_remove("login");
        }
        if self.member_of.is_none() || row["member_of"] == json!(self.groups()) {
            row.shift_remove("member_of");
        }
    }
}

named_resource!(Role);
