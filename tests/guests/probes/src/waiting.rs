//! Functions that always have more to do, or never anything, or wait to be opened.

use std::io::Read;
use std::net::TcpStream;
use std::time::Duration;

use weir_sdk::{Context, Emitter, Error, Open, Record, Subtask, Timer};

use crate::plain::Number;

/// Its timer is due again before it has returned.
#[weir_sdk::process(on_timer = poll)]
pub fn keep_polling(_: Number, (): &mut (), cx: &mut Context<i64>) {
    cx.set_timer(Timer::Processing(cx.now()));
}

fn poll(_: Timer, (): &mut (), cx: &mut Context<i64>) {
    std::thread::sleep(Duration::from_millis(3));
    cx.emit(1);
    cx.set_timer(Timer::Processing(cx.now() + Duration::from_millis(1)));
}

/// Emits nothing, and logs how often it has been asked.
#[weir_sdk::source]
pub fn count_calls(calls: Option<i64>, _: &mut Emitter<i64>) -> Option<i64> {
    let calls = calls.unwrap_or(0) + 1;
    println!("call {calls}.");
    Some(calls)
}

#[derive(Record)]
pub struct Gate {
    address: String,
    /// Another number makes a swap open the function anew.
    generation: i64,
}

/// It is open once whoever listens at the gate has hung up.
pub struct Admitted;

impl Open for Admitted {
    type Config = Gate;

    fn open(gate: Gate, _: Subtask) -> Result<Self, Error> {
        TcpStream::connect(gate.address)?.read_to_end(&mut Vec::new())?;
        Ok(Self)
    }
}

#[weir_sdk::filter]
pub fn pass_gate(_: Number, _: &mut Admitted) -> bool {
    true
}
