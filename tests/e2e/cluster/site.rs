//! A coordinator on HTTPS, three workers of one slot and an S3 server, each on a machine of its own, and a job of two
//! subtasks whose checkpoints and output are in the bucket.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::harness::{joined, worker_of};
use super::network::{Host, OBSERVER, with_hosts};
use crate::s3::harness::{Bucket, Minio};
use crate::server::harness::{Server, edition};
use crate::server::totals;
use crate::support::{Running, module};

pub const COORDINATOR: Host = Host(1);
pub const STORAGE: Host = Host(2);
pub const WORKERS: [Host; 3] = [Host(11), Host(12), Host(13)];
pub const HOSTS: [Host; 5] = [COORDINATOR, STORAGE, WORKERS[0], WORKERS[1], WORKERS[2]];

/// An odd number, so that each key gets records of both splits.
pub const KEYS: i64 = 7;

/// This only turns a hang into a failure.
const LIMIT: Duration = Duration::from_secs(90);

pub struct Site {
    pub server: Server,
    pub bucket: Bucket,
    /// In the order of [`WORKERS`], each with its name.
    pub workers: Vec<(String, Running)>,
}

/// Where the job's step `gate` asks for leave to open.
pub fn gate_address() -> String {
    format!("{OBSERVER}:7000")
}

/// Runs the calling test again on a network of [`HOSTS`], and there `test`.
pub fn with_site(test: impl FnOnce(Site)) {
    // Building may need the real network.
    let (editions, probes) = ([1, 2].map(edition), module("tests/guests/probes"));
    with_hosts(&HOSTS, || {
        let bucket = STORAGE.enter(|wrapper| Minio::at(&format!("{}:9000", STORAGE.address()), wrapper)).bucket();
        let (address, url, gate) = (format!("{}:7171", COORDINATOR.address()), bucket.url(""), gate_address());
        let options = ["--slots", "0", "--listen", &address, "--allow-path", &url, "--allow-net", &gate];
        let server = with_env(&bucket, "", |env| COORDINATOR.enter(|wrapper| Server::under(wrapper, &options, env)));
        assert!(server.api.url.starts_with("https://"));
        editions.iter().for_each(|edition| server.install("m", edition));
        server.install("probes", &probes);
        let mut site = Site { server, bucket, workers: Vec::new() };
        site.workers = (0..WORKERS.len()).map(|worker| site.new_worker(worker)).collect();
        test(site);
    });
}

fn with_env<T>(bucket: &Bucket, fail_point: &str, start: impl FnOnce(&[(&str, &str)]) -> T) -> T {
    let own = bucket.server.env();
    start(&Vec::from_iter(own.iter().map(|(name, value)| (*name, &value[..])).chain([("WEIR_FAIL_POINT", fail_point)])))
}

fn last_checkpoint(job: &Value) -> Option<u64> {
    job["checkpoints"]["last"]["number"].as_u64()
}

impl Site {
    fn new_worker(&self, worker: usize) -> (String, Running) {
        let (api, call) = (&self.server.api, worker_of(&self.server, &format!("worker-{worker}"), 1));
        let call = call.arg("--ca-cert").arg(&api.certificate).env("WEIR_TOKEN", &api.token).on(&self.bucket);
        joined(WORKERS[worker].enter(|wrapper| call.under(wrapper)))
    }

    /// Submits the running counts of [`totals`], at a pace that costs little.
    pub fn submit(&mut self) {
        let (gate, state, out) = (gate_address(), self.bucket.url("state"), self.bucket.url("out"));
        let function = format!("function: probes.pass_gate, allow: {{ tcp: ['{gate}'] }}, limits: {{ time: 1m }}");
        let step =
            format!("  - {{ id: gate, filter: {{ {function}, config: {{ address: '{gate}', generation: 0 }} }} }}\n");
        let steps = totals::job(", rate: 150", &format!("keys: {KEYS}"), &step)
            .replace("interval: 200ms", &format!("interval: 400ms, url: '{state}'"))
            .replace("path: out", &format!("path: '{out}'"));
        self.server.api.submit(&format!("name: job\nmodules: {{ m: m@1, probes: probes }}\n{steps}")).is(201);
    }

