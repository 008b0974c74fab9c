//! What a template comes to, whichever front end has read it.

mod constraint;
mod data_type;
pub(crate) mod decimal;
mod expression;
mod intrinsic;
pub(crate) mod order;
mod parameter;
mod pattern;
mod semantics;
pub(crate) mod spelling;
mod template;
mod types;

pub(crate) use constraint::{Bounds, Constraint, Format, Rule};
pub(crate) use data_type::{DataType, Field};
pub(crate) use expression::{Arithmetic, EACH, Expression, For, Form, FunctionCall, Operator, Step};
pub(crate) use intrinsic::{Intrinsic, port};
pub(crate) use parameter::{Origin, Parameter, Requirement, TYPES, Type, truth};
pub(crate) use pattern::{Compiled, Matcher, Pattern};
pub(crate) use semantics::Semantics;
pub(crate) use template::{Declaration, Implicit, Local, Named, Output, Template, unknown_name};
pub(crate) use types::{Child, FileType, Target, Traits};
