//! TLS to PostgreSQL.

use std::fs;
use std::process::Command;

use sinter_harness::{Postgres, Running, require};
use sinter_store::{Key, Store};

use crate::rows::refusal;

#[test]
fn each_mode_checks_what_it_promises() {
    let (Some(openssl), Some(server)) = (require("openssl"), Postgres::start()) else { return };
    let folder = tempfile::tempdir().unwrap();
    let certify = |name: &str, more: &str| {
        let line = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.pem {more}"
        );
        Running::start(Command::new(&openssl).current_dir(&folder).args(line.split_whitespace()))
            .wait()
            .succeeds();
    };
    let issued = "-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE";
    certify("authority", "");
    certify("stranger", "");
    certify("server", &format!("{issued} -addext subjectAltName=DNS:localhost"));
    certify("sinter", issued);

    let by_address = server.database();
    for (name, place) in
        [("server.pem", "server.crt"), ("server.key", "server.key"), ("authority.pem", "ca.crt")]
    {
        server.write(&format!("data/{place}"), &fs::read(folder.path().join(name)).unwrap());
    }
    let rules = "hostssl postgres all 127.0.0.1/32 cert\nhostssl all all 127.0.0.1/32 scram-sha-256\n";
    server.write("data/pg_hba.conf", rules.as_bytes());
    server.configure("ssl = on\nssl_ca_file = 'ca.crt'");
    server.crash();
    server.resume();

    let by_name = by_address.replace("127.0.0.1", "localhost");
    let by_certificate = server.url("postgres");
    let key = Key::generate();
    let open = |url: &str, query: &str| {
        let query = query.replace('~', &folder.path().to_string_lossy());
        Store::open_with(&format!("{url}?{query}").parse().unwrap(), Some(key.clone()))
    };
    for (url, query) in [
        (&by_address, ""),
        (&by_address, "sslmode=require"),
        (&by_address, "sslmode=verify-ca&sslrootcert=~/authority.pem"),
        (&by_name, "sslmode=verify-full&sslrootcert=~/authority.pem"),
        (&by_certificate, "sslcert=~/sinter.pem&sslkey=~/sinter.key"),
    ] {
        open(url, query).unwrap_or_else(|error| panic!("{query}: {error}"));
    }
    for (url, query, fault) in [
        (&by_address, "sslmode=disable", "no encryption"),
        (&by_address, "sslmode=verify-full&sslrootcert=~/authority.pem", "not valid for name"),
        (&by_name, "sslmode=require&sslrootcert=~/stranger.pem", "UnknownIssuer"),
        (&by_name, "sslmode=verify-full", "UnknownIssuer"),
        (&by_name, "sslmode=verify-ca&sslrootcert=~/absent.pem", "absent.pem"),
        (&by_certificate, "sslmode=require", "client certificate"),
    ] {
        let message = refusal(open(url, query));
        assert!(message.contains(fault), "{query}: {message}");
    }
}
