//! Reads a parameter's type in the notation of HCL's type constraints.

use hcl_edit::expr::{Expression as Hcl, ObjectKey};
use sinter_model::{Diagnostic, Value};

use super::hcl;
use crate::ir::{DataType, Field, Type};

const WORDS: [&str; 8] = ["string", "number", "bool", "any", "list", "set", "map", "object"];

pub(in crate::frontend) fn parse(text: &str) -> Result<DataType, Diagnostic> {
    read(&hcl::parse_whole(text.trim()).map_err(|(_, reason)| Diagnostic::new(reason))?)
}

/// A word, with the arguments that it has.
fn parts(written: &Hcl) -> (&str, Vec<&Hcl>) {
    match written {
        Hcl::Variable(word) => (word.as_str(), Vec::new()),
        Hcl::FuncCall(call) => (call.name.name.as_str(), call.args.iter().collect()),
        Hcl::Parenthesis(inner) => parts(inner.inner()),
        _ => ("", Vec::new()),
    }
}

fn read(written: &Hcl) -> Result<DataType, Diagnostic> {
    let (word, arguments) = parts(written);
    Ok(match (word, &arguments[..]) {
        ("any", []) => DataType::Any,
        ("string", []) => DataType::Scalar(Type::String),
        ("number", []) => DataType::Scalar(Type::Number),
        ("bool" | "boolean", []) => DataType::Scalar(Type::Boolean),
        ("list", [of]) => DataType::List(Box::new(read(of)?)),
        ("set", [of]) => DataType::Set(Box::new(read(of)?)),
        ("map", [of]) => DataType::Map(Box::new(read(of)?)),
        ("object", [Hcl::Object(fields)]) => {
            let fields = fields.iter().map(|(name, value)| match name {
                ObjectKey::Ident(name) => Ok((name.as_str().into(), field(value.expr())?)),
                ObjectKey::Expression(Hcl::String(name)) => Ok((name.as_str().into(), field(value.expr())?)),
                ObjectKey::Expression(_) => Err(Diagnostic::new("a field needs a name")),
            });
            DataType::Object(fields.collect::<Result<_, _>>()?)
        }
        ("list" | "set" | "map", _) => return Err(Diagnostic::new(format!("write `{word}(TYPE)`"))),
        ("object", _) => return Err(Diagnostic::new("write `object({NAME = TYPE, …})`")),
        ("optional", _) => {
            return Err(Diagnostic::new("only a field can be `optional(TYPE)` or `optional(TYPE, DEFAULT)`"));
        }
        ("", _) => return Err(Diagnostic::new("expected a type, with no quotes around it")),
        _ => return Err(Diagnostic::new(format!("unknown type `{word}`")).suggesting(word, WORDS)),
    })
}

fn field(written: &Hcl) -> Result<Field, Diagnostic> {
    let (word, arguments) = parts(written);
    let (data_type, default) = match (word, &arguments[..]) {
        ("optional", [of] | [of, Hcl::Null(_)]) => (read(of)?, Some(Value::Null)),
        ("optional", [of, default]) => {
            let data_type = read(of)?;
            let default = hcl::constant(default)
                .ok_or_else(|| Diagnostic::new("a field's default must be written out"))?;
            let default = data_type
                .conform(&default)
                .map_err(|reason| Diagnostic::new(format!("a field's default {reason}")))?;
            (data_type, Some(default))
        }
        _ => (read(written)?, None),
    };
    Ok(Field { data_type, default })
}
