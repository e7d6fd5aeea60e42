//! Giving freed memory back to the system.
//!
//! The allocator of the `weir` binary keeps what is freed for a second. While state spills, the copies that pass through
//! in that time come to about as much as the budget.

use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Memory that has been given back is slow to get again, so this is not done for every piece that leaves.
const INTERVAL: Duration = Duration::from_millis(50);

/// Gives back what all threads have freed, unless that has just been done.
#[allow(unsafe_code)]
pub fn release_freed() {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let Ok(mut last) = LAST.try_lock() else { return };
    if last.is_none_or(|last| last.elapsed() >= INTERVAL) {
        // SAFETY: it takes no pointer, frees nothing that is in use, and may be called from any thread at any time.
        unsafe { libmimalloc_sys::mi_collect(true) };
        *last = Some(Instant::now());
    }
}
