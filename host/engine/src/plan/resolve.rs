//! A resource's definition, evaluated and checked against its type. Templates and programs, plans and runs all
//! come through here, and so get the same checks.

use std::fmt;
use std::sync::Arc;

use sinter_model::catalog::{Catalog, ChildGrant, PropertyError, TypeError, TypeInfo};
use sinter_model::provider::{ChildStack, ResourceType, TemplateSource};
use sinter_model::{Diagnostic, Members, Value};
use sinter_template::{Blueprint, Definition, Instance, Scope, Source};

use crate::plan::properties;
use crate::record::identity::Identity;
use crate::record::operation::{Nesting, Policy};
use crate::record::resource::Version;
use crate::record::scope::ProviderScope;

pub(crate) struct ResolvedResource {
    pub name: Arc<str>,
    pub resource_type: ResourceType,
    pub info: Arc<TypeInfo>,
    /// As the provider gets them.
    pub properties: Value,
    pub ignored: Vec<Arc<str>>,
    pub policy: Policy,
    pub delete_first: bool,
    pub external_id: Option<Arc<str>>,
    pub looks_up: bool,
    pub nesting: Option<Nesting>,
}

/// What is wrong with a definition.
pub(crate) enum Flaw {
    Expression(Diagnostic),
    Property(PropertyError),
    /// The entry of `ignore_changes` with this index names no property, and would ignore nothing.
    Ignored(usize, PropertyError),
    /// It has an `external_id`, and would stand for a child stack of which nothing can be read.
    Unreadable(ResourceType),
}

impl fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expression(fault) => fault.fmt(formatter),
            Self::Property(error) => error.fmt(formatter),
            Self::Ignored(_, error) => write!(formatter, "`ignore_changes`: {}", error.message),
            Self::Unreadable(name) => {
                write!(formatter, "a {name} cannot be read, so it cannot have an `external_id`")
            }
        }
    }
}

/// A definition in its blueprint, with the type that it names.
pub(crate) struct Typed<'a> {
    pub blueprint: &'a Blueprint,
    pub name: &'a Arc<str>,
    pub definition: &'a Definition,
    pub resource_type: ResourceType,
    pub info: Arc<TypeInfo>,
}

impl Typed<'_> {
    /// `properties` are the definition's, evaluated in `scope`.
    pub fn resolve(
        self,
        catalog: &dyn Catalog,
        mut properties: Value,
        scope: &dyn Scope,
    ) -> Result<ResolvedResource, Vec<Flaw>> {
        let Self { blueprint, name, definition, resource_type, info } = self;
        let mut flaws = Vec::new();
        if definition.external_id.is_some() {
            // What is only read may leave out what a create would need.
            flaws.extend((info.may_nest() && !info.reads).then(|| Flaw::Unreadable(resource_type.clone())));
        } else if properties != Value::Unknown {
            for (index, ignored) in definition.ignore_changes.iter().enumerate() {
                let property =
                    ignored.strip_prefix('/').and_then(|it| it.split('/').next()).unwrap_or(ignored);
                let errors =
                    catalog.check(&resource_type, Value::map([(property, Value::Unknown)]), false).err();
                flaws.extend(
                    errors.into_iter().flatten().find(|it| it.in_key).map(|it| Flaw::Ignored(index, it)),
                );
            }
            properties = check(catalog, definition, &resource_type, properties).unwrap_or_else(|errors| {
                flaws.extend(errors.into_iter().map(Flaw::Property));
                Value::Unknown
            });
        }
        let facade =
            (info.may_nest() && !definition.looks_up()).then(|| blueprint.facade(name, scope)).transpose();
        let facade = facade.map_err(|fault| flaws.push(Flaw::Expression(fault))).ok().flatten();
        if !flaws.is_empty() {
            return Err(flaws);
        }
        Ok(ResolvedResource {
            name: name.clone(),
            resource_type,
            delete_first: definition.delete_first.unwrap_or(info.deletes_first),
            info,
            properties,
            ignored: definition.ignore_changes.clone(),
            policy: Policy {
                retain: definition.retain,
                protect: definition.protect,
                timeout: definition.timeout,
            },
            external_id: definition.external_id.clone(),
            looks_up: definition.looks_up(),
            nesting: facade.map(|facade| Nesting { base: definition.base.clone(), facade }),
        })
    }
}

impl ResolvedResource {
    /// The properties that an existing version should have, or the one that replaces it.
    pub fn properties_for(&self, version: &Version) -> Value {
        properties::ignoring(&self.properties, &version.properties, &self.ignored)
    }

    pub fn identity(&self, properties: &Value) -> Option<Identity> {
        Identity::of(&self.resource_type, &self.info, properties)
    }
}

/// Checks properties against the schema of their type or look-up.
pub(crate) fn check(
    catalog: &dyn Catalog,
    definition: &Definition,
    of: &ResourceType,
    properties: Value,
) -> Result<Value, Vec<PropertyError>> {
    match definition.looks_up() {
        true => catalog.check_look_up(of, properties),
        false => catalog.check(of, properties, definition.coerce),
    }
}

/// The provider that acts for whoever uses it looks up other stacks, with that user's rights.
fn reads_stacks(look_up: &TypeInfo) -> bool {
    look_up.provider.child_stacks == ChildGrant::Inherited
}

/// The look-up, if a stack with this scope may make it.
pub(crate) fn describe_look_up(
    catalog: &dyn Catalog,
    scope: &ProviderScope,
    look_up: &ResourceType,
) -> Result<Arc<TypeInfo>, TypeError> {
    match catalog.describe_look_up(look_up)? {
        info if reads_stacks(&info) && scope.is_isolated() => {
            Err(TypeError::Provider("a provider's child stack may not read other stacks".into()))
        }
        info => Ok(info),
    }
}

/// The root stack whose outputs the version holds.
pub(crate) fn stack_read_by(catalog: &dyn Catalog, version: &Version) -> Option<Arc<str>> {
    let reads = version.looked_up
        && catalog.describe_look_up(&version.resource_type).is_ok_and(|it| reads_stacks(&it));
    if let Value::String(name) = reads.then(|| version.properties.get("stack"))?? { Some(name) } else { None }
}

pub(crate) fn may_reach_members(info: &TypeInfo, attribute: &str) -> bool {
    info.members == Members::Spread
        || (info.members == Members::Named && attribute.split('.').next() == Some("resource"))
}

/// The type's attributes, if its schema says that `attribute` is not one of them.
pub(crate) fn refute(info: &TypeInfo, attribute: &str) -> Option<Vec<Arc<str>>> {
    let names = info.attributes.as_ref().filter(|_| !may_reach_members(info, attribute))?;
    names.iter().all(|name| &**name != attribute).then(|| names.clone())
}

/// The child stack that a provider has asked for. `path` has the names down to the resource that holds it.
pub(crate) fn child_instance(
    root: &str,
    path: Vec<Arc<str>>,
    stack_id: Value,
    child: ChildStack,
    Nesting { base, facade }: Nesting,
    scope: &ProviderScope,
) -> Instance {
    Instance {
        source: match child.template {
            TemplateSource::Inline(text) => Source::Inline { text, base },
            TemplateSource::Bundled(name) => Source::File { name, base },
        },
        parameters: child.parameters,
        stack_name: format!("{root}-{}", path.join("-").replace('/', "-")).into(),
        stack_id,
        path,
        facade,
        isolated: scope.is_isolated(),
    }
}
