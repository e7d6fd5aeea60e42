//! Event time and the clock: what moves a watermark, what holds it back, and what fires without any input.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::process::{Pid, Signal, kill_process};

use crate::probes::{job, numbers};
use crate::support::{Folder, Running, listen, rows};

const RUN: [&str; 2] = ["run", "job.yaml"];
const IN_ORDER: &str = "field: value, max_out_of_orderness: 0s";
const COUNT: &str = "window: { tumbling: 1s }, aggregate: { n: count() }";

/// A source of numbers, at the address in a variable.
fn socket(variable: &str, more: &str) -> String {
    format!("source: {{ type: socket, address: '${{{variable}}}', format: json, schema: {{ value: int64 }}, {more} }}")
}

fn lines(values: impl IntoIterator<Item = i64>) -> String {
    values.into_iter().map(|value| format!("{{\"value\":{value}}}\n")).collect()
}

fn send(mut peer: &TcpStream, values: impl IntoIterator<Item = i64>) {
    peer.write_all(lines(values).as_bytes()).unwrap();
}

/// Three files of 50 seconds each, whose names are in the reverse order of their times.
fn write_files_backwards(folder: &Folder) {
    for (name, start) in [("a", 100_000), ("b", 50_000), ("c", 0)] {
        folder.write(&format!("in/{name}.jsonl"), lines(start..start + 50_000));
    }
}

#[test]
fn a_file_not_yet_started_holds_the_watermark_back() {
    let folder = job(&format!(
        "
- source: {{ type: file, path: in, format: json, event_time: {{ {IN_ORDER} }} }}
- {{ id: counts, {COUNT} }}
- sink: {{ type: print }}"
    ));
    write_files_backwards(&folder);
    for parallelism in [1, 2] {
        assert_eq!(numbers(folder.weir(RUN).parallelism(parallelism).run().succeeds().records(), "n"), [1000; 150]);
    }
}

#[test]
fn a_time_from_a_map_keeps_a_watermark_for_each_split() {
    for partition in ["forward", "rebalance"] {
        let folder = job(&format!(
            "
- {{ source: {{ type: file, path: in, format: json }}, parallelism: 2 }}
- {{ partition: {partition}, parallelism: 2, map: m.next, event_time: {{ {IN_ORDER} }} }}
- {{ id: counts, window: {{ tumbling: 1s, offset: 1ms }}, aggregate: {{ n: count() }} }}
- sink: {{ type: print }}"
        ));
        write_files_backwards(&folder);
        assert_eq!(numbers(folder.weir(RUN).run().succeeds().records(), "n"), [1000; 150], "{partition}");
    }
}

#[test]
fn a_time_from_a_map_fires_windows_before_the_input_ends() {
    for step in ["parallelism: 1", "partition: rebalance, parallelism: 3"] {
        let folder = job(&format!(
            "
- source: {{ type: socket, address: '${{ADDRESS}}' }}
- {{ {step}, map: m.parse, event_time: {{ {IN_ORDER} }} }}
- {{ id: counts, {COUNT} }}
- sink: {{ type: print }}"
        ));
        let (mut running, mut peer) = folder.weir(RUN).connected();
        peer.write_all(b"10\n20\n1000\n1001\n1002\n").unwrap();
        assert_eq!(running.next_record()["n"], 2, "{step}");
        drop(peer);
        assert_eq!(numbers(running.finish().succeeds().records(), "n"), [3], "{step}");
    }
}

/// Counts the records of two sockets, a busy one and a quiet one.
fn two_sockets(quiet_options: &str, more_steps: &str) -> (Folder, Running, [TcpStream; 2]) {
    let busy = socket("ADDRESS", &format!("event_time: {{ {IN_ORDER} }}"));
    let quiet = socket("QUIET", &format!("event_time: {{ {IN_ORDER}, {quiet_options} }}"));
    let folder = job(&format!(
        "
- {{ id: busy, {busy} }}
- {{ id: quiet, {quiet} }}
- {{ id: counts, input: [busy, quiet], {COUNT} }}
- {{ id: results, sink: {{ type: print }} }}
{more_steps}"
    ));
    let (listener, address) = listen();
    let (mut running, busy) = folder.weir(RUN).var("QUIET", address).connected();
    let quiet = running.accept(&listener);
    (folder, running, [busy, quiet])
}

#[test]
fn a_silent_socket_holds_the_watermark_back() {
    let (_folder, mut running, [busy, quiet]) = two_sockets("", "- { input: busy, sink: { type: print } }");
    send(&busy, [10, 5000]);
    assert_eq!(numbers([running.next_record(), running.next_record()], "value"), [10, 5000]);
    send(&quiet, [20, 1000]);
    assert_eq!(running.next_record()["n"], 2);
}

