//! A resource's type once it is resolved, with what evaluation must know of it.

use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Target {
    pub provider: Arc<str>,
    pub name: Arc<str>,
    pub traits: &'static Traits,
    /// The file that is written as the type. The properties are then that child's parameters.
    pub file: Option<FileType>,
}

#[derive(Clone)]
pub(crate) struct FileType {
    pub name: Arc<str>,
    /// `None` if the template itself names the file.
    pub base: Option<Arc<str>>,
}

/// Properties are given by name, and their parts as JSON Pointers.
#[derive(Debug)]
pub(crate) struct Traits {
    /// A null property is a value, even where null stands for what is left out.
    pub keeps_null: bool,
    /// It has every attribute, and each is null.
    pub has_any_attribute: bool,
    /// The property that gives its time limit, in minutes.
    pub timeout_minutes: Option<&'static str>,
    pub child: Child,
}

/// Where the template of a resource's child stack comes from.
#[derive(Debug)]
pub(crate) enum Child {
    /// It has none, or one that only its provider knows.
    Opaque,
    /// A person writes it or names its file, at [`Child::TEMPLATE`].
    Written {
        /// The template may be the name of a file.
        names_file: bool,
        /// Its [`Child::REFERENCE`] becomes the resource's reference.
        gives_reference: bool,
    },
    /// The provider generates it, with a member for each of some types or turns.
    Generated {
        /// The members' type, or a list of types.
        types: &'static str,
        /// The properties that each member gets.
        properties: &'static str,
        /// The property that says how many members there are.
        count: Option<&'static str>,
        /// The property that takes the size of a batch from `update_policy`.
        batch: Option<&'static str>,
        /// The property that asks for members that go by the parent's [`super::Semantics::coerces`].
        coerces: &'static str,
    },
}

impl Child {
    pub const TEMPLATE: &str = "/template";
    pub const PARAMETERS: &str = "/parameters";
    /// The output by which a child may choose its resource's reference.
    pub const REFERENCE: &str = "OS::stack_id";
}

impl Traits {
    /// Of any type that the language knows nothing special of.
    pub const ORDINARY: Self =
        Self { keeps_null: false, has_any_attribute: false, timeout_minutes: None, child: Child::Opaque };
}
