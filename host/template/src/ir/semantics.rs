//! The points on which dialects differ once a template is read. A front end sets them.

use crate::syntax::Yaml;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Semantics {
    /// How an environment's values are read for the template.
    pub yaml: Yaml,
    /// Values behave as Python's do: `true` is spelled `True` and equals `1`, text can be indexed, and
    /// the last of two equal keys wins.
    pub python: bool,
    /// Properties, and what a parent passes, are converted to the types that they should have. Null
    /// stands for what is left out.
    pub coerces: bool,
    /// A name in an output that leads nowhere spoils that output, and not the request.
    pub lazy_outputs: bool,
    /// A named condition may be just the name of another.
    pub condition_aliases: bool,
    /// Every resource has the attribute `show`.
    pub has_show: bool,
    /// In a registry a wildcard beats the names that it covers.
    pub wildcards_first: bool,
    /// `list_join` and `str_replace` take lists and maps, as JSON.
    pub joins_collections: bool,
    /// `repeat` goes through the keys of a map.
    pub repeats_maps: bool,
    /// `repeat` knows `permutations: false`.
    pub repeats_in_step: bool,
}

impl Semantics {
    /// JSON's values, with nothing converted and nothing forgiven.
    pub const PLAIN: Self = Self {
        yaml: Yaml::V1_2,
        python: false,
        coerces: false,
        lazy_outputs: false,
        condition_aliases: true,
        has_show: false,
        wildcards_first: false,
        joins_collections: true,
        repeats_maps: true,
        repeats_in_step: true,
    };
}
