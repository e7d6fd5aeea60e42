//! Running `weir` as a user would, and reading what it leaves behind.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

/// These only turn a hang into a failure, so they are far above what a busy machine needs.
const RUN_LIMIT: Duration = Duration::from_secs(120);
const BUILD_LIMIT: Duration = Duration::from_secs(900);

/// A path in the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// A path under cargo's target folder, for what is worth keeping between runs of the tests.
pub fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// The module of a guest project in the repository, such as `tests/guests`. The first call builds it, if anything
/// that goes into it has changed.
pub fn module(project: &str) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let build = || {
        let built = Folder::new().weir(["build"]).arg(repo(project)).compiling().run().succeeds();
        PathBuf::from(built.stdout.trim_end())
    };
    let built = BUILT.lock().unwrap_or_else(PoisonError::into_inner).entry(project.into()).or_default().clone();
    built.get_or_init(|| weir_toolchain::current_module(&repo(project)).unwrap_or_else(build)).clone()
}

/// A temporary folder, deleted when dropped.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("weir-test-").tempdir().unwrap())
    }

    /// Adds a file.
    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(name, contents);
        self
    }

    /// Writes a file, and any folders on the way to it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A call of `weir` with this as its working folder.
    pub fn weir<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Weir {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
        command.args(args).current_dir(self.0.path()).env("WEIR_CACHE_DIR", kept("modules")).stdin(Stdio::null());
        // No test may reach a real S3, or look for the machine's credentials. Weir refuses this endpoint.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AWS_")) {
            command.env(name, "");
        }
        command.env("AWS_ENDPOINT_URL", "none").env_remove("HADOOP_CONF_DIR").env_remove("HADOOP_HOME");
        command.env_remove("HADOOP_USER_NAME");
        Weir { command, limit: RUN_LIMIT }
    }

    /// `weir VERB` on a job under `guest-examples`, whose state and `out` folder are then here and not beside the job.
    pub fn example(&self, verb: &str, project: &str, job: &str) -> Weir {
        module(&format!("guest-examples/{project}"));
        let call = self.weir([verb]).arg(repo("guest-examples").join(job));
        call.arg("--state-dir").arg(self.path("state")).env("OUT", self.path("out"))
    }

    /// The committed files of a file sink, each with its subtask, in the order that each subtask wrote them.
    pub fn parts(&self, sink: &str) -> Vec<(usize, PathBuf)> {
        self.numbered_parts(sink).into_iter().map(|(subtask, _, path)| (subtask, path)).collect()
    }

    /// The same, with each file's sequence after its subtask.
    pub fn numbered_parts(&self, sink: &str) -> Vec<(usize, u64, PathBuf)> {
        let numbered = |path: PathBuf| {
            let (subtask, sequence) = path.file_prefix()?.to_str()?.strip_prefix("part-")?.split_once('-')?;
            Some((subtask.parse::<usize>().unwrap(), sequence.parse::<u64>().unwrap(), path.clone()))
        };
        let files = fs::read_dir(self.path(sink)).unwrap().map(|entry| entry.unwrap().path());
        let mut parts: Vec<_> = files.filter_map(numbered).collect();
        parts.sort();
        parts
    }

    /// The JSON records of a file sink, read as they are needed.
    pub fn records(&self, sink: &str) -> impl Iterator<Item = Value> + use<> {
        self.parts(sink).into_iter().flat_map(|(_, part)| records_in(&part))
    }

    /// The JSON records of a file sink, for each of its subtasks.
    pub fn records_by_subtask(&self, sink: &str, subtasks: usize) -> Vec<Vec<Value>> {
        let mut records = vec![Vec::new(); subtasks];
        for (subtask, part) in self.parts(sink) {
            records[subtask].extend(records_in(&part));
        }
        records
    }
}

/// The JSON records of one file.
pub fn records_in(file: &Path) -> impl Iterator<Item = Value> + use<> {
    BufReader::new(File::open(file).unwrap()).lines().map(|line| json(&line.unwrap()))
}

/// Parses a line that must be JSON.
#[track_caller]
pub fn json(line: &str) -> Value {
    serde_json::from_str(line).unwrap_or_else(|error| panic!("not JSON ({error}): {line}"))
}

/// A call of `weir` that has not started.
#[must_use]
pub struct Weir {
    command: Command,
    limit: Duration,
}

impl Weir {
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn var(self, name: &str, value: impl Display) -> Self {
        self.arg("--var").arg(format!("{name}={value}"))
    }

