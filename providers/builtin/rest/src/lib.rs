//! Any object of a JSON API that has a collection to POST to, and an address for each member.

mod api;
mod create;
mod document;
mod job;
mod resource;
mod watch;

sinter_sdk::provider! { name: "rest", needs: { http: "the origin of `base_url`" }, types: [resource::Rest] }
