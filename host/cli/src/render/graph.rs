//! A stack's dependencies for Graphviz and Mermaid. An arrow leads from a resource to what needs it.

use std::collections::HashMap;

use sinter_runtime::api::Resource;

use super::nesting::places;
use crate::terminal::plain;

enum Part<'a> {
    /// With its name in its own stack.
    Node(usize, &'a Resource, &'a str),
    /// The child stack of a resource begins.
    Open(usize, &'a Resource),
    Close,
}

/// Each part with its depth. A resource that owns a child stack is the first node in that stack's box.
fn outline(resources: &[Resource]) -> Vec<(usize, Part<'_>)> {
    let (mut parts, mut open) = (Vec::new(), 0);
    let places = places(resources.iter().map(|it| it.name.as_str()));
    for (index, (resource, &(depth, name))) in resources.iter().zip(&places).enumerate() {
        let next = places.get(index + 1).map_or(0, |(depth, _)| *depth);
        if next > depth {
            parts.push((open, Part::Open(index, resource)));
            open += 1;
        }
        parts.push((open, Part::Node(index, resource, name)));
        while open > next {
            open -= 1;
            parts.push((open, Part::Close));
        }
    }
    parts
}

/// Pairs of places in `resources`.
fn edges(resources: &[Resource]) -> Vec<(usize, usize)> {
    let places: HashMap<_, _> = resources.iter().enumerate().map(|(index, it)| (&it.name, index)).collect();
    let needs =
        resources.iter().enumerate().flat_map(|(to, it)| it.dependencies.iter().map(move |name| (name, to)));
    needs.filter_map(|(name, to)| Some((*places.get(name)?, to))).collect()
}

pub fn dot(stack: &str, resources: &[Resource]) -> String {
    let escaped = |text: &str| plain(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let mut text = format!("digraph \"{}\" {{\n  rankdir=LR;\n  node [shape=box];\n", escaped(stack));
    for (depth, part) in outline(resources) {
        let line = match part {
            Part::Node(_, it, label) => {
                let (name, label, kind) = (escaped(&it.name), escaped(label), escaped(&it.resource_type));
                format!("\"{name}\" [label=\"{label}\\n{kind}\"];")
            }
            Part::Open(index, it) => format!("subgraph cluster_{index} {{ label=\"{}\";", escaped(&it.name)),
            Part::Close => "}".into(),
        };
        text += &format!("{}{line}\n", "  ".repeat(depth + 1));
    }
    for (from, to) in edges(resources) {
        text +=
            &format!("  \"{}\" -> \"{}\";\n", escaped(&resources[from].name), escaped(&resources[to].name));
    }
    text + "}"
}

/// Nodes are numbered, since a resource's name may be one of Mermaid's keywords.
pub fn mermaid(resources: &[Resource]) -> String {
    let escaped = |text: &str| -> String {
        let is_safe = |it: char| it.is_alphanumeric() || " _-:/.".contains(it);
        text.chars().map(|it| if is_safe(it) { it.into() } else { format!("#{};", it as u32) }).collect()
    };
    let mut text = "flowchart LR\n".to_owned();
    for (depth, part) in outline(resources) {
        let line = match part {
            Part::Node(index, it, label) => {
                format!("n{index}[\"{}<br>{}\"]", escaped(label), escaped(&it.resource_type))
            }
            Part::Open(index, it) => format!("subgraph s{index}[\"{}\"]", escaped(&it.name)),
            Part::Close => "end".into(),
        };
        text += &format!("{}{line}\n", "  ".repeat(depth + 1));
    }
    text.extend(edges(resources).into_iter().map(|(from, to)| format!("  n{from} --> n{to}\n")));
    text
}
