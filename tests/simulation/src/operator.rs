//! The person at the terminal: makes requests at any moment, and afterwards sees the last one through.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use sinter_engine::Input;
use sinter_engine::event::Life;
use sinter_engine::record::Version;
use sinter_engine::report::{Outcome, Report};
use sinter_engine::request::chore::Chore;
use sinter_engine::request::{
    Command, DesiredState, Extent, Limit, Message, Options, Refusal, Resolution, Selection,
};
use sinter_model::Value;
use sinter_model::id::{RequestId, StackId};
use sinter_model::provider::Action;

use crate::cloud::{Phase, Settings};
use crate::design::{Design, Kind, Part};
use crate::edit::{self, Editor, GUARDED, NAMES};
use crate::impasse;
use crate::ledger::{Intent, id_of, versions};
use crate::swarm::{Feature, Swarm};
use crate::world::World;

pub struct Operator<'a> {
    world: &'a mut World,
    swarm: Swarm,
    design: Design,
    saved: Option<Saved>,
}

/// A plan that is to be applied later, whatever happens meanwhile.
struct Saved {
    design: Design,
    selection: Selection,
    basis: RequestId,
    limit: Limit,
    at_rest: bool,
}

impl<'a> Operator<'a> {
    pub fn new(world: &'a mut World, swarm: Swarm) -> Self {
        let design = Editor { rng: &mut world.rng, swarm: &swarm }.draw();
        Self { world, swarm, design, saved: None }
    }

    /// Makes requests while things go wrong.
    pub fn storm(&mut self) {
        self.up();
        for _ in 0..self.world.rng.u8(1..7) {
            let steps = if self.world.rng.bool() { self.world.rng.u32(..10) } else { 200 };
            self.wait(steps);
            self.act();
        }
        let steps = self.world.rng.u32(..20);
        self.wait(steps);
    }

    fn wait(&mut self, steps: u32) {
        for _ in 0..steps {
            let ticked = self.world.chance(self.world.weather.haste) && self.world.tick();
            if !ticked && !self.world.advance() {
                break;
            }
        }
    }

    /// A request may be refused here, as when the stack is busy.
    fn act(&mut self) {
        let idle = !self.world.host.tree.is_running();
        let wanted = |operator: &mut Self, feature| operator.swarm.has(feature) && operator.world.chance(30);
        if idle && self.world.chance(50) && self.resolve() {
        } else if let Some(saved) = self.saved.take_if(|_| self.world.rng.u8(..3) > 0) {
            self.apply(saved);
        } else if wanted(self, Feature::SavedPlans) {
            self.save();
        } else if idle && wanted(self, Feature::Retries) {
            let _ = self.world.ask(Command::Chore(Chore::Retry));
        } else if wanted(self, Feature::Imports) {
            self.import_by_template();
        } else if idle && wanted(self, Feature::Repair) {
            self.repair();
        } else if idle && wanted(self, Feature::Import) {
            self.import();
        } else if idle && wanted(self, Feature::Actions) {
            let name = if self.world.chance(70) { "suspend" } else { "resume" };
            let action = Action { name: name.into(), arguments: Value::Null };
            let _ = self.world.ask(Command::Act { action, path: None, options: Options::default() });
        } else if wanted(self, Feature::Upgrades) {
            // The host refuses a plan that another build has made.
            self.saved = None;
            self.world.upgrade();
        } else if !idle && wanted(self, Feature::Drain) {
            self.world.note(|| "the host drains".into());
            self.world.count("drain");
            self.world.input(Input::Drain);
        } else {
            match self.world.rng.u8(..20) {
                0..3 => drop(self.world.ask(Command::Cancel { rollback: true })),
                3 | 4 if !idle => drop(self.world.ask(Command::Cancel { rollback: false })),
                5 if !idle => self.world.input(Input::Fault("a worker panicked".into())),
                6 | 7 => {
                    let options = self.options();
                    let _ = self.world.delete(options);
                }
                8 => self.up(),
                _ => {
                    Editor { rng: &mut self.world.rng, swarm: &self.swarm }.edit(&mut self.design);
                    self.up();
                }
            }
        }
    }

