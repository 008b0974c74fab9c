//! The state folder: its lock, its key file, and what is refused.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use sinter_engine::record;
use sinter_store::{Error, Key, Location, Store};
use tempfile::TempDir;

use crate::rows::{change, commit, put, refusal, row, rows};

struct Folder(TempDir);

impl Folder {
    /// With one row, and a key file.
    fn used() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        commit(&folder.open().unwrap(), [change("web", [put("key", "value")])]);
        folder
    }

    fn location(&self) -> Location {
        Location::Folder(self.path(""))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("state").join(name)
    }

    fn open(&self) -> sinter_store::Result<Store> {
        Store::open_with(&self.location(), None)
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = fs::read_dir(self.path("")).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    #[track_caller]
    fn assert_refused_untouched(&self, key: Option<Key>, fault: &str) {
        let before = self.files();
        let message = refusal(Store::open_with(&self.location(), key));
        assert!(message.contains(fault), "{message}, not {fault}");
        assert!(self.files() == before, "the folder was changed");
    }

    #[track_caller]
    fn assert_whole(&self) {
        assert_eq!(rows(&self.open().unwrap(), "web"), [row("key", "value")]);
    }
}

#[test]
fn only_the_owner_can_read_the_folder_and_its_files() {
    let folder = Folder::used();
    for path in folder.files().into_keys().chain([folder.path("")]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn the_folder_is_locked_until_the_store_is_closed() {
    let folder = Folder::used();
    let first = folder.open().unwrap();
    assert!(matches!(folder.open(), Err(Error::Locked(_))));
    first.close();
    folder.assert_whole();
    assert!(refusal(first.snapshot("web")).contains("closed"));
}

#[test]
fn reading_writes_nothing() {
    let folder = Folder::used();
    let before = folder.files();
    folder.assert_whole();
    assert!(folder.files() == before);
}

#[test]
fn a_damaged_file_is_refused_or_else_reads_as_it_was_written() {
    let folder = Folder::used();
    let file = folder.path("state.redb");
    let whole = fs::read(&file).unwrap();
    for content in
        [&b""[..], b"not a database", &whole[..100], &whole[..whole.len() / 2], &vec![0; whole.len()]]
    {
        fs::write(&file, content).unwrap();
        folder.assert_refused_untouched(None, "is damaged");
    }

    let mut refused = 0;
    for start in (0..512).step_by(16).chain((4096..whole.len()).step_by(4096)) {
        let mut damaged = whole.clone();
        damaged[start..start + 16].iter_mut().for_each(|byte| *byte ^= 0x5a);
        fs::write(&file, &damaged).unwrap();
        match folder.open() {
            // The page was a free one.
            Ok(store) => assert_eq!(rows(&store, "web"), [row("key", "value")], "damage at {start}"),
            Err(Error::Damaged { .. }) => refused += 1,
            Err(other) => panic!("damage at {start}: {other}"),
        }
        assert!(fs::read(&file).unwrap() == damaged, "damage at {start} changed the file");
    }
    assert!(refused > 3, "only {refused} were refused");
}

#[test]
fn state_from_a_newer_release_is_refused() {
    let folder = Folder::used();
    let database = redb::Database::open(folder.path("state.redb")).unwrap();
    let transaction = database.begin_write().unwrap();
    let meta = redb::TableDefinition::<&str, &[u8]>::new("meta");
    transaction.open_table(meta).unwrap().insert("format", &u32::MAX.to_be_bytes()[..]).unwrap();
    transaction.commit().unwrap();
    drop(database);
    folder.assert_refused_untouched(None, "newer release");
}

#[test]
fn an_older_format_is_raised_by_the_first_commit_and_not_by_reading() {
    let folder = Folder::used();
    let swap_format = |format: u32| {
        let database = redb::Database::open(folder.path("state.redb")).unwrap();
        let transaction = database.begin_write().unwrap();
        let mut meta = transaction.open_table(redb::TableDefinition::<&str, &[u8]>::new("meta")).unwrap();
        let before = meta.insert("format", &format.to_be_bytes()[..]).unwrap().unwrap().value().to_vec();
        drop(meta);
        transaction.commit().unwrap();
        u32::from_be_bytes(before.try_into().unwrap())
    };
    let present = swap_format(1);
    assert!(present >= record::FORMAT.into(), "a release that cannot read the records must refuse the store");
    folder.assert_whole();
    assert_eq!(swap_format(1), 1);
    commit(&folder.open().unwrap(), [change("web", [put("key", "value")])]);
    assert_eq!(swap_format(1), present);
}

#[test]
fn damage_to_the_last_commit_is_refused_after_a_clean_exit_and_undoes_it_after_a_kill() {
    let folder = Folder::used();
    let (file, store) = (folder.path("state.redb"), folder.open().unwrap());
    commit(&store, [change("web", [put("earlier", "")])]);
    commit(&store, [change("web", [put("the last commit", "")])]);
    let killed = fs::read(&file).unwrap();
    store.close();
    let closed = fs::read(&file).unwrap();
    let damage = |mut bytes: Vec<u8>| {
        while let Some(offset) = bytes.windows(8).position(|text| text == b"the last") {
            bytes[offset] = 0;
        }
        fs::write(&file, bytes).unwrap();
    };
    damage(closed);
    folder.assert_refused_untouched(None, "is damaged");
    damage(killed);
    assert_eq!(rows(&folder.open().unwrap(), "web"), [row("earlier", ""), row("key", "value")]);
}

#[test]
fn a_path_that_cannot_be_a_folder_is_refused() {
    let folder = Folder::used();
    for path in [folder.path("key"), folder.path("key/below")] {
        assert!(matches!(Store::open_with(&Location::Folder(path), None), Err(Error::Unwritable { .. })));
    }
}

#[test]
fn a_wrong_malformed_or_missing_key_is_refused() {
    let folder = Folder::used();
    folder.assert_refused_untouched(Some(Key::generate()), "wrong key");
    fs::write(folder.path("key"), "too short").unwrap();
    folder.assert_refused_untouched(None, "32 bytes in base64");
    fs::remove_file(folder.path("key")).unwrap();
    folder.assert_refused_untouched(None, "its key is missing");
}

#[test]
fn a_crash_on_first_use_is_not_taken_for_damage() {
    let folder = Folder::used();
    fs::remove_file(folder.path("state.redb")).unwrap();
    fs::write(folder.path("state.redb.new"), "half").unwrap();
    assert_eq!(folder.open().unwrap().roots(None, 1).unwrap(), []);
}

#[test]
fn a_rotation_that_is_cut_off_before_or_after_its_commit_leaves_state_that_opens() {
    let folder = Folder::used();
    let read = |name| fs::read(folder.path(name)).unwrap();
    let (old_key, old_state) = (read("key"), read("state.redb"));
    Store::rotate_key(&folder.location(), None, None).unwrap();
    let (new_key, new_state) = (read("key"), read("state.redb"));
    assert_ne!(old_key, new_key);
    folder.assert_whole();

    for (state, key) in [(&old_state, &old_key), (&new_state, &new_key)] {
        for (name, content) in [("state.redb", state), ("key", &old_key), ("key.new", &new_key)] {
            fs::write(folder.path(name), content).unwrap();
        }
        folder.assert_whole();
        assert_eq!(read("key"), *key);
    }
}
