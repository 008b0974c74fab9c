//! The functions that look something up: parameters, resources, files and the facade.

use sinter_model::{Diagnostic, Map, Members, Value, limits};

use super::Evaluator;
use crate::eval::call::{Call, Halt, Outcome, position};
use crate::eval::members::{Loop, member_name};
use crate::ir::{Intrinsic, spelling};
use crate::{Definition, Resolved};

/// In `${…}`, what stands for a resource's reference.
pub(crate) const ID: &str = "id";

/// What a key that is not there comes to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Absent {
    /// In `${…}`.
    Error,
    /// In `get_attr`.
    Null,
    /// In `get_param`.
    EmptyText,
}

impl Evaluator<'_> {
    pub(super) fn look_up(&self, call: &Call, function: Intrinsic, argument: &Value) -> Outcome {
        let keys = match call.open(argument)? {
            Value::List(keys) => keys.as_slice(),
            _ => std::slice::from_ref(argument),
        };
        let [name, keys @ ..] = keys else {
            return Err(format!("`{}` needs a name", function.name()).into());
        };
        let name = match call.open(name)? {
            Value::String(name) => name.clone(),
            // A resource may be called `0`, as a group's members are.
            Value::Number(number) if function != Intrinsic::GetFile => number.as_str().into(),
            other => {
                return Err(
                    format!("`{}` takes a name, not {}", function.name(), spelling::kind(other)).into()
                );
            }
        };
        let takes_keys = matches!(
            function,
            Intrinsic::Parameter | Intrinsic::GetParam | Intrinsic::Attribute | Intrinsic::GetAttr
        );
        if !takes_keys && matches!(argument.exposed(), Value::List(_)) {
            return Err(format!("`{}` takes a name, not a list", function.name()).into());
        }
        let blueprint = self.blueprint;
        match function {
            Intrinsic::Parameter => self.parameter(call, &name, keys, Absent::Error),
            Intrinsic::Attribute => match blueprint.loops.get(&name) {
                Some(members) => self.member_of_loop(call, &name, members, keys),
                None => self.member_of_stack(call, &name, keys),
            },
            Intrinsic::GetAttr => self.attribute(call, &[&name], keys, Absent::Null),
            Intrinsic::GetResource => Ok(self.resource(call, &[&name])?.reference),
            Intrinsic::Ref if blueprint.declares(&name) => Ok(self.resource(call, &[&name])?.reference),
            Intrinsic::GetFile => match blueprint.file(&name) {
                Ok(text) => Ok(Value::String(text.clone())),
                Err(fault) => Err(self.absent_name(call, "file", || fault)),
            },
            Intrinsic::ResourceFacade | Intrinsic::Facade => {
                let part = match &*name {
                    "Metadata" => "metadata",
                    "DeletionPolicy" => "deletion_policy",
                    "UpdatePolicy" => "update_policy",
                    part => part,
                };
                Ok(blueprint.facade.get(part).ok_or("`resource_facade` works only in a child stack")?)
            }
            _ => self.parameter(call, &name, keys, Absent::EmptyText),
        }
    }

    pub(super) fn absent_name(&self, call: &Call, what: &str, fault: impl FnOnce() -> Diagnostic) -> Halt {
        if call.has_read_secret() {
            return format!("no {what} has the secret name that is given").into();
        }
        self.missing(fault)
    }

    fn parameter(&self, call: &Call, name: &str, keys: &[Value], absent: Absent) -> Outcome {
        match self.blueprint.parameter(name) {
            Some(value) => select(call, value, keys, absent, &|| format!("parameter {}", call.quote(name))),
            None => {
                Err(self.absent_name(call, "parameter", || self.blueprint.template.unknown_parameter(name)))
            }
        }
    }

    /// `${NAME.KEY…}`. With no keys, the map of its attributes and its `id`. A look-up has only attributes.
    pub(super) fn member_of_stack(&self, call: &Call, name: &str, keys: &[Value]) -> Outcome {
        if self.blueprint.resources.get(name).is_some_and(Definition::looks_up) {
            return self.attribute(call, &[name], keys, Absent::Error);
        }
        let Some((first, rest)) = keys.split_first() else {
            let mut whole = Map::clone(
                &*call.map(&self.attribute(call, &[name], &[], Absent::Error)?, "the attributes")?,
            );
            whole.insert(ID.into(), self.resource(call, &[name])?.reference);
            return Ok(Value::Map(whole.into()));
        };
        if &*key_text(call, first)? == ID {
            select(call, &self.resource(call, &[name])?.reference, rest, Absent::Error, &String::new)
        } else {
            self.attribute(call, &[name], keys, Absent::Error)
        }
    }

    /// With no keys, the map of the members.
    fn member_of_loop(&self, call: &Call, name: &str, of: &Loop, keys: &[Value]) -> Outcome {
        if let Some((key, rest)) = keys.split_first() {
            return self.member_of_stack(call, &member_name(name, &key_text(call, key)?), rest);
        }
        let members = self.blueprint.members(of).ok_or(Halt::Unknown)?;
        let members = members.map(|(key, name)| {
            call.spend(limits::ITEM_WEIGHT)?;
            Ok((key, call.or_unknown(self.member_of_stack(call, name, &[]))?))
        });
        Ok(Value::map(members.collect::<Outcome<Vec<_>>>()?))
    }

    fn resource(&self, call: &Call, path: &[&str]) -> Outcome<Resolved> {
        if self.blueprint.may_yet_have(path[0]) {
            return Err(Halt::Unknown);
        } else if !self.blueprint.resources.contains_key(path[0]) {
            return Err(self.absent_name(call, "resource", || self.blueprint.unknown_resource(path[0])));
        }
        self.scope
            .resource(path)
            .ok_or_else(|| format!("there is no resource {}", call.quote(&path.join("/"))).into())
    }

    /// `path` leads to a resource, and `keys` start with the name of one of its attributes.
    fn attribute(&self, call: &Call, path: &[&str], keys: &[Value], absent: Absent) -> Outcome {
        let Resolved { attributes, members, .. } = self.resource(call, path)?;
        let partial = || self.scope.is_partial(path);
        let [name, keys @ ..] = keys else {
            return if partial() { Err(Halt::Unknown) } else { Ok(attributes) };
        };
        let written = key_text(call, name)?;
        let subject = || format!("attribute {} of {}", call.quote(&written), call.quote(&path.join("/")));

        if let Some(rest) = written.strip_prefix("resource.").filter(|_| members != Members::Hidden) {
            let (member, attribute) =
                rest.split_once('.').map_or((rest, None), |(member, name)| (member, Some(name)));
            let keys: Vec<_> = attribute.map(Value::from).into_iter().chain(keys.iter().cloned()).collect();
            return self.member(call, path, member, &keys, absent);
        }
        if let Some(value) = attributes.get(&written).filter(|_| !is_spread_map(members, &written)) {
            return select(call, &value, keys, absent, &subject);
        }
        match (members, &*written, keys) {
            (Members::Named | Members::Spread, "resource", [member, keys @ ..])
                if absent == Absent::Error =>
            {
                self.member(call, path, &key_text(call, member)?, keys, absent)
            }
            (Members::Spread, ..) => self.spread(call, path, &attributes, name, keys, absent),
            _ if partial() => Err(Halt::Unknown),
            _ if let Some(reason) = self.scope.failed_output(path, &written) => {
                Err(format!("{} could not be evaluated: {reason}", subject()).into())
            }
            (Members::Hidden, ..) if self.is_stub(path, &attributes) => Ok(Value::Null),
            // Nothing has checked the name of a member's attribute or of a child's output, so a slip
            // there, or an output that failed, must not pass for null.
            (Members::Hidden, ..) if absent == Absent::Null && path.len() == 1 => Ok(Value::Null),
            (_, "show", _) if absent == Absent::Null => Ok(Value::Null),
            _ => {
                let fault = Diagnostic::new(format!("there is no {}", subject()));
                Err(call.suggest_key(fault, &written, &attributes).into())
            }
        }
    }

    /// Whether the resource has every attribute, as null.
    fn is_stub(&self, path: &[&str], attributes: &Value) -> bool {
        match path {
            [name] => self.blueprint.resources.get(*name).is_some_and(|it| it.traits.has_any_attribute),
            _ => matches!(attributes, Value::Map(entries) if entries.is_empty()),
        }
    }

    /// With no keys, the member's reference.
    fn member(&self, call: &Call, parent: &[&str], name: &str, keys: &[Value], absent: Absent) -> Outcome {
        let path = [parent, &[name]].concat();
        match keys {
            [] => Ok(self.resource(call, &path)?.reference),
            [Value::String(key)] if absent == Absent::Error && &**key == ID => {
                Ok(self.resource(call, &path)?.reference)
            }
            _ => self.attribute(call, &path, keys, absent),
        }
    }

    /// An attribute of each member of a group: a list, or a map under `attributes`.
    fn spread(
        &self,
        call: &Call,
        path: &[&str],
        own: &Value,
        name: &Value,
        keys: &[Value],
        absent: Absent,
    ) -> Outcome {
        let listed = own.get("refs_map").unwrap_or(if self.scope.is_partial(path) {
            Value::Unknown
        } else {
            Value::empty_map()
        });
        let Value::Map(members) = call.open(&listed)? else { return Ok(Value::Null) };
        let as_map = is_spread_map(Members::Spread, &key_text(call, name)?);
        let keys = if as_map { keys.to_vec() } else { [std::slice::from_ref(name), keys].concat() };
        let [attribute, rest @ ..] = keys.as_slice() else {
            return Err("`attributes` needs the name of the members' attribute".into());
        };
        // `${pool.value[3]}` and `${pool.attributes.value.blue}` pick one member, with one look-up.
        if let (Absent::Error, [selector, rest @ ..]) = (absent, rest) {
            let picked = match call.open(selector)? {
                _ if as_map => members.get_key_value(&key_text(call, selector)?),
                Value::Number(index) => {
                    let found =
                        index.as_i64().and_then(|index| members.get_index(position(index, members.len())?));
                    Some(found.ok_or_else(|| {
                        format!(
                            "{} has no member at index {}",
                            call.quote(&path.join("/")),
                            call.quote(index.as_str())
                        )
                    })?)
                }
                _ => None,
            };
            if let Some((member, _)) = picked {
                return self.member(
                    call,
                    path,
                    member,
                    &[std::slice::from_ref(attribute), rest].concat(),
                    absent,
                );
            }
        }
        let values = call.map(&listed, "`refs_map`")?;
        let values =
            values.keys().map(|member| call.or_unknown(self.member(call, path, member, &keys, absent)));
        let values = values.collect::<Outcome<Vec<_>>>()?;
        Ok(if as_map { Value::map(members.keys().cloned().zip(values)) } else { Value::list(values) })
    }
}

