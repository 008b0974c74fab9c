use serde_json::{Value, json};
use sinter_harness::{Finished, Project, project, require, wait_until};

use crate::outcome::{Scenario, changes, text};
use crate::servers::run;

fn openssl(project: &Project, line: &str) -> Finished {
    run(project.program("openssl").args(line.split_whitespace()))
}

fn key(algorithm: &str) -> Value {
    json!({"type": "tls::PrivateKey", "properties": {"algorithm": algorithm}})
}

fn self_signed(mut properties: Value) -> Value {
    properties["private_key"] = "${key.pem}".into();
    properties["common_name"] = "a.test".into();
    json!({"key": key("ecdsa-p256"), "leaf": {"type": "tls::Certificate", "properties": properties}})
}

#[test]
fn tls_passes_the_kit_with_keys_that_openssl_made() {
    let Some(_) = require("openssl") else { return };
    let project = project!();
    let sample = |kind: &str, command: &str| {
        let pem = openssl(&project, command).succeeds().stdout;
        let named = |name| json!({"private_key": pem, "common_name": name});
        json!({"type": kind, "create": named("a"), "updates": [named("b")]})
    };
    let samples = json!([
        {"type": "PrivateKey", "create": {}, "updates": [{"keepers": 1}]},
        sample("Authority", "genrsa -traditional 2048"),
        sample("Certificate", "ecparam -genkey -name prime256v1"),
    ]);
    project.write("samples.json", samples.to_string()).run("provider test tls").succeeds();
}

#[test]
fn openssl_verifies_a_chain_with_a_key_of_each_kind() {
    let Some(_) = require("openssl") else { return };
    let project = project!();
    let resources = json!({
        "root_key": key("rsa-2048"), "middle_key": key("ecdsa-p384"), "key": key("ecdsa-p256"),
        "root": {"type": "tls::Authority", "properties": {
            "private_key": "${root_key.pem}", "common_name": "Röot, CN=x", "valid_for": "50y",
        }},
        "middle": {"type": "tls::Authority", "properties": {
            "private_key": "${middle_key.pem}", "common_name": "Middle", "max_path_length": 0,
            "ca_certificate": "${root.pem}", "ca_private_key": "${root_key.pem}",
        }},
        "leaf": {"type": "tls::Certificate", "properties": {
            "private_key": "${key.pem}", "common_name": "leaf", "dns_names": ["*.a.test"], "ip_addresses": ["::1"],
            "usages": ["server"], "ca_certificate": "${middle.pem}", "ca_private_key": "${middle_key.pem}",
        }},
    });
    let names = ["root.pem", "middle.pem", "leaf.pem", "key.pem", "key.public_pem"];
    for (name, pem) in names.iter().zip(project.evaluate(resources, &names)) {
        project.write(name, text(&pem));
    }
    let verify = |options| {
        openssl(
            &project,
            &format!("verify -x509_strict -CAfile root.pem -untrusted middle.pem {options} leaf.pem"),
        )
    };
    verify("-purpose sslserver -verify_hostname b.a.test -verify_ip ::1").succeeds();
    verify("-purpose sslclient").exits(2);
    verify("-verify_hostname b.test").exits(2);
    for line in ["pkey -in key.pem -pubout", "x509 -in leaf.pem -noout -pubkey"] {
        assert_eq!(openssl(&project, line).succeeds().stdout, project.read("key.public_pem"));
    }
    project.run("show s --json").succeeds().never_says("PRIVATE KEY");
}

#[test]
fn a_certificate_is_renewed_only_when_it_is_near_its_end() {
    let project = project!();
    project.converge(self_signed(json!({})));
    assert!(project.drift().is_empty());
    assert_eq!(changes(&project.converge(self_signed(json!({})))), [""; 0]);

    let brief = self_signed(json!({"valid_for": "1h", "renew_before": "59m 59s"}));
    let first = project.evaluate(brief.clone(), &["leaf.serial", "key.pem"]);
    wait_until("the certificate to be due", || project.drift().contains_key("leaf"));
    let second = project.evaluate(brief, &["leaf.serial", "key.pem"]);
    assert!(first[0] != second[0] && first[1] == second[1]);
}

#[test]
fn an_authority_with_another_key_is_refused() {
    let project = project!();
    let mut resources = self_signed(json!({"ca_certificate": "${ca.pem}", "ca_private_key": "${key.pem}"}));
    resources["ca_key"] = key("ecdsa-p256");
    resources["ca"] = json!({"type": "tls::Authority", "properties": {"private_key": "${ca_key.pem}", "common_name": "CA"}});
    project.attempt(resources).exits(1).says("not the key of `ca_certificate`").never_says("PRIVATE KEY");
}

