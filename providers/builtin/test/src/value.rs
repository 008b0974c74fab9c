use sinter_sdk::prelude::*;

/// Holds a value.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"value": "a"}, {"value": {"b": [1, 2]}}]))]
pub struct Value {
    /// Any data.
    value: Json,
    /// What the value must be able to stand for, as in Heat. It is not converted.
    #[serde(rename = "type")]
    kind: Option<Kind>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    String,
    Number,
    CommaDelimitedList,
    Json,
    Boolean,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Echo {
    /// The property `value`.
    #[schemars(extend("x-echo" = "/value"))]
    pub value: Json,
}

/// The state of a type whose one attribute is its property `value`.
pub fn echo<R: Resource<Attributes = Echo>>(context: &Context<R>, id: &str, value: Json) -> State<R> {
    let mut state = State::new(id, Echo { value });
    state.marks.graft("/value", &context.marks.under("/value"));
    state
}

impl Value {
    fn hold(self, call: &Call<Self>, id: &str) -> Outcome<Self> {
        let expected = match (self.kind, &self.value) {
            (None, _) | (_, Json::Null) => None,
            (Some(Kind::String), value) => (value.is_array() || value.is_object()).then_some("a string"),
            (Some(Kind::Number), Json::String(text)) if text.trim().parse::<f64>().is_ok() => None,
            (Some(Kind::Number), value) => (!value.is_number() && !value.is_boolean()).then_some("a number"),
            (Some(Kind::Boolean), Json::String(text))
                if matches!(&*text.to_ascii_lowercase(), "true" | "false") =>
            {
                None
            }
            (Some(Kind::Boolean), value) => (!value.is_boolean()).then_some("a boolean"),
            (Some(Kind::CommaDelimitedList), value) => (!value.is_array()).then_some("a list"),
            (Some(Kind::Json), value) => (!value.is_object() && !value.is_array()).then_some("a map"),
        };
        match expected {
            Some(expected) => {
                Err(Failure::permanent(format!("`type` says that it is {expected}")).at("/value"))
            }
            None => Ok(echo(call, id, self.value).done()),
        }
    }
}

impl Resource for Value {
    const NAME: &str = "Value";
    const REPEATABLE_CREATE: bool = true;
    type Config = Empty;
    type Attributes = Echo;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        self.hold(call, &call.unique_name)
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        self.hold(call, &old.state.id)
    }

    fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> {
        Ok(Progress::Deleted)
    }
}
