//! `auth.aws`, against moto with its checks of signatures on.

use std::path::PathBuf;

use serde_json::{Value, json};
use sinter_harness::{Project, Running, free_port, http_client, skip, tool_path, wait_until};

use crate::misfit::{self, done, fails, fetch, grant, post_form};
use crate::servers::Echo;

const EVERYTHING: &str =
    r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}"#;

/// Keeps a project from the AWS keys of whoever runs the tests, and from every metadata service.
pub fn confined(project: Project) -> Option<Project> {
    let sources =
        ["AWS_ACCESS_KEY_ID", "AWS_CONTAINER_", "AWS_ENDPOINT_URL", "AWS_PROFILE", "AWS_WEB_IDENTITY_"];
    let mut names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    if let Some(name) = names.find(|name| sources.iter().any(|source| name.starts_with(source))) {
        skip(&format!("{name} is set, and could lead to a real account"));
        return None;
    }
    let (config, credentials) = (project.path("aws/config"), project.path("aws/credentials"));
    let project = project.env("AWS_CONFIG_FILE", config).env("AWS_SHARED_CREDENTIALS_FILE", credentials);
    Some(project.env("AWS_EC2_METADATA_DISABLED", "true"))
}

/// The release that `.ci/install` pins, whichever comes first on `PATH`: they differ in what they check.
fn moto() -> Option<PathBuf> {
    let mut programs: Vec<_> = std::env::split_paths(&tool_path()).map(|it| it.join("moto_server")).collect();
    programs.retain(|program| program.ends_with("moto/bin/moto_server") && program.is_file());
    if programs.is_empty() {
        skip("moto is not installed by .ci/install/credentials.sh");
    }
    programs.pop()
}

#[test]
fn a_profile_that_gives_no_keys_is_named_with_its_files() {
    let server = Echo::start();
    let keys = r#"auth.aws = { profile = "staging", service = "sqs", region = "eu-west-1" }"#;
    let Some(project) = misfit::project(&grant(&server.origin(), keys)).and_then(confined) else { return };
    project.write(
        "aws/credentials",
        "\u{feff}[staging]\naws_access_key_id = hush\naws_secret_access_key = hush\n",
    );
    let phrases =
        ["the profile `staging`", "aws/config (No such file", "aws/credentials (it begins with a byte-order"];
    assert!(!fails(&project, fetch("GET", server.origin()), &phrases).contains("hush"));
}

/// What an SDK with a dummy key sends.
fn dummy_signature(service: &str) -> String {
    format!(
        "AWS4-HMAC-SHA256 Credential=dummy/20200101/us-east-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
    )
}

fn presigned(mut deed: Value, service: &str) -> Value {
    deed["headers"]["authorization"] = dummy_signature(service).into();
    deed
}

fn element<'a>(xml: &'a str, name: &str) -> &'a str {
    let (_, rest) = xml.split_once(&format!("<{name}>")).unwrap_or_else(|| panic!("no {name} in {xml}"));
    rest.split('<').next().unwrap()
}

#[track_caller]
fn answer(project: &Project, deed: Value, status: u16) -> String {
    let result = done(project, deed);
    assert_eq!(result["status"], status, "{result}");
    result["body"].as_str().unwrap().into()
}

