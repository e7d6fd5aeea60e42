//! Gets records into a service: in short transactions, through outages, and past the records that it refuses.

use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use weir_formats::record_to_json;
use weir_record::{Batch, Blame, Report, Result, Schema, shortened};
use weir_storage::fail_point;

use super::{Connection, Letters, Refusal, ServiceSink, Written};
use crate::Condition;
use crate::threads::lock;

/// A transaction has as many records as take about this long.
const TRANSACTION: Duration = Duration::from_secs(1);
const FIRST_ROWS: usize = 8192;

/// The first and the longest pause before another try.
const PAUSES: [Duration; 2] = [Duration::from_millis(25), Duration::from_secs(2)];

/// A service that takes this long over one transaction counts as being waited for.
const SILENCE: Duration = Duration::from_secs(5);

/// What other threads see of a courier.
#[derive(Clone, Default)]
pub struct Tracker(Arc<(Mutex<Tracked>, Condvar)>);

#[derive(Default)]
struct Tracked {
    condition: Condition,
    busy_since: Option<Instant>,
    transactions: u64,
    is_dismissed: bool,
}

impl Tracker {
    fn update<T>(&self, change: impl FnOnce(&mut Tracked) -> T) -> T {
        change(&mut lock(&self.0.0))
    }

    /// How the courier is doing.
    pub fn condition(&self) -> Condition {
        let (mut condition, since) = self.update(|it| (it.condition.clone(), it.busy_since));
        if since.is_some_and(|since| since.elapsed() >= SILENCE) {
            condition.waiting.get_or_insert_with(|| "its service is slow to answer".into());
        }
        condition
    }

    /// How many transactions it has committed.
    pub fn transactions(&self) -> u64 {
        self.update(|it| it.transactions)
    }

    /// Makes it give up, once any transaction that is under way has ended.
    pub fn dismiss(&self) {
        self.update(|it| it.is_dismissed = true);
        self.0.1.notify_all();
    }

    fn pause(&self, length: Duration) -> Result<()> {
        drop(self.0.1.wait_timeout_while(lock(&self.0.0), length, |it| !it.is_dismissed));
        if self.update(|it| it.is_dismissed) { Err(Report::failed("the job has ended")) } else { Ok(()) }
    }
}

/// Writes for one sink, on a thread that may block.
pub struct Courier {
    sink: ServiceSink,
    tracker: Tracker,
    may_go_on: Box<dyn Fn() -> Result<()>>,
    lane: Option<String>,
    /// The lane's progress, as far as it is known.
    progress: u64,
    /// Whether the service may know of more.
    is_in_doubt: bool,
    connection: Option<Box<dyn Connection>>,
    /// Whether the connection has taken the lane over.
    has_lane: bool,
    rows: usize,
    /// Failures since the last commit.
    failures: u32,
    refused_in_a_row: u64,
}

impl Courier {
    /// A courier that writes at least once, until it is given a lane. It calls `may_go_on` after each failure that it
    /// waits out and after taking a lane over. That must fail if the job is another process's by then.
    pub fn new(sink: ServiceSink, tracker: Tracker, may_go_on: impl Fn() -> Result<()> + 'static) -> Self {
        Self {
            sink,
            tracker,
            may_go_on: Box::new(may_go_on),
            lane: None,
            progress: 0,
            is_in_doubt: false,
            connection: None,
            has_lane: false,
            rows: FIRST_ROWS,
            failures: 0,
            refused_in_a_row: 0,
        }
    }

    /// Goes on in this lane. If it `is_new`, nothing has ever been written in it.
    pub fn enter(&mut self, lane: &str, is_new: bool) {
        if self.lane.as_deref() != Some(lane) {
            (self.lane, self.connection) = (Some(lane.into()), None);
            (self.progress, self.is_in_doubt) = (0, !is_new);
        }
    }

    /// Returns once the service has these records, the lane's from number `first` on. It skips those that it had before.
    ///
    /// # Errors
    /// If no retry can help, or it is dismissed.
    pub fn deliver(&mut self, first: u64, schema: &Schema, records: &Batch) -> Result<()> {
        while self.progress < first + records.rows() as u64 {
            self.tracker.pause(Duration::ZERO)?;
            self.tracker.update(|it| it.busy_since = Some(Instant::now()));
            let advanced = self.advance(first, schema, records);
            let was_slow = self.tracker.update(|it| it.busy_since.take().is_some_and(|it| it.elapsed() >= SILENCE));
            if let Err(fault) = advanced {
                (self.connection, self.is_in_doubt) = (None, self.lane.is_some());
                self.wait_out(fault, was_slow)?;
            }
        }
        self.tracker.update(|it| it.condition.waiting = None);
        Ok(())
    }

    fn wait_out(&mut self, fault: Report, was_slow: bool) -> Result<()> {
        if !fault.is_outage() {
            return Err(fault.blamed(Blame::Failed));
        }
        // It may have timed out only because it was too large for the link.
        self.rows = if was_slow { self.rows.div_ceil(2) } else { self.rows };
        // One deadlock or lost connection is not worth a word.
        if self.failures > 0 || was_slow {
            self.tracker.update(|it| it.condition.waiting = Some(fault.message().into()));
        }
        // Two processes that share a lane would otherwise keep taking it from each other.
        let pause = PAUSES[0].saturating_mul(1 << self.failures.min(10)).min(PAUSES[1]).mul_f64(0.5 + fastrand::f64());
        self.failures += 1;
        self.tracker.pause(pause).and_then(|()| (self.may_go_on)())
    }

