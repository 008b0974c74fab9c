//! Sends a resource's requests, and reads what their answers hold.

use std::time::Duration;

use sinter_sdk::Marks;
use sinter_sdk::http::{self, Request, Response};
use sinter_sdk::prelude::*;
use sinter_sdk::time::Span;

use crate::document::{field, text};
use crate::listing;
use crate::properties::{Endpoint, Rest, split_path};

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// What every `path` is appended to.
    #[schemars(regex(pattern = "^https?://[^/?#]+[^?#]*$"))]
    base_url: String,
    /// The header in which the API takes an idempotency key. With it, an interrupted create is repeated.
    pub idempotency_header: Option<String>,
    /// How long after a create the API may still answer 404 for the object.
    #[serde(default = "seconds::<30>")]
    pub not_found_grace: Span,
    /// How long to look for the object of an interrupted create before it is sent again.
    #[serde(default = "seconds::<5>")]
    pub lookup_grace: Span,
}

fn seconds<const N: u64>() -> Span {
    Span(Duration::from_secs(N))
}

/// The API, as one resource's properties describe it.
#[derive(Clone, Copy)]
pub struct Api<'a> {
    pub config: &'a Config,
    /// Where the properties are secret.
    pub marks: &'a Marks,
    pub rest: &'a Rest,
}

/// An object that a read has found.
pub struct Sighting {
    /// Null if the answer has no JSON.
    pub object: Json,
    /// The answer was 202.
    pub is_busy: bool,
    pub retry_after: Option<Duration>,
}

impl<'a> Api<'a> {
    pub fn new(context: &'a Context<Rest>, rest: &'a Rest) -> Self {
        Self { config: &context.config, marks: &context.marks, rest }
    }

    pub fn url(&self, path: &str, id: &str) -> Result<String> {
        if path.contains("{id}") && matches!(id, "" | "." | "..") {
            return Err(Failure::permanent(format!("{id:?} cannot be an object's id")));
        }
        let base = self.config.base_url.trim_end_matches('/');
        Ok(format!("{base}{}", path.replace("{id}", &http::escape(id))))
    }

    /// Where the object is looked for, for a message.
    pub fn address(&self, id: &str) -> String {
        split_path(&self.rest.home()).0.replace("{id}", id)
    }

    /// The id in the address of an object like this one.
    pub fn id_in(&self, url: &str) -> Option<String> {
        let (own, _) = split_path(&self.rest.own_path());
        let (before, after) = own.split_once("/{id}")?;
        let (parent, id) =
            url.split('?').next()?.trim_end_matches('/').strip_suffix(after)?.rsplit_once('/')?;
        parent.ends_with(before).then(|| http::unescape(id))
    }

