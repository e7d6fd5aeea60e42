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
        self.interval
    }

    /// A file may still be being copied in, so it counts only once it has stayed the same for an interval.
    fn look(&mut self) -> Result<Vec<String>> {
        let (mut settled, mut seen) = (Vec::new(), HashMap::new());
        for (path, size) in self.location.list(true)?.files {
            let Ok(modified) = path.metadata().and_then(|found| found.modified()) else { continue };
            let name = self.location.name_of(&path);
            let is_settled = match self.seen.get(&name) {
                Some(before) if (before.size, before.modified) == (size, modified) => true,
                Some(Sighting { is_settled: true, .. }) => {
                    let how = "a watched file is read once, so write it under a name that starts with `.`, and rename it";
                    return Err(changed_input(&format!("`{}`", path.display()), how));
                }
                _ => modified.elapsed().is_ok_and(|age| age >= self.interval),
            };
            settled.extend(is_settled.then(|| name.clone()));
            seen.insert(name, Sighting { size, modified, is_settled });
        }
        self.seen = seen;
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
