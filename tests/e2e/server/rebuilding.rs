//! A server whose disk is lost is rebuilt from its storage, and the one that it replaces can change nothing.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::harness::{Server, edition, files_under, lend_compiled, weir};
use super::totals::{self, SPLITS, assert_exact, by_split, succession};
use crate::cluster::harness::Cluster;
use crate::s3::harness::Minio;
use crate::support::rows;

type Env<'a> = &'a [(&'a str, &'a str)];

impl Server {
    pub fn kill(&mut self) {
        self.running.child.kill().and(self.running.child.wait()).unwrap();
    }

    /// Kills it, deletes its data folder, and starts it with `--rebuild`.
    pub fn rebuild(&mut self, env: Env<'_>) {
        self.kill();
        fs::remove_dir_all(self.folder.path("data")).unwrap();
        (1..=2).for_each(|version| lend_compiled(&self.folder, &edition(version)));
        self.options.retain(|option| option != "--rebuild");
        self.options.push("--rebuild".into());
        self.restart(None, env);
    }

    /// Waits until `job` has a checkpoint from this process.
    pub fn wait_for_checkpoint(&mut self) {
        self.wait_for_more();
        let before = self.api.job()["checkpoints"]["completed"].as_u64();
        self.wait_for("job", "a checkpoint", |job| job["checkpoints"]["completed"].as_u64() > before);
    }
}

/// Asserts that no file under a folder has a text, in its name or in its bytes.
#[track_caller]
fn assert_nowhere(folder: &Path, text: &str) {
    let files = Vec::from_iter(files_under(folder).into_iter().filter(|file| file.is_file()));
    assert!(files.iter().any(|file| file.to_string_lossy().contains("journal/entry-")), "{files:?}");
    for file in files {
        let all = format!("{} {}", file.display(), String::from_utf8_lossy(&fs::read(&file).unwrap()));
        assert!(!all.contains(text), "{} has {text}", file.display());
    }
}

/// All that the API says of modules, jobs and savepoints, but for what starts anew with each server process.
fn confirmed(server: &Server) -> Value {
    let describe = |job: &Value| {
        let route = format!("/v1/jobs/{}", job["name"].as_str().unwrap());
        let (job, savepoints) = (server.api.get(&route), server.api.get(&format!("{route}/savepoints")));
        let lasting = ["name", "state", "modules", "error", "job", "config", "history"].map(|key| &job[key]);
        json!([lasting, savepoints])
    };
    let jobs = Vec::from_iter(server.api.get("/v1/jobs").as_array().unwrap().iter().map(describe));
    json!([server.api.get("/v1/modules"), jobs, server.api.get("/v1/jobs/cancelled/savepoints")])
}

/// Its jobs run on two workers, which outlive the server.
fn everything_survives(url: &str, env: Env<'_>) -> Cluster {
    let mut cluster = Cluster::new(0, &[]);
    let token = cluster.server.api.token.clone();
    let env = &[env, &[("WEIR_TOKEN", &token)]].concat();
    cluster.server.options.push(format!("--storage={url}"));
    cluster.server.restart(Some(Signal::TERM), env);
    for _ in 0..2 {
        let worker = env.iter().fold(cluster.worker(1), |call, (name, value)| call.env(name, value));
        cluster.join(worker);
    }
    let server = &mut cluster.server;
    (1..=3).for_each(|version| server.install("m", &edition(version)));
    server.api.send("DELETE", "/v1/modules/m@3", "").is(204);
    server.folder.write("files/bad.jsonl", "{");
    for (name, source, state) in [
        ("finished", "sequence, to: 9", "finished"),
        ("failed", "file, path: bad.jsonl, schema: { value: int64 }", "failed"),
        ("stopped", "sequence, rate: 500", "running"),
        ("cancelled", "sequence, rate: 500", "running"),
    ] {
        let steps = format!("[source: {{ type: {source} }}, sink: {{ type: file, path: {name} }}]");
        server.api.submit(&format!("{{ name: {name}, steps: {steps} }}")).is(201);
        server.wait_for(name, state, |job| job["state"] == state && (state != "running" || job["records"] != 0));
    }
    server.api.send("POST", "/v1/jobs/stopped/stop", "").is(200);
    let kept = server.api.send("POST", "/v1/jobs/cancelled/savepoints", "").is(201);
    server.api.send("DELETE", "/v1/jobs/cancelled", "").is(204);
    server.run(&totals::paced(""));
    server.api.swap_to(2).is(200);
    let before = confirmed(server);
    assert!(kept["path"].as_str().unwrap().contains(&format!("{url}/savepoints/cancelled/")), "{kept}");

    server.rebuild(env);
    server.api.token.clone_from(&token);
    server.wait_for_more();
    assert_eq!(confirmed(server), before);
    let states = rows(server.api.get("/v1/jobs").as_array().unwrap().clone(), &["name", "state"]);
    assert_eq!(states, ["failed failed", "finished finished", "job running", "stopped stopped"]);
    server.api.post("swap", json!({ "back": true })).is(200);
    let records = server.output();
    assert_exact(&records);
    assert_eq!(succession(&records, SPLITS, "mapped"), [1, 2, 1]);

    let written = server.folder.records("files/stopped").count();
    server.api.send("POST", "/v1/jobs/stopped/start", "").is(200);
    server.wait_for("stopped", "records", |job| job["records"] != 0);
    server.api.send("POST", "/v1/jobs/stopped/stop", "").is(200);
    assert!(by_split(&Vec::from_iter(server.folder.records("files/stopped")), 1)[0].len() > written);
    let again =
        "{ name: again, steps: [source: { type: sequence, rate: 500 }, sink: { type: file, path: cancelled }] }";
    server.api.submit(&json!({ "job": again, "from_savepoint": kept["path"] }).to_string()).is(201);
    server.api.send("DELETE", "/v1/jobs/again", "").is(204);
    server.api.send("DELETE", &format!("/v1/jobs/cancelled/savepoints/{}", kept["id"].as_str().unwrap()), "").is(204);
    server.api.send("GET", "/v1/jobs/cancelled/savepoints", "").is(404);
    cluster
}

