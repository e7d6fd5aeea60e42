//! A server that only coordinates, and workers on loopback that share its `files`.

use serde_json::Value;

use crate::server::harness::{Server, edition, weir};
use crate::server::totals;
use crate::support::{Running, Weir};

pub struct Cluster {
    pub server: Server,
    /// Each with its name.
    pub workers: Vec<(String, Running)>,
    started: usize,
}

/// [`totals::paced`], with its checkpoints where workers can reach them.
pub fn totals_job() -> String {
    totals::paced("").replace("interval: 200ms", "interval: 200ms, url: state")
}

/// The call that would start a worker with this data folder. It shares the server's compiled code, which saves each a
/// compilation.
pub fn worker_of(server: &Server, own: &str, slots: usize) -> Weir {
    let folder = &server.folder;
    if std::fs::create_dir(folder.path(own)).is_ok() {
        std::os::unix::fs::symlink(folder.path("data/cache"), folder.path(own).join("cache")).unwrap();
    }
    weir(folder, ["worker", "--join", &server.api.url, "--data-dir", own, "--slots", &slots.to_string()])
}

/// Starts a worker, and gives it with its name.
pub fn joined(worker: Weir) -> (String, Running) {
    let mut running = worker.compiling().spawn();
    let name = |it: &mut Running| Some(it.stderr().split_once("joined as ")?.1.split_once(',')?.0.into());
    (running.wait_for("it to join", name), running)
}

impl Cluster {
    /// The server has `own` slots. Its port stays the same when it is restarted.
    pub fn new(own: usize, workers: &[usize]) -> Self {
        // On a loopback address of its own, no other test can take the port meanwhile.
        let address = format!("127.{}.{}.{}:7171", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
        let server = Server::new(&["--slots", &own.to_string(), "--listen", &address]);
        let mut cluster = Self { server, workers: Vec::new(), started: 0 };
        workers.iter().for_each(|&slots| cluster.add_worker(slots));
        cluster
    }

    /// With two editions as the versions of `m`.
    pub fn with_editions(own: usize, workers: &[usize]) -> Self {
        let cluster = Self::new(own, workers);
        (1..=2).for_each(|version| cluster.server.install("m", &edition(version)));
        cluster
    }

    /// The call that would start another worker.
    pub fn worker(&mut self, slots: usize) -> Weir {
        self.started += 1;
        worker_of(&self.server, &format!("worker-{}", self.started), slots)
    }

    pub fn add_worker(&mut self, slots: usize) {
        let call = self.worker(slots);
        self.join(call);
    }

    pub fn join(&mut self, worker: Weir) {
        self.workers.push(joined(worker));
    }

    /// The workers as the server lists them.
    pub fn listed(&self) -> Vec<Value> {
        self.server.api.get("/v1/workers").as_array().unwrap().clone()
    }

    /// Takes a worker that runs part of `job` out of the list.
    pub fn take_busy(&mut self) -> (String, Running) {
        let listed = self.listed();
        let is_busy = |name: &String| listed.iter().any(|it| it["name"] == *name && it["jobs"]["job"].is_u64());
        self.workers.remove(self.workers.iter().position(|(name, _)| is_busy(name)).unwrap())
    }

    /// Waits until `job` has taken two more checkpoints, of which the second holds only what came after now.
    #[track_caller]
    pub fn wait_for_checkpoints(&mut self) {
        let number = |job: &Value| job["checkpoints"]["last"]["number"].as_u64();
        let before = number(&self.server.wait_for("job", "a checkpoint", |job| number(job).is_some()));
        self.server
            .wait_for("job", "checkpoints", |job| job["state"] == "running" && number(job) > before.map(|it| it + 1));
    }
}
