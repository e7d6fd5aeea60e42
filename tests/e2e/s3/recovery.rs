//! Output stays exact with checkpoints and parts in a bucket, which can neither rename nor lock.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::Signal;

use super::harness::{Bucket, Minio};
use crate::lives::{CHECKPOINT_STEPS, ENDLESS, THOUSAND, counted, counting, number_lines};
use crate::sql::database::{Database, Kind};
use crate::support::{Folder, Running, listen};

/// [`counting`], with its checkpoints and its output in the bucket.
fn job(bucket: &Bucket, interval: &str, source: &str) -> Folder {
    let folder = counting(&format!("checkpoint: {{ interval: {interval}, url: '{}' }}", bucket.url("state")), source);
    folder.edit("path: out", &format!("path: '{}'", bucket.url("out")));
    folder
}

/// Asserts that the output is exact and that nothing else is left beside it, and gives its length.
#[track_caller]
fn exact(bucket: &Bucket) -> i64 {
    assert_eq!(bucket.keys("out/"), bucket.keys("out/part-"));
    counted(bucket.records("out").into_iter())
}

#[track_caller]
fn wait_for_parts(running: &mut Running, bucket: &Bucket, more: usize) {
    let wanted = bucket.keys("out/part-").len() + more;
    running.wait_for("more parts", |_| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        (bucket.keys("out/part-").len() >= wanted).then_some(())
    });
}

#[test]
fn a_job_survives_a_death_at_every_step_and_the_loss_of_its_own_folder() {
    let bucket = Bucket::new();
    let folder = job(&bucket, "20ms", ENDLESS);
    let mut steps = CHECKPOINT_STEPS.to_vec();
    // A bucket publishes a part by copying it.
    steps.insert(steps.iter().position(|&step| step == "part-published").unwrap(), "part-copied");
    for (life, point) in steps.into_iter().enumerate() {
        folder.life().on(&bucket).parallelism(life % 3 + 1).dies_at(point, 4);
        std::fs::remove_dir_all(folder.path(".weir")).unwrap();
    }
    let before = bucket.records("out").len() as i64;
    folder.life().on(&bucket).stop_after(100).run().succeeds();
    assert!(before > 0 && exact(&bucket) >= before + 100);
    assert_eq!(folder.names(""), [".weir", "job.yaml"]);
}

#[test]
fn a_finished_job_leaves_only_its_output_which_the_next_refuses_appends_to_or_overwrites() {
    let bucket = Bucket::new();
    let folder = job(&bucket, "1h", THOUSAND);
    folder.life().on(&bucket).parallelism(3).dies_at("part-copied", 2);
    folder.life().on(&bucket).run().exits(0, &["the rest of its output is now published"]);
    assert_eq!((exact(&bucket), bucket.keys("state/").len()), (1000, 2));
    folder.life().on(&bucket).run().exits(2, &["holds the output of another run"]);
    folder.edit("/out'", "/out', mode: append");
    folder.life().on(&bucket).parallelism(3).run().succeeds();
    assert_eq!(bucket.records("out").len(), 2000);
    folder.edit("append", "overwrite");
    folder.life().on(&bucket).dies_at("part-deleted", 2);
    folder.life().on(&bucket).run().succeeds();
    assert_eq!(exact(&bucket), 1000);
}

#[test]
fn a_savepoint_goes_from_bucket_to_disk_to_another_bucket() {
    let (bucket, other) = (Bucket::new(), Bucket::new());
    let (folder, saved) = (job(&bucket, "1h", THOUSAND), bucket.url("saved"));
    let weir = |line: String| folder.weir(line.split(' ')).on(&bucket).run();
    weir(format!("run job.yaml --stop-after 400 --savepoint {saved}")).succeeds();
    weir(format!("run job.yaml --savepoint {saved}")).exits(2, &["is in use"]);
    weir(format!("savepoint create {saved} local")).succeeds();
    weir(format!("savepoint create local {}", other.url("a"))).succeeds();
    weir(format!("savepoint create {} {}", other.url("a"), bucket.url("back"))).succeeds();
    assert!(weir(format!("savepoint show {}", bucket.url("state/job"))).succeeds().stdout.contains("totals"));
    weir(format!("run job.yaml --parallelism 3 --from-savepoint {}", bucket.url("back")))
        .exits(0, &["600 records read"]);
    assert_eq!(exact(&bucket), 1000);
}

#[test]
fn a_process_that_wakes_after_another_took_over_changes_nothing() {
    let bucket = Bucket::new();
    let folder = job(&bucket, "20ms", ENDLESS);
    let mut old = folder.life().on(&bucket).spawn();
    wait_for_parts(&mut old, &bucket, 4);
    old.signal(Signal::STOP);
    let mut new = folder.life().on(&bucket).arg("--state-dir=other").spawn();
    wait_for_parts(&mut new, &bucket, 12);
    old.signal(Signal::CONT);
    old.finish().exits(1, &["another process has taken over"]);
    wait_for_parts(&mut new, &bucket, 4);
    new.interrupt();
    assert!(counted(bucket.records("out").into_iter()) > 0);
}

