//! The life of an object that has a name in a catalog.
//!
//! A create first records that the name is free, and makes the object in its next call. So whatever a repeated
//! call finds under the name is its own work. From then on the object is known by its oid: one that somebody
//! else makes under the same name is never changed or dropped.

use std::time::Duration;

use serde::de::DeserializeOwned;
use sinter_sdk::prelude::*;

use crate::config::Config;
use crate::database;
use crate::role::act_as;
use crate::session::Session;
use crate::sql::{Name, literal};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Attributes {
    /// The property `name`.
    #[schemars(extend("x-echo" = "/name"))]
    pub name: Name,
    /// Its number in the server's catalog.
    #[schemars(extend("x-stable" = true))]
    pub oid: u64,
}

pub trait Named: Resource<Config = Config, Attributes = Attributes> {
    /// The first major version to which `pg_upgrade` carries the oids of this kind, if any.
    const KEEPS_OID_SINCE: Option<u32>;

    /// What the catalogs say of it.
    type Row: DeserializeOwned;

    fn name(&self) -> &Name;

    /// The database that holds it. Roles and databases are in none.
    fn database(&self) -> Option<&Name> {
        None
    }

    fn owner(&self) -> Option<&Name> {
        None
    }

    /// Selects its `oid` as a `bigint`, and the fields of a [`Row`](Self::Row).
    fn query(&self, major: u32) -> String;

    /// Whether a `DROP` that failed has left it as it was.
    fn is_whole(_row: &Self::Row) -> bool {
        true
    }

    /// False if no update could give `row` these properties.
    fn can_describe(&self, _row: &Self::Row) -> bool {
        true
    }

    /// Fails if the object of `state`, which is not under its name, may be there under another.
    fn confirm_gone(_state: &State<Self>, _config: &Config) -> Result<()> {
        Ok(())
    }

    /// Makes it with all its properties, or not at all.
    fn make(&self, session: &mut Session, config: &Config) -> Result<()>;

    /// Statements for what cannot be read back.
    fn blind_changes(
        &self,
        _old: Option<&Self>,
        _session: &Session,
        _config: &Config,
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Of what cannot be read back, the properties that an object which is imported is not known to have.
    fn unproven(&self, _session: &mut Session) -> Result<Vec<&'static str>> {
        Ok(Vec::new())
    }

    /// The statements that `row` still needs.
    fn changes(&self, old: Option<&Self>, row: &Self::Row) -> Vec<String>;

