//! `sinter provider inspect`.

use console::{Alignment, measure_text_width, pad_str, style};
use serde_json::{Value as Json, json};
use sinter_sandbox::{Field, Manifest, Schema, TypeManifest};

use super::subject::Subject;
use crate::error::{Error, Exit};
use crate::options::Global;
use crate::terminal::{self, plain, plain_lines};

/// What each annotation of a schema means to somebody who writes a template.
const ANNOTATIONS: [(&str, &str); 6] = [
    ("x-replace", "a change replaces"),
    ("x-identity", "identifies the object"),
    ("x-secret", "secret"),
    ("x-unordered", "unordered"),
    ("writeOnly", "never read back"),
    ("x-stable", "no update changes it"),
];

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A name in sinter.toml, a .wasm file, or oci://HOST/NAME:TAG [default: ./provider.wasm]
    provider: Option<String>,
    /// Write a reference page in Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn run(args: Args, global: &Global) -> Result<Exit, Error> {
    let Subject { name, manifest, sandbox, .. } = Subject::find(args.provider.as_deref(), global)?;
    let prefix =
        if sandbox.config().written().any(|written| written == name) { &name } else { &manifest.name };
    if global.json {
        terminal::print_json(&as_json(&manifest));
    } else {
        let mut page = Page { markdown: args.markdown, lines: Vec::new() };
        page.provider(prefix, &manifest);
        terminal::print(page.lines.join("\n").trim_end());
    }
    Ok(Exit::Complete)
}

fn as_json(manifest: &Manifest) -> Json {
    let types = manifest.types.iter().map(|(name, described)| {
        json!({
            "name": name,
            "description": described.description,
            "properties": described.properties.json(),
            "attributes": described.attributes.json(),
            "actions": described.actions,
            "state_version": described.state_version,
            "repeatable_create": described.repeatable_create,
        })
    });
    let look_ups = manifest.look_ups.iter().map(|(name, described)| {
        json!({
            "name": name,
            "description": described.description,
            "properties": described.properties.json(),
            "attributes": described.attributes.json(),
        })
    });
    json!({
        "name": manifest.name,
        "version": manifest.version,
        "digest": manifest.build.to_string(),
        "needs": manifest.needs,
        "config": manifest.config.json(),
        "types": types.collect::<Vec<_>>(),
        "look_ups": look_ups.collect::<Vec<_>>(),
    })
}

/// The same content for a terminal or as Markdown.
struct Page {
    markdown: bool,
    lines: Vec<String>,
}

impl Page {
    fn provider(&mut self, prefix: &str, manifest: &Manifest) {
        self.heading(1, &format!("{} {}", manifest.name, manifest.version));
        if !self.markdown {
            self.paragraph(&manifest.build.to_string());
        }
        let needs =
            manifest.needs.iter().map(|need| [format!("allow.{}", need.capability), need.reason.clone()]);
        match manifest.needs.is_empty() {
            true => self.paragraph("It needs no grants."),
            false => self.table(["Needs", "Why"], needs.collect()),
        }
        self.fields("Config", &manifest.config);
        for (name, described) in &manifest.types {
            self.section(&format!("{prefix}::{name}"), described);
        }
        for (name, described) in &manifest.look_ups {
            self.section(&format!("Look-up {prefix}::{name}"), described);
        }
    }

    fn section(&mut self, title: &str, described: &TypeManifest) {
        self.heading(2, title);
        self.paragraph(&described.description);
        if described.properties.json().get("x-replace") == Some(&Json::Bool(true)) {
            self.paragraph("Any change replaces it.");
        }
        self.fields("Property", &described.properties);
        self.fields("Attribute", &described.attributes);
        if !described.actions.is_empty() {
            self.paragraph(&format!("Actions: {}.", described.actions.join(", ")));
        }
    }

    fn fields(&mut self, title: &str, schema: &Schema) {
        let rows: Vec<_> = schema.fields().iter().map(|field| row(field, title != "Attribute")).collect();
        if !rows.is_empty() {
            self.table([title, "Type", "Notes", "Description"], rows);
        }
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

fn row(field: &Field, is_input: bool) -> [String; 4] {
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
        field.name.to_owned(),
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
