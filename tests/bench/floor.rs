//! The least that any durable engine must do: for each level of a graph, one commit and the bare calls.

use std::sync::Arc;

use futures::{StreamExt, stream};
use redb::{Database, TableDefinition};
use sinter_harness::project;
use sinter_model::Value;
use sinter_model::provider::{Answer, Attempt, Call, Method, ResourceType};
use sinter_sandbox::{Config, Sandbox};

use crate::measure::{Measure, timed};

const ROWS: TableDefinition<u64, &[u8]> = TableDefinition::new("rows");
/// About the size of a resource's row.
const ROW: [u8; 160] = [1; 160];

/// Runs this program again, so that the floor is a whole process too.
pub fn measure(levels: usize, width: usize) -> Measure {
    let program = std::env::current_exe().expect("the benchmark has a path");
    Measure::of(5, || timed(&project!(), &program, &format!("--floor {levels} {width}")).0)
}

#[tokio::main]
pub async fn run(levels: u64, width: u64) {
    let database = Database::create("floor.redb").expect("a new database");
    let sandbox = Sandbox::new(Config::default());
    let commit = |rows: std::ops::Range<u64>| {
        let transaction = database.begin_write()?;
        let mut table = transaction.open_table(ROWS)?;
        for row in rows {
            table.insert(row, &ROW[..])?;
        }
        drop(table);
        Ok::<_, redb::Error>(transaction.commit()?)
    };
    let lanes = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    for level in 0..levels {
        commit(level * width..(level + 1) * width).expect("a commit");
        let lane = |lane| create_all(sandbox.clone(), (lane..width).step_by(lanes as usize));
        let tasks: Vec<_> = (0..lanes.min(width)).map(|index| tokio::spawn(lane(index))).collect();
        stream::iter(tasks).for_each(async |task| task.await.expect("the calls succeed")).await;
    }
    commit((levels - 1) * width..levels * width).expect("a commit");
}

async fn create_all(sandbox: Sandbox, indices: impl Iterator<Item = u64>) {
    for index in indices {
        let name: Arc<str> = format!("r{index}").into();
        let attempt = Attempt { key: name.clone(), uncertain: false, abandoned: false };
        let call = Call {
            resource_type: ResourceType { provider: "test".into(), name: "Value".into() },
            build: None,
            stack: "floor".into(),
            resource_name: name.clone(),
            unique_name: name.clone(),
            ignored: Vec::new(),
            method: Method::Create { attempt, properties: Value::map([("value", Value::String(name))]) },
        };
        let answer = sandbox.call(call).await.answer;
        assert!(matches!(answer, Answer::Progress(_)), "{answer:?}");
    }
}
