//! The options that every command takes.

use std::path::PathBuf;

use sinter_sandbox::Config;
use sinter_store::Location;

use crate::error::Error;

const DEFAULT_STATE: &str = ".sinter";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// The providers and their grants [default: ./sinter.toml, if it exists]
    #[arg(long, global = true, value_name = "FILE", env = "SINTER_CONFIG", hide_env_values = true)]
    pub config: Option<PathBuf>,
    /// Where the state is kept: a folder, or a postgres:// URL
    #[arg(long, global = true, value_name = "DIR|URL", default_value = DEFAULT_STATE)]
    #[arg(env = "SINTER_STATE", hide_env_values = true)]
    pub state: String,
    /// Use a `sinter serve` and its config and state, with the token in SINTER_TOKEN
    #[arg(long, global = true, value_name = "URL", env = "SINTER_SERVER", hide_env_values = true)]
    pub server: Option<String>,
    /// Print one JSON value, or JSON Lines for a stream
    #[arg(long, global = true)]
    pub json: bool,
    /// Make changes without showing them and asking first
    #[arg(long, short, global = true)]
    pub yes: bool,
    /// Print secrets in the clear
    #[arg(long, global = true)]
    pub show_secrets: bool,
}

impl Global {
    pub fn load_config(&self) -> Result<Config, Error> {
        Ok(Config::load(self.config.as_deref())?)
    }

    pub fn location(&self) -> Result<Location, Error> {
        self.state.parse().map_err(Error::rejected)
    }

    /// A command to suggest, with the options that make it find the same stacks as this one.
    pub fn suggest(&self, words: &str) -> String {
        let config = self.config.as_ref().map(|path| path.display().to_string());
        // A URL may hold a password.
        let state = if self.state.contains("://") { "URL" } else { &self.state };
        let options = [
            ("--config", "SINTER_CONFIG", config.as_deref(), config.as_deref()),
            ("--state", "SINTER_STATE", Some(&*self.state).filter(|it| *it != DEFAULT_STATE), Some(state)),
            ("--server", "SINTER_SERVER", self.server.as_deref(), self.server.as_deref()),
        ];
        let mut line = format!("sinter {words}");
        for (flag, variable, value, shown) in options {
            if value.is_some() && std::env::var(variable).ok().as_deref() != value {
                line += &format!(" {flag} {}", quoted(shown.unwrap_or_default()));
            }
        }
        line
    }
}

/// One word for a shell.
pub fn quoted(word: &str) -> String {
    if word.chars().all(|it| it.is_alphanumeric() || "_-./:".contains(it)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
