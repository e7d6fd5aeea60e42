//! Sources, sinks and checkpoints on a real HDFS, with Hadoop's own shell as the other client.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::lives::{ENDLESS, counted, counting, number_lines};
use crate::real_data::data;
use crate::server::harness::Server;
use crate::support::{Folder, Running, listen, repo};

pub struct Hdfs {
    pub url: String,
    process: Child,
    answers: Lines<BufReader<ChildStdout>>,
    folder: Folder,
}

impl Hdfs {
    pub fn new() -> Self {
        let (folder, jars) = (Folder::new(), data("hadoop-3.5.0/pom.xml").with_file_name("lib/*"));
        let mut java = Command::new("java");
        java.args(["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]);
        java.args(["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp"])
            .arg(jars)
            .arg(repo("tests/services/hdfs/Hdfs.java"));
        java.current_dir(folder.path("")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = java.stderr(File::create(folder.path("log")).unwrap()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut hdfs = Self { url: String::new(), process, answers, folder };
        hdfs.url = hdfs.up_to("hdfs://").pop().unwrap();
        hdfs
    }

    /// What it prints, up to a line that starts so.
    fn up_to(&mut self, last: &str) -> Vec<String> {
        let mut lines = Vec::<String>::new();
        while lines.last().is_none_or(|line| !line.starts_with(last)) {
            let log = || std::fs::read_to_string(self.folder.path("log")).unwrap();
            lines.push(self.answers.next().unwrap_or_else(|| panic!("HDFS has ended:\n{}", log())).unwrap());
        }
        lines
    }

    #[track_caller]
    pub fn run(&mut self, request: &str) -> String {
        writeln!(self.process.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut lines = self.up_to("status ");
        assert_eq!(lines.pop().unwrap(), "status 0", "{request}");
        lines.join("\n")
    }

    fn put(&mut self, path: &str, contents: &str) {
        self.folder.write("upload", contents);
        self.run(&format!("-mkdir -p {}/", path.rsplit_once('/').unwrap().0));
        self.run(&format!("-put upload {path}"));
    }

    /// Asserts that a sink of [`counting`] is exact and has left nothing hidden, and gives its length.
    #[track_caller]
    fn exact(&mut self, sink: &str) -> i64 {
        let copy = Folder::new();
        self.run(&format!("-get {sink} {}", copy.path("out").display()));
        assert!(!self.run(&format!("-ls -R {sink}")).contains("/."));
        counted(copy.records("out"))
    }

    fn wait_for_parts(&mut self, running: &mut Running, sink: &str, more: usize) {
        self.run(&format!("-mkdir -p {sink}"));
        let mut parts = || self.run(&format!("-ls {sink}")).matches("/part-").count();
        let wanted = parts() + more;
        running.wait_for("more parts", |_| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            (parts() >= wanted).then_some(())
        });
    }

    /// [`counting`], with its checkpoints and its output under `/NAME`.
    fn job(&self, name: &str, interval: &str, source: &str) -> Folder {
        let folder =
            counting(&format!("checkpoint: {{ interval: {interval}, url: '{}/{name}/state' }}", self.url), source);
        folder.edit("path: out", &format!("path: '{}/{name}/out'", self.url));
        folder
    }
}

impl Drop for Hdfs {
    fn drop(&mut self) {
        self.process.kill().and(self.process.wait()).unwrap();
    }
}

/// One test, since a cluster takes long to start.
#[test]
fn jobs_read_write_and_keep_their_state_there() {
    let mut hdfs = Hdfs::new();
    output_is_exact_after_deaths_at_every_step_and_at_random(&mut hdfs);

    files_of_several_blocks_are_written_and_read(&mut hdfs);

    the_manual_s_job_runs(&mut hdfs);

    mistakes_are_named(&mut hdfs);

    a_server_keeps_its_jobs_there(&mut hdfs);

    a_job_rides_out_a_freeze_and_a_restart_and_a_replaced_process_adds_nothing(&mut hdfs);
}

fn output_is_exact_after_deaths_at_every_step_and_at_random(hdfs: &mut Hdfs) {
    hdfs.put("/deaths/in/1.jsonl", &number_lines(1..=1_000_000));
    hdfs.put("/deaths/in/2.jsonl._COPYING_", "{");
    let source = format!("{{ type: file, path: '{}/deaths/in' }} }}\n- {{ filter: m.amble", hdfs.url);
    let (folder, mut random) = (hdfs.job("deaths", "50ms", &source), fastrand::Rng::with_seed(1));
    let steps = [
        "data-written",
        "part-staged",
        "barrier-passed",
        "manifest-written",
        "part-published",
        "published",
        "manifest-deleted",
    ];
    for point in steps {
        folder.life().parallelism(random.usize(1..=3)).dies_at(point, 2);
        std::fs::remove_dir_all(folder.path(".weir")).unwrap();
        let mut running = folder.life().parallelism(random.usize(1..=3)).spawn();
        hdfs.wait_for_parts(&mut running, "/deaths/out", 1);
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..50)));
        running.signal(Signal::KILL);
        running.finish();
    }
    let savepoint = format!("{}/deaths/saved", hdfs.url);
    folder.life().stop_after(100).arg("--savepoint").arg(&savepoint).run().succeeds();
    let before = hdfs.exact("/deaths/out");
    let state = hdfs.run("-ls -R /deaths/state");
    assert!(
        before > 100 && state.lines().all(|line| !line.contains("checkpoint-") || line.starts_with("-rw-------")),
        "{state}"
    );

    hdfs.run("-rm -r /deaths/state");
    folder.edit("/deaths/out'", "/deaths/out', mode: append");
    folder.life().stop_after(500).arg("--from-savepoint").arg(&savepoint).run().succeeds();
    assert_eq!(hdfs.exact("/deaths/out"), before + 500);
}

fn files_of_several_blocks_are_written_and_read(hdfs: &mut Hdfs) {
    let (folder, url) = (Folder::new(), hdfs.url.clone());
    let run = |source: &str, rest: &str| {
        folder.write("job.yaml", format!("parallelism: 1\nsteps: [source: {{ {source} }}, {rest}]"));
        folder.life().run().succeeds()
    };
    run("type: sequence, from: 1, to: 1500000", &format!("sink: {{ type: file, path: '{url}/large/json' }}"));
    hdfs.run("-getmerge /large/json merged");
    assert!(std::fs::read_to_string(hdfs.folder.path("merged")).unwrap() == number_lines(1..=1_500_000));
    run(
        &format!("type: file, path: '{url}/large/j*/*.jsonl'"),
        &format!("sink: {{ type: file, path: '{url}/large/out.parquet' }}"),
    );
    let total = "{ id: all, window: { count: 1500000 }, sum: value }, select: [value], sink: { type: print }";
    assert_eq!(
        run(&format!("type: file, path: '{url}/large/out.parquet'"), total).records(),
        [json!({ "value": 1_125_000_750_000_i64 })]
    );

    let partitioned = format!("sink: {{ type: file, path: '{url}/large/by', partition_by: value, mode: overwrite }}");
    ["from: 1, to: 2", "from: 2, to: 3"]
        .iter()
        .for_each(|range| drop(run(&format!("type: sequence, {range}"), &partitioned)));
    assert_eq!(hdfs.run("-cat /large/by/value=*/*"), number_lines(2..=3).trim_end());
}

fn the_manual_s_job_runs(hdfs: &mut Hdfs) {
    hdfs.put("/shop/orders/01.csv", "user,amount\nann,12\nann,3\n");
    let page = std::fs::read_to_string(repo("docs/hdfs.md")).unwrap();
    let job = crate::docs::fences(&page)[0].1.replace("hdfs://namenode:8020", &hdfs.url);
    Folder::new().with("job.yaml", job).life().run().succeeds();
    assert!(hdfs.run("-cat /shop/totals/*").ends_with(r#"{"user":"ann","spent":15}"#));
}

fn mistakes_are_named(hdfs: &mut Hdfs) {
    hdfs.put("/private/a.jsonl", "{\"value\":1}\n");
    hdfs.run("-chmod 700 /private");
    let (closed, url) = (listen().1, &hdfs.url);
    for (path, user, text) in [
        (format!("{url}/missing"), "ann", "there is no file at"),
        (format!("{url}/private"), "", "`HADOOP_USER_NAME` is empty"),
        (format!("{url}/private"), "stranger", "HDFS refuses: Permission denied: user=stranger"),
        (format!("hdfs://{closed}/private"), "ann", "HDFS does not answer"),
        ("hdfs://no-such-service/private".into(), "ann", "give the NameNode's port"),
    ] {
        let folder = Folder::new()
            .with("job.yaml", format!("steps: [source: {{ type: file, path: '{path}' }}, sink: {{ type: print }}]"));
        let refusal = folder.life().env("HADOOP_USER_NAME", user).run().exits(2, &[text, "help: "]);
        assert!(!refusal.stderr.contains("at org.apache"), "{}", refusal.stderr);
    }
}

fn a_server_keeps_its_jobs_there(hdfs: &mut Hdfs) {
    let [storage, allowed] = ["storage", "files"].map(|name| format!("{}/server/{name}", hdfs.url));
    hdfs.run("-mkdir /server");
    hdfs.run("-chown weir /server");
    let user = [("HADOOP_USER_NAME", "weir")];
    let mut server = Server::with_env(&["--storage", &storage, "--allow-path", &allowed], &user);
    let job = |path: &str| format!("name: job\nsteps: [source: {ENDLESS}, sink: {{ type: file, path: '{path}' }}]");
    server.api.submit(&job(&format!("{}/private", hdfs.url))).refuses(400, &["outside the folders"]);
    server.api.submit(&job(&format!("{allowed}/out"))).is(201);
    server.wait_for_more();
    let saved = server.api.post("savepoints", json!({})).is(201);
    server.restart(Some(Signal::KILL), &user);
    server.wait_for_more();
    let records = server.api.post("stop", json!({})).is(200);
    assert!(records["error"].is_null() && server.api.get("/v1/jobs/job/savepoints")[0]["id"] == saved["id"]);
    hdfs.run("-getmerge /server/files/out served");
    let output = std::fs::read_to_string(hdfs.folder.path("served")).unwrap();
    assert!(!output.is_empty() && output == number_lines(1..=output.lines().count() as i64));
    assert_eq!(hdfs.run("-stat %u /server/files/out"), "weir");
}

fn a_job_rides_out_a_freeze_and_a_restart_and_a_replaced_process_adds_nothing(hdfs: &mut Hdfs) {
    let [first, second] = [(); 2].map(|()| hdfs.job("outage", "100ms", ENDLESS));
    let mut old = first.life().spawn();
    hdfs.wait_for_parts(&mut old, "/outage/out", 2);
    kill_process(Pid::from_child(&hdfs.process), Signal::STOP).unwrap();
    old.wait_for("a note", |old| old.stderr().contains("is awaited: HDFS does not answer").then_some(()));
    kill_process(Pid::from_child(&hdfs.process), Signal::CONT).unwrap();
    hdfs.wait_for_parts(&mut old, "/outage/out", 2);
    hdfs.run("restart");
    hdfs.wait_for_parts(&mut old, "/outage/out", 4);
    old.signal(Signal::STOP);
    let mut new = second.life().spawn();
    hdfs.wait_for_parts(&mut new, "/outage/out", 4);
    old.signal(Signal::CONT);
    old.finish().exits(1, &["another"]);
    new.interrupt();
    second.life().stop_after(10).run().succeeds();
    assert!(hdfs.exact("/outage/out") > 10);
}
