//! What is written for each resource must not grow with the size of the stack.

use std::collections::VecDeque;

use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Options};
use sinter_engine::{Effect, Input};
use sinter_model::commit::Write;
use sinter_simulation::{Cloud, Design, Host, Kind, Pace, Part};

fn value(n: usize) -> Part {
    Part::new(format!("r{n:04}"), Kind::Value)
}

/// Rows and bytes written. With one call at a time and a commit for each answer, no batch hides a rewrite.
fn written(host: &mut Host, cloud: &mut Cloud, command: Command) -> [usize; 2] {
    let request = host.submit(command.into()).unwrap().request;
    let (mut rows, mut bytes, mut effects) = (0, 0, VecDeque::new());
    loop {
        let (commit, more) = host.tree.flush();
        effects.extend(more);
        if let Some(commit) = commit {
            rows += commit.writes.len();
            let size = |write: &Write| match write {
                Write::Put(key, value) => key.len() + value.len(),
                Write::Delete(key) => key.len(),
                Write::DeleteRange(range) => range.start.len() + range.end.len(),
            };
            bytes += commit.writes.iter().map(size).sum::<usize>();
            host.store(commit);
        }
        host.apply(match effects.pop_front() {
            Some(Effect::Expand(expansion)) => expansion.run(),
            Some(Effect::Call(id, call)) => Input::Answer(id, cloud.serve(&call, 0, Pace::default(), None)),
            None => break,
        });
    }
    assert_eq!(host.report(request).outcome, Some(Outcome::Complete));
    [rows, bytes]
}

fn stays_flat(shape: fn(usize) -> Vec<Part>) {
    let [small, large] = [100, 2000].map(|count| {
        let (mut host, mut cloud, mut design) = (Host::new(1), Cloud::default(), Design::of(shape(count)));
        let up = |design: &Design| Command::Up {
            desired: design.desired(),
            replace: Vec::new(),
            options: Options::default(),
        };
        let (create, no_change) = (up(&design), up(&design));
        design.parts[0].size += 1;
        let commands = [create, no_change, up(&design), Command::Delete { options: Options::default() }];
        commands
            .map(|command| written(&mut host, &mut cloud, command).map(|total| total as f64 / count as f64))
    });
    for (phase, (small, large)) in
        ["create", "no change", "one change", "delete"].iter().zip(small.iter().zip(large))
    {
        println!("{phase}: rows and bytes for each of 100 resources {small:.1?}, and of 2,000 {large:.1?}");
        // Larger ids take a byte more.
        assert!(
            large[0] <= small[0] * 1.2 && large[1] <= small[1] * 1.2,
            "{phase}: {small:?} grew to {large:?}"
        );
        assert!(large[0] < 16.0 && large[1] < 2000.0, "{phase}: {large:?}");
    }
}

#[test]
fn writes_per_resource_stay_flat_in_a_wide_stack() {
    stays_flat(|count| (0..count).map(value).collect());
}

#[test]
fn writes_per_resource_stay_flat_in_a_chain() {
    stays_flat(|count| {
        (0..count).map(|n| if n == 0 { value(n) } else { value(n).using(value(n - 1).name) }).collect()
    });
}

#[test]
fn writes_per_resource_stay_flat_with_a_fan_in() {
    stays_flat(|count| {
        let sink = (1..count).fold(value(0), |sink, n| sink.using(value(n).name));
        (1..count).map(value).chain([sink]).collect()
    });
}

#[test]
fn writes_per_resource_stay_flat_in_nested_stacks() {
    stays_flat(|count| {
        (0..count / 10)
            .map(|n| Part::stack(value(n).name, [Part::stack("inner", (0..8).map(value))]))
            .collect()
    });
}
