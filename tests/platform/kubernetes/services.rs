//! examples/services.

use serde_json::json;

use super::cluster;

#[test]
fn each_entry_of_the_map_is_one_deployment() {
    let Some(cluster) = &cluster() else { return };
    cluster.write("services.yaml", include_str!("../../../examples/services/stack.yaml"));
    let found = || cluster.kubectl("get deployments -o jsonpath={..image}/{.items[*].spec.replicas}");
    cluster.json("up s -t services.yaml");
    assert_eq!(found(), "redis:7 nginx:1.27/1 2");

    cluster.write("one.json", r#"{"cache": {"image": "redis:7"}}"#);
    let changes = cluster.json("up s -t services.yaml -p services=@one.json")["nested_changes"].take();
    assert_eq!(changes, json!({"deployment/cache": "kept", "deployment/web": "deleted"}));
    assert_eq!(found(), "redis:7/1");
}
