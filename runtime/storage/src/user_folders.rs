//! Where Weir keeps what belongs to a user and not to a job.

use std::path::PathBuf;

fn read(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// `weir` in one of the user's folders: `variable` names that, or else it is `usual` in their home.
pub fn user_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    Some(read(variable).or_else(|| Some(read("HOME")?.join(usual)))?.join("weir"))
}

/// `$WEIR_CACHE_DIR`, or `weir` in the user's cache folder.
pub fn cache_folder() -> Option<PathBuf> {
    read("WEIR_CACHE_DIR").or_else(|| user_folder("XDG_CACHE_HOME", ".cache"))
}
