//! What a provider's process can reach, and what it is denied.

use std::time::Duration;

use serde_json::Value;
use sinter_harness::rest::Settings;
use sinter_harness::{Rest, Running};

use crate::probe::{self, attempt, deed, result};
use crate::servers::{Echo, greeter, socks};

fn with(mut deed: Value, key: &str, value: &str) -> Value {
    deed[key] = value.into();
    deed
}

#[test]
fn a_provider_is_denied_the_hosts_files_environment_and_ports() {
    let Some(project) = probe::project("") else { return };
    let project = project.env("HOST_ONLY", "correct-horse");
    project.write("private.txt", "battery-staple");
    let (port, connections) = greeter();

    let files = [project.path("private.txt"), "private.txt".into(), "/proc/1/environ".into()];
    for file in files {
        attempt(&project, deed("read", file.display())).exits(1).says("no such file").says("`allow.dirs = [");
    }
    attempt(&project, deed("write", "/made.txt")).exits(1).says("read-only file system");
    let environment = result(&project, deed("environment", ""));
    assert!(environment.contains("TF_PLUGIN_MAGIC_COOKIE="), "{environment}");
    assert!(!environment.contains("HOST_ONLY") && !environment.contains("SINTER_"), "{environment}");

    let address = format!("127.0.0.1:{port}");
    attempt(&project, deed("dial", &address))
        .exits(1)
        .says(&format!("denied tcp {address}"))
        .says("sinter.toml:1");
    attempt(&project, deed("GET", format!("http://{address}/"))).exits(1).says("allow.http = [{ origin");
    attempt(&project, deed("dial", format!("db.localhost:{port}")))
        .exits(1)
        .says("denied tcp look up db.localhost");
    let named = format!("http://api.localhost:{port}");
    attempt(&project, deed("GET", &named)).exits(1).says(&format!("denied http GET {named}/"));
    assert_eq!(*connections.lock().unwrap(), 0);

    let refusals =
        "function not implemented; address family not supported by protocol; operation not permitted";
    assert_eq!(result(&project, deed("rights", "")), refusals);

    // Nor does it inherit what the host's parent left open.
    probe::write(&project, [("it", deed("inherited", ""))]);
    let mut shell = project.program("bash");
    let line = "exec \"$0\" up open -t stack.yaml --yes --json 7<private.txt 42<private.txt";
    let finished = Running::start(shell.args(["-c", line]).arg(project.binary())).wait();
    assert_eq!(finished.succeeds().json()["outputs"]["it"], "found:");
}

