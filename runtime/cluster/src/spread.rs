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
use crate::protocol::{Assignment, HEARTBEAT, Hello, Order, SILENCE, Word};
use crate::random_hex;
use crate::sharing::{LOOKING, Probes, require_shareable};
use crate::slots::{Member, Placement, Reach};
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
    /// What it has printed may still be on its way.
    fn drop(&mut self) {
        _ = self.link.shutdown(Shutdown::Write);
    }
}

impl<F: Fn(PipeReader) + Clone + Send + 'static> Spread<F> {
    /// As [`Launcher::launch`](weir_control::Launcher::launch), for a job that holds enough slots. A worker that cannot
    /// be reached, or does not share the job's folders, is `passed_over` if the others have room.
    ///
    /// # Errors
    /// If they have not.
    pub fn launch(
        &self,
        deployment: &Deployment,
        events: &SyncSender<Event>,
        passed_over: impl Fn(&Report),
    ) -> Result<Box<dyn Processes>> {
        let (plan, mut shunned, mut fault) = (&deployment.plan, Vec::new(), None::<Report>);
        loop {
            let reach = Reach { may_span: require_shareable(plan).is_ok(), shunned: &shunned };
            let placed = self.slots.place(&plan.name, plan.workers(), &reach);
            let placement = placed.map_err(|lack| fault.take().unwrap_or_else(|| Report::temporary(lack)))?;
            fault.iter().for_each(&passed_over);
            match self.launch_at(&placement, deployment, events)? {
                Ok(processes) => return Ok(processes),
                Err((address, why)) => {
                    shunned.push(address);
                    fault = Some(why);
                }
            }
        }
    }

    /// The inner error is a worker's, with its address. Nothing has started then.
    fn launch_at(
        &self,
        &Placement { ref members, threads }: &Placement,
        deployment: &Deployment,
        events: &SyncSender<Event>,
    ) -> Result<Result<Box<dyn Processes>, (String, Report)>> {
        let plan = &deployment.plan;
        let contacts = Vec::from_iter(members.iter().map(|it| Some(it.as_ref()?.offer.contact.clone())));
        let is_local = members.iter().all(Option::is_none);
        let (secret, probes) =
            (random_hex::<32>()?, if is_local { Probes::default() } else { Probes::make(plan, &self.fence)? });

        let mut assigned = Vec::new();
        for (process, member) in members.iter().enumerate().filter_map(|(at, member)| Some((at, member.as_ref()?))) {
            let (secret, processes, sights) = (secret.clone(), contacts.clone(), probes.0.clone());
            let (session, deployment) = (member.session, deployment.clone());
            let assignment = Assignment { session, secret, process, threads, processes, sights, deployment };
            match self.assign(member, &assignment) {
                Ok((link, missing)) => assigned.push((member, link, missing)),
                Err(why) => return Ok(Err((member.offer.contact.address.clone(), why))),
            }
        }
        let mut all = All(Vec::new());
        for (member, link, missing) in assigned {
            let has = plan.modules.iter().map(|it| it.digest.clone()).filter(|it| !missing.contains(it)).collect();
            all.0.push(Box::new(self.start(member, link, [has, missing], events)?));
        }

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
        Ok(Ok(Box::new(all)))
    }

    /// Gives the connection, and the digests of the modules that the worker lacks.
    fn assign(&self, member: &Arc<Member>, assignment: &Assignment) -> Result<(UnixStream, BTreeSet<String>)> {
        let (contact, secret) = (&member.offer.contact, member.offer.secret.clone());
        let lost = |error: io::Error| link::unreachable(&contact.address, &error);
        let offer = || {
            let link = dial(contact, &Hello { secret, between: None })?;
            link.set_read_timeout(Some(LOOKING + link::PATIENCE)).map_err(lost)?;
            let answer = send(&link, assignment).and_then(|()| receive::<Result<BTreeSet<String>>>(&link));
            answer.and_then(|answer| Ok((settle(link)?, answer))).map_err(lost)
        };
        let (link, answer) = offer().inspect_err(|_| self.slots.give_up(member))?;
        let missing = answer.map_err(|why| why.within(format!("worker {} cannot run the job", contact.address)))?;
        Ok((link, missing))
    }

    fn start(
        &self,
        member: &Arc<Member>,
        link: UnixStream,
        [has, missing]: [BTreeSet<String>; 2],
        events: &SyncSender<Event>,
    ) -> Result<Remote> {
        let (copy, (orders, to_send)) = (|| link.try_clone().map_err(cannot_start), channel());
        let (dispatcher, failures) =
            (Dispatcher { link: copy()?, store: self.children.modules.clone(), has }, events.clone());
        threads::spawn("orders", move || {
            let sent = dispatcher.run(missing, [Order::Start].into_iter().chain(to_send));
            sent.err().into_iter().for_each(|fault| drop(failures.send(Event::Failed(fault))));
        })?;
        self.listen(member, copy()?, events.clone())?;
        Ok(Remote { orders, _watch: self.watch(member, events.clone())?, link })
    }

    /// Hands on what a worker's process says.
    fn listen(&self, member: &Arc<Member>, link: UnixStream, events: SyncSender<Event>) -> Result<()> {
        let ((output, mut written), on_output) = (io::pipe().map_err(cannot_start)?, self.on_output.clone());
        threads::spawn("output", move || on_output(output))?;
        let (address, mut link) = (member.offer.contact.address.clone(), BufReader::new(link));
        let slots = self.slots.clone();
        threads::spawn("events", move || {
            // Nobody takes events once the attempt is over.
            while let Ok(word) = receive(&mut link) {
                match word {
                    Word::Event(Event::Failed(fault)) => {
                        _ = events.send(Event::Failed(fault.detail(format!("on worker {address}"))))
                    }
                    Word::Event(event) => _ = events.send(event),
                    Word::Output(bytes) => _ = written.write_all(&bytes),
                    Word::Unreached(other) => [&address, &other].into_iter().for_each(|name| slots.doubt(name)),
                }
            }
            _ = events.send(lost(&address, "its connection has closed"));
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
                // The worker may since have deleted one that the job no longer ran.
                self.has.retain(|digest| succession.plan.modules.iter().any(|module| module.digest == *digest));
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
