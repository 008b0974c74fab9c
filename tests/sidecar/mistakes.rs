//! The mistakes that operators and tenants make, and what each is told.

use reqwest::Method;
use serde_json::{Value, json};
use sinter_harness::{Rest, Server, wait_until};

use crate::client::{Exchange, body, converge, delete, each, metrics, outcome, text, thing, values};
use crate::hosting::url;
use crate::site::{Site, token};
use crate::suite::project;

const ACME: &str = "[tenants.acme]\nstacks = 'acme-*'\n";

fn warnings(answer: &Value) -> String {
    answer.get("warnings").map(|warnings| each(warnings, "message").join("\n")).unwrap_or_default()
}

fn reload(server: &Server) -> String {
    warnings(&server.post("/v1/reload").expect(200))
}

#[test]
fn a_reload_and_a_start_warn_of_stacks_that_have_lost_their_tenant() {
    let project = project();
    let mut server = project.write("sinter.toml", ACME).serve("");
    for stack in ["acme-a", "acme-b", "acme-gone", "own"] {
        converge(&server, stack, &body(values(["v"])));
    }
    delete(&server, "acme-gone");
    assert_eq!(reload(&server), "");

    project.write("sinter.toml", ACME.replace('*', ""));
    let (warned, stranded) = (reload(&server), "until one does again: `acme-a`, `acme-b`");
    assert!(warned.contains("did you mean `acme-*`?") && warned.ends_with(stranded), "{warned}");
    project.write("sinter.toml", ACME);
    assert_eq!(reload(&server), "");

    project.write("sinter.toml", "# No tenants.\n");
    server.restart();
    wait_until("the warning", || server.process.stderr().contains(stranded));
}

#[test]
fn a_reload_warns_of_stacks_that_a_tenant_gains_until_each_has_had_an_up() {
    let project = project();
    let server = project.write("sinter.toml", ACME).serve("");
    for stack in ["acme-gone", "acme2"] {
        converge(&server, stack, &body(values(["v"])));
    }
    delete(&server, "acme-gone");
    project.write("sinter.toml", "[tenants.next]\nstacks = 'acme*'\n");
    let warned = reload(&server);
    let [operators, neighbours] = warned.lines().collect::<Vec<_>>()[..] else { panic!("{warned}") };
    assert!(
        operators.contains("of no tenant now belong to tenant `next`") && operators.ends_with(": `acme2`")
    );
    assert!(neighbours.contains("of tenant `acme` now belong") && neighbours.ends_with(": `acme-gone`"));
    converge(&server, "acme2", &body(values(["v"])));
    assert_eq!(reload(&server), neighbours);
}

#[test]
fn a_denial_names_its_request_once() {
    let (project, rest) = (project(), Rest::start());
    let table = rest.provider_table("api");
    let server = project.write("sinter.toml", table.split("allow.http").next().unwrap()).serve("");
    let report =
        outcome(&server, &server.put("/v1/stacks/web").json(&body(json!({"a": thing("a")}))).expect(202));
    let reason = text(&report["reason"]);
    assert!(reason.contains("(denied: to allow it, add `allow.http"), "{reason}");
    assert_eq!(reason.matches(&format!("{}/things", rest.url())).count(), 1, "{reason}");
}

#[test]
fn a_reload_tells_what_is_wrong_with_a_token_or_a_tenants_providers() {
    let project = project();
    project.write("sinter.toml", ACME).write("tokens.toml", token("a", "tenant = '*'"));
    let server = project.serve("--tokens tokens.toml");
    for (reach, warning) in [
        ("prefixes = ['acme-*']", "a prefix has no `*`"),
        ("prefixes = []", "reaches no stack"),
        ("prefixes = ['acme']", "also stacks of no tenant"),
    ] {
        project.write("tokens.toml", token("a", reach) + &token("fine", "prefixes = ['acme-', 'acme-x']"));
        let warned = reload(&server);
        assert!(warned.contains(warning) && warned.lines().count() == 1, "{warned}");
    }
    let reversed =
        format!("{ACME}providers = {{ acme_fs = 'fs' }}\n[providers.acme_fs]\nsource = 'builtin:fs'");
    for (config, reach, reason) in [
        (ACME, "", "tokens.toml:2:8: the config has tenants, so token \"a\" needs a `tenant`"),
        (ACME, "tenant = 'Acme'", "did you mean \"acme\"?"),
        (ACME, "tenant = “acme”", "U+201C"),
        (reversed.as_str(), "", "as in `fs = \"acme_fs\"`"),
    ] {
        project.write("sinter.toml", config).write("tokens.toml", token("a", reach));
        let refused = server.post("/v1/reload").expect(422);
        assert!(text(&refused["detail"]).contains(reason), "{refused}");
    }
}

#[test]
fn a_tenant_learns_which_names_it_has_and_from_a_preview_what_its_quota_would_refuse() {
    let site = Site::with(|it| it.replace("# The limits of acme.", "limits = { stacks = 1, resources = 2 }"));
    for (token, reached) in [("acme", "only `acme-*`, `acme`"), ("acme-by-prefix", "only `acme-*`")] {
        let refused = site.request(token, Method::GET, "/v1/stacks/web").expect(403);
        assert!(text(&refused["detail"]).ends_with(reached), "{refused}");
    }

    let preview = |stack: &str, size: u32| {
        let request = site.request("acme", Method::POST, &format!("/v1/stacks/{stack}/preview"));
        warnings(&request.json(&body(values((0..size).map(|it| format!("v{it}"))))).expect(200))
    };
    assert_eq!(preview("acme-a", 2), "");
    assert!(preview("acme-a", 3).contains("room for 2 resources, and it would have 3"));
    site.converge("acme-a", &body(json!({})));
    assert!(preview("acme-b", 1).contains("`limits.stacks`"));
    assert!(!metrics(&site.server).contains("sinter_quota_refusals_total{"));

    let client = site.server.client_project();
    client.run("provider inspect").exits(2).says("the server's providers");
}

#[test]
fn a_failure_of_tls_is_put_in_words() {
    let project = project().env("SINTER_TOKEN", "token");
    let pem = |label: &str, der: &[u8]| {
        let digits = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, der);
        format!("-----BEGIN {label}-----\n{digits}\n-----END {label}-----\n")
    };
    for name in ["own", "other"] {
        let mut subject = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
        subject.distinguished_name.push(rcgen::DnType::CommonName, name);
        let key = rcgen::KeyPair::generate().unwrap();
        project.write(format!("{name}.crt"), pem("CERTIFICATE", subject.self_signed(&key).unwrap().der()));
        project.write(format!("{name}.key"), pem("PRIVATE KEY", &key.serialize_der()));
    }
    let serve = "serve --listen 127.0.0.1:0 --tls-cert own.crt --tls-key";
    project.run(&format!("{serve} other.key")).exits(2).says("the key is not that of");

    let process = project.spawn(&format!("{serve} own.key"));
    let (list, project) =
        (format!("list --server {}", url(&process)), project.env("SSL_CERT_FILE", "other.crt"));
    project.run(&list).exits(2).says("not signed by a trusted authority").says("SSL_CERT_FILE");
    project.run(&list.replace("https", "http")).exits(2).says("write https://");
}
