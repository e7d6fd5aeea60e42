//! What others have written is read without loss, or refused by name.

use std::fs;

use serde_json::{Value, json};

use super::peer;
use crate::lives::{OFTEN, counting};
use crate::memory::peak_of;
use crate::probes::numbers;
use crate::s3::harness::Bucket;
use crate::support::{Finished, Folder};

fn samples() -> Folder {
    let folder = Folder::new();
    peer(&folder, &["samples"]);
    folder
}

/// Prints what a file source with these options gives, after some more steps.
fn read_through(folder: &Folder, options: &str, steps: &str) -> Finished {
    let steps = format!("[source: {{ type: file, {options} }}, {steps} sink: {{ type: print }}]");
    folder.write("job.yaml", format!("parallelism: 1\ncheckpoint: false\nsteps: {steps}"));
    folder.life().run()
}

fn read(folder: &Folder, options: &str) -> Finished {
    read_through(folder, options, "")
}

fn records(run: Finished) -> Value {
    run.succeeds().records().into()
}

#[test]
fn every_type_of_pyarrow_and_duckdb_arrives_in_every_compression() {
    let (folder, moment) = (samples(), "2026-03-01T10:00:00.123Z");
    let values = json!({
        "flag": true, "tiny": -128, "unsigned": u32::MAX, "large": i64::MIN, "ratio": 0.5, "text": "grüße", "color": "red",
        "raw": "/wA=", "price": "-123456789012345678901234567890123456.05", "day": "1969-12-31T00:00:00Z",
        "clock": 1_000_005, "seconds": "2026-03-01T10:00:00Z", "micros": moment, "nanos": moment,
        "grid": [[1, null], [], null], "homes": [{ "city": "Oslo", "since": null }, null],
        "scores": [{ "key": "a", "value": 1.5 }, { "key": "b", "value": null }],
        "id": "00112233-4455-6677-8899-aabbccddeeff", "any": { "a": [1] }, "nothing": null,
    });
    let nulls = Value::from_iter(values.as_object().unwrap().keys().map(|name| (name.clone(), Value::Null)));
    let both = [values, nulls];
    assert_eq!(records(read(&folder, "path: pyarrow")), json!([&both[..]; 7].concat()));
    assert_eq!(records(read(&folder, "path: duckdb")), json!([&both[..]; 2].concat()));
    let old = json!([{ "at": moment, "all": [moment] }, { "at": "9999-12-31T00:00:00Z", "all": null }]);
    assert_eq!(records(read(&folder, "path: int96.parquet")), old);

    let declared = "schema: { TINY: float64, nanos: int64, day: int32, homes: [{ city: bytes }], nothing: [bool] }";
    let converted = json!({ "TINY": -128.0, "nanos": 1_772_359_200_123_000_000_i64, "day": -1, "homes": [{ "city": "T3Nsbw==" }, null], "nothing": null });
    assert_eq!(records(read(&folder, &format!("path: pyarrow/zstd.parquet, {declared}")))[0], converted);
}

#[test]
fn a_value_is_rounded_only_if_its_declared_type_says_so() {
    let folder = samples();
    read(&folder, "path: fine.parquet").exits(1, &["fine.parquet:2", "`at` has -1 microseconds", "as `int64` to keep"]);
    assert_eq!(
        numbers(read_through(&folder, "path: fine.parquet", "select: [n],").succeeds().records(), "n"),
        [1, 2, 3, 4]
    );
    let rounded =
        records(read(&folder, "path: fine.parquet, schema: { at: timestamp, price: float64, counts: [string] }"));
    assert_eq!(rounded[1], json!({ "at": "1969-12-31T23:59:59.999Z", "price": 2.0, "counts": ["1"] }));
    assert_eq!(rounded[3]["counts"][1], "9223372036854775808");

    let source = "{ type: file, path: fine.parquet, schema: { n: int32, counts: [int64], price: int32 } }";
    let steps = "sink: { type: file, path: good }, { input: in.errors, sink: { type: print } }";
    folder.write("job.yaml", format!("steps: [{{ id: in, on_error: dead_letter, source: {source} }}, {steps}]"));
    let bad = folder.life().run().succeeds().records();
    assert_eq!(numbers(folder.records("good"), "price"), [1, 2]);
    for (entry, (row, cause)) in bad.iter().zip([(3, "`2.50`"), (4, "`9223372036854775808`, which is out of range")]) {
        assert!(
            entry["position"] == format!("fine.parquet:{row}") && entry["error"].to_string().contains(cause),
            "{entry}"
        );
    }
    assert_eq!(bad.len(), 2);
}

