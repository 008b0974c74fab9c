//! Format 1, which release 0.1.0 wrote: postcard, where a field is known only by its place and a variant by
//! its number.
//!
//! This file is frozen. Each list has the fields of that release, in their order and with their types. What
//! follows `=>` makes today's type of them, and is all that may change.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use sinter_model::id::{DesiredId, RequestId, ResourceId, StackId, TraversalId, VersionId};
use sinter_model::provider::{Action, Build, Existing, Opaque, ResourceType, State, Verb};
use sinter_model::{Ingredients, Map, Number, Time, Value};
use sinter_template::{Bundle, File, Instance, Source};

use crate::record::error::RecordError;
use crate::record::event::{Announcement, Event, EventKind, Life, OperationResult};
use crate::record::head::Head;
use crate::record::identity::Identity;
use crate::record::model::VALUE_DEPTH;
use crate::record::node::{Node, NodeRef};
use crate::record::operation::{
    Abandonment, ChildEnd, Claim, Impact, Nesting, Next, Operation, Parked, Policy, Purpose,
};
use crate::record::report::{Change, Direction, Entry, Fault, Outcome, Outputs, Report, RequestKind};
use crate::record::resource::{Resource, Stack, Version};
use crate::record::run::{Control, DesiredState, Idempotency, Limit, Move, Options, Receipt, Run, Stage};
use crate::record::scope::ProviderScope;
use crate::record::traversal::{Arrival, Milestone, Phase, Program, Registration, Traversal, Work};

pub const FORMAT: u8 = 1;

type Read<T> = Result<T, RecordError>;
type Text = Arc<str>;

pub trait Format1: Sized {
    fn read_frozen(from: &mut &[u8]) -> Read<Self>;
}

fn read<T: Format1>(from: &mut &[u8]) -> Read<T> {
    T::read_frozen(from)
}

macro_rules! take {
    ($from:ident as $type:ty) => {{
        let (value, rest) = postcard::take_from_bytes::<$type>(*$from).map_err(RecordError::damaged)?;
        *$from = rest;
        value
    }};
}

macro_rules! primitives {
    ($($type:ty: $stored:ty),*) => {$(
        impl Format1 for $type {
            fn read_frozen(from: &mut &[u8]) -> Read<Self> {
                Ok(Self::from(take!(from as $stored)))
            }
        }
    )*};
}

primitives!(bool: bool, u32: u32, u64: u64, String: &str, Text: &str, Arc<[u8]>: &[u8]);
primitives!([u8; 16]: [u8; 16], [u8; 32]: [u8; 32], Duration: Duration);

fn sequence<T: Format1, C: FromIterator<T>>(from: &mut &[u8]) -> Read<C> {
    (0..read::<u64>(from)?).map(|_| read(from)).collect()
}

macro_rules! containers {
    ($([$($generics:tt)*] $type:ty: |$from:ident| $read:expr;)*) => {$(
        impl<$($generics)*> Format1 for $type {
            fn read_frozen($from: &mut &[u8]) -> Read<Self> {
                $read
            }
        }
    )*};
}

containers! {
    [T: Format1] Vec<T>: |from| sequence(from);
    [T: Format1] VecDeque<T>: |from| sequence(from);
    [T: Format1 + Ord] BTreeSet<T>: |from| sequence(from);
    [K: Format1 + Ord, V: Format1] BTreeMap<K, V>: |from| sequence(from);
    [T: Format1] Box<T>: |from| read(from).map(Self::new);
    [T: Format1] Option<T>: |from| read::<bool>(from)?.then(|| read(from)).transpose();
    [A: Format1, B: Format1] (A, B): |from| Ok((read(from)?, read(from)?));
    [T: Format1, E: Format1] Result<T, E>: |from| if read(from)? { read(from).map(Err) } else { read(from).map(Ok) };
    [] Value: |from| value(from, VALUE_DEPTH);
}

