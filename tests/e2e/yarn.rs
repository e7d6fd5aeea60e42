//! `deploy/yarn` on Hadoop's mini YARN cluster, whose own application master for services starts every container.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::hdfs::Hdfs;
use crate::real_data::data;
use crate::server::harness::{Api, edition, files_under, lend_compiled};
use crate::server::totals;
use crate::support::{Finished, Folder, repo};

const TOKEN: &str = "a-token-that-no-log-may-show";

/// This only turns a hang into a failure.
const LIMIT: Duration = Duration::from_secs(300);

const JAVA: &str = "-Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
                    --add-opens=java.base/java.lang=ALL-UNNAMED";

struct Yarn {
    java: Child,
    /// The ResourceManager's web server.
    web: Api,
    /// Weir's folder in HDFS.
    home: String,
    folder: Folder,
}

/// A process in one of the cluster's containers.
struct Process {
    id: Pid,
    /// The container's, which is named for it.
    folder: PathBuf,
    command: String,
}

/// A program with what a user of that cluster has in their environment.
fn command(folder: &Folder, program: &Path) -> Command {
    let (own, jars) = (repo("tests/services/yarn"), data("yarn-3.4.2/pom.xml").with_file_name("lib/*"));
    let path = [own.clone(), Path::new(env!("CARGO_BIN_EXE_weir")).with_file_name("")];
    let path = path.into_iter().chain(Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap())));
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::join_paths(path).unwrap()).current_dir(folder.path(""));
    command.env("CLASSPATH", std::env::join_paths([folder.path("conf"), own, jars]).unwrap());
    command.env("HADOOP_CONF_DIR", folder.path("conf")).env("JDK_JAVA_OPTIONS", JAVA).env("HOME", folder.path("home"));
    command
}

impl Yarn {
    /// Its user is no superuser, and has a home folder whose ACL opens new files to all.
    fn new(hdfs: &mut Hdfs) -> Self {
        hdfs.run("-mkdir -p /user/ann /tmp");
        hdfs.run("-chown ann /user/ann /tmp");
        hdfs.run("-setfacl -m default:other::r-x /user/ann");
        let folder = Folder::new().with("conf/.keep", "");
        let mut java = command(&folder, Path::new("java"));
        java.arg(repo("tests/services/yarn/Yarn.java")).arg(&hdfs.url).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut java = java.stderr(File::create(folder.path("cluster.txt")).unwrap()).spawn().unwrap();
        let url = BufReader::new(java.stdout.take().unwrap()).lines().next().map(Result::unwrap).unwrap_or_default();
        let web = Api { url, token: String::new(), certificate: PathBuf::new() };
        let yarn = Self { java, web, home: format!("{}/user/ann/weir", hdfs.url), folder };
        assert!(yarn.web.url.starts_with("http://"), "YARN did not start");
        yarn
    }

    fn weir_yarn(&self, verb: &str, options: &[&str]) -> Finished {
        let mut call = command(&self.folder, &repo("deploy/yarn/weir-yarn"));
        call.env("HADOOP_USER_NAME", "ann").env("WEIR_TOKEN", TOKEN);
        let output = call.args([verb, &self.home]).args(options).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stdout.contains(TOKEN) && !stderr.contains(TOKEN));
        Finished { status: output.status.code(), stdout, stderr }
    }

    /// Those that work in a folder under the cluster's own.
    fn processes(&self) -> Vec<Process> {
        let own = self.folder.path("").canonicalize().unwrap().join("target");
        let process = |entry: fs::DirEntry| {
            let folder = fs::read_link(entry.path().join("cwd")).ok().filter(|it| it.starts_with(&own))?;
            let command = fs::read_to_string(entry.path().join("cmdline")).ok()?.replace('\0', " ");
            Some(Process { id: Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?, folder, command })
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
    }

    /// What `yarn app -status` prints.
    fn status(&self, service: &str) -> Value {
        self.web.get(&format!("/app/v1/services/{service}?user.name=ann"))
    }

    /// Each `weir VERB` in a container that YARN lists for this component of the service.
    fn running(&self, service: &str, component: &str, verb: &str) -> Vec<Process> {
        let status = self.status(service);
        let component = status["components"].as_array().unwrap().iter().find(|it| it["name"] == component).unwrap();
        let containers = component["containers"].as_array().unwrap();
        let is_listed = |it: &Process| containers.iter().any(|own| it.folder.ends_with(own["id"].as_str().unwrap()));
        let start = format!("./weir {verb} ");
        self.processes().into_iter().filter(|it| it.command.starts_with(&start) && is_listed(it)).collect()
    }

    /// The cluster's log and its containers', which hold their launch scripts too.
    fn logs(&self) -> Vec<(PathBuf, String)> {
        let files = files_under(&self.folder.path("target")).into_iter();
        let files = files.filter(|file| file.to_string_lossy().contains("-logDir-"));
        let read = |file: PathBuf| fs::read_to_string(&file).ok().map(|text| (file, text));
        files.chain([self.folder.path("cluster.txt")]).filter_map(read).collect()
    }

    fn log_of(&self, process: &Process) -> String {
        let own = Path::new(process.folder.file_name().unwrap()).join("stderr.txt");
        self.logs().into_iter().find(|(file, _)| file.ends_with(&own)).unwrap().1
    }
}

