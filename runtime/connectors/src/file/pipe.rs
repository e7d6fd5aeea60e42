//! Reads standard input or a named pipe. Neither can be read again, so a job that resumes takes whatever comes as new.
//! If the same file is piped in again, that would count its records twice; so the position is a hash of the first bytes.

use std::io;
use std::sync::{Arc, OnceLock};

use weir_formats::Decoding;
use weir_record::{Report, Result};
use xxhash_rust::xxh3::xxh3_64;

use crate::feed::Feed;
use crate::stored::{load, store};
use crate::{Position, Read, ReadContext, SplitReader};

/// Enough that two streams which start the same are no coincidence.
const HEAD: usize = 4096;

struct PipeReader {
    feed: Box<dyn SplitReader>,
    earlier: Option<u64>,
    hash: Arc<OnceLock<u64>>,
}

/// Hashes the first bytes as they pass.
struct Hashing<R> {
    input: R,
    head: Vec<u8>,
    hash: Arc<OnceLock<u64>>,
}

impl<R: io::Read> io::Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.head.extend(buffer[..length].iter().take(HEAD - self.head.len()));
        if self.head.len() == HEAD {
            self.hash.get_or_init(|| xxh3_64(&self.head));
        }
        Ok(length)
    }
}

/// Starts to read what `open` gives. That runs on the reader's thread, since even opening a pipe waits for a writer.
pub(super) fn open<R: io::Read + Send + 'static>(
    name: String,
    decoding: &Decoding,
    context: &ReadContext,
    from: Option<&Position>,
    open: impl FnOnce() -> Result<R> + Send + 'static,
) -> Result<Box<dyn SplitReader>> {
    let (earlier, hash) = (from.map_or(Ok(None), |from| load(&from.0))?, Arc::<OnceLock<u64>>::default());
    let shared = hash.clone();
    let feed = Feed::start(decoding, context, (), move |feeder| {
        feeder.pump(&name, Hashing { input: open()?, head: Vec::new(), hash: shared })
    })?;
    Ok(Box::new(PipeReader { feed, earlier, hash }))
}

impl SplitReader for PipeReader {
    fn read(&mut self) -> Result<Read> {
        let read = self.feed.read()?;
        if self.earlier.is_some() && self.hash.get() == self.earlier.as_ref() {
            return Err(Report::failed(
                "its input starts just as it did before the checkpoint, so records would count twice",
            )
            .help("start over with `--fresh`; if the records are new, pass `--drop-state STEP`"));
        }
        Ok(read)
    }

    fn wind_down(&mut self) -> bool {
        self.feed.wind_down()
    }

    fn position(&self) -> Position {
        Position(store(&self.hash.get().copied().or(self.earlier)))
    }

    fn progress(&self) -> u64 {
        0
    }
}
