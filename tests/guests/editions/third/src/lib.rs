//! The third edition, whose functions have other types.

use weir_sdk::{BroadcastState, Context, Emitter, ListState, MapState, Record, State, ValueState, Window};

#[derive(Record)]
struct Number {
    value: i64,
}

#[derive(Record)]
struct OldTotal {
    key: i64,
    value: i64,
    count: i64,
    generation: i64,
    mapped: i64,
    reduced: i64,
}

/// Its key is in another column.
#[derive(Record)]
struct Total {
    value: i64,
    tally: String,
    key: i64,
}

#[derive(Record)]
struct Tagging {
    keys: Option<i64>,
}

#[weir_sdk::map]
fn tag(Number { value }: Number, tagging: &Tagging) -> Total {
    Total { value, tally: "1".into(), key: value % tagging.keys.unwrap_or(100) }
}

#[weir_sdk::reduce]
fn add(total: Total, next: Total) -> Result<Total, std::num::ParseIntError> {
    Ok(Total { tally: (total.tally.parse::<i64>()? + 1).to_string(), ..next })
}

#[weir_sdk::migrate]
fn spell_out(old: OldTotal) -> Result<Total, &'static str> {
    match old.generation {
        13 => Err("unlucky"),
        _ => Ok(Total { value: old.value, tally: old.count.to_string(), key: old.key }),
    }
}

/// It has a field more, and no migration.
#[derive(Record)]
struct Sum {
    key: i64,
    count: i64,
    value: i64,
}

#[weir_sdk::reduce]
fn sum(total: Sum, next: Sum) -> Sum {
    Sum { count: total.count + next.count, ..next }
}

#[derive(Record)]
struct WithBonus {
    value: i64,
    bonus: i64,
}

#[derive(Record)]
struct Marked {
    value: i64,
    edition: i64,
    bonus: i64,
}

#[weir_sdk::flat_map]
fn mark(WithBonus { value, bonus }: WithBonus, out: &mut Emitter<Marked>) {
    out.emit(Marked { value, edition: 3, bonus });
}

#[derive(Record)]
struct Tallied {
    tally: String,
    value: i64,
}

#[weir_sdk::migrate]
fn without_tally(Number { value }: Number) -> Tallied {
    Tallied { tally: String::new(), value }
}

#[weir_sdk::window]
fn gather(_: Window<i64>, all: Vec<Tallied>, out: &mut Emitter<Marked>) {
    all.into_iter()
        .for_each(|Tallied { tally, value }| out.emit(Marked { value, edition: 3, bonus: tally.len() as i64 }));
}

#[weir_sdk::key]
fn last_digit(number: Number) -> i64 {
    number.value % 10
}

#[derive(Record)]
struct Count {
    count: i32,
}

#[derive(Record)]
struct WiderCount {
    remark: Option<String>,
    count: i64,
}

/// In another order, and each of another type.
#[derive(State)]
struct Memory {
    names: BroadcastState<i64, i64>,
    by_parity: MapState<i64, WiderCount>,
    values: ListState<String>,
    seen: ValueState<i64>,
}

#[weir_sdk::migrate]
fn unwrap_count(old: Count) -> i64 {
    old.count.into()
}

#[weir_sdk::migrate]
fn to_text(old: i64) -> String {
    old.to_string()
}

#[derive(Record)]
struct Recalled {
    value: i64,
    seen: i64,
    listed: i64,
    of_parity: i64,
    name: i64,
    edition: i64,
}

#[weir_sdk::process(on_right = learn)]
fn remember(Number { value }: Number, memory: &mut Memory, cx: &mut Context<Recalled>) {
    *memory.seen.or_default() += 1;
    let of_parity = memory.by_parity.get(value % 2).map_or(0, |own| own.count) + 1;
    memory.by_parity.insert(value % 2, WiderCount { remark: None, count: of_parity });
    memory.values.push(value.to_string());
    let digit = (value % 10).to_string();
    let listed = memory.values.items().iter().filter(|text| text.ends_with(&digit)).count() as i64;
    let (seen, name) = (*memory.seen.or_default(), memory.names.get(7).copied().unwrap_or(0));
    cx.emit(Recalled { value, seen, listed, of_parity, name, edition: 3 });
}

fn learn(_: Number, _: &mut Memory, _: &mut Context<Recalled>) {}

weir_sdk::export!(tag, add, spell_out, sum, mark, without_tally, gather, last_digit, unwrap_count, to_text, remember);
