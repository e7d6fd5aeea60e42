//! The records that the suite's functions share.

use weir_sdk::{Json, Record, Timestamp};

#[derive(Record)]
pub struct Whole<'a> {
    flag: bool,
    small: i32,
    big: i64,
    ratio: f64,
    text: &'a str,
    data: &'a [u8],
    at: Timestamp,
    doc: Json<&'a str>,
    tags: Vec<&'a str>,
    grid: Vec<Vec<i64>>,
    place: Place<'a>,
    stops: Vec<Place<'a>>,
}

#[derive(Record)]
pub struct Place<'a> {
    city: &'a str,
    zip: Option<i32>,
}

/// It owns its values where `Whole` borrows them, so that both ways are tested.
#[derive(Record)]
pub struct Sparse {
    flag: Option<bool>,
    small: Option<i32>,
    big: Option<i64>,
    ratio: Option<f64>,
    text: Option<String>,
    data: Option<Vec<u8>>,
    at: Option<Timestamp>,
    doc: Option<Json<String>>,
    tags: Option<Vec<Option<String>>>,
    grid: Option<Vec<Option<Vec<Option<i64>>>>>,
    place: Option<SparsePlace>,
    stops: Option<Vec<Option<SparsePlace>>>,
}

#[derive(Record)]
pub struct SparsePlace {
    city: Option<String>,
    zip: Option<i32>,
}

#[derive(Record)]
pub struct Count<'a> {
    pub word: &'a str,
    pub n: i64,
}

#[derive(Record)]
pub struct Note<'a> {
    pub word: &'a str,
    pub text: String,
}
