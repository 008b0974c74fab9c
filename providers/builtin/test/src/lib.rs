//! Resources that make nothing real, for trying out templates and the engine.

mod heat;
mod look_up;
mod none;
mod resource;
mod value;

use sinter_heap as _;

sinter_sdk::provider! {
    name: "test",
    types: [value::Value, resource::TestResource, none::Placeholder, heat::HeatResource],
    data: [look_up::Value],
}
