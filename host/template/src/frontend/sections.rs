//! The sections of a template.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use ahash::HashMap;
use indexmap::IndexMap;
use sinter_model::{Diagnostic, DiagnosticKind, Diagnostics, Value, limits};

use super::hot::{self, NEWTON, VERSION_KEY};
use super::native::interpolation::is_name_character;
use super::native::locals;
use super::native::names::{self, DATA, LOCALS, Names, PARAMS};
use super::reader::Reader;
use super::{Dialect, mistakes, parameter, resource};
use crate::ir::{Expression, Output, Template, spelling};
use crate::syntax::{self, Document, Entry, Node, Position, Shape};

pub const OUTPUT_KEYS: [&str; 3] = ["value", "description", "condition"];

/// The last two are not in HOT, and the one before them came with Newton.
pub const SECTIONS: [&str; 11] = [
    VERSION_KEY,
    "description",
    "parameters",
    "parameter_groups",
    "resources",
    "outputs",
    "moved",
    "imports",
    "conditions",
    LOCALS,
    DATA,
];

/// Which names resources and parameters may have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Naming {
    /// Those that `${…}` can spell.
    Strict,
    /// Any that can stand in a path, as in HOT, and for the members that a provider names after keys.
    Free,
}

pub(super) fn empty(document: Arc<Document>, dialect: Dialect) -> Template {
    let (parameters, conditions, resources, outputs, moved, faults, warnings) = Default::default();
    let (semantics, implicit) = (dialect.semantics(), &hot::PSEUDO_PARAMETERS);
    Template {
        document,
        semantics,
        implicit,
        name_hint: names::hint,
        locals: IndexMap::new(),
        local_order: Vec::new(),
        parameters,
        conditions,
        resources,
        outputs,
        moved,
        imports: None,
        faults,
        warnings,
    }
}

