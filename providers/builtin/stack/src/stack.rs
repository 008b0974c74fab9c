use sinter_sdk::prelude::*;
use sinter_sdk::{ChildResult, ChildStack, Marked, Marks};

use crate::nested::{conclude, converge, passes_requests_to_its_child, propose};

/// A child stack. Its outputs are the resource's attributes, and an output `OS::stack_id` is its reference.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"template": "resources: {}"}, {"template": {"resources": {}}, "parameters": {}}]))]
pub struct Stack {
    /// A file's name that ends in `.yaml`, `.yml`, `.json` or `.template`, or a template as text or as a map.
    #[schemars(extend("type" = ["string", "object"]))]
    template: Json,
    /// The child's parameters.
    parameters: Option<Object>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-members" = "named"))]
pub struct Outputs(Object);

/// Heat's `OS::Heat::Stack`, in the same sinter.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"template": "resources: {}"}]))]
pub struct HeatStack {
    /// The template's text.
    #[schemars(extend("type" = ["string", "object"]))]
    template: Json,
    /// The child's parameters.
    parameters: Option<Object>,
    /// Minutes. In a HOT template, a literal number becomes the resource's `timeout`.
    #[expect(dead_code, reason = "only the host can end the wait for a child")]
    timeout: Option<u32>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-members" = "named"))]
pub struct HeatAttributes {
    /// The child's outputs.
    outputs: Option<Object>,
    /// The child's path.
    stack_name: String,
}

fn child(template: &Json, parameters: Option<&Object>, marks: &Marks) -> Result<ChildStack> {
    if marks.has_secret("/template") {
        return Err(
            Failure::permanent("a template is not kept secret: pass secrets in `parameters`").at("/template")
        );
    }
    let is_file = |text: &str| {
        !text.contains('\n')
            && [".yaml", ".yml", ".json", ".template"].iter().any(|ending| text.ends_with(ending))
    };
    let child = match template {
        Json::String(name) if is_file(name) => ChildStack::bundled(name),
        Json::String(text) => ChildStack::inline(text),
        map => ChildStack::inline(map.to_string()),
    };
    Ok(match parameters {
        Some(parameters) => child.parameters(parameters, &marks.under("/parameters")),
        None => child,
    })
}

fn planned_child<R: Resource>(context: &Context<R>, plan: &Plan<R>) -> Result<Option<ChildStack>> {
    let marks = &context.marks;
    let template =
        plan.raw("template").filter(|_| marks.is_known("/template") && !marks.is_unknown("/parameters"));
    template
        .map(|template| child(template, plan.raw("parameters").and_then(Json::as_object), marks))
        .transpose()
}

impl Resource for Stack {
    const NAME: &str = "Stack";
    type Attributes = Outputs;
    passes_requests_to_its_child!();

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let state = State::new(&call.unique_name, Outputs::default());
        converge(state, child(&self.template, self.parameters.as_ref(), &call.marks)?)
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        converge(old.state, child(&self.template, self.parameters.as_ref(), &call.marks)?)
    }

    fn check(self, _: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        conclude(&mut check, |mut state, result| {
            Marked { data: state.attributes, marks: state.marks } = result.outputs()?;
            state.reference = match state.attributes.0.get("OS::stack_id") {
                None | Some(Json::Null) => None,
                Some(Json::String(text)) => Some(text.clone()),
                Some(other) => Some(other.to_string()),
            };
            Ok(state.done())
        })
    }
}

impl Planning for Stack {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        propose(&plan, || planned_child(context, &plan), ChildResult::outputs::<Json>)
    }
}

impl HeatAttributes {
    fn new(context: &Context<HeatStack>, outputs: Option<Object>) -> Self {
        Self { outputs, stack_name: format!("{}/{}", context.stack, context.resource_name) }
    }

    fn of(context: &Context<HeatStack>, result: &ChildResult) -> Result<Marked<Self>> {
        let outputs = result.outputs()?;
        let mut marks = Marks::default();
        marks.graft("/outputs", &outputs.marks);
        Ok(Marked { data: Self::new(context, outputs.data), marks })
    }
}

impl Resource for HeatStack {
    const NAME: &str = "HeatStack";
    type Attributes = HeatAttributes;
    passes_requests_to_its_child!();

    fn create(self, call: &Call<Self>) -> Outcome<Self> {
        let state = State::new(&call.unique_name, HeatAttributes::new(call, None));
        converge(state, child(&self.template, self.parameters.as_ref(), &call.marks)?)
    }

    fn update(self, call: &Call<Self>, old: Existing<Self>) -> Outcome<Self> {
        converge(old.state, child(&self.template, self.parameters.as_ref(), &call.marks)?)
    }

    fn check(self, call: &Call<Self>, mut check: Check<Self>) -> Outcome<Self> {
        conclude(&mut check, |mut state, result| {
            Marked { data: state.attributes, marks: state.marks } = HeatAttributes::of(call, &result)?;
            Ok(state.done())
        })
    }
}

impl Planning for HeatStack {
    fn plan(context: &Context<Self>, plan: Plan<Self>) -> Result<Proposal> {
        propose(&plan, || planned_child(context, &plan), |result| HeatAttributes::of(context, result))
    }
}
