//! What all kinds of table do alike: freezing, restoring, and moving keys to disk and back.

use std::ops::Range;

use arrow_array::ArrayRef;
use weir_record::{Keys, Result};

use crate::agenda::NEVER;
use crate::cold::{Cold, Draft, Dues, Lane, Writer};
use crate::frozen::{Extent, Frozen, PART_ROWS, Part, Rows, Section, other_type};
use crate::index::ABSENT;
use crate::key_space::{KeySpace, owned_keys};
use crate::layout::Layout;
use crate::store::Move;
use crate::tier::{LEAST_TURN_BYTES, Tier};
use crate::usage::Usage;

/// Any table. All its methods are for between turns, when no one holds the number of a key or a record.
pub trait Keyed {
    /// What it stores.
    fn layout(&self) -> Layout;

    /// How many keys it has, in memory or on disk. [`crate::Timelines`] count their records too.
    fn count(&self) -> usize;

    /// How many bytes of memory hold its state.
    fn bytes(&self) -> usize;

    /// How large it is, in memory and on disk together.
    fn extent(&self) -> Extent;

    /// Copies out the keys that have changed or gone since the last freeze, or all if that is not much more.
    ///
    /// # Errors
    /// If a column of one record exceeds 2 GiB.
    fn freeze(&mut self, watermark: i64) -> Result<Frozen>;

    /// Takes over the keys of a frozen part that are in `groups`.
    ///
    /// # Errors
    /// If they are of another layout, or the disk fails.
    fn restore(&mut self, part: &Part, groups: Range<u32>) -> Result<()>;

    /// Tells the budget how much memory it takes, and says whether it must [evict](Keyed::evict).
    fn is_over_budget(&mut self) -> bool;

    /// Moves some keys to disk. Gives those of them that have changed, after all that have gone.
    ///
    /// # Errors
    /// If the disk fails.
    fn evict(&mut self) -> Result<Vec<Part>>;

    /// How many keys one turn may touch, going by the room that cold ones would take. It may be called at any time.
    fn keys_a_turn(&self) -> usize;
}

/// What one kind of table keeps in memory for its keys.
pub(crate) trait Contents {
    fn own_layout(&self) -> Layout;

    fn space(&self) -> (&KeySpace, &Tier);

    fn space_mut(&mut self) -> (&mut KeySpace, &mut Tier);

    /// How many records count beside the keys.
    fn records(&self) -> usize {
        0
    }

    fn usage(&self) -> Usage;

    /// Makes room for the keys that have been added.
    fn grow(&mut self);

    /// Gives back its memory, once it has no key.
    fn shrink(&mut self);

    /// All that these keys hold, in their order within each section.
    fn copy(&self, keys: &[u32]) -> Result<Vec<Rows>>;

    /// Adds rows of a section to keys. `columns` are those after the keys'.
    fn put(&mut self, section: Section, columns: &[ArrayRef], moves: Vec<Move>) -> Result<()>;

    /// Empties keys, which are then due no more.
    fn clear(&mut self, keys: &[u32]);

    fn dues(&self, key: u32) -> Dues;

    /// What belongs to no key, if it has changed or `is_whole`.
    fn freeze_broadcast(&mut self, _is_whole: bool) -> Result<Vec<Part>> {
        Ok(Vec::new())
    }

    fn restore_broadcast(&mut self, _columns: &[ArrayRef]) -> Result<()> {
        Err(other_type())
    }

    /// The number of each of `keys`, with the cold ones brought back. A key that is nowhere is added if `add`, and is
    /// otherwise [`ABSENT`].
    fn look_up(&mut self, keys: &Keys, numbers: &mut Vec<u32>, add: bool) -> Result<()> {
        let (space, tier) = self.space_mut();
        let new = space.resolve(keys, numbers, add || tier.count() > 0);
        let rows = match tier.cold.as_mut().filter(|cold| cold.count() > 0 && !new.is_empty()) {
            Some(cold) => cold.take(&Vec::from_iter(new.iter().map(|&key| (space.group(key), key, space.key(key)))))?,
            None => Vec::new(),
        };
        self.take_back(rows)?;
        if !add && !new.is_empty() {
            let (space, _) = self.space_mut();
            space.forget(&Vec::from_iter(new.into_iter().filter(|&key| !space.was_frozen(key))));
            numbers.iter_mut().filter(|key| !space.is_in_use(**key)).for_each(|key| *key = ABSENT);
        }
        Ok(())
    }

