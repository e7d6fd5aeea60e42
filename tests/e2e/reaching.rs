//! Functions that call services: what they may reach, `concurrency`, and what an outage costs.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex, mpsc};

use rustix::process::Signal;
use serde_json::json;

use crate::lives::{OFTEN, job_with};
use crate::peers::{serve_http, serve_lines};
use crate::support::{Folder, listen, module};

const QUICK_RESTARTS: &str = "restart: { delay: 1ms, attempts: 3 }";
const MANY_RESTARTS: &str = "restart: { delay: 5ms, attempts: 20 }";

/// A job of the suite's functions as the module `m`, with a line of `in.txt` for each of `lines`.
pub fn job(settings: &str, steps: &str, lines: impl IntoIterator<Item = String>) -> Folder {
    let text = format!(
        "name: job\nparallelism: 1\n{settings}\nmodules: {{ m: {:?} }}\nsteps:{steps}",
        module("tests/suite/rust")
    );
    Folder::new().with("job.yaml", text).with("in.txt", String::from_iter(lines.into_iter().map(|line| line + "\n")))
}

/// The steps that send each line of the input to a port, and write the answers. `more` goes into the function's settings.
fn asking(port: u16, more: &str) -> String {
    let config = format!("config: {{ host: 127.0.0.1, port: {port} }}, allow: {{ tcp: ['127.0.0.1:{port}'] }}");
    calling(&format!("function: m.ask, {config}, {more}"))
}

fn calling(function: &str) -> String {
    format!(
        "
- source: {{ type: file, path: in.txt, format: text }}
- {{ id: call, map: {{ {function} }}, on_error: dead_letter }}
- sink: {{ type: file, path: out }}"
    )
}

fn counting_to(last: usize) -> impl Iterator<Item = String> {
    (1..=last).map(|number| number.to_string())
}

fn written(folder: &Folder) -> Vec<String> {
    folder.published("out").iter().map(|record| record["value"].as_str().unwrap().into()).collect()
}

fn set_aside(folder: &Folder) -> Vec<serde_json::Value> {
    folder.published(".weir/job/dead-letters/call")
}

/// Runs a job to its end, and ends an outage once the job has restarted for this cause.
fn ride_out(folder: &Folder, is_down: &AtomicBool, cause: &str) {
    let mut running = folder.life().spawn();
    running.wait_for("a restart", |running| running.stderr().contains("restarting in").then_some(()));
    is_down.store(false, Ordering::Relaxed);
    running.finish().exits(0, &[cause]);
}

#[test]
fn calls_overlap_and_their_results_keep_their_order() {
    // No answer comes until eight questions wait.
    let all_there = Barrier::new(8);
    let port = serve_lines(move |line| {
        if (1..=8).contains(&line.parse().unwrap()) {
            all_there.wait();
        }
        std::thread::sleep(std::time::Duration::from_micros(fastrand::u64(..500)));
        Some(format!("{line}\n"))
    });
    let folder = job(OFTEN, &asking(port, "concurrency: 8"), counting_to(3000));
    folder.life().run().succeeds();
    assert_eq!(written(&folder), Vec::from_iter(counting_to(3000)));
}