impl Drop for Yarn {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = self.logs().into_iter().filter(|(file, _)| file.extension().is_some_and(|it| it == "txt"));
            logs.for_each(|(file, text)| eprintln!("== {}\n{text}", file.display()));
        }
        let _ = self.java.kill().and(self.java.wait());
        // A container has a session of its own, and outlives the NodeManager.
        while let left @ [_, ..] = &self.processes()[..] {
            left.iter().for_each(|process| _ = kill_process(process.id, Signal::KILL));
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

#[track_caller]
fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + LIMIT;
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// A client with the settings that `weir-yarn` has printed.
fn client(printed: &str) -> Api {
    let value = |name: &str| printed.split_whitespace().find_map(|word| word.strip_prefix(name)).unwrap();
    Api { url: value("WEIR_SERVER=").into(), token: TOKEN.into(), certificate: value("WEIR_CA_CERT=").into() }
}

/// Waits for so many workers, and gives them.
fn workers(api: &Api, count: usize) -> Vec<Value> {
    let listed = || api.get("/v1/workers").as_array().unwrap().clone();
    wait_for("the workers", || Some(listed()).filter(|workers| workers.len() == count))
}

/// Waits until the job has taken two more checkpoints, of which the second holds only what came after now.
fn wait_for_checkpoints(api: &Api) {
    let number = || {
        let job = api.job();
        assert!(job["state"] != "failed", "{job:#}");
        job["checkpoints"]["last"]["number"].as_u64().filter(|_| job["state"] == "running")
    };
    let before = wait_for("a checkpoint", number);
    wait_for("checkpoints", || number().filter(|&it| it > before + 1));
}

/// Spares a container the compilation, as [`lend_compiled`] does a server.
fn lend(process: &Process) {
    let link = Folder::new();
    symlink(process.folder.join("data"), link.path("data")).unwrap();
    lend_compiled(&link, &edition(1));
}

/// One test, since a cluster takes long to start.
#[test]
fn a_job_on_yarn_s_containers_is_exact_after_the_loss_of_a_worker_and_of_the_coordinator() {
    let (module, mut hdfs) = (edition(1), Hdfs::new());
    let yarn = Yarn::new(&mut hdfs);
    let options = ["--workers", "2", "--vcores", "3", "--memory", "2048", "--", "--max-function-time", "7m"];
    let started = yarn.weir_yarn("start", &options).succeeds();
    let service = started.stderr.split_once("YARN's service is ").unwrap().1.split_once(';').unwrap().0;
    let (api, in_workers) = (client(&started.stdout), || yarn.running(service, "worker", "worker"));
    assert!(workers(&api, 2).iter().all(|worker| worker["slots"] == 3));
    let coordinator = yarn.running(service, "coordinator", "serve").pop().unwrap();
    assert!(coordinator.command.contains(" --max-job-memory 1024MiB ") && coordinator.command.ends_with("time 7m "));
    in_workers().iter().chain([&coordinator]).for_each(lend);

    api.upload("m", &module).is(201);
    let job = totals::paced("").replacen("parallelism: 2", "parallelism: 4", 1);
    let job = job.replace("path: out", &format!("path: '{}/files/out'", yarn.home));
    api.submit(&format!("name: job\nmodules: {{ m: m@1 }}\n{job}")).is(201);
    wait_for_checkpoints(&api);
    let first = in_workers();
    let is_busy = |worker: &Value| worker["jobs"]["job"].is_u64();
    for worker in wait_for("both to be busy", || Some(workers(&api, 2)).filter(|all| all.iter().all(is_busy))) {
        let joined = format!("joined as {},", worker["name"].as_str().unwrap());
        assert!(first.iter().any(|it| yarn.log_of(it).contains(&joined)), "{worker}");
    }

    // The job does not fit on the other alone.
    kill_process(first[0].id, Signal::KILL).unwrap();
    wait_for("a new container", || in_workers().into_iter().find(|it| first.iter().all(|old| old.folder != it.folder)));
    wait_for("a restart", || (api.job()["restarts"] != 0).then_some(()));
    wait_for_checkpoints(&api);

    kill_process(coordinator.id, Signal::KILL).unwrap();
    let moved = || Some(yarn.weir_yarn("address", &[])).filter(|it| it.status == Some(0));
    let old = fs::read(&api.certificate).unwrap();
    let api = wait_for("its address", || {
        moved().map(|it| client(&it.stdout)).filter(|new| fs::read(&new.certificate).unwrap() != old)
    });
    wait_for_checkpoints(&api);
    assert_ne!(yarn.running(service, "coordinator", "serve")[0].folder, coordinator.folder);
    assert_eq!(api.post("stop", json!({})).is(200)["error"], Value::Null);
    let copy = Folder::new();
    hdfs.run(&format!("-get /user/ann/weir/files/out {}", copy.path("out").display()));
    totals::assert_exact(&Vec::from_iter(copy.records("out")));

    assert_eq!(hdfs.run("-stat %a /user/ann/weir/yarn"), "700");
    for process in yarn.processes() {
        assert!(!process.command.contains(TOKEN));
        assert!(fs::metadata(process.folder.join("token")).map_or(0, |it| it.permissions().mode()) & 0o077 == 0);
    }
    assert!(!yarn.status(service).to_string().contains(TOKEN));

    yarn.weir_yarn("stop", &[]).succeeds();
    wait_for("the containers' end", || yarn.processes().is_empty().then_some(()));
    assert_eq!(hdfs.run("-ls -C /user/ann/weir"), "/user/ann/weir/files\n/user/ann/weir/storage");
    let logs = yarn.logs();
    assert!(logs.iter().any(|(_, text)| text.contains("listening on https://127.0.0.1:")));
    for (file, text) in logs {
        assert!(!text.contains(TOKEN) && !text.contains("#pass."), "{} has a secret", file.display());
    }
}
