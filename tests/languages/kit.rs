//! `provider test` and `provider add` on the Rust probe: what they make of a flaw, a recording and a new version.

use serde_json::{Value, json};
use sinter_harness::rest::Settings;
use sinter_harness::{Project, Rest};

use crate::probe;

const TOKEN: &str = "token-of-the-account";
const KEY: &str = "key/of the+table";
const REHEARSED: [&str; 5] =
    ["gone-is-seen", "secret-kept", "write-in-doubt", "success-is-shown", "no-guess"];

fn with_service() -> Option<(Project, Rest)> {
    let rest = Rest::with(Settings { token: Some(TOKEN.into()), ..Settings::default() });
    let keys = format!(
        "config.key = {{ env = \"PROBE_KEY\" }}\n\
         allow.http = [{{ origin = \"{}\", headers.Authorization = {{ env = \"PROBE_TOKEN\", prefix = \"Bearer \" }} }}]",
        rest.url()
    );
    Some((probe::project("rust", &keys)?.env("PROBE_KEY", KEY).env("PROBE_TOKEN", TOKEN), rest))
}

fn write_sample(project: &Project, collection: &str, flaw: &str, sizes: [u32; 2]) {
    let [first, second] = sizes.map(|size| json!({"collection": collection, "size": size, "flaw": flaw}));
    project
        .write("samples.json", json!([{"type": "Remote", "create": first, "updates": [second]}]).to_string());
}

fn holds(sample: &Value, rule: &str) -> bool {
    sample["held"].as_array().expect("a list").contains(&json!(rule))
}

#[test]
fn a_provider_that_trusts_a_misbehaving_service_is_found_out_at_no_cost_in_objects() {
    let Some((project, rest)) = with_service() else { return };
    let collection = format!("{}/things", rest.url());
    write_sample(&project, &collection, "", [1, 2]);
    let sound = project.json("provider test --strict")["samples"][0].take();
    assert!(REHEARSED.iter().all(|rule| holds(&sound, rule)), "{sound}");
    assert_eq!(rest.made(), 2);

    for rule in REHEARSED {
        write_sample(&project, &collection, rule, [1, 2]);
        let sample = project.run("provider test --strict --json").exits(1).json()["samples"][0].take();
        assert_eq!((&sample["broken"], &sample["warnings"]), (&json!(rule), &json!([])), "{sample}");
        assert!(rest.objects("").is_empty(), "{rule}");
    }
}

#[test]
fn a_recording_has_no_credential_and_stands_in_for_the_service() {
    let Some((project, rest)) = with_service() else { return };
    let collection = format!("{}/things", rest.url());
    write_sample(&project, &collection, "", [1, 2]);
    let live = project.json("provider test --strict --record http.json")["samples"][0].take();

    let (recording, requests) = (project.read("http.json"), rest.calls());
    let posted = requests.iter().find(|call| call.method == "POST").expect("a create");
    assert_eq!(posted.body["key"], KEY);
    let drawn = requests.iter().filter_map(|call| call.body["token"].as_str());
    for secret in drawn.chain([TOKEN, KEY, "key%2Fof"]) {
        assert!(!recording.contains(secret), "{secret} in {recording}");
    }
    assert_eq!(recording.matches("\"request\"").count(), requests.len());

    let elsewhere = probe::project("rust", "").expect("it was built").env("PROBE_KEY", "any-other-value");
    for file in ["sinter.toml", "samples.json"] {
        elsewhere.write(file, project.read(file));
    }
    elsewhere.write("http.json", format!("\u{feff}{}", recording.replace('\n', "\r\n")));
    let replayed = elsewhere.json("provider test --strict --replay http.json")["samples"][0].take();
    let rules = live["held"].as_array().expect("a list").iter().filter_map(Value::as_str);
    assert!(rules.chain(["as-recorded"]).all(|rule| holds(&replayed, rule)), "{replayed}");

    write_sample(&elsewhere, &format!("{}/others", rest.url()), "", [1, 2]);
    elsewhere
        .run("provider test --replay http.json")
        .exits(1)
        .says("`as-recorded`")
        .says("/others")
        .says("lacks");
    write_sample(&elsewhere, &collection, "", [1, 3]);
    elsewhere.run("provider test --replay http.json").exits(1).says("another body").says("`read-agrees`");
    assert_eq!(rest.calls().len(), requests.len());
}

#[test]
fn a_recording_hides_the_secrets_of_several_matches_and_warns_of_one_that_is_too_short() {
    let rest = Rest::start();
    for (team, key) in
        [("both", "key-of-the-first"), ("both", "key-of-the-second"), ("one", "key-of-the-third")]
    {
        rest.insert("/users", json!({"team": team, "key": key}));
    }
    rest.insert("/admins", json!({"team": "one", "key": "s3cr3t"}));
    let project = sinter_harness::project!();
    project.write("sinter.toml", rest.provider_table("api"));
    let record = |path: &str| {
        let of = |team: &str| json!({"path": path, "where": {"team": team}, "secret_fields": ["key"]});
        let sample = json!([{"type": "Resource", "look_up": of("one"), "refused": [of("both")]}]);
        project.write("samples.json", sample.to_string()).run("provider test --record http.json").succeeds()
    };

    record("/users").never_says("not hidden");
    let recording = project.read("http.json");
    assert!(!recording.contains("key-of-the"), "{recording}");
    project.run("provider test --strict --replay http.json").succeeds();

    record("/admins").says("has a secret of fewer than 8 bytes, which is not hidden");
}