#[test]
fn moto_takes_what_the_host_signs_and_nothing_else() {
    let (Some(moto), Some(project)) = (moto(), misfit::project("").and_then(confined)) else { return };
    // Whatever is not meant for loopback ends here.
    let outside = Echo::start();
    let port = free_port().to_string();
    let origin = format!("http://127.0.0.1:{port}");
    let project = project.env("HTTP_PROXY", outside.origin()).env("HTTPS_PROXY", outside.origin());
    let project = project.env("AWS_EC2_METADATA_SERVICE_ENDPOINT", outside.origin());
    let project = project.env("AWS_ENDPOINT_URL", &origin);
    let _moto = Running::start(project.program(moto).args(["-H", "127.0.0.1", "-p", &port]));
    wait_until("moto has started", || http_client().get(format!("{origin}/moto-api/")).send().is_ok());

    let iam = |action: &str, name: (&str, &str)| {
        let documents = ["PolicyDocument", "AssumeRolePolicyDocument"].map(|key| (key, EVERYTHING));
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        form.extend_pairs([("Action", action), ("Version", "2010-05-08"), ("PolicyName", "all"), name]);
        let request = http_client().post(&origin).header("authorization", dummy_signature("iam"));
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        request
            .body(form.extend_pairs(documents).finish())
            .send()
            .unwrap()
            .error_for_status()
            .unwrap()
            .text()
            .unwrap()
    };
    let (user, role) = (("UserName", "operator"), ("RoleName", "deployer"));
    for (action, name) in
        [("CreateUser", user), ("PutUserPolicy", user), ("CreateRole", role), ("PutRolePolicy", role)]
    {
        iam(action, name);
    }
    http_client()
        .put(format!("{origin}/bucket"))
        .header("authorization", dummy_signature("s3"))
        .send()
        .unwrap();
    let key = iam("CreateAccessKey", user);
    let (id, secret) = (element(&key, "AccessKeyId"), element(&key, "SecretAccessKey"));
    http_client()
        .post(format!("{origin}/moto-api/reset-auth"))
        .body("0")
        .send()
        .unwrap()
        .error_for_status()
        .unwrap();

    let call = |form: &str| post_form(origin.clone(), &format!("Version=2010-05-08&Action={form}"));
    let auth = |keys: &str| grant(&origin, &format!("auth.aws = {{ {keys} }}"));
    let written = |secret: &str| format!("access_key_id = \"{id}\", secret_access_key = \"{secret}\"");
    let intrusion = presigned(call("CreateUser&UserName=intruder"), "iam");
    misfit::configure(&project, &grant(&origin, ""));
    assert_ne!(done(&project, call("CreateUser&UserName=intruder"))["status"], 200);
    assert!(answer(&project, intrusion.clone(), 403).contains("InvalidClientTokenId"));
    misfit::configure(&project, &auth(&written("not-the-secret")));
    assert!(answer(&project, intrusion, 403).contains("SignatureDoesNotMatch"));

    // The scope comes from the provider's own signature, and S3 has rules of its own.
    misfit::configure(&project, &auth(&written(secret)));
    answer(&project, presigned(call("CreateUser&UserName=made"), "iam"), 200);
    let object = format!("{origin}/bucket/day=1/a%20key.txt");
    let mut upload = fetch("PUT", object.clone());
    upload["body"] = json!("some text");
    answer(&project, presigned(upload, "s3"), 200);
    assert_eq!(answer(&project, presigned(fetch("GET", object.clone()), "s3"), 200), "some text");
    misfit::configure(&project, &grant(&origin, ""));
    answer(&project, fetch("GET", object), 403);

    // The usual chain ends with no keys, and then finds those of the environment.
    misfit::configure(&project, &auth("service = \"iam\", region = \"us-east-1\""));
    fails(&project, call("ListUsers"), &["no AWS keys", "sinter.toml:3"]);
    let project = project.env("AWS_ACCESS_KEY_ID", id).env("AWS_SECRET_ACCESS_KEY", secret);
    let users = answer(&project, call("ListUsers"), 200);
    assert!(users.contains("made") && !users.contains("intruder"), "{users}");

    // A profile comes before the environment. This one assumes a role with the keys that a program prints.
    project
        .write("keys.json", json!({"Version": 1, "AccessKeyId": id, "SecretAccessKey": secret}).to_string());
    project.write(
        "aws/config",
        "[profile base]\ncredential_process = cat keys.json\n\
         [profile broken]\ncredential_process = cat keys.json >&2; false\n\
         [profile deploy]\nregion = us-east-1\nsource_profile = base\nrole_arn = arn:aws:iam::123456789012:role/deployer\n",
    );
    let who = post_form(origin.clone(), "Version=2011-06-15&Action=GetCallerIdentity");
    misfit::configure(&project, &auth("service = \"sts\", profile = \"deploy\""));
    assert!(answer(&project, who.clone(), 200).contains("assumed-role/deployer"));
    misfit::configure(&project, &auth("service = \"sts\", profile = \"broken\""));
    assert!(!fails(&project, who, &["no AWS keys"]).contains(secret));
    assert_eq!(outside.heads(), [""; 0]);
}
