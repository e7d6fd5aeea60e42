//! The coordinator's end of an attempt: it starts a process wherever the job has slots, and joins them up.

use std::collections::BTreeSet;
use std::io::{self, BufReader, PipeReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, SyncSender, channel};

use weir_connectors::Fence;
use weir_control::Processes;
use weir_dataflow::{Command, Deployment, Event, Peers};
use weir_record::{Report, Result, threads};

use crate::frames::{receive, send};
use crate::link::{self, dial, settle};
use crate::process::cannot_start;
use crate::protocol::{Assignment, HEARTBEAT, Hello, Order, SILENCE, Word, new_secret};
use crate::sharing::{Probes, require_shareable};
use crate::slots::{Member, Placement};
use crate::{Children, Slots};

/// Starts the attempts of one job.
pub struct Spread<F> {
    /// What the server's own children are given.
    pub children: Children,
    /// Where it may run.
    pub slots: Arc<Slots>,
    /// Where its paths may lead.
    pub fence: Fence,
    /// Reads all that one process writes to its standard output and error. It is called on a thread of its own.
    pub on_output: F,
}

struct All(Vec<Box<dyn Processes>>);

impl Processes for All {
    fn send(&mut self, command: Command) {
        self.0.iter_mut().for_each(|process| process.send(command.clone()));
    }
}

/// A process on a worker, which ends it when this is dropped. A thread sends its orders, so that none waits for the network.
struct Remote {
    orders: Sender<Order>,
    link: UnixStream,
    /// Its end stops the thread that minds the worker's heartbeat.
    _watch: Sender<()>,
}

impl Processes for Remote {
    fn send(&mut self, command: Command) {
        // If the connection is lost, whoever reads its events says so.
        _ = self.orders.send(Order::Command(command));
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        _ = self.link.shutdown(Shutdown::Both);
    }
}

