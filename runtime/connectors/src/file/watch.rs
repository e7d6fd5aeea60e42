//! `watch`: finds the files that come into a folder.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use weir_formats::Decoding;
use weir_record::Result;

use super::input::Input;
use super::listing::Location;
use super::reader::{FileReader, Place, Stretch};
use super::stamp::Stamp;
use crate::stored::{changed_input, load};
use crate::{Position, ReadContext, SplitReader, Watcher};

/// A file may still be being copied in, so it is read only once it has stayed the same for this long, or the interval.
const SETTLE: Duration = Duration::from_secs(1);

pub(super) struct FileWatcher {
    location: Location,
    decoding: Arc<Decoding>,
    interval: Duration,
    /// The files at the last look, by name.
    seen: HashMap<String, Sighting>,
}

#[derive(Clone, Copy)]
struct Sighting {
    size: u64,
    modified: SystemTime,
    /// Whether it has been given out.
    is_settled: bool,
}

impl FileWatcher {
    pub fn new(location: &Location, decoding: &Arc<Decoding>, interval: Duration) -> Self {
        Self { location: location.clone(), decoding: decoding.clone(), interval, seen: HashMap::new() }
    }
}

impl Watcher for FileWatcher {
    fn interval(&self) -> Duration {
        if self.expects_more() { self.interval.min(SETTLE) } else { self.interval }
    }

    fn expects_more(&self) -> bool {
        self.seen.values().any(|file| !file.is_settled)
    }

    fn look(&mut self) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for (path, size) in self.location.list(true)?.files {
            let Ok(modified) = path.metadata().and_then(|found| found.modified()) else { continue };
            let name = self.location.name_of(&path);
            let before = self.seen.get(&name);
            let is_settled = before.is_some_and(|before| (before.size, before.modified) == (size, modified));
            if !is_settled && before.is_some_and(|before| before.is_settled) {
                let how = "a watched file is read once, so write it under a name that starts with `.`, and rename it";
                return Err(changed_input(&format!("`{}`", path.display()), how));
            }
            files.push((name, Sighting { size, modified, is_settled }));
        }
        // Files that are found together start together, so that none makes the records of another late.
        let is_old = |file: &Sighting| file.modified.elapsed().is_ok_and(|age| age >= self.interval.min(SETTLE));
        if files.iter().all(|(_, file)| file.is_settled || is_old(file)) {
            files.iter_mut().for_each(|(_, file)| file.is_settled = true);
        }
        let settled = files.iter().filter(|(_, file)| file.is_settled).map(|(name, _)| name.clone()).collect();
        self.seen = files.into_iter().collect();
        Ok(settled)
    }

    fn check(&self, name: &str, position: &Position) -> Result<()> {
        let path = self.location.path_of(name);
        load::<Place>(&position.0)?.stamp.check(&Stamp::of(&path)?, &path)
    }

    fn open(&self, name: &str, context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        let input = Input::new(self.location.path_of(name), self.seen.get(name).map_or(0, |seen| seen.size));
        let whole = Stretch { input: 0, start: 0, stop: None };
        Ok(Box::new(FileReader::open(&Arc::new(input), &whole, &self.decoding, context, from)?))
    }
}
