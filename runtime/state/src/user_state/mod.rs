//! A process function's values, lists, maps and timers. Values are kept in their canonical bytes.

mod freezing;
mod holder;
mod timers;

use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;
use weir_record::column::append_bytes;
use weir_record::threads::lock;
use weir_record::{Batch, Change, Collections, Edit, Keys, Result, Schema, StateKind, StateSignature, Type, encoded};

use self::holder::{Holder, Map, Shared, View};
use self::timers::Timers;
use crate::budget::Budget;
use crate::cells::Cells;
use crate::cold::Lane;
use crate::frozen::{self, Section};
use crate::key_space::KeySpace;
use crate::keyed::Contents;
use crate::lifetimes::{Lifetimes, NO_DEADLINE, Visit};
use crate::records::Touched;
use crate::tier::Tier;

/// The lane in which the timers of each domain come due.
const LANES: [Lane; 2] = [Lane::First, Lane::Second];

/// The state and timers of one subtask of a process step. `domain` is 0 for event time, and 1 for processing time.
pub struct UserState {
    states: Vec<StateSignature>,
    keys: KeySpace,
    tier: Tier,
    holders: Shared,
    timers: [Timers; 2],
    lifetimes: Lifetimes,
    slots: Vec<u32>,
    broadcast_has_changed: bool,
}

impl UserState {
    /// No keys, with these states.
    pub fn new(states: &[StateSignature], ttl: Option<i64>, budget: &Budget) -> Self {
        let holder = |state: &StateSignature| match (state.kind, state.key.clone().unwrap_or(Type::Bool)) {
            (StateKind::Value, _) => Holder::Value(Cells::default()),
            (StateKind::List, _) => Holder::List(Vec::new(), 0),
            (StateKind::Map, key) => Holder::Map(Vec::new(), key, 0),
            (StateKind::Broadcast, key) => Holder::Broadcast(Map::new(), key),
        };
        let (holders, lifetimes) = (Arc::new(Mutex::new(states.iter().map(holder).collect())), Lifetimes::new(ttl));
        let (timers, slots) = Default::default();
        let (states, keys, tier) = (states.to_vec(), KeySpace::new(), Tier::new(budget));
        Self { states, keys, tier, holders, timers, lifetimes, slots, broadcast_has_changed: false }
    }

    /// A key's canonical bytes.
    pub fn key(&self, key: u32) -> &[u8] {
        self.keys.key(key)
    }

    /// The number of each of `keys`. Once done with them, call [`UserState::tidy`].
    ///
    /// # Errors
    /// If the disk fails.
    pub fn resolve(&mut self, keys: &Keys, numbers: &mut Vec<u32>) -> Result<()> {
        self.look_up(keys, numbers, true)
    }

    /// Turns the keys in `touched.rows` into slots.
    pub fn touch(&mut self, touched: &mut Touched) {
        touched.number(&mut self.slots);
        // Their timers are likely to be needed next.
        self.timers.iter().for_each(|timers| timers.fetch(touched.records()));
    }

    /// What a call needs of these keys, as [`weir_record::ProcessCall`] lays it out. `key` is their schema, if the
    /// function reads them.
    pub fn gather(&self, keys: &[u32], key: Option<&Schema>) -> (Batch, Arc<dyn Collections>) {
        fn column(keys: &[u32], write: impl Fn(u32, &mut Vec<u8>)) -> ArrayRef {
            let (mut bytes, mut offsets) = (Vec::with_capacity(keys.len() * 32), vec![0; keys.len() + 1]);
            for (&key, end) in keys.iter().zip(&mut offsets[1..]) {
                write(key, &mut bytes);
                *end = bytes.len() as i32;
            }
            frozen::offset_column(offsets, bytes)
        }
        let own = key.map(|schema| {
            column(keys, |key, bytes| {
                let (source, length) = self.keys.read(key);
                // The key of broadcast records has no fields, and stays empty.
                encoded::append_key(schema, source, length, bytes).unwrap_or_default();
            })
        });
        let holders = lock(&self.holders);
        holders.iter().for_each(|holder| holder.fetch(keys));
        let states = holders.iter().map(|holder| match holder {
            Holder::Value(cells) => column(keys, |key, bytes| {
                let (source, length) = cells.read(key as usize);
                append_bytes(bytes, source, length);
            }),
            _ => column(keys, |key, bytes| bytes.extend(holder.summary(key as usize).first())),
        });
        let view = View { holders: self.holders.clone(), keys: keys.to_vec() };
        (Batch::new(keys.len(), own.into_iter().chain(states).collect()), Arc::new(view))
    }

    /// The bytes of the values that [`UserState::gather`] would copy.
    pub fn size(&self, keys: &[u32]) -> usize {
        let holders = lock(&self.holders);
        let long = holders.iter().filter(|holder| matches!(holder, Holder::Value(cells) if cells.has_large()));
        long.map(|holder| keys.iter().map(|&key| holder.summary(key as usize).len()).sum::<usize>()).sum()
    }

