//! What is valid in a server's files, and probably not meant.

use std::sync::Arc;
use std::time::Duration;

use sinter_model::tenant::Pattern;
use sinter_runtime::api::Fault;
use sinter_runtime::service::{StackFilter, StackName};
use sinter_runtime::{Handover, Setup};

use crate::Api;
use crate::access::Access;

/// A reload has taken effect by then, and its answer does not wait for a store that is down.
const STORE_PATIENCE: Duration = Duration::from_secs(5);

/// Logs and gives what the files say by themselves.
pub fn of_files(api: &Api) -> Vec<Fault> {
    let (setup, tokens) = (api.service.runtime().setup(), api.tokens.current());
    let of_tokens = tokens.accesses().flat_map(|access| [dead_prefix(access), gap(access, &setup)]).flatten();
    logged(of_tokens.chain(closed_patterns(&setup)).collect())
}

/// Logs and gives the stacks that have changed hands.
pub async fn of_stacks(api: &Api) -> Vec<Fault> {
    let unknown = |why: &str| vec![format!("cannot tell whether a stack has changed hands: {why}")];
    logged(match tokio::time::timeout(STORE_PATIENCE, api.service.runtime().handovers()).await {
        Ok(Ok(found)) => found.iter().map(|(handover, stacks)| handed_over(handover, stacks)).collect(),
        Ok(Err(problem)) => unknown(&problem.to_string()),
        Err(_) => unknown("the store has not answered in time"),
    })
}

fn logged(mut messages: Vec<String>) -> Vec<Fault> {
    messages.sort();
    for message in &messages {
        tracing::warn!("{message}");
    }
    messages.into_iter().map(|message| Fault { message, ..Fault::default() }).collect()
}

fn handed_over(Handover { from, to }: &Handover, stacks: &[Arc<str>]) -> String {
    let named = stacks.iter().take(3).map(|stack| format!("`{stack}`")).collect::<Vec<_>>().join(", ");
    let more = if stacks.len() > 3 { format!(" and {} more", stacks.len() - 3) } else { String::new() };
    let from = from.as_ref().map_or("no tenant".into(), |from| format!("tenant `{from}`"));
    match to {
        None => format!(
            "no pattern covers these stacks of {from}, so they have no providers until one does again: {named}{more}"
        ),
        Some(to) => format!(
            "these stacks of {from} now belong to tenant `{to}`, which can read their outputs and history, and \
             whose providers their next `up` uses: {named}{more}"
        ),
    }
}

/// A pattern that is written as a token's prefix is.
fn closed_patterns(setup: &Setup) -> impl Iterator<Item = String> {
    setup.tenants().flat_map(|tenant| {
        let closed = tenant.stacks.iter().filter(|it| !it.is_open && it.stem.ends_with(['-', '_']));
        closed.map(|it| {
            format!("`{it}` of tenant `{}` is one stack's name; did you mean `{it}*`?", tenant.name)
        })
    })
}

fn dead_prefix(Access { name, visible, .. }: &Access) -> Option<String> {
    let StackFilter::Prefixes(prefixes) = visible else { return None };
    if prefixes.is_empty() {
        return Some(format!("token {name:?} reaches no stack, as its `prefixes` are empty"));
    }
    let dead = prefixes.iter().find(|it| !it.is_empty() && it.parse::<StackName>().is_err())?;
    let hint = if dead.contains('*') { "; a prefix has no `*`" } else { "" };
    Some(format!("no stack's name can begin with {dead:?}, a prefix of token {name:?}{hint}"))
}

/// A token that seems to be a tenant's, and can make a stack of no tenant, can use every provider.
fn gap(Access { name, visible, writes }: &Access, setup: &Setup) -> Option<String> {
    let (StackFilter::Prefixes(prefixes), true) = (visible, writes) else { return None };
    let wide = prefixes.iter().find(|it| setup.view_of_prefix(it).tenant().is_none())?;
    let reached: Vec<_> =
        prefixes.iter().map(|it| Pattern { stem: it.as_str().into(), is_open: true }).collect();
    let is_reached = |own: &Pattern| reached.iter().any(|pattern| pattern.overlaps(own));
    let tenants = setup.tenants().filter(|tenant| tenant.stacks.iter().any(is_reached));
    let tenant = tenants.map(|tenant| &tenant.name).min()?;
    Some(format!(
        "token {name:?} reaches stacks of tenant `{tenant}`, and by the prefix {wide:?} also stacks of no tenant, \
         which may use every provider; to confine it, give it `tenant` in place of `prefixes`"
    ))
}
