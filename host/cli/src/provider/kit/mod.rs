//! `sinter provider test`: the conformance kit.
//!
//! Each sample lives twice: once undisturbed, and once with the first answer to every call lost.

mod cut_off;
mod life;
mod operation;
mod rule;
mod samples;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use console::style;
use serde::Serialize;
use serde_json::json;

use super::subject::Subject;
use crate::error::{Error, Exit};
use crate::options::Global;
use crate::terminal::{self, plain, plain_lines};
use life::Life;
use rule::{Rule, Stop, Warning};
use samples::Sample;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A name in sinter.toml, whose config and grants apply, or a .wasm file [default: ./provider.wasm]
    provider: Option<String>,
    /// The resources to make [default: ./samples.json, or else the `examples` in each type's schema]
    #[arg(long, value_name = "FILE")]
    samples: Option<PathBuf>,
    /// How long one operation may take
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Fail on a warning too
    #[arg(long)]
    strict: bool,
}

/// How one sample fared.
#[derive(Serialize)]
struct Verdict {
    #[serde(rename = "type")]
    type_name: String,
    /// The rules that were put to the test, and held.
    held: BTreeSet<Rule>,
    broken: Option<Rule>,
    reason: Option<String>,
    warnings: Vec<Warning>,
    /// The ids of objects that could not be deleted afterwards.
    left_over: Vec<String>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit, Error> {
    let subject = Subject::find(args.provider.as_deref(), global)?;
    subject.sandbox.load(&subject.name).await.map_err(Error::rejected)?;
    let samples = samples::find(args.samples.as_deref(), &subject).map_err(Error::rejected)?;
    let cut_off = cut_off::sandbox(&subject, global).await;

    let (mut verdicts, mut kept) = (Vec::new(), Vec::new());
    let mut finish = async |life: Life<'_>, outcome| {
        let verdict = conclude(life, outcome, args.strict).await?;
        if !global.json {
            show(&verdict);
        }
        verdicts.push(verdict);
        Ok::<_, Error>(())
    };
    let mut unusable = Ok(());
    for sample in &samples {
        let mut life =
            Life::new(&subject, cut_off.as_ref(), sample, args.timeout).map_err(Error::rejected)?;
        match live(&mut life, sample).await {
            Ok(()) if sample.keep => kept.push(life),
            outcome => unusable = finish(life, outcome).await,
        }
        if unusable.is_err() {
            break;
        }
    }
    for mut life in kept.into_iter().rev() {
        let outcome = life.end().await;
        unusable = unusable.and(finish(life, outcome).await);
    }
    unusable?;

    let is_tested = |name: &&String| samples.iter().any(|sample| sample.type_name == **name);
    let untested: Vec<&str> =
        subject.manifest.types.keys().filter(|name| !is_tested(name)).map(String::as_str).collect();
    let failed = verdicts.iter().filter(|verdict| verdict.broken.is_some()).count();
    if global.json {
        let provider = &subject.manifest.name;
        terminal::print_json(
            &json!({"provider": provider, "passed": failed == 0, "samples": verdicts, "untested": untested}),
        );
    } else {
        if !untested.is_empty() {
            terminal::print(&format!(
                "{} {}",
                style("untested, with no sample:").yellow(),
                untested.join(", ")
            ));
        }
        terminal::print(&format!("{} of {} samples passed", verdicts.len() - failed, verdicts.len()));
    }
    Ok(if failed == 0 { Exit::Complete } else { Exit::Failed })
}

async fn live(life: &mut Life<'_>, sample: &Sample) -> Result<(), Stop> {
    life.begin(false).await?;
    life.end().await?;
    life.begin(true).await?;
    if sample.keep { Ok(()) } else { life.end().await }
}

async fn conclude(mut life: Life<'_>, outcome: Result<(), Stop>, strict: bool) -> Result<Verdict, Error> {
    let (mut held, mut warnings) = (life.tested(), life.take_warnings());
    let left_over = life.clean_up().await;
    let (broken, reason) = match outcome {
        Ok(()) if strict && !warnings.is_empty() => {
            let Warning { rule, reason } = warnings.remove(0);
            (Some(rule), Some(reason))
        }
        Ok(()) => (None, None),
        Err(Stop::Broken(rule, reason)) => (Some(rule), Some(reason)),
        Err(Stop::Unusable(reason)) => return Err(Error::rejected(reason)),
    };
    held.retain(|rule| Some(*rule) != broken && warnings.iter().all(|warning| warning.rule != *rule));
    Ok(Verdict { type_name: life.type_name().into(), held, broken, reason, warnings, left_over })
}

fn show(verdict: &Verdict) {
    let Verdict { type_name, held, broken, reason, warnings, left_over } = verdict;
    let line = match broken.zip(reason.as_ref()) {
        None => {
            let held: Vec<&str> = held.iter().map(|rule| rule.name()).collect();
            format!("{} {type_name}  {}", style("pass").green(), style(held.join(", ")).dim())
        }
        Some((rule, reason)) => format!(
            "{} {type_name} breaks the rule `{}`: {}\n     {}",
            style("FAIL").red().bold(),
            rule.name(),
            rule.meaning(),
            plain_lines(reason)
        ),
    };
    terminal::print(&line);
    for Warning { rule, reason } in warnings {
        let (label, name, meaning) = (style("warn").yellow(), rule.name(), rule.meaning());
        terminal::print(&format!(
            "{label} {type_name} seems to break the rule `{name}`: {meaning}\n     {}",
            plain_lines(reason)
        ));
    }
    left_over
        .iter()
        .for_each(|id| terminal::print(&format!("     left over, to delete by hand: {}", plain(id))));
}
