//! The workers, and who holds their slots. A slot is a thread, and a job takes as many as its widest step has subtasks.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use weir_record::threads::lock;

use crate::placement::lay_out;
use crate::protocol::{Offer, SILENCE, Welcome};

/// The name of the server's own worker.
const LOCAL: &str = "local";

/// How long it counts against two workers that one could not connect to the other.
const DOUBT: Duration = Duration::from_secs(300);

/// The slots of all workers.
pub struct Slots(Mutex<BTreeMap<String, Worker>>);

/// A worker, for as long as it is not given up.
pub(crate) struct Member {
    pub offer: Offer,
    pub session: u32,
}

struct Worker {
    /// `None` for the server's own.
    member: Option<Arc<Member>>,
    heard: Instant,
    share: Share,
    /// When, lately, it was at either end of a connection between workers that could not be made.
    doubts: Vec<Instant>,
}

/// One worker's slots.
#[derive(Clone, Debug, Default)]
pub struct Share {
    /// How many it has.
    pub slots: usize,
    /// How many each job holds.
    pub jobs: BTreeMap<String, usize>,
    /// Whether it is handing its jobs over, and takes no more.
    pub is_leaving: bool,
}

/// Where an attempt runs.
pub(crate) struct Placement {
    /// For each process; `None` at the server.
    pub members: Vec<Option<Arc<Member>>>,
    pub threads: usize,
}

/// The workers that a job can use.
pub(crate) struct Reach<'a> {
    /// Whether any but the server's own.
    pub may_span: bool,
    /// The addresses of those that have refused it.
    pub shunned: &'a [String],
}

impl Reach<'_> {
    fn has(&self, worker: &Worker) -> bool {
        worker.member.as_ref().is_none_or(|it| self.may_span && !self.shunned.contains(&it.offer.contact.address))
    }
}

impl Worker {
    fn new(member: Option<Arc<Member>>, slots: usize) -> Self {
        Self { member, heard: Instant::now(), share: Share { slots, ..Share::default() }, doubts: Vec::new() }
    }

    fn held_by(&self, job: &str) -> usize {
        self.share.jobs.get(job).copied().unwrap_or(0)
    }

    fn set(&mut self, job: &str, slots: usize) {
        self.share.jobs.insert(job.into(), slots);
        self.share.jobs.retain(|_, slots| *slots > 0);
    }

    /// How many a job could hold, with those that it does.
    fn room_for(&self, job: &str, reach: &Reach<'_>) -> usize {
        let is_open = !self.share.is_leaving && reach.has(self);
        if is_open { self.share.slots + self.held_by(job) - self.share.jobs.values().sum::<usize>() } else { 0 }
    }
}

impl Slots {
    /// The server has so many of its own.
    pub fn new(slots: usize) -> Self {
        Self(BTreeMap::from_iter((slots > 0).then(|| (LOCAL.into(), Worker::new(None, slots)))).into())
    }

