//! A grant's `kubeconfig`, which means what it does to kubectl.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use sinter_harness::Project;

use crate::misfit::{self, done, fails, fails_in_plan, fetch};
use crate::platform::Servers;
use crate::servers::{self, Echo};

const GRANT: &str = "allow.http = [{ kubeconfig = \"kube/config\" }]";
const VERSION: &str = "client.authentication.k8s.io/v1";

/// A kubeconfig with one context.
pub fn single(cluster: Value, user: Value) -> String {
    let config = json!({
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "c", "user": "u", "namespace": "team"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    });
    config.to_string()
}

fn request(method: &str, path: &str) -> Value {
    fetch(method, format!("https://kubernetes.default.svc{path}"))
}

fn post(path: &str, body: Value) -> Value {
    let mut deed = request("POST", path);
    (deed["headers"], deed["body"]) = (json!({"content-type": "application/json"}), body.to_string().into());
    deed
}

/// An `exec` that gives `status`, and writes what it was told to the file `told`.
fn exec(project: &Project, status: Value) -> Value {
    project.write(
        "answer",
        json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}).to_string(),
    );
    json!({
        "apiVersion": VERSION,
        "command": "sh",
        "args": ["-c", "echo \"$KUBERNETES_EXEC_INFO\" >> told; cat \"$ANSWER\""],
        "env": [{"name": "ANSWER", "value": "answer"}],
        "interactiveMode": "IfAvailable",
        "provideClusterInfo": true,
    })
}

#[test]
fn the_files_of_a_list_are_merged_and_the_first_to_define_a_name_counts() {
    let Some(project) = misfit::project("allow.http = [{ kubeconfig = { env = \"KUBECONFIG\" } }]") else {
        return;
    };
    let Some(server) = Echo::with_tls(&project) else { return };
    let (authority, port) = (STANDARD.encode(project.read("ca.pem")), server.port);
    project.write("empty", "").write("first/token", "correct-horse\n").write(
        "first/config",
        "\u{feff}current-context: ''\r
clusters: null\r
users:\r
- name: 7\r
  user: {tokenFile: token, client-certificate: ../client.pem, client-key: ../client.key, exec: null}\r
",
    );
    project.write(
        "second",
        format!(
            "current-context: test
preferences: {{}}
contexts: [{{name: test, context: {{cluster: local, user: 7}}}}]
clusters:
- name: local
  cluster:
    server: https://127.0.0.1:{port}/k8s
    certificate-authority-data: {authority}
    insecure-skip-tls-verify: 'false'
    extensions: [{{name: cluster_info, extension: {{provider: minikube, port: 8443}}}}]
users: [{{name: 7, user: {{token: shadowed}}}}]
---
"
        ),
    );
    let project = project.env("KUBECONFIG", "missing:empty::first/config:second");
    let result = done(&project, request("GET", "/api/v1"));
    assert!(result["body"].as_str().unwrap().contains("Bearer ***"), "{result}");
    let head = &server.heads()[0];
    assert!(head.starts_with("GET /k8s/api/v1 ") && head.contains("Bearer correct-horse"), "{head}");

    misfit::configure(&project, "allow.http = [{ kubeconfig = \"second\", context = \"tset\" }]");
    project.run("up s -t stack.json --yes").exits(1).says("did you mean `test`?");
    project.write("second", "kind: Config\nusers: correct-horse");
    project.run("up s -t stack.json --yes").exits(1).says("second:2 is not valid").never_says("horse");
}

#[test]
fn the_servers_name_the_proxy_and_a_plug_ins_certificate_are_used() {
    let Some(project) = misfit::project(GRANT) else { return };
    let Some(server) = Echo::with_tls(&project) else { return };
    let identity = json!({"clientCertificateData": project.read("client.pem"), "clientKeyData": project.read("client.key")});
    let user = json!({"exec": exec(&project, identity)});
    let address = format!("localhost:{}", server.port);
    let mut cluster = json!({"server": format!("https://{address}"), "certificate-authority": "../ca.pem"});
    project.write("kube/config", single(cluster.clone(), user.clone()));
    fails(&project, request("GET", "/"), &["the server's certificate"]);

    let unchecked = json!({"server": cluster["server"], "insecure-skip-tls-verify": true});
    project.write("kube/config", single(unchecked, user.clone()));
    done(&project, request("GET", "/"));

    cluster["tls-server-name"] = "cluster.test".into();
    project.write("kube/config", single(cluster.clone(), user.clone()));
    done(&project, request("GET", "/"));
    assert_eq!(server.names(), ["localhost", "cluster.test"]);
    assert!(server.heads()[1].contains(&format!("host: {address}")));

    let (port, names) = servers::socks(server.port);
    cluster["proxy-url"] = format!("socks5://127.0.0.1:{port}").into();
    project.write("kube/config", single(cluster.clone(), user));
    done(&project, request("GET", "/"));
    assert_eq!(*names.lock().unwrap(), ["localhost"]);
    let told: Value = serde_json::from_str(project.read("told").lines().last().unwrap()).unwrap();
    assert_eq!(
        (&told["spec"]["cluster"]["server"], &told["spec"]["interactive"]),
        (&cluster["server"], &json!(false))
    );

    let missing =
        json!({"apiVersion": VERSION, "command": "./login", "installHint": "Ask the platform team."});
    project.write("kube/config", single(cluster, json!({"exec": missing})));
    fails(&project, request("GET", "/"), &["kube/./login`: it is not installed: Ask the platform team."]);
}

