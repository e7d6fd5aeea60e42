//! A process function whose records tell it what to do, so that a test can put its state and timers through anything.

use weir_sdk::{Context, ListState, MapState, Record, State, Timer, Timestamp, ValueState};

#[derive(Record)]
pub struct Order<'a> {
    act: &'a str,
    n: i64,
}

#[derive(State)]
pub struct Memory {
    value: ValueState<i64>,
    list: ListState<i64>,
    map: MapState<i64, String>,
}

#[weir_sdk::process(on_timer = ring)]
pub fn obey(order: Order<'_>, memory: &mut Memory, cx: &mut Context<&str, &str>) -> Result<(), &'static str> {
    let (n, later) = (order.n, Timestamp(cx.time().ok_or("no time")?.0 + order.n));
    match order.act {
        "add" => *memory.value.or_default() += n,
        "forget" => drop(memory.value.take()),
        "push" => memory.list.push(n),
        "take" => cx.emit(&format!("took {:?}", memory.list.take())),
        "put" => memory.map.insert(n % 4, n.to_string()),
        "remove" => cx.emit(&format!("removed {:?}", memory.map.remove(n % 4))),
        "clear" => memory.map.clear(),
        "set" => cx.set_timer(Timer::Event(later)),
        "delete" => cx.delete_timer(Timer::Event(later)),
        "show" => show(memory, cx),
        other => {
            memory.list.push(-1);
            cx.set_timer(Timer::Event(later));
            cx.emit("never seen");
            assert!(other == "fail");
            return Err("told to fail");
        }
    }
    Ok(())
}

fn ring(timer: Timer, memory: &mut Memory, cx: &mut Context<&str, &str>) -> Result<(), &'static str> {
    let time = timer.time().0;
    match time.rem_euclid(9) {
        0 => cx.set_timer(Timer::Event(Timestamp(time + 2))),
        3 => cx.set_timer(Timer::Event(Timestamp(time - 2))),
        4 => cx.delete_timer(Timer::Event(Timestamp(time + 1))),
        5 => memory.list.push(time),
        6 => return Err("a bad time"),
        _ => {}
    }
    show(memory, cx);
    Ok(())
}

fn show(memory: &mut Memory, cx: &mut Context<&str, &str>) {
    let entries = Vec::from_iter(memory.map.iter());
    cx.emit(&format!("{} has {:?} {:?} {entries:?}", cx.key(), memory.value.get(), memory.list.items()));
}
