//! An entry of `imports`: its resource's node reads the object and records it, and then converges as ever.

use sinter_model::Value;
use sinter_model::catalog::TypeInfo;
use sinter_model::id::VersionId;
use sinter_model::provider::{Answer, Existing};

use crate::exec::turn::{Cause, Flow, Halt, Turn, broken, emit_for};
use crate::exec::{life, query};
use crate::plan::import;
use crate::plan::resolve::ResolvedResource;
use crate::record::event::EventKind;
use crate::record::node::{Node, NodeRef};
use crate::record::report::{Change, Detail};

/// The id that the plan has checked for this node's resource.
fn entry<'a>(turn: &'a Turn, node: &NodeRef) -> Option<&'a Value> {
    let Node::Converge(name) = &node.node else { return None };
    let imports = Some(&turn.run.unreached()?.imports).filter(|imports| !imports.is_empty())?;
    imports.get(&turn.inventory.path_in(node.stack, name))
}

/// Whether the node's object came to it by an entry of the latest desired state.
pub fn is_fresh(turn: &Turn, node: &NodeRef, version: VersionId) -> bool {
    entry(turn, node).is_some() && turn.inventory.resource(version.resource).is_some_and(|row| row.imported)
}

/// Goes on once the records have the object, if there is one to import. The resource must not be locked.
pub fn adopt(turn: &mut Turn, node: &NodeRef, wanted: &ResolvedResource) -> Flow<()> {
    let is_vacant = |_: &Value| import::is_vacant(turn.inventory.named(node.stack, &wanted.name));
    let Some(id) = entry(turn, node).cloned().filter(is_vacant) else { return Ok(()) };
    let refusal = |why: &str| Halt::from(format!("it cannot be imported: {}", id.secrets().redact(why)));
    let subject = query::new_subject(turn, node.stack, wanted);
    let found = match query::ask(turn, node, subject, import::question(wanted, &id)) {
        Ok(Answer::Read(found)) => found,
        Ok(_) => return Err(query::misfit()),
        Err(Halt::Fail(Cause::Reason(why))) => return Err(refusal(&why)),
        Err(halt) => return Err(halt),
    };
    let existing =
        import::admit(turn.inventory, turn.catalog, wanted, &id, found).map_err(|why| refusal(&why))?;
    let resource = turn.inventory.ensure_resource(turn.journal, node.stack, &wanted.name);
    let version = life::new_version(turn, resource, None, &wanted.resource_type, &wanted.info);
    record(
        turn,
        version.ok_or_else(|| broken("an import has no resource"))?,
        &wanted.info,
        existing,
        Change::Kept,
    );
    Ok(())
}

/// Has a new version stand for the object. The report shows that as `change`.
pub fn record(turn: &mut Turn, id: VersionId, info: &TypeInfo, existing: Existing, change: Change) {
    import::record(turn.inventory, turn.catalog, id, info, existing);
    turn.inventory.set_wanted(turn.journal, id.resource, true);
    life::note_change(turn, id.resource, change, Some(Detail::Imported));
    emit_for(turn, id.resource, EventKind::Noted("imported".into()));
}
