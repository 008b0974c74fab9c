//! Takes over what a state file of Terraform's manages, and writes a template for it.
//!
//! `state` reads the file, and the providers then read each object. `order` and `links` find what uses what, `loops`
//! folds the instances of one block, and `template` writes them out as `yaml`. No object is changed.

mod links;
mod loops;
mod names;
mod order;
mod secrecy;
mod shadows;
mod state;
mod template;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::StreamExt;
use sinter_model::provider::{Answer, Call, Existing, Method, ResourceType, State, Verb};
use sinter_model::{Providers, Survey, Value};
use sinter_sandbox::{Config, Source, TerraformSource};

use crate::life::foreign_state;
use state::{Instance, ProviderAddress};

/// Each provider's own limits apply within this.
const READS_AT_ONCE: usize = 64;

/// An instance whose object has been read.
struct Object {
    instance: Instance,
    resource_type: ResourceType,
    existing: Existing,
}

pub async fn survey(
    providers: &dyn Providers,
    config: &Config,
    stack: &str,
    text: &str,
) -> Result<Survey, String> {
    let state::File { instances, outputs } = state::parse(text)?;
    let reads = instances.into_iter().map(|instance| async move {
        let found = read(providers, config, stack, &instance).await;
        (instance, found)
    });
    let mut reads = futures::stream::iter(reads.collect::<Vec<_>>()).buffered(READS_AT_ONCE);
    let (mut objects, mut left_out, mut warnings) = (Vec::new(), BTreeMap::new(), Vec::new());
    let mut holders = HashMap::new();
    while let Some((instance, found)) = reads.next().await {
        let address = instance.address.clone();
        let found = found.and_then(|(resource_type, existing, said)| {
            let object = format!("{resource_type} {}", existing.state.attributes.revealed());
            match holders.entry(object).or_insert_with(|| address.clone()) {
                first if *first != address => Err(format!("it is the same object as {first}")),
                _ => Ok((Object { instance, resource_type, existing }, said)),
            }
        });
        match found {
            Ok((object, said)) => {
                objects.push(object);
                warnings.extend(said.into_iter().map(|warning| format!("{address}: {warning}")));
            }
            Err(why) => drop(left_out.insert(address, why)),
        }
    }
    shadows::drop_all(providers, stack, &mut objects).await;
    let composing = tokio::task::spawn_blocking(move || {
        let secrets = secrecy::spread(&mut objects, &outputs);
        let mut survey = template::compose(objects, &outputs, &secrets);
        survey.warnings.splice(..0, warnings.iter().map(|warning| secrets.redact(warning)));
        left_out.values_mut().for_each(|why| *why = secrets.redact(why));
        Survey { left_out, ..survey }
    });
    composing.await.map_err(|_| "writing its template ended in a fault in sinter itself".into())
}

/// The object with the provider's warnings, or why it cannot be adopted.
async fn read(
    providers: &dyn Providers,
    config: &Config,
    stack: &str,
    instance: &Instance,
) -> Result<(ResourceType, Existing, Vec<String>), String> {
    let stored = instance.stored.as_ref().map_err(|why| (*why).to_owned())?;
    let provider = table_for(&instance.provider, config)?;
    providers.load(&provider).await;
    let resource_type = ResourceType { provider, name: names::without_prefix(&instance.type_name).into() };
    let resource_type = match providers.describe(&resource_type) {
        Ok(_) => resource_type,
        // A few types lack their provider's prefix, and so keep their whole names.
        Err(error) => Some(ResourceType { name: instance.type_name.as_str().into(), ..resource_type })
            .filter(|whole| providers.describe(whole).is_ok())
            .ok_or_else(|| error.to_string())?,
    };
    let state = foreign_state(stored.schema_version, stored.attributes.clone(), stored.private.clone());
    // So that no message shows them.
    let state = Some(State { attributes: Value::list(instance.secrets.iter().cloned()), ..state });
    let method = Method::Read { id: Arc::default(), properties: Value::Unknown, state };
    let mut answered =
        providers.call(call(stack, instance, &resource_type, method), Box::pin(async {})).await;
    let mut existing = match answered.answer {
        Answer::Read(Some(existing)) => existing,
        Answer::Read(None) => {
            return Err(format!("provider `{}` does not find its object", resource_type.provider));
        }
        Answer::Failure(failure) => return Err(format!("it cannot be read: {}", failure.message)),
        Answer::Lost(why) | Answer::NotRun(why) => return Err(format!("it cannot be read: {why}")),
        _ => return Err("the provider did not answer what it was asked".into()),
    };
    // One resource that does not fit its schema would have the whole template refused.
    existing.properties = providers.check(&resource_type, existing.properties, false).map_err(|errors| {
        let errors: Vec<_> = errors.iter().map(ToString::to_string).collect();
        format!("what is read of it is not valid as properties: {}", errors.join("; "))
    })?;
    if instance.tainted {
        existing.unfinished = Some(Verb::Create);
        answered.warnings.push("it is tainted, so the next `up` replaces it".into());
    }
    Ok((resource_type, existing, answered.warnings))
}

fn call(stack: &str, instance: &Instance, resource_type: &ResourceType, method: Method) -> Call {
    Call {
        resource_type: resource_type.clone(),
        build: None,
        stack: stack.into(),
        resource_name: instance.path().into(),
        unique_name: instance.path().into(),
        ignored: Vec::new(),
        method,
    }
}

/// An alias never falls back on the plain table, which would look in another region or account.
fn table_for(provider: &ProviderAddress, config: &Config) -> Result<Arc<str>, String> {
    if provider.source.starts_with("terraform.io/builtin/") {
        return Err("its type is built into Terraform, and has no provider to run".into());
    }
    let tables = config.sources().filter_map(|(name, source)| match source {
        Source::Terraform(source) => Some((name, source)),
        _ => None,
    });
    let tables: Vec<_> = tables.collect();
    let wanted = provider.table();
    let prefixed = format!("tf_{wanted}");
    if let Some(name) = [&prefixed, &wanted].into_iter().find(|it| tables.iter().any(|(name, _)| name == *it))
    {
        return Ok(name.as_str().into());
    }
    let mut alike = tables.iter().filter(|(name, source)| {
        let is_alias = name.strip_prefix(&provider.name).is_some_and(|rest| rest.starts_with('_'));
        !is_alias
            && match source {
                TerraformSource::Release(release) => release.name == provider.name,
                TerraformSource::File { path, .. } => path.file_name().is_some_and(|file| {
                    let name = file.to_str().and_then(|file| file.strip_prefix("terraform-provider-"));
                    name.and_then(|name| name.split('_').next()) == Some(&provider.name)
                }),
            }
    });
    match (alike.next(), alike.next()) {
        (Some((only, _)), None) if wanted == provider.name => Ok((*only).into()),
        _ => {
            let is_taken = config.written().any(|name| name == wanted);
            let name = if is_taken { prefixed } else { wanted };
            Err(format!(
                "the config has no [providers.{name}] with a source like `terraform:{}@VERSION`",
                provider.source
            ))
        }
    }
}
