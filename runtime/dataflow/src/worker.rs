//! One worker thread: it builds a timely operator for each chain, and steps them until it is told to stop.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Wake, Waker};
use std::time::Instant;

use timely::communication::Allocator;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::{Scope, Stream};
use timely::scheduling::{Activator, SyncActivator};
use timely::worker::{Config, Worker};
use weir_checkpoint::Namer;
use weir_operators::{Clock, system_clock};
use weir_record::Report;
use weir_record::threads::lock;
use weir_sandbox::Sandbox;
use weir_state::Budget;

use crate::chain::{Chain, Next};
use crate::exchange::{Envelope, Inbox, Outbox, SideChannel};
use crate::scribe::Scribe;
use crate::splits::Deals;
use crate::standby::Standby;
use crate::{Deployment, Event, Output};

/// What the workers of one process share.
pub struct Shared {
    pub deployment: Deployment,
    pub sandbox: Arc<Sandbox>,
    pub events: SyncSender<Event>,
    pub budget: Budget,
    /// How many more records sources may read, if there is a limit.
    pub records_left: Option<Mutex<u64>>,
    pub orders: Mutex<Orders>,
    /// The plan that takes over at the next cut, or took over at the last.
    pub standby: Mutex<Option<Arc<Standby>>>,
    /// Ends all work, even a call into a function.
    pub cancelled: Arc<AtomicBool>,
}

/// The commands so far, summed up.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Orders {
    /// How many epochs sources are to end.
    pub barriers: u64,
    /// Whether the last of them is a checkpoint with keyed state.
    pub stores_state: bool,
    /// The last epoch after which the code changes.
    pub cut: Option<u64>,
    pub hurried: Option<u64>,
    pub is_paused: bool,
    /// By node.
    pub may_end: BTreeSet<usize>,
    pub is_released: bool,
    /// By alignment group.
    pub slowest: BTreeMap<usize, i64>,
    /// How often each output has been asked for a sample.
    pub samples: BTreeMap<Output, u64>,
    pub is_stopping: bool,
    /// As stopping, but time ends too.
    pub is_draining: bool,
    pub shut_down: bool,
}

impl Shared {
    pub fn orders(&self) -> MutexGuard<'_, Orders> {
        lock(&self.orders)
    }

    pub fn report(&self, event: Event) {
        // No one listens only once the attempt is being shut down.
        let _ = self.events.send(event);
    }

    /// Reports the first fault, and stops every worker, since later faults would only be its echoes.
    pub fn fail(&self, report: Report) {
        if !self.cancelled.swap(true, Ordering::Relaxed) {
            self.report(Event::Failed(report));
        }
    }
}

/// What one worker's chains share.
pub struct Context {
    pub shared: Arc<Shared>,
    pub subtask: usize,
    /// The orders as this worker last saw them.
    pub orders: RefCell<Orders>,
    pub clock: Clock,
    pub namer: Namer,
    pub scribe: RefCell<Scribe>,
    /// Waits for the disk in its place, since keys that leave memory hold the stream up until the scribe has them.
    pub syncer: RefCell<Scribe>,
}

/// An edge whose sending chain has been built.
type Sent<'scope> = (Stream<'scope, u64, Vec<Envelope>>, SideChannel);

pub fn run(allocator: Allocator, shared: Arc<Shared>) {
    let mut worker = Worker::new(Config::default(), allocator, Some(Instant::now()));
    let (subtask, dataflow) = (worker.index(), worker.next_dataflow_index());
    let namer = Namer::new(shared.deployment.mark.attempt, &subtask.to_string());
    let [scribe, syncer] = [(); 2].map(|()| Scribe::new(&shared).into());
    let context =
        Rc::new(Context { shared, subtask, orders: RefCell::default(), clock: system_clock(), namer, scribe, syncer });
    let chains = worker.dataflow::<u64, _, _>(|scope| {
        let splits = Deals::new(&context.shared.deployment.plan);
        let (mut sent, chains) = (HashMap::new(), 0..context.shared.deployment.plan.chains());
        Vec::from_iter(chains.map(|chain| build(scope, &context, chain, &splits, &mut sent)))
    });
    loop {
        let news =
            Some(context.shared.orders()).filter(|orders| **orders != *context.orders.borrow()).map(|it| it.clone());
        match news {
            Some(orders) if orders.shut_down => return worker.drop_dataflow(dataflow),
            Some(orders) => {
                context.orders.replace(orders);
                chains.iter().for_each(Activator::activate);
            }
            None => {}
        }
        worker.step_or_park(None);
    }
}