fn is_spread_map(members: Members, attribute: &str) -> bool {
    members == Members::Spread && attribute == "attributes"
}

fn key_text(call: &Call, key: &Value) -> Outcome<std::sync::Arc<str>> {
    match call.open(key)? {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.as_str().into()),
        Value::Bool(flag) if !call.semantics.python => Ok(flag.to_string().into()),
        other => Err(format!("a key must be text or a number, not {}", spelling::kind(other)).into()),
    }
}

/// Follows keys into a value, with one look-up for each.
pub(super) fn select(
    call: &Call,
    value: &Value,
    keys: &[Value],
    absent: Absent,
    subject: &dyn Fn() -> String,
) -> Outcome {
    let mut value = value.clone();
    for key in keys {
        let is_text = matches!(call.open(key)?, Value::String(_));
        // Heat's `get_attr`, unlike its `get_param`, does not take text for an index.
        let index =
            call.index(key)?.filter(|_| !(is_text && absent == Absent::Null && call.semantics.python));
        let found = match (call.open(&value)?, index) {
            (Value::Map(entries), _) => key_text(call, key).ok().and_then(|key| entries.get(&key).cloned()),
            (Value::List(items), Some(index)) => position(index, items.len()).map(|at| items[at].clone()),
            (Value::String(text), Some(index)) if call.semantics.python => {
                call.spend_on_search(text)?;
                let letter = position(index, text.chars().count()).and_then(|at| text.chars().nth(at));
                letter.map(|letter| letter.to_string().as_str().into())
            }
            _ => None,
        };
        value = match (found, absent) {
            (Some(found), _) => found,
            (None, Absent::Null) => return Ok(Value::Null),
            (None, Absent::EmptyText) => return Ok("".into()),
            (None, Absent::Error) => {
                let (text, holder) = (key_text(call, key)?, spelling::kind(&value));
                let fault = Diagnostic::new(format!("there is no {} in {holder}", spelling::quoted(key)));
                let fault =
                    Some(subject()).filter(|it| !it.is_empty()).into_iter().fold(fault, Diagnostic::about);
                return Err(call.suggest_key(fault, &text, &value).into());
            }
        };
    }
    Ok(value)
}
