//! The order in which one stack's resources are walked.

use std::collections::VecDeque;

use sinter_template::Blueprint;

/// Which resources have all their dependencies behind them.
pub(crate) struct Schedule {
    pub ready: VecDeque<usize>,
    waiting_for: Vec<u32>,
    dependents: Vec<Vec<u32>>,
}

impl Schedule {
    pub fn new(blueprint: &Blueprint) -> Self {
        let count = blueprint.resources.len();
        let mut schedule =
            Self { ready: VecDeque::new(), waiting_for: vec![0; count], dependents: vec![Vec::new(); count] };
        // In a cycle, which has been reported, a dependency that comes later is not waited for.
        let mut placed = vec![false; count];
        for &index in blueprint.order() {
            let dependencies = blueprint.resources[index].dependencies.iter();
            for dependency in dependencies
                .filter_map(|name| blueprint.resources.get_index_of(name))
                .filter(|it| placed[*it])
            {
                schedule.dependents[dependency].push(index as u32);
                schedule.waiting_for[index] += 1;
            }
            placed[index] = true;
        }
        schedule.ready.extend((0..count).filter(|index| schedule.waiting_for[*index] == 0));
        schedule
    }

    pub fn done(&mut self, index: usize) {
        for dependent in std::mem::take(&mut self.dependents[index]) {
            self.waiting_for[dependent as usize] -= 1;
            if self.waiting_for[dependent as usize] == 0 {
                self.ready.push_back(dependent as usize);
            }
        }
    }
}
