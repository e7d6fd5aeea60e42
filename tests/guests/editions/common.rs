//! The functions that the first two editions have alike, but for the edition that they put in their output.

use std::hint::black_box;

use weir_sdk::{BroadcastState, Context, Emitter, Error, ListState, MapState, Open, Record, State, Subtask};
use weir_sdk::{ValueState, Window};

use crate::EDITION;

#[derive(Record)]
pub struct Number {
    pub value: i64,
}

#[derive(Record)]
pub struct Tagging {
    /// How many keys there are; 100 by default.
    keys: Option<i64>,
    generation: Option<i64>,
    /// How hard to work for each record.
    toil: Option<i64>,
    /// Printed for the first record.
    greeting: Option<String>,
}

#[derive(Record)]
pub struct Total {
    key: i64,
    value: i64,
    count: i64,
    generation: i64,
    mapped: i64,
    reduced: i64,
}

/// Makes the batches of a sequence in two splits an eighth as long, and leaves no gap in either split's values.
#[weir_sdk::flat_map]
pub fn shrink(Number { value }: Number, out: &mut Emitter<Number>) {
    if value % 16 < 2 {
        out.emit(Number { value: value / 16 * 2 + value % 2 });
    }
}

#[weir_sdk::map]
pub fn tag(Number { value }: Number, tagging: &Tagging) -> Total {
    (0..tagging.toil.unwrap_or(0)).for_each(|round| _ = black_box(round));
    if let Some(greeting) = tagging.greeting.as_ref().filter(|_| value == 0) {
        println!("{greeting}");
    }
    let (key, generation) = (value % tagging.keys.unwrap_or(100), tagging.generation.unwrap_or(0));
    Total { key, value, count: 1, generation, mapped: EDITION, reduced: EDITION }
}

#[weir_sdk::reduce]
pub fn add(total: Total, next: Total) -> Total {
    Total { count: total.count + next.count, reduced: EDITION, ..next }
}

/// The second edition cannot bear any record.
#[weir_sdk::filter]
pub fn fussy(number: Number) -> bool {
    assert!(black_box(EDITION) == 1, "will not have {}", number.value);
    true
}

/// The first edition cannot bear one.
#[weir_sdk::filter]
pub fn fragile(number: Number) -> bool {
    assert!(black_box(EDITION) == 2 || number.value != 3000, "poisoned");
    true
}

pub struct Door;

#[derive(Record)]
pub struct Lock {
    is_locked: Option<bool>,
}

impl Open for Door {
    type Config = Lock;

    fn open(lock: Lock, _: Subtask) -> Result<Self, Error> {
        if lock.is_locked == Some(true) { Err("the door is locked".into()) } else { Ok(Self) }
    }

    fn close(self) -> Result<(), Error> {
        println!("edition {EDITION} is closed");
        Ok(())
    }
}

#[weir_sdk::filter]
pub fn enter(_: Number, _: &mut Door) -> bool {
    true
}

#[weir_sdk::filter]
pub fn chatter(number: Number) -> bool {
    println!("{:x<200}", number.value);
    true
}

#[weir_sdk::filter]
pub fn sieve(number: Number) -> bool {
    EDITION == 1 || number.value % 2 == 0
}

#[derive(Record)]
pub struct Marked {
    value: i64,
    edition: i64,
}

#[weir_sdk::flat_map]
pub fn mark(Number { value }: Number, out: &mut Emitter<Marked>) {
    out.emit(Marked { value, edition: EDITION });
}

#[weir_sdk::key]
pub fn last_digit(number: Number) -> i64 {
    number.value % 10
}

#[weir_sdk::partition]
pub fn place(_: i64, _: u32) -> u32 {
    EDITION as u32 - 1
}

#[weir_sdk::window]
pub fn gather(_: Window<i64>, numbers: Vec<Number>, out: &mut Emitter<Marked>) {
    numbers.into_iter().for_each(|Number { value }| out.emit(Marked { value, edition: EDITION }));
}

#[derive(Record)]
pub struct Count {
    count: i32,
}

#[derive(State)]
pub struct Memory {
    seen: ValueState<Count>,
    values: ListState<i64>,
    by_parity: MapState<i64, Count>,
    names: BroadcastState<i64, Count>,
}

#[derive(Record)]
pub struct Recalled {
    value: i64,
    seen: i64,
    listed: i64,
    of_parity: i64,
    name: i64,
    edition: i64,
}

/// The first three counts are equal, if no state is lost.
#[weir_sdk::process(on_right = learn)]
pub fn remember(Number { value }: Number, memory: &mut Memory, cx: &mut Context<Recalled>) {
    let seen = memory.seen.get().map_or(0, |seen| seen.count) + 1;
    let of_parity = memory.by_parity.get(value % 2).map_or(0, |own| own.count) + 1;
    memory.seen.set(Count { count: seen });
    memory.by_parity.insert(value % 2, Count { count: of_parity });
    memory.values.push(value);
    let (listed, name) = (memory.values.items().len() as i64, memory.names.get(7).map_or(0, |name| name.count).into());
    cx.emit(Recalled { value, seen: seen.into(), listed, of_parity: of_parity.into(), name, edition: EDITION });
}

fn learn(Number { value }: Number, memory: &mut Memory, _: &mut Context<Recalled>) {
    memory.names.insert(value, Count { count: 49 });
}
