//! One subtask's share of a source's splits, and which of them to read next.
//!
//! Without event time that is one after another, or each in turn if they need not end. With it, it is always the one
//! whose watermark is furthest behind, so that they move through time together.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use weir_connectors::{Bookmark, Bookmarks, Hush, OpenFunction, Read, ReadContext, Rejected, SourceConfig};
use weir_operators::{Quiet, SplitId};
use weir_plan::Reading;
use weir_record::threads::lock;
use weir_record::{Batch, END_OF_TIME, Report, Result};

use super::Next;
use super::function::Use;
use super::lead::Lead;
use super::portions::{Appetite, Portions};
use super::watch::Watch;
use crate::exchange::Silence;
use crate::splits::{Deals, at_source};
use crate::worker::Context;
use crate::{Counts, Event, SlowestSplit, Standing};

/// More threads than this would parse faster than one subtask can take the records.
const MOST_PARSERS: usize = 4;

/// How many splits are open at once. The others are opened again at their positions.
const MOST_OPEN: usize = 64;

/// A source that goes first, and has no end, counts as read once it has been silent for the first of these, or has been
/// read for the second.
const CATCH_UP: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(5)];

/// After how many records an aligned source says how far it has got.
const REPORT_ROWS: usize = 32 << 10;

/// How often a source is asked how it is doing.
const STANDING: Duration = Duration::from_millis(250);

/// What a source gives next.
pub enum Fed {
    Records { split: SplitId, records: Batch, rejected: Vec<Rejected> },
    Silence(Silence),
    Wait(Next),
}

/// A split that has not ended.
struct Own {
    name: String,
    id: SplitId,
    /// Its index among all of the source's splits, unless a watcher found it.
    index: Option<usize>,
    reader: Option<Portions>,
    progress: u64,
    watermark: i64,
    lead: Lead,
    silent_since: Option<Instant>,
    is_idle: bool,
    /// Whether it has ever been read to its current end.
    was_caught_up: bool,
    /// When it first gave records after it last asked who has seen none.
    busy_since: Option<Instant>,
}

pub struct Feed {
    context: Rc<Context>,
    node: usize,
    source: SourceConfig,
    reading: Reading,
    options: ReadContext,
    /// By a number that rises in the order of the source.
    splits: BTreeMap<usize, Own>,
    added: usize,
    /// Where each split was when its reader was closed.
    bookmarks: Bookmarks,
    watch: Option<Watch>,
    /// The splits' numbers, after their watermarks.
    queue: BTreeSet<(i64, usize)>,
    open: BTreeSet<usize>,
    pub appetite: Appetite,
    /// The split, rows and bytes of the last batch, until its watermark is known.
    last: Option<(usize, usize, usize)>,
    /// Of any split, even one that has ended.
    greatest_watermark: i64,
    /// The watermark last reported, and the rows read since.
    reported: (i64, usize),
    /// When it started, while it goes first and has not caught up.
    catching_up: Option<Instant>,
    /// Whether it waits until the sources that go first have caught up.
    is_held: bool,
    is_winding_down: bool,
    has_ended: bool,
    /// Whether its bookmarks are wanted even once its input has ended.
    pub has_receipts: bool,
    next_standing: Instant,
}

