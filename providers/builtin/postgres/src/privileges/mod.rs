//! The life of one role's privileges on one target.
//!
//! A create or update first records what the role has from elsewhere, and writes in its next call: a repeated
//! call could no longer tell that from its own work.

mod defaults;
mod grant;
mod grant_on_all;
mod record;
mod target;
mod words;

use std::time::Duration;

use sinter_sdk::log;
use sinter_sdk::prelude::*;

pub use self::defaults::DefaultPrivileges;
pub use self::grant::Grant;
pub use self::grant_on_all::GrantOnAll;
use self::record::Record;
use self::target::{Access, Entry, Scope, Target};
use self::words::{Privileges, Words};
use crate::config::Config;
use crate::database;
use crate::role::act_as;
use crate::session::Session;
use crate::sql::Name;

/// The properties that say whose privileges these are, and on what. `database` is one more.
const SUBJECT: [&str; 5] = ["/role", "/schema", "/table", "/objects", "/owner"];
/// `ALL` did not always include these, so it stands for them only where they were granted.
const LATER_IN_ALL: [&str; 2] = ["MAINTAIN", "USAGE"];

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Others {
    Ignore,
    Revoke,
}

/// What a resource of any of these types asks for.
struct Declaration {
    role: Name,
    target: Target,
    words: Words,
    others: Option<Others>,
}

trait Declares: Resource<Config = Config, Attributes = Empty> {
    fn declaration(&self) -> Result<Declaration>;
}

/// The role and the access lists as they are now.
struct Survey {
    everyone: bool,
    database: u64,
    lists: Vec<Access>,
}

impl Declaration {
    fn new(role: &Name, target: Target, words: &[String], others: Option<Others>) -> Result<Self> {
        let words = Words::parse(words, target.known())?;
        Ok(Self { role: role.clone(), target, words, others })
    }

    fn may_be_everyone(&self) -> bool {
        self.role.as_str().eq_ignore_ascii_case("public")
    }

    /// Whether the two may be about one role and one target, however those are spelt.
    fn may_be(&self, other: &Self) -> bool {
        (self.role == other.role || self.may_be_everyone() && other.may_be_everyone())
            && self.target.is(&other.target)
    }

    fn revokes_others(&self) -> bool {
        self.others.map_or(self.words.is_empty(), |others| others == Others::Revoke)
    }

    fn state<R: Declares>(&self, record: &Record) -> State<R> {
        State::new(format!("{} TO {}", self.target.title(), self.role), Empty {}).with_private(record)
    }

    /// `None` if the role or the target is gone.
    ///
    /// Only `public` is reserved. Another spelling means everyone unless a role has that very name, and keeps
    /// the meaning that it has in `record`.
    fn survey(&self, session: &mut Session, record: Option<&Record>) -> Result<Option<Survey>> {
        #[derive(Deserialize)]
        struct Oids {
            role: Option<u64>,
            database: u64,
        }
        let query = format!(
            "SELECT (SELECT oid::bigint FROM pg_roles WHERE rolname = {}) AS role, oid::bigint AS database \
             FROM pg_database WHERE datname = {} AND {}",
            self.role.literal(),
            self.target.database.literal(),
            self.target.existence()
        );
        let Some(Oids { role, database }) = session.row(&query)? else { return Ok(None) };
        let everyone =
            self.may_be_everyone() && record.map_or(role.is_none(), |record| record.everyone.unwrap_or(true));
        let Some(grantee) = everyone.then_some(0).or(role) else { return Ok(None) };
        let mut lists = self.target.access(session, grantee)?;
        // What the role makes in a schema is its own, and nothing there was given to it.
        lists.retain(|access| !(access.is_owner && matches!(self.target.scope, Scope::Every { .. })));
        Ok(Some(Survey { everyone, database, lists }))
    }

    fn missing(&self) -> Failure {
        Failure::permanent(format!("the role {} or {} does not exist", self.role, self.target.title()))
    }

    /// Everything that the words stand for on any of these objects.
    fn wanted(&self, lists: &[Access]) -> Privileges {
        let known = || self.target.known().iter().map(|&word| word.to_owned()).collect();
        self.words.spell_out(&lists.first().map_or_else(known, |access| access.all.clone()))
    }

    /// What the role holds on an object beyond the list, and should not.
    fn surplus(&self, access: &Access, record: &Record) -> Privileges {
        let unlisted = &access.held() - &self.words.spell_out(&access.all);
        match self.others {
            _ if self.revokes_others() => unlisted,
            None if record.had.is_some() && !access.is_owner => &unlisted - &record.had(&self.target, access),
            _ => Privileges::new(),
        }
    }

