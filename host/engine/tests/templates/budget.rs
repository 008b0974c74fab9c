//! Values share their text here, so a gibibyte of weight takes next to no memory.

use futures::FutureExt;
use sinter_engine::plan::PlanRequest;
use sinter_engine::record::upkeep::NextTry;
use sinter_engine::report::Outcome;
use sinter_engine::request::Command;
use sinter_engine::request::chore::Chore;
use sinter_model::budget::Overrun;
use sinter_model::limits::MIB;

use crate::rig::{Rig, assert_says, desired};

/// `seed.value` is a text of one mebibyte. A plan knows it only of an `Echo`.
fn with_seed(kind: &str, rest: &str) -> String {
    let text = "x".repeat(MIB);
    format!("resources:\n  seed: {{type: t::{kind}, properties: {{value: {text}}}}}\n{rest}")
}

/// Each weighs 20 MiB.
fn heavy(count: usize) -> String {
    format!("  heavy: {{type: t::T, for_each: '${{range({count})}}', properties: {{value: '{TWENTY}'}}}}\n")
}

const TWENTY: &str = "${[for n in range(20) : seed.value]}";

fn outputs(count: usize) -> String {
    (0..count).fold("outputs:\n".to_owned(), |text, n| format!("{text}  o{n}: {{value: '{TWENTY}'}}\n"))
}

#[test]
fn outputs_that_only_the_run_knows_fail_it_and_are_not_tried_again() {
    let mut rig = Rig::new();
    rig.send(&with_seed("T", &outputs(7)), false);
    let report = rig.end(Outcome::Failed);
    assert_says(
        &report.reason.unwrap(),
        "output `o6`: the outputs together weigh more than the limit of 128 MiB",
    );
    assert_eq!(report.outputs.values, sinter_model::Value::empty_map());

    rig.kill();
    rig.submit(Command::Chore(Chore::PlanRetry).into());
    assert!(!rig.step());
    assert_eq!(rig.tree.head().upkeep.next_try, Some(NextTry::Stopped));
    assert_eq!(rig.objects(), ["seed"]);
    rig.converge("resources: {}");
    assert_eq!(rig.objects(), [""; 0]);
}

#[test]
fn a_run_past_its_budget_rolls_back_on_a_new_one() {
    let mut rig = Rig::with("resources: {old: {type: t::T}}");
    rig.send(&with_seed("T", &outputs(7)), true);
    rig.end(Outcome::RolledBack);
    assert_eq!(rig.objects(), ["old"]);
}

#[test]
fn properties_and_outputs_share_one_budget() {
    let plan = |rest: &str| Rig::new().plan(&with_seed("Echo", rest)).map(drop);
    assert_eq!(plan(&heavy(50)), Ok(()));
    assert_eq!(plan(&outputs(2)), Ok(()));
    assert_says(&plan(&(heavy(50) + &outputs(2))).unwrap_err(), "passes its budget of size");
}

/// `talk` answers with 20 MiB that it was not given. `heavy` asks for 1,000 MiB once `pause` has ended.
fn talkative(members: usize) -> String {
    let rest = format!(
        "  talk: {{type: t::T, for_each: '${{range({members})}}', properties: {{value: '${{seed.value}}', copies: 20}}}}
  pause: {{type: t::T, depends_on: talk}}
  waits: {{type: t::T, depends_on: pause, for_each: '${{range(50)}}', properties: {{value: '{TWENTY}'}}}}\n"
    );
    with_seed("T", &rest)
}

#[test]
fn what_providers_answer_counts_and_a_restart_does_not_forget_it() {
    for restarts in [false, true] {
        let mut rig = Rig::new();
        rig.held = Some("pause");
        rig.send(&talkative(2), false);
        rig.run();
        if restarts {
            rig.kill();
        }
        rig.held = None;
        let report = rig.end(Outcome::Failed);
        assert_says(&report.reason.unwrap(), "passes its budget of size");
        // Without the answers, all fifty would fit.
        assert_eq!(report.faults[0].path, "waits/49");
        let recorded = rig.tree.inventory().versions().filter(|version| version.state.is_some());
        assert_eq!(recorded.count(), rig.objects().len());
    }
}

#[test]
fn a_planner_that_is_called_off_asks_nothing_more() {
    let mut rig = Rig::new();
    let planner = rig.tree.planner(Box::new(rig.cloud.clone()));
    planner.budget().stop(Overrun::CalledOff);
    let request = PlanRequest { desired: desired("data: {it: {type: t::T}}"), replace: Vec::new() };
    let faults = planner.up(&request).now_or_never().unwrap().map(drop).unwrap_err();
    assert_eq!((faults.to_string(), rig.log()), ("the request was called off".into(), Vec::new()));
}

#[test]
fn a_long_key_is_not_repeated_for_each_change_below_it() {
    let template = |value: u8| {
        let entries: String = (0..100).map(|n| format!("k{n}: {value}, ")).collect();
        format!("resources: {{a: {{type: t::T, properties: {{{}: {{{entries}}}}}}}}}", "k".repeat(1000))
    };
    assert_eq!(Rig::with(&template(1)).plan(&template(2)).unwrap().steps[0].differences.len(), 1);
}