    /// Starts a worker that has been killed, with the data folder that it had.
    pub fn restart_worker(&mut self, worker: usize) {
        self.workers[worker] = self.new_worker(worker);
    }

    /// Starts the coordinator once it has ended, to die at a fail point unless that is empty.
    pub fn restart_coordinator(&mut self, fail_point: &str) {
        with_env(&self.bucket, fail_point, |env| self.server.restart(None, env));
    }

    /// A worker's own process, and then those of its jobs.
    pub fn processes(&self, worker: usize) -> Vec<Pid> {
        let running = &self.workers[worker].1;
        [vec![Pid::from_child(&running.child)], running.children()].concat()
    }

    pub fn signal(&self, worker: usize, signal: Signal) {
        // A job's process may have followed its worker already.
        self.processes(worker).into_iter().for_each(|process| _ = kill_process(process, signal));
    }

    pub fn listed(&self) -> Vec<Value> {
        self.server.api.get("/v1/workers").as_array().unwrap().clone()
    }

    /// The workers that run the job.
    pub fn busy(&self) -> Vec<usize> {
        let listed = self.listed();
        let is_busy = |name: &String| listed.iter().any(|it| it["name"] == *name && it["jobs"]["job"].is_u64());
        (0..WORKERS.len()).filter(|&worker| is_busy(&self.workers[worker].0)).collect()
    }

    /// Waits until the job, which must not fail, or anything else is as wanted.
    #[track_caller]
    pub fn wait_for(&mut self, what: &str, mut is_wanted: impl FnMut(&mut Self, &Value) -> bool) {
        let deadline = Instant::now() + LIMIT;
        loop {
            let job = self.server.api.job();
            assert!(job["state"] != "failed" && Instant::now() < deadline, "waited in vain for {what}: {job:#}");
            if is_wanted(self, &job) {
                return;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Waits until the job has taken a checkpoint that holds only what came after now.
    #[track_caller]
    pub fn wait_for_checkpoints(&mut self) {
        let mut seen = Vec::new();
        self.wait_for("checkpoints", |_, job| {
            seen.extend(last_checkpoint(job).filter(|_| job["state"] == "running"));
            seen.last() > seen.first().map(|first| first + 1).as_ref() && !seen.is_empty()
        });
    }

    /// Waits until the job has taken no checkpoint for so long.
    #[track_caller]
    pub fn wait_for_stall(&mut self, length: Duration) {
        let mut last = (None, Instant::now());
        self.wait_for("its checkpoints to stall", |_, job| {
            if last_checkpoint(job) != last.0 {
                last = (last_checkpoint(job), Instant::now());
            }
            last.1.elapsed() >= length
        });
    }

    /// Waits until the job gets on, every worker has joined, and no process of an earlier attempt is left.
    #[track_caller]
    pub fn wait_until_whole(&mut self) {
        self.wait_for_checkpoints();
        self.wait_for("all workers, with two processes between them", |site, job| {
            let (listed, busy) = (site.listed(), site.busy());
            let is_there = |(worker, (name, running)): (usize, &(String, Running))| {
                listed.iter().any(|it| it["name"] == *name)
                    && running.children().len() == usize::from(busy.contains(&worker))
            };
            job["state"] == "running" && busy.len() == 2 && site.workers.iter().enumerate().all(is_there)
        });
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("the coordinator:\n{}", self.server.running.stderr());
            self.workers.iter_mut().for_each(|(name, running)| println!("worker {name}:\n{}", running.stderr()));
            let log = self.server.api.try_send("GET", "/v1/jobs/job/logs", &[]);
            println!("the job:\n{}", log.map(|log| log.text.replace("},", "},\n")).unwrap_or_default());
        }
    }
}
