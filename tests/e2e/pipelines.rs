//! A job among other commands: it reads a pipe, which cannot be read again, and gets the signals that they get.

use std::fs;
use std::io::{PipeReader, PipeWriter, Write, pipe};
use std::ops::RangeInclusive;

use rustix::process::Signal;

use crate::lives::{ENDLESS, OFTEN, SELDOM, counted, counting, job_with, number_lines};
use crate::support::{Running, rows};

const STDIN: &str = "type: file, path: '-', format: json, schema: { value: int64 }";

/// A pipe that holds these numbers, which must fit in its buffer. It ends once its writer is dropped.
fn holding(values: RangeInclusive<i64>) -> (PipeReader, PipeWriter) {
    let (reader, mut writer) = pipe().unwrap();
    writer.write_all(number_lines(values).as_bytes()).unwrap();
    (reader, writer)
}

/// The same, with nothing more to come.
fn piped(values: RangeInclusive<i64>) -> PipeReader {
    holding(values).0
}

#[test]
fn a_stop_finishes_all_that_it_took_from_a_pipe_and_leaves_the_rest_there() {
    const RECORDS: i64 = 60_000;
    let (folder, (reader, mut writer)) = (counting(SELDOM, &format!("{{ {STDIN} }}")), pipe().unwrap());
    let lines = number_lines(1..=RECORDS);
    std::thread::spawn(move || writer.write_all(lines.as_bytes()));
    folder.life().stdin(reader.try_clone().unwrap()).stop_after(1).run().succeeds();
    assert!((1..RECORDS).contains(&counted(folder.records("out"))));
    folder.life().stdin(reader).run().exits(0, &["job finished"]);
    folder.assert_counted(RECORDS);
}

#[test]
fn a_ctrl_c_that_also_ends_the_input_fires_no_window_and_keeps_the_state() {
    let steps = format!(
        "
- {{ id: in, source: {{ {STDIN}, event_time: {{ field: value, max_out_of_orderness: 0s }} }} }}
- {{ id: windows, window: {{ tumbling: 10s }}, aggregate: {{ n: count() }} }}
- sink: {{ type: print }}
- {{ input: in, sink: {{ type: file, path: seen }} }}"
    );
    let folder = job_with(OFTEN, &steps);
    for last in [10, 20, 30] {
        let (reader, writer) = holding(last - 9..=last);
        let mut running = folder.life().stdin(reader).spawn();
        running.wait_for_records(&folder, "seen", last as usize);
        running.signal(Signal::INT);
        drop(writer);
        assert_eq!(running.finish().exits(0, &["the same command resumes"]).stdout, "");
    }
    let run = folder.life().stdin(piped(31..=40)).run().exits(0, &["job finished"]);
    assert_eq!(rows(run.records(), &["n"]), ["40"]);
}

#[test]
fn the_same_input_is_refused_when_it_is_piped_in_again() {
    let folder = counting(SELDOM, &format!("{{ {STDIN} }}"));
    folder.life().stdin(piped(1..=1000)).stop_after(1000).run().exits(0, &["the same command resumes"]);
    folder.life().stdin(piped(1..=2000)).run().exits(1, &["would count twice", "`--drop-state numbers`"]);
    folder.assert_counted(1000);
    folder.life().stdin(piped(1001..=2000)).run().succeeds();
    folder.assert_counted(2000);
}

fn has_pending_signal(running: &Running) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/status", running.child.id())).unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("ShdPnd:")).unwrap();
    mask.trim().bytes().any(|digit| digit != b'0')
}

/// `timeout` signals the process, and then its group.
#[test]
fn a_signal_that_comes_twice_at_once_still_stops_the_job_cleanly() {
    let folder = counting(OFTEN, ENDLESS);
    let mut running = folder.life().spawn();
    running.wait_for_records(&folder, "out", 1);
    running.signal(Signal::TERM);
    // Until the first is delivered, the system would merge the second with it.
    while has_pending_signal(&running) {
        std::thread::yield_now();
    }
    running.signal(Signal::TERM);
    running.finish().exits(0, &["the same command resumes"]);
    folder.assert_counted(folder.published("out").len() as i64);
}
