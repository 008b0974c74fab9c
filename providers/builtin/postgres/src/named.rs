//! The life of an object that has a name in a catalog.
//!
//! A create first records that the name is free, and makes the object in its next call. So whatever a repeated
//! call finds under the name is its own work. From then on the object is known by its oid: one that somebody
//! else makes under the same name is never changed or dropped.

use std::time::Duration;

use sinter_sdk::prelude::*;

use crate::config::Config;
use crate::connection::Connection;
use crate::sql::Name;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Attributes {
    /// The property `name`.
    #[schemars(extend("x-echo" = "/name"))]
    name: Name,
    /// Its number in the server's catalog.
    #[schemars(extend("x-stable" = true))]
    oid: u64,
}

pub trait Named: Resource<Config = Config, Attributes = Attributes> {
    fn name(&self) -> &Name;

    /// The database that holds it. Roles and databases are in none.
    fn database(&self) -> Option<&Name> {
        None
    }

    /// Selects its `oid` as a `bigint`, and a column for each property that can drift.
    fn query(&self) -> String;

    fn creation(&self) -> String;

    /// Brings it from `old`, or from anything in between, to these properties.
    fn alteration(&self, old: &Self) -> String;

    /// Turns a row of [`query`](Self::query) into properties: without what the template leaves to the server.
    fn observe(&self, row: &mut Object);
}

fn title<R: Named>(object: &R) -> String {
    let place = object.database().map(|database| format!(" in database {database}")).unwrap_or_default();
    format!("{} {}{place}", R::NAME.to_lowercase(), object.name())
}

fn find<R: Named>(object: &R, connection: &mut Connection) -> Result<Option<(State<R>, Object)>> {
    Ok(connection.row(&object.query())?.map(|mut row| {
        let name = object.name();
        let oid = row.shift_remove("oid").and_then(|oid| oid.as_u64()).unwrap_or_default();
        let id = object.database().map_or(name.as_str().to_owned(), |database| format!("{database}.{name}"));
        (State::new(id, Attributes { name: name.clone(), oid }).with_reference(name.as_str()), row)
    }))
}

/// A connection to where the object is, unless it is gone or another has its name.
fn reach<R: Named>(object: &R, config: &Config, state: &State<R>) -> Result<Option<Connection>> {
    let Some(mut connection) = Connection::open_if_exists(config, object.database())? else {
        return Ok(None);
    };
    let is_ours =
        find(object, &mut connection)?.is_some_and(|(found, _)| found.attributes.oid == state.attributes.oid);
    Ok(is_ours.then_some(connection))
}

fn taken<R: Named>(object: &R) -> Failure {
    Failure::permanent(format!(
        "{} already exists: drop it, or take it over with `sinter import`",
        title(object)
    ))
}

pub fn begin_create<R: Named>(object: &R, call: &Call<R>) -> Outcome<R> {
    match find(object, &mut Connection::open(&call.config, object.database())?)? {
        Some(_) => Err(taken(object)),
        None => Ok(Pending::new(None).retry_after(Duration::ZERO).into()),
    }
}

pub fn create<R: Named>(object: &R, call: &Call<R>) -> Outcome<R> {
    if call.abandoned && !call.uncertain {
        return Err(Failure::permanent("called off before anything was made"));
    }
    let look = || {
        let mut connection = Connection::open(&call.config, object.database())?;
        // The session of a lost call may still be running its statement, and holds this lock until it ends.
        connection.execute(&format!(
            "SELECT pg_advisory_lock(hashtextextended({}, 0))",
            crate::sql::literal(&call.key)
        ))?;
        Ok((find(object, &mut connection)?, connection))
    };
    let (found, mut connection) = look().map_err(|failure: Failure| failure.in_doubt(call.uncertain))?;
    match found {
        Some((state, _)) if call.uncertain => return Ok(state.done()),
        Some(_) => return Err(taken(object)),
        None => connection.execute(&object.creation())?,
    }
    match find(object, &mut connection) {
        Ok(Some((state, _))) => Ok(state.done()),
        Ok(None) => Err(Failure::permanent(format!("{} was dropped as soon as it was made", title(object)))),
        Err(failure) => Err(Failure::interrupted(failure.to_string())),
    }
}

pub fn update<R: Named>(object: &R, call: &Call<R>, old: Existing<R>) -> Outcome<R> {
    let gone = || Failure::needs_replacement(format!("{} is gone", title(object)));
    reach(object, &call.config, &old.state)?
        .ok_or_else(gone)?
        .execute(&object.alteration(&old.properties))?;
    Ok(old.state.done())
}

pub fn delete<R: Named>(object: &R, call: &Call<R>, state: &State<R>) -> Outcome<R> {
    if let Some(mut connection) = reach(object, &call.config, state)? {
        connection.execute(&format!("DROP {} IF EXISTS {}", R::NAME.to_uppercase(), object.name()))?;
    }
    Ok(Progress::Deleted)
}

pub fn read<R: Named>(config: &Config, lookup: Lookup<R>) -> Result<Option<Observed<R>>> {
    let object = lookup.properties()?;
    let Some(mut connection) = Connection::open_if_exists(config, object.database())? else {
        return Ok(None);
    };
    let Some((state, mut row)) = find(&object, &mut connection)? else { return Ok(None) };
    match lookup.state {
        Some(known) if known.attributes.oid != state.attributes.oid => return Ok(None),
        None if lookup.id != state.id && lookup.id != object.name().as_str() => {
            return Err(Failure::permanent(format!(
                "the template declares {}, so that is the id",
                title(&object)
            )));
        }
        _ => {}
    }
    object.observe(&mut row);
    Ok(Some(
        row.into_iter().fold(Observed::new(state), |observed, (name, value)| observed.found(&name, value)),
    ))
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
