//! Which providers the engine may ask the catalog about, so that they are loaded before it does.

use std::collections::BTreeSet;
use std::sync::Arc;

use sinter_engine::request::{Command, Message, Request};
use sinter_engine::{Expanded, Tree};

pub type Needs = BTreeSet<Arc<str>>;

pub fn of_tree(tree: &Tree) -> Needs {
    let versions = tree.inventory().resources().flat_map(|resource| &resource.versions);
    let stored = versions.map(|version| version.resource_type.provider.clone());
    stored.chain(tree.registrations().filter_map(registered)).collect()
}

pub fn of_expansion(expanded: &Expanded) -> Needs {
    expanded.types().map(|resource_type| resource_type.provider).collect()
}

pub fn of_request(request: &Request) -> Option<Arc<str>> {
    match &request.command {
        Command::Import { resource_type, .. } => Some(resource_type.provider.clone()),
        Command::Program { message: Message::Register { json, .. }, .. } => registered(json),
        _ => None,
    }
}

fn registered(json: &str) -> Option<Arc<str>> {
    #[derive(serde::Deserialize)]
    struct Resource {
        r#type: String,
    }
    let Resource { r#type } = serde_json::from_str(json).ok()?;
    Some(r#type.split_once("::")?.0.into())
}
