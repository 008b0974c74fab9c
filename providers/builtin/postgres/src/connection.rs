//! One session, for the length of a call.

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::{ErrorResponseBody, Message};
use postgres_protocol::message::frontend;
use sinter_sdk::prelude::*;
use sinter_sdk::{FailureKind, serde_json};

use crate::config::Config;
use crate::sql::Name;
use crate::transport::Transport;

/// The largest message that is taken from the server.
const MAX_MESSAGE: usize = 16 << 20;
const NO_SUCH_DATABASE: &str = "3D000";

pub struct Connection {
    transport: Transport,
    received: BytesMut,
}

/// An error that the server reported.
struct Refusal {
    code: String,
    message: String,
}

impl Refusal {
    fn new(body: &ErrorResponseBody) -> Self {
        let (mut refusal, mut fields) = (Self { code: String::new(), message: String::new() }, body.fields());
        while let Ok(Some(field)) = fields.next() {
            let text = String::from_utf8_lossy(field.value_bytes());
            match field.type_() {
                b'C' => refusal.code = text.into(),
                b'M' => refusal.message.insert_str(0, &text),
                b'D' => refusal.message += &format!(" ({})", text.replace('\n', "; ")),
                _ => {}
            }
        }
        refusal
    }
}

impl From<Refusal> for Failure {
    fn from(Refusal { code, message }: Refusal) -> Self {
        let kind = match code.as_str() {
            // Serialization, deadlock, too many connections, in use, lock not available, starting up.
            "40001" | "40P01" | "53300" | "55006" | "55P03" | "57P03" => FailureKind::Transient,
            "XX000" if message.starts_with("tuple concurrently") => FailureKind::Transient,
            // The session was ended, perhaps after its statement had committed.
            "57P01" | "57P02" => FailureKind::Interrupted,
            _ => FailureKind::Permanent,
        };
        Self::new(kind, message)
    }
}

impl Connection {
    /// To `database`, or else to the configured one.
    pub fn open(config: &Config, database: Option<&Name>) -> Result<Self> {
        Ok(Self::start(config, database)??)
    }

    /// `None` if `database` is gone, and with it all that it held.
    pub fn open_if_exists(config: &Config, database: Option<&Name>) -> Result<Option<Self>> {
        match Self::start(config, database)? {
            Err(refusal) if refusal.code == NO_SUCH_DATABASE && database.is_some() => Ok(None),
            started => Ok(Some(started?)),
        }
    }

    fn start(config: &Config, database: Option<&Name>) -> Result<Result<Self, Refusal>> {
        let attempt = || {
            let mut connection = Self { transport: Transport::open(config)?, received: BytesMut::new() };
            let parameters = [
                ("user", config.user.as_str()),
                ("database", database.map_or(&config.database, Name::as_str)),
                ("application_name", "sinter"),
                ("client_encoding", "UTF8"),
                // A database's owner must not be able to put their own functions in the way of these statements.
                ("search_path", "pg_catalog"),
            ];
            connection.send(|buffer| frontend::startup_message(parameters, buffer))?;
            Ok(connection.log_in(config)?.map(|()| connection))
        };
        // No statement has been sent, so nothing is in doubt.
        attempt().map_err(|failure: Failure| match failure.kind() {
            FailureKind::Interrupted => Failure::transient(failure.to_string()),
            _ => failure,
        })
    }

    fn log_in(&mut self, config: &Config) -> Result<Result<(), Refusal>> {
        let missing = || Failure::permanent("the server asks for a password, and the config has none");
        let password =
            || config.password.as_ref().map(|password| password.expose().as_bytes()).ok_or_else(missing);
        let unproven = || Failure::permanent("the server did not prove that it knows the password");
        let mut scram = None;
        loop {
            match self.receive()? {
                Message::AuthenticationSasl(_) => {
                    let exchange = scram.insert(ScramSha256::new(password()?, ChannelBinding::unsupported()));
                    self.send(|buffer| {
                        frontend::sasl_initial_response(SCRAM_SHA_256, exchange.message(), buffer)
                    })?;
                }
                Message::AuthenticationSaslContinue(body) => {
                    let exchange = scram.as_mut().ok_or_else(unproven)?;
                    exchange.update(body.data())?;
                    self.send(|buffer| frontend::sasl_response(exchange.message(), buffer))?;
                }
                Message::AuthenticationSaslFinal(body) => {
                    scram.take().ok_or_else(unproven)?.finish(body.data())?
                }
                Message::AuthenticationMd5Password(body) => {
                    let hash = md5_hash(config.user.as_bytes(), password()?, body.salt());
                    self.send(|buffer| frontend::password_message(hash.as_bytes(), buffer))?;
                }
                Message::AuthenticationCleartextPassword if self.transport.is_verified() => {
                    let password = password()?;
                    self.send(|buffer| frontend::password_message(password, buffer))?;
                }
                Message::AuthenticationCleartextPassword => {
                    return Err(Failure::permanent(
                        "the server asks for the password in clear, which needs `sslrootcert`",
                    ));
                }
                Message::ErrorResponse(body) => return Ok(Err(Refusal::new(&body))),
                Message::ReadyForQuery(_) if scram.is_some() => return Err(unproven()),
                Message::ReadyForQuery(_) => return Ok(Ok(())),
                Message::AuthenticationOk
                | Message::ParameterStatus(_)
                | Message::BackendKeyData(_)
                | Message::NoticeResponse(_) => {}
                _ => {
                    return Err(Failure::permanent(
                        "the server asks for a way of logging in other than a password",
                    ));
                }
            }
        }
    }

    /// Runs statements, as one transaction if there are several.
    pub fn execute(&mut self, statements: &str) -> Result<()> {
        self.run(statements).map(drop)
    }

    /// The first row of a query, with its columns as fields.
    pub fn row(&mut self, query: &str) -> Result<Option<Object>> {
        let row = self.run(&format!("SELECT to_json(found) FROM ({query}) AS found LIMIT 1"))?;
        Ok(row.map(|text| serde_json::from_slice(&text)).transpose()?)
    }

    /// Gives the first column of the last row.
    fn run(&mut self, statements: &str) -> Result<Option<Vec<u8>>> {
        self.send(|buffer| frontend::query(statements, buffer))?;
        let mut last = None;
        loop {
            match self.receive()? {
                Message::DataRow(row) => {
                    last = row.ranges().next()?.flatten().map(|range| row.buffer()[range].to_vec())
                }
                Message::ErrorResponse(body) => return Err(Refusal::new(&body).into()),
                Message::ReadyForQuery(_) => return Ok(last),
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

impl Drop for Connection {
    /// Spares the server's log a complaint about a lost client.
    fn drop(&mut self) {
        let _ = self.send(|buffer| {
            frontend::terminate(buffer);
            Ok(())
        });
    }
}