impl Feed {
    pub fn new(context: &Rc<Context>, node: usize, source: &SourceConfig, deals: &Deals, waker: &Waker) -> Self {
        let (plan, contents) = (&context.shared.deployment.plan, &context.shared.deployment.contents);
        let (planned, reading) = (&plan.nodes[node], plan.readings.get(&node).cloned().unwrap_or_default());
        let (own, stored) = (deals.of(node, context.subtask), contents.sources.get(&plan.steps[planned.step].identity));
        // Its readers and its watcher may share a connection.
        let source = source.clone();
        let idle_timeout = if source.is_partitioned() { Some(Duration::ZERO) } else { reading.idle_timeout };
        let watch = source.watcher().map(|watcher| Watch::new(watcher, context, node, idle_timeout));
        let busy = (0..planned.parallelism).filter(|&at| watch.is_some() || !deals.of(node, at).is_empty()).count();
        // Aligned splits may have to take turns, and the one that runs then has all the cores.
        let at_once = if reading.alignment.is_some() && watch.is_none() { own.len().pow(2) } else { busy };
        let cores_each = std::thread::available_parallelism().map_or(1, usize::from) / at_once.max(1);
        let spare_cores = if cores_each > 1 { cores_each.min(MOST_PARSERS) } else { 0 };
        let names = BTreeSet::from_iter(own.iter().map(|(_, name)| name));
        let mut bookmarks = stored.cloned().unwrap_or_default();
        bookmarks.values_mut().for_each(|bookmark| bookmark.ended &= source.can_replay());
        bookmarks.retain(|name, _| match watch.as_ref().filter(|_| !source.is_partitioned()) {
            Some(watch) => watch.owns(name),
            None => names.contains(name),
        });
        let function = planned.operation.function().cloned().map(|function| {
            let shared = context.shared.clone();
            Arc::new(move |split, splits| {
                let mut own = Use::new(&shared.deployment.plan, node, &function, split);
                own.subtasks = splits;
                own.open_unnamed(&shared.sandbox, Some(&shared))
            }) as OpenFunction
        });
        let mut feed = Self {
            context: context.clone(),
            node,
            options: ReadContext { needed: planned.needed.clone(), spare_cores, waker: waker.clone(), function },
            splits: BTreeMap::new(),
            added: 0,
            bookmarks,
            watch,
            queue: BTreeSet::new(),
            open: BTreeSet::new(),
            appetite: Appetite::new(),
            last: None,
            greatest_watermark: i64::MIN,
            reported: (i64::MIN, 0),
            catching_up: reading.goes_first.then(Instant::now),
            is_held: !reading.goes_first && plan.readings.values().any(|other| other.goes_first),
            reading,
            is_winding_down: false,
            has_ended: false,
            has_receipts: source.receipts().is_some(),
            next_standing: Instant::now(),
            source,
        };
        own.iter().for_each(|(index, name)| feed.add(name.clone(), Some(*index)));
        feed
    }

    fn add(&mut self, name: String, index: Option<usize>) {
        let own = Own {
            id: at_source(&self.context.shared.deployment.plan, self.node, &name),
            name,
            index,
            reader: None,
            progress: 0,
            watermark: i64::MIN,
            lead: Lead::default(),
            silent_since: None,
            is_idle: false,
            was_caught_up: false,
            busy_since: None,
        };
        self.queue.insert((own.watermark, self.added));
        self.splits.insert(self.added, own);
        self.added += 1;
    }

    /// Whether it has given all its records, and then the end of time.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Stops taking in input. True once it has given all that it could not read again.
    pub fn wind_down(&mut self) -> bool {
        self.is_winding_down = true;
        let readers = self.splits.values_mut().filter_map(|own| own.reader.as_mut());
        readers.fold(true, |all, reader| reader.wind_down() & all)
    }

    /// Reads these fields from now on. What has been parsed ahead lacks some, so its splits are opened again.
    pub fn need(&mut self, needed: &[bool]) {
        if self.options.needed != needed {
            self.options.needed = needed.to_vec();
            self.open.clone().into_iter().for_each(|split| self.close(split));
        }
    }

    /// How it is doing, if that `is_due` or it has not said for a while.
    pub fn standing(&mut self, is_due: bool) -> Option<Standing> {
        let now = Some(Instant::now()).filter(|now| is_due || *now >= self.next_standing)?;
        self.next_standing = now + STANDING;
        let condition = self.source.condition();
        let slowest = self.slowest().map(|own| SlowestSplit {
            watermark: own.watermark,
            // Any other source would not be woken to say that the silence has ended.
            is_silent: own.silent_since.is_some() && condition.is_some(),
            name: own.name.clone(),
        });
        let is_awaiting = !self.source.is_partitioned() && self.watch.as_ref().is_some_and(|watch| !watch.is_idle);
        let awaited =
            || SlowestSplit { watermark: self.greatest_watermark, is_silent: false, name: "the next file".into() };
        let slowest = slowest.or_else(|| is_awaiting.then(awaited)).filter(|_| self.reading.paced_by.is_some());
        Some(Standing { condition: condition.unwrap_or_default(), slowest })
    }

