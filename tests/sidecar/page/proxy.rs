//! The page behind TLS, and under a reverse proxy's path.

use std::net::TcpStream;

use serde_json::Value;
use sinter_harness::{Running, Server, free_port, project, require, wait_until};

use crate::browser::Browser;

#[test]
fn the_page_works_behind_tls_and_under_a_path_of_nginx() {
    let (Some(browser), Some(openssl), Some(nginx)) =
        (Browser::start(), require("openssl"), require("nginx"))
    else {
        return;
    };
    let project = project!().env("SINTER_TOKEN", Server::TOKEN);
    project.write("web.yaml", "resources: {a: {type: test::Value, properties: {value: 1}}}");
    project.up("web", "web.yaml");
    let line = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=sinter";
    Running::start(project.program(openssl).args(line.split_whitespace())).wait().succeeds();
    let (port, front) = (free_port(), free_port());
    let _server =
        project.spawn(&format!("serve --listen 127.0.0.1:{port} --tls-cert cert.pem --tls-key key.pem"));

    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path tmp;"))
        .concat();
    let server = format!(
        "listen 127.0.0.1:{front} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
         location /tools/sinter/ {{ proxy_pass https://127.0.0.1:{port}/; }}
         location / {{ return 404; }}"
    );
    project.write(
        "nginx.conf",
        format!("daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {temporary} server {{ {server} }} }}"),
    );
    let _proxy = Running::start(
        project.program(nginx).args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(project.root()),
    );
    wait_until("both to listen", || {
        [port, front].iter().all(|it| TcpStream::connect(("127.0.0.1", *it)).is_ok())
    });

    for page in [format!("https://127.0.0.1:{port}/"), format!("https://127.0.0.1:{front}/tools/sinter/")] {
        browser.open(&format!("{page}#token={}", Server::TOKEN));
        browser.wait_for_count(".node.ready", 1);
        browser.wait_for_count("#history a", 1);
        browser.click("#history a");
        browser.wait_for_text(".changes", "created a");
        browser.wait_for_text("#link", "live");
        assert_eq!(browser.evaluate("location.href"), format!("{page}#stack=web&revision=1"));
    }
    assert_eq!(browser.errors(), [] as [Value; 0]);
}
