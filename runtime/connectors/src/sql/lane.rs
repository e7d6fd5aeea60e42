//! A lane's row in the progress table, and the lock that says which session writes in the lane.

use std::time::{Duration, Instant};

use weir_record::{Blame, Report, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::dialect::{Dialect, TableName};
use super::link::{Link, Lock};
use super::{catalog, fault};

/// How long the lane's last session may take to end, before the job is told that it waits.
const HANDOVER_LIMIT: Duration = Duration::from_secs(10);
const HANDOVER_POLL: Duration = Duration::from_millis(10);

pub struct Lane {
    name: String,
    table: TableName,
    statements: Statements,
    /// The progress that the caller last heard of. No commit succeeds unless the row still says so.
    known: u64,
}

struct Statements {
    create: String,
    read: String,
    start: String,
    advance: String,
}

impl Statements {
    fn new(dialect: Dialect, table: &TableName) -> Self {
        let table = table.quoted(dialect);
        let (time, engine) = dialect.pick(("timestamptz", ""), ("datetime", " ENGINE = InnoDB"));
        let [first, second, third] = dialect.pick(["$1", "$2", "$3"], ["?"; 3]);
        let (text, number) = dialect.pick(("text", "bigint"), ("CHAR", "SIGNED"));
        let records = format!("CAST({first} AS {number})");
        Self {
            create: format!(
                "CREATE TABLE IF NOT EXISTS {table}
                (lane varchar(64) PRIMARY KEY, records bigint NOT NULL, updated {time} NOT NULL){engine}"
            ),
            read: format!("SELECT CAST(records AS {text}) FROM {table} WHERE lane = {first}"),
            start: format!("INSERT INTO {table} (records, lane, updated) VALUES ({records}, {second}, now())"),
            advance: format!(
                "UPDATE {table} SET records = {records}, updated = now()
                WHERE lane = {second} AND records = CAST({third} AS {number})"
            ),
        }
    }
}

fn unusable(report: Report, table: &TableName) -> Report {
    let help = "make it as docs/sql.md shows, or name another in `progress_table`";
    fault::explained(report, format!("the progress table `{table}` cannot be used"), help)
}

/// Checks that the progress table can be used, or else made.
pub fn check(link: &mut Link, table: &TableName) -> Result<()> {
    let statements = Statements::new(link.dialect(), table);
    let mut check = || {
        if catalog::find(link, table)?.is_some() {
            let uses = [(&statements.read, 1), (&statements.start, 2), (&statements.advance, 3)];
            let rehearsed = uses.into_iter().try_for_each(|(sql, parameters)| link.rehearse(sql, parameters));
            return rehearsed.map_err(|error| link.report(&error));
        }
        if link.dialect() == Dialect::MySql {
            return link.rehearse(&statements.create, 0).map_err(|error| match link.report(&error) {
                report if report.blame() == Blame::Failed => cannot_make(),
                report => report,
            });
        }
        let may_create = "SELECT has_schema_privilege(coalesce(nullif($1, ''), current_schema()), 'CREATE')::text";
        let schema = table.schema.as_deref().unwrap_or_default();
        if link.ask(may_create, &[schema])? == [["true"]] { Ok(()) } else { Err(cannot_make()) }
    };
    check().map_err(|report| unusable(report, table))
}

fn cannot_make() -> Report {
    Report::failed("this user sees no such table, and may not create it")
}

impl Lane {
    pub fn new(name: &str, dialect: Dialect, table: &TableName) -> Self {
        Self { name: name.into(), table: table.clone(), statements: Statements::new(dialect, table), known: 0 }
    }

    pub fn progress(&mut self, link: &mut Link) -> Result<u64> {
        let mut read = || match catalog::find(link, &self.table)? {
            Some(_) => link.ask(&self.statements.read, &[&self.name]),
            None => Ok(Vec::new()),
        };
        self.known = match read().map_err(|report| unusable(report, &self.table))?.concat().first() {
            Some(text) => text.parse().map_err(|_| {
                unusable(Report::failed(format!("it has `{text}` for a number of records")), &self.table)
            })?,
            None => 0,
        };
        Ok(self.known)
    }

    /// A session's lock comes free only once its last transaction has ended, so no commit is in flight after this.
    pub fn take_over(&mut self, link: &mut Link) -> Result<()> {
        let dialect = link.dialect();
        let lock = Lock::new(dialect, xxh3_64(self.name.as_bytes()));
        let deadline = Instant::now() + HANDOVER_LIMIT;
        while !link.call(async |wire| lock.take(wire).await)? {
            let holder = link.call(async |wire| lock.holder(wire).await)?;
            let end = |holder| dialect.pick(format!("SELECT pg_terminate_backend({holder})"), format!("KILL {holder}"));
            // It may have just ended, or be another user's. Whatever else is wrong shows in the next call.
            let failure = holder.as_ref().and_then(|holder| link.run(&end(holder)).err());
            if Instant::now() > deadline {
                let number = holder.map(|holder| format!(" {holder}")).unwrap_or_default();
                let report =
                    Report::temporary(format!("this job's old session{number} in {} has not ended", link.address));
                return Err(failure.iter().fold(report, |report, why| report.detail(why.message())));
            }
            std::thread::sleep(HANDOVER_POLL);
        }
        self.make_table(link).map_err(|report| unusable(report, &self.table))
    }

    /// Even with `IF NOT EXISTS`, making it needs a right, and fails in PostgreSQL if another session is quicker.
    fn make_table(&self, link: &mut Link) -> Result<()> {
        if catalog::find(link, &self.table)?.is_some() {
            return Ok(());
        }
        link.run(&self.statements.create).or_else(|report| catalog::find(link, &self.table)?.map(drop).ok_or(report))
    }

    /// Notes the progress in the open transaction.
    pub fn advance(&mut self, link: &mut Link, progress: u64) -> Result<()> {
        let (old, new) = (self.known.to_string(), progress.to_string());
        let advanced = link.attempt(async |wire| {
            // In MySQL, updating a missing row would lock the gap that other lanes' first rows go into.
            if self.known == 0 && wire.ask(&self.statements.read, &[&self.name]).await?.is_empty() {
                return wire.change(&self.statements.start, &[&new, &self.name]).await;
            }
            wire.change(&self.statements.advance, &[&new, &self.name, &old]).await
        });
        match advanced {
            Ok(1) => {
                self.known = progress;
                Ok(())
            }
            Err(error) if !error.as_database_error().is_some_and(|error| error.is_unique_violation()) => {
                Err(unusable(link.report(&error), &self.table))
            }
            _ => Err(Report::temporary(format!("another process has changed this job's row in `{}`", self.table))),
        }
    }
}
