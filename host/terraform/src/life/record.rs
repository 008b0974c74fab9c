//! What the engine keeps of an object, and how that becomes one again.

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use sinter_model::Value;
use sinter_model::provider::{Existing, Opaque, State, Verb};

use super::{Errand, Setback};
use crate::protocol::ABILITIES;
use crate::protocol::{Encoded, RawState, ReadRequest, ReadResponse, Rpc, UpgradeRequest, UpgradeResponse};
use crate::schema::Type;
use crate::value::{self, Data};

/// An object as its provider has given it. Null stands for none.
#[derive(Clone, Default, PartialEq)]
pub struct Object {
    pub data: Data,
    pub private: Bytes,
    pub identity: Bytes,
}

impl Object {
    pub fn decode(
        of: &Type,
        state: Option<Encoded>,
        private: Bytes,
        identity: Bytes,
    ) -> Result<Self, Setback> {
        match Data::decode(state.as_ref(), of).map_err(Setback::malformed)? {
            data @ (Data::Null | Data::Map(_)) => Ok(Self { data, private, identity }),
            _ => Err(Setback::malformed("a state is not an object")),
        }
    }
}

/// A [`State`]'s private bytes. They are stored, so a tag never changes its meaning.
#[derive(Clone, PartialEq, Message)]
pub struct Record {
    /// The binary that wrote it. There is none in what comes from Terraform.
    #[prost(bytes = "vec", tag = "1")]
    pub build: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub version: u64,
    /// As in a state file of Terraform's.
    #[prost(bytes = "bytes", tag = "3")]
    pub json: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub private: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub identity: Bytes,
}

/// An instance in a state file of Terraform's, only fit to be read. That gives the object's real state, and the
/// properties with which a template would keep it as it is.
pub fn foreign_state(schema_version: u64, attributes_json: Vec<u8>, private: Vec<u8>) -> State {
    let (json, private) = (attributes_json.into(), private.into());
    let record = Record { version: schema_version, json, private, ..Record::default() };
    let private = Opaque(record.encode_to_vec().into());
    State { id: Arc::default(), reference: None, secret_id: false, attributes: Value::empty_map(), private }
}

impl Record {
    pub fn of(state: &State) -> Result<Self, Setback> {
        Self::decode(&*state.private.0).map_err(|_| damaged())
    }
}

fn damaged() -> Setback {
    Setback::refused("its stored state is not one that a provider of Terraform's has given")
}

impl Errand<'_> {
    pub(super) fn is_own(&self, record: &Record) -> bool {
        record.build == self.loaded.info.build.0
    }

    /// The object as it was stored, in the form of this build.
    pub(super) async fn stored(&mut self, record: Record) -> Result<Object, Setback> {
        if self.is_own(&record) {
            let data = Data::from_json(&record.json, &self.schema.of).map_err(|_| damaged())?;
            return Ok(Object { data, private: record.private, identity: record.identity });
        }
        let (stored, known) = (record.version, self.schema.version);
        let Some(version) = i64::try_from(stored).ok().filter(|version| *version <= known.into()) else {
            return Err(Setback::refused(format!(
                "its state has version {stored}, and this build of the provider knows only {known}: use a newer build"
            )));
        };
        let state = Some(RawState { json: record.json });
        let request = UpgradeRequest { type_name: self.schema.name.clone(), version, state };
        let upgraded: UpgradeResponse = self.ask(Rpc::Upgrade, &request).await?;
        // The identity has versions of its own, and the next read gives it again.
        let object = self.object(upgraded.state, record.private, Bytes::new())?;
        if object.data == Data::Null {
            Err(Setback::malformed("it has upgraded a state to nothing"))
        } else {
            Ok(object)
        }
    }

    /// Whether the stored state will not do for a plan. It may be from before an operation that did not finish, or
    /// lack what a newer build fills in only when it reads.
    pub(super) fn is_stale(&self, old: &Existing) -> Result<bool, Setback> {
        Ok(matches!(old.unfinished, Some(Verb::Update | Verb::Delete))
            || !self.is_own(&Record::of(&old.state)?))
    }

    /// The object as it is now.
    pub(super) async fn refresh(&mut self, object: &Object) -> Result<Object, Setback> {
        let request = ReadRequest {
            type_name: self.schema.name.clone(),
            state: object.data.encode(),
            private: object.private.clone(),
            meta: self.meta(),
            abilities: ABILITIES,
            identity: object.identity.clone(),
        };
        let called = self.send(Rpc::Read, &request).await?;
        let read: ReadResponse = self.accept(&called)?;
        let found = self.object(read.state, read.private, read.identity)?;
        if found.data == Data::Null && called.was_hindered() {
            return Err(Setback::refused(
                called.explain("the provider takes it to be gone, but may not have looked"),
            ));
        }
        Ok(found)
    }

    pub(super) fn object(
        &self,
        state: Option<Encoded>,
        private: Bytes,
        identity: Bytes,
    ) -> Result<Object, Setback> {
        Object::decode(&self.schema.of, state, private, identity)
    }

    /// `otherwise` is its id if it has no attribute that could be one.
    pub(super) fn state(&mut self, object: &Object, otherwise: &Arc<str>) -> State {
        self.state_by(&self.loaded.info.build.0, self.schema.version.into(), object, otherwise)
    }

    pub(super) fn state_by(
        &mut self,
        build: &[u8],
        version: u64,
        object: &Object,
        otherwise: &Arc<str>,
    ) -> State {
        let json = Bytes::from(object.data.to_json().to_string());
        let is_unfit = object.data.has_unknown() || build != self.loaded.info.build.0;
        let known = is_unfit.then(|| Data::from_json(&json, &self.schema.of).ok()).flatten();
        let data = known.as_ref().unwrap_or(&object.data);
        let attributes = self.attributes(data);
        let id = ["id", "arn", "name"].into_iter().find_map(|name| match data.get(name) {
            Data::String(text) if !text.is_empty() => Some(text.clone()),
            Data::Number(decimal) => Some(decimal.number().as_str().into()),
            _ => None,
        });
        let id = id.unwrap_or_else(|| otherwise.clone());
        let (private, identity) = (object.private.clone(), object.identity.clone());
        let private =
            Opaque(Record { build: build.into(), version, json, private, identity }.encode_to_vec().into());
        State { secret_id: self.secrets.contains(&id), id, reference: None, attributes, private }
    }

    /// Whatever contains a secret is secret too, whether or not the schema says so.
    pub(super) fn attributes(&mut self, data: &Data) -> Value {
        let attributes = value::attributes(&self.schema.of, data);
        self.secrets.extend(&attributes);
        self.mark(attributes)
    }

    /// The names of an object's fields are the schema's, and no secret.
    pub(super) fn mark(&self, object: Value) -> Value {
        let Value::Map(fields) = &object else { return object };
        Value::map(fields.iter().map(|(name, field)| (name.clone(), self.secrets.mark(field.clone()))))
    }
}
