//! The bodies of the requests that change a stack, or ask what a change would do.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use sinter_template::Bundle;
use utoipa::ToSchema;

use super::{Object, Report};

/// A desired state: the body of `PUT /v1/stacks/{name}`, of a preview and of a validation.
///
/// It has one of `template`, `revision` and `plan`.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Up {
    /// The template's text, YAML or JSON.
    #[schema(example = "resources: {greeting: {type: test::Value, properties: {value: hello}}}")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// The name that errors give the template. Its relative file names start at this name's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template_name: Option<String>,
    /// All that the template can reach as a nested template or with `get_file`, by name.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// The texts of environment files. A later one overrides an earlier one.
    #[serde(default)]
    pub environments: Vec<String>,
    /// The names of `environments`, in the same order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub environment_names: Vec<String>,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub parameters: Object,
    /// After a failure, go back to the last desired state that was reached.
    #[serde(default)]
    pub rollback: bool,
    /// A duration, such as `30m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(example = "30m")]
    pub timeout: Option<String>,
    /// The most provider calls at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(format = Int64, minimum = 1, maximum = 4294967295u32)]
    pub parallel: Option<u32>,
    /// The paths of resources to replace even if they have not changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replace: Vec<String>,
    /// Converge only the resources at or below these paths, and what they need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    /// Leave out the resources at or below these paths, and what depends on them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// Refuse to delete or replace anything.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_destroy: bool,
    /// Read the objects first, and start from what is found.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refresh: bool,
    /// Take the template, its files, environments and parameters from this revision of the stack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    /// The `plan` of a preview. It says what is to be done, and is its own approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// Has a preview give a `plan`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub save: bool,
    /// Why, for the history. At most 4,096 bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// All of the stack's labels. If it is left out, they stay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<BTreeMap<String, String>>,
    /// Holds the request to a preview.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
}

impl From<&Bundle> for Up {
    fn from(Bundle { template, files, environments }: &Bundle) -> Self {
        Self {
            template: Some(template.text.to_string()),
            template_name: Some(template.name.to_string()),
            files: files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect(),
            environments: environments.iter().map(|file| file.text.to_string()).collect(),
            environment_names: environments.iter().map(|file| file.name.to_string()).collect(),
            ..Self::default()
        }
    }
}

/// What a person saw in a preview. Send it back unchanged, and no other request runs under it, and nothing else is
/// deleted or replaced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// The stack's latest traversal when it was previewed, or null if it had none.
    #[serde(default)]
    pub traversal: Option<String>,
    /// The paths of the resources that may be deleted or replaced.
    #[serde(default)]
    pub destroys: Vec<String>,
    /// Those of them that may be deleted to make way for others. If it is left out, all may.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletes_first: Option<Vec<String>>,
    /// Stands for the sources, parameters, `replace`, `only`, `exclude` and `refresh`. If it is left out, any will do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// What the server of a later release has added. A request that has any is refused, as it would not be held to it.
    #[serde(flatten, skip_deserializing)]
    pub later: Object,
}

impl Approval {
    /// Reads a server's, with all that a client must hand back.
    pub(super) fn as_given<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let is_known = |key: &str| matches!(key, "traversal" | "destroys" | "deletes_first" | "digest");
        let (known, later): (Object, Object) =
            Object::deserialize(from)?.into_iter().partition(|(key, _)| is_known(key));
        let known = serde_json::from_value(known.into()).map_err(serde::de::Error::custom)?;
        Ok(Self { later, ..known })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    /// Then go back to the last desired state that was reached.
    #[serde(default)]
    pub rollback: bool,
}

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Act {
    /// A resource's path. Without it, `suspend` and `resume` are for the whole stack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub arguments: Object,
}

/// A person's decision about a resource. Give exactly one of `adopt`, `retry`, `forget` and `server_moved`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    /// The resource's path.
    pub resource: String,
    /// The create took effect, and made the object with this id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopt: Option<String>,
    /// The create did not take effect.
    #[serde(default)]
    pub retry: bool,
    /// Drop the record, and call no provider.
    #[serde(default)]
    pub forget: bool,
    /// Its server has a new address: record that for all that was on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub server_moved: bool,
}

/// Takes an existing object over as a resource of a template. The other fields are as in `Up`.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    /// The resource's path in the template.
    pub resource: String,
    /// The object's id, as its provider knows it.
    pub id: String,
    pub template: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template_name: Option<String>,
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    #[serde(default)]
    pub environments: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub environment_names: Vec<String>,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub parameters: Object,
}

impl Import {
    /// Takes the template from `up`, and none of its options.
    pub fn new(resource: String, id: String, up: Up) -> Self {
        let Up { template, template_name, files, environments, environment_names, parameters, .. } = up;
        let template = template.unwrap_or_default();
        Self { resource, id, template, template_name, files, environments, environment_names, parameters }
    }

    /// The desired state that the resource is part of.
    pub fn into_up(self) -> Up {
        let Self { template, template_name, files, environments, environment_names, parameters, .. } = self;
        let template = Some(template);
        Up { template, template_name, files, environments, environment_names, parameters, ..Up::default() }
    }
}

/// Takes over all that a state of Terraform's manages.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportState {
    /// The text of a state file, in version 4.
    pub state: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct StateImported {
    pub report: Report,
    /// A template that keeps the objects as they are. It holds no secret.
    pub template: String,
    /// Why each of the others was not adopted, by its address in the state.
    pub left_out: BTreeMap<String, String>,
}
