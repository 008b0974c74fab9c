//! `sinter provider inspect`.

use std::path::Path;

use console::{Alignment, measure_text_width, pad_str, style};
use serde_json::Value as Json;
use sinter_runtime::api::Provider;
use sinter_runtime::service::Shelf;
use sinter_sandbox::{Field, Schema};

use super::subject::{self, FEW_TYPES, Subject};
use crate::client::Client;
use crate::error::{Error, Exit};
use crate::hosting::Purpose;
use crate::options::Global;
use crate::terminal::{self, plain, plain_lines};

/// What each annotation of a schema means to somebody who writes a template.
const ANNOTATIONS: [(&str, &str); 7] = [
    ("x-replace", "a change replaces"),
    ("x-identity", "identifies the object"),
    ("x-secret", "secret"),
    ("x-unordered", "unordered"),
    ("writeOnly", "never read back"),
    ("x-stable", "no update changes it"),
    ("deprecated", "deprecated"),
];
/// How deep the page of one type goes into its objects. Its JSON has all.
const NESTING_SHOWN: usize = 3;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A name in sinter.toml, a source such as a .wasm file, or one type such as aws::vpc [default: ./provider.wasm]
    provider: Option<String>,
    /// Write a reference page in Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub async fn run(args: Args, global: &Global) -> Result<Exit, Error> {
    let word = args.provider.as_deref();
    let (word, only) = match word.and_then(|word| word.split_once("::")).filter(|(it, _)| !it.contains('[')) {
        Some((provider, name)) => (Some(provider), Some(name)),
        None => (word, None),
    };
    if word.is_none() && global.server.is_some() && !Path::new(subject::BUILT).exists() {
        return Err(Error::rejected(
            "name one of the server's providers, which `sinter provider list` shows",
        ));
    }
    let (prefix, provider) =
        match word.filter(|word| global.server.is_some() && !word.contains(['/', '.', ':'])) {
            Some(name) => (name.into(), Client::new(global, Purpose::Validate)?.provider(name, only).await?),
            None => find_here(word, only, global).await?,
        };
    if global.json {
        terminal::print_json(&provider);
    } else {
        let nesting = if only.is_some() { NESTING_SHOWN } else { 0 };
        let mut page = Page { markdown: args.markdown, nesting, lines: Vec::new() };
        if only.is_none() {
            page.provider(&provider)?;
        }
        match only.is_none() && !args.markdown && provider.types.len() > FEW_TYPES {
            true => page.index(&prefix, &provider),
            false => page.types(&prefix, &provider)?,
        }
        terminal::print(page.lines.join("\n").trim_end());
    }
    Ok(Exit::Complete)
}

/// The provider, and what the names of its types begin with.
async fn find_here(
    word: Option<&str>,
    only: Option<&str>,
    global: &Global,
) -> Result<(String, Provider), Error> {
    let (config, name) = Subject::locate(word, global)?;
    let is_written = config.written().any(|written| written == name);
    let provider = Shelf::for_operator(&subject::providers(config)).inspect(&name, only).await?;
    Ok((if is_written { name } else { provider.name.trim_start_matches("terraform:").into() }, provider))
}

/// The same content for a terminal or as Markdown.
struct Page {
    markdown: bool,
    nesting: usize,
    lines: Vec<String>,
}

impl Page {
    fn provider(&mut self, provider: &Provider) -> Result<(), Error> {
        self.heading(1, &format!("{} {}", provider.name, provider.version));
        if !self.markdown {
            self.paragraph(&provider.digest);
        }
        let needs =
            provider.needs.iter().map(|need| [format!("allow.{}", need.capability), need.reason.clone()]);
        match provider.needs.is_empty() {
            true if provider.name.starts_with("terraform:") => {}
            true => self.paragraph("It needs no grants."),
            false => self.table(["Needs", "Why"], needs.collect()),
        }
        self.fields("Config", &provider.config)
    }

    fn index(&mut self, prefix: &str, provider: &Provider) {
        let line = |name: &str| format!("{prefix}::{name}\n");
        self.heading(2, "Types");
        self.paragraph(&provider.types.iter().map(|it| line(&it.name)).collect::<String>());
        self.heading(2, "Look-ups");
        self.paragraph(&provider.look_ups.iter().map(|it| line(&it.name)).collect::<String>());
        self.paragraph(&format!("`sinter provider inspect {prefix}::TYPE` shows one."));
    }

    fn types(&mut self, prefix: &str, provider: &Provider) -> Result<(), Error> {
        for it in &provider.types {
            self.section(&format!("{prefix}::{}", it.name), &it.description, &it.properties, &it.attributes)?;
            if !it.actions.is_empty() {
                self.paragraph(&format!("Actions: {}.", it.actions.join(", ")));
            }
        }
        provider.look_ups.iter().try_for_each(|it| {
            self.section(
                &format!("Look-up {prefix}::{}", it.name),
                &it.description,
                &it.properties,
                &it.attributes,
            )
        })
    }