    fn workers(&self) -> MutexGuard<'_, BTreeMap<String, Worker>> {
        let mut workers = lock(&self.0);
        workers.retain(|_, worker| worker.member.is_none() || worker.heard.elapsed() < SILENCE);
        workers
    }

    /// Each worker's, by its name.
    pub fn shares(&self) -> BTreeMap<String, Share> {
        self.workers().iter().map(|(name, worker)| (name.clone(), worker.share.clone())).collect()
    }

    /// Whether any worker has joined the server.
    pub fn has_members(&self) -> bool {
        self.workers().values().any(|worker| worker.member.is_some())
    }

    /// Takes a heartbeat, and says whether it is the worker's first. One of another process replaces that at its address.
    pub fn hear(&self, offer: Offer) -> (Welcome, bool) {
        let (mut workers, name) = (self.workers(), offer.contact.address.clone());
        let known =
            workers.remove(&name).filter(|it| it.member.as_ref().is_some_and(|it| it.offer.secret == offer.secret));
        let (is_new, is_leaving, slots) = (known.is_none(), offer.is_leaving, offer.slots);
        let mut worker =
            known.unwrap_or_else(|| Worker::new(Some(Member { offer, session: fastrand::u32(..) }.into()), slots));
        worker.doubts.retain(|since| since.elapsed() < DOUBT);
        (worker.heard, worker.share.is_leaving) = (Instant::now(), is_leaving);
        let session = worker.member.as_ref().map_or(0, |member| member.session);
        let welcome = Welcome { session, has_jobs: !worker.share.jobs.is_empty() };
        if welcome.has_jobs || !is_leaving {
            workers.insert(name, worker);
        }
        (welcome, is_new && !is_leaving)
    }

    pub(crate) fn has(&self, member: &Arc<Member>) -> bool {
        let workers = self.workers();
        workers
            .get(&member.offer.contact.address)
            .and_then(|it| it.member.as_ref())
            .is_some_and(|it| Arc::ptr_eq(it, member))
    }

    /// Gives up a worker that cannot be reached. It may join anew.
    pub(crate) fn give_up(&self, member: &Arc<Member>) {
        self.workers().retain(|_, worker| worker.member.as_ref().is_none_or(|own| !Arc::ptr_eq(own, member)));
    }

    /// Has jobs prefer other workers for a while. Which end of a connection is at fault shows by which is doubted again.
    pub(crate) fn doubt(&self, name: &str) {
        self.workers().get_mut(name).into_iter().for_each(|worker| worker.doubts.push(Instant::now()));
    }

    /// The worker that wants a job to move, if one does.
    pub fn leaver(&self, job: &str) -> Option<String> {
        let workers = self.workers();
        workers.iter().find(|(_, it)| it.share.is_leaving && it.held_by(job) > 0).map(|(name, _)| name.clone())
    }

    /// Lets a job hold so many, in place of those that it does. Unless it `may_span` machines, they are the server's own.
    ///
    /// # Errors
    /// With what is lacking, if others hold too many. It then keeps those that it has.
    pub fn hold(&self, job: &str, wanted: usize, may_span: bool) -> Result<(), String> {
        let mut workers = self.workers();
        match workers.values().map(|worker| worker.held_by(job)).sum::<usize>() {
            held if held < wanted => deal(&mut workers, job, wanted, &Reach { may_span, shunned: &[] }, true),
            // It keeps those that it runs on.
            _ => {
                let mut own = holdings(&mut workers, job);
                let layout = lay_out(wanted, &Vec::from_iter(own.iter().map(|worker| worker.held_by(job))));
                let mut used = vec![0; own.len()];
                layout
                    .into_iter()
                    .for_each(|it| (0..wanted).for_each(|subtask| used[it.workers[subtask / it.threads]] += 1));
                own.iter_mut().zip(used).for_each(|(worker, used)| worker.set(job, used));
                Ok(())
            }
        }
    }

    /// Deals the slots of a job that is not running anew, onto few workers, and lays out so many subtasks on them.
    pub(crate) fn place(&self, job: &str, subtasks: usize, reach: &Reach<'_>) -> Result<Placement, String> {
        let mut workers = self.workers();
        let held = workers.values().map(|worker| worker.held_by(job)).sum::<usize>().max(subtasks);
        deal(&mut workers, job, held, reach, false).or_else(|_| deal(&mut workers, job, subtasks, reach, false))?;
        let own = holdings(&mut workers, job);
        let layout = lay_out(subtasks, &Vec::from_iter(own.iter().map(|worker| worker.held_by(job))));
        let layout = layout.ok_or("it has no subtasks")?;
        Ok(Placement {
            members: layout.workers.iter().map(|&at| own[at].member.clone()).collect(),
            threads: layout.threads,
        })
    }

    /// Frees all of a job's.
    pub fn release(&self, job: &str) {
        self.workers().values_mut().for_each(|worker| worker.set(job, 0));
    }
}

/// The workers that a job holds slots of, those with most first.
fn holdings<'a>(workers: &'a mut BTreeMap<String, Worker>, job: &str) -> Vec<&'a mut Worker> {
    let mut own = Vec::from_iter(workers.values_mut().filter(|worker| worker.held_by(job) > 0));
    own.sort_by_key(|worker| Reverse(worker.held_by(job)));
    own
}

/// Gives a job `wanted` slots, from the least doubted workers with most room first. If it `stays`, those are more than
/// it holds, and include them.
fn deal(
    workers: &mut BTreeMap<String, Worker>,
    job: &str,
    wanted: usize,
    reach: &Reach<'_>,
    stays: bool,
) -> Result<(), String> {
    let kept = |worker: &Worker| if stays { worker.held_by(job) } else { 0 };
    let room = |worker: &Worker| worker.room_for(job, reach).max(kept(worker));
    let free = workers.values().map(room).sum::<usize>();
    if wanted > free {
        let (usable, others): (Vec<_>, Vec<_>) = workers.values().partition(|it| reach.has(it));
        let all = usable.iter().map(|worker| worker.share.slots).sum::<usize>();
        let hint =
            if others.is_empty() { "" } else { " on the server itself; workers take only jobs on shared storage" };
        return Err(format!("it needs {wanted} slots, and {free} of {all} are free{hint}"));
    }
    let (mut left, mut all) =
        (wanted - workers.values().map(kept).sum::<usize>(), Vec::from_iter(workers.values_mut()));
    all.sort_by_key(|worker| (worker.doubts.len(), Reverse(room(worker))));
    for worker in all {
        let (kept, more) = (kept(worker), left.min(room(worker) - kept(worker)));
        worker.set(job, kept + more);
        left -= more;
    }
    Ok(())
}