/// Fails only if nothing can be made of the file. Other faults are kept in the template.
pub(crate) fn parse(document: Document, naming: Naming) -> Result<Template, Diagnostics> {
    let document = Arc::new(document);
    let mut faults = Diagnostics::default();
    let (root, duplicates) = syntax::parse_with_duplicates(&document, &mut faults)
        .map_err(|fault| mistakes::foreign(&document, None).unwrap_or(fault))?;
    let root = match root.shape {
        Shape::Map(_) => mistakes::foreign(&document, Some(&root)).map_or(Ok(root), Err),
        _ if root.is_null() => Err(document
            .error(Position::START, "the template is empty")
            .with_hint("for a stack with nothing in it, write `resources: {}`")),
        _ => Err(mistakes::foreign(&document, None).unwrap_or_else(|| {
            document.error(root.at, "a template must be a map of sections").without_source()
        })),
    }?;
    conceal_hidden_defaults(&document, &root);

    let bodies = |section| {
        let entries = root.get(section).map_or(&[][..], Node::entries);
        entries.iter().map(|entry| (&*entry.key, &entry.value))
    };
    let declared = LazyCell::new(|| HashMap::<&str, &Node>::from_iter(bodies("resources")));
    let look_ups = BTreeMap::from_iter(bodies(DATA));
    let is_loop = |name: &str| {
        let body = name.split_once('.').map_or_else(|| declared.get(name), |(_, name)| look_ups.get(name));
        body.is_some_and(|body| body.get("for_each").is_some())
    };
    let names = Names {
        is_resource: &|name| declared.contains_key(name),
        is_loop: &is_loop,
        look_ups: root.get(DATA).map(|_| &look_ups),
        ..Names::NONE
    };
    let late;
    let mut reader = Reader { document: &document, names, dialect: Dialect::Native, faults: &mut faults };
    reader.dialect = hot::version(&mut reader, &root).map_or(Dialect::Native, Dialect::Hot);
    // Heat has one space of names. A generated template must take whatever names its members have.
    let shares_names = reader.dialect.is_hot() && naming == Naming::Strict;
    let is_written = naming == Naming::Strict;
    let naming = if reader.dialect.is_hot() { Naming::Free } else { naming };
    reader.keys(&root, "the template", reader.dialect.known(&SECTIONS, 1, 2));

    let mut template = empty(document.clone(), reader.dialect);
    if reader.dialect.is_hot() {
        let warn = |duplicate: Diagnostic| {
            let hint =
                format!("{}, and the last value counts", duplicate.hint.as_deref().unwrap_or_default());
            duplicate.with_hint(hint).of_kind(DiagnosticKind::Warning)
        };
        template.warnings.extend(duplicates.into_iter().take(limits::DIAGNOSTICS).map(warn));
    } else {
        reader.faults.extend(duplicates);
    }
    if is_written {
        mistakes::warn(&document, reader.dialect, &root, &mut template.warnings);
    }
    let is_native = !reader.dialect.is_hot();
    let own_section = |word| root.get(word).filter(|_| is_native);
    for word in [LOCALS, DATA] {
        if let Some(section) = own_section(word).filter(|_| declared.contains_key(word)) {
            let message =
                format!("this section needs the word `{word}`, which is the name of a resource here");
            reader.fault(section.at, message);
        }
    }
    if let Some(section) = own_section(LOCALS) {
        let entries = reader.map(Some(section), "`locals`");
        entries.iter().for_each(|entry| check_name(&mut reader, entry, "local", Naming::Strict));
        locals::read(&mut reader, entries, &mut template);
        late = template.locals.iter().map(|(name, local)| (name.clone(), local.is_late)).collect();
        reader.names.locals = Some(&late);
    }
    for entry in reader.map(root.get("parameters"), "`parameters`") {
        check_name(&mut reader, entry, "parameter", naming);
        template.parameters.insert(entry.key.clone(), parameter::read(&mut reader, entry));
    }
    check_parameter_groups(&template, &mut reader, root.get("parameter_groups"));
    for entry in reader.map(root.get("conditions"), "`conditions`") {
        template.conditions.insert(entry.key.clone(), reader.compiler().condition(&entry.value));
    }
    for entry in reader.map(own_section(DATA), "`data`") {
        check_name(&mut reader, entry, "look-up", Naming::Strict);
        let (name, declaration) = resource::read_look_up(&mut reader, entry);
        if declared.contains_key(&*name) {
            reader.fault(entry.at, format!("`{name}` is the name of a look-up and of a resource"));
        }
        template.resources.insert(name, Arc::new(declaration));
    }
    let resources = reader.map(root.get("resources"), "`resources`");
    if let Some(extra) = resources.get(limits::RESOURCES) {
        let message = format!("there are more resources than the limit of {}", limits::RESOURCES);
        return Err(document.error(extra.at, message).into());
    }
    template.resources.reserve_exact(resources.len());
    for entry in resources {
        check_name(&mut reader, entry, "resource", naming);
        if shares_names && template.parameters.contains_key(&entry.key) {
            reader.fault(entry.at, format!("`{}` is the name of a parameter and of a resource", entry.key));
        }
        template.resources.insert(entry.key.clone(), Arc::new(resource::read(&mut reader, entry)));
    }
    template.outputs = outputs(&mut reader, root.get("outputs"));
    template.moved = moves(&template, &mut reader, root.get("moved"));
    template.imports = root.get("imports").filter(|it| !it.is_null()).map(|it| reader.compiler().compile(it));
    template.faults = faults;
    Ok(template)
}

fn check_parameter_groups(template: &Template, reader: &mut Reader, groups: Option<&Node>) {
    let mut grouped = HashSet::new();
    for group in reader.list(groups, "`parameter_groups`") {
        reader.keys(group, "a parameter group", &["label", "description", "parameters"]);
        if group.get("parameters").is_none_or(Node::is_null) {
            reader.fault(group.at, "a parameter group needs `parameters`");
        }
        for member in reader.list(group.get("parameters"), "a group's `parameters`") {
            let Some(name) = reader.text(member, "a parameter's name") else { continue };
            if !template.parameters.contains_key(name) {
                reader.report(member.at, || template.unknown_parameter(name));
            } else if !grouped.insert(name) {
                reader.fault(member.at, format!("parameter `{name}` is in more than one group"));
            }
        }
    }
}

