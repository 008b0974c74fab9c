//! What every store must do. Each case runs on redb and on PostgreSQL.

use std::collections::BTreeMap;

use sinter_engine::record;
use sinter_harness::Postgres;
use sinter_model::commit::{Commit, Write};
use sinter_store::{ANNOUNCEMENTS_KEPT, Key, Location, Root, SPARE_COMPONENTS, Store, Summary};
use tempfile::TempDir;

use crate::rows::{build_of, change, commit, contains, put, refusal, row, rows};

/// Somewhere for a store to be.
struct Place {
    location: Location,
    key: Key,
    server: Option<(Postgres, String)>,
    _folder: TempDir,
}

impl Place {
    fn redb() -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::Folder(folder.path().join("state"));
        Some(Self { location, key: Key::generate(), server: None, _folder: folder })
    }

    fn postgres() -> Option<Self> {
        let server = Postgres::start()?;
        let url = server.database();
        Some(Self { location: url.parse().unwrap(), server: Some((server, url)), ..Self::redb()? })
    }

    fn open(&self) -> Store {
        Store::open_with(&self.location, Some(self.key.clone())).unwrap()
    }

    fn restore(&self, key: &Key, mut backup: &[u8]) -> sinter_store::Result<Summary> {
        Store::restore(&self.location, Some(self.key.clone()), Some(key.clone()), &mut backup)
    }

    /// Whether the text is anywhere in what the store has written.
    fn shows(&self, text: &str) -> bool {
        match &self.server {
            None => {
                contains(&std::fs::read(self.location.folder().unwrap().join("state.redb")).unwrap(), text)
            }
            Some((server, url)) => {
                let dump = server.program("pg_dump").arg(url).output().unwrap().stdout;
                contains(&dump, text) || contains(&dump, &hex::encode(text))
            }
        }
    }
}

macro_rules! on_both {
    ($($case:ident,)*) => {
        on_both!(redb: $($case)*);
        on_both!(postgres: $($case)*);
    };
    ($store:ident: $($case:ident)*) => {
        mod $store {$(
            #[test]
            fn $case() {
                if let Some(place) = super::Place::$store() {
                    super::$case(&place);
                }
            }
        )*}
    };
}

on_both! {
    random_writes_give_what_a_map_gives,
    a_snapshot_does_not_see_later_commits,
    roots_are_listed_by_name_for_as_long_as_they_have_rows,
    the_log_of_announcements_is_ordered_and_bounded,
    a_component_stays_while_a_root_names_it,
    no_value_is_stored_in_the_clear,
    a_rotation_locks_out_the_old_key,
    a_backup_of_the_other_store_restores_under_another_key,
    a_faulty_backup_restores_nothing,
}

fn random_writes_give_what_a_map_gives(place: &Place) {
    let mut random = fastrand::Rng::with_seed(1);
    // One name begins another, and the keys hold the bytes that might be taken for a separator.
    let mut models = ["a", "a-b", "é"].map(|root| (root, BTreeMap::<Vec<u8>, Vec<u8>>::new()));
    let key = |random: &mut fastrand::Rng| -> Vec<u8> {
        (0..random.usize(1..4)).map(|_| [0, 1, b'b', 0xfe][random.usize(..4)]).collect()
    };
    let mut store = place.open();
    for round in 0..60 {
        let commits = models.each_mut().map(|(root, model)| {
            let writes: Vec<_> = (0..random.usize(..20))
                .map(|_| match random.u8(..10) {
                    0 => Write::DeleteRange(key(&mut random)..key(&mut random)),
                    1..3 => Write::Delete(key(&mut random)),
                    _ => Write::Put(key(&mut random), vec![random.u8(..); random.usize(..3) * 3000]),
                })
                .collect();
            for write in writes.clone() {
                match write {
                    Write::Put(key, value) => drop(model.insert(key, value)),
                    Write::Delete(key) => drop(model.remove(&key)),
                    Write::DeleteRange(keys) => model.retain(|key, _| !keys.contains(key)),
                }
            }
            change(root, writes)
        });
        commit(&store, commits);
        if round % 20 == 19 {
            store.close();
            store = place.open();
        }
        for (root, model) in &models {
            assert_eq!(rows(&store, root), Vec::from_iter(model.clone()), "{root} in round {round}");
            let snapshot = store.snapshot(root).unwrap();
            let (start, end) = (key(&mut random), key(&mut random));
            let within = model.clone().into_iter().filter(|(key, _)| (&start..&end).contains(&key));
            assert_eq!(snapshot.range(&start..&end, 3).unwrap(), Vec::from_iter(within.take(3)));
            assert_eq!(snapshot.get(&start).unwrap().as_ref(), model.get(&start));
        }
    }
}

