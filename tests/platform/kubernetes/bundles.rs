//! Many objects from one text.

use serde_json::{Value, json};
use sinter_harness::Finished;

use super::{uid, widgets};
use crate::outcome::{Scenario, changes};
use crate::servers::Servers;

pub const ALL: &[fn(&Servers)] = &[
    a_product_is_installed_upgraded_and_removed,
    the_text_is_read_as_kubectl_reads_it,
    an_object_keeps_its_resource_when_a_namesake_comes,
    another_namespace_moves_only_what_has_one,
    a_text_that_cannot_be_meant_is_rejected,
];

const TEMPLATE: &str = "
resources:
  b:
    type: k8s::Bundle
    properties: {yaml: {get_file: bundle.yaml}, namespace: shop}
";

const NAMESPACE: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";

fn run(cluster: &Servers, command: &str, documents: &[&str]) -> Finished {
    cluster.write("bundle.yaml", documents.join("\n---\n")).write("stack.yaml", TEMPLATE);
    cluster.run(&format!("{command} s -t stack.yaml --yes"))
}

#[track_caller]
fn up(cluster: &Servers, documents: &[&str]) -> Vec<String> {
    changes(&run(cluster, "--json up", documents).succeeds().json())
}

fn map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}")
}

fn a_product_is_installed_upgraded_and_removed(cluster: &Servers) {
    let job = |image: &str| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": image}]});
        let spec = json!({"ttlSecondsAfterFinished": 0, "template": {"spec": pod}});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "setup"}, "spec": spec})
            .to_string()
    };
    let widget = "{apiVersion: example.test/v1, kind: Widget, metadata: {name: w}}";
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: key}, data: {a: c2VjcmV0LWE=}, stringData: {b: secret-b}}";
    let definition = widgets()["properties"]["manifest"].to_string();
    let first = [widget, &job("setup:1"), secret, &map("old"), &definition, NAMESPACE];
    let preview = run(cluster, "preview", &first).succeeds().says("b/Widget.w").says("7 to create");
    preview.never_says("c2VjcmV0LWE").never_says("secret-b");
    up(cluster, &first);
    cluster.run("show s b").succeeds().never_says("secret-b");
    cluster.kubectl("delete job setup -n shop");
    assert!(cluster.drift().is_empty());
    assert_eq!(up(cluster, &first), [""; 0]);

    let second = [widget, &job("setup:2"), secret, &map("new"), &definition, NAMESPACE];
    let expected =
        ["b/ConfigMap.new:created", "b/ConfigMap.old:deleted", "b/Job.setup:replaced", "b:updated"];
    assert_eq!(up(cluster, &second), expected);
    assert_eq!(cluster.kubectl("get configmap -n shop -o name"), "configmap/new");
    cluster.kubectl("delete secret key -n shop");
    assert_eq!(cluster.drift()["b/Secret.key"], "deleted");

    let progress = cluster.run("delete s --yes").succeeds().stderr;
    let last = |name: &str| progress.rfind(name).unwrap_or_else(|| panic!("no {name} in {progress}"));
    let order = ["b/Widget.w", "b/Job.setup", "b/ConfigMap.new", "b/Namespace.shop"].map(last);
    assert!(order.is_sorted() && order[2] < last("b/CustomResourceDefinition"), "{progress}");
    assert_eq!(cluster.kubectl("get crd,namespace --field-selector metadata.name=shop -o name"), "");
}

fn the_text_is_read_as_kubectl_reads_it(cluster: &Servers) {
    let mut definition = widgets()["properties"]["manifest"].clone();
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let list = r#"
apiVersion: v1
kind: List
items:
- apiVersion: example.test/v1
  kind: Widget
  metadata: {name: w}
  spec:
    flags: [yes, No, on, OFF, y, n, "yes", true]
    numbers: [0644, 0o17, 0x1F, 0b11, 1_000, 2.0, 1e3, 1.5, -0.5, +3, 9007199254740993]
    texts: [1:30, 2001-12-14, =, 1.2.3, 100m, "0644", !!str 7, "${HOME}", $(A), 1e]
    function: {get_param: x}
    base: &base {a: 1, b: 2}
    merged: {<<: *base, b: 3}
    twice: {a: 1, a: 2}
    80: port
    script: |
      echo ${name}
      ---
"#;
    let maps = "{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: listed}}]}";
    let documents =
        ["\u{feff}# A comment.", NAMESPACE, "", &definition.to_string(), &list.replace('\n', "\r\n"), maps];
    up(cluster, &documents);
    let spec = |line| serde_json::from_str::<Value>(&cluster.kubectl(line)).unwrap()["spec"].clone();
    cluster.write("list.yaml", list);
    assert_eq!(spec("get widget w -n shop -o json"), spec("create -f list.yaml --dry-run=server -o json"));
    assert_eq!(cluster.kubectl("get configmap -n shop -o name"), "configmap/listed");
    assert!(cluster.drift().is_empty());
}

fn an_object_keeps_its_resource_when_a_namesake_comes(cluster: &Servers) {
    let (first, second) = (map("same, namespace: default"), map("same, namespace: kube-public"));
    up(cluster, &[&first]);
    assert_eq!(up(cluster, &[&second, &first]), ["b/ConfigMap.same.kube-public:created", "b:updated"]);
    let before = uid(cluster, "configmap same -n kube-public");
    assert_eq!(up(cluster, &[&second]), ["b/ConfigMap.same:deleted", "b:updated"]);
    assert_eq!(uid(cluster, "configmap same -n kube-public"), before);
}

fn another_namespace_moves_only_what_has_one(cluster: &Servers) {
    up(cluster, &[NAMESPACE, &map("moved")]);
    cluster.write("stack.yaml", TEMPLATE.replace("shop", "default"));
    let expected = ["b/ConfigMap.moved:replaced", "b/Namespace.shop:updated", "b:updated"];
    assert_eq!(changes(&cluster.up("s", "stack.yaml")), expected);
    let moved = "get configmap -A --field-selector metadata.name=moved -o jsonpath={..metadata.namespace}";
    assert_eq!(cluster.kubectl(moved), "default");
}

fn a_text_that_cannot_be_meant_is_rejected(cluster: &Servers) {
    let other = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {}}";
    let misspelt = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, date: {}}";
    for (documents, cause) in [
        (&["# Nothing."][..], "holds no object"),
        (&[NAMESPACE, "a: [b"], "line 3"),
        (&[NAMESPACE, "Error: chart not found"], "line 3 has an object with no text as its `apiVersion`"),
        (&[&map("a"), other], "declared twice, at lines 1 and 3"),
        (&[misspelt], ".date"),
    ] {
        run(cluster, "up", documents).exits(2).says(cause);
    }
}
