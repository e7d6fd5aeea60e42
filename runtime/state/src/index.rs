//! From a key to its number.
//!
//! This is an open-addressed table of its own, and not a library's, so that a whole batch can be looked up in passes.
//! A pass is a few instructions a key and never branches on what it loads, so its cache misses overlap.

use std::hash::{BuildHasher, RandomState};

use weir_record::{Keys, Packed};

use crate::cells::Cells;
use crate::prefetch::prefetch;
use crate::usage::Bytes;

/// In place of the number of a key that a table does not have.
pub const ABSENT: u32 = u32::MAX;

/// Up to so many places the table is kept sparse, so that nearly every key is at the first that it tries.
const SPARSE_PLACES: usize = 1 << 17;

/// How many keys a pass takes: enough for their misses to overlap, and few enough to stay in the nearest cache.
pub(crate) const AT_ONCE: usize = 256;

/// Numbers keys from 0. The number of a key that was removed goes to the next new one.
pub struct Index {
    /// Numbers, each at its key's hash or in the run of full places after it. The length is a power of two. The bits
    /// that no number needs hold the rest of the hash, so that other keys are mostly passed over unseen.
    places: Vec<u32>,
    keys: Cells,
    unused: Vec<u32>,
    /// Keys come from outside, so no one may be able to predict which collide.
    seeds: [u64; 2],
}

impl Index {
    pub fn new() -> Self {
        let random = RandomState::new();
        let seeds = [random.hash_one(0), random.hash_one(1)];
        Self { places: vec![ABSENT; 16], keys: Cells::default(), unused: Vec::new(), seeds }
    }

    /// One more than the greatest number so far.
    pub fn capacity(&self) -> usize {
        self.keys.packed().len()
    }

    /// How many keys there are.
    pub fn count(&self) -> usize {
        self.capacity() - self.unused.len()
    }

    /// It counts three places for each key, which is the mean between two doublings.
    pub fn bytes(&self) -> Bytes {
        self.keys.bytes() + Bytes { slots: 3 * size_of::<u32>() * self.capacity(), heap: 0 }
    }

    #[inline]
    pub fn group(&self, number: u32) -> u32 {
        self.keys.packed()[number as usize].group(|_| self.key(number))
    }

    /// Brings into the cache what removing these keys will look at first.
    pub fn fetch(&self, numbers: &[u32]) {
        let (homes, mask) =
            (Vec::from_iter(numbers.iter().map(|&it| self.hash_of(it) as usize)), self.places.len() - 1);
        homes.iter().for_each(|home| prefetch(&self.places, home & mask));
        let next = homes.iter().flat_map(|home| [1, 2].map(|step| self.places[(home + step) & mask]));
        next.for_each(|entry| prefetch(self.keys.packed(), self.capacity().min(entry as usize & mask)));
    }

    /// See [`Cells::read`].
    #[inline(always)]
    pub fn read(&self, number: u32) -> (&[u8], usize) {
        self.keys.read(number as usize)
    }

    /// A key's canonical bytes.
    #[inline]
    pub fn key(&self, number: u32) -> &[u8] {
        self.keys.get(number as usize)
    }

    /// Replaces `numbers` by those of `keys`. A key that it lacks is added if `add`, and is otherwise [`ABSENT`].
    pub fn resolve(&mut self, keys: &Keys, numbers: &mut Vec<u32>, add: bool) {
        numbers.resize(keys.packed().len(), ABSENT);
        for (first, numbers) in (0..).step_by(AT_ONCE).zip(numbers.chunks_mut(AT_ONCE)) {
            self.resolve_from(first, keys, numbers, add);
        }
    }

    /// The same for the keys from row `first` on, of which there are at most [`AT_ONCE`].
    fn resolve_from(&mut self, first: usize, keys: &Keys, numbers: &mut [u32], add: bool) {
        let (seeds, mask, has_long) = (self.seeds, self.places.len() - 1, keys.has_long());
        let (sought, places, own) =
            (&keys.packed()[first..][..numbers.len()], &self.places[..=mask], self.keys.packed());
        let mut hashes = [0; AT_ONCE];
        for (row, (key, known)) in sought.iter().zip(&mut hashes).enumerate() {
            *known = if has_long { hash(key, || keys.bytes(first + row), seeds) } else { key.hash(seeds) as u32 };
            prefetch(places, *known as usize & mask);
        }
        for (number, &hash) in numbers.iter_mut().zip(&hashes) {
            *number = number_in(places[hash as usize & mask], hash, mask);
            prefetch(own, own.len().min(*number as usize));
        }

        let (mut missed, mut count, none) = ([0; AT_ONCE], 0, Packed::elsewhere(0));
        for (row, (key, &number)) in sought.iter().zip(numbers.iter()).enumerate() {
            missed[count] = row as u32;
            let is_long = has_long && key.index().is_some();
            count += usize::from((own.get(number as usize).unwrap_or(&none) != key) | is_long);
        }
        // Long keys are compared one by one, so their bytes are first brought into the cache all at once.
        if has_long {
            self.keys.fetch_all(numbers);
        }
        for row in missed[..count].iter().map(|&row| row as usize) {
            numbers[row] = match self.search(keys, first + row, hashes[row]) {
                Ok(number) => number,
                Err(place) if add => self.add(place, keys, first + row, hashes[row]),
                Err(_) => ABSENT,
            };
        }
    }

