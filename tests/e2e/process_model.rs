//! The process operator, the sandbox and the SDK together, against a naive model that goes event by event. Batches are of
//! random sizes, and between some new subtasks take over from the frozen state: for half of the seeds, another number of
//! them, with too little memory.

#[path = "../../runtime/operators/src/harness/subtasks.rs"]
#[allow(dead_code, reason = "the tests of the other operators use the rest")]
mod subtasks;

use std::collections::{BTreeMap, BTreeSet};

use weir_operators::{Function, Operator, Output, system_clock};
use weir_plan::{Module, Node, Operation, Side};
use weir_record::{Batch, END_OF_TIME, FieldPath, Value};
use weir_sandbox::{Sandbox, Sandboxed, Settings};
use weir_state::Budget;

use self::subtasks::{Subtasks, Turn};
use crate::engine;
use crate::support::{Folder, kept, module};

const ACTS: [&str; 16] = [
    "add", "forget", "push", "push", "take", "put", "put", "remove", "clear", "set", "set", "set", "delete", "show",
    "show", "fail",
];

struct Order {
    key: &'static str,
    act: &'static str,
    n: i64,
    time: i64,
    /// The watermark after it, if that rises.
    then: Option<i64>,
}

fn orders(random: &mut fastrand::Rng) -> Vec<Order> {
    let (lag, mut now, mut watermark) = (random.i64(0..12), 0, i64::MIN);
    let order = |place| {
        now += if random.u8(..50) == 0 { 30 } else { random.i64(0..2) };
        let (time, key) =
            (now - random.i64(0..8), random.choice(["a", "b", "a key that is too long to pack"]).unwrap());
        let then = Some(if place == 399 { END_OF_TIME } else { time - lag - 1 }).filter(|&mark| mark > watermark);
        watermark = then.unwrap_or(watermark);
        let act = if random.u8(..150) == 0 { "panic" } else { random.choice(ACTS).unwrap() };
        Order { key, act, n: random.i64(-12..12), time, then }
    };
    (0..400).map(order).collect()
}

#[derive(Default)]
struct Memory {
    value: Option<i64>,
    list: Vec<i64>,
    map: BTreeMap<i64, String>,
    deadline: Option<i64>,
}

/// Each output with its watermark and its time, and how many records and timers failed.
type Outcome = (Vec<(i64, i64, String)>, usize);

fn model(orders: &[Order], ttl: Option<i64>) -> Outcome {
    let (mut memories, mut timers) = (BTreeMap::<&str, Memory>::new(), BTreeSet::new());
    let (mut outputs, mut failures, mut watermark) = (Vec::new(), 0, i64::MIN);
    let shown =
        |key: &str, it: &Memory| format!("{key} has {:?} {:?} {:?}", it.value, it.list, Vec::from_iter(&it.map));
    let expire = |memory: &mut Memory, watermark| {
        if memory.deadline.is_some_and(|deadline| deadline <= watermark) {
            *memory = Memory::default();
        }
    };
    let renew = |memory: &mut Memory, time: i64| memory.deadline = ttl.map(|ttl| time + ttl).max(memory.deadline);
    for &Order { key, act, n, time, then } in orders {
        let memory = memories.entry(key).or_default();
        expire(memory, watermark);
        let mut emit = |text| outputs.push((watermark, time, text));
        let before = (memory.value.is_some(), memory.list.len(), memory.map.len());
        match act {
            "add" => *memory.value.get_or_insert(0) += n,
            "forget" => memory.value = None,
            "push" => memory.list.push(n),
            "take" => emit(format!("took {:?}", std::mem::take(&mut memory.list))),
            "put" => drop(memory.map.insert(n % 4, n.to_string())),
            "remove" => emit(format!("removed {:?}", memory.map.remove(&(n % 4)))),
            "clear" => memory.map.clear(),
            "set" => drop(timers.insert((time + n, key))),
            "delete" => drop(timers.remove(&(time + n, key))),
            "show" => emit(shown(key, memory)),
            _ => failures += 1,
        }
        if ["add", "put", "clear"].contains(&act)
            || before != (memory.value.is_some(), memory.list.len(), memory.map.len())
        {
            renew(memory, time);
        }
        while let Some((time, key)) = timers.first().copied().filter(|&(time, _)| Some(time) <= then) {
            timers.pop_first();
            let memory = memories.entry(key).or_default();
            expire(memory, time.max(watermark));
            match time.rem_euclid(9) {
                0 => drop(timers.insert((time + 2, key))),
                3 => drop(timers.insert((time - 2, key))),
                4 => drop(timers.remove(&(time + 1, key))),
                5 => {
                    memory.list.push(time);
                    renew(memory, time);
                }
                6 => {
                    failures += 1;
                    continue;
                }
                _ => {}
            }
            outputs.push((watermark, time, shown(key, memory)));
        }
        watermark = then.unwrap_or(watermark);
    }
    outputs.sort();
    (outputs, failures)
}