    /// Makes the checked `changes` of a call whose events were these `visits`, and deletes the timers that it `fired`:
    /// each an event, its kind of time, and its time.
    pub fn apply(&mut self, mut changes: &[u8], visits: &[Visit], mut fired: &[(usize, usize, i64)]) {
        let shared = self.holders.clone();
        let mut holders = lock(&shared);
        loop {
            let change = Change::read(&mut changes);
            // A timer is deleted before the changes of its own event, which may set it again.
            while let Some(&(event, domain, time)) =
                fired.first().filter(|it| change.is_none_or(|change| it.0 <= change.event))
            {
                self.set_timer(domain, visits[event].key, time, false);
                fired = &fired[1..];
            }
            let Some(change) = change else { return };
            let Visit { key, time, .. } = visits[change.event];
            if let Edit::SetTimer | Edit::DeleteTimer = change.edit {
                self.set_timer(change.state, key, change.time().unwrap_or_default(), change.edit == Edit::SetTimer);
            } else if holders[change.state].is_keyed() {
                holders[change.state].edit(key as usize, change.edit, change.data);
                self.keys.change(key);
                self.lifetimes.renew(key, time);
            } else {
                holders[change.state].edit(0, change.edit, change.data);
                self.broadcast_has_changed = true;
            }
        }
    }

    #[inline]
    fn set_timer(&mut self, domain: usize, key: u32, time: i64, is_set: bool) {
        if self.timers[domain].set(key, time, is_set) {
            self.keys.change(key);
        }
    }

    /// How many timers are set. It takes as long as there are timers.
    ///
    /// # Errors
    /// If the disk fails.
    pub fn timers(&self, domain: usize) -> Result<usize> {
        let mut count = self.timers[domain].count();
        if self.tier.next_due(LANES[domain]).is_some() {
            self.visit_cold(Section::Timers, |columns| {
                frozen::integers(columns, 0).map(|all| count += all.iter().filter(|&&it| it == domain as i64).count())
            })?;
        }
        Ok(count)
    }

    /// No timer is due before this.
    pub fn next_timer(&self, domain: usize) -> Option<i64> {
        self.tier.earliest(LANES[domain], self.timers[domain].next())
    }

    /// The earliest timer up to `until` that has not been given out, with its key. It stays set; [`UserState::tidy`]
    /// makes it due again if it has not been deleted by then. `horizon` is as in [`crate::Timelines::pop_due`].
    ///
    /// # Errors
    /// If the disk fails.
    #[inline]
    pub fn take_timer(&mut self, domain: usize, until: i64, horizon: i64) -> Result<Option<(i64, u32)>> {
        self.take_due(LANES[domain], until, horizon, |state, until| state.timers[domain].take(until))
    }

    /// Removes those of `keys` that hold nothing, and makes the others due at their first timers.
    pub fn tidy(&mut self, keys: &[u32]) {
        let holders = lock(&self.holders);
        for &key in keys {
            let has_timers = self.timers[0].reschedule(key) | self.timers[1].reschedule(key);
            // An empty key stays until its deadline, which later changes must not bring forward.
            let is_empty =
                || holders.iter().all(|holder| !holder.is_keyed() || holder.summary(key as usize).is_empty());
            if !has_timers && self.lifetimes.deadline(key) == NO_DEADLINE && is_empty() {
                self.keys.release(key);
            }
        }
    }

    /// Drops the state that these visits would find expired, and says how many of them can be made at once.
    pub fn expire_for(&mut self, visits: impl Iterator<Item = Visit>) -> usize {
        let (count, expired) = self.lifetimes.plan(visits);
        for key in expired {
            self.clear_state(key);
            self.keys.change(key);
        }
        count
    }

    /// Drops the state whose time to live has run out by `watermark`. Timers stay. True if more of it may be on disk.
    ///
    /// # Errors
    /// If the disk fails.
    pub fn expire(&mut self, watermark: i64) -> Result<bool> {
        self.bring_due(Lane::Expiry, watermark)?;
        while let Some(key) = self.lifetimes.pop_expired(watermark) {
            self.clear_state(key);
            self.keys.change(key);
            self.tidy(&[key]);
        }
        Ok(self.tier.has_due(Lane::Expiry, watermark))
    }

    /// No key's time to live runs out before this.
    pub fn next_expiry(&self) -> Option<i64> {
        self.tier.earliest(Lane::Expiry, self.lifetimes.next())
    }

    fn clear_state(&mut self, key: u32) {
        let mut holders = lock(&self.holders);
        holders
            .iter_mut()
            .filter(|holder| holder.is_keyed())
            .for_each(|holder| holder.edit(key as usize, Edit::Clear, &[]));
        self.lifetimes.set_deadline(key, NO_DEADLINE);
    }
}
