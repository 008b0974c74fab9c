//! A store's whole content as one encrypted stream. `docs/state.md` gives the format.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use serde::Serialize;

use crate::backend::{ANNOUNCEMENT, Entry, FORMAT, Replace, Sink};
use crate::key::{KeyId, Sealer, random};
use crate::local::Folder;
use crate::{Error, Key, Location, Result, Store};

const MAGIC: &[u8; 14] = b"sinter-backup\n";
const HEADER: usize = MAGIC.len() + 4 + size_of::<KeyId>() + 16;

/// A frame is sent once it holds this much.
const FRAME: usize = 1 << 20;
const ROWS_PER_READ: usize = 1024;

/// What a backup, a restore or a rotation covered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub stacks: u64,
    /// The stacks that have work in flight.
    pub running: u64,
    pub rows: u64,
    pub components: u64,
}

impl Summary {
    fn count(&mut self, entry: &Entry) {
        match entry {
            Entry::Root(root) => {
                self.stacks += 1;
                self.running += u64::from(root.running);
            }
            Entry::Row(..) => self.rows += 1,
            Entry::Component(..) => self.components += 1,
            Entry::Announcement(..) => {}
        }
    }
}

/// Whether `input` begins as a backup does, or is empty.
pub fn looks_like_backup(input: &mut dyn Read) -> bool {
    read_up_to(input, MAGIC.len()).is_ok_and(|start| start.is_empty() || start == MAGIC)
}

impl Store {
    /// Writes the store as one commit left it, while other commits go on.
    pub fn backup(&self, output: &mut dyn Write) -> Result<Summary> {
        let header = [&MAGIC[..], &FORMAT.to_be_bytes(), &self.key.id(), &random::<16>()].concat();
        output.write_all(&header).map_err(unwritable)?;
        let mut frames = FrameWriter { output, header, sealer: self.key.sealer(), index: 0 };

        let mut summary = Summary::default();
        let mut frame = Vec::new();
        self.export(&mut |entry| {
            summary.count(&entry);
            postcard::to_io(&entry, &mut frame).expect("an entry can be written to memory");
            if frame.len() >= FRAME {
                frames.write(&std::mem::take(&mut frame))?;
            }
            Ok(())
        })?;
        if !frame.is_empty() {
            frames.write(&frame)?;
        }
        frames.write(&[])?;
        frames.output.flush().map_err(unwritable)?;
        Ok(summary)
    }

    /// Reads a backup into an empty or new store, all of it or nothing.
    ///
    /// `key` is the store's, as for [`Self::open_with`]. It opens the backup too, unless `backup_key` is given.
    pub fn restore(
        location: &Location,
        key: Option<Key>,
        backup_key: Option<Key>,
        input: &mut dyn Read,
    ) -> Result<Summary> {
        let (header, key_id) = read_header(input)?;
        let backup_key = match (backup_key.or_else(|| key.clone()), location.folder()) {
            (Some(key), _) => Some(key),
            (None, Some(path)) => Folder(path).stored_key()?,
            (None, None) => None,
        };
        let missing = || {
            Error::Key(format!(
                "the backup is encrypted with the key of the state that it was made from: set {}, or pass \
                 --key-file with the file `key` of that state's folder",
                Key::VARIABLE
            ))
        };
        let backup_key = backup_key.ok_or_else(missing)?.require(&key_id, "the backup")?;
        let mut frames = FrameReader { input, header, key: backup_key, index: 0 };

        let store = Self::open_with(location, key)?;
        store.import(Replace::Nothing, &store.key, &mut |sink| frames.read_all(sink))
    }

    /// Gives the whole content, decrypted.
    pub(crate) fn export(&self, sink: Sink) -> Result<()> {
        let view = self.backend.view()?;
        let mut builds = BTreeSet::new();
        for root in view.roots("", false, usize::MAX)? {
            builds.extend(root.builds.iter().copied());
            sink(Entry::Root(root))?;
        }
        // A key begins with a name in UTF-8, which never holds the byte 0xff.
        let mut start = Vec::new();
        loop {
            let rows = view.rows(&start..&[0xff], ROWS_PER_READ)?;
            let Some((last, _)) = rows.last() else { break };
            start = [last, &[0][..]].concat();
            for (key, sealed) in rows {
                let value = self.unseal(&key, &sealed)?;
                sink(Entry::Row(key, value))?;
            }
        }
        for (cursor, sealed) in view.announcements(0, usize::MAX)?.1 {
            sink(Entry::Announcement(cursor, self.unseal(ANNOUNCEMENT, &sealed)?))?;
        }
        for build in builds {
            if let Some(bytes) = view.component(build)? {
                sink(Entry::Component(build, bytes))?;
            }
        }
        Ok(())
    }

