//! The shape of the crate, read from its source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

/// Each may import those before it.
const LAYERS: [&str; 7] = ["limits", "record", "state", "request", "plan", "exec", "tree"];

/// Each module's path, such as `exec::run`, with its code but for comments and tests.
fn modules() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut modules, mut unvisited) = (BTreeMap::new(), vec![root.clone()]);
    while let Some(path) = unvisited.pop() {
        if path.is_dir() {
            unvisited.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if !path.ends_with("lib.rs") {
            let name = path.strip_prefix(&root).unwrap().with_extension("");
            let names: Vec<_> =
                name.iter().map(|name| name.to_str().unwrap()).filter(|name| *name != "mod").collect();
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text
                .lines()
                .take_while(|line| *line != "#[cfg(test)]")
                .filter(|line| !line.trim().starts_with("//"));
            modules.insert(names.join("::"), code.collect::<Vec<_>>().join("\n"));
        }
    }
    modules
}

/// The paths that follow each `prefix` in the code, with those in braces spelled out.
fn paths_after(code: &str, prefix: &str) -> Vec<String> {
    let is_in_path = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | ':');
    let spell_out = |rest: &str| {
        let (stem, rest) = rest.split_at(rest.find(|letter| !is_in_path(letter)).unwrap_or(rest.len()));
        let group = rest.strip_prefix('{').map_or("", |group| group.split_once('}').unwrap().0);
        assert!(!group.contains('{'), "this test cannot follow the nested import of {stem}");
        let names = group.split(',').map(str::trim).filter(|name| group.is_empty() || !name.is_empty());
        names.map(|name| format!("{stem}{}", name.trim_end_matches("self"))).collect::<Vec<_>>()
    };
    code.split(prefix).skip(1).flat_map(spell_out).collect()
}

/// Who imports whom. What a module re-exports counts as its imports.
fn imports(modules: &BTreeMap<String, String>) -> BTreeSet<(&str, &str)> {
    let mut imports = BTreeSet::new();
    for (module, code) in modules {
        assert!(!code.contains("super::"), "{module} must name what it imports from `crate`");
        let exported = paths_after(code, "pub use ").into_iter().filter(|path| !path.starts_with("crate::"));
        for path in
            paths_after(code, "crate::").into_iter().chain(exported.map(|path| format!("{module}::{path}")))
        {
            let holders = modules.keys().filter(|name| format!("{path}::").starts_with(&format!("{name}::")));
            let holder = holders.max_by_key(|name| name.len());
            let holder = holder.unwrap_or_else(|| panic!("{module} imports {path} through the crate's root"));
            imports.extend((holder != module).then_some((module.as_str(), holder.as_str())));
        }
    }
    imports
}

#[test]
fn no_two_modules_import_each_other_however_indirectly() {
    let modules = modules();
    let imports = imports(&modules);
    assert!(
        imports.contains(&("exec::drive", "exec::converge")) && imports.contains(&("record", "record::row"))
    );
    let mut graph = DiGraph::<_, ()>::new();
    let nodes: BTreeMap<_, _> =
        modules.keys().map(|name| (name.as_str(), graph.add_node(name.as_str()))).collect();
    graph.extend_with_edges(imports.iter().map(|(from, to)| (nodes[from], nodes[to], ())));
    let cycles = kosaraju_scc(&graph).into_iter().filter(|component| component.len() > 1);
    let cycles: Vec<Vec<_>> = cycles.map(|cycle| cycle.iter().map(|node| graph[*node]).collect()).collect();
    assert!(cycles.is_empty(), "{cycles:?}");
}

#[test]
fn no_layer_imports_one_above_it() {
    let layer =
        |module: &str| LAYERS.iter().position(|layer| module.split("::").next() == Some(layer)).unwrap();
    for (importer, imported) in imports(&modules()) {
        assert!(layer(importer) >= layer(imported), "{importer} imports {imported}");
    }
}

/// A method could otherwise be called with no import of the module that has it.
#[test]
fn a_type_gets_its_methods_only_where_it_is_defined() {
    let modules = modules();
    for (module, code) in &modules {
        let parent = module.rsplit_once("::").map(|(parent, _)| &modules[parent]);
        for line in code.lines().filter(|line| line.starts_with("impl") && !line.contains(" for ")) {
            let named = if line.starts_with("impl<") {
                line.split_once("> ").unwrap().1
            } else {
                &line["impl ".len()..]
            };
            let name = named.split(['<', ' ']).next().unwrap();
            let defines = |code: &String| {
                ["struct", "enum"].iter().any(|kind| code.contains(&format!("{kind} {name}")))
            };
            assert!(defines(code) || parent.is_some_and(defines), "{module} adds methods to {name}");
        }
    }
}
