//! Jobs that ask much of a cluster: one whose sources outrun a worker, and one with many subtasks.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::harness::Cluster;
use crate::memory::{MOST_MIB, peak_mib_of};
use crate::server::totals::{self, assert_exact};
use crate::support::module;

/// For each worker, the most MiB that its own process has had, and then each of its jobs' processes.
fn peaks(cluster: &Cluster) -> Vec<u64> {
    let processes = cluster.workers.iter().flat_map(|(_, worker)| {
        [worker.child.id()].into_iter().chain(worker.children().into_iter().map(|child| child.as_raw_pid() as u32))
    });
    processes.map(|process| peak_mib_of(process).unwrap()).collect()
}

#[test]
fn memory_stays_flat_behind_one_slow_worker() {
    let mut cluster = Cluster::new(0, &[1, 1, 1]);
    cluster.server.install("m", &module("tests/guests/probes"));
    // All three read as fast as they may, and send to the first, which sleeps for each hundred records.
    cluster.server.run(
        "parallelism: 3
checkpoint: { interval: 500ms, url: state }
steps:
  - { source: { type: sequence, from: 0 }, parallelism: 3 }
  - { filter: m.amble, parallelism: 1 }
  - { sink: { type: discard }, parallelism: 1 }",
    );
    let deadline = Instant::now() + Duration::from_secs(120);
    let peaks_at = |records: u64| loop {
        let (job, peaks) = (cluster.server.api.job(), peaks(&cluster));
        assert!(job["state"] == "running" && peaks.iter().all(|&peak| peak < MOST_MIB), "{peaks:?} MiB in {job:#}");
        if job["steps"][2]["records_in"].as_u64() > Some(records) {
            return (peaks, job);
        }
        assert!(Instant::now() < deadline, "it has stalled: {job:#}");
        std::thread::sleep(Duration::from_millis(100));
    };
    let ((early, before), (late, job)) = (peaks_at(100_000), peaks_at(400_000));
    println!("MiB of each worker and its job's process: {early:?}, and later {late:?}");
    assert!(late.len() == 6 && early.iter().zip(&late).all(|(early, late)| *late < early + 16));
    let checkpoints = |job: &Value| job["checkpoints"]["completed"].as_u64();
    assert!(job["restarts"] == 0 && checkpoints(&job) > checkpoints(&before), "{job:#}");
}

#[test]
fn a_job_of_64_slots_on_four_workers_completes_its_checkpoints() {
    let mut cluster = Cluster::with_editions(0, &[16; 4]);
    let job = totals::job(", rate: 4000", "keys: 1000", "").replacen("parallelism: 2", "parallelism: 64", 1);
    cluster.server.run(&job.replace("interval: 200ms", "interval: 500ms, url: state"));
    let (api, mut seconds) = (&cluster.server.api, BTreeMap::new());
    let job = cluster.server.running.wait_for("five checkpoints", |_| {
        std::thread::sleep(Duration::from_millis(100));
        let job = api.job();
        let last = &job["checkpoints"]["last"];
        seconds.extend(last["number"].as_u64().zip(last["seconds"].as_f64()));
        (seconds.len() == 5 || job["state"] != "running").then_some(job)
    });
    println!("seconds by checkpoint: {seconds:.3?}; MiB of each worker and its job's process: {:?}", peaks(&cluster));
    assert_eq!(seconds.len(), 5, "{job:#}");
    assert!(job["restarts"] == 0 && cluster.listed().iter().all(|worker| worker["jobs"]["job"] == 16), "{job:#}");
    assert_exact(&cluster.server.output());
    assert!(cluster.server.folder.records_by_subtask("files/out", 64).iter().all(|own| !own.is_empty()));
}
