//! What is known of an object between calls, and how that is kept in its state.

use std::collections::BTreeMap;

use sinter_sdk::prelude::*;
use sinter_sdk::time::Deadline;
use sinter_sdk::{FailureKind, log, serde_json};

use crate::api::Api;
use crate::comparison::{Comparison, Lesson, Spellings};
use crate::document::{field, is_blank, overlay, places, pointer, put};
use crate::listing;
use crate::properties::{Attributes, Rest};

pub struct Record {
    pub id: String,
    pub response: Json,
    pub memory: Memory,
}

/// The private state.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub address: Address,
    /// Until when it is no surprise that a new object is not found.
    pub grace: Option<Deadline>,
    /// `body` was sent, and what the API made of it is yet to be learnt.
    pub is_written: bool,
    /// The answers to writes that no read has followed yet. Stored as `true` if that is all of `response`.
    unread: Json,
    /// What the API gave only in answer to a write, by JSON Pointer.
    issued: BTreeMap<String, Json>,
    spellings: Spellings,
}

/// What shows that an answer of "not found" is about the object, and not about a route that the API lacks.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    #[default]
    Unproven,
    /// The API has named this path or taken a write there, or the record is from 0.1.0, which did not keep track.
    Assumed(String),
    /// The object has answered at this path.
    Answered(String),
}

impl Memory {
    /// `api` has the properties with which the state was made.
    pub fn of(api: &Api, state: &State<Rest>) -> Result<Self> {
        let (private, response) = (state.private::<Json>()?, &state.attributes.response);
        if private.is_object() {
            let memory: Self = serde_json::from_value(private)?;
            return Ok(if memory.unread == true {
                Self { unread: response.clone(), ..memory }
            } else {
                memory
            });
        }
        // 0.1.0 kept only the grace, and as `response` the last answer, which was often a write's.
        Ok(Self {
            address: Address::Assumed(api.rest.usual_path()),
            grace: serde_json::from_value(private)?,
            spellings: comparison(api, response).learn(None, Spellings::default(), |_| false).spellings,
            unread: response.clone(),
            ..Self::default()
        })
    }

    pub fn has_answered(&self, rest: &Rest) -> bool {
        self.address == Address::Answered(rest.home())
    }
}