    fn begin<R: Declares>(&self, config: &Config, old: Option<Record>) -> Outcome<R> {
        let mut session = Session::open(config, self.target.place())?;
        let survey = self.survey(&mut session, old.as_ref())?.ok_or_else(|| self.missing())?;
        let wanted = self.wanted(&survey.lists);
        if let Some(Access { object, all, .. }) = survey.lists.first()
            && let Some(word) = wanted.iter().find(|word| !all.contains(words::split(word).0))
        {
            let message = format!("{object} has no privilege {word} in PostgreSQL {}", session.major);
            return Err(Failure::permanent(message).at("/privileges"));
        }
        let mut record = old.unwrap_or_default();
        record.note(&self.target, &survey.lists, |record, access| {
            let (held, had) = (access.held(), record.had(&self.target, access));
            let foreign = &held - &record.given;
            if record.had.is_none() { foreign } else { &(&held & &had) | &(&foreign & &wanted) }
        });
        // An owner cannot be dropped while its default privileges differ from the server's own.
        if self.revokes_others() && matches!(self.target.scope, Scope::Future { schema: None, .. }) {
            record.taken.extend(
                survey.lists.iter().flat_map(|access| &(&access.held() & &access.built_in) - &wanted),
            );
        }
        record.given.extend(wanted);
        (record.everyone, record.database) = (Some(survey.everyone), Some(survey.database));
        Ok(self.state(&record).pending().retry_after(Duration::ZERO).into())
    }

    /// Brings each object to the list or, without `is_wanted`, takes back what was given. Gives what it saw last.
    fn write(&self, session: &mut Session, record: &Record, is_wanted: bool) -> Result<Vec<Access>> {
        if let Scope::Future { owner, .. } = &self.target.scope {
            act_as(session, [owner])?;
        }
        // Two sessions that change one object's privileges at once make the server fail one of them.
        let lock = "SELECT pg_advisory_xact_lock(hashtextextended('sinter privileges', 0))".into();
        let mut lists = Vec::new();
        session.converge(&[lock], |session| {
            let survey = self.survey(session, Some(record))?.ok_or_else(|| self.missing())?;
            let role = if survey.everyone { "PUBLIC".into() } else { self.role.to_string() };
            lists = survey.lists;
            Ok(lists.iter().flat_map(|access| self.changes(access, record, &role, is_wanted)).collect())
        })?;
        Ok(lists)
    }

    fn changes(&self, access: &Access, record: &Record, role: &str, is_wanted: bool) -> Vec<String> {
        let wanted = if is_wanted { self.words.spell_out(&access.all) } else { record.taken.clone() };
        let withdrawn = &(&record.given - &wanted) - &record.had(&self.target, access);
        // What was added outside waits for a repair, unless the list is to be all that the role has.
        let mut surplus = self.surplus(access, record);
        surplus.retain(|privilege| is_wanted && (self.revokes_others() || record.stray.contains(privilege)));
        let goes = |entry: &&Entry| {
            surplus.contains(&entry.privilege)
                || (withdrawn.contains(&entry.privilege) && entry.other_grantor.is_none())
        };
        let mut statements = self.target.granting(&(&wanted - &access.held()), access, role);
        statements
            .extend(access.entries.iter().filter(goes).map(|it| self.target.revoking(it, access, role)));
        statements
    }

    fn finish<R: Declares>(&self, config: &Config, mut record: Record) -> Outcome<R> {
        let lists = self.write(&mut Session::open(config, self.target.place())?, &record, true)?;
        record
            .note(&self.target, &lists, |record, access| &record.had(&self.target, access) & &access.held());
        (record.given, record.stray) = (self.wanted(&lists), Privileges::new());
        Ok(self.state(&record).done())
    }

    /// Whether the role and the target were there to take anything from.
    fn withdraw(&self, config: &Config, record: &Record) -> Result<bool> {
        let Some(mut session) = Session::open_if_exists(config, self.target.place())? else {
            return Ok(false);
        };
        let exists = self.survey(&mut session, Some(record))?.is_some();
        if exists {
            self.write(&mut session, record, false)?;
        }
        Ok(exists)
    }