    /// Brings back some of the cold keys that are due first, if that is by `until`.
    fn bring_due(&mut self, lane: Lane, until: i64) -> Result<()> {
        let (most, (space, tier)) = (self.space().1.keys_a_turn(), self.space_mut());
        let Some(cold) = tier.cold.as_mut().filter(|cold| cold.next_due(lane) <= until.min(NEVER - 1)) else {
            return Ok(());
        };
        let ((keys, mut rows), mut numbers) = (cold.take_due(lane, until, most)?, Vec::new());
        space.resolve(&keys, &mut numbers, true);
        rows.iter_mut().flat_map(|rows| &mut rows.keys).for_each(|key| *key = numbers[*key as usize]);
        self.take_back(rows)
    }

    /// What `take` finds due in memory by `until`, after bringing back any cold keys that are due before it.
    #[inline(always)]
    fn take_due(
        &mut self,
        lane: Lane,
        until: i64,
        horizon: i64,
        take: impl Fn(&mut Self, i64) -> Option<(i64, u32)>,
    ) -> Result<Option<(i64, u32)>> {
        loop {
            let cold = self.space().1.next_due(lane).filter(|&cold| cold <= until);
            match take(self, cold.unwrap_or(until)) {
                None if cold.is_some() => self.bring_due(lane, horizon.max(until))?,
                taken => return Ok(taken),
            }
        }
    }

    /// Puts in rows from disk, whose keys have just been added.
    fn take_back(&mut self, rows: Vec<Rows>) -> Result<()> {
        self.grow();
        rows.into_iter().try_for_each(|rows| {
            let (space, tier) = self.space_mut();
            rows.keys.iter().for_each(|&key| space.set_frozen(key));
            tier.entries -= rows.entries();
            self.put(rows.section, &rows.columns, rows.keys.into_iter().zip(0..).collect())
        })
    }

    /// Shows the columns of all cold rows of a section to `visit`.
    fn visit_cold(&self, section: Section, mut visit: impl FnMut(&[ArrayRef]) -> Result<()>) -> Result<()> {
        let Some(cold) = &self.space().1.cold else { return Ok(()) };
        cold.visit(|rows| if rows.section == section { visit(&rows.columns) } else { Ok(()) })
    }
}

/// Takes keys out of memory and adds them to `draft`. Gives their rows as parts, if they have changed.
fn take_out(table: &mut impl Contents, keys: &[u32], draft: &mut Draft) -> Result<Vec<Part>> {
    let (copied, (space, _)) = (table.copy(keys)?, table.space());
    // Here the cache misses overlap, which they would not between the writing of one key and the next.
    let heads = Vec::from_iter(keys.iter().map(|&key| (space.read(key), table.dues(key))));
    let mut writers = Vec::from_iter(copied.iter().map(Writer::new));
    for (&key, (bytes, dues)) in keys.iter().zip(heads) {
        let out = draft.start(bytes, dues);
        writers.iter_mut().for_each(|writer| writer.write(key, out));
    }
    let (entries, has_changed) = (copied.iter().map(Rows::entries).sum::<usize>(), space.has_changed(keys[0]));
    let parts = copied.into_iter().filter(|_| has_changed).map(|rows| space.part(rows)).collect();
    table.clear(keys);
    let (space, tier) = table.space_mut();
    space.forget(keys);
    tier.entries += entries;
    parts
}

impl<T: Contents> Keyed for T {
    fn layout(&self) -> Layout {
        self.own_layout()
    }

    fn count(&self) -> usize {
        let (space, tier) = self.space();
        space.count() + tier.count() + self.records()
    }

    fn bytes(&self) -> usize {
        self.usage().held
    }

