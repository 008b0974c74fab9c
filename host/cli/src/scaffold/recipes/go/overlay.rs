//! Leads the standard library's HTTP and TCP to the host, by `go build -overlay`. No file of the toolchain changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::error::Error;
use crate::scaffold::files;

/// The SDK's folder of files to add to the standard library, laid out as that is.
pub const FOLDER: &str = "_overlay";

/// The methods that those files define anew, each with the file that has the original.
const REPLACED: [(&str, &str, &[&str]); 3] = [
    ("net/http/roundtrip.go", "(t *Transport)", &["RoundTrip"]),
    ("net/dial.go", "(sd *sysDialer)", &["dialSingle"]),
    ("net/lookup_unix.go", "(r *Resolver)", &["lookupHost", "lookupIP"]),
];
const ADDED: [&str; 2] = ["net/sinter.go", "net/http/sinter.go"];

/// Writes the overlay in `scratch`, and gives the path of its description.
pub fn write(sdk: &Path, go_root: &Path, scratch: &Path) -> Result<PathBuf, Error> {
    let library = go_root.join("src");
    let mut replaced = BTreeMap::new();
    let mut lay = |file: &str, content: &[u8]| {
        let copy = scratch.join(FOLDER).join(file);
        replaced.insert(library.join(file).display().to_string(), copy.display().to_string());
        files::write(&copy, content)
    };
    for (file, receiver, methods) in REPLACED {
        let mut source = String::from_utf8_lossy(&files::read(&library.join(file))?).into_owned();
        for method in methods {
            let declaration = format!("\nfunc {receiver} {method}(");
            if !source.contains(&declaration) {
                return Err(Error::rejected(format!(
                    "this Go has no `{receiver} {method}` in {}, so its connections cannot be led to the \
                     host; use Go 1.25 or 1.26, or a newer sinter",
                    library.join(file).display()
                )));
            }
            source = source.replace(&declaration, &format!("\nfunc {receiver} original_{method}("));
        }
        lay(file, source.as_bytes())?;
    }
    for file in ADDED {
        lay(file, &files::read(&sdk.join(FOLDER).join(file))?)?;
    }
    let description = scratch.join("overlay.json");
    files::write(&description, json!({"Replace": replaced}).to_string().as_bytes())?;
    Ok(description)
}
