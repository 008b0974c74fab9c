use std::time::Duration;

use super::*;

const SAMPLE: &str = r#"
[providers.api]
source = "./api.wasm"
config = { base_url = "http://127.0.0.1:8080", password = { env = "PASSWORD" } }
allow.http = [{ origin = "http://127.0.0.1:8080", headers = { Authorization = { env = "API_TOKEN", prefix = "Bearer " } } }]
allow.tcp = ["127.0.0.1:5432"]
allow.dirs = [{ host = "./public", guest = "/", write = true }]
allow.child_stacks = { chance = "random" }
limits = { memory = "128MiB", call = "5s", rate = "200/s" }
"#;

fn parse(text: &str) -> Result<Config, Diagnostics> {
    Config::parse("sinter.toml", text, Path::new("/project"))
}

fn errors(text: &str) -> Vec<String> {
    parse(text).unwrap_err().to_string().lines().map(String::from).collect()
}

#[test]
fn a_table_gives_grants_and_limits() {
    let config = parse(SAMPLE).unwrap();
    let api = &config.providers["api"];
    assert_eq!(api.allow.dirs[0].host, Path::new("/project/public"));
    assert_eq!(api.whereabouts(), "[providers.api] at sinter.toml:2");
    let (call, spacing) = (Duration::from_secs(5), Some(Duration::from_millis(5)));
    assert_eq!(
        api.limits,
        Limits { memory: 128 << 20, call, parallel: 64, spacing, answer: 16 << 20, outage: None }
    );
    assert_eq!(config.providers["random"].limits.parallel, 1024);
}

#[test]
fn all_errors_come_at_once_with_their_places_and_the_nearest_names() {
    let text = "[providers.api]\nsource = \"./a.wasm\"\nalow.tcp = []\nlimits = { memory = \"lots\", parallel = 0 }\n\
                allow.child_stacks = { a = \"randon\" }\nallow.http = [{ origin = \"https://a.test/v1\" }]\n[providers.b]\n";
    assert_eq!(
        errors(text),
        [
            "sinter.toml:3:1: unknown key `alow`; did you mean `allow`?",
            "sinter.toml:4:21: `lots` is not a size; expected a whole number and a unit, such as `256MiB`",
            "sinter.toml:4:40: `parallel` is from 1 to 100000",
            "sinter.toml:5:28: no provider is named `randon`; did you mean `random`?",
            "sinter.toml:6:26: an origin ends after its port; give a path in `path_prefix`",
            "sinter.toml:7:1: the key `source` is missing",
        ]
    );
}

