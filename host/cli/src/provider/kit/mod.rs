//! `sinter provider test`: the conformance kit.
//!
//! Each sample lives twice: once undisturbed, and once with the first answer to every call lost. With
//! `--from` it first lives as an object of the earlier build.

mod cut_off;
mod life;
mod operation;
mod recording;
mod rule;
mod samples;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use console::style;
use serde::Serialize;
use serde_json::json;
use sinter_model::Providers;
use sinter_sandbox::{Manifest, Sandbox, Source};

use super::subject::Subject;
use crate::error::{Error, Exit};
use crate::options::Global;
use crate::terminal::{self, plain, plain_lines};
use life::Life;
use recording::Service;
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
    /// An earlier build, whose objects this one must take over: a .wasm file, or oci://HOST/NAME:TAG
    #[arg(long, value_name = "SOURCE")]
    from: Option<String>,
    /// Write the service's HTTP to this file, without credentials
    #[arg(long, value_name = "FILE", conflicts_with = "replay")]
    record: Option<PathBuf>,
    /// Answer the provider's HTTP from a recording, and send nothing
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
}

/// What all the samples of a run share.
struct Bench {
    subject: Subject,
    /// The same provider with its network withheld, if it has one.
    cut_off: Option<Sandbox>,
    service: Service,
    earlier: Option<Arc<Manifest>>,
    timeout: Duration,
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
    /// The last log lines and the stack trace of the call that broke the rule.
    log: Vec<String>,
    warnings: Vec<Warning>,
    /// The ids of objects that could not be deleted afterwards.
    left_over: Vec<String>,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit, Error> {
    let subject = Subject::find(args.provider.as_deref(), global)?;
    subject.sandbox.load(&subject.name).await.map_err(Error::rejected)?;
    let samples = samples::find(args.samples.as_deref(), &subject).map_err(Error::rejected)?;
    let service = service(&args, &subject, &samples).map_err(Error::rejected)?;
    let earlier = args.from.as_deref().map(|source| supply(&subject, source)).transpose()?;
    let cut_off = cut_off::sandbox(&subject, global).await;
    let bench = Bench { subject, cut_off, service, earlier, timeout: args.timeout };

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
    for (number, sample) in (1..).zip(&samples) {
        let mut life = Life::new(&bench, number, sample).map_err(Error::rejected)?;
        match live(&mut life, sample, bench.earlier.as_deref()).await {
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

    let manifest = &bench.subject.manifest;
    let untested = Untested::find(manifest, &samples);
    let failed = verdicts.iter().filter(|verdict| verdict.broken.is_some()).count();
    let saved = if failed == 0 { bench.service.save().map_err(Error::failed)? } else { None };
    if global.json {
        terminal::print_json(&json!({
            "provider": manifest.name,
            "passed": failed == 0,
            "samples": verdicts,
            "untested": untested.types,
            "untested_actions": untested.actions,
            "untested_look_ups": untested.look_ups,
        }));
    } else {
        untested.show();
        terminal::print(&format!("{} of {} samples passed", verdicts.len() - failed, verdicts.len()));
        if let Some((path, requests)) = saved {
            let path = path.to_string_lossy();
            terminal::print(&format!(
                "Recorded {requests} requests. Read {} before you share it.",
                plain(&path)
            ));
        }
    }
    if let Some(exposure) = saved.and(bench.service.exposure()) {
        terminal::note(&format!("warning: {exposure}"));
    }
    if failed > 0 && args.record.is_some() {
        terminal::note("Nothing is recorded until every sample passes.");
    }
    Ok(if failed == 0 { Exit::Complete } else { Exit::Failed })
}

fn service(args: &Args, subject: &Subject, samples: &[Sample]) -> Result<Service, String> {
    let has_tcp = subject.sandbox.config().grants(&subject.name).iter().any(|(key, _)| *key == "tcp");
    match (&args.record, &args.replay) {
        (None, None) => Ok(Service::live()),
        _ if has_tcp => Err(format!("only HTTP is recorded, and `{}` has `allow.tcp`", subject.name)),
        (Some(path), _) => Service::record(path.clone(), json!(samples).to_string()),
        (_, Some(path)) => Service::replay(path),
    }
}

/// Lets the subject's table call an earlier build, with the same settings and grants.
fn supply(subject: &Subject, source: &str) -> Result<Arc<Manifest>, Error> {
    let earlier = Subject::unconfigured(Source::parse(source, Path::new(".")).map_err(Error::rejected)?)?;
    if !earlier.manifest.types.keys().any(|name| subject.manifest.types.contains_key(name)) {
        return Err(Error::rejected(format!("{source} has none of the types of `{}`", subject.name)));
    }
    subject.sandbox.supply(earlier.component.into());
    Ok(earlier.manifest)
}

/// What no sample tries.
struct Untested {
    types: Vec<String>,
    /// Each is `TYPE.ACTION`.
    actions: Vec<String>,
    look_ups: Vec<String>,
}

impl Untested {
    fn find(manifest: &Manifest, samples: &[Sample]) -> Self {
        let of = |name: &str, is_look_up: bool| -> Vec<&Sample> {
            samples.iter().filter(|it| it.type_name == name && it.look_up.is_some() == is_look_up).collect()
        };
        let mut actions = Vec::new();
        for (name, described) in &manifest.types {
            let tried: Vec<_> =
                of(name, false).iter().flat_map(|it| &it.actions).map(|it| &*it.name).collect();
            let untried = described.actions.iter().filter(|action| !tried.contains(&&***action));
            actions.extend(untried.map(|action| format!("{name}.{action}")));
        }
        Self {
            types: manifest.types.keys().filter(|name| of(name, false).is_empty()).cloned().collect(),
            actions,
            look_ups: manifest.look_ups.keys().filter(|name| of(name, true).is_empty()).cloned().collect(),
        }
    }

    fn show(&self) {
        let lists = [
            ("untested, with no sample:", &self.types),
            ("actions with no sample:", &self.actions),
            ("look-ups with no sample:", &self.look_ups),
        ];
        for (label, names) in lists.into_iter().filter(|(_, names)| !names.is_empty()) {
            terminal::print(&format!("{} {}", style(label).yellow(), names.join(", ")));
        }
    }
}

async fn live(life: &mut Life<'_>, sample: &Sample, earlier: Option<&Manifest>) -> Result<(), Stop> {
    if let Some(properties) = &sample.look_up {
        return life.look_up(properties).await;
    }
    if let Some(earlier) = earlier {
        life.inherit(earlier).await?;
    }
    life.begin(false).await?;
    life.end().await?;
    life.begin(true).await?;
    if sample.keep { Ok(()) } else { life.end().await }
}

async fn conclude(mut life: Life<'_>, outcome: Result<(), Stop>, strict: bool) -> Result<Verdict, Error> {
    let (mut held, mut warnings) = (life.tested(), life.take_warnings());
    let log = if outcome.is_err() { life.take_last_words() } else { Vec::new() };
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
    Ok(Verdict { type_name: life.type_name().into(), held, broken, reason, log, warnings, left_over })
}

fn show(verdict: &Verdict) {
    let Verdict { type_name, held, broken, reason, log, warnings, left_over } = verdict;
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
    log.iter().for_each(|line| terminal::print(&format!("     | {}", plain(line))));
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