    /// The split that holds its watermark back.
    fn slowest(&self) -> Option<&Own> {
        self.queue.iter().map(|(_, split)| &self.splits[split]).find(|own| !own.is_idle)
    }

    /// The node whose watermarks it goes by.
    pub fn paced_by(&self) -> Option<usize> {
        self.reading.paced_by
    }

    /// Learns the watermark of the split that was read last.
    pub fn learn(&mut self, watermark_of: impl FnOnce(SplitId) -> i64) {
        let Some((split, rows, bytes)) = self.last.take() else { return };
        let Some(own) = self.splits.get_mut(&split) else { return };
        let watermark = watermark_of(own.id);
        self.greatest_watermark = self.greatest_watermark.max(watermark);
        self.queue.remove(&(std::mem::replace(&mut own.watermark, watermark), split));
        self.queue.insert((watermark, split));
        if self.reading.alignment.is_some() {
            own.lead.add(watermark, rows, bytes);
            self.reported.1 += rows;
        }
    }

    /// Reads from the first split that has anything, and adds to `counts` how far that got.
    pub fn read(&mut self, counts: &mut Counts) -> Result<Fed> {
        let fed = self.read_next(counts)?;
        if self.reading.alignment.is_some()
            && (self.reported.1 >= REPORT_ROWS || self.has_ended || !matches!(fed, Fed::Records { .. }))
        {
            self.report();
        }
        let look_again = self.catch_up();
        Ok(if let Fed::Wait(next) = fed { Fed::Wait(next.min(look_again)) } else { fed })
    }

    fn read_next(&mut self, counts: &mut Counts) -> Result<Fed> {
        if self.context.orders.borrow().is_draining && self.wind_down() {
            return Ok(self.end());
        }
        let (is_released, is_paused, slowest) = {
            let orders = self.context.orders.borrow();
            let slowest = self.reading.alignment.and_then(|group| orders.slowest.get(&group).copied());
            (orders.is_released, orders.is_paused, slowest.unwrap_or(i64::MIN))
        };
        if (is_paused && !self.is_winding_down) || (self.is_held && !is_released) {
            return Ok(Fed::Wait(Next::WhenWoken));
        }
        let (mut next, mut from) = (Next::WhenWoken, (i64::MIN, 0));
        if let Some(watch) = &mut self.watch {
            let found = watch.look(&self.options, &mut self.bookmarks, self.queue.is_empty())?;
            let news = watch.news();
            next = Next::At(watch.next_look());
            found.into_iter().for_each(|name| self.add(name, None));
            if let Some(news) = news {
                return Ok(Fed::Silence(news));
            }
        } else if self.queue.is_empty() {
            // The end of a pipe may come from the same Ctrl-C that stops the job, and must then fire nothing.
            if !self.source.can_replay() && !self.context.orders.borrow().may_end.contains(&self.node) {
                self.context.shared.report(Event::RunDry(self.node));
                return Ok(Fed::Wait(Next::WhenWoken));
            }
            return Ok(self.end());
        }
        while let Some(&(watermark, split)) = self.queue.range(from..).next() {
            from = (watermark, split + 1);
            // The others cannot move before this one has caught up, so it must not wait for them.
            if self.own(split)?.lead.is_too_far(slowest)
                && !self.is_winding_down
                && (is_released || !self.reading.goes_first)
            {
                continue;
            }
            match self.read_split(split, counts)? {
                Fed::Wait(own) if !self.source.is_bounded() || self.takes_turns() => next = next.min(own),
                fed => return Ok(fed),
            }
        }
        Ok(Fed::Wait(next))
    }

