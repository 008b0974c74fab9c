//! A provider's processes: one for each reach, started and configured when a call first needs it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use prost::Message;
use sinter_model::{Secrets, Value};
use sinter_sandbox::Access;
use sinter_sandbox::native::{Reach, presentable};
use tokio::sync::{Mutex, OnceCell};
use tokio::task::spawn_blocking;

use super::approval::Approval;
use super::{FAILURE_STANDS, Loaded, Provider};
use crate::install;
use crate::life::{Setback, errors};
use crate::process::{Called, Plugin};
use crate::protocol::{
    ABILITIES, ConfigureRequest, Response, Rpc, ValidateConfigRequest, ValidateConfigResponse, Verdict,
};
use crate::schema::Schemas;
use crate::value::{self, Data};

/// A process takes new calls for so long. Providers are written for one short command: they cache what they read,
/// and do not renew the tokens that they are issued.
const SERVICE_LIFE: Duration = Duration::from_secs(10 * 60);
/// The first with write-only values, which is the newest feature that sinter has. Some providers check it.
const TERRAFORM_VERSION: &str = "1.11.0";

pub struct Process {
    pub plugin: Plugin,
    setup: OnceCell<Setup>,
}

struct Setup {
    settings: Data,
    failure: Option<(Instant, String)>,
}

#[derive(Default)]
pub enum Slot {
    #[default]
    Empty,
    Failed(Instant, String),
    Serving(Arc<Process>),
}

impl Slot {
    async fn retire(slot: &Mutex<Self>, is_meant: impl Fn(&Arc<Process>) -> bool) {
        let mut slot = slot.lock().await;
        if matches!(&*slot, Self::Serving(process) if is_meant(process)) {
            *slot = Self::Empty;
        }
    }
}

impl Process {
    pub async fn call(&self, rpc: Rpc, request: Bytes, secrets: &Secrets) -> Called {
        self.plugin.call(&rpc.path(self.plugin.protocol()), request, secrets).await
    }
}

impl Provider {
    /// The settings as they are written, with the credentials' present values. Their secrets join `secrets`.
    pub fn settings(&self, schemas: &Schemas, secrets: &mut Secrets) -> Result<Value, String> {
        let settings = value::check(&schemas.config, self.table.settings.unchecked(secrets)?);
        let settings =
            settings.map_err(|errors| self.misconfigured(&self.table.settings.explain(&errors)))?;
        secrets.extend(&settings);
        Ok(settings)
    }

    fn misconfigured(&self, fault: &str) -> String {
        format!("provider `{}` is misconfigured: {fault}", self.table.name)
    }

    fn slot(&self, reach: Reach) -> &Arc<Mutex<Slot>> {
        &self.slots[reach as usize]
    }

    /// One that can validate. That needs no grants, so it is had even without their credentials.
    pub async fn unconfigured(&self, loaded: &Loaded) -> Result<Arc<Process>, String> {
        match self.started(loaded, Reach::ReadOnly).await {
            Err(_) => self.started(loaded, Reach::Nothing).await,
            started => started,
        }
    }

    /// One that has the present settings. What it reaches to take them is added to `audit`.
    pub async fn configured(
        &self,
        loaded: &Loaded,
        reach: Reach,
        audit: &mut Vec<Access>,
    ) -> Result<Arc<Process>, String> {
        let mut secrets = Secrets::default();
        let written = self.settings(&loaded.schemas, &mut secrets)?;
        let settings = value::configuration(&loaded.schemas.config, &written).unwrap_or_default();
        loop {
            let process = self.started(loaded, reach).await?;
            let configure = async || {
                let failure =
                    self.configure(loaded, &process, &written, &settings, &secrets, audit).await.err();
                let failure = failure.map(|why| (Instant::now(), presentable(&why, &secrets)));
                Setup { settings: settings.clone(), failure }
            };
            let setup = process.setup.get_or_init(configure).await;
            match &setup.failure {
                _ if setup.settings != settings => {}
                None => return Ok(process),
                Some((when, why)) if when.elapsed() < FAILURE_STANDS => return Err(why.clone()),
                Some(_) => {}
            }
            Slot::retire(self.slot(reach), |serving| Arc::ptr_eq(serving, &process)).await;
        }
    }

