use sinter_sdk::Marks;
use sinter_sdk::prelude::*;

/// Stands in for any resource: it takes any properties, never changes, and its attributes are null.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true, "examples" = [{"anything": 1}]))]
pub struct Placeholder {}

impl Resource for Placeholder {
    const NAME: &str = "None";
    const REPEATABLE_CREATE: bool = true;
    type Config = Empty;
    type Attributes = Object;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        Ok(State::new(&call.unique_name, Object::new()).done())
    }

    fn update(self, _: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        Ok(old.state.done())
    }

    fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> {
        Ok(Progress::Deleted)
    }
}

impl Planning for Placeholder {
    fn plan(_: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        Ok(plan.keep().attributes(&Object::new(), &Marks::default()))
    }
}
