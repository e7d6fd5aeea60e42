//! Watermarks travel between the rows of a batch, because they can move after every record.

use serde::{Deserialize, Serialize};

/// The watermark that ends every stream whose input has run out, with or without event time. All is then due.
pub const END_OF_TIME: i64 = i64::MAX;

/// How far an event time may be from 1970, in milliseconds: about 285,000 years. With durations within
/// [`MAX_DURATION`], no sum of them overflows.
pub const MAX_TIME: i64 = 1 << 53;

/// The longest duration in milliseconds: 10,000 years.
pub const MAX_DURATION: i64 = 3_652_425 * 86_400_000;

/// The system's time, in milliseconds since 1970.
pub fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

/// The watermark rises to `watermark` once the first `rows` rows of a batch have been seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// How many rows come before the mark.
    pub rows: u32,
    /// No later record is expected at or before this event time.
    pub watermark: i64,
}

/// A batch's marks. Both their places and their watermarks strictly rise.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks(Vec<Mark>);

impl Marks {
    /// Adds a mark at or after the last one. Of two at one place, the greater stays.
    pub fn push(&mut self, rows: u32, watermark: i64) {
        match self.0.last_mut() {
            Some(last) if last.watermark >= watermark => {}
            Some(last) if last.rows == rows => last.watermark = watermark,
            _ => self.0.push(Mark { rows, watermark }),
        }
    }

    /// The marks in order.
    pub fn as_slice(&self) -> &[Mark] {
        &self.0
    }

    /// Whether marks that have come from outside can be those of so many rows.
    pub(crate) fn fit(&self, rows: usize) -> bool {
        self.0.is_sorted_by(|a, b| a.rows < b.rows && a.watermark < b.watermark)
            && self.0.last().is_none_or(|last| last.rows as usize <= rows)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the last is [`END_OF_TIME`].
    pub fn ends_time(&self) -> bool {
        self.0.last().is_some_and(|mark| mark.watermark == END_OF_TIME)
    }

    /// The watermark after the batch, if it was `start` before.
    pub fn highest(&self, start: i64) -> i64 {
        self.0.last().map_or(start, |last| last.watermark.max(start))
    }

    /// The same without [`END_OF_TIME`]. A time to live goes by this, since a savepoint may take state on to more input.
    pub fn highest_before_end(&self, start: i64) -> i64 {
        self.0.iter().rfind(|mark| mark.watermark != END_OF_TIME).map_or(start, |last| last.watermark.max(start))
    }

    /// The watermark as each row is seen, from the first on, if it was `start` before the batch.
    pub fn by_row(&self, start: i64) -> impl Iterator<Item = i64> {
        let (mut marks, mut watermark) = (self.0.iter().peekable(), start);
        (0..).map(move |row| {
            if let Some(mark) = marks.next_if(|mark| mark.rows == row) {
                watermark = watermark.max(mark.watermark);
            }
            watermark
        })
    }

    /// Drops the marks that `keep` refuses.
    pub fn retain(&mut self, keep: impl FnMut(&Mark) -> bool) {
        self.0.retain(keep);
    }

    /// The marks of a batch cut after `rows` rows. A mark on the cut goes with the first part.
    pub fn split_at(&self, rows: u32) -> (Marks, Marks) {
        let (head, tail) = self.0.split_at(self.0.partition_point(|mark| mark.rows <= rows));
        (Marks(head.to_vec()), tail.iter().map(|mark| Mark { rows: mark.rows - rows, ..*mark }).collect())
    }

    /// The marks of a batch whose rows came from the rows `parents` of this one, in ascending order.
    pub fn follow(&self, parents: &[u32]) -> Marks {
        let mut before = 0;
        let moved = self.0.iter().map(|mark| {
            before += parents[before..].iter().take_while(|&&parent| parent < mark.rows).count();
            Mark { rows: before as u32, ..*mark }
        });
        moved.collect()
    }
}

impl FromIterator<Mark> for Marks {
    fn from_iter<I: IntoIterator<Item = Mark>>(marks: I) -> Self {
        let mut all = Marks::default();
        marks.into_iter().for_each(|mark| all.push(mark.rows, mark.watermark));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marks(pairs: &[(u32, i64)]) -> Marks {
        Marks(pairs.iter().map(|&(rows, watermark)| Mark { rows, watermark }).collect())
    }

    #[test]
    fn marks_stay_between_the_same_records() {
        let before = marks(&[(1, 10), (2, 20), (4, 40)]);
        assert_eq!(before.follow(&[0, 0, 3]), marks(&[(2, 20), (3, 40)]));
        assert_eq!(before.follow(&[]), marks(&[(0, 40)]));
        assert_eq!(before.split_at(2), (marks(&[(1, 10), (2, 20)]), marks(&[(2, 40)])));
    }
}
