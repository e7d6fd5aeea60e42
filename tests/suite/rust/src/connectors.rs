//! A source and a sink.

use weir_sdk::{Emitter, Error, NoConfig, Open, Record, Subtask};

#[derive(Record)]
pub struct Limit {
    to: i64,
}

/// The numbers of one subtask.
pub struct Share {
    first: i64,
    step: i64,
    to: i64,
}

impl Open for Share {
    type Config = Limit;

    fn open(Limit { to }: Limit, Subtask { index, count }: Subtask) -> Result<Self, Error> {
        Ok(Self { first: if index == 0 { count } else { index }.into(), step: count.into(), to })
    }
}

#[weir_sdk::source]
pub fn count_up(last: Option<i64>, out: &mut Emitter<i64>, share: &mut Share) -> Option<i64> {
    let from = last.map_or(share.first, |last| last + share.step);
    (from..=share.to).step_by(share.step as usize).take(100).inspect(|&number| out.emit(number)).last()
}

pub struct Held(Vec<i64>);

impl Open for Held {
    type Config = NoConfig;

    fn open(_: NoConfig, _: Subtask) -> Result<Self, Error> {
        Ok(Self(Vec::new()))
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.0.drain(..).for_each(|number| println!("delivered {number}"));
        Ok(())
    }
}

#[weir_sdk::sink]
pub fn collect(number: i64, held: &mut Held) -> Result<(), &'static str> {
    assert!(number != 13, "crashed on purpose");
    if number < 0 {
        return Err("negative value");
    }
    held.0.push(number);
    Ok(())
}
