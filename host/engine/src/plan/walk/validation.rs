//! Checks one resource against its type, and reports each fault at its line.

use std::sync::Arc;

use sinter_model::catalog::{TypeError, TypeInfo};
use sinter_model::provider::ResourceType;
use sinter_model::{Diagnostic, Diagnostics};
use sinter_template::{Blueprint, Part, Unresolved};

use crate::plan::resolve::{self, Flaw, ResolvedResource, Typed};
use crate::plan::walk::context::Walk;
use crate::plan::walk::frame::{Frame, Site};
use crate::plan::walk::level::Level;
use crate::plan::weight;

/// Checks the attributes that one resource asks for, or with `None` those that the outputs do.
pub(crate) fn check_attributes(
    walk: &Walk,
    frame: &Frame,
    blueprint: &Blueprint,
    index: Option<usize>,
    level: &Level,
) {
    let refute = |target: usize, attribute: &str| {
        let target = level.resources[target].as_ref()?;
        // An output that cannot be evaluated is no error, until a resource needs it.
        if let Some(fault) =
            target.child.as_ref().filter(|_| index.is_some()).and_then(|it| it.failed_output(attribute))
        {
            walk.refuse(fault.clone().about(format_args!("in `{}`: output `{attribute}`", target.step.path)));
        }
        let is_lenient =
            index.is_none() && blueprint.tolerates_absent_outputs() && target.info.attributes.is_none();
        target.refute(attribute).filter(|_| !is_lenient)
    };
    let mut faults = Diagnostics::default();
    blueprint.check_attributes(index, refute, &mut faults);
    faults.into_iter().for_each(|fault| walk.fault_in(frame, fault));
}

pub(crate) fn type_of(walk: &Walk, site: &Site) -> Option<(ResourceType, Arc<TypeInfo>)> {
    let definition = Some(site.definition).filter(|definition| definition.has_type())?;
    let describe = |resource_type: &ResourceType| match definition.looks_up() {
        true => resolve::describe_look_up(walk.advisor.catalog(), &site.frame.scope, resource_type),
        false => walk.describe(resource_type),
    };
    let found =
        site.frame.scope.resolve(definition).and_then(|resource_type| match describe(&resource_type) {
            Ok(info) => Ok((resource_type, info)),
            Err(TypeError::NoSuchType(reason)) => Err(reason),
            Err(TypeError::Provider(reason)) => {
                Err(format!("cannot use the type `{resource_type}`: {reason}"))
            }
        });
    found.map_err(|reason| walk.fault(site, Part::Type, Diagnostic::new(reason))).ok()
}

pub(crate) fn resolve(
    walk: &Walk,
    site: Site,
    (resource_type, info): (ResourceType, Arc<TypeInfo>),
    level: &Level,
) -> Option<ResolvedResource> {
    let Site { frame, blueprint, name, definition, .. } = site;
    let properties = match blueprint.properties(name, level) {
        Ok(properties) => properties,
        Err(fault) if fault.is_about_size() => return walk.halt(frame, fault),
        // A reference to an attribute that is not there has been reported already.
        Err(fault) if walk.findings.borrow().has_one_at(&fault) => {
            blueprint.properties(name, &Unresolved).ok()?
        }
        Err(fault) => {
            walk.fault_in(frame, fault);
            return None;
        }
    };
    let typed = Typed { blueprint, name, definition, resource_type, info };
    let flaws = match typed.resolve(walk.advisor.catalog(), properties.clone(), level) {
        Ok(resolved) => return walk.hold(&site, weight::of_resource(&resolved)).map(|()| resolved),
        Err(flaws) => flaws,
    };
    // It has been as much work as one without flaws.
    walk.hold(&site, properties.weight())?;
    let is_secret = |flaw: &Flaw| matches!(flaw, Flaw::Property(error) if error.secret);
    let site = Site { concealed: properties.has_secret() || flaws.iter().any(is_secret), ..site };
    for flaw in flaws {
        match flaw {
            Flaw::Expression(fault) => walk.fault_in(frame, fault),
            Flaw::Property(error) => {
                let part = if error.in_key { Part::Key(&error.pointer) } else { Part::Value(&error.pointer) };
                walk.fault(&site, part, Diagnostic::new(error.message));
            }
            Flaw::Ignored(index, _) => {
                walk.fault(&site, Part::Ignored(index), Diagnostic::new(flaw.to_string()))
            }
            Flaw::Unreadable(_) => walk.fault(&site, Part::Type, Diagnostic::new(flaw.to_string())),
        }
    }
    None
}
