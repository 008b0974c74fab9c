//! The options that choose among stacks.

use sinter_runtime::api::FilterQuery;

#[derive(clap::Args)]
pub struct Filter {
    /// Only the stacks whose names begin so
    #[arg(long, value_name = "TEXT")]
    prefix: Option<String>,
    /// Only those with this label; with several, they need all
    #[arg(long, short, value_name = "KEY[=VALUE]")]
    label: Vec<String>,
    /// Only this outcome, such as `failed`; with several, any of them
    #[arg(long, value_name = "OUTCOME")]
    outcome: Vec<String>,
}

impl From<Filter> for FilterQuery {
    fn from(Filter { prefix, label, outcome }: Filter) -> Self {
        let list = |terms: Vec<String>| (!terms.is_empty()).then(|| terms.join(","));
        Self { prefix, label: list(label), outcome: list(outcome) }
    }
}
