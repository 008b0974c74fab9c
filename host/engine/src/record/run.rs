//! What a root stack keeps of its requests: the one that runs, its desired states, and its receipts.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sinter_model::id::{DesiredId, RequestId, ResourceId};
use sinter_model::{Time, Value};
use sinter_template::{Bundle, Library};

use crate::record::identity::Identity;
use crate::record::report::{Outcome, Report};
use crate::record::selection::{Selection, covers};
use crate::record::tagged::{Read, Reader, Tagged, Writer, tagged, unknown};

#[derive(Clone, Debug, Default)]
pub(crate) struct Control {
    pub stack_id: Arc<str>,
    pub run: Option<Run>,
    /// The desired state that is, or was last, being worked toward.
    pub latest: Option<DesiredId>,
    /// The last desired state that was reached, which is where a rollback goes.
    pub complete: Option<DesiredId>,
    /// The moves made since then, which a rollback undoes.
    pub moves: Vec<Move>,
    /// The last traversal failed, and had these options.
    pub retry: Option<Options>,
    pub receipts: VecDeque<(Idempotency, Receipt)>,
    /// Under `no_destroy`: resources with ids above this were made by the request.
    pub last_older: Option<ResourceId>,
}

/// The request that is being carried out.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub report: Report,
    pub options: Options,
    pub deadline: Option<Time>,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Forward,
    RollingBack,
    /// The outcome is known, and is reported once the last operation has ended.
    Concluded {
        outcome: Outcome,
        rolled_back: bool,
    },
}

/// Both paths start at the root.
#[derive(Clone, Debug)]
pub(crate) struct Move {
    pub from: Arc<str>,
    pub to: Arc<str>,
    /// The name that the resource had, which may be more than the last part of `from`.
    pub name: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub rollback: bool,
    /// The most provider calls at once.
    pub parallel: Option<u32>,
    /// For the whole traversal.
    pub timeout: Option<Duration>,
    /// What a person has approved. The run does nothing more destructive.
    pub limit: Option<Limit>,
    /// No object is deleted or replaced. A rollback may still remove the resources that its own request made.
    pub no_destroy: bool,
}

/// The most that a plan destroys. A path stands for what is below it too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limit {
    /// What may be deleted or replaced.
    pub destroys: BTreeSet<Arc<str>>,
    /// What may be deleted to make way, before the rest has converged. With `None`, all of `destroys`.
    pub deletes_first: Option<BTreeSet<Arc<str>>>,
}

impl Limit {
    pub fn may_destroy(&self, path: &str) -> bool {
        covers(&self.destroys, path)
    }

    pub fn may_delete_first(&self, path: &str) -> bool {
        covers(self.deletes_first.as_ref().unwrap_or(&self.destroys), path)
    }
}

/// A request with a key that was seen before gets the earlier receipt, if it is the same request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Idempotency {
    pub key: Arc<str>,
    pub fingerprint: [u8; 32],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// The request whose report will tell the outcome.
    pub request: RequestId,
    /// There was nothing to do, as for a cancel of an idle stack, and `request` is the one before.
    pub idle: bool,
}

/// Stored as the text that the user gave.
#[derive(Clone)]
pub struct DesiredState {
    /// Shared with the plan that checked it, so that it is parsed once.
    pub library: Arc<Library>,
    pub parameters: Value,
    /// The prefixes of the stacks whose outputs its author may read.
    pub readable: Vec<Arc<str>>,
    pub selection: Selection,
    /// The moves that its plan has found, sorted by the stacks that make them.
    pub moves: Vec<FoundMove>,
    /// The entries of `imports` that its plan has checked, and found still to be made.
    pub imports: BTreeMap<Arc<str>, Value>,
    /// The paths that its plan deletes first, or may.
    pub first: BTreeSet<Arc<str>>,
}

/// The object with this identity belongs at another path than it had.
#[derive(Clone, Debug, PartialEq)]
pub struct FoundMove {
    pub(crate) identity: Identity,
    /// The path of the stack that makes the move. It holds both ends.
    pub(crate) within: Arc<str>,
    /// It starts in that stack, and ends with `name`.
    pub(crate) to: Arc<str>,
    pub(crate) name: Arc<str>,
}

impl DesiredState {
    pub fn new(bundle: Bundle, parameters: Value) -> Self {
        Self::of(Arc::new(Library::new(bundle)), parameters)
    }

    pub fn of(library: Arc<Library>, parameters: Value) -> Self {
        let (readable, selection, moves, imports, first) = Default::default();
        Self { library, parameters, readable, selection, moves, imports, first }
    }
}

/// Parameters are not yet marked as secret here, so only the template's name is shown.
impl fmt::Debug for DesiredState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "DesiredState({})", self.library.bundle().template.name)
    }
}

/// The edition of the template language that stored text is read in. A release that gives valid text
/// another meaning must raise it, and go on reading the older text as it was meant.
const LANGUAGE: u32 = 1;

struct DesiredText {
    language: u32,
    bundle: Bundle,
    parameters: Value,
    readable: Vec<Arc<str>>,
    only: BTreeSet<Arc<str>>,
    exclude: BTreeSet<Arc<str>>,
    moves: Vec<FoundMove>,
    imports: BTreeMap<Arc<str>, Value>,
    first: BTreeSet<Arc<str>>,
}

impl Tagged for DesiredState {
    fn write(&self, out: &mut Writer) {
        let Self { library, parameters, readable, selection, moves, imports, first } = self.clone();
        let (bundle, Selection { only, exclude }) = (library.bundle().clone(), selection);
        DesiredText {
            language: LANGUAGE,
            bundle,
            parameters,
            readable,
            only,
            exclude,
            moves,
            imports,
            first,
        }
        .write(out);
    }

    fn read(from: &mut Reader) -> Read<Self> {
        let DesiredText { language, bundle, parameters, readable, only, exclude, moves, imports, first } =
            DesiredText::read(from)?;
        if language != LANGUAGE {
            return Err(unknown("template language", language));
        }
        let selection = Selection { only, exclude };
        Ok(Self { readable, selection, moves, imports, first, ..Self::new(bundle, parameters) })
    }
}

tagged!(struct Control { 1: stack_id, 2: run, 3: latest, 4: complete, 5: moves, 6: retry, 7: receipts, 8: last_older });
tagged!(struct Run { 1: report, 2: options, 3: deadline, 4: stage });
tagged!(enum Stage { 0: Forward, 1: RollingBack, 2: Concluded { 1: outcome, 2: rolled_back } });
tagged!(struct Move { 1: from, 2: to, 3: name });
tagged!(struct Options { 1: rollback, 2: parallel, 3: timeout, 4: limit, 5: no_destroy });
tagged!(struct Limit { 1: destroys, 2: deletes_first });
tagged!(struct Idempotency { 1: key, 2: fingerprint });
tagged!(struct Receipt { 1: request, 2: idle });
tagged!(struct FoundMove { 1: identity, 2: within, 3: to, 4: name });
tagged!(struct DesiredText {
    1: language, 2: bundle, 3: parameters, 4: readable, 5: only, 6: exclude, 7: moves, 8: imports, 9: first,
});
