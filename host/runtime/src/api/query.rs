//! Query strings.

use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SecretsQuery {
    /// Give secrets in the clear. A read-only token may not ask.
    #[serde(default)]
    pub show_secrets: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReportQuery {
    /// Wait this long for the outcome, such as `30s`, and at most `5m`.
    /// Unfinished work is carried on meanwhile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<String>,
    /// Give secrets in the clear. A read-only token may not ask.
    #[serde(default)]
    pub show_secrets: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// The `next` of the page before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The most items in the page: 1,000 unless given. More than 100,000 counts as 100,000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[param(format = Int64, minimum = 1, maximum = 4294967295u32)]
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EventsQuery {
    /// The `cursor` of an earlier page, or the `id` of an event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The most events in the page: 1,000 unless given. More than 100,000 counts as 100,000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[param(format = Int64, minimum = 1, maximum = 4294967295u32)]
    pub limit: Option<u32>,
    /// If there is no event yet, wait this long for one, such as `30s`, and at most `5m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<String>,
    /// Without `after`, start at this traversal's first event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traversal: Option<String>,
    /// Also give what each operation reached and was denied.
    #[serde(default)]
    pub audit: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DeleteQuery {
    /// A duration, such as `30m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[param(example = "30m")]
    pub timeout: Option<String>,
    /// The most provider calls at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[param(format = Int64, minimum = 1, maximum = 4294967295u32)]
    pub parallel: Option<u32>,
    /// Why, for the history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FilterQuery {
    /// Only the stacks whose names begin so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[param(example = "web")]
    pub prefix: Option<String>,
    /// Only those that have all these labels, each given as `KEY=VALUE` or `KEY`, with commas between.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[param(example = "team=shop")]
    pub label: Option<String>,
    /// Only these outcomes, with commas between. A list also takes `running`, and the feed `drift`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[param(example = "failed,rolled-back")]
    pub outcome: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FeedQuery {
    /// The `cursor` of an earlier page, the `id` of an entry, or `now`. Without it, all that are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The most entries in the page: 1,000 unless given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[param(format = Int64, minimum = 1, maximum = 4294967295u32)]
    pub limit: Option<u32>,
    /// If there is no entry yet, wait this long for one, such as `30s`, and at most `5m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wait: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TypeQuery {
    /// Only the type and the look-up of this name, without its provider's.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub only: Option<String>,
}