impl Record {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), response: Json::Null, memory: Memory::default() }
    }

    /// `api` has the properties with which the state was made.
    pub fn of(api: &Api, state: State<Rest>) -> Result<Self> {
        let memory = Memory::of(api, &state)?;
        let id = state.reference.unwrap_or_else(|| api.bare(&state.id).to_owned());
        Ok(Self { id, response: state.attributes.response, memory })
    }

    pub fn state(&self, api: &Api) -> State<Rest> {
        // The server may have changed a secret, or its spelling, and then the host would not know it again.
        let mut marks = api.marks.under("/body");
        marks.fit(&self.response);
        let attributes = Attributes { response: self.response.clone() };
        let mut memory = self.memory.clone();
        if memory.unread.is_object() && memory.unread == self.response {
            memory.unread = true.into();
        }
        let mut state = State::new(self.name(api), attributes).with_reference(&self.id).with_private(&memory);
        state.marks.graft("/response", &marks);
        secret_places(api).fold(state, |state, place| state.with_secret(&format!("/response{place}")))
    }

    pub fn name(&self, api: &Api) -> String {
        format!("{}/{}", api.rest.collection(), self.id)
    }

    pub fn has_answered(&self, api: &Api) -> bool {
        self.memory.has_answered(api.rest)
    }

    /// Drops what only echoed the body `before`. In `response`, the new body takes its place.
    pub fn forget_echoes(&mut self, api: &Api, before: &Json) {
        self.memory.issued.retain(|place, _| before.pointer(place).is_none());
        let echoes = |document: &Json| -> Vec<_> {
            let places = places(before, document).into_iter();
            places.filter(|it| it.theirs == Some(it.ours)).map(|it| it.pointer).collect()
        };
        for place in echoes(&self.response) {
            put(&mut self.response, &place, api.rest.body.pointer(&place).cloned());
        }
        let written: Vec<_> = places(before, &self.memory.unread).into_iter().map(|it| it.pointer).collect();
        written.iter().for_each(|place| put(&mut self.memory.unread, place, None));
    }

    /// Takes in the answer to a write to `path`.
    pub fn wrote(&mut self, api: &Api, path: &str, answer: &Json) {
        let home = api.rest.home();
        if path == home && !api.rest.is_read_from_list() && !self.has_answered(api) {
            // A write shows nothing of the route by which the object is read.
            let address = if api.rest.is_readable() { Address::Assumed } else { Address::Answered };
            self.memory.address = address(home);
        }
        if answer.is_object() {
            overlay(&mut self.response, answer);
            overlay(&mut self.memory.unread, answer);
        }
        self.memory.is_written = true;
    }

    /// Takes in the object as a read has found it, and keeps what only an earlier answer gave.
    pub fn saw(&mut self, api: &Api, object: &Json) {
        let Memory { address, unread, issued, .. } = &mut self.memory;
        *address = Address::Answered(api.rest.home());
        let (answer, secrets) = (api.opened(unread.take()), secret_places(api).collect::<Vec<_>>());
        let is_withheld = |place: &str| object.pointer(place).is_none_or(is_blank);
        let withheld = places(&answer, object).into_iter().filter(|it| it.theirs.is_none_or(is_blank));
        let withheld = withheld.map(|it| (it.pointer, it.ours)).filter(|(place, _)| !place.is_empty());
        // Whatever a read shows in place of a secret is its mask.
        let masked = secrets.iter().filter_map(|place| Some((place.clone(), answer.pointer(place)?)));
        let masked = masked.filter(|(place, given)| object.pointer(place) != Some(given));
        // A secret may also be shown to the first read alone.
        let hidden = secrets.iter().filter(|place| is_withheld(place));
        let hidden = hidden.filter_map(|place| Some((place.clone(), self.response.pointer(place)?)));
        let given = hidden.chain(withheld).chain(masked).filter(|(_, given)| !is_blank(given));
        issued.extend(given.map(|(place, given)| (place, given.clone())));
        issued.retain(|place, _| secrets.contains(place) || is_withheld(place));

        self.response = if object.is_null() && !issued.is_empty() { json!({}) } else { object.clone() };
        issued.iter().for_each(|(place, given)| put(&mut self.response, place, Some(given.clone())));
    }

    /// Ends an operation whose write could not be read back.
    pub fn finish_unread(self, api: &Api, before: Option<&Json>) -> Progress<Rest> {
        let answers = self.memory.unread.clone();
        self.finish(api, &answers, before)
    }

    /// Ends an operation with `object` as what the API made of `body`, which was written over `before`.
    pub fn finish(mut self, api: &Api, object: &Json, before: Option<&Json>) -> Progress<Rest> {
        let warn = |what: &str, places: &[String]| {
            if !places.is_empty() {
                log::warn(format!("{}: {what}: {}", self.name(api), places.join(", ")));
            }
        };
        // A misspelt name would leave the secret in the open.
        let names = api.rest.secret_fields.iter().flatten();
        let lacking = names.filter(|name| field(&self.response, name).is_none());
        let lacking = lacking.filter(|name| field(&api.rest.body, name).is_none());
        warn("`secret_fields` names what the API has not given", &lacking.cloned().collect::<Vec<_>>());
        if self.memory.is_written {
            let is_secret = |place: &str| api.marks.has_secret(&format!("/body{place}"));
            let comparison = comparison(api, object);
            let Lesson { spellings, untaken, unmoved, shortened } =
                comparison.learn(before, self.memory.spellings.clone(), is_secret);
            warn("the API does not show a field that was written", &comparison.misspelt());
            warn("the API shows fewer items than were written", &shortened);
            warn("the API does not show what was written, which counts as drift", &untaken);
            warn("the API shows what it did before, so it may have ignored the new value", &unmoved);
            (self.memory.spellings, self.memory.is_written) = (spellings, false);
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
        let (address, listing) = (api.address(&self.id), api.rest.listing());
        let doubt = match &self.memory.address {
            _ if self.has_answered(api) => return Ok(()),
            Address::Assumed(path) if *path == api.rest.home() => {
                match listing::find(api, &listing, &self.id) {
                    Ok(Some(_)) => format!("but {} still lists it", listing.path),
                    Ok(None) => return Ok(()),
                    Err(failure) if failure.kind() != FailureKind::Permanent => return Err(failure),
                    Err(_) => {
                        log::warn(format!(
                            "the object is taken for gone, though it was never read at {address}"
                        ));
                        return Ok(());
                    }
                }
            }
            _ => "where it has never answered, so it may live elsewhere".into(),
        };
        Err(Failure::permanent(format!(
            "the object is not found at {address}, {doubt}: say where with `object_path` and run `sinter up`, or \
             if it is gone, run `sinter resolve --forget`"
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
