//! Functions that go wrong on purpose.

use std::hint::black_box;
use std::time::Duration;

use weir_sdk::{Emitter, Error, Open, Record, Subtask};

use crate::plain::Number;

#[derive(Record)]
pub struct Mischief {
    /// What to do.
    how: String,
    /// On the multiples of which number.
    every: i64,
    /// The file or address to reach for.
    target: Option<String>,
}

impl Mischief {
    pub fn strike(&self, value: i64) -> Result<i64, Error> {
        if value % self.every != 0 {
            return Ok(value);
        }
        let target = self.target.as_deref().unwrap_or_default();
        match self.how.as_str() {
            "loop" => loop {
                black_box(value);
            },
            "sleep" => std::thread::sleep(Duration::from_secs(3600)),
            "allocate" => loop {
                black_box(vec![1_u8; 1 << 20]).leak();
            },
            "recurse" => return Ok(recurse::<1>(value)),
            "recurse-with-large-frames" => return Ok(recurse::<1000>(value)),
            "panic" => panic!("cannot stand {value}"),
            "overflow" => return Ok(value + black_box(i64::MAX)),
            "exit" => std::process::exit(3),
            "file" => drop(std::fs::read(target)?),
            "socket" => drop(std::net::TcpStream::connect(target)?),
            "outage" => return Err(Error::temporary("the service is down")),
            other => return Err(format!("{other} {value}").into()),
        }
        Ok(value)
    }
}

fn recurse<const WORDS: usize>(depth: i64) -> i64 {
    if black_box(false) {
        return 0;
    }
    let frame = [depth; WORDS];
    if WORDS > 1 {
        black_box(&frame);
    }
    recurse::<WORDS>(depth + 1).rotate_left(1) ^ frame[0]
}

#[weir_sdk::map]
pub fn misbehave(value: i64, mischief: &Mischief) -> Result<i64, Error> {
    mischief.strike(value)
}

#[weir_sdk::filter]
pub fn misbehave_in_filter(value: i64, mischief: &Mischief) -> Result<bool, Error> {
    mischief.strike(value).map(|_| true)
}

#[weir_sdk::flat_map]
pub fn misbehave_in_flat_map(value: i64, out: &mut Emitter<i64>, mischief: &Mischief) -> Result<(), Error> {
    out.emit(value);
    mischief.strike(value).map(drop)
}

#[weir_sdk::key]
pub fn misbehave_in_key(value: i64, mischief: &Mischief) -> Result<i64, Error> {
    mischief.strike(value)
}

#[weir_sdk::reduce]
pub fn misbehave_in_reduce(total: i64, next: i64, mischief: &Mischief) -> Result<i64, Error> {
    Ok(total + mischief.strike(next)?)
}

pub struct Doomed;

impl Open for Doomed {
    type Config = Mischief;

    fn open(mischief: Mischief, _: Subtask) -> Result<Self, Error> {
        mischief.strike(0).map(|_| Self)
    }
}

#[weir_sdk::map]
pub fn misbehave_in_open(value: i64, _: &mut Doomed) -> i64 {
    value
}

#[weir_sdk::partition]
pub fn same_partition(value: i64, _: u32) -> u32 {
    value as u32
}

/// No record goes past the memory limit alone.
#[weir_sdk::map]
pub fn leak(value: i64) -> i64 {
    black_box(vec![1_u8; 1 << 20]).leak();
    value
}

/// No record goes past the time limit alone.
#[weir_sdk::map]
pub fn dawdle(value: i64) -> i64 {
    std::thread::sleep(Duration::from_millis(if value > 300 { 60 } else { 0 }));
    value
}

#[weir_sdk::map]
pub fn environment(_: i64) -> Vec<String> {
    std::env::vars().map(|(name, _)| name).chain(std::env::args()).collect()
}

/// Holds a stream of consecutive numbers to 50,000 a second, however fast the machine is.
#[weir_sdk::filter]
pub fn amble(number: Number) -> bool {
    if number.value % 100 == 0 {
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}

pub struct Stamina(i64);

#[derive(Record)]
pub struct Endurance {
    records: i64,
}

impl Open for Stamina {
    type Config = Endurance;

    fn open(config: Endurance, _: Subtask) -> Result<Self, Error> {
        Ok(Self(config.records))
    }
}

/// Has an outage after so many records, which a restart cures.
#[weir_sdk::filter]
pub fn tire(_: Number, stamina: &mut Stamina) -> Result<bool, Error> {
    stamina.0 -= 1;
    if stamina.0 < 0 { Err(Error::temporary("out of breath")) } else { Ok(true) }
}
