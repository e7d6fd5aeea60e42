//! A job's own folder: who has it, and where its checkpoints were last kept.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use weir_checkpoint::{Log, Phase, Snapshot};
use weir_dataflow::is_spill_folder;
use weir_plan::CHECKPOINT_FOLDER;
use weir_record::{Blame, Report, Result};
use weir_storage::{Fence, Storage, local};

use crate::keeper;
use crate::outputs::{self, absolute};

/// Holds the path of the checkpoints, if they are not in the state folder.
const POINTER: &str = "checkpoints.path";
/// Its name until it is whole.
const NEW_POINTER: &str = ".checkpoints.path.new";

/// How often [`take_over`] races a process that is still adding checkpoints.
const RACES: usize = 100;

fn unusable(state_dir: &Path, error: &io::Error) -> Report {
    Report::invalid(format!("cannot keep the job's state in `{}`: {error}", state_dir.display()))
        .help("free some space or give another folder with `--state-dir`, or set `checkpoint: false`")
}

/// Takes the folder for as long as the file is open. The system releases it however the process ends.
pub fn lock(state_dir: &Path) -> Result<File> {
    let unusable = |error: io::Error| unusable(state_dir, &error);
    let file = local::lock_folder(state_dir).map_err(unusable)?.ok_or_else(|| {
        Report::failed(format!("another process is running this job, with its state in `{}`", state_dir.display()))
            .help("stop that one first, or give this one a folder of its own with `--state-dir`")
    })?;
    for name in local::names(state_dir).map_err(unusable)?.iter().filter(|name| is_spill_folder(name)) {
        // One that stays costs only space.
        let _ = fs::remove_dir_all(state_dir.join(name));
    }
    Ok(file)
}

/// Where the last run kept its checkpoints.
pub fn last_checkpoint_folder(state_dir: &Path) -> PathBuf {
    fs::read_to_string(state_dir.join(POINTER)).map_or_else(|_| state_dir.join(CHECKPOINT_FOLDER), PathBuf::from)
}

/// Notes where a run keeps them.
///
/// # Errors
/// If the state folder cannot be written.
pub fn remember_checkpoint_folder(state_dir: &Path, folder: &Path) -> Result<()> {
    let noted = match folder == state_dir.join(CHECKPOINT_FOLDER) {
        true => local::unless_gone(fs::remove_file(state_dir.join(POINTER))),
        false if last_checkpoint_folder(state_dir) == Path::new(&absolute(folder)) => Ok(()),
        false => write_pointer(state_dir, &absolute(folder)),
    };
    noted.map_err(|error| unusable(state_dir, &error))
}

/// In one durable step, since a server finds a job's checkpoints only through it.
fn write_pointer(state_dir: &Path, folder: &str) -> io::Result<()> {
    local::make_folder(state_dir)?;
    let mut file = File::create(state_dir.join(NEW_POINTER))?;
    file.write_all(folder.as_bytes())?;
    file.sync_data()?;
    fs::rename(state_dir.join(NEW_POINTER), state_dir.join(POINTER))?;
    local::sync_folder(state_dir)
}

/// The newest manifest of the job that has this state folder, if it has any that is not damaged. A `checkpoint.url` must
/// lead within `fence`.
///
/// # Errors
/// If it cannot be read for another reason.
pub fn newest(state_dir: &Path, fence: &Fence) -> Result<Option<Snapshot>> {
    let storage = match last_checkpoint_folder(state_dir) {
        own if own == state_dir.join(CHECKPOINT_FOLDER) => Storage::new(own),
        other => Storage::new(other).within(fence),
    };
    let log = Log::new(storage.clone(), 1);
    match log.newest_number()? {
        0 => Ok(None),
        number => Ok(log.try_read(number)?.ok().map(|manifest| Snapshot { manifest, storage })),
    }
}

/// Keeps any process that still runs the job, on whatever machine, from adding another checkpoint.
///
/// # Errors
/// If its checkpoints cannot be read or added to, or `may_take` says that the job is a successor's by now.
pub fn take_over(state_dir: &Path, fence: &Fence, may_take: impl Fn() -> Result<()>) -> Result<()> {
    let mut races = 0;
    while let Some(Snapshot { storage, mut manifest }) =
        newest(state_dir, fence)?.filter(|newest| newest.manifest.phase != Phase::Finished)
    {
        may_take()?;
        let mut log = Log::new(storage, 1);
        match keeper::claim(&mut log, &mut manifest) {
            Err(_) if races < RACES && log.newest_number()? >= manifest.number => races += 1,
            claimed => return claimed,
        }
    }
    Ok(())
}

/// Gives up a job that is not running: publishes what it has checkpointed, and deletes its state but not its dead
/// letters. Under a `checkpoint.url` only a checkpoint whose revision starts with `owner` counts as its own.
///
/// # Errors
/// If it is running, or a folder cannot be changed.
pub fn forget(state_dir: &Path, fence: &Fence, owner: &str) -> Result<()> {
    if !state_dir.exists() {
        return Ok(());
    }
    let _lock = lock(state_dir)?;
    let own_folder = state_dir.join(CHECKPOINT_FOLDER);
    // A checkpoint that will never be readable must not keep a job from being deleted.
    let found =
        newest(state_dir, fence).or_else(|fault| if fault.blame() == Blame::Temporary { Err(fault) } else { Ok(None) });
    if let Some(Snapshot { storage, mut manifest }) = found? {
        if storage.folder() == own_folder {
            outputs::abandon(&manifest.contents.sinks, &manifest.mark)?;
        } else if manifest.phase != Phase::Finished
            && manifest.revision.as_ref().is_some_and(|it| it.starts_with(owner))
        {
            outputs::abandon(&manifest.contents.sinks, &manifest.mark)?;
            keeper::finish(&mut Log::new(storage, 1), &mut manifest)?;
        }
    }
    let files = [POINTER, NEW_POINTER, local::LOCK].map(|name| fs::remove_file(state_dir.join(name)));
    let removed = [fs::remove_dir_all(own_folder)].into_iter().chain(files).try_for_each(local::unless_gone);
    // It stays if it has dead letters.
    let _ = fs::remove_dir(state_dir);
    removed.map_err(|error| unusable(state_dir, &error))
}
