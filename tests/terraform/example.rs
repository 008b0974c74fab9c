//! examples/aws does what its description says.

use serde_json::json;
use sinter_harness::project;

use crate::setup::{self, Moto};

#[test]
fn the_aws_example_makes_a_subnet_for_each_zone_and_deletes_them() {
    let Some((moto, _)) = Moto::start().zip(setup::binary("aws")) else { return };
    let project = moto.project(project!()).env("SINTER_TERRAFORM_MIRROR", setup::plugins().unwrap());
    let config = project
        .copy("examples/aws", ".")
        .read("sinter.toml")
        .replace("http://127.0.0.1:5000", &moto.origin());
    let config = config
        .replace("\"moto\"", &format!("{:?}", moto.key_id))
        .replace("moto-takes-any-key", &moto.secret_key);
    project.write("sinter.toml", config);

    let subnets = json!({"eu-west-1a": "10.0.0.0/24", "eu-west-1b": "10.0.1.0/24"});
    assert_eq!(project.up("net", "stack.yaml")["outputs"]["subnets"], subnets);
    assert_eq!(project.delete("net")["changes"]["vpc"], "deleted");
}
