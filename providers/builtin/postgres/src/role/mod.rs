mod membership;
mod settings;
mod verifier;

use std::collections::BTreeSet;

use postgres_protocol::password::scram_sha_256;
use sinter_sdk::prelude::*;

pub use self::membership::{Memberships, act_as};
use self::settings::Settings;
use crate::config::Config;
use crate::named::{self, Named, named_resource};
use crate::session::Session;
use crate::sql::{Name, literal};

/// A role. Its reference is its name.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-plan" = "on-change"))]
pub struct Role {
    /// Any text: it is quoted.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    name: Name,
    /// The server gets only its SCRAM verifier, unless the config has `plain_passwords`.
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
    /// It is exempt from row-level security. By default it is not.
    // A default in the schema would be a change to every role that was stored without one.
    bypass_rls: Option<bool>,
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
    /// When its password expires, such as `2030-01-31` or `2030-01-31T12:00:00+01:00`, or `infinity`. Without
    /// an offset it is UTC.
    #[schemars(regex(pattern = r"^([0-9]{4}-[0-9]{2}-[0-9]{2}.*|-?infinity)$"))]
    valid_until: Option<String>,
    /// The parameters that its sessions start with, such as `statement_timeout`, written as in
    /// `postgresql.conf`. If this is given, any other is drift.
    settings: Option<Settings>,
}

fn yes() -> bool {
    true
}

pub fn unlimited() -> i32 {
    -1
}

#[derive(Deserialize)]
pub struct Row {
    login: bool,
    superuser: bool,
    create_database: bool,
    create_role: bool,
    replication: bool,
    bypass_rls: bool,
    inherit: bool,
    connection_limit: i32,
    valid_until: String,
    expires_as_declared: bool,
    settings: settings::Stored,
    memberships: Memberships,
}

impl Role {
    fn logs_in(&self) -> bool {
        self.login.unwrap_or(self.password.is_some())
    }

    fn bypasses_rls(&self) -> bool {
        self.bypass_rls.unwrap_or_default()
    }

    fn expiry(&self) -> String {
        literal(self.valid_until.as_deref().unwrap_or("infinity"))
    }

    fn groups(&self) -> BTreeSet<&Name> {
        self.member_of.iter().flatten().collect()
    }

    /// Clauses of `ALTER ROLE`, only for what differs: an admin may not so much as mention a power that it
    /// lacks. A power that was added outside waits for a repair, which puts it into `old`.
    fn options(&self, old: Option<&Self>, row: &Row) -> Vec<String> {
        let had = |property: fn(&Self) -> bool| old.is_some_and(property);
        let flags = [
            ("LOGIN", self.logs_in(), row.login, true),
            ("INHERIT", self.inherit, row.inherit, true),
            ("SUPERUSER", self.superuser, row.superuser, had(|old| old.superuser)),
            ("CREATEDB", self.create_database, row.create_database, had(|old| old.create_database)),
            ("CREATEROLE", self.create_role, row.create_role, had(|old| old.create_role)),
            ("REPLICATION", self.replication, row.replication, had(|old| old.replication)),
            ("BYPASSRLS", self.bypasses_rls(), row.bypass_rls, had(Self::bypasses_rls)),
        ];
        let mut options: Vec<_> = flags
            .into_iter()
            .filter(|&(_, wanted, actual, may_take)| wanted != actual && (wanted || may_take))
            .map(|(keyword, wanted, ..)| format!("{}{keyword}", if wanted { "" } else { "NO" }))
            .collect();
        if row.connection_limit != self.connection_limit {
            options.push(format!("CONNECTION LIMIT {}", self.connection_limit));
        }
        if !row.expires_as_declared && (self.valid_until.is_some() || had(|old| old.valid_until.is_some())) {
            options.push(format!("VALID UNTIL {}", self.expiry()));
        }
        options
    }

