//! `import --from-terraform`.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;
use sinter_runtime::api::{ImportState, Outcome, StateImported};
use tempfile::NamedTempFile;

use super::desired::Template;
use super::session::Session;
use crate::error::{Error, Exit};
use crate::terminal::{self, plain};
use crate::{interrupt, render};

const LARGEST_STATE: u64 = 512 << 20;

/// Ends with a preview, so that nobody has to take on trust that the template fits.
pub async fn run(session: &Session<'_>, stack: &str, from: &Path, to: &Path) -> Result<Exit, Error> {
    let (source, target) = (from.display(), to.display());
    let state = read(from).map_err(|error| Error::rejected(format!("cannot read {source}: {error}")))?;
    let mut file = reserve(to).map_err(|error| Error::rejected(format!("cannot write {target}: {error}")))?;
    session
        .confirm(format!("Manage the objects of {source} in {stack}, and delete them with the stack?"))
        .await?;

    let imported =
        interrupt::or_hold_back(session.client.import_state(stack, &ImportState { state })).await?;
    let StateImported { report, template, left_out } = imported;
    let written = file.write_all(template.as_bytes()).and_then(|()| file.as_file().sync_all());
    written.and_then(|()| Ok(file.persist_noclobber(to)?)).map_err(|error| {
        Error::failed(format!(
            "the objects are adopted, but {target} is not written: {error}; import them again"
        ))
    })?;
    session.warn(&report.warnings);
    let outcome = session.client.outcome(stack, report.traversal.as_deref().unwrap_or("latest")).await;
    let report = sinter_runtime::api::Report { warnings: report.warnings, ..outcome.map_err(Error::failed)? };
    for (address, why) in &left_out {
        terminal::note(&plain(&format!("not adopted: {address}: {why}")));
    }

    let files = Template { template: Some(to.into()), environment: Vec::new(), parameter: Vec::new() };
    let preview = interrupt::or_stop(async {
        session.client.preview(stack, &files.bundle(session.global, None)?).await
    })
    .await;
    let mut result = json!(report);
    result["left_out"] = json!(left_out);
    result["pending"] =
        json!(preview.as_ref().ok().map(|it| it.resources.iter().map(|it| &it.name).collect::<Vec<_>>()));
    session.print(&result, |_| {
        let preview = preview
            .as_ref()
            .map(|it| format!("Its preview:\n{}", render::preview(it, &render::Extent::new(true))))
            .unwrap_or_default();
        format!("{}Wrote {}. {preview}", render::report(&report), plain(&target.to_string()))
    });
    let fits = match preview {
        Ok(preview) => preview.outcome == Outcome::Complete && preview.resources.is_empty(),
        Err(error) => {
            return Err(Error::failed(format!("{target} needs an edit before it is used:\n{error}")));
        }
    };
    Ok(if fits && left_out.is_empty() { Exit::Complete } else { Exit::Failed })
}

fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(LARGEST_STATE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_STATE {
        return Err(io::Error::other(format!("it is larger than {} MiB", LARGEST_STATE >> 20)));
    }
    let text = match &bytes[..] {
        // As PowerShell saves what `terraform state pull` prints.
        [0xff, 0xfe, rest @ ..] => {
            let units: Vec<_> = rest.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect();
            String::from_utf16(&units).ok()
        }
        _ => String::from_utf8(bytes).ok(),
    };
    text.ok_or_else(|| io::Error::other("it is not text"))
}

/// A file that can take the template's place, so that nothing is adopted for which none can be written.
fn reserve(path: &Path) -> io::Result<NamedTempFile> {
    if fs::symlink_metadata(path).is_ok() {
        return Err(io::Error::other("it exists; name a new file"));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(folder)
}
