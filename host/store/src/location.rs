//! Where the state is: the value of `--state`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::local::Folder;
use crate::{Address, Error};

/// Displays without a password.
#[derive(Clone, Debug)]
pub enum Location {
    Folder(PathBuf),
    Postgres(Box<Address>),
}

impl Location {
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Folder(path) => Some(path),
            Self::Postgres(_) => None,
        }
    }

    /// False for a folder in which opening would make new state. A database is not asked.
    pub fn has_state(&self) -> bool {
        self.folder().is_none_or(|path| Folder(path).has_state())
    }
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(Box::new(text.parse()?))),
            Some((scheme, _)) if !scheme.contains('/') => Err(Error::Refused(format!(
                "the state must be a folder or a postgres:// URL, not a {}:// URL",
                scheme.escape_debug()
            ))),
            _ if text.is_empty() => {
                Err(Error::Refused("the state must be a folder or a postgres:// URL, not empty".into()))
            }
            // As a folder it would be a new, empty state with a password in its name.
            _ if is_in_keywords(text) && !Path::new(text).exists() => Err(Error::Refused(
                "the state must be a folder or a postgres:// URL, not libpq's `KEY=VALUE` form".into(),
            )),
            _ => Ok(Self::Folder(text.into())),
        }
    }
}

fn is_in_keywords(text: &str) -> bool {
    let keys = ["host", "hostaddr", "port", "dbname", "user", "password", "service"];
    text.split_once('=').is_some_and(|(key, _)| keys.contains(&key.trim()))
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(formatter),
            Self::Postgres(address) => address.fmt(formatter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libpqs_keywords_are_not_taken_for_a_folder() {
        let Err(error) = "host=db password=hush".parse::<Location>() else { panic!("it was taken") };
        assert!(error.to_string().ends_with("not libpq's `KEY=VALUE` form"), "{error}");
        for folder in ["env=prod", "./host=db"] {
            assert_eq!(folder.parse::<Location>().unwrap().folder(), Some(Path::new(folder)));
        }
    }
}
