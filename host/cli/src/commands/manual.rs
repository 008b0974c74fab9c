//! Shell completions and man pages, made from the same definitions as `--help`.

use std::path::PathBuf;

use clap::CommandFactory;

use super::Cli;
use crate::error::{Error, Exit};
use crate::terminal;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Exit {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "sinter", &mut script);
        terminal::print(String::from_utf8_lossy(&script).trim_end());
        Exit::Complete
    }
}

#[derive(clap::Args)]
pub struct Man {
    /// Such as ~/.local/share/man/man1
    folder: PathBuf,
}

impl Man {
    pub fn run(self) -> Result<Exit, Error> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &self.folder))
            .map_err(|why| Error::failed(format!("cannot write to {}: {why}", self.folder.display())))?;
        Ok(Exit::Complete)
    }
}
