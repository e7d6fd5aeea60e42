//! What could end a transaction early, or keep it from ending.

use std::io::Write;

use super::database::{Database, Kind};
use super::{letters, on_both};
use crate::lives::{SELDOM, number_lines};

#[test]
fn a_procedure_cannot_commit() {
    on_both(|database| {
        let body = "BEGIN INSERT INTO numbers VALUES (n); IF n = 4 THEN COMMIT; END IF; END";
        database.query("CREATE TABLE numbers (value bigint CHECK (value <> 3))");
        database.query(&database.kind.pick(
            format!("CREATE PROCEDURE put(n bigint) LANGUAGE plpgsql AS $$ {body} $$"),
            format!("DELIMITER //\nCREATE PROCEDURE put(n bigint) {body}//"),
        ));
        let calling =
            |last| database.loading("{ value: int64 }", "statement: 'CALL put(:value)'", &number_lines(1..=last));
        calling(5).life().parallelism(1).run().exits(1, &["ends the transaction"]);
        assert_eq!(database.count(), 0);
        calling(3).life().run().succeeds();
        database.assert_numbers(2, 1);
    });
}

#[test]
fn a_transaction_that_loses_a_deadlock_is_tried_again() {
    on_both(|database| {
        let pick = |postgres, mariadb| database.kind.pick(postgres, mariadb);
        database.query("CREATE TABLE numbers (value bigint PRIMARY KEY); CREATE TABLE won (n int)");
        database.query(&pick("ALTER DATABASE NAME SET deadlock_timeout = '20ms'", "").replace("NAME", &database.name));
        let (pause, rival) = (database.hold(30), database.hold(60));
        let folder =
            database.job(SELDOM, "- source: { type: sequence, from: 1, to: 90 }\n- sink: { SINK, table: numbers }");
        let mut running = folder.life().parallelism(1).spawn();
        database.wait_until_held_up(&mut running);
        // PostgreSQL ends whichever looks for the deadlock, and MariaDB the smaller.
        let prevail = pick("SET deadlock_timeout = '1min'", "INSERT INTO won SELECT seq FROM seq_1_to_999");
        let steps = format!("{prevail}; INSERT INTO numbers VALUES (1); ROLLBACK; INSERT INTO won VALUES (1);");
        writeln!(rival.0.stdin.as_ref().unwrap(), "{steps}").unwrap();
        let waiting = pick(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'
            AND query LIKE 'INSERT%'",
            "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT INTO n%'",
        );
        running.wait_for("the rival's wait", |_| (database.number(waiting) > 0).then_some(()));
        drop((pause, rival));
        running.finish().succeeds();
        assert_eq!(database.number("SELECT count(*) FROM won"), 1);
        database.assert_numbers(90, 1);
    });
}

#[test]
fn a_batch_of_bad_rows_is_judged_before_all_are_tried() {
    let database = Database::shared(Kind::Postgres);
    // A sequence is not rolled back, so it counts the rows that were tried.
    database.query("CREATE TABLE numbers (value int CHECK (value > 600), tried serial)");
    let folder =
        database.job(SELDOM, "- source: { type: sequence, from: 1, to: 700 }\n- sink: { SINK, table: numbers }");
    folder.life().parallelism(1).run().exits(1, &["has refused a record", "{\"value\":1}"]);
    assert!(database.number("SELECT last_value FROM numbers_tried_seq") < 300);

    // Weir itself refuses every seventh, on both sides of where each transaction ends.
    let line = |n: i64| format!("{{\"value\":{},\"id\":{n}}}\n", n as f64 + if n % 7 == 0 { 0.5 } else { 0.0 });
    database.query("ALTER TABLE numbers ADD id int");
    let folder =
        database.loading("{ value: float64, id: int32 }", "table: numbers", &String::from_iter((1..=700).map(line)));
    folder.life().parallelism(1).run().succeeds();
    let (bad, good): (Vec<i64>, Vec<i64>) = (1..=700).partition(|n| *n <= 600 || n % 7 == 0);
    assert_eq!(Vec::from_iter(letters(&folder, "id").into_iter().map(|(id, _)| id)), bad);
    assert_eq!(database.query("SELECT id FROM numbers ORDER BY id"), Vec::from_iter(good.iter().map(i64::to_string)));
}

#[test]
fn a_partitions_trigger_may_print_more_than_a_socket_holds() {
    let database = Database::shared(Kind::Postgres);
    database.query(
        "CREATE TABLE numbers (value int, body text) PARTITION BY RANGE (value);
        CREATE TABLE rest PARTITION OF numbers DEFAULT; CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN RAISE INFO '%', repeat(new.body, 8); RETURN new; END $$;
        CREATE TRIGGER tell BEFORE INSERT ON rest FOR EACH ROW EXECUTE FUNCTION tell()",
    );
    let body = "x".repeat(100_000);
    let lines = String::from_iter((1..=80).map(|value| format!("{{\"value\":{value},\"body\":\"{body}\"}}\n")));
    database.loading("{ value: int32, body: string }", "table: numbers", &lines).life().parallelism(1).run().succeeds();
    database.assert_numbers(80, 1);
}
