use std::fs;

use sinter_trust::{Check, Names};
use tokio_postgres::config::SslMode;

use super::*;

fn parse(rest: &str, variables: &[(&str, &str)]) -> Result<Address, String> {
    let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.into());
    Address::parse(&format!("postgres://{rest}"), &variable)
}

#[test]
fn a_password_is_taken_whole_and_never_shown() {
    for (url, password) in [
        ("me:hunter2@db:5433/state", "hunter2"),
        ("me:a%40+hunter2@db:5433/state", "a@+hunter2"),
        ("me:a/hunter2=@db:5433/state", "a/hunter2="),
        ("me:a?hunter2@db:5433/state", "a?hunter2"),
        ("me@db:5433/state?password=a+@hunter2", "a+@hunter2"),
        ("db:5433/state?user=me&password=a@hunter2:1", "a@hunter2:1"),
        ("db?password=a@hunter2&user=me&port=5433&dbname=state", "a@hunter2"),
    ] {
        let address = parse(url, &[("PGPASSWORD", "other")]).unwrap();
        assert_eq!(address.config.get_password(), Some(password.as_bytes()), "{url}");
        assert_eq!(address.to_string(), "postgres://me@db:5433/state");
        assert!(!format!("{address:?}").contains("hunter2"));
    }
}

#[test]
fn a_faulty_url_is_explained_without_its_password() {
    for (rest, fault) in [
        ("db?sslmode=on", "sslmode must be disable or"),
        ("db?colour=red", "colour"),
        ("db:x", "port"),
        ("hunter2@db", "%40"),
        ("[::1/state", "`]`"),
        ("db?password=a&hunter2", "no `=`"),
        ("a,b?port=1,2,3", "one for each host"),
        ("db?sslmode=verify-ca", "needs sslrootcert"),
        ("db?sslrootcert=system&sslmode=require", "needs sslmode=verify-full"),
        ("db?sslnegotiation=direct", "needs sslmode=require"),
        ("db?gssencmode=require", "gssencmode must be"),
        ("db?require_auth=scram-sha-256", "cannot make"),
        ("db?service=absent", "no service file has [absent]"),
    ] {
        let error = parse(&format!("me:hunter2@{rest}"), &[]).unwrap_err();
        assert!(error.contains(fault) && !error.contains("hunter2"), "{rest}: {error}");
    }
    assert!(parse("db", &[("PGSSLMODE", "on")]).unwrap_err().starts_with("PGSSLMODE must be"));
}

#[test]
fn each_server_has_its_own_port_or_the_one_for_all() {
    for (url, expected) in [
        ("a:1,[::1],b:3/state", "a:1 [::1]:5432 b:3"),
        ("a,b?port=7", "a:7 b:7"),
        ("/state?host=a&host=b&port=1&port=2", "a:1 b:2"),
        ("%2Frun%2Fpg/state", "[/run/pg]:5432"),
        ("?hostaddr=10.0.0.7", "10.0.0.7:5432"),
    ] {
        let servers: Vec<_> = parse(url, &[]).unwrap().servers.iter().map(Server::to_string).collect();
        assert_eq!(servers.join(" "), expected);
    }
    assert!(parse("/state", &[]).unwrap().servers[0].is_socket());
}

#[test]
fn the_url_outranks_a_service_and_that_the_variables() {
    let home = tempfile::tempdir().unwrap();
    let services =
        "[other]\r\nport=1\r\n[state]\r\n# ours\r\nhost=listed\r\nuser=listed\r\n[last]\r\nport=2\r\n";
    fs::write(home.path().join(".pg_service.conf"), services).unwrap();
    let variables = [
        ("HOME", home.path().to_str().unwrap()),
        ("PGSERVICE", "state"),
        ("PGHOST", "set"),
        ("PGPORT", "7"),
        ("PGDATABASE", "set"),
    ];
    assert_eq!(parse("me@", &variables).unwrap().to_string(), "postgres://me@listed:7/set");
}

#[test]
fn the_modes_mean_what_they_mean_to_libpq() {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join(".postgresql")).unwrap();
    fs::write(home.path().join(".postgresql/root.crt"), "").unwrap();
    let (full, home) = (Check::Full(Names::Libpq), ("HOME", home.path().to_str().unwrap()));
    let cases: [(_, &[_], _, _); 13] = [
        ("", &[], SslMode::Prefer, Check::Nothing),
        ("sslmode=require", &[], SslMode::Require, Check::Nothing),
        ("ssl=true", &[("PGSSLMODE", "disable")], SslMode::Require, Check::Nothing),
        ("sslmode=require&sslrootcert=ca.pem", &[], SslMode::Require, Check::Chain),
        ("sslmode=require", &[home], SslMode::Require, Check::Chain),
        ("sslmode=verify-full", &[], SslMode::Require, full),
        ("sslrootcert=system", &[], SslMode::Require, full),
        ("", &[("PGSSLMODE", "verify-full"), ("PGREQUIRESSL", "1")], SslMode::Require, full),
        ("", &[("PGREQUIRESSL", "1")], SslMode::Require, Check::Nothing),
        ("ssl=true&sslmode=verify-full", &[], SslMode::Require, full),
        ("sslmode=disable&ssl=true", &[], SslMode::Require, Check::Nothing),
        ("sslmode=disable&requiressl=1", &[], SslMode::Require, Check::Nothing),
        ("sslmode=disable", &[("PGSSLMODE", "require")], SslMode::Disable, Check::Nothing),
    ];
    for (query, variables, mode, check) in cases {
        let tls = parse(&format!("db/state?{query}"), variables).unwrap().tls;
        assert_eq!((tls.mode, tls.check), (mode, check), "{query} with {variables:?}");
    }
}
