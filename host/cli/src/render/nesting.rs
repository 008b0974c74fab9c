//! Where a path lies among child stacks. Its slashes do not tell, since the name of a loop's member has one.

/// How many child stacks deep each path is, and its name there. An owner comes right before what it holds.
pub(super) fn places<'a>(paths: impl Iterator<Item = &'a str>) -> Vec<(usize, &'a str)> {
    let mut owners: Vec<&str> = Vec::new();
    let place = |path: &'a str| {
        let below = |owner: &&str| path.strip_prefix(owner)?.strip_prefix('/');
        while owners.pop_if(|owner| below(owner).is_none()).is_some() {}
        let place = (owners.len(), owners.last().and_then(below).unwrap_or(path));
        owners.push(path);
        place
    };
    paths.map(place).collect()
}