    /// Each recorded path, with this chance.
    fn some_paths(&mut self, percent: u8) -> Vec<Arc<str>> {
        let World { host, rng, .. } = &mut *self.world;
        let inventory = host.tree.inventory();
        inventory
            .resources()
            .filter(|_| rng.u8(..100) < percent)
            .map(|resource| inventory.path(resource.id))
            .collect()
    }

    fn options(&mut self) -> Options {
        let approves = self.swarm.has(Feature::Approvals) && self.world.chance(50);
        Options {
            rollback: self.world.chance(35),
            parallel: self.world.chance(25).then(|| self.world.rng.u32(1..3)),
            timeout: (self.swarm.has(Feature::Timeouts) && self.world.chance(30))
                .then_some(Duration::from_secs(90)),
            limit: approves
                .then(|| Limit { destroys: self.some_paths(60).into_iter().collect(), deletes_first: None }),
            no_destroy: self.swarm.has(Feature::NoDestroy) && self.world.chance(40),
        }
    }

    /// A few paths of the design or the records.
    fn selection(&mut self) -> Selection {
        let mut selection = Selection::default();
        if self.swarm.has(Feature::Selections) && self.world.chance(70) {
            let mut paths = self.some_paths(30);
            paths.extend(self.design.paths().into_iter().map(|(path, _)| path.into()));
            for _ in 0..self.world.rng.u8(1..3) {
                let named = if self.world.chance(65) { &mut selection.only } else { &mut selection.exclude };
                named.extend(self.world.rng.choice(&paths).cloned());
            }
        }
        selection
    }

    fn save(&mut self) {
        Editor { rng: &mut self.world.rng, swarm: &self.swarm }.edit(&mut self.design);
        let (design, selection, at_rest) =
            (self.design.clone(), self.selection(), !self.world.host.tree.is_running());
        let plan = self.world.preview_within(&design, &selection).ok();
        self.saved =
            plan.map(|plan| Saved { design, selection, basis: plan.basis, limit: plan.limit, at_rest });
    }

    fn apply(&mut self, Saved { design, selection, basis, limit, at_rest }: Saved) {
        let options = Options { limit: Some(limit), ..self.options() };
        let is_outdated = self.world.host.tree.head().latest != basis;
        let command = design.up(&selection, options.clone());
        let intent = Intent {
            goal: Some(Rc::new(design)),
            options,
            basis: Some(basis),
            saved_at_rest: at_rest,
            ..Intent::default()
        };
        match self.world.submit(command, &intent) {
            Ok(_) => {
                assert!(!is_outdated, "a saved plan ran on a stack that had changed");
                self.world.count("saved plan applied");
            }
            Err(Refusal::Outdated { .. }) => {
                assert!(is_outdated, "a saved plan was refused, and the stack had not changed");
                self.world.count("saved plan outdated");
            }
            Err(_) => {}
        }
    }

    fn up(&mut self) {
        let options = self.options();
        let mut intent = Intent {
            goal: Some(Rc::new(self.design.clone())),
            options: options.clone(),
            ..Intent::default()
        };
        let has_loop = self.design.parts.iter().any(|part| part.key().is_some());
        if self.swarm.has(Feature::Programs) && !has_loop && self.world.chance(60) {
            intent.open = true;
            let run = self
                .world
                .submit(Command::Open { options }, &intent)
                .expect("a run is always accepted")
                .request;
            return self.run_program(run);
        }
        let replace = if self.swarm.has(Feature::Replace) { self.some_paths(15) } else { Vec::new() };
        let objects = replace.iter().filter_map(|path| self.world.object(path));
        let replaceable = objects.filter(|object| object.kind != Kind::Upsert && !object.outlives);
        intent.condemned = replaceable.map(|object| object.id.clone()).collect();
        let desired = DesiredState { selection: self.selection(), ..self.design.desired() };
        if self.world.submit(Command::Up { desired, replace, options }, &intent).is_ok()
            && !self.world.ledger.selection.is_whole()
        {
            self.world.count("limited run");
        }
    }

