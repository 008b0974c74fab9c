//! Reads the objects ahead of a plan, so that it starts from them and not from their records.

use std::collections::HashMap;
use std::sync::Arc;

use sinter_engine::Tree;
use sinter_engine::plan::Plan;
use sinter_engine::request::{Extent, Refusal, Selection};
use sinter_model::id::VersionId;
use sinter_model::provider::Existing;
use sinter_model::{Diagnostic, Diagnostics, limits};

use super::drift::{Finding, subjects};
use super::{Service, StackName};
use crate::api::{Problem, Up};

/// The objects that are not as recorded.
#[derive(Default)]
pub struct Refreshed {
    /// `None` is an object that is gone.
    pub observed: Vec<(VersionId, Option<Existing>)>,
    notes: HashMap<Arc<str>, &'static str>,
}

impl Service {
    /// Gives the tree as it is once what was read is recorded. It reads nothing that `only` or `exclude` leave out.
    pub(super) async fn refresh(
        &self,
        stack: &StackName,
        mut tree: Tree,
        up: &Up,
    ) -> Result<(Tree, Refreshed), Problem> {
        if tree.is_running() {
            return Err(Refusal::Busy(tree.head().latest).into());
        }
        let [only, exclude] =
            [&up.only, &up.exclude].map(|paths| paths.iter().map(|it| Arc::from(&**it)).collect());
        let (selection, mut chosen) = (Selection { only, exclude }, subjects(&tree));
        chosen.retain(|(path, _)| selection.extent(path) != Extent::Nothing);
        let (mut found, mut faults) = (Refreshed::default(), Vec::new());
        for (finding, path, version) in self.examine_all(stack, chosen).await? {
            let (existing, note) = match finding {
                Finding::Changed(existing, ..) => (Some(*existing), "its object was changed outside"),
                Finding::Deleted => (None, "its object was deleted outside"),
                Finding::Unreadable(why) => {
                    faults.push(Diagnostic::new(format!("cannot refresh `{path}`: {why}")));
                    continue;
                }
                Finding::InSync | Finding::Unchecked => continue,
            };
            found.observed.push((version.id, existing));
            found.notes.insert(path, note);
        }
        faults.truncate(limits::DIAGNOSTICS);
        Diagnostics::from(faults).into_result(())?;
        tree.suppose(&*self.providers(stack), self.runtime.now(), &found.observed);
        Ok((tree, found))
    }
}

impl Refreshed {
    pub fn annotate(&self, plan: &mut Plan) {
        for step in &mut plan.steps {
            step.notes.extend(self.notes.get(&step.path).map(ToString::to_string));
        }
    }
}
