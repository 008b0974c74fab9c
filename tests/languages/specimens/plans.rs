//! Each specimen has one type twice. The host plans `Implied` from its schemas, and the SDK plans `Planned`.

use serde_json::{Value, json};
use sinter_harness::Project;

pub fn agree_with_the_hosts(project: &Project) {
    let write = |properties: &Value| {
        let attributes = |name| ["name", "serial", "tagged"].map(|it| json!({"get_attr": [name, it]}));
        let mut template = json!({
            "resources": {
                "implied": {"type": "specimen::Implied", "properties": properties},
                "planned": {"type": "specimen::Planned", "properties": properties},
            },
            "outputs": {"implied": {"value": attributes("implied")}, "planned": {"value": attributes("planned")}},
        });
        if properties.to_string().contains("${later") {
            template["resources"]["later"] = json!({"type": "random::Id"});
        }
        project.write("shapes.json", template.to_string());
    };
    let preview = |properties: &Value| {
        write(properties);
        project.json("preview shapes -t shapes.json")
    };
    let agree = |properties: Value, change: &str| {
        let preview = preview(&properties);
        let changes = [&preview["changes"]["implied"], &preview["changes"]["planned"]];
        assert_eq!(changes, [change, change], "for {properties}");
        assert_eq!(preview["outputs"]["implied"][0], properties["name"], "{preview}");
        assert_eq!(preview["outputs"]["implied"], preview["outputs"]["planned"], "for {properties}");
    };
    let first = json!({"name": "a", "tags": ["x", "y"], "spec": {"zones": ["1", "2"], "size": 2}});
    let with = |pointer: &str, value: Value| {
        let mut properties = first.clone();
        *properties.pointer_mut(pointer).expect("a property") = value;
        properties
    };

    agree(first.clone(), "created");
    project.up("shapes", "shapes.json");
    agree(first.clone(), "kept");
    agree(with("/tags", json!(["y", "x"])), "kept");
    agree(with("/spec", json!({"size": 2, "zones": ["2", "1"]})), "kept");
    agree(with("/tags", json!(["x"])), "updated");
    agree(with("/tags/0", json!("${later.id}")), "updated");
    agree(with("/spec/size", json!(20)), "updated");
    agree(with("/name", json!("b")), "replaced");
    agree(with("/spec/zones/0", json!("${later.id}")), "replaced");
    agree(json!({"name": "a"}), "replaced");
    assert_eq!(preview(&with("/name", json!("overruled")))["outputs"]["planned"][1], "foreseen");

    // An object that appears around a marked place leaves that place as absent as it was.
    write(&json!({"name": "a"}));
    project.up("shapes", "shapes.json");
    agree(json!({"name": "a", "spec": {"size": 1}}), "updated");
    project.delete("shapes");
}
