//! `imports`.

use sinter_engine::report::{Change, Detail, Outcome};
use sinter_engine::request::{Options, Selection};
use sinter_simulation::{Design, Mishap, Part, World};

use crate::{ends, id, with_rollback};

fn importing(world: &mut World, paths: &[&str], parts: impl IntoIterator<Item = Part>) -> Design {
    let imports = paths.iter().map(|path| ((*path).into(), world.make_by_hand().id.to_string())).collect();
    Design { imports, ..Design::of(parts) }
}

#[test]
fn objects_are_imported_as_previewed_with_one_read_each_and_the_entries_may_stay() {
    let mut world = World::default();
    let parts = [Part::plain("db"), Part::stack("pool", [Part { size: 1, ..Part::plain("vm") }])];
    let design = importing(&mut world, &["db", "pool/vm"], parts);
    let plan = world.approve(&design);
    let report = ends(&mut world, Outcome::Complete);
    let imported = Some(Detail::Imported);
    let expected = [
        ("db".into(), Change::Created, imported),
        ("pool".into(), Change::Created, None),
        ("pool/vm".into(), Change::Updated, imported),
    ];
    assert_eq!(Vec::from_iter(plan.steps.into_iter().map(|it| (it.path, it.change, it.detail))), expected);
    assert_eq!(world.host.changes(report.request), expected);
    assert_eq!(["read", "create"].map(|method| world.calls(method)), [0, 1]);
    assert!(design.imports.iter().all(|(path, typed)| *id(&world, path) == **typed));
    assert!(world.preview(&design).unwrap().steps.iter().all(|step| step.change == Change::Kept));
}

#[test]
fn an_import_survives_a_restart_and_a_rollback_leaves_its_object_alone() {
    let mut world = World::default();
    let design = importing(&mut world, &["db"], [Part::plain("db"), Part::plain("app").using("db")]);
    world.spoil("create", "app", Mishap::Refused);
    world.up_within(&design, &Selection::default(), with_rollback()).unwrap();
    world.restart();
    ends(&mut world, Outcome::RolledBack);
    assert_eq!((world.calls("read"), world.calls("delete")), (1, 0));
    assert_eq!(*id(&world, "db"), *design.imports[0].1);
}

#[test]
fn an_entry_that_cannot_be_kept_to_rejects_the_whole_request() {
    let mut world = World::default();
    let object = world.make_by_hand().id;
    let mut refusal = |imports: &[(&str, &str)]| {
        let imports = imports.iter().map(|(path, id)| ((*path).into(), (*id).into())).collect();
        let design = Design { imports, ..Design::of([Part::plain("main"), Part::plain("twin")]) };
        world.up_within(&design, &Selection::default(), Options::default()).unwrap_err().to_string()
    };
    assert!(
        refusal(&[("mian", &object)])
            .contains("no resource `mian` is known before the run; did you mean `main`")
    );
    assert!(refusal(&[("main", "o9")]).contains("there is no cloud::Plain with the id \"o9\""));
    assert!(refusal(&[("main", &object), ("twin", &object)]).contains("that object is already `main`"));
}

#[test]
fn an_entry_is_passed_over_if_a_move_brings_an_object_to_its_path() {
    let mut world = World::default();
    world.converge(&Design::of([Part::plain("old")]));
    let (original, moved) = (id(&world, "old"), Some(("old".into(), "db".into())));
    let design = Design { moved, ..importing(&mut world, &["db"], [Part::plain("db")]) };
    assert_eq!(world.approve(&design).steps[0].detail, None);
    ends(&mut world, Outcome::Complete);
    assert_eq!(id(&world, "db"), original);
}
