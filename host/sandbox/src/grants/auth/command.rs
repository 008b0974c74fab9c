//! `auth.command`: runs the operator's program, with no shell, and takes what it prints.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, SystemTime};
use std::{env, io};

use tokio::io::AsyncReadExt;

use super::issuer::MAX_ANSWER;
use super::{ASSUMED_LIFE, Obtained, Proof};
use crate::text::size;

/// Long enough for a person to sign in with a browser.
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Default, PartialEq)]
pub struct Command {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    /// Added to the host's own.
    pub environment: Vec<(String, String)>,
    pub folder: Option<PathBuf>,
    /// What to say if the program is not there.
    pub install_hint: Option<String>,
}

impl Command {
    pub(super) async fn obtain(&self) -> Result<Obtained, String> {
        let proof = Proof::token(&self.output().await?).map_err(|fault| self.blame(&fault))?;
        Ok(Obtained::new(proof, Some(SystemTime::now() + ASSUMED_LIFE)))
    }

    /// Names the program without its arguments, which may hold a secret.
    pub(super) fn blame(&self, fault: &str) -> String {
        format!("`{}`: {fault}", self.program.display())
    }

    pub(super) async fn output(&self) -> Result<String, String> {
        let output = tokio::time::timeout(TIMEOUT, self.run()).await;
        let late = || format!("it did not end within {}", humantime::format_duration(TIMEOUT));
        output.unwrap_or_else(|_| Err(late())).map_err(|fault| self.blame(&fault))
    }

    async fn run(&self) -> Result<String, String> {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.arguments).envs(self.environment.iter().cloned());
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        // Nobody can tell what in its standard error is secret, so that goes to the operator and into no event.
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::inherit()).kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| match (error.kind(), &self.install_hint) {
            (io::ErrorKind::NotFound, _) if self.exists() => {
                "the interpreter on its `#!` line is not installed, or that line ends in CRLF".into()
            }
            (io::ErrorKind::NotFound, Some(hint)) => format!("it is not installed: {}", hint.trim()),
            (io::ErrorKind::NotFound, None) => "it is not installed".into(),
            _ => format!("cannot run it: {error}"),
        })?;
        let (mut printed, stdout) = (Vec::new(), child.stdout.take().expect("it is piped"));
        stdout
            .take(MAX_ANSWER as u64 + 1)
            .read_to_end(&mut printed)
            .await
            .map_err(|error| error.to_string())?;
        if printed.len() > MAX_ANSWER {
            return Err(format!("it printed more than {}", size(MAX_ANSWER)));
        }
        let status = child.wait().await.map_err(|error| error.to_string())?;
        if !status.success() {
            return Err(format!("it ended with {status}; its own message is on the host's standard error"));
        }
        let text = str::from_utf8(&printed).map_err(|_| "what it printed is not UTF-8")?;
        Ok(text.trim_start_matches('\u{feff}').into())
    }

    /// A whole path is the same under any folder of `PATH`.
    fn exists(&self) -> bool {
        let path = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&path).any(|folder| folder.join(&self.program).is_file())
    }
}
