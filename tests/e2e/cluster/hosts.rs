//! Machines die, freeze and lose each other, also in the middle of a swap, and the output on S3 stays exact.
//!
//! `WEIR_TEST_FAULTS` sets the length of the random mix, and `WEIR_TEST_SEED` its seed. `--nocapture` lists each fault.

use std::time::Duration;

use serde_json::json;

use super::faults::Fault::*;
use super::faults::{ALL, Fault};
use super::network::Partition;
use super::ordeal::Moment::{self, *};
use super::ordeal::with_ordeal;
use super::site::{STORAGE, WORKERS};
use crate::crashes::setting;

fn stays_exact_through(faults: &[(Fault, Moment)]) {
    with_ordeal(|ordeal| faults.iter().for_each(|&(fault, moment)| ordeal.endure(fault, moment)));
}

#[test]
fn output_stays_exact_when_a_worker_the_coordinator_and_both_are_killed() {
    stays_exact_through(&[
        (WorkerKilled, Steady),
        (CoordinatorKilled, Steady),
        (BothKilled, Steady),
        (WorkerKilled, Opening),
        (WorkerKilled, Trying),
        (CoordinatorKilled, Trying),
        (BothKilled, At("swap-tried")),
        (BothKilled, At("swap-held")),
    ]);
}

#[test]
fn output_stays_exact_through_partitions_and_a_frozen_worker() {
    // At first the job is on the two workers that a restart would choose again.
    let faults = [WorkerCutFromWorker, WorkerCutFromAll, CoordinatorCutFromWorkers, WorkerFrozen];
    stays_exact_through(&faults.map(|fault| (fault, Steady)));
}

#[test]
fn a_swap_is_whole_or_undone_after_a_partition_or_a_frozen_worker() {
    stays_exact_through(&[
        (WorkerCutFromAll, Opening),
        (WorkerCutFromWorker, Cutting),
        (CoordinatorCutFromWorkers, Trying),
        (WorkerFrozen, Trying),
    ]);
}

#[test]
fn a_job_and_a_swap_wait_for_a_storage_that_is_down_and_go_on() {
    stays_exact_through(&[(StorageKilled, Steady), (StorageKilled, Cutting), (CoordinatorKilledInOutage, Opening)]);
}

#[test]
fn a_job_and_a_swap_wait_for_a_machine_that_is_cut_off_from_the_storage() {
    stays_exact_through(&[
        (WorkerCutFromStorage, Steady),
        (CoordinatorCutFromStorage, Steady),
        (WorkerCutFromStorage, Opening),
        (CoordinatorCutFromStorage, Cutting),
        (WorkerKilledInOutage, Trying),
    ]);
}

#[test]
fn a_worker_that_cannot_reach_the_storage_is_passed_over_and_not_given_up() {
    with_ordeal(|ordeal| {
        let site = &mut ordeal.site;
        let first = site.busy()[0];
        site.server.api.post("stop", json!({})).is(200);
        let partition = Partition::new(WORKERS[first], [STORAGE]);
        site.server.api.post("start", json!({})).is(200);
        site.wait_until_whole();
        assert!(!site.busy().contains(&first));
        let (log, (name, worker)) = (site.server.api.log("job"), &mut site.workers[first]);
        assert!(
            log.contains(&format!("worker {name} cannot run")) && log.contains("storage has not answered"),
            "{log}"
        );
        assert_eq!(worker.stderr().matches("joined as").count(), 1);
        partition.heal();
    });
}

#[test]
fn output_stays_exact_through_a_random_mix_of_faults() {
    let points = ["swap-prepared", "swap-cut", "swap-tried", "swap-held"].map(At);
    with_ordeal(|ordeal| {
        let mut deck = Vec::new();
        for _ in 0..setting("WEIR_TEST_FAULTS", 2) {
            let random = &mut ordeal.random;
            if deck.is_empty() {
                deck.extend(ALL);
                random.shuffle(&mut deck);
            }
            let fault = deck.pop().unwrap();
            let moments =
                [&[Steady, Opening, Cutting, Trying], &points[..if fault.kills_coordinator() { 4 } else { 0 }]];
            let moment = random.choice(moments.concat()).unwrap();
            // Half of them end about when a silent worker is given up, or before.
            let length = random.bool().then(|| Duration::from_millis(random.u64(..4000)));
            ordeal.endure_for(length, fault, moment);
        }
    });
}
