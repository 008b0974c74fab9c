//! What a provider is told that an object would become: its configuration, with the computed values that it has.

use std::collections::BTreeMap;

use crate::schema::{Field, Form, Type};
use crate::value::Data;

pub fn propose(of: &Type, prior: &Data, config: &Data) -> Data {
    match (of, config) {
        (Type::Object(fields), Data::Map(_)) => {
            let proposed = |name, field| propose_field(field, prior.get(name), config.get(name));
            Data::Map(fields.iter().map(|(name, field)| (name.clone(), proposed(name, field))).collect())
        }
        (Type::Map(item), Data::Map(entries)) => Data::Map(
            entries.iter().map(|(key, it)| (key.clone(), propose(item, prior.get(key), it))).collect(),
        ),
        (Type::List(item), Data::List(items)) => {
            let priors = prior.items().iter().chain(std::iter::repeat(&Data::Null));
            Data::List(items.iter().zip(priors).map(|(it, prior)| propose(item, prior, it)).collect())
        }
        // An item of a set has no key, so it takes the first one left that could have come from it.
        (Type::Set(item), Data::List(items)) => {
            let mut left: Vec<_> = prior.items().iter().collect();
            let proposed =
                items.iter().map(|it| match left.iter().position(|prior| stems_from(item, prior, it)) {
                    Some(index) => propose(item, left.remove(index), it),
                    None => it.clone(),
                });
            Data::set(proposed.collect())
        }
        _ => config.clone(),
    }
}

fn propose_field(field: &Field, prior: &Data, config: &Data) -> Data {
    match (field.form, config) {
        (Form::Nested, Data::Null) if field.optional && was_written(&field.of, prior) => Data::Null,
        (_, Data::Null) if field.computed => prior.clone(),
        (Form::Plain, _) => config.clone(),
        _ => propose(&field.of, prior, config),
    }
}

/// Whether it holds something that the provider cannot have computed.
fn was_written(of: &Type, data: &Data) -> bool {
    match (of, data) {
        (Type::Object(fields), _) => fields.iter().any(|(name, field)| {
            *data.get(name) != Data::Null
                && (!field.computed || (field.form == Form::Nested && was_written(&field.of, data.get(name))))
        }),
        (Type::Map(item), Data::Map(entries)) => entries.values().any(|entry| was_written(item, entry)),
        _ => data.items().iter().any(|item| was_written(of.part("0"), item)),
    }
}

/// Whether `prior` is `config` with computed values filled in. Sets inside it must be equal.
fn stems_from(of: &Type, prior: &Data, config: &Data) -> bool {
    match (of, prior) {
        _ if prior == config => true,
        (Type::Set(_), _) => false,
        (Type::Object(fields), Data::Map(_)) => {
            *config != Data::Null
                && fields.iter().all(|(name, field)| {
                    let (prior, config) = (prior.get(name), config.get(name));
                    match (field.form, &field.of) {
                        (Form::Plain, Type::Set(_)) => prior == config,
                        (Form::Plain, _) => prior == config || (field.computed && *config == Data::Null),
                        _ => stems_from(&field.of, prior, config),
                    }
                })
        }
        (Type::Map(item), Data::Map(entries)) => {
            entries.iter().all(|(key, entry)| stems_from(item, entry, config.get(key)))
        }
        _ => {
            let mut items = prior.items().iter().enumerate();
            items.all(|(index, item)| stems_from(of.part("0"), item, config.get(&index.to_string())))
        }
    }
}

/// Puts back the part of `prior` that an entry of `ignore_changes` names. Its keys may spell a block either way.
pub fn ignore(of: &Type, data: &mut Data, prior: &Data, keys: &[String]) {
    let Some((key, deeper)) = keys.split_first() else { return data.clone_from(prior) };
    if matches!((of, &*data), (Type::Map(_), Data::Null))
        && *prior.at(keys) != Data::Null
        && deeper.is_empty()
    {
        *data = Data::Map(BTreeMap::new());
    }
    match (of, data) {
        (Type::Map(_), Data::Map(entries)) if deeper.is_empty() => {
            match prior.get(key) {
                Data::Null => entries.remove(key.as_str()),
                kept => entries.insert(key.as_str().into(), kept.clone()),
            };
        }
        (Type::Object(_), data) if key == "0" && !deeper.is_empty() => ignore(of, data, prior, deeper),
        (Type::Object(_) | Type::Map(_), Data::Map(entries)) if *prior != Data::Null => {
            if let Some(entry) = entries.get_mut(key.as_str()) {
                ignore(of.part(key), entry, prior.get(key), deeper);
            }
        }
        (Type::List(item) | Type::Set(item), Data::List(items)) => {
            let (index, deeper) = key.parse().map_or((0, keys), |index| (index, deeper));
            let has_places = matches!(of, Type::List(_)) || (items.len() == 1 && prior.items().len() == 1);
            if let Some((data, prior)) =
                items.get_mut(index).zip(prior.items().get(index)).filter(|_| has_places)
            {
                ignore(item, data, prior, deeper);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::schema::Fields;

    /// Disks, each with a size, tags, and an id that the provider chooses.
    fn of(nest: fn(Box<Type>) -> Type) -> Type {
        let field = |of| Field { of, optional: true, ..Field::default() };
        let disk = Type::Object(Fields::from([
            ("size".into(), field(Type::Number)),
            ("tags".into(), field(Type::Map(Type::String.into()))),
            ("id".into(), Field { computed: true, ..field(Type::String) }),
        ]));
        let form = Form::Block { least: 0, most: usize::MAX };
        Type::Object(Fields::from([("disk".into(), Field { form, ..field(nest(disk.into())) })]))
    }

    fn disks(of: &Type, disks: Json) -> Data {
        Data::from_json(json!({"disk": disks}).to_string().as_bytes(), of).unwrap()
    }

    #[test]
    fn a_list_keeps_computed_values_by_place_and_a_set_by_likeness() {
        let (list, set) = (of(Type::List), of(Type::Set));
        let proposed = |of| {
            let prior = disks(of, json!([{"size": 1, "id": "a"}, {"size": 2, "id": "b"}]));
            propose(of, &prior, &disks(of, json!([{"size": 2}, {"size": 3}])))
        };
        assert_eq!(proposed(&list), disks(&list, json!([{"size": 2, "id": "a"}, {"size": 3, "id": "b"}])));
        assert_eq!(proposed(&set), disks(&set, json!([{"size": 2, "id": "b"}, {"size": 3}])));
    }

    #[test]
    fn what_is_ignored_is_taken_from_the_object() {
        let of = of(Type::List);
        let prior = disks(&of, json!([{"size": 5, "tags": {"theirs": "x", "ours": "old"}}]));
        let ignoring = |path: &str| {
            let mut config = disks(&of, json!([{"size": 1}]));
            ignore(&of, &mut config, &prior, &path.split('/').map(String::from).collect::<Vec<_>>());
            config
        };
        assert_eq!(ignoring("disk"), prior);
        assert_eq!(ignoring("disk/size"), disks(&of, json!([{"size": 5}])));
        assert_eq!(ignoring("disk/0/tags/theirs"), disks(&of, json!([{"size": 1, "tags": {"theirs": "x"}}])));
        assert_eq!(ignoring("disk/7/size"), disks(&of, json!([{"size": 1}])));
    }
}
