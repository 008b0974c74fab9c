//! The calls that must not be made twice, and their answers, on disk.
//!
//! A call's entry is a file. It comes into being, locked, before the call is sent, and only one process can make it.
//! Its warden holds the lock until the answer is in it. So no entry means never sent, a locked one under way, and
//! an unlocked one without a whole answer that nobody knows.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use chacha20poly1305::aead::Aead;
use chacha20poly1305::{ChaCha20Poly1305, KeyInit, Nonce};
use futures::TryFutureExt;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::message::{self, Called};

const IDENTITY: &str = "identity";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// For so long the lack of an entry shows that a ticket's call was never sent.
const TICKET_LIFE: Duration = DAY.saturating_mul(7);
/// An entry that was collected is removed after this. The margin is for a clock that is set back.
const ENTRY_LIFE: Duration = DAY.saturating_mul(10);
/// The mode that marks an entry as collected.
const COLLECTED: u32 = 0o400;
/// All that the entry of a withdrawn ticket holds.
const WITHDRAWN: &[u8] = b"withdrawn";

/// Costs nothing to make or to clone: its folder is made with the first ticket.
#[derive(Clone)]
pub struct Journal {
    folder: PathBuf,
    prepared: Arc<OnceCell<()>>,
    serves_shared_state: bool,
}

/// The right to send one call, and the key of its answer. It must be stored before the call is sent, and as a secret.
/// Once it is thrown away, nobody can read the entry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    journal: [u8; 16],
    /// In seconds since 1970.
    issued: u64,
    key: [u8; 32],
}

#[derive(Debug)]
pub enum Collected {
    NeverSent,
    /// It was never sent, and now never can be.
    Withdrawn,
    Running,
    /// The call is over. If its provider died, the answer is [`Fault::Lost`](super::Fault::Lost).
    Ended(Called),
    /// Nobody can tell whether the call took effect, for this reason.
    Lost(String),
}

impl Ticket {
    pub fn to_bytes(&self) -> Vec<u8> {
        [&self.journal[..], &self.issued.to_be_bytes(), &self.key].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (journal, rest) = bytes.split_first_chunk()?;
        let (issued, key) = rest.split_first_chunk()?;
        Some(Self { journal: *journal, issued: u64::from_be_bytes(*issued), key: key.try_into().ok()? })
    }

    fn entry(&self, folder: &Path) -> PathBuf {
        folder.join(hex::encode(Sha256::digest(self.to_bytes())))
    }

    /// Each key seals one message, so the nonce can be fixed.
    fn cipher(&self) -> (ChaCha20Poly1305, Nonce) {
        (ChaCha20Poly1305::new(&self.key.into()), Nonce::default())
    }

    /// Why the lack of an entry in this folder would prove nothing.
    fn doubt(&self, folder: &Path) -> io::Result<Option<String>> {
        if identity(folder)? != Some(self.journal) {
            let folder = folder.display();
            return Ok(Some(format!(
                "the call was not recorded in {folder}, but on another machine or in a folder that is gone"
            )));
        }
        let is_stale = now().saturating_sub(self.issued) > TICKET_LIFE.as_secs();
        Ok(is_stale.then(|| "the call began so long ago that its record may have been removed".into()))
    }
}

