//! What only PostgreSQL does: leases, the inbox, and being shared.

use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use sinter_harness::{PATIENCE, Postgres, Running, wait_until};
use sinter_model::commit::{Commit, Write};
use sinter_store::{Cluster, Key, Loss, Message, MessageId, Role, Signal, Store};

use crate::rows::{change, commit, put, refusal, row, rows, try_commit};

struct Database {
    server: Postgres,
    url: String,
    key: Key,
}

impl Database {
    fn start() -> Option<Self> {
        let server = Postgres::start()?;
        Some(Self { url: server.database(), server, key: Key::generate() })
    }

    fn open(&self) -> sinter_store::Result<Store> {
        Store::open_with(&self.url.parse()?, Some(self.key.clone()))
    }

    fn host(&self) -> (Store, Cluster) {
        let store = self.open().unwrap();
        let cluster = store.cluster().unwrap().clone();
        (store, cluster)
    }

    fn sql(&self, statement: &str) -> String {
        self.server.sql(&self.url, statement)
    }

    fn cut_connections(&self) {
        self.sql(
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'sinter'",
        );
    }
}

fn roots<const N: usize>(names: [&str; N]) -> [Arc<str>; N] {
    names.map(Arc::from)
}

#[test]
fn hosts_that_start_together_make_the_tables_once() {
    let Some(database) = Database::start() else { return };
    let together = Barrier::new(8);
    thread::scope(|scope| {
        for host in 0..8 {
            let (database, together) = (&database, &together);
            scope.spawn(move || {
                together.wait();
                commit(&database.open().unwrap(), [change(&format!("stack{host}"), [put("k", "v")])]);
            });
        }
    });
    assert_eq!(database.open().unwrap().roots(None, 9).unwrap().len(), 8);
}

#[test]
fn a_database_that_cannot_be_used_is_refused_with_the_reason_and_without_the_password() {
    let Some(database) = Database::start() else { return };
    let open = |url: &str, key| refusal(Store::open_with(&url.parse().unwrap(), key));
    let key = || Some(database.key.clone());
    database.open().unwrap();
    database.sql("UPDATE sinter_meta SET format = format + 1");
    for (message, fault) in [
        (open(&database.url, None), "needs SINTER_KEY"),
        (open(&database.url, key()), "newer release"),
        (open(&database.server.url("absent"), key()), "\"absent\" does not exist"),
        (open(&database.url.replace("@", "-not@"), key()), "password authentication failed"),
        (open(&format!("{}?sslmode=require", database.url), key()), "does not support TLS"),
    ] {
        assert!(message.contains(fault) && !message.contains(Postgres::PASSWORD), "{message}, not {fault}");
    }
}

#[test]
fn a_lease_has_one_holder_and_only_that_commits() {
    let Some(database) = Database::start() else { return };
    let ((first_store, first), (second_store, second)) = (database.host(), database.host());
    assert_eq!(first.claim(&roots(["web"])).unwrap(), roots(["web"]));
    assert_eq!(second.claim(&roots(["db", "web"])).unwrap(), roots(["db"]));

    let both = |value| ["db", "web"].map(|root| change(root, [put("k", value)]));
    assert_eq!(try_commit(&first_store, both("first")).unwrap(), roots(["db"]));
    assert_eq!(try_commit(&second_store, both("second")).unwrap(), roots(["web"]));
    assert_eq!(
        (rows(&first_store, "web"), rows(&first_store, "db")),
        (vec![row("k", "first")], vec![row("k", "second")])
    );

    first.release(&roots(["web"])).unwrap();
    assert_eq!(second.claim(&roots(["web"])).unwrap(), roots(["web"]));
}

#[test]
fn a_host_that_was_silent_past_its_lease_cannot_commit_though_it_does_not_know() {
    let Some(database) = Database::start() else { return };
    let ((silent_store, silent), (store, other)) = (database.host(), database.host());
    silent.claim(&roots(["web"])).unwrap();
    try_commit(&silent_store, [Commit { running: true, ..change("web", [put("k", "before")]) }]).unwrap();

    other.start(Role::Server, |_| {});
    wait_until("the lease to be free", || other.survey().unwrap().free == roots(["web"]));
    assert!(silent.holds("web") && !silent.may_call("web"), "it stops calling before the lease is free");
    other.claim(&roots(["web"])).unwrap();

    assert_eq!(try_commit(&silent_store, [change("web", [put("k", "stale")])]).unwrap(), roots(["web"]));
    assert!(!silent.holds("web"));
    assert_eq!(rows(&store, "web"), [row("k", "before")]);
}

