//! `allow.tcp`.

use serde_json::json;

use crate::misfit::{self, done, fails};
use crate::servers::greeter;

#[test]
fn only_a_granted_port_is_reached() {
    let ((granted, _), (other, connections)) = (greeter(), greeter());
    let keys = format!(
        "allow.tcp = [\"127.0.0.1:{granted}\"]\nallow.http = [{{ origin = \"http://127.0.0.1:{other}\" }}]"
    );
    let Some(project) = misfit::project(&keys) else { return };
    assert_eq!(done(&project, json!({"do": "connect", "host": "127.0.0.1", "port": granted})), "hello");
    let line = format!("allow.tcp = [\"127.0.0.1:{other}\"]");
    fails(&project, json!({"do": "connect", "host": "127.0.0.1", "port": other}), &[&line, "sinter.toml:1"]);
    assert_eq!(*connections.lock().unwrap(), 0);
}

#[test]
fn only_a_granted_name_is_looked_up() {
    let (port, _) = greeter();
    let Some(project) = misfit::project(&format!("allow.tcp = [\"127.0.0.1:{port}\"]")) else { return };
    let deed = json!({"do": "connect", "host": "localhost", "port": port});
    fails(&project, deed.clone(), &["look up localhost", "allow.tcp"]);
    misfit::configure(&project, &format!("allow.tcp = [\"localhost:{port}\"]"));
    assert_eq!(done(&project, deed), "hello");
}

#[test]
fn a_provider_cannot_listen() {
    let Some(project) = misfit::project("") else { return };
    fails(&project, json!({"do": "listen"}), &["only make outgoing connections"]);
}
