use sinter_sdk::prelude::*;

/// The `sslrootcert` that stands for the system's authorities.
pub const SYSTEM: &str = "system";

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The server's name or address.
    pub host: String,
    /// Its port.
    #[serde(default = "port")]
    pub port: u16,
    /// The role to log in as.
    pub user: String,
    /// Its password.
    pub password: Option<Secret>,
    /// The database to connect to for roles and databases.
    #[serde(default = "database")]
    pub database: String,
    /// As in libpq. By default `verify-full` if `sslrootcert` is given, and otherwise `prefer`.
    sslmode: Option<SslMode>,
    /// The authorities to trust, in PEM. Write `{ file = "PATH" }`, or `"system"` for the system's.
    pub sslrootcert: Option<String>,
    /// Sends a role's password itself, for a service that refuses a SCRAM verifier. The server must be
    /// verified, and may write the password to its log.
    #[serde(default)]
    pub plain_passwords: bool,
}

fn port() -> u16 {
    5432
}

fn database() -> String {
    "postgres".into()
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Config {
    pub fn sslmode(&self) -> Result<SslMode> {
        match (self.sslmode, self.sslrootcert.as_deref()) {
            (None, None) => Ok(SslMode::Prefer),
            (None | Some(SslMode::VerifyFull), Some(_)) => Ok(SslMode::VerifyFull),
            (_, Some(SYSTEM)) => Err(Failure::permanent(
                "the system's authorities sign for anybody, so they need `sslmode` verify-full",
            )),
            (Some(SslMode::VerifyCa | SslMode::VerifyFull), None) => Err(Failure::permanent(
                r#"this `sslmode` needs `sslrootcert`; write sslrootcert = { file = "PATH" }"#,
            )),
            (Some(SslMode::Require), Some(_)) => Ok(SslMode::VerifyCa),
            (Some(mode), _) => Ok(mode),
        }
    }
}
