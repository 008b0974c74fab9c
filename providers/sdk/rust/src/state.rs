use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::marks::{to_text, unpack};
use crate::{ChildWork, Marked, Marks, Pending, Progress, Resource, Result, Verb, json, wit};

/// What the host remembers of a real object.
pub struct State<R: Resource> {
    /// No other object of this type and config has it.
    pub id: String,
    /// What a template gets for the resource, where that is not `id`.
    pub reference: Option<String>,
    pub attributes: R::Attributes,
    /// Secrets in the attributes, beyond those of type [`Secret`](crate::Secret).
    pub marks: Marks,
    private: Vec<u8>,
}

impl<R: Resource> State<R> {
    pub fn new(id: impl Into<String>, attributes: R::Attributes) -> Self {
        Self { id: id.into(), reference: None, attributes, marks: Marks::default(), private: Vec::new() }
    }

    pub fn with_reference(mut self, reference: impl Into<String>) -> Self {
        self.reference = Some(reference.into());
        self
    }

    /// Marks the place in the attributes at a JSON Pointer as secret, if they have it. This is for what only
    /// the service's answer shows to be secret. What it gives only once, carry over from the old state.
    pub fn with_secret(mut self, pointer: &str) -> Self {
        if json!(self.attributes).pointer(pointer).is_some_and(|value| !value.is_null()) {
            self.marks.set_secret(pointer);
        }
        self
    }

    /// Keeps data that is stored encrypted, given back to the provider and shown to nobody.
    pub fn with_private(mut self, private: &impl Serialize) -> Self {
        self.private = to_text(private).into_bytes();
        self
    }

    /// What was given to [`with_private`](Self::with_private). Ask for an `Option` if there may be none.
    pub fn private<T: DeserializeOwned>(&self) -> Result<T> {
        unpack(&self.private, "private state")
    }

    /// The operation has finished.
    pub fn done(self) -> Progress<R> {
        Progress::Done(self)
    }

    /// The operation goes on elsewhere, and the host calls [`Resource::check`] later.
    pub fn pending(self) -> Pending<R> {
        Pending::new(Some(self))
    }

    /// The host does `work` on the object's child stack, then calls [`Resource::check`].
    pub fn delegate(self, work: ChildWork) -> Progress<R> {
        self.delegate_with(work, &())
    }

    /// As [`delegate`](Self::delegate), with a checkpoint.
    pub fn delegate_with(self, work: ChildWork, checkpoint: &impl Serialize) -> Progress<R> {
        Progress::Child { work, state: self, checkpoint: to_text(checkpoint).into_bytes() }
    }

    pub(crate) fn decode(state: wit::State) -> Result<Self> {
        let Marked { data: attributes, marks } = Marked::decode(state.attributes, "stored attributes")?;
        Ok(Self { id: state.id, reference: state.reference, attributes, marks, private: state.private })
    }

    pub(crate) fn encode(&self) -> wit::State {
        wit::State {
            id: self.id.clone(),
            reference: self.reference.clone(),
            attributes: self.marks.attach(to_text(&self.attributes)),
            private: self.private.clone(),
        }
    }
}

/// An object as its last operation left it.
pub struct Existing<R: Resource> {
    pub properties: R,
    pub state: State<R>,
    /// That operation failed or was abandoned, so the object may not match `properties`.
    pub unfinished: Option<Verb>,
}

impl<R: Resource> Existing<R> {
    pub(crate) fn decode(old: wit::Existing) -> Result<Self> {
        Ok(Self {
            properties: Marked::decode(old.properties, "stored properties")?.data,
            state: State::decode(old.state)?,
            unfinished: old.unfinished,
        })
    }
}
