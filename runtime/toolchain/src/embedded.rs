//! The files inside `weir`: `sdk/LANGUAGE`, `templates/LANGUAGE`, and `wit`, which has WASI's in `deps`.

use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use weir_record::Result;

use crate::files::{self, cannot};

static ROOT: Dir<'_> = include_dir!("$OUT_DIR/embedded");

/// Each file under an embedded folder, with its path from there.
pub fn files(folder: &str) -> Vec<(&'static Path, &'static [u8])> {
    let (mut files, mut folders) = (Vec::new(), Vec::from_iter(ROOT.get_dir(folder)));
    while let Some(next) = folders.pop() {
        files.extend(next.files().filter_map(|file| Some((file.path().strip_prefix(folder).ok()?, file.contents()))));
        folders.extend(next.dirs());
    }
    files
}

/// Copies an embedded folder. Source files that another version of Weir left there would be compiled too, so they go.
pub fn write(folder: &str, to: &Path) -> Result<()> {
    let own = files(folder);
    own.iter().try_for_each(|(path, contents)| files::replace(&to.join(path), contents))?;
    let is_left_over = |path: &PathBuf| {
        path.strip_prefix(to).is_ok_and(|path| {
            let is_of_a_kind =
                own.iter().any(|(own, _)| own.extension().is_some_and(|it| Some(it) == path.extension()));
            is_of_a_kind && !path.starts_with("target") && own.iter().all(|(own, _)| *own != path)
        })
    };
    let left_over = files::tree(to.into()).into_iter().filter(is_left_over);
    left_over.into_iter().try_for_each(|path| fs::remove_file(&path).map_err(cannot("remove", &path)))
}
