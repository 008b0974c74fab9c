//! Many objects from one text.

use serde_json::{Value, json};
use sinter_harness::{Finished, repository};

use super::{cluster, uid, widgets};
use crate::outcome::{Scenario, changes, text};
use crate::servers::Servers;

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

#[test]
fn a_product_is_installed_upgraded_and_removed() {
    let Some(cluster) = &cluster() else { return };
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

#[test]
fn the_text_is_read_as_kubectl_reads_it() {
    let Some(cluster) = &cluster() else { return };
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
    flags: [yes, No, on, OFF, y, n, "yes", true, oN, tRUE, nUll, !!bool "yes"]
    numbers: [0644, 0o17, 0x1F, 0b11, 1_000, 2.0, 1e3, 1.5, -0.5, +3, 9007199254740993]
    odd: [0, -0, 08, 0X1f, -0x10, 1__0, 0x, 1., .5, -.5, 1e-2, 8e73421, -inf, nan, _1, 0x+1, !!int "3"]
    tagged: [!own 1, !!binary aGk=, !!str yes]
    texts: [1:30, 2001-12-14, =, 1.2.3, 100m, "0644", !!str 7, "${HOME}", $(A), 1e]
    function: {get_param: x}
    base: &base {a: 1, b: 2}
    merged: {<<: *base, b: 3}
    overridden: {b: 3, <<: [{a: 0}, *base]}
    twice: {a: 1, a: 2}
    keys: {on: 1, n: 2, 0x10: 3, 1.5: 4, "off": 5, "<<": 6}
    80: port
    script: |
      echo ${name}
      ---
"#;
    let maps = "\u{feff}{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: listed}}]}";
    let documents =
        ["\u{feff}# A comment.", NAMESPACE, "", &definition.to_string(), &list.replace('\n', "\r\n"), maps];
    up(cluster, &documents);
    let spec = |line| serde_json::from_str::<Value>(&cluster.kubectl(line)).unwrap()["spec"].clone();
    cluster.write("list.yaml", list);
    assert_eq!(spec("get widget w -n shop -o json"), spec("create -f list.yaml --dry-run=server -o json"));
    assert_eq!(cluster.kubectl("get configmap -n shop -o name"), "configmap/listed");
    assert!(cluster.drift().is_empty());
}

#[test]
fn json_objects_need_nothing_between_them_and_any_name_will_do() {
    let Some(cluster) = &cluster() else { return };
    let map = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "j", "namespace": "default"},
	"data": {"text": "\ud83e\udd80\/"}}"#;
    let role = r#"{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole","metadata":{"name":"a:${b} c"}}"#;
    let made = up(cluster, &[&format!("{map}\n{role}\n")]);
    assert_eq!(made, ["b/ClusterRole.a:${b} c:created", "b/ConfigMap.j:created", "b:created"]);
    assert_eq!(cluster.kubectl("get configmap j -o jsonpath={.data.text}"), "\u{1f980}/");
    run(cluster, "up", &[&format!("{map}\n{{}}")]).exits(2).says("at line 3");
}

#[test]
fn a_secret_that_a_template_joins_into_the_text_stays_secret() {
    let Some(cluster) = &cluster() else { return };
    let yaml = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {url: 'db://${p.value}@host'}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {unset: }}";
    let bundle = json!({"type": "k8s::Bundle", "properties": {"yaml": yaml}});
    let resources = json!({"p": {"type": "random::Password"}, "b": bundle});
    let password = text(&cluster.evaluate(resources, &["p.value"])[0]);
    assert!(cluster.kubectl("get configmap a -o jsonpath={.data.url}").contains(&password));
    cluster.run("show s b/ConfigMap.a --json").succeeds().says("url").never_says(&password);
    assert_eq!(cluster.kubectl("get secret a -o jsonpath={.data}"), r#"{"unset":""}"#);
}

#[test]
fn nothing_leaves_the_text_that_would_take_along_what_stays() {
    let Some(cluster) = &cluster() else { return };
    let widget = "{apiVersion: example.test/v1, kind: Widget, metadata: {name: w}}";
    let definition = widgets()["properties"]["manifest"].to_string();
    up(cluster, &[NAMESPACE, &definition, widget]);
    run(cluster, "up", &[&definition, widget]).exits(2).says("Namespace shop has left").says("Widget w");
    run(cluster, "up", &[NAMESPACE, widget]).exits(2).says("widgets.example.test has left");
    assert_eq!(up(cluster, &[&definition]), ["b/Namespace.shop:deleted", "b/Widget.w:deleted", "b:updated"]);

    cluster.kubectl("create namespace shop");
    run(cluster, "up", &[NAMESPACE, &map("guest")]).exits(1).says("already exists");
    up(cluster, &[&map("guest")]);
    cluster.delete("s");
    cluster.kubectl("delete namespace shop");
}

