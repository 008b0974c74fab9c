//! `componentize MODULE COMPONENT`

use std::error::Error;
use std::{env, fs};

use wit_component::ComponentEncoder;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let [module, component] = &arguments[..] else {
        return Err("usage: componentize MODULE COMPONENT".into());
    };
    let encoded = ComponentEncoder::default().validate(true).module(&fs::read(module)?)?.encode()?;
    Ok(fs::write(component, encoded)?)
}
