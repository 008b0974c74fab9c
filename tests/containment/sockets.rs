//! `allow.tcp`.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::{fs, thread};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use sinter_harness::{Project, require};

use crate::misfit::{self, done, fails};
use crate::servers::greeter;

#[test]
fn only_a_granted_port_is_reached() {
    let ((granted, _), (other, connections)) = (greeter(), greeter());
    let keys = format!(
        "allow.tcp = [\"127.0.0.1:{granted}\"]\nallow.http = [{{ origin = \"http://127.0.0.1:{other}\" }}]"
    );
    let Some(project) = misfit::project(&keys) else { return };
    assert_eq!(done(&project, json!({"do": "connect", "host": "127.0.0.1", "port": granted})), "hello");
    let line = format!("allow.tcp = [\"127.0.0.1:{other}\"]");
    fails(&project, json!({"do": "connect", "host": "127.0.0.1", "port": other}), &[&line, "sinter.toml:1"]);
    assert_eq!(*connections.lock().unwrap(), 0);
}

#[test]
fn only_a_granted_name_is_looked_up() {
    let (port, _) = greeter();
    let Some(project) = misfit::project(&format!("allow.tcp = [\"127.0.0.1:{port}\"]")) else { return };
    let deed = json!({"do": "connect", "host": "localhost", "port": port});
    fails(&project, deed.clone(), &["look up localhost", "allow.tcp"]);
    misfit::configure(&project, &format!("allow.tcp = [\"localhost:{port}\"]"));
    assert_eq!(done(&project, deed), "hello");
}

#[test]
fn a_provider_cannot_listen() {
    let Some(project) = misfit::project("") else { return };
    fails(&project, json!({"do": "listen"}), &["only make outgoing connections"]);
}

/// Says `ready` in clear and waits for a byte. Then, in TLS, it echoes one byte and closes. Its certificate is its
/// own authority, and has `localhost` only as its common name.
fn upgrading_server(project: &Project) -> Option<(u16, String)> {
    let line = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
                -keyout server.key -out server.pem";
    let made = project.program(&require("openssl")?).args(line.split_whitespace()).output().unwrap();
    assert!(made.status.success());
    #[expect(deprecated, reason = "ring is the one back end that is built")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let certificate = CertificateDer::from_pem_file(project.path("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(project.path("server.key")).unwrap();
    let config = ServerConfig::builder_with_provider(ring).with_safe_default_protocol_versions().unwrap();
    let mut config = config.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap();
    config.alpn_protocols = vec![b"echo".into()];

    let (config, listener) = (Arc::new(config), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let session = ServerConnection::new(config.clone()).unwrap();
            thread::spawn(move || {
                let mut byte = [0];
                socket.write_all(b"ready")?;
                socket.read_exact(&mut byte)?;
                let mut stream = StreamOwned::new(session, socket);
                stream.read_exact(&mut byte)?;
                stream.write_all(&byte)?;
                stream.conn.send_close_notify();
                stream.flush()
            });
        }
    });
    Some((port, fs::read_to_string(project.path("server.pem")).unwrap()))
}

/// A step is a number of bytes to read, a text to write, settings of TLS, or null to open all that it can.
fn talk(host: &str, port: u16, steps: Value) -> Value {
    json!({"do": "talk", "host": host, "port": port, "steps": steps})
}

#[test]
fn a_connection_starts_in_clear_and_goes_on_in_tls_or_not_at_all() {
    let Some(project) = misfit::project("") else { return };
    let Some((port, pem)) = upgrading_server(&project) else { return };
    misfit::configure(&project, &format!("allow.tcp = [\"localhost:{port}\"]"));
    let upgrade = |greeting: u32, tls: &Value| {
        done(&project, talk("localhost", port, json!([greeting, "?", tls, "!", 99, 99])))
    };

    let seen = upgrade(5, &json!({"authorities": pem, "protocol": "echo"}));
    let certificate = CertificateDer::from_pem_slice(pem.as_bytes()).unwrap().len();
    assert_eq!(seen, json!(["ready", null, {"certificate": certificate, "protocol": "echo"}, null, "!", ""]));
    for tls in
        [json!({"check": "nothing"}), json!({"check": "chain", "authorities": pem, "name": "other.test"})]
    {
        assert_eq!(upgrade(5, &tls)[4], "!", "{tls}");
    }
    for (greeting, tls, fault) in [
        // The reason depends on whether the system trusts some other `localhost`.
        (5, json!({}), "Untrusted: the server's certificate"),
        (5, json!({"authorities": pem, "name": "other.test"}), "not valid for other.test"),
        (5, json!({"authorities": pem, "check": "strict"}), "no subjectAltName"),
        (5, json!({"authorities": "none"}), "Invalid: cannot use the bundle of authorities"),
        (5, json!({"identity": pem}), "no private key"),
        (5, json!({"protocol": ""}), "1 to 255 bytes"),
        // What came in clear must never pass for what came in TLS.
        (1, json!({"check": "nothing"}), "Tls: the server does not speak TLS"),
    ] {
        let seen = upgrade(greeting, &tls);
        assert!(seen[2].as_str().unwrap().contains(fault), "{seen}, not {fault}");
        assert!(seen[3].as_str().unwrap().contains("the connection is closed"), "{seen}");
    }
    let hoarded = done(&project, talk("localhost", port, json!([null, 5])));
    assert!(
        hoarded[0].as_str().unwrap().contains("at most 32 connections") && hoarded[1] == "ready",
        "{hoarded}"
    );
}

#[test]
fn a_connection_that_the_host_holds_needs_the_same_grant_and_ends_with_the_call() {
    let (other, connections) = greeter();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    let keys = format!("allow.tcp = [\"127.0.0.1:{port}\"]");
    let Some(project) = misfit::project(&keys) else { return };
    let line = format!("allow.tcp = [\"127.0.0.1:{other}\"]");
    fails(&project, talk("127.0.0.1", other, json!([])), &["Denied", &line]);
    fails(&project, talk("localhost", port, json!([])), &["Denied", "look up localhost"]);
    assert_eq!(*connections.lock().unwrap(), 0);
    misfit::configure(&project, &format!("{keys}\nlimits.call = \"2s\""));
    fails(&project, talk("127.0.0.1", port, json!([{"check": "nothing"}])), &["time limit"]);
}
