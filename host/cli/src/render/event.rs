//! The lines of `events` and `watch`.

use console::style;
use sinter_runtime::api::{Event, EventStatus, Life, LifeChange};

use super::feed::log;
use super::words::{count, word};
use crate::terminal::{plain, plain_lines};

pub fn event(event: &Event) -> String {
    let status = style(word(&event.status));
    let status = match event.status {
        _ if event.warning => style("warning".to_owned()).yellow(),
        EventStatus::Complete => status.green(),
        EventStatus::Failed | EventStatus::Undecided => status.red(),
        EventStatus::Started | EventStatus::Pending => status.cyan(),
        EventStatus::Planned | EventStatus::Kept | EventStatus::Noted | EventStatus::Audit => status,
        _ => status.yellow(),
    };
    let prefix = style(format!("{}  #{}", plain(&event.time), plain(&event.traversal))).dim();
    let subject = event.resource.as_deref().map_or("(stack)".into(), plain);
    let mut line = format!("{prefix}  {}  ", style(subject).bold());
    line.extend(event.operation.as_deref().map(|operation| format!("{} ", plain(operation))));
    line += &status.to_string();
    line.extend(event.count.map(|number| format!(" {}", count(number, "resource"))));
    line.extend(event.resource_type.as_deref().map(|name| format!("  {}", style(plain(name)).dim())));
    line.extend(
        event.message.as_deref().map(|text| format!(": {}", plain_lines(text).replace('\n', "\n    "))),
    );
    line + &log(&event.log)
}

pub fn life(change: &LifeChange) -> String {
    let life = style(format!("{:5}", word(&change.life)));
    let life = match change.life {
        Life::Alive => life.green(),
        Life::Dying => life.yellow(),
        Life::Dead => life.red(),
    };
    format!("{life}  {}  {}", plain(&change.name), style(format!("id {}", plain(&change.id))).dim())
}
