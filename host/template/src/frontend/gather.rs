//! Reads from the disk the files that a template needs. Only a client does this, never a host.
//!
//! It goes by what is written, in every branch, and takes only names that stand where a file is
//! read or are given to a parameter that stands there. A file that is missing is passed over: if it
//! is needed, expansion says so at the line that names it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sinter_model::{Diagnostic, Diagnostics, Value, limits};

use super::Environment;
use super::native::interpolation::Text;
use super::native::names::{DATA, LOCALS, Names};
use crate::ir::{EACH, Expression, Form, Intrinsic, Semantics, spelling};
use crate::syntax::{self, Document, Node, Position, Shape, Style};
use crate::{Bundle, File, path};

/// How many names one text with `${params.…}` in it may come to.
const MAX_SPELLINGS: usize = 1000;

/// `parameters` is the map that the request gives.
pub fn gather(template: &Path, environments: &[PathBuf], parameters: &Value) -> Result<Bundle, Diagnostics> {
    let mut gatherer = Gatherer::default();
    let template = gatherer.named_file(template);
    let environments: Vec<_> = environments.iter().map(|path| gatherer.named_file(path)).collect();

    let environment = Environment::parse(&environments);
    for (name, settings) in environment.parameters.iter().chain(&environment.defaults) {
        settings.iter().for_each(|setting| gatherer.supply(name, &setting.entry.value));
    }
    if let Value::Map(given) = parameters.exposed() {
        for (name, value) in given.iter() {
            let text = spelling::text(value, Semantics::PLAIN);
            gatherer.supply(name, &parse(&text).unwrap_or_else(|| Node::from_text(&text)));
        }
    }
    gatherer.wanted.extend(environment.registry.files().map(|name| (name, Use::Template)));

    // Most large templates name no file, and need not be parsed twice.
    let names_files = |text: &str| {
        text.contains("get_file")
            || text.contains("file(")
            || path::TEMPLATE_ENDINGS.iter().any(|it| text.contains(it))
    };
    let given_files = || {
        names_files(&parameters.revealed().to_string()) || environments.iter().any(|it| names_files(&it.text))
    };
    if names_files(&template.text) || given_files() {
        gatherer.scan(&template.text, path::folder(&template.name));
    }
    gatherer.follow();
    gatherer.faults.into_result(Bundle { template, files: gatherer.files, environments })
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    Text,
    Template,
}

/// An expression that stands where a file is read.
struct Site {
    node: Node,
    base: Arc<str>,
    usage: Use,
}

#[derive(Default)]
struct Gatherer {
    files: BTreeMap<Arc<str>, Arc<str>>,
    bytes: usize,
    wanted: Vec<(String, Use)>,
    tried: HashSet<(String, Use)>,
    sites: Vec<Site>,
    /// Whatever any parameter or local of this name may be, in any stack. Each `for_each` is under `each`.
    supplied: HashMap<Arc<str>, Vec<Node>>,
    faults: Diagnostics,
}

impl Gatherer {
    fn named_file(&mut self, path: &Path) -> File {
        let name: Arc<str> = path::join("", &path.to_string_lossy()).into();
        let text = self.read(path, &name).unwrap_or_else(|error| {
            self.faults.push(Diagnostic::new(format!("cannot read the file: {error}")).at(
                &path.to_string_lossy(),
                0,
                0,
            ));
            None
        });
        File { name, text: text.unwrap_or_default() }
    }

    /// `None` once a fault has been noted.
    fn read(&mut self, path: &Path, name: &str) -> io::Result<Option<Arc<str>>> {
        let file = std::fs::File::open(path)?;
        let mut bytes = Vec::new();
        let size = file.metadata()?.len().try_into().unwrap_or(usize::MAX);
        if size <= limits::FILE_BYTES {
            file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        }
        self.bytes += bytes.len();
        let text = if size.max(bytes.len()) > limits::FILE_BYTES {
            Err(syntax::too_large(name, limits::FILE_BYTES))
        } else if self.bytes > limits::BUNDLE_BYTES {
            let limit = limits::BUNDLE_BYTES / limits::MIB;
            Err(Diagnostic::new(format!("the files together pass the limit of {limit} MiB")).at(name, 0, 0))
        } else {
            decode(name, &bytes)
        };
        Ok(text.map_err(|fault| self.faults.push(fault)).ok())
    }

    fn supply(&mut self, parameter: &Arc<str>, value: &Node) {
        self.supplied.entry(parameter.clone()).or_default().push(value.clone());
    }