#[test]
fn a_mistake_in_an_http_grant_is_named() {
    for (keys, expected) in [
        (r#"origin = "https://*.com""#, "a wildcard stands for the subdomains"),
        (r#"origin = "https://a.*.test""#, "a wildcard stands for the subdomains"),
        (r#"origin = "https://*a.b.test""#, "a wildcard stands for the subdomains"),
        (r#"origin = "https://*.a.test", auth.login = { url = "/in", token = "/t" }"#, "with no wildcard"),
        (r#"kubeconfig = "k", auth.command = ["a"]"#, "`auth` cannot stand beside `kubeconfig`"),
        (
            r#"kubeconfig = "k", reads = [{ form = "a", query = "a", values = [] }]"#,
            "expected one of `header`",
        ),
        (r#"kubeconfig = "k", reads = [{ form = "a" }]"#, "the key `values` is missing"),
    ] {
        let found = errors(&format!("[providers.a]\nsource = \"./a.wasm\"\nallow.http = [{{ {keys} }}]"));
        assert!(found.len() == 1 && found[0].contains(expected), "{keys}: {found:?}");
    }
    for (auth, expected) in [
        (r#"command = ["a"], aws = {}"#, "expected one of `oauth2`"),
        (r#"command = "gh auth token""#, "expected an array"),
        (r#"command = ["gh auth token"]"#, "give each word on its own"),
        (r#"command = ["./token.sh --fresh"]"#, "give each word on its own"),
        ("command = []", "expected a program and its arguments"),
        (r#"login = { url = "/in", token = "auth.token" }"#, "expected a JSON Pointer"),
        (r#"oauth2 = { token_url = "/token" }"#, "the key `client_id` is missing"),
        (r#"oauth2 = { token_url = "/token", client_id = "a", scope = [] }"#, "did you mean `scopes`?"),
        (r#"aws = { access_key_id = "a" }"#, "needs `secret_access_key`"),
        (r#"aws = {}, prefix = "a""#, "`prefix` has no meaning"),
    ] {
        let grant = format!("{{ origin = \"https://a.test\", auth = {{ {auth} }} }}");
        let found = errors(&format!("[providers.a]\nsource = \"./a.wasm\"\nallow.http = [{grant}]"));
        assert!(found.len() == 1 && found[0].contains(expected), "{auth}: {found:?}");
    }
}

#[test]
fn a_duplicate_key_and_a_syntax_error_are_both_reported() {
    let found = errors("[providers.a]\nsource = \"./a.wasm\"\nsource = \"./b.wasm\"\nlimits = = 3\n");
    assert!(found[0].starts_with("sinter.toml:3:1: duplicate key"), "{found:?}");
    assert!(found[1].starts_with("sinter.toml:4:"), "{found:?}");
}

#[test]
fn a_pasted_space_or_quote_is_named() {
    assert!(errors("[providers.a]\nsource =\u{a0}\"./a.wasm\"")[0].contains("U+00A0"));
    assert!(errors("[providers.a]\nsource = “./a.wasm”")[0].contains("U+201C"));
}

#[test]
fn the_fingerprint_follows_meaning_and_not_layout() {
    let fingerprint = |text: &str| parse(text).unwrap().fingerprint();
    let relaid =
        format!("\u{feff}# A comment.{}", SAMPLE.replace('\n', "\r\n\r\n").replace("\"5s\"", "'5s'"));
    assert_eq!(fingerprint(SAMPLE), fingerprint(&relaid));
    assert_ne!(fingerprint(SAMPLE), fingerprint(&SAMPLE.replace("write = true", "write = false")));
    assert_ne!(
        fingerprint(SAMPLE),
        Config::parse("sinter.toml", SAMPLE, Path::new("/other")).unwrap().fingerprint()
    );
    assert_eq!(fingerprint("# Nothing yet.\n"), Config::default().fingerprint());
}

#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let pieces = ["\"", "=", "[", "]", "{", "}", ",", ".", "\n", "é", "0", "-1", "1e999", "true", "\0", ""];
    let mut refused = 0;
    for _ in 0..2000 {
        let mut text = SAMPLE.to_owned();
        let start = random.usize(..text.len());
        text.replace_range(
            start..text.len().min(start + random.usize(..12)),
            pieces[random.usize(..pieces.len())],
        );
        refused += usize::from(parse(&text).is_err());
    }
    assert!(refused > 1000);
    assert!(parse(&format!("[providers.a]\nconfig.a = {}", "[".repeat(100_000))).is_err());
}

#[test]
fn a_range_holds_its_own_addresses_only() {
    let holds = |range, address: &str| Network::parse(range).unwrap().contains(address.parse().unwrap());
    assert!(
        holds("10.0.0.0/8", "10.9.8.7") && holds("10.0.0.0/8", "::ffff:10.9.8.7") && holds("::/0", "fd00::1")
    );
    assert!(!holds("10.0.0.0/8", "11.0.0.0") && !holds("10.0.0.7", "10.0.0.6") && !holds("::/0", "10.0.0.1"));
    assert!(Network::parse("10.0.0.0/33").is_err());
}

#[test]
fn only_a_program_can_be_unconfined() {
    let table = |source| format!("[providers.a]\nsource = \"{source}\"\nallow.unconfined = true");
    assert_eq!(parse(&table("terraform:./a")).unwrap().grants("a")[0].0, "unconfined");
    assert!(errors(&table("./a.wasm"))[0].contains("a component is always confined"));
}
