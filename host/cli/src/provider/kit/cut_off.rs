//! The provider under test with its network withheld, which stands for a service that refuses every request.

use std::fs;
use std::path::Path;

use sinter_sandbox::{Config, Sandbox};
use toml_edit::DocumentMut;

use crate::options::Global;
use crate::provider::subject::Subject;

/// `None` if its table grants no network. The rules that need this are then not listed as held.
pub async fn sandbox(subject: &Subject, global: &Global) -> Option<Sandbox> {
    let path = global.config.as_deref().unwrap_or(Path::new("sinter.toml"));
    let mut document: DocumentMut = fs::read_to_string(path).ok()?.parse().ok()?;
    // A source that was named on the command line has no grants, even if a table has its name.
    subject.sandbox.config().grants(&subject.name).first()?;
    let allow =
        document.get_mut("providers")?.get_mut(&subject.name)?.get_mut("allow")?.as_table_like_mut()?;
    allow.remove("http").or(allow.remove("tcp"))?;
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let sandbox =
        Sandbox::new(Config::parse(&path.display().to_string(), &document.to_string(), folder).ok()?);
    sandbox.load(&subject.name).await.ok()?;
    Some(sandbox)
}
