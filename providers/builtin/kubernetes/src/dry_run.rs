//! Asks the server what it would make of a manifest, before anything is written or deleted.

use sinter_sdk::FailureKind;
use sinter_sdk::prelude::*;

use crate::cluster::{Cluster, Method};
use crate::kind::{Kind, SERVICE};
use crate::manifest::{remove, uid};
use crate::refusal::{Answer, Refusal, pointer};

pub struct DryRun<'a> {
    pub cluster: &'a Cluster,
    pub kind: Kind<'a>,
    pub path: &'a str,
    /// As it would be applied.
    pub object: &'a Json,
}

pub enum Verdict {
    /// With the server's warnings.
    Accepted(Vec<String>),
    /// The apply would clash with undeclared fields, which this merge patch drops.
    Leftovers(Json),
    /// Only a new object can be like this, and a new one would be accepted.
    Immutable(Refusal),
    /// The manifest does not fit its kind.
    Invalid(String),
    /// Something else in the cluster may be the cause: a policy, a quota, a namespace that is not there yet.
    Refused(Refusal),
}

impl DryRun<'_> {
    /// For an object that does not exist.
    pub fn create(&self) -> Result<Verdict> {
        match self.cluster.dry_run(Method::Apply, self.path, self.object)? {
            (Ok(_), warnings) => Ok(Verdict::Accepted(warnings)),
            (Err(refusal), _) => self.blame(refusal),
        }
    }

    pub fn update(&self, live: &Json) -> Result<Verdict> {
        let mut object = self.object.clone();
        object["metadata"]["uid"] = uid(live).into();
        let mut refusal = match self.cluster.dry_run(Method::Apply, self.path, &object)? {
            (Ok(_), warnings) => return Ok(Verdict::Accepted(warnings)),
            (Err(refusal), _) if refusal.fields.is_empty() => return self.blame(refusal),
            (Err(refusal), _) => refusal,
        };
        let refused_too = |other: &Refusal| other.fields.iter().any(|field| refusal.fields.contains(field));

        // An apply is validated together with the fields that it leaves alone, and an overwrite is not.
        object["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        let overwritten =
            self.cluster.dry_run(Method::Overwrite, self.path, &object).map(|(answer, _)| answer);
        let is_about_the_change = match settled(overwritten)? {
            Some(Err(other)) if other.code != 422 => false,
            Some(Err(other)) if refused_too(&other) => true,
            Some(_) => {
                let patch = self.without_leftovers(&refusal, live);
                return Ok(patch.map_or(Verdict::Refused(refusal), Verdict::Leftovers));
            }
            None => false,
        };
        Ok(match settled(self.as_new(live))? {
            Some(Err(other)) if refused_too(&other) => return self.blame(refusal),
            Some(Err(other)) => {
                refusal.message += &format!("; a new object would be refused too: {}", other.message);
                Verdict::Refused(refusal)
            }
            Some(Ok(_))
                if is_about_the_change && !refusal.fields.iter().any(|it| it.starts_with("metadata")) =>
            {
                Verdict::Immutable(refusal)
            }
            _ => {
                refusal.message +=
                    "; if only a new object can take this change, ask for one with `--replace`";
                Verdict::Refused(refusal)
            }
        })
    }

    /// For an object that is made once `live` has been deleted. A create is validated and admitted before its
    /// name is found to be taken.
    pub fn as_new(&self, live: &Json) -> Result<Answer> {
        let mut object = self.object.clone();
        if self.kind == SERVICE {
            forgo_allocations(&mut object, live);
        }
        Ok(match self.cluster.dry_run(Method::Create, self.path, &object)?.0 {
            Err(refusal) if refusal.reason == "AlreadyExists" => Ok(Json::Null),
            answer => answer,
        })
    }

    fn blame(&self, refusal: Refusal) -> Result<Verdict> {
        let is_invalid = match (refusal.code, refusal.reason.as_str()) {
            (422, _) => {
                let is_allocated = |field: &String| field.ends_with("odePort") || field.contains("clusterIP");
                refusal.fields.iter().any(|field| self.kind != SERVICE || !is_allocated(field))
            }
            // An apply that cannot be decoded gives a bare 500, as does a server in trouble. Only the former
            // goes with a proper answer to a create.
            (500, "") => settled(self.as_new(&Json::Null))?.is_some(),
            _ => false,
        };
        Ok(if is_invalid { Verdict::Invalid(refusal.message) } else { Verdict::Refused(refusal) })
    }

    /// A merge patch that drops each refused field and sets its declared neighbours, if all are undeclared.
    /// So a defaulted `rollingUpdate` goes when the `type` beside it changes.
    fn without_leftovers(&self, refusal: &Refusal, live: &Json) -> Option<Json> {
        let mut patch = json!({"metadata": {"uid": uid(live)}});
        for field in &refusal.fields {
            let (parent, name) = field.rsplit_once('.').filter(|_| !field.contains('['))?;
            let declared = self.object.pointer(&pointer(parent))?.as_object()?;
            live.pointer(&pointer(field)).filter(|_| declared.get(name).is_none_or(Json::is_null))?;
            let place = parent.split('.').try_fold(&mut patch, |place, step| {
                Some(place.as_object_mut()?.entry(step).or_insert_with(|| json!({})))
            });
            let place = place?.as_object_mut()?;
            let is_scalar = |value: &Json| !value.is_object() && !value.is_array();
            place.extend(declared.clone().into_iter().filter(|(_, value)| is_scalar(value)));
            place.insert(name.into(), Json::Null);
        }
        Some(patch)
    }
}

/// The server's considered answer, or `None` if the grant does not allow the question. Trouble is an error.
fn settled(asked: Result<Answer>) -> Result<Option<Answer>> {
    match asked {
        Ok(Err(refusal)) if matches!(refusal.code, 408 | 409 | 429 | 500..) => Err(refusal.before_storing()),
        Err(failure) if failure.kind() == FailureKind::Permanent => Ok(None),
        asked => asked.map(Some),
    }
}

/// Leaves out the addresses and node ports that the `live` Service holds, and that its deletion would free.
fn forgo_allocations(service: &mut Json, live: &Json) {
    for place in ["/spec/clusterIP", "/spec/clusterIPs", "/spec/healthCheckNodePort"] {
        if service.pointer(place) == live.pointer(place) && service["spec"]["clusterIP"] != "None" {
            remove(service, place);
        }
    }
    let held = live["spec"]["ports"].as_array().into_iter().flatten();
    for port in service.pointer_mut("/spec/ports").and_then(Json::as_array_mut).into_iter().flatten() {
        if held.clone().any(|held| held["nodePort"] == port["nodePort"]) {
            remove(port, "/nodePort");
        }
    }
}
