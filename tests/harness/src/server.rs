//! `sinter serve` on a loopback port.

use std::net::TcpListener;
use std::process::Command;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};

use crate::process::Running;
use crate::wait::{PATIENCE, wait_until};

/// A loopback port that nothing listened on a moment ago.
pub fn free_port() -> u16 {
    // Below the range of outgoing connections, one of which could take the port while a server restarts.
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(12_000..32_000)).take(1000);
    candidates.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).expect("a free port")
}

/// A client for plain HTTP on loopback.
pub fn http_client() -> Client {
    #[expect(deprecated, reason = "ring is the one back end that is built")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().expect("an HTTP client")
}

/// A server that is killed when dropped.
pub struct Server {
    /// Such as `http://127.0.0.1:12345`.
    pub url: String,
    pub process: Running,
    command: Command,
    client: Client,
}

impl Server {
    /// The token in the server's `SINTER_TOKEN`.
    pub const TOKEN: &str = "a-token-for-tests-on-loopback-only";

    #[track_caller]
    pub(crate) fn start(mut command: Command, line: &str) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        command.args(["serve", "--listen", &address]).args(line.split_whitespace());
        let process = Running::start(command.env("SINTER_TOKEN", Self::TOKEN));
        let mut server = Self { url: format!("http://{address}"), process, command, client: http_client() };
        server.wait_until_ready();
        server
    }

    /// Kills the server if it still runs, and starts it again on the same port.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = Running::start(&mut self.command);
        self.wait_until_ready();
    }

    #[track_caller]
    fn wait_until_ready(&mut self) {
        wait_until("the server to be ready", || {
            assert!(self.process.is_running(), "the server ended: {}", self.process.wait());
            self.get("/readyz").send().is_ok_and(|response| response.status().is_success())
        });
    }

    /// A request with the token.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(Self::TOKEN)
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn put(&self, path: &str) -> RequestBuilder {
        self.request(Method::PUT, path)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.request(Method::POST, path)
    }

    pub fn delete(&self, path: &str) -> RequestBuilder {
        self.request(Method::DELETE, path)
    }

    /// An empty project whose commands go to this server.
    pub fn client_project(&self) -> crate::Project {
        let project = crate::Project::new(self.command.get_program());
        project.env("SINTER_SERVER", &self.url).env("SINTER_TOKEN", Self::TOKEN)
    }
}
