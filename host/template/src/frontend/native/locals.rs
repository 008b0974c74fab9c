//! The `locals` section: values with names, which may use each other.

use indexmap::IndexMap;
use sinter_model::Value;

use super::names::Names;
use crate::frontend::compiler::Compiler;
use crate::frontend::reader::Reader;
use crate::ir::order::{describe_cycle, order};
use crate::ir::{Expression, Form, Local, Template};
use crate::syntax::Entry;

pub(in crate::frontend) fn read(reader: &mut Reader, entries: &[Entry], template: &mut Template) {
    let compiler = reader.compiler();
    let compile = |late: &IndexMap<_, _>| -> Vec<Expression> {
        let compiler = Compiler { names: Names { locals: Some(late), ..compiler.names }, ..compiler };
        entries.iter().map(|entry| compiler.compile(&entry.value)).collect()
    };
    let mut late: IndexMap<_, _> = entries.iter().map(|entry| (entry.key.clone(), false)).collect();
    let mut values = compile(&late);
    let mut uses = vec![Vec::new(); values.len()];
    for (index, value) in values.iter().enumerate() {
        value.walk(&mut |part| match part.form {
            Form::Local(other) => uses[index].push(other),
            _ => late[index] |= part.reads_resource(),
        });
    }
    let edges =
        uses.iter().zip(0..).flat_map(|(used, index)| used.iter().map(move |other| (index, *other as u32)));
    let order = order(values.len(), &edges.collect::<Vec<_>>());
    for &index in &order.sorted {
        late[index] |= uses[index].iter().any(|other| late[*other]);
    }
    // Only now can a condition inside one of them be told that a local depends on a resource.
    if late.values().any(|is_late| *is_late) {
        values = compile(&late);
    }
    for cycle in &order.cycles {
        let names = describe_cycle(cycle.iter().map(|index| &*entries[*index].key));
        reader.fault(entries[cycle[0]].at, format!("locals form a cycle: {names}"));
    }
    if !order.cycles.is_empty() {
        values.iter_mut().for_each(|value| value.form = Form::Literal(Value::Unknown));
    }
    template.locals = late
        .into_iter()
        .zip(values)
        .map(|((name, is_late), value)| (name, Local { value, is_late }))
        .collect();
    template.local_order = order.sorted;
}
