//! Takes each real provider's cases through a whole life on its real server, and compares each step with OpenTofu's.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sinter_harness::{Postgres, Project, Running, free_port, http_client, project, require, wait_until};

use crate::cases::{self, Cases, Steps};
use crate::platform::Servers;
use crate::setup::{Moto, elements, table};

/// The stack `s`, made of a file of cases.
struct Life<'a> {
    project: &'a Project,
    cases: Cases,
}

impl<'a> Life<'a> {
    /// Makes the resources. With `SINTER_RECORD`, OpenTofu does instead, and the test has nothing more to do.
    fn begin(project: &'a Project, cases: Cases, tables: &str, for_tofu: Value) -> Option<Self> {
        if std::env::var_os("SINTER_RECORD").is_some() {
            cases.record(project, &for_tofu);
            return None;
        }
        project.write("sinter.toml", tables);
        for round in cases.rounds() {
            project.write(format!("{round}.json"), cases.template(round));
        }
        assert_eq!(having(&project.up("s", "0.json"), "created"), cases.names().collect());
        Some(Self { project, cases })
    }

    fn takes_opentofus_steps(&self, client: &Project) {
        let mut steps = Steps::new();
        for round in self.cases.rounds() {
            let preview =
                client.write("round.json", self.cases.template(round)).json("preview s -t round.json");
            assert!(!preview["resources"].to_string().contains("could not plan"), "{preview}");
            for name in self.cases.names() {
                let step = match preview["changes"][name].as_str().unwrap() {
                    "kept" => "keep",
                    change => change.trim_end_matches('d'),
                };
                steps.entry(name.into()).or_default().push(step.into());
            }
        }
        let recorded = self.cases.recorded();
        let differing = steps.iter().filter(|(name, steps)| recorded.get(*name) != Some(steps));
        assert_eq!(differing.collect::<BTreeMap<_, _>>(), BTreeMap::new(), "OpenTofu has {recorded:?}");
    }

    /// A copy of the state, `other`, stands for somebody else who changes the objects. `edited` looks at the server
    /// once they have. Gives the types that were updated, and in which that was found and repaired.
    fn goes_on_to_its_end(&self, edited: impl Fn()) -> BTreeSet<&str> {
        let (project, cases) = (self.project, &self.cases);
        Running::start(project.program("cp").args(["-r", ".sinter", "other"])).wait().succeeds();
        // One host serves most commands, so that each does not start the provider again.
        let server = project.serve("");
        let client = server.client_project();
        self.takes_opentofus_steps(&client);
        let drift = || client.run("drift s --json").json();
        assert_eq!(drift()["resources"], json!([]));

        let changed: BTreeSet<_> = cases.names().filter(|name| cases.edit(name, 1).is_some()).collect();
        let updated = project.json("--state other up s -t 1.json");
        assert!(having(&updated, "updated").is_superset(&changed) && having(&updated, "replaced").is_empty());
        edited();
        let found = drift();
        assert_eq!(drifted(&found, "changed"), changed, "{found}");
        client.run("drift s --repair --yes").succeeds();
        assert_eq!(drift()["resources"], json!([]));

        assert_eq!(having(&client.delete("s"), "deleted"), cases.names().collect());
        let found = project.run("--state other drift s --json").json();
        // Vault's provider reads a policy that is gone as an empty one, and moto has the wrong error for an ACL.
        let mut gone = changed
            .iter()
            .filter(|name| !matches!(cases.type_of(name), "vault::policy" | "aws::network_acl"));
        assert!(gone.all(|name| drifted(&found, "deleted").contains(name)), "{found}");
        changed.into_iter().map(|name| cases.type_of(name)).collect()
    }
}

fn having<'a>(report: &'a Value, change: &str) -> BTreeSet<&'a str> {
    report["changes"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, it)| *it == change)
        .map(|(name, _)| &**name)
        .collect()
}

