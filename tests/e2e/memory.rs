//! Memory stays flat, because credit holds a fast source back, and because state goes once its time has passed.

use std::io::{BufRead, BufReader, Write};

use crate::probes::{job, numbers};
use crate::support::{Folder, Running, Weir, json, listen};

const RUN: [&str; 2] = ["run", "job.yaml"];

/// Far below what any of these jobs would queue without backpressure.
pub const MOST_MIB: u64 = 120;

/// The most memory that the process has had so far, if it still runs.
pub fn peak_mib(running: &Running) -> Option<u64> {
    peak_mib_of(running.child.id())
}

pub fn peak_mib_of(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kib.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024)
}

fn all_threads_sleep(running: &Running) -> bool {
    let mut threads = std::fs::read_dir(format!("/proc/{}/task", running.child.id())).unwrap();
    threads.all(|thread| {
        std::fs::read_to_string(thread.unwrap().path().join("stat")).is_ok_and(|stat| stat.contains(") S "))
    })
}

/// Waits until the job does nothing any more, and checks its memory all the while.
fn wait_for_stall(running: &mut Running) {
    let mut quiet_polls = 0;
    running.wait_for("the job to stall", |running| {
        assert!(peak_mib(running).unwrap() < MOST_MIB);
        quiet_polls = if all_threads_sleep(running) { quiet_polls + 1 } else { 0 };
        (quiet_polls == 100).then_some(())
    });
}

/// The most MiB that a run takes. It must succeed, with this text in its summary.
pub fn peak_of(call: Weir, summary: &str) -> u64 {
    let (mut running, mut peak) = (call.spawn(), 0);
    running.wait_for("the end", |running| {
        peak = peak.max(peak_mib(running).unwrap_or(0));
        running.child.try_wait().unwrap()
    });
    running.finish().exits(0, &[summary]);
    peak
}

/// Compiles the module, which takes more memory than any job here.
fn warmed(steps: &str) -> Folder {
    let folder = job(steps);
    folder.weir(["check", "job.yaml"]).run().succeeds();
    folder
}

#[test]
fn a_stalled_socket_holds_an_endless_source_back_and_loses_nothing() {
    let (listener, address) = listen();
    let folder = warmed(&format!(
        "
- source: {{ type: sequence, from: 0 }}
- flat_map: {{ function: m.copies, config: {{ times: 2 }} }}
- {{ id: keyed, key_by: [value], map: m.next }}
- {{ sink: {{ type: socket, address: '{address}', format: text }}, parallelism: 1 }}"
    ));
    let mut running = folder.weir(RUN).parallelism(3).spawn();
    let stream = running.accept(&listener);
    wait_for_stall(&mut running);

    let mut seen = vec![0; 2_000_000];
    let mut missing = 2 * seen.len();
    for line in BufReader::new(stream).lines() {
        if let Some(count) = seen.get_mut(line.unwrap().parse::<usize>().unwrap() - 1) {
            (*count, missing) = (*count + 1, missing - 1);
        }
        if missing == 0 {
            assert!(peak_mib(&running).unwrap() < MOST_MIB);
            break;
        }
    }
    assert!(seen.iter().all(|&count| count == 2));
}

#[test]
fn a_stalled_stdout_holds_an_endless_source_back() {
    let folder = warmed("- source: { type: sequence, from: 0 }\n- { sink: { type: print }, parallelism: 2 }");
    let mut running = folder.weir(RUN).spawn();
    assert!(running.next_line().is_some());
    wait_for_stall(&mut running);
}

#[test]
fn a_thousandfold_flat_map_and_ten_times_its_input_take_no_more_memory() {
    let folder = warmed(
        "
- source: { type: sequence, from: 1, to: '${TO:-1}' }
- flat_map: { function: m.copies, config: { times: 1000 } }
- { id: total, key_by: { function: m.last_digit }, aggregate: { n: count(), most: max(value) } }
- sink: { type: discard }",
    );
    let small = peak_of(folder.weir(RUN).parallelism(2).var("TO", 10_000), " 10,000,000");
    let large = peak_of(folder.weir(RUN).parallelism(2).var("TO", 100_000), " 100,000,000");
    assert!(large < MOST_MIB && large < small + 32, "{small} MiB, then {large} MiB");
}

