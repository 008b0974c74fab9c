use sinter_sdk::Marks;
use sinter_sdk::prelude::*;
use sinter_sdk::time::{Deadline, Span};

use crate::value::{Echo, echo};

/// Takes its time, fails or is replaced on request.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"value": "a", "delay": "10ms"}, {"value": "b"}, {"value": "c", "replace": true}]))]
pub struct TestResource {
    /// Any data.
    #[serde(default)]
    value: Json,
    /// How long a create, update or delete stays pending: seconds, or text such as `500ms`.
    delay: Option<Span>,
    /// What fails once the delay is over: `create`, `update`, `delete`, `suspend`, `resume`, or a list of them.
    #[serde(default)]
    #[schemars(schema_with = "verbs")]
    fail_on: Json,
    /// A change of any property replaces the object.
    #[serde(default)]
    replace: bool,
}

fn verbs(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "type": ["string", "array", "null"],
        "pattern": "^(create|update|delete|suspend|resume|none|never|)$",
        "items": {"enum": ["create", "update", "delete", "suspend", "resume"]},
    })
}

impl TestResource {
    fn begin(&self, verb: &Verb, state: State<Self>) -> Outcome<Self> {
        match self.delay {
            Some(Span(delay)) if !delay.is_zero() => {
                Ok(state.pending().checkpoint(&Deadline::after(delay)).retry_after(delay).into())
            }
            _ => self.end(verb, state),
        }
    }

    fn end(&self, verb: &Verb, state: State<Self>) -> Outcome<Self> {
        let failing = self.fail_on.as_array().map_or(std::slice::from_ref(&self.fail_on), Vec::as_slice);
        if failing.iter().any(|failing| failing == verb.name()) {
            return Err(Failure::permanent(format!("{} failed, as `fail_on` asks", verb.name())));
        }
        Ok(if *verb == Verb::Delete { Progress::Deleted } else { state.done() })
    }
}

impl Resource for TestResource {
    const NAME: &str = "Resource";
    const REPEATABLE_CREATE: bool = true;
    const ACTIONS: &[&str] = &["suspend", "resume"];
    type Config = Empty;
    type Attributes = Echo;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        self.begin(&Verb::Create, echo(call, &call.unique_name, self.value.clone()))
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        self.begin(&Verb::Update, echo(call, &old.state.id, self.value.clone()))
    }

    fn delete(self, _: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        self.begin(&Verb::Delete, state)
    }

    fn act(self, _: &Call<Self>, action: Action, state: State<Self>) -> Outcome<Self> {
        self.end(&Verb::Act(action.name), state)
    }

    fn check(self, _: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        let (state, deadline) = (check.take_state()?, check.checkpoint::<Deadline>()?);
        match deadline.remaining() {
            Some(left) => Ok(state.pending().checkpoint(&deadline).retry_after(left).into()),
            None => self.end(&check.verb, state),
        }
    }
}

impl Planning for TestResource {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        let properties = plan.partial()?;
        let replaces = properties.is_none_or(|properties| properties.replace);
        let mut marks = Marks::default();
        marks.graft("/value", &context.marks.under("/value"));
        let attributes = Echo { value: plan.raw("value").cloned().unwrap_or_default() };
        Ok(plan.propose(if replaces { plan.changed() } else { Vec::new() }).attributes(&attributes, &marks))
    }
}
