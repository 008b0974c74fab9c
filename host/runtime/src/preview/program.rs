//! A preview of a program, which registers its resources one at a time.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use sinter_engine::Tree;
use sinter_model::Providers;
use sinter_model::{Diagnostic, Diagnostics, Value};
use sinter_template::{Blueprint, Instance, Resolved, Scope};
use tokio::sync::Mutex;

use super::frame::Frame;
use super::level::Level;
use super::walk::Walk;
use super::{Preview, aside};

pub struct Program(Arc<Mutex<Session>>);

struct Session {
    walk: Walk,
    blueprint: Blueprint,
    level: RefCell<Level>,
    /// What each name was registered as, and what came of it.
    registrations: HashMap<String, (String, Result<Resolved, Diagnostics>)>,
}

impl Program {
    pub fn new(providers: Arc<dyn Providers>, tree: Tree) -> Self {
        let (walk, (level, registrations)) = (Walk::new(providers, tree, Vec::new()), Default::default());
        Self(Arc::new(Mutex::new(Session { walk, blueprint: Blueprint::open(), level, registrations })))
    }

    /// `json` is a template's resource. To register the same again gives the same answer.
    pub async fn register(&mut self, name: &str, json: &str) -> Result<Resolved, Diagnostics> {
        let (mut session, name, json) = (self.0.clone().lock_owned().await, name.to_owned(), json.to_owned());
        // A task of its own, since a registration that is cut short would leave the session half done.
        let registering = tokio::spawn(aside(async move || session.register(name, json).await));
        registering.await.map_err(|_| Diagnostic::new("the host is stopping"))?
    }

    /// `json` is a template's `outputs` section.
    pub fn set_outputs(&mut self, json: &str) -> Result<(), Diagnostics> {
        let mut session =
            self.0.try_lock().map_err(|_| Diagnostic::new("a registration is still under way"))?;
        session.blueprint.set_outputs(json)
    }

    /// A program that is not `complete` deletes nothing.
    pub async fn finish(self, complete: bool) -> Result<Preview, Diagnostics> {
        let session = self.0.lock_owned().await;
        aside(async move || session.finish(complete)).await
    }
}

impl Session {
    async fn register(&mut self, name: String, json: String) -> Result<Resolved, Diagnostics> {
        match self.registrations.get(&name) {
            Some((earlier, outcome)) if *earlier == json => return outcome.clone(),
            _ => self.blueprint.register(&name, &json)?,
        }
        let (index, _) = self.level.get_mut().resources.insert_full(name.as_str().into(), None);
        let frame = self.frame();
        if let Some(site) = frame.site(&self.blueprint, index, 1) {
            let found = self.walk.resource(site, &self.level).await;
            self.level.borrow_mut().resources[index] = found;
        }
        let mut resolved = self.level.borrow().resource(&[&name]).unwrap_or(Resolved::UNKNOWN);
        if self.level.borrow().is_partial(&[&name]) {
            resolved.attributes = Value::Unknown;
        }
        let outcome = self.walk.conclude(resolved);
        self.registrations.insert(name, (json, outcome.clone()));
        outcome
    }

    fn finish(&self, complete: bool) -> Result<Preview, Diagnostics> {
        let (frame, mut level) = (self.frame(), self.level.take());
        self.walk.finish(&frame, &self.blueprint, &mut level);
        if complete {
            let refused = self.registrations.values().filter_map(|(_, outcome)| outcome.clone().err());
            refused.flatten().for_each(|fault| self.walk.refuse(fault));
            level.deleted = self.walk.removals(&frame, &self.blueprint);
            self.walk.check_providers();
        }
        self.walk.conclude(level.into_preview())
    }

    fn frame(&self) -> Frame<'_> {
        let name = self.walk.tree.borrow().head().name.clone();
        Frame::root(self.blueprint.library(), Instance::root(&name, Value::Unknown, Value::empty_map()))
    }
}
