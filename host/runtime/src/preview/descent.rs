//! The way from a resource into the child stack that its provider proposes, and back.

use std::cell::RefCell;
use std::sync::Arc;

use sinter_engine::Tree;
use sinter_model::id::StackId;
use sinter_model::provider::{ChildStack, TemplateSource};
use sinter_model::{Diagnostic, Map, Value};
use sinter_template::{Instance, Part, Source};

use super::frame::{Frame, Site};
use super::level::{Foreseen, Level};
use super::resource::{Choice, Wish};
use super::walk::Walk;
use super::{Change, Resource};

/// From this many members on, a group is tried with one member before it is expanded.
const LARGE_GROUP: u64 = 1000;

impl Walk {
    pub async fn descend(
        &self,
        wish: &Wish<'_>,
        choice: Choice,
        level: &RefCell<Level>,
        found: &mut Foreseen,
    ) -> Option<()> {
        let Choice { version, properties, proposal, .. } = choice;
        let Some(child) = proposal?.child else {
            if version.is_some_and(|version| version.child.is_some()) && found.entry.change != Change::Kept {
                found.entry.notes.push("what changes in its child stack is known only later".into());
            }
            return None;
        };
        // Resources that were moved or imported into a stack that is yet to be made wait in a shell.
        let shell = || wish.row.as_ref()?.versions.iter().find(|version| version.is_shell())?.child;
        let stored = version.as_ref().map_or_else(shell, |version| version.child);
        let frame = self.child_frame(&wish.site, wish, child, stored, &level.borrow())?;
        let child = self.stack(frame).await?;

        let outputs = stored
            .and_then(|stack| Some(self.tree.borrow().inventory().stack(stack)?.outputs.values.clone()));
        if found.entry.change == Change::Kept && !child.is_kept() {
            found.entry.change = Change::Updated;
        }
        if found.entry.change != Change::Kept || outputs != Some(child.output_values()) {
            let planned =
                self.plan(wish, version.as_ref(), &properties, Some(child.result()), &mut found.entry).await;
            let planned = planned.ok().flatten();
            found.predict(
                version.as_ref().and_then(|version| version.state.as_ref()),
                &properties,
                planned.as_ref(),
            );
            found.partial &= planned.is_none();
            // A proposal has no place for a reference, and this is the one that a child can choose.
            if let Some(reference) = child.output_values().get("OS::stack_id").filter(|it| *it != Value::Null)
            {
                let is_text = matches!(reference.exposed(), Value::String(_))
                    && wish.site.definition.is("stack", "Stack");
                found.resolved.reference = if is_text { reference } else { Value::Unknown };
            }
        }
        found.child = Some(Box::new(child));
        Some(())
    }

    /// Walks one member of a group in place of all. That finds a tree that is too large before its
    /// first level is made, and the faults of members whose number is not known yet. As in Heat, the
    /// members of an empty group in a HOT file are checked too.
    pub async fn try_one_member(&self, wish: &Wish<'_>, level: &RefCell<Level>) -> Option<()> {
        let Value::Map(properties) = &wish.properties else { return Some(()) };
        let peers = match properties.get("count").map(Value::exposed) {
            // A template may include itself until a count is zero, which a trial never reaches.
            Some(Value::Unknown) if !wish.site.frame.trial => 1,
            Some(Value::Number(count)) => match count.as_str().parse() {
                Ok(0) if wish.site.definition.coerce && !wish.site.frame.trial => 1,
                Ok(count @ LARGE_GROUP..) => count,
                _ => return Some(()),
            },
            _ => return Some(()),
        };
        let mut one = Map::clone(properties);
        one.insert("count".into(), Value::Number(1.into()));
        let faults = self.blame.borrow().count;
        let mut entry = Resource::new(String::new(), wish.resource_type.clone(), Change::Created);
        let proposal = self.plan(wish, None, &Value::Map(Arc::new(one)), None, &mut entry).await.ok()?;
        if let Some(child) = proposal.and_then(|proposal| proposal.child) {
            let site = Site { peers: wish.site.peers.saturating_mul(peers), ..wish.site };
            let frame = self.child_frame(&site, wish, child, None, &level.borrow())?;
            self.stack(Frame { trial: true, ..frame }).await?;
        }
        (self.blame.borrow().count == faults).then_some(())
    }

    fn child_frame<'a>(
        &self,
        site: &'a Site<'a>,
        wish: &Wish,
        child: ChildStack,
        stored: Option<StackId>,
        level: &Level,
    ) -> Option<Frame<'a>> {
        let Site { frame, blueprint, name, definition, peers, .. } = *site;
        let reach = frame.reach.of_child(&wish.resource_type.provider, &wish.info.provider.child_stacks);
        let reach = reach.map_err(|reason| self.fault(site, Part::Type, Diagnostic::new(reason))).ok()?;
        let facade = blueprint
            .facade(name, level)
            .map_err(|fault| self.blame.borrow_mut().template(frame, fault))
            .ok()?;
        let (tree, path, base) = (self.tree.borrow(), site.path(), definition.base.clone());
        let instance = Instance {
            source: match child.template {
                TemplateSource::Inline(text) => Source::Inline { text, base },
                TemplateSource::Bundled(name) => Source::File { name, base },
            },
            parameters: child.parameters,
            stack_name: Tree::stack_name(&tree.head().name, &path),
            stack_id: stored.map_or(Value::Unknown, |stack| Value::String(tree.stack_id(stack))),
            path: [&frame.instance.path[..], std::slice::from_ref(name)].concat(),
            facade,
            isolated: reach.is_isolated(),
        };
        let projection = frame.projection.times(peers);
        Some(Frame {
            library: frame.library,
            instance,
            reach,
            stored,
            path,
            parent: Some(site),
            projection,
            trial: frame.trial,
        })
    }
}
