//! The loopback REST service of the tests, for trying examples by hand.

use std::net::TcpListener;
use std::process::ExitCode;
use std::time::Duration;

use sinter_harness::rest::{Rest, Settings};

fn main() -> ExitCode {
    let Ok(port) = std::env::args().nth(1).map_or(Ok(8080), |port| port.parse::<u16>()) else {
        eprintln!("usage: [API_TOKEN=TOKEN] rest-service [PORT]");
        return ExitCode::from(2);
    };
    let listener = match TcpListener::bind(("127.0.0.1", port)) {
        Ok(listener) => listener,
        Err(error) => {
            eprintln!("cannot listen on port {port}: {error}");
            return ExitCode::FAILURE;
        }
    };
    let token = std::env::var("API_TOKEN").ok();
    let rest = Rest::on(listener, Settings { settle: Duration::from_secs(1), token, ..Settings::default() });
    println!("listening on {}", rest.url());
    loop {
        std::thread::park();
    }
}
