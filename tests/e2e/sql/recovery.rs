//! Each record is in the table once, whatever befalls the job or the database.
//!
//! `WEIR_TEST_KILLS` sets the number of kills.

use std::time::Duration;

use rustix::process::Signal;

use super::database::{Database, Kind};
use super::on_both;
use crate::backlogs::{LIMIT, Outage, PACE};
use crate::lives::{OFTEN, SELDOM};
use crate::support::{Folder, Running};

/// With no key, so that nothing but the job keeps a record from going in twice.
const TABLE: &str = "CREATE TABLE numbers (value bigint)";
const KEYED_TABLE: &str = "CREATE TABLE numbers (value bigint PRIMARY KEY)";
const ENDLESS: &str = "rate: 20000";

fn numbers(database: &Database, settings: &str, source: &str, sink: &str) -> Folder {
    let steps =
        format!("- source: {{ type: sequence, from: 1, {source} }}\n- sink: {{ SINK, table: numbers, {sink} }}");
    database.job(settings, &steps)
}

#[track_caller]
fn wait_for_more_rows(database: &Database, running: &mut Running) {
    let before = database.count();
    running.wait_for("more rows", |_| (database.count() > before).then_some(()));
}

/// Stops a job that has read with one subtask and so left no gap, and asserts that all is there once.
#[track_caller]
fn stop_and_assert_exact(database: &Database, running: Running) {
    running.interrupt();
    database.assert_numbers(database.count(), 1);
}

#[test]
fn kills_and_rescales_neither_lose_nor_repeat_a_row() {
    let kills = std::env::var("WEIR_TEST_KILLS").map_or(6, |kills| kills.parse().unwrap());
    on_both(|database| {
        database.query(&format!("{TABLE}; CREATE TABLE latest (value bigint PRIMARY KEY, n bigint)"));
        let steps = format!(
            "- {{ source: {{ type: sequence, from: 1, {ENDLESS} }}, parallelism: 1 }}
- {{ id: counted, key_by: [value], aggregate: {{ n: count() }} }}
- sink: {{ SINK, table: latest, key: value }}
- {{ input: counted, select: [value] }}
- sink: {{ SINK, table: numbers }}"
        );
        let folder = database.job(OFTEN, &steps);
        for life in 0..kills {
            let mut running = folder.life().parallelism(1 + life % 3).spawn();
            wait_for_more_rows(database, &mut running);
            std::thread::sleep(Duration::from_millis(fastrand::u64(..40)));
        }
        for (life, point) in ["service-written", "service-committed"].repeat(2).into_iter().enumerate() {
            folder.life().parallelism(1 + life % 3).dies_at(point, 1 + life);
        }
        folder.life().stop_after(100).run().succeeds();
        let count = database.count();
        database.assert_numbers(count, 1);
        assert_eq!(database.query("SELECT count(*), max(value), max(n) FROM latest"), [format!("{count}\t{count}\t1")]);
    });
}

#[test]
fn a_job_waits_for_a_killed_database_stays_bounded_and_catches_up() {
    for kind in Kind::BOTH {
        let database = Database::alone(kind);
        database.query(TABLE);
        let folder = numbers(&database, PACE, "rate: 80000", LIMIT);
        let mut running = folder.life().parallelism(1).spawn();
        wait_for_more_rows(&database, &mut running);
        let outage = Outage::begin(&running);
        database.kill();
        let why = format!("cannot connect to the database at 127.0.0.1:{}", database.port());
        running.wait_for("its reason", |running| running.stderr().contains(&why).then_some(()));
        // A source that did not pause would have staged too much by then.
        let mut looks = 0..8;
        outage.assert_bounded(&mut running, &folder, || looks.next().is_none());
        database.restart();
        wait_for_more_rows(&database, &mut running);
        stop_and_assert_exact(&database, running);
    }
}

