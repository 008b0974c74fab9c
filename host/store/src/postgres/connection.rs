//! Connections to the database, behind blocking calls.

use std::collections::HashMap;
use std::error::Error as _;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Row, Statement};

use super::Address;
use super::dial::Dial;
use crate::{Error, Result, hold};

/// Past this, a statement counts as failed and its connection is dropped.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);

/// A paused host must not keep a lock for as long as a lease, and a commit must be durable whatever the
/// server's default. Every look-up is by an index, also while the statistics say that the tables are empty.
const SETTINGS: &str = "
    SET idle_in_transaction_session_timeout = '5s';
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(super) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Gets the payload of each notification.
pub(super) type Listener = Arc<dyn Fn(&str) + Send + Sync>;

/// The thread that drives the connections. It is the store's own, so that a busy host still renews its lease.
pub(super) struct Driver(Option<Runtime>);

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

#[derive(Clone)]
pub(super) struct Connector {
    address: Arc<Address>,
    pub place: Arc<str>,
    pub handle: Handle,
    /// Where the tables are, once that is known. Tables that are made later elsewhere must not hide them.
    pub schema: Option<Arc<str>>,
}

impl Connector {
    pub fn start(address: &Address) -> Result<(Self, Driver)> {
        let place: Arc<str> = address.to_string().into();
        let runtime =
            Builder::new_multi_thread().worker_threads(1).thread_name("postgres").enable_all().build();
        let runtime = runtime.map_err(|error| Error::unavailable(&place, error))?;
        let handle = runtime.handle().clone();
        Ok((Self { address: Arc::new(address.clone()), place, handle, schema: None }, Driver(Some(runtime))))
    }

    /// Unlike tokio's, this may be called from any thread.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let _entered = self.handle.enter();
        futures::executor::block_on(tokio::task::unconstrained(work))
    }

    pub async fn connect(&self) -> Result<Connection> {
        self.connect_and_listen(Arc::new(|_| {})).await
    }

    pub async fn connect_and_listen(&self, listener: Listener) -> Result<Connection> {
        let connection = Dial { address: &self.address, place: &self.place, listener }.run().await?;
        self.enter_schema(&connection).await?;
        Ok(connection)
    }

    pub async fn enter_schema(&self, connection: &Connection) -> Result<()> {
        let Some(schema) = self.schema.as_deref() else { return Ok(()) };
        connection
            .query("SELECT set_config('search_path', quote_ident($1), false)", &[&schema])
            .await
            .map(drop)
    }
}

/// Is not used again after any error, since it may be in a failed transaction.
pub(super) struct Connection {
    client: Client,
    task: AbortHandle,
    statements: Mutex<HashMap<&'static str, Statement>>,
    failed: AtomicBool,
    place: Arc<str>,
}

impl Connection {
    /// Drives `socket` on the present runtime, which is the store's.
    pub async fn start<S, T>(
        client: Client,
        mut socket: tokio_postgres::Connection<S, T>,
        place: &Arc<str>,
        listener: Listener,
    ) -> Result<Self>
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let task = tokio::spawn(async move {
            let mut messages = stream::poll_fn(|context| socket.poll_message(context));
            while let Some(Ok(message)) = messages.next().await {
                if let AsyncMessage::Notification(notification) = message {
                    listener(notification.payload());
                }
            }
        });
        let (task, place) = (task.abort_handle(), place.clone());
        let connection = Self { client, task, statements: Mutex::default(), failed: false.into(), place };
        connection.run(SETTINGS).await?;
        Ok(connection)
    }

    pub fn is_usable(&self) -> bool {
        !self.failed.load(Ordering::Relaxed) && !self.client.is_closed()
    }

    /// Runs statements that have no parameters.
    pub async fn run(&self, statements: &str) -> Result<()> {
        self.finish(self.client.batch_execute(statements)).await
    }

    pub async fn query(&self, text: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        let prepared = hold(&self.statements).get(text).cloned();
        let statement = match prepared {
            Some(statement) => statement,
            None => {
                let statement = self.finish(self.client.prepare(text)).await?;
                hold(&self.statements).insert(text, statement.clone());
                statement
            }
        };
        self.finish(self.client.query(&statement, parameters)).await
    }

    pub async fn query_one(&self, text: &'static str, parameters: Parameters<'_>) -> Result<Row> {
        let row = self.query(text, parameters).await?.pop();
        row.ok_or_else(|| Error::damaged(&self.place, "the table sinter_meta is empty"))
    }

    async fn finish<T>(&self, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let result = match timeout(STATEMENT_TIMEOUT, work).await {
            Ok(result) => result.map_err(|error| explain(&self.place, &error)),
            Err(_) => Err(silent(&self.place)),
        };
        result.inspect_err(|_| self.abandon())
    }

    /// Closes the socket without waiting for what was asked.
    pub fn abandon(&self) {
        self.failed.store(true, Ordering::Relaxed);
        self.task.abort();
    }
}

pub(super) fn silent(place: &str) -> Error {
    Error::unavailable(place, "the database does not answer")
}

pub(super) fn explain(place: &str, error: &tokio_postgres::Error) -> Error {
    if let Some(cause) = sinter_trust::cause(error) {
        return Error::unavailable(place, sinter_trust::explain(cause));
    }
    match (error.as_db_error(), error.source()) {
        // The classes for a refused login, an unknown database or schema, and a lack of privileges.
        (Some(refusal), _)
            if ["28", "3D", "3F", "42"].iter().any(|class| refusal.code().code().starts_with(class)) =>
        {
            Error::Refused(format!("cannot use {place} for the state: {}", refusal.message()))
        }
        (Some(failure), _) => Error::unavailable(place, failure.message()),
        (None, Some(source)) => Error::unavailable(place, format!("{error}: {source}")),
        (None, None) => Error::unavailable(place, error),
    }
}
