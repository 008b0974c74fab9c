//! Runs the binary and loopback servers for tests.
