//! What must not get into a recording.

use std::collections::{BTreeSet, HashMap};

use hyper::header::{AUTHORIZATION, HeaderName, SET_COOKIE};
use serde_json::Value as Json;
use sinter_model::{MASK, Secrets, Value};
use sinter_sandbox::tap::{self, Exchange, Heard, Outcome};

use super::{NAME_DIGITS, NAME_PREFIX};

/// With a number, it takes the place of one secret throughout, so that a replay can pass it from an answer to a
/// later request.
pub const STAND_IN: &str = "recorded-secret-";
/// That of a secret which is all digits, and so may be a number in JSON.
const NUMERIC_STAND_IN: &str = "99990000";
/// Shorter text is too likely to be elsewhere by chance.
pub const SHORTEST: usize = 8;
/// The fields in which OAuth 2 and OpenID Connect issue tokens.
const TOKEN_FIELDS: [&str; 3] = ["access_token", "refresh_token", "id_token"];
/// How services end the name of a header that carries a credential.
const TOKEN_HEADERS: [&str; 4] = ["token", "key", "secret", "auth"];

pub struct Masks {
    samples: String,
    secrets: Secrets,
    /// What takes the place of each: the mask for a secret of the provider's table, and else a stand-in.
    stand_ins: HashMap<String, String>,
    issued: usize,
}

impl Masks {
    pub fn new(samples: String) -> Self {
        Self { samples, secrets: Secrets::default(), stand_ins: HashMap::new(), issued: 0 }
    }

    pub fn learn(&mut self, heard: &Heard) {
        heard.credentials.texts().for_each(|text| self.hide(text.to_string(), MASK.into()));
        let marked = heard.marked.texts().map(|text| text.to_string());
        marked.chain(heard.exchanges.iter().flat_map(tokens)).for_each(|text| self.add(text));
    }

    /// Whether the call marked a secret that is too short to hide.
    pub fn misses(&self, heard: &Heard) -> bool {
        let is_covered = |text: &str| self.is_sampled(text) || self.stand_ins.contains_key(text);
        heard.marked.texts().any(|text| text.len() < SHORTEST && !is_covered(text))
    }

    /// The samples are JSON, which has its own spelling of a line break or a quote.
    fn is_sampled(&self, text: &str) -> bool {
        let quoted = Json::from(text).to_string();
        self.samples.contains(text) || self.samples.contains(&quoted[1..quoted.len() - 1])
    }

