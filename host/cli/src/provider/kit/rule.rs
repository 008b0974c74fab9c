//! What the engine relies on a provider to do.

use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    Schemas,
    Lifecycle,
    PlanKeeps,
    ReadAgrees,
    RepeatCreate,
    RepeatCheck,
    RepeatUpdate,
    RepeatDelete,
    DeleteTwice,
    RefusalIsPlain,
    RefusalKeeps,
    DoubtStays,
    GoneIsSeen,
    ReadLooks,
    SecretKept,
    WriteInDoubt,
    SuccessIsShown,
    NoGuess,
    Actions,
    RepeatAction,
    LookUps,
    Upgrades,
    AsRecorded,
}

impl Rule {
    fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::Schemas => ("schemas", "properties and attributes are as their schemas say"),
            Self::Lifecycle => ("lifecycle", "every operation ends, and an object keeps its id"),
            Self::PlanKeeps => ("plan-keeps", "a finished object plans as `keep`"),
            Self::ReadAgrees => ("read-agrees", "`read` finds what was made, and nothing once it is deleted"),
            Self::RepeatCreate => {
                ("repeat-create", "a create that is repeated with its key makes no second object")
            }
            Self::RepeatCheck => {
                ("repeat-check", "`check-complete` is safe to repeat when its answer is lost")
            }
            Self::RepeatUpdate => ("repeat-update", "an update is safe to repeat when its answer is lost"),
            Self::RepeatDelete => ("repeat-delete", "a delete is safe to repeat when its answer is lost"),
            Self::DeleteTwice => ("delete-twice", "deleting an object that is already gone succeeds"),
            Self::RefusalIsPlain => ("refusal-is-plain", "what the service refuses is a permanent failure"),
            Self::RefusalKeeps => ("refusal-keeps", "a refused change never costs the object that exists"),
            Self::DoubtStays => {
                ("doubt-stays", "a repeated create that is refused does not claim that nothing exists")
            }
            Self::GoneIsSeen => ("gone-is-seen", "an object counts as gone only if its service says so"),
            Self::ReadLooks => ("read-looks", "`read` reports what the service holds, not what it was given"),
            Self::SecretKept => {
                ("secret-kept", "a secret that the service issued is kept, and not in the id")
            }
            Self::WriteInDoubt => (
                "write-in-doubt",
                "a create whose write has no clear answer does not claim that nothing exists",
            ),
            Self::SuccessIsShown => ("success-is-shown", "an operation succeeds only if its service says so"),
            Self::NoGuess => ("no-guess", "one 404 to a write does not show that the object is gone"),
            Self::Actions => ("actions", "an action ends, and the object keeps its id"),
            Self::RepeatAction => ("repeat-action", "an action is safe to repeat when its answer is lost"),
            Self::LookUps => ("look-ups", "a look-up finds what is there, and fails for what is not"),
            Self::Upgrades => ("upgrades", "an object of the earlier build is taken over, and not replaced"),
            Self::AsRecorded => ("as-recorded", "the provider sends the requests that were recorded"),
        }
    }

    pub fn name(self) -> &'static str {
        self.wording().0
    }

    pub fn meaning(self) -> &'static str {
        self.wording().1
    }

    pub fn broken<T>(self, reason: impl Into<String>) -> Result<T, Stop> {
        Err(Stop::Broken(self, reason.into()))
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A rule that seems broken, on evidence that a correct provider can give too. The sample goes on.
#[derive(Serialize)]
pub struct Warning {
    pub rule: Rule,
    pub reason: String,
}

/// Why a sample went no further.
pub enum Stop {
    Broken(Rule, String),
    /// The provider could not be called, which is no fault of its own.
    Unusable(String),
}
