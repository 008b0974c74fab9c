//! A program that hosts sinter itself, with a provider in plain Rust and no HTTP.
//!
//! ```sh
//! cargo run -p sinter-runtime --example embed
//! ```
//!
//! For WebAssembly providers, pass a `sinter_sandbox::Sandbox` in place of `Board`.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sinter_model::catalog::{Catalog, ChildGrant, PropertyError, ProviderInfo, TypeError, TypeInfo};
use sinter_model::provider::{Answer, Build, Call, Method, Opaque, Progress, ResourceType, State};
use sinter_model::{Answered, Eventually, Providers, Value};
use sinter_runtime::api::{DeleteQuery, Outcome, Report, Up};
use sinter_runtime::service::{Conditions, Secrecy, Service, StackName};
use sinter_runtime::{CarryOn, Runtime};
use sinter_store::Store;

const TEMPLATE: &str = r#"
resources:
  greeting: {type: board::Note, properties: {text: hello}}
  reply: {type: board::Note, properties: {text: "${greeting.text} to you"}}
outputs:
  reply: {value: "${reply.text}"}
"#;

/// The infrastructure: notes by id. It is its own provider, with the one type `board::Note`.
#[derive(Clone, Default)]
struct Board(Arc<Mutex<BTreeMap<Arc<str>, Value>>>);

impl Board {
    fn notes(&self) -> MutexGuard<'_, BTreeMap<Arc<str>, Value>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, call: Call) -> Answer {
        // The id is the name that the host chose, so a create can be repeated.
        let id = call.unique_name;
        let state = match call.method {
            Method::Create { properties, .. } | Method::Update { properties, .. } => {
                self.notes().insert(id.clone(), properties.clone());
                let private = Opaque::default();
                Some(State { id, reference: None, secret_id: false, attributes: properties, private })
            }
            Method::Delete { .. } => {
                self.notes().remove(&id);
                None
            }
            other => return Answer::NotRun(format!("a note has no `{}`", other.name())),
        };
        Answer::Progress(Progress::Done(state))
    }
}

impl Catalog for Board {
    fn describe(&self, wanted: &ResourceType) -> Result<Arc<TypeInfo>, TypeError> {
        if (&*wanted.provider, &*wanted.name) != ("board", "Note") {
            return Err(TypeError::NoSuchType(format!(
                "unknown type `{wanted}`: there is only `board::Note`"
            )));
        }
        let (build, child_stacks) = (Build([0; 32]), ChildGrant::Denied);
        let provider = ProviderInfo { manifest_name: "board".into(), build, parallel: 8, child_stacks };
        Ok(Arc::new(TypeInfo { repeatable_create: true, ..TypeInfo::plain(provider.into()) }))
    }

    fn check(&self, _: &ResourceType, properties: Value, _: bool) -> Result<Value, Vec<PropertyError>> {
        Ok(properties)
    }
}

impl Providers for Board {
    fn call<'a>(&'a self, call: Call, gate: Eventually<'a, ()>) -> Eventually<'a, Answered> {
        Box::pin(async move {
            gate.await;
            self.answer(call).into()
        })
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    run(&Board::default()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stack_is_made_and_deleted_and_other_notes_stay() {
    let board = Board::default();
    board.notes().insert("other".into(), Value::Null);
    run(&board).await.unwrap();
    assert_eq!(board.notes().len(), 1);
}

async fn run(board: &Board) -> Result<(), Box<dyn Error>> {
    let service = Service::new(Runtime::start(Store::in_memory()?, board.clone(), CarryOn::All));
    let stack: StackName = "notes".parse()?;
    let up = Up { template: Some(TEMPLATE.into()), ..Up::default() };

    for resource in service.preview(&stack, up.clone(), Secrecy::Masked).await?.resources {
        println!("preview: {:?} {}", resource.change, resource.name);
    }

    let report = complete(&service, &stack, service.up(&stack, up, Conditions::default()).await?).await?;
    println!("converged: {} notes, and the reply is {}", board.notes().len(), report.outputs["reply"]);

    let accepted = service.delete(&stack, DeleteQuery::default(), Conditions::default()).await?;
    complete(&service, &stack, accepted).await?;
    println!("deleted: {} notes", board.notes().len());

    service.runtime().drain().await;
    Ok(())
}

/// Waits for the end of a request that was accepted.
async fn complete(service: &Service, stack: &StackName, accepted: Report) -> Result<Report, Box<dyn Error>> {
    let traversal = accepted.traversal.ok_or("there was nothing to do")?;
    let report = service.traversal(stack, &traversal, Some("1m"), Secrecy::Masked).await?;
    match report.outcome {
        Some(Outcome::Complete) => Ok(report),
        outcome => Err(format!("{outcome:?}: {}", report.reason.unwrap_or_default()).into()),
    }
}
