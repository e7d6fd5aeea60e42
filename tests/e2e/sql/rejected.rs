//! Rows that the database rejects, or would silently change, follow `on_error`.

use serde_json::json;

use super::database::{Database, Kind};
use super::{letters, on_both};
use crate::lives::OFTEN;

#[test]
fn each_bad_row_is_set_aside_with_its_reason_and_the_others_go_in() {
    on_both(|database| {
        let kind = database.kind;
        database.query(&format!(
            "CREATE TABLE parents (id int PRIMARY KEY); INSERT INTO parents VALUES (1);
            CREATE TABLE t (id int PRIMARY KEY, small smallint CHECK (small <> 13), whole int, digits int,
                single float4, short varchar(3), second timestamp(0) NULL, day date, code int UNIQUE, parent int,
                FOREIGN KEY (parent) REFERENCES parents (id) {})",
            kind.pick("DEFERRABLE INITIALLY DEFERRED", "")
        ));
        let schema = "{ id: int64, small: int64, whole: float64, digits: string, single: int64, short: string, \
            second: timestamp, day: string, code: int32, parent: int32 }";
        let mut cases = vec![
            (json!({ "small": 32768 }), "range"),
            (json!({ "small": 13 }), kind.pick("check constraint", "CONSTRAINT")),
            (json!({ "whole": 1.5 }), "`whole` is not a whole number"),
            (json!({ "whole": "NaN" }), "`whole` is not a whole number"),
            (json!({ "whole": 1e30 }), "range"),
            (json!({ "digits": "1.5" }), "`digits` is not a whole number"),
            (json!({ "single": 16_777_217 }), "`single` has more digits"),
            (json!({ "short": "abcd" }), "`short` is too long"),
            (json!({ "short": "abc " }), "`short` is too long"),
            (json!({ "second": "2027-01-31T12:00:00.5Z" }), "`second` has a finer fraction"),
            (json!({ "day": "2027-01-31T12:00:00" }), "`day` has a time of day"),
            (json!({ "day": "2027-02-30" }), "`day` is not a date"),
            (json!({ "code": 1 }), "unique"),
            (json!({ "parent": 2 }), "foreign key"),
        ];
        cases.extend(kind.pick(Some((json!({ "short": "a\0" }), "`short` has a NUL")), None));
        // Bad rows come both in runs and far apart.
        let bad_id = |at: usize| (2 + at + at / 3 * 200) as i64;
        let mut records = Vec::from_iter((1..=1000).map(|id| json!({ "id": id, "code": id, "parent": 1 })));
        for (at, (record, _)) in cases.iter_mut().enumerate() {
            record["id"] = bad_id(at).into();
            records[bad_id(at) as usize - 1] = record.clone();
        }
        let lines = String::from_iter(records.iter().map(|record| format!("{record}\n")));
        for sink in ["table: t", "table: t, key: id"] {
            let folder = database.loading(schema, sink, &lines);
            folder.life().parallelism(1).run().succeeds();
            let letters = letters(&folder, "id");
            assert_eq!(letters.len(), cases.len(), "{letters:?}");
            for (at, ((id, why), (record, expected))) in letters.iter().zip(&cases).enumerate() {
                assert!(*id == bad_id(at) && why.replace("Duplicate", "unique").contains(expected), "{record}: {why}");
            }
            let good = (1..=1000).filter(|id| letters.iter().all(|(bad, _)| bad != id));
            let rows = database.query("SELECT id, code FROM t ORDER BY id; DELETE FROM t");
            assert_eq!(rows, Vec::from_iter(good.map(|id| format!("{id}\t{id}"))));
        }
    });
}

#[test]
fn a_keys_last_good_record_wins_over_one_that_a_trigger_refuses() {
    on_both(|database| {
        database.query("CREATE TABLE t (id int UNIQUE, n int)");
        database.query(database.kind.pick(
            "CREATE FUNCTION vet() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN IF new.n = 3 THEN RAISE 'not\nthree' USING ERRCODE = 'U0001'; END IF; RETURN new; END $$;
            CREATE TRIGGER vet BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION vet()",
            "DELIMITER //\nCREATE TRIGGER vet BEFORE INSERT ON t FOR EACH ROW
            IF new.n = 3 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not\nthree'; END IF//",
        ));
        let lines = "{\"id\":1,\"n\":1}\n{\"id\":1,\"n\":2}\n{\"id\":1,\"n\":3}\n{\"n\":4}\n";
        let folder = database.loading("{ id: int32, n: int32 }", "table: t, key: id", lines);
        folder.life().run().succeeds();
        assert_eq!(database.query("SELECT * FROM t"), ["1\t2"]);
        assert_eq!(
            letters(&folder, "n"),
            [(3, "not three".into()), (4, "`id` is null, and is part of the `key`".into())]
        );
    });
}

