//! The writers' schemas that a source has met. Its partitions share them, and a thread fetches those that are new.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weir_formats::{AvroDecoder, AvroPlan, AvroSchema, Fault};
use weir_record::{Report, Result, Schema};

use super::client::Client;
use super::registry::Registry;
use crate::threads::{guarded, lock, spawn};

/// An id that the registry did not know is asked for again after this long, since it may be imported later.
const DOUBT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// How a source reads Avro.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct AvroReading {
    pub registry: Registry,
    pub subject: Option<String>,
    pub fields: Schema,
    /// The version that `fields` came from, unless they were declared.
    pub reader: Option<AvroSchema>,
}

/// Its thread ends when it is dropped, or has nothing to fetch.
pub(super) struct Schemas {
    reading: AvroReading,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    plans: HashMap<u32, Arc<AvroPlan>>,
    /// The ids that have no plan, with when the registry was asked.
    faults: HashMap<u32, (Fault, Instant)>,
    wanted: BTreeSet<u32>,
    wakers: Vec<Waker>,
    is_fetching: bool,
    outage: Option<String>,
    failure: Option<Report>,
}

impl Schemas {
    pub fn new(reading: AvroReading) -> Arc<Self> {
        Arc::new(Self { reading, state: Mutex::default() })
    }

    /// Teaches `decoder` the schemas of these `ids`. If some are still to be fetched, `waker` hears when to ask again.
    pub fn teach(
        self: &Arc<Self>,
        decoder: &mut AvroDecoder,
        mut ids: BTreeSet<u32>,
        waker: &Waker,
    ) -> Result<Poll<()>> {
        if ids.is_empty() {
            return Ok(Poll::Ready(()));
        }
        let mut state = lock(&self.state);
        ids.retain(|&id| {
            let fault = || state.faults.get(&id).map(|(fault, _)| Err(fault.clone()));
            state.plans.get(&id).cloned().map(Ok).or_else(fault).map(|plan| decoder.learn(id, plan)).is_none()
        });
        // Only now, so that a slow reader gets the answer that it has waited for.
        let now = Instant::now();
        state.faults.retain(|_, (_, asked)| now < *asked + DOUBT);
        if ids.is_empty() {
            return Ok(Poll::Ready(()));
        } else if let Some(failure) = &state.failure {
            return Err(failure.clone());
        }
        state.wanted.append(&mut ids);
        if !state.wakers.iter().any(|known| known.will_wake(waker)) {
            state.wakers.push(waker.clone());
        }
        if !state.is_fetching {
            let (schemas, registry) = (Arc::downgrade(self), self.reading.registry.clone());
            spawn("registry", move || fetch_wanted(&schemas, &registry.client()))?;
            state.is_fetching = true;
        }
        Ok(Poll::Pending)
    }

    /// Why the registry gives no schemas, while it does not.
    pub fn outage(&self) -> Option<String> {
        lock(&self.state).outage.clone()
    }

    /// Fetches one that is wanted. It gives whether the registry is out, or `None` if there is no more to do.
    fn fetch_next(&self, client: &Client) -> Option<bool> {
        let id = {
            let mut state = lock(&self.state);
            let id = state.wanted.first().copied().filter(|_| state.failure.is_none());
            state.is_fetching = id.is_some();
            id?
        };
        let fetched = guarded(|| self.plan(id, client));
        let mut state = lock(&self.state);
        state.outage = None;
        match fetched {
            Ok(Ok(plan)) => _ = state.plans.insert(id, plan.into()),
            Ok(Err(fault)) => _ = state.faults.insert(id, (fault, Instant::now())),
            Err(report) if report.is_outage() => {
                state.outage = Some(report.message().into());
            }
            Err(report) => state.failure = Some(report),
        }
        let (is_out, wakers) = (state.outage.is_some(), std::mem::take(&mut state.wakers));
        if !is_out {
            state.wanted.remove(&id);
        }
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
        Some(is_out)
    }

    fn plan(&self, id: u32, client: &Client) -> Result<Result<AvroPlan, Fault>> {
        let AvroReading { subject, fields, reader, .. } = &self.reading;
        let found = client.by_id(id, subject.as_deref())?;
        Ok(found.and_then(|(_, writer)| AvroPlan::new(&writer, fields, reader.as_ref())).map_err(|why| Fault {
            message: format!("the message's schema, with the id {id}, cannot be used: {why}"),
            help: "check that its producer writes Avro, and uses the same `registry`".into(),
        }))
    }
}

fn fetch_wanted(schemas: &Weak<Schemas>, client: &Client) {
    let mut pause = FIRST_PAUSE;
    while let Some(is_out) = schemas.upgrade().and_then(|schemas| schemas.fetch_next(client)) {
        if is_out {
            std::thread::sleep(pause);
        }
        pause = if is_out { LONGEST_PAUSE.min(2 * pause) } else { FIRST_PAUSE };
    }
}
