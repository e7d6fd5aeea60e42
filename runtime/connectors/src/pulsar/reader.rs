//! Reads one partition: the worker decodes the messages that its fetcher has brought.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;

use weir_formats::{CHUNK, Decoded, MAX_ROWS};
use weir_record::{Origin, Result};

use super::entries::{Entry, Message};
use super::fetcher::Fetcher;
use super::inbox::Inbox;
use super::place::{Id, Mark, Place};
use super::source::Options;
use super::topics::Partition;
use super::watcher::Board;
use crate::message::Unpacker;
use crate::stored::of_another_kind;
use crate::{Hush, Position, Read, ReadContext, Rejected, SplitReader};

/// The most bytes of messages in a batch, unless one has more.
const BATCH: usize = 4 * CHUNK;

/// The bytes that may wait for all of a source's partitions, within these bounds for each.
const FETCHED: usize = 32 << 20;
const FETCHED_EACH: [usize; 2] = [64 << 10, 2 << 20];

pub(super) struct PartitionReader {
    name: Arc<str>,
    inbox: Arc<Inbox>,
    board: Board,
    entries: VecDeque<Entry>,
    place: Place,
    unpacker: Unpacker,
    tombstones: u64,
}

/// The next messages to read.
struct Portion<'a> {
    values: Vec<Option<&'a [u8]>>,
    marks: Vec<Mark>,
    /// Each with why, how to mend that, and its bytes.
    unreadable: Vec<(Mark, String, Option<String>, Vec<u8>)>,
    tombstones: u64,
    /// How many entries they use up.
    entries: usize,
    /// The place after them.
    place: Place,
}

impl<'a> Portion<'a> {
    /// At most so many, which may end within an entry.
    fn of(entries: &'a VecDeque<Entry>, place: Place, most: usize) -> Self {
        let (values, marks, unreadable) = Default::default();
        let (mut portion, mut bytes) = (Self { values, marks, unreadable, tombstones: 0, entries: 0, place }, 0);
        for entry in entries {
            if let Some(end) = place.end.filter(|&end| entry.id > end) {
                portion.place.next = portion.place.next.max(Mark::after(end));
                break;
            }
            let marked = entry.messages.iter().enumerate().map(|(index, message)| (Mark(entry.id, index), message));
            for (mark, message) in marked.skip_while(|(mark, _)| *mark < place.next) {
                if portion.values.len() + portion.unreadable.len() >= most || bytes >= BATCH {
                    (portion.place.next, portion.place.known) = (mark, entry.id);
                    return portion;
                }
                match message {
                    Message::Value(range) => {
                        bytes += range.len();
                        portion.values.push(Some(&entry.bytes[range.clone()]));
                        portion.marks.push(mark);
                    }
                    Message::Tombstone => portion.tombstones += 1,
                    Message::Unreadable(why, raw) => {
                        portion.unreadable.push((mark, (*why).into(), None, entry.bytes[raw.clone()].to_vec()))
                    }
                }
            }
            (portion.entries, portion.place.known) = (portion.entries + 1, entry.known);
            (portion.place.done, portion.place.next) = (entry.done, portion.place.next.max(Mark::after(entry.id)));
        }
        portion
    }

    fn records(&mut self, name: &Arc<str>, Decoded { batch: mut records, row_lines, unreadable, .. }: Decoded) -> Read {
        let (mut marks, name) = (std::mem::take(&mut self.marks), name.clone());
        if !unreadable.is_empty() {
            for it in unreadable {
                let raw = self.values[it.line as usize].unwrap_or_default().to_vec();
                self.unreadable.push((marks[it.line as usize], it.fault.message, Some(it.fault.help), raw));
            }
            self.unreadable.sort_by_key(|(mark, ..)| *mark);
            marks = (0..records.rows()).map(|row| marks[row_lines.line(row) as usize]).collect();
        }
        let rejected = Vec::from_iter(self.unreadable.drain(..).map(|(own, message, help, raw)| {
            let after = marks.partition_point(|&mark| mark < own);
            Rejected { after, position: format!("{name}@{own}"), message, help, raw }
        }));
        records.origin = Some(Origin::new(move |row: usize| format!("{name}@{}", marks[row])));
        Read::Records(records, rejected)
    }
}

impl PartitionReader {
    /// Starts on a split, which is one of about so many `partitions`.
    pub fn open(
        options: &Arc<Options>,
        board: &Board,
        (name, partitions): (&str, usize),
        context: &ReadContext,
        from: Option<&Position>,
    ) -> Result<Box<dyn SplitReader>> {
        let partition = Partition::of_split(name).ok_or_else(of_another_kind)?;
        let place = from.map(Place::of).transpose()?.unwrap_or(Place::after(Id::NONE));
        let (inbox, unpacker) = (Arc::<Inbox>::default(), options.unpacking.open(&context.needed, &context.waker)?);
        if !place.has_ended() {
            let room = (FETCHED / partitions.max(1)).clamp(FETCHED_EACH[0], FETCHED_EACH[1]);
            let (options, inbox, waker) = (options.clone(), inbox.clone(), context.waker.clone());
            let (held, leaps, failures) = Default::default();
            Fetcher { options, partition, place, held, inbox, room, waker, leaps, failures }.start()?;
        }
        let (name, board, entries) = (name.into(), board.share(), VecDeque::new());
        board.add(&inbox);
        Ok(Box::new(Self { name, inbox, board, entries, place, unpacker, tombstones: 0 }))
    }

    fn read_some(&mut self, most: usize) -> Result<Read> {
        while !self.place.has_ended() {
            self.place.learn_of(self.inbox.mail().last.unwrap_or(Id::NONE));
            if self.entries.is_empty() {
                self.entries = self.inbox.take()?;
            }
            if self.entries.is_empty() {
                return Ok(Read::Pending(None));
            }
            let mut portion = Portion::of(&self.entries, self.place, most.clamp(1, MAX_ROWS));
            let decoded = self.unpacker.decode(&portion.values)?;
            self.board.set_registry_outage(self.unpacker.waiting());
            let Poll::Ready(decoded) = decoded else { return Ok(Read::Pending(None)) };
            let is_empty = portion.values.is_empty() && portion.unreadable.is_empty();
            let (read, used) = (portion.records(&self.name, decoded), portion.entries);
            (self.place, self.tombstones) = (portion.place, self.tombstones + portion.tombstones);
            self.entries.drain(..used);
            if !is_empty {
                return Ok(read);
            }
        }
        Ok(Read::Finished)
    }
}

impl Drop for PartitionReader {
    fn drop(&mut self) {
        self.inbox.close();
    }
}

impl SplitReader for PartitionReader {
    fn read(&mut self) -> Result<Read> {
        self.read_some(MAX_ROWS)
    }

    /// The position then says exactly what may be acknowledged.
    fn read_whole(&mut self, records: usize) -> Option<Result<Read>> {
        Some(self.read_some(records))
    }

    fn hush(&self) -> Hush {
        let mail = self.inbox.mail();
        match mail.last.is_some_and(|last| self.place.next >= Mark::after(last)) && self.entries.is_empty() {
            true => Hush::CaughtUp(mail.caught_up_at),
            false => Hush::Behind,
        }
    }

    fn take_tombstones(&mut self) -> u64 {
        std::mem::take(&mut self.tombstones)
    }

    fn position(&self) -> Position {
        self.place.position()
    }

    fn progress(&self) -> u64 {
        0
    }
}
