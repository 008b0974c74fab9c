use sinter_simulation::{replay, simulate};

#[test]
fn five_thousand_seeds_keep_every_invariant_and_reach_every_feature() {
    let tally = simulate(0..5000, std::thread::available_parallelism().map_or(1, usize::from), 1);
    if let Some(failure) = tally.failures.first() {
        // Showing it replays the seed, which must not happen inside a panic.
        let history = failure.to_string();
        panic!("{history}");
    }
    let expected = "create, update, delete, check-complete, act, plan, read, upgrade, complete, failed, cancelled, \
        superseded, rolled back, abandoned, needs replacement, timed out, undecided, resolve, import, repair, moved, \
        program, drain, lost commit, stranded commit, redacted, denied, planned, blueprint reused, \
        look-up, gate left to the run, moved by identity, limited run, saved plan applied, saved plan outdated, \
        destruction forbidden, imported by a run, retry";
    for name in expected.split(", ") {
        assert!(
            tally.counts.get(name).is_some_and(|count| *count >= 50),
            "too little of {name}: {:?}",
            tally.counts
        );
    }
}

#[test]
fn a_whole_object_is_moved_rather_than_a_half_deleted_one_of_the_same_identity() {
    let (history, failure) = replay(2_614_676);
    assert_eq!(failure, None);
    assert!(history.iter().any(|line| line.contains(r#"e Noted("moved from d")"#)), "{history:#?}");
}

#[test]
fn a_seed_always_gives_the_same_history() {
    for seed in 0..30 {
        assert_eq!(replay(seed), replay(seed));
    }
}
