//! A file source with `watch` reads each file that comes, once.

use std::fs::{self, File};
use std::ops::RangeInclusive;
use std::time::SystemTime;

use crate::lives::{OFTEN, STATE, counting, job_with, number_lines};
use crate::support::{Folder, Running, rows};

const WATCH: &str = "type: file, path: in, format: json, schema: { value: int64 }, watch: 10ms";

/// A counting job that watches the empty folder `in`.
fn watching() -> Folder {
    let folder = counting(OFTEN, &format!("{{ {WATCH} }}"));
    fs::create_dir(folder.path("in")).unwrap();
    folder
}

/// Puts a whole file into the watched folder at once.
fn deliver(folder: &Folder, name: &str, values: RangeInclusive<i64>) {
    folder.write("in/.coming", number_lines(values));
    fs::rename(folder.path("in/.coming"), folder.path(&format!("in/{name}"))).unwrap();
}

/// Waits for a checkpoint in which so many files have been read to their end.
#[track_caller]
fn wait_for_ended_files(running: &mut Running, folder: &Folder, count: usize) {
    running.wait_for("the end of the files", |_| {
        folder.show(STATE).filter(|stored| stored["sources"][0]["ended_splits"] == count)
    });
}

#[test]
fn an_empty_folder_takes_checkpoints_and_files_are_read_as_they_come() {
    let folder = watching();
    let mut running = folder.life().parallelism(3).spawn();
    running.wait_for_manifests(&folder, 3);
    // Names need not rise.
    for (name, last) in [("m.jsonl", 100), ("z.jsonl", 200), ("a.jsonl", 300)] {
        deliver(&folder, name, last - 99..=last);
        running.wait_for_records(&folder, "out", last as usize);
    }
    running.interrupt();
    folder.assert_counted(300);
}

#[test]
fn a_file_that_has_yet_to_settle_at_a_resume_has_no_older_one_read_again() {
    let folder = watching();
    deliver(&folder, "a.jsonl", 1..=100);
    let mut running = folder.life().parallelism(1).spawn();
    wait_for_ended_files(&mut running, &folder, 1);
    running.interrupt();
    deliver(&folder, "b.jsonl", 101..=200);
    let soon = SystemTime::now() + std::time::Duration::from_secs(60);
    File::open(folder.path("in/b.jsonl")).unwrap().set_modified(soon).unwrap();
    let mut running = folder.life().parallelism(1).spawn();
    wait_for_ended_files(&mut running, &folder, 2);
    running.interrupt().exits(0, &["100 records read"]);
    folder.assert_counted(200);
}

#[test]
fn a_resumed_job_finishes_its_file_and_reads_only_those_that_are_new() {
    let folder = watching();
    deliver(&folder, "a.jsonl", 1..=1000);
    folder.life().parallelism(2).stop_after(400).run().succeeds();
    let mut running = folder.life().parallelism(3).spawn();
    running.wait_for_records(&folder, "out", 1000);
    drop(running);

    deliver(&folder, "b.jsonl", 1001..=1100);
    let mut running = folder.life().parallelism(1).spawn();
    running.wait_for_records(&folder, "out", 1100);
    running.interrupt().exits(0, &["100 records read"]);

    // Files that have been read may be cleared away.
    fs::remove_file(folder.path("in/a.jsonl")).unwrap();
    deliver(&folder, "c.jsonl", 1101..=1200);
    folder.life().parallelism(4).stop_after(100).run().succeeds();
    folder.assert_counted(1200);
}

#[test]
fn files_that_overlap_in_time_make_no_record_late_and_the_watermark_outlives_them() {
    let steps = format!(
        "
- {{ id: in, source: {{ {WATCH}, event_time: {{ field: value, max_out_of_orderness: 0s }} }} }}
- {{ id: windows, window: {{ tumbling: 10s }}, aggregate: {{ n: count() }} }}
- sink: {{ type: file, path: out }}
- {{ input: windows.late, sink: {{ type: file, path: late }} }}"
    );
    for parallelism in [1, 3] {
        let folder = job_with(OFTEN, &steps);
        ["a.jsonl", "b.jsonl"].iter().for_each(|name| deliver(&folder, name, 0..=25_000));
        let mut running = folder.life().parallelism(parallelism).spawn();
        running.wait_for_records(&folder, "out", 2);
        wait_for_ended_files(&mut running, &folder, 2);
        running.interrupt();
        assert_eq!(rows(folder.records("out"), &["n"]), ["20000", "20000"]);

        deliver(&folder, "c.jsonl", 19_999..=30_000);
        let mut running = folder.life().parallelism(2).spawn();
        running.wait_for_records(&folder, "out", 3);
        running.interrupt();
        assert_eq!(rows(folder.records("out"), &["n"]), ["20000", "20000", "20002"]);
        assert_eq!(rows(folder.records("late"), &["value"]), ["19999"]);
    }
}