fn a_snapshot_does_not_see_later_commits(place: &Place) {
    let store = place.open();
    commit(&store, [change("web", [put("a", "1"), put("b", "1")])]);
    let snapshot = store.snapshot("web").unwrap();
    assert_eq!(snapshot.get(b"a").unwrap().unwrap(), b"1");
    commit(&store, [change("web", [put("a", "2"), put("b", "2")])]);
    assert_eq!(snapshot.get(b"b").unwrap().unwrap(), b"1");
    assert_eq!(rows(&store, "web"), [row("a", "2"), row("b", "2")]);
}

fn roots_are_listed_by_name_for_as_long_as_they_have_rows(place: &Place) {
    let store = place.open();
    let running = Commit { running: true, ..change("B", [put("head", "of B")]) };
    commit(&store, [change("c", [put("head", "of c")]), change("a", [put("other", "")]), running]);
    let names = |roots: Vec<Root>| roots.into_iter().map(|root| root.name).collect::<Vec<_>>();
    assert_eq!(names(store.roots(None, 2).unwrap()), ["B", "a"]);
    assert_eq!(names(store.roots(Some("a"), 2).unwrap()), ["c"]);
    assert_eq!(names(store.roots(Some("B\0"), 9).unwrap()), ["a", "c"]);
    assert_eq!(names(store.running().unwrap()), ["B"]);
    assert_eq!(store.heads(b"head", Some("B"), 1).unwrap(), [("c".into(), b"of c".into())]);

    let purge = Write::DeleteRange(record::ALL.start.into()..record::ALL.end.into());
    commit(&store, [change("B", []), change("a", [purge])]);
    assert_eq!(names(store.roots(None, 9).unwrap()), ["B", "c"]);
    assert_eq!(store.running().unwrap(), []);
}

fn announce(root: &str, announcements: impl IntoIterator<Item = &'static str>) -> Commit {
    Commit {
        announcements: announcements.into_iter().map(Vec::from).collect(),
        ..change(root, [put("k", "")])
    }
}

fn the_log_of_announcements_is_ordered_and_bounded(place: &Place) {
    let store = place.open();
    commit(&store, [announce("b", ["one", "two"]), announce("a", ["three"])]);
    let log = store.announcements(1, 9).unwrap();
    assert_eq!(
        (log.entries, log.last, log.expired),
        (vec![(2, "two".into()), (3, "three".into())], 3, false)
    );
    assert!(store.announcements(4, 9).unwrap().expired && store.announcements(u64::MAX, 9).unwrap().expired);

    store.close();
    let store = place.open();
    commit(&store, [announce("a", std::iter::repeat_n("more", ANNOUNCEMENTS_KEPT as usize - 1))]);
    let gone = store.announcements(1, 1).unwrap();
    assert_eq!((gone.entries, gone.last, gone.expired), (vec![], ANNOUNCEMENTS_KEPT + 2, true));
    assert_eq!(store.announcements(2, 1).unwrap().entries, [(3, "three".into())]);
}

fn a_component_stays_while_a_root_names_it(place: &Place) {
    let components: Vec<_> = (0..SPARE_COMPONENTS as u8 + 4).map(|number| vec![number; 100]).collect();
    let named = build_of(&components[0]);
    for component in &components {
        let store = place.open();
        store.keep_component(build_of(component), component).unwrap();
        commit(&store, [Commit { running: true, builds: vec![named], ..change("web", [put("k", "")]) }]);
        if let Some((server, url)) = &place.server {
            server.sql(url, "UPDATE sinter_components SET kept = kept - interval '2 days'");
        }
    }
    let store = place.open();
    let is_kept =
        |component: &Vec<u8>| store.component(build_of(component)).unwrap().as_ref() == Some(component);
    assert!(is_kept(&components[0]) && !is_kept(&components[1]));
    assert!(components.iter().rev().take(SPARE_COMPONENTS).all(is_kept));
}

const SECRET: &str = "correct horse battery staple";

