//! Getting the real `random` provider from a registry and from mirrors. OpenTofu takes the same registry, and makes
//! the mirror.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, OnceLock};
use std::{fs, thread};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sinter_harness::{Project, Running, project, require};
use sinter_sandbox::Release;

use crate::setup;

const ZIP: &str = "import sys, zipfile
with zipfile.ZipFile('package.zip', 'w', zipfile.ZIP_DEFLATED, compresslevel=1) as package:
    package.write(sys.argv[1], 'terraform-provider-random_v3.9.0_x5')
    package.writestr('LICENSE.txt', 'A licence')
    package.writestr('docs/index.md', 'A page')";
const STACK: &str = "resources: {pet: {type: random::pet}}";
const PROVIDER: &str = "/v1/providers/acme/random";

/// A zip, and its checksums as three keys have signed them.
struct Published {
    zip: Vec<u8>,
    sums: String,
    /// The armored key and the signature, for `current`, `expired` and `other`.
    signed: HashMap<&'static str, (String, Vec<u8>)>,
}

fn platform() -> String {
    format!("{}_{}", Release::platform().0, Release::platform().1)
}

fn file_name() -> String {
    format!("terraform-provider-random_3.9.0_{}.zip", platform())
}

fn published() -> Option<&'static Published> {
    static PUBLISHED: OnceLock<Published> = OnceLock::new();
    let (binary, python) = (setup::binary("random")?, require("python3")?);
    let (gpg, gpgconf, _) = (require("gpg")?, require("gpgconf")?, require("gpgv")?);
    Some(PUBLISHED.get_or_init(|| {
        let project = project!();
        let home = project.root().to_owned();
        let project = project.env("GNUPGHOME", home);
        Running::start(project.program(python).args(["-c", ZIP]).arg(binary)).wait().succeeds();
        let zip = fs::read(project.path("package.zip")).unwrap();
        let sums = format!(
            "{}  {}\n{}  other.zip\n",
            hex::encode(Sha256::digest(&zip)),
            file_name(),
            "0".repeat(64)
        );
        project.write("sums", &sums);
        let sign = |(name, life)| {
            let gpg = |line: String| {
                let options =
                    "--batch --faked-system-time 20200101T000000! --passphrase= --pinentry-mode=loopback";
                let output =
                    project.program(&gpg).args(options.split(' ')).args(line.split(' ')).output().unwrap();
                assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                output.stdout
            };
            gpg(format!("--quick-generate-key {name}@example.test rsa2048 sign {life}"));
            let key = String::from_utf8(gpg(format!("--armor --comment hello --export {name}@"))).unwrap();
            (name, (key, gpg(format!("--local-user {name}@ --output - --detach-sign sums"))))
        };
        let signed = [("current", "never"), ("expired", "1d"), ("other", "never")].map(sign).into();
        project.program(gpgconf).args(["--kill", "gpg-agent"]).status().unwrap();
        Published { zip, sums, signed }
    }))
}

/// A status line's rest with any headers, and a body.
type Page = (String, Arc<Vec<u8>>);

/// Serves fixed pages on loopback.
#[derive(Clone)]
struct Site {
    host: String,
    pages: Arc<Mutex<HashMap<String, Page>>>,
    /// The head of each request.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let site = Self { host, pages: Arc::default(), requests: Arc::default() };
        let serving = site.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                if !reader.fill_buf().is_ok_and(|start| start.starts_with(b"GET ")) {
                    continue;
                }
                let lines: Vec<_> =
                    reader.lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
                let page = serving.pages.lock().unwrap().get(lines[0].split(' ').nth(1).unwrap()).cloned();
                let (status, body) = page.unwrap_or(("404 Not Found".into(), Arc::default()));
                serving.requests.lock().unwrap().push(lines.join("\n"));
                let head = format!(
                    "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                    body.len()
                );
                let _ = stream.write_all(head.as_bytes()).and_then(|()| stream.write_all(&body));
            }
        });
        site
    }

    fn answer(&self, path: &str, status: &str, body: impl Into<Vec<u8>>) {
        self.pages.lock().unwrap().insert(path.into(), (status.into(), Arc::new(body.into())));
    }

    fn put(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.answer(path, "200 OK", body);
    }

    /// The requests since the last call.
    fn asked(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// Makes it a registry, whose description of the package has these fields changed.
    fn publish(&self, published: &Published, changes: Value) {
        let ((system, processor), (key, signature)) = (Release::platform(), &published.signed["current"]);
        self.put("/.well-known/terraform.json", json!({"providers.v1": "/v1/providers/"}).to_string());
        let version = |number| json!({"version": number, "platforms": [{"os": system, "arch": processor}]});
        self.put(
            &format!("{PROVIDER}/versions"),
            json!({"versions": [version("3.9.0"), version("3.10.0")]}).to_string(),
        );
        let mut download = json!({
            "protocols": ["5.0"], "os": system, "arch": processor, "filename": file_name(),
            "download_url": "/moved.zip", "shasum": published.sums[..64], "shasums_url": "/sums",
            "shasums_signature_url": format!("http://{}/sums.sig", self.host),
            "signing_keys": {"gpg_public_keys": [{"ascii_armor": published.signed["expired"].0}, {"ascii_armor": key}]},
        });
        download.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.put(&format!("{PROVIDER}/3.9.0/download/{system}/{processor}"), download.to_string());
        self.answer("/moved.zip", "302 Found\r\nlocation: /package.zip", "");
        self.put("/package.zip", &published.zip[..]);
        self.put("/sums", &*published.sums);
        self.put("/sums.sig", &signature[..]);
    }

    fn source(&self) -> String {
        format!("terraform:{}/acme/random@3.9.0", self.host)
    }
}

