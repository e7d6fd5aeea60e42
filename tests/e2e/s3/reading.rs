//! A source finds and reads objects as it does files.

use std::io::Write;
use std::process::{Command, Stdio};

use super::harness::Bucket;
use crate::lives::number_lines;
use crate::probes::{numbers, sorted};
use crate::support::Folder;

fn printing(source: &str) -> Folder {
    let steps = format!("- {{ id: in, source: {{ type: file, {source} }} }}\n- sink: {{ type: print }}");
    Folder::new().with("job.yaml", format!("name: job\ncheckpoint: {{ interval: 50ms }}\nsteps:\n{steps}"))
}

fn gzipped(text: &str) -> Vec<u8> {
    let gzip = Command::new("gzip").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    gzip.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
    gzip.wait_with_output().unwrap().stdout
}

#[test]
fn folders_and_patterns_give_the_same_files_as_on_disk() {
    let (bucket, disk) = (Bucket::new(), Folder::new());
    let names = [
        "in/2.jsonl",
        "in/10.jsonl",
        "in/deep/er/zoë & a+b %41.jsonl",
        "in/packed.jsonl.gz",
        "in/.hidden.jsonl",
        "in/_skipped.jsonl",
        "in/_temporary/a.jsonl",
        "inner.jsonl",
    ];
    for (value, name) in (1..).zip(names) {
        let line = number_lines(value..=value);
        let contents = if name.ends_with(".gz") { gzipped(&line) } else { line.into() };
        bucket.put(name, &contents);
        disk.write(name, contents);
    }
    ["in/", "in/empty/", "in/_SUCCESS"].into_iter().for_each(|marker| bucket.put(marker, ""));
    let cases: [(&str, &[i64]); 8] = [
        ("in", &[1, 2, 3, 4]),
        ("in/", &[1, 2, 3, 4]),
        ("in/*.jsonl", &[1, 2]),
        ("in/**/*.jsonl", &[1, 2, 3, 7]),
        ("i?/d*", &[3]),
        ("in/_*", &[6, 7]),
        ("in/_temporary", &[7]),
        ("inner.jsonl", &[8]),
    ];
    for (path, expected) in cases {
        let read =
            |path: String| printing(&format!("path: '{path}'")).life().parallelism(1).on(&bucket).run().succeeds();
        let [remote, local] = [bucket.url(path), disk.path(path).display().to_string()].map(read);
        assert_eq!(
            [sorted(numbers(remote.records(), "value")), sorted(numbers(local.records(), "value"))],
            [expected; 2],
            "{path}"
        );
        assert_eq!(remote.stderr.contains("left out"), local.stderr.contains("left out"), "{path}");
    }
}

#[test]
fn a_large_object_is_cut_into_splits_resumed_and_refused_once_it_has_changed() {
    let bucket = Bucket::new();
    let csv =
        |last: i64| String::from_iter(["value\n".into()].into_iter().chain((1..=last).map(|it| format!("{it}\n"))));
    bucket.put("numbers.csv", csv(100_000));
    let folder = printing(&format!("path: '{}', split_size: 200KiB", bucket.url("numbers.csv")));
    let first = folder.life().on(&bucket).parallelism(3).stop_after(50_000).run().succeeds();
    let rest = folder.life().on(&bucket).parallelism(2).run().succeeds();
    assert_eq!(sorted(numbers([first.records(), rest.records()].concat(), "value")), Vec::from_iter(1..=100_000));

    folder.life().on(&bucket).stop_after(10).run().succeeds();
    bucket.put("numbers.csv", csv(100_001));
    folder.life().on(&bucket).run().exits(1, &["has changed since the job read from it"]);
}

#[test]
fn watched_objects_are_read_once_also_across_a_stop() {
    let bucket = Bucket::new();
    let folder =
        printing(&format!("path: '{}', format: json, schema: {{ value: int64 }}, watch: 50ms", bucket.url("in")));
    for (name, value) in [("in/m.jsonl", 1), ("in/a.jsonl", 2)] {
        let mut running = folder.life().on(&bucket).spawn();
        bucket.put(name, number_lines(value..=value));
        assert_eq!(running.next_record()["value"], value);
        assert_eq!(running.interrupt().stdout, "");
    }
}
