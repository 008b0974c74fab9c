//! Finds where one object holds what names another. A state has only values, so this goes by them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
use sinter_model::Value;

use super::Object;
use super::yaml::{Piece, Reference};

/// The attributes that name an object, the most telling first.
pub const NAMING: [&str; 4] = ["id", "arn", "self_link", "name"];
/// What stands under these keys equals another object's name by chance more often than not.
const LABELS: [&str; 8] =
    ["name", "description", "comment", "region", "tags", "tags_all", "labels", "annotations"];
/// From this length, what a provider has made up is not met by chance.
const DISTINCT: usize = 8;
/// A text that names more objects than this names none.
const MAX_OWNERS: usize = 32;

struct Owner {
    reference: Reference,
    /// The other attributes that have the same text.
    synonyms: Vec<Arc<str>>,
    block: usize,
    type_name: String,
    /// It is long, and nobody has chosen it.
    is_distinct: bool,
}

impl Owner {
    /// 0 if its type ends with what the key asks for, as `x_role` does for `role_name`, 1 if it has that elsewhere,
    /// and else 2.
    fn distance(&self, key: &str) -> u8 {
        let mut words = key.rsplit('_').map(singular);
        let wanted = words.find(|word| !NAMING.contains(word));
        match self.type_name.rsplit('_').position(|word| Some(singular(word)) == wanted) {
            Some(0) => 0,
            Some(_) => 1,
            None => 2,
        }
    }
}

pub struct Links {
    owners: HashMap<Arc<str>, Vec<Owner>>,
    /// Finds the distinct texts inside longer ones.
    searcher: Option<AhoCorasick>,
}

/// Whoever may hold a reference.
pub struct Holder<'a> {
    pub key: Option<&'a Arc<str>>,
    pub ranks: &'a [usize],
    /// It can use only blocks of a lower one.
    pub rank: usize,
    /// The blocks that the state says it depends on.
    pub stated: &'a BTreeSet<usize>,
}

impl Links {
    /// `blocks` has the block of each object.
    pub fn new(objects: &[Object], blocks: &[usize]) -> Self {
        let mut owners = HashMap::<_, Vec<_>>::new();
        for (index, Object { instance, existing, .. }) in objects.iter().enumerate() {
            let Value::Map(attributes) = &existing.state.attributes else { continue };
            let mut chosen = HashSet::new();
            each_text(&existing.properties, "", false, &mut |text, _, _| _ = chosen.insert(text.clone()));
            let naming = NAMING.iter().filter_map(|name| attributes.get_key_value(*name));
            let secret = attributes.iter().filter(|(_, value)| matches!(value, Value::Secret(..)));
            let mut seen = HashSet::new();
            for (attribute, value) in naming.chain(secret) {
                // The id of what has none is `none`.
                if let Value::String(text) = value.exposed()
                    && text.len() > 2
                    && &**text != "none"
                    && seen.insert(text)
                {
                    let (resource, key, attribute) =
                        (instance.name.clone(), instance.key.clone(), attribute.clone());
                    let same = NAMING.iter().filter(|name| attributes.get(**name) == Some(value));
                    owners.entry(text.clone()).or_default().push(Owner {
                        reference: Reference { object: index, resource, key, attribute },
                        synonyms: same.map(|name| (*name).into()).collect(),
                        block: blocks[index],
                        type_name: instance.type_name.clone(),
                        is_distinct: text.len() >= DISTINCT && !chosen.contains(text),
                    });
                }
            }
        }
        owners.retain(|_, owners| owners.len() <= MAX_OWNERS);
        let distinct = owners.iter().filter(|(_, owners)| owners.iter().any(|it| it.is_distinct));
        let searcher =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(distinct.map(|it| &**it.0));
        Self { searcher: searcher.ok(), owners }
    }

    /// The blocks whose ids these properties hold beyond doubt, whatever the state says.
    pub fn guess(&self, properties: &Value) -> BTreeSet<usize> {
        let mut blocks = BTreeSet::new();
        each_text(properties, "", false, &mut |text, key, _| {
            let owners = self.owners.get(text).into_iter().flatten();
            blocks.extend(owners.filter(|it| it.is_distinct && takes_id(key)).map(|it| it.block));
        });
        blocks
    }

