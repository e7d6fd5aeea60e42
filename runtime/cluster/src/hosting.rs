//! A worker's end of an attempt: it connects one process to its peers, and stands between it and the coordinator.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use weir_connectors::Fence;
use weir_control::Processes;
use weir_dataflow::{Event, Peers};
use weir_record::threads::{self, lock};
use weir_record::{Report, Result};
use weir_sandbox::{digest_of, stored_module};

use crate::Children;
use crate::frames::{receive, send};
use crate::link::{dial, settle};
use crate::process::cannot_start;
use crate::protocol::{Assignment, Hello, Order, Word};
use crate::sharing::require_shared;

/// How long a process waits for each of its peers, which may first have modules to fetch.
const PEER_PATIENCE: Duration = Duration::from_secs(60);

/// A module that no attempt has started with for this long is deleted.
const MODULE_LIFE: Duration = Duration::from_secs(24 * 3600);

const EVENTS: usize = 64;

/// A peer's process, and the connection from it.
type Caller = (usize, UnixStream);

/// Runs the processes of attempts.
pub(crate) struct Hosting {
    pub children: Children,
    /// For state beyond the budget.
    pub scratch: PathBuf,
    pub fence: Fence,
    /// By the [`fingerprint`] of the attempt's secret, and the process.
    pub hosted: Mutex<BTreeMap<([u8; 32], usize), Hosted>>,
}

pub(crate) struct Hosted {
    session: u32,
    control: UnixStream,
    callers: Sender<Caller>,
}

/// Secrets are compared by this, so that the time which that takes tells nothing.
pub(crate) fn fingerprint(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

impl Hosting {
    /// Ends every process but those of this session.
    pub fn end_all_but(&self, session: Option<u32>) {
        let is_ended =
            |hosted: &Hosted| Some(hosted.session) != session && hosted.control.shutdown(Shutdown::Both).is_ok();
        lock(&self.hosted).retain(|_, hosted| !is_ended(hosted));
    }

    /// Whom to give a peer's connection, if its attempt is under way here.
    pub fn callers(&self, secret: &str, process: usize) -> Option<Sender<Caller>> {
        lock(&self.hosted).get(&(fingerprint(secret), process)).map(|hosted| hosted.callers.clone())
    }

    /// Serves the coordinator until it hangs up.
    pub fn serve(&self, control: UnixStream) -> io::Result<()> {
        let (assignment, (callers, called)): (Assignment, _) = (receive(&control)?, channel());
        let (key, control) = ((fingerprint(&assignment.secret), assignment.process), settle(control)?);
        lock(&self.hosted).insert(key, Hosted { session: assignment.session, control: control.try_clone()?, callers });
        let served = self.host(assignment, &control, &called);
        lock(&self.hosted).remove(&key);
        // The connection closes once the last of the output has been sent.
        served
    }

    fn host(&self, assignment: Assignment, control: &UnixStream, called: &Receiver<Caller>) -> io::Result<()> {
        let plan = &assignment.deployment.plan;
        let missing = plan.modules.iter().map(|module| &module.digest).filter(|digest| !self.renew(digest));
        let answer = require_shared(plan, &assignment.sights, &self.fence).map(|()| BTreeSet::from_iter(missing));
        self.prune()?;
        send(control, &answer)?;
        let (words, mut orders) = (Arc::new(Mutex::new(control.try_clone()?)), BufReader::new(control));
        let (mut assignment, mut process) = (answer.is_ok().then_some(assignment), None);
        while let Ok(order) = receive(&mut orders) {
            let done = match order {
                Order::Module(bytes) => self.keep(&bytes),
                Order::Start => {
                    assignment.take().map_or(Ok(()), |it| self.start(it, called, &words).map(|it| process = Some(it)))
                }
                Order::Command(command) => {
                    process.iter_mut().for_each(|process| process.send(command.clone()));
                    Ok(())
                }
            };
            done.or_else(|fault| send(&*lock(&words), &Word::Event(Event::Failed(fault))))?;
        }
        Ok(())
    }

    fn start(
        &self,
        own: Assignment,
        called: &Receiver<Caller>,
        words: &Arc<Mutex<UnixStream>>,
    ) -> Result<Box<dyn Processes>> {
        let Assignment { secret, process, threads, processes, mut deployment, .. } = own;
        let mut sockets = Vec::from_iter(processes.iter().map(|_| None));
        for (other, contact) in processes.iter().enumerate().skip(process + 1) {
            let hello = Hello { secret: secret.clone(), between: Some([process, other]) };
            let Some(contact) = contact else { continue };
            let link = dial(contact, &hello)
                .inspect_err(|_| _ = send(&*lock(words), &Word::Unreached(contact.address.clone())))?;
            sockets[other] = Some(settle(link).map_err(cannot_start)?);
        }
        while sockets.iter().flatten().count() + 1 < sockets.len() {
            let absent = |_| Report::temporary("another process of the job has not connected");
            let (other, link) = called.recv_timeout(PEER_PATIENCE).map_err(absent)?;
            if let Some(socket) = sockets.get_mut(other).filter(|_| other != process) {
                *socket = Some(link);
            }
        }

        let recovery = &mut deployment.plan.recovery;
        (recovery.state_dir, recovery.memory) =
            (self.scratch.clone(), recovery.memory.map(|it| it.min(self.children.memory / 2)));
        let ((sender, events), own, others) = (sync_channel(EVENTS), words.clone(), words.clone());
        threads::spawn("events", move || {
            drop(events.iter().try_for_each(|event| send(&*lock(&own), &Word::Event(event))))
        })?;
        self.children.attempt(deployment, Peers { process, threads, sockets }, sender, move |output| {
            let mut output = BufReader::new(output);
            while let Ok(bytes @ [_, ..]) = output.fill_buf() {
                let (length, _) = (bytes.len(), send(&*lock(&others), &Word::Output(bytes.into())));
                output.consume(length);
            }
        })
    }

    /// Whether it has a module, which then counts as used.
    fn renew(&self, digest: &str) -> bool {
        File::open(stored_module(&self.children.modules, digest))
            .and_then(|it| it.set_modified(SystemTime::now()))
            .is_ok()
    }

    fn prune(&self) -> io::Result<()> {
        let is_old = |file: &fs::DirEntry| Some(file.metadata().ok()?.modified().ok()?.elapsed().ok()? > MODULE_LIFE);
        let old = fs::read_dir(&self.children.modules)?.flatten().filter(|file| is_old(file) == Some(true));
        // Another attempt may be at the same work.
        old.for_each(|file| drop(fs::remove_file(file.path())));
        Ok(())
    }

    fn keep(&self, module: &[u8]) -> Result<()> {
        let folder = &self.children.modules;
        weir_storage::local::write_private(&stored_module(folder, &digest_of(module)), module)
            .map_err(|error| Report::temporary(format!("cannot keep a module in `{}`: {error}", folder.display())))
    }
}
