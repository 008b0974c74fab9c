//! Queues of an HTTP API that takes a while to make and delete them.

use sinter_sdk::http;
use sinter_sdk::prelude::*;

provider! { name: "queues", needs: { http: "the origin of `base_url`" }, types: [Queue] }

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// Where the API is.
    base_url: String,
}

/// A message queue.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Queue {
    /// No two queues share one.
    #[schemars(extend("x-replace" = true, "x-identity" = true))]
    name: String,
    /// The most messages that it holds.
    #[serde(default = "capacity")]
    capacity: u32,
}

fn capacity() -> u32 {
    1000
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Attributes {
    /// Where clients find it.
    #[schemars(extend("x-stable" = true))]
    url: String,
}

/// A queue as the API gives it.
#[derive(Deserialize)]
struct Remote {
    id: String,
    status: String,
    #[serde(flatten)]
    queue: Queue,
}

impl Config {
    fn url(&self, id: &str) -> String {
        format!("{}/queues/{}", self.base_url, http::escape(id))
    }

    fn state(&self, id: &str) -> State<Queue> {
        State::new(id, Attributes { url: self.url(id) })
    }

    fn get(&self, id: &str) -> Result<Option<Remote>> {
        let response = http::get(self.url(id)).send()?;
        if response.is_gone() { Ok(None) } else { response.json() }
    }

    fn progress(&self, remote: Remote) -> Outcome<Queue> {
        let state = self.state(&remote.id);
        match remote.status.as_str() {
            "ready" => Ok(state.done()),
            "failed" => Err(Failure::permanent("the API gave up on the queue").leaving(&state)),
            status => Ok(state.pending().note(status).into()),
        }
    }
}

impl Resource for Queue {
    const NAME: &str = "Queue";
    // The API answers a repeated key with the queue that it made the first time.
    const REPEATABLE_CREATE: bool = true;
    type Config = Config;
    type Attributes = Attributes;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let request =
            http::post(format!("{}/queues", call.config.base_url)).header("Idempotency-Key", &call.key);
        call.config.progress(request.json(&self).send()?.json()?)
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        call.config.progress(http::put(call.config.url(&old.state.id)).json(&self).send()?.json()?)
    }

    fn delete(self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        let response = http::delete(call.config.url(&state.id)).send()?;
        // Only the queue's own address shows that it is gone: a 404 to DELETE may be about the route.
        if response.is_gone() && call.config.get(&state.id)?.is_none() {
            return Ok(Progress::Deleted);
        }
        response.success()?;
        Ok(state.pending().into())
    }

    fn check(self, call: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        let state = check.take_state()?;
        match (call.config.get(&state.id)?, check.verb) {
            (None, Verb::Delete) => Ok(Progress::Deleted),
            (Some(_), Verb::Delete) => Ok(state.pending().into()),
            (Some(remote), _) => call.config.progress(remote),
            (None, _) => Err(Failure::permanent("the queue has disappeared")),
        }
    }
}

impl Reading for Queue {
    fn read(context: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        Ok(context.config.get(&lookup.id)?.map(|Remote { id, queue, .. }| {
            Observed::new(context.config.state(&id))
                .found("name", queue.name)
                .found("capacity", queue.capacity)
        }))
    }
}