fn value(from: &mut &[u8], depth: usize) -> Read<Value> {
    let depth = depth.checked_sub(1).ok_or_else(|| RecordError::damaged("a value nests too deep"))?;
    Ok(match read::<u32>(from)? {
        0 => Value::Null,
        1 => Value::Bool(read(from)?),
        2 => Value::Number(Number::verbatim(read(from)?)),
        3 => Value::String(read(from)?),
        4 => {
            let mut items = Vec::new();
            for _ in 0..read::<u64>(from)? {
                items.push(value(from, depth)?);
            }
            Value::List(items.into())
        }
        5 => {
            let mut entries = Map::new();
            for _ in 0..read::<u64>(from)? {
                entries.insert(read(from)?, value(from, depth)?);
            }
            Value::Map(entries.into())
        }
        6 => {
            let inner = value(from, depth)?;
            Value::Secret(
                inner.into(),
                Ingredients::new(read::<Option<Vec<Text>>>(from)?.unwrap_or_default()),
            )
        }
        7 => Value::Unknown,
        _ => return Err(RecordError::damaged("a value is of no known kind")),
    })
}

/// With no `=>`, today's type has the same fields.
macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? } $(=> $today:expr)?;)*) => {$(
        impl Format1 for $name {
            fn read_frozen(from: &mut &[u8]) -> Read<Self> {
                $(let $field: $type = read(from)?;)*
                Ok(structs!(@make { $($field),* } $($today)?))
            }
        }
    )*};
    (@make { $($field:ident),* }) => { Self { $($field),* } };
    (@make { $($field:ident),* } $today:expr) => { $today };
}

macro_rules! enums {
    ($($name:ident { $($number:literal $(($($field:ident: $type:ty),*))? => $today:expr),* $(,)? })*) => {$(
        impl Format1 for $name {
            fn read_frozen(from: &mut &[u8]) -> Read<Self> {
                match read::<u32>(from)? {
                    $($number => {
                        $($(let $field: $type = read(from)?;)*)?
                        Ok($today)
                    })*
                    _ => Err(RecordError::damaged(concat!("there is no such ", stringify!($name)))),
                }
            }
        }
    )*};
}