    /// Reads what the sites name, and goes on until that brings nothing new.
    fn follow(&mut self) {
        while self.faults.is_empty() {
            for Site { node, base, usage } in &self.sites {
                let mut names = Vec::new();
                self.spell(node, &mut HashSet::new(), 0, &mut names);
                if *usage == Use::Template {
                    // A list of types may be text with commas.
                    let listed: Vec<_> =
                        names.iter().flat_map(|name| name.split(',')).map(str::to_owned).collect();
                    names.extend(listed);
                    names.retain(|name| path::is_template_file(name));
                }
                self.wanted.extend(names.iter().map(|name| (path::join(base, name), *usage)));
            }
            let mut wanted = std::mem::take(&mut self.wanted);
            wanted.retain(|want| self.tried.insert(want.clone()));
            if wanted.is_empty() {
                break;
            }
            wanted.into_iter().for_each(|(name, usage)| self.include(&name, usage));
        }
    }

    fn include(&mut self, name: &str, usage: Use) {
        if !self.files.contains_key(name) && self.faults.is_empty() && Path::new(name).is_file() {
            match self.read(Path::new(name), name) {
                Ok(text) => self.files.extend(text.map(|text| (name.into(), text))),
                Err(error) => {
                    self.faults.push(Diagnostic::new(format!("cannot read the file: {error}")).at(name, 0, 0))
                }
            }
        }
        if let Some(text) = self.files.get(name).cloned().filter(|_| usage == Use::Template) {
            self.scan(&text, path::folder(name));
        }
    }

    fn scan(&mut self, text: &Arc<str>, base: &str) {
        if let Some(root) = parse(text) {
            self.scan_tree(&root, &base.into(), 0);
        }
    }

    fn scan_tree(&mut self, root: &Node, base: &Arc<str>, depth: usize) {
        root.walk(&mut |node| {
            if let Some(name) = node.get("get_file").filter(|_| node.entries().len() == 1) {
                self.sites.push(Site { node: name.clone(), base: base.clone(), usage: Use::Text });
            }
            for name in
                node.text().filter(|text| text.contains("file(")).iter().flat_map(|text| called_files(text))
            {
                self.sites.push(Site {
                    node: Node::from_text(&name.into()),
                    base: base.clone(),
                    usage: Use::Text,
                });
            }
        });
        for local in root.get(LOCALS).map_or(&[][..], Node::entries) {
            self.supply(&local.key, &local.value);
        }
        for parameter in root.get("parameters").map_or(&[][..], Node::entries) {
            parameter.value.get("default").inspect(|default| self.supply(&parameter.key, default));
        }
        for resource in ["resources", DATA].into_iter().filter_map(|it| root.get(it)).flat_map(Node::entries)
        {
            self.scan_resource(&resource.value, base, depth);
        }
    }

    /// Any type may be mapped to a stack, group or chain, so their properties are known by name.
    fn scan_resource(&mut self, resource: &Node, base: &Arc<str>, depth: usize) {
        let property = |name| resource.get("properties")?.get(name);
        resource.get("for_each").inspect(|collection| self.supply(&EACH.into(), collection));
        let plain_type = |node: &&Node| node.text().is_none_or(|text| !text.contains("::"));
        let types = [resource.get("type").filter(plain_type), property("template"), property("resources")];
        for node in types.into_iter().flatten() {
            self.sites.push(Site { node: node.clone(), base: base.clone(), usage: Use::Template });
        }
        if let Some(member) = property("resource_def") {
            self.scan_resource(member, base, depth);
            if member.get("type").is_none() {
                self.sites.push(Site { node: member.clone(), base: base.clone(), usage: Use::Template });
            }
        }
        if let Some(inline) = property("template").filter(|_| depth < limits::STACK_DEPTH) {
            let included = inline.get("get_file").and_then(Node::text).and_then(|name| {
                let name = path::join(base, name);
                self.tried
                    .insert((format!("{base}\n{name}"), Use::Template))
                    .then(|| self.include(&name, Use::Text))?;
                self.files.get(&*name).cloned()
            });
            match included.as_ref().or(inline.text()) {
                Some(text) => parse(text).iter().for_each(|root| self.scan_tree(root, base, depth + 1)),
                None => self.scan_tree(inline, base, depth + 1),
            }
        }
        let arguments = [resource.get("properties"), property("parameters"), property("resource_properties")];
        for argument in arguments.into_iter().flatten().flat_map(Node::entries) {
            self.supply(&argument.key, &argument.value);
        }
    }

