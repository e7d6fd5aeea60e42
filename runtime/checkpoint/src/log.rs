//! A job's manifests: one sequence, in which each number can be taken only once.
//!
//! An attempt claims the next number before it restores. So a process that was replaced cannot add its next checkpoint,
//! and it publishes and deletes only after it has found no later manifest than its own.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use weir_record::{Report, Result};
use weir_storage::{Storage, fail_point, files};

use crate::manifest::{is_module_file, module_file};
use crate::{Manifest, Namer, Phase};

const MANIFEST: &str = "checkpoint-";
/// An empty file beside the newest manifest. Without it, losing that one would silently bring back the one before.
const MARKER: &str = "newest-";

pub(crate) fn manifest_file(number: u64) -> String {
    format!("{MANIFEST}{number}")
}

fn number_of(name: &str, prefix: &str) -> Option<u64> {
    name.strip_prefix(prefix)?.parse().ok()
}

fn highest(names: &[String]) -> u64 {
    names.iter().filter_map(|name| number_of(name, MANIFEST).or(number_of(name, MARKER))).max().unwrap_or(0)
}

/// The manifests in a storage. Every method reports a fault of the storage.
pub struct Log {
    storage: Storage,
    /// How many checkpoints are kept.
    keep: usize,
    /// The manifests that have been read or written, by number.
    known: BTreeMap<u64, Entry>,
    claim: Claim,
}

/// Lets any thread find out whether a log is still this process's.
#[derive(Clone)]
pub struct Claim {
    storage: Storage,
    /// The number of the last manifest that the log added.
    added: Arc<AtomicU64>,
}

impl Claim {
    /// The report that another process has added a manifest since the log last did, if one has.
    ///
    /// # Errors
    /// If the storage cannot tell.
    pub fn lost(&self) -> Result<Option<Report>> {
        Ok((highest(&self.storage.list()?) > self.added.load(Ordering::SeqCst)).then(|| self.taken_over()))
    }

    fn taken_over(&self) -> Report {
        Report::failed("another process has taken over this job")
            .detail(format!("it has added to the checkpoints in `{}`", self.storage.folder().display()))
            .help("let that one run; to run two copies, give each its own `checkpoint.url`")
    }
}

struct Entry {
    run: String,
    is_checkpoint: bool,
    files: HashSet<String>,
}

impl Entry {
    fn of(manifest: &Manifest) -> Self {
        let modules = manifest.modules.values().filter(|_| manifest.phase == Phase::Running).map(|it| module_file(it));
        Self {
            run: manifest.mark.run.clone(),
            is_checkpoint: manifest.phase == Phase::Running && manifest.contents.number == manifest.number,
            files: manifest.contents.files().into_keys().map(String::from).chain(modules).collect(),
        }
    }
}

impl Log {
    /// The log in a storage, which keeps `keep` checkpoints.
    pub fn new(storage: Storage, keep: usize) -> Self {
        Self { claim: Claim { storage: storage.clone(), added: Arc::default() }, storage, keep, known: BTreeMap::new() }
    }

    /// Its storage.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// The number of the newest manifest, or 0.
    pub fn newest_number(&self) -> Result<u64> {
        Ok(highest(&self.storage.list()?))
    }

    /// A manifest. If it is damaged, that is an error and no reason to try an older one.
    pub fn read(&self, number: u64) -> Result<Manifest> {
        Manifest::read(&self.storage, &manifest_file(number))
    }

    /// The same, with damage as the inner error.
    pub fn try_read(&self, number: u64) -> Result<Result<Manifest>> {
        Manifest::try_read(&self.storage, &manifest_file(number))
    }

    /// The newest manifest before `number` that can be read.
    pub fn older(&self, number: u64) -> Result<Option<Manifest>> {
        let numbers = BTreeSet::from_iter(self.storage.list()?.iter().filter_map(|name| number_of(name, MANIFEST)));
        Ok(numbers.range(..number).rev().find_map(|&number| self.read(number).ok()))
    }

