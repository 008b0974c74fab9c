use sinter_sdk::prelude::*;
use sinter_sdk::{ChildResult, ChildStack, Marked, Marks};

use crate::members::{Member, Members, References, shared};
use crate::nested::{conclude, converge, passes_requests_to_its_child, propose};

/// One resource of each listed type, named `0`, `1` and so on, each after the one before.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"resources": ["test::None"]}, {"resources": ["test::None", "test::None"]}]))]
pub struct Chain {
    /// The members' types.
    #[schemars(length(max = 1_000_000))]
    resources: Vec<String>,
    /// The properties of every member.
    resource_properties: Option<Object>,
    /// The members do not wait for each other.
    concurrent: Option<bool>,
    /// The members convert their properties as Heat does. A HOT template sets it.
    #[serde(default)]
    hot: bool,
}

impl Chain {
    fn names(&self) -> Vec<String> {
        (0..self.resources.len()).map(|index| index.to_string()).collect()
    }

    fn child(&self, marks: &Marks) -> Result<ChildStack> {
        let properties =
            &shared(self.resource_properties.as_ref(), marks.under("/resource_properties"), self.hot);
        let mut members = Members::new(self.hot, self.resources.len());
        let mut after = None;
        for (name, type_name) in self.names().iter().zip(&self.resources) {
            members.add(&Member { name, type_name, properties, metadata: None, after })?;
            after = (self.concurrent != Some(true)).then_some(name.as_str());
        }
        members.finish()
    }

    fn references(&self, result: &ChildResult) -> Result<Marked<References>> {
        References::of(result, self.names().iter().map(String::as_str), Vec::new())
    }
}

impl Resource for Chain {
    const NAME: &str = "Chain";
    type Attributes = References;
    passes_requests_to_its_child!();

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        converge(State::new(&call.unique_name, References::default()), self.child(&call.marks)?)
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        converge(old.state, self.child(&call.marks)?)
    }

    fn check(self, _: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        conclude(&mut check, |mut state, result| {
            Marked { data: state.attributes, marks: state.marks } = self.references(&result)?;
            Ok(state.done())
        })
    }
}

impl Planning for Chain {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        match plan.partial()?.filter(|_| !context.marks.is_unknown("/resource_properties")) {
            Some(chain) => {
                propose(&plan, || chain.child(&context.marks).map(Some), |result| chain.references(result))
            }
            None => propose(&plan, || Ok(None), |_| Ok(Marked::<Empty>::default())),
        }
    }
}
