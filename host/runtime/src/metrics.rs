//! The runtime's Prometheus metrics. No label holds a stack's name, so their number is bounded.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels = Vec<(&'static str, String)>;

pub(crate) struct Metrics {
    pub commits: Counter,
    pub commit_seconds: Histogram,
    pub store_failures: Counter,
    pub rows_written: Counter,
    pub bytes_written: Counter,
    pub calls: Family<Labels, Counter>,
    call_waits: Family<Labels, Counter<f64, AtomicU64>>,
    quota_refusals: Family<Labels, Counter>,
    pub call_seconds: Histogram,
    pub effects_under_way: Gauge,
    pub stacks_loaded: Gauge,
    pub stacks_running: Gauge,
    pub faults: Counter,
    pub requests_forwarded: Counter,
    pub leases_lost: Counter,
    pub stacks_declined: Counter,
    pub hosts_differing: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let seconds = || Histogram::new(exponential_buckets(0.000_25, 4.0, 10));
        Self {
            commits: Counter::default(),
            commit_seconds: seconds(),
            store_failures: Counter::default(),
            rows_written: Counter::default(),
            bytes_written: Counter::default(),
            calls: Family::default(),
            call_waits: Family::default(),
            quota_refusals: Family::default(),
            call_seconds: seconds(),
            effects_under_way: Gauge::default(),
            stacks_loaded: Gauge::default(),
            stacks_running: Gauge::default(),
            faults: Counter::default(),
            requests_forwarded: Counter::default(),
            leases_lost: Counter::default(),
            stacks_declined: Counter::default(),
            hosts_differing: Gauge::default(),
        }
    }

    pub fn count_wait(&self, tenant: &str, time: Duration) {
        self.call_waits.get_or_create(&vec![("tenant", tenant.into())]).inc_by(time.as_secs_f64());
    }

    pub fn count_refusal(&self, tenant: &str, quota: &str) {
        self.quota_refusals.get_or_create(&vec![("tenant", tenant.into()), ("quota", quota.into())]).inc();
    }

    pub fn register(&self, registry: &mut Registry) {
        for (name, help, counter) in [
            ("commits", "Durable commits", &self.commits),
            ("store_failures", "Attempts to write to the store that failed", &self.store_failures),
            ("rows_written", "Rows put or deleted, a range counting as one", &self.rows_written),
            ("bytes_written", "Bytes of keys and values put, before encryption", &self.bytes_written),
            ("faults", "Faults in sinter itself that failed a stack", &self.faults),
            (
                "requests_forwarded",
                "Requests passed to the host that holds their stack",
                &self.requests_forwarded,
            ),
            ("leases_lost", "Stacks that this host lost by being silent for too long", &self.leases_lost),
            (
                "stacks_declined",
                "Times that this host left a stack whose providers it lacks",
                &self.stacks_declined,
            ),
        ] {
            registry.register(name, help, counter.clone());
        }
        for (name, help, gauge) in [
            (
                "effects_under_way",
                "Provider calls and expansions that have not ended",
                &self.effects_under_way,
            ),
            ("stacks_loaded", "Root stacks in this host's memory", &self.stacks_loaded),
            ("stacks_running", "Root stacks that this host is carrying on", &self.stacks_running),
            ("hosts_with_other_config", "Servers of this state whose config differs", &self.hosts_differing),
        ] {
            registry.register(name, help, gauge.clone());
        }
        registry.register("commit_seconds", "Time of a commit", self.commit_seconds.clone());
        registry.register("calls", "Provider calls that have ended", self.calls.clone());
        registry.register(
            "call_wait_seconds",
            "Time that a tenant's calls waited for a turn",
            self.call_waits.clone(),
        );
        registry.register("quota_refusals", "Requests that a quota refused", self.quota_refusals.clone());
        registry.register(
            "call_seconds",
            "Time of a call, with its wait for a turn",
            self.call_seconds.clone(),
        );
    }
}