    /// Stores a module that a checkpoint's savepoint would need, unless the last manifest has it. `read` gives its bytes.
    pub fn add_module(&self, digest: &str, read: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        let name = module_file(digest);
        if self.known.last_key_value().is_some_and(|(_, last)| last.files.contains(&name)) {
            return Ok(());
        }
        let bytes = read()?;
        if self.storage.read(&name)?.as_ref() != Some(&bytes) {
            self.storage.delete(&name)?;
            self.storage.put_new(&name, &bytes, || ())?;
        }
        Ok(())
    }

    /// Adds a manifest, durably. It fails if another process has taken over.
    pub fn append(&mut self, manifest: &Manifest) -> Result<()> {
        let (name, entry) = (manifest_file(manifest.number), Entry::of(manifest));
        if self.known.last_key_value().map_or(!entry.files.is_empty(), |(_, last)| !entry.files.is_subset(&last.files))
        {
            self.storage.sync()?;
        }
        // It counts as its own even if the outcome is not known.
        self.claim.added.store(manifest.number, Ordering::SeqCst);
        let bytes = manifest.encode()?;
        let is_added = match self.storage.put_new(&name, &bytes, || fail_point("manifest-hidden")) {
            // A successor that has taken the number also removes what was being written under it.
            Err(_) if self.storage.read(&name).is_ok_and(|found| found.is_some_and(|found| found != bytes)) => false,
            added => added?,
        };
        fail_point("manifest-written");
        // The number may have been free only because a successor has cleaned up.
        if !is_added || self.newest_number()? > manifest.number {
            return Err(self.claim.taken_over());
        }
        self.known.insert(manifest.number, entry);
        self.storage.mark(&format!("{MARKER}{}", manifest.number))
    }

    /// Its hold on the storage.
    pub fn claim(&self) -> &Claim {
        &self.claim
    }

    /// Deletes the manifests that are no longer kept beside `newest`, and then the files that none needs.
    pub fn clean_up(&mut self, newest: &Manifest) -> Result<()> {
        let names = self.storage.list()?;
        let older =
            || names.iter().filter_map(|name| number_of(name, MANIFEST)).filter(|&number| number < newest.number);
        for number in older().filter(|_| newest.phase == Phase::Running) {
            if !self.known.contains_key(&number)
                && let Ok(manifest) = self.read(number)
            {
                self.known.insert(number, Entry::of(&manifest));
            }
        }
        let (mut room, mut released) = (if newest.phase == Phase::Running { self.keep } else { 0 }, HashSet::new());
        for (number, entry) in std::mem::take(&mut self.known).into_iter().rev() {
            let counts = entry.is_checkpoint && entry.run == newest.mark.run && room > 0;
            room -= usize::from(counts);
            if counts || number == newest.number {
                self.known.insert(number, entry);
            } else {
                released.extend(entry.files);
            }
        }
        for number in older().filter(|number| !self.known.contains_key(number)) {
            self.storage.delete(&manifest_file(number))?;
            fail_point("manifest-deleted");
        }
        // A file of this attempt that no manifest has had may be on its way into the next.
        let is_settled = |name: &String| match Namer::attempt_of(name) {
            Some(attempt) if newest.phase == Phase::Running => attempt < newest.mark.attempt || released.contains(name),
            Some(attempt) => attempt <= newest.mark.attempt,
            None if is_module_file(name) => newest.phase != Phase::Running || released.contains(name),
            None => number_of(name, MARKER).is_some_and(|number| number < newest.number),
        };
        let is_needed = |name: &String| self.known.values().any(|entry| entry.files.contains(name));
        let unneeded = Vec::from_iter(names.iter().filter(|name| is_settled(name) && !is_needed(name)));
        files::for_each(self.storage.folder(), &unneeded, |name| self.storage.delete(name))
    }
}
