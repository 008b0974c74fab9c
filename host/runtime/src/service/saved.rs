//! What binds a run to its preview: the digest in an approval, and a saved plan.
//!
//! A saved plan is the request that was previewed, with its approval and what it assumed. It is planned again when
//! it runs, since a plan is a limit and never a script.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use miniz_oxide::{deflate, inflate};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sinter_engine::Head;
use sinter_engine::plan::Plan;
use sinter_model::provider::ResourceType;

use super::{Service, StackName};
use crate::api::{Problem, ProblemKind, Up};

/// Starts a saved plan, and names its format. Base64 follows.
const HEADING: &str = "sinter-plan-1:";
const COMPRESSION: u8 = 3;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    stack: String,
    /// Tells the stack from a later one of its name, whose traversals count from 1 again.
    stack_id: String,
    traversal: u64,
    providers: BTreeMap<String, Pin>,
    up: Up,
}

/// A provider as the plan saw it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Pin {
    /// One of its types, by which the catalog tells its build.
    type_name: String,
    build: Option<[u8; 32]>,
    /// As they are written, so that a credential can rotate.
    settings: Option<[u8; 32]>,
    /// Where they led, which a variable, a file or a kubeconfig may decide.
    server: Option<([u8; 16], Vec<String>)>,
}

fn internal(why: impl ToString) -> Problem {
    ProblemKind::Internal.because(why)
}

impl Service {
    /// Of all that decides what a request does. It is keyed, so that nobody can try guesses of a secret against it.
    pub(super) fn digest(&self, stack: &str, up: &Up) -> Result<String, Problem> {
        let parameters: BTreeMap<_, _> = up.parameters.iter().collect();
        let sources = (&up.template, &up.template_name, &up.files, &up.environments, &up.environment_names);
        let asked = (stack, sources, parameters, &up.replace, &up.only, &up.exclude, up.refresh);
        let digest = hex::encode(Sha256::digest(serde_json::to_vec(&asked).map_err(internal)?));
        Ok(hex::encode(self.runtime.store().derive_key(&format!("approval of {digest}"))))
    }

    /// Refuses an approval that was given for another request.
    pub(super) fn check_digest(&self, stack: &str, up: &Up) -> Result<(), Problem> {
        match up.approval.as_ref().and_then(|approval| approval.digest.as_ref()) {
            Some(approved) if *approved != self.digest(stack, up)? => Err(ProblemKind::Stale.because(
                "the approval is of another template, other parameters or other options: preview this request",
            )),
            _ => Ok(()),
        }
    }

    /// `up` has its sources and its approval.
    pub(super) async fn save(
        &self,
        stack: &StackName,
        head: &Head,
        up: Up,
        plan: &Plan,
    ) -> Result<String, Problem> {
        let types = plan.steps.iter().map(|step| &step.resource_type).filter(|it| !it.provider.is_empty());
        let mut providers = BTreeMap::new();
        for (provider, used) in types.map(|it| (it.provider.to_string(), it)).collect::<BTreeMap<_, _>>() {
            providers.insert(provider, self.pin(stack, used).await);
        }
        let (stack, stack_id) = (stack.to_string(), head.id.to_string());
        let saved = Saved { stack, stack_id, traversal: head.latest.0, providers, up };
        let json = serde_json::to_vec(&saved).map_err(internal)?;
        let seal = move |store: &sinter_store::Store| {
            store.encrypt(HEADING, &deflate::compress_to_vec(&json, COMPRESSION))
        };
        Ok(format!("{HEADING}{}", BASE64_STANDARD.encode(self.runtime.read(seal).await)))
    }

    /// The request that a plan was saved of, if all that it assumed still holds.
    pub(super) async fn restore(&self, stack: &StackName, head: &Head, text: String) -> Result<Up, Problem> {
        let saved = self.runtime.read(move |store| open(store, &text)).await?;
        let stale = |why: String| Err(ProblemKind::Stale.because(format!("{why}: make a new plan")));
        if saved.stack != **stack {
            return Err(
                ProblemKind::Rejected.because(format!("this plan was made for another stack than {stack}"))
            );
        }
        if saved.traversal != head.latest.0 {
            let (then, now) = (saved.traversal, head.latest);
            return stale(format!(
                "{stack} has changed since the plan was saved, from revision {then} to {now}"
            ));
        }
        if saved.stack_id != *head.id {
            return stale(format!("{stack} has been deleted and made again since the plan was saved"));
        }
        for (provider, then) in saved.providers {
            let used =
                ResourceType { provider: provider.as_str().into(), name: then.type_name.as_str().into() };
            let now = self.pin(stack, &used).await;
            if now.settings != then.settings {
                return stale(format!(
                    "the settings of provider `{provider}` have changed since the plan was saved"
                ));
            }
            if then.server.is_some() && now.server != then.server {
                return stale(format!(
                    "provider `{provider}` does not point at the server that the plan is for"
                ));
            }
            if now.build != then.build {
                return stale(format!(
                    "the build of provider `{provider}` that made the plan is not the one here"
                ));
            }
        }
        Ok(saved.up)
    }

    async fn pin(&self, stack: &StackName, used: &ResourceType) -> Pin {
        let providers = self.providers(stack);
        providers.load(&used.provider).await;
        let info = providers.describe(used).or_else(|_| providers.describe_look_up(used)).ok();
        let server = info.as_ref().and_then(|info| info.server.get());
        Pin {
            type_name: used.name.to_string(),
            build: info.map(|info| info.provider.build.0),
            server: server.map(|it| (it.digest, it.grants.iter().map(ToString::to_string).collect())),
            settings: providers.settings_digest(&used.provider),
        }
    }
}

fn open(store: &sinter_store::Store, text: &str) -> Result<Saved, Problem> {
    let rejected = |why: &str| ProblemKind::Rejected.because(why);
    let body = text.trim_start_matches('\u{feff}').trim_start().strip_prefix(HEADING);
    let body = body.ok_or_else(|| rejected("this is not a plan that this release of sinter has saved"))?;
    let sealed = BASE64_STANDARD.decode(body.split_whitespace().collect::<String>()).ok();
    let packed = sealed.and_then(|sealed| store.decrypt(HEADING, &sealed));
    let packed =
        packed.ok_or_else(|| rejected("the plan is damaged, or was saved with the key of another state"))?;
    // It is authentic, so it is no larger than the request that it was saved of.
    let json = inflate::decompress_to_vec(&packed).map_err(internal)?;
    serde_json::from_slice(&json).map_err(|_| rejected("the plan was saved by a newer release of sinter"))
}