    /// Takes a bare id or a state's.
    pub fn bare<'i>(&self, id: &'i str) -> &'i str {
        id.strip_prefix(&self.rest.collection()).and_then(|rest| rest.strip_prefix('/')).unwrap_or(id)
    }

    pub fn id_of(&self, object: &Json) -> Option<String> {
        field(object, &self.rest.id_field).and_then(text)
    }

    /// What is in an answer's envelope, or the answer if it has none.
    pub fn opened(&self, answer: Json) -> Json {
        self.rest.envelope.as_ref().and_then(|name| field(&answer, name).cloned()).unwrap_or(answer)
    }

    pub fn is_absent(&self, response: &Response) -> bool {
        let absence = self.rest.absent_when.as_ref();
        response.is_gone()
            || absence.is_some_and(|it| it.holds(response.status, response.parse().ok().as_ref()))
    }

    pub fn fetch(&self, url: &str) -> Result<Response> {
        send("GET", url, |request| request)
    }

    /// A request that only reads, as `endpoint` describes it, to `url`.
    pub fn ask(&self, endpoint: &Endpoint, url: &str, id: &str) -> Result<Response> {
        let body = endpoint.body_for(id);
        send(endpoint.method, url, |request| match &body {
            Some(body) => request.harmless().json(body),
            None => request.harmless(),
        })
    }

    /// A request that changes something.
    pub fn write(&self, endpoint: &Endpoint, id: &str, body: Option<&Json>, key: &str) -> Result<Response> {
        self.write_if(None, endpoint, id, body, key)
    }

    /// As [`write`](Self::write), with a header that states a precondition.
    pub fn write_if(
        &self,
        precondition: Option<(&str, &str)>,
        endpoint: &Endpoint,
        id: &str,
        body: Option<&Json>,
        key: &str,
    ) -> Result<Response> {
        let url = self.url(&endpoint.path, id)?;
        let key = self.config.idempotency_header.as_deref().map(|header| (header, key));
        let send_as = |media_type| {
            send(endpoint.method, &url, |request| {
                let headers = key.into_iter().chain(precondition);
                let request = headers.fold(request, |request, (name, value)| request.header(name, value));
                match body {
                    Some(body) => request.body(media_type, body.to_string().into_bytes()),
                    None => request,
                }
            })
        };
        // The plain type goes first: an API that wants the other says so, but some ignore a body of that type.
        match send_as("application/json")? {
            Response { status: 415, .. } if endpoint.method == "PATCH" => {
                send_as("application/merge-patch+json")
            }
            response => Ok(response),
        }
    }

    /// `None` if the API says that there is no such object.
    pub fn read(&self, id: &str) -> Result<Option<Sighting>> {
        let unreadable = || Failure::permanent("the object cannot be read").at("/read");
        let endpoint = self.rest.reading().ok_or_else(unreadable)?;
        if self.rest.is_read_from_list() {
            let object = listing::find(self, &endpoint, id)?;
            return Ok(object.map(|object| Sighting { object, is_busy: false, retry_after: None }));
        }
        let response = self.ask(&endpoint, &self.url(&endpoint.path, id)?, id)?;
        if self.is_absent(&response) {
            return Ok(None);
        }
        if response.status == 405 {
            return Err(response.failure("say with `read` how the object is read, or set that to `false`"));
        }
        let response = response.success()?;
        let (answer, is_busy) = (document(&response)?, response.status == 202);
        if let Some(name) = self.rest.envelope.as_ref().filter(|it| !is_busy && field(&answer, it).is_none())
        {
            return Err(response.failure(&format!("the answer has no `{name}`")).at("/envelope"));
        }
        Ok(Some(Sighting { object: self.opened(answer), is_busy, retry_after: response.retry_after() }))
    }
}

/// Follows a redirect that only adds or drops a trailing slash, and no other.
fn send(method: &str, url: &str, complete: impl Fn(Request) -> Request) -> Result<Response> {
    let send_to = |url: &str| complete(Request::new(method, url).header("accept", "application/json")).send();
    let response = send_to(url)?;
    let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let other = address.strip_suffix('/').map_or_else(|| format!("{address}/"), str::to_owned);
    // Behind a proxy a server may not know its own origin, so only the paths are compared.
    let path = |url: &str| url.split('?').next()?.splitn(4, '/').nth(3).map(http::unescape);
    match (response.status, response.location()) {
        (301 | 307 | 308, Some(target)) if path(&target) == path(&other) => {
            send_to(&format!("{other}{query}"))
        }
        _ => Ok(response),
    }
}

/// Whether an answer is a web page, which comes from something that stands before the API.
pub fn is_page(response: &Response) -> bool {
    first_character(response) == Some(b'<')
}

fn first_character(response: &Response) -> Option<u8> {
    let body = response.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&response.body);
    body.trim_ascii_start().first().copied()
}

/// The JSON of an answer, or null for none or for plain text. Broken JSON is an error, and so is a web page.
pub fn document(response: &Response) -> Result<Json> {
    let is_plain = !matches!(first_character(response), Some(b'{' | b'[' | b'<'));
    match response.parse() {
        Err(_) if is_plain && str::from_utf8(&response.body).is_ok() => Ok(Json::Null),
        parsed => parsed,
    }
}
