//! `[tenants.NAME]`: whose stacks are whose, and which tables they may use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sinter_model::tenant::{Pattern, Quotas, Tenant};

use super::reader::{Entry, Item, Reader};
use super::{Config, Source, Table, is_name};
use crate::builtin;
use crate::text::suggestion;

const MAX_STACK_NAME: usize = 128;

/// One `[tenants.NAME]`.
#[derive(PartialEq, Eq)]
pub struct TenantTable {
    pub tenant: Arc<Tenant>,
    /// Each name in its templates, with the table that it stands for.
    providers: BTreeMap<Arc<str>, Arc<str>>,
}

impl Config {
    pub fn tenants(&self) -> impl Iterator<Item = &TenantTable> {
        self.tenants.values()
    }

    pub fn tenant(&self, name: &str) -> Option<&TenantTable> {
        self.tenants.get(name)
    }

    /// The config as a tenant has it: its tables under its names, and no trace of the others.
    pub(crate) fn of_tenant(&self, tenant: &TenantTable) -> Self {
        let implicit = builtin::IMPLICIT.iter().filter_map(|name| self.providers.get(*name));
        let open = implicit.filter(|table| table.is_open()).map(|table| (table.name.clone(), table.clone()));
        let own = tenant.providers.iter();
        let own = own.filter_map(|(name, table)| Some((name.clone(), self.providers.get(table)?.clone())));
        Self { providers: open.chain(own).collect(), folder: self.folder.clone(), ..Self::empty() }
    }
}

impl Table {
    /// A built-in provider under its own name, with nothing to reach.
    fn is_open(&self) -> bool {
        matches!(&self.source, Source::Builtin(name) if **name == *self.name)
            && self.allow.summary().is_empty()
    }
}

pub(super) fn read_all(
    reader: &mut Reader,
    item: Option<&Item>,
    tables: &[&str],
) -> BTreeMap<Arc<str>, TenantTable> {
    let tables = BTreeSet::from_iter(tables.iter().copied());
    let (mut tenants, mut claims) = (BTreeMap::new(), Vec::new());
    for entry in item.map(|item| reader.entries(item)).unwrap_or_default() {
        let Some((table, offsets)) = read(reader, &entry, &tables) else { continue };
        let patterns = table.tenant.stacks.iter().cloned().zip(offsets);
        claims.extend(patterns.map(|(pattern, offset)| (pattern, offset, entry.key)));
        tenants.insert(table.tenant.name.clone(), table);
    }
    // All that a pattern covers follows it directly.
    claims.sort();
    let mut widest: Option<&(Pattern, usize, &str)> = None;
    for claim @ (pattern, offset, _) in &claims {
        match widest.filter(|(other, ..)| other.overlaps(pattern)) {
            Some((other, place, tenant)) => {
                let line = reader.line(*place);
                let message = format!(
                    "`{pattern}` overlaps `{other}` of tenant `{tenant}`, at line {line}; a stack has one tenant"
                );
                reader.error_at(*offset, message);
            }
            None => widest = Some(claim),
        }
    }
    tenants
}

/// With the offset of each pattern.
fn read(reader: &mut Reader, entry: &Entry, tables: &BTreeSet<&str>) -> Option<(TenantTable, Vec<usize>)> {
    if !is_name(entry.key) {
        let message = format!("a tenant's name is letters, digits, `_` and `-`, unlike `{}`", entry.key);
        reader.error_at(entry.offset, message);
    }
    let record = reader.record(entry.item, &["stacks", "providers", "limits"])?;
    let providers = record.get("providers").map(|item| read_providers(reader, item, tables));
    let quotas = record.get("limits").and_then(|item| read_quotas(reader, item)).unwrap_or_default();
    let written = reader.required(&record, "stacks")?;
    let placed = |reader: &mut Reader, item: &Item| Some((reader.parsed(item, pattern)?, item.span().start));
    let patterns = match written.get_ref().as_array() {
        Some(items) if items.is_empty() => {
            reader.error(written, "expected at least one pattern, such as `acme-*`");
            return None;
        }
        Some(_) => reader.list(Some(written), placed)?,
        None => vec![placed(reader, written)?],
    };
    let (stacks, offsets) = patterns.into_iter().unzip();
    let tenant = Arc::new(Tenant { name: entry.key.into(), stacks, quotas });
    Some((TenantTable { tenant, providers: providers.unwrap_or_default() }, offsets))
}

fn pattern(text: &str) -> Result<Pattern, String> {
    let stem = text.strip_suffix('*').unwrap_or(text);
    match !text.is_empty()
        && stem.len() <= MAX_STACK_NAME
        && stem.is_ascii()
        && (text == "*" || is_name(stem))
    {
        true => Ok(Pattern { stem: stem.into(), is_open: stem != text }),
        false => Err(format!(
            "`{text}` is not a pattern; expected a stack's name, or the start of one and `*`, such as `acme-*`"
        )),
    }
}

fn read_providers(reader: &mut Reader, item: &Item, tables: &BTreeSet<&str>) -> BTreeMap<Arc<str>, Arc<str>> {
    let mut providers = BTreeMap::new();
    for entry in reader.entries(item) {
        let configured = |name: &str| match tables.contains(name) {
            true => Ok(name.into()),
            false => {
                let is_reversed = tables.contains(entry.key) && !builtin::IMPLICIT.contains(&entry.key);
                let hint = match is_reversed && is_name(name) {
                    true => {
                        format!("; the name in its templates comes first, as in `{name} = \"{}\"`", entry.key)
                    }
                    false => suggestion(name, tables.iter().copied()),
                };
                Err(format!("no provider is named `{name}`{hint}"))
            }
        };
        super::check_provider_name(reader, &entry);
        providers.extend(reader.parsed(entry.item, configured).map(|table| (entry.key.into(), table)));
    }
    providers
}

fn read_quotas(reader: &mut Reader, item: &Item) -> Option<Quotas> {
    let record = reader.record(item, &["stacks", "resources", "parallel"])?;
    let mut count = |key: &str, least: u32| {
        let item = record.get(key)?;
        let count = u32::try_from(reader.integer(item)?).ok().filter(|count| *count >= least);
        if count.is_none() {
            reader.error(item, format!("`{key}` is from {least} to {}", u32::MAX));
        }
        count
    };
    Some(Quotas {
        stacks: count("stacks", 0).map(u64::from),
        resources: count("resources", 0).map(u64::from),
        parallel: count("parallel", 1),
    })
}
