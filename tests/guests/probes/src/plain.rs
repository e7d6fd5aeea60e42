//! Functions that behave.

use weir_sdk::{Emitter, Error, Json, Open, Record, Subtask, Timestamp};

#[derive(Record)]
pub struct Address<'a> {
    city: &'a str,
    zip: Option<i32>,
}

#[derive(Record)]
pub struct Everything<'a> {
    flag: Option<bool>,
    small: Option<i32>,
    large: Option<i64>,
    ratio: Option<f64>,
    #[weir(rename = "Some text")]
    text: Option<String>,
    raw: Option<&'a [u8]>,
    at: Option<Timestamp>,
    any: Option<Json<&'a str>>,
    grid: Option<Vec<Vec<Option<i64>>>>,
    homes: Option<Vec<Option<Address<'a>>>>,
}

#[weir_sdk::map]
pub fn echo(record: Everything<'_>) -> Everything<'_> {
    record
}

#[derive(Record)]
pub struct Number {
    pub value: i64,
}

#[derive(Record)]
pub struct Times {
    times: i64,
}

#[weir_sdk::flat_map]
pub fn copies(number: Number, out: &mut Emitter<i64>, config: &Times) {
    (0..config.times).for_each(|_| out.emit(number.value));
}

#[weir_sdk::filter]
pub fn is_odd(number: Number) -> bool {
    number.value % 2 != 0
}

#[weir_sdk::map]
pub fn next(number: Number) -> i64 {
    number.value + 1
}

#[weir_sdk::map]
pub fn parse(text: &str) -> Result<i64, std::num::ParseIntError> {
    text.parse()
}

#[weir_sdk::key]
pub fn last_digit(number: Number) -> i64 {
    number.value % 10
}

#[derive(Record)]
pub struct Person<'a> {
    address: Address<'a>,
}

#[derive(Record)]
pub struct City {
    city: String,
}

#[weir_sdk::map]
pub fn city(person: Person<'_>) -> City {
    City { city: person.address.city.to_uppercase() }
}

pub struct Tally(i64);

#[derive(Record)]
pub struct Label {
    label: String,
    start: Option<i64>,
}

impl Open for Tally {
    type Config = Label;

    fn open(config: Label, subtask: Subtask) -> Result<Self, Error> {
        eprintln!("opened {} as {} of {}", config.label, subtask.index, subtask.count);
        Ok(Self(config.start.unwrap_or(0)))
    }

    fn close(self) -> Result<(), Error> {
        print!("closed at {}", self.0);
        if self.0 < 0 { Err("the tally is negative".into()) } else { Ok(()) }
    }
}

#[weir_sdk::filter]
pub fn tally(_: Number, tally: &mut Tally) -> bool {
    tally.0 += 1;
    true
}

/// Every kind of product that needs more than 64 bits.
#[weir_sdk::map]
pub fn products(factors: Vec<i64>) -> String {
    let [a, b, c, d] = factors[..] else { return String::new() };
    let wide = |high: i64, low: i64| i128::from(high) << 64 ^ i128::from(low);
    format!("{:?}", (a.checked_mul(b), (a as u64).checked_mul(b as u64), wide(c, a).wrapping_mul(wide(d, b))))
}