/// One of everything that a store holds.
fn fill(store: &Store) {
    let build = build_of(b"component");
    store.keep_component(build, b"component").unwrap();
    let bulk = (0..1500).map(|number| put(&format!("row {number}"), &"x".repeat(1000)));
    let web = Commit {
        running: true,
        builds: vec![build],
        writes: vec![put("k", SECRET)],
        ..announce("web", [SECRET])
    };
    commit(store, [web, change("a-large-stack", bulk)]);
}

#[track_caller]
fn assert_filled(store: &Store) {
    let build = build_of(b"component");
    assert_eq!(store.running().unwrap(), [Root { name: "web".into(), running: true, builds: vec![build] }]);
    assert_eq!(rows(store, "web"), [row("k", SECRET)]);
    assert_eq!(rows(store, "a-large-stack").len(), 1500);
    assert_eq!(store.announcements(0, 9).unwrap().entries, [(1, SECRET.into())]);
    assert_eq!(store.component(build).unwrap().unwrap(), b"component");
}

fn backup(store: &Store) -> Vec<u8> {
    let mut bytes = Vec::new();
    let summary = store.backup(&mut bytes).unwrap();
    assert_eq!(summary, Summary { stacks: 2, running: 1, rows: 1501, components: 1 });
    bytes
}

fn no_value_is_stored_in_the_clear(place: &Place) {
    let store = place.open();
    fill(&store);
    assert!(place.shows("a-large-stack"), "the search finds what is not encrypted");
    assert!(!place.shows(SECRET) && !contains(&backup(&store), SECRET));
}

fn a_rotation_locks_out_the_old_key(place: &Place) {
    let (old, new) = (Some(place.key.clone()), Some(Key::generate()));
    let store = place.open();
    fill(&store);
    store.cluster().map(|cluster| cluster.claim(&["web".into()]).unwrap());
    let in_use = refusal(Store::rotate_key(&place.location, old.clone(), new.clone()));
    assert!(in_use.contains("is using the state") || in_use.contains("is in use"), "{in_use}");
    store.cluster().inspect(|cluster| cluster.leave().unwrap());
    store.close();

    assert!(refusal(Store::open_with(&place.location, new.clone())).starts_with("wrong key"));
    assert!(refusal(Store::rotate_key(&place.location, old.clone(), None)).contains("SINTER_NEW_KEY"));
    assert_eq!(Store::rotate_key(&place.location, old.clone(), new.clone()).unwrap().rows, 1501);
    assert!(refusal(Store::open_with(&place.location, old)).starts_with("wrong key"));
    assert_filled(&Store::open_with(&place.location, new).unwrap());
}

fn a_backup_of_the_other_store_restores_under_another_key(place: &Place) {
    let other = if place.server.is_some() { Place::redb() } else { Place::postgres() };
    let Some(other) = other else { return };
    let store = other.open();
    fill(&store);
    let bytes = backup(&store);
    place.restore(&other.key, &bytes).unwrap();
    assert!(refusal(place.restore(&other.key, &bytes)).contains("already holds stacks"));

    let store = place.open();
    assert_filled(&store);
    commit(&store, [announce("late", ["later"])]);
    assert_eq!(store.announcements(1, 9).unwrap().entries, [(2, "later".into())]);
}

fn a_faulty_backup_restores_nothing(place: &Place) {
    let source = Place::redb().unwrap();
    let store = source.open();
    fill(&store);
    let whole = backup(&store);
    let changed = |index: usize| {
        let mut bytes = whole.clone();
        bytes[index] ^= 2;
        bytes
    };
    for (bytes, fault) in [
        (Vec::new(), "not a file that `sinter backup` wrote"),
        (changed(16), "newer release"),
        (changed(20), "wrong key"),
        (changed(40), "damaged at frame 1"),
        (changed(50), "cut short"),
        (changed(whole.len() - 100), "damaged at frame 2"),
        (whole[..30].into(), "cut short"),
        (whole[..whole.len() - 44].into(), "cut short"),
        ([&whole[..], b"\n"].concat(), "damaged"),
    ] {
        let message = refusal(place.restore(&source.key, &bytes));
        assert!(message.contains(fault), "{message}, not {fault}");
        let store = place.open();
        assert_eq!((store.roots(None, 1).unwrap(), rows(&store, "a-large-stack")), (vec![], vec![]));
    }
    place.restore(&source.key, &whole).unwrap();
    assert_filled(&place.open());
}
