//! What a server keeps in its `--storage`, so that workers reach it and another server can take over.
//!
//! ```text
//! journal/                     its catalog
//! modules/SHA256.wasm
//! jobs/NAME/checkpoints-ID/    by the job's id, so that a new job never meets the state of an earlier one
//! jobs/NAME/dead-letters/
//! savepoints/NAME/ID/
//! ```

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use weir_checkpoint::Snapshot;
use weir_connectors::folder_identity;
use weir_plan::{CHECKPOINT_FOLDER, Plan};
use weir_record::{Report, Result, threads};
use weir_sandbox::{digest_of, stored_module};
use weir_storage::files::{self, is_url};
use weir_storage::{Storage, fail_point, local};

use crate::access::write_private;
use crate::host::Host;
use crate::jobs::planned_checkpoints;
use crate::problem::{Outcome, unavailable, unavailable_at, unusable};
use crate::tell;

/// How often a server looks whether it has been replaced.
const WATCH: Duration = Duration::from_secs(2);

/// Whether a server has a folder of this name for files, which it may delete.
pub fn is_folder(name: &str) -> bool {
    ["modules", "jobs", "savepoints"].contains(&name)
}

/// One spelling for a storage. It refuses one that jobs could reach, or that is not apart from the server's secrets.
pub fn locate(storage: &Path, data_dir: &Path, allowed: &[PathBuf]) -> Outcome<PathBuf> {
    let own = folder_identity(storage);
    let overlaps = |other: &Path| own.starts_with(other) || other.starts_with(&own);
    let (fault, help) = match allowed.iter().find(|folder| overlaps(folder)) {
        _ if !is_url(storage) && storage.to_string_lossy().contains("://") => {
            ("it is neither a folder nor on S3 or HDFS".into(), "give a path, or a URL such as `s3://bucket/weir`")
        }
        _ if overlaps(data_dir) => {
            ("it overlaps the data folder".into(), "keep the two apart, since only that one may hold secrets")
        }
        Some(folder) => (
            format!("it overlaps `{}`, which jobs may use", folder.display()),
            "put the two side by side, as in `--storage /mnt/weir/storage --allow-path /mnt/weir/files`",
        ),
        None => return Ok(own),
    };
    Err(Report::invalid(format!("`{}` cannot be the `--storage`: {fault}", storage.display())).help(help).into())
}

fn module_file(digest: &str) -> String {
    stored_module(Path::new(""), digest).to_string_lossy().into()
}

/// Makes `to` a copy of a flat folder, whatever an earlier try has left there.
fn copy_folder(from: &Path, to: &Path) -> Outcome<()> {
    files::remove_folder(to).map_err(|error| unavailable_at(to, &error))?;
    let (from, to) = (Storage::new(from), Storage::new(to));
    let copy = |name: &String| from.open(name)?.map_or(Ok(()), |file| to.copy(file, name));
    to.make().and_then(|()| from.list()?.iter().try_for_each(copy)).and_then(|()| to.sync()).map_err(unavailable)
}

impl Host {
    /// Where a job without a `checkpoint.url` keeps its checkpoints, if that is not in its state folder.
    pub fn shared_checkpoints(&self, job: &str, id: &str) -> Option<PathBuf> {
        Some(self.settings.storage.as_ref()?.join("jobs").join(job).join(format!("{CHECKPOINT_FOLDER}-{id}")))
    }

    /// Where a job that has a `checkpoint.url` keeps them, if a rebuilt server would have to know.
    pub fn chosen_checkpoints(&self, Plan { recovery, .. }: &Plan) -> Option<PathBuf> {
        let is_chosen = recovery.checkpoints.is_some() && !recovery.folder.starts_with(self.settings.storage.as_ref()?);
        is_chosen.then(|| folder_identity(&recovery.folder))
    }

    fn shared_modules(&self) -> Option<Storage> {
        Some(Storage::new(self.settings.storage.as_ref()?.join("modules")))
    }

    /// Copies a module to the storage, unless that has it undamaged.
    pub fn share_module(&self, digest: &str, file: &Path) -> Outcome<()> {
        let Some(storage) = self.shared_modules() else { return Ok(()) };
        let (name, bytes) = (module_file(digest), fs::read(file).map_err(|error| unusable(file, error))?);
        self.catalog.require_own()?;
        let share = || {
            match storage.read(&name)? {
                Some(found) if found == bytes => return Ok(()),
                Some(_) => storage.delete(&name)?,
                None => storage.make()?,
            }
            storage.put_new(&name, &bytes, || ()).map(drop)
        };
        share().map_err(unavailable)
    }