/// Every worker builds every chain, as timely requires; one without a subtask of it leaves it empty.
fn build<'scope>(
    scope: Scope<'scope, u64>,
    context: &Rc<Context>,
    chain: usize,
    splits: &Deals,
    sent: &mut HashMap<usize, Sent<'scope>>,
) -> Activator {
    let Deployment { plan, credit, .. } = &context.shared.deployment;
    let mut builder = OperatorBuilder::new(format!("chain {chain}"), scope);
    let address = builder.operator_info().address;
    let (mut inbox, mut inputs) = (Inbox::new(context.subtask), Vec::new());
    let (mut outboxes, mut outputs) = (Vec::new(), Vec::new());
    for (at, edge) in plan.edges.iter().enumerate() {
        let (from, to) = (plan.nodes[edge.from].chain, plan.nodes[edge.to].chain);
        if let Some((stream, side)) = (to == chain).then(|| sent.remove(&at)).flatten() {
            inputs.push(builder.new_input(stream, Exchange::new(|envelope: &Envelope| envelope.receiver as u64)));
            inbox.add_edge(plan, at, side);
        } else if from == chain && to != chain {
            let ((output, stream), (side, signals)) =
                (builder.new_output(), SideChannel::new(scope.worker(), &address));
            outboxes.push((at, Outbox::new(plan, edge, context.subtask, *credit, side.clone(), signals)));
            outputs.push(output);
            sent.insert(at, (stream, side));
        }
    }

    let is_present = plan.nodes.iter().any(|node| node.chain == chain && context.subtask < node.parallelism);
    let alarm = Arc::new(Alarm {
        rung: AtomicBool::new(false),
        activator: scope.worker().sync_activator_for(address.to_vec()),
    });
    let opened =
        is_present.then(|| Chain::open(context.clone(), chain, inbox, outboxes, splits, &Waker::from(alarm.clone())));
    let mut chain = opened.and_then(|opened| opened.map_err(|report| context.shared.fail(report)).ok());
    let (context, activator, mut timer) = (context.clone(), scope.activator_for(address.clone()), None);
    builder.build_reschedule(move |mut capabilities| {
        capabilities.retain(|_| is_present);
        move |frontiers| {
            let Some(chain) = chain.as_mut() else { return is_present };
            alarm.rung.swap(false, Ordering::AcqRel);
            let mut received = Ok(());
            for (edge, input) in inputs.iter_mut().enumerate() {
                input.for_each(|_, envelopes| {
                    if let Err(report) = envelopes.drain(..).try_for_each(|it| chain.inbox.receive(edge, it)) {
                        received = Err(report);
                    }
                });
            }
            // Another process may have had the order first, but only the order says what a barrier is for.
            let barriers = context.orders.borrow().barriers;
            // An empty frontier means that a sender is gone, not that it has finished the epoch.
            let complete_below =
                frontiers.iter().map(|frontier| frontier.frontier().first().copied().unwrap_or(0)).min();
            match received.and_then(|()| chain.run(complete_below.unwrap_or(barriers).min(barriers))) {
                Ok(Next::Now) => activator.activate(),
                Ok(Next::At(time)) if timer.is_none_or(|set| time < set || set <= Instant::now()) => {
                    activator.activate_after(timer.insert(time).saturating_duration_since(Instant::now()));
                }
                Ok(Next::At(_) | Next::WhenWoken) => {}
                Err(report) if context.orders.borrow().cut.is_some_and(|cut| cut + 1 == chain.epoch()) => {
                    chain.halt();
                    context.shared.report(Event::FailedAfterCut(report));
                }
                Err(report) => {
                    chain.report_counts();
                    context.shared.fail(report);
                }
            }
            let epoch = chain.epoch();
            for ((outbox, output), capability) in chain.outboxes.iter_mut().zip(&mut outputs).zip(&mut capabilities) {
                output.activate().give(capability, &mut outbox.envelopes);
                outbox.envelopes.clear();
                capability.downgrade(&epoch);
            }
            // Otherwise timely would shut down a chain that has neither inputs nor outputs.
            true
        }
    });
    scope.activator_for(address)
}

/// Wakes a chain from another thread. Many rings before it runs count as one.
struct Alarm {
    rung: AtomicBool,
    activator: SyncActivator,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        if !self.rung.swap(true, Ordering::AcqRel) {
            // It fails only if the worker has ended.
            let _ = self.activator.activate();
        }
    }
}
