//! The real runtime, sandbox and `rest` provider on a disk that fails.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use sinter_engine::record;
use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, DesiredState, Options, Receipt};
use sinter_harness::rest::Match;
use sinter_harness::{Rest, wait_for, wait_until};
use sinter_model::Value;
use sinter_model::commit::Commit;
use sinter_runtime::{CarryOn, Health, Runtime, SubmitError, load_tree};
use sinter_sandbox::{Config, Sandbox};
use sinter_store::{Key, Store};
use sinter_template::{Bundle, File};

use crate::disk::{Fault, FaultyDisk};
use crate::rows::{change, commit, put, rows};

const CHAIN: usize = 5;

struct World {
    rest: Rest,
    sandbox: Sandbox,
    key: Key,
    tasks: tokio::runtime::Runtime,
}

impl World {
    /// `keyed` sends idempotency keys. `plain` does not, so one lost answer would leave it undecided.
    fn new() -> Self {
        let rest = Rest::start();
        let plain = rest.provider_table("plain").replace(", idempotency_header = \"Idempotency-Key\"", "");
        let config = Config::parse("sinter.toml", &(rest.provider_table("keyed") + &plain), Path::new("."));
        let tasks = tokio::runtime::Runtime::new().unwrap();
        Self { rest, sandbox: Sandbox::new(config.unwrap()), key: Key::generate(), tasks }
    }

    fn host(&self, disk: &Arc<FaultyDisk>, carry_on: CarryOn) -> Runtime {
        let _entered = self.tasks.enter();
        Runtime::start(open(disk, &self.key), self.sandbox.clone(), carry_on)
    }

    /// A chain of objects under `/STACK`.
    fn up(&self, host: &Runtime, stack: &str, provider: &str) -> Result<Receipt, SubmitError> {
        let link = |index: usize| {
            let uses =
                index.checked_sub(1).map(|last| format!(", uses: '${{r{last}.id}}'")).unwrap_or_default();
            let properties = format!("{{path: /{stack}, body: {{name: r{index}{uses}}}}}");
            format!("  r{index}: {{type: '{provider}::Resource', properties: {properties}}}\n")
        };
        let text = format!("resources:\n{}", (0..CHAIN).map(link).collect::<String>());
        let template = File { name: "stack.yaml".into(), text: text.into() };
        let bundle = Bundle { template, files: BTreeMap::new(), environments: Vec::new() };
        let desired = DesiredState::new(bundle, Value::empty_map());
        let up = Command::Up { desired, replace: Vec::new(), options: Options::default() };
        self.tasks.block_on(host.submit(stack, up.into()))
    }

    /// Breaks the disk while the second create is under way.
    fn break_midway(&self, host: &Runtime, disk: &FaultyDisk, stack: &str, provider: &str, fault: Fault) {
        let second = self.rest.hold(creates(stack).with("name", "r1"));
        self.up(host, stack, provider).unwrap();
        second.wait_for(1);
        disk.fail_after(0, fault);
    }

    #[track_caller]
    fn assert_completes(&self, host: &Runtime, stack: &str) {
        assert_eq!(wait_for("the stack to end", || outcome(host, stack)), Outcome::Complete, "{stack}");
        let names: Vec<_> = (0..CHAIN).map(|index| format!("r{index}")).collect();
        assert_eq!((self.rest.names(&format!("/{stack}")), self.rest.refusals()), (names, vec![]));
    }
}

fn open(disk: &Arc<FaultyDisk>, key: &Key) -> Store {
    Store::on_disk(disk.clone(), "a faulty disk", key.clone()).unwrap()
}

fn creates(stack: &str) -> Match {
    Match::new("POST", &format!("/{stack}"))
}

fn outcome(host: &Runtime, stack: &str) -> Option<Outcome> {
    load_tree(host.store(), stack).ok()?.head().outcome
}

#[test]
fn a_server_calls_no_provider_while_its_disk_fails_and_loses_no_answer() {
    let world = World::new();
    for fault in Fault::PASSING {
        let (disk, stack) = (Arc::<FaultyDisk>::default(), format!("{fault:?}"));
        let host = world.host(&disk, CarryOn::All);
        world.break_midway(&host, &disk, &stack, "plain", fault);

        let other = format!("other{fault:?}");
        let refused = world.up(&host, &other, "plain").unwrap_err().to_string();
        let Health::Paused(reason) = host.health() else { panic!("{:?}", host.health()) };
        let cause = fault.error().to_string();
        assert!(reason.contains(&cause) && refused.contains(&cause), "{reason}; {refused}");
        wait_until("more attempts", || disk.failures() > 5);
        assert_eq!((world.rest.count(&creates(&stack)), world.rest.count(&creates(&other))), (2, 0));

        disk.heal();
        world.assert_completes(&host, &stack);
        assert_eq!(world.rest.count(&creates(&stack)), CHAIN);
        // What it has said is complete is so after a loss of power too.
        world.tasks.block_on(host.idle());
        let after = world.host(&disk.after_power_cut(|| false), CarryOn::Asked);
        assert_eq!(outcome(&after, &stack), Some(Outcome::Complete));
    }
}

