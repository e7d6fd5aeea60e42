//! Whether a server that starts may have its storage. A data folder goes with one storage, for as long as no other
//! folder's server has taken that over.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weir_record::Report;
use weir_storage::{Storage, fail_point};

use super::journal::{Contents, Journal, Records, taken_over};
use super::{Catalog, FORMAT_WITH_STORAGE, JobRecord, job_key};
use crate::problem::{Outcome, unavailable};
use crate::{Settings, random_hex, shared, tell};

const BINDING: &str = "storage";

/// What the database knows of the storage.
#[derive(Serialize, Deserialize)]
struct Binding {
    url: PathBuf,
    /// The journal is this folder's if it ends in one of these. There are two while a term is being begun.
    terms: Vec<String>,
    /// Until then the data folder has the only copy of its modules, jobs and state.
    has_moved: bool,
}

impl Catalog {
    /// Begins a term in the storage's journal, and takes the records from there.
    pub fn join(&mut self, settings: &Settings) -> Outcome<()> {
        let (term, storage) = (random_hex::<8>()?, settings.storage.as_deref());
        if let Some(Binding { url, has_moved: true, .. }) = self.get(BINDING)?
            && Some(url.as_path()) != storage
        {
            let report = Report::invalid(format!("this server keeps its jobs in `{}`", url.display()));
            return Err(report.help("give that as its `--storage`, or start with another `--data-dir`").into());
        }
        let Some(storage) = storage else { return Ok(()) };
        loop {
            let found = Journal::read(storage)?;
            let has_moved = self.admit(storage, found.as_ref(), settings.may_rebuild)?;
            let bind = |terms| self.put(BINDING, &Binding { url: storage.into(), terms, has_moved });
            bind(found.iter().map(|found| found.term.clone()).chain([term.clone()]).collect())?;
            let (last, records) = found.map(|found| (found.number, found.records)).unwrap_or_default();
            let Some(journal) = Journal::claim(storage, &term, last, &records)? else { continue };
            fail_point("storage-claimed");
            bind(vec![term])?;
            if has_moved {
                self.put("format", &FORMAT_WITH_STORAGE)?;
                self.apply(&self.records()?.into_keys().map(|key| (key, None)).chain(records).collect())?;
            }
            self.journal = Some(journal);
            return Ok(());
        }
    }

    /// Refuses a storage that is not this server's to take. Otherwise it says whether that has the server's jobs.
    fn admit(&self, storage: &Path, found: Option<&Contents>, may_rebuild: bool) -> Outcome<bool> {
        let binding = self.get::<Binding>(BINDING)?.filter(|binding| binding.url == storage);
        let (shown, is_new) = (storage.display(), self.records()?.is_empty());
        let is_used = || Storage::new(storage).list().map(|names| names.iter().any(|name| shared::is_folder(name)));
        let (message, help) = match (binding, found) {
            (Some(own), Some(found)) if own.terms.contains(&found.term) => return Ok(own.has_moved),
            (Some(Binding { has_moved: false, .. }), Some(_)) => (
                format!("another server has taken `{shown}` before this one had copied its jobs there"),
                "keep this data folder, which has the only copy of them, and give it another `--storage`",
            ),
            (Some(_), Some(_)) => return Err(taken_over(storage).into()),
            (Some(Binding { has_moved: true, .. }), None) => {
                (format!("this server's catalog is no longer in `{shown}`"), "mount the storage, or put its files back")
            }
            (None, Some(_)) if !is_new => (
                format!("`{shown}` is another server's, and this one has modules or jobs of its own"),
                "give this one another `--storage`; to rebuild that server, give a new `--data-dir` and `--rebuild`",
            ),
            (None, Some(_)) if !may_rebuild => (
                format!("`{shown}` is another server's"),
                "to take over its modules and jobs, which ends it if it still runs, add `--rebuild`",
            ),
            (None, Some(_)) => {
                tell(&format!("rebuilding from {shown}"));
                return Ok(true);
            }
            (None, None) if is_new && may_rebuild => (
                format!("`{shown}` has no server to rebuild"),
                "check the URL, and that it is mounted; for a new server, leave out `--rebuild`",
            ),
            (_, None) if is_used().map_err(unavailable)? => {
                (format!("`{shown}` is in use, but has no server's catalog"), "give `--storage` a new or empty folder")
            }
            (_, None) => return Ok(false),
        };
        Err(Report::invalid(message).help(help).into())
    }

    /// Whether it has a storage to which its modules, jobs and state have yet to be copied.
    pub fn has_yet_to_move(&self) -> Outcome<bool> {
        Ok(self.journal.is_some() && self.get::<Binding>(BINDING)?.is_some_and(|binding| !binding.has_moved))
    }

    /// Copies the records, with these for its jobs, once all that they need is in the storage.
    pub fn finish_move(&self, jobs: &[JobRecord]) -> Outcome<()> {
        let mut records: Records = self.records()?;
        for job in jobs {
            records.extend(super::record(&job_key(&job.name), job)?);
        }
        self.change(&records)?;
        let binding = self.get::<Binding>(BINDING)?.ok_or_else(|| Report::internal("the server has no storage"))?;
        self.put("format", &FORMAT_WITH_STORAGE)?;
        self.put(BINDING, &Binding { has_moved: true, ..binding })
    }
}
