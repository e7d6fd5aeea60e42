//! One process's share of one attempt at a job: its worker threads, and the way to command them.

use std::any::Any;
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};

use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::{AllocatorBuilder, ProcessBuilder};
use timely::communication::{Hooks, WorkerGuards, initialize_from};
use weir_connectors::RunMark;
use weir_plan::Plan;
use weir_record::{Report, Result};
use weir_sandbox::Sandbox;
use weir_state::Budget;

use crate::exchange::Wire;
use crate::standby::Standby;
use crate::worker::{self, Shared};
use crate::{Command, Deployment, Event};

/// Starts the name of a folder for state beyond the budget, within a job's own. Only a crash leaves one behind.
const SPILL_FOLDER: &str = "spill-";

/// Whether a name is one that an attempt gives such a folder.
pub fn is_spill_folder(name: &str) -> bool {
    let words = Vec::from_iter(name.strip_prefix(SPILL_FOLDER).unwrap_or_default().split('-'));
    matches!(words[..], [run, attempt, process] if run.len() == RunMark::LETTERS && attempt.parse::<u64>().is_ok() && process.parse::<u64>().is_ok())
}

/// The other processes of an attempt.
#[derive(Debug, Default)]
pub struct Peers {
    /// This process, from 0.
    pub process: usize,
    /// How many workers each has. The last may have more than it has subtasks for.
    pub threads: usize,
    /// A connection to each process, and `None` for this one. It may be empty if this one is alone.
    pub sockets: Vec<Option<UnixStream>>,
}

/// A running attempt. Dropping it shuts it down, and waits for its threads.
pub struct Attempt {
    shared: Arc<Shared>,
    workers: WorkerGuards<()>,
    /// The subtasks that they run.
    subtasks: Range<usize>,
}

impl Attempt {
    /// Starts this process's workers. `sandbox` must have the plan's modules. Workers wait while `events` is
    /// full, so keep reading it, or drop its receiver, until the attempt is dropped.
    ///
    /// # Errors
    /// If threads cannot be started. Every later fault is an [`Event::Failed`].
    pub fn start(
        deployment: Deployment,
        sandbox: Arc<Sandbox>,
        peers: Peers,
        events: SyncSender<Event>,
    ) -> Result<Self> {
        let cannot_start = |error| Report::temporary(format!("cannot start the job's threads: {error}"));
        let Deployment { plan: Plan { recovery, .. }, mark, most_records, .. } = &deployment;
        let spill_folder = format!("{SPILL_FOLDER}{}-{}-{}", mark.run, mark.attempt, peers.process);
        let budget = Budget::new(recovery.memory, recovery.state_dir.join(spill_folder));
        let records_left = most_records.map(Mutex::new);
        let (all, process) = (deployment.plan.workers(), peers.process);
        let (builders, network) = connect(all, peers).map_err(|error| cannot_start(error.to_string()))?;
        let subtasks = process * builders.len()..all.min((process + 1) * builders.len());
        let shared = Arc::new(Shared {
            deployment,
            sandbox,
            events,
            budget,
            records_left,
            orders: Mutex::default(),
            standby: Mutex::default(),
            cancelled: Arc::default(),
        });
        let for_workers = shared.clone();
        let work = move |allocator| {
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| worker::run(allocator, for_workers.clone()))) {
                let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref().map(String::as_str));
                for_workers.fail(Report::internal(text.unwrap_or("a worker panicked")));
            }
        };
        Ok(Self { shared, workers: initialize_from(builders, network, work).map_err(cannot_start)?, subtasks })
    }

    /// Carries out a command, without waiting for it to take effect.
    pub fn send(&self, command: Command) {
        match command {
            Command::Barrier { epoch, stores_state, is_cut } => {
                let mut orders = self.shared.orders();
                (orders.barriers, orders.stores_state) = (epoch + 1, stores_state);
                orders.cut = is_cut.then_some(epoch).or(orders.cut);
            }
            Command::Prepare(succession) => Standby::prepare(&self.shared, *succession, self.subtasks.clone()),
            Command::Hurry(epoch) => self.shared.orders().hurried = Some(epoch),
            Command::MayEnd(node) => drop(self.shared.orders().may_end.insert(node)),
            Command::Pause(is_paused) => self.shared.orders().is_paused = is_paused,
            Command::Sample(output) => *self.shared.orders().samples.entry(output).or_default() += 1,
            Command::Release => self.shared.orders().is_released = true,
            Command::Slowest { group, watermark } => drop(self.shared.orders().slowest.insert(group, watermark)),
            Command::EndInput { ends_time: false } => self.shared.orders().is_stopping = true,
            Command::EndInput { ends_time: true } => self.shared.orders().is_draining = true,
            Command::Shutdown => {
                self.shared.cancelled.store(true, Ordering::Relaxed);
                self.shared.orders().shut_down = true;
            }
        }
        self.workers.guards().iter().for_each(|worker| worker.thread().unpark());
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.send(Command::Shutdown);
    }
}

fn connect(workers: usize, peers: Peers) -> std::io::Result<(Vec<AllocatorBuilder>, Box<dyn Any + Send>)> {
    let (hooks, is_alone) = (Hooks::default(), peers.sockets.len() <= 1);
    let threads = if is_alone { workers } else { peers.threads };
    let local = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), hooks.spill.clone());
    if is_alone {
        return Ok((local.into_iter().map(AllocatorBuilder::Process).collect(), Box::new(())));
    }
    let wires = peers.sockets.into_iter().map(|socket| socket.map(Wire::new)).collect();
    let (builders, guard) = initialize_networking_from_sockets(local, wires, peers.process, threads, hooks)?;
    Ok((builders.into_iter().map(AllocatorBuilder::Tcp).collect(), Box::new(guard)))
}