#[test]
fn ten_times_the_file_takes_no_more_memory() {
    let folder = job("
- source: { type: file, path: in.jsonl }
- { partition: { range: value }, parallelism: 3, map: m.next }
- sink: { type: discard }");
    let lines = String::from_iter((0..1_000_000).map(|n| format!("{{\"value\":{n}}}\n")));
    folder.write("in.jsonl", &lines);
    folder.weir(["check", "job.yaml"]).run().succeeds();
    let small = peak_of(folder.weir(RUN), " 1,000,000 records");
    folder.write("in.jsonl", lines.repeat(10));
    let large = peak_of(folder.weir(RUN), " 10,000,000 records");
    assert!(large < MOST_MIB && large < small + 32, "{small} MiB, then {large} MiB");
}

/// Every number is a key of its own, and its own time in milliseconds. `step` must give `each` results for it.
#[track_caller]
fn short_lived_keys_leave_nothing_behind(step: &str, each: u64) {
    let folder = warmed(&format!(
        "
- id: numbers
  source: {{ type: sequence, from: 1, to: '${{TO:-1}}', event_time: {{ field: value, max_out_of_orderness: 0s }} }}
- {{ id: stateful, {step} }}
- sink: {{ type: discard }}"
    ));
    let peak = |millions: u64| {
        let run = folder.weir(RUN).parallelism(2).var("TO", millions * 1_000_000).arg("--summary=summary.json");
        let peak = peak_of(run, "finished");
        let summary = json(&std::fs::read_to_string(folder.path("summary.json")).unwrap());
        assert_eq!(summary["steps"][2]["records_in"], each * millions * 1_000_000);
        peak
    };
    let (small, large) = (peak(1), peak(10));
    assert!(large < MOST_MIB && large < small + 32, "{small} MiB, then {large} MiB");
}

const SELF_JOIN: &str = "left: numbers, right: numbers, left_key: [value], right_key: [value]";

#[test]
fn ten_million_keys_pass_through_tumbling_windows_in_flat_memory() {
    short_lived_keys_leave_nothing_behind("key_by: [value], window: { tumbling: 1s }, aggregate: { n: count() }", 1);
}

#[test]
fn ten_million_keys_pass_through_sliding_windows_in_flat_memory() {
    short_lived_keys_leave_nothing_behind("key_by: [value], window: { sliding: 2s, slide: 1s }, max: value", 2);
}

#[test]
fn ten_million_keys_pass_through_sessions_in_flat_memory() {
    short_lived_keys_leave_nothing_behind("key_by: [value], window: { session: 1s }, aggregate: { n: count() }", 1);
}

#[test]
fn ten_million_keys_pass_through_an_interval_join_in_flat_memory() {
    short_lived_keys_leave_nothing_behind(&format!("join: {{ {SELF_JOIN}, between: [-1s, 1s] }}"), 1);
}

#[test]
fn ten_million_keys_pass_through_a_window_join_in_flat_memory() {
    short_lived_keys_leave_nothing_behind(&format!("join: {{ {SELF_JOIN} }}, window: {{ tumbling: 1s }}"), 1);
}

#[test]
fn ten_million_keys_pass_through_timers_in_flat_memory() {
    short_lived_keys_leave_nothing_behind("key_by: [value], process: m.remind", 1);
}

#[test]
fn a_split_far_ahead_pauses_until_the_slow_one_has_caught_up() {
    let folder = Folder::new().with(
        "job.yaml",
        "steps:
- id: slow
  source:
    type: socket
    address: ${ADDRESS}
    format: json
    schema: { value: int64 }
    event_time: { field: value, max_out_of_orderness: 0s }
- { id: fast, source: { type: sequence, from: 0, event_time: { field: value, max_out_of_orderness: 0s } } }
- { id: counts, input: [slow, fast], window: { tumbling: 100ms }, aggregate: { n: count() } }
- sink: { type: print }",
    );
    let (mut running, mut peer) = folder.weir(RUN).connected();
    writeln!(peer, r#"{{"value":0}}"#).unwrap();
    wait_for_stall(&mut running);

    writeln!(peer, r#"{{"value":3000000}}"#).unwrap();
    let counts = numbers((0..30_000).map(|_| running.next_record()), "n");
    assert!(counts[0] == 101 && counts[1..].iter().all(|&count| count == 100));
    wait_for_stall(&mut running);
}
