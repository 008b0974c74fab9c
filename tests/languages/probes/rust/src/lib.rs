//! Shows what the SDK does with each kind of answer.

mod account;
mod remote;

use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use sinter_sdk::data::{DataSource, Matches, Query};
use sinter_sdk::net::{Connection, Tls};
use sinter_sdk::prelude::*;
use sinter_sdk::{Marked, Stored, fs, http, log, random, serde_json};

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// What a `Remote` shows to its service.
    key: Option<Secret>,
}

/// Does what `mode` says.
#[derive(Deserialize, JsonSchema)]
struct Probe {
    mode: String,
    #[serde(default)]
    value: Json,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Attributes {
    result: Json,
}

const SOON: Duration = Duration::from_millis(1);

fn state(call: &Call<Probe>, result: impl Serialize) -> State<Probe> {
    State::new(&call.unique_name, Attributes { result: json!(result) }).with_private(&"kept")
}

fn deliberate_crash() -> Json {
    panic!("out of cheese")
}

impl Probe {
    fn text(&self) -> &str {
        self.value.as_str().unwrap_or_default()
    }

    fn ping(&self) -> Result<Json> {
        let (host, port) = (self.value["host"].as_str().unwrap(), self.value["port"].as_u64().unwrap());
        let mut connection = Connection::open(host, port as u16)?;
        let authorities = self.value["authorities"].as_str().map(String::from);
        connection.start_tls(&Tls { authorities, ..Tls::default() })?;
        connection.write_all(b"ping\n")?;
        let mut line = String::new();
        BufReader::new(connection).read_line(&mut line)?;
        Ok(line.trim_end().into())
    }

    /// Writes to the first port, and then tries the second. Says whether the call was `uncertain`.
    fn reconnect(&self, call: &Call<Self>) -> Result<Json> {
        let open = |index: usize| Connection::open("127.0.0.1", self.value[index].as_u64().unwrap() as u16);
        if !call.uncertain {
            open(0)?.write_all(b"CREATE\n")?;
            open(1)?;
        }
        Ok(call.uncertain.into())
    }

    /// Posts to each URL in turn, and says whether the call was `uncertain`.
    fn post_all(&self, call: &Call<Self>) -> Result<Json> {
        for (index, url) in self.value.as_array().into_iter().flatten().filter_map(Json::as_str).enumerate() {
            let key = format!("{}-{index}", call.key);
            let request = http::post(url).header("idempotency-key", &key).json(&json!({}));
            let is_harmless = index == 0 && self.mode == "search";
            let sent = if is_harmless { request.harmless() } else { request }.send();
            if index > 0 || !self.mode.starts_with("heedless") {
                sent?.success()?;
            }
        }
        Ok(call.uncertain.into())
    }
}

impl Resource for Probe {
    const NAME: &str = "Probe";
    const REPEATABLE_CREATE: bool = true;
    const ACTIONS: &[&str] = &["recall"];
    type Config = Config;
    type Attributes = Attributes;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let result = match self.mode.as_str() {
            "steps" => return Ok(Pending::new(None).checkpoint(&"a").retry_after(SOON).into()),
            "polled" => return Ok(Pending::new(None).retry_after(SOON).into()),
            "lost" if !call.uncertain => return Err(Failure::interrupted("no answer").retry_after(SOON)),
            "lost" => json!("found again"),
            "half" => return Err(Failure::permanent("half made").leaving(&state(call, ()))),
            "blame" => return Err(Failure::permanent("not this one").at("/value")),
            "crash" => {
                log::info(format!("about to crash with {}", self.text()));
                deliberate_crash()
            }
            "log" => {
                log::debug("probe says debug");
                log::info("probe says info");
                log::warn("probe says warn");
                log::error("probe says error");
                Json::Null
            }
            "secret" => {
                let result = json!({"open": "plain", "token": format!("minted-{}", call.unique_name)});
                return Ok(state(call, result).with_secret("/result/token").done());
            }
            "file" => {
                fs::write(self.text(), b"written")?;
                String::from_utf8_lossy(&fs::read(self.text())?).into()
            }
            "tls" => self.ping()?,
            "reconnect" => self.reconnect(call)?,
            "misread" => {
                serde_json::from_value::<u8>(http::post(self.text()).json(&json!({})).send()?.json()?)?.into()
            }
            "post" => {
                let request = http::post(self.text()).header("idempotency-key", &call.key);
                request.json(&json!({"text": "é".repeat(50_000)})).send()?.json()?
            }
            "throttled" | "refused" | "search" | "heedless" | "heedless-again" => self.post_all(call)?,
            _ => self.value,
        };
        Ok(state(call, result).done())
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        if self.mode != old.properties.mode {
            return Err(Failure::needs_replacement("another mode"));
        }
        Ok(state(call, self.value).done())
    }

    fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> {
        if self.mode == "file" && fs::metadata(self.text())?.is_some() {
            fs::remove_file(self.text())?;
        }
        Ok(Progress::Deleted)
    }

    fn check(self, call: &Call<Self>, check: Check<Self>) -> Outcome<Self> {
        if self.mode == "polled" {
            return Ok(state(call, http::get(self.text()).send()?.success()?.status).done());
        }
        let trail = check.checkpoint::<String>()? + "+";
        Ok(match trail.len() {
            3 => state(call, trail).done(),
            _ => Pending::new(None).checkpoint(&trail).retry_after(SOON).into(),
        })
    }

    fn act(self, _: &Call<Self>, action: Action, state: State<Self>) -> Outcome<Self> {
        let word = action.arguments["word"].as_str().unwrap_or_default();
        Err(Failure::permanent(format!("{} and {word}", state.private::<String>()?)))
    }
}

impl Planning for Probe {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        if plan.get::<String>("mode").is_some_and(|mode| mode == "picky") {
            let knowledge = if context.marks.is_known("/value") { "known" } else { "unknown" };
            return Err(Failure::permanent(format!("value is {knowledge}")).at("/value"));
        }
        Ok(plan.propose::<&str>([]))
    }
}

impl Reading for Probe {
    fn read(_: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        let probe = lookup.properties()?;
        let is_gone = probe.mode == "file" && fs::metadata(probe.text())?.is_none();
        Ok(lookup.state.filter(|_| !is_gone).map(|state| Observed::new(state).unchecked()))
    }
}

/// A later release of the scaffold's type, in which `name` has become `addressee`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Greeting {
    #[expect(dead_code, reason = "only the host compares it")]
    addressee: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Message {
    message: String,
}

impl Resource for Greeting {
    const NAME: &str = "Greeting";
    const ACTIONS: &[&str] = &["sign"];
    const STATE_VERSION: u32 = 1;
    type Config = Config;
    type Attributes = Message;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        Ok(State::new(&call.unique_name, Message { message: draw() }).done())
    }

    fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> {
        Ok(Progress::Deleted)
    }

    fn act(self, _: &Call<Self>, action: Action, mut state: State<Self>) -> Outcome<Self> {
        state.attributes.message += &format!(" -- {}", action.arguments["by"].as_str().unwrap_or_default());
        Ok(state.done())
    }

    fn upgrade(_: u32, stored: &mut Stored) -> Result<()> {
        stored.properties.data = json!({"addressee": stored.properties.data["name"]});
        Ok(())
    }
}

fn draw() -> String {
    format!("x{:032x}", u128::from_le_bytes(random::bytes()))
}

/// The words of a text that start with a prefix.
#[derive(Deserialize, JsonSchema)]
struct Word {
    text: String,
    prefix: String,
}

#[derive(Serialize, JsonSchema)]
struct Found {
    word: String,
    token: String,
}

impl DataSource for Word {
    const NAME: &str = "Word";
    type Config = Config;
    type Attributes = Found;

    fn look_up(self, _: &Query<Self>) -> Matches<Self> {
        let found = |word: &str| {
            let mut found = Marked::from(Found { word: word.into(), token: format!("minted-{word}") });
            found.marks.set_secret("/token");
            found
        };
        Ok(self.text.split(' ').filter(|word| word.starts_with(&self.prefix)).map(found).collect())
    }
}

provider! { name: "probe", needs: { http: "to reach the API" }, types: [Probe, account::Account, Greeting, remote::Remote], data: [Word] }
