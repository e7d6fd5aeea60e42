//! What the server knows of its modules and jobs, in sled. Every change is flushed before it is acknowledged.
//!
//! The values of a job's variables are not in it, since sled does not erase what is deleted. They are in files beside it.
//!
//! On a server with storage every change goes to the [journal] there first, and sled is the copy that is read.

mod joining;
mod journal;
mod records;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::to_raw_value;
use weir_record::Report;
use weir_storage::local;

use self::journal::{Journal, Records};
pub use self::records::*;
use crate::access::write_private;
use crate::lock;
use crate::problem::{Outcome, Problem, unavailable, unusable};

/// The version of the catalog's format.
const FORMAT: u32 = 1;
/// That of a database whose jobs have gone to a storage. A version that knows of none would resume them from stale state.
const FORMAT_WITH_STORAGE: u32 = 2;

/// How the keys of modules and jobs start. The other keys are the data folder's alone.
const SHARED: [&str; 2] = ["module/", "job/"];

const CACHE_BYTES: u64 = 4 << 20;
/// Garbage is freed two epochs after it was handed over.
const COLLECTIONS: usize = 3;

pub type Variables = BTreeMap<String, String>;

pub struct Catalog {
    database: sled::Db,
    folder: PathBuf,
    variables: PathBuf,
    /// Held while modules come or go, and while a job takes one on.
    modules: Mutex<()>,
    journal: Option<Journal>,
    /// Held while the journal is ahead of the database.
    changing: Mutex<()>,
}

impl Catalog {
    pub fn open(data_dir: &Path) -> Outcome<Self> {
        let folder = data_dir.join("catalog");
        let config = sled::Config::new().path(&folder).cache_capacity(CACHE_BYTES).flush_every_ms(None);
        Self::over(config.open().map_err(|error| unusable(&folder, error))?, data_dir)
    }

    fn over(database: sled::Db, data_dir: &Path) -> Outcome<Self> {
        let (folder, variables) = (data_dir.join("catalog"), data_dir.join("variables"));
        local::make_folder(&variables).map_err(|error| unusable(&variables, error))?;
        let (modules, journal, changing) = Default::default();
        let catalog = Self { database, folder, variables, modules, journal, changing };
        match catalog.get("format")? {
            None => catalog.put("format", &FORMAT)?,
            Some(FORMAT | FORMAT_WITH_STORAGE) => {}
            Some(other) => return Err(too_new(data_dir, other).into()),
        }
        Ok(catalog)
    }

    fn failed(&self, error: impl std::fmt::Display) -> Problem {
        unusable(&self.folder, error)
    }

    fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Outcome<T> {
        serde_json::from_slice(bytes).map_err(|error| self.failed(error))
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Outcome<Option<T>> {
        self.database.get(key).map_err(|error| self.failed(error))?.map(|bytes| self.decode(&bytes)).transpose()
    }

    fn all<T: DeserializeOwned>(&self, prefix: &str) -> Outcome<Vec<T>> {
        let values = self.database.scan_prefix(prefix).values();
        values.map(|bytes| self.decode(&bytes.map_err(|error| self.failed(error))?)).collect()
    }

    /// All modules and jobs.
    fn records(&self) -> Outcome<Records> {
        let decode = |found: sled::Result<(sled::IVec, sled::IVec)>| {
            let (key, bytes) = found.map_err(|error| self.failed(error))?;
            Ok((String::from_utf8_lossy(&key).into(), self.decode(&bytes)?))
        };
        SHARED.iter().flat_map(|prefix| self.database.scan_prefix(prefix)).map(decode).collect()
    }

    /// Changes the database alone, all at once.
    fn apply(&self, changes: &Records) -> Outcome<()> {
        let mut batch = sled::Batch::default();
        for (key, value) in changes {
            match value {
                Some(value) => batch.insert(key.as_str(), value.get()),
                None => batch.remove(key.as_str()),
            }
        }
        let applied = self.database.apply_batch(batch).and_then(|()| self.database.flush());
        // sled leaves the old versions to this collector, which by itself runs only after hundreds of changes.
        (0..COLLECTIONS).for_each(|_| crossbeam_epoch::pin().flush());
        applied.map(drop).map_err(|error| self.failed(error))
    }

    fn put(&self, key: &str, value: &impl Serialize) -> Outcome<()> {
        self.apply(&record(key, value)?)
    }

    /// Changes the journal, and then the database.
    fn change(&self, changes: &Records) -> Outcome<()> {
        let _changing = lock(&self.changing);
        self.journal.iter().try_for_each(|journal| journal.add(changes, || self.records()))?;
        self.apply(changes)
    }

    /// Refuses if the storage is no longer this server's, or cannot tell.
    pub fn require_own(&self) -> Outcome<()> {
        self.journal.iter().try_for_each(Journal::require_own).map_err(unavailable)
    }

    /// The report that another server has taken over, once that has been noticed.
    pub fn replaced(&self) -> Option<Report> {
        self.journal.as_ref()?.replaced()
    }

    pub fn hold_modules(&self) -> MutexGuard<'_, ()> {
        lock(&self.modules)
    }

