//! Damage to a real backup: where it starts, how much is cut out, then what is put in. Only a backup that
//! is whole may be restored.
#![no_main]

use std::sync::{Arc, LazyLock};

use sinter_model::commit::{Commit, Write};
use sinter_store::{Key, Location, Memory, Store};

static ORIGINAL: LazyLock<(Key, Vec<u8>)> = LazyLock::new(|| {
    let key = Key::generate();
    let store = Store::on_disk(Arc::new(Memory::default()), "memory", key.clone()).expect("a store opens");
    let mut batch = store.batch();
    batch.push(Commit {
        root: "stack".into(),
        writes: vec![Write::Put(b"key".into(), b"value".into())],
        running: true,
        builds: Vec::new(),
        announcements: vec![b"news".into()],
    });
    store.commit(&mut batch, &mut Vec::new()).expect("memory takes a commit");
    let mut backup = Vec::new();
    store.backup(&mut backup).expect("memory takes a backup");
    (key, backup)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [start, cut, inserted @ ..] = bytes else { return };
    let (key, original) = &*ORIGINAL;
    let (before, rest) = original.split_at(original.len().min(usize::from(*start)));
    let backup = [before, inserted, rest.get(usize::from(*cut)..).unwrap_or_default()].concat();

    let folder = tempfile::tempdir().expect("a folder is made");
    let restored =
        Store::restore(&Location::Folder(folder.path().into()), Some(key.clone()), None, &mut &*backup);
    assert_eq!(restored.is_ok(), backup == *original, "{restored:?}");
});