impl<F: Fn(PipeReader) + Clone + Send + 'static> Spread<F> {
    /// As [`Launcher::launch`](weir_control::Launcher::launch), for a job that holds enough slots.
    ///
    /// # Errors
    /// If a worker is lost meanwhile, or does not share the job's folders.
    pub fn launch(&self, deployment: Deployment, events: &SyncSender<Event>) -> Result<Box<dyn Processes>> {
        let plan = &deployment.plan;
        let placed = self.slots.place(&plan.name, plan.workers(), require_shareable(plan).is_ok());
        let Placement { members, threads } = placed.map_err(Report::temporary)?;
        let contacts = Vec::from_iter(members.iter().map(|it| Some(it.as_ref()?.offer.contact.clone())));
        let is_local = members.iter().all(Option::is_none);
        let (secret, probes) =
            (new_secret()?, if is_local { Probes(Vec::new()) } else { Probes::make(plan, &self.fence)? });

        let mut remotes = Vec::new();
        for (process, member) in members.iter().enumerate().filter_map(|(at, member)| Some((at, member.as_ref()?))) {
            let (secret, processes, probes) = (secret.clone(), contacts.clone(), probes.0.clone());
            let (session, deployment) = (member.session, deployment.clone());
            let assignment = Assignment { session, secret, process, threads, processes, probes, deployment };
            remotes.push(self.assign(member, &assignment, events)?);
        }
        remotes.iter().for_each(|remote| drop(remote.orders.send(Order::Start)));
        let mut all = All(remotes.into_iter().map(|remote| Box::new(remote) as _).collect());

        // The server listens for no peers, so its own processes make all of their connections.
        let mut links = Vec::from_iter(members.iter().map(|_| Vec::from_iter(members.iter().map(|_| None))));
        for process in (0..members.len()).filter(|&process| members[process].is_none()) {
            for (other, contact) in contacts.iter().enumerate() {
                if let Some(contact) = contact {
                    let link = dial(contact, &Hello { secret: secret.clone(), between: Some([process, other]) })?;
                    links[process][other] = Some(settle(link).map_err(cannot_start)?);
                } else if other > process {
                    let (own, others) = UnixStream::pair().map_err(cannot_start)?;
                    (links[process][other], links[other][process]) = (Some(own), Some(others));
                }
            }
            let peers = Peers { process, threads, sockets: std::mem::take(&mut links[process]) };
            all.0.push(self.children.attempt(deployment.clone(), peers, events.clone(), self.on_output.clone())?);
        }
        Ok(Box::new(all))
    }

    fn assign(&self, member: &Arc<Member>, assignment: &Assignment, events: &SyncSender<Event>) -> Result<Remote> {
        let (contact, secret) = (&member.offer.contact, member.offer.secret.clone());
        let lost = |error: io::Error| link::unreachable(&contact.address, &error);
        let offer = || {
            let link = dial(contact, &Hello { secret, between: None })?;
            let answer = send(&link, assignment).and_then(|()| receive::<Result<BTreeSet<String>>>(&link));
            answer.and_then(|answer| Ok((settle(link)?, answer))).map_err(lost)
        };
        let (link, answer) = offer().inspect_err(|_| self.slots.give_up(member))?;
        let missing = answer.map_err(|why| why.within(format!("worker {} cannot run the job", contact.address)))?;
        let modules = assignment.deployment.plan.modules.iter().map(|module| module.digest.clone());
        let (orders, has) = (channel(), modules.filter(|digest| !missing.contains(digest)).collect());
        let (writer, store, failures) =
            (link.try_clone().map_err(lost)?, self.children.modules.clone(), events.clone());
        threads::spawn("orders", move || {
            let sent = Dispatcher { link: writer, store, has }.run(missing, orders.1);
            sent.err().into_iter().for_each(|fault| drop(failures.send(Event::Failed(fault))));
        })?;
        self.listen(member, link.try_clone().map_err(lost)?, events.clone())?;
        Ok(Remote { orders: orders.0, link, _watch: self.watch(member, events.clone())? })
    }

    /// Hands on what a worker's process says.
    fn listen(&self, member: &Arc<Member>, link: UnixStream, events: SyncSender<Event>) -> Result<()> {
        let ((output, mut written), on_output) = (io::pipe().map_err(cannot_start)?, self.on_output.clone());
        threads::spawn("output", move || on_output(output))?;
        let (address, mut link) = (member.offer.contact.address.clone(), BufReader::new(link));
        threads::spawn("events", move || {
            let mut words = std::iter::from_fn(|| receive(&mut link).ok());
            let heard = words.try_for_each(|word| match word {
                Word::Event(Event::Failed(fault)) => {
                    events.send(Event::Failed(fault.detail(format!("on worker {address}")))).ok()
                }
                Word::Event(event) => events.send(event).ok(),
                Word::Output(bytes) => written.write_all(&bytes).ok(),
            });
            heard.map(|()| events.send(lost(&address, "its connection has closed")));
        })
    }

    /// Fails the attempt once a worker is given up, which no connection would notice if it were frozen.
    fn watch(&self, member: &Arc<Member>, events: SyncSender<Event>) -> Result<Sender<()>> {
        let ((watch, ended), slots, member) = (channel(), self.slots.clone(), member.clone());
        threads::spawn("watch", move || {
            while ended.recv_timeout(HEARTBEAT / 2) == Err(RecvTimeoutError::Timeout) {
                if !slots.has(&member) {
                    let why = format!("it has been silent for {SILENCE:?}, or cannot be reached");
                    return drop(events.send(lost(&member.offer.contact.address, &why)));
                }
            }
        })?;
        Ok(watch)
    }
}

fn lost(address: &str, why: &str) -> Event {
    Event::Failed(Report::temporary(format!("worker {address} is lost: {why}")))
}

/// Sends orders, each after the modules that it needs.
struct Dispatcher {
    link: UnixStream,
    store: PathBuf,
    /// The digests of those that the worker has.
    has: BTreeSet<String>,
}

impl Dispatcher {
    /// A lost connection is no error here, since its reader reports that.
    fn run(mut self, missing: BTreeSet<String>, orders: impl IntoIterator<Item = Order>) -> Result<()> {
        missing.iter().try_for_each(|digest| self.provide(digest))?;
        for order in orders {
            if let Order::Command(Command::Prepare(succession)) = &order {
                succession.plan.modules.iter().try_for_each(|module| self.provide(&module.digest))?;
            }
            _ = send(&self.link, &order);
        }
        Ok(())
    }

    fn provide(&mut self, digest: &str) -> Result<()> {
        if self.has.insert(digest.into()) {
            _ = send(&self.link, &Order::Module(weir_sandbox::read_stored_module(&self.store, digest)?));
        }
        Ok(())
    }
}
