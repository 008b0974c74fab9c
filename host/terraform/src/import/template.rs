//! Writes the template that keeps a state's objects as they are: one resource for each block.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use sinter_model::{Adoptee, Secrets, Survey, Value};

use super::links::{Holder, Links};
use super::names::Scope;
use super::yaml::{Node, Piece};
use super::{Object, loops, order};

const ON_SECRETS: &str = "\
# The secrets are in the stack's state, and `ignore_changes` keeps them. To change one, take it out of
# `ignore_changes`. Give its parameter then, and whenever its object must be made from nothing.
";

/// What uses what, by block.
struct Graph {
    /// Each block's objects.
    members: Vec<Vec<usize>>,
    /// Each object's block.
    blocks: Vec<usize>,
    stated: Vec<BTreeSet<usize>>,
    ranks: Vec<usize>,
    links: Links,
}

impl Graph {
    fn new(objects: &[Object]) -> Self {
        let (mut by_name, mut by_address) = (IndexMap::<_, Vec<_>>::new(), HashMap::<_, BTreeSet<_>>::new());
        let mut blocks = Vec::new();
        for (index, Object { instance, .. }) in objects.iter().enumerate() {
            // Only a damaged state has an instance with no key beside some with one.
            let entry = by_name.entry((&instance.name, instance.key.is_some()));
            blocks.push(entry.index());
            by_address.entry(&instance.block).or_default().insert(entry.index());
            entry.or_default().push(index);
        }
        let links = Links::new(objects, &blocks);
        let (mut stated, mut guessed) =
            (vec![BTreeSet::new(); by_name.len()], vec![BTreeSet::new(); by_name.len()]);
        for (Object { instance, existing, .. }, &block) in objects.iter().zip(&blocks) {
            let used = instance.dependencies.iter().filter_map(|address| by_address.get(address)).flatten();
            stated[block].extend(used.copied().filter(|used| *used != block));
            guessed[block]
                .extend(links.guess(&existing.properties).into_iter().filter(|used| *used != block));
        }
        let ranks = order::ranks(&stated, &guessed);
        stated.iter_mut().zip(&ranks).for_each(|(stated, rank)| stated.retain(|used| ranks[*used] < *rank));
        Self { members: by_name.into_values().collect(), blocks, stated, ranks, links }
    }

    /// The stated dependencies of a block that follow from no other, nor from a reference.
    fn depends_on(&self, block: usize, referred: &BTreeSet<usize>) -> Vec<usize> {
        let mut latest_first: Vec<_> = self.stated[block].union(referred).copied().collect();
        latest_first.sort_by_key(|used| std::cmp::Reverse(self.ranks[*used]));
        let (mut implied, mut direct) = (BTreeSet::<usize>::new(), Vec::new());
        for used in latest_first {
            if !implied.contains(&used) {
                implied.extend(&self.stated[used]);
                direct.extend((!referred.contains(&used)).then_some(used));
            }
        }
        direct.reverse();
        direct
    }
}

struct Writer<'a> {
    graph: &'a Graph,
    secrets: &'a Secrets,
    parameters: IndexMap<Arc<str>, Node>,
    parameter_names: Scope,
    /// The places of the secrets in the block that is being written.
    ignored: IndexSet<String>,
}

pub fn compose(mut objects: Vec<Object>, outputs: &BTreeMap<String, Value>, secrets: &Secrets) -> Survey {
    let graph = Graph::new(&objects);
    graph.members.iter().for_each(|members| pad(&mut objects, members));
    let (parameters, parameter_names, ignored) = Default::default();
    let mut writer = Writer { graph: &graph, secrets, parameters, parameter_names, ignored };
    let mut in_order: Vec<_> = (0..graph.members.len()).collect();
    in_order.sort_by_key(|block| graph.ranks[*block]);
    let (mut resources, mut uses) = (String::new(), vec![BTreeSet::new(); objects.len()]);
    for block in in_order {
        let first = &objects[graph.members[block][0]].instance;
        resources += &format!("\n  # {}\n", first.block.escape_debug());
        writer.resource(block, &objects, &mut uses).write_entry(&first.name, 1, &mut resources);
    }

    let (mut template, mut warnings) = (String::new(), Vec::new());
    if !writer.parameters.is_empty() {
        template += ON_SECRETS;
        template += "parameters:\n";
        writer.parameters.iter().for_each(|(name, parameter)| parameter.write_entry(name, 1, &mut template));
        template += "\n";
    }
    template.extend(["resources:", &resources]);
    let everything = (0..graph.members.len()).collect();
    let holder = Holder { key: None, ranks: &graph.ranks, rank: usize::MAX, stated: &everything };
    let (mut written, mut names) = (String::new(), Scope::default());
    for (name, value) in outputs {
        match writer.references(&holder, value, &[]) {
            Some(node) => Node::map([("value", node)]).write_entry(&names.identifier(name), 1, &mut written),
            None => warnings
                .push(format!("output `{name}` is not written: the state does not tell how it is made")),
        }
    }
    if !written.is_empty() {
        template.extend(["\noutputs:\n", &written]);
    }

    let adoptees =
        objects.into_iter().zip(uses).map(|(Object { instance, resource_type, existing }, uses)| {
            let uses = uses.into_iter().map(|used| used as u64).collect();
            Adoptee { name: instance.path().into(), resource_type, existing, uses, retain: instance.retain }
        });
    Survey { template, adoptees: adoptees.collect(), left_out: BTreeMap::new(), warnings }
}

/// Gives the members of a block the same properties. To a provider, one that is null is absent.
fn pad(objects: &mut [Object], members: &[usize]) {
    let mut names = BTreeSet::new();
    for member in members {
        if let Value::Map(entries) = &objects[*member].existing.properties {
            names.extend(entries.keys().cloned());
        }
    }
    for member in members {
        let properties = &mut objects[*member].existing.properties;
        *properties =
            Value::map(names.iter().map(|name| (name.clone(), properties.get(name).unwrap_or_default())));
    }
}