    async fn configure(
        &self,
        loaded: &Loaded,
        process: &Process,
        written: &Value,
        settings: &Data,
        secrets: &Secrets,
        audit: &mut Vec<Access>,
    ) -> Result<(), String> {
        let request = ValidateConfigRequest { config: settings.encode() }.encode_to_vec();
        let is_public = secrets.is_empty() && !written.has_secret();
        let approval = is_public.then(|| Approval::of(loaded.binary.build, &request)).flatten();
        let was_approved = approval.as_ref().is_some_and(Approval::is_given);
        if !was_approved {
            let called = process.call(Rpc::ValidateConfig, request.into(), secrets).await;
            self.accept_settings::<ValidateConfigResponse>(&called, written)?;
        }
        let terraform_version = TERRAFORM_VERSION.into();
        let request = ConfigureRequest { terraform_version, config: settings.encode(), abilities: ABILITIES };
        let called = process.call(Rpc::Configure, request.encode_to_vec().into(), secrets).await;
        audit.extend(called.audit.iter().cloned());
        let configured = self.accept_settings::<Verdict>(&called, written);
        // Settings can go bad, as when a file that they name is removed, and a validation explains that best.
        if let Some(approval) = approval.filter(|_| configured.is_ok() != was_approved) {
            approval.record(configured.is_ok());
        }
        configured
    }

    fn accept_settings<T: Response>(&self, called: &Called, written: &Value) -> Result<(), String> {
        let cannot = |why: &str| format!("cannot configure provider `{}`: {why}", self.table.name);
        let answer: T = Setback::decode(called).map_err(|setback| cannot(setback.message()))?;
        match &errors(answer.diagnostics(), written)[..] {
            [] => Ok(()),
            errors => Err(cannot(&called.explain(&self.table.settings.explain(errors)))),
        }
    }

    async fn started(&self, loaded: &Loaded, reach: Reach) -> Result<Arc<Process>, String> {
        let mut slot = self.slot(reach).lock().await;
        match &*slot {
            Slot::Serving(process) if process.plugin.is_alive() => return Ok(process.clone()),
            Slot::Failed(when, why) if when.elapsed() < FAILURE_STANDS => return Err(why.clone()),
            _ => {}
        }
        let process = match self.start(loaded, reach).await {
            Ok(process) => Arc::new(process),
            Err(why) => {
                *slot = Slot::Failed(Instant::now(), why.clone());
                return Err(why);
            }
        };
        *slot = Slot::Serving(process.clone());
        let (place, own) = (Arc::downgrade(self.slot(reach)), Arc::downgrade(&process));
        tokio::spawn(async move {
            tokio::time::sleep(SERVICE_LIFE).await;
            if let Some(slot) = place.upgrade() {
                Slot::retire(&slot, |serving| Arc::downgrade(serving).ptr_eq(&own)).await;
            }
        });
        Ok(process)
    }

    async fn start(&self, loaded: &Loaded, reach: Reach) -> Result<Process, String> {
        // Another binary would have escaped its pin, and would be sent values of the wrong schema.
        let path = loaded.binary.path.clone();
        let found = spawn_blocking(move || install::of_file(&path).ok()).await;
        if found.ok().flatten() != Some(loaded.binary.build) {
            return Err(format!(
                "cannot start provider `{}`: {} has changed or gone since it was loaded; start sinter again",
                self.table.name,
                loaded.binary.path.display()
            ));
        }
        let own_name = Some(&*loaded.schemas.prefix);
        let plugin = Plugin::start(&self.config, &self.table, &loaded.binary.path, own_name, reach).await?;
        let process = Process { plugin, setup: OnceCell::new() };
        // Some providers set themselves up only in that call.
        if !loaded.schemas.capabilities.schema_call_is_optional {
            let called = process.call(Rpc::Schema, Bytes::new(), &Secrets::default()).await;
            called.answer.map_err(|fault| format!("cannot start provider `{}`: {fault}", self.table.name))?;
        }
        Ok(process)
    }
}