/// Asserts that what was deleted has left the storage, and that the token never came there.
fn assert_tidy(storage: &Path, token: &str) {
    assert_nowhere(storage, token);
    assert_eq!(files_under(&storage.join("modules")).len(), 2);
    assert!(!storage.join("savepoints/cancelled").exists());
    let left = files_under(&storage.join("jobs/cancelled"));
    assert_eq!(left.iter().filter(|file| file.is_file()).count(), 2, "more than its last manifest: {left:?}");
}

#[test]
fn all_that_was_confirmed_survives_the_loss_of_the_disk() {
    let Cluster { server, .. } = everything_survives("storage", &[]);
    assert_tidy(&server.folder.path("storage"), &server.api.token);
}

#[test]
fn it_does_so_on_s3_too_where_an_outage_holds_up_only_changes() {
    let bucket = Minio::alone().bucket();
    let env = bucket.server.env();
    let env = Vec::from_iter(env.iter().map(|(name, value)| (*name, value.as_str())));
    let cluster = everything_survives(&bucket.url("weir"), &env);
    let api = &cluster.server.api;
    assert_tidy(&bucket.fetch("weir/").path("weir"), &api.token);

    bucket.server.kill();
    std::thread::scope(|scope| {
        let cancelling = scope.spawn(|| api.send("DELETE", "/v1/jobs/failed", ""));
        api.send("GET", "/v1/jobs/job/savepoints", "").refuses(503, &["the storage has not listed"]);
        for route in ["/v1/jobs", "/v1/jobs/failed", "/v1/jobs/job/logs", "/v1/modules", "/v1/workers", "/metrics"] {
            api.get(route);
        }
        assert!(!cancelling.is_finished(), "it was confirmed before the storage had it");
        bucket.server.start();
        cancelling.join().unwrap().is(204);
    });
}