#[test]
fn a_job_waits_while_the_database_is_read_only_and_fails_once_its_table_is_gone() {
    let database = Database::shared(Kind::Postgres);
    database.query(TABLE);
    let folder = numbers(&database, OFTEN, "rate: 2000", "");
    let mut running = folder.life().parallelism(1).spawn();
    wait_for_more_rows(&database, &mut running);
    let fail_over = |is_read_only: bool| {
        database.query(&format!(
            "SET default_transaction_read_only = off;
            ALTER DATABASE {} SET default_transaction_read_only = {is_read_only};
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND application_name = 'weir'",
            database.name
        ))
    };
    fail_over(true);
    running.wait_for("its reason", |running| running.stderr().contains("read-only").then_some(()));
    fail_over(false);
    wait_for_more_rows(&database, &mut running);
    database.query("ALTER TABLE numbers RENAME TO gone");
    running.finish().exits(1, &["numbers"]);
    database.query("ALTER TABLE gone RENAME TO numbers");
    folder.life().parallelism(1).stop_after(10).run().succeeds();
    database.assert_numbers(database.count(), 1);
}

#[test]
fn a_process_frozen_in_a_transaction_neither_holds_up_its_successor_nor_writes_once_woken() {
    on_both(|database| {
        database.query(KEYED_TABLE);
        let hold = database.hold(500);
        let folder = numbers(database, "checkpoint: { interval: 20ms, url: shared }", "to: 2000, rate: 4000", "");
        let mut old = folder.life().parallelism(1).spawn();
        database.wait_until_held_up(&mut old);
        old.signal(Signal::STOP);
        // Its transaction now gets that key, and keeps it.
        drop(hold);
        let new = folder.life().arg("--state-dir=other").run().succeeds();
        assert!(!new.stderr.contains("wait"), "{}", new.stderr);
        database.assert_numbers(2000, 1);

        // Without these rows, the key would not stop the old process from writing them again.
        database.query("DELETE FROM numbers");
        old.signal(Signal::CONT);
        old.finish().exits(1, &["another process"]);
        assert_eq!(database.count(), 0);
    });
}

#[test]
fn a_transaction_does_not_commit_if_the_progress_has_moved_under_it() {
    on_both(|database| {
        database.query(KEYED_TABLE);
        let hold = database.hold(9000);
        let folder = numbers(database, SELDOM, "to: 9000", "");
        let mut running = folder.life().parallelism(1).spawn();
        database.wait_until_held_up(&mut running);
        let published = database.count();
        assert_eq!(database.number("SELECT records FROM weir_progress"), published);
        database.query("UPDATE weir_progress SET records = 9000");
        drop(hold);
        running.finish().succeeds();
        database.assert_numbers(published, 1);
    });
}

#[test]
fn neither_a_job_of_the_same_name_nor_a_fresh_start_skips_anything() {
    on_both(|database| {
        database.query(TABLE);
        // They all find the progress table missing at once.
        let folders = [(); 3].map(|()| numbers(database, OFTEN, "to: 1000", "progress_table: noted"));
        for job in folders.each_ref().map(|folder| folder.life().parallelism(2).spawn()) {
            job.finish().succeeds();
        }
        database.assert_numbers(1000, 3);

        let folder = numbers(database, SELDOM, "to: 1000", "progress_table: noted");
        folder.life().dies_at("service-written", 1);
        folder.life().arg("--fresh").run().succeeds();
        database.assert_numbers(1000, 5);
        assert_eq!(database.number("SELECT sum(records) FROM noted"), 5000);
    });
}

#[test]
fn what_an_earlier_job_file_staged_is_published_with_its_own_fields() {
    on_both(|database| {
        database.query("CREATE TABLE numbers (n bigint, value bigint)");
        let steps = "- source: { type: sequence, from: 1, to: 1000 }\n- { id: out, sink: { SINK, table: numbers } }";
        let folder = database.job(SELDOM, steps);
        folder.life().parallelism(1).stop_after(400).dies_at("service-written", 1);
        folder.edit("- { id: out", "- { id: counted, key_by: [value], aggregate: { n: count() } }\n- { id: out");
        folder.life().arg("--resume").run().succeeds();
        database.assert_numbers(1000, 1);
        assert_eq!(database.query("SELECT min(value), sum(n) FROM numbers WHERE n = 1"), ["401\t600"]);
    });
}

#[test]
fn at_least_once_writes_before_any_checkpoint_and_again_after_a_crash() {
    on_both(|database| {
        database.query(TABLE);
        let folder = numbers(database, SELDOM, "to: 1000", "delivery: at_least_once");
        folder.life().parallelism(1).dies_at("service-committed", 1);
        let early = database.count();
        assert!(early > 0);
        folder.life().run().succeeds();
        let counts = database.query("SELECT count(*), count(DISTINCT value) FROM numbers");
        assert_eq!(counts, [format!("{}\t1000", 1000 + early)]);
    });
}
