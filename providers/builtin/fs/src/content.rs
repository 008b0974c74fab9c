use std::io::ErrorKind;

use sinter_sdk::data::{DataSource, Matches, Query};
use sinter_sdk::prelude::*;
use sinter_sdk::{Marked, fs};

use crate::file::digest;

/// A text file that is there already. A symbolic link is followed, within its granted folder.
#[derive(Deserialize, JsonSchema)]
pub struct Content {
    /// Where it is, within a granted folder.
    #[schemars(length(min = 1))]
    path: String,
    /// What it holds is a secret.
    #[serde(default)]
    secret: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Attributes {
    /// What it holds, exactly. It must be UTF-8.
    content: String,
    /// The content's digest, in hexadecimal. It is secret if the content is.
    sha256: String,
}

impl DataSource for Content {
    const NAME: &str = "File";
    type Config = Empty;
    type Attributes = Attributes;

    fn look_up(self, _: &Query<Self>) -> Matches<Self> {
        let bytes = match fs::read(&self.path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Vec::new());
            }
            read => read.map_err(|error| Failure::from(error).at("/path"))?,
        };
        let sha256 = digest(&bytes);
        let content = String::from_utf8(bytes)
            .map_err(|_| Failure::permanent(format!("{} is not text in UTF-8", self.path)).at("/path"))?;
        let mut found = Marked::from(Attributes { content, sha256 });
        if self.secret {
            found.marks.set_secret("/content");
            found.marks.set_secret("/sha256");
        }
        Ok(vec![found])
    }
}
