//! `sinter provider inspect`.

use console::{Alignment, measure_text_width, pad_str, style};
use serde_json::{Value as Json, json};
use sinter_model::provider::ResourceType;
use sinter_sandbox::{Field, Manifest, Schema, TypeManifest};

use super::subject::{self, FEW_TYPES, Subject};
use crate::error::{Error, Exit};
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
    let (config, name) = Subject::locate(word, global)?;
    let is_written = config.written().any(|written| written == name);
    let is_shown = |name: &str| only.is_none_or(|only| only == name);
    let manifest = subject::providers(config).inspect(&name, &is_shown).await.map_err(Error::rejected)?;
    let prefix = if is_written { &name } else { manifest.name.trim_start_matches("terraform:") };
    if let Some(only) = only.filter(|only| !manifest.look_ups.contains_key(*only)) {
        manifest
            .find(&ResourceType { provider: prefix.into(), name: only.into() })
            .map_err(Error::rejected)?;
    }
    if global.json {
        terminal::print_json(&as_json(&manifest, is_shown));
    } else {
        let nesting = if only.is_some() { NESTING_SHOWN } else { 0 };
        let mut page = Page { markdown: args.markdown, nesting, lines: Vec::new() };
        if only.is_none() {
            page.provider(&manifest);
        }
        match only.is_none() && !args.markdown && manifest.types.len() > FEW_TYPES {
            true => page.index(prefix, &manifest),
            false => page.types(prefix, &manifest, is_shown),
        }
        terminal::print(page.lines.join("\n").trim_end());
    }
    Ok(Exit::Complete)
}

fn as_json(manifest: &Manifest, is_shown: impl Fn(&str) -> bool) -> Json {
    let types = manifest.types.iter().filter(|(name, _)| is_shown(name)).map(|(name, described)| {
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
    let look_ups = manifest.look_ups.iter().filter(|(name, _)| is_shown(name)).map(|(name, described)| {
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
    nesting: usize,
    lines: Vec<String>,
}

impl Page {
    fn provider(&mut self, manifest: &Manifest) {
        self.heading(1, &format!("{} {}", manifest.name, manifest.version));
        if !self.markdown {
            self.paragraph(&manifest.build.to_string());
        }
        let needs =
            manifest.needs.iter().map(|need| [format!("allow.{}", need.capability), need.reason.clone()]);
        match manifest.needs.is_empty() {
            true if manifest.name.starts_with("terraform:") => {}
            true => self.paragraph("It needs no grants."),
            false => self.table(["Needs", "Why"], needs.collect()),
        }
        self.fields("Config", &manifest.config);
    }

    fn index(&mut self, prefix: &str, manifest: &Manifest) {
        for (title, types) in [("Types", &manifest.types), ("Look-ups", &manifest.look_ups)] {
            self.heading(2, title);
            self.paragraph(&types.keys().map(|name| format!("{prefix}::{name}\n")).collect::<String>());
        }
        self.paragraph(&format!("`sinter provider inspect {prefix}::TYPE` shows one."));
    }

    fn types(&mut self, prefix: &str, manifest: &Manifest, is_shown: impl Fn(&str) -> bool) {
        for (name, described) in manifest.types.iter().filter(|(name, _)| is_shown(name)) {
            self.section(&format!("{prefix}::{name}"), described);
        }
        for (name, described) in manifest.look_ups.iter().filter(|(name, _)| is_shown(name)) {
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
        let rows = rows(&schema.fields(), "", self.nesting, title != "Attribute");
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
