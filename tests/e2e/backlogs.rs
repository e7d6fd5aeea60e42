//! What a job may hold while its sink's service is down.
//!
//! `WEIR_TEST_OUTAGE` keeps it down for at least so many seconds.

use std::time::{Duration, Instant};

use crate::crashes::setting;
use crate::lives::CHECKPOINTS;
use crate::memory::peak_mib;
use crate::server::harness::files_under;
use crate::support::{Folder, Running};

/// The job's settings, and its sink's.
pub const PACE: &str = "checkpoint: { interval: 100ms }";
pub const LIMIT: &str = "max_staged: 1MiB";

const MAX_STAGED: u64 = 1 << 20;
/// For the batches that are under way when the sources pause.
const SLACK: u64 = 1 << 20;
const MOST_GROWTH_MIB: u64 = 8;

pub struct Outage {
    peak_before: u64,
    until: Instant,
}

impl Outage {
    pub fn begin(running: &Running) -> Self {
        let until = Instant::now() + Duration::from_secs(setting("WEIR_TEST_OUTAGE", 0) as u64);
        Self { peak_before: peak_mib(running).unwrap(), until }
    }

    /// Watches the job until it has seen enough, which it asks after every five checkpoints.
    #[track_caller]
    pub fn assert_bounded(self, running: &mut Running, folder: &Folder, mut is_enough: impl FnMut() -> bool) {
        let mut most_stored = 0;
        while !is_enough() || Instant::now() < self.until {
            running.wait_for_manifests(folder, 5);
            // Its checkpoints hold hardly anything but staged output.
            let files = files_under(&folder.path(CHECKPOINTS));
            most_stored = most_stored.max(files.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum());
            assert!(most_stored < MAX_STAGED + SLACK, "{most_stored} bytes are stored");
        }
        assert!(most_stored > MAX_STAGED / 4, "only {most_stored} bytes are stored");
        let growth = peak_mib(running).unwrap().saturating_sub(self.peak_before);
        assert!(growth <= MOST_GROWTH_MIB, "the peak of memory has grown by {growth} MiB");
    }
}
