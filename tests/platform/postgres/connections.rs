use std::net::TcpStream;

use serde_json::{Value, json};
use sinter_harness::{Postgres, Running, free_port, require, wait_until};

use super::site::{ADMIN, PASSWORD, SUPERUSER, Site, declare};
use crate::outcome::Scenario;
use crate::servers::run;

fn role() -> Value {
    json!({"r": declare("Role", json!({"name": "app", "password": PASSWORD}))})
}

/// Restarts the server with a certificate that is its own root and names 127.0.0.1. Gives the line that trusts it.
fn serve_tls(site: &Site, settings: &str) -> &'static str {
    let line = "req -x509 -nodes -newkey rsa:2048 -subj /CN=127.0.0.1 -keyout server.key -out server.crt";
    run(site.program("openssl").args(line.split(' '))).succeeds();
    for file in ["server.crt", "server.key"] {
        site.server.write(&format!("data/{file}"), site.read(file).as_bytes());
    }
    site.server.configure(&format!("ssl = on\n{settings}"));
    restart(site);
    "sslrootcert = { file = 'server.crt' }\n"
}

fn restart(site: &Site) {
    site.server.crash();
    site.server.resume();
}

#[test]
fn the_provider_works_through_pgbouncer() {
    let (Some(pgbouncer), Some(server)) = (require("pgbouncer"), Postgres::start()) else { return };
    let (site, port) = (Site::new(server, ADMIN), free_port());
    site.server.write("users", format!("\"{ADMIN}\" \"{PASSWORD}\"\n").as_bytes());
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
         unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n",
        site.server.port()
    );
    let _pooler = Running::start(
        site.server.program(pgbouncer).arg(site.server.write("pool.ini", settings.as_bytes())),
    );
    wait_until("PgBouncer to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    site.psql(ADMIN, "postgres", "CREATE DATABASE shop").succeeds();
    let mut resources = json!({"s": declare("Schema", json!({"database": "shop", "name": "sales"}))});
    site.converge(resources.clone());

    site.configure(ADMIN, port, "");
    site.json("resolve s s --server-moved");
    resources["r"] = role()["r"].take();
    site.converge(resources);
    site.psql("app", "postgres", "SELECT").succeeds();
    site.sql("postgres", "DROP DATABASE shop");
    assert_eq!(site.drifted(), "s: deleted");
    site.delete("s");
}

#[test]
fn a_password_goes_as_it_is_only_when_asked_and_to_a_verified_server() {
    let (Some(_), Some(server)) = (require("openssl"), Postgres::start()) else { return };
    let site = Site::new(server, SUPERUSER);
    // Only a password that the server hashes itself can come out as MD5.
    let trust = serve_tls(&site, "password_encryption = md5");
    let stored = |config: &str| {
        site.configure(SUPERUSER, site.server.port(), config);
        site.converge(role());
        let stored = site.sql("postgres", "SELECT left(rolpassword, 3) FROM pg_authid WHERE rolname = 'app'");
        site.delete("s");
        stored
    };
    assert_eq!(stored(trust), "SCR");
    assert_eq!(stored(&format!("{trust}plain_passwords = true")), "md5");
    site.configure(SUPERUSER, site.server.port(), "plain_passwords = true");
    site.attempt(role()).exits(1).says("only to a server that `sslrootcert` verifies");
}

#[test]
fn tls_is_tried_and_given_up_as_by_libpq() {
    let (Some(_), Some(server)) = (require("openssl"), Postgres::start()) else { return };
    let site = Site::new(server, SUPERUSER);
    let attempt = |config: &str| {
        site.configure(SUPERUSER, site.server.port(), config);
        let finished = site.attempt(role());
        site.delete("s");
        finished
    };
    let admit = |kind: &str| {
        site.server
            .write("data/pg_hba.conf", format!("{kind} all all 127.0.0.1/32 scram-sha-256\n").as_bytes());
    };
    attempt("sslmode = 'require'").exits(1).says("does not offer TLS");

    admit("hostssl");
    let trust = serve_tls(&site, "ssl_max_protocol_version = 'TLSv1.2'");
    for config in [trust, "", "sslmode = 'allow'"] {
        attempt(config).succeeds();
    }
    attempt("sslmode = 'verify-full'").exits(1).says("`sslrootcert`");
    attempt("sslrootcert = 'system'").exits(1).says("TLS");
    attempt("sslrootcert = 'system'\nsslmode = 'prefer'").exits(1).says("verify-full");

    admit("hostnossl");
    restart(&site);
    attempt("").succeeds();
    attempt("sslmode = 'require'").exits(1).says("pg_hba.conf");

    // No client of today finishes this handshake.
    serve_tls(&site, "ssl_ciphers = 'AES128-SHA'");
    attempt("").succeeds();
    attempt("sslmode = 'require'").exits(1).says("TLS");
}
