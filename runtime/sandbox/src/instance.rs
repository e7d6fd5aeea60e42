//! One running copy of a module, whose every call ends by its deadline.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use wasmtime::component::{ComponentNamedList, Func, InstancePre, Lift, Lower, TypedFunc};
use wasmtime::{Store, UpdateDeadline};
use wasmtime_wasi::runtime::{in_tokio, with_ambient_tokio_runtime};
use weir_record::Limits;

use crate::host::{Grants, Host};

/// How often a running or waiting call looks at its deadline.
pub const TICK: Duration = Duration::from_millis(50);

pub struct Instance {
    store: Store<Host>,
    exports: wasmtime::component::Instance,
}

impl Instance {
    pub fn new(
        linked: &InstancePre<Host>,
        limits: &Limits,
        grants: &Grants,
        cancelled: Arc<AtomicBool>,
    ) -> wasmtime::Result<Self> {
        let mut store = Store::new(linked.engine(), Host::new(limits.memory, grants, cancelled)?);
        store.limiter(|host| host);
        // Lists may overlap in a guest's memory, so its limit alone would not bound what the host copies out.
        store.set_hostcall_fuel(limits.memory.min(i32::MAX as u64) as usize);
        store.epoch_deadline_callback(|store| match Host::stop(store.data().deadline, store.data().cancelled()) {
            Some(stop) => Err(stop.into()),
            None => Ok(UpdateDeadline::Continue(1)),
        });
        let exports = within(limits.time, &mut store, |store| linked.instantiate_async(store));
        let exports = exports.map_err(|error| store.data().explain_start(error))?;
        Ok(Self { store, exports })
    }

    pub fn host(&self) -> &Host {
        self.store.data()
    }

    pub fn host_mut(&mut self) -> &mut Host {
        self.store.data_mut()
    }

    /// An exported function, if the module has it.
    pub fn export(&mut self, interface: &str, name: &str) -> wasmtime::Result<Func> {
        let within = self.exports.get_export_index(&mut self.store, None, interface);
        let index = within.and_then(|within| self.exports.get_export_index(&mut self.store, Some(&within), name));
        let function = index.and_then(|index| self.exports.get_func(&mut self.store, index));
        function.ok_or_else(|| wasmtime::format_err!("it does not export `{name}` of `{interface}`"))
    }

    /// An exported function, if the module has it with this type.
    pub fn typed<P, R>(&self, function: Func) -> wasmtime::Result<TypedFunc<P, R>>
    where
        P: ComponentNamedList + Lower,
        R: ComponentNamedList + Lift,
    {
        function.typed(&self.store)
    }

    /// Calls `function`, for at most `time`. After an error the instance must be dropped.
    pub fn call<P, R>(&mut self, function: Func, params: P, time: Duration) -> wasmtime::Result<R>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        (R,): ComponentNamedList + Lift,
        R: Send + Sync + 'static,
    {
        let function = self.typed::<P, (R,)>(function)?;
        within(time, &mut self.store, |store| function.call_async(store, params)).map(|(result,)| result)
    }
}

/// Runs guest code on this thread. Epochs end it if it computes for too long, and this loop if it waits for too long.
fn within<'a, T, F: Future<Output = wasmtime::Result<T>>>(
    time: Duration,
    store: &'a mut Store<Host>,
    start: impl FnOnce(&'a mut Store<Host>) -> F,
) -> wasmtime::Result<T> {
    let (deadline, cancelled) = (Instant::now() + time, store.data().cancelled().clone());
    store.data_mut().deadline = deadline;
    store.data().network.begin_call();
    store.set_epoch_deadline(1);
    let mut call = pin!(start(store));
    // Nearly every call returns without waiting, and so needs no executor.
    if let Poll::Ready(result) =
        with_ambient_tokio_runtime(|| call.as_mut().poll(&mut Context::from_waker(Waker::noop())))
    {
        return result;
    }
    in_tokio(async {
        loop {
            if let Some(stop) = Host::stop(deadline, &cancelled) {
                return Err(stop.into());
            }
            let slice = TICK.min(deadline.saturating_duration_since(Instant::now()));
            if let Ok(result) = tokio::time::timeout(slice, call.as_mut()).await {
                return result;
            }
        }
    })
}
