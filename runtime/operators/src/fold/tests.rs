//! Each fold against a naive model, which works out every result from all of its key's records so far.

use weir_plan::{Aggregate, Domain, Extreme, Fold, Operation, Side, Ttl};
use weir_record::{Batch, FieldPath, Kind, Schema, Type, Value};

use crate::harness::{Harness, Model, Record, Verdict, planned, stream};

const KEY: usize = 0;
const NOTE: usize = 1;
const SMALL: usize = 2;
const LARGE: usize = 3;
const PRICE: usize = 4;
const NESTED: usize = 5;

fn schema() -> Schema {
    let nested = Type::Struct(Schema::of([("tag", Type::String), ("n", Type::Int64)]));
    let types = [Type::String, Type::String, Type::Int32, Type::Int64, Type::Float64, nested];
    Schema::of(["key", "note", "small", "large", "price", "nested"].into_iter().zip(types))
}

fn record(random: &mut fastrand::Rng) -> Record {
    let mut integer = |most: i64| if random.u8(..12) == 0 { most - random.i64(0..9) } else { random.i64(-3..5) };
    let (small, large) = (integer(i32::MAX.into()), integer(i64::MAX));
    let key = Value::Text("k".repeat(random.usize(..6) * 5));
    let note = Value::Text(format!("note {}", random.u8(..40)));
    let nested = Value::Struct(vec![note.clone(), random.i64(0..9).into()]);
    let values = [key, note, small.into(), large.into(), Value::Float(random.i8(-9..9).into()), nested];
    values.map(|value| if random.u8(..5) == 0 { Value::Null } else { value }).to_vec()
}

/// `expected` gives the result of a key's records, or nothing if the last of them must be rejected.
fn check(fold: Fold, function: Model, expected: impl Fn(&[Record]) -> Option<Record>) {
    for (seed, key) in (0..60).map(|seed| (seed, if seed % 5 == 0 { vec![] } else { vec![FieldPath::top(KEY)] })) {
        let mut random = fastrand::Rng::with_seed(seed);
        let records = Vec::from_iter((0..200).map(|_| record(&mut random)));
        let (mut accepted, mut emitted, mut rejected) = (Vec::<Record>::new(), Vec::new(), Vec::new());
        for (at, record) in records.iter().enumerate() {
            let own = accepted.iter().chain([record]).filter(|other| key.is_empty() || other[KEY] == record[KEY]);
            match expected(&Vec::from_iter(own.cloned())) {
                Some(mut result) => {
                    if matches!(fold, Fold::Aggregate(_)) && !key.is_empty() {
                        result.insert(0, record[KEY].clone());
                    }
                    accepted.push(record.clone());
                    emitted.push(result);
                }
                None => rejected.push(at),
            }
        }
        let mut harness = Harness::new(Operation::Fold { key, fold: fold.clone(), ttl: None }, schema(), 0, function);
        harness.feed(&records, &mut random);
        assert_eq!((harness.emitted(), harness.rejected), (emitted, rejected), "seed {seed}");
    }
}

fn check_built_in(fold: Fold, expected: impl Fn(&[Record]) -> Option<Record>) {
    check(fold, |_, _| unreachable!(), expected);
}

fn present(records: &[Record], field: usize) -> impl Iterator<Item = &Value> {
    records.iter().map(move |record| &record[field]).filter(|value| **value != Value::Null)
}

fn sum<'a>(mut values: impl Iterator<Item = &'a Value>, most: i64) -> Option<Value> {
    values.try_fold(Value::Null, |total, value| match (total, value) {
        (Value::Int(a), Value::Int(b)) => a.checked_add(*b).filter(|sum| *sum <= most).map(Value::Int),
        (Value::Float(a), Value::Float(b)) => Some(Value::Float(a + b)),
        _ => Some(value.clone()),
    })
}

fn winner(records: &[Record], field: usize, end: Extreme) -> &Record {
    let candidates = records.iter().filter(|record| record[field] != Value::Null);
    let order = |a: &&Record, b: &&Record| a[field].order(&b[field]);
    let first_best = candidates.min_by(|a, b| if end == Extreme::Min { order(a, b) } else { order(b, a) });
    first_best.unwrap_or(&records[0])
}

fn first_with(records: &[Record], field: usize, value: Value) -> Record {
    let mut first = records[0].clone();
    first[field] = value;
    first
}

#[test]
fn sum_keeps_the_first_record_and_rejects_an_overflow() {
    for (field, most) in [(SMALL, i32::MAX.into()), (LARGE, i64::MAX), (PRICE, 0)] {
        check_built_in(Fold::Sum(FieldPath::top(field)), |records| {
            Some(first_with(records, field, sum(present(records, field), most)?))
        });
    }
}

#[test]
fn sum_reaches_into_a_struct() {
    check_built_in(Fold::Sum(FieldPath(vec![NESTED, 1])), |records| {
        let total = sum(present(records, NESTED).map(|nested| &nested.parts()[1]), i64::MAX)?;
        let tag = records[0][NESTED].parts().first().cloned().unwrap_or_default();
        Some(first_with(records, NESTED, if total == Value::Null { total } else { Value::Struct(vec![tag, total]) }))
    });
}

#[test]
fn min_and_max_change_one_field_and_their_by_forms_take_the_first_winner() {
    for end in [Extreme::Min, Extreme::Max] {
        for field in [NOTE, SMALL, PRICE] {
            check_built_in(Fold::Extreme(end, FieldPath::top(field)), |records| {
                Some(first_with(records, field, winner(records, field, end)[field].clone()))
            });
            check_built_in(Fold::ExtremeBy(end, FieldPath::top(field)), |records| {
                Some(winner(records, field, end).clone())
            });
        }
    }
}

