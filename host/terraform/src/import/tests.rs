use serde_json::{Value as Json, json};
use sinter_model::provider::Opaque;

use super::*;

/// A block of the type `x_thing`, whose instances are pairs of a key and attributes.
fn block(name: &str, uses: &[&str], instances: impl IntoIterator<Item = (Json, Json)>) -> Json {
    let uses: Vec<_> = uses.iter().map(|name| format!("x_thing.{name}")).collect();
    let instance =
        |(key, attributes)| json!({"index_key": key, "attributes": attributes, "dependencies": uses});
    let instances: Vec<_> = instances.into_iter().map(instance).collect();
    json!({"mode": "managed", "type": "x_thing", "name": name, "instances": instances})
}

fn single(name: &str, uses: &[&str], attributes: Json) -> Json {
    block(name, uses, [(Json::Null, attributes)])
}

/// As if a provider had found every attribute but `id` to be a property, and `secret` to be one.
fn compose(blocks: &[Json]) -> Survey {
    let file = state::parse(&json!({"version": 4, "resources": blocks}).to_string()).unwrap();
    let object = |instance: Instance| {
        let json: Json = serde_json::from_slice(&instance.stored.as_ref().unwrap().attributes).unwrap();
        let fields = json.as_object().unwrap().iter().map(|(key, value)| {
            (key.as_str(), if key == "secret" { Value::from(value).into_secret() } else { value.into() })
        });
        let (attributes, properties) =
            (Value::map(fields.clone()), Value::map(fields.filter(|it| it.0 != "id")));
        let id = json["id"].as_str().unwrap_or_default().into();
        let state = State { id, reference: None, secret_id: false, attributes, private: Opaque::default() };
        let resource_type = ResourceType { provider: "x".into(), name: "thing".into() };
        Object { instance, resource_type, existing: Existing { properties, state, unfinished: None } }
    };
    let mut objects: Vec<_> = file.instances.into_iter().map(object).collect();
    let secrets = secrecy::spread(&mut objects, &file.outputs);
    template::compose(objects, &file.outputs, &secrets)
}

fn resources(survey: &Survey) -> Json {
    sinter_template::parse_data("stack.yaml", &survey.template).unwrap().revealed()["resources"].clone()
}

#[test]
fn any_text_is_read_back_as_it_was() {
    let parts = [
        "", "a", "1", " ", "\n", ": ", " #", "'", "\"", "\\", "\t", "\r", "- ", "/", "é", "\u{85}", "~",
        "no", "{",
    ];
    let pairs = parts.iter().flat_map(|one| parts.map(|other| format!("{one}{other}")));
    let texts: Vec<_> = pairs.flat_map(|pair| parts.map(|last| format!("{pair}{last}"))).collect();
    let keyed: serde_json::Map<_, _> =
        texts.iter().map(|text| (text.clone(), json!([[text], {"a": text}]))).collect();
    let properties = json!({"keyed": keyed, "others": [1.5, true, null, [], {}, "1e3", "0o7", "<<", ".inf"]});
    assert!(
        resources(&compose(&[single("a", &[], properties.clone())]))["thing_a"]["properties"] == properties
    );
}

#[test]
fn data_is_never_taken_for_an_expression_or_a_function() {
    let survey = compose(&[single("a", &[], json!({"filter": {"${key}": "${aws:username}"}}))]);
    assert_eq!(
        resources(&survey)["thing_a"]["properties"],
        json!({"${\"filter\"}": {"$${key}": "$${aws:username}"}})
    );
}

#[test]
fn objects_that_hold_each_others_ids_refer_only_the_way_that_the_state_says() {
    let survey = compose(&[
        single("a", &["b"], json!({"id": "thing-aaaa", "peer_id": "thing-bbbb"})),
        single("b", &[], json!({"id": "thing-bbbb", "peer_id": "thing-aaaa"})),
        single("c", &[], json!({"id": "thing-cccc", "peer_ids": ["thing-aaaa"], "note": "thing-bbbb"})),
    ]);
    let written = resources(&survey);
    assert_eq!(written["thing_a"]["properties"], json!({"peer_id": "${thing_b.id}"}));
    assert_eq!(written["thing_b"]["properties"], json!({"peer_id": "thing-aaaa"}));
    assert_eq!(
        written["thing_c"]["properties"],
        json!({"note": "thing-bbbb", "peer_ids": ["${thing_a.id}"]})
    );
    assert_eq!(survey.adoptees.iter().map(|it| &it.uses[..]).collect::<Vec<_>>(), [&[1][..], &[], &[0]]);
}

