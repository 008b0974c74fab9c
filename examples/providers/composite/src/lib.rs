//! A composite provider: one resource that expands into a child stack. It reaches nothing by itself, and its
//! child may use only the providers that `allow.child_stacks` maps.

use sinter_sdk::prelude::*;
use sinter_sdk::{ChildStack, ChildWork, Marks};

provider! {
    name: "platform",
    needs: { child_stacks: "`postgres` for the role and database, and `random` for the password" },
    types: [Database],
}

/// A PostgreSQL database, and a role with a generated password that owns it.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Database {
    /// Of the database and of its owner.
    name: String,
    /// Raise it for a new password.
    #[serde(default)]
    rotation: u32,
}

/// The child's outputs, which are null until it has first converged.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
struct Login {
    database: Option<String>,
    user: Option<String>,
    password: Option<Secret>,
}

impl Database {
    /// The properties go in as parameters, so that no text of a user's is ever read as a template.
    fn child(properties: &impl Serialize, marks: &Marks) -> ChildStack {
        ChildStack::inline(include_str!("database.yaml")).parameters(properties, marks)
    }

    fn converge(&self, call: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        Ok(state.delegate(ChildWork::Converge(Self::child(self, &call.marks))))
    }
}

impl Resource for Database {
    const NAME: &str = "Database";
    const REPEATABLE_CREATE: bool = true;
    const ACTIONS: &[&str] = &["suspend", "resume"];
    type Config = Empty;
    type Attributes = Login;

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        self.converge(call, State::new(&call.unique_name, Login::default()))
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        self.converge(call, old.state)
    }

    fn delete(self, _: &Call<Self>, state: State<Self>) -> Outcome<Self> {
        Ok(state.delegate(ChildWork::Delete))
    }

    fn act(self, _: &Call<Self>, action: Action, state: State<Self>) -> Outcome<Self> {
        Ok(state.delegate(ChildWork::Act(action)))
    }

    fn check(self, _: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        let mut state = check.take_state()?;
        match (check.verb, check.child.map(|child| child.into_result()).transpose()?.flatten()) {
            (Verb::Delete, _) => return Ok(Progress::Deleted),
            (Verb::Create | Verb::Update, Some(result)) => state.attributes = result.outputs()?.data,
            _ => {}
        }
        Ok(state.done())
    }
}

/// Lets a preview show the changes inside the child.
impl Planning for Database {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        let proposal = Proposal::new(match &plan.old {
            None => Change::Create,
            Some(_) if plan.changed().is_empty() => Change::Keep,
            Some(_) => Change::Update,
        });
        Ok(match &plan.child {
            Some(result) => {
                let outputs = result.outputs::<Json>()?;
                proposal.attributes(&outputs.data, &outputs.marks)
            }
            None => {
                let properties = json!({"name": plan.raw("name"), "rotation": plan.raw("rotation")});
                proposal.child(Self::child(&properties, &context.marks))
            }
        })
    }
}
