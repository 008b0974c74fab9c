//! Finding objects in a list that may have many pages.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use sinter_sdk::http::{self, Response};
use sinter_sdk::prelude::*;

use crate::api::Api;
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
/// Fields that count the items of all pages.
const TOTALS: &[&str] = &["total", "total_count", "totalCount", "meta.total", "result_info.total_count"];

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

/// The objects whose fields have these values.
pub fn search(api: &Api, wanted: &[(&str, &Json)]) -> Result<Matches> {
    let as_text = |value: &Json| text(value).unwrap_or_else(|| value.to_string());
    let endpoint = api.rest.listing();
    let id = api.rest.chosen_id().unwrap_or_default();
    let url = api.url(&endpoint.path, &id)?;
    let url = wanted.iter().fold(url, |url, (name, value)| with_parameter(&url, name, &as_text(value)));
    // An API may ignore the query, so its answer is filtered again.
    let matches = |object: &Json| {
        wanted.iter().all(|(name, value)| {
            let found = field(object, name).unwrap_or(&Json::Null);
            same(found, value) || text(found).is_some_and(|found| Some(found) == text(value))
        })
    };
    collect(api, &endpoint, url, &id, matches)
}

/// The object with this id, or `None` if the list certainly lacks it. Some APIs list a name in another case
/// than it was given in.
pub fn find(api: &Api, endpoint: &Endpoint, id: &str) -> Result<Option<Json>> {
    let id_of = |object: &Json| api.id_of(object).or_else(|| text(object));
    let is_alike = |object: &Json| id_of(object).is_some_and(|it| it.eq_ignore_ascii_case(id));
    let Matches { objects, extent } = collect(api, endpoint, api.url(&endpoint.path, id)?, id, is_alike)?;
    if objects.is_empty() && extent == Extent::Part {
        return Err(Failure::permanent(unfollowed(&endpoint.path)));
    }
    Ok(objects.into_iter().max_by_key(|object| id_of(object).as_deref() == Some(id)))
}

pub fn unfollowed(path: &str) -> String {
    format!("the list at {path} has more pages and no link to them: ask for larger pages in its query")
}

fn with_parameter(url: &str, name: &str, value: &str) -> String {
    let separator = if url.contains('?') { '&' } else { '?' };
    format!("{url}{separator}{}={}", http::escape(name), http::escape(value))
}

fn collect(
    api: &Api,
    endpoint: &Endpoint,
    mut url: String,
    id: &str,
    matches: impl Fn(&Json) -> bool,
) -> Result<Matches> {
    let is_deleted = |object: &Json| api.rest.absent_when.as_ref().is_some_and(|it| it.holds_of_item(object));
    // Pages may overlap, and an API that does not know `page` gives the first one again.
    let (mut objects, mut seen) = (Vec::new(), BTreeSet::new());
    for number in 0..MAX_PAGES {
        let response = api.ask(endpoint, &url, id)?;
        if api.is_absent(&response) {
            return Ok(Matches { objects, extent: if number == 0 { Extent::Missing } else { Extent::Part } });
        }
        let response = response.success()?;
        let page = if response.status == 204 { Json::Null } else { response.parse()? };
        let content = api.opened(page.clone());
        let itself = api.id_of(&content).map(|_| &content);
        let items = listed(api, &content).or(itself.map(|_| &[][..]));
        let items = items.ok_or_else(|| response.failure("expected a list of objects"))?;
        let count = seen.len();
        for object in items {
            if seen.insert(fingerprint(object)) && matches(object) && !is_deleted(object) {
                objects.push(object.clone());
            }
        }
        // A query may give the one object in place of a list.
        if let Some(object) = itself.filter(|object| matches(object) && !is_deleted(object)) {
            return Ok(Matches { objects: vec![object.clone()], extent: Extent::Whole });
        }
        let is_short = total(&response, &page).is_some_and(|total| total > seen.len());
        url = match next_page(&response, &page) {
            Some(next) => next,
            None if is_short && seen.len() > count => numbered_page(&url),
            None if is_short || has_cursor(&page) => return Ok(Matches { objects, extent: Extent::Part }),
            None => return Ok(Matches { objects, extent: Extent::Whole }),
        };
    }
    Err(Failure::permanent(format!("the list at {} has more than {MAX_PAGES} pages", endpoint.path)))
}

fn fingerprint(object: &Json) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(object.to_string())
}

/// The items of a bare list, or of one in an envelope, beside which there may be an empty list of errors.
fn listed<'p>(api: &Api, page: &'p Json) -> Option<&'p [Json]> {
    let collection = api.rest.collection();
    let last = collection.rsplit('/').next().unwrap_or_default();
    let names = [last, "items", "data", "results", "result", "value"];
    let usual = || names.iter().find_map(|name| page[name].as_array());
    let longest = || page.as_object()?.values().filter_map(Json::as_array).max_by_key(|items| items.len());
    match page {
        Json::Null => Some(&[]),
        Json::Array(items) => Some(items),
        _ => usual().or_else(|| longest().filter(|_| api.id_of(page).is_none())).map(Vec::as_slice),
    }
}

fn next_page(response: &Response, page: &Json) -> Option<String> {
    let is_link = |link: &&str| link.starts_with(['/', '?']) || link.contains('?') || link.contains("://");
    let in_body = || LINKS.iter().find_map(|name| field(page, name)?.as_str().filter(is_link));
    response.link("next").or_else(|| response.resolve(in_body()?))
}

/// The address with the next number as its `page`.
fn numbered_page(url: &str) -> String {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (pages, others): (Vec<_>, Vec<_>) =
        query.split('&').filter(|it| !it.is_empty()).partition(|it| it.starts_with("page="));
    let number = pages.last().and_then(|it| it["page=".len()..].parse::<u64>().ok()).unwrap_or(1);
    let others: String = others.iter().flat_map(|it| [*it, "&"]).collect();
    format!("{address}?{others}page={}", number.saturating_add(1))
}

/// How many items the whole list has.
fn total(response: &Response, page: &Json) -> Option<usize> {
    let in_body = || TOTALS.iter().find_map(|name| text(field(page, name)?));
    response.header("x-total-count").map(str::to_owned).or_else(in_body)?.parse().ok()
}

fn has_cursor(page: &Json) -> bool {
    let is_set = |value: &Json| value == true || text(value).is_some_and(|it| !matches!(&*it, "" | "0"));
    LINKS.iter().chain(CURSORS).any(|name| field(page, name).is_some_and(is_set))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_page_keeps_the_rest_of_the_query() {
        assert_eq!(numbered_page("/things"), "/things?page=2");
        assert_eq!(numbered_page("/things?page=2&per_page=9"), "/things?per_page=9&page=3");
    }
}
