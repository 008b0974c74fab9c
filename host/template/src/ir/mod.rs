//! What a template comes to, whichever front end has read it.

mod constraint;
mod expression;
mod intrinsic;
mod parameter;
mod semantics;
pub(crate) mod spelling;
mod template;
mod types;

pub(crate) use constraint::{Bounds, Constraint, Format, Rule};
pub(crate) use expression::{Expression, Form};
pub(crate) use intrinsic::{Intrinsic, port};
pub(crate) use parameter::{Origin, Parameter, TYPES, Type, truth};
pub(crate) use semantics::Semantics;
pub(crate) use template::{Declaration, Implicit, Named, Output, Template};
pub(crate) use types::{Child, FileType, Target, Traits};
