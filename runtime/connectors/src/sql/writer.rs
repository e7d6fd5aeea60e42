//! One connection's transactions: writing a batch in chunks, and finding the rows of it that the database refuses.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use weir_record::{Batch, Keys, Report, Result, Schema, column};

use super::bulk::packet_size;
use super::dialect::Dialect;
use super::lane::Lane;
use super::link::Link;
use super::plan::Plan;
use super::values::Values;
use super::{SqlSink, Target, fault};
use crate::service::{Connection, Refusal, Written};

/// A chunk has at most so many rows, and so many bytes unless it is one row.
const CHUNK_ROWS: usize = 32 << 10;
const CHUNK_BYTES: usize = 8 << 20;
/// Each row that the database refuses takes round trips to find, so a transaction ends after so many.
const MAX_REFUSALS: usize = 256;
/// After this long the table is looked at again, since it may have been altered.
const PLAN_LIFE: Duration = Duration::from_secs(10);

/// A deferred constraint would fail the commit, when the row can no longer be found.
const POSTGRES_BEGIN: &str = "BEGIN; SET CONSTRAINTS ALL IMMEDIATE; SAVEPOINT weir";
/// MySQL has no limit on an idle transaction but the one on an idle session.
const MYSQL_BEGIN: &str = "SET wait_timeout = 60; BEGIN; SAVEPOINT weir";
const MYSQL_COMMIT: &str = "COMMIT; SET wait_timeout = DEFAULT";

/// The statements that begin a transaction and commit it.
fn brackets(dialect: Dialect, target: &Target) -> [String; 2] {
    match (dialect, target) {
        (Dialect::Postgres, _) => [POSTGRES_BEGIN.into(), "COMMIT".into()],
        // A procedure can end any other kind, and its rows would then be in without their progress.
        (Dialect::MySql, Target::Statement(statement)) if statement.is_call => {
            let name = format!("'weir-{}'", fastrand::u128(..));
            let commit = format!("XA END {name}; XA COMMIT {name} ONE PHASE");
            [MYSQL_BEGIN.replace("BEGIN", &format!("XA START {name}")), MYSQL_COMMIT.replace("COMMIT", &commit)]
        }
        (Dialect::MySql, _) => [MYSQL_BEGIN.into(), MYSQL_COMMIT.into()],
    }
}

pub struct Writer {
    link: Link,
    target: Target,
    lane: Option<Lane>,
    plan: Option<(Plan, Instant)>,
    begin: String,
    commit: String,
}

impl Writer {
    pub fn connect(sink: &SqlSink, lane: Option<&str>) -> Result<Self> {
        let lane = lane.map(|name| Lane::new(name, sink.address.dialect, &sink.progress_table));
        let [begin, commit] = brackets(sink.address.dialect, &sink.target);
        Ok(Self { link: Link::open(&sink.address)?, target: sink.target.clone(), lane, plan: None, begin, commit })
    }
}

impl Connection for Writer {
    fn progress(&mut self) -> Result<u64> {
        self.lane.as_mut().map_or(Ok(0), |lane| lane.progress(&mut self.link))
    }

    fn take_over(&mut self) -> Result<()> {
        self.lane.as_mut().map_or(Ok(()), |lane| lane.take_over(&mut self.link))
    }

    fn write(&mut self, schema: &Schema, records: &Batch) -> Result<Written> {
        let (dialect, link, begin) = (self.link.dialect(), &mut self.link, &self.begin);
        if records.rows() == 0 {
            return link.run(begin).map(|()| Written::AllBut(Vec::new()));
        }
        let (plan, _) = match self.plan.take() {
            Some((plan, made)) if plan.schema == *schema && made.elapsed() < PLAN_LIFE => {
                &*self.plan.insert((plan, made))
            }
            _ => &*self.plan.insert((Plan::new(link, &self.target, schema)?, Instant::now())),
        };
        link.run(begin)?;
        let (mut refusals, mut end) = (Vec::new(), 0);
        let mut next = Some(Chunk::new(plan, dialect, records, 0)?);
        while let Some(chunk) = next {
            // The next chunk is converted while the database works on this one.
            next = std::thread::scope(|scope| {
                let convert = || Chunk::new(plan, dialect, records, chunk.span.end);
                let converting = (chunk.span.end < records.rows())
                    .then(|| std::thread::Builder::new().spawn_scoped(scope, convert))
                    .transpose()
                    .map_err(|error| Report::temporary(format!("cannot start a thread: {error}")))?;
                end = chunk.write(link, plan, &mut refusals)?;
                let failed = |_| Report::internal("converting records for a database failed");
                converting.map(|thread| thread.join().map_err(failed)?).transpose()
            })?
            .filter(|_| refusals.len() < MAX_REFUSALS);
        }
        // A row with several unfit values is refused for the first.
        refusals.sort_by_key(|refusal| refusal.row);
        refusals.dedup_by_key(|refusal| refusal.row);
        Ok(Written::First(end, refusals))
    }

