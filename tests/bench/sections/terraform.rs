//! One binary of a provider of Terraform's, under both tools.

use serde_json::{Value, json};
use sinter_harness::{Project, project};

use crate::bench::Bench;
use crate::measure::Measure;
use crate::setup::{self, Moto};
use crate::shape::grouped;
use crate::tools::{APPLY, Tofu, fastest, sinter};

const MISSING: &str = "`.ci/install` has installed the providers and moto";

/// Resources of one provider, which both tools can be given.
struct Resources {
    provider: &'static str,
    /// The type without its prefix, the name, and the properties.
    all: Vec<(&'static str, String, Value)>,
}

impl Resources {
    fn for_sinter(&self, project: Project, table: &str) -> Project {
        let resources = self.all.iter().map(|(kind, name, properties)| {
            (name, json!({"type": format!("{}::{kind}", self.provider), "properties": properties}))
        });
        project.write("main.json", json!({"resources": resources.collect::<Value>()}).to_string());
        project.write("sinter.toml", table);
        project
    }

    fn for_tofu(&self, project: Project, tofu: &Tofu, settings: Value) -> Project {
        let provider = self.provider;
        let source = json!({"source": format!("registry.terraform.io/hashicorp/{provider}")});
        let mut module = json!({"terraform": {"required_providers": {provider: source}}, "provider": {provider: settings}});
        for (kind, name, properties) in &self.all {
            module["resource"][format!("{provider}_{kind}")][name] = properties.clone();
        }
        let text = self.all.iter().fold(module.to_string(), |text, (kind, name, _)| {
            text.replace(&format!("${{{name}."), &format!("${{{provider}_{kind}.{name}."))
        });
        project.write("main.tf.json", text);
        tofu.init(&project, &format!("-plugin-dir={}", setup::plugins().expect(MISSING).display()));
        project
    }
}

pub fn random(bench: &mut Bench) {
    let (count, table) = (bench.size(1000), setup::table("random").expect(MISSING));
    // No two are alike, so no answer of the provider's serves for another.
    let id = |index| ("id", format!("r{index}"), json!({"byte_length": 8, "prefix": format!("r{index}-")}));
    let resources = Resources { provider: "random", all: (0..count).map(id).collect() };
    // Fills the cache of schemas, as `init` prepares OpenTofu.
    resources.for_sinter(project!(), &table).run("provider inspect random").succeeds();
    let ours = Measure::of(3, || {
        sinter(&resources.for_sinter(project!(), &table), "up bench -t main.json", "created", count)
    });
    let theirs = bench.tofu.as_ref().map(|tofu| {
        let create = |parallelism| {
            let project = resources.for_tofu(project!(), tofu, json!({}));
            tofu.run(&project, APPLY, parallelism, &format!(" {count} added"))
        };
        fastest("`random_id`", create).1
    });
    let what = format!("create {} `random_id` through Terraform's provider", grouped(count));
    bench.targets.faster(what, 3.0, ours, theirs);
}

pub fn aws(bench: &mut Bench) {
    let (moto, sites) = (Moto::start().expect(MISSING), bench.size(5));
    let resources = amazon("sinter", sites);
    let count = resources.all.len();
    let project = resources.for_sinter(moto.project(project!()), &moto.table().expect(MISSING));
    sinter(&project, "up bench -t main.json", "created", count);
    let tofu = bench.tofu.as_ref().map(|tofu| {
        let project = amazon("tofu", sites).for_tofu(moto.project(project!()), tofu, moto.provider_config());
        tofu.run(&project, APPLY, 10, &format!(" {count} added"));
        (tofu, project)
    });
    for (how, factor, our_flag, their_flag) in
        [("with refresh", 2.0, "--refresh", ""), ("without refresh", 5.0, "", "-refresh=false")]
    {
        let what = format!("a preview of {count} unchanged AWS resources, {how}");
        let line = format!("preview bench -t main.json {our_flag}");
        let ours = Measure::of(3, || sinter(&project, &line, "kept", count));
        let theirs = tofu.as_ref().map(|(tofu, project)| {
            let plan =
                |parallelism| tofu.run(project, &format!("plan {their_flag}"), parallelism, "No changes.");
            fastest(&what, plan).1
        });
        bench.targets.faster(what, factor, ours, theirs);
    }
}

/// Five resources for each site. Both tools have theirs in one account, so names begin with the `owner`.
fn amazon(owner: &str, sites: usize) -> Resources {
    let statement =
        json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}});
    let trust = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let site = |site| {
        let (name, vpc) = (format!("{owner}-site-{site}"), format!("${{vpc{site}.id}}"));
        [
            ("vpc", json!({"cidr_block": format!("10.{site}.0.0/16"), "tags": {"Name": name}})),
            ("subnet", json!({"vpc_id": vpc, "cidr_block": format!("10.{site}.1.0/24")})),
            ("security_group", json!({"vpc_id": vpc, "name": name})),
            ("iam_role", json!({"name": name, "assume_role_policy": trust})),
            ("s3_bucket", json!({"bucket": name})),
        ]
        .map(|(kind, properties)| (kind, format!("{kind}{site}"), properties))
    };
    Resources { provider: "aws", all: (0..sites).flat_map(site).collect() }
}
