//! The runtime as a library: its writer under faults that no provider can cause.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use futures::poll;
use sinter_engine::record;
use sinter_engine::report::{Outcome, Report};
use sinter_engine::request::{Command, DesiredState, Message, Options, Receipt, Refusal, Request};
use sinter_model::catalog::{Catalog, PropertyError, TypeError, TypeInfo};
use sinter_model::commit::{Commit, Write};
use sinter_model::provider::{Build, Call, ResourceType};
use sinter_model::{Answered, Code, Eventually, Providers, Time, Value};
use sinter_runtime::{CarryOn, Health, Runtime, Stopped, SubmitError};
use sinter_sandbox::{Config, Sandbox};
use sinter_store::Store;
use sinter_template::{Bundle, File};
use tokio::sync::Mutex;

const VALUE: &str = "a: {type: test::Value, properties: {value: 1}}";
const ENDLESS: &str = "a: {type: test::Resource, properties: {delay: 1h}}";

/// Panics, so many times, when the engine checks a `random::Id`. Loading `random` waits for the lock.
struct Treacherous(Sandbox, AtomicUsize, Arc<Mutex<()>>);

impl Catalog for Treacherous {
    fn describe(&self, resource_type: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        self.0.describe(resource_type)
    }

    fn check(
        &self,
        kind: &ResourceType,
        properties: Value,
        coerce: bool,
    ) -> Result<Value, Vec<PropertyError>> {
        let use_one = || self.1.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        assert!(&*kind.name != "Id" || use_one().is_err(), "a fault for a test");
        self.0.check(kind, properties, coerce)
    }
}

impl Providers for Treacherous {
    fn call<'a>(&'a self, call: Call, gate: Eventually<'a, ()>) -> Eventually<'a, Answered> {
        Providers::call(&self.0, call, gate)
    }

    fn load<'a>(&'a self, provider: &'a str) -> Eventually<'a, ()> {
        Box::pin(async move {
            if provider == "random" {
                drop(self.2.lock().await);
            }
            Providers::load(&self.0, provider).await;
        })
    }

    fn is_loaded(&self, provider: &str) -> bool {
        self.0.is_loaded(provider)
    }

    fn code(&self, build: Build) -> Option<Code> {
        self.0.code(build)
    }
}

fn start(store: &Store, carry_on: CarryOn, panics: usize) -> Runtime {
    let providers = Treacherous(Sandbox::new(Config::default()), panics.into(), Arc::default());
    Runtime::start(store.clone(), providers, carry_on)
}

fn up(resources: &str) -> Request {
    let template = File { name: "stack.yaml".into(), text: format!("resources: {{{resources}}}").into() };
    let bundle = Bundle { template, files: BTreeMap::new(), environments: Vec::new() };
    let desired = DesiredState::new(bundle, Value::empty_map());
    Command::Up { desired, replace: Vec::new(), options: Options::default() }.into()
}

async fn ended(runtime: &Runtime, root: &str, receipt: Receipt) -> Result<Report, Stopped> {
    let mut watch = runtime.watch(root);
    loop {
        let row = runtime.store().snapshot(root).unwrap().get(&record::report_key(receipt.request)).unwrap();
        let report: Report = record::decode(&row.expect("a receipt has a report")).unwrap();
        if report.outcome.is_some() {
            return Ok(report);
        }
        watch.changed().await?;
    }
}

async fn converge(runtime: &Runtime, root: &str, resources: &str) -> Report {
    ended(runtime, root, runtime.submit(root, up(resources)).await.unwrap()).await.unwrap()
}

/// A store in which each of the roots was accepted, and nothing has been done for it.
fn interrupted(roots: &[&str], resources: &str) -> (Store, Receipt) {
    let (store, sandbox) = (Store::in_memory().unwrap(), Sandbox::new(Config::default()));
    let mut batch = store.batch();
    let receipts = roots.iter().map(|root| {
        let mut tree = sinter_runtime::load_tree(&store, root).unwrap();
        let receipt = tree
            .submit(&sandbox, Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap(), up(resources))
            .unwrap();
        batch.push(tree.flush().0.unwrap());
        receipt
    });
    let receipt = receipts.collect::<Vec<_>>()[0];
    store.commit(&mut batch, &mut Vec::new()).unwrap();
    (store, receipt)
}