    /// Does the next thing: connects, takes the lane over, or writes one transaction.
    fn advance(&mut self, first: u64, schema: &Schema, records: &Batch) -> Result<()> {
        let Some(mut connection) = self.connection.take() else {
            let mut connection = self.sink.service.connect(self.lane.as_deref())?;
            // The lane's owner may still be running, as after a savepoint, and is left alone if it has done the work.
            self.has_lane = self.lane.is_none();
            self.find_progress(connection.as_mut(), false)?;
            self.connection = Some(connection);
            return Ok(());
        };
        if self.has_lane {
            self.progress = self.progress.max(first);
            let (_, rest) = records.clone().split_at((self.progress - first) as usize);
            self.transact(connection.as_mut(), schema, &rest.unwrap_or_default().split_at(self.rows).0)?;
        } else {
            self.find_progress(connection.as_mut(), true)?;
            (self.has_lane, self.is_in_doubt) = (true, false);
        }
        self.connection = Some(connection);
        Ok(())
    }

    /// Learns how the lane's last transaction ended, if that is in doubt, and settles the letters that it held.
    fn find_progress(&mut self, connection: &mut dyn Connection, takes_over: bool) -> Result<()> {
        let letters = self.sink.letters.as_ref().zip(self.lane.as_deref()).filter(|_| self.is_in_doubt);
        // Listed first, so that none is of a process which takes the lane after this one.
        let held = letters.map_or(Ok(Vec::new()), |(letters, lane)| letters.held(lane))?;
        if takes_over {
            connection.take_over()?;
            // Even a new lane has progress if this process was frozen, and a successor has published for it.
            (self.may_go_on)()?;
        }
        if self.is_in_doubt {
            self.progress = self.progress.max(connection.progress()?);
        }
        let Some((letters, _)) = letters else { return Ok(()) };
        held.into_iter().try_for_each(|held| match held.progress <= self.progress {
            true => letters.publish(held),
            false if takes_over => letters.discard(held),
            false => Ok(()),
        })
    }

    fn transact(&mut self, connection: &mut dyn Connection, schema: &Schema, records: &Batch) -> Result<()> {
        let (started, mut rows) = (Instant::now(), records.rows());
        let refusals = match connection.write(schema, records)? {
            Written::AllBut(refusals) => refusals,
            Written::First(count, refusals) => {
                rows = count;
                refusals
            }
            Written::Spoiled(_) if rows > 1 => {
                self.rows = rows.div_ceil(4);
                return Ok(());
            }
            Written::Spoiled(why) => {
                connection.write(schema, &records.clone().split_at(0).0)?;
                vec![Refusal { row: 0, why }]
            }
        };
        let records = &records.clone().split_at(rows).0;
        let (progress, in_a_row) = (self.progress + rows as u64, self.judge(schema, records, &refusals)?);
        let letters = self.sink.letters.as_ref().filter(|_| !refusals.is_empty());
        let hold = |it: &Letters| it.hold(self.lane.as_deref().unwrap_or(""), progress, (schema, records), &refusals);
        let held = letters.map(hold).transpose()?;
        // A successor that has already looked for such a file would later take it for a committed one.
        let held = match letters.zip(held).map(|held| (held, (self.may_go_on)())) {
            Some(((letters, held), Err(replaced))) => return letters.discard(held).and(Err(replaced)),
            other => other.map(|(held, _)| held),
        };
        fail_point("service-written");
        let committed = connection.commit(progress);
        fail_point("service-committed");
        // With no lane, nobody will look for the file again.
        match held {
            Some((letters, held)) if committed.is_ok() => letters.publish(held)?,
            Some((letters, held)) if self.lane.is_none() => letters.discard(held)?,
            _ => {}
        }
        committed?;
        self.rows = match started.elapsed() {
            took if took > TRANSACTION => (rows / 2).max(self.rows.min(FIRST_ROWS / 64)),
            took if took > TRANSACTION / 2 => self.rows,
            _ => self.rows.max(rows * if rows < FIRST_ROWS { 2 } else { 4 }),
        };
        (self.progress, self.failures, self.refused_in_a_row) = (progress, 0, in_a_row);
        self.tracker.update(|it| {
            it.condition.refused += refusals.len() as u64;
            (it.condition.waiting, it.transactions) = (None, it.transactions + 1);
        });
        Ok(())
    }

    /// Follows `on_error`. Gives how many records in a row will have been refused after these.
    fn judge(&self, schema: &Schema, records: &Batch, refusals: &[Refusal]) -> Result<u64> {
        let (mut in_a_row, mut next) = (self.refused_in_a_row, 0);
        for Refusal { row, why } in refusals {
            (in_a_row, next) = (if *row == next { in_a_row + 1 } else { 1 }, row + 1);
            let (what, help) = match &self.sink.letters {
                None => ("a record".into(), "add `on_error: dead_letter` to the step"),
                Some(it) if in_a_row >= it.max_errors => {
                    (format!("{in_a_row} records in a row, most lately this one"), "raise `max_errors`")
                }
                Some(_) => continue,
            };
            return Err(Report::failed(format!("{} has refused {what}", self.sink.service.describe()))
                .detail(why)
                .detail(format!("record: {}", shortened(&record_to_json(schema, records, *row))))
                .help(format!("mend the cause and run the job again; or {help}, and pass `--resume`")));
        }
        Ok(if next < records.rows() { 0 } else { in_a_row })
    }
}
