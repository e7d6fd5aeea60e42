//! The job that most tests of the server run: running counts of an endless sequence in two splits.

use std::collections::BTreeMap;

use serde_json::Value;

pub const SPLITS: i64 = 2;

/// `before` is any further steps before the map.
pub fn job(rate: &str, config: &str, before: &str) -> String {
    format!(
        "parallelism: 2
checkpoint: {{ interval: 200ms }}
steps:
  - {{ id: numbers, parallelism: {SPLITS}, source: {{ type: sequence{rate} }} }}
{before}  - {{ id: tag, map: {{ function: m.tag, config: {{ {config} }} }} }}
  - {{ id: totals, key_by: [key], reduce: m.add }}
  - {{ id: out, sink: {{ type: file, path: out }} }}"
    )
}

/// The same at an easy pace.
pub fn paced(before: &str) -> String {
    job(", rate: 4000", "keys: 100", before)
}

pub fn number(record: &Value, field: &str) -> i64 {
    record[field]
        .as_i64()
        .or_else(|| record[field].as_str()?.parse().ok())
        .unwrap_or_else(|| panic!("no `{field}` in {record}"))
}

/// Each split's records in their order. It asserts that none is missing or repeated.
#[track_caller]
pub fn by_split(records: &[Value], splits: i64) -> Vec<Vec<&Value>> {
    let own = |split: i64| {
        let mut own = Vec::from_iter(records.iter().filter(|record| number(record, "value") % splits == split));
        own.sort_by_cached_key(|record| number(record, "value"));
        let wrong = (0..).zip(&own).find(|(at, record)| number(record, "value") != at * splits + split);
        assert!(!own.is_empty() && wrong.is_none(), "split {split} has a gap or a repeat at {wrong:?}");
        own
    };
    (0..splits).map(own).collect()
}

/// Asserts that each input is there once, and that each key's counts are 1, 2, 3 and so on.
#[track_caller]
pub fn assert_exact(records: &[Value]) {
    by_split(records, SPLITS);
    let mut counts = BTreeMap::<_, Vec<_>>::new();
    for record in records {
        let field = if record.get("tally").is_some() { "tally" } else { "count" };
        counts.entry(number(record, "key")).or_default().push(number(record, field));
    }
    for (key, mut counts) in counts {
        counts.sort();
        assert!(counts.iter().copied().eq(1..=counts.len() as i64), "the counts of key {key} skip or repeat");
    }
}

/// The values that a field takes in each split, one after another. It asserts that they are the same in all.
#[track_caller]
pub fn succession(records: &[Value], splits: i64, field: &str) -> Vec<i64> {
    let of_split = |own: &Vec<&Value>| {
        let mut values = Vec::from_iter(own.iter().map(|record| number(record, field)));
        values.dedup();
        values
    };
    let all = Vec::from_iter(by_split(records, splits).iter().map(of_split));
    assert!(all.iter().all(|own| *own == all[0]), "the splits differ in `{field}`: {all:?}");
    all[0].clone()
}