    fn end(&mut self) -> Fed {
        self.has_ended = true;
        Fed::Records { split: SplitId::default(), records: Batch::of_watermark(END_OF_TIME), rejected: Vec::new() }
    }

    fn own(&mut self, split: usize) -> Result<&mut Own> {
        self.splits.get_mut(&split).ok_or_else(|| Report::internal("a split that has ended is in the queue"))
    }

    fn takes_turns(&self) -> bool {
        let is_endless = self.watch.is_none() && !self.source.is_bounded();
        self.reading.paced_by.is_none() && (is_endless || self.source.is_partitioned())
    }

    fn read_split(&mut self, split: usize, counts: &mut Counts) -> Result<Fed> {
        let take_turns = self.takes_turns();
        let (timeout, own) = (self.reading.idle_timeout, self.own(split)?);
        let id = own.id;
        if own.busy_since.take_if(|since| timeout.is_some_and(|timeout| since.elapsed() >= timeout)).is_some() {
            return Ok(Fed::Silence(Silence { split: id, kind: Quiet::IfUnseen }));
        }
        let read = self.read_portion(split, counts)?;
        let own = self.own(split)?;
        Ok(match read {
            Read::Records(records, rejected) => {
                (own.silent_since, own.is_idle) = (None, false);
                own.busy_since.get_or_insert_with(Instant::now);
                if take_turns {
                    // With no watermarks to go by, a count of turns stands in for them.
                    let turns = own.watermark;
                    own.watermark += 1;
                    self.queue.remove(&(turns, split));
                    self.queue.insert((turns + 1, split));
                }
                self.last = Some((split, records.rows(), records.size())).filter(|_| self.reading.paced_by.is_some());
                Fed::Records { split: id, records, rejected }
            }
            Read::Finished => {
                let watermark = own.watermark;
                self.close(split);
                self.queue.remove(&(watermark, split));
                self.splits.remove(&split);
                Fed::Silence(Silence { split: id, kind: Quiet::Ended })
            }
            // Silence counts from a read that finds nothing, so backpressure cannot make a split idle.
            Read::Pending(wait) => {
                let (now, wait) =
                    (Instant::now(), wait.map_or(Next::WhenWoken, |wait| Next::At(Instant::now() + wait)));
                let (timeout, certain_at) = match own.reader.as_ref().map_or(Hush::Behind, Portions::hush) {
                    Hush::Behind => {
                        own.silent_since = None;
                        return Ok(Fed::Wait(wait));
                    }
                    Hush::CaughtUp(certain_at) => (timeout, certain_at),
                    Hush::Gone => (Some(Duration::ZERO), Some(now)),
                };
                own.was_caught_up = true;
                let since = *own.silent_since.get_or_insert(now);
                match timeout.filter(|_| !own.is_idle).map(|timeout| since + timeout) {
                    // After an outage or a freeze, the clock alone would make a split idle just before its backlog came.
                    Some(idle_at) if certain_at >= Some(idle_at) => {
                        own.is_idle = true;
                        Fed::Silence(Silence { split: id, kind: Quiet::Idle })
                    }
                    idle_at => Fed::Wait(wait.min(idle_at.filter(|&at| at > now).map_or(Next::WhenWoken, Next::At))),
                }
            }
        })
    }