#[test]
fn a_job_does_not_start_over_because_its_old_bucket_cannot_be_read() {
    let bucket = Bucket::new();
    let folder = counting(&format!("checkpoint: {{ url: '{}' }}", bucket.url("state")), THOUSAND);
    folder.life().on(&bucket).stop_after(400).run().succeeds();
    folder.edit(&bucket.url("state"), "state");
    folder.life().run().exits(2, &["`checkpoint.url` has changed", "is not known"]);
}

#[test]
fn a_job_waits_out_an_outage_and_a_stop_does_not() {
    let bucket = Minio::alone().bucket();
    let folder = job(&bucket, "50ms", ENDLESS);
    let mut running = folder.life().on(&bucket).spawn();
    wait_for_parts(&mut running, &bucket, 4);
    bucket.server.kill();
    running.wait_for("its note", |it| it.stderr().contains("is awaited").then_some(()));
    bucket.server.start();
    wait_for_parts(&mut running, &bucket, 4);
    // A request now gets no answer at all.
    bucket.server.signal(Signal::STOP);
    running.signal(Signal::INT);
    let stopped = running.finish().exits(1, &["answers again"]);
    assert!(!stopped.stderr.contains("restarting"), "{}", stopped.stderr);
    bucket.server.signal(Signal::CONT);
    folder.life().on(&bucket).stop_after(100).run().exits(0, &["resuming from checkpoint"]);
    assert!(exact(&bucket) > 100);
}

/// Passes requests on to the server, and hangs up in place of every third answer. It counts those.
fn forgetful_relay(server: &str) -> (String, Arc<AtomicUsize>) {
    let ((listener, address), server, answers) = (listen(), server.to_owned(), Arc::<AtomicUsize>::default());
    let counter = answers.clone();
    std::thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let (mut server, answers) = (TcpStream::connect(&server).unwrap(), answers.clone());
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || (std::io::copy(&mut from, &mut to).ok(), to.shutdown(Shutdown::Both).ok()));
            std::thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(length @ 1..) = server.read(&mut buffer) {
                    let is_lost = buffer.starts_with(b"HTTP/1.1 ") && answers.fetch_add(1, Relaxed) % 3 == 2;
                    if is_lost || client.write_all(&buffer[..length]).is_err() {
                        break;
                    }
                }
                client.shutdown(Shutdown::Both).ok()
            });
        }
    });
    (format!("http://{address}"), counter)
}

#[test]
fn requests_whose_answers_are_lost_count_once_and_large_files_go_in_pieces() {
    let (bucket, keys) = (Bucket::new(), 20_000);
    let (relay, answers) = forgetful_relay(&bucket.server.address);
    let text = |key: usize| format!("{key:05}").repeat(200);
    let lines = (0..2 * keys).map(|row| format!("{{\"text\":\"{}\"}}\n", text(row % keys)));
    bucket.put("in.jsonl", String::from_iter(lines));
    let job = "name: job\nparallelism: 1\ncheckpoint: { url: 'BUCKETstate' }\nsteps:
- source: { type: file, path: 'BUCKETin.jsonl' }
- { id: counts, key_by: [text], aggregate: { n: count() } }
- sink: { type: file, path: 'BUCKETout' }";
    let folder = Folder::new().with("job.yaml", job.replace("BUCKET", &bucket.url("")));
    let life = || folder.life().on(&bucket).env("AWS_ENDPOINT_URL", &relay);
    life().stop_after(keys as i64).run().succeeds();
    let run = life().run().succeeds();
    assert!(!run.stderr.contains("restarting") && answers.load(Relaxed) > 60, "{}", run.stderr);
    let records = bucket.records("out");
    let is_right = |(row, record): (usize, &serde_json::Value)| {
        record["text"] == text(row % keys) && record["n"] == row / keys + 1
    };
    assert!(records.len() == 2 * keys && records.iter().enumerate().all(is_right));
    assert_eq!(bucket.keys("out/").len(), 2);
}

#[test]
fn a_database_gets_its_rows_from_the_bucket_and_each_dead_letter_is_there_once() {
    let (bucket, database) = (Bucket::new(), Database::shared(Kind::Postgres));
    database.query("CREATE TABLE numbers (value int CHECK (value % 10 <> 0))");
    let job = format!(
        "name: job\nparallelism: 1\ncheckpoint: {{ url: '{}' }}\nsteps:
- {{ id: in, source: {{ type: file, path: in.jsonl, schema: {{ value: int64 }} }}, on_error: dead_letter }}
- {{ id: out, sink: {{ type: sql, url: '{}', table: numbers }}, on_error: dead_letter }}",
        bucket.url("state"),
        database.url()
    );
    let folder = Folder::new().with("job.yaml", job).with("in.jsonl", number_lines(1..=100) + "no JSON\n");
    // The first copy is of the source's dead letter, and the second of the sink's.
    folder.life().on(&bucket).dies_at("part-copied", 2);
    folder.life().on(&bucket).run().succeeds();
    assert_eq!(database.query("SELECT count(*), count(DISTINCT value) FROM numbers"), ["90\t90"]);
    let letters = ["in", "out"].map(|step| bucket.records(&format!("state/job/dead-letters/{step}")).len());
    assert_eq!((letters, bucket.keys("state/job/dead-letters/").len()), ([1, 10], 2));
}