/// With an empty cache and no mirror.
fn project_with(source: &str) -> Project {
    let project = project!();
    project
        .write("stack.yaml", STACK)
        .write("sinter.toml", format!("[providers.random]\nsource = {source:?}\n"));
    let cache = project.path("cache");
    project.env("SINTER_CACHE", cache).env("SINTER_TERRAFORM_MIRROR", "")
}

fn digest() -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(fs::read(setup::binary("random").unwrap()).unwrap())))
}

#[test]
fn a_provider_is_added_by_name_pinned_and_then_runs_with_no_registry() {
    let Some(published) = published() else { return };
    let registry = Site::start();
    registry.publish(published, json!({}));
    let project = project_with("").env("TF_TOKEN_127_0_0_1", "a-token");
    fs::remove_file(project.path("sinter.toml")).unwrap();

    project
        .run(&format!("provider add random {}", registry.source()))
        .succeeds()
        .says("pulling provider random");
    assert_eq!(
        project.read("sinter.toml"),
        format!("[providers.random]\nsource = {:?}\n", registry.source())
    );
    let lock = project.read("sinter.lock");
    assert!(lock.contains(&digest()) && lock.contains(&platform()), "{lock}");
    for head in registry.asked() {
        assert_eq!(
            head.contains("Bearer a-token"),
            head.contains("/v1/") || head.contains("/.well-known/"),
            "{head}"
        );
    }
    assert_eq!(project.up("pets", "stack.yaml")["changes"]["pet"], "created");
    assert_eq!(registry.asked(), [""; 0]);

    // With no pin the signature is checked again, and the cache spares the download.
    fs::remove_file(project.path("sinter.lock")).unwrap();
    project.run("validate -t stack.yaml").succeeds();
    assert_eq!(project.read("sinter.lock"), lock);
    let asked = registry.asked().concat();
    assert!(asked.contains("/sums.sig") && !asked.contains(".zip"), "{asked}");

    let files = project.path("cache/providers").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let cached: Vec<_> = files.filter(|path| path.extension().is_some_and(|it| it == "provider")).collect();
    fs::remove_file(&cached[0]).unwrap();
    fs::write(&cached[0], "damaged").unwrap();
    project.run("preview pets -t stack.yaml").succeeds().says("nothing to do");
    assert!(registry.asked().concat().contains("/package.zip"));

    project.write("sinter.lock", lock.replace(&digest(), &format!("sha256:{}", "0".repeat(64))));
    project.run("validate -t stack.yaml").exits(2).says("pinned in sinter.lock");
    project.run(&format!("provider add random {} --yes", registry.source())).succeeds();
    assert_eq!(project.read("sinter.lock"), lock);
}

