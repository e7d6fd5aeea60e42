//! One table's use of the budget, and its keys on disk.

use crate::agenda::NEVER;
use crate::budget::{Budget, Share};
use crate::cold::{Cold, Lane};

/// However small the budget, a turn may work on so many bytes.
pub const LEAST_TURN_BYTES: usize = 256 << 10;

/// What a table has beside its keys in memory.
pub struct Tier {
    pub share: Share,
    /// Made when the first key leaves memory.
    pub cold: Option<Box<Cold>>,
    /// How many rows of [`crate::Section::Entries`] are cold.
    pub entries: usize,
    /// The bytes that all keys which have left took in memory, and then took on disk.
    pub moved: [usize; 2],
}

impl Tier {
    pub fn new(budget: &Budget) -> Self {
        Self { share: Share::new(budget), cold: None, entries: 0, moved: [0; 2] }
    }

    /// How many keys are cold.
    pub fn count(&self) -> usize {
        self.cold.as_ref().map_or(0, |cold| cold.count())
    }

    /// About how many bytes a cold key takes once it is back in memory.
    pub fn bytes_a_key(&self) -> usize {
        self.cold.as_ref().map_or(0, |cold| cold.bytes_a_key() * self.moved[0].div_ceil(self.moved[1].max(1)))
    }

    /// See [`crate::Keyed::keys_a_turn`].
    pub fn keys_a_turn(&self) -> usize {
        if self.count() == 0 {
            return usize::MAX;
        }
        ((2 * self.share.piece()).max(LEAST_TURN_BYTES) / self.bytes_a_key().max(1)).max(1)
    }

    /// No cold key is due before this.
    #[inline]
    pub fn next_due(&self, lane: Lane) -> Option<i64> {
        self.cold.as_ref().map(|cold| cold.next_due(lane)).filter(|&due| due != NEVER)
    }

    /// Whether a cold key may be due by `time`.
    #[inline]
    pub fn has_due(&self, lane: Lane, time: i64) -> bool {
        self.next_due(lane).is_some_and(|due| due <= time)
    }

    /// No key is due before this, if none in memory is before `hot`.
    #[inline]
    pub fn earliest(&self, lane: Lane, hot: Option<i64>) -> Option<i64> {
        self.next_due(lane).map_or(hot, |cold| Some(hot.map_or(cold, |hot| hot.min(cold))))
    }
}