fn open(node: &Node, module: &weir_sandbox::Module, budget: &Budget) -> Box<dyn Operator> {
    let mut open = |planned: &weir_plan::Function| {
        let (signature, limits, log) = (planned.signature.clone(), planned.limits, Box::new(drop));
        let settings = Settings {
            signature,
            config: Vec::new(),
            secrets: Vec::new(),
            limits,
            grants: <_>::default(),
            subtask: 0,
            subtasks: 1,
            cancelled: <_>::default(),
            log,
        };
        Ok(Box::new(Sandboxed::open(module, settings)?) as Box<dyn Function>)
    };
    weir_operators::operator(node, &system_clock(), budget, &mut open).unwrap()
}

fn run(node: &Node, module: &weir_sandbox::Module, mut orders: &[Order], random: &mut fastrand::Rng) -> Outcome {
    let (own_node, module) = (node.clone(), module.clone());
    let mut subtasks = Subtasks::new(&[FieldPath::top(0)], Box::new(move |budget| open(&own_node, &module, budget)));
    let (most, is_rough) = (random.choice([1, 5, 60, 400]).unwrap(), random.bool());
    let (mut outputs, mut failures) = (Vec::new(), 0);
    subtasks.restart_at_random(is_rough, random);
    while !orders.is_empty() {
        let (own, later) = orders.split_at(random.usize(1..=most.min(orders.len())));
        let rows = own.iter().map(|order| vec![order.key.into(), order.act.into(), order.n.into(), order.time.into()]);
        let mut batch = Batch::from_rows(&node.input, &Vec::from_iter(rows));
        batch.times = Some(own.iter().map(|order| order.time).collect());
        (1..).zip(own).for_each(|(rows, order)| order.then.into_iter().for_each(|mark| batch.marks.push(rows, mark)));
        for Turn { output: Output { records, rejections, .. }, watermark, .. } in subtasks.process(Side::Left, batch) {
            let text =
                |row| if let [Value::Text(text)] = &records.row(row)[..] { text.clone() } else { unreachable!() };
            let own = records.marks.by_row(watermark).zip(records.times.as_deref().unwrap_or_default()).enumerate();
            outputs.extend(own.map(|(row, (watermark, &time))| (watermark, time, text(row))));
            failures += rejections.len();
        }
        if random.usize(..100) < most.min(30) {
            subtasks.restart_at_random(is_rough, random);
        } else if !is_rough || random.u8(..4) == 0 {
            subtasks.freeze();
        }
        orders = later;
    }
    let has_ttl = matches!(&node.operation, Operation::Process(process) if process.ttl.is_some());
    // The end of the input drops no state, but the watermarks of the input after a savepoint do.
    subtasks.process(Side::Left, Batch::of_watermark(weir_record::MAX_TIME));
    assert!(!has_ttl || subtasks.stored() == 0);
    outputs.sort();
    (outputs, failures)
}

#[test]
fn state_timers_and_failures_equal_the_model_at_any_batch_size() {
    let sandbox = Sandbox::new(Some(&kept("modules"))).unwrap();
    let automaton = sandbox.load(&std::fs::read(module("tests/guests/automaton")).unwrap()).unwrap();
    let planned =
        Module { alias: "m".into(), digest: automaton.digest().into(), functions: automaton.functions().to_vec() };
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        let ttl = random.bool().then(|| random.i64(1..40));
        let job = format!(
            "modules: {{ m: m.wasm }}
steps:
- source: {{ type: collection, records: [], schema: {{ key: string, act: string, n: int64, ts: timestamp }}, event_time: {{ field: ts }} }}
- {{ id: obey, key_by: [key], process: m.obey{} }}
- sink: {{ type: discard }}",
            ttl.map(|ttl| format!(", ttl: {ttl}ms")).unwrap_or_default()
        );
        let plan = engine::plan(&Folder::new(), &job, &planned, 1);
        let orders = orders(&mut random);
        let (outcome, expected) =
            (run(&plan.nodes[plan.steps[1].node], &automaton, &orders, &mut random), model(&orders, ttl));
        let first = outcome.0.iter().zip(&expected.0).find(|(own, expected)| own != expected);
        assert!(outcome == expected, "seed {seed}, ttl {ttl:?}: {first:?}; {} and {} failures", outcome.1, expected.1);
    }
}
