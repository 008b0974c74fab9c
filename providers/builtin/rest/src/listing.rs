//! Finding objects in a list that may have many pages.

use sinter_sdk::http::{self, Response};
use sinter_sdk::prelude::*;

use crate::api::{Api, document};
use crate::document::{field, same, text};
use crate::properties::Endpoint;

/// The most pages of a list that are read.
const MAX_PAGES: usize = 200;

/// Fields that hold the address of the next page.
const LINKS: &[&str] = &[
    "next",
    "nextLink",
    "@odata.nextLink",
    "next_page",
    "next_page_url",
    "links.next",
    "links.next.href",
    "links.pages.next",
    "_links.next.href",
    "paging.next",
    "pagination.next",
];
/// Fields that only show that there is one.
const CURSORS: &[&str] = &[
    "has_more",
    "hasMore",
    "next_cursor",
    "nextCursor",
    "next_page_token",
    "nextPageToken",
    "next_token",
    "nextToken",
    "meta.next_cursor",
];

pub struct Matches {
    pub objects: Vec<Json>,
    pub extent: Extent,
}

/// How much of a list was seen.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    /// It goes on in a way that cannot be followed.
    Part,
    /// The API says that there is no such list, as some do of one that is empty.
    Missing,
}

/// The objects that have the values of the fields in `find_by`.
pub fn search(api: &Api) -> Result<Matches> {
    let (wanted, endpoint) = (api.rest.wanted()?, api.rest.listing());
    let mut url = api.url(&endpoint.path, "")?;
    for (name, value) in &wanted {
        let value = text(value).unwrap_or_else(|| value.to_string());
        url += &format!(
            "{}{}={}",
            if url.contains('?') { '&' } else { '?' },
            http::escape(name),
            http::escape(&value)
        );
    }
    // An API may ignore the query, so its answer is filtered again.
    let matches = |object: &Json| {
        wanted.iter().all(|(name, value)| field(object, name).is_some_and(|it| same(it, value)))
    };
    collect(api, &endpoint, url, matches)
}

/// The object with this id, or `None` if the list certainly lacks it.
pub fn find(api: &Api, endpoint: &Endpoint, id: &str) -> Result<Option<Json>> {
    let has_id = |object: &Json| api.id_of(object).or_else(|| text(object)).is_some_and(|it| it == id);
    let Matches { mut objects, extent } = collect(api, endpoint, api.url(&endpoint.path, id)?, has_id)?;
    if objects.is_empty() && extent == Extent::Part {
        return Err(Failure::permanent(unfollowed(&endpoint.path)));
    }
    Ok(objects.pop())
}

pub fn unfollowed(path: &str) -> String {
    format!("the list at {path} has more pages and no link to them: ask for larger pages in its query")
}

fn collect(
    api: &Api,
    endpoint: &Endpoint,
    mut url: String,
    matches: impl Fn(&Json) -> bool,
) -> Result<Matches> {
    let (mut objects, mut seen) = (Vec::new(), 0);
    for number in 0..MAX_PAGES {
        let response = api.ask(endpoint, &url)?;
        if api.is_absent(&response) {
            return Ok(Matches { objects, extent: if number == 0 { Extent::Missing } else { Extent::Part } });
        }
        let response = response.success()?;
        let page = document(&response)?;
        let content = api.opened(page.clone());
        let listed = listed(api, &content).ok_or_else(|| response.failure("expected a list of objects"))?;
        objects.extend(listed.iter().filter(|object| matches(object)).cloned());
        seen += listed.len();
        match next_page(&response, &page) {
            Some(next) => url = next,
            None if goes_on(&response, &page, seen) => return Ok(Matches { objects, extent: Extent::Part }),
            None => return Ok(Matches { objects, extent: Extent::Whole }),
        }
    }
    Err(Failure::permanent(format!("the list at {} has more than {MAX_PAGES} pages", endpoint.path)))
}

/// The objects in a bare list, in an envelope, or the one that a query gave.
fn listed<'p>(api: &Api, page: &'p Json) -> Option<&'p [Json]> {
    let collection = api.rest.collection();
    let names = [collection.rsplit('/').next().unwrap_or_default(), "items", "data", "results", "value"];
    let usual = || names.iter().find_map(|name| page[name].as_array());
    match page {
        Json::Array(objects) => Some(objects),
        _ if api.id_of(page).is_some() => Some(std::slice::from_ref(page)),
        _ => usual().or_else(|| page.as_object()?.values().find_map(Json::as_array)).map(Vec::as_slice),
    }
}

fn next_page(response: &Response, page: &Json) -> Option<String> {
    let is_link = |link: &&str| link.starts_with(['/', '?']) || link.contains('?') || link.contains("://");
    let in_body = || LINKS.iter().find_map(|name| field(page, name)?.as_str().filter(is_link));
    response.link("next").or_else(|| response.resolve(in_body()?))
}

fn goes_on(response: &Response, page: &Json, seen: usize) -> bool {
    let is_set = |value: &Json| value == true || text(value).is_some_and(|it| !matches!(&*it, "" | "0"));
    let total = response.header("x-total-count").and_then(|total| total.parse::<usize>().ok());
    total.is_some_and(|total| total > seen)
        || LINKS.iter().chain(CURSORS).any(|name| field(page, name).is_some_and(is_set))
}
