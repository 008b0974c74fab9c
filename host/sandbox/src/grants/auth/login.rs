//! `auth.login`: posts JSON, and takes a token from the answer.

use std::time::SystemTime;

use http::{HeaderValue, Method, header};
use serde_json::Value as Json;

use super::{Failure, Issuer, Obtained, Proof, life, number};
use crate::config::Login;
use crate::grants::exchange::Outgoing;

pub async fn obtain(login: &Login<String>, issuer: &Issuer) -> Result<Obtained, Failure> {
    let json = HeaderValue::from_static("application/json");
    let request = Outgoing {
        method: Method::POST,
        url: login.url.clone(),
        headers: [(header::CONTENT_TYPE, json.clone()), (header::ACCEPT, json)].into_iter().collect(),
        body: login.body.clone().into(),
    };
    // A password may be written into the body as it is.
    let mut issuer = issuer.clone();
    add_strings(&serde_json::from_str(&login.body).unwrap_or_default(), &mut issuer.secrets);

    let (target, asked) = (request.target(), SystemTime::now());
    let answer = issuer.ask(request).await?;
    let answer: Json =
        serde_json::from_slice(&answer).map_err(|_| format!("{target}: the answer is not JSON"))?;
    let field = |pointer: &str| {
        answer.pointer(pointer).ok_or_else(|| format!("{target}: the answer has nothing at `{pointer}`"))
    };
    let token = field(&login.token)?.as_str();
    let token = token.ok_or_else(|| format!("{target}: the answer has no text at `{}`", login.token))?;
    let life = match &login.expires_in {
        Some(pointer) => match field(pointer)? {
            seconds if seconds.is_null() || number(seconds).is_some() => life(seconds),
            _ => return Err(format!("{target}: the answer has no number of seconds at `{pointer}`").into()),
        },
        None => None,
    };
    Ok(Obtained::new(Proof::token(token)?, life.and_then(|life| asked.checked_add(life))))
}

fn add_strings(value: &Json, found: &mut Vec<String>) {
    match value {
        Json::String(text) => found.push(text.clone()),
        Json::Array(items) => items.iter().for_each(|item| add_strings(item, found)),
        Json::Object(entries) => entries.values().for_each(|entry| add_strings(entry, found)),
        _ => {}
    }
}
