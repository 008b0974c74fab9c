//! Calls a provider's methods in a unit test, with no host and no WebAssembly.
//!
//! ```
//! use sinter_sdk::{http, prelude::*, testing};
//!
//! # #[derive(Deserialize, JsonSchema)]
//! # struct Queue { name: String }
//! # impl Resource for Queue {
//! #     const NAME: &str = "Queue";
//! #     type Config = Empty;
//! #     type Attributes = Empty;
//! #     fn create(self, _: &Call<Self>) -> Outcome<Self> {
//! #         let made: Json = http::post("https://api.test/queues").json(&json!({"name": self.name})).send()?.json()?;
//! #         Ok(State::new(made["id"].as_str().unwrap(), Empty {}).done())
//! #     }
//! #     fn delete(self, _: &Call<Self>, _: State<Self>) -> Outcome<Self> { Ok(Progress::Deleted) }
//! # }
//! testing::serve(|method, url, body| {
//!     assert_eq!((method, url, body), ("POST", "https://api.test/queues", json!({"name": "jobs"})));
//!     (201, json!({"id": "q-1"}))
//! });
//! let outcome = Queue { name: "jobs".into() }.create(&testing::call(Empty {}));
//! assert_eq!(testing::done(outcome).id, "q-1");
//! ```
//!
//! Logs, the clock and randomness work as they are. Files and TCP need a host: `sinter provider test` is one.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};

use crate::bindings::sinter::provider::host::Level;
use crate::marks::to_text;
use crate::{Call, Context, Json, Marks, Outcome, Progress, Resource, State, effects};

type Server = Box<dyn FnMut(&str, &str, Json) -> (u16, Json)>;

thread_local! {
    static SERVER: RefCell<Option<Server>> = const { RefCell::new(None) };
}

/// The first call of an operation, with these settings. Set `uncertain` to make it a repeat.
pub fn call<R: Resource>(config: R::Config) -> Call<R> {
    effects::WROTE.set(false);
    let (stack, resource_name, unique_name) = ("test".into(), "sample".into(), "test-sample".into());
    let context = Context { config, stack, resource_name, unique_name, marks: Marks::default() };
    Call { key: "test-key".into(), uncertain: false, abandoned: false, context }
}

/// The state with which an operation has finished. Panics at any other outcome.
#[track_caller]
pub fn done<R: Resource>(outcome: Outcome<R>) -> State<R> {
    match outcome {
        Ok(Progress::Done(state)) => state,
        Ok(Progress::Deleted) => panic!("the object was deleted"),
        Ok(_) => panic!("the operation has not finished"),
        Err(failure) => panic!("the operation failed: {failure}"),
    }
}

/// Answers this test's HTTP requests. `server` gets the method, the URL and the body, which is null if there is
/// none and a string if it is not JSON. It gives the status and the body.
pub fn serve(server: impl FnMut(&str, &str, Json) -> (u16, Json) + 'static) {
    SERVER.set(Some(Box::new(server)));
}

pub(crate) fn answer(method: &str, url: &str, body: Option<&[u8]>) -> Option<(u16, Vec<u8>)> {
    let parse = |body| serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into());
    let body = body.map_or(Json::Null, parse);
    let (status, body) = SERVER.with_borrow_mut(|server| Some(server.as_mut()?(method, url, body)))?;
    Some((status, to_text(&body).into_bytes()))
}

pub(crate) fn log(level: Level, message: &str) {
    eprintln!("{level:?}: {message}");
}

pub(crate) fn get_random_u64() -> u64 {
    RandomState::new().hash_one(())
}

pub(crate) fn get_random_bytes(length: u64) -> Vec<u8> {
    (0..length).map(|_| get_random_u64() as u8).collect()
}