    /// A key's number, or else the place that it would get.
    #[inline]
    fn search(&self, keys: &Keys, row: usize, hash: u32) -> Result<u32, usize> {
        let (key, mask) = (&keys.packed()[row], self.places.len() - 1);
        let mut place = hash as usize & mask;
        while self.places[place] != ABSENT {
            let number = number_in(self.places[place], hash, mask);
            let is_same = |stored: &Packed| match key.index() {
                Some(_) => self.keys.holds_long(number as usize, keys.bytes(row)),
                None => stored == key,
            };
            if self.keys.packed().get(number as usize).is_some_and(is_same) {
                return Ok(number);
            }
            place = (place + 1) & mask;
        }
        Err(place)
    }

    fn add(&mut self, place: usize, keys: &Keys, row: usize, hash: u32) -> u32 {
        let number = self.unused.pop().unwrap_or(self.capacity() as u32);
        self.keys.grow_to(self.capacity().max(number as usize + 1));
        let (block, length) = keys.packed()[row].unpack();
        match keys.packed()[row].index() {
            Some(_) => self.keys.write(number as usize, keys.bytes(row), keys.bytes(row).len()),
            None => self.keys.write(number as usize, block, length),
        }
        self.places[place] = self.entry(number, hash);
        if self.capacity() * if self.places.len() < SPARSE_PLACES { 8 } else { 2 } > self.places.len() {
            self.double();
        }
        number
    }

    /// The capacity grows only while no number is unused, so every number below it is a key's.
    fn double(&mut self) {
        let (mask, count) = (self.places.len() * 2 - 1, self.capacity());
        self.places = vec![ABSENT; mask + 1];
        for first in (0..count).step_by(AT_ONCE) {
            let numbers = first as u32..count.min(first + AT_ONCE) as u32;
            let hashes = Vec::from_iter(numbers.clone().map(|number| self.hash_of(number)));
            hashes.iter().for_each(|&hash| prefetch(&self.places, hash as usize & mask));
            for (number, hash) in numbers.zip(hashes) {
                let place = self.probe(hash, ABSENT);
                self.places[place] = self.entry(number, hash);
            }
        }
    }

    /// Forgets a key.
    pub fn remove(&mut self, number: u32) {
        let (hash, mask) = (self.hash_of(number), self.places.len() - 1);
        let mut hole = self.probe(hash, self.entry(number, hash));
        let mut place = (hole + 1) & mask;
        // Later keys of the run move back into the hole, unless that would put them before their hash.
        while self.places[place] != ABSENT {
            let home = self.hash_of(self.places[place] & mask as u32) as usize;
            if place.wrapping_sub(home) & mask >= place.wrapping_sub(hole) & mask {
                self.places[hole] = self.places[place];
                hole = place;
            }
            place = (place + 1) & mask;
        }
        self.places[hole] = ABSENT;
        self.keys.clear(number as usize);
        self.unused.push(number);
    }

    #[inline]
    fn hash_of(&self, number: u32) -> u32 {
        hash(&self.keys.packed()[number as usize], || self.key(number), self.seeds)
    }

    /// What a key's place holds.
    fn entry(&self, number: u32, hash: u32) -> u32 {
        number | hash & !((self.places.len() - 1) as u32)
    }

    /// The first place from a hash on that holds `wanted`.
    fn probe(&self, hash: u32, wanted: u32) -> usize {
        let mut place = hash as usize & (self.places.len() - 1);
        while self.places[place] != wanted {
            place = (place + 1) & (self.places.len() - 1);
        }
        place
    }
}

/// The number in a place, if that is full and its hash agrees with this one. Otherwise it is too great to be any key's.
#[inline(always)]
fn number_in(entry: u32, hash: u32, mask: usize) -> u32 {
    entry ^ (hash & !(mask as u32))
}

#[inline(always)]
fn hash<'a>(key: &Packed, long: impl FnOnce() -> &'a [u8], seeds: [u64; 2]) -> u32 {
    match key.index() {
        None => key.hash(seeds) as u32,
        Some(_) => xxhash_rust::xxh3::xxh3_64_with_seed(long(), seeds[0]) as u32,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn keys_keep_their_numbers_as_others_come_and_go() {
        let (mut index, mut model, mut random) = (Index::new(), HashMap::new(), fastrand::Rng::with_seed(5));
        for round in 0..400 {
            let (mut keys, mut numbers, add) = (Keys::default(), Vec::new(), round % 3 > 0);
            (0..300).map(|_| random.usize(..5000)).for_each(|n| keys.push(format!("{n:0$}", n % 30).as_bytes()));
            index.resolve(&keys, &mut numbers, add);
            for (key, number) in (0..).map(|row| keys.bytes(row).to_vec()).take(300).zip(numbers) {
                let known = if add { *model.entry(key).or_insert(number) } else { *model.get(&key).unwrap_or(&ABSENT) };
                assert_eq!(number, known);
            }
            model.retain(|key, &mut number| {
                assert_eq!(index.key(number), key);
                random.u8(..9) > 0 || {
                    index.remove(number);
                    false
                }
            });
            assert_eq!(index.count(), model.len());
        }
        assert!(index.capacity() < 2500);
    }
}