#[test]
fn files_may_gain_columns_or_have_them_in_their_folders_but_may_not_clash() {
    let folder = samples();
    let grown =
        json!([{ "n": 1, "note": null, "more": null }, { "n": 1_i64 << 40, "note": "new", "more": { "a": 1 } }]);
    assert_eq!(records(read(&folder, "path: growing")), grown);
    let hive = json!([{ "n": 1, "year": 2025, "place": "a/b c" }, { "n": 2, "year": 2026, "place": "é=" }, { "n": 3, "year": null, "place": "x" }]);
    assert_eq!(records(read(&folder, "path: hive")), hive);
    assert_eq!(records(read(&folder, "path: clash, schema: { n: int64 }")), json!([{ "n": 1 }, { "n": 2 }]));
    assert_eq!(records(read(&folder, "path: interval.parquet, schema: { n: int64 }")), json!([{ "n": 1 }]));

    assert_eq!(records(read(&folder, "path: cased")), json!([{ "a": 1, "A": 2 }, { "a": 3, "A": null }]));
    assert_eq!(numbers(read(&folder, "path: moved").succeeds().records(), "shop"), [7, 8]);
    let times = records(read(&folder, "path: units, schema: { at: timestamp }"));
    assert_eq!(times, json!([{ "at": "2026-03-01T10:00:00.123Z" }, { "at": "2026-03-01T10:00:00.123Z" }]));

    folder.write("text.parquet", "a,b\n1,2\n");
    for (options, texts) in [
        ("path: clash", &["clash/2.parquet", "`n` is `string` there"][..]),
        ("path: interval.parquet", &["`span` has the type interval, which Weir lacks"]),
        ("path: fine.parquet, schema: { prize: string }", &["no file has the column `prize`", "did you mean `price`?"]),
        ("path: fine.parquet, schema: { counts: int64 }", &["`counts` is `[int64]` there"]),
        ("path: fine.parquet, delimiter: ';'", &["does not apply to the parquet format"]),
        ("path: twice.parquet", &["`a` is there twice"]),
        ("path: units", &["`clock` has different units"]),
        ("path: units, schema: { at: int64 }", &["`at` has different units"]),
        ("path: text.parquet", &["does not end as a Parquet file does"]),
        ("path: '-', format: parquet", &["cannot be read from standard input"]),
    ] {
        read(&folder, options).exits(2, texts);
    }
}

#[test]
fn long_texts_of_a_dictionary_are_expanded_a_few_at_a_time() {
    let folder = samples();
    let steps = "source: { type: file, path: long.parquet }, sink: { type: file, path: out, format: text }";
    folder.write("job.yaml", format!("parallelism: 1\nsteps: [{steps}]"));
    // All at once they would be 150 MB, and that again as output.
    let peak = peak_of(folder.life(), "3,000 records");
    assert!(peak < 150, "{peak} MiB");
    assert_eq!(folder.parts("out")[0].1.metadata().unwrap().len(), 3000 * 50_001 + 1500);
}

#[test]
fn many_columns_of_nulls_are_read_a_few_rows_at_a_time() {
    let folder = Folder::new().with("wide.jsonl", "{\"n0\":1}\n".repeat(20_000));
    let fields = String::from_iter((0..2000).map(|at| format!("n{at}: int64, ")));
    let copy = |source: &str, sink: &str| {
        let steps = format!("source: {{ type: file, {source} }}, sink: {{ type: file, {sink} }}");
        folder.write("job.yaml", format!("parallelism: 1\ncheckpoint: false\nsteps: [{steps}]"));
        peak_of(folder.life(), "20,000 records")
    };
    copy(&format!("path: wide.jsonl, schema: {{ {fields} }}"), "path: wide, format: parquet");
    // All at once they would be 320 MB.
    let peak = copy("path: wide", "path: out, format: csv");
    assert!(peak < 150, "{peak} MiB");
}

#[test]
fn a_damaged_file_is_refused_without_a_crash() {
    let (folder, mut random) = (samples(), fastrand::Rng::with_seed(7));
    let whole = fs::read(folder.path("pyarrow/plain.parquet")).unwrap();
    let rounds = std::env::var("WEIR_TEST_EXAMPLES").map_or(100, |count| count.parse().unwrap());
    let mut refused = 0;
    for round in 0..rounds {
        let mut bytes = whole.clone();
        (0..3).for_each(|_| bytes[random.usize(..whole.len())] = random.u8(..));
        folder.write("damaged.parquet", bytes);
        let run = read(&folder, "path: damaged.parquet");
        let is_clean = !run.stderr.contains("panicked") && !run.stderr.contains("bug in Weir");
        assert!(matches!(run.status, Some(0..=2)) && is_clean, "round {round}: {}", run.stderr);
        refused += usize::from(run.stderr.contains("cannot be read as Parquet"));
    }
    assert!(refused > rounds / 4, "{refused}");

    // In Thrift: a version, and a schema of 200,000 groups with one child each.
    let footer =
        [&b"\x15\x02\x19\xfc\xc0\x9a\x0c"[..], &b"\x35\x00\x18\x01a\x15\x02\x00".repeat(200_000), b"\x00"].concat();
    folder.write("deep.parquet", [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat());
    read(&folder, "path: deep.parquet").exits(2, &["cannot be read as Parquet"]);
}

#[test]
fn row_groups_are_splits_that_resume_anywhere_on_disk_and_in_a_bucket() {
    let bucket = Bucket::new();
    for path in ["in.parquet".into(), bucket.url("in.parquet")] {
        let folder = counting(OFTEN, &format!("{{ type: file, path: '{path}' }}"));
        folder.edit("n: count(), last: max(value)", "n: count(), sum: sum(value), last: max(text)");
        peer(&folder, &["numbers", "in.parquet", "30000", "2600"]);
        bucket.put("in.parquet", fs::read(folder.path("in.parquet")).unwrap());
        assert!(folder.weir(["check", "job.yaml"]).on(&bucket).run().succeeds().stdout.contains("12 splits"));
        for (parallelism, records) in [(1, 2599), (3, 6001), (2, 1), (4, 9000)] {
            folder.life().on(&bucket).parallelism(parallelism).stop_after(records).run().succeeds();
        }
        folder.life().on(&bucket).run().succeeds();
        let output = Vec::from_iter(folder.records("out"));
        let totals = output.iter().filter(|record| record["n"] == 3000).cloned();
        assert_eq!((output.len(), numbers(totals, "sum").iter().sum::<i64>()), (30_000, 450_015_000));

        folder.edit(".parquet'", ".parquet', split_size: 1GiB");
        folder.edit("path: out", "path: other");
        assert!(folder.weir(["check", "job.yaml"]).on(&bucket).run().succeeds().stdout.contains("1 split)"));
    }
}
