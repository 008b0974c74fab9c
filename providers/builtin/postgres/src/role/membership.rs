//! Which roles a role is a member of.
//!
//! Since PostgreSQL 16 a role can hold one membership from several grantors, and each of those grants says
//! for itself whether it is inherited.

use std::collections::BTreeSet;

use sinter_sdk::FailureKind;
use sinter_sdk::prelude::*;

use super::Role;
use crate::session::Session;
use crate::sql::{Name, clause};

const GRANTS_HAVE_OPTIONS_SINCE: u32 = 16;

#[derive(Deserialize)]
pub struct Membership {
    group: Name,
    /// Both are `None` before 16.
    grantor: Option<Name>,
    inherited: Option<bool>,
}

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Memberships(Vec<Membership>);

impl Memberships {
    /// What follows `FROM`, for those of the row of `pg_roles`.
    pub fn rows(major: u32) -> String {
        let filter = match major {
            // The server itself, as role 10, makes a role the admin of each role that it creates.
            GRANTS_HAVE_OPTIONS_SINCE.. => {
                " AND NOT (grantor = 10 AND admin_option AND NOT inherit_option AND NOT set_option)"
            }
            _ => "",
        };
        format!("pg_auth_members WHERE member = pg_roles.oid{filter}")
    }

    /// Selects those of the row of `pg_roles`.
    pub fn column(major: u32) -> String {
        let options = match major {
            GRANTS_HAVE_OPTIONS_SINCE.. => {
                ", 'grantor', pg_get_userbyid(grantor), 'inherited', inherit_option"
            }
            _ => "",
        };
        format!(
            "ARRAY(SELECT json_build_object('group', pg_get_userbyid(roleid){options}) FROM {}) AS memberships",
            Self::rows(major)
        )
    }

    pub fn groups(&self) -> BTreeSet<&Name> {
        self.0.iter().map(|membership| &membership.group).collect()
    }

    /// The grants that go against the role's `inherit`. With `all`, also of groups that it does not declare.
    fn contrary<'a>(&'a self, role: &'a Role, all: bool) -> impl Iterator<Item = &'a Membership> {
        let is_inherited = |group| self.0.iter().any(|it| it.group == group && it.inherited == Some(true));
        self.0.iter().filter(move |it| match it.inherited {
            Some(true) => !role.inherit,
            Some(false) => {
                role.inherit && (all || role.groups().contains(&it.group)) && !is_inherited(it.group.clone())
            }
            None => false,
        })
    }

    pub fn agree_on_inherit(&self, role: &Role) -> bool {
        self.contrary(role, false).next().is_none()
    }

    pub fn changes(&self, role: &Role, old: Option<&Role>) -> Vec<String> {
        let (name, wanted) = (&role.name, role.groups());
        let by = |it: &Membership| clause("GRANTED BY", it.grantor.as_ref());
        // One that was added outside waits for a repair, or for a new list.
        let is_new_list = old.is_none_or(|old| old.member_of.is_none() || old.groups() != wanted);
        let leaves =
            |it: &&Membership| role.member_of.is_some() && is_new_list && !wanted.contains(&it.group);

        let leaving =
            self.0.iter().filter(leaves).map(|it| format!("REVOKE {} FROM {name}{}", it.group, by(it)));
        let joining = (&wanted - &self.groups()).into_iter().map(|group| format!("GRANT {group} TO {name}"));
        let turning = self
            .contrary(role, old.is_some_and(|old| !old.inherit))
            .filter(|it| !leaves(it))
            .map(|it| format!("GRANT {} TO {name} WITH INHERIT {}{}", it.group, role.inherit, by(it)));
        leaving.chain(joining).chain(turning).collect()
    }
}

/// Makes the admin a member of each of `owners`, as it must be to make, change or drop what they own.
///
/// It stays one. A database can be neither made nor dropped in a transaction, so a membership could not be
/// borrowed unseen, and a check for drift, which may not write, needs it to get into a private database.
pub fn act_as<'a>(session: &mut Session, owners: impl IntoIterator<Item = &'a Name>) -> Result<()> {
    let (may_set, options) = match session.major {
        GRANTS_HAVE_OPTIONS_SINCE.. => ("SET", " WITH INHERIT TRUE, SET TRUE"),
        _ => ("MEMBER", ""),
    };
    for owner in owners {
        let is_outside = format!(
            "EXISTS (SELECT FROM pg_roles WHERE rolname = {} \
             AND NOT (pg_has_role(oid, 'USAGE') AND pg_has_role(oid, '{may_set}')))",
            owner.literal()
        );
        if session.holds(&is_outside)?
            && let Err(failure) = session.execute(&format!("GRANT {owner} TO CURRENT_USER{options}"))
            // Another call may have been first, or less may do. If not, the statement that needs it says so.
            && failure.kind() != FailureKind::Permanent
        {
            return Err(failure);
        }
    }
    Ok(())
}
