//! What can be said of a resource whose `for_each` or `condition` only the run can tell.

use std::sync::Arc;

use sinter_model::{Diagnostic, Value};
use sinter_template::Part;

use crate::plan::steps::PlannedStep;
use crate::plan::walk::context::Walk;
use crate::plan::walk::frame::Site;
use crate::plan::walk::level::{Foreseen, Level};
use crate::plan::{difference, resolve};
use crate::record::report::{Change, Detail};
use crate::record::resource::Resource;

pub(crate) fn describe(walk: &Walk, site: &Site, level: &Level, found: &mut Foreseen) {
    let (definition, inventory) = (site.definition, walk.inventory.borrow());
    let step = &mut found.step;
    step.tentative = true;
    if definition.is_stand_in() {
        (step.path, step.resource) = (format!("{}/*", step.path).into(), None);
        step.note("which members its `for_each` gives is known only later");
        let prefix = format!("{}/", site.name);
        let rows = site.frame.stored.into_iter().flat_map(|stack| inventory.named_from(stack, &prefix));
        found.outgoing.extend(rows.filter_map(|row| member(row, inventory.path(row.id))));
    } else {
        step.note("its condition is known only later");
        if step.resource.and_then(|id| inventory.resource(id)).is_some_and(|row| !row.versions.is_empty()) {
            step.change = Change::Updated;
        }
    }
    if definition.looks_up() {
        (step.change, step.detail) = (Change::Kept, Some(Detail::LookedUp));
    } else if step.change == Change::Updated {
        step.may_destroy = true;
        step.note(MAY_GO);
    }
    if definition.external_id.is_none() && (definition.is_gate || definition.is_stand_in()) {
        check_properties(walk, site, level, found);
    }
}

const MAY_GO: &str = "whether it is kept, changed, replaced or deleted is known only later";

/// One that exists. `None` if its record stands for no object.
fn member(row: &Resource, path: Arc<str>) -> Option<PlannedStep> {
    let version = row.current_version().or(row.versions.last()).filter(|version| !version.looked_up)?;
    let mut step = PlannedStep::new(path, row.name.clone(), version.resource_type.clone(), Change::Updated);
    (step.resource, step.tentative, step.hides_child) = (Some(row.id), true, row.child().is_some());
    step.may_destroy = true;
    step.note(MAY_GO);
    Some(step)
}

/// A property that the type lacks is a slip in any case. Any other fault may be one that the condition avoids.
fn check_properties(walk: &Walk, site: &Site, level: &Level, found: &mut Foreseen) {
    let Ok(properties @ Value::Map(_)) = site.blueprint.properties(site.name, level) else { return };
    if walk.hold(site, properties.weight()).is_none() {
        return;
    }
    let (step, concealed) = (&mut found.step, properties.has_secret());
    match resolve::check(walk.advisor.catalog(), site.definition, &step.resource_type, properties) {
        Ok(properties) => {
            if step.change == Change::Created {
                step.differences = difference::between(&found.info, &Value::empty_map(), &properties, &[]);
            }
            step.properties = properties;
        }
        Err(errors) => {
            let site = Site { concealed: concealed || errors.iter().any(|error| error.secret), ..*site };
            for error in errors.into_iter().filter(|error| error.in_key) {
                walk.fault(&site, Part::Key(&error.pointer), Diagnostic::new(error.message));
            }
        }
    }
}
