use std::io::{self, ErrorKind};

use sha2::{Digest, Sha256};
use sinter_sdk::fs::{self, Kind};
use sinter_sdk::prelude::*;
use sinter_sdk::{Marks, log};

use crate::mode::{self, PRIVATE};
use crate::target::{Target, propose};

/// A text file. Readers see the old content or the new, never a part.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"path": "/sample.txt", "content": "a"},
    {"path": "/sample.txt", "content": "b", "mode": "0640"},
    {"path": "/moved.txt", "content": "b"},
]))]
#[schemars(extend("x-plan" = "on-change"))]
pub struct File {
    /// Where it is, within a granted folder. Its directory must exist.
    #[schemars(length(min = 1), extend("x-replace" = true, "x-identity" = true))]
    path: String,
    /// What it holds.
    #[serde(default)]
    content: String,
    /// Its permission bits in octal, such as "0640". Without it, a new file that holds a secret gets "0600", and an update keeps the mode.
    mode: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Attributes {
    /// The property `path`.
    #[schemars(extend("x-echo" = "/path"))]
    path: String,
    /// The content's digest, in hexadecimal. It is secret if the content is.
    sha256: String,
}

fn is_file(path: &str) -> Result<bool> {
    Ok(fs::metadata(path)?.is_some_and(|found| found.kind == Kind::File))
}

pub fn digest(content: &[u8]) -> String {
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
    fn write(
        &self,
        target: &Target,
        mode: Option<u32>,
        publish: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let draft = &target.draft;
        // A draft that a kill left may be a second name of the live file.
        fs::remove_file(draft)?;
        let prepare = || {
            let Some(mode) = mode else { return fs::write(draft, self.content.as_bytes()) };
            // Its owner must be able to write it until it is whole.
            fs::create_with_mode(draft, mode | PRIVATE)?;
            fs::write(draft, self.content.as_bytes())?;
            fs::set_mode(draft, mode)
        };
        let published = prepare().and_then(|()| publish());
        let tidied = fs::remove_file(draft);
        published.and(tidied).map(|()| target.settle())
    }

    /// The mode to write it with, in place of a file with the mode `present`. `None` leaves it to the umask.
    fn mode(&self, call: &Call<Self>, present: Option<u32>) -> Result<Option<u32>> {
        let (given, is_secret) = (mode::parse(self.mode.as_deref())?, call.marks.has_secret("/content"));
        if let Some(open) = present.filter(|mode| given.is_none() && is_secret && mode & 0o004 != 0) {
            log::warn(format!(
                "{} holds a secret, and keeps its mode {open:04o}; `mode` changes it",
                self.path
            ));
        }
        Ok(given.or(present).or(is_secret.then_some(PRIVATE)))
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
        let target = Target::new(&self.path, call)?;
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
        match self.write(&target, self.mode(call, None)?, publish) {
            Ok(()) => self.done(call, target),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(target.occupied(false)),
            Err(error) => Err(target.explain(error)),
        }
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        let target = Target::new(&self.path, call)?;
        if target.path != old.state.id {
            return Err(Failure::needs_replacement("a file cannot move").at("/path"));
        }
        let present = is_file(&target.path)?.then(|| fs::mode(&target.path)).transpose()?;
        self.write(&target, self.mode(call, present)?, || fs::rename(&target.draft, &target.path))
            .map_err(|error| target.explain(error))?;
        self.done(call, target)
    }

    fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        let target = Target::new(&state.id, call)?;
        for path in [&target.draft, &target.path] {
            // A directory or link that has taken the file's place is somebody else's.
            if is_file(path)? {
                fs::remove_file(path)?;
                target.settle();
            }
        }
        Ok(Progress::Deleted)
    }
}

impl Planning for File {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        let sha256 = digest(plan.get::<String>("content").unwrap_or_default().as_bytes());
        let sha256 = context.marks.is_known("/content").then_some(sha256);
        Ok(propose(&plan)?.attributes(&json!({"path": plan.raw("path"), "sha256": sha256}), &marks(context)))
    }
}

impl Reading for File {
    fn read(context: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        let id = fs::normalize(&lookup.id)?;
        if !is_file(&id)? {
            return Ok(None);
        }
        let content = fs::read(&id)?;
        let (written, mode) = lookup.properties().ok().map(|file| (file.path, file.mode)).unzip();
        let path =
            written.filter(|path| fs::normalize(path).is_ok_and(|path| path == id)).unwrap_or(id.clone());
        let observed = Observed::new(state(context, id.clone(), path.clone(), &content));
        let observed = mode::observe(observed, &id, mode.flatten().as_deref())?;
        Ok(Some(observed.found("path", path).found("content", String::from_utf8_lossy(&content))))
    }
}