#[test]
fn a_swap_in_doubt_is_settled_by_the_checkpoints_wherever_they_are() {
    let mut server = Server::new(&["--storage=storage"]);
    (1..=2).for_each(|version| server.install("m", &edition(version)));
    server.run(&totals::paced("").replace("200ms", "1h, url: state"));
    server.rebuild(&[("WEIR_FAIL_POINT", "swap-tried")]);
    for (next_point, version, event) in [("swap-held", "m@1", "rolled_back"), ("", "m@2", "swapped")] {
        server.wait_for_more();
        assert!(server.api.try_send("POST", "/v1/jobs/job/swap", br#"{ "modules": { "m": "m@2" } }"#).is_none());
        server.rebuild(&[("WEIR_FAIL_POINT", next_point)]);
        assert_eq!(server.api.job()["modules"]["m"], version);
        assert_eq!(server.api.history().last().unwrap(), event);
    }
    let records = server.output();
    assert_exact(&records);
    assert_eq!(succession(&records, SPLITS, "mapped"), [1, 2]);
}

#[test]
fn a_job_with_variables_waits_for_the_same_values_which_the_storage_never_has() {
    const SECRET: &str = "correct-horse-battery";
    let mut server = Server::new(&["--storage=storage"]);
    server.install("m", &edition(1));
    let steps = totals::job(", rate: 4000", "keys: '${KEYS:-7}', greeting: '${WORD}'", "");
    let job = format!("name: job\nmodules: {{ m: m }}\n{steps}");
    server.folder.write("job.yaml", &job);
    server.api.submit(&json!({ "job": job, "vars": { "KEYS": 100, "WORD": SECRET } }).to_string()).is(201);
    server.wait_for_checkpoint();
    server.rebuild(&[]);

    let (job, command) = (server.api.job(), "weir job start job --var KEYS=VALUE --var WORD=VALUE");
    assert_eq!((&job["state"], &job["lost_variables"]), (&json!("stopped"), &json!(["KEYS", "WORD"])));
    assert!(job["error"].as_str().unwrap().contains(command), "{job:#}");
    // A default is no substitute for a value that was given.
    server.command("job start job").var("WORD", SECRET).run().exits(1, &[command]);
    server.command("job rescale job 1").run().exits(1, &[command]);
    let start = |keys: u32| server.command("job start job").env("WORD", SECRET).var("KEYS", keys);
    start(10).run().exits(1, &["variable `KEYS` has changed", "weir job update"]);
    start(100).var("OTHER", 1).run().exits(1, &["lacks no variable `OTHER`"]);
    start(100).run().succeeds();
    server.restart(Some(Signal::KILL), &[]);
    server.wait_for_more();

    server.rebuild(&[]);
    server.command("job update job.yaml --var KEYS=100").env("WORD", SECRET).run().succeeds();
    let records = server.output();
    assert_exact(&records);
    assert!(records.iter().all(|record| record["key"] == totals::number(record, "value") % 100));
    assert_nowhere(&server.folder.path("storage"), SECRET);
}

#[test]
fn a_server_that_was_replaced_ends_and_stays_off_whether_it_ran_or_was_frozen() {
    let mut first = Server::new(&["--storage=storage"]);
    let [storage, files] = ["storage", "files"].map(|name| first.folder.path(name).display().to_string());
    let job = |name: &str| {
        let steps = format!("[source: {{ type: sequence, rate: 2000 }}, sink: {{ type: file, path: {files}/{name} }}]");
        format!("{{ name: {name}, checkpoint: {{ interval: 20ms }}, steps: {steps} }}")
    };
    let serve = |server: &Server, data: &str, more: &[&str]| {
        let call = ["serve", "--listen=127.0.0.1:0", "--data-dir", data, "--storage", &storage];
        weir(&server.folder, call.iter().chain(more).copied()).run()
    };
    let (successor, ended) = (["--storage", &storage, "--allow-path", &files, "--rebuild"], "another server has taken");
    let assert_ends = |server: &mut Server| {
        let status = server.running.wait_for("its end", |running| running.child.try_wait().unwrap());
        let stderr = server.running.stderr();
        assert!(status.code() == Some(1) && stderr.contains(&format!("error: {ended}")), "{stderr}");
    };
    first.api.submit(&job("job")).is(201);
    first.wait_for_checkpoint();
    serve(&first, "by-mistake", &[]).exits(2, &["is another server's", "add `--rebuild`"]);
    first.wait_for_checkpoint();

    // With no slots it cannot start the job, and the first must add no checkpoint all the same.
    let mut second = Server::new(&[&successor[..], &["--slots=0"]].concat());
    let newest = || {
        let number = |file: PathBuf| file.file_name()?.to_str()?.strip_prefix("checkpoint-")?.parse::<u64>().ok();
        files_under(storage.as_ref()).into_iter().filter_map(number).max().unwrap()
    };
    let claimed = newest();
    assert_ends(&mut first);
    assert_eq!(newest(), claimed);
    second.options.pop();
    second.restart(Some(Signal::TERM), &[]);
    second.wait_for_checkpoint();
    second.running.signal(Signal::STOP);
    let mut third = Server::new(&successor);
    third.wait_for_checkpoint();
    let api = second.api.clone();
    let cancelling = std::thread::spawn(move || api.try_send("DELETE", "/v1/jobs/job", b""));
    second.running.signal(Signal::CONT);
    assert!(cancelling.join().unwrap().is_none_or(|answer| answer.status == 503 && answer.text.contains(ended)));
    assert_ends(&mut second);
    serve(&first, "data", &[]).exits(1, &[ended]);
    serve(&second, "data", &["--rebuild"]).exits(1, &[ended]);

    third.wait_for_checkpoint();
    third.restart(Some(Signal::KILL), &[]);
    third.wait_for_checkpoint();
    third.api.post("stop", json!({})).is(200);
    assert_eq!(third.api.history(), ["submitted", "stopped"]);
    by_split(&Vec::from_iter(first.folder.records("files/job")), 1);
}
