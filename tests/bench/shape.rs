//! The graphs, written once for sinter and once for OpenTofu.

use std::fmt;

/// The resources in each child stack of [`Shape::Nested`].
const PER_CHILD: usize = 100;
const LAYERS: usize = 10;
/// Both tools spell it alike.
const EXPRESSION: &str = r#"format("%s-%d", upper(each.key), length(split("0", each.key)))"#;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Wide,
    Chain,
    /// Each resource takes its value from one in the layer before, and depends on another.
    Layers,
    /// One resource lists the values of all the others.
    FanIn,
    Nested,
    /// One `for_each` over a list of keys, with an expression for each value.
    Loop,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Graph {
    pub shape: Shape,
    pub size: usize,
}

/// What one resource takes: a literal if `values` is empty.
#[derive(Default)]
struct Inputs {
    values: Vec<usize>,
    after: Option<usize>,
}

/// How a tool spells a graph.
pub struct Language {
    pub extension: &'static str,
    opening: &'static str,
    resource: fn(name: &str, value: &str, after: Option<usize>) -> String,
    reference: fn(usize) -> String,
    children: fn(usize) -> String,
    each: fn(keys: &str, expression: &str) -> String,
}

pub const SINTER: Language = Language {
    extension: "yaml",
    opening: "resources:\n",
    resource: |name, value, after| {
        let after = after.map(|index| format!(", depends_on: r{index}")).unwrap_or_default();
        format!("  {name}: {{type: test::Value, properties: {{value: {value}}}{after}}}\n")
    },
    reference: |index| format!("\"${{r{index}.value}}\""),
    children: |count| {
        format!(
            "  all: {{type: stack::Group, properties: {{count: {count}, resource_def: {{type: child/main.yaml}}}}}}\n"
        )
    },
    each: |keys, expression| {
        format!(
            "  all: {{type: test::Value, for_each: {keys}, properties: {{value: '${{{expression}}}'}}}}\n"
        )
    },
};

pub const TOFU: Language = Language {
    extension: "tf",
    opening: "",
    resource: |name, value, after| {
        let after =
            after.map(|index| format!("  depends_on = [terraform_data.r{index}]\n")).unwrap_or_default();
        format!("resource \"terraform_data\" \"{name}\" {{\n  input = {value}\n{after}}}\n")
    },
    reference: |index| format!("terraform_data.r{index}.output"),
    children: |count| format!("module \"all\" {{\n  source = \"./child\"\n  count = {count}\n}}\n"),
    each: |keys, expression| {
        // In a local, the set is built once and not again for each member.
        format!(
            "locals {{\n  keys = toset({keys})\n}}\n\
             resource \"terraform_data\" \"all\" {{\n  for_each = local.keys\n  input = {expression}\n}}\n"
        )
    },
};

impl Shape {
    pub fn name(self) -> &'static str {
        match self {
            Shape::Wide => "wide",
            Shape::Chain => "chain",
            Shape::Layers => "layered",
            Shape::FanIn => "fan-in",
            Shape::Nested => "nested",
            Shape::Loop => "from one `for_each`",
        }
    }

    /// A graph's size is a multiple of it.
    pub fn unit(self) -> usize {
        match self {
            Shape::Layers => LAYERS,
            Shape::Nested => PER_CHILD,
            _ => 1,
        }
    }
}

impl Graph {
    pub const fn new(shape: Shape, size: usize) -> Self {
        Self { shape, size }
    }

    /// The root's text. Beside the graph it has one lone resource, whose value is `edit`.
    pub fn root(self, language: &Language, edit: u32) -> String {
        let body = match self.shape {
            Shape::Nested => (language.children)(self.size / PER_CHILD),
            Shape::Loop => {
                let keys: Vec<_> = (0..self.size).map(|index| format!("k{index}")).collect();
                (language.each)(&format!("{keys:?}"), EXPRESSION)
            }
            _ => self.resources(language),
        };
        format!("{}{body}{}", language.opening, (language.resource)("edited", &edit.to_string(), None))
    }

    pub fn child(language: &Language) -> String {
        format!("{}{}", language.opening, Self::new(Shape::Wide, PER_CHILD).resources(language))
    }

    fn resources(self, language: &Language) -> String {
        let resource = |index| {
            let Inputs { values, after } = self.inputs(index);
            let value = match values[..] {
                [] => format!("\"v{index}\""),
                [one] => (language.reference)(one),
                _ => {
                    format!("[{}]", values.into_iter().map(language.reference).collect::<Vec<_>>().join(", "))
                }
            };
            (language.resource)(&format!("r{index}"), &value, after)
        };
        (0..self.size).map(resource).collect()
    }

    fn inputs(self, index: usize) -> Inputs {
        let width = self.size / LAYERS;
        match self.shape {
            Shape::Chain if index > 0 => Inputs { values: vec![index - 1], after: None },
            Shape::Layers if index >= width => {
                let layer_before = index / width * width - width;
                Inputs { values: vec![index - width], after: Some(layer_before + (index + 1) % width) }
            }
            Shape::FanIn if index == self.size - 1 => Inputs { values: (0..index).collect(), after: None },
            _ => Inputs::default(),
        }
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", grouped(self.size), self.shape.name())
    }
}

/// With commas between the thousands.
pub fn grouped(number: usize) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}
