//! What can befall a site: how each fault begins, how it shows that it has struck, and how it ends.

use std::time::Duration;

use rustix::process::Signal;

use super::network::Partition;
use super::site::{COORDINATOR, HOSTS, STORAGE, Site, WORKERS};

/// Several intervals without a checkpoint, and longer than Weir keeps quiet about a bucket that refuses connections.
const STALL: Duration = Duration::from_millis(2500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    WorkerKilled,
    CoordinatorKilled,
    BothKilled,
    /// It wakes once another has taken its place.
    WorkerFrozen,
    WorkerCutFromAll,
    WorkerCutFromWorker,
    CoordinatorCutFromWorkers,
    WorkerCutFromStorage,
    CoordinatorCutFromStorage,
    StorageKilled,
    /// The coordinator is cut off from the storage in a commit, and then a worker dies.
    WorkerKilledInOutage,
    /// The storage is killed, then the coordinator, and that is back first.
    CoordinatorKilledInOutage,
}

use Fault::*;

pub const ALL: [Fault; 12] = [
    WorkerKilled,
    CoordinatorKilled,
    BothKilled,
    WorkerFrozen,
    WorkerCutFromAll,
    WorkerCutFromWorker,
    CoordinatorCutFromWorkers,
    WorkerCutFromStorage,
    CoordinatorCutFromStorage,
    StorageKilled,
    WorkerKilledInOutage,
    CoordinatorKilledInOutage,
];

/// A fault, and whom it is for.
pub struct Blow {
    fault: Fault,
    /// The two workers that run the job. A fault of one is the first's.
    busy: [usize; 2],
    /// How often the job had been restarted before.
    restarts: u64,
    partition: Option<Partition>,
}

impl Fault {
    pub fn kills_coordinator(self) -> bool {
        matches!(self, CoordinatorKilled | BothKilled)
    }

    /// Whether the job is only to wait, with no restart.
    pub fn is_of_storage(self) -> bool {
        matches!(self, WorkerCutFromStorage | CoordinatorCutFromStorage | StorageKilled)
    }

    pub fn begins_with_outage(self) -> bool {
        self.is_of_storage() || matches!(self, WorkerKilledInOutage | CoordinatorKilledInOutage)
    }

    /// `which` picks one of the job's two workers.
    pub fn aim(self, site: &Site, which: usize) -> Blow {
        let (busy, restarts) = (site.busy(), site.server.api.job()["restarts"].as_u64().unwrap());
        Blow { fault: self, busy: [busy[which], busy[1 - which]], restarts, partition: None }
    }
}

impl Blow {
    pub fn strike(&mut self, site: &mut Site) {
        let (worker, [own, other]) = (self.busy[0], self.busy.map(|worker| WORKERS[worker]));
        // A fail point may have been quicker.
        if self.fault.kills_coordinator() {
            site.server.running.child.kill().unwrap();
        }
        match self.fault {
            CoordinatorKilled => {}
            WorkerKilled | BothKilled => site.signal(worker, Signal::KILL),
            WorkerFrozen => site.signal(worker, Signal::STOP),
            WorkerCutFromAll => self.partition = Some(Partition::new(own, HOSTS)),
            WorkerCutFromWorker => self.partition = Some(Partition::new(own, [other])),
            CoordinatorCutFromWorkers => self.partition = Some(Partition::new(COORDINATOR, WORKERS)),
            WorkerCutFromStorage => self.partition = Some(Partition::new(own, [STORAGE])),
            CoordinatorCutFromStorage | WorkerKilledInOutage => {
                self.partition = Some(Partition::new(COORDINATOR, [STORAGE]))
            }
            StorageKilled | CoordinatorKilledInOutage => site.bucket.server.kill(),
        }
    }

    /// Waits until Weir has done about it what the manual says. No checkpoint is due for `respite`.
    pub fn wait_for_effect(&self, site: &mut Site, respite: Duration) {
        let (worker, restarts) = (self.busy[0], self.restarts);
        if !self.fault.kills_coordinator() && !self.fault.begins_with_outage() {
            site.wait_for("a restart", |_, job| job["restarts"].as_u64() > Some(restarts));
        }
        match self.fault {
            CoordinatorKilled | BothKilled => {
                let orphans = &mut site.workers[self.busy[1]].1;
                orphans.wait_for("the job's process to end", |it| it.children().is_empty().then_some(()));
            }
            WorkerKilled | WorkerFrozen | WorkerCutFromAll => {
                site.wait_for_checkpoints();
                assert!(!site.busy().contains(&worker));
                if self.fault == WorkerCutFromAll {
                    site.wait_for("it to end its process", |site, _| site.processes(worker).len() == 1);
                }
            }
            WorkerCutFromWorker => {
                site.wait_for_checkpoints();
                assert!(site.listed().len() == WORKERS.len() && site.busy().iter().any(|it| !self.busy.contains(it)));
            }
            CoordinatorCutFromWorkers => site.wait_for("it to lack slots, and its processes to end", |site, job| {
                job["waiting"].is_string() && self.busy.iter().all(|&worker| site.processes(worker).len() == 1)
            }),
            _ => site.wait_for_stall(respite + STALL),
        }
    }

    /// Deals any second blow, ends the fault, and waits until all is as before.
    pub fn heal(self, site: &mut Site) {
        if self.fault == WorkerKilledInOutage {
            site.signal(self.busy[0], Signal::KILL);
        } else if self.fault == CoordinatorKilledInOutage {
            site.server.running.child.kill().unwrap();
            site.restart_coordinator("");
            site.wait_for("it to miss the storage", |site, _| site.server.api.log("job").contains("waiting for its"));
        }
        self.partition.into_iter().for_each(Partition::heal);
        if self.fault.kills_coordinator() {
            site.restart_coordinator("");
        }
        match self.fault {
            WorkerKilled | BothKilled | WorkerKilledInOutage => site.restart_worker(self.busy[0]),
            WorkerFrozen => site.signal(self.busy[0], Signal::CONT),
            StorageKilled | CoordinatorKilledInOutage => site.bucket.server.start(),
            _ => {}
        }
        site.wait_until_whole();
        if self.fault.is_of_storage() {
            assert_eq!(site.server.api.job()["restarts"], self.restarts, "it should only have waited");
        }
    }
}
