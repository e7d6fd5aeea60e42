//! The catalog in shared storage: one sequence of entries, in which each number can be taken only once.
//!
//! ```text
//! entry-7   { "format": 1, "term": "9c1f…", "is_whole": true,  "records": { "job/a": {…}, "module/m/…": {…} } }
//! entry-8   { "format": 1, "term": "9c1f…", "is_whole": false, "records": { "job/a": null } }
//! ```
//!
//! Each start of a server is a new *term*, and begins with a whole entry. So a server that was replaced finds its next
//! number taken, or a later one there, and what it adds is never read.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use weir_record::{Report, Result};
use weir_storage::Storage;

use super::FORMAT;
use crate::lock;
use crate::problem::{Outcome, unavailable};

const ENTRY: &str = "entry-";

/// How many entries follow a whole one. The next is whole again, and all before it are deleted.
const CHANGES: u32 = 32;

/// By key. `None` deletes one.
pub type Records = BTreeMap<String, Option<Box<RawValue>>>;

#[derive(Serialize, Deserialize)]
struct Entry {
    format: u32,
    term: String,
    is_whole: bool,
    records: Records,
}

/// What a journal comes to.
pub struct Contents {
    /// Those of its newest entry.
    pub number: u64,
    pub term: String,
    pub records: Records,
}

/// One term's hold on the journal.
pub struct Journal {
    storage: Storage,
    term: String,
    /// The number of the last entry that it knows to be there.
    last: AtomicU64,
    /// How many more may be added before a whole one.
    room: Mutex<u32>,
    is_replaced: AtomicBool,
}

fn folder(storage: &Path) -> Storage {
    Storage::new(storage.join("journal"))
}

fn file(number: u64) -> String {
    format!("{ENTRY}{number}")
}

fn numbers(storage: &Storage) -> Result<Vec<u64>> {
    Ok(storage.list()?.iter().filter_map(|name| name.strip_prefix(ENTRY)?.parse().ok()).collect())
}

fn newest(storage: &Storage) -> Result<u64> {
    Ok(numbers(storage)?.into_iter().max().unwrap_or(0))
}

fn damaged(storage: &Storage, number: u64, how: impl ToString) -> Report {
    Report::failed(format!("`{}` is damaged", storage.folder().join(file(number)).display()))
        .detail(how.to_string())
        .help("put it back from a backup of the storage")
}

fn read_entry(storage: &Storage, number: u64) -> Result<Option<Entry>> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let Some(bytes) = storage.read(&file(number))? else { return Ok(None) };
    match serde_json::from_slice(&bytes) {
        Ok(Head { format }) if format > FORMAT => Err(super::too_new(storage.folder(), format)),
        _ => serde_json::from_slice(&bytes).map(Some).map_err(|error| damaged(storage, number, error)),
    }
}

/// The report for a server whose storage has become another's.
pub fn taken_over(storage: &Path) -> Report {
    Report::failed(format!("another server has taken over `{}`", storage.display()))
        .detail("it has this one's modules and jobs now")
        .help("leave this one off; to take them back, delete `catalog` in its `--data-dir`, and add `--rebuild`")
}

impl Journal {
    /// `None` if the storage has none.
    pub fn read(storage: &Path) -> Result<Option<Contents>> {
        let storage = folder(storage);
        let (mut number, mut entries) = (newest(&storage)?, Vec::<Entry>::new());
        while number > 0 && entries.last().is_none_or(|entry| !entry.is_whole) {
            let next = number.saturating_sub(entries.len() as u64);
            match read_entry(&storage, next)? {
                Some(entry) => entries.push(entry),
                None => match newest(&storage)? {
                    // A server that still runs has deleted it meanwhile.
                    later if later > number => (number, entries) = (later, Vec::new()),
                    _ => return Err(damaged(&storage, next, "it is missing")),
                },
            }
        }
        let Some(term) = entries.first().map(|entry| entry.term.clone()) else { return Ok(None) };
        let mut records = Records::new();
        entries.into_iter().rev().for_each(|entry| records.extend(entry.records));
        records.retain(|_, value| value.is_some());
        Ok(Some(Contents { number, term, records }))
    }

    /// Begins a term after the entry `last`, with all that was read up to there. `None` if another has come meanwhile.
    pub fn claim(storage: &Path, term: &str, last: u64, records: &Records) -> Outcome<Option<Self>> {
        let (storage, (room, is_replaced)) = (folder(storage), Default::default());
        storage.make().and_then(|()| storage.require_exclusive_names()).map_err(unavailable)?;
        let journal = Self { storage, term: term.into(), last: last.into(), room, is_replaced };
        match journal.add(records, || Ok(Records::new())) {
            Err(_) if journal.replaced().is_some() => Ok(None),
            added => added.map(|()| Some(journal)),
        }
    }

    /// Adds changes, durably. `all` gives the records as they were before.
    pub fn add(&self, changes: &Records, all: impl Fn() -> Outcome<Records>) -> Outcome<()> {
        self.replaced().map_or(Ok(()), Err).map_err(unavailable)?;
        let mut room = lock(&self.room);
        // An entry that seems to have failed may be there all the same. The next is whole, and so undoes it.
        let mut left = std::mem::take(&mut *room);
        loop {
            let mut records = if left == 0 { all()? } else { Records::new() };
            records.extend(changes.clone());
            let entry = Entry { format: FORMAT, term: self.term.clone(), is_whole: left == 0, records };
            if self.put(&entry).map_err(unavailable)? {
                *room = left.checked_sub(1).unwrap_or(CHANGES);
                return Ok(());
            }
            left = 0;
        }
    }