    fn extent(&self) -> Extent {
        let (space, tier) = self.space();
        let bytes = self.bytes() + tier.count() * tier.bytes_a_key();
        Extent { keys: (space.count() + tier.count()) as u64, bytes: bytes as u64 }
    }

    fn freeze(&mut self, watermark: i64) -> Result<Frozen> {
        let (space, tier) = self.space_mut();
        let is_whole = tier.count() == 0 && space.has_mostly_changed();
        if is_whole {
            space.clear_removed();
        }
        let mut parts = space.take_removed()?;
        for keys in space.take_changed(is_whole).chunks(PART_ROWS) {
            for rows in self.copy(keys)? {
                parts.push(self.space().0.part(rows)?);
            }
        }
        parts.extend(self.freeze_broadcast(is_whole)?);
        Ok(Frozen { watermark, is_whole, parts, table: self.extent() })
    }

    fn restore(&mut self, (section, part): &Part, groups: Range<u32>) -> Result<()> {
        if *section == Section::Broadcast {
            return self.restore_broadcast(part.columns());
        }
        let ((keys, rows), mut numbers) = (owned_keys(part, &groups)?, Vec::new());
        self.look_up(&keys, &mut numbers, true)?;
        let (space, _) = self.space_mut();
        if let Section::Removed | Section::Keys = section {
            let known = Vec::from_iter(numbers.iter().copied().filter(|&key| space.was_frozen(key)));
            self.clear(&known);
        }
        let (space, _) = self.space_mut();
        if *section == Section::Removed {
            space.forget(&numbers);
            return Ok(());
        }
        numbers.iter().for_each(|&key| space.set_frozen(key));
        self.put(*section, &part.columns()[1..], numbers.into_iter().zip(rows).collect())
    }

    fn is_over_budget(&mut self) -> bool {
        let (mut usage, (space, tier)) = (self.usage(), self.space());
        if space.count() == 0 && tier.share.is_wasteful(usage) {
            self.space_mut().0.shrink();
            self.shrink();
            usage = self.usage();
        }
        let (space, tier) = self.space_mut();
        tier.share.report(usage, tier.cold.as_ref().map_or(0, |cold| cold.memory()));
        // Keys that come back count as frozen, so with no checkpoints their removals would pile up.
        let has_many_removed = tier.cold.is_some() && space.removed_bytes() > tier.share.piece();
        has_many_removed || (tier.share.is_exceeded() && space.count() + space.removed_bytes() > 0)
    }

    fn evict(&mut self) -> Result<Vec<Part>> {
        // A key that was removed and is back must not be removed after it has left.
        let mut parts = self.space_mut().0.take_removed()?;
        let (held, layout, (space, tier)) = (self.usage().held, self.own_layout(), self.space_mut());
        let piece = tier.share.piece();
        if !tier.share.is_exceeded() || space.count() == 0 {
            return Ok(parts);
        }
        let victims = space.pick_victims(piece / held.div_ceil(space.count()).max(1));
        let (changed, unchanged): (Vec<_>, Vec<_>) = victims.into_iter().partition(|&key| space.has_changed(key));
        let groups = Vec::from_iter(changed.iter().chain(&unchanged).map(|&key| space.group(key)));
        let mut draft = Draft::with_capacity(groups.len(), piece);
        for keys in changed.chunks(PART_ROWS).chain(unchanged.chunks(PART_ROWS)) {
            parts.extend(take_out(self, keys, &mut draft)?);
        }
        let freed = held.saturating_sub(self.usage().held);
        let (_, Tier { share, cold, moved, .. }) = self.space_mut();
        *moved = [moved[0] + freed, moved[1] + draft.size()];
        let cold = match cold {
            Some(cold) => cold,
            None => cold.insert(Box::new(Cold::new(layout, share.folder())?)),
        };
        cold.put(&draft, &groups, piece.max(LEAST_TURN_BYTES), share.index_room().max(LEAST_TURN_BYTES))?;
        Ok(parts)
    }

    fn keys_a_turn(&self) -> usize {
        self.space().1.keys_a_turn()
    }
}