impl Journal {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder: std::path::absolute(&folder).unwrap_or(folder),
            prepared: Arc::default(),
            serves_shared_state: false,
        }
    }

    /// For a state that hosts on other machines may carry on, which cannot read this journal.
    pub fn for_shared_state(folder: PathBuf) -> Self {
        Self { serves_shared_state: true, ..Self::new(folder) }
    }

    pub(crate) fn serves_shared_state(&self) -> bool {
        self.serves_shared_state
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub async fn issue(&self) -> Result<Ticket, String> {
        let issuing = async {
            let journal = self.ready().await?;
            io::Result::Ok(Ticket { journal, issued: now(), key: random()? })
        };
        issuing.await.map_err(|error| format!("cannot record calls in {}: {error}", self.folder.display()))
    }

    /// Gives its identity. Of the many tickets that a run asks for at once, one makes the folder and prunes it.
    async fn ready(&self) -> io::Result<[u8; 16]> {
        self.prepared.get_or_try_init(|| self.prepare().map_ok(drop)).await?;
        match identity(&self.folder)? {
            Some(identity) => Ok(identity),
            // The folder has been removed since.
            None => self.prepare().await,
        }
    }

    async fn prepare(&self) -> io::Result<[u8; 16]> {
        let folder = self.folder.clone();
        spawn_blocking(move || establish(&folder).inspect(|_| prune(&folder))).await?
    }

    /// Makes sure that a call which has not been sent never is, not even by the warden of a host that was killed.
    /// [`Journal::collect`] says whether that came in time.
    pub async fn withdraw(&self, ticket: &Ticket) -> Result<(), String> {
        let (folder, entry) = (self.folder.clone(), ticket.entry(&self.folder));
        let withdrawing = spawn_blocking(move || publish_whole(&folder, WITHDRAWN, &entry));
        let withdrawn = withdrawing.await.unwrap_or_else(|error| Err(error.into()));
        withdrawn.map_err(|error| format!("cannot record calls in {}: {error}", self.folder.display()))
    }

    /// What has become of a ticket's call. Waits up to `patience` for one that is running. An error says only that
    /// the journal cannot be read just now.
    pub async fn collect(&self, ticket: &Ticket, patience: Duration) -> Result<Collected, String> {
        let start = Instant::now();
        loop {
            let found = self.look(ticket).await;
            let found = found
                .map_err(|error| format!("cannot read the calls in {}: {error}", self.folder.display()))?;
            if !matches!(found, Collected::Running) || start.elapsed() >= patience {
                return Ok(found);
            }
            sleep((start.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(200))).await;
        }
    }

    async fn look(&self, ticket: &Ticket) -> io::Result<Collected> {
        let mut file = match File::open(ticket.entry(&self.folder)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(ticket.doubt(&self.folder)?.map_or(Collected::NeverSent, Collected::Lost));
            }
            opened => opened?,
        };
        match file.try_lock_shared() {
            Err(TryLockError::WouldBlock) => return Ok(Collected::Running),
            locked => locked?,
        }
        let mut sealed = Vec::new();
        file.read_to_end(&mut sealed)?;
        // Where there are no modes, entries are merely kept.
        let _ = file.set_permissions(Permissions::from_mode(COLLECTED));
        if sealed == WITHDRAWN {
            return Ok(Collected::Withdrawn);
        }
        let (cipher, nonce) = ticket.cipher();
        let Ok(frame) = cipher.decrypt(&nonce, &sealed[..]) else {
            return Ok(Collected::Lost(
                "the provider's process was stopped before its answer was kept".into(),
            ));
        };
        let (ending, payload) = message::read(&mut &frame[..]).await?;
        Ok(Collected::Ended(Called::join(ending, payload)))
    }
}

/// A call that is marked as begun.
pub(super) struct Entry {
    file: File,
    ticket: Ticket,
}

impl Entry {
    /// `None` if the ticket has been used, or may have been. Blocks.
    pub fn begin(folder: &Path, ticket: Ticket) -> io::Result<Option<Self>> {
        if ticket.doubt(folder)?.is_some() {
            return Ok(None);
        }
        let draft = NamedTempFile::new_in(folder)?;
        draft.as_file().lock()?;
        Ok(publish(draft, &ticket.entry(folder))?.map(|file| Self { file, ticket }))
    }

    /// Can be tried again after an error, with the same call only. Blocks.
    pub fn keep(&self, called: &Called) -> io::Result<()> {
        let (ending, payload) = called.clone().split();
        let (cipher, nonce) = self.ticket.cipher();
        let sealed = cipher.encrypt(&nonce, &message::frame(&ending, &payload)?[..]);
        let sealed = sealed.map_err(|_| io::Error::other("the answer is too large"))?;
        std::os::unix::fs::FileExt::write_all_at(&self.file, &sealed, 0)?;
        self.file.sync_all()
    }
}

/// Gives a file its name for good, unless another has it.
fn publish(draft: NamedTempFile, path: &Path) -> io::Result<Option<File>> {
    let file = match draft.persist_noclobber(path) {
        Err(refusal) if refusal.error.kind() == ErrorKind::AlreadyExists => return Ok(None),
        persisted => persisted?,
    };
    File::open(path.with_file_name("."))?.sync_all()?;
    Ok(Some(file))
}

fn publish_whole(folder: &Path, content: &[u8], path: &Path) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    publish(draft, path).map(drop)
}

fn identity(folder: &Path) -> io::Result<Option<[u8; 16]>> {
    match fs::read(folder.join(IDENTITY)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => Ok(read?.try_into().ok()),
    }
}

