use sinter_sdk::http;
use sinter_sdk::prelude::*;

/// An object of an HTTP API. It is correct, but for the kit's rule that `flaw` names.
#[derive(Deserialize, JsonSchema)]
pub struct Remote {
    collection: String,
    size: u32,
    #[serde(default)]
    flaw: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Access {
    token: Secret,
}

#[derive(Deserialize)]
struct View {
    id: String,
    size: u32,
    token: Secret,
}

impl Remote {
    fn url(&self, id: &str) -> String {
        format!("{}/{}", self.collection, http::escape(id.split('#').next().unwrap_or_default()))
    }

    fn state(&self, view: View) -> State<Self> {
        let id =
            if self.flaw == "secret-kept" { format!("{}#{}", view.id, view.token.expose()) } else { view.id };
        State::new(id, Access { token: view.token })
    }
}

impl Resource for Remote {
    const NAME: &str = "Remote";
    const REPEATABLE_CREATE: bool = true;
    type Config = crate::Config;
    type Attributes = Access;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let key = call.config.key.clone().unwrap_or_default();
        let body = json!({"size": self.size, "token": crate::draw(), "owner": call.unique_name, "key": key});
        let request =
            http::post(&self.collection).query("key", key.expose()).header("idempotency-key", &call.key);
        match request.json(&body).send().and_then(|response| response.json()) {
            Err(failure) if self.flaw == "write-in-doubt" => Err(Failure::transient(failure.to_string())),
            view => Ok(self.state(view?).done()),
        }
    }

    fn update(self, _: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        let response = http::patch(self.url(&old.state.id)).json(&json!({"size": self.size})).send()?;
        if self.flaw == "no-guess" && response.is_gone() {
            return Err(Failure::needs_replacement("it must be gone"));
        }
        if self.flaw != "success-is-shown" {
            response.success()?;
        }
        Ok(old.state.done())
    }

    fn delete(self, _: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        let response = http::delete(self.url(&state.id)).send()?;
        if !response.is_gone() {
            response.success()?;
        }
        Ok(Progress::Deleted)
    }
}

impl Reading for Remote {
    fn read(_: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        let remote = lookup.properties()?;
        let response = http::get(remote.url(&lookup.id)).send()?;
        if response.is_gone() || (remote.flaw == "gone-is-seen" && response.status != 200) {
            return Ok(None);
        }
        let view: View = response.json()?;
        let size = view.size;
        Ok(Some(Observed::new(remote.state(view)).found("size", size)))
    }
}
