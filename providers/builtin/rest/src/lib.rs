//! Any object of a JSON API. By default it is made by a POST to a collection, and lives at an address below that.

mod api;
mod comparison;
mod create;
mod delete;
mod document;
mod job;
mod listing;
mod properties;
mod query;
mod record;
mod resource;
mod update;
mod watch;

use sinter_heap as _;

sinter_sdk::provider! {
    name: "rest",
    needs: { http: "the origin of `base_url`" },
    types: [properties::Rest],
    data: [query::Search],
}
