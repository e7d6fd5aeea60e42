//! The latest lines of a job's log, in bounded memory.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::sync::Mutex;

use crate::model::{LogLine, Logs};
use crate::{lock, now, show_time};

const MOST_BYTES: usize = 1 << 20;

/// How much of a printed line is kept.
const LINE_BYTES: u64 = 16 << 10;

#[derive(Default)]
pub struct Log<const MOST_LINES: usize = 10_000>(Mutex<Lines>);

#[derive(Default)]
struct Lines {
    /// Each with its time, and whom it is from.
    kept: VecDeque<(i64, String, String)>,
    bytes: usize,
    next: u64,
}

impl<const MOST_LINES: usize> Log<MOST_LINES> {
    pub fn add<'a>(&self, from: &str, lines: impl IntoIterator<Item = &'a str>) {
        for line in lines {
            let (entry, mut own) = ((now(), from.into(), line.into()), lock(&self.0));
            (own.next, own.bytes) = (own.next + 1, own.bytes + line.len());
            own.kept.push_back(entry);
            while own.kept.len() > MOST_LINES || own.bytes > MOST_BYTES {
                own.bytes -= own.kept.pop_front().map_or(0, |(.., text)| text.len());
            }
        }
    }

    /// Adds the lines of a process's output, until that ends.
    pub fn read(&self, output: impl Read) {
        let (mut output, mut line) = (BufReader::new(output), Vec::new());
        while let Ok(1..) = output.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line) {
            if line.pop_if(|last| *last == b'\n').is_none() && output.skip_until(b'\n').is_ok_and(|rest| rest > 1) {
                line.extend("…".bytes());
            }
            self.add("output", [&*String::from_utf8_lossy(&line)]);
            line.clear();
        }
    }

    pub fn since(&self, from: u64) -> Logs {
        let own = lock(&self.0);
        let first = own.next - own.kept.len() as u64;
        // A number beyond the last is from before the server was started again.
        let from = if from > own.next { first } else { from.max(first) };
        let (kept, next) = (Vec::from_iter(own.kept.range((from - first) as usize..).cloned()), own.next);
        drop(own);
        let line = |(number, (time, from, text))| LogLine { number, time: show_time(time), from, text };
        Logs { lines: (from..).zip(kept).map(line).collect(), next }
    }
}
