//! `sinter provider list`.

use console::style;
use sinter_runtime::api::{Grant, ProviderSummary};
use sinter_runtime::service::Shelf;

use super::subject;
use crate::client::Client;
use crate::error::{Error, Exit};
use crate::hosting::Purpose;
use crate::options::Global;
use crate::terminal::{self, plain};

pub async fn run(global: &Global) -> Result<Exit, Error> {
    let providers = match global.server {
        Some(_) => Client::new(global, Purpose::Validate)?.providers().await?,
        None => Shelf::for_operator(&subject::providers(global.load_config()?)).all().await,
    };
    if global.json {
        terminal::print_json(&providers);
    } else {
        providers.iter().for_each(show);
    }
    Ok(if providers.iter().any(|provider| provider.error.is_some()) {
        Exit::Rejected
    } else {
        Exit::Complete
    })
}

fn show(provider: &ProviderSummary) {
    let ProviderSummary { name, source, version, types, look_ups, grants, error, .. } = provider;
    let mut heading = vec![style(plain(name)).bold().to_string()];
    heading.extend(source.as_deref().map(|source| plain(source).into()));
    heading.extend(version.as_deref().map(|version| style(plain(version)).dim().to_string()));
    terminal::print(&heading.join("  "));
    let line = |label, text: &str| terminal::print(&format!("  {:<7} {}", style(label).dim(), plain(text)));
    let names = |names: &[String]| match names.len() {
        0..=subject::FEW_TYPES => names.join(", "),
        many => format!("{many}, which `sinter provider inspect {name}` lists"),
    };
    match error {
        Some(error) => line("error", error),
        None => line("types", &names(types)),
    }
    if !look_ups.is_empty() {
        line("data", &names(look_ups));
    }
    grants
        .iter()
        .flatten()
        .for_each(|Grant { capability, target }| line("allow", &format!("{capability} {target}")));
}
