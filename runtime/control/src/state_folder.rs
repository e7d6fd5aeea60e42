//! A job's own folder: who has it, and where its checkpoints were last kept.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use weir_dataflow::is_spill_folder;
use weir_plan::{CHECKPOINT_FOLDER, Recovery};
use weir_record::{Report, Result};
use weir_storage::local;

use crate::outputs::absolute;

/// Holds the path of the checkpoints, if they are not in the state folder.
const POINTER: &str = "checkpoints.path";

fn unusable(state_dir: &Path, error: &io::Error) -> Report {
    Report::invalid(format!("cannot keep the job's state in `{}`: {error}", state_dir.display()))
        .help("free some space or give another folder with `--state-dir`, or set `checkpoint: false`")
}

/// Takes the folder for as long as the file is open. The system releases it however the process ends.
pub fn lock(state_dir: &Path) -> Result<File> {
    let unusable = |error: io::Error| unusable(state_dir, &error);
    let open = || File::options().create(true).append(true).open(state_dir.join("lock"));
    let file = local::make_folder(state_dir).and_then(|()| open()).map_err(unusable)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::Error(error)) => return Err(unusable(error)),
        Err(TryLockError::WouldBlock) => {
            let message = format!("another process is running this job, with its state in `{}`", state_dir.display());
            return Err(Report::failed(message)
                .help("stop that one first, or give this one a folder of its own with `--state-dir`"));
        }
    }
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

/// Notes where this run keeps them.
pub fn remember_checkpoint_folder(Recovery { state_dir, folder, .. }: &Recovery) -> Result<()> {
    let noted = match *folder == state_dir.join(CHECKPOINT_FOLDER) {
        true => local::unless_gone(fs::remove_file(state_dir.join(POINTER))),
        false if last_checkpoint_folder(state_dir) == Path::new(&absolute(folder)) => Ok(()),
        false => fs::write(state_dir.join(POINTER), absolute(folder)),
    };
    noted.map_err(|error| unusable(state_dir, &error))
}