#[test]
fn what_is_not_signed_as_it_comes_is_neither_kept_nor_pinned() {
    let Some(published) = published() else { return };
    let registry = Site::start();
    let project = project_with(&registry.source());
    let refused = |changes: Value, page: Option<(&str, &[u8])>, why: &str| {
        registry.publish(published, changes);
        page.inspect(|(path, body)| registry.put(path, *body));
        project.run("validate -t stack.yaml").exits(2).says(why);
        let mut cached = project.path("cache/providers").read_dir().into_iter().flatten().flatten();
        assert!(
            !cached.any(|file| file.metadata().unwrap().len() > 0) && !project.exists("sinter.lock"),
            "{why}"
        );
    };
    let forged = hex::encode(Sha256::digest("forged"));
    let sums = published.sums.replace(&published.sums[..64], &forged);
    refused(json!({}), Some(("/package.zip", b"forged")), "does not have the checksum");
    refused(json!({"shasum": forged}), Some(("/package.zip", b"forged")), "is not the one that is signed");
    refused(json!({"filename": "other.zip"}), None, "is not the one that is signed");
    refused(json!({"shasum": forged}), Some(("/sums", sums.as_bytes())), "checksums does not fit them");
    refused(json!({}), Some(("/sums.sig", &published.signed["other"].1)), "by none of the registry's keys");
    refused(json!({}), Some(("/sums.sig", b"")), "is not valid");
    refused(json!({"signing_keys": {"gpg_public_keys": null}}), None, "no key or no signature");
    refused(
        json!({"signing_keys": {"gpg_public_keys": [{"ascii_armor": "?"}]}}),
        None,
        "keys for it can be read",
    );
    refused(json!({"protocols": ["4.0"]}), None, "speaks plugin protocol 4.0");
    refused(json!({"download_url": format!("ftp://{}/package.zip", registry.host)}), None, "has no TLS");
    refused(json!({}), Some(("/.well-known/terraform.json", b"{}")), "is not a registry of providers");

    registry.publish(published, json!({}));
    let wrong = registry.source().replace("3.9.0", "9.9.9");
    project
        .run(&format!("provider add {wrong}"))
        .exits(2)
        .says("no version 9.9.9; its newest are 3.10.0, 3.9.0");
    registry.put("/sums.sig", &published.signed["expired"].1[..]);
    project.run("validate -t stack.yaml").succeeds();
}

#[test]
fn opentofu_takes_the_registry_and_sinter_the_mirror_that_opentofu_makes_of_it() {
    let Some(published) = published() else { return };
    let (registry, maker) = (Site::start(), project!());
    registry.publish(published, json!({}));
    let services = format!(r#"services = {{ "providers.v1" = "http://{}/v1/providers/" }}"#, registry.host);
    maker.write("tofurc", format!("host \"{}\" {{\n{services}\n}}\n", registry.host));
    let wanted = json!({"source": format!("{}/acme/random", registry.host), "version": "3.9.0"});
    maker.write("main.tf.json", json!({"terraform": {"required_providers": {"random": wanted}}}).to_string());
    let tofu = |line: &str| {
        let mut command = setup::tofu(&maker).unwrap();
        Running::start(command.env("TF_CLI_CONFIG_FILE", maker.path("tofurc")).args(line.split(' ')))
            .wait()
            .succeeds()
    };
    tofu("init -no-color").says("(signed");
    tofu("providers mirror packed");
    registry.asked();

    let (mirror, folder) = (Site::start(), format!("{}/acme/random", registry.host));
    for name in ["index.json".into(), "3.9.0.json".into(), file_name()] {
        mirror.put(
            &format!("/m/{folder}/{name}"),
            fs::read(maker.path(format!("packed/{folder}/{name}"))).unwrap(),
        );
    }
    let through = |place: &str| project_with(&registry.source()).env("SINTER_TERRAFORM_MIRROR", place);
    let (url, packed) = (format!("http://{}/m", mirror.host), maker.path("packed"));
    for place in [&url, packed.to_str().unwrap(), maker.path(".terraform/providers").to_str().unwrap()] {
        let project = through(place);
        project.run("validate -t stack.yaml").succeeds();
        assert!(project.read("sinter.lock").contains(&digest()), "{place}");
    }
    assert_eq!(registry.asked(), [""; 0]);

    let listed =
        |hashes| json!({"archives": {platform(): {"url": file_name(), "hashes": hashes}}}).to_string();
    let wrong = listed(json!([format!("h1:{}=", "A".repeat(43))]));
    mirror.put(&format!("/m/{folder}/3.9.0.json"), &*wrong);
    maker.write(format!("packed/{folder}/3.9.0.json"), wrong);
    for place in [&url, packed.to_str().unwrap()] {
        through(place).run("validate -t stack.yaml").exits(2).says("does not have the checksum");
    }
    mirror.put(&format!("/m/{folder}/3.9.0.json"), listed(Value::Null));
    through(&url).run("validate -t stack.yaml").exits(2).says("has no `h1:` or `zh:` checksum");
}

#[test]
fn a_file_that_is_added_is_pinned() {
    let Some(binary) = setup::binary("random") else { return };
    let project = project!();
    project.write("stack.yaml", STACK);
    fs::copy(binary, project.path("plugin")).unwrap();
    project
        .run("provider add terraform:./plugin")
        .exits(2)
        .says("calls itself `random`, a name that is in use");
    project.run("provider add random terraform:./plugin").succeeds();
    project.run("validate -t stack.yaml").succeeds();
    // Its process may not have ended yet, and a program that runs cannot be written to.
    fs::remove_file(project.path("plugin")).unwrap();
    project.write("plugin", "another").run("validate -t stack.yaml").exits(2).says("pinned in sinter.lock");
}
