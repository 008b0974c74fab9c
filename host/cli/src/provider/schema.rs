//! `sinter schema`: a JSON Schema of templates, for completion in editors.

use sinter_runtime::service::Shelf;

use super::subject;
use crate::client::Client;
use crate::error::{Error, Exit};
use crate::hosting::Purpose;
use crate::options::Global;
use crate::terminal;

pub async fn run(global: &Global) -> Result<Exit, Error> {
    let schema = match global.server {
        Some(_) => Client::new(global, Purpose::Validate)?.template_schema().await?,
        None => Shelf::for_operator(&subject::providers(global.load_config()?)).template_schema().await?,
    };
    terminal::print_json(&schema);
    Ok(Exit::Complete)
}
