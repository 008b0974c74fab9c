//! The files of one request, parsed when they are first needed. It never reads the disk.

mod parameters;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use sinter_model::{Diagnostic, Diagnostics, limits};

use crate::frontend::{self, Environment, Naming};
use crate::ir::{Compiled, Template, Type};
use crate::syntax::Document;
use crate::{Bundle, File, INLINE, Source, path};

/// How much inline text stays parsed.
const INLINE_CACHE_BYTES: usize = 8 * limits::MIB;

type Parsed = Result<Arc<Template>, Diagnostics>;
/// A file's text, and the template in it once it has been used as one.
type CachedFile = (Arc<str>, OnceLock<Parsed>);
type Slot = Arc<OnceLock<Parsed>>;

/// Cheap to clone.
#[derive(Clone)]
pub struct Library(Arc<ParseCache>);

struct ParseCache {
    bundle: Bundle,
    /// The bundle's files, by their names without `.` and `..`.
    files: HashMap<Arc<str>, CachedFile>,
    root: OnceLock<Parsed>,
    environment: OnceLock<Environment>,
    inline: Mutex<(HashMap<Arc<str>, Slot>, usize)>,
    patterns: Compiled,
}

impl Library {
    pub fn new(bundle: Bundle) -> Self {
        let cached = |(name, text): (&Arc<str>, &Arc<str>)| {
            (path::join("", name).into(), (text.clone(), OnceLock::new()))
        };
        let files = bundle.files.iter().map(cached).collect();
        let (root, environment, inline, patterns) = Default::default();
        Self(Arc::new(ParseCache { bundle, files, root, environment, inline, patterns }))
    }

    pub fn bundle(&self) -> &Bundle {
        &self.0.bundle
    }

    /// Parses the root template now, so that the first expansion need not.
    pub fn read_ahead(&self) {
        _ = self.source(&Source::Root, false);
    }

    /// The warnings about the files that have been read as templates so far.
    pub fn warnings(&self) -> Diagnostics {
        let mut files: Vec<_> = self.0.files.iter().collect();
        files.sort_unstable_by_key(|(name, _)| *name);
        let parsed = [&self.0.root].into_iter().chain(files.into_iter().map(|(_, (_, parsed))| parsed));
        let templates = parsed.filter_map(|parsed| parsed.get()?.as_ref().ok());
        let all = templates.flat_map(|template| template.warnings.iter().cloned());
        all.take(limits::DIAGNOSTICS).collect::<Vec<_>>().into()
    }

    /// The root template's parameters that take text with commas. A client drops the line break with which a
    /// file for one of them ends.
    pub fn list_parameters(&self) -> Vec<Arc<str>> {
        let Ok(template) = self.source(&Source::Root, false).0 else { return Vec::new() };
        let lists = template
            .parameters
            .iter()
            .filter(|(_, it)| it.kind == Some(Type::List) || it.data_type.is_some());
        lists.map(|(name, _)| name.clone()).collect()
    }

    /// A stack's template, and the folder at which its relative names start.
    pub(crate) fn source(&self, source: &Source, isolated: bool) -> (Parsed, Arc<str>) {
        match source {
            Source::Root => {
                let File { name, text } = &self.0.bundle.template;
                (
                    self.0.root.get_or_init(|| parse(name, text, Naming::Strict)).clone(),
                    path::folder(name).into(),
                )
            }
            Source::File { name, base } => {
                (self.template(base, name, isolated), path::folder(&path::join(base, name)).into())
            }
            Source::Inline { text, base } => (self.inline(text), base.clone()),
        }
    }

    /// Whether the same template, with the same parameters, may expand differently at another path.
    pub fn depends_on_path(&self) -> bool {
        self.environment().registry.tells_resources_apart()
    }

    pub(crate) fn environment(&self) -> &Environment {
        self.0.environment.get_or_init(|| Environment::parse(&self.0.bundle.environments))
    }

    pub(crate) fn patterns(&self) -> &Compiled {
        &self.0.patterns
    }

    pub(crate) fn text(&self, base: &str, name: &str, isolated: bool) -> Result<&Arc<str>, Diagnostic> {
        let (_, (text, _)) = self.find(base, name, isolated)?;
        Ok(text)
    }

    pub(crate) fn template(&self, base: &str, name: &str, isolated: bool) -> Parsed {
        let (name, (text, parsed)) = self.find(base, name, isolated)?;
        parsed.get_or_init(|| parse(name, text, Naming::Strict)).clone()
    }

    fn find(&self, base: &str, name: &str, isolated: bool) -> Result<(&Arc<str>, &CachedFile), Diagnostic> {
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
    frontend::parse(Document::new(name.clone(), text.clone()), naming).map(Arc::new)
}

impl fmt::Debug for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.bundle.fmt(formatter)
    }
}
