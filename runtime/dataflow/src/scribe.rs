//! Writes one worker's share of each checkpoint behind the stream, on a thread that starts with the first.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use weir_record::{Report, Result, threads};

use crate::worker::Shared;

type Task = Box<dyn FnOnce(&Shared) -> Result<()> + Send>;

/// Runs tasks in order. One that fails, fails the attempt. Dropping this waits for the one that is running.
pub struct Scribe {
    shared: Arc<Shared>,
    thread: Option<(Sender<Task>, JoinHandle<()>)>,
    /// Disconnects once the last task of [`Scribe::add_in_turn`] is done.
    turn: Option<Receiver<()>>,
}

impl Scribe {
    pub fn new(shared: &Arc<Shared>) -> Self {
        Self { shared: shared.clone(), thread: None, turn: None }
    }

    pub fn add(&mut self, task: impl FnOnce(&Shared) -> Result<()> + Send + 'static) -> Result<()> {
        let (tasks, _) = match &self.thread {
            Some(thread) => thread,
            None => self.thread.insert(start(self.shared.clone())?),
        };
        tasks.send(Box::new(task)).map_err(|_| Report::internal("the thread that writes checkpoints is gone"))
    }

    /// Adds a task once the last one added this way is done, which bounds the memory that they hold.
    pub fn add_in_turn(&mut self, task: impl FnOnce(&Shared) -> Result<()> + Send + 'static) -> Result<()> {
        let (done, turn) = channel();
        self.turn.replace(turn).map(|earlier| earlier.recv());
        self.add(move |shared| task(shared).inspect(|()| drop(done)))
    }

    /// Waits until every task is done, or given up.
    pub fn wait(&mut self) -> Result<()> {
        self.add_in_turn(|_| Ok(()))?;
        self.turn.take().map(|last| last.recv());
        Ok(())
    }
}

fn start(shared: Arc<Shared>) -> Result<(Sender<Task>, JoinHandle<()>)> {
    let (sender, tasks) = channel::<Task>();
    let work = move || {
        for task in tasks.iter().filter(|_| !shared.cancelled.load(Ordering::Relaxed)) {
            if let Err(report) = threads::guarded(|| task(&shared)) {
                shared.fail(report.within("the checkpoint failed"));
            }
        }
    };
    Ok((sender, threads::start("scribe", work)?))
}

impl Drop for Scribe {
    fn drop(&mut self) {
        if let Some((tasks, thread)) = self.thread.take() {
            drop(tasks);
            let _ = thread.join();
        }
    }
}
