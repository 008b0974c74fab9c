//! Finds a server to use, in libpq's order: each host, each of its addresses, with TLS and then without.

use std::env;
use std::net::IpAddr;
use std::sync::Arc;

use tokio::net::lookup_host;
use tokio::time::timeout;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;

use super::address::{Address, Server, Wanted};
use super::connection::{Connection, Listener, explain, silent};
use super::passfile;
use crate::key::random;
use crate::{Error, Result};

pub(super) struct Dial<'a> {
    pub address: &'a Address,
    pub place: &'a Arc<str>,
    pub listener: Listener,
}

impl Dial<'_> {
    pub async fn run(&self) -> Result<Connection> {
        let mut failures = Vec::new();
        for &wanted in self.address.wanted {
            for server in self.arranged(self.address.servers.iter().collect()) {
                let addresses = self.addresses(server).await.unwrap_or_else(|error| {
                    failures.push((server, error));
                    Vec::new()
                });
                for address in addresses {
                    match timeout(self.address.timeout, self.attempt(server, address, wanted)).await {
                        Ok(Ok(connection)) => return Ok(connection),
                        Ok(Err(error)) => failures.push((server, error)),
                        Err(_) => failures.push((server, silent(self.place))),
                    }
                }
            }
        }
        Err(self.summary(failures))
    }

    fn arranged<T>(&self, mut items: Vec<T>) -> Vec<T> {
        if self.address.shuffles {
            items.sort_by_cached_key(|_| u64::from_ne_bytes(random()));
        }
        items
    }

    /// A socket has one, which is `None`.
    async fn addresses(&self, server: &Server) -> Result<Vec<Option<IpAddr>>> {
        if server.is_socket() || server.address.is_some() {
            return Ok(vec![server.address]);
        }
        let found = timeout(self.address.timeout, lookup_host((server.host.as_str(), server.port))).await;
        let found = found.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let found = found.map_err(|error| Error::unavailable(self.place, error))?;
        Ok(self.arranged(found.map(|found| Some(found.ip())).collect()))
    }

    async fn attempt(&self, server: &Server, address: Option<IpAddr>, wanted: Wanted) -> Result<Connection> {
        let (tls, mut config) = (&self.address.tls, self.config(server));
        let mode = if address.is_some() { tls.mode } else { SslMode::Disable };
        address.map(|address| config.hostaddr(address).ssl_negotiation(tls.negotiation));
        let first = config.ssl_mode(mode).connect(tls.connector(mode)?).await;
        let (client, socket) = match first {
            Err(first) if mode == SslMode::Prefer && self.may_work_in_clear(&first) => {
                let second =
                    config.ssl_mode(SslMode::Disable).connect(tls.connector(SslMode::Disable)?).await;
                if let (Some(cause), Ok(_)) = (sinter_trust::cause(&first), &second) {
                    let (place, cause) = (self.place, sinter_trust::explain(cause));
                    tracing::warn!("{place} is used without TLS, as sslmode=prefer allows: {cause}");
                }
                second.map_err(|second| {
                    self.summary(
                        [first, second].iter().map(|error| (server, explain(self.place, error))).collect(),
                    )
                })?
            }
            connected => connected.map_err(|error| explain(self.place, &error))?,
        };
        let connection = Connection::start(client, socket, self.place, self.listener.clone()).await?;
        self.require(&connection, wanted).await?;
        Ok(connection)
    }

    fn config(&self, server: &Server) -> Config {
        let mut config = self.address.config.clone();
        config.host(&server.host).port(server.port);
        if let (None, Some(path)) = (config.get_password(), &self.address.passfile) {
            let user = config.get_user().map_or_else(|| env::var("USER").unwrap_or_default(), String::from);
            let (port, database) = (server.port.to_string(), config.get_dbname().unwrap_or(&user));
            let find = |host: &str| passfile::password(path, [host, &port, database, &user]);
            let found = find(&server.host).or_else(|| find(server.is_socket().then_some("localhost")?));
            found.map(|password| config.password(password));
        }
        config
    }

    /// After a failed handshake, or where `pg_hba.conf` has no line for an encrypted session.
    fn may_work_in_clear(&self, error: &tokio_postgres::Error) -> bool {
        match sinter_trust::cause(error) {
            Some(rustls::Error::InvalidCertificate(_)) => !self.address.tls.insists,
            Some(_) => true,
            None => error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION),
        }
    }

    async fn require(&self, connection: &Connection, wanted: Wanted) -> Result<()> {
        const STANDBY: &str = "SELECT pg_is_in_recovery()";
        const READ_ONLY: &str = "SELECT current_setting('transaction_read_only')::boolean";
        let (question, answer, fault) = match wanted {
            Wanted::Any => return Ok(()),
            Wanted::ReadWrite => (READ_ONLY, false, "the database does not allow writes"),
            Wanted::ReadOnly => (READ_ONLY, true, "the database is not read-only"),
            Wanted::Primary => (STANDBY, false, "the server is a standby"),
            Wanted::Standby => (STANDBY, true, "the server is not a standby"),
        };
        let fits = connection.query_one(question, &[]).await?.get::<_, bool>(0) == answer;
        if fits { Ok(()) } else { Err(Error::unavailable(self.place, fault)) }
    }

    /// One error for all that was tried. It is a refusal if any was, since waiting will not mend that.
    fn summary(&self, failures: Vec<(&Server, Error)>) -> Error {
        let (mut refusals, mut outages) = (Vec::new(), Vec::new());
        for (server, error) in failures {
            match error {
                Error::Unavailable { cause, .. } if self.address.servers.len() == 1 => outages.push(cause),
                Error::Unavailable { cause, .. } => outages.push(format!("{server}: {cause}")),
                refusal => refusals.push(refusal.to_string()),
            }
        }
        let is_refused = !refusals.is_empty();
        refusals.append(&mut outages);
        refusals.dedup();
        let causes = refusals.join("; ");
        if is_refused { Error::Refused(causes) } else { Error::unavailable(self.place, causes) }
    }
}