    /// The real value of each property that may differ, but for what the template leaves to the server.
    fn observe(&self, row: Self::Row) -> Vec<(&'static str, Json)>;
}

/// Where an oid was seen. States from 0.1.0 have none.
#[derive(Serialize, Deserialize)]
struct Origin {
    major: u32,
    /// The oid of the database that holds the object.
    database: Option<u64>,
    /// It was imported by a template that it could not be brought to, and has not been updated since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    misdescribed: bool,
}

pub struct Found<R: Named> {
    state: State<R>,
    origin: Origin,
    pub row: R::Row,
}

impl<R: Named> Found<R> {
    /// Whether this is the object of `known`. Where an upgrade has renumbered it, its name and place must do.
    fn is(&self, known: &State<R>) -> Result<bool> {
        let now = &self.origin;
        let keeps = |since: Option<u32>| since.is_some_and(|since| now.major >= since);
        let renumbered = known.private::<Option<Origin>>()?.is_some_and(|then| {
            then.major < now.major
                && !keeps(R::KEEPS_OID_SINCE)
                && (then.database == now.database || !keeps(database::Database::KEEPS_OID_SINCE))
        });
        Ok(renumbered || self.state.attributes.oid == known.attributes.oid)
    }
}

fn title<R: Named>(object: &R) -> String {
    let place = object.database().map(|database| format!(" in database {database}")).unwrap_or_default();
    format!("{} {}{place}", R::NAME.to_lowercase(), object.name())
}

fn id<R: Named>(object: &R) -> String {
    let name = object.name();
    object.database().map_or(name.as_str().to_owned(), |database| format!("{database}.{name}"))
}

fn find<R: Named>(object: &R, session: &mut Session) -> Result<Option<Found<R>>> {
    #[derive(Deserialize)]
    struct Entry<Row> {
        oid: u64,
        home: u64,
        row: Row,
    }
    let query = format!(
        "SELECT object.oid, home.oid::bigint AS home, to_json(object) AS row \
         FROM ({}) AS object, pg_database AS home WHERE home.datname = current_database()",
        object.query(session.major)
    );
    Ok(session.row(&query)?.map(|Entry { oid, home, row }| {
        let name = object.name();
        let origin =
            Origin { major: session.major, database: object.database().map(|_| home), misdescribed: false };
        let state =
            State::new(id(object), Attributes { name: name.clone(), oid }).with_reference(name.as_str());
        Found { state: state.with_private(&origin), origin, row }
    }))
}

/// `None` if it is gone, or another has its name.
pub fn find_own<R: Named>(object: &R, session: &mut Session, state: &State<R>) -> Result<Option<Found<R>>> {
    match find(object, session)? {
        Some(found) if found.is(state)? => Ok(Some(found)),
        _ => Ok(None),
    }
}

fn home<R: Named>(state: &State<R>) -> Result<Option<u64>> {
    Ok(state.private::<Option<Origin>>()?.and_then(|origin| origin.database))
}

/// An object is imported in order to keep it, so a slip in its description must not replace it.
pub fn is_misdescribed<R: Named>(state: &State<R>) -> Result<bool> {
    Ok(state.private::<Option<Origin>>()?.is_some_and(|origin| origin.misdescribed))
}

fn taken<R: Named>(object: &R) -> Failure {
    Failure::permanent(format!(
        "{} already exists, and is not known as this resource's: to manage it, use `sinter import`",
        title(object)
    ))
}

fn vanished<R: Named>(object: &R) -> Failure {
    Failure::permanent(format!("{} was dropped while it was being changed", title(object)))
}

/// Runs `opening`, and brings the object to its properties in the same transaction.
pub fn settle<R: Named>(
    object: &R,
    old: Option<&R>,
    opening: Option<String>,
    session: &mut Session,
    config: &Config,
) -> Result<()> {
    let opening: Vec<_> = opening.into_iter().chain(object.blind_changes(old, session, config)?).collect();
    session.converge(&opening, |session| {
        Ok(object.changes(old, &find(object, session)?.ok_or_else(|| vanished(object))?.row))
    })
}

/// The state of an object that has just been written.
fn finish<R: Named>(object: &R, session: &mut Session) -> Outcome<R> {
    let found = find(object, session).map_err(|failure| Failure::interrupted(failure.to_string()))?;
    Ok(found.ok_or_else(|| vanished(object))?.state.done())
}

pub fn begin_create<R: Named>(object: &R, call: &Call<R>) -> Outcome<R> {
    match find(object, &mut Session::open(&call.config, object.database())?)? {
        Some(_) => Err(taken(object)),
        None => Ok(Pending::new(None).retry_after(Duration::ZERO).into()),
    }
}

pub fn create<R: Named>(object: &R, call: &Call<R>) -> Outcome<R> {
    if call.abandoned && !call.uncertain {
        return Err(Failure::permanent("called off before anything was made"));
    }
    let look = || {
        let mut session = Session::open(&call.config, object.database())?;
        // The session of a lost call may still be running its statement, and holds this lock until it ends.
        session.execute(&format!("SELECT pg_advisory_lock(hashtextextended({}, 0))", literal(&call.key)))?;
        Ok((find(object, &mut session)?, session))
    };
    let (found, mut session) = look().map_err(|failure: Failure| failure.in_doubt(call.uncertain))?;
    match found {
        Some(found) if call.uncertain => return Ok(found.state.done()),
        Some(_) => return Err(taken(object)),
        None => act_as(&mut session, object.owner())?,
    }
    object.make(&mut session, &call.config)?;
    finish(object, &mut session)
}

pub fn update<R: Named>(object: &R, call: &Call<R>, old: Existing<R>) -> Outcome<R> {
    let gone = || Failure::needs_replacement(format!("{} is gone", title(object)));
    let mut session = Session::open_if_exists(&call.config, object.database())?.ok_or_else(gone)?;
    let (before, state) = (&old.properties, &old.state);
    // A lost call may have renamed it already.
    let must_rename = before.name() != object.name() && find_own(before, &mut session, state)?.is_some();
    if !must_rename && find_own(object, &mut session, state)?.is_none() {
        return R::confirm_gone(state, &call.config).and(Err(gone()));
    }
    let renaming = must_rename
        .then(|| format!("ALTER {} {} RENAME TO {}", R::NAME.to_uppercase(), before.name(), object.name()));
    act_as(&mut session, before.owner().into_iter().chain(object.owner()))?;
    settle(object, Some(before), renaming, &mut session, &call.config)?;
    finish(object, &mut session)
}

pub fn delete<R: Named>(object: &R, call: &Call<R>, state: &State<R>) -> Outcome<R> {
    let mut session = Session::open_if_exists(&call.config, object.database())?;
    if session.is_none() {
        let Some(home) = home(state)? else {
            return confirm_nowhere(object, &call.config, state).map(|()| Progress::Deleted);
        };
        if let Some(renamed) = database::name_of(&call.config, Some(home))? {
            session = Session::open_if_exists(&call.config, Some(&renamed))?;
        }
    }
    if let Some(mut session) = session
        && find_own(object, &mut session, state)?.is_some()
    {
        act_as(&mut session, object.owner())?;
        session.execute_bare(&format!("DROP {} IF EXISTS {}", R::NAME.to_uppercase(), object.name()))?;
    } else {
        R::confirm_gone(state, &call.config)?;
    }
    Ok(Progress::Deleted)
}

/// Fails if an object whose database is not known by its oid may have gone with that to another name. What is
/// found there is not dropped, since a copy of a database has objects with the same oids.
fn confirm_nowhere<R: Named>(object: &R, config: &Config, state: &State<R>) -> Result<()> {
    let holds = |session: &mut Session| Ok(find_own(object, session, state)?.is_some());
    let Some(found) = database::search(config, holds)? else { return Ok(()) };
    Err(Failure::permanent(format!(
        "{} seems to be in {found} now, where it is left as it is. Drop it there and run this again, or if that is \
         a copy, drop the record with `sinter resolve --forget`",
        title(object)
    )))
}

pub fn read<R: Named>(config: &Config, lookup: Lookup<R>) -> Result<Option<Observed<R>>> {
    let object = lookup.properties()?;
    if lookup.state.is_none() && lookup.id != id(&object) && lookup.id != object.name().as_str() {
        return Err(Failure::permanent(format!(
            "the template declares {}, so that is the id",
            title(&object)
        )));
    }
    let Some(mut session) = Session::open_if_exists(config, object.database())? else {
        let home = lookup.state.as_ref().map(home).transpose()?.flatten();
        return database::confirm_not_renamed(config, object.database(), home).map(|()| None);
    };
    let Some(found) = find(&object, &mut session)? else { return Ok(None) };
    let (unproven, misdescribed) = match &lookup.state {
        Some(known) if !found.is(known)? => return Ok(None),
        Some(known) => (Vec::new(), is_misdescribed(known)?),
        None => (object.unproven(&mut session)?, !object.can_describe(&found.row)),
    };
    let state = found.state.with_private(&Origin { misdescribed, ..found.origin });
    let absent = unproven.into_iter().map(|name| (name, Json::Null));
    let properties = object.observe(found.row).into_iter().chain(absent);
    Ok(Some(properties.fold(Observed::new(state), |observed, (name, value)| observed.found(name, value))))
}

/// As [`Plan::propose`], but what has outlived a failed delete is kept when it is wanted again. To replace it
/// would lose the data that the server's refusal saved, or be refused in the same way for ever.
pub fn propose<R: Named>(
    config: &Config,
    plan: &Plan<R>,
    immutable: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<Proposal> {
    let proposal = plan.propose(immutable);
    if let Some(old) = &plan.old
        && old.unfinished == Some(Verb::Delete)
        && proposal.because.is_empty()
        && let Some(mut session) = Session::open_if_exists(config, old.properties.database())?
        && find_own(&old.properties, &mut session, &old.state)?.is_some_and(|found| R::is_whole(&found.row))
    {
        return Ok(Proposal::new(Change::Update));
    }
    Ok(proposal)
}

/// The plan for what a database holds, which stays the same object when that is renamed.
pub fn plan_in_database<R: Named>(context: &Context<R>, plan: &Plan<R>) -> Result<Proposal> {
    plan.known()?;
    let renamed = match &plan.old {
        Some(old) => {
            database::was_renamed(&context.config, plan, old.properties.database(), home(&old.state)?)?
        }
        None => false,
    };
    propose(&context.config, plan, ["/name"].into_iter().chain((!renamed).then_some("/database")))
}

/// The statement that gives an object to its declared owner, or back to whoever made it.
pub fn owner_change<R: Named>(object: &R, old: Option<&R>, found: &Ownership) -> Option<String> {
    let owner = match object.owner() {
        Some(owner) if *owner != found.owner => owner.to_string(),
        None if old.and_then(R::owner).is_some() && !found.is_mine => "CURRENT_USER".into(),
        _ => return None,
    };
    Some(format!("ALTER {} {} OWNER TO {owner}", R::NAME.to_uppercase(), object.name()))
}

#[derive(Deserialize)]
pub struct Ownership {
    pub owner: Name,
    is_mine: bool,
}

impl Ownership {
    /// Selects it, from the column that has the owner's oid.
    pub fn column(oid: &str) -> String {
        let owner = format!("pg_get_userbyid({oid})");
        format!("json_build_object('owner', {owner}, 'is_mine', {owner} = current_user) AS ownership")
    }
}

/// The traits of a [`Named`] type. Its Rust name is its keyword in SQL.
macro_rules! named_resource {
    ($type:ident) => {
        impl Resource for $type {
            const NAME: &str = stringify!($type);
            const REPEATABLE_CREATE: bool = true;
            type Config = crate::config::Config;
            type Attributes = crate::named::Attributes;

            fn create(self, call: &Call<Self>) -> Outcome<Self> {
                crate::named::begin_create(&self, call)
            }

            fn check(self, call: &Call<Self>, _: Check<Self>) -> Outcome<Self> {
                crate::named::create(&self, call)
            }

            fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
                crate::named::update(&self, call, old)
            }

            fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
                crate::named::delete(&self, call, &state)
            }
        }

        impl Reading for $type {
            fn read(context: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
                crate::named::read(&context.config, lookup)
            }
        }
    };
}
pub(crate) use named_resource;
