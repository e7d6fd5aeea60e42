//! Writing files so that a reader never sees half of one, and walking folders.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use weir_record::{Report, Result};

/// Turns an I/O error into "cannot VERB `PATH`".
pub fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Report {
    move |error| Report::invalid(format!("cannot {verb} `{}`: {error}", path.display()))
}

/// Creates the folder that `path` lies in, and returns it.
pub fn create_parent(path: &Path) -> Result<&Path> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).map_err(cannot("create", parent))?;
    Ok(parent)
}

/// Gives a file these contents in one step. If it has them already it is left alone, so that nothing is rebuilt.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let folder = create_parent(path)?;
    let write = || {
        // The umask narrows this, as for any new file.
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(contents)?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(cannot("write", path))
}

/// `path`, and everything under it if it is a folder. Links to folders within it are not followed.
pub fn tree(path: PathBuf) -> Vec<PathBuf> {
    let entries = fs::read_dir(&path).into_iter().flatten().flatten();
    let below = entries.flat_map(|entry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => tree(entry.path()),
        _ => vec![entry.path()],
    });
    std::iter::once(path).chain(below).collect()
}

/// Waits until no other process holds a lock file. The turn lasts until the result is dropped.
pub fn lock(path: &Path) -> Result<File> {
    create_parent(path)?;
    File::create(path).and_then(|file| file.lock().map(|()| file)).map_err(cannot("lock", path))
}

/// A project's files whose names have one of these endings, in order. It passes over hidden and installed ones.
pub fn sources(folder: &Path, endings: &[&str]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if name.starts_with('.') || name == "node_modules" || path.join("pyvenv.cfg").exists() {
            continue;
        } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(sources(&path, endings));
        } else if endings.iter().any(|ending| name.ends_with(ending)) {
            found.push(path);
        }
    }
    found.sort();
    found
}
