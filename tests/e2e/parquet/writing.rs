//! Others read what Weir writes, and it is exact; also in folders by field or time, and in parts of a size.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::peer;
use crate::lives::{ENDLESS, counted, counting};
use crate::s3::harness::Bucket;
use crate::support::{Folder, records_in};

fn job(source: &str, sink: &str) -> String {
    format!("name: job\nparallelism: 1\nsteps: [source: {source}, sink: {{ type: file, {sink} }}]")
}

fn run(source: &str, sink: &str) -> Folder {
    let folder = Folder::new().with("job.yaml", job(source, sink));
    folder.life().run().succeeds();
    folder
}

fn read_back(folder: &Folder, path: &str) -> Vec<Value> {
    folder.write(
        "back.yaml",
        format!("parallelism: 1\nsteps: [source: {{ type: file, path: '{path}' }}, sink: {{ type: print }}]"),
    );
    folder.weir(["run", "back.yaml"]).run().succeeds().records()
}

/// The folders under `out` that hold files.
fn levels(folder: &Folder) -> Vec<String> {
    let paths = folder.contents("out").into_keys();
    Vec::from_iter(BTreeSet::from_iter(paths.map(|path| path.parent().unwrap().display().to_string())))
}

#[test]
fn pyarrow_duckdb_and_weir_read_every_type_in_every_compression() {
    let schema = "{ flag: bool, small: int32, large: int64, ratio: float64, text: string, raw: bytes, at: timestamp, \
                  any: json, grid: [[int64]], homes: [{ city: string, since: timestamp }] }";
    let record = |at: &str, any: Value| {
        json!({ "flag": true, "small": i32::MIN, "large": i64::MAX, "ratio": 0.1, "text": "grüße", "raw": "/wA=", "at": at,
                "any": any, "grid": [[1, null], [], null], "homes": [{ "city": null, "since": at }, null] })
    };
    let own = record("1969-12-31T23:59:59.999Z", json!({ "a": [1] }));
    let theirs = record("1969-12-31T23:59:59.999000+00:00", json!(r#"{"a":[1]}"#));
    let nulls = Value::from_iter(own.as_object().unwrap().keys().map(|name| (name.clone(), Value::Null)));
    let source = format!("{{ type: collection, schema: {schema}, records: [{own}, {{}}] }}");
    let folder = run(&source, "path: out, format: parquet");
    for codec in ["zstd", "gzip", "none"] {
        folder.write(
            "job.yaml",
            job(&source, &format!("path: out, format: parquet, compression: {codec}, mode: append")),
        );
        folder.life().run().succeeds();
    }
    assert_eq!(read_back(&folder, "out"), [&[own, nulls.clone()][..]; 4].concat());
    for reading in [["pyarrow", "out"], ["duckdb", "FROM 'out/*.parquet'"]] {
        assert_eq!(peer(&folder, &reading), [&[theirs.clone(), nulls.clone()][..]; 4].concat());
    }
    let codecs =
        peer(&folder, &["duckdb", "SELECT DISTINCT compression AS it FROM parquet_metadata('out/*') ORDER BY 1"]);
    assert_eq!(Vec::from_iter(codecs.iter().map(|row| &row["it"])), ["GZIP", "SNAPPY", "UNCOMPRESSED", "ZSTD"]);
}

const SALES: &str = "{ type: collection, schema: { n: int64, place: string, ts: timestamp }, event_time: { field: ts },
  records: [{ n: 1, place: '../a b', ts: '2026-03-01T23:59:59Z' }, { n: 2, place: é, ts: '2026-03-02T00:00:00Z' },
            { n: 3, ts: '1969-12-31T23:30:00Z' }, { n: 4, place: é, ts: '2026-03-02T00:59:00Z' }] }";

#[test]
fn folders_are_named_by_fields_and_by_time_as_others_expect() {
    let folder = run(SALES, "path: out, format: parquet, partition_by: [place, { time: hour }]");
    let expected = [
        "%C3%A9/date=2026-03-02/hour=00",
        "..%2Fa%20b/date=2026-03-01/hour=23",
        "__HIVE_DEFAULT_PARTITION__/date=1969-12-31/hour=23",
    ];
    assert_eq!(levels(&folder), expected.map(|level| format!("out/place={level}")));
    let places = |records: Vec<Value>| {
        let pairs = records.iter().map(|record| (record["n"].to_string(), record["place"].clone()));
        (records.len(), Value::from_iter(pairs))
    };
    let all = (4, json!({ "1": "../a b", "2": "é", "3": null, "4": "é" }));
    assert_eq!(places(read_back(&folder, "out")), all);
    assert_eq!(places(peer(&folder, &["pyarrow", "out"])), all);
    assert_eq!(places(peer(&folder, &["duckdb", "SELECT n, place FROM 'out/**/*.parquet'"])), all);

    folder.life().run().exits(2, &["holds the output of another run"]);
    for (mode, refusal) in [("create", "another run"), ("overwrite", "holds partitioned output")] {
        folder.write("job.yaml", job(SALES, &format!("path: out, mode: {mode}")));
        folder.life().run().exits(2, &[refusal]);
    }
    folder.write("out/place=%C3%A9/notes.txt", "");
    folder.write("job.yaml", job(SALES, "path: out, mode: overwrite, partition_by: { time: month, field: ts }"));
    folder.life().run().succeeds();
    assert_eq!(levels(&folder), ["out/month=1969-12", "out/month=2026-03", "out/place=%C3%A9"]);
    assert_eq!(folder.names("out").len(), 3);
    assert_eq!(places(read_back(&folder, "out/month=*")), all);
}

#[test]
fn what_cannot_name_a_folder_is_refused() {
    let long = format!("{{ type: collection, records: [{{ n: 1, place: {} }}] }}", "x".repeat(300));
    for (source, options, status, text) in [
        (SALES, "partition_by: ts", 2, "{ time: day, field: ts }"),
        (SALES, "partition_by: plaec", 2, "did you mean `place`?"),
        (SALES, "partition_by: [{ time: day }, { time: hour }]", 2, "would be named `date=`"),
        (SALES, "compression: zstd", 2, "only Parquet"),
        ("{ type: sequence }", "partition_by: { time: day }", 2, "needs event time"),
        ("{ type: sequence }", "format: parquet, partition_by: value", 2, "would have no column"),
        ("{ type: sequence }", "partition_by: value", 1, "more than 10000 folders"),
        (&long, "partition_by: place", 1, "cannot name a folder"),
    ] {
        let folder = Folder::new().with("job.yaml", job(source, &format!("path: out, {options}")));
        folder.life().run().exits(status, &[text]);
        assert_eq!(levels(&folder), [""; 0]);
    }
}

#[test]
fn parts_end_near_their_size_and_keep_their_order() {
    for format in ["csv", "parquet", "parquet, compression: zstd"] {
        let folder =
            run("{ type: sequence, from: 1, to: 99000 }", &format!("path: out, format: {format}, roll_size: 32KiB"));
        let sizes = Vec::from_iter(folder.parts("out").iter().map(|(_, part)| part.metadata().unwrap().len()));
        assert!(
            sizes.len() > 3 && sizes[..sizes.len() - 1].iter().all(|size| (24 << 10..40 << 10).contains(size)),
            "{sizes:?}"
        );
        assert!(
            read_back(&folder, "out")
                .iter()
                .map(|record| &record["value"])
                .eq(&Vec::from_iter((1..=99_000).map(Value::from)))
        );
    }
}

#[test]
fn many_folders_at_once_get_one_part_each() {
    let lines = String::from_iter((0..60_000).map(|n| format!("{n},{}\n", n % 300)));
    let folder = Folder::new().with("in.csv", format!("n,shop\n{lines}"));
    folder.write("job.yaml", job("{ type: file, path: in.csv }", "path: out, partition_by: shop"));
    folder.life().under(&["prlimit", "--nofile=150"]).run().succeeds();
    for shop in 0..300 {
        let [(_, part)] = &folder.parts(&format!("out/shop={shop}"))[..] else { panic!("shop {shop}") };
        assert!(records_in(part).eq((shop..60_000).step_by(300).map(|n| json!({ "n": n, "shop": shop }))));
    }
}

#[test]
fn parquet_in_folders_is_exact_after_deaths_at_every_step_on_disk_and_in_a_bucket() {
    let bucket = Bucket::new();
    for path in ["out".into(), bucket.url("out")] {
        let folder = counting("checkpoint: { interval: 20ms }", ENDLESS);
        folder.edit("path: out", &format!("path: '{path}', format: parquet, partition_by: key, roll_size: 1KiB"));
        let mut random = fastrand::Rng::with_seed(3);
        for point in ["part-staged", "barrier-passed", "manifest-written", "part-published", "published"] {
            folder.life().on(&bucket).parallelism(random.usize(1..=3)).dies_at(point, 3);
            let mut running = folder.life().on(&bucket).spawn();
            running.wait_for_manifests(&folder, 2);
            std::thread::sleep(std::time::Duration::from_millis(random.u64(..30)));
            running.signal(Signal::KILL);
            running.finish();
        }
        folder.life().on(&bucket).stop_after(100).run().succeeds();
        let fetched = if path == "out" { folder } else { bucket.fetch("out/") };
        fetched.assert_nothing_hidden("out");
        assert_eq!(levels(&fetched).len(), 10);
        assert!(counted(peer(&fetched, &["pyarrow", "out"]).into_iter()) > 100);
    }
}