    fn read_portion(&mut self, split: usize, counts: &mut Counts) -> Result<Read> {
        if !self.open.contains(&split) && !self.open(split)? {
            return Ok(Read::Finished);
        }
        // What cannot be read again must not be left over at a stop.
        let (can_cut, appetite, shared) = (self.source.can_replay(), self.appetite.next(), self.context.shared.clone());
        let is_winding_down = self.is_winding_down;
        let Own { reader: Some(reader), progress: before, .. } = self.own(split)? else { return Ok(Read::Finished) };
        let mut left = shared.records_left.as_ref().map(|left| lock(left));
        let read = match left.as_deref() {
            Some(0) if !is_winding_down => Read::Pending(None),
            left => reader.read(if can_cut {
                appetite.min(left.map_or(usize::MAX, |&left| left as usize))
            } else {
                usize::MAX
            })?,
        };
        counts.tally.tombstones += reader.take_tombstones();
        counts.progress += reader.progress().saturating_sub(*before);
        *before = reader.progress().max(*before);
        if let Read::Records(good, bad) = &read {
            self.appetite.served(good.rows() + bad.len());
            left.iter_mut().for_each(|left| **left = left.saturating_sub((good.rows() + bad.len()) as u64));
        }
        if left.is_some_and(|left| *left == 0) {
            shared.report(Event::ReadEnough);
        }
        Ok(read)
    }

    /// Opens a split at its bookmark, unless it has ended there.
    fn open(&mut self, split: usize) -> Result<bool> {
        let Own { name, index, .. } = &self.splits[&split];
        let bookmark = self.bookmarks.get(name);
        let (from, skip) = (bookmark.map(|bookmark| &bookmark.position), bookmark.map_or(0, |bookmark| bookmark.skip));
        let reader = match (bookmark, &self.watch) {
            (Some(Bookmark { ended: true, .. }), _) => return Ok(false),
            (_, Some(watch)) => watch.watcher.open(name, &self.options, from)?,
            (_, None) => self.source.open(index.unwrap_or_default(), &self.options, from)?,
        };
        self.own(split)?.reader = Some(Portions::new(reader, skip));
        if self.open.len() >= MOST_OPEN && !self.source.is_partitioned() {
            let furthest = self.open.iter().copied().max_by_key(|other| self.splits[other].watermark);
            furthest.into_iter().for_each(|furthest| self.close(furthest));
        }
        Ok(self.open.insert(split))
    }

    fn close(&mut self, split: usize) {
        let own = self.splits.get_mut(&split);
        self.bookmarks.extend(own.and_then(|own| Some((own.name.clone(), own.reader.take()?.bookmark))));
        self.open.remove(&split);
    }

    fn report(&mut self) {
        let watermark = self.slowest().map_or(END_OF_TIME, |own| own.watermark);
        if std::mem::replace(&mut self.reported, (watermark, 0)).0 != watermark {
            self.context.shared.report(Event::Reached { node: self.node, subtask: self.context.subtask, watermark });
        }
    }

    /// Says so once a source that goes first has read all that there is for now, and until then when to look again.
    fn catch_up(&mut self) -> Next {
        let Some(started) = self.catching_up else { return Next::WhenWoken };
        let silent_since = self
            .queue
            .iter()
            .try_fold(started, |latest, &(_, split)| Some(self.splits[&split].silent_since?.max(latest)));
        let due = silent_since.map_or(started + CATCH_UP[1], |since| (since + CATCH_UP[0]).min(started + CATCH_UP[1]));
        match self.source.is_bounded() {
            _ if self.watch.as_ref().is_some_and(Watch::is_starting) => return Next::WhenWoken,
            true if !self.queue.is_empty() => return Next::WhenWoken,
            false if self.source.is_partitioned() && !self.splits.values().all(|own| own.was_caught_up) => {
                return Next::WhenWoken;
            }
            false if !self.queue.is_empty() && Instant::now() < due => return Next::At(due),
            _ => self.context.shared.report(Event::CaughtUp),
        }
        self.catching_up = None;
        Next::WhenWoken
    }

    /// Where to go on in each split that has ever been opened.
    pub fn bookmarks(&self) -> Bookmarks {
        let open = self.open.iter().map(|split| &self.splits[split]);
        let open = open.filter_map(|own| Some((own.name.clone(), own.reader.as_ref()?.bookmark.clone())));
        self.bookmarks.clone().into_iter().chain(open).collect()
    }
}
