//! `sinter provider list`.

use console::style;
use serde::Serialize;

use super::subject;
use crate::error::{Error, Exit};
use crate::options::Global;
use crate::terminal::{self, plain};

#[derive(Default, Serialize)]
struct Listed {
    name: String,
    source: String,
    version: Option<String>,
    digest: Option<String>,
    types: Vec<String>,
    look_ups: Vec<String>,
    grants: Vec<Grant>,
    /// Why it cannot be loaded.
    error: Option<String>,
}

#[derive(Serialize)]
struct Grant {
    capability: &'static str,
    target: String,
}

pub async fn run(global: &Global) -> Result<Exit, Error> {
    let router = subject::providers(global.load_config()?);
    let (config, mut providers) = (router.sandbox().config(), Vec::new());
    for (name, source) in config.sources() {
        let grants = config.grants(name).into_iter().map(|(capability, target)| Grant { capability, target });
        let listed = Listed {
            name: name.into(),
            source: source.to_string(),
            grants: grants.collect(),
            ..Listed::default()
        };
        providers.push(match router.inspect(name, &|_| false).await {
            Ok(manifest) => Listed {
                version: Some(manifest.version.clone()),
                digest: Some(manifest.build.to_string()),
                types: manifest.types.keys().map(|kind| format!("{name}::{kind}")).collect(),
                look_ups: manifest.look_ups.keys().map(|kind| format!("{name}::{kind}")).collect(),
                ..listed
            },
            Err(error) => Listed { error: Some(error), ..listed },
        });
    }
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

fn show(provider: &Listed) {
    let Listed { name, source, version, types, look_ups, grants, error, .. } = provider;
    let version = version.as_deref().unwrap_or_default();
    terminal::print(
        format!("{}  {}  {}", style(name).bold(), plain(source), style(version).dim()).trim_end(),
    );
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
    grants.iter().for_each(|Grant { capability, target }| line("allow", &format!("{capability} {target}")));
}
