//! The addresses of one collection, and the requests that only read it.

use std::time::Duration;

use sinter_sdk::http::{self, Request, Response};
use sinter_sdk::prelude::*;
use sinter_sdk::serde_json;
use sinter_sdk::time::Span;

use crate::document::{field, same, text};
use crate::resource::{Attributes, Rest};

/// The most pages of a list that `find_by` reads.
const MAX_PAGES: usize = 200;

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

/// A resource's collection.
pub struct Api<'a> {
    pub context: &'a Context<Rest>,
    pub rest: &'a Rest,
    /// With one slash in front and none behind.
    path: String,
    /// Empty, or from `?` on.
    query: &'a str,
}

impl<'a> Api<'a> {
    pub fn new(context: &'a Context<Rest>, rest: &'a Rest) -> Self {
        let (path, query) = rest.path.split_at(rest.path.find('?').unwrap_or(rest.path.len()));
        let path = format!("/{}", path.trim_matches('/')).trim_end_matches('/').to_owned();
        Self { context, rest, path, query }
    }

    fn base(&self) -> &str {
        self.context.config.base_url.trim_end_matches('/')
    }

    pub fn collection_url(&self) -> String {
        let slash = if self.rest.path.trim_end_matches(self.query).ends_with('/') { "/" } else { "" };
        format!("{}{}{slash}{}", self.base(), self.path, self.query)
    }

    pub fn url(&self, id: &str) -> Result<String> {
        if matches!(id, "" | "." | "..") {
            return Err(Failure::permanent(format!("{id:?} cannot be an object's id")));
        }
        Ok(format!("{}{}/{}{}", self.base(), self.path, http::escape(id), self.query))
    }

    /// The id in the address of one of the collection's members.
    pub fn id_in(&self, url: &str) -> Option<String> {
        let (collection, id) = url.split('?').next()?.trim_end_matches('/').rsplit_once('/')?;
        collection.ends_with(&self.path).then(|| http::unescape(id))
    }

    /// Takes a bare id or a state's.
    pub fn bare<'i>(&self, id: &'i str) -> &'i str {
        id.strip_prefix(&self.path).and_then(|rest| rest.strip_prefix('/')).unwrap_or(id)
    }

    pub fn id_of(&self, object: &Json) -> Option<String> {
        field(object, &self.rest.id_field).and_then(text)
    }

    pub fn state(&self, id: &str, response: Json) -> State<Rest> {
        // The server may have changed a secret, or its spelling, and then the host would not know it again.
        let mut marks = self.context.marks.under("/body");
        marks.fit(&response);
        let mut state = State::new(format!("{}/{id}", self.path), Attributes { response }).with_reference(id);
        state.marks.graft("/response", &marks);
        state
    }

    /// A request that changes something.
    pub fn change(&self, method: &str, url: String, operation_key: &str) -> Request {
        let request = Request::new(method, url).header("accept", "application/json");
        match &self.context.config.idempotency_header {
            Some(header) => request.header(header, operation_key),
            None => request,
        }
    }

    /// `None` if the object is not found.
    pub fn get(&self, id: &str) -> Result<Option<Response>> {
        let response = get(self.url(id)?).send()?;
        (!response.is_gone()).then(|| response.success()).transpose()
    }

    /// The ids of the objects that could be this resource's, by its own id or by `find_by`.
    pub fn look_up(&self) -> Result<Vec<String>> {
        if let Some(id) = self.rest.chosen_id() {
            return Ok(self.get(&id)?.map(|_| id).into_iter().collect());
        }
        let wanted = self.rest.wanted()?;
        let filtered = |request: Request, (name, value): &(&str, &Json)| {
            request.query(name, &text(value).unwrap_or_else(|| value.to_string()))
        };
        let matches = |object: &&Json| {
            wanted.iter().all(|(name, value)| field(object, name).is_some_and(|it| same(it, value)))
        };
        let mut request = wanted.iter().fold(get(self.collection_url()), filtered);
        let mut ids = Vec::new();
        for _ in 0..MAX_PAGES {
            let response = request.send()?;
            if response.is_gone() {
                return Ok(ids);
            }
            let response = response.success()?;
            let page = document(&response);
            let objects =
                self.listed(&page).ok_or_else(|| response.failure("`find_by` needs a list of objects"))?;
            // An API may ignore the query, so its answer is filtered again.
            ids.extend(objects.iter().filter(matches).filter_map(|object| self.id_of(object)));
            match next_page(&response, &page) {
                Some(url) => request = get(url),
                None => return Ok(ids),
            }
        }
        Err(Failure::permanent(format!("the list has more than {MAX_PAGES} pages")).at("/find_by"))
    }

    /// The objects in a bare list, in an envelope, or the one that a query gave.
    fn listed<'p>(&self, page: &'p Json) -> Option<&'p [Json]> {
        let collection = self.path.rsplit('/').next().unwrap_or_default();
        let usual = || {
            [collection, "items", "data", "results", "value"].iter().find_map(|name| page[name].as_array())
        };
        match page {
            Json::Array(objects) => Some(objects),
            _ if self.id_of(page).is_some() => Some(std::slice::from_ref(page)),
            _ => usual().or_else(|| page.as_object()?.values().find_map(Json::as_array)).map(Vec::as_slice),
        }
    }
}

pub fn get(url: String) -> Request {
    http::get(url).header("accept", "application/json")
}

/// The body, or null if it is not JSON.
pub fn document(response: &Response) -> Json {
    serde_json::from_slice(&response.body).unwrap_or_default()
}

fn next_page(response: &Response, page: &Json) -> Option<String> {
    let in_header = response.header("link").and_then(|links| {
        let next =
            links.split(',').find(|link| link.contains("rel=\"next\"") || link.contains("rel=next"))?;
        Some(next.split_once('<')?.1.split_once('>')?.0)
    });
    let in_body = || ["next", "nextLink", "links.next"].iter().find_map(|name| field(page, name)?.as_str());
    response.resolve(in_header.or_else(in_body).filter(|link| link.contains(['/', '?']))?)
}
