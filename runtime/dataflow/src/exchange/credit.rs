//! Credit for one channel. Timely's queues are unbounded, so this is all that holds a fast source back.
//!
//! A barrier waits behind all that is under way. So the allowance starts small, grows while credit comes back quickly,
//! and shrinks to what a slow receiver gets through in a moment.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// About how long a barrier may wait at each exchange and at its source.
pub const DELAY: Duration = Duration::from_millis(500);

const LEAST: usize = 1 << 10;

/// One envelope may overdraw it, so a batch larger than the whole allowance still passes.
#[derive(Clone)]
pub struct Credit {
    allowance: usize,
    most: usize,
    /// The bytes ever spent, and ever returned.
    spent: u64,
    returned: u64,
    /// For each envelope under way, `spent` after it and when it left.
    under_way: VecDeque<(u64, Instant)>,
}

impl Credit {
    pub fn new(most: usize) -> Self {
        Self { allowance: LEAST.min(most), most, spent: 0, returned: 0, under_way: VecDeque::new() }
    }

    pub fn is_left(&self) -> bool {
        self.spent - self.returned < self.allowance as u64
    }

    pub fn allowance(&self) -> usize {
        self.allowance
    }

    pub fn spend(&mut self, bytes: usize, now: Instant) {
        self.spent += bytes as u64;
        self.under_way.push_back((self.spent, now));
    }

    pub fn take_back(&mut self, bytes: usize, now: Instant) {
        self.returned += bytes as u64;
        let returned = std::iter::from_fn(|| self.under_way.pop_front_if(|(spent, _)| *spent <= self.returned));
        let is_quick = returned.last().is_none_or(|(_, left)| now - left < DELAY);
        let allowance = if is_quick { self.allowance + bytes } else { self.allowance / 2 };
        self.allowance = allowance.max(LEAST).min(self.most);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many envelopes are under way in the end, if the receiver takes so long for each.
    fn settled(credit: &mut Credit, now: &mut Instant, each: Duration) -> usize {
        for _ in 0..3000 {
            while credit.is_left() {
                credit.spend(1000, *now);
            }
            *now += each;
            credit.take_back(1000, *now);
        }
        credit.under_way.len()
    }

    #[test]
    fn what_is_under_way_follows_the_receiver_s_speed() {
        let (mut credit, mut now) = (Credit::new(1_000_000), Instant::now());
        assert_eq!(settled(&mut credit, &mut now, Duration::from_micros(10)), 999);
        assert!(settled(&mut credit, &mut now, Duration::from_millis(100)) < 12);
    }
}
