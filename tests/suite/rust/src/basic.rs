//! The functions of every SDK.

use weir_sdk::{Emitter, Error, Open, Record, Subtask};

use crate::records::{Count, Note, Sparse, Whole};

#[weir_sdk::map]
pub fn echo(record: Whole<'_>) -> Whole<'_> {
    record
}

#[weir_sdk::map]
pub fn echo_sparse(record: Sparse) -> Sparse {
    record
}

#[weir_sdk::map]
pub fn negate(number: i64) -> Result<i64, &'static str> {
    number.checked_neg().ok_or("cannot negate")
}

#[weir_sdk::map]
pub fn parse(text: &str) -> Result<i64, Error> {
    match text {
        "later" => Err(Error::temporary("try later")),
        "crash" => panic!("crashed on purpose"),
        _ if (1..=9).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()) => Ok(text.parse()?),
        _ => Err(format!("not a number: {text}").into()),
    }
}

#[weir_sdk::filter]
pub fn is_even(number: i64) -> bool {
    number % 2 == 0
}

#[derive(Record)]
pub struct Bounds {
    least: i64,
    most: Option<i64>,
}

#[weir_sdk::filter]
pub fn within(number: i64, bounds: &Bounds) -> bool {
    number >= bounds.least && bounds.most.is_none_or(|most| number <= most)
}

#[weir_sdk::flat_map]
pub fn words(line: &str, out: &mut Emitter<Count<'_>>) -> Result<(), &'static str> {
    for word in line.split(' ').filter(|word| !word.is_empty()) {
        if word == "!" {
            return Err("bad word");
        }
        out.emit(Count { word, n: 1 });
    }
    Ok(())
}

#[weir_sdk::flat_map]
pub fn copies(number: i64, out: &mut Emitter<i64>) {
    (0..number).for_each(|_| out.emit(number));
}

#[weir_sdk::reduce]
pub fn add<'a>(total: Count<'a>, next: Count<'a>) -> Result<Count<'a>, &'static str> {
    if next.n < 0 {
        return Err("negative count");
    }
    Ok(Count { n: total.n + next.n, ..total })
}

#[weir_sdk::reduce]
pub fn concatenate<'a>(total: Note<'a>, next: Note<'a>) -> Note<'a> {
    Note { text: total.text + &next.text, ..total }
}

#[weir_sdk::key]
pub fn last_digit(number: i64) -> i64 {
    number.rem_euclid(10)
}

#[weir_sdk::partition]
pub fn by_remainder(key: i64, partitions: u32) -> u32 {
    key.rem_euclid(partitions.into()) as u32
}

#[derive(Record)]
pub struct Prefix {
    prefix: String,
}

pub struct Labeller {
    lead: String,
    seen: u64,
}

impl Open for Labeller {
    type Config = Prefix;

    fn open(Prefix { prefix }: Prefix, Subtask { index, count }: Subtask) -> Result<Self, Error> {
        if prefix.is_empty() {
            return Err("empty prefix".into());
        }
        Ok(Self { lead: format!("{prefix} {index}/{count}"), seen: 0 })
    }

    fn close(self) -> Result<(), Error> {
        println!("closed after {}", self.seen);
        Ok(())
    }
}

#[weir_sdk::map]
pub fn label(number: i64, labeller: &mut Labeller) -> String {
    labeller.seen += 1;
    format!("{} {number}", labeller.lead)
}
