//! Reaching PostgreSQL, with psql as the judge of what must work and what must not.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use sinter_harness::{Postgres, Running, require};
use sinter_store::{Key, Store};

use crate::rows::refusal;

/// A server, and a folder of certificates that `~` stands for in a URL.
struct Site {
    server: Postgres,
    openssl: PathBuf,
    folder: PathBuf,
    key: Key,
}

impl Site {
    fn start() -> Option<Self> {
        let (openssl, server) = (require("openssl")?, Postgres::start()?);
        let folder = server.write("index", b"").parent()?.to_owned();
        Some(Self { server, openssl, folder, key: Key::generate() })
    }

    fn openssl(&self, line: &str) {
        let mut command = Command::new(&self.openssl);
        Running::start(command.current_dir(&self.folder).args(line.split_whitespace())).wait().succeeds();
    }

    /// Makes NAME.pem and NAME.key. With an issuer and no extension, OpenSSL before 3.2 makes X.509 v1.
    fn certify(&self, name: &str, issuer: Option<&str>, more: &str) {
        let request = format!(
            "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key"
        );
        match issuer {
            None => self.openssl(&format!("{request} -x509 -out {name}.pem {more}")),
            Some(issuer) => {
                self.openssl(&format!("{request} -out request"));
                self.openssl(&format!(
                    "x509 -req -in request -CA {issuer}.pem -CAkey {issuer}.key -out {name}.pem {more}"
                ));
            }
        }
        self.copy(&format!("{name}.key"), &format!("{name}.key"));
    }

    /// The copy belongs to the user that the server and psql run as.
    fn copy(&self, from: &str, to: &str) {
        self.server.write(to, &fs::read(self.folder.join(from)).unwrap());
    }

    fn join(&self, parts: &[&str], name: &str) {
        let parts = parts.iter().flat_map(|part| fs::read(self.folder.join(part)).unwrap());
        self.server.write(name, &Vec::from_iter(parts));
    }

    fn serve(&self, certificate: &str, rules: &str) {
        self.copy(&format!("{certificate}.pem"), "data/server.crt");
        self.copy(&format!("{certificate}.key"), "data/server.key");
        self.server.write("data/pg_hba.conf", rules.as_bytes());
        self.server.crash();
        self.server.resume();
    }

    /// With a fault, both must refuse, and sinter must name it.
    #[track_caller]
    fn agree(&self, url: &str, query: &str, fault: Option<&str>) {
        let url = format!("{url}?{}", query.replace('~', &self.folder.to_string_lossy()));
        let psql = Running::start(self.server.program("psql").args(["-Xwc", "SELECT", &url])).wait();
        assert_eq!(psql.status == Some(0), fault.is_none(), "psql, with {query}: {}", psql.stderr);
        let opened = url.parse().and_then(|location| Store::open_with(&location, Some(self.key.clone())));
        match fault {
            None => drop(opened.unwrap_or_else(|error| panic!("{query}: {error}"))),
            Some(fault) => {
                let message = refusal(opened);
                assert!(message.contains(fault), "{query}: {message}");
            }
        }
    }
}

