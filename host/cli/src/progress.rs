//! Shows a traversal's events on stderr as they come.
//!
//! Events are fetched a page at a tick, so a huge stack is never slowed by its display, which only lags.

use std::collections::{HashMap, HashSet};
use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use console::{Term, style, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use sinter_runtime::api::{Event, EventStatus, EventsQuery, Report};
use sinter_sandbox::{Loading, Stage};

use crate::client::{Client, LONG_POLL};
use crate::error::Error;
use crate::render::{self, Verb};
use crate::terminal::{self, plain};

const TICK: Duration = Duration::from_millis(100);
/// The most events of one tick, with live lines and without.
const LIVE_PAGE: u32 = 10_000;
const LOG_PAGE: u32 = 100;
/// With `--json` and no terminal a script is reading, and the log ends after about so many lines.
const SCRIPT_LINES: usize = 500;
/// The most lines that one tick adds.
const LINES: usize = 100;
/// The most operations in the live lines.
const SHOWN: usize = 10;

/// Tells of a provider that is pulled or compiled, which happens only on its first use.
pub fn loading(loading: Loading) {
    static LINES: Mutex<Vec<(String, ProgressBar)>> = Mutex::new(Vec::new());
    let Ok(mut lines) = LINES.lock() else { return };
    lines
        .extract_if(.., |(provider, _)| **provider == *loading.provider)
        .for_each(|(_, line)| line.finish_and_clear());
    if !matches!(loading.stage, Stage::Ready) {
        let text = plain(&loading.to_string()).into_owned();
        match spinner() {
            Some(line) => lines.push((loading.provider.to_string(), line.with_message(text))),
            None => terminal::note(&text),
        }
    }
}

fn spinner() -> Option<ProgressBar> {
    if !std::io::stderr().is_terminal() || terminal::LIVE.is_hidden() {
        return None;
    }
    let line = terminal::LIVE.add(ProgressBar::new_spinner());
    line.set_style(ProgressStyle::with_template("{spinner:.cyan} {msg}").ok()?.tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ "));
    line.enable_steady_tick(TICK);
    Some(line)
}

pub struct Progress<'a> {
    client: &'a Client,
    stack: &'a str,
    query: EventsQuery,
    live: Option<ProgressBar>,
    began: Instant,
    lines_left: usize,
    under_way: HashMap<String, Operation>,
    planned: u64,
    done: u64,
    failed: u64,
    rolls_back: bool,
    /// Each path with what its provider has warned of.
    warned: HashSet<(String, String)>,
}

struct Operation {
    verb: String,
    resource_type: String,
    began: SystemTime,
    note: Option<String>,
}

impl<'a> Progress<'a> {
    pub fn new(client: &'a Client, stack: &'a str, traversal: &str, json: bool) -> Self {
        let live = spinner();
        let limit = Some(if live.is_some() { LIVE_PAGE } else { LOG_PAGE });
        let query = EventsQuery { traversal: Some(traversal.into()), limit, ..EventsQuery::default() };
        let lines_left = if json && live.is_none() { SCRIPT_LINES } else { usize::MAX };
        Self {
            client,
            stack,
            query,
            live,
            began: Instant::now(),
            lines_left,
            under_way: HashMap::new(),
            planned: 0,
            done: 0,
            failed: 0,
            rolls_back: false,
            warned: HashSet::new(),
        }
    }

    /// Shows events until `outcome` is ready.
    pub async fn during(
        mut self,
        outcome: impl Future<Output = Result<Report, Error>>,
    ) -> Result<Report, Error> {
        // Live lines show times, so they are drawn again even if nothing happens.
        self.query.wait = Some(if self.live.is_some() { "1s" } else { LONG_POLL }.into());
        let ticks = async {
            while self.lines_left > 0 {
                self.draw();
                tokio::time::sleep(TICK).await;
                self.advance(u64::MAX).await;
            }
            std::future::pending().await
        };
        let report = tokio::select! {
            report = outcome => report?,
            never = ticks => never,
        };
        self.query.wait = None;
        let last = report.traversal.as_ref().and_then(|traversal| traversal.parse().ok());
        if self.lines_left == 0 || self.advance(last.unwrap_or(u64::MAX)).await {
            terminal::note(
                &style(format!("  … and more; see `sinter events {}`", self.stack))
                    .for_stderr()
                    .dim()
                    .to_string(),
            );
        }
        Ok(report)
    }

    /// Shows the next page, as far as it is of traversals up to `last`, and says if more events follow.
    async fn advance(&mut self, last: u64) -> bool {
        // The outcome does not depend on the display, so after a gap it starts again at the oldest event.
        let Ok(page) = self.client.events(self.stack, &self.query).await else {
            self.query.after = None;
            return false;
        };
        self.query.after = Some(page.cursor);
        let ours = |event: &Event| event.traversal.parse().is_ok_and(|traversal: u64| traversal <= last);
        let more = page.next.is_some() && page.events.last().is_some_and(ours);
        let mut lines: Vec<_> =
            page.events.into_iter().filter(ours).filter_map(|event| self.absorb(event)).collect();
        if lines.len() > LINES {
            let left_out = lines.drain(LINES..).len();
            lines.push(style(format!("  … and {left_out} more")).for_stderr().dim().to_string());
        }
        self.lines_left = self.lines_left.saturating_sub(lines.len());
        if !lines.is_empty() {
            self.draw();
            terminal::note(&lines.join("\n"));
        }
        more
    }

    /// Keeps count, and gives the line that stays on the screen, if the event earns one.
    fn absorb(&mut self, event: Event) -> Option<String> {
        let Event {
            resource, resource_type, operation, status, message, count, time, visit, warning, ..
        } = event;
        match status {
            EventStatus::Planned => self.planned += count.unwrap_or(0),
            EventStatus::Kept => self.done += count.unwrap_or(0),
            _ => {}
        }
        let Some(path) = resource else {
            if status != EventStatus::Started {
                return None;
            }
            (self.planned, self.done, self.failed) = (0, 0, 0);
            let rolls_back = operation.as_deref() == Some("rollback");
            let is_news = !std::mem::replace(&mut self.rolls_back, rolls_back);
            return (rolls_back && is_news)
                .then(|| style("Rolling back.").for_stderr().yellow().bold().to_string());
        };
        let (time, verb) =
            (humantime::parse_rfc3339(&time).unwrap_or(SystemTime::now()), operation.unwrap_or_default());
        let line = |mark: &str, text: &str| format!("  {mark} {}  {}", plain(&path), text);
        let (message, logs) = (message.unwrap_or_default(), self.live.is_none());
        let said = plain(message.lines().next().unwrap_or_default());
        let (mark, text) = match status {
            EventStatus::Started if visit => return None,
            EventStatus::Complete if visit => {
                self.done += 1;
                return None;
            }
            EventStatus::Started => {
                let text = logs.then(|| line("·", &plain(&Verb(&verb).ongoing())));
                let resource_type = resource_type.unwrap_or_default();
                self.under_way.insert(path, Operation { verb, resource_type, began: time, note: None });
                return text;
            }
            EventStatus::Pending | EventStatus::Retrying => {
                let note =
                    if status == EventStatus::Retrying { format!("retrying: {said}") } else { said.into() };
                let text = logs.then(|| line("·", &note));
                self.under_way.entry(path).and_modify(|operation| operation.note = Some(note));
                return text;
            }
            EventStatus::Complete => {
                self.done += 1;
                (style("✓").green(), plain(&Verb(&verb).finished()).into_owned())
            }
            EventStatus::Failed | EventStatus::Undecided => {
                self.failed += 1;
                (style("✗").red().bold(), format!("{}: {said}", render::word(&status)))
            }
            EventStatus::Abandoned => (style("!").yellow(), format!("{} left unfinished", plain(&verb))),
            EventStatus::NeedsReplacement => (style("!").yellow(), "must be replaced".into()),
            EventStatus::Noted if warning => {
                let is_news = self.warned.insert((path.clone(), said.to_string()));
                return is_news.then(|| format!("warning: {}: {said}", plain(&path)));
            }
            EventStatus::Noted => return Some(line("·", &said)),
            _ => return None,
        };
        let took =
            self.under_way.remove(&path).and_then(|operation| time.duration_since(operation.began).ok());
        let took = took.filter(|took| *took >= TICK).map(|took| format!(" ({})", render::duration(took)));
        let text = format!("{text}{}", style(took.unwrap_or_default()).for_stderr().dim());
        Some(line(&mark.for_stderr().to_string(), &text))
    }

    fn draw(&self) {
        let Some(live) = &self.live else { return };
        let dim = |text: String| style(text).for_stderr().dim().to_string();
        let mut head = format!(
            "{}  {}/{}",
            style(self.stack).for_stderr().bold(),
            self.done,
            self.planned.max(self.done)
        );
        if self.failed > 0 {
            head += &style(format!(", {} failed", self.failed)).for_stderr().red().to_string();
        }
        let mut lines = vec![format!("{head}  {}", dim(render::duration(self.began.elapsed())))];
        let (height, width) = Term::stderr().size();
        let shown = SHOWN.min(usize::from(height).saturating_sub(3));
        let mut oldest: Vec<_> = self.under_way.iter().collect();
        if oldest.len() > shown {
            oldest.select_nth_unstable_by_key(shown, |(path, operation)| (operation.began, *path));
            oldest.truncate(shown);
        }
        oldest.sort_unstable_by_key(|(path, operation)| (operation.began, *path));
        let row = |(path, Operation { verb, resource_type, began, note }): (&String, &Operation)| {
            let (doing, took) = (Verb(verb).ongoing(), render::duration(began.elapsed().unwrap_or_default()));
            let (resource_type, note) = (plain(resource_type).into(), note.clone().unwrap_or_default());
            [format!("    {}", plain(path)), plain(&doing).into(), dim(resource_type), dim(took), note]
        };
        let rows: Vec<_> = oldest.into_iter().map(row).collect();
        lines.extend(render::table(&rows).lines().map(String::from));
        if self.under_way.len() > shown {
            lines.push(dim(format!("    … and {} more", self.under_way.len() - shown)));
        }
        let fitted =
            lines.iter().map(|line| truncate_str(line, usize::from(width).saturating_sub(3).max(1), "…"));
        live.set_message(fitted.collect::<Vec<_>>().join("\n"));
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.live.iter().for_each(ProgressBar::finish_and_clear);
    }
}
