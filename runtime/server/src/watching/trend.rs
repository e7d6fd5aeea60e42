//! Turns a job's totals into rates, and finds the step that keeps it from going faster.

use std::collections::VecDeque;

use weir_control::{StepSummary, Summary};

use crate::model::Pace;

/// A rate is of the last so many seconds, or a little more.
const WINDOW: usize = 3;

/// How many of the job's rates are kept, one for each second.
const RATES: usize = 300;

/// A worker that is this busy, or a chain that waits this much, is at its limit. Exchanges are in no step's time.
const LIMIT: f64 = 0.6;

#[derive(Default)]
pub struct Trend {
    pub summary: Summary,
    /// A second apart, oldest first.
    earlier: VecDeque<Summary>,
    /// Each after its time, in seconds since 1970.
    pub rates: VecDeque<[f64; 2]>,
}

impl Trend {
    /// The job starts anew, and its counts with it.
    pub fn restart(&mut self) {
        (self.summary, self.earlier) = (Summary::default(), [Summary::default()].into());
    }

    /// `now` is in milliseconds since 1970.
    pub fn add(&mut self, summary: &Summary, now: i64) {
        // A restart takes the counts back.
        if summary.records < self.summary.records {
            self.earlier.clear();
        }
        self.summary = summary.clone();
        if self.earlier.back().is_none_or(|last| summary.seconds.floor() > last.seconds.floor()) {
            self.earlier.drain(..self.earlier.len().saturating_sub(WINDOW - 1));
            if !self.earlier.is_empty() {
                self.rates.drain(..self.rates.len().saturating_sub(RATES - 1));
                self.rates.push_back([(now / 1000) as f64, (self.rate() * 100.0).round() / 100.0]);
            }
            self.earlier.push_back(summary.clone());
        }
    }

    fn per_second(&self, now: u64, then: u64) -> f64 {
        let seconds = self.earlier.front().map_or(0.0, |then| self.summary.seconds - then.seconds);
        if seconds > 0.0 { now.saturating_sub(then) as f64 / seconds } else { 0.0 }
    }

    /// How many records its sources read each second.
    pub fn rate(&self) -> f64 {
        self.per_second(self.summary.records, self.earlier.front().map_or(0, |then| then.records))
    }

    /// By step and worker.
    pub fn paces(&self) -> Vec<Vec<Pace>> {
        let of_step = |(at, step): (usize, &StepSummary)| {
            let before = self.earlier.front().and_then(|then| then.steps.get(at));
            let paces = step.subtasks.iter().map(|own| own.counts).enumerate().map(|(worker, now)| {
                let then = before.and_then(|step| step.subtasks.get(worker)).copied().unwrap_or_default().counts;
                // A long call is counted only once it has returned.
                let share = |now, then| (self.per_second(now, then) / 1e9).min(1.0);
                Pace {
                    rate_in: self.per_second(now.records_in, then.records_in),
                    rate_out: self.per_second(now.records_out, then.records_out),
                    busy: share(now.busy + now.stalled, then.busy + then.stalled),
                    in_function: share(now.in_function, then.in_function),
                    backpressure: share(now.blocked, then.blocked),
                }
            });
            paces.collect()
        };
        self.summary.steps.iter().enumerate().map(of_step).collect()
    }

    /// The step that keeps it from going faster, given its [`paces`](Self::paces).
    pub fn bottleneck(&self, paces: &[Vec<Pace>]) -> Option<usize> {
        let steps = &self.summary.steps;
        if let Some(waiting) = steps.iter().rposition(|step| step.waiting.is_some()) {
            return Some(waiting);
        }
        // Subtask `i` of every step shares one thread, so no step need be busy for long by itself.
        let workers = 0..paces.iter().map(Vec::len).max()?;
        let on_workers = || paces.iter().zip(steps).filter(|(_, step)| !step.is_offloaded).map(|(paces, _)| paces);
        let load = |worker: usize| on_workers().filter_map(|step| Some(step.get(worker)?.busy)).sum::<f64>();
        let (busiest, most) =
            paces.iter().map(|step| overall(step).busy).enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
        if workers.map(load).chain([most]).any(|load| load >= LIMIT) {
            return Some(busiest);
        }
        // Otherwise sources wait for a sink's publisher, which is no subtask, or for the network.
        let backlogs = steps.iter().enumerate().filter_map(|(at, step)| Some((step.unpublished_bytes?, at)));
        let publisher = backlogs.max().filter(|(bytes, _)| *bytes > 0).map(|(_, at)| at);
        paces.iter().flatten().any(|pace| pace.backpressure >= LIMIT).then_some(publisher.unwrap_or(busiest))
    }
}

/// A step's pace, from those of its subtasks.
pub fn overall(subtasks: &[Pace]) -> Pace {
    subtasks.iter().fold(Pace::default(), |all, own| Pace {
        rate_in: all.rate_in + own.rate_in,
        rate_out: all.rate_out + own.rate_out,
        busy: all.busy.max(own.busy),
        in_function: all.in_function.max(own.in_function),
        backpressure: all.backpressure.max(own.backpressure),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_on_one_thread_add_up_to_a_bottleneck_and_those_on_their_own_do_not() {
        let bottleneck = |busy: [f64; 2], is_offloaded, backpressure, unpublished_bytes| {
            let last = StepSummary { is_offloaded, unpublished_bytes, ..StepSummary::default() };
            let summary = Summary { steps: vec![StepSummary::default(), last], ..Summary::default() };
            let paces = busy.map(|busy| vec![Pace { busy, backpressure, ..Pace::default() }]);
            Trend { summary, ..Trend::default() }.bottleneck(&paces)
        };
        assert_eq!(bottleneck([0.4, 0.3], false, 0.0, None), Some(0));
        assert_eq!(bottleneck([0.4, 0.3], true, 0.0, None), None);
        assert_eq!(bottleneck([0.1, 0.9], true, 0.0, None), Some(1));
        assert_eq!(bottleneck([0.2, 0.1], false, 0.0, Some(9)), None);
        assert_eq!(bottleneck([0.2, 0.1], false, 0.7, Some(9)), Some(1));
    }

    #[test]
    fn a_rate_is_of_the_last_seconds_and_gets_over_a_restart() {
        let mut trend = Trend::default();
        trend.restart();
        for (second, records) in (1..).zip([900, 1800, 1800, 1800, 1800, 1200, 1300]) {
            trend.add(&Summary { seconds: second as f64, records, ..Summary::default() }, second * 1000);
        }
        assert_eq!(Vec::from_iter(trend.rates.iter().map(|[_, rate]| *rate)), [900., 900., 450., 0., 0., 100.]);
    }
}
