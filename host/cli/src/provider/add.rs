//! `sinter provider add`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde_json::json;
use sinter_model::provider::Build;
use sinter_sandbox::registry::{Lock, write_whole};
use sinter_sandbox::{Config, Manifest, Source, TerraformSource};
use toml_edit::{DocumentMut, Key};

use super::changes::{self, Change};
use super::subject::{self, FEW_TYPES};
use crate::error::{Error, Exit};
use crate::options::Global;
use crate::terminal::{self, plain};

const CHANGES_SHOWN: usize = 100;

#[derive(clap::Args)]
#[group(skip)]
#[command(allow_missing_positional = true)]
pub struct Args {
    /// Its table's name, and so the prefix of its types [default: the name that it gives itself]
    name: Option<String>,
    /// oci://HOST/NAME:TAG, a .wasm file, builtin:NAME, terraform:NAMESPACE/NAME@VERSION, or terraform:PATH
    source: String,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit, Error> {
    let path = global.config.clone().unwrap_or_else(|| "sinter.toml".into());
    let file = path.display().to_string();
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(Error::rejected(format!("cannot read {file}: {error}")));
        }
        read => read.unwrap_or_default(),
    };
    let before = Config::parse(&file, &text, folder)?;

    let source = Source::parse(&args.source, Path::new(".")).map_err(Error::rejected)?;
    let (alone, only) = subject::alone(source.clone());
    let offered = subject::providers(alone);
    let manifest = offered.inspect(&only, &|_| false).await.map_err(Error::rejected)?;
    let source = seen_from(folder, source)?;
    let own = match &source {
        Source::Terraform(TerraformSource::Release(release)) => &release.name,
        Source::Terraform(_) => manifest.name.trim_start_matches("terraform:"),
        _ => &manifest.name,
    };
    let name = args.name.as_deref().unwrap_or(own);
    let lock = Lock::beside(folder);
    let present = before.sources().find(|(present, _)| *present == name).map(|(_, source)| source);
    let has_table = before.written().any(|written| written == name);
    if present.is_some() && args.name.is_none() && present.map(Source::to_string) != Some(source.to_string())
    {
        // A component must not get another's grants or types merely by taking its name.
        return Err(Error::rejected(format!(
            "this provider calls itself `{name}`, a name that is in use; give its table's name, as in `sinter provider add NAME {}`",
            args.source
        )));
    }

    if !global.json {
        describe(name, &source, &manifest, &before);
    }
    let mut changes = None;
    if let Some(present) = present.filter(|_| has_table) {
        let pinned = lock.pinned(name, present).ok().flatten();
        if present.to_string() != source.to_string() || pinned.is_some_and(|pinned| pinned != manifest.build)
        {
            if let Some(earlier) = earlier(name, present, pinned, &before).await {
                let later = offered.inspect(&only, &|_| true).await.map_err(Error::rejected)?;
                changes = Some((earlier.version.clone(), changes::between(&earlier, &later)));
            }
            if !global.json {
                show_changes(changes.as_ref());
            }
            let question = format!("This build gets the grants and the resources of `{name}`. Go ahead?");
            terminal::confirm(&question, global)?;
        }
    }
    let edited =
        if has_table { repoint(&text, name, &source)? } else { append(&text, name, &source, &manifest) };
    Config::parse(&file, &edited, folder)
        .map_err(|faults| Error::rejected(format!("cannot add a table named `{name}`: {faults}")))?;
    if !matches!(source, Source::Builtin(_)) {
        lock.pin(name, &source, manifest.build).map_err(Error::rejected)?;
    }
    if edited != text {
        write_whole(&path, edited.as_bytes())
            .map_err(|error| Error::failed(format!("cannot write {file}: {error}")))?;
    }

    if global.json {
        let (source, digest) = (source.to_string(), manifest.build.to_string());
        terminal::print_json(
            &json!({"name": name, "source": source, "version": manifest.version, "digest": digest, "needs": manifest.needs, "changes": changes.map(|(_, changes)| changes)}),
        );
    } else if has_table {
        terminal::print(&format!(
            "Updated [providers.{name}] in {}. Its grants are as they were.",
            plain(&file)
        ));
    } else {
        terminal::print(&format!(
            "Added [providers.{name}] to {}. Nothing is granted until you write it there.",
            plain(&file)
        ));
    }
    Ok(Exit::Complete)
}