#[test]
fn mysql_refuses_what_it_cannot_store_or_receive_however_lax_its_settings() {
    let options = ["--max-allowed-packet=1M", "--sql-mode=", "--default-time-zone=+05:00"].map(String::from);
    let database = Database::alone_with(Kind::MariaDb, &options);
    database.query("CREATE TABLE t (id tinyint, x double, body longtext, hash binary(2), at timestamp NULL)");
    let large = |id: i64, size: usize| json!({ "id": id, "body": "x".repeat(size), "at": 86_400_000 });
    let records = [
        large(1, 600_000),
        large(2, 1 << 20),
        large(3, (1 << 20) - 200),
        json!({ "id": 4, "x": "NaN" }),
        json!({ "id": 5, "hash": "AA==" }),
        json!({ "id": 300 }),
    ];
    let lines = String::from_iter(records.iter().map(|record| format!("{record}\n")));
    let schema = "{ id: int64, x: float64, body: string, hash: bytes, at: timestamp }";
    let folder = database.loading(schema, "table: t", &lines);
    folder.life().run().succeeds();
    let rows = database.query("SELECT id, length(body), unix_timestamp(at) FROM t ORDER BY id");
    assert_eq!(rows, ["1\t600000\t86400", "3\t1048376\t86400"]);
    let letters = letters(&folder, "id");
    assert_eq!(Vec::from_iter(letters.iter().map(|(id, _)| *id)), [2, 4, 5, 300]);
    for ((_, why), expected) in letters.iter().zip(["max_allowed_packet", "NaN", "pad", "Out of range"]) {
        assert!(why.contains(expected), "{why}");
    }
}

#[test]
fn a_job_that_failed_on_a_row_resumes_once_the_table_is_mended() {
    on_both(|database| {
        database.query("CREATE TABLE numbers (value int, CONSTRAINT lucky CHECK (value <> 13013))");
        let steps = "- source: { type: sequence, from: 1, to: 20000 }\n- sink: { SINK, table: numbers }";
        let folder = database.job(OFTEN, steps);
        for _ in 0..2 {
            folder.life().parallelism(1).run().exits(1, &["has refused a record", "lucky", "{\"value\":13013}"]);
        }
        assert!((1..13013).contains(&database.count()));
        database.query("ALTER TABLE numbers DROP CONSTRAINT lucky");
        folder.life().run().succeeds();
        database.assert_numbers(20000, 1);
    });
}

#[test]
fn each_dead_letter_is_written_once_however_the_job_dies() {
    on_both(|database| {
        database.query("CREATE TABLE numbers (value int CHECK (value % 10 <> 0))");
        let steps = "- { source: { type: sequence, from: 1, rate: 2000 }, parallelism: 1 }
- { id: out, sink: { SINK, table: numbers }, on_error: dead_letter }";
        let folder = database.job("checkpoint: { interval: 30ms }\ndead_letters: dead", steps);
        for (life, point) in ["service-written", "service-committed"].repeat(2).into_iter().enumerate() {
            folder.life().parallelism(1 + life % 3).dies_at(point, 1 + life / 2);
        }
        folder.life().stop_after(100).run().succeeds();
        let last = database.number("SELECT sum(records) FROM weir_progress");
        let refused = Vec::from_iter(letters(&folder, "value").into_iter().map(|(value, _)| value));
        assert_eq!(refused, Vec::from_iter((1..=last / 10).map(|n| 10 * n)));
        let good = (1..=last).filter(|value| value % 10 != 0).map(|value| value.to_string());
        assert_eq!(database.query("SELECT value FROM numbers ORDER BY value"), Vec::from_iter(good));
        folder.assert_nothing_hidden("dead");
    });
}