fn drifted<'a>(drift: &'a Value, status: &str) -> BTreeSet<&'a str> {
    let resources = drift["resources"].as_array().unwrap().iter();
    resources.filter(|it| it["status"] == status).map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn the_cases_have_over_a_hundred_edits_with_each_kind_of_step() {
    let mut counts = BTreeMap::<String, usize>::new();
    for cases in ["aws", "kubernetes", "postgresql", "values", "vault"].map(Cases::named) {
        for (name, steps) in cases.recorded() {
            let edited =
                steps.into_iter().enumerate().filter(|(round, _)| cases.edit(&name, *round).is_some());
            edited.for_each(|(_, step)| *counts.entry(step).or_default() += 1);
        }
    }
    assert!(
        counts.keys().eq(["keep", "replace", "update"]) && counts.values().all(|count| *count >= 34),
        "{counts:?}"
    );
}

/// It takes six types through their life. For all of them, at least 25, which takes minutes:
/// `SINTER_ALL_TYPES=1 cargo test --workspace --test terraform lives::aws`.
#[test]
fn aws_makes_updates_repairs_and_deletes_objects_without_the_key() {
    const QUICK: [&str; 7] = ["vpc", "subnet", "group", "bucket", "cors", "role", "parameter"];
    let is_whole = ["SINTER_ALL_TYPES", "SINTER_RECORD"].iter().any(|name| std::env::var_os(name).is_some());
    let (cases, least) =
        if is_whole { (Cases::named("aws"), 25) } else { (Cases::named("aws").only(&QUICK), 6) };
    let Some(moto) = Moto::start() else { return };
    let (project, Some(tables)) = (moto.project(project!()), moto.table()) else { return };
    let Some(life) = Life::begin(&project, cases, &tables, json!({"aws": moto.provider_config()})) else {
        return;
    };
    let teams = || elements(&moto.query("ec2", "Action=DescribeTags&Version=2016-11-15"), "value");
    let types = life.goes_on_to_its_end(|| assert!(teams().contains(&"b".into())));
    assert!(types.len() >= least, "{types:?}");
    assert!(!moto.query("ec2", "Action=DescribeVpcs&Version=2016-11-15").contains("10.0.0.0/16"));
}

#[test]
fn values_from_random_and_tls_are_kept_and_replaced_as_under_opentofu() {
    let (project, Some(random), Some(tls)) = (project!(), table("random"), table("tls")) else { return };
    let Some(life) =
        Life::begin(&project, Cases::named("values"), &(random + &tls), json!({"random": {}, "tls": {}}))
    else {
        return;
    };
    life.takes_opentofus_steps(&project);
    let steps = life.cases.recorded();
    let replaced = life.cases.names().filter(|name| steps[*name][4] == "replace");
    assert_eq!(having(&project.up("s", "4.json"), "replaced"), replaced.collect());
    assert_eq!(having(&project.delete("s"), "deleted"), life.cases.names().collect());
}

#[test]
fn postgresql_manages_roles_and_databases_over_tcp() {
    let (Some(postgres), Some(head)) = (Postgres::start(), table("postgresql")) else { return };
    let (project, port) = (project!().env("PASSWORD", Postgres::PASSWORD), postgres.port());
    let tables = format!(
        r#"{head}allow.tcp = ["127.0.0.1:{port}"]
        config = {{ host = "127.0.0.1", port = {port}, username = "sinter", password.env = "PASSWORD", sslmode = "disable" }}"#
    );
    let settings = json!({"host": "127.0.0.1", "port": port, "username": "sinter", "password": Postgres::PASSWORD, "sslmode": "disable"});
    let Some(life) =
        Life::begin(&project, Cases::named("postgresql"), &tables, json!({"postgresql": settings}))
    else {
        return;
    };
    let limit = || {
        postgres.sql(&postgres.url("postgres"), "SELECT datconnlimit FROM pg_database WHERE datname = 'shop'")
    };
    life.goes_on_to_its_end(|| assert_eq!(limit().trim(), "20"));
    assert_eq!(limit().trim(), "");

    // What is ignored stays as somebody else has left it, also once an update has read it into the state.
    let sql = |statement: &str| postgres.sql(&postgres.url("postgres"), statement);
    let up = |login: bool| {
        let properties = json!({"name": "tuned", "connection_limit": 1, "login": login});
        let role = json!({"type": "postgresql::role", "ignore_changes": ["connection_limit"], "properties": properties});
        project.write("role.json", json!({"resources": {"role": role}}).to_string()).up("t", "role.json")["changes"]["role"].take()
    };
    up(false);
    sql("ALTER ROLE tuned CONNECTION LIMIT 7");
    assert_eq!([up(true), up(true), up(false)], ["updated", "kept", "updated"]);
    assert_eq!(sql("SELECT rolconnlimit FROM pg_roles WHERE rolname = 'tuned'").trim(), "7");
    sql("DROP ROLE tuned");
    assert_eq!(project.delete("t")["changes"]["role"], "deleted");
}

