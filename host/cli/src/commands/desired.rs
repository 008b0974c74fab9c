//! The options that describe a desired state, and how it is to be reached.

use std::path::PathBuf;
use std::time::Duration;

use sinter_model::Value;
use sinter_runtime::api::{Object, Up};
use sinter_template::{Bundle, Library};

use crate::error::Error;

/// A parameter's file is held to the size of the largest request that a server takes.
const LARGEST_PARAMETER: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Template {
    /// The template, in YAML or JSON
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
    /// Reads the template and every file that it reaches.
    pub fn bundle(&self) -> Result<Up, Error> {
        let template =
            self.template.as_deref().ok_or_else(|| Error::rejected("name a template with -t FILE"))?;
        let mut parameters = assignments(&self.parameter)?;
        let values = Value::from(&serde_json::json!(parameters));
        let bundle = sinter_template::gather(template, &self.environment, &values)?;
        trim_lists(&bundle, &mut parameters);
        Ok(Up {
            template: bundle.template.text.to_string(),
            template_name: Some(bundle.template.name.to_string()),
            files: bundle.files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect(),
            environments: bundle.environments.iter().map(|file| file.text.to_string()).collect(),
            environment_names: bundle.environments.iter().map(|file| file.name.to_string()).collect(),
            parameters,
            ..Up::default()
        })
    }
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

fn read_text(path: &str) -> std::io::Result<String> {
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