    fn delete(mut self, config: &Config, record: &Record) -> Result<()> {
        if self.withdraw(config, record)? {
            return Ok(());
        }
        if record.database.is_none()
            && Session::open_if_exists(config, Some(&self.target.database))?.is_none()
        {
            // The same privileges in another database may well be somebody else's.
            log::warn(format!(
                "nothing was revoked, since there is no database {}. If it was renamed, {} still has its privileges \
                 there",
                self.target.database, self.role
            ));
        } else if let Some(name) = database::name_of(config, record.database)?
            && name != self.target.database
        {
            self.target.database = name;
            self.withdraw(config, record)?;
        }
        Ok(())
    }

    fn read<R: Declares>(&self, config: &Config, state: Option<State<R>>) -> Result<Option<Observed<R>>> {
        let known = state.as_ref().map(Record::of).transpose()?;
        let session = Session::open_if_exists(config, self.target.place())?;
        let found = session.map_or(Ok(None), |mut session| self.survey(&mut session, known.as_ref()))?;
        let Some(Survey { everyone, database, lists }) = found else {
            let home = known.and_then(|record| record.database);
            return database::confirm_not_renamed(config, Some(&self.target.database), home).map(|()| None);
        };
        let mut record = known.unwrap_or_else(|| {
            let (given, everyone, database) = (self.wanted(&lists), Some(everyone), Some(database));
            let mut record = Record { given, everyone, database, ..Record::default() };
            record.note(&self.target, &lists, |record, access| &access.held() - &record.given);
            record
        });
        let expected = |access: &Access| {
            let counts =
                |word: &&String| record.given.contains(*word) || !LATER_IN_ALL.contains(&word.as_str());
            self.words.spell_out(&access.all.iter().filter(counts).cloned().collect())
        };
        let lacking: Privileges =
            lists.iter().flat_map(|access| &expected(access) - &access.held()).collect();
        let surplus: Privileges = lists.iter().flat_map(|access| self.surplus(access, &record)).collect();
        if lacking.is_empty() && surplus.is_empty() {
            return Ok(Some(Observed::new(state.unwrap_or_else(|| self.state(&record)))));
        }
        let wanted = self.wanted(&lists);
        if surplus.is_empty() && lists.iter().all(|access| access.held().is_disjoint(&wanted)) {
            return Ok(None);
        }
        let found = &(&wanted - &lacking) | &surplus;
        record.stray = surplus;
        Ok(Some(Observed::new(self.state(&record)).found("privileges", found)))
    }
}

fn plan<R: Declares>(config: &Config, plan: &Plan<R>) -> Result<Proposal> {
    let new = plan.known()?.map(|properties| properties.declaration()).transpose()?;
    let Some(old) = &plan.old else { return Ok(Proposal::new(Change::Create)) };
    let (before, record) = (old.properties.declaration()?, Record::of(&old.state)?);
    let is_respelt =
        plan.changed() == ["/privileges"] && new.as_ref().is_some_and(|new| new.words == before.words);
    if is_respelt && old.unfinished.is_none() {
        return Ok(plan.keep());
    }
    let renamed = database::was_renamed(config, plan, Some(&before.target.database), record.database)?;
    let proposal = plan.propose(SUBJECT.into_iter().chain((!renamed).then_some("/database")));
    // A delete that came last would take away what the new one had found there and relied on.
    let is_same_subject = proposal.because.is_empty() || new.is_some_and(|new| new.may_be(&before));
    Ok(proposal.delete_first(is_same_subject))
}

/// The traits of a type that [`Declares`] privileges.
macro_rules! privileges_resource {
    ($type:ident) => {
        impl Resource for $type {
            const NAME: &str = stringify!($type);
            const REPEATABLE_CREATE: bool = true;
            type Config = Config;
            type Attributes = Empty;

            fn create(self, call: &Call<Self>) -> Outcome<Self> {
                self.declaration()?.begin(&call.config, None)
            }

            fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
                self.declaration()?.begin(&call.config, Some(Record::of(&old.state)?))
            }

            fn check(self, call: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
                self.declaration()?.finish(&call.config, Record::of(&check.take_state()?)?)
            }

            fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
                self.declaration()?.delete(&call.config, &Record::of(&state)?)?;
                Ok(Progress::Deleted)
            }
        }

        impl Planning for $type {
            fn plan(context: &Context<Self>, change: Plan<Self>) -> Result<Proposal> {
                plan(&context.config, &change)
            }
        }

        impl Reading for $type {
            fn read(context: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
                lookup.properties()?.declaration()?.read(&context.config, lookup.state)
            }
        }
    };
}

privileges_resource!(Grant);
privileges_resource!(GrantOnAll);
privileges_resource!(DefaultPrivileges);
