//! Whether the server would make a database from `template0`, as far as its catalogs tell.
//!
//! `CREATE DATABASE` has no dry run, and cannot be rolled back.

use sinter_sdk::FailureKind;
use sinter_sdk::prelude::*;

use crate::session::Session;
use crate::sql::literal;

pub enum Verdict {
    Accepted,
    Unsure(String),
    Refused(String),
}

#[derive(Deserialize)]
struct Blank {
    may_create: bool,
    /// The number of the encoding that the database would have.
    encoding: i32,
    is_usable: bool,
    /// A superuser may have `SQL_ASCII` with any locale.
    takes_any_locale: bool,
    /// Its locales are the C library's, and not ICU's or the server's own.
    is_libc: bool,
    /// For sorting, and for classifying characters.
    locales: [String; 2],
}

#[derive(Deserialize)]
struct Collation {
    /// The encoding that it is for, or -1 for any.
    collencoding: i32,
}

/// What a copy of another database leaves out comes from that one, so little can be said of it.
pub fn judge(
    session: &mut Session,
    encoding: Option<&str>,
    locale: Option<&str>,
    is_copy: bool,
) -> Result<Verdict> {
    let code = encoding.map_or("encoding".into(), |name| format!("pg_char_to_encoding({})", literal(name)));
    // The encodings after KOI8U are for clients alone, and a UTF-8 client cannot log in to MULE_INTERNAL.
    let query = format!(
        "SELECT rolsuper OR rolcreatedb AS may_create, {code} AS encoding, \
         {code} BETWEEN 0 AND pg_char_to_encoding('KOI8U') \
         AND pg_encoding_to_char({code}) <> 'MULE_INTERNAL' AS is_usable, \
         rolsuper AND {code} = 0 AS takes_any_locale, \
         COALESCE(to_jsonb(blank) ->> 'datlocprovider', 'c') = 'c' AS is_libc, \
         ARRAY[datcollate, datctype] AS locales \
         FROM pg_database AS blank, pg_roles WHERE datname = 'template0' AND rolname = current_user"
    );
    let Some(blank) = session.row::<Blank>(&query)? else {
        return Ok(Verdict::Unsure("the server has no template0".into()));
    };
    if !blank.may_create {
        return Ok(Verdict::Refused("the admin may not create databases".into()));
    } else if !blank.is_usable {
        return Ok(Verdict::Refused(format!(
            "a database cannot have the encoding {:?}",
            encoding.unwrap_or_default()
        )));
    } else if !blank.is_libc {
        return Ok(Verdict::Unsure("the server's locales are not the C library's".into()));
    }
    let mut names: Vec<_> = blank.locales.iter().map(|own| locale.unwrap_or(own)).collect();
    names.dedup();
    for name in names {
        // The server checks a locale for `lc_time` as it does one for a database.
        match session.holds(&format!("set_config('lc_time', {}, true) IS NOT NULL", literal(name))) {
            Err(failure) if failure.kind() == FailureKind::Permanent => {
                return Ok(Verdict::Refused(format!("the server has no locale {name:?}")));
            }
            other => other?,
        };
        if is_copy {
            return Ok(Verdict::Unsure("it has a `template`".into()));
        }
        let known: Vec<Collation> = session.rows(&format!(
            "SELECT collencoding FROM pg_collation WHERE collprovider = 'c' \
             AND lower(replace(collctype, '-', '')) = lower(replace({}, '-', ''))",
            literal(name)
        ))?;
        if !(blank.takes_any_locale || known.iter().any(|it| [-1, blank.encoding].contains(&it.collencoding)))
        {
            return Ok(match known.is_empty() {
                true => Verdict::Unsure(format!("`pg_collation` does not have the locale {name:?}")),
                false => Verdict::Refused(format!("the locale {name:?} is for another encoding")),
            });
        }
    }
    Ok(Verdict::Accepted)
}
