//! `weir new`: a project that counts words, with a test and a job.

use std::fs;
use std::path::Path;

use weir_record::{Report, Result};

use crate::{LANGUAGES, embedded, files};

/// Stands for the project's name in a template, which so stays valid code.
const PLACEHOLDER: &str = "my-project";

/// Makes a project in a folder that is new or empty. The folder's name is the project's.
///
/// # Errors
/// If the folder has files or an unfit name, or cannot be written.
pub fn create(folder: &Path, language: &str) -> Result<()> {
    let unknown = || Report::invalid(format!("there is no SDK for `{language}`"));
    let language = LANGUAGES.iter().find(|known| known.name == language).ok_or_else(unknown)?;
    let absolute = std::path::absolute(folder).map_err(files::cannot("find", folder))?;
    let name = absolute.file_name().unwrap_or_default().to_string_lossy();
    if !is_name(&name) {
        return Err(Report::invalid(format!("`{name}` cannot name a project")).help(
            "use up to 64 letters, digits, `-` and `_`, with a letter first and a letter or digit last, as in `word-count`",
        ));
    } else if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Report::invalid(format!("`{}` already has files", folder.display())).help("choose another name"));
    }
    for (path, contents) in ["common", language.name].map(|it| embedded::files(&format!("templates/{it}"))).concat() {
        // Under its own name it would apply to the template.
        let path = if path == "gitignore" { Path::new(".gitignore") } else { path };
        files::replace(&folder.join(path), String::from_utf8_lossy(contents).replace(PLACEHOLDER, &name).as_bytes())?;
    }
    (language.provide_sdk)(&absolute)
}

/// Whether every language takes it as the name of a package, and Weir as that of a job.
pub fn is_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.ends_with(|last: char| last.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
}
