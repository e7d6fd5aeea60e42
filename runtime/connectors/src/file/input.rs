//! One stored file: opening it, and finding a record and its line in the middle of it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use weir_formats::{Chunk, Cursor, Decoding, Framer, Supply, unreadable_input};
use weir_record::{Report, Result};
use weir_storage::files::OpenFile;

use super::stamp::Stamp;
use crate::Fence;
use crate::threads::lock;
use crate::unpack::{Unpacked, unpack};

/// A regular file.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Input {
    pub path: PathBuf,
    /// Its size when the job was planned.
    pub size: u64,
    /// What the listing said then, if it is an object.
    pub told: Option<Stamp>,
    pub fence: Fence,
    /// What [`Input::landmark`] has found, so that the file's splits search it once between them.
    #[serde(skip)]
    landmarks: Mutex<BTreeMap<u64, Landmark>>,
}

/// The start of a record.
#[derive(Clone, Copy, Debug)]
pub(super) struct Landmark {
    pub cursor: Cursor,
    pub lines_before: u64,
}

/// A file that is being read.
pub(super) struct Opened {
    pub framer: Framer,
    /// See [`Unpacked::start`].
    pub text_start: Option<u64>,
    /// How many stored bytes have been read.
    pub taken: Arc<AtomicU64>,
}

impl Input {
    pub fn new(path: PathBuf, size: u64, told: Option<Stamp>, fence: &Fence) -> Self {
        Self { path, size, told, fence: fence.clone(), landmarks: Mutex::default() }
    }

    pub fn name(&self) -> Arc<str> {
        self.path.to_string_lossy().into()
    }

    /// Opens it at its first record.
    pub fn open(&self, decoding: &Decoding) -> Result<Opened> {
        let taken = Arc::default();
        let Unpacked { text, start } = self.text(decoding, &taken).map_err(|error| self.unreadable(&error))?;
        Ok(Opened { framer: Framer::open(self.name(), text, Supply::Stored, decoding)?, text_start: start, taken })
    }

    fn text(&self, decoding: &Decoding, taken: &Arc<AtomicU64>) -> io::Result<Unpacked> {
        taken.store(0, Ordering::Relaxed);
        unpack(Counted { file: OpenFile::open(&self.path, &self.fence)?, taken: taken.clone() }, decoding)
    }

    /// Moves to `cursor`: at once in plain text, or else by reading up to it.
    pub fn jump(&self, opened: &mut Opened, cursor: Cursor, decoding: &Decoding) -> Result<()> {
        let reopen = || -> io::Result<(Box<dyn Read + Send>, bool)> {
            let Some(start) = opened.text_start else {
                let mut text = self.text(decoding, &opened.taken)?.text;
                let passed = io::copy(&mut text.by_ref().take(cursor.offset), &mut io::sink())?;
                return Ok((text, passed == cursor.offset));
            };
            let mut file = OpenFile::open(&self.path, &self.fence)?;
            file.go_to(start + cursor.offset)?;
            let reached = start + cursor.offset <= file.facts()?.size;
            Ok((Box::new(file), reached))
        };
        let (text, reached) = reopen().map_err(|error| self.unreadable(&error))?;
        if !reached {
            let message = format!("`{}` has become shorter since the job started", self.name());
            return Err(Report::failed(message).help("put the file back as it was, or start the job afresh"));
        }
        opened.framer.jump(cursor, text);
        Ok(())
    }

    /// The first record that starts at `offset` or later. It takes a pass over the bytes before it, without decoding.
    pub fn landmark(&self, offset: u64, decoding: &Decoding) -> Result<Landmark> {
        let mut landmarks = lock(&self.landmarks);
        let nearest = landmarks.range(..=offset).next_back().map(|(&known, &landmark)| (known, landmark));
        if let Some((_, landmark)) = nearest.filter(|&(known, _)| known == offset) {
            return Ok(landmark);
        }
        let (mut opened, mut chunk) = (self.open(decoding)?, Chunk::default());
        let mut lines_before = opened.framer.preamble_lines();
        if let Some((_, landmark)) = nearest {
            self.jump(&mut opened, landmark.cursor, decoding)?;
            lines_before = landmark.lines_before;
        }
        opened.framer.stop_at(offset);
        while opened.framer.next(&mut chunk)? {
            lines_before += chunk.lines();
        }
        Ok(*landmarks.entry(offset).or_insert(Landmark { cursor: opened.framer.cursor(), lines_before }))
    }

    fn unreadable(&self, error: &io::Error) -> Report {
        unreadable_input(&self.name(), error)
    }
}

struct Counted {
    file: OpenFile,
    taken: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        self.taken.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
