use std::io::ErrorKind;

use sinter_sdk::Marks;
use sinter_sdk::fs::{self, Kind};
use sinter_sdk::prelude::*;

use crate::mode;
use crate::target::{Target, is_draft, propose};

/// A directory. It is deleted only when it is empty.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"path": "/sample"}, {"path": "/sample", "mode": "0750"}, {"path": "/moved"}]))]
#[schemars(extend("x-plan" = "on-change"))]
pub struct Directory {
    /// Where it is, within a granted folder. Its parent must exist.
    #[schemars(length(min = 1), extend("x-replace" = true, "x-identity" = true))]
    path: String,
    /// Its permission bits in octal, such as "0750".
    mode: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Attributes {
    /// The property `path`.
    #[schemars(extend("x-echo" = "/path"))]
    path: String,
}

fn is_directory(path: &str) -> Result<bool> {
    Ok(fs::metadata(path)?.is_some_and(|found| found.kind == Kind::Directory))
}

/// Removes a directory that holds nothing but drafts, such as those of objects that were forgotten.
fn remove_with_drafts(path: &str) -> Result<()> {
    let (drafts, others): (Vec<_>, Vec<_>) = fs::list(path)?.into_iter().partition(|name| is_draft(name));
    if !others.is_empty() {
        let more = if others.len() > 5 { ", …" } else { "" };
        let names = others[..others.len().min(5)].join(", ");
        return Err(Failure::permanent(format!("{path} is not empty: it holds {names}{more}")));
    }
    for draft in drafts.iter().map(|name| format!("{path}/{name}")) {
        if is_directory(&draft)? { fs::remove_directory(&draft)? } else { fs::remove_file(&draft)? }
    }
    Ok(fs::remove_directory(path)?)
}

impl Resource for Directory {
    const NAME: &str = "Directory";
    const REPEATABLE_CREATE: bool = true;
    type Config = Empty;
    type Attributes = Attributes;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let (target, mode) = (Target::new(&self.path, call)?, mode::parse(self.mode.as_deref())?);
        if call.uncertain {
            fs::remove_directory(&target.draft)?;
        }
        match fs::metadata(&target.path)? {
            Some(found) if target.has_stamp(found) => {}
            Some(found) => return Err(target.occupied(call.uncertain && found.kind == Kind::Directory)),
            None => {
                fs::create_directory(&target.draft).map_err(|error| target.explain(error))?;
                let publish = || {
                    mode.map_or(Ok(()), |mode| fs::set_mode(&target.draft, mode))?;
                    target.stamp_draft()?;
                    fs::rename(&target.draft, &target.path)
                };
                if let Err(error) = publish() {
                    fs::remove_directory(&target.draft)?;
                    return Err(target.explain(error));
                }
                target.settle();
            }
        }
        Ok(State::new(target.path, Attributes { path: self.path }).done())
    }

    fn update(self, _: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        if fs::normalize(&self.path)? != old.state.id {
            return Err(Failure::needs_replacement("a directory cannot move").at("/path"));
        }
        if let Some(mode) = mode::parse(self.mode.as_deref())? {
            fs::set_mode(&old.state.id, mode)?;
        }
        Ok(State::new(old.state.id, Attributes { path: self.path }).done())
    }

    fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        let path = &state.id;
        if !is_directory(path)? {
            return Ok(Progress::Deleted);
        }
        match fs::remove_directory(path) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                remove_with_drafts(path)?;
            }
            removal => removal?,
        }
        Target::new(path, call)?.settle();
        Ok(Progress::Deleted)
    }
}

impl Planning for Directory {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        let mut marks = Marks::default();
        marks.graft("/path", &context.marks.under("/path"));
        Ok(propose(&plan)?.attributes(&json!({"path": plan.raw("path")}), &marks))
    }
}

impl Reading for Directory {
    fn read(_: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        let id = fs::normalize(&lookup.id)?;
        if !is_directory(&id)? {
            return Ok(None);
        }
        let (written, mode) =
            lookup.properties().ok().map(|directory| (directory.path, directory.mode)).unzip();
        let path =
            written.filter(|path| fs::normalize(path).is_ok_and(|path| path == id)).unwrap_or(id.clone());
        let observed = Observed::new(State::new(&id, Attributes { path: path.clone() })).found("path", path);
        mode::observe(observed, &id, mode.flatten().as_deref()).map(Some)
    }
}
