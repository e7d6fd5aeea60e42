//! What a database's error means: a bad row, something that will pass, or a job that cannot work.

use std::io::ErrorKind;

use sqlx::Error;
use sqlx::error::DatabaseError;
use sqlx::mysql::MySqlDatabaseError;
use sqlx::postgres::PgDatabaseError;
use weir_record::{Blame, Report};

use super::address::Address;

/// MySQL's upsert would update the row that any unique index finds. A statement overflows on purpose to prevent that,
/// and the error quotes this part of it.
pub const OVERFLOW: &str = "exp(if(";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Row,
    Passing,
    Rights,
    EndsTransaction,
    Job,
}

fn cause(error: &dyn DatabaseError) -> Cause {
    let state = error.code().unwrap_or_default();
    match error.try_downcast_ref::<MySqlDatabaseError>() {
        Some(error) => mysql_cause(error.number(), &state),
        None => postgres_cause(&state),
    }
}

fn postgres_cause(state: &str) -> Cause {
    match (state, state.get(..2).unwrap_or_default()) {
        // A limit, such as on an index's entry.
        ("54000", _) => Cause::Row,
        // Read-only, idle for too long, in use, or locked.
        ("25006" | "25P03" | "25P04" | "55006" | "55P03", _) => Cause::Passing,
        // The connection, a deadlock, resources, a shutdown, or the disk.
        (_, "08" | "40" | "53" | "57" | "58" | "72") => Cause::Passing,
        ("42501", _) => Cause::Rights,
        (_, "2D") => Cause::EndsTransaction,
        (_, "03" | "0A" | "0B" | "0L" | "0P" | "24" | "25" | "26" | "28" | "2B" | "34" | "39" | "3B" | "3D")
        | (_, "3F" | "42" | "54" | "55" | "F0" | "HV" | "XX") => Cause::Job,
        // Data, constraints, and whatever state a trigger chooses to raise.
        _ => Cause::Row,
    }
}

fn mysql_cause(number: u16, state: &str) -> Cause {
    match (number, state.get(..2).unwrap_or_default()) {
        // A trigger's SIGNAL.
        (1643 | 1644, _) => Cause::Row,
        // The disk, or memory.
        (3 | 1021 | 1026 | 1030 | 1037 | 1038 | 1041 | 1114 | 1135 | 1180 | 1598 | 3675, _) => Cause::Passing,
        // Locks, timeouts, and changes by others.
        (1020 | 1205 | 1206 | 1412 | 1615 | 1637 | 1969 | 3024 | 3058 | 3100 | 3101 | 3572, _) => Cause::Passing,
        // Too many connections or statements, a session that was ended, or a server that is read-only.
        (1040 | 1203 | 1226 | 1461 | 1927 | 3032 | 4031 | 1290 | 1792 | 1836 | 1874, _) => Cause::Passing,
        // The last three are of an XA transaction that was rolled back.
        (_, "08" | "40" | "70") | (1402 | 1613 | 1614, _) => Cause::Passing,
        (1044 | 1142 | 1143 | 1227 | 1370, _) => Cause::Rights,
        (1399, _) => Cause::EndsTransaction,
        // Too long a row, a value that does not convert, no partition for it, or a check.
        (1118 | 1242 | 1265 | 1300 | 1366 | 1369 | 1411 | 1526 | 1977 | 3819 | 3854 | 3988 | 4025, _) => Cause::Row,
        (_, "22" | "23" | "44" | "45") => Cause::Row,
        _ => Cause::Job,
    }
}

/// Whether it is some row's fault, though the same state would be the job's if no rows were being sent.
///
/// PostgreSQL has a syntax error for a bad `tsvector`, a full stack for deep JSON, an internal error for bad values of
/// extensions, and a missing right for a row that a policy forbids.
fn is_of_a_value(error: &dyn DatabaseError) -> bool {
    error.try_downcast_ref::<PgDatabaseError>().is_some_and(|error| {
        matches!(error.code(), "42601" | "54001" | "XX000") || error.routine() == Some("ExecWithCheckOptions")
    })
}

/// The reason, if it is the fault of some row that was sent.
pub fn refusal(error: &Error) -> Option<String> {
    let error = error.as_database_error().filter(|error| cause(*error) == Cause::Row || is_of_a_value(*error))?;
    if error.message().contains(OVERFLOW) {
        return Some("a row with another key has the same value in a unique index".into());
    }
    Some(error.message().replace(['\n', '\r'], " "))
}

/// The driver's words, without its preamble.
fn words(error: &Error) -> String {
    match error {
        Error::Database(error) => error.message().into(),
        Error::Io(error) if error.kind() == ErrorKind::UnexpectedEof => "it hung up".into(),
        Error::Io(error) => error.to_string(),
        // It quotes all of a PEM file that it cannot read, which may hold a key too.
        Error::Tls(error) if error.to_string().starts_with("Invalid certificate") => "a PEM file is damaged".into(),
        Error::Tls(error) | Error::Configuration(error) => error.to_string(),
        Error::Protocol(_) => "its answer is not one that Weir understands".into(),
        other => other.to_string(),
    }
}

/// Reports an error in opening a session.
pub fn connecting(address: &Address, error: &Error) -> Report {
    let report = |blame| Report::new(blame, format!("cannot connect to {address}: {}", words(error)));
    let tls = "check the `url`'s `sslmode` and certificates";
    match error {
        Error::Database(error) if cause(error.as_ref()) == Cause::Passing => report(Blame::Temporary),
        Error::Database(_) => report(Blame::Failed).help("check the `url`'s user, password and database"),
        Error::Io(error) if error.kind() == ErrorKind::InvalidData => report(Blame::Failed).help(tls),
        Error::Tls(_) | Error::Configuration(_) => report(Blame::Failed).help(tls),
        _ => {
            let kind = address.dialect.pick("PostgreSQL", "MySQL or MariaDB");
            report(Blame::Unreachable).help(format!("check the `url`'s host and port, and that {kind} listens there"))
        }
    }
}

/// Reports an error of an open session.
pub fn working(address: &Address, error: &Error) -> Report {
    let words = words(error);
    match (error, error.as_database_error().map(cause)) {
        (_, Some(Cause::Passing)) => Report::temporary(format!("{address} cannot go on for now: {words}")),
        (_, Some(Cause::Rights)) => Report::failed(format!("{address} refuses: {words}"))
            .help("grant that right to the `url`'s user; docs/sql.md lists those that the sink needs"),
        (_, Some(Cause::EndsTransaction)) => {
            Report::failed("the `statement` calls something that ends the transaction")
                .detail(words)
                .help("take `COMMIT`, `ROLLBACK` and what implies them out of it, since Weir commits")
        }
        (_, Some(_)) => Report::failed(format!("{address} refuses: {words}")),
        (Error::Io(_) | Error::Tls(_) | Error::Protocol(_), _) => {
            Report::temporary(format!("the connection to {address} was lost: {words}"))
        }
        _ => Report::internal(words),
    }
}

/// Puts a headline on an error that waiting will not mend.
pub fn explained(report: Report, headline: impl Into<String>, help: &str) -> Report {
    match report.blame() {
        Blame::Failed if report.remedy().is_none() => report.within(headline).help(help),
        Blame::Failed => report.within(headline),
        _ => report,
    }
}