structs! {
    DesiredId { id: u64 } => Self(id);
    RequestId { id: u64 } => Self(id);
    ResourceId { id: u64 } => Self(id);
    StackId { id: u64 } => Self(id);
    TraversalId { id: u64 } => Self(id);
    Time { milliseconds: u64 } => Self(milliseconds);
    Build { digest: [u8; 32] } => Self(digest);
    Identity { digest: [u8; 16] } => Self(digest);
    Opaque { bytes: Arc<[u8]> } => Self(bytes);
    VersionId { resource: ResourceId, serial: u32 };
    ResourceType { provider: Text, name: Text };
    Action { name: Text, arguments: Value };
    State { id: Text, reference: Option<Text>, secret_id: bool, attributes: Value, private: Opaque };
    Existing { properties: Value, state: State, unfinished: Option<Verb> };

    File { name: Text, text: Text };
    Bundle { template: File, files: BTreeMap<Text, Text>, environments: Vec<File> };
    DesiredState { bundle: Bundle, parameters: Value } => Self::new(bundle, parameters);
    Instance {
        source: Source, parameters: Value, stack_name: Text, stack_id: Value, path: Vec<Text>, facade: Value,
        isolated: bool,
    };

    Head {
        name: Text, id: Text, life: Life, latest: RequestId, outcome: Option<Outcome>, suspended: bool,
        resources: u64, updated: Time, dropped_events: u64, last_event: u64, builds: Vec<Build>, last_id: u64,
    } => Self {
        id, life, latest, outcome, suspended, resources, updated, dropped_events, last_event, builds, last_id,
        ..Self::unused(name)
    };
    Event { sequence: u64, time: Time, request: RequestId, path: Text, kind: EventKind } =>
        Self::new(sequence, time, request, path, kind);
    Announcement { id: Text, name: Text, life: Life } => Self::new(id, name, life);
    Report {
        request: RequestId, kind: RequestKind, accepted: Time, ended: Option<Time>, outcome: Option<Outcome>,
        reason: Option<String>, faults: Vec<Fault>, outputs: Outputs,
    };
    Outputs { values: Value, errors: Vec<(Text, String)> };
    Fault { path: String, reason: String, undecided: bool };
    Entry { path: Text, change: Change, direction: Direction } => Self { path, change, direction, detail: None };

    Control {
        stack_id: Text, run: Option<Run>, latest: Option<DesiredId>, complete: Option<DesiredId>,
        moves: Vec<Move>, retry: Option<Options>, receipts: VecDeque<(Idempotency, Receipt)>,
    } => Self { stack_id, run, latest, complete, moves, retry, receipts, ..Self::default() };
    Run {
        report: Report, options: Options, deadline: Option<Time>, rolling_back: bool, _spares_imports: bool,
        verdict: Option<Outcome>,
    } => {
        let stage = match verdict {
            Some(outcome) => Stage::Concluded { outcome, rolled_back: rolling_back },
            None if rolling_back => Stage::RollingBack,
            None => Stage::Forward,
        };
        Self { report, options, deadline, stage }
    };
    Move { from: Text, to: Text } => Self { from, to, name: None };
    Options {
        rollback: bool, parallel: Option<u32>, timeout: Option<Duration>, approved: Option<BTreeSet<Text>>,
    } => {
        let limit = approved.map(|destroys| Limit { destroys, deletes_first: None });
        Self { rollback, parallel, timeout, limit, ..Self::default() }
    };
    Idempotency { key: Text, fingerprint: [u8; 32] };
    Receipt { request: RequestId, idle: bool };

    Stack { owner: Option<VersionId>, outputs: Outputs, immutable: Value };
    Resource {
        id: ResourceId, stack: StackId, name: Text, versions: Vec<Version>, current: Option<VersionId>,
        wanted: bool, imported: bool, life_id: u64, life: Life, failure: Option<String>, next_serial: u32,
    } => Self {
        id, stack, name, versions, current, wanted, imported, life_id, life, failure, next_serial, bequest: None,
        refused: None,
    };
    Version {
        id: VersionId, resource_type: ResourceType, manifest_name: Text, state_version: u32, unique_name: Text,
        properties: Value, state: Option<State>, unfinished: Option<Verb>, requires: Vec<VersionId>,
        formerly: Vec<VersionId>, child: Option<StackId>, identity: Option<Identity>, aliases: Vec<Identity>,
        policy: Policy, ignored: Vec<Text>, external: Option<Text>, force_replace: bool,
        parked: Option<Box<Parked>>,
    } => Self {
        id, resource_type, manifest_name, state_version, unique_name, properties, state, unfinished, requires,
        formerly, child, identity, aliases, policy, ignored, external, force_replace, parked, looked_up: false,
        findings: Vec::new(), ambiguous_id: false, server: None,
    };
    Policy { retain: bool, protect: bool, timeout: Option<Duration> };

    // One struct was both a parked operation and a running one.
    Parked {
        version: VersionId, key: Text, verb: Verb, build: Build, properties: Value, old: Option<Existing>,
        policy: Policy, nesting: Option<Nesting>, claim: Option<Claim>, next: Next, repeatable: bool,
        sent: bool, uncertain: bool, effective: bool, needs_person: bool, abandoned: Option<Abandonment>,
        deadline: Option<Time>,
    } => {
        let impact = match (uncertain, effective) {
            (true, _) => Impact::Uncertain,
            (false, true) => Impact::Something,
            (false, false) => Impact::Nothing,
        };
        let operation = Operation {
            version, key, verb, build, properties, old, policy, nesting, claim, next, repeatable, sent, impact,
            abandoned, deadline,
        };
        Self { operation, needs_person }
    };
    Operation { running: Parked } => running.operation;
    Nesting { base: Text, facade: Value };
    Claim { traversal: TraversalId, node: NodeRef, purpose: Purpose };
    NodeRef { stack: StackId, node: Node };

    Traversal { id: TraversalId, work: Work, phase: Phase, marked: bool, converged: bool } => {
        let reached = match (converged || phase == Phase::CleaningUp, marked) {
            (true, _) => Milestone::Converged,
            (false, true) => Milestone::Marked,
            (false, false) => Milestone::Started,
        };
        Self { id, work, phase, reached, batches: Vec::new() }
    };
    Registration { order: u64, json: Text, result: Option<Result<(Value, Value), String>> };
}