#[test]
fn http_is_checked_given_its_credential_and_audited() {
    let rest = Rest::with(Settings { token: Some("correct-horse".into()), ..Settings::default() });
    let (origin, named) = (rest.url(), rest.url().replace("127.0.0.1", "api.localhost"));
    let bearer = r#"headers.authorization = { env = "TOKEN", prefix = "Bearer " }"#;
    let grants =
        [&origin, &named].map(|it| format!(r#"{{ origin = "{it}", path_prefix = "/things", {bearer} }}"#));
    let Some(project) = probe::project(&format!("allow.http = [{}]", grants.join(", "))) else { return };
    attempt(&project, deed("environment", "")).exits(1).says("the environment variable TOKEN is not set");
    let project = project.env("TOKEN", "correct-horse");

    let make = |origin: &str, path: &str| deed("make", format!("{origin}{path}"));
    probe::write(&project, [("direct", make(&origin, "/things")), ("proxied", make(&named, "/things"))]);
    project.up("web", "stack.yaml");
    assert_eq!(rest.objects("/things").len(), 2);
    let audit = project.run("events web --audit").succeeds().never_says("correct-horse");
    audit
        .says(&format!("reached http POST {origin}/things"))
        .says(&format!("reached http POST {named}/things"));
    assert!(!result(&project, deed("environment", "")).contains("correct-horse"));

    attempt(&project, make(&origin, "/others")).exits(1).says("widen `path_prefix");
    attempt(&project, with(make(&origin, "/things"), "in_plan", "yes")).exits(2).says("may only read");
    assert_eq!(rest.made(), 2);
    project.delete("web");
    assert_eq!(rest.objects("/things").len(), 0);
}

#[test]
fn https_ends_at_the_host_which_checks_the_server_and_hides_what_it_echoes() {
    let Some(project) = probe::project("") else { return };
    let Some(server) = Echo::with_tls(&project) else { return };
    let (proxy, _) = socks(server.port);
    let project =
        project.env("TOKEN", "correct-horse").env("HTTPS_PROXY", format!("socks5h://127.0.0.1:{proxy}"));
    let origins = [format!("https://127.0.0.1:{}", server.port), "https://cluster.test".into()];
    let grant = |trust: &str| {
        let keys =
            r#"client_certificate = "client.pem", client_key = "client.key", headers.x-key.env = "TOKEN""#;
        let grants = origins.each_ref().map(|origin| format!(r#"{{ origin = "{origin}", {keys}{trust} }}"#));
        probe::configure(&project, &format!("allow.http = [{}]", grants.join(", ")));
    };
    grant("");
    attempt(&project, deed("GET", &origins[0])).exits(1).says("certificate");
    assert_eq!(server.heads().len(), 0);

    grant(r#", ca_bundle = "ca.pem""#);
    for origin in &origins {
        let echo = result(&project, with(deed("PUT", format!("{origin}/a?b=c")), "text", "some text"));
        assert!(echo.starts_with("PUT /a?b=c") && echo.contains("x-key: *************"), "{echo}");
        let head = server.heads().pop().unwrap();
        assert!(head.contains("x-key: correct-horse") && !head.contains("proxy-"), "{head}");
    }
}

#[test]
fn a_granted_port_or_folder_works_as_it_is_written() {
    let rest = Rest::start();
    let address = rest.url().replace("http://", "");
    let dirs = r#"{ host = "in" }, { host = "out", guest = "/data", write = true }"#;
    let Some(project) = probe::project("") else { return };
    project.write("in/a.txt", "granted").write("private.txt", "battery-staple");
    std::os::unix::fs::symlink(project.path("private.txt"), project.path("in/link")).unwrap();
    for written in [address.clone(), address.replace("127.0.0.1", "localhost")] {
        probe::configure(&project, &format!("allow.tcp = [\"{written}\"]"));
        assert!(result(&project, deed("dial", written)).contains("200 OK"));
    }

    probe::configure(&project, &format!("allow.dirs = [{dirs}]"));
    let write = |path| with(deed("write", path), "text", "made");
    attempt(&project, with(write("/data/b.txt"), "in_plan", "yes")).exits(2).says("read-only file system");
    assert!(!project.exists("out"));
    assert_eq!(result(&project, deed("read", "a.txt")), "granted");
    attempt(&project, deed("read", "link")).exits(1).never_says("battery-staple");
    attempt(&project, write("b.txt")).exits(1).says("read-only file system");
    result(&project, write("/data/b.txt"));
    assert_eq!(project.read("out/b.txt"), "made");
    attempt(&project, deed("setuid", "/data/b.txt")).exits(1).says("operation not permitted");
    attempt(&project, with(write("/data/c.txt"), "in_plan", "yes")).exits(2).says("read-only file system");
}

#[test]
fn no_folder_is_granted_within_one_that_the_provider_can_write() {
    for inner in [r#"host = "out/in", guest = "/in""#, r#"host = "in", guest = "/data/in""#] {
        let dirs =
            format!(r#"allow.dirs = [{{ host = "out", guest = "/data", write = true }}, {{ {inner} }}]"#);
        let Some(project) = probe::project(&dirs) else { return };
        project.write("in/a.txt", "").write("out/in/a.txt", "");
        attempt(&project, deed("environment", "")).exits(1).says("grant them apart");
    }
}

#[test]
fn a_binary_that_changes_under_a_server_is_not_run() {
    let Some(project) = probe::project("") else { return };
    let server = project.serve("");
    let client = server.client_project();
    probe::write(&client, [("it", deed("environment", ""))]);
    client.json("preview web -t stack.yaml");
    std::fs::remove_file(project.path("terraform-provider-probe")).unwrap();
    project.write("terraform-provider-probe", "another");
    probe::up(&client, "web").wait().exits(1).says("has changed or gone").never_says("undecided");
}

#[test]
fn a_provider_is_held_to_its_limits() {
    let rest = Rest::with(Settings { latency: Duration::from_millis(50), ..Settings::default() });
    let Some(project) = probe::project("") else { return };
    let limit = |limits: &str| {
        probe::configure(
            &project,
            &format!("allow.http = [{{ origin = \"{}\" }}]\nlimits.{limits}", rest.url()),
        );
    };
    let things = || rest.url() + "/things";
    limit("parallel = 2");
    probe::write(&project, (0..8).map(|index| (format!("r{index}"), deed("make", things()))));
    project.up("web", "stack.yaml");
    assert!(rest.made() == 8 && rest.peak_concurrency() <= 2, "{}", rest.peak_concurrency());

    limit("memory = \"1MiB\"");
    attempt(&project, with(deed("POST", things()), "text", &"a".repeat(1_100_000)))
        .exits(1)
        .says("`limits.memory`");
    limit("answer = \"1KiB\"");
    let large = with(deed("GET", things()), "text", &"a".repeat(2000));
    attempt(&project, large).exits(1).says("`limits.answer`");
    assert_eq!(rest.made(), 8);
}

#[test]
fn where_it_cannot_be_confined_a_provider_runs_only_if_its_table_says_so() {
    let server = Echo::start();
    let origin = format!("http://api.localhost:{}", server.port);
    let Some(project) = probe::project("") else { return };
    // With no schema in its cache, the refusal comes before anything is begun.
    let (tools, cache) = (project.path("tools"), project.path("cache"));
    let project = project.env("PATH", tools).env("SINTER_CACHE", cache).env("TOKEN", "correct-horse");
    project.write("private.txt", "battery-staple");
    let read = || deed("read", "private.txt");
    attempt(&project, read()).exits(2).says("`bwrap` is not on PATH").says("`allow.unconfined = true`");

    project.write("tools/bwrap", "#!/bin/sh\necho 'bwrap: no namespaces here' >&2\nexit 1\n");
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(project.path("tools/bwrap"), executable).unwrap();
    attempt(&project, read()).exits(2).says("no namespaces here").says("`allow.unconfined = true`");

    let grant = format!(r#"allow.http = [{{ origin = "{origin}", headers.x-key.env = "TOKEN" }}]"#);
    probe::configure(&project, &format!("allow.unconfined = true\n{grant}"));
    assert_eq!(result(&project, read()), "battery-staple");
    assert!(!result(&project, deed("environment", "")).contains("correct-horse"));
    result(&project, deed("GET", origin));
    assert!(server.heads()[0].contains("x-key: correct-horse"));
}

#[test]
fn a_program_that_is_no_provider_is_refused_with_the_reason() {
    let Some(project) = probe::project("") else { return };
    let executable = || std::os::unix::fs::PermissionsExt::from_mode(0o755);
    for (allow, script, reason) in [
        (false, "", "an interpreter or a loader that it cannot see"),
        (true, "echo '1|4|tcp|here|netrpc'", "version 4 of the plugin protocol"),
        (true, "echo hello", "but prints `hello`"),
        (true, "echo sorry >&2; exit 3", "exited with status 3; it last wrote: sorry"),
    ] {
        project.write("other", format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(project.path("other"), executable()).unwrap();
        let table = format!("[providers.probe]\nsource = \"terraform:./other\"\nallow.unconfined = {allow}");
        project.write("sinter.toml", table);
        attempt(&project, deed("environment", "")).exits(2).says(reason);
    }
}
