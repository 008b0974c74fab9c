//! Has a provider serve tenants in turn, and holds each tenant to its `limits.parallel`.
//!
//! A provider's throttle serves calls in the order in which they come. Only one call of each tenant is let into
//! that queue at a time, so the order goes round the tenants.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use sinter_model::provider::{Call, Method};
use sinter_model::{Answered, Eventually};
use tokio::sync::Semaphore;

use crate::shelf::hold;

/// One tenant's. As in a throttle, previews wait only behind previews.
pub struct Turns {
    /// For work, and for previews.
    places: [Semaphore; 2],
    doors: Mutex<HashMap<Arc<str>, [Door; 2]>>,
}

type Door = Arc<tokio::sync::Mutex<()>>;

impl Turns {
    pub fn new(parallel: Option<u32>) -> Self {
        let places = parallel.map_or(usize::MAX, |count| count as usize).min(Semaphore::MAX_PERMITS);
        Self { places: [places; 2].map(Semaphore::new), doors: Mutex::default() }
    }

    /// `provider` must await the gate that it is given as soon as its throttle has let the call in.
    pub async fn call<'a>(
        &'a self,
        call: Call,
        gate: Eventually<'a, ()>,
        provider: impl FnOnce(Call, Eventually<'a, ()>) -> Eventually<'a, Answered>,
    ) -> Answered {
        let is_preview =
            matches!(call.method, Method::Plan { .. } | Method::Upgrade { .. } | Method::LookUp { .. });
        let lane = usize::from(is_preview);
        let door = hold(&self.doors).entry(call.resource_type.provider.clone()).or_default()[lane].clone();
        // In this order, a provider that is jammed takes up only one of the tenant's places for its queue.
        let in_the_door = door.lock_owned().await;
        let _place = self.places[lane].acquire().await;
        let gate = async move {
            drop(in_the_door);
            gate.await;
        };
        provider(call, Box::pin(gate)).await
    }
}