#[test]
fn vault_manages_mounts_and_secrets_without_the_token() {
    const TOKEN: &str = "a-token-for-tests";
    let (Some(program), Some(head)) = (require("vault"), table("vault")) else { return };
    let (project, address) = (project!().env("TOKEN", TOKEN), format!("127.0.0.1:{}", free_port()));
    let mut command = project.program(program);
    command.args(["server", "-dev", "-dev-no-store-token", "-dev-root-token-id", TOKEN]);
    let server = Running::start(command.args(["-dev-listen-address", &address]).env("HOME", project.root()));
    wait_until("Vault has started", || server.stdout().contains("Root Token"));
    let tables = format!(
        r#"{head}config = {{ address = "http://{address}", token = "dummy", skip_child_token = true }}
        allow.http = [{{ origin = "http://{address}", headers.X-Vault-Token.env = "TOKEN" }}]"#
    );
    let settings = json!({"address": format!("http://{address}"), "token": TOKEN});
    let Some(life) = Life::begin(&project, Cases::named("vault"), &tables, json!({"vault": settings})) else {
        return;
    };
    let secret = || {
        http_client()
            .get(format!("http://{address}/v1/app/db"))
            .header("x-vault-token", TOKEN)
            .send()
            .unwrap()
    };
    life.goes_on_to_its_end(|| assert!(secret().text().unwrap().contains("second-password")));
    assert_eq!(secret().status(), 404);
}

#[test]
fn kubernetes_and_helm_manage_a_cluster_without_its_token() {
    let (Some(kubernetes), Some(helm)) = (table("kubernetes"), table("helm")) else { return };
    let Some(servers) = Servers::start(&["kubernetes"]) else { return };
    let host = "https://kubernetes.default.svc";
    let (grant, charts) = (r#"allow.http = [{ kubeconfig = ".servers/kubeconfig" }]"#, cases::folder());
    let tables = format!(
        "{kubernetes}config.host = {host:?}\n{grant}\n\
         {helm}config.kubernetes.host = {host:?}\n{grant}\nallow.dirs = [{{ host = {charts:?}, guest = {charts:?} }}]"
    );
    let settings = json!({"config_path": ".servers/kubeconfig"});
    let for_tofu = json!({"kubernetes": settings, "helm": {"kubernetes": settings}});
    let Some(life) = Life::begin(&servers, Cases::named("kubernetes"), &tables, for_tofu) else { return };
    let texts = || servers.kubectl("get configmaps -o jsonpath={.items[*].data.*}");
    life.goes_on_to_its_end(|| assert_eq!(texts(), "a 2 2"));
    assert_eq!(texts(), "");

    // This cluster runs no pods, so a create that waits for one fails, and leaves its object.
    let mut template: Value = serde_json::from_str(&life.cases.template(0)).unwrap();
    let mut web = template["resources"]["web"].take();
    let mut up = |waits: bool| {
        web["properties"]["wait_for_rollout"] = waits.into();
        web["properties"]["timeouts"] = json!({"create": "1s"});
        servers
            .write("web.json", json!({"resources": {"web": web}}).to_string())
            .run("up t -t web.json --yes --json")
    };
    let uid = || servers.kubectl("get deployment web -o jsonpath={.metadata.uid}");
    up(true).exits(1).never_says("undecided");
    let half_made = uid();
    assert_eq!(up(false).succeeds().json()["changes"]["web"], "replaced");
    assert_ne!(uid(), half_made);
}