#[test]
fn a_waiting_call_holds_up_no_other_step_of_its_worker() {
    let ((asked, question), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let port = serve_lines(move |line| {
        asked.send(()).unwrap();
        released.lock().unwrap().recv().unwrap_or_default();
        Some(format!("{line}\n"))
    });
    let other = "\n- source: { type: socket, address: '${ADDRESS}' }\n- sink: { type: print }";
    let folder = job("", &(asking(port, "limits: { time: 2m }") + other), counting_to(1));
    let (mut running, mut peer) = folder.life().connected();
    running.wait_for("the call", |_| question.try_recv().ok());
    std::io::Write::write_all(&mut peer, b"meanwhile\n").unwrap();
    assert_eq!(running.next_record(), json!({ "line": "meanwhile" }));
    drop((release, peer));
    running.finish().succeeds();
    assert_eq!(written(&folder), ["1"]);
}

#[test]
fn checkpoints_pass_between_overlapping_calls_and_a_kill_costs_nothing() {
    let port = serve_lines(|line| {
        std::thread::sleep(std::time::Duration::from_millis(2));
        Some(format!("{line}\n"))
    });
    let folder = job(OFTEN, &asking(port, "concurrency: 4"), counting_to(3000));
    let mut running = folder.life().spawn();
    running.wait_for_records(&folder, "out", 1);
    running.signal(Signal::KILL);
    running.finish();
    assert!(written(&folder).len() < 3000);
    folder.life().run().exits(0, &["resuming"]);
    assert_eq!(written(&folder), Vec::from_iter(counting_to(3000)));
}

#[test]
fn a_hung_service_ends_in_the_time_limit_and_sets_nothing_aside() {
    let port = serve_lines(|line| Some(if line == "3" { String::new() } else { format!("{line}\n") }));
    let folder = job(QUICK_RESTARTS, &asking(port, "limits: { time: 200ms }"), counting_to(5));
    let cause = format!("ran past its time limit of 200ms (127.0.0.1:{port} has not answered)");
    folder.life().run().exits(1, &[&cause, "restarted 3 times"]);
    assert_eq!(set_aside(&folder).len(), 0);
}

#[test]
fn an_outage_restarts_the_job_and_only_a_bad_record_is_set_aside() {
    for outage in [None, Some(503), Some(429)] {
        let is_down = Arc::new(AtomicBool::new(true));
        let seen_down = is_down.clone();
        let port = serve_http(move |path| match path {
            "50" if seen_down.load(Ordering::Relaxed) => outage.map(|status| (status, String::new())),
            "70" => Some((404, String::new())),
            _ => Some((200, path.into())),
        });
        let urls = counting_to(99).map(|number| format!("http://localhost:{port}/{number}"));
        let folder = job(MANY_RESTARTS, &calling("function: m.fetch, allow: { http: ['localhost:*'] }"), urls);
        ride_out(&folder, &is_down, &format!("(localhost:{port} "));
        assert_eq!(written(&folder), Vec::from_iter(counting_to(99).filter(|number| number != "70")));
        let errors = Vec::from_iter(set_aside(&folder).into_iter().map(|letter| letter["error"].clone()));
        assert_eq!(errors, ["function `m.fetch` failed: status 404"]);
    }
}

#[test]
fn a_connection_that_is_closed_or_refused_is_an_outage() {
    let is_down = Arc::new(AtomicBool::new(true));
    let seen_down = is_down.clone();
    let port =
        serve_lines(move |line| (line != "50" || !seen_down.load(Ordering::Relaxed)).then(|| format!("{line}\n")));
    let folder = job(MANY_RESTARTS, &asking(port, ""), counting_to(99));
    ride_out(&folder, &is_down, "has closed the connection");
    assert_eq!((written(&folder), set_aside(&folder).len()), (Vec::from_iter(counting_to(99)), 0));

    // The port stays taken by the end of a connection, and nothing listens on it.
    let (_listener, address) = listen();
    let taken = std::net::TcpStream::connect(address).unwrap();
    let folder = job(QUICK_RESTARTS, &asking(taken.local_addr().unwrap().port(), ""), counting_to(1));
    folder.life().run().exits(1, &["failed in `open`", "cannot be reached: connection refused", "restarted 3 times"]);
}

#[test]
fn a_name_is_looked_up_only_if_listed_and_opens_only_its_port() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let port = serve_lines(move |_| Some(format!("{}\n", counter.fetch_add(1, Ordering::Relaxed))));
    let run = |host: &str, allow: &str| {
        let function = format!("function: m.ask, config: {{ host: {host}, port: {port} }}, allow: {{ {allow} }}");
        job("", &calling(&function), counting_to(1)).life().run()
    };
    run("localhost", &format!("tcp: ['127.0.0.1:{port}']")).exits(1, &["looked up `localhost`", "`allow`"]);
    run("localhost", &format!("tcp: ['localhost:{}']", port - 1)).exits(1, &["tried to connect to", "`allow`"]);
    run("127.0.0.1", &format!("tcp: ['localhost:{port}']")).exits(1, &["tried to connect to", "`allow`"]);
    run("127.0.0.1", &format!("http: ['127.0.0.1:{port}']")).exits(1, &["without `tcp` in its `allow`"]);
    assert_eq!(calls.load(Ordering::Relaxed), 0);
    run("localhost", &format!("tcp: ['localhost:{port}']")).succeeds();
    run("127.0.0.1", "tcp: ['127.0.0.0/8:*']").succeeds();
    assert_eq!(calls.load(Ordering::Relaxed), 2);
}

#[test]
fn a_body_that_stalls_is_an_outage_and_a_function_that_only_sleeps_has_none() {
    let start = "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf";
    let port = serve_lines(move |line| Some(if line.is_empty() { start } else { "" }.into()));
    let function = "function: m.fetch, allow: { http: ['127.0.0.1:*'] }, limits: { time: 100ms }";
    let folder = job(QUICK_RESTARTS, &calling(function), [format!("http://127.0.0.1:{port}/")]);
    folder.life().run().exits(1, &["has not answered", "restarted 3 times"]);

    let steps = "
- source: { type: sequence, from: 1, to: 3 }
- id: call
  map: { function: m.misbehave, config: { how: sleep, every: 2 }, allow: { tcp: ['127.0.0.1:1'] }, limits: { time: 100ms } }
  on_error: dead_letter
- sink: { type: print }";
    let folder = job_with(QUICK_RESTARTS, steps);
    assert_eq!((folder.life().run().succeeds().values(), set_aside(&folder).len()), (vec![json!(1), json!(3)], 1));
}

#[test]
fn few_records_wait_in_front_of_a_slow_service_so_a_stop_is_quick() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let port = serve_lines(move |line| {
        counter.fetch_add(1, Ordering::Relaxed);
        std::thread::sleep(std::time::Duration::from_millis(200));
        Some(format!("{line}\n"))
    });
    let folder = job("", &asking(port, "concurrency: 2"), counting_to(1000));
    let mut running = folder.life().spawn();
    running.wait_for("some calls", |_| (calls.load(Ordering::Relaxed) > 4).then_some(()));
    running.interrupt();
    assert!(written(&folder).len() < 40, "{} records were under way", written(&folder).len());
}

#[test]
fn timers_that_are_always_due_let_barriers_and_a_stop_pass() {
    let steps = "
- source: { type: sequence, from: 1, rate: 1 }
- { id: polls, key_by: [value], process: { function: m.keep_polling, allow: { tcp: ['127.0.0.1:1'] } } }
- sink: { type: file, path: out }";
    let folder = job_with(OFTEN, steps);
    let mut running = folder.life().parallelism(1).spawn();
    running.wait_for_records(&folder, "out", 20);
    running.wait_for_manifests(&folder, 10);
    running.interrupt();
}
