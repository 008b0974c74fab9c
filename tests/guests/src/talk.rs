//! The deed `talk`: a connection that the host holds, used step by step as the test says.

use serde_json::{Value as Json, json};

use self::sinter::net::tcp::{Check, Connection, Error, Identity, Names, Tls};

wit_bindgen::generate!({ path: "../../wit/net-0.1.0", world: "imports" });

/// Gives what came of each step. An error does not end them, so that a test sees what the next one meets.
pub fn talk(properties: &Json) -> Result<Json, String> {
    let (host, port) = (properties["host"].as_str().unwrap_or_default(), properties["port"].as_u64());
    let open = || Connection::open(host, port.unwrap_or_default() as u16).map_err(told);
    let connection = open()?;
    let steps = properties["steps"].as_array().into_iter().flatten().map(|step| match step {
        Json::Object(_) => connection
            .start_tls(&settings(step))
            .map_err(told)
            .map(|session| json!({"certificate": session.certificate.len(), "protocol": session.protocol})),
        Json::String(text) => connection.write(text.as_bytes()).map_err(told).map(|()| Json::Null),
        Json::Number(limit) => {
            let bytes = connection.read(limit.as_u64().unwrap_or_default() as u32).map_err(told)?;
            Ok(String::from_utf8_lossy(&bytes).into())
        }
        _ => std::iter::repeat_with(open).collect::<Result<Vec<_>, _>>().map(|_| Json::Null),
    });
    Ok(steps.map(|outcome| outcome.unwrap_or_else(Json::from)).collect())
}

fn settings(given: &Json) -> Tls {
    let text = |key: &str| given[key].as_str().map(String::from);
    Tls {
        check: match given["check"].as_str() {
            Some("nothing") => Check::Nothing,
            Some("chain") => Check::Chain,
            Some("strict") => Check::Full(Names::Strict),
            _ => Check::Full(Names::Curl),
        },
        authorities: text("authorities"),
        server_name: text("name"),
        identity: text("identity").map(|both| Identity { certificates: both.clone(), key: both }),
        protocols: text("protocol").into_iter().collect(),
    }
}

fn told(error: Error) -> String {
    format!("{:?}: {}", error.kind, error.message)
}
