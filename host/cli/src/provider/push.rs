//! `sinter provider push`.

use std::path::Path;

use serde_json::json;
use sinter_sandbox::{Source, registry};

use super::subject::{BUILT, Subject};
use crate::error::{Error, Exit};
use crate::options::Global;
use crate::terminal;

#[derive(clap::Args)]
#[group(skip)]
#[command(allow_missing_positional = true)]
pub struct Args {
    /// The component
    #[arg(default_value = BUILT)]
    file: String,
    /// oci://HOST/NAME:TAG. The login is the one that `docker login` made
    reference: String,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit, Error> {
    let reference = args.reference.trim_start_matches("oci://");
    let target = Source::parse(&format!("oci://{reference}"), Path::new(".")).map_err(Error::rejected)?;
    // Loading it first keeps what is not a provider out of the registry.
    let source = Source::parse(&args.file, Path::new(".")).map_err(Error::rejected)?;
    let Subject { manifest, component, .. } = Subject::unconfigured(source)?;
    let published = registry::push(reference, component, &manifest).await.map_err(Error::failed)?;
    let (name, version, digest) = (&manifest.name, &manifest.version, manifest.build.to_string());
    if global.json {
        terminal::print_json(
            &json!({"name": name, "source": target.to_string(), "version": version, "digest": digest, "manifest_digest": published}),
        );
    } else {
        terminal::print(&format!(
            "Pushed {name} {version} to {target}\n  manifest {published}\n  digest {digest}"
        ));
    }
    Ok(Exit::Complete)
}
