//! What is known of an object between calls, and how that is kept in its state.

use std::collections::BTreeMap;

use sinter_sdk::prelude::*;
use sinter_sdk::time::Deadline;
use sinter_sdk::{log, serde_json};

use crate::api::Api;
use crate::comparison::{Comparison, Spellings};
use crate::document::{is_blank, overlay, places, pointer, put};
use crate::listing;
use crate::properties::{Attributes, Rest};

pub struct Record {
    pub id: String,
    pub response: Json,
    pub memory: Memory,
}

/// The private state.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub address: Address,
    /// Until when it is no surprise that a new object is not found.
    pub grace: Option<Deadline>,
    /// `body` was sent, and what the API made of it is yet to be learnt.
    pub is_written: bool,
    /// The answers to writes that no read has followed yet.
    unread: Json,
    /// What the API gave only in answer to a write, by JSON Pointer.
    issued: BTreeMap<String, Json>,
    spellings: Spellings,
}

/// What shows that an answer of "not found" is about the object, and not about a route that the API lacks.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    #[default]
    Unproven,
    /// The API has named this path, or the record is from 0.1.0, which did not keep track.
    Assumed(String),
    /// The object has answered at this path.
    Answered(String),
}

impl Record {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), response: Json::Null, memory: Memory::default() }
    }

    /// `api` has the properties with which the state was made.
    pub fn of(api: &Api, state: State<Rest>) -> Result<Self> {
        let (private, id) = (state.private::<Json>()?, api.bare(&state.id).to_owned());
        let response = state.attributes.response;
        let memory = match private {
            Json::Object(_) => serde_json::from_value(private)?,
            // 0.1.0 kept only the grace, and as `response` the last answer, which was often a write's.
            _ => Memory {
                address: Address::Assumed(api.rest.usual_path()),
                grace: serde_json::from_value(private)?,
                spellings: comparison(api, &response).learn(None, Spellings::default(), |_| false).0,
                unread: response.clone(),
                ..Memory::default()
            },
        };
        Ok(Self { id, response, memory })
    }

    pub fn state(&self, api: &Api) -> State<Rest> {
        // The server may have changed a secret, or its spelling, and then the host would not know it again.
        let mut marks = api.context.marks.under("/body");
        marks.fit(&self.response);
        let attributes = Attributes { response: self.response.clone() };
        let mut state =
            State::new(self.name(api), attributes).with_reference(&self.id).with_private(&self.memory);
        state.marks.graft("/response", &marks);
        secret_places(api).fold(state, |state, place| state.with_secret(&format!("/response{place}")))
    }

    pub fn name(&self, api: &Api) -> String {
        format!("{}/{}", api.rest.collection(), self.id)
    }

    /// Drops what only echoed a body that is about to be written over.
    pub fn forget_echoes(&mut self, body: &Json) {
        self.memory.issued.retain(|place, _| body.pointer(place).is_none());
        let echoes: Vec<_> = places(body, &self.memory.unread).into_iter().map(|it| it.pointer).collect();
        echoes.iter().for_each(|place| put(&mut self.memory.unread, place, None));
    }

    /// Takes in the answer to a write to `path`.
    pub fn wrote(&mut self, api: &Api, path: &str, answer: &Json) {
        if path == api.home() && !api.rest.is_read_from_list() {
            self.memory.address = Address::Answered(api.home());
        }
        if answer.is_object() {
            overlay(&mut self.response, answer);
            overlay(&mut self.memory.unread, answer);
        }
        self.memory.is_written = true;
    }

    /// Takes in the object as a read has found it, and keeps what only a write's answer gave.
    pub fn saw(&mut self, api: &Api, object: &Json) {
        let Memory { address, unread, issued, .. } = &mut self.memory;
        *address = Address::Answered(api.home());
        let (answer, secrets) = (api.opened(unread.take()), secret_places(api).collect::<Vec<_>>());
        let withheld = places(&answer, object).into_iter().filter(|it| it.theirs.is_none_or(is_blank));
        let withheld = withheld.map(|it| (it.pointer, it.ours)).filter(|(place, _)| !place.is_empty());
        // Whatever a read shows in place of a secret is its mask.
        let masked = secrets.iter().filter_map(|place| Some((place.clone(), answer.pointer(place)?)));
        let masked = masked.filter(|(place, given)| object.pointer(place) != Some(given));
        let given = withheld.chain(masked).filter(|(_, given)| !is_blank(given));
        issued.extend(given.map(|(place, given)| (place, given.clone())));

        self.response = if object.is_null() && !issued.is_empty() { json!({}) } else { object.clone() };
        for (place, given) in issued {
            if secrets.contains(place) || object.pointer(place).is_none_or(is_blank) {
                put(&mut self.response, place, Some(given.clone()));
            }
        }
    }

    /// Ends an operation with `object` as what the API made of `body`, which was written over `before`.
    pub fn finish(mut self, api: &Api, object: &Json, before: Option<&Json>) -> Progress<Rest> {
        if std::mem::take(&mut self.memory.is_written) {
            let is_secret = |place: &str| api.context.marks.has_secret(&format!("/body{place}"));
            let known = std::mem::take(&mut self.memory.spellings);
            let (spellings, untaken) = comparison(api, object).learn(before, known, is_secret);
            self.memory.spellings = spellings;
            if !untaken.is_empty() {
                let (name, places) = (self.name(api), untaken.join(", "));
                log::warn(format!(
                    "{name} does not show what was written at {places}, which counts as drift"
                ));
            }
        }
        self.state(api).done()
    }

    /// `body` with what has drifted in `object`, or `None` if nothing could be compared.
    pub fn drifted(&self, api: &Api, object: &Json) -> Option<Json> {
        let Memory { unread, issued, spellings, .. } = &self.memory;
        let was_shown = |place: &str| {
            unread.is_null()
                && !issued.contains_key(place)
                && self.response.pointer(place).is_some_and(|value| !is_blank(value))
        };
        comparison(api, object).drifted(spellings, was_shown)
    }

    /// Fails unless "not found" at the object's address can be believed.
    pub fn confirm_gone(&self, api: &Api) -> Result<()> {
        let (home, listing) = (api.home(), api.rest.listing());
        let doubt = match &self.memory.address {
            Address::Answered(path) if *path == home => return Ok(()),
            Address::Assumed(path) if *path == home => match listing::find(api, &listing, &self.id) {
                Ok(Some(_)) => format!("but {} still lists it", listing.path),
                _ => return Ok(()),
            },
            _ => "where it has never answered, so it may live elsewhere".into(),
        };
        Err(Failure::permanent(format!(
            "the object is not found at {}, {doubt}: say where with `object_path` and run `sinter up`, or if it \
             is gone, run `sinter resolve --forget`",
            home.replace("{id}", &self.id)
        )))
    }
}

fn comparison<'a>(api: &Api<'a>, object: &'a Json) -> Comparison<'a> {
    Comparison { body: &api.rest.body, object, ordered: api.rest.ordered.as_deref().unwrap_or_default() }
}

/// A name with a dot may be a key of its own, so it stands for two places.
pub fn secret_places<'a>(api: &Api<'a>) -> impl Iterator<Item = String> + 'a {
    let names = api.rest.secret_fields.iter().flatten();
    names.flat_map(|name| [pointer(name), sinter_sdk::pointer_to("", name)])
}
