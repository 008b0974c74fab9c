//! What a change to an object takes. Where the cluster can be asked, its dry run decides.

use sinter_sdk::prelude::*;
use sinter_sdk::{FailureKind, Marks, log};

use crate::cluster::{Address, segment};
use crate::dry_run::Verdict;
use crate::manifest::{group, is_terminating, owner, root, stack, uid};
use crate::object::{KubernetesObject, fetch, resource_path};
use crate::readiness::Expectation;
use crate::refusal::pointer;

/// What the cluster says of a create or an update.
enum Outlook {
    Fine,
    /// With the properties that force it.
    Replace(Vec<String>),
    /// Nothing else in the same run can change that.
    Reject(Failure),
}

impl Planning for KubernetesObject {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        for name in ["ready_when", "failed_when"] {
            plan.get::<Expectation>(name).map(|given| given.validate(&format!("/{name}"))).transpose()?;
        }
        let manifest = plan.raw("manifest").unwrap_or(&Json::Null);
        if manifest["kind"] == "List" && manifest["apiVersion"] == "v1" {
            let message = "a List is no object: give its text to a `Bundle`, or make a resource of each item";
            return Err(Failure::permanent(message).at("/manifest/kind"));
        }
        let moved = moves(context, &plan, manifest);
        let mut proposal = plan.propose(&moved);
        if proposal.change == Change::Keep {
            return Ok(proposal);
        }
        let stays = plan.old.as_ref().filter(|_| moved.is_empty());
        if let Some(old) = stays.filter(|old| old.unfinished == Some(Verb::Create)) {
            // That it never became ready is no reason to lose what it holds.
            let was = &old.properties.manifest;
            if was.kind().holds(&old.state.attributes.object, &json!(was), false).is_some() {
                proposal.change = Change::Update;
            }
        }
        let updated = stays.filter(|_| proposal.change == Change::Update);
        let outlook = match plan.known()? {
            Some(this) => {
                for name in [Some(this.manifest.metadata.name.as_str()), this.manifest.namespace()]
                    .into_iter()
                    .flatten()
                {
                    segment(name).map_err(|failure| failure.at("/manifest/metadata"))?;
                }
                // A cluster that cannot be asked now is asked by the create or update, before that writes.
                this.ask(context, updated).unwrap_or_else(|failure| {
                    log::debug(format!("no dry run: {failure}"));
                    if let Some(field) = updated.and_then(|old| suspects(&plan, old).into_iter().next()) {
                        log::warn(format!(
                            "{} may need a new object, which only a dry run can tell. If so, a run that was \
                             approved stops there, unless it has `--replace {}`",
                            field.trim_start_matches('/').replace('/', "."),
                            resource_path(context)
                        ));
                    }
                    Outlook::Fine
                })
            }
            None => match updated.map(|old| suspects(&plan, old)) {
                Some(fields) if !fields.is_empty() => Outlook::Replace(fields),
                _ => Outlook::Fine,
            },
        };
        match outlook {
            Outlook::Fine => {}
            Outlook::Replace(because) => {
                (proposal.change, proposal.because) = (Change::ReplaceCreateFirst, because)
            }
            Outlook::Reject(failure) => return Err(failure),
        }

        let mut marks = Marks::default();
        marks.graft("/name", &context.marks.under("/manifest/metadata/name"));
        marks.set_unknown("/object");
        let kept = updated.filter(|_| proposal.change == Change::Update).map(|old| &old.state.attributes);
        if kept.is_none() {
            marks.set_unknown("/namespace");
            marks.set_unknown("/uid");
        }
        let (namespace, uid) = (kept.map(|kept| &kept.namespace), kept.map(|kept| &kept.uid));
        let attributes =
            json!({"name": manifest["metadata"]["name"], "namespace": namespace, "uid": uid, "object": null});
        Ok(proposal.delete_first(stays.is_some()).attributes(&attributes, &marks))
    }
}

/// The changed properties that make it another object.
fn moves(
    context: &Context<KubernetesObject>,
    plan: &Plan<KubernetesObject>,
    manifest: &Json,
) -> Vec<&'static str> {
    let Some(Existing { properties, state, .. }) = &plan.old else { return Vec::new() };
    let mut moved = vec!["/manifest/kind", "/manifest/metadata/name"];
    if group(manifest["apiVersion"].as_str().unwrap_or_default()) != properties.manifest.kind().0 {
        moved.push("/manifest/apiVersion");
    }
    let named = manifest["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
    let is_known = context.marks.is_known("/manifest/metadata/namespace");
    let differs = |old: &String| !is_known || old != named.unwrap_or(&context.config.namespace);
    if state.attributes.namespace.as_ref().is_some_and(differs) {
        moved.push("/manifest/metadata/namespace");
    }
    moved.retain(|pointer| plan.changes(pointer));
    moved
}

