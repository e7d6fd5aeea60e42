//! Ctrl-C and SIGTERM.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use weir_record::{Report, Result, threads};

/// A flag that Ctrl-C or SIGTERM sets. A second one ends the process at once.
pub fn on_interrupt() -> Result<Arc<AtomicBool>> {
    /// `timeout`, for one, sends its signal twice: to the process, and to its group.
    const ECHO: Duration = Duration::from_millis(250);
    let (interrupted, mut signals) =
        (Arc::<AtomicBool>::default(), Signals::new([SIGINT, SIGTERM]).map_err(Report::internal)?);
    // In a pipeline the same Ctrl-C ends the input, so the flag must be up before that is noticed.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, interrupted.clone()).map_err(Report::internal)?;
    }
    let mut first = None;
    let listen = move || {
        for signal in &mut signals {
            weir_storage::remote::hurry();
            if first.get_or_insert_with(Instant::now).elapsed() > ECHO {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    };
    threads::spawn("signals", listen)?;
    Ok(interrupted)
}
