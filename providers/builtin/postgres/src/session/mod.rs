//! One session, for the length of a call.

mod login;
mod refusal;
mod transport;

use std::collections::BTreeSet;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use serde::de::DeserializeOwned;
use sinter_sdk::prelude::*;
use sinter_sdk::serde_json;

use self::refusal::Refusal;
use self::transport::Transport;
use crate::config::Config;
use crate::sql::Name;

/// The largest message that is taken from the server.
const MAX_MESSAGE: usize = 16 << 20;
/// How often [`Session::converge`] follows what others change meanwhile.
const MAX_ROUNDS: usize = 5;
/// A database's owner must not be able to put their own functions in the way of a statement.
const PRELUDE: &str = "SET LOCAL search_path = pg_catalog; SET LOCAL timezone = 'UTC'";

pub struct Session {
    /// The server's major version.
    pub major: u32,
    transport: Transport,
    received: BytesMut,
    last_warning: Option<String>,
}

impl Session {
    /// In `database`, or else in the configured one.
    pub fn open(config: &Config, database: Option<&Name>) -> Result<Self> {
        login::start(config, database.map_or(&config.database, Name::as_str))
    }

    /// `None` if `database` is gone, and with it all that it held.
    ///
    /// Only the catalog can say so: a pooler refuses alike a database that is gone and one that it does not serve.
    pub fn open_if_exists(config: &Config, database: Option<&Name>) -> Result<Option<Self>> {
        let is_gone = |name: &Name| {
            let absent = format!("NOT EXISTS (SELECT FROM pg_database WHERE datname = {})", name.literal());
            Self::open(config, None).and_then(|mut session| session.holds(&absent)).unwrap_or(false)
        };
        match Self::open(config, database) {
            Err(_) if database.is_some_and(is_gone) => Ok(None),
            opened => opened.map(Some),
        }
    }

    fn new(transport: Transport) -> Self {
        Self { major: 0, transport, received: BytesMut::new(), last_warning: None }
    }

    /// Whether the server has shown a certificate that the config trusts.
    pub fn is_verified(&self) -> bool {
        self.transport.is_verified()
    }

    /// Runs statements, as one transaction unless one is open.
    pub fn execute(&mut self, statements: &str) -> Result<()> {
        self.execute_bare(&format!("{PRELUDE}; {statements}"))
    }

    /// For a statement that can have nothing before it, such as `CREATE DATABASE`. It must call no function.
    pub fn execute_bare(&mut self, statement: &str) -> Result<()> {
        self.run(statement).map(drop)
    }

    /// The rows of a query, with its columns as fields.
    pub fn rows<T: DeserializeOwned>(&mut self, query: &str) -> Result<Vec<T>> {
        let rows = self.run(&format!("{PRELUDE}; SELECT to_json(found) FROM ({query}) AS found"))?;
        rows.iter().map(|text| Ok(serde_json::from_slice(text)?)).collect()
    }

    pub fn row<T: DeserializeOwned>(&mut self, query: &str) -> Result<Option<T>> {
        Ok(self.rows(query)?.into_iter().next())
    }

    pub fn holds(&mut self, condition: &str) -> Result<bool> {
        Ok(self.row::<Empty>(&format!("SELECT WHERE {condition}"))?.is_some())
    }

    /// In one transaction, runs `opening` and then whatever `missing` finds to do, until it finds nothing.
    ///
    /// `GRANT` and `REVOKE` succeed even when they do nothing, so only the catalogs tell whether a statement
    /// worked. One that is asked for again did not, and then nothing is kept.
    pub fn converge(
        &mut self,
        opening: &[String],
        mut missing: impl FnMut(&mut Self) -> Result<Vec<String>>,
    ) -> Result<()> {
        self.execute_bare("BEGIN ISOLATION LEVEL READ COMMITTED")?;
        let mut work = || {
            self.execute(&opening.join("; "))?;
            let mut tried = BTreeSet::new();
            for _ in 0..MAX_ROUNDS {
                let statements = missing(self)?;
                if statements.is_empty() {
                    return self.execute_bare("COMMIT");
                }
                if let Some(futile) = statements.iter().find(|statement| tried.contains(*statement)) {
                    let why = self.last_warning.take().map(|text| format!(": {text}")).unwrap_or_default();
                    return Err(Failure::permanent(format!("`{futile}` had no effect{why}")));
                }
                self.last_warning = None;
                self.execute(&statements.join("; "))?;
                tried.extend(statements);
            }
            Err(Failure::transient("another session keeps changing the same objects"))
        };
        work().inspect_err(|_| drop(self.execute_bare("ROLLBACK")))
    }

    /// Gives the first column of each row.
    fn run(&mut self, statements: &str) -> Result<Vec<Vec<u8>>> {
        self.send(|buffer| frontend::query(statements, buffer))?;
        let mut rows = Vec::new();
        loop {
            match self.receive()? {
                Message::DataRow(row) => {
                    rows.extend(row.ranges().next()?.flatten().map(|range| row.buffer()[range].to_vec()))
                }
                Message::NoticeResponse(body) => {
                    let notice = Refusal::new(body.fields());
                    if notice.is_warning() {
                        self.last_warning = Some(notice.message);
                    }
                }
                Message::ErrorResponse(body) => {
                    // After a fatal error the server hangs up instead.
                    while !matches!(self.receive(), Ok(Message::ReadyForQuery(_)) | Err(_)) {}
                    return Err(Refusal::new(body.fields()).into());
                }
                Message::ReadyForQuery(_) => return Ok(rows),
                _ => {}
            }
        }
    }

    fn send(&mut self, encode: impl FnOnce(&mut BytesMut) -> std::io::Result<()>) -> Result<()> {
        let mut buffer = BytesMut::new();
        encode(&mut buffer)?;
        self.transport.send(&buffer)
    }

    fn receive(&mut self) -> Result<Message> {
        loop {
            if let [_, a, b, c, d, ..] = self.received[..]
                && u32::from_be_bytes([a, b, c, d]) as usize > MAX_MESSAGE
            {
                return Err(Failure::permanent("the server does not speak PostgreSQL's protocol"));
            }
            if let Some(message) = Message::parse(&mut self.received)? {
                return Ok(message);
            }
            self.received.extend_from_slice(&self.transport.receive()?);
        }
    }
}

impl Drop for Session {
    /// Spares the server's log a complaint about a lost client.
    fn drop(&mut self) {
        let _ = self.send(|buffer| {
            frontend::terminate(buffer);
            Ok(())
        });
    }
}
