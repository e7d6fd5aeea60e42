//! Where an attempt runs.

use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use weir_dataflow::{Attempt, Command, Deployment, Event, Peers};
use weir_record::Result;
use weir_sandbox::Sandbox;

/// The processes of a running attempt. Dropping this waits for them to end.
pub trait Processes {
    /// Sends a command to each.
    fn send(&mut self, command: Command);
}

impl Processes for Attempt {
    fn send(&mut self, command: Command) {
        Attempt::send(self, command);
    }
}

/// Starts an attempt somewhere.
pub trait Launcher {
    /// Whether there is room for another attempt, after one has failed. The job waits until there is.
    fn has_room(&mut self) -> bool {
        true
    }

    /// Starts an attempt whose processes report to `events`.
    ///
    /// # Errors
    /// If it cannot be started.
    fn launch(&mut self, deployment: Deployment, events: SyncSender<Event>) -> Result<Box<dyn Processes>>;
}

/// Runs the attempt in this process, with the modules that the sandbox has loaded.
impl Launcher for Arc<Sandbox> {
    fn launch(&mut self, deployment: Deployment, events: SyncSender<Event>) -> Result<Box<dyn Processes>> {
        Ok(Box::new(Attempt::start(deployment, self.clone(), Peers::default(), events)?))
    }
}
