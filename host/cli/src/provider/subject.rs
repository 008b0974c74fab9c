//! The provider that a command is about.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use sinter_sandbox::{Config, Manifest, Sandbox, Source};

use crate::error::Error;
use crate::options::Global;
use crate::progress;

/// What `sinter provider build` writes.
pub const BUILT: &str = "./provider.wasm";

pub struct Subject {
    /// Its name in `sandbox`.
    pub name: String,
    pub sandbox: Sandbox,
    pub manifest: Arc<Manifest>,
    pub component: Bytes,
}

pub fn sandbox(config: Config) -> Sandbox {
    let sandbox = Sandbox::new(config);
    sandbox.on_progress(progress::loading);
    sandbox
}

impl Subject {
    /// `word` is a name in the config or a source. With none, it is the provider that was built here,
    /// or else the config's only table.
    pub fn find(word: Option<&str>, global: &Global) -> Result<Self, Error> {
        let config = global.load_config()?;
        let written: Vec<&str> = config.written().collect();
        let word = match (word, &written[..]) {
            (Some(word), _) => word,
            _ if Path::new(BUILT).exists() => BUILT,
            (None, [only]) => only,
            (None, _) => {
                let names: Vec<&str> = config.sources().map(|(name, _)| name).collect();
                let names = names.join(", ");
                return Err(Error::rejected(format!(
                    "there is no {BUILT}; name a .wasm file, or one of {names}"
                )));
            }
        };
        if !word.contains(['/', '.', ':']) {
            let is_configured = config.sources().any(|(name, _)| name == word);
            return match Source::parse(&format!("builtin:{word}"), Path::new("")) {
                Ok(source) if !is_configured => Self::unconfigured(source),
                _ => Self::configured(config.clone(), word),
            };
        }
        let source = Source::parse(word, Path::new(".")).map_err(Error::rejected)?;
        match config.sources().find(|(_, configured)| is_same(configured, &source)) {
            Some((name, _)) => Self::configured(config.clone(), name),
            None => Self::unconfigured(source),
        }
    }

    /// With no settings, no grants and no pin.
    pub fn unconfigured(source: Source) -> Result<Self, Error> {
        let text = source.to_string();
        let name = match &source {
            Source::Builtin(name) => name,
            _ => text
                .rsplit('/')
                .next()
                .and_then(|last| last.split(['.', ':', '@']).next())
                .unwrap_or_default(),
        };
        Self::configured(Config::single(name, source.clone()), name)
    }

    fn configured(config: Config, name: &str) -> Result<Self, Error> {
        let sandbox = sandbox(config);
        let (manifest, component) = sandbox.inspect(name).map_err(Error::rejected)?;
        Ok(Self { name: name.into(), sandbox, manifest, component })
    }
}

fn is_same(left: &Source, right: &Source) -> bool {
    match (left, right) {
        (Source::File { path: left, .. }, Source::File { path: right, .. }) => {
            left.canonicalize().is_ok_and(|left| right.canonicalize().is_ok_and(|right| left == right))
        }
        _ => left == right,
    }
}
