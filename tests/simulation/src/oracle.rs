//! Says whether the cloud is as a design describes. It evaluates the design itself, and asks the records
//! only which object stands at each path.

use std::sync::Arc;

use sinter_engine::Tree;
use sinter_model::id::StackId;
use sinter_model::provider::Verb;

use crate::cloud::{Cloud, Phase, Settings};
use crate::design::{Design, EXTERNAL, Kind, Part};

/// The ids of the design's objects, or the first difference.
pub fn survey(design: &Design, tree: &Tree, cloud: &Cloud) -> Result<Vec<Arc<str>>, String> {
    let mut survey = Survey { tree, cloud, found: Vec::new() };
    survey.stack(&design.parts, StackId::ROOT, Arc::default())?;
    Ok(survey.found)
}

struct Survey<'a> {
    tree: &'a Tree,
    cloud: &'a Cloud,
    found: Vec<Arc<str>>,
}

impl Survey<'_> {
    /// Gives the stack's output.
    fn stack(&mut self, parts: &[Part], stack: StackId, input: Arc<str>) -> Result<Arc<str>, String> {
        let mut handles: Vec<Arc<str>> = Vec::with_capacity(parts.len());
        for part in parts {
            let link = |name: &String| {
                parts.iter().position(|part| part.name == *name).map_or(&input, |at| &handles[at]).clone()
            };
            let wanted = Settings {
                size: part.size,
                zone: part.zone,
                shape: part.shape,
                label: if part.kind.has_identity() || part.kind == Kind::Upsert { part.label } else { 0 },
                anchor: part.anchor.as_ref().map(link),
                uses: part.uses.iter().map(link).collect(),
            };
            handles.push(self.part(part, stack, wanted).map_err(|why| format!("{}: {why}", part.name))?);
        }
        Ok(handles.pop().unwrap_or(input))
    }

    /// Gives the part's handle.
    fn part(&mut self, part: &Part, stack: StackId, mut wanted: Settings) -> Result<Arc<str>, String> {
        if part.trespasses {
            return Err("its provider was not granted".into());
        }
        let resource = self.tree.inventory().named(stack, &part.name).ok_or("it has no record")?;
        let version = resource.current_version().ok_or("it has no current version")?;
        let id = &version.state.as_ref().ok_or("it has no state")?.id;
        let object = self.cloud.object(id).ok_or("its object is gone")?;
        let busy = self.tree.operation_on(resource.id) == Some(&Verb::Update);
        if busy || version.unfinished.is_some() || version.force_replace || object.phase != Phase::Ready {
            return Err(format!("{id} is unfinished"));
        }
        if part.ignores_size {
            wanted.size = object.settings.size;
        }
        if part.name != EXTERNAL && (object.kind != part.kind || object.settings != wanted) {
            return Err(format!(
                "{id} is a {:?} with {:?}, and should have {wanted:?}",
                object.kind, object.settings
            ));
        }
        self.found.push(id.clone());
        match part.kind {
            Kind::Value => Ok(wanted.first_use()),
            kind if kind.nests() => {
                self.stack(&part.members, version.child.ok_or("it has no child")?, wanted.first_use())
            }
            _ => Ok(id.clone()),
        }
    }
}