    fn commit(&mut self, progress: u64) -> Result<()> {
        if let Some(lane) = &mut self.lane {
            lane.advance(&mut self.link, progress)?;
        }
        self.link.run(&self.commit)
    }
}

/// Some of a batch's records, converted. Its rows count from its own start.
struct Chunk {
    span: Range<usize>,
    columns: Vec<Values>,
    /// An upsert's keys.
    keys: Option<Keys>,
    /// The rows to send, and why the others cannot be.
    rows: Vec<usize>,
    unfit: Vec<(usize, String)>,
}

impl Chunk {
    fn new(plan: &Plan, dialect: Dialect, records: &Batch, start: usize) -> Result<Self> {
        let size =
            |rows: usize| records.columns().iter().map(|all| column::size(all, start..start + rows)).sum::<usize>();
        let mut count = CHUNK_ROWS.min(records.rows() - start);
        while count > 1 && size(count) > CHUNK_BYTES {
            count /= 2;
        }
        let records = Batch::new(count, records.columns().iter().map(|all| all.slice(start, count)).collect());

        let (mut columns, mut unfit) = (Vec::new(), Vec::new());
        for slot in &plan.slots {
            let values = Values::new(&slot.field.ty, &records.field(&slot.path)?, &slot.holds, dialect);
            unfit.extend(values.unfit.iter().map(|(row, why)| (*row, format!("`{}` {why}", slot.field.name))));
            if let Some(why) = slot.no_null {
                let nulls = (0..count).filter(|&row| values.is_null(row));
                unfit.extend(nulls.map(|row| (row, format!("`{}` {why}", slot.field.name))));
            }
            columns.push(values);
        }
        let key = records.fields(&plan.key)?;
        if let Some(most) = plan.method.max_packet() {
            let oversized = (0..count).filter(|&row| packet_size(&columns, row) > most);
            unfit.extend(oversized.map(|row| (row, "it is larger than the server's `max_allowed_packet`".into())));
        }
        let mut is_fit = vec![true; count];
        unfit.iter().for_each(|(row, _)| is_fit[*row] = false);
        let keys = (!key.is_empty()).then(|| {
            let mut keys = Keys::default();
            keys.fill(&key, count);
            keys
        });
        Ok(Self {
            span: start..start + count,
            columns,
            keys,
            rows: (0..count).filter(|&row| is_fit[row]).collect(),
            unfit,
        })
    }

    /// Sends all rows at once. If the database refuses some, halving finds the first, and then the stride grows again.
    /// What is accepted goes in in order, so the outcome is that of sending each row by itself.
    /// It gives the row of the batch before which it has stopped.
    fn write(&self, link: &mut Link, plan: &Plan, refusals: &mut Vec<Refusal>) -> Result<usize> {
        let refusal = |row: usize, why| Refusal { row: self.span.start + row, why };
        // The first `suspects` of the rows that are left have failed together.
        let (mut left, mut stride, mut suspects) = (&self.rows[..], self.rows.len(), 0_usize);
        while !left.is_empty() && refusals.len() < MAX_REFUSALS {
            let count = if suspects > 0 { suspects.div_ceil(2) } else { stride.min(left.len()) };
            match self.send(link, plan, &left[..count])? {
                None => (stride, suspects) = (2 * count, suspects.saturating_sub(count)),
                Some(why) if count == 1 => {
                    refusals.push(refusal(left[0], why));
                    (stride, suspects) = (1, 0);
                }
                Some(_) => {
                    suspects = count;
                    continue;
                }
            }
            left = &left[count..];
        }
        let end = left.first().copied().unwrap_or(self.span.len());
        refusals.extend(self.unfit.iter().filter(|(row, _)| *row < end).map(|(row, why)| refusal(*row, why.clone())));
        Ok(self.span.start + end)
    }

    /// Puts all these rows in, or else none and says why.
    fn send(&self, link: &mut Link, plan: &Plan, rows: &[usize]) -> Result<Option<String>> {
        let last_rows = self.keys.as_ref().map(|keys| last_of_each_key(keys, rows));
        let rows = last_rows.as_deref().unwrap_or(rows);
        match link.attempt(async |wire| plan.method.send(wire, &self.columns, rows).await) {
            Ok(()) => link.run("RELEASE SAVEPOINT weir; SAVEPOINT weir").map(|()| None),
            Err(error) => {
                let why = fault::refusal(&error).ok_or_else(|| link.report(&error))?;
                link.run("ROLLBACK TO SAVEPOINT weir").map(|()| Some(why))
            }
        }
    }
}

/// If PostgreSQL deems two of the keys that remain equal, it refuses the statement, and halving parts them.
fn last_of_each_key(keys: &Keys, rows: &[usize]) -> Vec<usize> {
    let mut seen = HashSet::with_capacity(rows.len());
    let mut last = Vec::from_iter(rows.iter().rev().copied().filter(|&row| seen.insert(keys.bytes(row))));
    last.reverse();
    last
}
