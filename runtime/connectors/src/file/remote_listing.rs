//! The files that a source's URL stands for, by the same rules as on a disk.

use std::path::{Path, PathBuf};

use glob::Pattern;
use weir_formats::unreadable_input;
use weir_record::{Report, Result};
use weir_storage::Fence;
use weir_storage::files::{OpenFile, is_url};
use weir_storage::local::unless_gone;
use weir_storage::remote::Address;

use super::listing::{Files, MATCHING, before_wildcards, invalid_pattern, is_hidden};

/// The object, those under the folder, or else those that the pattern matches; and what is left out for its `_`.
pub(super) fn list(path: &Path, is_watched: bool) -> Result<(Files, Vec<PathBuf>)> {
    let unreadable = |error| unreadable_input(&path.to_string_lossy(), &error);
    let whole = OpenFile::open(path, &Fence::default()).and_then(|file| file.facts().map(Some));
    if let Some(facts) = unless_gone(whole).map_err(unreadable)? {
        return Ok((vec![(path.into(), facts)], Vec::new()));
    }
    let (folder, written) = (before_wildcards(path), path.to_string_lossy());
    let pattern = Pattern::new(written.trim_end_matches('/')).map_err(invalid_pattern)?;
    let found = Address::of(folder).and_then(|folder| folder.map_or(Ok(Vec::new()), |folder| folder.walk()));
    let (mut files, mut skipped) = (Files::new(), Vec::new());
    // An empty object holds no record, and may only stand for a folder.
    for (file, facts) in found.map_err(unreadable)?.into_iter().filter(|(_, facts)| facts.size > 0) {
        let above = Vec::from_iter(file.ancestors().take_while(|above| is_url(above)));
        let Some(matched) = above.iter().position(|above| pattern.matches_path_with(above, MATCHING)) else { continue };
        // What is asked for by a hidden name is not left out.
        let unnamed = &above[..matched + usize::from(folder != path && !is_hidden(path))];
        match unnamed.iter().rfind(|part| is_hidden(part)) {
            Some(hidden) if hidden.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_")) => {
                skipped.push(hidden.into());
            }
            Some(_) => {}
            None => files.push((file, facts)),
        }
    }
    if files.is_empty() && skipped.is_empty() && !is_watched {
        let report = Report::invalid(format!("there is no file at `{written}`"));
        return Err(report.help("name a file, a folder of files, or a pattern such as `s3://bucket/logs/*.csv`"));
    }
    Ok((files, skipped))
}
