use sinter_sdk::prelude::*;

/// A message for somebody.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Greeting {
    /// Whom to greet.
    #[schemars(length(min = 1))]
    name: String,
    #[serde(default = "hello")]
    greeting: String,
}

fn hello() -> String {
    "Hello".into()
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Attributes {
    message: String,
}

impl Greeting {
    fn greet(&self) -> Attributes {
        Attributes { message: format!("{}, {}!", self.greeting, self.name) }
    }
}

impl Resource for Greeting {
    const NAME: &str = "Greeting";
    const REPEATABLE_CREATE: bool = true;
    type Config = Empty;
    type Attributes = Attributes;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        Ok(State::new(&call.unique_name, self.greet()).done())
    }

    fn update(self, _: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        Ok(State::new(old.state.id, self.greet()).done())
    }

    fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> {
        Ok(Progress::Deleted)
    }
}

provider! { name: "my-provider", types: [Greeting] }

#[cfg(test)]
mod tests;