#[test]
fn aggregates_skip_nulls_and_an_overflow_changes_none_of_them() {
    let aggregates = vec![
        Aggregate::Count(None),
        Aggregate::Count(Some(FieldPath::top(NOTE))),
        Aggregate::Sum(FieldPath::top(SMALL)),
        Aggregate::Sum(FieldPath::top(LARGE)),
        Aggregate::Extreme(Extreme::Max, FieldPath::top(NOTE)),
        Aggregate::Average(FieldPath::top(PRICE)),
    ];
    check_built_in(Fold::Aggregate(aggregates), |records| {
        let mean = match sum(present(records, PRICE), 0)? {
            Value::Float(total) => Value::Float(total / present(records, PRICE).count() as f64),
            null => null,
        };
        Some(vec![
            (records.len() as i64).into(),
            (present(records, NOTE).count() as i64).into(),
            sum(present(records, SMALL), i64::MAX)?,
            sum(present(records, LARGE), i64::MAX)?,
            winner(records, NOTE, Extreme::Max)[NOTE].clone(),
            mean,
        ])
    });
}

#[test]
fn reduce_sees_records_in_order_and_a_failed_one_leaves_no_trace() {
    let text = |value: &Value| if let Value::Text(text) = value { text.clone() } else { unreachable!() };
    let join: Model = |total, next| match (&total.unwrap()[0], &next[0]) {
        (_, Value::Text(next)) if next.ends_with('3') => Verdict::Fail,
        (_, Value::Text(next)) if next.ends_with('7') => Verdict::Crash,
        (Value::Text(total), Value::Text(next)) => Verdict::Emit(vec![vec![Value::Text(format!("{total}{next}"))]]),
        _ => unreachable!(),
    };
    check(Fold::Reduce(Box::new(planned(Kind::Reduce, &schema(), &["note"]))), join, |records| {
        let last = Some(&records[records.len() - 1][NOTE]).filter(|note| **note != Value::Null).map(text)?;
        let is_fine = records.len() == 1 || !last.ends_with(['3', '7']);
        is_fine.then(|| vec![Value::Text(present(records, NOTE).map(text).collect())])
    });
}

#[test]
fn a_large_winner_is_not_repeated_without_bound() {
    let fold = Fold::ExtremeBy(Extreme::Max, FieldPath::top(SMALL));
    let mut harness =
        Harness::new(Operation::Fold { key: Vec::new(), fold, ttl: None }, schema(), 0, |_, _| unreachable!());
    let mut records = vec![vec![Value::Null; 6]; 100];
    (records[0][NOTE], records[0][SMALL]) = (Value::Text("x".repeat(500_000)), 1.into());
    harness.process(Side::Left, Batch::from_rows(&schema(), &records));
    assert!(harness.batches.iter().all(|batch| batch.size() <= crate::operator::BATCH_BYTES));
    assert_eq!(harness.emitted(), vec![records[0].clone(); 100]);
}

fn counting(duration: i64, domain: Domain) -> Harness {
    let (fold, ttl) = (Fold::Aggregate(vec![Aggregate::Count(None)]), Some(Ttl { duration, domain }));
    let operation = Operation::Fold { key: vec![FieldPath::top(0)], fold, ttl };
    Harness::new(operation, Schema::of([("key", Type::Int64)]), 0, |_, _| unreachable!())
}

#[test]
fn a_key_starts_anew_once_the_watermark_passes_its_time_to_live() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (input, ttl) = (stream(&mut random, 1, |random, _| vec![random.i64(0..9).into()]), random.i64(1..30));
        let (mut state, mut expected, mut watermark) = ([(0, i64::MIN); 9], Vec::new(), i64::MIN);
        for timed in &input {
            let Value::Int(key) = timed.record[0] else { unreachable!() };
            let (count, deadline) = Some(state[key as usize]).filter(|it| it.1 > watermark).unwrap_or((0, i64::MIN));
            state[key as usize] = (count + 1, deadline.max(timed.time + ttl));
            expected.push(vec![key.into(), Value::Int(count + 1)]);
            watermark = timed.then.filter(|&mark| mark != weir_record::END_OF_TIME).unwrap_or(watermark);
        }
        let mut harness = counting(ttl, Domain::Event);
        harness.feed_timed(&input, &mut random);
        // The end of the input drops nothing, so that a savepoint has what was alive.
        let alive = state.iter().filter(|(_, deadline)| *deadline > watermark).count();
        assert_eq!((harness.emitted(), harness.subtasks.stored()), (expected, alive), "seed {seed}");
    }
}

#[test]
fn without_event_time_the_clock_drops_a_key_with_no_input() {
    for bytes in [u64::MAX, 0] {
        let mut harness = counting(50, Domain::Processing);
        for now in [100, 149] {
            harness.set_clock(now);
            harness.feed(&[vec![7.into()]], &mut fastrand::Rng::with_seed(1));
        }
        harness.subtasks.restart(1, bytes);
        assert_eq!(harness.emitted().pop(), Some(vec![7.into(), 2.into()]));
        harness.set_clock(198);
        harness.process(Side::Left, Batch::default());
        assert_eq!((harness.subtasks.stored(), harness.wake_at()), (1, Some(199)));
        harness.set_clock(199);
        harness.process(Side::Left, Batch::default());
        assert_eq!(harness.subtasks.stored(), 0);
    }
}
