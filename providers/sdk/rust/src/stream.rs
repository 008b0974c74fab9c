//! Blocking reads and writes on WASI streams, for HTTP bodies and TCP.

use std::io;

use wasip2::io::streams::{InputStream, OutputStream, StreamError};

fn broken(error: StreamError) -> io::Error {
    match error {
        StreamError::Closed => io::Error::new(io::ErrorKind::BrokenPipe, "the connection was closed"),
        StreamError::LastOperationFailed(cause) => {
            io::Error::new(io::ErrorKind::ConnectionReset, cause.to_debug_string())
        }
    }
}

/// At least one byte and at most `limit`, or none at the end of the stream.
pub(crate) fn read(stream: &InputStream, limit: usize) -> io::Result<Vec<u8>> {
    loop {
        match stream.blocking_read(limit as u64) {
            Ok(bytes) if bytes.is_empty() && limit > 0 => {}
            Ok(bytes) => return Ok(bytes),
            Err(StreamError::Closed) => return Ok(Vec::new()),
            Err(error) => return Err(broken(error)),
        }
    }
}

pub(crate) fn write_all(stream: &OutputStream, bytes: &[u8]) -> io::Result<()> {
    /// The most that WASI lets one blocking write take.
    const CHUNK: usize = 4096;
    bytes.chunks(CHUNK).try_for_each(|chunk| stream.blocking_write_and_flush(chunk)).map_err(broken)
}
