//! Starting threads, and sharing data between them, with no panic passed on.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use crate::{Report, Result};

/// Starts a thread named `weir-NAME`.
///
/// # Errors
/// If the system has no room for it.
pub fn start<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>> {
    let started = std::thread::Builder::new().name(format!("weir-{name}")).spawn(work);
    started.map_err(|error| Report::temporary(format!("cannot start a thread: {error}")))
}

/// Starts a thread that nobody joins, so that whoever drops its owner never waits for a peer.
///
/// # Errors
/// As [`start`].
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    start(name, work).map(drop)
}

/// Turns a panic into a report, so that whoever waits for the outcome gets one.
///
/// # Errors
/// Those of `work` too.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Report::internal(format!("the thread `{}` panicked", std::thread::current().name().unwrap_or_default())))
    })
}

/// Locks past poisoning: [`guarded`] has reported the panic already.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits past poisoning.
pub fn wait<'a, T>(signal: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    signal.wait(guard).unwrap_or_else(PoisonError::into_inner)
}
