//! A value that the database would store as another, or would blame the job for, is refused by itself.

use serde_json::{Map, Value, json};

use super::database::{Database, Kind};
use super::{letters, on_both};

/// A column's type and its field's, a value that goes in, how it is shown, and values that are refused.
type Case = (&'static str, &'static str, Value, &'static str, Value);

fn cases(kind: Kind) -> Vec<Case> {
    let times = json!(["2027-01-31T12:00:00.1239Z", "2027-01-31T12:00[Europe/Paris]", "9999-12-31T23:00:00-02:00"]);
    let datetime = kind.pick("timestamp(3)", "datetime(3)");
    let mut cases = vec![
        (datetime, "string", json!("9999-12-31T23:59:59.999+02:00"), "9999-12-31 21:59:59.999", times),
        (kind.pick("timestamp(0)", "datetime"), "timestamp", json!(60_000), "1970-01-01 00:01:00", json!([1])),
        ("time(1)", "string", json!("12:00:00.50"), "12:00:00.5", json!(["12:00:00.55", "1234", "now", "12:00:00+02"])),
    ];
    cases.extend(kind.pick(
        vec![
            ("tsvector", "string", json!("a"), "'a'", json!(["'a"])),
            ("jsonb", "string", json!("1"), "1", json!(["[".repeat(200_000)])),
        ],
        vec![
            ("enum('a', '7')", "string", json!("7"), "7", json!(["1", " 1", "+2"])),
            ("set('a', 'b')", "string", json!("a,b"), "a,b", json!(["3"])),
            ("year", "int32", json!(2027), "2027", json!([27, 0])),
            ("year", "string", json!("2027"), "2027", json!(["27", "0027"])),
            ("bit(8)", "int32", json!(65), "A", json!([-1])),
            ("timestamp NOT NULL", "timestamp", json!(60_000), "1970-01-01 00:01:00", json!([null])),
        ],
    ));
    cases
}

#[test]
fn no_value_is_stored_as_another_or_stops_the_job() {
    on_both(|database| {
        let cases = cases(database.kind);
        let each = |text: &dyn Fn(&Case) -> &str, sign: &str| {
            String::from_iter(cases.iter().enumerate().map(|(at, case)| format!(", c{at}{sign} {}", text(case))))
        };
        database.query(&format!("CREATE TABLE t (id int {})", each(&|case| case.0, "")));
        let good = Map::from_iter(cases.iter().enumerate().map(|(at, case)| (format!("c{at}"), case.2.clone())));
        let mut records = vec![Value::from(good.clone())];
        for (at, case) in cases.iter().enumerate() {
            for bad in case.4.as_array().unwrap() {
                let mut record = Value::from(good.clone());
                (record["id"], record[format!("c{at}")]) = (records.len().into(), bad.clone());
                records.push(record);
            }
        }
        let lines = String::from_iter(records.iter().map(|record| format!("{record}\n")));
        let folder = database.loading(&format!("{{ id: int32 {} }}", each(&|case| case.1, ":")), "table: t", &lines);
        folder.life().run().succeeds();
        let row = database.query(&format!("{} SELECT * FROM t", database.kind.pick("", "SET time_zone = '+00:00';")));
        assert_eq!(row, [format!("NULL{}", String::from_iter(cases.iter().map(|case| format!("\t{}", case.3))))]);
        assert_eq!(letters(&folder, "id").len(), records.len() - 1);
    });
}

#[test]
fn text_does_not_go_into_mysqls_bits() {
    let database = Database::shared(Kind::MariaDb);
    database.query("CREATE TABLE t (flag bit(8))");
    let run = database.loading("{ flag: string }", "table: t", "{\"flag\":\"1\"}\n").life().run();
    assert!(run.status != Some(0) && run.stderr.contains("`flag` is bit(8)"), "{}", run.stderr);
}

#[test]
fn a_row_that_a_policy_forbids_is_refused() {
    let database = Database::shared(Kind::Postgres);
    database.query(
        "CREATE USER tenant PASSWORD 'open-sesame'; CREATE TABLE numbers (value int); GRANT ALL ON numbers TO tenant;
        ALTER TABLE numbers ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON numbers USING (value < 3)",
    );
    let lines = crate::lives::number_lines(1..=3);
    let folder = database.loading("{ value: int64 }", "table: numbers, delivery: at_least_once", &lines);
    folder.edit("//weir:", "//tenant:");
    folder.life().run().succeeds();
    assert!(matches!(&letters(&folder, "value")[..], [(3, why)] if why.contains("row-level security")));
    database.assert_numbers(2, 1);
}
