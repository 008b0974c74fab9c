//! The real AWS provider with no endpoint and no key in its `config`, as an operator would write it. The host's
//! own proxy leads every name to moto.

use std::collections::HashSet;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use sinter_harness::{Project, require, wait_until};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use crate::probe::{self, Process, kill_host, wait_until_gone};
use crate::setup::{self, Moto, elements};

const NAMES: [&str; 4] = ["*", "*.eu-west-1", "*.s3.eu-west-1", "*.s3-control.eu-west-1"];

/// Ends each tunnel's TLS with the certificate in `amazon.pem`, and passes what is inside to moto.
fn start_proxy(runtime: &Runtime, project: &Project, moto: u16) -> Option<String> {
    let names = NAMES.map(|name| format!("DNS:{name}.amazonaws.com")).join(",");
    let line = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=moto -keyout amazon.key \
         -out amazon.pem -addext basicConstraints=CA:FALSE -addext subjectAltName={names}"
    );
    assert!(project.program(require("openssl")?).args(line.split(' ')).output().unwrap().status.success());
    let certificate = CertificateDer::from_pem_file(project.path("amazon.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(project.path("amazon.key")).unwrap();
    #[expect(deprecated, reason = "ring is the one back end that is built")]
    let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = TlsAcceptor::from(Arc::new(config.with_single_cert(vec![certificate], key).unwrap()));

    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let tls = tls.clone();
            tokio::spawn(async move {
                let mut client = BufReader::new(client);
                while client.read_line(&mut String::new()).await? > "\r\n".len() {}
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                let mut server = TcpStream::connect(("127.0.0.1", moto)).await?;
                copy_bidirectional(&mut tls.accept(client).await?, &mut server).await
            });
        }
    });
    Some(url)
}

/// Adds three VPCs to a stack, and kills the host once a create has begun. Gives the processes that it had started.
fn interrupt(project: &Project, stack: &str, resources: &mut Value, round: usize) -> Vec<Process> {
    for index in 0..3 {
        let properties = json!({"cidr_block": format!("10.{round}.{index}.0/24")});
        resources[format!("vpc{round}_{index}")] = json!({"type": "aws::vpc", "properties": properties});
    }
    project.write("stack.yaml", json!({"resources": resources}).to_string());
    // The journal has one file beside its calls.
    let begun = || project.path(".sinter/calls").read_dir().map_or(0, Iterator::count).max(1);
    let (before, mut host) = (begun(), probe::up(project, stack));
    wait_until("a create has begun", || begun() > before || !host.is_running());
    kill_host(&mut host)
}

#[test]
fn over_https_and_without_the_key_it_makes_each_vpc_once_however_its_host_dies() {
    let (Some(moto), Some(table)) = (Moto::start(), setup::table("aws")) else { return };
    let (runtime, project) = (Runtime::new().unwrap(), moto.project(sinter_harness::project!()));
    let Some(proxy) = start_proxy(&runtime, &project, moto.port) else { return };
    let trusted = project.path("amazon.pem");
    let project = project.env("https_proxy", &proxy).env("HTTPS_PROXY", proxy).env("no_proxy", "127.0.0.1");
    let project = project.env("SSL_CERT_FILE", trusted);
    let keys = format!("aws_access_key_id = {}\naws_secret_access_key = {}", moto.key_id, moto.secret_key);
    project.write("aws/credentials", format!("[dev]\n{keys}\n"));
    let grant = r#"{ origin = "https://*.amazonaws.com", auth = { aws = { profile = "dev" } } }"#;
    project.write(
        "sinter.toml",
        format!("{table}config = {{ region = \"eu-west-1\" }}\nallow.http = [{grant}]"),
    );

    let kills: usize = std::env::var("SINTER_TEST_KILLS").map_or(1, |count| count.parse().unwrap());
    let mut resources = json!({});
    for round in 0..kills {
        wait_until_gone(&interrupt(&project, "net", &mut resources, round));
    }
    // Over HTTPS an upload is streamed, with its checksum after it.
    let object = json!({"bucket": "${bucket.id}", "key": "day=1/a key.txt", "content": "some text"});
    resources["bucket"] = json!({"type": "aws::s3_bucket", "properties": {"bucket": "uploads"}});
    resources["object"] = json!({"type": "aws::s3_object", "properties": object});
    let outputs = json!({"digest": {"value": "${object.etag}"}});
    project.write("stack.yaml", json!({"resources": resources, "outputs": outputs}).to_string());
    assert_eq!(project.up("net", "stack.yaml")["outputs"]["digest"], "552e21cd4cd9918678e3c1a0df491bc3");

    // The account has one of its own.
    let vpcs = || elements(&moto.query_in("eu-west-1", "ec2", "Action=DescribeVpcs"), "vpcId").len() - 1;
    assert_eq!(vpcs(), 3 * kills);
    let audit = project.run("events net --audit").succeeds().never_says("denied");
    audit.says("reached http POST https://ec2.eu-west-1.amazonaws.com/").never_says(&moto.key_id);
    project.delete("net");
    assert_eq!(vpcs(), 0);

    for round in 0..(kills * 2).div_ceil(5) {
        let stack = format!("net{round}");
        let processes = interrupt(&project, &stack, &mut json!({}), round);
        processes.iter().for_each(Process::kill);
        wait_until_gone(&processes);
        let next = probe::up(&project, &stack).wait();
        assert!(next.status == Some(0) || next.stderr.contains("sinter resolve"), "{next}");
    }
    let all = moto.query_in("eu-west-1", "ec2", "Action=DescribeVpcs");
    // Each VPC lists its own range once more, among those that are associated with it.
    let ranges = elements(&all, "cidrBlock");
    assert_eq!(ranges.len(), 2 * ranges.iter().collect::<HashSet<_>>().len(), "{all}");
}
