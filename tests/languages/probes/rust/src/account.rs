use sinter_sdk::prelude::*;
use sinter_sdk::{ChildStack, ChildWork, Marks};

#[derive(Deserialize, JsonSchema)]
pub struct Account {
    user: String,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Credentials {
    user: String,
    line: String,
}

impl Account {
    fn child(&self) -> ChildStack {
        let template = json!({
            "parameters": {"user": {"type": "string"}, "token": {"type": "string"}},
            "resources": {"line": {"type": "test::Value", "properties": {"value": "${params.token}"}}},
            "outputs": {"user": {"value": "${params.user}"}, "line": {"value": "${line.value}"}},
        });
        let mut marks = Marks::default();
        marks.set_secret("/token");
        let parameters = json!({"user": self.user, "token": format!("token-of-{}", self.user)});
        ChildStack::inline(template.to_string()).parameters(&parameters, &marks)
    }
}

impl Resource for Account {
    const NAME: &str = "Account";
    const REPEATABLE_CREATE: bool = true;
    type Config = crate::Config;
    type Attributes = Credentials;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        Ok(State::new(&call.unique_name, Credentials::default()).delegate(ChildWork::Converge(self.child())))
    }

    fn update(self, _: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        Ok(old.state.delegate(ChildWork::Converge(self.child())))
    }

    fn delete(self, _: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        Ok(state.delegate(ChildWork::Delete))
    }

    fn check(self, _: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        let mut state = check.take_state()?;
        match check.child.map(|child| child.into_result()).transpose()?.flatten() {
            Some(result) if check.verb != Verb::Delete => {
                let outputs = result.outputs()?;
                (state.attributes, state.marks) = (outputs.data, outputs.marks);
                Ok(state.done())
            }
            _ => Ok(Progress::Deleted),
        }
    }
}

impl Planning for Account {
    fn plan(_: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        let proposal = plan.propose::<&str>([]);
        Ok(match plan.known()? {
            Some(account) if plan.child.is_none() => proposal.child(account.child()),
            _ => proposal,
        })
    }
}
