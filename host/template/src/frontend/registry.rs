//! From the type that a template writes to a provider's type or a file: `resource_registry`, then
//! the built-in types behind Heat's names.

use std::collections::BTreeMap;
use std::sync::Arc;

use sinter_model::{Diagnostic, nearest};

use super::builtin;
use super::hot::HEAT_TYPES;
use super::reader::Reader;
use crate::ir::{Semantics, Target};
use crate::path;
use crate::syntax::{Entry, Shape};

/// How many mappings one type may pass through, counting those that lead nowhere.
const MAX_STEPS: usize = 64;

struct Mapping {
    to: Arc<str>,
    /// The folder of the environment file.
    base: Arc<str>,
}

type Mappings = BTreeMap<Arc<str>, Mapping>;

#[derive(Default)]
pub(crate) struct Registry {
    types: Mappings,
    /// The `resources` section, by the patterns of the names on the way to a resource.
    resources: BTreeMap<Vec<Arc<str>>, Mappings>,
}

/// The place in a tree of stacks for which a type is resolved.
pub(crate) struct Site<'a> {
    pub parents: &'a [Arc<str>],
    pub resource: &'a str,
    /// The file that holds the resource. A file that stands in for a type may itself use that type.
    pub file: &'a str,
    pub semantics: Semantics,
}

impl Registry {
    pub(super) fn read(&mut self, reader: &mut Reader, entries: &[Entry]) {
        for entry in entries {
            if &*entry.key == "resources" {
                let resources = reader.map(Some(&entry.value), "`resources`");
                self.read_resources(reader, &[], resources);
            } else {
                read_mapping(&mut self.types, reader, entry);
            }
        }
    }

    fn read_resources(&mut self, reader: &mut Reader, names: &[Arc<str>], entries: &[Entry]) {
        for entry in entries {
            if let Shape::Map(below) = &entry.value.shape {
                self.read_resources(reader, &[names, std::slice::from_ref(&entry.key)].concat(), below);
            } else if names.is_empty() {
                reader.map(Some(&entry.value), "a resource's entry");
            } else {
                read_mapping(self.resources.entry(names.to_vec()).or_default(), reader, entry);
            }
        }
    }

    /// Whether two resources of one type in one template may resolve differently.
    pub fn tells_resources_apart(&self) -> bool {
        !self.resources.is_empty()
    }

    /// The files that types are mapped to.
    pub fn files(&self) -> impl Iterator<Item = String> {
        let mappings = self.resources.values().chain([&self.types]).flat_map(Mappings::values);
        mappings.filter(|it| path::is_template_file(&it.to)).map(|it| path::join(&it.base, &it.to))
    }

    pub fn resolve(&self, written: &str, site: &Site) -> Result<Target, Diagnostic> {
        self.follow(written, site, &mut Vec::new(), &mut 0)
    }

    fn follow(
        &self,
        name: &str,
        site: &Site,
        trail: &mut Vec<String>,
        steps: &mut usize,
    ) -> Result<Target, Diagnostic> {
        if path::is_template_file(name) {
            return Ok(builtin::file(name, None));
        }
        *steps += 1;
        if *steps > MAX_STEPS || trail.iter().any(|earlier| earlier == name) {
            let message = format!("`resource_registry` goes round: {} -> {name}", trail.join(" -> "));
            return Err(Diagnostic::new(message));
        }
        trail.push(name.to_owned());
        let mut failure = None;
        for (to, base) in self.candidates(name, site) {
            if path::is_template_file(&to) && path::join(base, &to) != site.file {
                return Ok(builtin::file(&to, Some(base.clone())));
            } else if !path::is_template_file(&to) {
                match self.follow(&to, site, trail, steps) {
                    Ok(target) => return Ok(target),
                    Err(fault) => _ = failure.get_or_insert(fault),
                }
            }
        }
        trail.pop();
        failure.map_or_else(|| self.built_in(name), Err)
    }

    /// What `name` is mapped to, best first.
    fn candidates(&self, name: &str, site: &Site) -> Vec<(String, &Arc<str>)> {
        let names = || site.parents.iter().map(|parent| &**parent).chain([site.resource]);
        let applies = |patterns: &[Arc<str>]| {
            patterns.len() == site.parents.len() + 1
                && patterns.iter().zip(names()).all(|(it, name)| matches(it, name))
        };
        // In this order a resource's own name comes before a pattern.
        let own = self
            .resources
            .iter()
            .rev()
            .filter(|(patterns, _)| applies(patterns))
            .map(|(_, mappings)| mappings);
        let mut found = Vec::new();
        for mappings in own.chain([&self.types]) {
            let start = found.len();
            found.extend(mappings.iter().filter_map(|(from, Mapping { to, base })| {
                let to = match from.strip_suffix('*') {
                    Some(prefix) => {
                        let rest = name.strip_prefix(prefix)?;
                        to.strip_suffix('*').map_or_else(|| to.to_string(), |start| format!("{start}{rest}"))
                    }
                    None => (&**from == name).then(|| to.to_string())?,
                };
                (to != name).then_some((to, base))
            }));
            // Heat goes by the alphabet, in which a wildcard comes before the names that it covers.
            if !site.semantics.wildcards_first {
                found[start..].reverse();
            }
        }
        found
    }

    fn built_in(&self, name: &str) -> Result<Target, Diagnostic> {
        let aliased = HEAT_TYPES.iter().find(|(heat, _)| *heat == name).map_or(name, |(_, ours)| ours);
        let hint = match aliased.split_once("::") {
            Some(("OS", _)) => format!(
                "map it to a provider's type or a template in an environment file (-e), as in \
                 `resource_registry: {{\"{name}\": PROVIDER::TYPE}}`"
            ),
            Some((provider, name)) if !provider.is_empty() && !name.is_empty() => {
                return Ok(builtin::named(provider, name));
            }
            _ => "a type is `PROVIDER::TYPE`, or a file that ends in .yaml, .yml or .json".to_owned(),
        };
        let known = HEAT_TYPES.iter().map(|(heat, _)| *heat).chain(self.types.keys().map(|name| &**name));
        let slip = nearest(name, known).filter(|near| strsim::osa_distance(name, near) <= 2);
        let slip = slip.map(|near| format!("did you mean `{near}`? If not, ")).unwrap_or_default();
        Err(Diagnostic::new(format!("unknown type `{name}`")).with_hint(slip + &hint))
    }
}

fn read_mapping(mappings: &mut Mappings, reader: &mut Reader, Entry { at, key, value, .. }: &Entry) {
    if matches!(&**key, "hooks" | "restricted_actions" | "base_url") {
        reader.fault(*at, format!("`{key}` is not supported"));
    } else if value.is_null() {
        mappings
            .retain(|from, _| key.strip_suffix('*').map_or(from != key, |prefix| !from.starts_with(prefix)));
    } else if let Some(to) = reader.text(value, &format!("what `{key}` is mapped to")) {
        mappings.insert(
            key.clone(),
            Mapping { to: to.clone(), base: path::folder(&reader.document.name).into() },
        );
    }
}

/// Matches a name against a pattern in which `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inside
        .and_then(|inside| middle.split('*').try_fold(inside, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}
