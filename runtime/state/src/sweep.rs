//! Which keys leave memory next. A hand goes round the key groups, so that what leaves together is written together.

use std::ops::Range;

use weir_record::KEY_GROUPS;

/// The group of a number that no key has.
const VACANT: u16 = u16::MAX;

/// The groups of the keys in memory.
pub struct Sweep {
    groups: Vec<u16>,
    /// How many keys each group has.
    sizes: Vec<u32>,
    hand: u16,
}

impl Sweep {
    pub fn new() -> Self {
        Self { groups: Vec::new(), sizes: vec![0; KEY_GROUPS as usize], hand: 0 }
    }

    #[inline]
    pub fn group(&self, key: u32) -> u16 {
        self.groups[key as usize]
    }

    #[inline]
    pub fn add(&mut self, key: u32, group: u32) {
        self.groups.resize(self.groups.len().max(key as usize + 1), VACANT);
        self.groups[key as usize] = group as u16;
        self.sizes[group as usize] += 1;
    }

    #[inline]
    pub fn remove(&mut self, key: u32) {
        self.sizes[usize::from(std::mem::replace(&mut self.groups[key as usize], VACANT))] -= 1;
    }

    /// Gives back its memory, once it has no key.
    pub fn shrink(&mut self) {
        self.groups = Vec::new();
    }

    /// The keys of the next groups that have any: about `count`, unless the hand comes to its end first.
    pub fn next(&mut self, count: usize) -> Vec<u32> {
        let (Range { start, end }, mut keys) = (self.advance(count), Vec::new());
        for (chunk, first) in self.groups.chunks(64).zip((0..).step_by(64)) {
            let is_passed = |group: &u16| u64::from(group.wrapping_sub(start) < end - start);
            let mut bits = chunk.iter().enumerate().fold(0, |bits, (at, group)| bits | is_passed(group) << at);
            while bits != 0 {
                keys.push(first + bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
        keys
    }

    fn advance(&mut self, count: usize) -> Range<u16> {
        let is_at_end = self.sizes[self.hand.into()..].iter().all(|&size| size == 0);
        let (start, mut passed) = (if is_at_end { 0 } else { self.hand }, 0);
        self.hand = start;
        while let Some(&size) = self.sizes.get(usize::from(self.hand)).filter(|_| passed < count.max(1)) {
            passed += size as usize;
            self.hand += 1;
        }
        start..self.hand
    }
}