#[test]
fn a_file_that_changes_after_it_was_read_fails_the_job_and_is_not_read_twice() {
    let folder = watching();
    deliver(&folder, "a.jsonl", 1..=100);
    let mut running = folder.life().spawn();
    running.wait_for_records(&folder, "out", 100);
    deliver(&folder, "a.jsonl", 1..=150);
    running.finish().exits(1, &["a.jsonl` has changed", "a watched file is read once"]);
    folder.assert_refuses(folder.life(), 1, &["a.jsonl` has changed", "`--input-unchanged numbers`"]);
    folder.life().arg("--input-unchanged=numbers").stop_after(50).run().succeeds();
    folder.assert_counted(150);
}

#[test]
fn a_file_that_is_briefly_gone_or_only_touched_is_not_read_twice() {
    let folder = watching();
    let touch = || File::open(folder.path("in/a.jsonl")).unwrap().set_modified(SystemTime::now()).unwrap();
    // Once a later file has been read, the job has seen what happened before that came.
    let read_next = |running: &mut Running, name: &str, last: i64| {
        deliver(&folder, name, last - 99..=last);
        running.wait_for_records(&folder, "out", last as usize);
    };
    let mut running = folder.life().spawn();
    read_next(&mut running, "a.jsonl", 100);
    fs::rename(folder.path("in/a.jsonl"), folder.path("away")).unwrap();
    read_next(&mut running, "b.jsonl", 200);
    fs::rename(folder.path("away"), folder.path("in/a.jsonl")).unwrap();
    read_next(&mut running, "c.jsonl", 300);
    touch();
    read_next(&mut running, "d.jsonl", 400);
    running.interrupt();

    touch();
    let mut running = folder.life().spawn();
    read_next(&mut running, "e.jsonl", 500);
    running.interrupt();

    // It is away when the job resumes, and a namesake of another comes.
    fs::rename(folder.path("in/a.jsonl"), folder.path("away")).unwrap();
    fs::remove_file(folder.path("in/b.jsonl")).unwrap();
    let mut running = folder.life().spawn();
    read_next(&mut running, "f.jsonl", 600);
    fs::rename(folder.path("away"), folder.path("in/a.jsonl")).unwrap();
    read_next(&mut running, "b.jsonl", 700);
    read_next(&mut running, "g.jsonl", 800);
    running.interrupt();
    folder.assert_counted(800);
}

#[test]
fn a_subtask_that_gets_no_more_files_keeps_its_watermark() {
    let steps = format!(
        "
- {{ id: in, parallelism: 2, source: {{ {WATCH}, event_time: {{ field: value, max_out_of_orderness: 0s }} }} }}
- {{ id: windows, window: {{ tumbling: 100ms }}, aggregate: {{ n: count() }} }}
- sink: {{ type: file, path: out }}"
    );
    let name_for = |subtask: u64| {
        let is_dealt_to_it = |name: &String| weir_dataflow::origin("in", &format!("in/{name}")) % 2 == subtask;
        (0..).map(|number| format!("{number}.jsonl")).find(is_dealt_to_it).unwrap()
    };
    let folder = job_with(OFTEN, &steps);
    deliver(&folder, &name_for(0), 0..=250);
    let mut running = folder.life().spawn();
    wait_for_ended_files(&mut running, &folder, 1);
    running.interrupt();
    assert!(folder.published("out").is_empty(), "the other subtask holds the watermark back");

    deliver(&folder, &name_for(1), 0..=150);
    let mut running = folder.life().spawn();
    wait_for_ended_files(&mut running, &folder, 2);
    running.interrupt();
    assert_eq!(rows(folder.records("out"), &["n"]), ["200"]);
}