#[test]
fn two_long_stages_keep_their_order() {
    let Some(cluster) = &cluster() else { return };
    let maps = (0..101).map(|number| map(&format!("m{number}, namespace: default")));
    let secrets: Vec<_> = maps.clone().map(|map| map.replace("ConfigMap", "Secret")).chain(maps).collect();
    up(cluster, &Vec::from_iter(secrets.iter().map(String::as_str)));
    let made = |kind| {
        let versions = cluster.kubectl(&format!("get {kind} -o jsonpath={{..metadata.resourceVersion}}"));
        Vec::from_iter(versions.split(' ').map(|version| version.parse::<u64>().unwrap()))
    };
    assert!(made("configmaps").iter().max() < made("secrets").iter().min());
}

#[test]
fn an_object_keeps_its_resource_when_a_namesake_comes() {
    let Some(cluster) = &cluster() else { return };
    let (first, second) = (map("same, namespace: default"), map("same, namespace: kube-public"));
    up(cluster, &[&first]);
    assert_eq!(up(cluster, &[&second, &first]), ["b/ConfigMap.same.kube-public:created", "b:updated"]);
    let before = uid(cluster, "configmap same -n kube-public");
    assert_eq!(up(cluster, &[&second]), ["b/ConfigMap.same:deleted", "b:updated"]);
    assert_eq!(uid(cluster, "configmap same -n kube-public"), before);
}

#[test]
fn another_namespace_moves_only_what_has_one() {
    let Some(cluster) = &cluster() else { return };
    up(cluster, &[NAMESPACE, &map("moved")]);
    cluster.write("stack.yaml", TEMPLATE.replace("shop", "default"));
    let expected = ["b/ConfigMap.moved:replaced", "b/Namespace.shop:updated", "b:updated"];
    assert_eq!(changes(&cluster.up("s", "stack.yaml")), expected);
    let moved = "get configmap -A --field-selector metadata.name=moved -o jsonpath={..metadata.namespace}";
    assert_eq!(cluster.kubectl(moved), "default");
}

#[test]
fn a_text_that_cannot_be_meant_is_rejected() {
    let Some(cluster) = &cluster() else { return };
    let other = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {}}";
    let misspelt = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, date: {}}";
    let tenfold = |level| format!("a{}: &a{0} [{}]\n", level + 1, format!("*a{level}, ").repeat(10));
    let copies = format!("a0: &a0 x\n{}", (0..9).map(tenfold).collect::<String>());
    for (documents, cause) in [
        (&["# Nothing."][..], "holds no object"),
        (&[NAMESPACE, "a: [b"], "line 3"),
        (&[NAMESPACE, "Error: chart not found"], "line 3 has an object with no text as its `apiVersion`"),
        (&[&map("a"), other], "declared twice, at lines 1 and 3"),
        (&[misspelt], ".date"),
        (&["kind: Secret\nmetadata: {name: a}\nkind: Secret"], "at line 3: the document has a second `kind`"),
        (
            &["{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: 1}}"],
            "`pin` in `stringData`",
        ),
        (&[&map("a, namespace: 7")], "no text as its `metadata.namespace`"),
        (&["a: .inf"], "at line 1: JSON has no infinity"),
        (&["a: &a [*a]"], "within its own anchor"),
        (&[&format!("a: {}{}", "[".repeat(91), "]".repeat(91))], "90 levels"),
        (&[&copies], "500000 keys and values"),
    ] {
        run(cluster, "up", documents).exits(2).says(cause);
    }
}

#[test]
fn a_build_from_elsewhere_is_told_of_the_grant_that_a_bundle_needs() {
    let Some(cluster) = &cluster() else { return };
    let build = std::fs::read(repository().join("providers/dist/kubernetes.wasm")).unwrap();
    let config = cluster.read("sinter.toml");
    let loaded = |more: &str| config.replace("\"builtin:kubernetes\"", &format!("\"./own.wasm\"\n{more}"));
    cluster.write("own.wasm", build).write("sinter.toml", loaded(""));
    run(cluster, "preview", &[NAMESPACE]).exits(2).says("allow.child_stacks");
    cluster.write("sinter.toml", loaded("allow.child_stacks = { kubernetes = \"k8s\" }"));
    run(cluster, "preview", &[NAMESPACE]).succeeds().says("b/Namespace.shop");
}
