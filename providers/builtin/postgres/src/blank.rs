//! Whether the server would make a database from `template0`, as far as its catalogs tell.
//!
//! `CREATE DATABASE` has no dry run, and cannot be rolled back.

use sinter_sdk::prelude::*;

use crate::session::Session;
use crate::sql::literal;

#[derive(Deserialize)]
struct Blank {
    /// The number of the encoding that the database would have.
    encoding: i32,
    /// A superuser may have `SQL_ASCII` with any locale.
    takes_any_locale: bool,
    /// For sorting, and for classifying characters.
    locales: [String; 2],
}

/// False wherever that is not sure, as on a server whose locales come from ICU.
pub fn would_accept(session: &mut Session, encoding: Option<&str>, locale: Option<&str>) -> Result<bool> {
    let encoding =
        encoding.map_or("encoding".into(), |name| format!("pg_char_to_encoding({})", literal(name)));
    // The encodings after KOI8U are for clients alone, and a UTF-8 client cannot log in to MULE_INTERNAL.
    let query = format!(
        "SELECT {encoding} AS encoding, rolsuper AND {encoding} = 0 AS takes_any_locale, \
         ARRAY[datcollate, datctype] AS locales FROM pg_database AS blank, pg_roles \
         WHERE datname = 'template0' AND rolname = current_user AND (rolsuper OR rolcreatedb) \
         AND COALESCE(to_jsonb(blank) ->> 'datlocprovider', 'c') = 'c' \
         AND {encoding} BETWEEN 0 AND pg_char_to_encoding('KOI8U') \
         AND {encoding} <> pg_char_to_encoding('MULE_INTERNAL')"
    );
    let Some(blank) = session.row::<Blank>(&query)? else { return Ok(false) };
    for name in blank.locales.iter().map(|own| locale.unwrap_or(own)) {
        // The server checks a locale for `lc_time` as it does one for a database.
        let exists = format!("set_config('lc_time', {}, true) IS NOT NULL", literal(name));
        let fits = format!(
            "EXISTS (SELECT FROM pg_collation WHERE collprovider = 'c' AND collencoding IN (-1, {}) \
             AND lower(replace(collctype, '-', '')) = lower(replace({}, '-', '')))",
            blank.encoding,
            literal(name)
        );
        if !(blank.takes_any_locale || session.holds(&fits)?) || session.holds(&exists).is_err() {
            return Ok(false);
        }
    }
    Ok(true)
}
