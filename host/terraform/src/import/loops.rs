//! Folds the instances of one block into a resource with `for_each`, in which each lists only how it differs.

use std::sync::Arc;

use indexmap::IndexMap;

use super::names::Scope;
use super::yaml::{Node, Piece, step};

struct Folding<'a> {
    keys: &'a [Arc<str>],
    names: Scope,
    /// Each member's `each.value`.
    values: Vec<IndexMap<Arc<str>, Node>>,
}

/// The `for_each` and the `properties` of members with these keys and properties. There is at least one.
pub fn fold(keys: &[Arc<str>], members: &[&Node]) -> (Node, Node) {
    let mut folding = Folding { keys, names: Scope::default(), values: vec![IndexMap::new(); keys.len()] };
    let properties = folding.node(members, "properties");
    let for_each = match folding.values.iter().all(IndexMap::is_empty) {
        true => Node::List(keys.iter().map(|key| Node::literal(key)).collect()),
        false => Node::map(keys.iter().cloned().zip(folding.values.into_iter().map(Node::Map))),
    };
    (for_each, properties)
}

impl Folding<'_> {
    fn node(&mut self, nodes: &[&Node], name: &str) -> Node {
        if nodes.iter().all(|node| *node == nodes[0]) {
            return nodes[0].clone();
        }
        self.by_parts(nodes, name).unwrap_or_else(|| {
            Node::expression(self.varying(nodes.iter().map(|&it| it.clone()).collect(), name))
        })
    }

    /// If they all have one shape.
    fn by_parts(&mut self, nodes: &[&Node], name: &str) -> Option<Node> {
        match nodes[0] {
            Node::Scalar(_) => None,
            Node::Map(first) => {
                let maps = all(nodes, |node| if let Node::Map(it) = node { Some(it) } else { None })?;
                let column = |key| all(&maps, |it| it.get(key).filter(|_| it.len() == first.len()));
                let columns: Vec<_> =
                    first.keys().map(column).collect::<Option<_>>().filter(|_| !first.is_empty())?;
                Some(Node::map(
                    first.keys().zip(columns).map(|(key, column)| (key.clone(), self.node(&column, key))),
                ))
            }
            Node::List(first) => {
                let lists = all(nodes, |node| if let Node::List(it) = node { Some(it) } else { None })?;
                let lists = all(&lists, |it| (it.len() == first.len()).then_some(it))?;
                let column = |index: usize| lists.iter().map(|list| &list[index]).collect::<Vec<_>>();
                Some(Node::List((0..first.len()).map(|index| self.node(&column(index), name)).collect()))
            }
            Node::Text(first) => {
                let texts = all(nodes, |node| if let Node::Text(it) = node { Some(it) } else { None })?;
                let fits =
                    |text: &Vec<Piece>| text.len() == first.len() && text.iter().zip(first).all(are_alike);
                let texts = all(&texts, |text| fits(text).then_some(text))?;
                let column = |index: usize| texts.iter().map(|text| &text[index]).collect::<Vec<_>>();
                Some(Node::Text((0..first.len()).map(|index| self.piece(&column(index), name)).collect()))
            }
        }
    }

    /// A reference stays out of `for_each`, where it would have every member wait for it.
    fn piece(&mut self, pieces: &[&Piece], name: &str) -> Piece {
        let key = |piece: &&Piece| match piece {
            Piece::Reference(reference) => Node::literal(reference.key.as_deref().unwrap_or_default()),
            other => Node::Text(vec![(*other).clone()]),
        };
        if pieces.iter().all(|piece| *piece == pieces[0]) {
            return pieces[0].clone();
        }
        let varying = self.varying(pieces.iter().map(key).collect(), name);
        Piece::Expression(match pieces[0] {
            Piece::Reference(first) => format!("{}[{varying}]{}", first.resource, step(&first.attribute)),
            _ => varying,
        })
    }

    /// An expression that gives each member its own of these.
    fn varying(&mut self, nodes: Vec<Node>, name: &str) -> String {
        if nodes.iter().zip(self.keys).all(|(node, key)| *node == Node::literal(key)) {
            return "each.key".into();
        }
        let name = self.names.identifier(name);
        self.values.iter_mut().zip(nodes).for_each(|(values, node)| _ = values.insert(name.clone(), node));
        format!("each.value.{name}")
    }
}

fn are_alike(pieces: (&Piece, &Piece)) -> bool {
    match pieces {
        (Piece::Reference(one), Piece::Reference(other)) => {
            one.resource == other.resource && one.attribute == other.attribute
        }
        (one, other) => std::mem::discriminant(one) == std::mem::discriminant(other),
    }
}

fn all<'a, T, U>(items: &[&'a T], part: impl Fn(&'a T) -> Option<&'a U>) -> Option<Vec<&'a U>> {
    items.iter().map(|item| part(item)).collect()
}
