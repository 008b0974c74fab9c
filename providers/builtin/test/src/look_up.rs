use sinter_sdk::Marked;
use sinter_sdk::data::{DataSource, Matches, Query};
use sinter_sdk::prelude::*;

use crate::value::Echo;

/// Finds the value that it is given.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"value": "a"}]))]
pub struct Value {
    /// Any data.
    value: Json,
    /// How many objects match. Any number but 1 fails the look-up.
    #[serde(default = "one")]
    matches: u8,
    /// What it finds is a secret.
    #[serde(default)]
    secret: bool,
}

fn one() -> u8 {
    1
}

impl DataSource for Value {
    const NAME: &str = "Value";
    type Config = Empty;
    type Attributes = Echo;

    fn look_up(self, query: &Query<Self>) -> Matches<Self> {
        let found = |_| {
            let mut found = Marked::from(Echo { value: self.value.clone() });
            found.marks.graft("/value", &query.marks.under("/value"));
            if self.secret {
                found.marks.set_secret("/value");
            }
            found
        };
        Ok((0..self.matches.min(2)).map(found).collect())
    }
}