    /// Adds each text that the expression may come to. `seen` holds the parameters followed so far.
    fn spell(&self, node: &Node, seen: &mut HashSet<Arc<str>>, depth: usize, texts: &mut Vec<String>) {
        let parts = match &node.shape {
            Shape::Scalar(text, _) if !text.contains('\n') => {
                return texts.extend(self.interpolate(text, seen, depth));
            }
            Shape::Scalar(..) => return,
            Shape::List(items) => items.iter().collect(),
            Shape::Map(entries) => {
                if seen.contains(EACH) {
                    texts.extend(entries.iter().map(|entry| entry.key.to_string()));
                }
                entries.iter().map(|entry| &entry.value).collect::<Vec<_>>()
            }
        };
        if let Some(argument) = node.get("get_param") {
            let first = if let Shape::List(items) = &argument.shape { items.first() } else { Some(argument) };
            first.and_then(Node::text).inspect(|name| self.spell_parameter(name, seen, depth, texts));
        } else {
            parts.into_iter().for_each(|part| self.spell(part, seen, depth + 1, texts));
        }
    }

    fn spell_parameter(
        &self,
        name: &str,
        seen: &mut HashSet<Arc<str>>,
        depth: usize,
        texts: &mut Vec<String>,
    ) {
        if depth < 2 * limits::STACK_DEPTH && seen.insert(name.into()) {
            self.supplied
                .get(name)
                .into_iter()
                .flatten()
                .for_each(|value| self.spell(value, seen, depth + 1, texts));
        }
    }

    /// `sites/${params.zone}.yaml`, for each value of `zone`.
    fn interpolate(&self, text: &str, seen: &mut HashSet<Arc<str>>, depth: usize) -> Vec<String> {
        let text = text.replace("${locals.", "${params.").replace("${each.", "${params.each.");
        let mut pieces = text.split("${params.");
        let mut texts = vec![pieces.next().unwrap_or_default().to_owned()];
        for (reference, after) in pieces.filter_map(|piece| piece.split_once('}')) {
            let mut values = Vec::new();
            self.spell_parameter(
                reference.split(['.', '[']).next().unwrap_or_default(),
                seen,
                depth,
                &mut values,
            );
            let joined = texts
                .iter()
                .flat_map(|before| values.iter().map(move |value| format!("{before}{value}{after}")));
            texts = joined.take(MAX_SPELLINGS.max(values.len())).collect();
        }
        texts
    }
}

/// What the text gives to `file` and `templatefile`, with `${params.NAME}` for each part that varies.
fn called_files(text: &str) -> Vec<String> {
    let (document, mut names) = (Document::new("".into(), "".into()), Vec::new());
    let parsed =
        Text { document: &document, names: Names::NONE, at: Position::START, style: Style::Text, text }
            .parse();
    let mut note = |part: &Expression| match &part.form {
        Form::Call(call) if matches!(&*call.name, "file" | "templatefile") => {
            names.extend(call.arguments.iter().take(1).flat_map(spellings))
        }
        _ => {}
    };
    parsed.iter().for_each(|whole| whole.walk(&mut note));
    names
}

fn spellings(name: &Expression) -> Vec<String> {
    match &name.form {
        Form::Literal(Value::String(text)) => vec![text.to_string()],
        Form::Conditional(parts) => parts[1..].iter().flat_map(spellings).collect(),
        Form::Template(pieces) => pieces.iter().map(spellings).fold(vec![String::new()], |starts, ends| {
            starts
                .iter()
                .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")))
                .take(MAX_SPELLINGS)
                .collect()
        }),
        Form::Intrinsic(function, keys) => {
            let keys: Vec<_> = keys
                .items()
                .unwrap_or_default()
                .iter()
                .map_while(Expression::as_text)
                .map(|it| &**it)
                .collect();
            match (function, &keys[..]) {
                (Intrinsic::Parameter, [name, ..])
                | (Intrinsic::Attribute, [LOCALS, name, ..] | [name @ EACH, ..]) => {
                    vec![format!("${{params.{name}}}")]
                }
                _ => Vec::new(),
            }
        }
        _ => Vec::new(),
    }
}

fn parse(text: &Arc<str>) -> Option<Node> {
    let node = syntax::parse(&Document::new("".into(), text.clone()), &mut Diagnostics::default()).ok()?;
    matches!(node.shape, Shape::Map(_) | Shape::List(_)).then_some(node)
}

/// UTF-8, or UTF-16 with a byte-order mark, as Windows tools write it.
fn decode(name: &str, bytes: &[u8]) -> Result<Arc<str>, Diagnostic> {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => {
            return str::from_utf8(bytes).map(Arc::from).map_err(|error| {
                let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
                Diagnostic::at_offset(name, &valid, valid.len(), "the file is not UTF-8 text")
                    .without_source()
            });
        }
    };
    let (pairs, odd) = bytes[2..].as_chunks();
    let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>())
        .ok()
        .filter(|_| odd.is_empty());
    text.map(Arc::from).ok_or_else(|| Diagnostic::new("the file is not valid UTF-16 text").at(name, 0, 0))
}