enums! {
    Verb { 0 => Self::Create, 1 => Self::Update, 2 => Self::Delete, 3 (name: Text) => Self::Act(name) }
    Source {
        0 => Self::Root,
        1 (name: Text, base: Text) => Self::File { name, base },
        2 (text: Text, base: Text) => Self::Inline { text, base },
    }

    EventKind {
        0 (kind: RequestKind) => Self::Accepted(kind),
        1 (reason: String) => Self::RollingBack { reason },
        2 (outcome: Outcome, reason: Option<String>) => Self::Ended { outcome, reason },
        3 (count: u64) => Self::Planned(count),
        4 (count: u64) => Self::Kept(count),
        5 (resource_type: ResourceType, verb: Verb) => Self::Started { resource_type, verb, visit: false },
        6 (note: String) => Self::Pending { note },
        7 (reason: String) => Self::Retrying { reason },
        8 (verb: Verb, result: OperationResult) => Self::Finished { verb, result, visit: false },
        9 (reason: String) => Self::Failed { reason },
        10 (id: u64, life: Life) => Self::Life { id, life },
        11 (method: Text, entries: Vec<String>) => Self::Audit { method, entries },
        12 (note: String) => Self::Noted(note),
    }
    OperationResult {
        0 => Self::Done,
        1 (reason: String) => Self::Failed(reason),
        2 => Self::NeedsReplacement,
        3 => Self::Abandoned,
        4 (reason: String) => Self::Undecided(reason),
    }
    Life { 0 => Self::Alive, 1 => Self::Dying, 2 => Self::Dead }
    RequestKind {
        0 => Self::Up, 1 => Self::Program, 2 => Self::Repair, 3 => Self::Delete, 4 => Self::Cancel,
        5 => Self::Rollback, 6 (name: Text) => Self::Act(name), 7 => Self::Import, 8 => Self::Resolve,
    }
    Outcome {
        0 => Self::Complete, 1 => Self::Failed, 2 => Self::RolledBack, 3 => Self::Cancelled,
        4 => Self::Superseded,
    }
    Change { 0 => Self::Created, 1 => Self::Updated, 2 => Self::Replaced, 3 => Self::Deleted, 4 => Self::Kept }
    Direction { 0 => Self::Forward, 1 => Self::Back, 2 => Self::Restored }

    Next {
        0 => Self::Begin,
        1 (checkpoint: Opaque, child: Option<ChildEnd>) => Self::Check { checkpoint, child },
        2 (checkpoint: Opaque, since: Time) => Self::Child { checkpoint, since },
    }
    ChildEnd { 0 => Self::Complete, 1 (faults: Vec<Fault>) => Self::Failed(faults), 2 => Self::Missing }
    Abandonment { 0 => Self::Unwanted, 1 => Self::TimedOut }
    Purpose { 0 => Self::Finish, 1 => Self::Remove, 2 => Self::Settle }
    Node {
        0 (serial: u32) => Self::Barrier(serial),
        1 (name: Text) => Self::Converge(name),
        2 (version: VersionId) => Self::CleanUp(version),
        3 (version: VersionId) => Self::Act(version),
    }

    Work {
        0 (instance: Box<Instance>, scope: ProviderScope, keep: BTreeSet<Text>) =>
            Self::Converge { instance, scope, keep },
        1 (program: Program) => Self::Program(program),
        2 => Self::Empty,
        3 => Self::Delete,
        4 (action: Action, target: Option<VersionId>) => Self::Act { action, target },
    }
    ProviderScope {
        0 => Self::All,
        1 (granted_to: Text, providers: BTreeMap<Text, Text>) => Self::Only { granted_to, providers },
    }
    // Each child stack cleaned itself up, and 3 was the end of that. What it failed to delete is tried again.
    Phase {
        0 => Self::Working,
        1 (faults: Vec<Fault>) => Self::Worked(faults),
        2 => Self::CleaningUp,
        3 (_faults: Vec<Fault>) => Self::CleaningUp,
    }
    Program {
        0 (outputs: Option<Text>) => Self::Open { outputs },
        1 (outputs: Option<Text>) => Self::Finished { outputs },
        2 (reason: String) => Self::Failed(reason),
    }
    Arrival { 0 => Self::Done, 1 (faults: Vec<Fault>) => Self::Failed(faults) }
}
