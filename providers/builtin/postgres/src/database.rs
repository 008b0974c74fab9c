use sinter_sdk::log;
use sinter_sdk::prelude::*;

use crate::blank::{self, Verdict};
use crate::config::Config;
use crate::named::{self, Attributes, Named, Ownership, named_resource};
use crate::role::unlimited;
use crate::session::Session;
use crate::sql::{Name, clause, literal};

/// The `connection_limit` with which the server marks a database that it has begun to drop.
const HALF_DROPPED: i32 = -2;
/// How many databases a [`search`] logs in to.
const MAX_SEARCHED: usize = 50;

/// A database. Deleting it deletes its data. It is neither deleted nor renamed while it has sessions. Its
/// reference is its name.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-cascade" = [{
    "types": ["Schema", "Extension", "Grant", "GrantOnAll", "DefaultPrivileges"],
    "same": {"/database": "/name"},
}]))]
#[schemars(extend("x-plan" = "on-change"))]
pub struct Database {
    /// Any text: it is quoted. A change renames the database.
    #[schemars(extend("x-identity" = true))]
    name: Name,
    /// A role. By default the one that sinter logs in as.
    owner: Option<Name>,
    /// Such as `UTF8`. Another than it has replaces the database.
    encoding: Option<String>,
    /// Such as `C`. Another than it has replaces the database.
    locale: Option<String>,
    /// The database to copy. By default `template1`, or `template0` with an `encoding` or `locale`. Another
    /// than before needs `--replace`, or a new name.
    #[schemars(extend("writeOnly" = true))]
    template: Option<Name>,
    /// The most sessions at once, or -1 for any number.
    #[serde(default = "unlimited")]
    #[schemars(range(min = -1, max = 2_147_483_647))]
    connection_limit: i32,
}

#[derive(Deserialize)]
pub struct Row {
    ownership: Ownership,
    connection_limit: i32,
    encoding: String,
    /// The server's own name for the declared encoding. Empty if it knows none.
    declared_encoding: String,
    /// For sorting, and for classifying characters.
    locales: [String; 2],
}

impl Database {
    /// The properties that are fixed for a database's life and that `row` does not have, with what it has.
    fn fixed_differences(&self, row: &Row) -> Vec<(&'static str, String)> {
        let encoding = self.encoding.as_ref().filter(|_| row.declared_encoding != row.encoding);
        let declared = self.locale.as_deref().filter(|locale| !locale.is_empty()).map(plain_locale);
        let locale = declared.and_then(|wanted| row.locales.iter().find(|it| plain_locale(it) != wanted));
        let encoding = encoding.map(|_| ("encoding", row.encoding.clone()));
        encoding.into_iter().chain(locale.map(|locale| ("locale", locale.clone()))).collect()
    }

    /// Whether it is to be a copy of something else than `old` was. To spell out a default asks for no copy.
    fn has_new_template(&self, old: &Self) -> bool {
        let is_default = |name: &Name| matches!(name.as_str(), "template0" | "template1");
        match (&old.template, &self.template) {
            (_, None) => false,
            (None, Some(new)) => !is_default(new),
            (Some(old), Some(new)) => old != new && !(is_default(old) && is_default(new)),
        }
    }

    /// Whether it could be made once the database of `row` is gone.
    fn judge_as_successor(&self, row: &Row, session: &mut Session) -> Result<Verdict> {
        let is_copy = self.template.as_ref().is_some_and(|name| name.as_str() != "template0");
        let has_new_owner = self.owner.as_ref().is_some_and(|owner| *owner != row.ownership.owner);
        Ok(match blank::judge(session, self.encoding.as_deref(), self.locale.as_deref(), is_copy)? {
            Verdict::Accepted if has_new_owner => Verdict::Unsure("it has another owner".into()),
            verdict => verdict,
        })
    }

    /// With `--replace`, the database of this name is dropped for it. A server that cannot be asked yet has none.
    fn check_creation(&self, config: &Config) -> Result<()> {
        let Ok(mut session) = Session::open(config, None) else { return Ok(()) };
        let Some(row) = session.row::<Row>(&self.query(session.major))? else { return Ok(()) };
        let Verdict::Refused(why) = self.judge_as_successor(&row, &mut session)? else { return Ok(()) };
        let message = format!("database {} could not be made anew: {why}", self.name);
        if !self.can_describe(&row) {
            return Err(Failure::permanent(message));
        }
        // `sinter import` plans it as a create too, and must go through.
        log::warn(message);
        Ok(())
    }