    /// The same for one that was copied just now, and that only a sweep can have deleted since.
    pub fn keep_module_shared(&self, digest: &str, file: &Path) -> Outcome<()> {
        let found = self.shared_modules().map(|storage| storage.open(&module_file(digest))).transpose();
        if let Some(None) = found.map_err(unavailable)? { self.share_module(digest, file) } else { Ok(()) }
    }

    /// Fetches the modules that the data folder lacks. One that is lost keeps only its own jobs from running.
    pub fn fetch_modules(&self) -> Outcome<()> {
        let Some(storage) = self.shared_modules() else { return Ok(()) };
        for pin in self.live_modules(None)?.into_iter().map(|module| module.pin) {
            let path = stored_module(&self.children.modules, &pin.digest);
            if !path.exists() {
                match storage.read(&module_file(&pin.digest))?.filter(|bytes| digest_of(bytes) == pin.digest) {
                    Some(bytes) => write_private(&path, &bytes)?,
                    None => tell(&format!("module `{pin}` is missing or damaged in the storage; upload it again")),
                }
            }
        }
        Ok(())
    }

    /// Deletes the modules that no version has.
    pub fn sweep_shared_modules(&self) -> Outcome<()> {
        let Some(storage) = self.shared_modules() else { return Ok(()) };
        let kept = Vec::from_iter(self.live_modules(None)?.iter().map(|module| module_file(&module.pin.digest)));
        let names = storage.list().unwrap_or_default();
        // After the listing, so that none in it is a successor's.
        if self.catalog.require_own().is_ok() {
            // What stays costs only space.
            let mut unused = names.iter().filter(|name| name.ends_with(".wasm") && !kept.contains(name));
            _ = unused.try_for_each(|name| storage.delete(name));
        }
        Ok(())
    }

    /// Copies all that a server has from before it had a storage. No job runs meanwhile, and a crash has it start over.
    pub fn move_to_storage(&self) -> Outcome<()> {
        for pin in self.live_modules(None)?.into_iter().map(|module| module.pin) {
            self.share_module(&pin.digest, &stored_module(&self.children.modules, &pin.digest))?;
        }
        let savepoints = self.settings.data_dir.join("savepoints");
        let failed = |error| unusable(&savepoints, error);
        for job in local::names(&savepoints).map_err(failed)? {
            for id in Snapshot::savepoints_in(&savepoints.join(&job)).map_err(failed)?.into_keys() {
                copy_folder(&savepoints.join(&job).join(&id), &self.savepoint_dir(&job).join(&id))?;
            }
        }
        let mut jobs = self.catalog.jobs()?;
        for job in &mut jobs {
            let state_dir = self.state_dir(&job.name);
            let last = weir_control::last_checkpoint_folder(&state_dir);
            let last = Some(last).filter(|last| !last.starts_with(&state_dir));
            if let Some(shared) = self.shared_checkpoints(&job.name, &job.id) {
                copy_folder(&state_dir.join(CHECKPOINT_FOLDER), &shared)?;
            }
            // The last run may have been a failed trial of another job file, and there may have been none.
            job.current.checkpoints = planned_checkpoints(self, job).unwrap_or_else(|_| last.clone());
            job.pending.iter_mut().for_each(|(revision, _)| revision.checkpoints.clone_from(&last));
            for revision in [&mut job.current].into_iter().chain(job.pending.as_mut().map(|(revision, _)| revision)) {
                revision.variables = self.catalog.variables(revision)?.into_keys().collect();
            }
            tell(&format!("job `{}`: copied to the storage", job.name));
        }
        fail_point("storage-filled");
        self.catalog.finish_move(&jobs)
    }

    /// Has the catalog notice a successor, even if nothing is asked of the server.
    pub fn watch_storage(self: &Arc<Self>) -> Result<()> {
        let host = self.clone();
        let watch = move || {
            while host.catalog.replaced().is_none() {
                std::thread::sleep(WATCH);
                // Any other fault is reported to whoever needs the storage.
                _ = host.catalog.require_own();
            }
        };
        if self.settings.storage.is_some() { threads::spawn("storage", watch) } else { Ok(()) }
    }
}
