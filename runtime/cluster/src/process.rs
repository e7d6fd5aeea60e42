//! The parent's end: it starts children, and kills each once it has no more use for it.

use std::io::{self, BufReader, ErrorKind, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_control::Processes;
use weir_dataflow::{Command, Deployment, Event, Peers};
use weir_options::{show_duration, show_size};
use weir_plan::Plan;
use weir_record::threads::{self, lock};
use weir_record::{Blame, Report, Result, Signature};
use weir_storage::remote::Settings;

use crate::frames::{OUT_OF_MEMORY, PEER_LOST, Task, receive, send, send_socket};

/// The subcommand of `weir` that calls [`serve_parent`](crate::serve_parent). A word for process listings follows it.
pub const CHILD_COMMAND: &str = "child";

/// A child that takes no message for this long is frozen.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a child keeps memory that it has freed. Each checkpoint then copies state into the pages of the last one,
/// and the stream does not wait for new ones.
const PURGE_MILLISECONDS: &str = "15000";

/// What every child of one server is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Children {
    /// The store of modules.
    pub modules: PathBuf,
    /// The folder for compiled code.
    pub cache: PathBuf,
    /// The resident bytes beyond which a child ends.
    pub memory: u64,
}

/// Dropping this kills it.
struct Process {
    child: Arc<Mutex<Child>>,
    link: UnixStream,
}

impl Children {
    /// Its task goes through the socket, and it inherits no environment, so that no secret shows in a process listing.
    fn spawn(&self, title: &str, task: Task, output: [Stdio; 2]) -> io::Result<Process> {
        let ((link, childs_end), [stdout, stderr]) = (UnixStream::pair()?, output);
        link.set_write_timeout(Some(SEND_TIMEOUT))?;
        // That is still this binary after an upgrade has replaced its file.
        let child = std::process::Command::new("/proc/self/exe")
            .arg0("weir")
            .args([CHILD_COMMAND, "--", title])
            .env_clear()
            .env("MIMALLOC_PURGE_DELAY", PURGE_MILLISECONDS)
            .process_group(0)
            .stdin(OwnedFd::from(childs_end))
            .stdout(stdout)
            .stderr(stderr)
            .spawn()?;
        let process = Process { child: Arc::new(child.into()), link };
        let settings = matches!(task, Task::Attempt { .. }).then(Settings::own);
        send(&process.link, &(self, task, settings)).map(|()| process)
    }

    /// `None` if there is no answer in time.
    fn ask<T: DeserializeOwned>(&self, title: &str, task: Task, time: Duration) -> Result<Option<T>> {
        let process = self.spawn(title, task, [Stdio::null(), Stdio::null()]).map_err(cannot_start)?;
        match process.link.set_read_timeout(Some(time)).and_then(|()| receive::<Result<T>>(&process.link)) {
            Ok(answer) => answer.map(Some),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(_) => Err(cause_of_death(&process.child, self.memory).blamed(Blame::Invalid)),
        }
    }

    /// The functions of the module in a file.
    ///
    /// # Errors
    /// If it is not a Weir module, or compiling it takes longer than `time`.
    pub fn compile(&self, file: &Path, time: Duration) -> Result<Vec<Signature>> {
        self.ask("compile", Task::Compile(file.into()), time)?.ok_or_else(|| {
            Report::invalid(format!("it was not compiled within {}", show_duration(time)))
                .help("make it smaller, or start the server with a higher `--max-compile-time`")
        })
    }

    /// Opens each of a plan's functions once, apart from any job.
    ///
    /// # Errors
    /// At the first that fails to.
    pub fn probe(&self, plan: &Plan, compile_time: Duration) -> Result<()> {
        let times = Vec::from_iter(plan.nodes.iter().filter_map(|node| Some(node.operation.function()?.limits.time)));
        if times.is_empty() {
            return Ok(());
        }
        // Each is started, opened and closed.
        let time = compile_time + 3 * times.iter().sum::<Duration>();
        self.ask("check", Task::Probe(plan.clone().into()), time)?
            .ok_or_else(|| Report::failed(format!("its functions were not open within {}", show_duration(time))))
    }
}

pub(crate) fn cannot_start(error: io::Error) -> Report {
    Report::temporary(format!("cannot start a process: {error}"))
}

fn end(child: &Mutex<Child>) -> io::Result<std::process::ExitStatus> {
    let mut child = lock(child);
    child.kill().and_then(|()| child.wait())
}

fn cause_of_death(child: &Mutex<Child>, memory: u64) -> Report {
    match end(child) {
        Ok(status) if status.code() == Some(OUT_OF_MEMORY) => {
            Report::failed(format!("its process took more than {} of memory", show_size(memory)))
                .help("lower `state.memory`, `limits` or `parallelism`, or raise the server's `--max-job-memory`")
        }
        Ok(status) if status.code() == Some(PEER_LOST) => Report::temporary("its processes have lost each other"),
        Ok(status) => Report::temporary(format!("its process died ({status})")),
        Err(error) => Report::temporary(format!("its process is gone: {error}")),
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = end(&self.child);
    }
}

impl Processes for Process {
    fn send(&mut self, command: Command) {
        if send(&self.link, &command).is_err() {
            // Whoever reads its events then says how it ended.
            let _ = end(&self.child);
        }
    }
}

impl Children {
    /// Starts one process of an attempt. `on_output` reads all that it prints, on a thread of its own.
    pub(crate) fn attempt(
        &self,
        deployment: Deployment,
        Peers { process, threads, sockets }: Peers,
        events: SyncSender<Event>,
        on_output: impl FnOnce(PipeReader) + Send + 'static,
    ) -> Result<Box<dyn Processes>> {
        let (output, written) = io::pipe().map_err(cannot_start)?;
        threads::spawn("output", move || on_output(output))?;
        let (title, processes) = (deployment.plan.name.clone(), sockets.len());
        let start = || {
            let task = Task::Attempt { deployment: deployment.into(), process, processes, threads };
            let process = self.spawn(&title, task, [written.try_clone()?.into(), written.into()])?;
            sockets.iter().flatten().try_for_each(|socket| send_socket(&process.link, socket))?;
            Ok((BufReader::new(process.link.try_clone()?), process))
        };
        let (mut link, process) = start().map_err(cannot_start)?;
        let (child, memory) = (process.child.clone(), self.memory);
        threads::spawn("events", move || {
            if std::iter::from_fn(|| receive(&mut link).ok()).all(|event| events.send(event).is_ok()) {
                _ = events.send(Event::Failed(cause_of_death(&child, memory).within("the job has failed")));
            }
        })?;
        Ok(Box::new(process))
    }
}