    /// False if the next number was taken by an entry of this very term.
    fn put(&self, entry: &Entry) -> Result<bool> {
        let (number, bytes) = (self.last.load(SeqCst) + 1, serde_json::to_vec(entry).map_err(Report::internal)?);
        let is_added = self.storage.put_new(&file(number), &bytes, || ())?;
        if !is_added && read_entry(&self.storage, number)?.is_none_or(|found| found.term != self.term) {
            return Err(self.give_up());
        }
        self.last.store(number, SeqCst);
        // The number may have been free only because a successor has cleaned up.
        self.require_own()?;
        if is_added && entry.is_whole {
            // What stays costs only space.
            let older = numbers(&self.storage).unwrap_or_default().into_iter().filter(|&older| older < number);
            _ = older.map(file).try_for_each(|name| self.storage.delete(&name));
            _ = self.storage.remove_unfinished();
        }
        Ok(is_added)
    }

    /// Refuses if a later term has begun, or the storage is not there.
    pub fn require_own(&self) -> Result<()> {
        let (own, mut deleted) = (self.last.load(SeqCst), 0);
        while self.replaced().is_none() {
            let newest = newest(&self.storage)?;
            if newest == own {
                return Ok(());
            } else if newest < own || newest == deleted {
                return Err(Report::failed(format!("`{}` has lost its newest entry", self.storage.folder().display()))
                    .help("check that the server's `--storage` is mounted"));
            }
            match read_entry(&self.storage, newest)? {
                Some(entry) if entry.term == self.term => return Ok(()),
                Some(_) => break,
                // There must be a later one by now.
                None => deleted = newest,
            }
        }
        Err(self.give_up())
    }

    fn give_up(&self) -> Report {
        self.is_replaced.store(true, SeqCst);
        taken_over(self.storage.folder().parent().unwrap_or(self.storage.folder()))
    }

    /// The report that a later term has begun, once that has been noticed.
    pub fn replaced(&self) -> Option<Report> {
        self.is_replaced.load(SeqCst).then(|| self.give_up())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::catalog::{JobRecord, ModuleRecord, module_key, record};

    fn keys(storage: &Path) -> Vec<String> {
        Journal::read(storage).unwrap().unwrap().records.into_keys().collect()
    }

    fn add(journal: &Journal, key: &str) -> Outcome<()> {
        journal.add(&record(key, &1)?, || record("kept", &1))
    }

    fn claim(storage: &Path, term: &str, last: u64) -> Option<Journal> {
        Journal::claim(storage, term, last, &record("kept", &1).unwrap()).unwrap()
    }

    #[test]
    fn a_replaced_term_adds_nothing_even_once_its_next_number_is_free_again() {
        for changes in [0, CHANGES + 1] {
            let folder = tempfile::tempdir().unwrap();
            let (old, new) = (claim(folder.path(), "old", 0).unwrap(), claim(folder.path(), "new", 1).unwrap());
            (0..changes).for_each(|_| add(&new, "kept").unwrap());
            assert_eq!(numbers(&new.storage).unwrap(), [u64::from(changes) + 2]);
            assert!(add(&old, "stale").is_err() && old.replaced().is_some());
            assert!(claim(folder.path(), "late", 1).is_none());
            add(&new, "new").unwrap();
            assert_eq!(keys(folder.path()), ["kept", "new"]);
        }
    }

    #[test]
    fn an_entry_that_got_through_unanswered_is_undone_by_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let journal = claim(folder.path(), "own", 0).unwrap();
        add(&journal, "unanswered").unwrap();
        journal.last.store(1, SeqCst);
        journal.require_own().unwrap();
        add(&journal, "next").unwrap();
        assert_eq!(keys(folder.path()), ["kept", "next"]);
    }

    #[test]
    fn a_journal_of_format_1_is_read_whole() {
        let storage = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stored/format-1");
        let records = Journal::read(&storage).unwrap().unwrap().records;
        let stored = |key: &str| serde_json::from_str::<Value>(records[key].as_ref().unwrap().get()).unwrap();
        let job: JobRecord = serde_json::from_value(stored("job/shop")).unwrap();
        assert_eq!((json!(job), job.pins().count()), (stored("job/shop"), 2));
        for key in job.pins().map(module_key) {
            assert_eq!(json!(serde_json::from_value::<ModuleRecord>(stored(&key)).unwrap()), stored(&key));
        }
    }

    #[test]
    fn a_gap_damage_and_a_newer_format_are_refused() {
        let gap = r#"{ "format": 1, "term": "a", "is_whole": false, "records": {} }"#;
        for (text, fault) in [(gap, "entry-1` is damaged"), ("{", "entry-2` is damaged"), (r#"{"format":2}"#, "newer")]
        {
            let root = tempfile::tempdir().unwrap();
            folder(root.path()).make().unwrap();
            folder(root.path()).put_new(&file(2), text.as_bytes(), || ()).unwrap();
            assert!(Journal::read(root.path()).err().unwrap().message().contains(fault), "{fault}");
        }
    }
}
