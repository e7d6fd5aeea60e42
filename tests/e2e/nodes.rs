//! A broker's process, which a script under tests/services starts and which answers a test's requests, a line each.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, Write};
use std::net::TcpListener;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Folder, json, repo};

/// It ends when its input closes, so with this process at the latest.
pub struct Node {
    script: Child,
    java: Pid,
    answers: BufReader<ChildStdout>,
    log: File,
}

impl Node {
    pub fn start(script: &str, folder: &Folder, port: u16, settings: &[&str]) -> Self {
        let (mut command, mut log) = (Command::new(repo(script)), tempfile::tempfile().unwrap());
        command.arg(folder.path("")).arg(port.to_string()).args(settings).stderr(log.try_clone().unwrap());
        let mut script = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(script.stdout.take().unwrap());
        let pid = next_line(&mut answers, &mut log).strip_prefix("ready ").unwrap().parse().unwrap();
        Self { script, java: Pid::from_raw(pid).unwrap(), answers, log }
    }

    /// Its data stays for the next start.
    pub fn kill(self) {
        kill_process(self.java, Signal::KILL).unwrap();
    }

    #[track_caller]
    pub fn ask(&mut self, request: Value) -> Value {
        // If it has ended, the missing answer shows its log.
        let _ = self.script.stdin.as_ref().unwrap().write_all(format!("{request}\n").as_bytes());
        let mut answer = json(&next_line(&mut self.answers, &mut self.log));
        assert_eq!(answer["error"], Value::Null, "in {} of {}", request["do"], request["topic"]);
        answer["done"].take()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.script.wait();
    }
}

#[track_caller]
fn next_line(answers: &mut BufReader<ChildStdout>, log: &mut File) -> String {
    answers.lines().next().map(Result::unwrap).unwrap_or_else(|| {
        log.rewind().unwrap();
        panic!("the broker has ended:\n{}", std::io::read_to_string(log).unwrap())
    })
}

/// The first of so many free ports. They are below those that the system hands out, so they stay free during a restart.
pub fn free_ports(count: usize) -> u16 {
    let is_free = |port: u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    // None is given twice: a server takes a while to bind its ports, and frees them while it is down.
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(10_000..25_000).into());
    let mut firsts = std::iter::repeat_with(|| NEXT.fetch_add(count as u16, Ordering::Relaxed));
    firsts.find(|&first| (first..).take(count).all(is_free)).unwrap()
}