#[test]
fn neither_a_plug_ins_token_nor_a_password_leaves_the_machine_in_clear() {
    let Some(project) = misfit::project(GRANT) else { return };
    let proxy = Echo::start();
    let cluster = json!({"server": "http://cluster.test", "proxy-url": proxy.origin()});
    let plug_in = exec(&project, json!({"token": "correct-horse"}));
    for user in [json!({"exec": plug_in}), json!({"username": "me", "password": "correct-horse"})] {
        project.write("kube/config", single(cluster.clone(), user));
        done(&project, request("GET", "/"));
    }
    let heads = proxy.heads();
    assert!(heads.len() == 2 && !heads.concat().contains("authorization"), "{heads:?}");
}

#[test]
fn an_api_server_takes_exec_impersonation_and_dry_runs() {
    let Some(project) = misfit::project(GRANT) else { return };
    let Some(servers) = Servers::start(&["kubernetes"]) else { return };
    let view = |path: &str| servers.kubectl(&format!("config view --raw -o jsonpath={{{path}}}"));
    let cluster = json!({"server": view(".clusters[0].cluster.server"), "certificate-authority": servers.path(".servers/ca.crt")});
    let status =
        json!({"token": view(".users[0].user.token"), "expirationTimestamp": "2999-01-01T00:00:00+01:00"});
    let mut user = json!({"exec": exec(&project, status)});
    project.write("kube/config", single(cluster.clone(), user.clone()));

    let namespace = json!({"metadata": {"name": "rehearsed"}});
    fails_in_plan(&project, post("/api/v1/namespaces", namespace.clone()), &["may only read"]);
    let mut rehearsal = post("/api/v1/namespaces?dryRun=All", namespace);
    assert_eq!(done(&project, rehearsal.clone())["status"], 201);
    rehearsal["during"] = "plan".into();
    done(&project, rehearsal);
    assert!(!servers.kubectl("get namespaces").contains("rehearsed"));

    let table = format!("[providers.k8s]\nsource = \"builtin:kubernetes\"\n{GRANT}\n");
    let manifest = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    let object = |name| json!({"type": "k8s::Object", "properties": {"manifest": manifest(name)}});
    project.write("sinter.toml", &table).write("told", "");
    project.write("maps.json", json!({"resources": {"a": object("a"), "b": object("b")}}).to_string());
    let host = project.serve("");
    let client = host.client_project();
    client.write("maps.json", project.read("maps.json"));
    for _ in 0..2 {
        let preview = client.run("preview maps -t maps.json").succeeds();
        assert_eq!(preview.stderr.matches("has the namespace `team`").count(), 1, "{preview}");
    }
    drop(host);
    project.write("sinter.toml", table + "config.namespace = \"default\"").write("told", "");
    project.run("up maps -t maps.json --yes").succeeds().never_says("`team`");
    assert_eq!(servers.kubectl("get configmaps a b -o name"), "configmap/a\nconfigmap/b");
    assert_eq!(project.read("told").lines().count(), 1);

    misfit::configure(&project, GRANT);
    (user["as"], user["as-groups"]) = (json!("auditor"), json!(["readers", "staff"]));
    user["as-user-extra"] = json!({"example.com/reason": ["review"]});
    project.write("kube/config", single(cluster, user));
    let mut review = post("/apis/authentication.k8s.io/v1/selfsubjectreviews", json!({}));
    review["headers"]["impersonate-uid"] = "chosen-by-the-provider".into();
    let review: Value = serde_json::from_str(done(&project, review)["body"].as_str().unwrap()).unwrap();
    let expected = json!({
        "username": "auditor",
        "groups": ["readers", "staff", "system:authenticated"],
        "extra": {"example.com/reason": ["review"]},
    });
    assert_eq!(review["status"]["userInfo"], expected);
}