#[test]
fn certificates_are_trusted_where_psql_trusts_them() {
    let Some(site) = Site::start() else { return };
    site.certify("authority", None, "");
    site.certify("stranger", None, "");
    site.certify("localhost", Some("authority"), "");
    site.certify("sinter", Some("authority"), "");
    site.copy("authority.pem", "a+b.pem");
    site.server.write(
        "ca.conf",
        b"[ca]\ndefault_ca = own\n[own]\ndatabase = index\ndefault_md = sha256\ncrlnumber = number\n",
    );
    site.server.write("number", b"01\n");
    let authority = "ca -config ca.conf -cert authority.pem -keyfile authority.key";
    site.openssl(&format!("{authority} -gencrl -crl_lastupdate 20200101000000Z -crldays 1 -out empty.crl"));
    site.openssl(&format!("{authority} -revoke localhost.pem"));
    site.openssl(&format!("{authority} -gencrl -crldays 1 -out revoked.crl"));

    let (by_address, by_certificate) = (site.server.database(), site.server.url("postgres"));
    let (by_name, in_clear) = (by_address.replace("127.0.0.1", "localhost"), site.server.database());
    site.server.configure("ssl = on\nssl_ca_file = '../authority.pem'");
    let rules = "hostssl postgres all 127.0.0.1/32 cert\nhostssl state0 all 127.0.0.1/32 scram-sha-256\n\
                 hostnossl state1 all 127.0.0.1/32 scram-sha-256\n";
    site.serve("localhost", rules);
    let untrusted = Some("not signed by a trusted authority");
    for (url, query, fault) in [
        (&by_address, "", None),
        (&by_address, "sslmode=require&channel_binding=require&ssl_max_protocol_version=TLSv1.2", None),
        (&by_address, "sslmode=verify-ca&sslrootcert=~/a+b.pem", None),
        (&by_name, "sslmode=verify-full&sslrootcert=~/authority.pem&sslcrl=~/empty.crl", None),
        (&by_name, "sslmode=verify-full&sslrootcert=~/authority.pem&hostaddr=127.0.0.1", None),
        (&by_certificate, "sslcert=~/sinter.pem&sslkey=~/sinter.key", None),
        (&in_clear, "", None),
        (&in_clear, "sslmode=require", Some("pg_hba.conf")),
        (&by_address, "sslmode=disable", Some("no encryption")),
        (&by_address, "sslmode=verify-full&sslrootcert=~/authority.pem", Some("not valid for 127.0.0.1")),
        (&by_name, "sslmode=verify-full&sslrootcert=~/authority.pem&sslcrl=~/revoked.crl", Some("revoked")),
        (&by_name, "sslmode=require&sslrootcert=~/stranger.pem", untrusted),
        (&by_name, "sslmode=verify-full", untrusted),
        (&by_name, "sslmode=verify-ca", Some("needs sslrootcert")),
        (&by_name, "sslmode=verify-ca&sslrootcert=~/absent.pem", Some("absent.pem")),
        (&by_certificate, "sslmode=require", Some("client certificate")),
        (&by_certificate, "sslcert=~/sinter.pem&sslkey=~/stranger.key", Some("does not belong")),
    ] {
        site.agree(url, query, fault);
    }

    // An older list comes first in the file.
    site.join(&["empty.crl", "revoked.crl"], "both.crl");
    site.agree(
        &by_name,
        "sslmode=verify-full&sslrootcert=~/authority.pem&sslcrl=~/both.crl",
        Some("revoked"),
    );

    // The same authority, with limits.
    for (limit, fault) in [
        ("extendedKeyUsage=serverAuth", None),
        ("extendedKeyUsage=clientAuth", Some("not meant for a server")),
        ("keyUsage=digitalSignature", Some("no authority")),
        ("certificatePolicies=critical,1.2.3.4", None),
        ("1.2.3.4=critical,ASN1:NULL", Some("critical extension")),
    ] {
        let serial = "7f".repeat(24);
        site.openssl(&format!(
            "req -x509 -key authority.key -subj /CN=authority -set_serial 0x{serial} -addext {limit} -out limited.pem"
        ));
        site.agree(&by_name, "sslmode=verify-full&sslrootcert=~/limited.pem", fault);
    }

    // A link that is revoked is not saved by being among the trusted.
    site.server.write("link.conf", b"basicConstraints = critical,CA:TRUE\n");
    site.certify("link", Some("authority"), "-extfile link.conf");
    site.certify("localhost", Some("link"), "");
    site.serve("localhost", rules);
    site.join(&["link.pem", "authority.pem"], "chain.pem");
    site.openssl("ca -config ca.conf -cert link.pem -keyfile link.key -gencrl -crldays 1 -out link.crl");
    site.openssl(&format!("{authority} -revoke link.pem"));
    site.openssl(&format!("{authority} -gencrl -crldays 1 -out revoked.crl"));
    for (list, fault) in [("empty.crl", None), ("revoked.crl", Some("revoked"))] {
        site.join(&["link.crl", list], "both.crl");
        site.agree(&by_name, "sslmode=verify-full&sslrootcert=~/chain.pem&sslcrl=~/both.crl", fault);
    }

    let pinned = "sslmode=verify-full&sslrootcert=~/localhost.pem";
    site.certify("localhost", None, "");
    site.serve("localhost", rules);
    site.agree(&by_name, pinned, None);
    site.certify("client", None, "-addext nsCertType=client");
    site.serve("client", rules);
    site.agree(&by_name, "sslmode=verify-ca&sslrootcert=~/client.pem", Some("not meant for a server"));
    site.openssl("x509 -in localhost.pem -signkey localhost.key -days -1 -out expired.pem");
    site.copy("expired.pem", "localhost.pem");
    site.serve("localhost", rules);
    site.agree(&by_name, pinned, Some("expired"));
}

#[test]
fn a_server_is_found_and_logged_in_to_as_psql_does_it() {
    let Some(site) = Site::start() else { return };
    let url = site.server.database();
    let frozen = TcpListener::bind("127.0.0.1:0").unwrap();
    let second = url.replace('@', &format!("@{},", frozen.local_addr().unwrap()));
    let no_password = url.replace(&format!(":{}", Postgres::PASSWORD), "");
    site.server.write("passwords", format!("127.0.0.1:*:state0:sinter:{}\n", Postgres::PASSWORD).as_bytes());
    for (url, query, fault) in [
        (&second, "connect_timeout=2&target_session_attrs=read-write", None),
        (&url, "target_session_attrs=primary&gssencmode=disable", None),
        (&url, "target_session_attrs=prefer-standby", None),
        (&url, "target_session_attrs=standby", Some("not a standby")),
        (&no_password, "passfile=~/passwords", None),
        (&no_password, "passfile=~/absent", Some("password")),
    ] {
        site.agree(url, query, fault);
    }
}
