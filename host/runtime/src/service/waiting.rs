//! Waits for a commit to make something true. No snapshot is held meanwhile.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::history::History;
use super::{Service, StackName, duration};
use crate::Watch;
use crate::api::{Problem, ProblemKind};

/// The least time between two reads of a log, so that many readers of a busy one do not read at each commit.
pub const REST: Duration = Duration::from_millis(20);
const MAX_WAIT: Duration = Duration::from_secs(5 * 60);

/// When a `?wait` ends. Without one, that is now.
pub fn deadline(wait: Option<&str>) -> Result<Instant, Problem> {
    let wait = wait.map(|wait| duration("wait", wait)).transpose()?;
    Ok(Instant::now() + wait.unwrap_or_default().min(MAX_WAIT))
}

impl Service {
    /// Looks at the stack after each of its commits until `look` finds something. `look` is told when
    /// the deadline has passed, and should then answer with what there is.
    pub(super) async fn until<T: Send + 'static>(
        &self,
        stack: &StackName,
        deadline: Option<Instant>,
        look: impl Fn(&History, bool) -> Result<Option<T>, Problem> + Clone + Send + 'static,
    ) -> Result<T, Problem> {
        let mut commits = self.runtime.watch(stack);
        let mut going_on = Ok(());
        loop {
            let (look, late) = (look.clone(), deadline.is_some_and(|deadline| deadline <= Instant::now()));
            if let Some(found) = self.history(stack, move |history| look(history, late)).await? {
                return Ok(found);
            }
            going_on?;
            going_on = match deadline {
                Some(deadline) => timeout_at(deadline, self.changed(&mut commits)).await.unwrap_or(Ok(())),
                None => self.changed(&mut commits).await,
            };
        }
    }

    /// Fails once this host will commit no more. What it committed last may still be unread.
    pub(super) async fn changed(&self, commits: &mut Watch) -> Result<(), Problem> {
        let changed = self.closed.run_until_cancelled(commits.changed()).await.ok_or_else(stopping)?;
        changed.map_err(|stopped| ProblemKind::Unavailable.because(stopped.0))
    }
}

pub fn stopping() -> Problem {
    ProblemKind::Unavailable.because("this host is stopping")
}
