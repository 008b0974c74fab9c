//! From a socket to a session that takes statements.

use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use sinter_sdk::FailureKind;
use sinter_sdk::prelude::*;

use super::Session;
use super::refusal::Refusal;
use super::transport::Transport;
use crate::config::{Config, SslMode};

/// How one try ended, short of a failure that no other try could mend.
enum Attempt {
    Ready(Session),
    /// Another try, with TLS if this had none or without if it had, may get in.
    TurnedAway(Failure),
    NoTls(Transport),
}

pub fn start(config: &Config, database: &str) -> Result<Session> {
    // No statement has been sent, so nothing is in doubt.
    negotiate(config, database).map_err(|failure| match failure.kind() {
        FailureKind::Interrupted => Failure::transient(failure.to_string()),
        _ => failure,
    })
}

/// As in libpq, `allow` and `prefer` each try the other way too.
fn negotiate(config: &Config, database: &str) -> Result<Session> {
    let mode = config.sslmode()?;
    let with_tls = !matches!(mode, SslMode::Disable | SslMode::Allow);
    let last = match attempt(config, database, with_tls)? {
        Attempt::NoTls(plain) if mode == SslMode::Prefer => log_in(plain, config, database)?,
        Attempt::TurnedAway(first) if matches!(mode, SslMode::Allow | SslMode::Prefer) => {
            match attempt(config, database, !with_tls)? {
                Attempt::NoTls(_) => Attempt::TurnedAway(first),
                Attempt::TurnedAway(second) if second.to_string() != first.to_string() => {
                    let way = if with_tls { "without" } else { "with" };
                    let kind =
                        if first.kind() == FailureKind::Permanent { second.kind() } else { first.kind() };
                    Attempt::TurnedAway(Failure::new(kind, format!("{first}; and {way} TLS: {second}")))
                }
                second => second,
            }
        }
        first => first,
    };
    match last {
        Attempt::Ready(session) => Ok(session),
        Attempt::TurnedAway(failure) => Err(failure),
        Attempt::NoTls(_) => {
            Err(Failure::permanent("the server does not offer TLS, which `sslmode` requires"))
        }
    }
}

fn attempt(config: &Config, database: &str, with_tls: bool) -> Result<Attempt> {
    let mut transport = Transport::open(config)?;
    if with_tls {
        if !transport.offers_tls()? {
            return Ok(Attempt::NoTls(transport));
        }
        if let Err(failure) = transport.encrypt(config) {
            return Ok(Attempt::TurnedAway(failure));
        }
    }
    log_in(transport, config, database)
}

fn refused(refusal: Refusal) -> Result<Attempt> {
    match refusal.code.as_str() {
        // The classes for authorization and, from a pooler, for connections.
        code if code.starts_with("28") || code.starts_with("08") => Ok(Attempt::TurnedAway(refusal.into())),
        _ => Err(refusal.into()),
    }
}

fn log_in(transport: Transport, config: &Config, database: &str) -> Result<Attempt> {
    let mut session = Session::new(transport);
    // Only what a pooler passes on.
    let parameters = [
        ("user", config.user.as_str()),
        ("database", database),
        ("application_name", "sinter"),
        ("client_encoding", "UTF8"),
    ];
    session.send(|buffer| frontend::startup_message(parameters, buffer))?;

    let missing = || Failure::permanent("the server asks for a password, and the config has none");
    let password =
        || config.password.as_ref().map(|password| password.expose().as_bytes()).ok_or_else(missing);
    let unproven = || Failure::permanent("the server did not prove that it knows the password");
    let mut scram = None;
    loop {
        match session.receive()? {
            Message::AuthenticationSasl(body)
                if body.mechanisms().any(|name| Ok(name == SCRAM_SHA_256))? =>
            {
                let exchange = scram.insert(ScramSha256::new(password()?, ChannelBinding::unsupported()));
                session.send(|buffer| {
                    frontend::sasl_initial_response(SCRAM_SHA_256, exchange.message(), buffer)
                })?;
            }
            Message::AuthenticationSaslContinue(body) => {
                let exchange = scram.as_mut().ok_or_else(unproven)?;
                exchange.update(body.data())?;
                session.send(|buffer| frontend::sasl_response(exchange.message(), buffer))?;
            }
            Message::AuthenticationSaslFinal(body) => {
                scram.take().ok_or_else(unproven)?.finish(body.data())?
            }
            Message::AuthenticationMd5Password(body) => {
                let hash = md5_hash(config.user.as_bytes(), password()?, body.salt());
                session.send(|buffer| frontend::password_message(hash.as_bytes(), buffer))?;
            }
            Message::AuthenticationCleartextPassword if session.is_verified() => {
                let password = password()?;
                session.send(|buffer| frontend::password_message(password, buffer))?;
            }
            Message::AuthenticationCleartextPassword => {
                return Err(Failure::permanent(
                    "the server asks for the password in clear, which needs `sslrootcert`",
                ));
            }
            Message::ParameterStatus(body) if body.name()? == "server_version" => {
                let major = body.value()?.split(|character: char| !character.is_ascii_digit()).next();
                session.major = major.and_then(|digits| digits.parse().ok()).unwrap_or_default();
            }
            Message::ErrorResponse(body) => return refused(Refusal::new(body.fields())),
            Message::ReadyForQuery(_) if scram.is_some() => return Err(unproven()),
            Message::ReadyForQuery(_) => return Ok(Attempt::Ready(session)),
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

/// The source of the nonces and salts in `postgres-protocol`.
#[cfg(target_family = "wasm")]
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(
    start: *mut u8,
    length: usize,
) -> Result<(), getrandom::Error> {
    let mut bytes = vec![0; length];
    sinter_sdk::random::fill(&mut bytes);
    // SAFETY: getrandom passes `length` writable bytes, which cannot overlap a new allocation.
    unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), length) };
    Ok(())
}