    /// Makes the content what `fill` gives, encrypted with `key`.
    pub(crate) fn import(
        &self,
        what: Replace,
        key: &Key,
        fill: &mut dyn FnMut(Sink) -> Result<()>,
    ) -> Result<Summary> {
        let mut summary = Summary::default();
        let mut sealer = key.sealer();
        self.backend.replace(what, key.id(), &mut |sink| {
            fill(&mut |mut entry| {
                summary.count(&entry);
                match &mut entry {
                    Entry::Row(key, value) => *value = sealer.seal(key, value),
                    Entry::Announcement(_, value) => *value = sealer.seal(ANNOUNCEMENT, value),
                    Entry::Root(_) | Entry::Component(..) => {}
                }
                sink(entry)
            })
        })?;
        Ok(summary)
    }
}

/// Binds a frame to its backup and its position, so that none can be dropped, moved or swapped.
fn frame_context(header: &[u8], index: u64) -> Vec<u8> {
    [header, &index.to_be_bytes()].concat()
}

struct FrameWriter<'a> {
    output: &'a mut dyn Write,
    header: Vec<u8>,
    sealer: Sealer,
    index: u64,
}

impl FrameWriter<'_> {
    fn write(&mut self, plain: &[u8]) -> Result<()> {
        let sealed = self.sealer.seal(&frame_context(&self.header, self.index), plain);
        self.index += 1;
        let length = u32::try_from(sealed.len()).map_err(|error| unwritable(io::Error::other(error)))?;
        self.output.write_all(&length.to_be_bytes()).map_err(unwritable)?;
        self.output.write_all(&sealed).map_err(unwritable)
    }
}

struct FrameReader<'a> {
    input: &'a mut dyn Read,
    header: Vec<u8>,
    key: Key,
    index: u64,
}

impl FrameReader<'_> {
    fn read_all(&mut self, sink: Sink) -> Result<()> {
        loop {
            let frame = self.read()?;
            if frame.is_empty() {
                let trailing = !read_up_to(self.input, 1)?.is_empty();
                return if trailing { Err(self.damaged()) } else { Ok(()) };
            }
            let mut rest = &frame[..];
            while !rest.is_empty() {
                let entry;
                (entry, rest) = postcard::take_from_bytes(rest).map_err(|_| self.damaged())?;
                sink(entry)?;
            }
        }
    }

    fn read(&mut self) -> Result<Vec<u8>> {
        let length = read_up_to(self.input, 4)?.try_into().map_err(|_| cut_short())?;
        let length = u32::from_be_bytes(length) as usize;
        let sealed = read_up_to(self.input, length)?;
        if sealed.len() < length {
            return Err(cut_short());
        }
        let context = frame_context(&self.header, self.index);
        self.index += 1;
        self.key.open(&context, &sealed).ok_or_else(|| self.damaged())
    }

    fn damaged(&self) -> Error {
        Error::Backup(format!("is damaged at frame {}. Nothing was restored", self.index))
    }
}

fn read_header(input: &mut dyn Read) -> Result<(Vec<u8>, KeyId)> {
    let header = read_up_to(input, HEADER)?;
    let rest = header.strip_prefix(MAGIC);
    let rest = rest.ok_or_else(|| Error::Backup("is not a file that `sinter backup` wrote".into()))?;
    let (version, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
    let found = u32::from_be_bytes(*version);
    if found > FORMAT {
        return Err(Error::Newer { place: "the backup".into(), found, supported: FORMAT });
    }
    let key_id = *rest.first_chunk().ok_or_else(cut_short)?;
    Ok((header, key_id))
}

/// Allocates only as much as there is, whatever a damaged length says.
fn read_up_to(input: &mut dyn Read, length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = input.take(length as u64).read_to_end(&mut bytes);
    read.map_err(|error| Error::Backup(format!("cannot be read: {error}")))?;
    Ok(bytes)
}

fn cut_short() -> Error {
    Error::Backup("is damaged: it is cut short. Nothing was restored".into())
}

fn unwritable(error: io::Error) -> Error {
    Error::Backup(format!("cannot be written: {error}"))
}