    /// The program may fail or fall silent at any point.
    fn run_program(&mut self, run: RequestId) {
        let register = |part: &Part| Message::Register {
            name: part.name.as_str().into(),
            json: self.design.registration(part).into(),
        };
        let messages: Vec<_> =
            self.design.parts.iter().map(register).chain([Message::Finish { error: None }]).collect();
        for message in messages {
            let message = match self.world.rng.u8(..30) {
                0 => return,
                1 => Message::Finish { error: Some("an exception".into()) },
                _ => message,
            };
            match self.world.ask(Command::Program { run, message }) {
                Ok(_) => {}
                Err(Refusal::RunOver(_)) => return,
                Err(refusal) => panic!("a valid message was refused: {refusal}"),
            }
            for _ in 0..self.world.rng.u8(..3) {
                self.world.step();
            }
        }
    }

    /// Looks in the cloud for what an undecided create made, and says so. False if none needs a person.
    fn resolve(&mut self) -> bool {
        let World { host, cloud, rng, .. } = &mut *self.world;
        let is_open =
            |version: &Version| version.is_undecided() && &*version.resource_type.name != Kind::Upsert.name();
        let Some((resource, version)) = versions(&host.tree).find(|(_, version)| is_open(version)) else {
            return false;
        };
        let path = host.tree.inventory().path(resource.id);
        let made = cloud.made_as(&version.unique_name).map(|object| object.id.clone());
        let resolution = match made.and_then(|id| cloud.objects.get_mut(&id)) {
            Some(object) => {
                object.phase = Phase::Ready;
                Resolution::Adopt(object.state(version.state_version as u8))
            }
            None if rng.bool() => Resolution::Retry,
            None => Resolution::Forget,
        };
        self.world.ask(Command::Resolve { path, resolution }).expect("an undecided resource can be resolved");
        true
    }

    /// Changes or removes one object by hand, and asks for a repair.
    fn repair(&mut self) {
        let World { host, cloud, rng, ledger, .. } = &mut *self.world;
        let is_plain = |version: &&Version| {
            let object = id_of(version).and_then(|id| cloud.object(id));
            version.unfinished.is_none()
                && ledger.selection.extent(&host.tree.inventory().path(version.id.resource)) == Extent::Whole
                && object.is_some_and(|object| {
                    object.kind != Kind::Upsert && !object.kind.is_conduit() && !object.outlives
                })
        };
        let candidates: Vec<_> = versions(&host.tree).map(|(_, version)| version).filter(is_plain).collect();
        let Some(version) = rng.choice(candidates).filter(|_| host.tree.latest_desired().is_some()) else {
            return;
        };
        let Some(id) = id_of(version) else { return };
        if rng.bool() {
            cloud.objects.remove(id);
        }
        let seen = cloud.objects.get_mut(id).map(|object| {
            object.settings.size = 7;
            object.existing(&version.properties, version.state_version as u8)
        });
        let command = Command::Repair { observed: vec![(version.id, seen)], options: Options::default() };
        self.world.ask(command).expect("an idle stack can be repaired");
    }

    /// Imports an object that was made by hand, into the root or a child, and adds it to the design.
    fn import(&mut self) {
        if let Some(path) = self.add_plain() {
            self.world.import(&path);
        }
    }

    /// The same by an entry of `imports`, which the next design no longer has.
    fn import_by_template(&mut self) {
        let Some(path) = self.add_plain() else { return };
        let imports = vec![(path, self.world.make_by_hand().id.to_string())];
        let (design, selection, options) =
            (Design { imports, ..self.design.clone() }, self.selection(), self.options());
        let _ = self.world.up_within(&design, &selection, options);
    }

