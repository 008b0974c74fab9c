//! Joins typed look-ups to `sinter:data/look-ups`, which only a provider that has some exports.

use super::{Answer, Exports, Provider};
use crate::call::parse_config;
use crate::data::{DataSource, Query};
use crate::marks::to_text;
use crate::{Failure, Json, Marked, Result, log, schema, wit};
use bindings::exports::sinter::data::look_ups::{Guest, LookUpType};

#[allow(clippy::all)]
pub mod bindings {
    wit_bindgen::generate!({
        path: ["wit", "wit/data"],
        world: "sinter:data/exports",
        with: { "sinter:provider/types@0.1.0": crate::bindings::sinter::provider::types },
        pub_export_macro: true,
        export_macro_name: "export_look_ups",
    });
}

/// A look-up, with its Rust types erased.
pub struct Source {
    name: &'static str,
    describe: fn() -> LookUpType,
    pub(super) config_schema: fn() -> schemars::Schema,
    look_up: fn(wit::Context, wit::Value) -> Result<Vec<wit::Value>>,
}

impl Source {
    pub const fn of<D: DataSource>() -> Self {
        Self {
            name: D::NAME,
            describe: describe::<D>,
            config_schema: schema::of::<D::Config>,
            look_up: look_up::<D>,
        }
    }
}

fn describe<D: DataSource>() -> LookUpType {
    let mut properties = schema::of::<D>();
    let description = properties.remove("description");
    LookUpType {
        name: D::NAME.into(),
        description: description.as_ref().and_then(Json::as_str).unwrap_or_default().into(),
        properties_schema: to_text(&properties),
        attributes_schema: to_text(&schema::of::<D::Attributes>()),
    }
}

fn look_up<D: DataSource>(context: wit::Context, properties: wit::Value) -> Result<Vec<wit::Value>> {
    let Marked { data: source, marks } = Marked::<D>::decode(properties, "properties")?;
    let matches = source.look_up(&Query { config: parse_config(&context.config)?, marks })?;
    Ok(matches.iter().map(Marked::encode).collect())
}

impl<P: Provider> Guest for Exports<P> {
    fn supported() -> Vec<LookUpType> {
        log::report_panics();
        P::DATA.iter().map(|source| (source.describe)()).collect()
    }

    fn look_up(context: wit::Context, properties: wit::Value) -> Answer<Vec<wit::Value>> {
        log::report_panics();
        let matches = match P::DATA.iter().find(|source| source.name == context.type_name) {
            Some(source) => (source.look_up)(context, properties),
            None => Err(Failure::permanent(format!("{} has no look-up `{}`", P::NAME, context.type_name))),
        };
        matches.map_err(Failure::encode)
    }
}