#[test]
fn an_address_is_certified_as_an_address_wherever_it_is_written() {
    let Some(_) = require("openssl") else { return };
    let project = project!();
    let mut resources = self_signed(json!({"dns_names": ["b.test", "10.0.0.8"]}));
    resources["bare"] = json!({"type": "tls::Certificate", "properties": {"private_key": "${key.pem}", "common_name": "10.0.0.7"}});
    let expected = ["DNS:b.test, IP Address:10.0.0.8", "IP Address:10.0.0.7"];
    for (pem, names) in project.evaluate(resources, &["leaf.pem", "bare.pem"]).iter().zip(expected) {
        project.write("leaf.pem", text(pem));
        let shown = openssl(&project, "x509 -in leaf.pem -noout -ext subjectAltName").succeeds().stdout;
        assert_eq!(shown.lines().last().unwrap().trim(), names);
    }
}

/// Certificates `c0`, `c1`, …, each signed by the one before.
fn chain(links: &[(&str, Value)]) -> Value {
    let mut resources = json!({"key": key("ecdsa-p256")});
    for (index, (kind, properties)) in links.iter().enumerate() {
        let mut properties = properties.clone();
        properties["private_key"] = "${key.pem}".into();
        properties["common_name"] = format!("c{index}").into();
        if index > 0 {
            properties["ca_certificate"] = format!("${{c{}.pem}}", index - 1).into();
            properties["ca_private_key"] = "${key.pem}".into();
        }
        resources[format!("c{index}")] = json!({"type": format!("tls::{kind}"), "properties": properties});
    }
    resources
}

#[test]
fn no_authority_is_issued_beyond_the_path_length_of_any_above_it() {
    let project = project!();
    let links =
        [json!({"max_path_length": 1}), json!({}), json!({})].map(|properties| ("Authority", properties));
    project.converge(chain(&links[..2]));
    project.attempt(chain(&links)).exits(2).says("c2").says("leaves no room");
}

#[test]
fn a_certificate_ends_with_its_authority_and_is_renewed_with_it() {
    let project = project!();
    let resources = |span| chain(&[("Authority", json!({"valid_for": span})), ("Certificate", json!({}))]);
    let ends = project.evaluate(resources("1d"), &["c0.not_after", "c1.not_after"]);
    assert_eq!(ends[0], ends[1]);
    assert!(project.drift().is_empty());
    assert_eq!(changes(&project.converge(resources("1d"))), [""; 0]);

    let later = project.evaluate(resources("1y"), &["c0.not_after", "c1.not_after"]);
    assert!(text(&ends[1]) < text(&later[1]) && text(&later[1]) < text(&later[0]));
}

#[test]
fn a_certificate_that_would_be_due_at_once_is_rejected() {
    let resources = self_signed(json!({"valid_for": "1d", "renew_before": "24h"}));
    project!().attempt(resources).exits(2).says("renew_before").says("must be less than `valid_for`");
}

#[test]
fn a_key_that_is_in_use_is_imported_and_never_shown() {
    let Some(_) = require("openssl") else { return };
    for (algorithm, command) in
        [("ecdsa-p384", "ecparam -genkey -name secp384r1"), ("rsa-2048", "genrsa -traditional 2048")]
    {
        let project = project!();
        let pem = openssl(&project, command).succeeds().stdout;
        let secret = pem.lines().rev().nth(2).unwrap();
        let import = |algorithm, file: &str| {
            project.write("stack.json", json!({"resources": {"k": key(algorithm)}}).to_string());
            project.run(&format!("import s k --id-file {file} -t stack.json --yes")).never_says(secret)
        };
        project.write("key.pem", pem.replace('\n', "\r\n")).write("cut.pem", &pem[..pem.len() - 40]);
        import(algorithm, "cut.pem").exits(2).says("expected an unencrypted");
        import("ecdsa-p256", "key.pem").exits(2).says(&format!("set `algorithm: \"{algorithm}\"`"));
        import(algorithm, "key.pem").succeeds();
        let public = project.evaluate(json!({"k": key(algorithm)}), &["k.public_pem"]);
        assert_eq!(public[0], openssl(&project, "pkey -pubout -in key.pem").succeeds().stdout);
        project.run("show s --json").succeeds().never_says("PRIVATE");
    }
}
