//! What arrives in the table: every type, odd names and values, upserts, and statements.

use serde_json::{Value, json};

use super::database::{Database, Kind};
use super::{letters, on_both};
use crate::support::repo;

/// A field's type and value, its column's type, and how the client shows what is stored.
type Case = (&'static str, &'static str, &'static str, &'static str);

const TIME: &str = r#""2027-01-31T12:34:56.789Z""#;
const UUID: &str = "123e4567-e89b-12d3-a456-426614174000";

const COMMON: &[Case] = &[
    ("bool", "true", "smallint", "1"),
    ("bool", "false", "text", "false"),
    ("int32", "-32768", "smallint", "-32768"),
    ("int32", "2147483647", "bigint", "2147483647"),
    ("int64", "-9223372036854775808", "bigint", "-9223372036854775808"),
    ("int64", "9223372036854775807", "decimal(22,2)", "9223372036854775807.00"),
    ("int64", "123456789012", "double precision", "123456789012"),
    ("int64", "7", "varchar(3)", "7"),
    ("int64", "7", "json", "7"),
    ("float64", "0.30000000000000004", "double precision", "0.30000000000000004"),
    ("float64", "0.30000000000000004", "decimal(5,2)", "0.30"),
    ("float64", "1.5", "float4", "1.5"),
    ("float64", "-3.0", "int", "-3"),
    ("float64", "1e21", "decimal(30,0)", "1000000000000000000000"),
    ("string", r#""zoë🦫""#, "varchar(4)", "zoë🦫"),
    ("string", r#""""#, "text", ""),
    ("string", r#""12345678901234567890.12""#, "decimal(22,2)", "12345678901234567890.12"),
    ("string", r#""-12""#, "int", "-12"),
    ("string", r#""123e4567-e89b-12d3-a456-426614174000""#, "uuid", UUID),
    ("string", r#""2027-01-31""#, "date", "2027-01-31"),
    ("string", r#""12:34:56""#, "time", "12:34:56"),
    ("string", r#""[1]""#, "json", "[1]"),
    ("timestamp", TIME, "timestamp(3)", "2027-01-31 12:34:56.789"),
    ("string", r#""2027-01-31T14:34:56+02:00""#, "timestamp(0)", "2027-01-31 12:34:56"),
    ("timestamp", r#""1969-07-20T00:00:00Z""#, "date", "1969-07-20"),
    ("timestamp", TIME, "bigint", "1801398896789"),
    ("timestamp", TIME, "text", "2027-01-31T12:34:56.789Z"),
    ("json", r#"{"a":[1,"\n"]}"#, "json", r#"{"a":[1,"\n"]}"#),
    ("[int64]", "[1,null]", "json", "[1,null]"),
    ("{ a: string, b: [bool] }", r#"{"a":"\"","b":[true]}"#, "json", r#"{"a":"\"","b":[true]}"#),
];

const POSTGRES: &[Case] = &[
    ("bool", "true", "boolean", "t"),
    ("float64", r#""NaN""#, "float8", "NaN"),
    ("float64", r#""-Infinity""#, "float8", "-Infinity"),
    ("float64", "1.25e-7", "numeric", "0.000000125"),
    ("string", r#""sad""#, "mood", "sad"),
    ("string", r#""abc""#, "code", "abc"),
    ("string", r#""ab""#, "char(2)", "ab"),
    ("bytes", r#""AP9cCg==""#, "bytea", r"\x00ff5c0a"),
    ("timestamp", TIME, "timestamptz", "2027-01-31 12:34:56.789+00"),
    ("json", r#"{"a":1}"#, "jsonb", r#"{"a": 1}"#),
    ("[int64]", "[]", "int[]", "{}"),
    ("[[int32]]", "[[1,2],[3,null]]", "int[][]", "{{1,2},{3,NULL}}"),
    ("[string]", r#"["a,\"}\\",null,"NULL",""]"#, "text[]", r#"{"a,\"}\\",NULL,"NULL",""}"#),
    ("[string]", r#"["sad"]"#, "mood[]", "{sad}"),
    ("[string]", r#"["abc"]"#, "code[]", "{abc}"),
    ("[bytes]", r#"["AA=="]"#, "bytea[]", r#"{"\\x00"}"#),
    ("[timestamp]", "[0,null]", "timestamp[]", r#"{"1970-01-01 00:00:00",NULL}"#),
    ("[{ a: int32 }]", r#"[{"a":1}]"#, "jsonb[]", r#"{"{\"a\": 1}"}"#),
];

const MARIADB: &[Case] = &[
    ("bool", "true", "boolean", "1"),
    ("int64", "4294967295", "int unsigned", "4294967295"),
    ("string", r#""18446744073709551615""#, "bigint unsigned", "18446744073709551615"),
    ("string", r#""sad""#, "enum('glad', 'sad')", "sad"),
    ("string", r#""é""#, "text character set latin1", "é"),
    ("bytes", r#""AP9cCg==""#, "blob", "00FF5C0A"),
    ("timestamp", r#""0001-01-01T00:00:00.001Z""#, "datetime(3)", "0001-01-01 00:00:00.001"),
];

#[test]
fn every_type_arrives_as_it_was_whether_inserted_or_upserted() {
    on_both(|database| {
        let cases = [COMMON, database.kind.pick(POSTGRES, MARIADB)].concat();
        let each = |text: &dyn Fn(usize, Case) -> String| {
            String::from_iter(cases.iter().enumerate().map(|(at, case)| format!(", {}", text(at, *case))))
        };
        let types = database.kind.pick("CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN code AS varchar(3);", "");
        let columns = each(&|at, case| format!("c{at} {} NULL", case.2));
        // The job's session is in UTC, whatever the database's habit.
        let zone = database.kind.pick(format!("ALTER DATABASE {} SET timezone = -5;", database.name), String::new());
        database.query(&format!("{types} {zone} CREATE TABLE t (id int PRIMARY KEY {columns})"));
        let schema = format!("{{ id: int32 {} }}", each(&|at, case| format!("c{at}: {}", case.0)));
        let lines = format!("{{\"id\":1 {}}}\n{{\"id\":2}}\n", each(&|at, case| format!("\"c{at}\":{}", case.1)));
        let shown = each(&|at, case| if case.2 == "blob" { format!("hex(c{at})") } else { format!("c{at}") });
        for sink in ["table: t", "table: t, key: id"] {
            let folder = database.loading(&schema, sink, &lines);
            folder.life().run().succeeds();
            assert_eq!(letters(&folder, "id"), []);
            let utc = database.kind.pick("SET timezone = 'UTC'", "SET time_zone = '+00:00'");
            let rows = database.query(&format!("{utc}; SELECT id {shown} FROM t ORDER BY id; DELETE FROM t"));
            assert_eq!(rows[1], format!("2{}", "\tNULL".repeat(cases.len())));
            for (found, case) in rows[0].split('\t').skip(1).zip(&cases) {
                assert_eq!(found, case.3, "{case:?} with {sink}");
            }
        }
    });
}

#[test]
fn odd_names_and_values_stay_text() {
    let texts = ["'); DROP TABLE t; --", "\\", "\\N", "\\.", "a\tb\r\nc\n\\.\n", "\"`?$1:n%s", "NULL", "{,}", " "];
    let name = r#"a"b`c'; ? $1 :n"#;
    let line = |(id, text): (usize, &&str)| format!("{}\n", json!({ "ORDER": id, name: text }));
    let lines = String::from_iter(texts.iter().enumerate().map(line));
    on_both(|database| {
        let quote = database.kind.pick("\"", "`");
        let quoted = |name: &str| format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)));
        let (table, column, id) = (quoted("T.a\"b`; --"), quoted(name), quoted("order"));
        // Its first row has the id 0, which MySQL would replace with one of its own.
        let counting = database.kind.pick("GENERATED ALWAYS AS IDENTITY", "AUTO_INCREMENT");
        database.query(&format!("CREATE TABLE {table} ({id} int {counting} PRIMARY KEY, {column} text)"));
        let path = json!(format!("{}.\"T.a\"\"b`; --\"", database.kind.pick("public", &database.name)));
        let overriding = database.kind.pick("OVERRIDING SYSTEM VALUE", "");
        let statement = format!("INSERT INTO {table} {overriding} VALUES (:ORDER, :\"{}\")", name.replace('"', "\"\""));
        let sinks = [
            format!("table: {path}"),
            format!("table: {path}, key: ORDER"),
            format!("statement: {}", json!(statement)),
        ];
        for sink in sinks {
            let schema = format!("{{ ORDER: int32, {}: string }}", json!(name));
            database.loading(&schema, &sink, &lines).life().run().succeeds();
            let pair = database.kind.pick("json_build_array", "json_array");
            let rows = database
                .query(&format!("SELECT {pair}({id}, {column}) FROM {table} ORDER BY {id}; DELETE FROM {table}"));
            let found = Vec::<Value>::from_iter(rows.iter().map(|row| crate::support::json(row)));
            assert_eq!(found, Vec::from_iter(texts.iter().enumerate().map(|pair| json!(pair))), "{sink}");
        }
    });
}

#[test]
fn the_last_record_of_a_key_wins_even_where_only_the_database_deems_keys_equal() {
    on_both(|database| {
        database.query("CREATE TABLE t (a decimal(9,2), b int, n bigint, kept int DEFAULT 5, UNIQUE (b, a))");
        database.query("INSERT INTO t VALUES (0, 0, -1, 6); CREATE TABLE seen (a decimal(9,2) PRIMARY KEY)");
        // More than one chunk, in which each of 21 keys has two spellings.
        let count = 50_000;
        let line = |n: i64| {
            format!("{{\"a\":\"{}{}\",\"b\":{},\"n\":{n}}}\n", n % 3, if n % 10_000 == 0 { ".0" } else { "" }, n % 7)
        };
        let lines = String::from_iter((0..=count).map(line));
        let folder = database.loading("{ a: string, b: int32, n: int64 }", "table: t, key: [a, b]", &lines);
        folder.life().parallelism(1).run().succeeds();
        let last = |n: i64| format!("{}.00\t{}\t{n}\t{}", n % 3, n % 7, if n % 21 == 0 { 6 } else { 5 });
        assert_eq!(database.query("SELECT * FROM t ORDER BY n"), Vec::from_iter((count - 20..=count).map(last)));
        assert_eq!(letters(&folder, "n"), []);

        let lines = "{\"a\":\"1\"}\n{\"a\":\"1.0\"}\n{\"a\":\"2\"}\n{\"a\":\"1\"}\n";
        database.loading("{ a: string }", "table: seen, key: a", lines).life().run().succeeds();
        assert_eq!(database.query("SELECT a FROM seen ORDER BY a"), ["1.00", "2.00"]);
    });
}

#[test]
fn a_statement_gets_each_field_as_its_type() {
    on_both(|database| {
        database
            .query("CREATE TABLE t (id uuid, half float8, city text, at timestamp(3), flag int, tags text, note text)");
        let (tags, note) = database.kind.pick(("array_to_string(:tags::int[], '+')", "$$:n$$"), (":tags", "':n'"));
        let statement = format!(
            "/* :nothing */ INSERT INTO t VALUES (:id, :x / 2 + :n - :n, :place.city, :at,
            CASE WHEN :flag THEN 1 ELSE 0 END, {tags}, {note}); -- isn't :it"
        );
        let schema =
            "{ id: string, n: int64, x: float64, place: { city: string }, at: timestamp, flag: bool, tags: [int32] }";
        let record = format!(
            r#""id":"{UUID}","n":4,"x":2.5,"place":{{"city":"O'Fallon"}},"at":{TIME},"flag":true,"tags":[1,2]"#
        );
        let lines = format!("{{{record}}}\n{{\"n\":5}}\n{{\"n\":6,\"id\":\"no\"}}\n");
        let folder = database.loading(schema, &format!("statement: {}", json!(statement)), &lines);
        folder.life().run().succeeds();
        let first =
            format!("{UUID}\t1.25\tO'Fallon\t2027-01-31 12:34:56.789\t1\t{}\t:n", database.kind.pick("1+2", "[1,2]"));
        assert_eq!(
            database.query("SELECT * FROM t ORDER BY flag DESC"),
            [&first, "NULL\tNULL\tNULL\tNULL\t0\tNULL\t:n"]
        );
        assert!(matches!(&letters(&folder, "n")[..], [(6, why)] if why.contains("uuid")));
    });
}

#[test]
fn views_and_partitions_take_rows_in_postgres() {
    let database = Database::shared(Kind::Postgres);
    database.query(
        "CREATE TABLE numbers (value int) PARTITION BY RANGE (value);
        CREATE TABLE low PARTITION OF numbers FOR VALUES FROM (1) TO (4); CREATE VIEW seen AS SELECT * FROM numbers",
    );
    for table in ["numbers", "seen"] {
        let folder =
            database.loading("{ value: int64 }", &format!("table: {table}"), &crate::lives::number_lines(1..=4));
        folder.life().run().succeeds();
        assert!(matches!(&letters(&folder, "value")[..], [(4, why)] if why.contains("no partition")));
    }
    database.assert_numbers(3, 2);
}

#[test]
fn the_manuals_jobs_run_with_the_rights_that_it_lists() {
    let page = std::fs::read_to_string(repo("docs/sql.md")).unwrap();
    let blocks = |language: &str| Vec::from_iter(page.split("```").filter_map(|block| block.strip_prefix(language)));
    on_both(|database| {
        let user = format!("writer_{}", database.name);
        let create = format!("CREATE USER {user} {} 'a/b?c#d%e@f'", database.kind.pick("PASSWORD", "IDENTIFIED BY"));
        let grants =
            ["totals", "weir_progress"].map(|table| format!("GRANT INSERT, UPDATE, SELECT ON {table} TO {user};"));
        database.query(&format!("{} {create}; {}", blocks("sql\n").concat(), grants.concat()));
        let url = database.url().replace("weir:open-sesame", &format!("{user}:a%2Fb%3Fc%23d%25e@f"));
        let totals = blocks("yaml\n").into_iter().map(|steps| {
            let folder = database.job("", steps).with("orders.csv", "customer,amount\nann,3\nbob,4\nann,5\n");
            folder.life().var("DATABASE", &url).run().succeeds();
            database.query("SELECT * FROM totals ORDER BY customer").join(" ")
        });
        assert_eq!(Vec::from_iter(totals), ["ann\t8 bob\t4", "ann\t0 bob\t0"]);
    });
}
