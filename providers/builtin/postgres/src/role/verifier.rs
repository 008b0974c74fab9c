//! Tells from a role's SCRAM verifier whether it has a password already.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, Mac};
use pbkdf2::pbkdf2_hmac_array;
use sha2::Sha256;
use sinter_sdk::prelude::*;

use crate::session::Session;
use crate::sql::Name;

/// To set the password again is cheaper than to check a verifier with more.
const MAX_ITERATIONS: u32 = 100_000;

#[derive(Deserialize)]
struct Stored {
    verifier: Option<String>,
}

/// False too where that cannot be told: by default only a superuser reads verifiers.
pub fn accepts(session: &mut Session, role: &Name, password: &str) -> Result<bool> {
    if !session.holds("has_table_privilege('pg_authid', 'SELECT')")? {
        return Ok(false);
    }
    let query = format!("SELECT rolpassword AS verifier FROM pg_authid WHERE rolname = {}", role.literal());
    let verifier = session.row::<Stored>(&query)?.and_then(|stored| stored.verifier);
    Ok(verifier.and_then(|verifier| is_made_of(&verifier, password)).unwrap_or(false))
}

/// A verifier is `SCRAM-SHA-256$ITERATIONS:SALT$STORED_KEY:SERVER_KEY`.
fn is_made_of(verifier: &str, password: &str) -> Option<bool> {
    let parts: Vec<_> = verifier.split(['$', ':']).collect();
    let ["SCRAM-SHA-256", iterations, salt, _, server_key] = parts[..] else { return None };
    let iterations = iterations.parse().ok().filter(|it| *it <= MAX_ITERATIONS)?;
    let salted =
        pbkdf2_hmac_array::<Sha256, 32>(password.as_bytes(), &STANDARD.decode(salt).ok()?, iterations);
    let mac = Hmac::<Sha256>::new_from_slice(&salted).ok()?.chain_update(b"Server Key");
    Some(mac.verify_slice(&STANDARD.decode(server_key).ok()?).is_ok())
}
