//! The built-in types that the language treats in a way of their own.

use std::sync::Arc;

use crate::ir::{Child, FileType, Target, Traits};

const ORDINARY: Traits = Traits::ORDINARY;

static TYPES: [(&str, &str, Traits); 6] = [
    ("test", "Value", Traits { keeps_null: true, ..ORDINARY }),
    ("test", "None", Traits { has_any_attribute: true, ..ORDINARY }),
    (
        "stack",
        "Stack",
        Traits { child: Child::Written { names_file: true, gives_reference: true }, ..ORDINARY },
    ),
    (
        "stack",
        "HeatStack",
        Traits {
            timeout_minutes: Some("timeout"),
            child: Child::Written { names_file: false, gives_reference: false },
            ..ORDINARY
        },
    ),
    (
        "stack",
        "Group",
        Traits {
            child: Child::Generated {
                types: "/resource_def/type",
                properties: "/resource_def/properties",
                count: Some("count"),
                batch: Some("batch"),
                coerces: "hot",
            },
            ..ORDINARY
        },
    ),
    (
        "stack",
        "Chain",
        Traits {
            child: Child::Generated {
                types: "/resources",
                properties: "/resource_properties",
                count: None,
                batch: None,
                coerces: "hot",
            },
            ..ORDINARY
        },
    ),
];

pub(super) fn named(provider: &str, name: &str) -> Target {
    let known = TYPES.iter().find(|known| (known.0, known.1) == (provider, name));
    Target {
        provider: provider.into(),
        name: name.into(),
        traits: known.map_or(&ORDINARY, |known| &known.2),
        file: None,
    }
}

pub(super) fn file(name: &str, base: Option<Arc<str>>) -> Target {
    Target { file: Some(FileType { name: name.into(), base }), ..named("stack", "Stack") }
}