/// The manifest of the build that a table has used so far. Its file may have been overwritten by the new one.
async fn earlier(
    name: &str,
    source: &Source,
    pinned: Option<Build>,
    config: &Config,
) -> Option<Arc<Manifest>> {
    if let Some(manifest) = pinned.and_then(Manifest::remembered) {
        return Some(Arc::new(manifest));
    }
    // The table's own config would pin what has no pin, before anybody has agreed to a change.
    let (config, name) =
        if pinned.is_some() { (config.clone(), name.into()) } else { subject::alone(source.clone()) };
    subject::providers(config).inspect(&name, &|_| true).await.ok()
}

fn show_changes(changes: Option<&(String, Vec<Change>)>) {
    let Some((version, changes)) = changes else {
        return terminal::print("The earlier build cannot be had, so what has changed is not known.");
    };
    if changes.is_empty() {
        return terminal::print(&format!("Its types and what it asks for are as in {}.", plain(version)));
    }
    terminal::print(&format!("Changes since {}:", plain(version)));
    for change in changes.iter().take(CHANGES_SHOWN) {
        terminal::print(&format!("  {}", plain(&change.to_string())));
    }
    if changes.len() > CHANGES_SHOWN {
        terminal::print(&format!("  and {} more, which `--json` lists", changes.len() - CHANGES_SHOWN));
    }
}

/// A path on the command line starts at the current folder, and one in the file at the file's.
fn seen_from(folder: &Path, source: Source) -> Result<Source, Error> {
    let (Source::File { path, .. } | Source::Terraform(TerraformSource::File { path, .. })) = &source else {
        return Ok(source);
    };
    let resolve = |path: &Path| {
        path.canonicalize().map_err(|error| Error::rejected(format!("{}: {error}", path.display())))
    };
    let folder = resolve(folder)?;
    if folder == resolve(Path::new("."))? {
        return Ok(source);
    }
    let path = resolve(path)?;
    let written =
        path.strip_prefix(&folder).map_or_else(|_| path.clone(), |inside| PathBuf::from(".").join(inside));
    let written = written.display().to_string();
    Ok(match source {
        Source::Terraform(_) => Source::Terraform(TerraformSource::File { written, path }),
        _ => Source::File { written, path },
    })
}

fn describe(name: &str, source: &Source, manifest: &Manifest, config: &Config) {
    let line = |label, text: &str| terminal::print(&format!("  {label:<9} {}", plain(text)));
    terminal::print(&plain(&format!("{} {} from {source}", manifest.name, manifest.version)));
    line("digest", &manifest.build.to_string());
    let names = |kinds: Vec<String>| match kinds.len() {
        0..=FEW_TYPES => kinds.iter().map(|kind| format!("{name}::{kind}")).collect::<Vec<_>>().join(", "),
        many => format!("{many}, which `sinter provider inspect {name}` lists"),
    };
    line("types", &names(manifest.types.keys().map(ToString::to_string).collect()));
    if !manifest.look_ups.is_empty() {
        line("data", &names(manifest.look_ups.keys().map(ToString::to_string).collect()));
    }
    if matches!(source, Source::Terraform(_)) {
        line("asks for", "it cannot say; each denial gives the line that would grant it");
    } else if manifest.needs.is_empty() {
        line("asks for", "nothing");
    }
    manifest
        .needs
        .iter()
        .for_each(|need| line("asks for", &format!("allow.{}: {}", need.capability, need.reason)));
    config
        .grants(name)
        .iter()
        .for_each(|(capability, target)| line("has", &format!("allow.{capability}: {target}")));
}

fn repoint(text: &str, name: &str, source: &Source) -> Result<String, Error> {
    let mut document: DocumentMut = text.parse().map_err(Error::rejected)?;
    let Some(value) = document["providers"][name]["source"]
        .as_value_mut()
        .filter(|value| value.as_str() != Some(&source.to_string()))
    else {
        return Ok(text.into());
    };
    let comments = value.decor().clone();
    *value = source.to_string().into();
    *value.decor_mut() = comments;
    Ok(document.to_string())
}

/// What the provider asks for goes in as comments, which grant nothing.
fn append(text: &str, name: &str, source: &Source, manifest: &Manifest) -> String {
    let mut lines = vec![
        format!("[providers.{}]", Key::new(name)),
        format!("source = {}", toml_edit::Value::from(source.to_string())),
    ];
    let required: Vec<_> = manifest
        .config
        .fields()
        .iter()
        .filter(|field| field.required)
        .map(|field| format!("{} = …", plain(field.name)))
        .collect();
    if !required.is_empty() {
        lines.push(format!("# config = {{ {} }}", required.join(", ")));
    }
    for need in &manifest.needs {
        lines.push(format!("# It asks for {}: {}", plain(&need.capability), plain(&need.reason)));
    }
    let gap = if text.is_empty() {
        ""
    } else if text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    format!("{text}{gap}{}\n", lines.join("\n"))
}