#[test]
fn a_commit_whose_acknowledgement_was_lost_is_not_made_twice() {
    let Some(database) = Database::start() else { return };
    let (store, cluster) = database.host();
    cluster.claim(&roots(["web"])).unwrap();
    // As if the first attempt had been stored.
    database.sql("UPDATE sinter_roots SET commits = 1");
    let announced =
        |text: &str| [Commit { announcements: vec![text.into()], ..change("web", [put("k", "")]) }];
    assert_eq!(try_commit(&store, announced("again")).unwrap(), []);
    assert_eq!(try_commit(&store, announced("next")).unwrap(), []);
    assert_eq!(store.announcements(0, 9).unwrap().entries, [(1, "next".into())]);
}

#[test]
fn each_root_of_which_the_database_has_lost_a_commit_is_lost_and_the_others_go_on() {
    let Some(database) = Database::start() else { return };
    let (store, cluster) = database.host();
    let names = ["ahead", "behind", "gone", "whole"];
    let all = |value| names.map(|root| change(root, [put("k", value)]));
    cluster.claim(&roots(names)).unwrap();
    assert_eq!(try_commit(&store, all("first")).unwrap(), []);
    database.sql(
        "UPDATE sinter_roots SET commits = 0 WHERE name = 'behind';
         UPDATE sinter_roots SET commits = 2 WHERE name = 'ahead'; DELETE FROM sinter_roots WHERE name = 'gone'",
    );

    let mut lost = try_commit(&store, all("second")).unwrap();
    lost.sort();
    assert_eq!(lost, roots(["ahead", "behind", "gone"]));
    assert_eq!(names.map(|root| cluster.take_loss(root, Loss::Idle)), [false, true, true, false]);
    let values = names.map(|root| rows(&store, root));
    assert_eq!(values, ["first", "first", "first", "second"].map(|value| vec![row("k", value)]));

    database.sql("UPDATE sinter_roots SET commits = 1 WHERE name = 'whole'");
    let third = || [change("whole", [put("k", "third")])];
    assert_eq!(try_commit(&store, third()).unwrap(), roots(["whole"]));
    cluster.claim(&roots(["whole"])).unwrap();
    assert_eq!(try_commit(&store, third()).unwrap(), []);
    assert_eq!(rows(&store, "whole"), [row("k", "third")]);
}

#[test]
fn a_lost_commit_is_noticed_on_connecting_also_after_the_lease_was_given_back() {
    let Some(database) = Database::start() else { return };
    let (store, cluster) = database.host();
    let names = ["held", "purged", "released", "whole"];
    cluster.claim(&roots(names)).unwrap();
    try_commit(&store, names.map(|root| change(root, [put("k", "v")]))).unwrap();
    try_commit(&store, [change("purged", [Write::Delete("k".into())])]).unwrap();
    cluster.release(&roots(["purged", "released"])).unwrap();
    database.sql("UPDATE sinter_roots SET commits = 0, running = (name = 'held') WHERE name <> 'whole'");
    database.cut_connections();

    wait_until("a new connection", || cluster.ping().is_ok());
    assert_eq!((cluster.holds("held"), cluster.holds("whole")), (false, true));
    assert_eq!(cluster.losses(Loss::Running), roots(["held"]));
    assert_eq!(cluster.losses(Loss::Idle), roots(["released"]));
    cluster.release(&roots(["held"])).unwrap();
    assert_eq!(database.host().1.claim(&roots(["held"])).unwrap(), [], "nobody else may carry it on");
}

#[test]
fn the_holder_never_reads_its_root_from_a_server_that_lags() {
    let Some(database) = Database::start() else { return };
    let (store, cluster) = database.host();
    cluster.claim(&roots(["web"])).unwrap();
    try_commit(&store, [change("web", [put("k", "v")])]).unwrap();
    database.sql(
        "CREATE TABLE later AS TABLE sinter_rows; DELETE FROM sinter_rows; UPDATE sinter_roots SET commits = 0",
    );
    let given_up =
        || database.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'sinter'") == "1";
    thread::scope(|scope| {
        let reader = scope.spawn(|| rows(&store, "web"));
        wait_until("the reader to give its connection up", || reader.is_finished() || given_up());
        database.sql("INSERT INTO sinter_rows TABLE later; UPDATE sinter_roots SET commits = 1");
        assert_eq!(reader.join().unwrap(), [row("k", "v")]);
    });
}

