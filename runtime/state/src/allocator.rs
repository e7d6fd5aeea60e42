//! Giving freed memory back to the system.
//!
//! The allocator of the `weir` binary keeps what is freed for a second. While state spills, the copies that pass through
//! in that time come to about as much as the budget. And in a process that lives long, small and lasting objects settle
//! where large buffers have just been, and keep all of that resident.

use std::sync::Once;

/// mimalloc's number for this option, which its binding does not name.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;

/// From now on, this process gives back at once what it frees. That makes large blocks slower to get.
#[allow(unsafe_code)]
pub fn keep_nothing_freed() {
    static DONE: Once = Once::new();
    // SAFETY: neither takes a pointer or frees what is in use, and both may be called from any thread at any time.
    DONE.call_once(|| unsafe {
        libmimalloc_sys::mi_collect(true);
        libmimalloc_sys::mi_option_set(PURGE_DELAY, 0);
    });
}
