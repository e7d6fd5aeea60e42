//! Input far past each stated limit is refused by name, in a process whose memory is capped.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use crate::lives::job_with;
use crate::server::harness::Server;
use crate::support::{Finished, Folder};

/// Of memory that can be written, which the large inputs here would not fit in.
pub const CAPPED: [&str; 2] = ["prlimit", "--data=768000000"];
const HUGE: u64 = 1 << 30;

fn capped(folder: &Folder) -> Finished {
    folder.life().parallelism(1).under(&CAPPED).run()
}

fn reading(name: &str, start: impl AsRef<[u8]>, keys: &str) -> Folder {
    let job = format!("steps:\n- source: {{ type: file, path: {name}, {keys} }}\n- sink: {{ type: discard }}");
    Folder::new().with("job.yaml", job).with(name, start)
}

/// The file goes on with zeros, which take no room on the disk.
fn stretch(folder: &Folder, name: &str) {
    File::options().write(true).open(folder.path(name)).unwrap().set_len(HUGE).unwrap();
}

fn joined(count: usize, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(",")
}

#[test]
fn a_record_without_an_end_is_refused_in_every_format() {
    let text = "a".repeat(1 << 17);
    for (name, start) in [
        ("in.txt", text.clone()),
        ("in.csv", format!("a\n1\n{text}")),
        ("in.csv", format!("a\n1\n\"{text}")),
        ("in.jsonl", format!("{{\"a\":\"1\"}}\n{{\"a\":\"{text}")),
        ("in.json", format!("[{{\"a\":\"1\"}},\n{{\"a\":\"{text}")),
    ] {
        let folder = reading(name, start, if name == "in.txt" { "" } else { "schema: { a: string }" });
        stretch(&folder, name);
        capped(&folder).exits(1, &[name, "64 MiB", "help: "]);
    }
}

#[test]
fn a_small_file_that_unpacks_to_such_a_record_is_refused() {
    let folder = reading("in.txt.gz", "", "");
    let packed = Command::new("sh").args(["-c", "yes a | tr -d '\\n' | head -c 16M | gzip"]).output().unwrap();
    folder.write("in.txt.gz", packed.stdout.repeat((HUGE >> 24) as usize));
    capped(&folder).exits(1, &["in.txt.gz", "64 MiB", "help: "]);
}

#[test]
fn input_that_is_too_deep_or_too_wide_is_refused() {
    let deep = format!("{{\"a\":{}{}}}\n", "[".repeat(1_000_000), "]".repeat(1_000_000));
    capped(&reading("in.jsonl", deep, "schema: { a: json }")).exits(1, &["in.jsonl", "200", "help: "]);
    let fields = format!("{{{}}}\n", joined(50_000, |number| format!("\"f{number}\":1")));
    capped(&reading("in.jsonl", fields, "")).exits(2, &["4096", "help: "]);
    let columns = [joined(50_000, |number| format!("f{number}")), joined(50_000, |_| "1".into())].join("\n");
    capped(&reading("in.csv", columns, "")).exits(2, &["16384", "help: "]);
}

#[test]
fn a_job_file_that_is_too_large_in_any_way_is_refused() {
    let huge = Folder::new().with("job.yaml", "name: huge\n# ");
    stretch(&huge, "job.yaml");
    capped(&huge).exits(2, &["16MiB", "help: "]);

    let server = Server::under(&CAPPED, &[], &[]);
    let tenfold = |level: usize| format!("&a{} [{}]", level + 1, joined(10, |_| format!("*a{level} ")));
    for (job, limit) in [
        (format!("steps: [&a0 a, {}]", joined(12, tenfold)), "1000000"),
        (format!("steps: {}{}", "[".repeat(1_000_000), "]".repeat(1_000_000)), "64"),
        (format!("steps: [source: {{ type: sequence }}, {}]", joined(100_000, |_| "select: [value]".into())), "1000"),
    ] {
        server.api.submit(&job).refuses(400, &[limit, "help: "]);
        capped(&Folder::new().with("job.yaml", job)).exits(2, &[limit, "help: "]);
    }
}

#[test]
fn a_request_that_does_not_tell_its_length_is_refused_at_the_limit() {
    let server = Server::under(&CAPPED, &[], &[]);
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    for (route, limit) in [("PUT /v1/modules/m", "256MiB"), ("POST /v1/jobs", "4MiB")] {
        let mut link = TcpStream::connect(server.api.url.trim_start_matches("http://")).unwrap();
        let (token, mut answer) = (&server.api.token, String::new());
        write!(link, "{route} HTTP/1.1\r\nhost: weir\r\nauthorization: Bearer {token}\r\n").unwrap();
        write!(link, "transfer-encoding: chunked\r\n\r\n").unwrap();
        assert!((0..HUGE >> 20).any(|_| link.write_all(chunk.as_bytes()).is_err()));
        // The connection is reset after the answer.
        _ = link.read_to_string(&mut answer);
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains(limit), "{answer}");
    }
    server.api.get("/v1/jobs");
}

#[test]
fn a_dozen_exchanges_before_event_time_are_refused() {
    let exchanges = "- { partition: rebalance, parallelism: 8, select: [value] }\n".repeat(12);
    let timed = "- { map: m.next, event_time: { field: value } }\n- sink: { type: discard }";
    let folder = job_with("", &format!("- source: {{ type: sequence, to: 9 }}\n{exchanges}{timed}"));
    capped(&folder).exits(2, &["1000000 ways", "help: "]);
}
