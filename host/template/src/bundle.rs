//! What a request brings, and what makes one stack of it. These are stored.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sinter_model::Value;

/// What errors call a template that a provider or a property gives as text.
pub const INLINE: &str = "(inline template)";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    /// Relative names in the file start at this name's folder.
    pub name: Arc<str>,
    pub text: Arc<str>,
}

/// All that a request's templates can read.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bundle {
    pub template: File,
    /// Named from the same folder as the template and the environments are.
    pub files: BTreeMap<Arc<str>, Arc<str>>,
    pub environments: Vec<File>,
}

/// Where a stack's template is. `base` is the folder at which relative names start.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    Root,
    File { name: Arc<str>, base: Arc<str> },
    Inline { text: Arc<str>, base: Arc<str> },
}

/// One stack that is made from a template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub source: Source,
    /// A map.
    pub parameters: Value,
    pub stack_name: Arc<str>,
    pub stack_id: Value,
    /// The path of the parent resource, for the registry's entries about single resources.
    pub path: Vec<Arc<str>>,
    /// What `resource_facade` reads: the parent's [`crate::Blueprint::facade`], or null for the root.
    pub facade: Value,
    /// It sees no files, registry or defaults.
    pub isolated: bool,
}

impl Instance {
    pub fn root(stack_name: &str, stack_id: Value, parameters: Value) -> Self {
        let (path, facade, isolated) = Default::default();
        Self {
            source: Source::Root,
            parameters,
            stack_name: stack_name.into(),
            stack_id,
            path,
            facade,
            isolated,
        }
    }
}

/// A file's text may hold secrets, so only its name is shown.
impl fmt::Debug for File {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("File").field(&self.name).finish()
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Bundle")
            .field(&self.template)
            .field(&self.files.keys())
            .field(&self.environments)
            .finish()
    }
}