    pub fn parallelism(self, parallelism: usize) -> Self {
        self.arg("--parallelism").arg(parallelism.to_string())
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Gives it another working folder.
    pub fn within(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn stdin(mut self, input: impl Into<Stdio>) -> Self {
        self.command.stdin(input);
        self
    }

    /// Has another program start it. Its stdin is empty.
    pub fn under(self, program: &[&str]) -> Self {
        let (own, mut command) = (&self.command, Command::new(program[0]));
        command.args(&program[1..]).arg(own.get_program()).args(own.get_args()).stdin(Stdio::null());
        command.envs(own.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(own.get_current_dir().unwrap());
        Self { command, ..self }
    }

    /// Allows the time to compile a project.
    pub fn compiling(self) -> Self {
        Self { limit: BUILD_LIMIT, ..self }
    }

    #[track_caller]
    pub fn run(self) -> Finished {
        self.spawn().finish()
    }

    /// Starts a job that connects to the variable `ADDRESS`, and gives the other end of that socket.
    #[track_caller]
    pub fn connected(self) -> (Running, TcpStream) {
        let (listener, address) = listen();
        let mut running = self.var("ADDRESS", address).spawn();
        let peer = running.accept(&listener);
        (running, peer)
    }

    pub fn spawn(mut self) -> Running {
        let stderr = tempfile::NamedTempFile::new().unwrap();
        let mut child = self.command.stdout(Stdio::piped()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
        let (sender, stdout) = mpsc::sync_channel(64);
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        std::thread::spawn(move || lines.map(Result::unwrap).try_for_each(|line| sender.send(line)));
        Running { child, stdout, stderr: stderr.into_file(), deadline: Instant::now() + self.limit }
    }
}

/// A running `weir`, killed when dropped. Its stdout is read only on demand, so a test that does not read stalls it.
pub struct Running {
    pub child: Child,
    stdout: Receiver<String>,
    stderr: File,
    deadline: Instant,
}

impl Running {
    /// Waits for the next line on stdout, or for its end.
    #[track_caller]
    pub fn next_line(&mut self) -> Option<String> {
        match self.stdout.recv_timeout(self.deadline.saturating_duration_since(Instant::now())) {
            Ok(line) if Instant::now() < self.deadline => Some(line),
            Err(RecvTimeoutError::Disconnected) => None,
            _ => panic!("weir ran out of time:\n{}", self.stderr()),
        }
    }

    /// Waits for the next record on stdout.
    #[track_caller]
    pub fn next_record(&mut self) -> Value {
        json(&self.next_line().unwrap_or_else(|| panic!("weir printed no further record:\n{}", self.stderr())))
    }

    /// Waits until `poll` gives something, which must happen while `weir` runs.
    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, mut poll: impl FnMut(&mut Self) -> Option<T>) -> T {
        loop {
            let has_ended = self.child.try_wait().unwrap().is_some();
            if let Some(found) = poll(self) {
                return found;
            }
            assert!(!has_ended && Instant::now() < self.deadline, "waited in vain for {what}:\n{}", self.stderr());
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Waits for the job to connect.
    #[track_caller]
    pub fn accept(&mut self, listener: &TcpListener) -> TcpStream {
        listener.set_nonblocking(true).unwrap();
        let (stream, _) = self.wait_for("a connection", |_| listener.accept().ok());
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(RUN_LIMIT)).and(stream.set_write_timeout(Some(RUN_LIMIT))).unwrap();
        stream
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Its child processes.
    pub fn children(&self) -> Vec<Pid> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        let lists = Vec::from_iter(threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()));
        let ids = lists.iter().flat_map(|list| list.split_whitespace());
        ids.filter_map(|id| Pid::from_raw(id.parse().unwrap())).collect()
    }

    /// What it has written to stderr so far.
    pub fn stderr(&mut self) -> String {
        self.stderr.rewind().unwrap();
        std::io::read_to_string(&self.stderr).unwrap()
    }

    /// Waits for the end. The result's stdout leaves out the lines already taken.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let stdout = std::iter::from_fn(|| self.next_line()).map(|line| line + "\n").collect();
        let status = self.wait_for("the end", |running| running.child.try_wait().unwrap());
        Finished { status: status.code(), stdout, stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a call of `weir` came to.
pub struct Finished {
    /// Missing if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Asserts exit status 0.
    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0, &[])
    }

    /// Asserts the exit status, and that stderr holds each of these texts.
    #[track_caller]
    pub fn exits(self, status: i32, texts: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "stderr:\n{}", self.stderr);
        for text in texts {
            assert!(self.stderr.contains(text), "stderr lacks {text:?}:\n{}", self.stderr);
        }
        self
    }

    /// Stdout as a JSON record a line.
    pub fn records(&self) -> Vec<Value> {
        self.stdout.lines().map(json).collect()
    }

    /// The `value` of each record on stdout.
    pub fn values(&self) -> Vec<Value> {
        self.records().into_iter().map(|mut record| record["value"].take()).collect()
    }
}

/// Each record as the values of these fields with spaces between, sorted, since subtasks print in no fixed order.
pub fn rows(records: impl IntoIterator<Item = Value>, fields: &[&str]) -> Vec<String> {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let row = |record: Value| Vec::from_iter(fields.iter().map(|field| cell(&record[field]))).join(" ");
    let mut rows = Vec::from_iter(records.into_iter().map(row));
    rows.sort();
    rows
}

/// A listener on a free loopback port, and its address.
pub fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}
