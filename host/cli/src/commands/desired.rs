//! The options that describe a desired state, and how it is to be reached.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sinter_model::Value;
use sinter_runtime::api::{Object, Up};
use sinter_sandbox::StackTable;
use sinter_template::{Bundle, Library};

use crate::error::Error;
use crate::options::Global;
use crate::render::Extent;

/// A parameter's file is held to the size of the largest request that a server takes.
const LARGEST_PARAMETER: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Template {
    /// The template, in YAML or JSON [default: the stack's in the config]
    #[arg(short, long, value_name = "FILE")]
    pub template: Option<PathBuf>,
    /// An environment file; a later one overrides an earlier one
    #[arg(short, long, value_name = "FILE")]
    pub environment: Vec<PathBuf>,
    /// A parameter; KEY=@FILE takes a file's text, and KEY=@@TEXT means @TEXT
    #[arg(short, long, value_name = "KEY=VALUE")]
    pub parameter: Vec<String>,
}

impl Template {
    /// Reads the template and every file that it reaches. These options go over the stack's table in the config.
    pub fn bundle(&self, global: &Global, stack: Option<&str>) -> Result<Up, Error> {
        let table = stack.map(|stack| StackTable::load(global.config.as_deref(), stack)).transpose()?;
        let (table, stack) = (table.unwrap_or_default(), stack.unwrap_or("NAME"));
        let template = self.template.as_ref().or(table.template.as_ref()).ok_or_else(|| {
            let hint = table.near.as_ref().map(|near| format!("; did you mean the stack `{near}`?"));
            Error::rejected(format!(
                "name a template with -t FILE, or as `template` of [stacks.{stack}] in the config{}",
                hint.unwrap_or_default()
            ))
        })?;
        let mut parameters = assignments(&self.parameter)?;
        let configured = table.parameters(|name| parameters.contains_key(name));
        let configured =
            configured.map_err(|why| Error::rejected(format!("a parameter of [stacks.{stack}]: {why}")))?;
        if let serde_json::Value::Object(configured) = configured.revealed() {
            parameters.extend(configured);
        }
        // A file that merges must not count twice.
        let is_repeated = |file: &&PathBuf| self.environment.iter().any(|given| is_same_file(file, given));
        let environments =
            table.environment.iter().filter(|file| !is_repeated(file)).chain(&self.environment);
        let environments: Vec<_> = environments.cloned().collect();
        let bundle =
            sinter_template::gather(template, &environments, &Value::from(&serde_json::json!(parameters)))?;
        trim_lists(&bundle, &mut parameters);
        Ok(Up { parameters, ..Up::from(&bundle) })
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// A file's last line break is no part of a list's last item.
fn trim_lists(bundle: &Bundle, parameters: &mut Object) {
    if !parameters.values().any(|value| value.as_str().is_some_and(|text| text.ends_with('\n'))) {
        return;
    }
    for name in Library::new(bundle.clone()).list_parameters() {
        if let Some(serde_json::Value::String(text)) = parameters.get_mut(&*name) {
            text.truncate(text.trim_end_matches(['\r', '\n']).len());
        }
    }
}

/// `KEY=VALUE` words as a map of strings. No error repeats a value, since it may be a secret.
pub fn assignments(words: &[String]) -> Result<Object, Error> {
    let assignment = |(index, word): (usize, &String)| {
        let (key, value) = word.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or_else(|| {
            Error::rejected(format!("-p takes KEY=VALUE or KEY=@FILE, and number {} is neither", index + 1))
        })?;
        let value = match value.strip_prefix('@') {
            None => value.to_owned(),
            Some(literal) if literal.starts_with('@') => literal.to_owned(),
            Some(path) => read_text(path).map_err(|why| {
                Error::rejected(format!(
                    "cannot read {path} for `{key}`: {why}; write @@ for a value's own @"
                ))
            })?,
        };
        Ok((key.to_owned(), value.into()))
    };
    words.iter().enumerate().map(assignment).collect()
}

pub fn read_text(path: &str) -> std::io::Result<String> {
    let text =
        std::io::read_to_string(std::io::Read::take(std::fs::File::open(path)?, LARGEST_PARAMETER + 1))?;
    if text.len() as u64 > LARGEST_PARAMETER {
        return Err(std::io::Error::other(format!("it is larger than {} MiB", LARGEST_PARAMETER >> 20)));
    }
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

#[derive(clap::Args)]
pub struct Pace {
    /// The most provider calls at once
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub parallel: Option<u32>,
    /// Fail if it has not ended after this long, such as 30m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

impl Pace {
    pub fn timeout(&self) -> Option<String> {
        self.timeout.map(|timeout| humantime::format_duration(timeout).to_string())
    }
}

#[derive(clap::Args)]
pub struct Why {
    /// Why, for the stack's history
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    pub message: Option<String>,
}

#[derive(clap::Args)]
pub struct Full {
    /// Cut no long value short
    #[arg(long)]
    full: bool,
}

impl Full {
    pub fn extent(&self) -> Extent {
        Extent::new(self.full)
    }
}
