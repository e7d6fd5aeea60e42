//! The outputs that someone is looking at. A job is asked for records only while requests for them keep coming.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use weir_dataflow::Output;

use super::Log;
use crate::lock;
use crate::model::Logs;

/// How long one request keeps an output sampled, and how often the job is asked meanwhile.
const LEASE: Duration = Duration::from_secs(3);
const INTERVAL: Duration = Duration::from_millis(250);

/// How long a sample is kept for a reader who is slow to come back.
const KEPT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Samples(Mutex<BTreeMap<Output, Sample>>);

struct Sample {
    records: Log<200>,
    read: Instant,
    due: Instant,
}

impl Samples {
    pub fn read(&self, output: Output, from: u64) -> Logs {
        let (mut all, now) = (lock(&self.0), Instant::now());
        let sample = all.entry(output).or_insert_with(|| Sample { records: Log::default(), read: now, due: now });
        sample.read = now;
        sample.records.since(from)
    }

    /// The outputs to ask the job for at `now`.
    pub fn due(&self, now: Instant) -> Vec<Output> {
        let mut all = lock(&self.0);
        all.retain(|_, sample| now < sample.read + KEPT);
        let due = all.iter_mut().filter(|(_, sample)| (sample.due..sample.read + LEASE).contains(&now));
        due.map(|(&output, sample)| {
            sample.due = now + INTERVAL;
            output
        })
        .collect()
    }

    pub fn add(&self, output: Output, subtask: usize, records: &[String]) {
        if let Some(sample) = lock(&self.0).get(&output) {
            sample.records.add(&subtask.to_string(), records.iter().map(String::as_str));
        }
    }

    /// The job has another plan, whose steps may be numbered otherwise.
    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

#[cfg(test)]
mod tests {
    use weir_plan::Port;

    use super::*;

    #[test]
    fn a_job_is_asked_only_while_someone_reads() {
        let (samples, output) = (Samples::default(), (1, Port::Main));
        assert_eq!(samples.due(Instant::now()), []);
        samples.read(output, 0);
        let now = Instant::now();
        let asked = [Duration::ZERO, INTERVAL / 2, INTERVAL, LEASE].map(|later| samples.due(now + later).len());
        assert_eq!(asked, [1, 0, 1, 0]);

        samples.add(output, 0, &["{}".into()]);
        assert_eq!(samples.read(output, 0).lines.len(), 1);
        samples.due(Instant::now() + KEPT);
        assert!(samples.read(output, 0).lines.is_empty());
    }
}