#[test]
fn older_tables_are_upgraded_by_a_server_or_by_a_command_that_is_alone_and_then_keep_older_hosts_out() {
    let Some(database) = Database::start() else { return };
    commit(&database.open().unwrap(), [change("web", [put("k", "v")])]);
    let downgrade = "DROP FUNCTION sinter_refuse_older CASCADE; DELETE FROM sinter_hosts;
                     ALTER TABLE sinter_hosts DROP format; UPDATE sinter_meta SET format = 1";
    let (join, renew) = (
        "INSERT INTO sinter_hosts SELECT count(*), true, now() + interval '1 hour' FROM sinter_hosts",
        "UPDATE sinter_hosts SET expires = now() WHERE id = 0",
    );
    let format = || database.sql("SELECT format FROM sinter_meta");
    database.sql(downgrade);
    database.sql(join);

    let (store, cluster) = database.host();
    assert_eq!(rows(&store, "web"), [row("k", "v")]);
    assert!(refusal(cluster.claim(&roots(["web"]))).contains("in use by an older release"));
    assert_eq!(format(), "1");

    cluster.set_role(Role::Server);
    cluster.claim(&roots(["web"])).unwrap();
    assert_eq!(format(), "2");
    for statement in [join, renew] {
        let mut psql = database.server.program("psql");
        Running::start(psql.args(["-Xc", statement, &database.url])).wait().exits(1).says("upgrade sinter");
    }

    database.sql(downgrade);
    database.host().1.claim(&roots(["web"])).unwrap();
    assert_eq!(format(), "2");
}

#[test]
fn a_schema_that_is_made_later_does_not_hide_the_state() {
    let Some(database) = Database::start() else { return };
    commit(&database.open().unwrap(), [change("web", [put("k", "old")])]);
    database.sql("CREATE SCHEMA AUTHORIZATION sinter");
    let store = database.open().unwrap();
    assert_eq!(rows(&store, "web"), [row("k", "old")]);

    let apart = format!("{}?options=-csearch_path%3Dsinter", database.url).parse().unwrap();
    let apart = Store::open_with(&apart, Some(database.key.clone())).unwrap();
    commit(&store, [change("web", [put("k", "new")])]);
    assert_eq!((rows(&store, "web"), rows(&apart, "web")), (vec![row("k", "new")], vec![]));
}

#[test]
fn a_lease_and_a_batch_outlast_a_crash_of_the_database() {
    let Some(database) = Database::start() else { return };
    let (store, cluster) = database.host();
    cluster.claim(&roots(["web"])).unwrap();
    let (mut batch, mut lost) = (store.batch(), Vec::new());
    batch.push(change("web", [put("k", "v")]));

    database.server.crash();
    assert!(refusal(store.commit(&mut batch, &mut lost)).contains("is unavailable"));
    database.server.resume();
    store.commit(&mut batch, &mut lost).unwrap();
    assert_eq!((lost, rows(&store, "web")), (vec![], vec![row("k", "v")]));
}

#[test]
fn a_message_reaches_the_holder_and_is_answered_with_its_commit() {
    let Some(database) = Database::start() else { return };
    let ((store, holder), (_, sender)) = (database.host(), database.host());
    let (tell, heard) = mpsc::channel();
    sender.start(Role::Visitor, move |signal| drop(tell.send(signal)));
    let hear = |wanted: Signal| while heard.recv_timeout(PATIENCE).unwrap() != wanted {};
    hear(Signal::Connected);

    holder.claim(&roots(["web"])).unwrap();
    let message = Message { id: MessageId::generate(), root: "web".into(), request: b"a secret".into() };
    sender.post(&message).unwrap();
    sender.post(&message).unwrap();
    assert_eq!(database.sql("SELECT position('a secret' IN request) FROM sinter_inbox"), "0");
    assert_eq!((holder.inbox().unwrap(), sender.inbox().unwrap()), (vec![message.clone()], vec![]));

    let mut batch = store.batch();
    batch.push(change("web", [put("k", "v")]));
    batch.reply(&message.root, message.id, b"done");
    store.commit(&mut batch, &mut Vec::new()).unwrap();
    hear(Signal::Changed("web".into()));
    assert_eq!(sender.replies([message.id].into_iter()).unwrap(), [(message.id, b"done".into())]);
    assert_eq!(holder.inbox().unwrap(), []);
}
