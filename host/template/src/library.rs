//! The files of one request, parsed when they are first needed. It never reads the disk.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};
use sinter_model::{Diagnostic, Diagnostics, Value, limits};

use crate::document::Document;
use crate::environment::Environment;
use crate::template::{Naming, Template};
use crate::{Blueprint, Examination, expansion, path};

/// What errors call a template that a provider or a property gives as text.
pub const INLINE: &str = "(inline template)";

/// How much inline text stays parsed.
const INLINE_CACHE_BYTES: usize = 8 * limits::MIB;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    /// Relative names in the file start at this name's folder.
    pub name: Arc<str>,
    pub text: Arc<str>,
}

/// All that a request's templates can read.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bundle {
    pub template: File,
    /// Named from the same folder as the template and the environments are.
    pub files: BTreeMap<Arc<str>, Arc<str>>,
    pub environments: Vec<File>,
}

/// Where a stack's template is. `base` is the folder at which relative names start.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    Root,
    File { name: Arc<str>, base: Arc<str> },
    Inline { text: Arc<str>, base: Arc<str> },
}

/// One stack that is made from a template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub source: Source,
    /// A map.
    pub parameters: Value,
    pub stack_name: Arc<str>,
    pub stack_id: Value,
    /// The path of the parent resource, for the registry's entries about single resources.
    pub path: Vec<Arc<str>>,
    /// What `resource_facade` reads: the parent's [`Blueprint::facade`], or null for the root.
    pub facade: Value,
    /// It sees no files, registry or defaults.
    pub isolated: bool,
}

impl Instance {
    pub fn root(stack_name: &str, stack_id: Value, parameters: Value) -> Self {
        let (path, facade, isolated) = Default::default();
        Self {
            source: Source::Root,
            parameters,
            stack_name: stack_name.into(),
            stack_id,
            path,
            facade,
            isolated,
        }
    }
}

type Parsed = Result<Arc<Template>, Diagnostics>;
/// A file's text, and the template in it once it has been used as one.
type Shelved = (Arc<str>, OnceLock<Parsed>);
type Slot = Arc<OnceLock<Parsed>>;

/// Cheap to clone.
#[derive(Clone)]
pub struct Library(Arc<Shelves>);

struct Shelves {
    bundle: Bundle,
    /// The bundle's files, by their names without `.` and `..`.
    files: HashMap<Arc<str>, Shelved>,
    root: OnceLock<Parsed>,
    environment: OnceLock<Environment>,
    inline: Mutex<(HashMap<Arc<str>, Slot>, usize)>,
}

impl Library {
    pub fn new(bundle: Bundle) -> Self {
        let shelve = |(name, text): (&Arc<str>, &Arc<str>)| {
            (path::join("", name).into(), (text.clone(), OnceLock::new()))
        };
        let files = bundle.files.iter().map(shelve).collect();
        let (root, environment, inline) = Default::default();
        Self(Arc::new(Shelves { bundle, files, root, environment, inline }))
    }

    pub fn bundle(&self) -> &Bundle {
        &self.0.bundle
    }

    /// Binds a template's parameters, decides its conditions and orders its resources.
    pub fn expand(&self, instance: &Instance) -> Result<Blueprint, Diagnostics> {
        let Examination { blueprint, mut faults, arguments } = self.examine(instance)?;
        faults.extend(arguments.into_iter().map(|argument| argument.fault));
        faults.into_result(blueprint)
    }

    /// As [`Library::expand`], but gives what it can of a faulty template, so that further faults can
    /// be found in the same go.
    pub fn examine(&self, instance: &Instance) -> Result<Examination, Diagnostics> {
        let (template, base) = match &instance.source {
            Source::Root => {
                let File { name, text } = &self.0.bundle.template;
                (
                    self.0.root.get_or_init(|| parse(name, text, Naming::Strict)).clone(),
                    path::folder(name).into(),
                )
            }
            Source::File { name, base } => {
                (self.template(base, name, instance.isolated), path::folder(&path::join(base, name)).into())
            }
            Source::Inline { text, base } => (self.inline(text), base.clone()),
        };
        let mut faults = match instance.source {
            Source::Root => self.environment().faults.clone(),
            _ => Diagnostics::default(),
        };
        match template {
            Ok(template) => Ok(expansion::expand(self, template, base, instance, faults)),
            Err(fatal) => {
                faults.extend(fatal);
                Err(faults)
            }
        }
    }

    /// Whether the same template, with the same parameters, may expand differently at another path.
    pub fn depends_on_path(&self) -> bool {
        self.environment().registry.tells_resources_apart()
    }

    pub(crate) fn environment(&self) -> &Environment {
        self.0.environment.get_or_init(|| Environment::parse(&self.0.bundle.environments))
    }

    pub(crate) fn text(&self, base: &str, name: &str, isolated: bool) -> Result<&Arc<str>, Diagnostic> {
        let (_, (text, _)) = self.find(base, name, isolated)?;
        Ok(text)
    }

    pub(crate) fn template(&self, base: &str, name: &str, isolated: bool) -> Parsed {
        let (name, (text, parsed)) = self.find(base, name, isolated)?;
        parsed.get_or_init(|| parse(name, text, Naming::Strict)).clone()
    }

    fn find(&self, base: &str, name: &str, isolated: bool) -> Result<(&Arc<str>, &Shelved), Diagnostic> {
        if isolated {
            return Err(Diagnostic::new(format!("a provider's child stack cannot read the file `{name}`")));
        }
        let full = path::join(base, name);
        self.0.files.get_key_value(&*full).ok_or_else(|| {
            let fault = Diagnostic::new(format!("cannot find the file `{full}`"));
            match sinter_model::nearest(&full, self.0.files.keys().map(|name| &**name)) {
                Some(near) => fault.with_hint(format!("did you mean `{near}`?")),
                None => fault,
            }
        })
    }

    fn inline(&self, text: &Arc<str>) -> Parsed {
        let slot = {
            let (slots, bytes) = &mut *self.0.inline.lock().unwrap_or_else(PoisonError::into_inner);
            slots.get(text).cloned().unwrap_or_else(|| {
                if *bytes > INLINE_CACHE_BYTES {
                    (*slots, *bytes) = Default::default();
                }
                *bytes += text.len();
                slots.entry(text.clone()).or_default().clone()
            })
        };
        slot.get_or_init(|| parse(&INLINE.into(), text, Naming::Free)).clone()
    }
}

fn parse(name: &Arc<str>, text: &Arc<str>, naming: Naming) -> Parsed {
    Template::parse(Document::new(name.clone(), text.clone()), naming).map(Arc::new)
}

/// A file's text may hold secrets, so only its name is shown.
impl fmt::Debug for File {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("File").field(&self.name).finish()
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Bundle")
            .field(&self.template)
            .field(&self.files.keys())
            .field(&self.environments)
            .finish()
    }
}

impl fmt::Debug for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.bundle.fmt(formatter)
    }
}