    /// The pointer to a property that only a new database can have.
    ///
    /// Under the same name the old one goes first. Unless the new one is sure to be accepted, that must be asked for.
    fn forcing(&self, old: &Existing<Self>, config: &Config, is_known: bool) -> Result<Option<String>> {
        let (name, encoding, locale) =
            (old.properties.name.clone(), self.encoding.clone(), self.locale.clone());
        let in_place = Self { name, owner: None, encoding, locale, template: None, ..*self };
        let mut session = Session::open(config, None)?;
        let Some(found) = named::find_own(&in_place, &mut session, &old.state)? else { return Ok(None) };
        if let Some(unknown) = self.encoding.as_ref().filter(|_| found.row.declared_encoding.is_empty()) {
            return Err(
                Failure::permanent(format!("the server knows no encoding {unknown:?}")).at("/encoding")
            );
        }
        let (property, obstacle) = match self.fixed_differences(&found.row).pop() {
            Some((property, actual)) => {
                (property, format!("has the {property} {actual}, which cannot be changed"))
            }
            None if self.has_new_template(&old.properties) => (
                "template",
                "exists, so nothing can be copied to it. To keep it, leave `template` out".into(),
            ),
            None => return Ok(None),
        };
        let pointer = format!("/{property}");
        if self.name != in_place.name {
            return Ok(Some(pointer));
        }
        const ANYWAY: &str = "To delete it with its data and make it anew, use `--replace`";
        let advice = match self.judge_as_successor(&found.row, &mut session)? {
            Verdict::Refused(why) => format!("Nor could it be made anew: {why}"),
            _ if property == "template" => ANYWAY.into(),
            _ if named::is_misdescribed(&old.state)? => {
                format!("It was imported so: correct the template. {ANYWAY}")
            }
            Verdict::Accepted if is_known => return Ok(Some(pointer)),
            Verdict::Accepted => {
                format!("A new one may be refused, as a property is known only later. {ANYWAY}")
            }
            Verdict::Unsure(why) => format!("A new one may be refused, as {why}. {ANYWAY}"),
        };
        Err(Failure::permanent(format!("database {} {obstacle}. {advice}", self.name)).at(pointer))
    }
}

/// One spelling for `en_US.UTF-8` and `en_US.utf8`, and for `C` and `POSIX`.
fn plain_locale(locale: &str) -> String {
    let plain = locale.to_ascii_lowercase().replace(['-', '_'], "");
    if plain == "posix" { "c".into() } else { plain }
}

impl Named for Database {
    const KEEPS_OID_SINCE: Option<u32> = Some(15);
    type Row = Row;

    fn name(&self) -> &Name {
        &self.name
    }

    fn owner(&self) -> Option<&Name> {
        self.owner.as_ref()
    }

    fn query(&self, _: u32) -> String {
        format!(
            "SELECT oid::bigint, {}, datconnlimit AS connection_limit, pg_encoding_to_char(encoding) AS encoding, \
             pg_encoding_to_char(pg_char_to_encoding({})) AS declared_encoding, \
             ARRAY[datcollate, datctype] AS locales FROM pg_database WHERE datname = {}",
            Ownership::column("datdba"),
            literal(self.encoding.as_deref().unwrap_or_default()),
            self.name.literal()
        )
    }

    fn is_whole(row: &Row) -> bool {
        row.connection_limit != HALF_DROPPED
    }

    fn can_describe(&self, row: &Row) -> bool {
        self.fixed_differences(row).is_empty()
    }

    fn confirm_gone(state: &State<Self>, config: &Config) -> Result<()> {
        let Attributes { name, oid } = &state.attributes;
        name_of(config, Some(*oid))?.map_or(Ok(()), |now| {
            Err(Failure::permanent(format!(
                "database {name} seems to have been renamed to {now}, which is left as it is. Put that name in the \
                 template, or drop the record with `sinter resolve --forget`"
            )))
        })
    }

    fn make(&self, session: &mut Session, _: &Config) -> Result<()> {
        let blank = (self.encoding.is_some() || self.locale.is_some()).then(|| "template0".into());
        let clauses = [
            clause("OWNER", self.owner()),
            clause("TEMPLATE", self.template.as_ref().map(Name::to_string).or(blank)),
            clause("ENCODING", self.encoding.as_deref().map(literal)),
            clause("LOCALE", self.locale.as_deref().map(literal)),
            clause("CONNECTION LIMIT", Some(self.connection_limit)),
        ];
        session.execute_bare(&format!("CREATE DATABASE {}{}", self.name, clauses.concat()))
    }

