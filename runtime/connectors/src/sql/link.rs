//! A session with the database, whose calls block, and do not wait for ever on a peer that is gone.
//!
//! The driver has no keepalive, and a slow statement is as silent as a dead server. So each session holds a lock of a
//! random name, and while a call is slow, a second connection asks whether anybody still holds it.

use std::io;
use std::pin::pin;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;
use weir_record::{Report, Result};

use super::address::{Address, Options};
use super::dialect::Dialect;
use super::fault;
use super::wire::{Rows, Wire};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
const CLOSE_LIMIT: Duration = Duration::from_millis(200);
/// After so long without an answer, the session is looked for. If it is missed twice in a row, it is given up.
const SILENCE: Duration = Duration::from_secs(10);

/// A wait for a lock ends, so that the job can say why it waits. The server ends the session of a Weir that has frozen
/// or vanished. And a commit must be durable, since the staged records are dropped after it.
const POSTGRES_SETTINGS: &str = "SET lock_timeout = '10s'; SET idle_in_transaction_session_timeout = '60s';
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SET standard_conforming_strings = on; SET client_min_messages = error;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
/// The driver has set utf8mb4 and UTC. With these modes a value is stored as it is, or refused.
const MYSQL_SETTINGS: &str = "SET innodb_lock_wait_timeout = 10, lock_wait_timeout = 10, autocommit = 1,
    completion_type = 0, sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ZERO_DATE,NO_ZERO_IN_DATE,\
    ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION'";

/// A lock that a session holds until it ends. It locks no data.
#[derive(Clone, Copy)]
pub struct Lock {
    dialect: Dialect,
    number: u64,
}

impl Lock {
    pub fn new(dialect: Dialect, number: u64) -> Self {
        Self { dialect, number: number >> 1 }
    }

    /// Takes it if it is free, and says whether.
    pub async fn take(self, wire: &mut Wire) -> sqlx::Result<bool> {
        let sql = self.dialect.pick(
            "SELECT pg_try_advisory_lock($1::bigint)::int::text",
            "SELECT CAST(GET_LOCK(CONCAT('weir-', ?), 0) AS CHAR)",
        );
        Ok(wire.ask(sql, &[&self.number.to_string()]).await? == [["1"]])
    }

    /// The id of the session that holds it.
    pub async fn holder(self, wire: &mut Wire) -> sqlx::Result<Option<u64>> {
        let sql = self.dialect.pick(
            "SELECT pid::text FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
                AND ((classid::bigint << 32) | objid::bigint) = $1::bigint
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
            "SELECT CAST(IS_USED_LOCK(CONCAT('weir-', ?)) AS CHAR)",
        );
        Ok(wire.ask(sql, &[&self.number.to_string()]).await?.concat().concat().parse().ok())
    }
}

pub struct Link {
    pub address: Address,
    options: Options,
    presence: Lock,
    /// Missing only while it is dropped.
    session: Option<(Wire, Runtime)>,
}

fn no_answer() -> sqlx::Error {
    io::Error::new(io::ErrorKind::TimedOut, "it does not answer").into()
}

impl Link {
    pub fn open(address: &Address) -> Result<Self> {
        let options = address.options()?;
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Report::temporary(format!("cannot connect to {address}: {error}")))?;
        let presence = Lock::new(address.dialect, fastrand::u64(..));
        let connecting = async {
            let mut wire = Wire::connect(&options).await?;
            wire.run(address.dialect.pick(POSTGRES_SETTINGS, MYSQL_SETTINGS)).await?;
            presence.take(&mut wire).await.map(|_| wire)
        };
        match runtime.block_on(async { timeout(CONNECT_LIMIT, connecting).await.unwrap_or(Err(no_answer())) }) {
            Ok(wire) => Ok(Self { address: address.clone(), options, presence, session: Some((wire, runtime)) }),
            Err(error) => {
                // A plain drop would wait for a look-up of the host's name.
                runtime.shutdown_background();
                Err(fault::connecting(address, &error))
            }
        }
    }

    pub fn dialect(&self) -> Dialect {
        self.address.dialect
    }

    /// Waits for some work, for as long as the database has the session.
    pub fn attempt<T>(&mut self, work: impl AsyncFnOnce(&mut Wire) -> sqlx::Result<T>) -> sqlx::Result<T> {
        let Self { options, presence, session: Some((wire, runtime)), .. } = self else { return Err(no_answer()) };
        runtime.block_on(async {
            let (mut work, mut misses) = (pin!(work(wire)), 0);
            while misses < 2 {
                if let Ok(result) = timeout(SILENCE, &mut work).await {
                    return result;
                }
                let is_there = timeout(CONNECT_LIMIT, is_held(options, *presence)).await.unwrap_or(false);
                misses = if is_there { 0 } else { misses + 1 };
            }
            Err(no_answer())
        })
    }

    /// As [`Link::attempt`], for work whose errors need no closer look.
    pub fn call<T>(&mut self, work: impl AsyncFnOnce(&mut Wire) -> sqlx::Result<T>) -> Result<T> {
        self.attempt(work).map_err(|error| self.report(&error))
    }

    pub fn report(&self, error: &sqlx::Error) -> Report {
        fault::working(&self.address, error)
    }

    /// See [`Wire::run`].
    pub fn run(&mut self, sql: &str) -> Result<()> {
        self.call(async |wire| wire.run(sql).await.map(drop))
    }

    /// See [`Wire::ask`].
    pub fn ask(&mut self, sql: &str, parameters: &[&str]) -> Result<Rows> {
        self.call(async |wire| wire.ask(sql, parameters).await)
    }

    /// Checks a statement, and the rights that it needs, without running it. Its parameters are all null.
    pub fn rehearse(&mut self, sql: &str, parameters: usize) -> sqlx::Result<()> {
        if self.dialect() == Dialect::MySql {
            return self.attempt(async |wire| wire.prepare(sql).await.map(drop));
        }
        let nulls = if parameters == 0 { String::new() } else { format!("({})", vec!["NULL"; parameters].join(", ")) };
        // With a generic plan, no function is called on those nulls.
        let rehearsal = format!(
            "SET plan_cache_mode = force_generic_plan; PREPARE weir_rehearsal AS {sql}\n;
            EXPLAIN EXECUTE weir_rehearsal{nulls}; DEALLOCATE weir_rehearsal; RESET plan_cache_mode"
        );
        self.attempt(async |wire| wire.run(&rehearsal).await.map(drop))
    }
}

async fn is_held(options: &Options, lock: Lock) -> bool {
    let asking = async {
        let mut wire = Wire::connect(options).await?;
        let holder = lock.holder(&mut wire).await?;
        wire.close().await.map(|()| holder.is_some())
    };
    // A server that refuses another connection is at least alive.
    asking.await.unwrap_or_else(|error| error.as_database_error().is_some())
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some((wire, runtime)) = self.session.take() {
            // This only spares the server's log a complaint. It rolls back either way.
            let _ = runtime.block_on(async { timeout(CLOSE_LIMIT, wire.close()).await });
            runtime.shutdown_background();
        }
    }
}