#[test]
fn a_command_stops_with_the_reason_when_its_disk_stays_full_and_the_next_carries_on() {
    let (world, disk) = (World::new(), Arc::<FaultyDisk>::default());
    let host = world.host(&disk, CarryOn::Asked);
    let mut watch = host.watch("web");
    world.break_midway(&host, &disk, "web", "keyed", Fault::Full);
    let stopped =
        std::iter::repeat_with(|| world.tasks.block_on(watch.changed())).find_map(Result::err).unwrap();
    assert!(stopped.0.contains(&Fault::Full.error().to_string()), "{stopped}");
    assert_eq!(world.rest.count(&creates("web")), 2);
    host.store().close();

    let next = world.host(&disk, CarryOn::Asked);
    assert!(load_tree(next.store(), "web").unwrap().is_running(), "a full disk can be read");
    disk.heal();
    next.carry_on("web");
    world.assert_completes(&next, "web");
}

#[test]
fn a_loss_of_power_at_any_step_loses_nothing_that_was_acknowledged() {
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(4);
    let mut cut_midway = 0;
    for step in (0..).step_by(3) {
        let (disk, stack) = (Arc::<FaultyDisk>::default(), format!("step{step}-"));
        let host = world.host(&disk, CarryOn::All);
        // The provider is stored first, which would take most of the steps.
        world.up(&host, &format!("first{step}-"), "keyed").unwrap();
        world.tasks.block_on(host.idle());
        disk.fail_after(step, Fault::PowerCut);
        let acknowledged = world.up(&host, &stack, "keyed").is_ok();
        wait_until("the cut or the end", || disk.failures() > 0 || !host.is_busy());
        if disk.failures() == 0 {
            break;
        }
        let found = disk.after_power_cut(|| step % 2 == 0 && random.bool());
        drop(host);

        let host = world.host(&found, CarryOn::All);
        if host.store().snapshot(&stack).unwrap().get(record::HEAD).unwrap().is_some() {
            world.assert_completes(&host, &stack);
            cut_midway += 1;
        } else {
            assert!(!acknowledged, "a request was lost at step {step}");
            assert_eq!(world.rest.count(&creates(&stack)), 0, "a call was made before its commit");
        }
    }
    assert!(cut_midway > CHAIN, "only {cut_midway} cuts came during the work");
}

#[test]
fn a_batch_that_fails_at_any_step_takes_effect_once_when_it_is_committed_again() {
    let key = Key::generate();
    let rows_of = |step: usize, value: &str| {
        let indices = (0..120).step_by(step);
        indices.map(|index| put(&format!("{index:03}"), &value.repeat(1 + 100 * step))).collect::<Vec<_>>()
    };
    for fault in Fault::PASSING {
        for step in 0.. {
            let disk = Arc::<FaultyDisk>::default();
            commit(&open(&disk, &key), [change("web", rows_of(1, "a"))]);
            let store = open(&disk, &key);
            // Large values split pages, so the first attempt writes some that the second has no need to.
            let mut batch = store.batch();
            batch.push(Commit { announcements: vec!["new".into()], ..change("web", rows_of(30, "b")) });

            disk.fail_after(step, fault);
            let Err(error) = store.commit(&mut batch, &mut Vec::new()) else { break };
            assert!(error.to_string().contains(&fault.error().to_string()), "{error}");
            disk.heal();
            store.commit(&mut batch, &mut Vec::new()).unwrap();

            let found = open(&disk.after_power_cut(|| false), &key);
            let values = rows(&found, "web").into_iter().map(|(_, value)| value[0]);
            let expected = (0..120).map(|index| if index % 30 == 0 { b'b' } else { b'a' });
            assert!(values.eq(expected), "{fault:?} at {step}");
            assert_eq!(
                found.announcements(0, 9).unwrap().entries,
                [(1, "new".into())],
                "{fault:?} at {step}"
            );
        }
    }
}