    /// Gives the new part's path.
    fn add_plain(&mut self) -> Option<String> {
        let World { host, rng, .. } = &mut *self.world;
        let name = NAMES[rng.usize(..NAMES.len())];
        let moved = self.design.moved.clone();
        let nest = self.design.parts.iter().position(|part| part.kind.nests()).filter(|_| rng.bool());
        let (path, parts) = match nest.map(|at| &mut self.design.parts[at]) {
            Some(nest) => (format!("{}/{name}", nest.name), &mut nest.members),
            None => (name.into(), &mut self.design.parts),
        };
        // An entry of `imports` is passed over if `moved` brings an object to its path.
        let source = moved.and_then(|(from, to)| Some(from + path.strip_prefix(&to)?));
        let is_taken = |path: &String| host.tree.inventory().find(StackId::ROOT, path).is_some();
        if parts.iter().any(|part| part.name == name) || is_taken(&path) || source.iter().any(is_taken) {
            return None;
        }
        parts.push(Part { size: rng.u32(..2), ..Part::plain(name) });
        edit::tidy(&mut self.design);
        Some(path)
    }

    /// With no more faults, one `up` must reach the design, another must change nothing, and one delete
    /// must leave nothing. The ledger checks what each leaves.
    pub fn see_through(&mut self) {
        self.world.weather.clear();
        self.world.note(|| "the faults stop".into());
        // Every request may have been rejected.
        if self.world.host.tree.head().latest != RequestId(0) {
            self.world.settle();
        }
        while self.resolve() {
            self.world.settle();
        }
        edit::keep_within_grants(&mut self.design.parts);
        if !self.world.ledger.converged {
            let was_blocked = impasse::blocks_move(&self.design, self.world);
            let mut report = self.world.reach(&self.design);
            if report.faults.iter().any(|fault| fault.reason.contains("cannot move"))
                && (was_blocked || impasse::blocks_move(&self.design, self.world))
            {
                self.world.count("blocked move");
                self.design.moved = None;
                report = self.world.reach(&self.design);
            }
            if report.outcome != Some(Outcome::Complete) {
                assert!(
                    impasse::explains(&report.faults, &self.design, self.world),
                    "with no faults, the design was not reached: {}",
                    report.reason.unwrap_or_default()
                );
                self.world.count("impossible design");
            } else if self.world.chance(20) {
                let before = self.world.ledger.changes;
                self.world.up(&self.design);
                expect_complete(&self.world.settle());
                assert_eq!(self.world.ledger.changes, before, "the same design again changed something");
            }
        }
        self.lift_protection();
        if self.world.host.tree.head().life != Life::Dead {
            self.world.delete(Options::default()).expect("nothing is protected");
            expect_complete(&self.world.settle());
        }
        assert_eq!(self.world.host.tree.head().life, Life::Dead, "a deleted stack lives on");
        assert!(self.world.cloud.managed().next().is_none(), "a deleted stack left an object");
    }

    fn lift_protection(&mut self) {
        let guarded = self
            .world
            .host
            .tree
            .inventory()
            .find(StackId::ROOT, GUARDED)
            .and_then(|row| row.current_version());
        if let Some(version) = guarded.filter(|version| version.policy.protect) {
            let Settings { size, zone, shape, .. } = Settings::read(&version.properties);
            let design = Design::of([Part { size, zone, shape, ..Part::plain(GUARDED) }]);
            expect_complete(&self.world.reach(&design));
        }
    }
}

fn expect_complete(report: &Report) {
    let reason = report.reason.as_deref().unwrap_or_default();
    assert!(report.outcome == Some(Outcome::Complete), "with no faults, {:?} failed: {reason}", report.kind);
}