#[test]
fn of_objects_with_one_name_only_the_one_that_the_key_asks_for_is_referred_to() {
    let named = |type_name: &str| {
        let mut block = single("a", &[], json!({"id": "shop", "name": "shop"}));
        block["type"] = type_name.into();
        block
    };
    let mut user =
        single("a", &[], json!({"id": "a", "database": "shop", "roles": ["shop"], "owner": "shop"}));
    user["instances"][0]["dependencies"] = json!(["x_role.a", "x_database.a"]);
    assert_eq!(
        resources(&compose(&[named("x_role"), named("x_database"), user]))["thing_a"]["properties"],
        json!({"database": "${database_a.name}", "roles": ["${role_a.name}"], "owner": "shop"})
    );
}

#[test]
fn a_cycle_in_a_damaged_state_is_cut_and_what_follows_from_others_is_not_written() {
    let written = resources(&compose(&[
        single("a", &["b"], json!({"id": "a"})),
        single("b", &["a"], json!({"id": "b"})),
        single("c", &["a", "b", "gone"], json!({"id": "c"})),
    ]));
    let depends_on = ["thing_a", "thing_b", "thing_c"].map(|name| written[name]["depends_on"].clone());
    assert_eq!(depends_on, [Json::Null, json!(["thing_a"]), json!(["thing_b"])]);
}

#[test]
fn members_list_only_how_they_differ_and_wait_only_for_what_they_use() {
    let nets = (0..2).map(|index| (json!(index), json!({"id": format!("thing-000{index}"), "size": 8})));
    let survey = compose(&[
        block("net", &[], nets),
        block(
            "vm",
            &["net"],
            [
                (
                    json!("a/b"),
                    json!({"id": "a", "net_id": "thing-0001", "tags": {"os": "x", "size": "s"}, "spot": true}),
                ),
                (json!("a_b"), json!({"id": "b", "net_id": "thing-0000", "tags": {"os": "x", "size": "m"}})),
            ],
        ),
    ]);
    let written = resources(&survey);
    assert_eq!(
        written["thing_net"],
        json!({"type": "x::thing", "for_each": ["0", "1"], "properties": {"size": 8}})
    );
    let members = json!({"a_b": {"net_id": "1", "spot": true, "size": "s"}, "a_b_2": {"net_id": "0", "spot": null, "size": "m"}});
    assert_eq!(written["thing_vm"]["for_each"], members);
    assert_eq!(written["thing_vm"]["properties"]["net_id"], "${thing_net[each.value.net_id].id}");
    assert_eq!((&*survey.adoptees[2].name, &survey.adoptees[2].uses[..]), ("thing_vm/a_b", &[1][..]));
}

#[test]
fn a_secret_is_written_nowhere_even_where_nothing_marks_it() {
    let survey = compose(&[
        single("db", &[], json!({"id": "a", "secret": "correct-horse"})),
        single("app", &[], json!({"id": "b", "env": {"URL": "db://me:correct-horse@db", "MODE": "fast"}})),
        single("copy", &["db"], json!({"id": "c", "secret": {"password": "correct-horse"}})),
    ]);
    assert!(!survey.template.contains("horse"), "{}", survey.template);
    let written = resources(&survey);
    assert_eq!(
        written["thing_app"]["properties"]["env"],
        json!({"URL": "${params.thing_app_env_URL}", "MODE": "fast"})
    );
    assert_eq!(written["thing_app"]["ignore_changes"], json!(["env.URL"]));
    assert_eq!(written["thing_copy"]["properties"], json!({"secret": {"password": "${thing_db.secret}"}}));
}

#[test]
fn keys_of_modules_and_providers_may_hold_anything() {
    let mut nested = block("a", &[], [(json!(0), json!({}))]);
    nested["module"] = json!(r#"module.outer["x.y]\"z"].module.inner[1]"#);
    nested["provider"] = json!(r#"provider["example.com/acme/x"].by_region["eu-1"]"#);
    let file = state::parse(&json!({"version": 4, "resources": [nested]}).to_string()).unwrap();
    let only = &file.instances[0];
    assert_eq!(only.block, "module.outer.module.inner.x_thing.a");
    assert_eq!(
        (only.path(), only.provider.table()),
        ("outer_inner_thing_a/x.y__z.1.0".into(), "x_by_region_eu-1".into())
    );
}
