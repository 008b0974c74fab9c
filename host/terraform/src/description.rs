//! The configured providers of both kinds, as people and tools are told of them.

use std::collections::BTreeMap;

use sinter_model::description::{Configured, DescribedType, Description, Detailed};
use sinter_sandbox::{Config, Manifest, TypeManifest};

pub fn configured(config: &Config, provider: &str) -> Option<Configured> {
    let grants = config.grants(provider).into_iter().map(|(capability, target)| (capability.into(), target));
    let source = config.table(provider)?.source.to_string();
    Some(Configured { name: provider.into(), source, grants: grants.collect() })
}

pub fn describe(manifest: &Manifest, detailed: Detailed) -> Description {
    let describe_type = |(name, described): (&String, &TypeManifest)| match detailed.has(name) {
        false => DescribedType { name: name.clone(), ..DescribedType::default() },
        true => DescribedType {
            name: name.clone(),
            description: described.description.clone(),
            properties: described.properties.json().clone(),
            attributes: described.attributes.json().clone(),
            actions: described.actions.iter().map(ToString::to_string).collect(),
            state_version: described.state_version,
            repeatable_create: described.repeatable_create,
        },
    };
    let all = |types: &BTreeMap<String, TypeManifest>| types.iter().map(describe_type).collect();
    Description {
        name: manifest.name.clone(),
        version: manifest.version.clone(),
        digest: manifest.build.to_string(),
        needs: manifest.needs.iter().map(|need| (need.capability.clone(), need.reason.clone())).collect(),
        config: manifest.config.json().clone(),
        types: all(&manifest.types),
        look_ups: all(&manifest.look_ups),
    }
}