fn running(store: &Store) -> Vec<String> {
    store.running().unwrap().into_iter().map(|root| root.name).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_fails_its_own_stack_and_no_other() {
    let runtime = start(&Store::in_memory().unwrap(), CarryOn::Asked, 1);
    let doomed = format!("{VALUE}, b: {{type: random::Id, depends_on: a}}");
    let (faulty, sound) =
        tokio::join!(converge(&runtime, "faulty", &doomed), converge(&runtime, "sound", VALUE));
    assert_eq!((faulty.outcome, sound.outcome), (Some(Outcome::Failed), Some(Outcome::Complete)));
    assert!(faulty.reason.unwrap().contains("a fault in sinter itself"));
    assert_eq!(converge(&runtime, "faulty", &doomed).await.outcome, Some(Outcome::Complete));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_carries_on_only_what_it_is_asked_to_and_a_server_all() {
    let (store, receipt) = interrupted(&["asked", "refused", "untouched"], VALUE);
    let command = start(&store, CarryOn::Asked, 0);
    let outdated = Request { expect: Some(sinter_model::id::RequestId(7)), ..up(VALUE) };
    let refusal = command.submit("refused", outdated).await;
    assert!(matches!(refusal, Err(SubmitError::Refused(Refusal::Outdated { .. }))), "{refusal:?}");
    command.carry_on("asked");
    ended(&command, "asked", receipt).await.unwrap();
    command.idle().await;
    command.drain().await;
    assert_eq!(running(&store), ["refused", "untouched"]);

    start(&store, CarryOn::All, 0).idle().await;
    assert_eq!(running(&store), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_drain_leaves_pending_work_with_its_build_in_the_store() {
    let store = Store::in_memory().unwrap();
    let runtime = start(&store, CarryOn::Asked, 0);
    let receipt = runtime.submit("web", up(ENDLESS)).await.unwrap();
    let mut watch = runtime.watch("web");
    while store.running().unwrap()[0].builds.is_empty() {
        watch.changed().await.unwrap();
    }
    runtime.drain().await;

    assert!(matches!(runtime.health(), Health::Stopped(_)));
    assert!(ended(&runtime, "web", receipt).await.is_err());
    assert!(matches!(runtime.submit("late", up(VALUE)).await, Err(SubmitError::Unavailable(_))));
    let build = store.running().unwrap()[0].builds[0];
    assert_eq!(
        store.component(build).unwrap().unwrap(),
        (*runtime.view("web").code(build).unwrap()).as_ref()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn whoever_waits_for_a_stack_that_cannot_be_loaded_is_told_why() {
    let (store, receipt) = interrupted(&["web"], VALUE);
    let mut batch = store.batch();
    let writes = vec![Write::Put(record::HEAD.into(), vec![record::FORMAT + 1])];
    batch.push(Commit { root: "web".into(), writes, running: true, builds: vec![], announcements: vec![] });
    store.commit(&mut batch, &mut Vec::new()).unwrap();

    let runtime = start(&store, CarryOn::Asked, 0);
    let (waited, ()) =
        tokio::join!(biased; ended(&runtime, "web", receipt), async { runtime.carry_on("web") });
    assert!(waited.unwrap_err().0.contains("use a newer sinter"));
    assert!(runtime.submit("web", up(VALUE)).await.unwrap_err().to_string().contains("use a newer sinter"));
    assert_eq!(converge(&runtime, "other", VALUE).await.outcome, Some(Outcome::Complete));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_provider_that_is_loading_for_a_program_holds_up_no_other_stack() {
    let download = Arc::new(Mutex::new(()));
    let stalled = download.lock().await;
    let providers = Treacherous(Sandbox::new(Config::default()), 0.into(), download.clone());
    let runtime = Runtime::start(Store::in_memory().unwrap(), providers, CarryOn::Asked);
    let opened =
        runtime.submit("program", Command::Open { options: Options::default() }.into()).await.unwrap();
    let say = |message| runtime.submit("program", Command::Program { run: opened.request, message }.into());

    let mut register =
        pin!(say(Message::Register { name: "id".into(), json: r#"{"type": "random::Id"}"#.into() }));
    let mut finish = pin!(say(Message::Finish { error: None }));
    assert!(poll!(&mut register).is_pending() && poll!(&mut finish).is_pending());
    assert_eq!(converge(&runtime, "other", VALUE).await.outcome, Some(Outcome::Complete));
    assert!(poll!(&mut register).is_pending() && poll!(&mut finish).is_pending());

    drop(stalled);
    register.await.unwrap();
    finish.await.unwrap();
    assert_eq!(ended(&runtime, "program", opened).await.unwrap().outcome, Some(Outcome::Complete));
}
