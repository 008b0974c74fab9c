use std::io::{self, ErrorKind};

use sha2::{Digest, Sha256};
use sinter_sdk::Marks;
use sinter_sdk::fs::{self, Kind};
use sinter_sdk::prelude::*;

use crate::target::{Target, propose};

/// A text file. Readers see the old content or the new, never a part.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"path": "/sample.txt", "content": "a"},
    {"path": "/sample.txt", "content": "b"},
    {"path": "/moved.txt", "content": "b"},
]))]
pub struct File {
    /// Where it is, within a granted folder. Its directory must exist.
    #[schemars(length(min = 1), extend("x-replace" = true, "x-identity" = true))]
    path: String,
    /// What it holds.
    #[serde(default)]
    content: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Attributes {
    /// The property `path`.
    #[schemars(extend("x-echo" = "/path"))]
    path: String,
    /// The content's digest, in hexadecimal. It is secret if the content is.
    sha256: String,
}

fn digest(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

/// A digest lets one test guesses at a secret, so it is marked as the content is.
fn marks(context: &Context<File>) -> Marks {
    let mut marks = Marks::default();
    marks.graft("/path", &context.marks.under("/path"));
    marks.graft("/sha256", &context.marks.under("/content"));
    marks
}

fn state(context: &Context<File>, id: String, path: String, content: &[u8]) -> State<File> {
    let mut state = State::new(id, Attributes { path, sha256: digest(content) });
    state.marks = marks(context);
    state
}

impl File {
    /// Writes the draft, and has `publish` give it its real name.
    fn write(&self, target: &Target, publish: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let published = fs::write(&target.draft, self.content.as_bytes()).and_then(|()| publish());
        let tidied = fs::remove_file(&target.draft);
        published.and(tidied).map(|()| target.settle())
    }

    fn done(self, call: &Call<Self>, target: Target) -> Outcome<Self> {
        Ok(state(call, target.path, self.path, self.content.as_bytes()).done())
    }
}

impl Resource for File {
    const NAME: &str = "File";
    const REPEATABLE_CREATE: bool = true;
    type Config = Empty;
    type Attributes = Attributes;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let target = Target::new(&self.path, &call.key)?;
        if let Some(found) = fs::metadata(&target.path)? {
            if call.uncertain {
                fs::remove_file(&target.draft)?;
            }
            let matches = call.uncertain
                && found.kind == Kind::File
                && fs::read(&target.path)? == self.content.as_bytes();
            return if matches && target.has_stamp(found) {
                self.done(call, target)
            } else {
                Err(target.occupied(matches))
            };
        }
        let publish = || {
            target.stamp_draft()?;
            // Unlike a rename, a link fails if somebody else took the name meanwhile.
            match fs::hard_link(&target.draft, &target.path) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    fs::rename(&target.draft, &target.path)
                }
                linked => linked,
            }
        };
        match self.write(&target, publish) {
            Ok(()) => self.done(call, target),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(target.occupied(false)),
            Err(error) => Err(target.explain(error)),
        }
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        let target = Target::new(&self.path, &call.key)?;
        if target.path != old.state.id {
            return Err(Failure::needs_replacement("a file cannot move").at("/path"));
        }
        self.write(&target, || fs::rename(&target.draft, &target.path))
            .map_err(|error| target.explain(error))?;
        self.done(call, target)
    }

    fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        // A directory or link that has taken the file's place is somebody else's.
        if fs::metadata(&state.id)?.is_some_and(|found| found.kind == Kind::File) {
            fs::remove_file(&state.id)?;
            Target::new(&state.id, &call.key)?.settle();
        }
        Ok(Progress::Deleted)
    }
}

impl Planning for File {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        let sha256 = digest(plan.get::<String>("content").unwrap_or_default().as_bytes());
        let sha256 = context.marks.is_known("/content").then_some(sha256);
        Ok(propose(&plan).attributes(&json!({"path": plan.raw("path"), "sha256": sha256}), &marks(context)))
    }
}

impl Reading for File {
    fn read(context: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        let id = fs::normalize(&lookup.id)?;
        if fs::metadata(&id)?.is_none_or(|found| found.kind != Kind::File) {
            return Ok(None);
        }
        let content = fs::read(&id)?;
        let written = lookup.properties().ok().map(|file| file.path);
        let path =
            written.filter(|path| fs::normalize(path).is_ok_and(|path| path == id)).unwrap_or(id.clone());
        let observed = Observed::new(state(context, id, path.clone(), &content));
        Ok(Some(observed.found("path", path).found("content", String::from_utf8_lossy(&content))))
    }
}
