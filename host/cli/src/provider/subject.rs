//! The provider that a command is about.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use sinter_sandbox::{Config, Manifest, Sandbox, Source};
use sinter_terraform::Router;
use sinter_terraform::process::Journal;

use crate::error::Error;
use crate::options::Global;
use crate::progress;

/// What `sinter provider build` writes.
pub const BUILT: &str = "./provider.wasm";

/// More types than this are not shown all at once.
pub const FEW_TYPES: usize = 30;

pub struct Subject {
    /// Its name in `sandbox`.
    pub name: String,
    pub sandbox: Sandbox,
    pub manifest: Arc<Manifest>,
    pub component: Bytes,
}

/// Providers of both kinds, only to be described. Nothing comes to their journal.
pub fn providers(config: Config) -> Router {
    let providers = Router::new(Sandbox::new(config), Journal::new(PathBuf::new()));
    providers.on_progress(progress::loading);
    providers
}

impl Subject {
    pub fn find(word: Option<&str>, global: &Global) -> Result<Self, Error> {
        Self::load(Self::locate(word, global)?)
    }

    /// `word` is a name in the config or a source. With none, it is the provider that was built here,
    /// or else the config's only table. Gives a config that has it, and its name there.
    pub fn locate(word: Option<&str>, global: &Global) -> Result<(Config, String), Error> {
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
                Ok(source) if !is_configured => Ok(alone(source)),
                _ => Ok((config.clone(), word.into())),
            };
        }
        let source = Source::parse(word, Path::new(".")).map_err(Error::rejected)?;
        match config.sources().find(|(_, configured)| is_same(configured, &source)) {
            Some((name, _)) => Ok((config.clone(), name.into())),
            None => Ok(alone(source)),
        }
    }

    pub fn unconfigured(source: Source) -> Result<Self, Error> {
        Self::load(alone(source))
    }

    fn load((config, name): (Config, String)) -> Result<Self, Error> {
        let sandbox = providers(config).sandbox().clone();
        let (manifest, component) = sandbox.inspect(&name).map_err(Error::rejected)?;
        Ok(Self { name, sandbox, manifest, component })
    }
}

/// With no settings, no grants and no pin.
pub fn alone(source: Source) -> (Config, String) {
    let text = source.to_string();
    let name = match &source {
        Source::Builtin(name) => name,
        _ => text.rsplit('/').next().and_then(|last| last.split(['.', ':', '@']).next()).unwrap_or_default(),
    };
    (Config::single(name, source.clone()), name.into())
}

fn is_same(left: &Source, right: &Source) -> bool {
    match (left, right) {
        (Source::File { path: left, .. }, Source::File { path: right, .. }) => {
            left.canonicalize().is_ok_and(|left| right.canonicalize().is_ok_and(|right| left == right))
        }
        _ => left == right,
    }
}