fn moves(template: &Template, reader: &mut Reader, section: Option<&Node>) -> Vec<(Arc<str>, Arc<str>)> {
    let entries = reader.map(section, "`moved`");
    let sources: HashSet<&str> = entries.iter().map(|entry| &*entry.key).collect();
    let mut targets = HashSet::new();
    let mut moves = Vec::new();
    for Entry { at, key: old, value, .. } in entries {
        let Some(new) = reader.text(value, "a new path") else { continue };
        let first = new.split('/').next().unwrap_or_default();
        let is_path = |path: &str| {
            path.split('/').take(limits::STACK_DEPTH + 2).filter(|name| !name.is_empty()).count()
                == path.split('/').count()
        };
        if !is_path(old) || !is_path(new) {
            reader.fault(*at, "`moved` takes paths such as `db` or `tenant/db`");
        } else if template.resources.get(first).is_some_and(|it| it.looks_up) {
            reader.fault(value.at, format!("`{first}` is a look-up, to which nothing can be moved"));
        } else if old == new {
            reader.fault(*at, format!("`{old}` is moved to itself"));
        } else if !targets.insert(new) {
            reader.fault(value.at, format!("more than one resource is moved to `{new}`"));
        } else if !template.resources.contains_key(first)
            && !sources.contains(&**new)
            && !sources.contains(first)
        {
            reader.report(value.at, || {
                Diagnostic::new(format!("`{old}` is moved to `{new}`, and there is no resource `{first}`"))
                    .suggesting(first, template.resources.keys().map(|name| &**name))
            });
        } else {
            moves.push((old.clone(), new.clone()));
        }
    }
    moves
}

fn conceal_hidden_defaults(document: &Document, root: &Node) {
    let parameters = root.get("parameters").map_or(&[][..], Node::entries);
    let hidden = parameters.iter().filter(|entry| entry.value.get("hidden").is_some());
    let lines = |default: &Node| {
        let (mut first, mut last) = (default.at.line, default.at.line);
        default.walk(&mut |part| (first, last) = (first.min(part.at.line), last.max(part.at.line)));
        first..=last
    };
    document.conceal(hidden.filter_map(|entry| entry.value.get("default")).map(lines).collect());
}

pub(super) fn check_name(reader: &mut Reader, entry: &Entry, what: &str, naming: Naming) {
    let name = &*entry.key;
    let rule = if name.is_empty() || name.chars().count() > limits::NAME_LENGTH {
        format!("it must have from 1 to {} characters", limits::NAME_LENGTH)
    } else if naming == Naming::Strict && !name.chars().all(is_name_character) {
        "it may hold letters, digits, `_` and `-`".to_owned()
    } else if what == "resource"
        && name.contains(|character: char| character == '/' || character.is_control())
    {
        "it must hold no `/` and no control character".to_owned()
    } else if what == "resource" && naming == Naming::Strict && name == PARAMS {
        "`${params.NAME}` stands for a parameter".to_owned()
    } else {
        return;
    };
    reader.fault(entry.at, format!("{} cannot be a {what}'s name: {rule}", spelling::quoted(&name.into())));
}

pub(super) fn outputs(reader: &mut Reader, section: Option<&Node>) -> Arc<[Output]> {
    let keys = if reader.dialect.since(NEWTON) { &OUTPUT_KEYS[..] } else { &OUTPUT_KEYS[..2] };
    let entries = reader.map(section, "`outputs`");
    let output = |Entry { at, key: name, value: body, .. }: &Entry| {
        if matches!(body.shape, Shape::Map(_)) {
            reader.keys(body, &format!("output `{name}`"), keys);
        }
        if body.get("value").is_none() {
            reader.report(*at, || {
                Diagnostic::new(format!("output `{name}` has no `value`"))
                    .with_hint(format!("write `{name}: {{value: …}}`"))
            });
        }
        let compiler = reader.compiler();
        let condition =
            body.get("condition").filter(|it| !it.is_null()).map(|it| compiler.late_condition(it));
        Output {
            name: name.clone(),
            document: reader.document.clone(),
            value: body
                .get("value")
                .map_or(Expression::literal(*at, Value::Unknown), |it| compiler.compile(it)),
            has_late_condition: condition.as_ref().is_some_and(|it| compiler.names.is_late(it)),
            condition,
        }
    };
    entries.iter().map(output).collect()
}
