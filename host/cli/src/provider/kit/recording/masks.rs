//! What must not get into a recording.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde_json::Value as Json;
use sinter_model::provider::Answer;
use sinter_model::{Secrets, Value};
use sinter_sandbox::tap::{Exchange, Heard, Outcome, spellings};

use super::NAME_PREFIX;
use crate::provider::kit::operation::state_of;

/// With a number, it takes the place of one secret throughout, so that a replay can pass it from an answer to a
/// later request.
pub const STAND_IN: &str = "recorded-secret-";
/// Shorter text is too likely to be elsewhere by chance.
const SHORTEST: usize = 8;
/// The fields in which OAuth 2 and OpenID Connect issue tokens.
const TOKEN_FIELDS: [&str; 3] = ["access_token", "refresh_token", "id_token"];

pub struct Masks {
    samples: String,
    /// The secrets of the provider's table.
    credentials: Secrets,
    /// Those that came up during the run.
    issued: IndexSet<String>,
}

impl Masks {
    pub fn new(samples: String) -> Self {
        Self { samples, credentials: Secrets::default(), issued: IndexSet::new() }
    }

    pub fn learn(&mut self, heard: &Heard, answer: &Answer) {
        for text in heard.credentials.texts() {
            self.credentials.extend(&Value::String(text.clone()).into_secret());
        }
        let mut marked = Secrets::default();
        state_of(answer).into_iter().for_each(|state| marked.extend(&state.attributes));
        match answer {
            Answer::Found(attributes) => marked.extend(attributes),
            Answer::Read(Some(found)) => {
                [&found.properties, &found.state.attributes].into_iter().for_each(|it| marked.extend(it));
            }
            _ => {}
        }
        let marked = marked.texts().map(|text| text.to_string());
        marked.chain(heard.exchanges.iter().flat_map(tokens)).for_each(|text| self.add(text));
    }

    /// A field of a request that has once held a secret holds one elsewhere too, as when a provider draws a
    /// password for a try that comes to nothing.
    pub fn generalise<'a>(&mut self, exchanges: impl Iterator<Item = &'a Exchange>) {
        let mut fields = Vec::new();
        exchanges
            .filter_map(|it| serde_json::from_slice(&it.body).ok())
            .for_each(|it| strings("", it, &mut fields));
        let secret = fields.iter().filter(|(_, text)| self.issued.contains(text));
        let secret: BTreeSet<String> = secret.map(|(place, _)| place.clone()).collect();
        fields.into_iter().filter(|(place, _)| secret.contains(place)).for_each(|(_, text)| self.add(text));
    }

    fn add(&mut self, text: String) {
        let is_public = text.starts_with(NAME_PREFIX) || self.samples.contains(&text);
        if text.len() >= SHORTEST && !is_public && !text.bytes().all(|byte| byte.is_ascii_digit()) {
            self.issued.insert(text);
        }
    }

    pub fn apply(&self, text: &str) -> String {
        // One secret may be a part of another.
        let mut issued: Vec<_> = self.issued.iter().enumerate().collect();
        issued.sort_by_key(|(_, secret)| Reverse(secret.len()));
        issued.into_iter().fold(self.credentials.redact(text), |text, (index, secret)| {
            let stand_in = format!("{STAND_IN}{:04}", index + 1);
            spellings(secret).iter().fold(text, |text, spelling| text.replace(spelling, &stand_in))
        })
    }

    /// JSON can escape any character, so a body that has a secret is first spelled in the usual way.
    pub fn apply_to_body(&self, text: &str) -> String {
        let usual = serde_json::from_str::<Json>(text).ok().map(|json| json.to_string());
        let masked = usual.and_then(|usual| Some(self.apply(&usual)).filter(|masked| *masked != usual));
        masked.unwrap_or_else(|| self.apply(text))
    }
}

/// The strings in nested objects, each with its path.
fn strings(path: &str, json: Json, found: &mut Vec<(String, String)>) {
    match json {
        Json::String(text) => found.push((path.into(), text)),
        Json::Object(fields) => {
            fields.into_iter().for_each(|(name, field)| strings(&format!("{path}/{name}"), field, found));
        }
        _ => {}
    }
}

/// What HTTP itself shows to be a credential.
fn tokens(exchange: &Exchange) -> Vec<String> {
    let presented = exchange.authorization.iter().filter_map(|value| value.split_whitespace().last());
    let mut tokens: Vec<String> = presented.map(String::from).collect();
    if let Outcome::Response { headers, body, .. } = &exchange.outcome {
        let cookies = headers.get_all("set-cookie").iter().filter_map(|cookie| cookie.to_str().ok());
        tokens.extend(cookies.filter_map(|it| Some(it.split(';').next()?.split_once('=')?.1.into())));
        let json: Json = serde_json::from_slice(body).unwrap_or_default();
        tokens.extend(TOKEN_FIELDS.iter().filter_map(|field| json[field].as_str().map(String::from)));
    }
    tokens
}

#[cfg(test)]
mod tests {
    use hyper::header::{HeaderMap, HeaderValue, SET_COOKIE};
    use hyper::{Method, StatusCode};

    use super::*;

    #[test]
    fn tokens_cookies_and_marked_secrets_get_one_stand_in_each_however_they_are_spelled() {
        let mut heard = Heard::default();
        heard.credentials.extend(&Value::from("from-the-table").into_secret());
        heard.exchanges.push(Exchange {
            method: Method::POST,
            url: "https://api.test/login".into(),
            body: "".into(),
            authorization: Some("Basic dXNlcjpwYXNz".into()),
            outcome: Outcome::Response {
                status: StatusCode::OK,
                headers: HeaderMap::from_iter([(
                    SET_COOKIE,
                    HeaderValue::from_static("id=cookie-value; Secure"),
                )]),
                body: br#"{"access_token": "a/b+c&token"}"#.into(),
            },
        });
        let secret = |text: &str| Value::from(text).into_secret();
        let found = Value::map([("key", secret("marked-key")), ("given", secret("in-a-sample"))]);
        let mut masks = Masks::new(r#"[{"password": "in-a-sample"}]"#.into());
        masks.learn(&heard, &Answer::Found(found));

        assert_eq!(
            masks.apply("from-the-table marked-key in-a-sample dXNlcjpwYXNz cookie-value a%2Fb%2Bc%26token"),
            "(secret) recorded-secret-0001 in-a-sample recorded-secret-0002 recorded-secret-0003 recorded-secret-0004"
        );
        assert_eq!(masks.apply_to_body(r#"{"t": "a/b+c\u0026token"}"#), r#"{"t":"recorded-secret-0004"}"#);
        assert_eq!(masks.apply_to_body(r#"{"t": "\u0026"}"#), r#"{"t": "\u0026"}"#);
    }
}
