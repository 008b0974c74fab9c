//! The files that a server reads when it starts, and again when it is told to.

use std::path::PathBuf;
use std::sync::Arc;

use sinter_model::Eventually;
use sinter_runtime::{Runtime, Setup};
use sinter_sandbox::Config;
use sinter_server::{Keyring, Reload, Tls, Tokens};
use sinter_terraform::Router as Providers;
use tokio::sync::{Mutex, watch};
use tokio::task::spawn_blocking;

use super::Host;

#[derive(Clone)]
pub struct Files {
    pub config: Option<PathBuf>,
    /// The value of `SINTER_TOKEN`, which cannot change.
    pub first_token: Option<String>,
    pub tokens: Option<PathBuf>,
    /// The chain of certificates, and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
}

/// What the files hold beside the config, which must have the tenants that tokens name.
pub struct Keys {
    pub tokens: Tokens,
    pub tls: Option<Tls>,
}

impl Files {
    pub fn read_keys(&self, config: &Config) -> Result<Keys, String> {
        let tenants: Vec<_> = config.tenants().map(|table| table.tenant.clone()).collect();
        let tokens = Tokens::load(self.first_token.as_deref(), self.tokens.as_deref(), &tenants)?;
        Ok(Keys { tokens, tls: self.tls.as_ref().map(|(chain, key)| Tls::load(chain, key)).transpose()? })
    }
}

pub struct Reloader {
    files: Files,
    runtime: Runtime,
    keyring: Keyring,
    tls: Option<Tls>,
    /// Reloads take turns.
    providers: Mutex<watch::Sender<Providers>>,
}

impl Reloader {
    pub fn new(files: Files, host: &Host, keyring: Keyring, tls: Option<Tls>) -> Self {
        Self {
            files,
            runtime: host.runtime().clone(),
            keyring,
            tls,
            providers: host.providers().clone().into(),
        }
    }

    async fn load(&self) -> Result<String, String> {
        let in_force = self.providers.lock().await;
        let (files, present) = (self.files.clone(), in_force.borrow().clone());
        // A file that has gone is an error, even one that need not have been there at the start.
        let path = files.config.clone().or_else(|| present.sandbox().config().path().map(PathBuf::from));
        let read = move || {
            let config = Config::load(path.as_deref()).map_err(|faults| faults.to_string())?;
            Ok::<_, String>((files.read_keys(&config)?, config.portable_fingerprint(), config))
        };
        let (keys, fingerprint, config) = spawn_blocking(read).await.map_err(|why| why.to_string())??;
        let providers = present.reconfigured(config).await?;

        // From here on nothing fails. A tenant is there before its tokens are.
        self.runtime.reconfigure(Setup::new(Arc::new(providers.clone()), self.runtime.store()));
        in_force.send_replace(providers);
        self.keyring.replace(keys.tokens);
        self.tls.iter().zip(keys.tls).for_each(|(serving, new)| serving.replace(&new));
        Ok(self.runtime.publish_config(&fingerprint))
    }
}

impl Reload for Reloader {
    fn reload(&self) -> Eventually<'_, Result<String, String>> {
        Box::pin(self.load())
    }
}
