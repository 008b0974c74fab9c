//! Shows what the SDK makes of a request that fails after another has succeeded.

use sinter_sdk::http;
use sinter_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Probe {
    /// With `search`, the first request changes nothing.
    mode: String,
    /// The URLs to POST to, in turn.
    value: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Attributes {
    /// Whether the call that succeeded was `uncertain`.
    result: bool,
}

impl Resource for Probe {
    const NAME: &str = "Probe";
    const REPEATABLE_CREATE: bool = true;
    type Config = Empty;
    type Attributes = Attributes;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        for (index, url) in self.value.iter().enumerate() {
            let key = format!("{}-{index}", call.key);
            let request = http::post(url).header("idempotency-key", &key).json(&json!({}));
            if index == 0 && self.mode == "search" { request.harmless() } else { request }
                .send()?
                .success()?;
        }
        Ok(State::new(&call.unique_name, Attributes { result: call.uncertain }).done())
    }

    fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> {
        Ok(Progress::Deleted)
    }
}

provider! { name: "probe", types: [Probe] }
