//! `import --from-terraform`, on states that OpenTofu has made.

use serde_json::{Value, json};
use sinter_harness::{Project, Running, project};

use crate::setup::{self, Moto, elements};

const IMPORT: &str = "import app --from-terraform terraform.tfstate --yes --write";

fn apply(project: &Project) -> Value {
    let init = format!("init -plugin-dir={}", setup::plugins().unwrap().display());
    for line in [&init, "apply -auto-approve -no-color"] {
        Running::start(setup::tofu(project).unwrap().args(line.split(' '))).wait().succeeds();
    }
    serde_json::from_str(&project.read("terraform.tfstate")).unwrap()
}

fn resource<'a>(state: &'a mut Value, name: &str) -> &'a mut Value {
    state["resources"].as_array_mut().unwrap().iter_mut().find(|it| it["name"] == name).unwrap()
}

#[test]
fn a_stack_that_opentofu_made_on_moto_moves_in_unchanged_and_is_deleted_in_order() {
    let Some((moto, random)) = Moto::start().zip(setup::table("random")) else { return };
    let Some(aws) = moto.table() else { return };
    let project = moto.project(project!());
    project.copy("tests/terraform/moving_in", ".").write("sinter.toml", aws + &random);
    project.write("provider.tf.json", json!({"provider": {"aws": moto.provider_config()}}).to_string());
    let mut state = apply(&project);

    let imported =
        project.run(&format!("{IMPORT} stack.yaml")).succeeds().says("nothing to do, 19 unchanged");
    let template = project.read("stack.yaml");
    println!("{template}");
    for line in [
        "vpc_id: ${vpc_main.id}",
        "subnet_id: ${subnet_private[each.key].id}",
        "value: ${password_db.result}",
        "\"${site_s3_bucket_files[each.key].arn}/*\"",
        "depends_on:\n      - vpc_main",
        "replace: create_first",
        "outputs:\n  vpc:\n    value: ${vpc_main.id}",
    ] {
        assert!(template.contains(line), "{line}");
    }
    for computed in ["vpc-", "subnet-", "arn:aws", "owner_id", "tags_all", "region:", "grant:", " route:"] {
        assert!(!template.contains(computed), "{computed}");
    }
    let password = resource(&mut state, "db")["instances"][0]["attributes"]["result"].take();
    let shown = [imported.stdout, imported.stderr, template, project.json("show app").to_string()].concat();
    for secret in [password.as_str().unwrap(), "t0ken-that", "a-key-that"] {
        assert!(!shown.contains(secret), "{secret}");
    }

    // Moto refuses to delete a VPC that has subnets.
    let vpc = state["outputs"]["vpc"]["value"].as_str().unwrap().to_owned();
    let exists =
        || elements(&moto.query("ec2", "Action=DescribeVpcs&Version=2016-11-15"), "vpcId").contains(&vpc);
    assert!(exists());
    project.delete("app");
    assert!(!exists());
    let events = project.events("app");
    let ended = events.iter().filter(|it| it["operation"] == "delete" && it["status"] == "complete");
    let ended: Vec<_> = ended.filter_map(|it| it["resource"].as_str()).collect();
    let place = |name| ended.iter().position(|it| *it == name).unwrap();
    assert!(
        place("iam_user_deploy/release") < place("vpc_main") && place("subnet_private/1") < place("vpc_main")
    );
}

#[test]
fn what_cannot_be_adopted_is_listed_and_a_second_import_adds_it() {
    let Some(random) = setup::table("random") else { return };
    let project = project!();
    let module = json!({
        "terraform": {"required_providers": {"random": {"source": "registry.terraform.io/hashicorp/random"}}},
        "provider": {"random": {"alias": "other"}},
        "resource": {
            "random_password": {"many": {"count": 3, "length": 12}},
            "random_pet": {"plain": {}, "aliased": {"provider": "random.other"}, "spoilt": {}},
            "terraform_data": {"marker": {}},
        },
    });
    project.write("main.tf.json", module.to_string()).write("sinter.toml", &random);
    let mut state = apply(&project);
    resource(&mut state, "spoilt")["instances"][0]["status"] = "tainted".into();
    let mut deposed = resource(&mut state, "plain")["instances"][0].clone();
    deposed["deposed"] = "00000001".into();
    resource(&mut state, "plain")["instances"].as_array_mut().unwrap().push(deposed);
    let units = format!("\u{feff}{state:#}").replace('\n', "\r\n");
    project.write("terraform.tfstate", units.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());

    let first = project.run(&format!("{IMPORT} first.yaml --json")).exits(1).says("it is tainted").json();
    let why = |address: &str| first["left_out"][address].as_str().unwrap();
    assert!(why("random_pet.aliased").contains("no [providers.random_other]"));
    assert!(why("terraform_data.marker").contains("built into Terraform"));
    assert!(why("random_pet.plain (deposed 00000001)").contains("not deleted yet"));
    assert_eq!(
        (first["left_out"].as_object().unwrap().len(), &first["pending"]),
        (3, &json!(["pet_spoilt"]))
    );
    project.run(&format!("{IMPORT} first.yaml")).exits(2).says("it exists");

    project.write("sinter.toml", random.replace("providers.random", "providers.random_other") + &random);
    let server = project.serve("");
    let client = server.client_project();
    client.write("terraform.tfstate", state.to_string());
    client.run(&format!("{IMPORT} stack.yaml")).exits(1).never_says("random_pet.aliased");
    let report = client.up("app", "stack.yaml");
    assert_eq!(
        report["changes"],
        json!({"pet_aliased": "kept", "pet_plain": "kept", "pet_spoilt": "replaced"})
    );
    assert_eq!(report["nested_changes"].as_object().unwrap().values().collect::<Vec<_>>(), ["kept"; 3]);

    client.run(&format!("{IMPORT} third.yaml")).exits(2).says("import into a new stack");
    assert!(!client.exists("third.yaml"));
}

#[test]
fn a_file_that_is_no_state_is_refused_and_never_quoted() {
    let project = project!();
    for (text, why) in [
        (r#"{"version": 3, "modules": []}"#, "it has version 3"),
        (r#"{"format_version": "1.0"}"#, "terraform state pull"),
        (r#"{"encrypted_data": "hunter2"}"#, "it is encrypted"),
        (r#"{"version": 4, "resources": "hunter2"}"#, "not a state of Terraform's, at line 1, column 37"),
        (r#"{"version": 4, "resources": [{"name": "hunter2"#, "cut short"),
        (r#"{"version": 4, "resources": []}"#, "nothing that can be adopted"),
    ] {
        project.write("terraform.tfstate", text);
        project.run(&format!("{IMPORT} stack.yaml")).exits(2).says(why).never_says("hunter2");
        assert!(!project.exists("stack.yaml"));
    }
    assert_eq!(project.json("list"), json!([]));
}