/// The journal's identity, which is made if it has none.
fn establish(folder: &Path) -> io::Result<[u8; 16]> {
    if let Some(identity) = identity(folder)? {
        return Ok(identity);
    }
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    File::open(folder.join(".."))?.sync_all()?;
    publish_whole(folder, &random::<16>()?, &folder.join(IDENTITY))?;
    identity(folder)?.ok_or_else(|| io::Error::other(format!("its file `{IDENTITY}` is damaged; remove it")))
}

fn prune(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let Ok(metadata) = entry.metadata() else { continue };
        let is_old = metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ENTRY_LIFE));
        if is_old && metadata.permissions().mode() & 0o777 == COLLECTED && entry.file_name() != IDENTITY {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

pub(super) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn state(journal: &Journal, ticket: &Ticket) -> Collected {
        journal.collect(ticket, Duration::ZERO).await.unwrap()
    }

    fn answer(text: &'static str) -> Called {
        Called { answer: Ok(text.into()), audit: Vec::new(), remark: None, confined_by: None }
    }

    #[tokio::test]
    async fn a_ticket_begins_one_call_whose_answer_only_it_can_read() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, journal) = (folder.path(), Journal::new(folder.path().into()));
        let ticket = Ticket::from_bytes(&journal.issue().await.unwrap().to_bytes()).unwrap();
        assert!(matches!(state(&journal, &ticket).await, Collected::NeverSent));

        let entry = Entry::begin(folder, ticket.clone()).unwrap().unwrap();
        assert!(Entry::begin(folder, ticket.clone()).unwrap().is_none());
        entry.keep(&answer("correct-horse")).unwrap();
        assert!(matches!(state(&journal, &ticket).await, Collected::Running));
        drop(entry);
        let Collected::Ended(called) = state(&journal, &ticket).await else { panic!("it has ended") };
        assert_eq!(called.answer.unwrap(), "correct-horse");

        let sealed = fs::read(ticket.entry(folder)).unwrap();
        assert!(!String::from_utf8_lossy(&sealed).contains("horse"));
        for length in 0..sealed.len() {
            fs::remove_file(ticket.entry(folder)).unwrap();
            fs::write(ticket.entry(folder), &sealed[..length]).unwrap();
            assert!(matches!(state(&journal, &ticket).await, Collected::Lost(_)), "cut at {length}");
        }
    }

    #[tokio::test]
    async fn a_ticket_is_either_used_or_withdrawn() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, journal) = (folder.path(), Journal::new(folder.path().into()));
        let (unused, used) = (journal.issue().await.unwrap(), journal.issue().await.unwrap());
        let _entry = Entry::begin(folder, used.clone()).unwrap().unwrap();
        for ticket in [&unused, &used] {
            journal.withdraw(ticket).await.unwrap();
        }
        assert!(Entry::begin(folder, unused.clone()).unwrap().is_none());
        assert!(matches!(state(&journal, &unused).await, Collected::Withdrawn));
        assert!(matches!(state(&journal, &used).await, Collected::Running));
    }

    #[tokio::test]
    async fn a_missing_entry_proves_nothing_in_another_journal_or_after_pruning() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, journal) = (folder.path(), Journal::new(folder.path().into()));
        let fresh = journal.issue().await.unwrap();
        let foreign = Ticket { journal: [0; 16], ..fresh.clone() };
        let stale = Ticket { issued: now() - ENTRY_LIFE.as_secs(), ..fresh };
        for ticket in [foreign, stale] {
            assert!(matches!(state(&journal, &ticket).await, Collected::Lost(_)));
            assert!(Entry::begin(folder, ticket).unwrap().is_none());
        }
    }

    #[tokio::test]
    async fn an_answer_is_kept_until_long_after_it_was_collected() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, journal) = (folder.path(), Journal::new(folder.path().into()));
        for (collected, age, stays) in
            [(false, DAY * 400, true), (true, TICKET_LIFE, true), (true, DAY * 11, false)]
        {
            let ticket = journal.issue().await.unwrap();
            let entry = Entry::begin(folder, ticket.clone()).unwrap().unwrap();
            entry.keep(&answer("")).unwrap();
            entry.file.set_modified(SystemTime::now() - age).unwrap();
            drop(entry);
            if collected {
                state(&journal, &ticket).await;
            }
            prune(folder);
            assert_eq!(ticket.entry(folder).exists(), stays, "{collected} {age:?}");
        }
    }
}
