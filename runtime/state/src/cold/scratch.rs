//! The file that holds one table's cold keys. It has no name, so however the process ends, nothing is left of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use weir_record::{Report, Result};

/// Extents are multiples of this, which keeps the holes between them few.
const GRAIN: u64 = 256;

/// A file of extents. The room of those that are freed is used again.
pub struct Scratch {
    file: File,
    folder: PathBuf,
    end: u64,
    /// Each hole's length by its start. No two touch, and none is at the end.
    holes: BTreeMap<u64, u64>,
    /// Each hole's length and start.
    by_length: BTreeSet<(u64, u64)>,
}

/// Says that state could not be written to `folder`.
pub fn unwritable(folder: &Path, cause: impl Display) -> Report {
    let report = Report::temporary("cannot move state to disk").at(folder.display()).detail(cause.to_string());
    report.help("make room on that disk, put the state folder on another, or raise `state.memory`")
}

impl Scratch {
    pub fn new(folder: &Path) -> Result<Self> {
        let file = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        Ok(Self::in_file(file.map_err(|error| unwritable(folder, error))?, folder))
    }

    fn in_file(file: File, folder: &Path) -> Self {
        Self { file, folder: folder.into(), end: 0, holes: BTreeMap::new(), by_length: BTreeSet::new() }
    }

    /// Writes a new extent into the smallest hole that it fits, and gives its start.
    pub fn write(&mut self, bytes: &[u8]) -> Result<u64> {
        let length = (bytes.len() as u64).next_multiple_of(GRAIN);
        let start = match self.by_length.range((length, 0)..).next() {
            Some(&(room, start)) => {
                self.fill_hole(start);
                self.add_hole(start + length, room - length);
                start
            }
            None => {
                self.end += length;
                self.end - length
            }
        };
        self.file.write_all_at(bytes, start).map_err(|error| unwritable(&self.folder, error))?;
        Ok(start)
    }

    /// Reads into `buffer`, which only ever grows.
    pub fn read<'a>(&self, start: u64, length: usize, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        buffer.resize(buffer.len().max(length), 0);
        self.file.read_exact_at(&mut buffer[..length], start).map_err(|error| self.unreadable(error))?;
        Ok(&buffer[..length])
    }

    /// Frees the extent that was written at `start` with `length` bytes.
    pub fn free(&mut self, mut start: u64, length: usize) {
        let mut end = start + (length as u64).next_multiple_of(GRAIN);
        end += self.fill_hole(end);
        if let Some((&before, _)) = self.holes.range(..start).next_back().filter(|&(at, room)| at + room == start) {
            start -= self.fill_hole(before);
        }
        if end == self.end {
            self.end = start;
        } else {
            self.add_hole(start, end - start);
        }
        if self.end == 0 {
            // If the disk keeps the room, it is only used again later.
            self.file.set_len(0).unwrap_or_default();
        }
    }

    fn add_hole(&mut self, start: u64, length: u64) {
        if length > 0 {
            self.holes.insert(start, length);
            self.by_length.insert((length, start));
        }
    }

    /// Forgets the hole at `start`, and gives its length, which is 0 if there is none.
    fn fill_hole(&mut self, start: u64) -> u64 {
        let length = self.holes.remove(&start).unwrap_or(0);
        self.by_length.remove(&(length, start));
        length
    }

    /// Says that what was read is not what was written.
    pub fn damaged(&self) -> Report {
        self.unreadable("it has changed since it was written")
    }

    fn unreadable(&self, cause: impl Display) -> Report {
        let report = Report::temporary("cannot read state back from disk").at(self.folder.display());
        report.detail(cause.to_string()).help("check that disk, or put the state folder on another")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extents_keep_their_bytes_and_freed_room_is_used_again() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(6));
        let (mut scratch, mut extents) = (Scratch::new(folder.path()).unwrap(), Vec::new());
        for round in 0..5000 {
            let bytes = vec![round as u8; random.usize(1..10_000)];
            extents.push((scratch.write(&bytes).unwrap(), bytes));
            while extents.len() > if round < 4999 { 50 } else { 0 } {
                let (start, bytes) = extents.swap_remove(random.usize(..extents.len()));
                assert_eq!(scratch.read(start, bytes.len(), &mut Vec::new()).unwrap(), bytes);
                scratch.free(start, bytes.len());
            }
            assert!(scratch.file.metadata().unwrap().len() < 50 * 10_000);
        }
        assert_eq!((scratch.file.metadata().unwrap().len(), scratch.holes.len()), (0, 0));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_is_reported_with_its_folder() {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let report = Scratch::in_file(full, Path::new("state/cold")).write(b"key").unwrap_err().to_string();
        let expected = ["cannot move state to disk", "--> state/cold", "No space left", "raise `state.memory`"];
        assert!(expected.iter().all(|text| report.contains(text)), "{report}");
    }
}
