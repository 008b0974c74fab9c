//! Finds the real providers and OpenTofu, and starts moto.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use sinter_harness::{Project, Running, free_port, http_client, repository, require, skip, wait_until};

const EVERYTHING: &str =
    r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}"#;
const REGION: &str = "us-east-1";
const SERVICES: &str = "acm cloudwatch cloudwatchlogs dynamodb ec2 ecr ecs elbv2 events iam kms lambda route53 s3 \
                        secretsmanager sns sqs ssm sts";

/// The folder that `tofu init -plugin-dir` takes.
pub fn plugins() -> Option<PathBuf> {
    Some(require("tofu")?.parent()?.with_file_name("plugins"))
}

/// That of a real provider, such as `random`.
pub fn binary(name: &str) -> Option<PathBuf> {
    require("bwrap")?;
    let only_entry = |folder: &Path| Some(folder.read_dir().ok()?.next()?.ok()?.path());
    // Below it are its version, its platform and the file.
    let folder = plugins()?.join("registry.terraform.io/hashicorp").join(name);
    let found = (0..3).try_fold(folder, |folder, _| only_entry(&folder));
    if found.is_none() {
        skip(&format!("Terraform's provider `{name}` is not installed"));
    }
    found
}

/// A table for `sinter.toml`. It ends with a line break, so more keys can follow.
pub fn table(name: &str) -> Option<String> {
    Some(format!("[providers.{name}]\nsource = \"terraform:{}\"\n", binary(name)?.display()))
}

/// OpenTofu, ready to run in the project.
pub fn tofu(project: &Project) -> Option<Command> {
    let mut command = project.program(require("tofu")?);
    command.env("CHECKPOINT_DISABLE", "1").env("TF_IN_AUTOMATION", "1");
    Some(command)
}

/// A moto that takes only what is signed with the one key that it has issued.
pub struct Moto {
    pub port: u16,
    pub key_id: String,
    pub secret_key: String,
    _server: Running,
}

impl Moto {
    pub fn start() -> Option<Self> {
        let python = require("moto_server")?.canonicalize().ok()?.with_file_name("python3");
        let port = free_port();
        let mut command = Command::new(python);
        command.arg(repository().join("tests/terraform/moto_launcher.py"));
        command.args(["-H", "127.0.0.1", "-p", &port.to_string()]).env("AWS_EC2_METADATA_DISABLED", "true");
        // Without them its first answer about EC2 comes seconds sooner.
        let server = Running::start(command.env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false"));
        let mut moto = Self { port, key_id: String::new(), secret_key: String::new(), _server: server };
        wait_until("moto has started", || http_client().get(moto.origin() + "/moto-api/").send().is_ok());

        let iam = |action: &str| {
            let mut form = url::form_urlencoded::Serializer::new(String::new());
            form.extend_pairs([("Action", action), ("Version", "2010-05-08"), ("UserName", "operator")]);
            moto.send(
                REGION,
                "iam",
                form.extend_pairs([("PolicyName", "all"), ("PolicyDocument", EVERYTHING)]).finish(),
            )
        };
        let [.., key] = ["CreateUser", "PutUserPolicy", "CreateAccessKey"].map(iam);
        [moto.key_id, moto.secret_key] =
            ["AccessKeyId", "SecretAccessKey"].map(|name| elements(&key, name).remove(0));
        moto.let_pass(0);
        Some(moto)
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Keeps a project from every metadata service, and from the AWS files of whoever runs the tests.
    pub fn project(&self, project: Project) -> Project {
        let (config, credentials) = (project.path("aws/config"), project.path("aws/credentials"));
        let project = project.env("AWS_CONFIG_FILE", config).env("AWS_SHARED_CREDENTIALS_FILE", credentials);
        let project = project.env("AWS_EC2_METADATA_DISABLED", "true").env("AWS_ENDPOINT_URL", self.origin());
        project.env("MOTO_KEY_ID", &self.key_id).env("MOTO_SECRET_KEY", &self.secret_key)
    }

    /// The whole `[providers.aws]`, for a [`Moto::project`]. Only the host has the key.
    pub fn table(&self) -> Option<String> {
        let auth = r#"auth.aws = { access_key_id = { env = "MOTO_KEY_ID" }, secret_access_key = { env = "MOTO_SECRET_KEY" } }"#;
        let endpoints: Vec<_> =
            self.endpoints().map(|(service, url)| format!("{service} = \"{url}\"")).collect();
        Some(format!(
            "{}config = {{ region = \"us-east-1\", s3_use_path_style = true, skip_metadata_api_check = true, \
             max_retries = 2, endpoints = {{ {} }} }}\n\
             allow.http = [{{ origin = \"{}\", {auth} }}, {{ origin = \"http://*.localhost:{}\", {auth} }}]\n",
            table("aws")?,
            endpoints.join(", "),
            self.origin(),
            self.port
        ))
    }

    /// The provider's settings for OpenTofu, with the key.
    pub fn provider_config(&self) -> Value {
        let endpoints: serde_json::Map<_, _> =
            self.endpoints().map(|(name, url)| (name.into(), url.into())).collect();
        json!({
            "region": "us-east-1", "access_key": self.key_id, "secret_key": self.secret_key, "max_retries": 2,
            "s3_use_path_style": true, "skip_metadata_api_check": true, "endpoints": [endpoints],
            // Few resolvers know the names below `localhost`.
            "http_proxy": self.origin(), "no_proxy": "127.0.0.1",
        })
    }

    fn endpoints(&self) -> impl Iterator<Item = (&'static str, String)> {
        // The provider puts the account before this one's host.
        let control = ("s3control", format!("http://localhost:{}", self.port));
        SERVICES.split(' ').map(|service| (service, self.origin())).chain([control])
    }

    /// Asks behind sinter's back, as with `query("ec2", "Action=DescribeVpcs")`. The check is off meanwhile,
    /// so no command may be running.
    pub fn query(&self, service: &str, form: &str) -> String {
        self.query_in(REGION, service, form)
    }

    pub fn query_in(&self, region: &str, service: &str, form: &str) -> String {
        self.let_pass(1_000);
        let answer = self.send(region, service, form.into());
        self.let_pass(0);
        answer
    }

    fn let_pass(&self, requests: u32) {
        let request = http_client().post(self.origin() + "/moto-api/reset-auth").body(requests.to_string());
        request.send().unwrap().error_for_status().unwrap();
    }

    fn send(&self, region: &str, service: &str, form: String) -> String {
        let scope = format!("Credential=none/20200101/{region}/{service}/aws4_request");
        let request =
            http_client().post(self.origin()).header("content-type", "application/x-www-form-urlencoded");
        let request = request
            .header("authorization", format!("AWS4-HMAC-SHA256 {scope}, SignedHeaders=host, Signature=0"));
        let response = request.body(form).send().unwrap();
        let (status, text) = (response.status(), response.text().unwrap());
        assert!(status.is_success(), "{text}");
        text
    }
}

/// The text of each element of this name.
pub fn elements(xml: &str, name: &str) -> Vec<String> {
    xml.split(&format!("<{name}>")).skip(1).map(|rest| rest.split('<').next().unwrap().into()).collect()
}
