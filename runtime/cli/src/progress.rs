//! The line that shows, on a terminal, how far a job has got.

use std::collections::VecDeque;
use std::io::{IsTerminal, Write};

use weir_control::Summary;

use crate::summary::{grouped, rounded};

/// The rate is that of the last so many seconds.
const RATE_SECONDS: f64 = 2.0;

pub struct Progress {
    is_terminal: bool,
    shares_screen: bool,
    shown: String,
    /// Seconds and records.
    recent: VecDeque<(f64, u64)>,
}

impl Progress {
    /// There is no line while the user types the input, since it would wipe that out.
    pub fn new(reads_stdin: bool) -> Self {
        Self {
            is_terminal: std::io::stderr().is_terminal() && !(reads_stdin && std::io::stdin().is_terminal()),
            shares_screen: std::io::stdout().is_terminal(),
            shown: String::new(),
            recent: [(0.0, 0)].into(),
        }
    }

    pub fn show(&mut self, summary: &Summary) {
        if self.is_terminal {
            let line = self.line(summary);
            self.draw(line);
        }
    }

    pub fn clear(&mut self) {
        self.draw(String::new());
    }

    fn line(&mut self, &Summary { seconds, records, done, .. }: &Summary) -> String {
        while self.recent.get(1).is_some_and(|(then, _)| seconds - then > RATE_SECONDS) {
            self.recent.pop_front();
        }
        // A restart takes the count back.
        self.recent.iter_mut().for_each(|(_, before)| *before = records.min(*before));
        let (then, before) = self.recent[0];
        self.recent.push_back((seconds, records));
        let share = done.map(|done| format!(", {:.0}% done", (done * 100.0).floor())).unwrap_or_default();
        format!("{} records, {}/s{share}", grouped(records), rounded((records - before) as f64 / (seconds - then)))
    }

    fn draw(&mut self, line: String) {
        // A print sink erases the line, so it is drawn again even if it has not changed.
        if !line.is_empty() || !self.shown.is_empty() {
            let _no_records_meanwhile = self.shares_screen.then(|| std::io::stdout().lock());
            let _ = std::io::stderr().write_all(format!("\r\x1b[K{line}").as_bytes());
            self.shown = line;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_is_that_of_the_last_seconds() {
        let mut progress = Progress::new(false);
        let mut at = |seconds, records, done| progress.line(&Summary { seconds, records, done, ..Summary::default() });
        assert_eq!(at(1.0, 1_500_000, Some(0.259)), "1,500,000 records, 1.5M/s, 25% done");
        assert_eq!(at(11.0, 1_500_100, None), "1,500,100 records, 10/s");
    }
}
