//! One provider, `t`. An object's attribute `value` is that property, which a plan knows ahead only of an `Echo`,
//! and of a `Named`, whose identity it is.
//! It is repeated in a list as often as `copies` says.
//! A new `zone` replaces it, and it cannot be deleted while another's properties hold its id.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::future::LocalBoxFuture;
use sinter_engine::plan::Advisor;
use sinter_model::Value;
use sinter_model::catalog::{Catalog, ChildGrant, PropertyError, ProviderInfo, TypeError, TypeInfo};
use sinter_model::provider::{
    Answer, Build, Call, ChildOutcome, ChildStack, ChildWork, Failure, FailureKind, Method, Opaque, Progress,
    ResourceType, State, TemplateSource, Verb,
};

#[derive(Clone, Default)]
pub struct Cloud(pub Arc<Mutex<Objects>>);

#[derive(Default)]
pub struct Objects {
    /// Each one's path and properties, by its id.
    pub all: BTreeMap<Arc<str>, (String, Value)>,
    /// Such as `create svc/a`.
    pub log: Vec<String>,
}

pub fn path_of(call: &Call) -> String {
    format!("{}/{}", call.stack, call.resource_name)["web/".len()..].to_owned()
}

fn refusal(message: &str) -> Answer {
    let (kind, message) = (FailureKind::Permanent, message.to_owned());
    Answer::Failure(Failure { kind, message, property: None, state: None, retry_after: None })
}

fn state(id: &Arc<str>, properties: &Value) -> State {
    let value = properties.get("value").unwrap_or_default();
    let copies = properties.get("copies").and_then(|it| it.revealed().as_u64());
    let value = copies.map_or(value.clone(), |copies| Value::list(vec![value; copies as usize]));
    let attributes = Value::map([("value", value)]);
    State { id: id.clone(), reference: None, secret_id: false, attributes, private: Opaque::default() }
}

impl Cloud {
    pub fn serve(&self, call: &Call) -> Answer {
        let (Objects { all, log }, id) = (&mut *self.0.lock().unwrap(), &call.unique_name);
        log.push(format!("{} {}", call.method.name(), path_of(call)));
        match &call.method {
            Method::Create { properties, .. } | Method::Update { properties, .. } => {
                if properties.get("value") == Some("refused".into()) {
                    return refusal("it is refused");
                }
                all.insert(id.clone(), (path_of(call), properties.clone()));
                let state = state(id, properties);
                let Some(Value::String(text)) = properties.get("child") else {
                    return Answer::Progress(Progress::Done(Some(state)));
                };
                let template = TemplateSource::Inline(text.replace('@', "$").into());
                let work = ChildWork::Converge(ChildStack {
                    template,
                    parameters: Value::empty_map(),
                    keep: Vec::new(),
                });
                Answer::Progress(Progress::Child { work, state, checkpoint: Opaque::default() })
            }
            Method::CheckComplete { check, .. } if check.verb != Verb::Delete => match &check.child {
                Some(ChildOutcome::Failed(reason)) => refusal(reason),
                _ => Answer::Progress(Progress::Done(None)),
            },
            Method::Delete { .. }
                if all.values().any(|(_, it)| it.revealed().to_string().contains(&**id)) =>
            {
                refusal("it is in use")
            }
            Method::Delete { .. } => {
                all.remove(id);
                Answer::Progress(Progress::Done(None))
            }
            Method::LookUp { properties } if properties.get("stack").is_some() => {
                Answer::Found(properties.clone())
            }
            Method::LookUp { properties } => {
                let found = all.iter().find(|(_, (_, own))| own.get("name") == properties.get("name"));
                found.map_or(refusal("nothing matches"), |(id, (_, own))| {
                    Answer::Found(Value::map([
                        ("id", Value::String(id.clone())),
                        ("value", own.get("value").unwrap_or_default()),
                    ]))
                })
            }
            other => panic!("nothing calls {}", other.name()),
        }
    }
}

fn info(of: &ResourceType) -> Arc<TypeInfo> {
    let child_stacks = match &*of.provider {
        "own" => ChildGrant::Inherited,
        "third" => ChildGrant::Mapped([("own".into(), "own".into())].into()),
        _ => ChildGrant::Denied,
    };
    let provider =
        ProviderInfo { manifest_name: of.provider.clone(), build: Build([0; 32]), parallel: 8, child_stacks };
    Arc::new(TypeInfo {
        repeatable_create: true,
        replace: vec!["/zone".into()],
        identity: Vec::from_iter((&*of.name == "Named").then(|| "/value".into())),
        attributes: Some(vec!["value".into()]),
        echoes: Vec::from_iter(
            matches!(&*of.name, "Echo" | "Named").then(|| ("value".into(), "/value".into())),
        ),
        ..TypeInfo::plain(provider.into())
    })
}

impl Catalog for Cloud {
    fn describe(&self, of: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        Ok(info(of))
    }

    fn describe_look_up(&self, of: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        Ok(Arc::new(TypeInfo { attributes: None, ..TypeInfo::clone(&info(of)) }))
    }

    fn check(&self, _: &ResourceType, properties: Value, _: bool) -> Result<Value, Vec<PropertyError>> {
        let error = PropertyError {
            pointer: "/slip".into(),
            in_key: true,
            secret: false,
            message: "unknown property".into(),
        };
        if matches!(&properties, Value::Map(it) if it.contains_key("slip")) {
            Err(vec![error])
        } else {
            Ok(properties)
        }
    }
}

impl Advisor for Cloud {
    fn catalog(&self) -> &dyn Catalog {
        self
    }

    fn load(&self, _: Arc<str>) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn ask(&self, call: Call) -> LocalBoxFuture<'_, Answer> {
        Box::pin(async move { self.serve(&call) })
    }
}
