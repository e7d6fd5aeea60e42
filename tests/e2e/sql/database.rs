//! A real PostgreSQL or MariaDB on loopback, read through its own client.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Folder, listen, repo};

/// Of the user `weir`, who has every right.
pub const PASSWORD: &str = "open-sesame";
/// This only turns a hang into a failure.
const LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Postgres,
    MariaDb,
}

impl Kind {
    pub const BOTH: [Self; 2] = [Self::Postgres, Self::MariaDb];

    /// Also the scheme of its URLs.
    pub fn name(self) -> &'static str {
        self.pick("postgres", "mariadb")
    }

    pub fn pick<T>(self, postgres: T, mariadb: T) -> T {
        if self == Self::Postgres { postgres } else { mariadb }
    }

    fn script(self, verb: &str) -> Command {
        let mut command = Command::new(repo("tests/services/database"));
        command.args([verb, self.name()]);
        command
    }
}

/// A database that no other test uses.
pub struct Database {
    pub kind: Kind,
    pub name: String,
    server: Arc<Server>,
}

impl Database {
    /// An empty one, on a server that the tests share.
    pub fn shared(kind: Kind) -> Self {
        static SERVERS: [OnceLock<Arc<Server>>; 2] = [OnceLock::new(), OnceLock::new()];
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let server = SERVERS[kind as usize].get_or_init(|| Self::alone(kind).server).clone();
        let name = format!("test{}", MADE.fetch_add(1, Ordering::Relaxed));
        server.ask("weir", &format!("CREATE DATABASE {name}")).unwrap();
        Self { kind, name, server }
    }

    /// An empty one on a server of its own, which the test may kill.
    pub fn alone(kind: Kind) -> Self {
        Self::alone_with(kind, &[])
    }

    /// The same, with options for the server.
    pub fn alone_with(kind: Kind, options: &[String]) -> Self {
        let port = listen().0.local_addr().unwrap().port();
        let server = Server { kind, port, options: options.into(), process: Mutex::new(None), folder: Folder::new() };
        server.start();
        Self { kind, name: "weir".into(), server: server.into() }
    }

    pub fn port(&self) -> u16 {
        self.server.port
    }

    /// For a sink's `url`.
    pub fn url(&self) -> String {
        format!("{}://weir:{PASSWORD}@127.0.0.1:{}/{}", self.kind.name(), self.port(), self.name)
    }

    /// Runs statements, and gives a line for each row, with tabs between its values and `NULL` for null.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<String> {
        match self.server.ask(&self.name, sql) {
            Ok(rows) => rows.lines().map(String::from).collect(),
            Err(error) => panic!("{:?} refuses {sql}\n{error}", self.kind),
        }
    }

    /// The one number that a query gives.
    #[track_caller]
    pub fn number(&self, sql: &str) -> i64 {
        self.query(sql).concat().parse().unwrap()
    }

    /// The client, to be given statements on its stdin.
    pub fn client(&self) -> Command {
        self.server.client(&self.name)
    }

    /// Sends SIGKILL to each process of a server that is the test's own.
    pub fn kill(&self) {
        assert_eq!(Arc::strong_count(&self.server), 1, "other tests use this server");
        let mut process = self.server.process.lock().unwrap().take().unwrap();
        let id = process.server.id();
        // Stopped, it neither starts nor reaps a child, so the list stays true.
        kill_process(Pid::from_child(&process.server), Signal::STOP).unwrap();
        children(id).for_each(|child| kill_process(child, Signal::KILL).unwrap());
        process.server.kill().unwrap();
    }

    /// Starts a killed server on the same port and data, and waits until it answers.
    pub fn restart(&self) {
        self.server.start();
    }
}

fn children(parent: u32) -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc").unwrap().filter_map(move |entry| {
        let entry = entry.ok()?;
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        fs::read_to_string(entry.path().join("status")).ok()?.contains(&format!("\nPPid:\t{parent}\n")).then_some(id)
    })
}

struct Server {
    kind: Kind,
    port: u16,
    options: Vec<String>,
    process: Mutex<Option<Process>>,
    folder: Folder,
}

impl Server {
    fn start(&self) {
        let deadline = Instant::now() + LIMIT;
        let mut process = self.spawn();
        while let Err(error) = self.ask("weir", "SELECT 1") {
            let log = fs::read_to_string(self.folder.path("log")).unwrap();
            assert!(Instant::now() < deadline, "{:?} did not start: {error}\n{log}", self.kind);
            std::thread::sleep(Duration::from_millis(30));
            // What a killed server held may take a moment to come free.
            if process.server.try_wait().unwrap().is_some() {
                process = self.spawn();
            }
        }
        *self.process.lock().unwrap() = Some(process);
    }

    fn spawn(&self) -> Process {
        let (folder, log) = (self.folder.path(""), File::create(self.folder.path("log")).unwrap());
        let mut server = self.kind.script("serve");
        server.arg(&folder).arg(self.port.to_string()).args(&self.options);
        // The tests kill processes, not the machine, so nothing needs to reach the disk.
        server.args(self.kind.pick(&["-c", "fsync=off"][..], &["--innodb-flush-method=nosync"]));
        let server = server.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();

        // PostgreSQL needs SIGQUIT to give back its shared memory.
        let (signal, mut guard) = (self.kind.pick(Signal::QUIT, Signal::KILL), Command::new("sh"));
        let script = format!("read -r _; kill -{} {}; sleep 1; rm -r \"$0\"", signal.as_raw(), server.id());
        guard.args(["-c", &script]).arg(folder).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Process { server, signal, guard: guard.spawn().unwrap() }
    }

    fn client(&self, database: &str) -> Command {
        let mut client = self.kind.script("client");
        client.arg(self.port.to_string()).arg(database);
        client
    }

    fn ask(&self, database: &str, sql: &str) -> Result<String, String> {
        let mut client = self.client(database);
        let mut client = client.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // If the client has left, its status says why.
        let _ = client.stdin.take().unwrap().write_all(sql.as_bytes());
        let output = client.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }
}

/// A server's process, ended when dropped.
struct Process {
    server: Child,
    signal: Signal,
    /// Ends it once its stdin closes, which is when the tests' process ends without dropping this.
    guard: Child,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.guard.kill(), self.guard.wait());
        if let Ok(None) = self.server.try_wait() {
            let _ = (kill_process(Pid::from_child(&self.server), self.signal), self.server.wait());
        }
    }
}
