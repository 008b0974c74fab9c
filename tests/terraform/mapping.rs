//! What a template's author sees of Terraform's types, with the providers that need no server.

use serde_json::{Value, json};
use sinter_harness::{Project, project, skip};

use crate::setup::{plugins, table};

fn project() -> Option<Project> {
    let project = project!();
    project.write("sinter.toml", table("random")? + &table("tls")?);
    Some(project)
}

fn up(project: &Project, template: &str) -> Value {
    project.write("stack.yaml", template).up("s", "stack.yaml")
}

fn preview(project: &Project, template: &str) -> Value {
    project.write("stack.yaml", template).json("preview s -t stack.yaml")
}

#[test]
fn faults_of_the_schema_and_of_the_provider_point_at_their_lines() {
    let Some(project) = project() else { return };
    project.write(
        "stack.yaml",
        "resources:
  typo:
    type: random::pet
    properties:
      lenght: 2
  prefixed: {type: random::random_pet}
  refused:
    type: tls::private_key
    properties:
      rsa_bits: 2048
      algorithm: ROT13
  computed:
    type: random::uuid
    properties: {result: x}
",
    );
    let refused = project.run("validate -t stack.yaml").exits(2);
    let refused =
        refused.says("stack.yaml:5:7").says("did you mean `length`?").says("did you mean `random::pet`?");
    refused.says("stack.yaml:11:18").says("ROT13").says("stack.yaml:14:18").says("is set by the provider");
}

