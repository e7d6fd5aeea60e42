//! Who holds a worker's slots. A slot is a thread, and a job takes as many as its widest step has subtasks.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use weir_record::threads::lock;

/// One worker's slots.
pub struct Slots {
    count: usize,
    holders: Mutex<BTreeMap<String, usize>>,
}

impl Slots {
    /// So many, all free.
    pub fn new(count: usize) -> Self {
        Self { count, holders: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, usize>> {
        lock(&self.holders)
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.count
    }

    /// How many each job holds.
    pub fn holders(&self) -> BTreeMap<String, usize> {
        self.lock().clone()
    }

    /// Lets a job hold so many, in place of those that it does.
    ///
    /// # Errors
    /// With what is lacking, if others hold too many. It then keeps those that it has.
    pub fn hold(&self, job: &str, wanted: usize) -> Result<(), String> {
        let mut holders = self.lock();
        let free =
            self.count - holders.iter().filter(|(holder, _)| *holder != job).map(|(_, held)| held).sum::<usize>();
        if wanted > free {
            return Err(format!("it needs {wanted} slots, and {free} of {} are free", self.count));
        }
        holders.insert(job.into(), wanted);
        Ok(())
    }

    /// Frees all of a job's.
    pub fn release(&self, job: &str) {
        self.lock().remove(job);
    }
}
