//! What a subtask knows beside its partitions' messages: why it waits, and which partitions have been added.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use weir_record::Result;

use super::client::Client;
use super::inbox::Inbox;
use super::reader::PartitionReader;
use super::source::Options;
use crate::threads::{self, lock};
use crate::{Condition, Position, ReadContext, SplitReader, Watcher};

/// The bounds of how often a worker looks at what has been found.
const LOOKS: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];

/// How the readers of one copy of a source are doing. A clone has none.
#[derive(Default)]
pub(super) struct Board(Arc<Mutex<Notices>>);

#[derive(Default)]
struct Notices {
    inboxes: Vec<Weak<Inbox>>,
    registry_outage: Option<String>,
}

impl Clone for Board {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Board")
    }
}

impl Board {
    pub fn share(&self) -> Self {
        Self(self.0.clone())
    }

    pub fn add(&self, inbox: &Arc<Inbox>) {
        let inboxes = &mut lock(&self.0).inboxes;
        inboxes.retain(|other| other.strong_count() > 0);
        inboxes.push(Arc::downgrade(inbox));
    }

    pub fn set_registry_outage(&self, outage: Option<String>) {
        lock(&self.0).registry_outage = outage;
    }

    pub fn condition(&self) -> Option<Condition> {
        let Notices { inboxes, registry_outage } = &*lock(&self.0);
        let waiting = inboxes.iter().find_map(|inbox| inbox.upgrade()?.mail().waiting.clone());
        (!inboxes.is_empty())
            .then(|| Condition { waiting: waiting.or(registry_outage.clone()), ..Condition::default() })
    }
}

/// Gives the partitions beyond those that the attempt started with. A thread lists them, from the first look on.
pub(super) struct NewPartitions {
    pub options: Arc<Options>,
    pub known: BTreeSet<String>,
    pub board: Board,
    pub listed: Option<Arc<Mutex<BTreeSet<String>>>>,
}

impl NewPartitions {
    fn start_listing(&self) -> Result<Arc<Mutex<BTreeSet<String>>>> {
        let listed = Arc::<Mutex<BTreeSet<String>>>::default();
        let (options, own) = (self.options.clone(), Arc::downgrade(&listed));
        threads::spawn("pulsar-scout", move || {
            while let Some(listed) = own.upgrade() {
                // The readers say what is wrong, and a topic never loses a partition.
                let found = Client::connect(&options.cluster).and_then(|mut it| it.all_partitions(&options.topics));
                lock(&listed).extend(found.iter().flatten().map(ToString::to_string));
                drop(listed);
                std::thread::sleep(options.watch.max(LOOKS[0]));
            }
        })?;
        Ok(listed)
    }
}

impl Watcher for NewPartitions {
    fn interval(&self) -> Duration {
        self.options.watch.clamp(LOOKS[0], LOOKS[1])
    }

    fn expects_more(&self) -> bool {
        false
    }

    fn look(&mut self, _context: &ReadContext) -> Result<Vec<String>> {
        let listed = self.listed.take().map_or_else(|| self.start_listing(), Ok)?;
        Ok(lock(self.listed.insert(listed)).difference(&self.known).cloned().collect())
    }

    fn recall(&mut self, _name: &str, _position: &Position) -> Result<()> {
        Ok(())
    }

    fn open(&self, name: &str, context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        PartitionReader::open(&self.options, &self.board, (name, self.known.len()), context, from)
    }
}
