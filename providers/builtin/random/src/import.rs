//! Takes over a value that is in use. What a person types as its id is the value itself.

use sinter_sdk::prelude::*;

use crate::heat::RandomString;
use crate::{DIGITS, Drawn, Id, LOWERCASE, Password, draw};

/// A value exists only in its record, so there is nothing to compare that with.
fn read<R: Resource>(
    lookup: Lookup<R>,
    length: impl Fn(&R) -> usize,
    import: impl FnOnce(String) -> State<R>,
) -> Result<Option<Observed<R>>> {
    if let Some(state) = lookup.state {
        return Ok(Some(Observed::new(state).unchecked()));
    }
    let (actual, declared) = (lookup.id.chars().count(), length(&lookup.properties()?));
    if actual != declared && lookup.id.ends_with('\n') {
        return Err(Failure::permanent(
            "it ends in a line break, as a file's text does: take that off with `chomp`",
        ));
    } else if actual != declared {
        let message = format!(
            "it has {actual} characters, and `length` is {declared}, so the next run would draw a new one: set \
             `length: {actual}`"
        );
        return Err(Failure::permanent(message).at("/length"));
    }
    Ok(Some(Observed::new(import(lookup.id))))
}

/// It tells nothing of the value.
fn new_id() -> String {
    format!("imported-{}", draw(16, &[(LOWERCASE, 0), (DIGITS, 0)]))
}

fn plain<R: Resource<Attributes = Drawn<String>>>(value: String) -> State<R> {
    State::new(&value, Drawn { value: value.clone() }).with_reference(value)
}

impl Reading for Password {
    fn read(_: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        read(
            lookup,
            |it| it.length,
            |value| State::new(new_id(), Drawn { value: value.into() }).with_secret("/value"),
        )
    }
}

impl Reading for Id {
    fn read(_: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        read(lookup, |it| it.length, plain)
    }
}

impl Reading for RandomString {
    fn read(_: &Context<Self>, lookup: Lookup<Self>) -> Result<Option<Observed<Self>>> {
        read(lookup, |it| it.length, plain)
    }
}
