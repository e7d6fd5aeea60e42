//! `watch`: finds the files that come into a folder.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use weir_record::Result;

use super::contents::Contents;
use super::input::Input;
use super::listing::Location;
use super::reader::{Place, Stretch};
use super::stamp::Stamp;
use crate::stored::load;
use crate::{Position, ReadContext, SplitReader, Watcher};

/// A file may still be being copied in, so it is read only once it has stayed the same for this long, or the interval.
const SETTLE: Duration = Duration::from_secs(1);

/// A file that is gone may be back, as after a lost mount, so it is still known for this long.
const GRACE: Duration = Duration::from_secs(600);

const READ_ONCE: &str = "a watched file is read once: write each under a name that starts with `.`, and then give it a \
                         new name. If this one has only grown, go on with `--input-unchanged STEP`; if it is new, rename it";

pub(super) struct FileWatcher {
    location: Location,
    contents: Contents,
    interval: Duration,
    /// The files at the last look, and those that have gone lately, by name.
    seen: HashMap<String, Sighting>,
}

#[derive(Clone, Copy)]
struct Sighting {
    size: u64,
    /// Not known for a file that was read before this watcher started, until that sees it.
    modified: Option<SystemTime>,
    /// Once it has been given out.
    stamp: Option<Stamp>,
    gone_since: Option<Instant>,
}

impl FileWatcher {
    pub fn new(location: &Location, contents: &Contents, interval: Duration) -> Self {
        Self { location: location.clone(), contents: contents.clone(), interval, seen: HashMap::new() }
    }
}

impl Watcher for FileWatcher {
    fn interval(&self) -> Duration {
        if self.expects_more() { self.interval.min(SETTLE) } else { self.interval }
    }

    fn expects_more(&self) -> bool {
        self.seen.values().any(|file| file.stamp.is_none())
    }

    fn look(&mut self, _context: &ReadContext) -> Result<Vec<String>> {
        // Each with whether it is as at the last look. `None` if it takes the name of one that is gone, which must be
        // missing from one answer to be forgotten.
        let mut files = Vec::new();
        for (path, facts) in self.location.list(true)?.files {
            let (size, modified, told) = (facts.size, Some(facts.modified), Stamp::told_by(&facts));
            let (name, now) =
                (self.location.name_of(&path), Sighting { size, modified, stamp: None, gone_since: None });
            let (stamp, is_steady) = match self.seen.remove(&name) {
                Some(before) if (before.size, before.modified) == (size, modified) => (before.stamp, Some(true)),
                Some(Sighting { modified: None, stamp, .. }) if stamp == Some(Stamp::of_listed(&path, told)?) => {
                    (stamp, Some(true))
                }
                Some(Sighting { gone_since: Some(_), .. }) => (None, None),
                Some(Sighting { stamp: Some(stamp), .. }) => {
                    stamp.check(&Stamp::of_listed(&path, told)?, &path).map_err(|report| report.help(READ_ONCE))?;
                    (Some(stamp), Some(true))
                }
                _ => (None, Some(false)),
            };
            files.push((name, Sighting { stamp, ..now }, is_steady, told));
        }
        self.seen.retain(|_, file| {
            file.stamp.is_some() && file.gone_since.get_or_insert_with(Instant::now).elapsed() < GRACE
        });
        let mut names = Vec::from_iter(self.seen.keys().cloned());

        // Files that are found together start together, so that none makes the records of another late.
        let is_old =
            |file: &Sighting| file.modified.and_then(|at| at.elapsed().ok()) >= Some(self.interval.min(SETTLE));
        let are_old =
            files.iter().all(|(_, file, is_steady, _)| is_steady.is_some_and(|is_steady| is_steady || is_old(file)));
        for (name, mut file, is_steady, told) in files {
            if file.stamp.is_none() && (are_old || is_steady == Some(true)) {
                file.stamp = Some(Stamp::of_listed(&self.location.path_of(&name), told)?);
            }
            names.extend(file.stamp.map(|_| name.clone()));
            self.seen.insert(name, file);
        }
        Ok(names)
    }

    fn recall(&mut self, name: &str, position: &Position) -> Result<()> {
        // With its stamp it is in every answer, even while younger files have yet to settle, and so is not forgotten.
        let stamp = load::<Place>(&position.0)?.stamp;
        self.seen
            .insert(name.into(), Sighting { size: stamp.size(), modified: None, stamp: Some(stamp), gone_since: None });
        Ok(())
    }

    fn open(&self, name: &str, context: &ReadContext, from: Option<&Position>) -> Result<Box<dyn SplitReader>> {
        let size = self.seen.get(name).map_or(0, |seen| seen.size);
        let input = Input::new(self.location.path_of(name), size, None, &self.location.fence);
        let whole = Stretch { input: 0, start: 0, stop: None };
        self.contents.open(&Arc::new(input), &whole, context, from)
    }
}