#[test]
fn a_recording_takes_the_place_of_nothing_else_and_a_damaged_one_is_refused() {
    let Some((project, rest)) = with_service() else { return };
    write_sample(&project, &format!("{}/things", rest.url()), "no-guess", [1, 2]);
    project.run("provider test --record samples.json").exits(2).says("is not a recording");
    project.run("provider test --record none/http.json").exits(2).says("no folder");
    assert_eq!(rest.made(), 0);
    project.run("provider test --strict --record http.json").exits(1).says("Nothing is recorded");
    assert!(!project.exists("http.json"));

    let with =
        |entry: Value| json!({"format": 1, "seed": "", "calls": {"sample 1: create 1": [entry]}}).to_string();
    for (text, fault) in [
        ("{".into(), "line 1"),
        (json!({"format": 2, "seed": "", "calls": {}}).to_string(), "format 2"),
        (with(json!({"request": "GET"})), "METHOD URL"),
        (with(json!({"request": "GET /"})), "`status` or a `fault`"),
        (with(json!({"request": "GET /", "status": 7})), "not a status"),
        (with(json!({"request": "GET /", "status": 200, "headers": ["a b"]})), "not a header"),
    ] {
        project.write("http.json", text).run("provider test --replay http.json").exits(2).says(fault);
    }
    probe::configure(&project, &format!("allow.tcp = [\"{}\"]", rest.url().trim_start_matches("http://")));
    project.run("provider test --replay http.json").exits(2).says("only HTTP");
}

#[test]
fn an_action_a_look_up_and_an_upgrade_that_go_wrong_break_their_rules() {
    let Some(project) = probe::project("rust", "") else { return };
    let (ann, words) =
        (json!({"addressee": "Ann"}), |prefix| json!({"text": "one two three", "prefix": prefix}));
    let unsigned = json!([{"name": "sign", "attributes": {"message": ""}}]);
    for (sample, rule, reason) in [
        (
            json!({"type": "Probe", "create": {"mode": "a"}, "actions": [{"name": "recall"}]}),
            "actions",
            "kept and",
        ),
        (
            json!({"type": "Greeting", "create": ann, "earlier": {"name": "Ann"}, "actions": unsigned}),
            "actions",
            "expects",
        ),
        (
            json!({"type": "Greeting", "create": ann, "earlier": {"name": "Bob"}}),
            "upgrades",
            "would be replaced",
        ),
        (json!({"type": "Greeting", "create": ann}), "schemas", "give it `earlier`"),
        (json!({"type": "Word", "look_up": words("t")}), "look-ups", "several"),
        (
            json!({"type": "Word", "look_up": words("o"), "attributes": {"word": "two"}}),
            "look-ups",
            "expects",
        ),
        (json!({"type": "Word", "look_up": words("o"), "refused": [words("tw")]}), "look-ups", "refused"),
    ] {
        project.write("samples.json", json!([sample]).to_string());
        let report = project.run("provider test --from ./earlier.wasm --json").exits(1).says(reason).json();
        assert_eq!(
            (&report["samples"][0]["broken"], &report["samples"][0]["left_over"]),
            (&json!(rule), &json!([]))
        );
    }
    project.write("samples.json", json!([{"type": "Greeting", "create": {"name": "Ann"}}]).to_string());
    project.run("provider test ./earlier.wasm --from ./probe.wasm").exits(1).says("fell from 1 to 0");

    for (sample, fault) in [
        (json!({"type": "Greeting", "actions": [{"name": "sing"}]}), "did you mean `sign`?"),
        (json!({"type": "Word", "create": {}}), "give its properties as `look_up`"),
        (json!({"type": "Word", "look_up": {}, "keep": true}), "may have only"),
    ] {
        project.write("samples.json", json!([sample]).to_string()).run("provider test").exits(2).says(fault);
    }
}

#[test]
fn adding_a_new_version_shows_what_changed_even_if_its_file_took_the_old_ones_place() {
    let Some(project) = probe::project("rust", "") else { return };
    let copy = |from| std::fs::copy(project.path(from), project.path("current.wasm")).expect("a component");
    copy("earlier.wasm");
    project
        .write("sinter.toml", "")
        .run("provider add probe ./current.wasm")
        .succeeds()
        .never_says("Changes");

    copy("probe.wasm");
    let asked = project.run("provider add probe ./current.wasm").exits(2);
    let asked = asked.says("Changes since 0.1.0").says("+ type Account").says("+ look-up Word");
    let asked = asked.says("~ type Greeting (state version: 0 → 1").says("+ type Greeting: action sign");
    let asked = asked.says("- type Greeting: property name").says("+ asks for allow.http (to reach");
    asked.says("+ type Greeting: property addressee (string, required)");

    let changes = project.json("provider add probe ./earlier.wasm");
    assert_eq!(changes["changes"], json!([]));
    let changes = project.json("provider add probe ./probe.wasm")["changes"].take();
    assert_eq!(
        (&changes[0]["change"], &changes[0]["what"]),
        (&json!("added"), &json!("asks for allow.http"))
    );
}

#[test]
fn a_crash_is_reported_whatever_is_wrong_with_the_debug_information() {
    let Some(project) = probe::project("c", "") else { return };
    let sound = std::fs::read(project.path("probe.wasm")).expect("a component");
    project.write(
        "samples.json",
        json!([{"type": "Probe", "create": {"mode": "crash", "value": "a"}}]).to_string(),
    );
    let mut random = fastrand::Rng::with_seed(1);
    for section in [".debug_abbrev", ".debug_info", ".debug_line", ".debug_ranges"].repeat(2) {
        let name = sound.windows(section.len()).position(|it| it == section.as_bytes()).expect("the section");
        let mut damaged = sound.clone();
        (0..8).for_each(|_| damaged[name + section.len() + random.usize(..100)] = random.u8(..));
        project
            .write("probe.wasm", damaged)
            .run("provider test")
            .exits(1)
            .says("trapped")
            .says("stack trace:");
    }
}
