//! What `protect` and `deletion_policy` mean for a step. A run goes by those that are stored with an object, and
//! a person by those in the template, so a plan tells where the two differ.

use sinter_model::Value;
use sinter_model::id::StackId;

use crate::plan::guard;
use crate::plan::steps::PlannedStep;
use crate::plan::walk::questions::Case;
use crate::plan::walk::removal::OLD_RETAINED;
use crate::record::operation::Policy;
use crate::record::report::Change;
use crate::record::resource::Version;
use crate::state::inventory::Inventory;

pub(crate) fn wanted(case: &Case) -> Policy {
    let mut sites = std::iter::successors(Some(&case.site), |site| site.frame.parent);
    Policy { protect: sites.any(|site| site.definition.protect), ..case.wanted.policy }
}

/// The object stays. No property need change for what the next run could do to it.
pub(crate) fn note_changes(case: &Case, current: &Version, planned: &mut PlannedStep) {
    if current.is_protected() && !planned.policy.protect {
        planned.note("it is no longer protected");
    } else if !current.is_protected() && case.site.definition.protect {
        planned.note("it is protected from now on");
    }
    match (current.policy.retain, planned.policy.retain) {
        (true, false) => planned.note("its object is no longer retained"),
        (false, true) => planned.note("its object is retained from now on"),
        _ => {}
    }
}

/// The resource gets a new object, with these properties.
pub(crate) fn review_replacement(
    case: &Case,
    inventory: &Inventory,
    replaced: Option<&Version>,
    properties: &Value,
    planned: &mut PlannedStep,
) {
    let Policy { protect: protects, retain: retains, .. } = planned.policy;
    // A member of a stack that is replaced is paired with its old object only later.
    let predecessor = || inventory.find(StackId::ROOT, &planned.path)?.current_version();
    let is_guarded_newcomer = planned.change == Change::Created && (protects || retains);
    let old = replaced.or_else(|| is_guarded_newcomer.then(predecessor)?);
    let Some(old) = old.filter(|old| old.is_whole()) else { return };

    if let Some(why) = guard::unstored_policy(planned.policy, old) {
        planned.objection = Some(why);
    } else if old.policy.retain
        && replaced.is_some()
        && !case.walk.fates.borrow().taken.contains_key(&old.id)
        && case.wanted.external_id.is_none()
    {
        planned.note(OLD_RETAINED);
        if old.identity.is_some() && old.identity == case.wanted.identity(properties) && !planned.may_stay() {
            planned.objection = Some(
                "its object is retained, and the one to replace it would have the same name. Give that another, \
                 or first run once without `deletion_policy: retain`",
            );
        }
    }
}
