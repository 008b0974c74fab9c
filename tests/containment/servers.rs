//! Small servers on loopback that tell what they were sent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use sinter_harness::{Project, require};

/// Given a request's head and body, gives a status and a body, or leaves the request to be echoed.
type Script = dyn FnMut(&str, &str) -> Option<(u16, String)> + Send;

/// Answers each request with its own head, and `/to/URL` with a redirect to URL. At `/bytes` each byte is a
/// chunk, and at `/gzip` the answer claims to be compressed.
pub struct Echo {
    pub port: u16,
    heads: Arc<Mutex<Vec<String>>>,
    names: Arc<Mutex<Vec<String>>>,
}

impl Echo {
    pub fn start() -> Self {
        Self::scripted(|_, _| None)
    }

    pub fn scripted(script: impl FnMut(&str, &str) -> Option<(u16, String)> + Send + 'static) -> Self {
        Self::serve(None, Box::new(script))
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
        let leaf = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
        issue("server", &format!("{leaf} -addext subjectAltName=IP:127.0.0.1,DNS:cluster.test"));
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
        let config = config.with_single_cert(vec![certificate("server.pem")], key).unwrap();
        Some(Self::serve(Some(config.into()), Box::new(|_, _| None)))
    }

    fn serve(tls: Option<Arc<ServerConfig>>, mut script: Box<Script>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let echo = Self {
            port: listener.local_addr().unwrap().port(),
            heads: Arc::default(),
            names: Arc::default(),
        };
        let (heads, names) = (echo.heads.clone(), echo.names.clone());
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(config) = &tls else {
                    answer(stream, &heads, &mut script);
                    continue;
                };
                let mut connection = ServerConnection::new(config.clone()).unwrap();
                if connection.complete_io(&mut stream).is_ok() {
                    names.lock().unwrap().extend(connection.server_name().map(String::from));
                    answer(StreamOwned::new(connection, stream), &heads, &mut script);
                }
            }
        });
        echo
    }

    /// The names that clients have asked for in their handshakes.
    pub fn names(&self) -> Vec<String> {
        self.names.lock().unwrap().clone()
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The head of every request so far, with header names in lower case.
    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn answer(mut stream: impl Read + Write, heads: &Mutex<Vec<String>>, script: &mut Script) {
    let mut reader = BufReader::new(&mut stream);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let lines: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(path) = lines.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let length = lines.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let sent = io::read_to_string(reader.take(length.unwrap_or(0))).unwrap_or_default();
    let head = lines.join("\n");
    let (status, body) = match (script(&head, &sent), path.strip_prefix("/to/")) {
        (Some((status, body)), _) => (format!("{status} Scripted"), body),
        (None, Some(url)) => (format!("307 Temporary Redirect\r\nLocation: {url}"), head.clone()),
        (None, None) if path == "/gzip" => ("200 OK\r\nContent-Encoding: gzip".into(), head.clone()),
        (None, None) => ("200 OK".into(), head.clone()),
    };
    let framed = if path == "/bytes" {
        let chunks: Vec<_> = body.chars().map(|letter| format!("1\r\n{letter}\r\n")).collect();
        format!("Transfer-Encoding: chunked\r\n\r\n{}0\r\n\r\n", chunks.concat())
    } else {
        format!("Content-Length: {}\r\n\r\n{body}", body.len())
    };
    let response =
        format!("HTTP/1.1 {status}\r\nX-Seen: {}\r\nConnection: close\r\n{framed}", lines.join("; "));
    heads.lock().unwrap().push(head);
    let _ = stream.write_all(response.as_bytes()).and_then(|()| stream.flush());
}

/// A SOCKS5 proxy that leads every name to one port on loopback. Gives its own, and the names asked for.
pub fn socks(target: u16) -> (u16, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, names) = (listener.local_addr().unwrap().port(), Arc::<Mutex<Vec<String>>>::default());
    let asked = names.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let take = |count: u8| {
                let mut bytes = vec![0; count.into()];
                (&client).read_exact(&mut bytes).map(|()| bytes).unwrap()
            };
            take(take(2)[1]);
            (&client).write_all(&[5, 0]).unwrap();
            assert_eq!(take(4), [5, 1, 0, 3], "a connection to a name");
            asked.lock().unwrap().push(String::from_utf8(take(take(1)[0])).unwrap());
            take(2);
            (&client).write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
            let server = TcpStream::connect(("127.0.0.1", target)).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || {
                    io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write))
                });
            }
        }
    });
    (port, names)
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
