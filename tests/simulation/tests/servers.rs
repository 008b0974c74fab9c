//! A provider comes to point at another server.

use serde_json::{Value, json};
use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Options, Resolution};

use crate::workshop::{Workshop, assert_says};

fn chain(size: u32) -> Value {
    json!({
        "a": {"type": "t::Thing", "properties": {"size": size}},
        "b": {"type": "t::Thing", "properties": {"size": size}, "depends_on": "a"},
    })
}

fn resolve(resolution: Resolution) -> Command {
    Command::Resolve { path: "a".into(), resolution }
}

fn at(address: &str) -> Workshop {
    let mut shop = Workshop::new();
    shop.point_at(address);
    shop.converge(&chain(0));
    shop.calls.clear();
    shop
}

#[test]
fn nothing_is_changed_or_forgotten_until_the_move_is_confirmed() {
    let mut shop = at("staging");
    assert_says(
        &shop.submit(resolve(Resolution::ServerMoved)).unwrap_err().to_string(),
        "does not point at another",
    );
    shop.point_at("production");
    shop.kill();
    assert_says(
        &shop.plan(&chain(0)).unwrap_err(),
        "its server is staging, and provider t now points at production",
    );
    let (delete, repair) = (
        Command::Delete { options: Options::default() },
        Command::Repair { observed: Vec::new(), options: Options::default() },
    );
    for command in [delete, repair, resolve(Resolution::Forget), Command::Cancel { rollback: true }] {
        assert_says(&shop.submit(command).unwrap_err().to_string(), "`sinter resolve s a --server-moved`");
    }
    shop.submit(resolve(Resolution::ServerMoved)).unwrap();
    shop.converge(&chain(1));
    assert_eq!(shop.calls, ["update a", "update b"]);
}

#[test]
fn a_host_that_restarts_with_another_address_makes_no_further_call() {
    let mut shop = at("staging");
    shop.submit(Command::Delete { options: Options::default() }).unwrap();
    shop.point_at("production");
    shop.kill();
    assert_says(&shop.end(Outcome::Failed), "now points at production");
    assert_eq!(shop.calls, ["delete b"]);
    shop.point_at("staging");
    shop.converge(&chain(0));
    assert_eq!(shop.names(), ["a", "b"]);
}

#[test]
fn a_run_makes_no_new_object_on_another_server_than_the_rest() {
    let mut shop = at("staging");
    let mut more = chain(0);
    more["c"] = json!({"type": "t::Thing"});
    shop.send(&more);
    shop.point_at("production");
    shop.end(Outcome::Failed);
    assert_eq!(shop.calls, [""; 0]);
}

#[test]
fn a_record_that_names_no_server_gets_that_of_its_next_run() {
    let mut shop = Workshop::with(&chain(0));
    shop.point_at("staging");
    shop.converge(&chain(0));
    shop.point_at("production");
    assert_says(&shop.plan(&chain(0)).unwrap_err(), "its server is staging");
}