    fn section(
        &mut self,
        title: &str,
        description: &str,
        properties: &Json,
        attributes: &Json,
    ) -> Result<(), Error> {
        self.heading(2, title);
        self.paragraph(description);
        if properties.get("x-replace") == Some(&Json::Bool(true)) {
            self.paragraph("Any change replaces it.");
        }
        self.fields("Property", properties)?;
        self.fields("Attribute", attributes)
    }

    fn fields(&mut self, title: &str, schema: &Json) -> Result<(), Error> {
        let schema = Schema::parse(&schema.to_string()).map_err(Error::failed)?;
        let rows = rows(&schema.fields(), "", self.nesting, title != "Attribute");
        if !rows.is_empty() {
            self.table([title, "Type", "Notes", "Description"], rows);
        }
        Ok(())
    }

    fn heading(&mut self, level: usize, text: &str) {
        let line = match self.markdown {
            true => format!("{} {}", "#".repeat(level), inert(&plain(text))),
            false => style(plain(text)).bold().to_string(),
        };
        self.lines.extend([line, String::new()]);
    }

    fn paragraph(&mut self, text: &str) {
        let text = plain_lines(text.trim());
        match self.markdown {
            _ if text.is_empty() => return,
            true => self.lines.push(inert(&text)),
            false => self.lines.extend(text.lines().map(|line| format!("  {line}"))),
        }
        self.lines.push(String::new());
    }

    fn table<const N: usize>(&mut self, titles: [&str; N], rows: Vec<[String; N]>) {
        let one_line =
            |cell: String| plain(&cell.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned();
        let rows: Vec<_> = rows.into_iter().map(|row| row.map(one_line)).collect();
        if self.markdown {
            self.lines.extend([format!("| {} |", titles.join(" | ")), format!("|{}", "---|".repeat(N))]);
            self.lines.extend(rows.into_iter().map(|mut row| {
                row[0] = format!("`{}`", row[0].replace('`', "'"));
                format!("| {} |", row.map(|cell| inert(&cell).replace('|', "\\|")).join(" | "))
            }));
        } else {
            let titles = titles.map(|title| style(title).dim().to_string());
            let all = || std::iter::once(&titles).chain(&rows);
            let widths: [usize; N] = std::array::from_fn(|column| {
                all().map(|row| measure_text_width(&row[column])).max().unwrap_or(0)
            });
            self.lines.extend(all().map(|row| {
                let cells =
                    row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
                format!("  {}", cells.collect::<Vec<_>>().join("  ").trim_end())
            }));
        }
        self.lines.push(String::new());
    }
}

fn rows(fields: &[Field], above: &str, nesting: usize, is_input: bool) -> Vec<[String; 4]> {
    let mut all = Vec::new();
    for field in fields {
        let name = format!("{above}{}", field.name);
        all.push(row(field, &name, is_input));
        if let Some(nesting) = nesting.checked_sub(1) {
            all.extend(rows(&field.fields(), &format!("{name}."), nesting, is_input));
        }
    }
    all
}

fn row(field: &Field, name: &str, is_input: bool) -> [String; 4] {
    let mut notes = Vec::new();
    notes.extend((field.required && is_input).then(|| "required".to_owned()));
    notes.extend(
        field
            .keyword("default")
            .filter(|default| !default.is_null())
            .map(|default| format!("default {default}")),
    );
    notes.extend(field.keyword("enum").and_then(Json::as_array).map(|options| {
        let options = options.iter().filter(|option| !option.is_null()).map(Json::to_string);
        format!("one of {}", options.collect::<Vec<_>>().join(" "))
    }));
    let flagged = ANNOTATIONS.iter().filter(|(keyword, _)| field.keyword(keyword) == Some(&Json::Bool(true)));
    notes.extend(flagged.map(|(_, meaning)| (*meaning).to_owned()));
    let types: Vec<&str> = field.types().into_iter().filter(|name| *name != "null").collect();
    [
        name.to_owned(),
        if types.is_empty() { "any".into() } else { types.join(" or ") },
        notes.join(", "),
        field.keyword("description").and_then(Json::as_str).unwrap_or_default().to_owned(),
    ]
}

/// Keeps a provider's text from becoming HTML, a link or an image. Its simple code spans stay.
fn inert(text: &str) -> String {
    let parts: Vec<&str> = text.split('`').collect();
    let mut escaped = String::new();
    for (index, part) in parts.iter().enumerate() {
        let is_span = |index: usize| {
            let enclosed = index % 2 == 1 && index + 1 < parts.len() && !parts[index + 1].is_empty();
            let last = index % 2 == 1 && index + 2 == parts.len();
            (enclosed || last) && !parts[index].is_empty() && !parts[index].contains(['\n', '<'])
        };
        if is_span(index) {
            escaped += &format!("`{part}`");
            continue;
        }
        if index > 0 && !is_span(index - 1) {
            escaped += "\\`";
        }
        escaped += &part.replace('\\', "\\\\").replace('<', "&lt;").replace('[', "\\[");
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn a_description_stays_text_in_markdown() {
        assert_eq!(inert("`a[0]` and `b`"), "`a[0]` and `b`");
        assert_eq!(inert("<img> ![a](b) `<b>` `open"), "&lt;img> !\\[a](b) \\`&lt;b>\\` \\`open");
    }
}