/// The changed properties that are likely to need a replacement, going by the kind alone.
fn suspects(plan: &Plan<KubernetesObject>, old: &Existing<KubernetesObject>) -> Vec<String> {
    let (was, object) = (&old.properties.manifest, &old.state.attributes.object);
    if was.kind().holds(object, &json!(was), false).is_some() {
        return Vec::new();
    }
    // To spell out the value that the server had chosen is no change.
    let differs = |field: &&str| {
        plan.raw("manifest")
            .and_then(|new| new.pointer(field))
            .is_none_or(|new| Some(new) != object.pointer(field))
    };
    let fields = was.kind().immutable_fields(object).into_iter().filter(differs);
    fields.map(|field| format!("/manifest{field}")).filter(|pointer| plan.changes(pointer)).collect()
}

impl KubernetesObject {
    /// An error means that the cluster gave no answer.
    fn ask(&self, context: &Context<Self>, updated: Option<&Existing<Self>>) -> Result<Outlook> {
        let cluster = &context.config;
        let home = updated.and_then(|old| old.state.attributes.namespace.as_deref());
        let Some(address) = cluster.locate(&self.manifest, home)? else {
            let (group, unserved) = (self.manifest.kind().0, self.unserved(FailureKind::Permanent));
            return Ok(match group.contains('.') {
                // No definition can add to such a group.
                false => Outlook::Reject(unserved),
                true if cluster.get(&format!("/apis/{group}"))?.is_some() => foretell(&unserved.to_string()),
                // Its definition is yet to be made.
                true => Outlook::Fine,
            });
        };
        let applied = match self.manifest.applied(&address, context) {
            Ok(applied) => applied,
            Err(failure) => return Ok(Outlook::Reject(failure)),
        };
        let (dry_run, live) = (self.dry_run(cluster, &address, &applied), cluster.get(&address.path)?);
        match (updated, live) {
            (Some(old), Some(live)) if uid(&live) == old.state.attributes.uid && !is_terminating(&live) => {
                Ok(match dry_run.update(&live)? {
                    Verdict::Immutable(refusal) => {
                        match old.properties.objection(context, &address.path, &live, &refusal) {
                            Some(objection) => weigh(context, &address, Verdict::Invalid(objection)),
                            None => {
                                let place = |field: &String| format!("/manifest{}", pointer(field));
                                Outlook::Replace(refusal.fields.iter().map(place).collect())
                            }
                        }
                    }
                    verdict => weigh(context, &address, verdict),
                })
            }
            // The new version of its kind may not be served just yet.
            (Some(old), None) if fetch(cluster, &old.state)?.is_some() => Ok(Outlook::Fine),
            (Some(_), _) => Ok(Outlook::Replace(Vec::new())),
            (None, None) => Ok(weigh(context, &address, dry_run.create()?)),
            (None, Some(live)) if is_terminating(&live) => Ok(Outlook::Fine),
            (None, Some(live)) => {
                let is_ours =
                    owner(&live).is_some() && stack(&live).is_none_or(|name| name == root(&context.stack));
                if !is_ours {
                    let id = self.id(address.namespace.as_deref());
                    log::warn(format!(
                        "{id} already exists, so a create fails unless this stack has it from `sinter import`"
                    ));
                }
                let Err(refusal) = dry_run.as_new(&live)? else { return Ok(Outlook::Fine) };
                // An import is previewed like this too, and its manifest need not be whole.
                let is_part = !is_ours && !matches!(dry_run.update(&live)?, Verdict::Invalid(_));
                Ok(if is_part {
                    foretell(&refusal.message)
                } else {
                    reject(format!(
                        "the object that is there stays, since a new one is refused: {}",
                        refusal.message
                    ))
                })
            }
        }
    }
}

/// Rejects what is certain to be refused, and warns of what an earlier step of the run may yet put right.
fn weigh(context: &Context<KubernetesObject>, address: &Address, verdict: Verdict) -> Outlook {
    match verdict {
        Verdict::Accepted(warnings) => warnings.iter().for_each(log::warn),
        Verdict::Leftovers(_) => {}
        Verdict::Invalid(message) if matches!(context.config.definition(&address.path), Ok(None)) => {
            return reject(message);
        }
        Verdict::Invalid(message) => return foretell(&message),
        // Its namespace is yet to be made.
        Verdict::Refused(refusal) if refusal.code == 404 => {}
        Verdict::Refused(refusal) | Verdict::Immutable(refusal) => return foretell(&refusal.message),
    }
    Outlook::Fine
}

fn reject(message: String) -> Outlook {
    Outlook::Reject(Failure::permanent(message).at("/manifest"))
}

fn foretell(refusal: &str) -> Outlook {
    log::warn(format!("as the cluster is now, it refuses this: {refusal}"));
    Outlook::Fine
}