    /// The versions of one module or of all, oldest first, with those that have been deleted.
    pub fn modules(&self, name: Option<&str>) -> Outcome<Vec<ModuleRecord>> {
        self.all(&name.map_or("module/".into(), |name| format!("module/{name}/")))
    }

    pub fn module(&self, pin: &Pin) -> Outcome<ModuleRecord> {
        self.get(&module_key(pin))?.filter(|module: &ModuleRecord| !module.is_deleted).ok_or_else(|| {
            Problem::conflict(Report::invalid(format!("module `{pin}` has been deleted")).help("upload it again"))
        })
    }

    pub fn put_module(&self, module: &ModuleRecord) -> Outcome<()> {
        self.change(&record(&module_key(&module.pin), module)?)
    }

    pub fn jobs(&self) -> Outcome<Vec<JobRecord>> {
        self.all("job/")
    }

    /// It refuses a job whose modules have been deleted since it was checked.
    pub fn put_job(&self, job: &JobRecord) -> Outcome<()> {
        let _modules = self.hold_modules();
        job.pins().try_for_each(|pin| self.module(pin).map(drop))?;
        self.change(&record(&job_key(&job.name), job)?)
    }

    pub fn delete_job(&self, name: &str) -> Outcome<()> {
        // One that was refused because the storage is out must not need that to go away.
        let is_there = self.database.contains_key(job_key(name)).map_err(|error| self.failed(error))?;
        if is_there { self.change(&[(job_key(name), None)].into()) } else { Ok(()) }
    }

    /// The names of a revision's variables, if their values were lost with another data folder.
    pub fn lost_variables<'a>(&self, revision: &'a Revision) -> &'a [String] {
        let is_lost = !revision.variables.is_empty() && !self.variables.join(&revision.label).exists();
        if is_lost { &revision.variables } else { &[] }
    }

    pub fn variables(&self, revision: &Revision) -> Outcome<Variables> {
        let path = self.variables.join(&revision.label);
        let read = || self.decode(&fs::read(&path).map_err(|error| unusable(&path, error))?);
        if revision.has_variables { read() } else { Ok(Variables::new()) }
    }

    pub fn put_variables(&self, revision: &Revision, variables: &Variables) -> Outcome<()> {
        let bytes = serde_json::to_vec(variables).map_err(Report::internal)?;
        if revision.has_variables { write_private(&self.variables.join(&revision.label), &bytes) } else { Ok(()) }
    }

    /// One that stays is erased when the server next starts.
    pub fn erase_variables(&self, revision: &Revision) {
        let _ = fs::remove_file(self.variables.join(&revision.label));
    }

    pub fn erase_unused_variables(&self) -> Outcome<()> {
        let jobs = self.jobs()?;
        let used = BTreeSet::from_iter(jobs.iter().flat_map(JobRecord::revisions).map(|revision| &revision.label));
        let erase = |names: Vec<String>| {
            names
                .iter()
                .filter(|name| !used.contains(name))
                .try_for_each(|name| fs::remove_file(self.variables.join(name)))
        };
        local::names(&self.variables).and_then(erase).map_err(|error| unusable(&self.variables, error))
    }
}

fn too_new(folder: &Path, format: u32) -> Report {
    Report::failed(format!("`{}` was written by a newer version of Weir", folder.display()))
        .detail(format!("its catalog has format {format}, which this version does not read"))
        .help("start that version or a later one")
}

fn record(key: &str, value: &impl Serialize) -> Outcome<Records> {
    Ok([(key.into(), Some(to_raw_value(value).map_err(Report::internal)?))].into())
}

fn job_key(name: &str) -> String {
    format!("job/{name}")
}

fn module_key(pin: &Pin) -> String {
    format!("module/{}/{:010}", pin.name, pin.version)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn catalog_with(folder: &Path, entries: &Value) -> Outcome<Catalog> {
        let database = sled::open(folder.join("catalog")).unwrap();
        for (key, value) in entries.as_object().unwrap() {
            database.insert(key, value.to_string().as_bytes()).unwrap();
        }
        Catalog::over(database, folder)
    }

    #[test]
    fn a_catalog_of_format_1_is_read_whole_and_a_newer_one_is_refused() {
        let [folder, newer] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let stored: Value =
            serde_json::from_str(include_str!("../../../../tests/stored/format-1/catalog.json")).unwrap();
        let catalog = catalog_with(folder.path(), &stored).unwrap();
        let job = catalog.jobs().unwrap().remove(0);
        assert_eq!(json!(job), stored["job/shop"]);
        for pin in job.pins() {
            assert_eq!(json!(catalog.module(pin).unwrap()), stored[module_key(pin)]);
        }
        let refusal = catalog_with(newer.path(), &json!({ "format": FORMAT_WITH_STORAGE + 1 })).err().unwrap();
        assert!(refusal.report.message().contains("a newer version"));
    }
}
