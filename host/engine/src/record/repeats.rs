//! Which of a stack's requests it keeps the history of.

use crate::limits::KEPT_REQUESTS;
use crate::record::tagged::tagged;

/// The numbers of the retries and repairs. A schedule makes any number of these, so they push no other request out of
/// the history: a stack keeps its last requests, and as many of its last that are not repeats.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Repeats {
    /// The first and last of each run of them, in order. No two touch.
    runs: Vec<(u64, u64)>,
}

impl Repeats {
    /// The numbers of the requests that are kept, the newest first.
    pub fn kept(&self, latest: u64) -> impl Iterator<Item = u64> {
        let aged = latest.saturating_sub(KEPT_REQUESTS);
        (aged + 1..=latest).rev().chain(self.others(latest).filter(move |number| *number <= aged))
    }

    /// `request` is the latest.
    pub(crate) fn note(&mut self, request: u64) {
        match self.runs.last_mut() {
            Some((_, last)) if *last + 1 >= request => *last = request,
            _ => self.runs.push((request, request)),
        }
    }

    pub(crate) fn has(&self, request: u64) -> bool {
        self.run_of(request).is_some()
    }

    /// Gives the number up to which nothing is kept.
    pub(crate) fn trim(&mut self, latest: u64) -> u64 {
        let dropped = self.others(latest).nth(KEPT_REQUESTS as usize - 1).map_or(0, |oldest| oldest - 1);
        self.runs.retain(|(_, last)| *last > dropped);
        dropped
    }

    fn run_of(&self, request: u64) -> Option<&(u64, u64)> {
        self.runs.iter().find(|(first, last)| (*first..=*last).contains(&request))
    }

    /// Those that are kept and are not repeats, the newest first.
    fn others(&self, latest: u64) -> impl Iterator<Item = u64> {
        let up_to = |number| {
            Some(self.run_of(number).map_or(number, |(first, _)| first.saturating_sub(1)))
                .filter(|it| *it > 0)
        };
        std::iter::successors(up_to(latest), move |number| up_to(number - 1)).take(KEPT_REQUESTS as usize)
    }
}

tagged!(struct Repeats { 1: runs } else Self::default());

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_requests_are_kept_and_as_many_that_are_not_repeats() {
        let patterns: [fn(u64) -> bool; 4] =
            [|_| false, |number| number > 3, |number| number % 2 == 0, |number| number % 400 > 130];
        for is_repeat in patterns {
            let mut repeats = Repeats::default();
            for latest in 1..600 {
                if is_repeat(latest) {
                    repeats.note(latest);
                }
                let dropped = repeats.trim(latest);
                let others: Vec<_> = (1..=latest).rev().filter(|it| !is_repeat(*it)).take(100).collect();
                let due: Vec<_> =
                    (1..=latest).rev().filter(|it| it + 100 > latest || others.contains(it)).collect();
                assert_eq!(repeats.kept(latest).collect::<Vec<_>>(), due);
                assert_eq!(dropped + 1, due[due.len() - 1]);
                assert!(repeats.runs.len() <= 100);
            }
        }
    }
}
