//! Files and directories in the folders that `allow.dirs` grants.

mod content;
mod directory;
mod file;
mod mode;
mod target;

use sinter_heap as _;

sinter_sdk::provider! {
    name: "fs",
    needs: { dirs: "the folders to keep files in, with write = true" },
    types: [file::File, directory::Directory],
    data: [content::Content],
}
