//! All the subschemas that speak of one place in a value, with references and combinations followed.

use serde_json::{Map, Value as Json};
use sinter_model::pointer;

/// Bounds the work on a schema that combines without end.
const MAX_FACETS: usize = 256;

pub struct View<'a> {
    root: &'a Json,
    facets: Vec<Facet<'a>>,
}

#[derive(Clone, Copy)]
struct Facet<'a> {
    keywords: &'a Map<String, Json>,
    /// It applies to every value at this place, and is not just one of several alternatives.
    certain: bool,
}

/// The target of a `$ref` within the same document.
pub fn resolve<'a>(root: &'a Json, reference: &Json) -> Option<&'a Json> {
    let pointer = percent_encoding::percent_decode_str(reference.as_str()?.strip_prefix('#')?);
    root.pointer(&pointer.decode_utf8().ok()?)
}

impl<'a> View<'a> {
    pub fn of(root: &'a Json) -> Self {
        let mut view = Self { root, facets: Vec::new() };
        view.add(root, true);
        view
    }

    fn add(&mut self, schema: &'a Json, certain: bool) {
        let Some(keywords) = schema.as_object().filter(|keywords| !keywords.is_empty()) else { return };
        if self.facets.len() >= MAX_FACETS
            || self.facets.iter().any(|facet| std::ptr::eq(facet.keywords, keywords))
        {
            return;
        }
        self.facets.push(Facet { keywords, certain });
        for (keyword, value) in keywords {
            let branches = || value.as_array().into_iter().flatten();
            match keyword.as_str() {
                "$ref" => resolve(self.root, value).into_iter().for_each(|target| self.add(target, certain)),
                "allOf" => branches().for_each(|branch| self.add(branch, certain)),
                "anyOf" | "oneOf" => {
                    // A value or null is how an optional property is usually written.
                    let single = branches().filter(|branch| branch["type"] != "null").count() == 1;
                    branches().for_each(|branch| self.add(branch, certain && single));
                }
                "then" | "else" => self.add(value, false),
                _ => {}
            }
        }
    }

    fn descend(&self, step: impl Fn(&'a Map<String, Json>) -> Option<&'a Json>) -> Self {
        let mut view = Self { root: self.root, facets: Vec::new() };
        for facet in &self.facets {
            step(facet.keywords).into_iter().for_each(|schema| view.add(schema, facet.certain));
        }
        view
    }

    pub fn property(&self, key: &str) -> Self {
        self.descend(|keywords| {
            let declared = keywords.get("properties").and_then(|properties| properties.get(key));
            declared.or_else(|| {
                keywords.get("additionalProperties").filter(|_| !keywords.contains_key("patternProperties"))
            })
        })
    }

    pub fn item(&self, index: usize) -> Self {
        self.descend(|keywords| {
            keywords.get("prefixItems").and_then(|items| items.get(index)).or_else(|| keywords.get("items"))
        })
    }

    /// What is said alike of every item of a list, or of every entry of a map that declares none.
    pub fn any_part(&self) -> Self {
        let is_uniform = |facet: &Facet| {
            ["properties", "patternProperties", "prefixItems"]
                .iter()
                .all(|it| !facet.keywords.contains_key(*it))
        };
        if !self.facets.iter().all(is_uniform) {
            return Self { root: self.root, facets: Vec::new() };
        }
        self.descend(|keywords| keywords.get("items").or_else(|| keywords.get("additionalProperties")))
    }

    /// Follows a JSON Pointer through the value that `data` is.
    pub fn at(&self, pointer: &str, mut data: &Json) -> Self {
        let mut view = Self { root: self.root, facets: self.facets.clone() };
        for key in pointer::keys(pointer) {
            (view, data) = match key.parse::<usize>() {
                Ok(index) if data.is_array() => (view.item(index), &data[index]),
                _ => (view.property(&key), &data[&key]),
            };
        }
        view
    }

    /// Nothing is said of this place, or of anything inside it.
    pub fn is_silent(&self) -> bool {
        self.facets.is_empty()
    }

    /// Whether any subschema that may apply sets this keyword to true.
    pub fn flag(&self, keyword: &str) -> bool {
        self.facets.iter().any(|facet| facet.keywords.get(keyword) == Some(&Json::Bool(true)))
    }

    /// The keyword's value in the first subschema that surely applies and has it.
    pub fn keyword(&self, keyword: &str) -> Option<&'a Json> {
        self.facets.iter().filter(|facet| facet.certain).find_map(|facet| facet.keywords.get(keyword))
    }

    /// The names of the declared properties.
    pub fn keys(&self) -> Vec<&'a str> {
        let mut keys: Vec<&str> = Vec::new();
        for properties in self.facets.iter().filter_map(|facet| facet.keywords.get("properties")?.as_object())
        {
            let earlier = keys.len();
            for key in properties.keys() {
                if !keys[..earlier].contains(&key.as_str()) {
                    keys.push(key);
                }
            }
        }
        keys
    }

    /// Every type that some subschema names.
    pub fn types(&self) -> Vec<&'a str> {
        let mut types = Vec::new();
        for named in self.facets.iter().filter_map(|facet| facet.keywords.get("type")) {
            let names = named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice);
            for name in names.iter().filter_map(Json::as_str) {
                if !types.contains(&name) {
                    types.push(name);
                }
            }
        }
        types
    }
}
