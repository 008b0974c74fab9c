//! An order of the blocks in which each comes after those that it uses.

use std::collections::BTreeSet;

/// Each block's place. Where there is a cycle, a guessed edge gives way before a stated one.
pub fn ranks(stated: &[BTreeSet<usize>], guessed: &[BTreeSet<usize>]) -> Vec<usize> {
    let mut users = vec![Vec::new(); stated.len()];
    for (user, (stated, guessed)) in stated.iter().zip(guessed).enumerate() {
        stated.iter().for_each(|used| users[*used].push((user, true)));
        guessed.iter().for_each(|used| users[*used].push((user, false)));
    }
    let mut waits: Vec<_> =
        stated.iter().zip(guessed).map(|(stated, guessed)| (stated.len(), guessed.len())).collect();
    let turn = |block: usize, (stated, guessed): (usize, usize)| (stated > 0, guessed > 0, block);
    let mut queue: BTreeSet<_> = waits.iter().enumerate().map(|(block, waits)| turn(block, *waits)).collect();
    let (mut ranks, mut next) = (vec![0; stated.len()], 0..);
    while let Some(((.., block), rank)) = queue.pop_first().zip(next.next()) {
        ranks[block] = rank;
        for &(user, is_stated) in &users[block] {
            if queue.remove(&turn(user, waits[user])) {
                *if is_stated { &mut waits[user].0 } else { &mut waits[user].1 } -= 1;
                queue.insert(turn(user, waits[user]));
            }
        }
    }
    ranks
}
