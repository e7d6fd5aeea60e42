//! The child's end. Its standard input is a socket to its parent, and it lives no longer than that.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::exit;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use weir_dataflow::{Attempt, Deployment, Event, Peers};
use weir_record::{Report, Result};
use weir_sandbox::Sandbox;
use weir_storage::remote::Settings;

use crate::Children;
use crate::frames::{OUT_OF_MEMORY, PEER_LOST, Task, receive, receive_socket, send};

const EVENTS: usize = 64;

const MEMORY_TICK: Duration = Duration::from_millis(50);

/// How long a process that has lost a peer waits, so that what befell the peer is heard first.
const ECHO: Duration = Duration::from_millis(500);

/// Compiling takes every core, and must not slow jobs or the API down.
const COMPILER_NICENESS: i32 = 19;

/// Does the task that the parent process sends.
///
/// # Errors
/// If there is no such parent.
pub fn serve_parent() -> Result<()> {
    serve().map_err(|error| {
        Report::invalid(format!("this command is only for `weir serve` and `weir worker` to run: {error}"))
    })
}

fn serve() -> io::Result<()> {
    let link = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (children, task, settings): (Children, Task, Option<Settings>) = receive(&link)?;
    settings.into_iter().for_each(Settings::adopt);
    // A service manager signals every process, but it is for the server to stop its jobs, with a checkpoint.
    [SIGINT, SIGTERM]
        .into_iter()
        .try_for_each(|signal| signal_hook::flag::register(signal, Arc::default()).map(drop))?;
    // If the machine runs out of memory, the kernel is to pick a job and not the server.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    std::thread::Builder::new().name("weir-memory".into()).spawn(move || mind_memory(children.memory))?;
    if let Task::Compile(_) = task {
        let _ = rustix::process::nice(COMPILER_NICENESS);
    }
    let sandbox = Sandbox::new(Some(&children.cache)).map_err(io::Error::other)?.with_store(children.modules);
    match task {
        Task::Attempt { deployment, process, processes, threads } => {
            let sockets = (0..processes).map(|other| (other != process).then(|| receive_socket(&link)).transpose());
            let peers = Peers { process, threads, sockets: sockets.collect::<io::Result<_>>()? };
            attempt(*deployment, peers, sandbox, link)
        }
        Task::Compile(path) => answer(link, || {
            let bytes = std::fs::read(path).map_err(Report::internal)?;
            sandbox.load(&bytes).map(|module| module.functions().to_vec())
        }),
        Task::Probe(plan) => answer(link, || weir_dataflow::try_opening(&sandbox, &plan)),
    }
}

fn answer<T: serde::Serialize>(link: UnixStream, work: impl FnOnce() -> Result<T>) -> io::Result<()> {
    let parent = link.try_clone()?;
    std::thread::Builder::new().spawn(move || receive::<()>(parent).inspect_err(|_| exit(0)))?;
    send(link, &work())
}

/// Timely's network threads panic when a connection is lost, and would take the workers with them.
fn end_when_a_peer_is_lost() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.payload_as_str().is_some_and(|text| text.starts_with("timely communication error")) {
            return usual(panic);
        }
        std::thread::sleep(ECHO);
        exit(PEER_LOST)
    }));
}

fn attempt(deployment: Deployment, peers: Peers, sandbox: Sandbox, link: UnixStream) -> io::Result<()> {
    end_when_a_peer_is_lost();
    let ((sender, events), reports) = (sync_channel(EVENTS), link.try_clone()?);
    let loaded = deployment.plan.modules.iter().try_for_each(|module| sandbox.module(&module.digest).map(drop));
    let attempt = match loaded.and_then(|()| Attempt::start(deployment, sandbox.into(), peers, sender)) {
        Ok(attempt) => attempt,
        Err(report) => return send(link, &Event::Failed(report)),
    };
    let report = move || events.iter().try_for_each(|event| send(&reports, &event));
    std::thread::Builder::new().name("weir-reports".into()).spawn(report)?;
    let mut commands = BufReader::new(link);
    std::iter::from_fn(|| receive(&mut commands).ok()).for_each(|command| attempt.send(command));
    // All that an attempt does can be cut off at any moment, so there is nothing to wait for.
    exit(0)
}

fn mind_memory(most: u64) {
    let resident = || -> Option<u64> {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
    };
    while resident().is_none_or(|kibibytes| kibibytes << 10 <= most) {
        std::thread::sleep(MEMORY_TICK);
    }
    exit(OUT_OF_MEMORY);
}