#[test]
fn a_silent_socket_steps_aside_after_its_idle_timeout_and_may_then_be_late() {
    let late = "- { input: counts.late, sink: { type: print } }";
    let (_folder, mut running, [busy, quiet]) = two_sockets("idle_timeout: 100ms", late);
    send(&busy, [10, 5000]);
    assert_eq!(running.next_record()["n"], 1);
    send(&quiet, [20]);
    assert_eq!(running.next_record()["value"], 20);
}

#[test]
fn a_time_far_ahead_of_the_clock_is_an_error_and_makes_no_other_record_late() {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let in_two_hours = (now + Duration::from_secs(7200)).as_millis() as i64;
    for (option, errors, counts) in [("", 1, [2]), ("max_future: 3h", 0, [1])] {
        let source = socket("ADDRESS", &format!("event_time: {{ {IN_ORDER}, {option} }}"));
        let folder = job(&format!(
            "
- {{ id: numbers, {source} }}
- {{ id: counts, {COUNT} }}
- sink: {{ type: print }}
- {{ input: numbers.errors, sink: {{ type: file, path: errors }} }}"
        ));
        let (running, peer) = folder.weir(RUN).connected();
        send(&peer, [10, in_two_hours, 20]);
        drop(peer);
        assert_eq!(numbers(running.finish().succeeds().records(), "n")[..1], counts, "{option}");
        let rejected = rows(folder.records("errors"), &["record"]);
        assert_eq!(rejected.iter().filter(|record| record.contains(&in_two_hours.to_string())).count(), errors);
    }
}

#[test]
fn a_timer_by_the_clock_fires_while_the_socket_is_silent() {
    let source = socket("ADDRESS", "");
    let folder = job(&format!(
        "- {source}\n- {{ id: notes, key_by: [value], process: m.remind_by_clock }}\n- sink: {{ type: print }}"
    ));
    let (mut running, peer) = folder.weir(RUN).connected();
    for value in [7, 8] {
        send(&peer, [value]);
        assert_eq!(running.next_record()["value"], value);
    }
}

#[test]
fn a_stop_fires_nothing_and_the_end_of_the_input_fires_everything() {
    let source = socket("ADDRESS", &format!("event_time: {{ {IN_ORDER} }}"));
    let folder = job(&format!(
        "
- {{ id: numbers, {source} }}
- {{ id: echo, sink: {{ type: print }} }}
- {{ id: tumbling, input: numbers, window: {{ tumbling: 1s }}, sum: value }}
- {{ id: by-clock, input: numbers, window: {{ session: 1d, time: processing }}, sum: value }}
- {{ id: windows, input: [tumbling, by-clock], sink: {{ type: print }} }}
- {{ id: notes, input: numbers, key_by: [value], process: m.remind }}
- {{ id: timers, sink: {{ type: print }} }}"
    ));
    for is_stopped in [true, false] {
        let (mut running, peer) = folder.weir(RUN).arg("--fresh").connected();
        send(&peer, [10]);
        assert_eq!(running.next_record()["value"], 10);
        if is_stopped {
            kill_process(Pid::from_child(&running.child), Signal::INT).unwrap();
            assert_eq!(running.finish().exits(0, &["stopped"]).stdout, "");
        } else {
            drop(peer);
            assert_eq!(running.finish().succeeds().values(), [10; 3]);
        }
    }
}

#[test]
fn epoch_seconds_read_as_milliseconds_are_pointed_out_by_the_check_and_the_summary() {
    let folder = job(&format!(
        "
- source:
    type: file
    path: in.jsonl
    schema: {{ value: timestamp }}
    event_time: {{ {IN_ORDER} }}
- {{ id: counts, {COUNT} }}
- sink: {{ type: discard }}"
    ));
    for (scale, is_misread) in [(1, true), (1000, false)] {
        folder.write("in.jsonl", lines((1_700_000_000..1_700_000_100).map(|second| second * scale)));
        for verb in ["check", "run"] {
            let run = folder.weir([verb, "job.yaml"]).run().succeeds();
            // A run repeats the check's notes first, so only what follows the summary's table counts.
            let said = if verb == "run" {
                run.stderr.split_once("subtasks").unwrap().1.into()
            } else {
                run.stdout + &run.stderr
            };
            assert_eq!(said.contains("1970") && said.contains("seconds"), is_misread, "{verb}:\n{said}");
        }
    }
}
