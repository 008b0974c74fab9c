//! Checks one resource against its type: the type's name, its properties, and the attributes it uses.

use std::sync::Arc;

use sinter_model::catalog::{Catalog, TypeInfo};
use sinter_model::provider::ResourceType;
use sinter_model::{Diagnostic, Diagnostics, Value};
use sinter_template::{Blueprint, Part, Unresolved};

use super::frame::{Frame, Site};
use super::level::Level;
use super::walk::Walk;

impl Walk {
    pub fn fault(&self, site: &Site, part: Part, fault: Diagnostic) {
        self.blame.borrow_mut().resource(site, part, fault);
    }

    /// Checks the attributes that one resource asks for, or with `None` those that the outputs do.
    pub fn check_attributes(
        &self,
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
                self.refuse(
                    fault.clone().about(format_args!("in `{}`: output `{attribute}`", target.entry.path)),
                );
            }
            // In Heat, an output that names no output of a child spoils only itself.
            let is_lenient = index.is_none() && blueprint.is_hot() && target.info.attributes.is_none();
            target.refute(attribute).filter(|_| !is_lenient)
        };
        let mut faults = Diagnostics::default();
        blueprint.check_attributes(index, refute, &mut faults);
        faults.into_iter().for_each(|fault| self.blame.borrow_mut().template(frame, fault));
    }

    pub fn resolve(&self, site: &Site) -> Option<(ResourceType, Arc<TypeInfo>)> {
        let definition = Some(site.definition).filter(|definition| definition.has_type())?;
        let resolved = site.frame.reach.resolve(definition).and_then(|resource_type| {
            match self.describe(&resource_type) {
                Ok(info) => Ok((resource_type, info)),
                Err(reason) if reason.contains(&resource_type.to_string()) => Err(reason),
                Err(reason) => Err(format!("cannot use the type `{resource_type}`: {reason}")),
            }
        });
        resolved.map_err(|reason| self.fault(site, Part::Type, Diagnostic::new(reason))).ok()
    }

    /// The properties as the provider would get them.
    pub fn evaluate(&self, site: Site, resource_type: &ResourceType, level: &Level) -> Option<Value> {
        let Site { frame, blueprint, name, definition, .. } = site;
        let properties = blueprint.properties(name, level).or_else(|fault| {
            // A reference to an attribute that is not there has been reported already.
            let repeated = self.blame.borrow().faults.iter().any(|said| said.place() == fault.place());
            if fault.is_about_size() {
                return self.halt(frame, fault).ok_or(());
            } else if repeated {
                return blueprint.properties(name, &Unresolved).map_err(drop);
            }
            self.blame.borrow_mut().template(frame, fault);
            Err(())
        });
        let properties = properties.ok()?;
        self.weigh(frame, &properties)?;
        // What is only read may leave out what a create would need.
        if definition.external_id.is_some() || properties == Value::Unknown {
            return Some(properties);
        }
        self.check_ignored(&site, resource_type);
        let site = Site { concealed: properties.has_secret(), ..site };
        let errors = match self.providers.check(resource_type, properties, definition.coerce) {
            Ok(checked) => return Some(checked),
            Err(errors) => errors,
        };
        let site = Site {
            concealed: site.concealed || errors.iter().any(|it| it.message.contains("secret")),
            ..site
        };
        for error in errors {
            let part = if error.in_key { Part::Key(&error.pointer) } else { Part::Value(&error.pointer) };
            self.fault(&site, part, Diagnostic::new(error.message));
        }
        None
    }

    /// A slip in `ignore_changes` would otherwise ignore nothing, silently.
    fn check_ignored(&self, site: &Site, resource_type: &ResourceType) {
        for (index, ignored) in site.definition.ignore_changes.iter().enumerate() {
            let property = ignored.strip_prefix('/').and_then(|it| it.split('/').next()).unwrap_or(ignored);
            let errors =
                self.providers.check(resource_type, Value::map([(property, Value::Unknown)]), false).err();
            if let Some(error) = errors.into_iter().flatten().find(|error| error.in_key) {
                self.fault(
                    site,
                    Part::Ignored(index),
                    Diagnostic::new(error.message).about("`ignore_changes`"),
                );
            }
        }
    }
}
