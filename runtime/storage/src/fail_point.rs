//! Crashes at chosen places, which a kill at a random moment would seldom hit.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};

use rustix::process::{Signal, getpid, kill_process};

/// The name in `WEIR_FAIL_POINT`, and how many more times it must be reached.
static CHOSEN: LazyLock<Option<(String, AtomicI64)>> = LazyLock::new(|| {
    let chosen = std::env::var("WEIR_FAIL_POINT").ok()?;
    let (name, count) = chosen.split_once(':').unwrap_or((&chosen, "1"));
    Some((name.into(), AtomicI64::new(count.parse().ok()?)))
});

/// Kills the process with SIGKILL if `WEIR_FAIL_POINT` is `NAME:N`, and this is the Nth time that `name` is reached.
pub fn fail_point(name: &str) {
    if CHOSEN.as_ref().is_some_and(|(chosen, left)| chosen == name && left.fetch_sub(1, Ordering::Relaxed) == 1) {
        let _ = kill_process(getpid(), Signal::KILL);
        std::process::abort();
    }
}
