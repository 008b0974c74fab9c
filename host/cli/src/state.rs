//! The commands on the state as a whole: `backup`, `restore` and `rotate-key`.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use futures::StreamExt;
use serde_json::json;
use sinter_store::{Key, Location, Store, Summary, looks_like_backup};
use tokio::task::block_in_place;

use crate::client::Client;
use crate::error::{Error, Exit};
use crate::hosting::Purpose;
use crate::options::Global;
use crate::terminal;

const NEW_KEY: &str = "SINTER_NEW_KEY";
/// The process that hosts the state may end while it sends a backup.
const ATTEMPTS: usize = 3;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write all the state to an encrypted file, also while stacks are running
    Backup {
        /// The file to write. Only an earlier backup is overwritten
        file: PathBuf,
    },
    /// Read a backup into a new state folder or an empty database
    Restore {
        /// A file that `sinter backup` wrote
        file: PathBuf,
        /// The key of the state that the backup was made from [default: the key of the new state]
        #[arg(long, value_name = "FILE")]
        key_file: Option<PathBuf>,
    },
    /// Encrypt the state again, with the key in SINTER_NEW_KEY or else with a new key file
    RotateKey,
}

impl Command {
    pub async fn run(self, global: &Global) -> Result<Exit, Error> {
        match self {
            Self::Backup { file } => backup(&file, global).await?,
            Self::Restore { file, key_file } => {
                block_in_place(|| restore(&file, key_file.as_deref(), global))?
            }
            Self::RotateKey => block_in_place(|| rotate_key(global))?,
        }
        Ok(Exit::Complete)
    }
}

async fn backup(path: &Path, global: &Global) -> Result<(), Error> {
    let mut attempts = 1..ATTEMPTS;
    let bytes = loop {
        let store = open_unless_hosted(global)?;
        let mut draft = Draft::begin(path)?;
        let written = match store {
            Some(store) => block_in_place(|| store.backup(&mut draft.file)).map(drop).map_err(Error::failed),
            None => fetch(&mut draft.file, global).await,
        };
        match written {
            Ok(()) => break draft.finish().map_err(|cause| Error::failed(cannot_write(path, cause)))?,
            Err(error) if error.problem.is_some() || attempts.next().is_none() => return Err(error),
            Err(_) => {}
        }
    };
    if global.json {
        terminal::print_json(&json!({"file": path.to_string_lossy(), "bytes": bytes}));
    }
    terminal::note(&format!(
        "Wrote {} ({bytes} bytes). It is encrypted with the state's key, which a restore needs: keep that too.",
        terminal::plain(&path.to_string_lossy())
    ));
    Ok(())
}

/// `None` if a server or another process has the state.
fn open_unless_hosted(global: &Global) -> Result<Option<Store>, Error> {
    if global.server.is_some() {
        return Ok(None);
    }
    let location = global.location()?;
    if !location.has_state() {
        return Err(Error::rejected(format!("there is no state in {location}")));
    }
    match block_in_place(|| Store::open(&location)) {
        Err(sinter_store::Error::Locked(_)) => Ok(None),
        opened => opened.map(Some).map_err(Error::rejected),
    }
}

async fn fetch(file: &mut File, global: &Global) -> Result<(), Error> {
    let client = Client::new(global, Purpose::Read)?;
    let fetching = async {
        let mut chunks = client.backup().await?.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|cause| Error::failed(format!("the backup broke off: {cause}")))?;
            file.write_all(&chunk)
                .map_err(|cause| Error::failed(format!("cannot write the backup: {cause}")))?;
        }
        Ok(())
    };
    let fetched = fetching.await;
    client.close().await;
    fetched
}

/// A file that takes the backup's name only once it is whole, so that an earlier backup is never lost.
struct Draft<'a> {
    file: File,
    path: PathBuf,
    target: &'a Path,
}