impl Writer<'_> {
    /// Notes in `uses` what each of the block's objects depends on.
    fn resource(&mut self, block: usize, objects: &[Object], uses: &mut [BTreeSet<usize>]) -> Node {
        let Graph { members, blocks, stated, ranks, .. } = self.graph;
        let (mut nodes, mut keys, mut referred) = (Vec::new(), Vec::new(), BTreeSet::new());
        for &member in &members[block] {
            let Object { instance, existing, .. } = &objects[member];
            let holder =
                Holder { key: instance.key.as_ref(), ranks, rank: ranks[block], stated: &stated[block] };
            let node = self.node(&holder, &instance.path(), &existing.properties, &mut Vec::new());
            node.collect_uses(&mut uses[member]);
            referred.extend(uses[member].iter().map(|used| blocks[*used]));
            nodes.push(node);
            keys.extend(instance.key.clone());
        }
        let depends_on = self.graph.depends_on(block, &referred);
        for member in &members[block] {
            uses[*member].extend(depends_on.iter().flat_map(|used| &members[*used]));
        }

        let instances = || members[block].iter().map(|member| &objects[*member].instance);
        let mut entries =
            vec![("type", Node::literal(&objects[members[block][0]].resource_type.to_string()))];
        if keys.is_empty() {
            entries.push(("properties", nodes.swap_remove(0)));
        } else {
            let (for_each, properties) = loops::fold(&keys, &nodes.iter().collect::<Vec<_>>());
            entries.extend([("for_each", for_each), ("properties", properties)]);
        }
        let depends_on =
            depends_on.iter().map(|used| Node::literal(&objects[members[*used][0]].instance.name));
        entries.push(("depends_on", Node::List(depends_on.collect())));
        entries.push((
            "ignore_changes",
            Node::List(self.ignored.drain(..).map(|it| Node::literal(&it)).collect()),
        ));
        entries.retain(|(_, node)| *node != Node::List(Vec::new()) && *node != Node::Map(IndexMap::new()));
        if instances().any(|instance| instance.creates_first) {
            entries.push(("replace", Node::literal("create_first")));
        }
        if instances().any(|instance| instance.retain) {
            entries.push(("deletion_policy", Node::literal("retain")));
        }
        Node::map(entries)
    }

    /// The part of the properties at `keys`, of the resource at `path`.
    fn node(&mut self, holder: &Holder, path: &str, value: &Value, keys: &mut Vec<Arc<str>>) -> Node {
        let mut part = |writer: &mut Self, key: Arc<str>, value| {
            keys.push(key);
            let node = writer.node(holder, path, value, keys);
            keys.pop();
            node
        };
        match value {
            Value::Map(entries) => {
                Node::map(entries.iter().map(|(key, entry)| (key.clone(), part(self, key.clone(), entry))))
            }
            Value::List(items) => Node::List(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| part(self, index.to_string().into(), item))
                    .collect(),
            ),
            Value::String(text) => Node::Text(match self.graph.links.whole(holder, text, keys) {
                Some(reference) => vec![Piece::Reference(reference)],
                None => self.graph.links.within(holder, text),
            }),
            Value::Secret(..) => {
                self.references(holder, value, keys).unwrap_or_else(|| self.parameter(path, value, keys))
            }
            scalar => Node::Scalar(scalar.clone()),
        }
    }

    /// The value, if it can be written with nothing but references.
    fn references(&self, holder: &Holder, value: &Value, keys: &[Arc<str>]) -> Option<Node> {
        let part = |value| self.references(holder, value, keys);
        match value.exposed() {
            Value::Null => Some(Node::Scalar(Value::Null)),
            Value::String(text) if text.is_empty() => Some(Node::literal("")),
            Value::String(text) => {
                Some(Node::Text(vec![Piece::Reference(self.graph.links.whole(holder, text, keys)?)]))
            }
            Value::List(items) => items.iter().map(part).collect::<Option<_>>().map(Node::List),
            Value::Map(entries) if !entries.keys().any(|key| self.secrets.contains(key)) => entries
                .iter()
                .map(|(key, it)| Some((key.clone(), part(it)?)))
                .collect::<Option<_>>()
                .map(Node::Map),
            _ => None,
        }
    }

    fn parameter(&mut self, path: &str, secret: &Value, keys: &[Arc<str>]) -> Node {
        let (type_name, blank) = match secret.exposed() {
            Value::Bool(_) => ("boolean", Node::Scalar(Value::Bool(false))),
            Value::Number(_) => ("number", Node::Scalar(Value::Number(0_i64.into()))),
            Value::List(_) => ("json", Node::List(Vec::new())),
            Value::Map(_) => ("json", Node::Map(IndexMap::new())),
            _ => ("string", Node::literal("")),
        };
        let name = self.parameter_names.identifier(&format!("{path}_{}", keys.join("_")));
        let hidden = Node::Scalar(Value::Bool(true));
        let parameter =
            Node::map([("type", Node::literal(type_name)), ("hidden", hidden), ("default", blank)]);
        self.parameters.insert(name.clone(), parameter);
        let is_word =
            |key: &Arc<str>| !key.is_empty() && key.chars().all(|it| it.is_alphanumeric() || it == '_');
        // What stands under a key that needs escapes is ignored with its neighbours.
        let words = keys.iter().take_while(|key| is_word(key)).count().max(1);
        self.ignored.insert(keys.iter().take(words).cloned().collect::<Vec<_>>().join("."));
        Node::expression(format!("params.{name}"))
    }
}
