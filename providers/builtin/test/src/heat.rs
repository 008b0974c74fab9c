use std::time::Duration;

use sinter_sdk::Marks;
use sinter_sdk::prelude::*;
use sinter_sdk::time::Deadline;

/// Heat's `OS::Heat::TestResource`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"value": "a", "wait_secs": 0.01}, {"value": "b"}, {"update_replace": true}]))]
#[expect(dead_code, reason = "templates for Heat may set properties that only its own test rig uses")]
pub struct HeatResource {
    /// What `output` gives.
    #[serde(default = "test_string")]
    value: String,
    /// A change of `value` replaces the object.
    #[serde(default)]
    update_replace: bool,
    /// A change of this replaces the object.
    update_replace_value: Option<String>,
    /// Creates and updates fail.
    #[serde(default)]
    fail: bool,
    /// Seconds that an operation stays pending. With a negative number it never ends.
    #[serde(default)]
    wait_secs: f64,
    /// `wait_secs` for each kind of operation.
    action_wait_secs: Option<Waits>,
    /// Has no effect.
    attr_wait_secs: Option<f64>,
    /// Has no effect.
    constraint_prop_secs: Option<f64>,
    /// Has no effect.
    client_name: Option<String>,
    /// Has no effect.
    entity_name: Option<String>,
}

fn test_string() -> String {
    "test_string".into()
}

#[derive(Deserialize, JsonSchema)]
struct Waits {
    create: Option<f64>,
    update: Option<f64>,
    delete: Option<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Output {
    /// The property `value`.
    #[schemars(extend("x-echo" = "/value"))]
    output: Option<String>,
}

fn output_marks(context: &Context<HeatResource>) -> Marks {
    let mut marks = Marks::default();
    marks.graft("/output", &context.marks.under("/value"));
    marks
}

impl HeatResource {
    fn state(&self, context: &Context<Self>, id: &str) -> State<Self> {
        let mut state = State::new(id, Output { output: Some(self.value.clone()) });
        state.marks = output_marks(context);
        state
    }

    fn begin(&self, verb: &Verb, state: State<Self>) -> Outcome<Self> {
        let own = self.action_wait_secs.as_ref().and_then(|waits| match verb {
            Verb::Create => waits.create,
            Verb::Update => waits.update,
            _ => waits.delete,
        });
        match Duration::try_from_secs_f64(own.unwrap_or(self.wait_secs)).unwrap_or(Duration::MAX) {
            Duration::ZERO => self.end(verb, state),
            wait => Ok(state.pending().checkpoint(&Deadline::after(wait)).retry_after(wait).into()),
        }
    }

    fn end(&self, verb: &Verb, state: State<Self>) -> Outcome<Self> {
        match verb {
            Verb::Delete => Ok(Progress::Deleted),
            _ if self.fail => Err(Failure::permanent("Test Resource failed, as `fail` asks").leaving(&state)),
            _ => Ok(state.done()),
        }
    }
}

impl Resource for HeatResource {
    const NAME: &str = "HeatResource";
    const REPEATABLE_CREATE: bool = true;
    type Config = Empty;
    type Attributes = Output;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        self.begin(&Verb::Create, self.state(call, &call.unique_name))
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        let state = self.state(call, &old.state.id);
        // Heat waits only when the value changes.
        if self.value == old.properties.value && old.unfinished.is_none() {
            self.end(&Verb::Update, state)
        } else {
            self.begin(&Verb::Update, state)
        }
    }

    fn delete(self, _: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        self.begin(&Verb::Delete, state)
    }

    fn check(self, _: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        let (state, deadline) = (check.take_state()?, check.checkpoint::<Deadline>()?);
        match deadline.remaining() {
            Some(left) => Ok(state.pending().checkpoint(&deadline).retry_after(left).into()),
            None => self.end(&check.verb, state),
        }
    }
}

impl Planning for HeatResource {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        let by_value = (plan.get("update_replace") == Some(true)).then_some("/value");
        let proposal = plan.propose(by_value.into_iter().chain(["/update_replace_value"]));
        Ok(proposal.attributes(&Output { output: plan.get("value") }, &output_marks(context)))
    }
}
