//! One plan across two processes, on timely's TCP transport. The second is this test binary again, and hears and says
//! nothing but the serialized deployment, commands and events.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};

use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_control::{Launcher, Processes};
use weir_dataflow::{Attempt, Command, Deployment, Event, Peers};
use weir_sandbox::Sandbox;

use crate::engine;
use crate::probes::{job_text, numbers, sorted};
use crate::support::{Folder, listen};

const FIRST_PROCESS: &str = "WEIR_TEST_FIRST_PROCESS";
const TEST: &str = "processes::two_processes_give_the_results_of_one_and_keep_each_sender_s_order";

fn send(mut link: &TcpStream, message: &impl Serialize) -> std::io::Result<()> {
    let bytes = postcard::to_stdvec(message).unwrap();
    link.write_all(&[&bytes.len().to_le_bytes()[..], &bytes].concat())
}

fn receive<T: DeserializeOwned>(mut link: &TcpStream) -> Option<T> {
    let mut length = [0; 8];
    link.read_exact(&mut length).ok()?;
    let mut bytes = vec![0; usize::from_le_bytes(length)];
    link.read_exact(&mut bytes).ok()?;
    Some(postcard::from_bytes(&bytes).unwrap())
}

fn be_second_process(address: &str, sandbox: Arc<Sandbox>) {
    let (control, data) = (TcpStream::connect(address).unwrap(), TcpStream::connect(address).unwrap());
    control.set_nodelay(true).unwrap();
    let (sender, events) = sync_channel(64);
    let peers = Peers { process: 1, sockets: vec![Some(data), None] };
    let attempt = Attempt::start(receive(&control).unwrap(), sandbox, peers, sender).unwrap();
    let reports = control.try_clone().unwrap();
    std::thread::spawn(move || events.iter().try_for_each(|event| send(&reports, &event)));
    std::iter::from_fn(|| receive(&control))
        .take_while(|command| !matches!(command, Command::Shutdown))
        .for_each(|it| attempt.send(it));
}

struct TwoProcesses(Arc<Sandbox>);

struct Both {
    first: Option<Attempt>,
    second: Child,
    control: TcpStream,
}

impl Launcher for TwoProcesses {
    fn launch(&mut self, deployment: Deployment, events: SyncSender<Event>) -> weir_record::Result<Box<dyn Processes>> {
        let (listener, address) = listen();
        let mut second = std::process::Command::new(std::env::current_exe().unwrap());
        let second = second.args(["--exact", TEST]).env(FIRST_PROCESS, address).stdout(Stdio::null()).spawn().unwrap();
        let (control, data) = (listener.accept().unwrap().0, listener.accept().unwrap().0);
        control.set_nodelay(true).unwrap();
        send(&control, &deployment).unwrap();
        let (reports, forward) = (control.try_clone().unwrap(), events.clone());
        std::thread::spawn(move || std::iter::from_fn(|| receive(&reports)).try_for_each(|event| forward.send(event)));
        let first =
            Attempt::start(deployment, self.0.clone(), Peers { process: 0, sockets: vec![None, Some(data)] }, events);
        Ok(Box::new(Both { first: Some(first.unwrap()), second, control }))
    }
}

impl Processes for Both {
    fn send(&mut self, command: Command) {
        self.first.iter().for_each(|first| first.send(command.clone()));
        send(&self.control, &command).unwrap();
    }
}

impl Drop for Both {
    fn drop(&mut self) {
        let _ = self.control.shutdown(std::net::Shutdown::Write);
        self.first = None;
        assert!(self.second.wait().unwrap().success() || std::thread::panicking());
    }
}

const RECORDS_EACH: i64 = 60_000;

const STEPS: &str = "
- { id: events, source: { type: file, path: in, format: json, schema: { file: int32, value: int64, tags: [string] } } }
- map: { function: m.next, keep: true }
- { key_by: { function: m.next }, sink: { type: file, path: hashed } }
- { input: events, partition: rebalance, sink: { type: file, path: rebalanced } }
- { input: events, partition: broadcast, sink: { type: file, path: broadcast } }
- { input: events, partition: { range: value }, sink: { type: file, path: ranged } }
- { input: events, id: counts, key_by: [tags], aggregate: { value: count() } }
- sink: { type: file, path: counted }";

#[test]
fn two_processes_give_the_results_of_one_and_keep_each_sender_s_order() {
    let (mut sandbox, probes) = engine::sandbox();
    if let Ok(address) = std::env::var(FIRST_PROCESS) {
        return be_second_process(&address, sandbox);
    }
    let run = |launcher: &mut dyn Launcher| {
        let folder = Folder::new();
        for file in 0..4 {
            let line = |n| format!("{{\"file\":{file},\"value\":{n},\"tags\":[\"tag {}\",null]}}\n", n % 37);
            folder.write(&format!("in/{file}.jsonl"), String::from_iter((0..RECORDS_EACH).map(line)));
        }
        let summary = engine::run(&engine::plan(&folder, &job_text(STEPS), &probes, 4), launcher);
        assert_eq!(summary.records, 4 * RECORDS_EACH as u64);
        folder
    };
    let (two, one) = (run(&mut TwoProcesses(sandbox.clone())), run(&mut sandbox));

    for sink in ["hashed", "rebalanced", "broadcast", "ranged", "counted"] {
        let subtasks = two.records_by_subtask(sink, 4).into_iter().zip(one.records_by_subtask(sink, 4));
        for (subtask, (across, within)) in subtasks.enumerate() {
            let texts = |records: &[serde_json::Value]| sorted(records.iter().map(ToString::to_string).collect());
            assert!(!across.is_empty() && texts(&across) == texts(&within), "{sink} differs in subtask {subtask}");

            let mut by_sender = BTreeMap::<_, Vec<_>>::new();
            for record in across {
                let sender = if sink == "counted" { &record["tags"] } else { &record["file"] };
                by_sender.entry(sender.to_string()).or_default().push(record);
            }
            assert!(by_sender.into_values().all(|sent| numbers(sent, "value").is_sorted_by(|a, b| a < b)), "{sink}");
        }
    }
}
