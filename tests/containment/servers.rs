//! Small servers on loopback that tell what they were sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use sinter_harness::{Project, require};

/// Answers each request with its own head, and `/to/URL` with a redirect to URL.
pub struct Echo {
    pub port: u16,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Echo {
    pub fn start() -> Self {
        Self::serve(None)
    }

    /// Speaks TLS, to clients that have a certificate from the same authority. Writes ca.pem,
    /// client.pem and client.key into the project.
    pub fn with_tls(project: &Project) -> Option<Self> {
        let openssl = require("openssl")?;
        let issue = |name: &str, more: &str| {
            let line = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
            );
            assert!(
                project.program(&openssl).args(line.split_whitespace()).output().unwrap().status.success()
            );
        };
        issue("ca", "");
        let leaf =
            "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
        issue("server", leaf);
        issue("client", leaf);

        let certificate = |name| CertificateDer::from_pem_file(project.path(name)).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(certificate("ca.pem")).unwrap();
        #[expect(deprecated, reason = "ring is the one back end that is built")]
        let ring = Arc::new(rustls::crypto::ring::default_provider());
        let clients =
            WebPkiClientVerifier::builder_with_provider(roots.into(), ring.clone()).build().unwrap();
        let key = PrivateKeyDer::from_pem_file(project.path("server.key")).unwrap();
        let config = ServerConfig::builder_with_provider(ring).with_safe_default_protocol_versions().unwrap();
        let config = config.with_client_cert_verifier(clients);
        Some(Self::serve(Some(config.with_single_cert(vec![certificate("server.pem")], key).unwrap().into())))
    }

    fn serve(tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let echo = Self { port: listener.local_addr().unwrap().port(), heads: Arc::default() };
        let heads = echo.heads.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                match &tls {
                    Some(config) => answer(
                        StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream),
                        &heads,
                    ),
                    None => answer(stream, &heads),
                }
            }
        });
        echo
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The head of every request so far, with header names in lower case.
    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn answer(mut stream: impl Read + Write, heads: &Mutex<Vec<String>>) {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let lines: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = lines.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let head = lines.join("\n");
    let status = path
        .strip_prefix("/to/")
        .map_or("200 OK".into(), |url| format!("307 Temporary Redirect\r\nLocation: {url}"));
    let (seen, length) = (lines.join("; "), head.len());
    let response = format!(
        "HTTP/1.1 {status}\r\nX-Seen: {seen}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{head}"
    );
    heads.lock().unwrap().push(head);
    let _ = stream.write_all(response.as_bytes()).and_then(|()| stream.flush());
}

/// Says `hello` to each connection. Gives its port, and counts the connections.
pub fn greeter() -> (u16, Arc<Mutex<usize>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, connections) = (listener.local_addr().unwrap().port(), Arc::new(Mutex::new(0)));
    let counter = connections.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            *counter.lock().unwrap() += 1;
            let _ = stream.write_all(b"hello");
        }
    });
    (port, connections)
}