#[test]
fn a_replacement_deletes_first_unless_the_template_says_otherwise() {
    let Some(project) = project() else { return };
    let pets = |length| {
        format!(
            "resources:
  plain: {{type: random::pet, properties: {{length: {length}}}}}
  careful: {{type: random::pet, replace: create_first, properties: {{length: {length}}}}}"
        )
    };
    up(&project, &pets(3));
    let planned = preview(&project, &pets(4));
    for (name, delete_first) in [("plain", true), ("careful", false)] {
        let resource = planned["resources"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        assert_eq!(resource["delete_first"] == true, delete_first);
        assert_eq!(resource["properties"][0]["forces_replacement"], true);
    }
    assert_eq!(up(&project, &pets(4))["changes"], json!({"plain": "replaced", "careful": "replaced"}));
}

#[test]
fn what_is_ignored_outlasts_a_replacement_that_deletes_first() {
    let Some(project) = project() else { return };
    let pet = |length, prefix| {
        format!(
            "resources:
  pet: {{type: random::pet, ignore_changes: [prefix], properties: {{length: {length}, prefix: {prefix}}}}}
outputs:
  prefix: {{value: '${{pet.prefix}}'}}"
        )
    };
    up(&project, &pet(2, "first"));
    let report = up(&project, &pet(3, "second"));
    assert_eq!([&report["changes"]["pet"], &report["outputs"]["prefix"]], ["replaced", "first"]);
    project.delete("s");
    assert_eq!(up(&project, &pet(3, "second"))["outputs"]["prefix"], "second");
}

#[test]
fn sensitive_values_stay_secret_through_references_and_look_ups() {
    let Some(project) = project() else { return };
    let template = "
resources:
  key: {type: tls::private_key, properties: {algorithm: ED25519}}
  password: {type: random::password, properties: {length: 20}}
  pet: {type: random::pet, properties: {prefix: '${password.result}'}}
data:
  public: {type: tls::public_key, properties: {private_key_pem: '${key.private_key_pem}'}}
outputs:
  private: {value: '${key.private_key_pem}'}
  pet: {value: '${pet.id}'}
  agrees: {value: '${data.public.public_key_openssh == key.public_key_openssh}'}
  length: {value: '${password.length}'}";
    let outputs = json!({"private": "(secret)", "pet": "(secret)", "agrees": true, "length": 20});
    assert_eq!(up(&project, template)["outputs"], outputs);
    project.run("events s").succeeds().never_says("PRIVATE KEY");
}

#[test]
fn objects_are_imported_and_those_that_only_share_an_id_are_told_apart() {
    let Some(project) = project() else { return };
    let template = "
resources:
  one: {type: random::password, properties: {length: 12}}
  two: {type: random::password, properties: {length: 12}}
  again: {type: random::integer, properties: {min: 1, max: 9}}
  number: {type: random::integer, properties: {min: 1, max: 9}}
outputs:
  number: {value: '${number.result}'}";
    project.write("stack.yaml", template);
    let import = |line: &str| project.run(&format!("import s {line} -t stack.yaml --yes"));
    // The id of every password is `none`.
    for line in ["one first-secret", "two other-secret", "number 7,1,9"] {
        import(line).succeeds();
    }
    import("again 7,1,9").exits(2).says("that object is already number");
    let report = up(&project, template);
    assert_eq!(
        report["changes"],
        json!({"one": "kept", "two": "kept", "again": "created", "number": "kept"})
    );
    assert_eq!(report["outputs"]["number"], 7);
    project.delete("s");
}

#[test]
fn inspect_and_schema_describe_the_types() {
    let Some(project) = project() else { return };
    let page = project.run("provider inspect tls::cert_request").succeeds();
    page.says("subject.common_name").says("required, secret").never_says("tls::private_key");
    project.run("provider inspect tls::privat_key").exits(2).says("did you mean `tls::private_key`?");
    project.run("provider list").succeeds().says("random::pet").says("tls::public_key");

    let schema = jsonschema::draft7::new(&project.run("schema").succeeds().json()).unwrap();
    let fits = |subject: Value| {
        let properties = json!({"private_key_pem": "${key.private_key_pem}", "subject": subject});
        schema.is_valid(&json!({"resources": {"r": {"type": "tls::cert_request", "properties": properties}}}))
    };
    assert!(fits(json!({"common_name": "a"})) && fits(json!([{"common_name": "a"}])));
    assert!(!fits(json!({"common_nam": "a"})) && !fits(json!([{"common_nam": "a"}])));
}

#[test]
fn settings_that_do_not_fit_point_at_the_config() {
    let (project, Some(tls)) = (project!(), table("tls")) else { return };
    project.write("sinter.toml", tls + "config.proxy.uri = \"http://127.0.0.1:1\"\n");
    project
        .write("stack.yaml", "resources: {key: {type: tls::private_key, properties: {algorithm: ED25519}}}");
    project.run("validate -t stack.yaml").exits(2).says("sinter.toml:3").says("did you mean `url`?");
}

#[test]
fn a_newer_release_upgrades_states_and_the_older_one_then_refuses_them() {
    let (project, Some(newer), Some(plugins)) = (project!(), table("random"), plugins()) else { return };
    let folder = plugins.with_file_name("earlier/plugins/registry.terraform.io/hashicorp/random/3.1.0");
    let only_entry = |folder: std::path::PathBuf| Some(folder.read_dir().ok()?.next()?.ok()?.path());
    let Some(binary) = only_entry(folder).and_then(only_entry) else {
        return skip("release 3.1.0 of Terraform's provider `random` is not installed");
    };
    let older = format!("[providers.random]\nsource = \"terraform:{}\"\n", binary.display());
    // The schema of a string has a new version, and that of a pet has not.
    let template = "
resources:
  text: {type: random::string, properties: {length: 12}}
  pet: {type: random::pet}
outputs:
  both: {value: '${text.result} ${pet.id}'}
";
    let before = up(project.write("sinter.toml", &older), template);
    let after =
        up(project.write("sinter.toml", newer), &format!("{template}  new: {{value: '${{text.numeric}}'}}"));
    assert_eq!(after["changes"], json!({"text": "kept", "pet": "kept"}));
    assert_eq!(after["outputs"], json!({"both": before["outputs"]["both"], "new": true}));
    project.write("sinter.toml", older).write("stack.yaml", template);
    project.run("preview s -t stack.yaml").exits(2).says("use a newer build");
}

#[test]
fn validation_needs_no_credentials() {
    let (project, Some(tls)) = (project!(), table("tls")) else { return };
    let grant =
        r#"allow.http = [{ origin = "http://127.0.0.1:1", headers.Authorization.env = "NOT_SET_ANYWHERE" }]"#;
    project.write("sinter.toml", tls + grant);
    let validate = |algorithm| {
        let template =
            format!("resources: {{key: {{type: tls::private_key, properties: {{algorithm: {algorithm}}}}}}}");
        project.write("stack.yaml", template).run("validate -t stack.yaml")
    };
    validate("ROT13").exits(2).says("ROT13");
    validate("RSA").succeeds();
    project.run("up s -t stack.yaml --yes").exits(1).says("NOT_SET_ANYWHERE").never_says("undecided");
}