    /// The clause that sets the password, or takes it away.
    fn password(&self, old: Option<&Self>, session: &Session, config: &Config) -> Result<Option<String>> {
        let text = match self.password.as_ref().map(Secret::expose) {
            None => return Ok(old.and_then(|old| old.password.as_ref()).map(|_| "PASSWORD NULL".into())),
            Some(password) if !config.plain_passwords => scram_sha_256(password.as_bytes()),
            Some(password) if session.is_verified() => password.clone(),
            Some(_) => {
                let message =
                    "`plain_passwords` sends a password only to a server that `sslrootcert` verifies";
                return Err(Failure::permanent(message).at("/password"));
            }
        };
        Ok(Some(format!("PASSWORD {}", literal(&text))))
    }
}

impl Named for Role {
    const KEEPS_OID_SINCE: Option<u32> = Some(0);
    type Row = Row;

    fn name(&self) -> &Name {
        &self.name
    }

    fn query(&self, major: u32) -> String {
        format!(
            "SELECT oid::bigint, rolcanlogin AS login, rolsuper AS superuser, rolcreatedb AS create_database, \
             rolcreaterole AS create_role, rolreplication AS replication, rolbypassrls AS bypass_rls, \
             rolinherit AS inherit, rolconnlimit AS connection_limit, rolconfig AS settings, \
             expiry AS valid_until, expiry = {}::timestamptz AS expires_as_declared, {} \
             FROM pg_roles, coalesce(rolvaliduntil, 'infinity') AS expiry WHERE rolname = {}",
            self.expiry(),
            Memberships::column(major),
            self.name.literal()
        )
    }

    fn make(&self, session: &mut Session, config: &Config) -> Result<()> {
        named::settle(self, None, Some(format!("CREATE ROLE {}", self.name)), session, config)
    }

    fn blind_changes(&self, old: Option<&Self>, session: &Session, config: &Config) -> Result<Vec<String>> {
        let password = self.password(old, session, config)?;
        Ok(password.iter().map(|clause| format!("ALTER ROLE {} {clause}", self.name)).collect())
    }

    fn unproven(&self, session: &mut Session) -> Result<Vec<&'static str>> {
        match &self.password {
            Some(password) if !verifier::accepts(session, &self.name, password.expose())? => {
                Ok(vec!["password"])
            }
            _ => Ok(Vec::new()),
        }
    }

    fn changes(&self, old: Option<&Self>, row: &Row) -> Vec<String> {
        let settings =
            row.settings.changes(old.and_then(|old| old.settings.as_ref()), self.settings.as_ref());
        let clauses = self.options(old, row).into_iter().chain(settings);
        let altering = clauses.map(|clause| format!("ALTER ROLE {} {clause}", self.name));
        altering.chain(row.memberships.changes(self, old)).collect()
    }

    fn observe(&self, row: Row) -> Vec<(&'static str, Json)> {
        let inherit = if row.memberships.agree_on_inherit(self) { row.inherit } else { !self.inherit };
        let groups = row.memberships.groups();
        let differing = [
            (row.login != self.logs_in()).then(|| ("login", json!(row.login))),
            (row.bypass_rls != self.bypasses_rls()).then(|| ("bypass_rls", json!(row.bypass_rls))),
            (self.member_of.is_some() && groups != self.groups()).then(|| ("member_of", json!(groups))),
            (self.valid_until.is_some() && !row.expires_as_declared)
                .then(|| ("valid_until", json!(row.valid_until))),
            self.settings.as_ref().map(|declared| ("settings", json!(row.settings.observe(declared)))),
        ];
        let mut found = vec![
            ("superuser", json!(row.superuser)),
            ("create_database", json!(row.create_database)),
            ("create_role", json!(row.create_role)),
            ("replication", json!(row.replication)),
            ("inherit", json!(inherit)),
            ("connection_limit", json!(row.connection_limit)),
        ];
        found.extend(differing.into_iter().flatten());
        found
    }
}

named_resource!(Role);

impl Planning for Role {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        if let (Some(new), Some(Existing { properties: old, unfinished: None, .. })) =
            (plan.known()?, &plan.old)
            && plan.changed() == ["/member_of"]
            && old.member_of.is_some()
            && new.member_of.is_some()
            && old.groups() == new.groups()
        {
            return Ok(plan.keep());
        }
        named::propose(&context.config, &plan, ["/name"])
    }
}