    /// What gives the whole text, which stands under `keys`.
    pub fn whole(&self, holder: &Holder, text: &str, keys: &[Arc<str>]) -> Option<Reference> {
        let is_label = keys.iter().any(|key| LABELS.contains(&&**key));
        let key = keys.iter().rfind(|key| key.parse::<usize>().is_err()).map_or("", |key| key);
        let owner = self.choose(holder, text, key, |owner| match holder.stated.contains(&owner.block) {
            true => owner.is_distinct || !is_label,
            false => owner.is_distinct && takes_id(key),
        })?;
        // `policy_arn` takes an `arn`, though the `id` is the same.
        let named = owner.synonyms.iter().find(|name| singular(key).ends_with(&***name));
        // A plan knows a new `name`, while it may keep the `id` that a rename will change.
        let named = named.or_else(|| owner.synonyms.iter().find(|it| &***it == "name" && !owner.is_distinct));
        Some(Reference {
            attribute: named.unwrap_or(&owner.reference.attribute).clone(),
            ..owner.reference.clone()
        })
    }

    /// The text with a reference for each id in it, such as a bucket's in a policy.
    pub fn within(&self, holder: &Holder, text: &str) -> Vec<Piece> {
        let (mut pieces, mut copied) = (Vec::new(), 0);
        let is_joined = |it: char| it.is_alphanumeric() || matches!(it, '-' | '_' | '$');
        for found in self.searcher.iter().flat_map(|searcher| searcher.find_iter(text)) {
            let fits = |owner: &Owner| owner.is_distinct && holder.stated.contains(&owner.block);
            if !text[..found.start()].ends_with(is_joined)
                && !text[found.end()..].starts_with(is_joined)
                && let Some(Owner { reference, .. }) = self.choose(holder, &text[found.range()], "", fits)
            {
                pieces.extend([
                    Piece::Literal(text[copied..found.start()].into()),
                    Piece::Reference(reference.clone()),
                ]);
                copied = found.end();
            }
        }
        pieces.push(Piece::Literal(text[copied..].into()));
        pieces.retain(|piece| !matches!(piece, Piece::Literal(text) if text.is_empty()));
        pieces
    }

    /// A role and a database may have one name, and a wrong reference would replace its holder at the next rename.
    /// So between blocks that have chosen the same text, only the key decides.
    fn choose(
        &self,
        holder: &Holder,
        text: &str,
        key: &str,
        fits: impl Fn(&Owner) -> bool,
    ) -> Option<&Owner> {
        let owners =
            self.owners.get(text)?.iter().filter(|it| holder.ranks[it.block] < holder.rank && fits(it));
        let kind = |it: &Owner| (!it.is_distinct).then(|| it.distance(key));
        let merit = |it: &&Owner| (kind(it), holder.ranks[it.block], it.reference.key.as_ref() != holder.key);
        let rivals = |one: &Owner, other: &Owner| one.block != other.block && kind(one) == kind(other);
        let mut owners: Vec<_> = owners.collect();
        owners.sort_by_key(merit);
        match owners[..] {
            [best, next, ..] if merit(&best) == merit(&next) => None,
            [best, ..] if !best.is_distinct && owners.iter().any(|other| rivals(best, other)) => None,
            _ => owners.first().copied(),
        }
    }
}

fn singular(word: &str) -> &str {
    word.trim_end_matches('s')
}

fn takes_id(key: &str) -> bool {
    matches!(key.rsplit('_').next(), Some("id" | "ids" | "arn" | "arns"))
}

/// Visits each string, with the nearest key above it and whether it is secret.
pub fn each_text(value: &Value, key: &str, is_secret: bool, visit: &mut impl FnMut(&Arc<str>, &str, bool)) {
    match value {
        Value::String(text) => visit(text, key, is_secret),
        Value::Secret(inner, _) => each_text(inner, key, true, visit),
        Value::List(items) => items.iter().for_each(|item| each_text(item, key, is_secret, visit)),
        Value::Map(entries) => {
            entries.iter().for_each(|(key, entry)| each_text(entry, key, is_secret, visit))
        }
        _ => {}
    }
}
