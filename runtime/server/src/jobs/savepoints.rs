//! A job's savepoints: a folder each, named by the time when it was asked for. They outlive the job.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use weir_checkpoint::{Phase, Snapshot};
use weir_control::{Answer, Request};
use weir_record::Report;
use weir_storage::files;

use super::Job;
use crate::host::Host;
use crate::model::Savepoint;
use crate::problem::{Outcome, Problem, unavailable_at};
use crate::show_time;

impl Host {
    pub fn savepoints(&self, job: &str) -> Outcome<Vec<Savepoint>> {
        let folder = self.savepoint_dir(job);
        let sizes = match weir_plan::is_job_name(job) {
            true => Snapshot::savepoints_in(&folder).map_err(|error| unavailable_at(&folder, &error))?,
            false => BTreeMap::new(),
        };
        Ok(sizes.into_iter().map(|(id, bytes)| self.describe_savepoint(job, id, Some(bytes))).collect())
    }

    fn describe_savepoint(&self, job: &str, id: String, bytes: Option<u64>) -> Savepoint {
        let time = jiff::Timestamp::strptime("%Y%m%d-%H%M%S-%f %z", format!("{id} +0000")).ok();
        let path = self.savepoint_dir(job).join(&id).display().to_string();
        Savepoint { id, path, time: time.map(|time| show_time(time.as_millisecond())), bytes }
    }

    fn savepoint(&self, job: &str, id: &str) -> Outcome<PathBuf> {
        let found = self.savepoints(job)?.into_iter().find(|savepoint| savepoint.id == id || savepoint.path == id);
        found.map(|savepoint| savepoint.path.into()).ok_or_else(|| {
            let report = Report::invalid(format!("job `{job}` has no savepoint `{id}`"));
            Problem::not_found(report.help(format!("`weir job savepoint {job} --list` shows those that it has")))
        })
    }

    /// The folder of one of a job's savepoints by its id; or by its path, of any job's or of one in an allowed folder.
    pub(super) fn find_savepoint(&self, job: &str, id_or_path: &str) -> Outcome<PathBuf> {
        let path = files::resolve(self.base(), id_or_path);
        let owner = path.parent().and_then(|folder| folder.file_name()?.to_str()).unwrap_or(job);
        self.savepoint(job, id_or_path).or_else(|problem| {
            if problem.status.is_server_error() {
                return Err(problem);
            }
            self.savepoint(owner, &path.to_string_lossy()).or_else(|_| {
                self.fence.check(&path)?;
                let names = match files::names(&path) {
                    Err(error) if files::is_url(&path) => return Err(unavailable_at(&path, &error)),
                    names => names.ok().filter(|_| Snapshot::is_savepoint(&path)).ok_or(problem)?,
                };
                names.iter().try_for_each(|name| self.fence.check(&path.join(name)))?;
                Ok(path.clone())
            })
        })
    }

    pub fn delete_savepoint(&self, job: &str, id: &str) -> Outcome<()> {
        let path = self.savepoint(job, id)?;
        self.catalog.require_own()?;
        files::remove_folder(&path).map_err(|error| unavailable_at(&path, &error))?;
        self.remove_empty_savepoint_dir(job);
        Ok(())
    }

    fn remove_empty_savepoint_dir(&self, job: &str) {
        // It stays if it holds any.
        _ = Some(self.savepoint_dir(job)).filter(|folder| !files::is_url(folder)).map(fs::remove_dir);
    }
}

impl Job {
    /// The id and the folder for another.
    pub(super) fn next_savepoint(&self) -> (String, PathBuf) {
        let id = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S-%3f").to_string();
        let path = self.host.savepoint_dir(&self.name).join(&id);
        (id, path)
    }

    pub(super) fn has_savepoint(&self, id: &str) -> bool {
        Snapshot::is_savepoint(&self.host.savepoint_dir(&self.name).join(id))
    }

    /// Makes one of its newest checkpoint, if it has any to go on from.
    pub(super) fn save_newest(&self) -> Outcome<Option<String>> {
        let Some(newest) = self.newest()?.filter(|newest| newest.manifest.phase == Phase::Running) else {
            return Ok(None);
        };
        let (id, path) = self.next_savepoint();
        newest.save_to(&path).map_err(|report| Problem::conflict(report.within("no savepoint could be made")))?;
        Ok(Some(id))
    }

    /// Takes one now, or if it is not running, makes one of its newest checkpoint.
    pub fn savepoint(&self) -> Outcome<Savepoint> {
        let _turn = self.turn()?;
        self.require_checkpoints("has no savepoints")?;
        let (id, path) = self.next_savepoint();
        let id = match self.ask(Request::Savepoint(path)) {
            Answer::Refused(report) | Answer::RolledBack(report) => return Err(Problem::conflict(report)),
            Answer::Unserved(why) => self.save_newest()?.ok_or_else(|| {
                let report = Report::failed(format!("job `{}` has no state to save: {why}", self.name));
                Problem::conflict(report.help("take a savepoint while it runs"))
            })?,
            Answer::Saved | Answer::Held(_) => id,
        };
        // A successor may have swept it away while it was incomplete.
        self.host.catalog.require_own()?;
        Ok(self.host.describe_savepoint(&self.name, id, None))
    }

    /// Removes what a crash has left of savepoints that were never complete.
    pub(super) fn sweep_savepoints(&self) {
        let folder = self.host.savepoint_dir(&self.name);
        let complete = Snapshot::savepoints_in(&folder).unwrap_or_default();
        for id in files::names(&folder).unwrap_or_default() {
            // What stays costs only space.
            if !complete.contains_key(&id) && Snapshot::require_free(&folder.join(&id)).is_ok() {
                let _ = files::remove_folder(&folder.join(id));
            }
        }
        self.host.remove_empty_savepoint_dir(&self.name);
    }
}
