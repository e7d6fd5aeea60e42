//! Matches a file source's bookmarks with the files that it finds now.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use weir_formats::Cursor;
use weir_record::Result;

use super::listing::Location;
use super::reader::Place;
use super::stamp::Stamp;
use crate::stored::{changed_input, load, store};
use crate::{Bookmark, Bookmarks, Position};

/// Stands between a file and an offset in the name of a split.
pub(super) const CUT: &str = " from byte ";

/// By name, each split's file, where it stops, and the stamp that its listing has told.
pub(super) type Splits = HashMap<String, (PathBuf, Option<u64>, Option<Stamp>)>;

fn file_of(split: &str) -> &str {
    split.rsplit_once(CUT).map_or(split, |(file, _)| file)
}

/// See [`crate::SourceConfig::resume`]. Gives those that it takes out, of files that were read and are gone.
pub(super) fn resume(
    location: &Location,
    splits: &Splits,
    bookmarks: &mut Bookmarks,
    is_trusted: bool,
) -> Result<Bookmarks> {
    let mut cleared = Bookmarks::new();
    let files: HashSet<_> = splits.keys().map(|split| file_of(split)).collect();
    let mut unread = HashMap::<_, Vec<_>>::new();
    for split in splits.keys().filter(|split| !bookmarks.contains_key(*split)) {
        unread.entry(Path::new(split).file_name()).or_default().push(split);
    }
    for (mut split, mut bookmark) in std::mem::take(bookmarks) {
        let place: Place = load(&bookmark.position.0)?;
        let shown = format!("`{}`", location.path_of(file_of(&split)).display());
        if !files.contains(file_of(&split)) {
            // It may only have moved, or be written another way, and must not then be read twice.
            let is_same = |other: &&&String| {
                Stamp::of_listed(&splits[**other].0, splits[**other].2).is_ok_and(|stamp| stamp == place.stamp)
            };
            let namesakes = unread.get(&Path::new(&split).file_name()).filter(|_| place.stamp.size() > 0);
            match namesakes.and_then(|namesakes| namesakes.iter().find(is_same)) {
                Some(&other) if is_trusted => split.clone_from(other),
                Some(&other) => {
                    return Err(changed_input(
                        &shown,
                        &format!("it is gone, but `{}` is just like it", file_of(other)),
                    )
                    .help("if that is the same file, pass `--input-unchanged STEP`; if it is a new one, rename it"));
                }
                // A file that has been read may be cleared away.
                None if bookmark.ended || (bookmark.skip == 0 && place.is_at_end()) => {
                    cleared.insert(split, Bookmark { ended: true, ..bookmark });
                    continue;
                }
                None => {
                    return Err(changed_input(&shown, "it is gone").help("put it back, or start over with `--fresh`"));
                }
            }
        }
        let Some((path, _, told)) = splits.get(&split).filter(|(_, stop, _)| *stop == place.stop) else {
            return Err(changed_input(&shown, "it is cut into other splits, by its size or `split_size`")
                .help("put it back as it was, or start over with `--fresh`"));
        };
        let stamp = Stamp::of_listed(path, *told)?;
        match place.stamp.check(&stamp, path) {
            Err(_) if is_trusted => {
                let cursor = Cursor { ended: false, ..place.cursor };
                (bookmark.position, bookmark.ended) = (Position(store(&Place { stamp, cursor, ..place })), false);
            }
            checked => checked?,
        }
        bookmarks.insert(split, bookmark);
    }
    Ok(cleared)
}