impl<'a> Draft<'a> {
    fn begin(target: &'a Path) -> Result<Self, Error> {
        let refuse = |cause| Error::rejected(cannot_write(target, cause));
        let is_backup = || File::open(target).is_ok_and(|mut file| looks_like_backup(&mut file));
        if fs::metadata(target).is_ok_and(|found| !found.is_file() || !is_backup()) {
            return Err(refuse(io::Error::other("it exists, and is not an earlier backup")));
        }
        let path = target.with_added_extension("sinter-partial");
        // One that nobody has locked was left by a backup that was killed.
        if let Ok(left) = File::open(&path) {
            Self::lock(&left, &path).and_then(|()| fs::remove_file(&path)).map_err(refuse)?;
        }
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path).map_err(refuse)?;
        Self::lock(&file, &path).map_err(refuse)?;
        Ok(Self { file, path, target })
    }

    /// Only the holder of the lock renames or removes the file at `path`.
    fn lock(file: &File, path: &Path) -> io::Result<()> {
        match file.try_lock() {
            Ok(()) if is_at(file, path) => Ok(()),
            Ok(()) | Err(TryLockError::WouldBlock) => Err(io::Error::other("another backup is writing it")),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Returns its size.
    fn finish(self) -> io::Result<u64> {
        self.file.sync_all()?;
        fs::rename(&self.path, self.target)?;
        File::open(self.target.with_file_name("."))?.sync_all()?;
        Ok(self.file.metadata()?.len())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if is_at(&self.file, &self.path) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn is_at(file: &File, path: &Path) -> bool {
    matches!((file.metadata(), fs::metadata(path)), (Ok(open), Ok(named)) if open.ino() == named.ino())
}

fn cannot_write(path: &Path, cause: io::Error) -> String {
    format!("cannot write the backup to {}: {cause}", path.display())
}

fn restore(path: &Path, key_file: Option<&Path>, global: &Global) -> Result<(), Error> {
    let location = own_state(global, "restore")?;
    let file = File::open(path)
        .map_err(|cause| Error::rejected(format!("cannot read {}: {cause}", path.display())))?;
    let restoring = || {
        let (key, backup_key) =
            (Key::from_variable(Key::VARIABLE)?, key_file.map(Key::from_file).transpose()?);
        Store::restore(&location, key, backup_key, &mut BufReader::new(file))
    };
    let summary = restoring().map_err(refusal)?;
    report(global, summary, &format!("Restored {} to {location}.", stacks(summary.stacks)));
    if summary.running > 0 {
        let running = stacks(summary.running);
        terminal::note(&format!(
            "Work was in flight in {running}: `sinter wait` or `sinter serve` carries it on."
        ));
    }
    Ok(())
}

fn rotate_key(global: &Global) -> Result<(), Error> {
    let location = own_state(global, "rotate-key")?;
    let [key, new] = [Key::VARIABLE, NEW_KEY].map(|name| Key::from_variable(name).map_err(Error::rejected));
    let (key, new) = (key?, new?);
    let advice = if key.is_some() {
        format!("Set {} to the new key from now on.", Key::VARIABLE)
    } else {
        "The key file has the new key.".into()
    };
    terminal::confirm("Earlier backups will still need the present key. Change it?", global)?;
    let summary = Store::rotate_key(&location, key, new).map_err(refusal)?;
    report(global, summary, &format!("Encrypted {} again. {advice}", stacks(summary.stacks)));
    Ok(())
}

fn own_state(global: &Global, command: &str) -> Result<Location, Error> {
    if global.server.is_some() {
        return Err(Error::rejected(format!(
            "`sinter {command}` works on the state itself: give --state, not --server"
        )));
    }
    global.location()
}

fn refusal(error: sinter_store::Error) -> Error {
    match error {
        sinter_store::Error::Locked(_) => Error::rejected(format!("{error}: stop it first")),
        sinter_store::Error::Unavailable { .. } => Error::failed(error),
        _ => Error::rejected(error),
    }
}

fn report(global: &Global, summary: Summary, text: &str) {
    if global.json {
        terminal::print_json(&summary);
    }
    terminal::note(&terminal::plain(text));
}

fn stacks(count: u64) -> String {
    format!("{count} stack{}", if count == 1 { "" } else { "s" })
}
