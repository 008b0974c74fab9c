//! A resource is renamed with no `moved`, and its object's identity stays the same.

use sinter_engine::plan::Plan;
use sinter_engine::report::Outcome;
use sinter_engine::request::{Command, Limit, Options};

use crate::rig::{Rig, desired};

fn template(name: &str) -> String {
    "resources:
  NAME: {type: t::Named, properties: {value: main}}
  table: {type: t::Thing, properties: {zone: '${NAME.value}'}}"
        .replace("NAME", name)
}

#[test]
fn what_lives_in_the_old_object_is_replaced_as_previewed_even_after_a_failed_run() {
    for fails_first in [false, true] {
        let (mut rig, renamed) = (Rig::with(&template("db")), template("database"));
        if fails_first {
            let options = Options { limit: Some(Limit::default()), ..Options::default() };
            rig.submit(Command::Up { desired: desired(&renamed), replace: Vec::new(), options }.into());
            rig.end(Outcome::Failed);
        }
        assert_eq!(rig.preview(&renamed), ["database Created", "table Replaced", "db Deleted"]);
        let Plan { steps, .. } = rig.plan(&renamed).unwrap();
        assert!(steps[0].delete_first && steps[1].delete_first);
        rig.converge(&renamed);
        assert_eq!(rig.log(), ["delete table", "delete db", "create database", "create table"]);
    }
}