    /// A field of a request that has once held a secret holds one elsewhere too, as when a provider draws a
    /// password for a try that comes to nothing.
    pub fn generalise<'a>(&mut self, exchanges: impl Iterator<Item = &'a Exchange>) {
        let mut fields = Vec::new();
        exchanges
            .filter_map(|it| serde_json::from_slice(&it.body).ok())
            .for_each(|it| strings("", it, &mut fields));
        let secret = fields.iter().filter(|(_, text)| self.stand_ins.get(text).is_some_and(|it| it != MASK));
        let secret: BTreeSet<String> = secret.map(|(place, _)| place.clone()).collect();
        fields.into_iter().filter(|(place, _)| secret.contains(place)).for_each(|(_, text)| self.add(text));
    }

    fn add(&mut self, text: String) {
        // A replay makes the kit's names again, but a service may join one to a secret.
        let own = text.strip_prefix(NAME_PREFIX).and_then(|name| name.get(NAME_DIGITS..)).unwrap_or(&text);
        if own.len() >= SHORTEST && !self.is_sampled(own) && !self.stand_ins.contains_key(&text) {
            self.issued += 1;
            let start = if text.bytes().all(|it| it.is_ascii_digit()) { NUMERIC_STAND_IN } else { STAND_IN };
            self.hide(text, format!("{start}{:04}", self.issued));
        }
    }

    fn hide(&mut self, secret: String, stand_in: String) {
        self.secrets.extend(&Value::from(secret.as_str()).into_secret());
        self.stand_ins.insert(secret, stand_in);
    }

    pub fn apply(&self, text: &str) -> String {
        tap::replace(text, &self.secrets, |secret| self.stand_ins.get(secret).map_or(MASK, String::as_str))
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

fn carries_token(header: &HeaderName) -> bool {
    let name = header.as_str();
    header == AUTHORIZATION
        || (TOKEN_HEADERS.iter().any(|it| name.ends_with(it)) && !name.contains("idempotency"))
}

/// What HTTP itself shows to be a credential.
fn tokens(exchange: &Exchange) -> Vec<String> {
    let (answered, body) = match &exchange.outcome {
        Outcome::Response { headers, body, .. } => (Some(headers), &body[..]),
        Outcome::Fault(_) => (None, &[][..]),
    };
    let in_header = |(name, value): (&HeaderName, &str)| match name == SET_COOKIE {
        true => Some(value.split(';').next()?.split_once('=')?.1.trim().trim_matches('"').to_owned()),
        false => value.split_whitespace().last().filter(|_| carries_token(name)).map(String::from),
    };
    let headers = exchange.headers.iter().chain(answered.into_iter().flatten());
    let in_headers = headers.filter_map(|(name, value)| in_header((name, value.to_str().ok()?)));

    let mut fields = Vec::new();
    match serde_json::from_slice(body) {
        Ok(json) => strings("", json, &mut fields),
        Err(_) => fields.extend(url::form_urlencoded::parse(body).into_owned()),
    }
    fields.retain(|(place, _)| place.rsplit('/').next().is_some_and(|name| TOKEN_FIELDS.contains(&name)));
    in_headers.chain(fields.into_iter().map(|(_, token)| token)).collect()
}

#[cfg(test)]
mod tests {
    use hyper::{Method, StatusCode};

    use super::*;

    type Headers<'a> = &'a [(&'a str, &'a str)];

    fn masks(sent: Headers, answered: Headers, body: &str, marked: &[&str]) -> Masks {
        let headers =
            |all: Headers| all.iter().map(|it| (it.0.parse().unwrap(), it.1.parse().unwrap())).collect();
        let secret = |text: &&str| Value::from(*text).into_secret();
        let mut heard = Heard::default();
        heard.credentials.extend(&secret(&"from-the-table"));
        heard.exchanges.push(Exchange {
            method: Method::POST,
            url: "https://api.test/login".into(),
            body: "".into(),
            headers: headers(sent),
            outcome: Outcome::Response {
                status: StatusCode::OK,
                headers: headers(answered),
                body: body.into(),
            },
        });
        let mut masks = Masks::new(r#"[{"password": "in-a-sample"}]"#.into());
        heard.marked.extend(&Value::list(marked.iter().map(secret)));
        masks.learn(&heard);
        masks
    }

    #[test]
    fn tokens_cookies_and_marked_secrets_get_one_stand_in_each_however_they_are_spelled() {
        let masks = masks(
            &[("authorization", "Basic dXNlcjpwYXNz")],
            &[("set-cookie", "id=cookie-value; Secure")],
            r#"{"access_token": "a/b+c&token"}"#,
            &["marked-key", "in-a-sample"],
        );
        assert_eq!(
            masks.apply("from-the-table marked-key in-a-sample dXNlcjpwYXNz cookie-value a/b%2Bc%26token"),
            "(secret) recorded-secret-0001 in-a-sample recorded-secret-0002 recorded-secret-0003 recorded-secret-0004"
        );
        assert_eq!(masks.apply(r#"["a/b+c\u0026token", "\u0026"]"#), r#"["recorded-secret-0004", "\u0026"]"#);
    }

    #[test]
    fn a_samples_own_secret_stays_though_it_has_line_breaks_and_quotes() {
        let key = "first line\nand a \"second\"\n";
        let mut heard = Heard::default();
        heard.marked.extend(&Value::from(key).into_secret());
        let samples = serde_json::json!([{"key": key}]).to_string();
        let mut masks = Masks::new(samples.clone());
        masks.learn(&heard);
        assert_eq!(masks.apply(&samples), samples);
    }

    #[test]
    fn a_token_is_known_by_its_header_or_its_field_wherever_that_is() {
        let sent = [("x-vault-token", "of-a-session"), ("idempotency-key", "not-hidden")];
        for body in [r#"{"data": {"refresh_token": "for/later"}}"#, "scope=all&refresh_token=for%2Flater"] {
            assert_eq!(
                masks(&sent, &[("x-subject-token", "just-issued")], body, &[])
                    .apply("of-a-session just-issued for/later not-hidden"),
                "recorded-secret-0001 recorded-secret-0002 recorded-secret-0003 not-hidden"
            );
        }
    }

    #[test]
    fn a_secret_is_hidden_whole_though_it_is_a_number_or_holds_a_name_or_another_secret() {
        let name = format!("{NAME_PREFIX}{}", "0".repeat(NAME_DIGITS));
        let marked = ["1234567890", "from-the-table.and-issued", &format!("{name}:and-issued"), &name];
        assert_eq!(
            masks(&[], &[], "", &marked).apply(&marked.join(" ")),
            format!("999900000001 recorded-secret-0002 recorded-secret-0003 {name}")
        );
    }
}
