//! The bounds on what a template may ask for. `docs/templates.md` states them.

pub const MIB: usize = 1 << 20;

/// The size of one template, environment or included file.
pub const FILE_BYTES: usize = 64 * MIB;

/// The size of a template that a provider generates, as for a group.
pub const INLINE_BYTES: usize = 256 * MIB;

/// The size of all the files of one request.
pub const BUNDLE_BYTES: usize = 128 * MIB;

/// How deep lists and maps nest, in a file and in a value.
pub const DATA_DEPTH: usize = 100;

/// The weight of one resource's properties or one output: the bytes of its text, and
/// [`ITEM_WEIGHT`] for each item.
pub const VALUE_WEIGHT: usize = 32 * MIB;

/// The weight that functions may build and read on the way to one value.
pub const EVALUATION_WEIGHT: usize = 2 * VALUE_WEIGHT;

/// The steps that loops may take on the way to one value: one for each part of an expression in each turn.
pub const EVALUATION_STEPS: usize = 2_000_000;

/// The steps after which no further output of a stack is evaluated.
pub const OUTPUT_STEPS: usize = 4 * EVALUATION_STEPS;

/// The weight of all the outputs of one stack, which are stored as one row.
pub const OUTPUT_WEIGHT: usize = 4 * VALUE_WEIGHT;

/// How deep evaluation nests, through lists, maps, expressions, locals and text templates.
pub const EVALUATION_DEPTH: usize = 256;

/// The steps that a template may take to find its resources and their dependencies, beside a few for
/// each byte of its text.
pub const EXPANSION_STEPS: usize = 20_000_000;

/// The size of what stands in one `${…}`.
pub const EXPRESSION_BYTES: usize = 64 << 10;

/// The size of a text for `templatefile` or `templatestring`.
pub const TEXT_TEMPLATE_BYTES: usize = 256 << 10;

/// The weight of all that one request holds, in a root stack and its children.
pub const REQUEST_WEIGHT: usize = 1024 * MIB;

/// The steps of all the evaluations, expansions and patterns of one request.
pub const REQUEST_STEPS: usize = 100_000_000;

/// By how much a provider's answer may outweigh its resource's properties before it counts against the request.
pub const RESOURCE_WEIGHT: usize = 2 << 10;

/// The steps that a resource's properties may take before they count against the request.
pub const RESOURCE_STEPS: usize = 10_000;

/// The weight that takes about as long to build or read as one step does.
pub const STEP_WEIGHT: usize = 64;

/// The weight of the parameters that a template passes to itself.
pub const RECURSION_WEIGHT: usize = MIB;

/// What an item of a list or map weighs beside its text.
pub const ITEM_WEIGHT: usize = 32;

/// About what one item of a JSON list or object takes in memory, once it is parsed.
pub const JSON_ITEM_BYTES: usize = 128;

/// How deep child stacks nest below the root.
pub const STACK_DEPTH: usize = 100;

/// The resources of a root stack and all its children.
pub const RESOURCES: usize = 2_000_000;

/// How many of the secrets that it was joined from a secret remembers, shortest first.
pub const INGREDIENTS: usize = 64;

/// The size of those, together.
pub const INGREDIENT_BYTES: usize = 64 << 10;

/// The characters in a name.
pub const NAME_LENGTH: usize = 255;

/// The errors that are reported at once.
pub const DIAGNOSTICS: usize = 100;

/// The size of one error's message.
pub const MESSAGE_BYTES: usize = 8 << 10;

/// The size of the way to a part of a value. What it has more, each item below it weighs too, and a preview shows
/// the part whole.
pub const POINTER_BYTES: usize = 512;

/// The weight of the changed values that one preview follows down to each edit.
pub const EDIT_WEIGHT: usize = 16 * MIB;

/// The weight that YAML aliases may add to a file of this size.
pub const fn alias_weight(file_bytes: usize) -> usize {
    VALUE_WEIGHT + 16 * file_bytes
}
