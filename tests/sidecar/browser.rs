//! Headless Chromium, driven over WebDriver.

use serde_json::{Value, json};
use sinter_harness::{Running, free_port, http_client, require, wait_for, wait_until};

use crate::client::text;

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub mod key {
    pub const TAB: char = '\u{e004}';
    pub const ENTER: char = '\u{e007}';
    pub const ESCAPE: char = '\u{e00c}';
    pub const RIGHT: char = '\u{e014}';
    pub const DOWN: char = '\u{e015}';
}

pub struct Browser {
    session: String,
    _driver: Running,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Option<Self> {
        Self::with(json!({}))
    }

    /// One with a phone's screen, which is touched.
    pub fn phone() -> Option<Self> {
        Self::with(
            json!({"mobileEmulation": {"deviceMetrics": {"width": 390, "height": 844, "touch": true}}}),
        )
    }

    fn with(mut options: Value) -> Option<Self> {
        let (chromium, driver) = (require("chromium")?, require("chromedriver")?);
        let (port, profile) = (free_port(), tempfile::tempdir().unwrap());
        let driver = Running::start(std::process::Command::new(driver).arg(format!("--port={port}")));
        let url = format!("http://127.0.0.1:{port}");
        wait_until("chromedriver", || http_client().get(format!("{url}/status")).send().is_ok());

        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server \
                     --window-size=1440,960";
        let mut flags: Vec<_> = flags.split_whitespace().map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        (options["binary"], options["args"]) = (json!(chromium), json!(flags));
        let capabilities = json!({"alwaysMatch": {
            "acceptInsecureCerts": true,
            "goog:chromeOptions": options,
            "goog:loggingPrefs": {"browser": "SEVERE"},
        }});
        let session = post(&format!("{url}/session"), json!({"capabilities": capabilities}));
        let session = format!("{url}/session/{}", text(&session["sessionId"]));
        Some(Self { session, _driver: driver, _profile: profile })
    }

    pub fn open(&self, url: &str) {
        post(&format!("{}/url", self.session), json!({"url": url}));
    }

    pub fn back(&self) {
        post(&format!("{}/back", self.session), json!({}));
    }

    pub fn reload(&self) {
        post(&format!("{}/refresh", self.session), json!({}));
    }

    /// Opens another tab, and goes there.
    pub fn new_tab(&self) {
        let tab = post(&format!("{}/window/new", self.session), json!({"type": "tab"}));
        post(&format!("{}/window", self.session), json!({"handle": tab["handle"]}));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        post(
            &format!("{}/execute/sync", self.session),
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// What a person can read in each of the elements.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})].map(it => it.innerText)", json!(selector));
        serde_json::from_value(self.evaluate(&all)).unwrap()
    }

    #[track_caller]
    pub fn wait_for_count(&self, selector: &str, count: usize) {
        let expression = format!("document.querySelectorAll({}).length", json!(selector));
        wait_until(&format!("{count} of {selector}"), || self.evaluate(&expression) == count);
    }

    /// Waits until a person can read `wanted` in the element.
    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, wanted: &str) {
        let expression = format!(
            "(it => it?.checkVisibility() && it.innerText)(document.querySelector({}))",
            json!(selector)
        );
        let shown = || self.evaluate(&expression).as_str().filter(|found| found.contains(wanted)).map(drop);
        wait_for(&format!("{wanted:?} in {selector}"), shown);
    }

    pub fn click(&self, selector: &str) {
        post(&format!("{}/click", self.element(selector)), json!({}));
    }

    pub fn type_into(&self, selector: &str, keys: &str) {
        post(&format!("{}/value", self.element(selector)), json!({"text": keys}));
    }

    pub fn focus(&self, selector: &str) {
        self.evaluate(&format!("document.querySelector({}).focus()", json!(selector)));
    }

    pub fn has_focus(&self, selector: &str) -> bool {
        self.evaluate(&format!("document.activeElement.matches({})", json!(selector))) == true
    }

    /// Presses keys wherever the focus is.
    pub fn press(&self, keys: &[char]) {
        let strokes =
            keys.iter().flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        self.act(json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()}));
    }

    /// Draws a finger upward from the middle of the element.
    pub fn swipe_up(&self, selector: &str) {
        let origin = json!({ELEMENT: self.find(selector)});
        self.act(
            json!({"type": "pointer", "id": "finger", "parameters": {"pointerType": "touch"}, "actions": [
                {"type": "pointerMove", "origin": origin, "x": 0, "y": 0},
                {"type": "pointerDown", "button": 0},
                {"type": "pointerMove", "origin": "pointer", "x": 0, "y": -50, "duration": 100},
                {"type": "pointerMove", "origin": "pointer", "x": 0, "y": -50, "duration": 100},
                {"type": "pointerUp", "button": 0},
            ]}),
        );
    }

    fn act(&self, source: Value) {
        post(&format!("{}/actions", self.session), json!({"actions": [source]}));
    }

    /// What the console shows, but for answers that were not 2xx: exceptions, and breaches of the policy.
    pub fn errors(&self) -> Vec<Value> {
        let entries = post(&format!("{}/se/log", self.session), json!({"type": "browser"}));
        entries.as_array().unwrap().iter().filter(|entry| entry["source"] != "network").cloned().collect()
    }

    /// Saves a picture if `SINTER_SCREENSHOTS` names a folder.
    pub fn screenshot(&self, name: &str) {
        use base64::Engine;
        let Some(folder) = std::env::var_os("SINTER_SCREENSHOTS") else { return };
        let answer: Value =
            http_client().get(format!("{}/screenshot", self.session)).send().unwrap().json().unwrap();
        let picture = base64::prelude::BASE64_STANDARD.decode(text(&answer["value"])).unwrap();
        std::fs::write(std::path::Path::new(&folder).join(name), picture).unwrap();
    }

    fn element(&self, selector: &str) -> String {
        format!("{}/element/{}", self.session, self.find(selector))
    }

    fn find(&self, selector: &str) -> String {
        let found =
            post(&format!("{}/element", self.session), json!({"using": "css selector", "value": selector}));
        text(&found[ELEMENT]).to_owned()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let script = json!({"script": "return document.body.innerText.slice(0, 3000)", "args": []});
            let shown = http_client().post(format!("{}/execute/sync", self.session)).json(&script).send();
            eprintln!("the page shows {:?}", shown.and_then(|answer| answer.text()));
        }
        let _ = http_client().delete(&self.session).send();
    }
}

#[track_caller]
fn post(url: &str, body: Value) -> Value {
    let response = http_client().post(url).json(&body).send().unwrap();
    let (status, mut answer) = (response.status(), response.json::<Value>().unwrap());
    assert!(status.is_success(), "{answer}");
    answer["value"].take()
}
