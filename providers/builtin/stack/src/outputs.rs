use sinter_sdk::data::{DataSource, Matches, Query};
use sinter_sdk::prelude::*;

/// The outputs of another stack, if the caller may read that stack.
#[derive(Deserialize, JsonSchema)]
pub struct Outputs {
    /// The stack's name.
    #[schemars(length(min = 1))]
    stack: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Attributes {
    /// Each output's value, by its name. A secret stays secret.
    outputs: Object,
}

impl DataSource for Outputs {
    const NAME: &str = "Outputs";
    type Config = Empty;
    type Attributes = Attributes;

    /// No provider can reach the store, so the host answers for the built-in `stack`, which only describes this.
    fn look_up(self, _: &Query<Self>) -> Matches<Self> {
        Err(Failure::permanent(format!(
            "only the built-in `stack` provider can read the outputs of the stack `{}`",
            self.stack
        )))
    }
}