    fn changes(&self, old: Option<&Self>, row: &Row) -> Vec<String> {
        let limit = (row.connection_limit != self.connection_limit)
            .then(|| format!("ALTER DATABASE {} CONNECTION LIMIT {}", self.name, self.connection_limit));
        limit.into_iter().chain(named::owner_change(self, old, &row.ownership)).collect()
    }

    fn observe(&self, row: Row) -> Vec<(&'static str, Json)> {
        let fixed = self.fixed_differences(&row).into_iter().map(|(name, actual)| (name, json!(actual)));
        let owner = json!(self.owner().and(Some(row.ownership.owner)));
        fixed.chain([("owner", owner), ("connection_limit", json!(row.connection_limit))]).collect()
    }
}

named_resource!(Database);

impl Planning for Database {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        const FIXED: [&str; 3] = ["/encoding", "/locale", "/template"];
        let (config, new) = (&context.config, plan.known()?);
        let is_known = new.is_some();
        if let (None, Some(new)) = (&plan.old, new) {
            new.check_creation(config)?;
        }
        let Some(old) = plan.old.as_ref().filter(|_| FIXED.iter().any(|pointer| plan.changes(pointer)))
        else {
            return named::propose(config, &plan, FIXED);
        };
        // An answer of "replace" may have it deleted before the rest is known, so what is known is judged now.
        let known = Self {
            name: plan.get("name").unwrap_or_else(|| old.properties.name.clone()),
            owner: plan.get("owner"),
            encoding: plan.get("encoding"),
            locale: plan.get("locale"),
            template: plan.get("template"),
            ..old.properties
        };
        let may_force = |pointer: &&str| {
            !context.marks.is_known(pointer) && (*pointer != "/template" || plan.changes("/name"))
        };
        let open = FIXED.into_iter().filter(may_force).map(String::from);
        let proposal = named::propose(config, &plan, open.chain(known.forcing(old, config, is_known)?))?;
        let is_respelt = plan.changed().iter().all(|pointer| FIXED.contains(&pointer.as_str()));
        let stays = proposal.change == Change::Update && is_respelt && is_known && old.unfinished.is_none();
        Ok(if stays { plan.keep() } else { proposal })
    }
}

#[derive(Deserialize)]
struct Entry {
    datname: Name,
}

/// The first database of which `holds` is true, among the newest that the admin may rename and can enter.
pub fn search(config: &Config, holds: impl Fn(&mut Session) -> Result<bool>) -> Result<Option<Name>> {
    let query = format!(
        "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate \
         AND datname <> current_database() AND pg_has_role(datdba, 'USAGE') ORDER BY oid DESC LIMIT {MAX_SEARCHED}"
    );
    for Entry { datname } in Session::open(config, None)?.rows(&query)? {
        if let Ok(mut session) = Session::open(config, Some(&datname))
            && holds(&mut session)?
        {
            return Ok(Some(datname));
        }
    }
    Ok(None)
}

/// Fails if what is missing from the database `name` has gone with that to another name. Whether it is wanted there
/// or under the old name, only a template can tell.
pub fn confirm_not_renamed(config: &Config, name: Option<&Name>, oid: Option<u64>) -> Result<()> {
    let Some(now) = name_of(config, oid)?.filter(|now| Some(now) != name) else { return Ok(()) };
    Err(Failure::permanent(format!(
        "its database is now called {now}. Run `sinter up` with that name and no `--refresh`, or drop the record \
         with `sinter resolve --forget`"
    )))
}

/// What the database with this oid is called now.
pub fn name_of(config: &Config, oid: Option<u64>) -> Result<Option<Name>> {
    let Some(oid) = oid else { return Ok(None) };
    let query = format!("SELECT datname FROM pg_database WHERE oid = {oid}");
    Ok(Session::open(config, None)?.row(&query)?.map(|entry: Entry| entry.datname))
}

/// Whether the plan's property `database` is a new name of the database that was called `before`.
pub fn was_renamed<R: Resource>(
    config: &Config,
    plan: &Plan<R>,
    before: Option<&Name>,
    oid: Option<u64>,
) -> Result<bool> {
    let (Some(before), Some(now)) = (before, plan.get::<Name>("database")) else { return Ok(false) };
    if *before == now {
        return Ok(false);
    }
    let exists = |name: &Name, also: &str| {
        format!("EXISTS (SELECT FROM pg_database WHERE datname = {}{also})", name.literal())
    };
    Session::open(config, None)?.holds(&match oid {
        Some(oid) => exists(&now, &format!(" AND oid = {oid}")),
        None => format!("{} AND NOT {}", exists(&now, ""), exists(before, "")),
    })
}
