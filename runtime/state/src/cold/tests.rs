//! Tables many times their budget, against maps in memory.

use std::collections::{BTreeMap, BTreeSet};

use weir_record::{Batch, KEY_GROUPS, Keys, Schema, Type, Value};

use crate::frozen::{self, Section};
use crate::keyed::Contents;
use crate::{ABSENT, Budget, Frozen, Keyed, Part, Span, Table, Timelines, Touched};

const BUDGET: usize = 1 << 20;

fn keys(names: &[i64]) -> Keys {
    let mut keys = Keys::default();
    names.iter().for_each(|name| keys.push(format!("{name:0$}", *name as usize % 20).as_bytes()));
    keys
}

fn assert_by_group(parts: &[Part]) {
    for section in [Section::Removed, Section::Keys, Section::Entries] {
        let (mut keys, own) = (Keys::default(), parts.iter().filter(|(own, _)| *own == section));
        own.flat_map(|(_, part)| frozen::bytes(part.columns(), 0).unwrap()).for_each(|key| keys.push(key.unwrap()));
        assert!(keys.groups().is_sorted());
    }
}

/// Evicts until the table is within its budget, and gives what must be frozen.
fn relieve(table: &mut impl Contents) -> Vec<Part> {
    assert!(table.usage().total() < 2 * BUDGET, "{} bytes", table.usage().total());
    let pieces = std::iter::from_fn(|| table.is_over_budget().then(|| table.evict().unwrap()));
    pieces.inspect(|parts| assert_by_group(parts)).flatten().collect()
}

fn schema() -> Schema {
    let inner = Type::Struct(Schema::of([("flag", Type::Bool), ("bytes", Type::Bytes)]));
    let types = [Type::String, Type::Int32, Type::Float64, Type::Timestamp, Type::List(Box::new(inner))];
    Schema::of(types.into_iter().map(|ty| ("field", ty)))
}

fn record(random: &mut fastrand::Rng) -> Vec<Value> {
    let n = random.i64(..) >> random.u32(..64);
    let text = Value::Text("ü".repeat(if random.u8(..) == 0 { 900 } else { random.usize(..12) }));
    let mut or_null = |value| if random.u8(..9) == 0 { Value::Null } else { value };
    let item = Value::Struct(vec![or_null(Value::Bool(n < 0)), or_null(Value::Bytes(vec![n as u8; 3]))]);
    let list = Value::List((0..n & 3).map(|_| or_null(item.clone())).collect());
    [text, (n >> 32).into(), Value::Float(n as f64 / 3.0), n.into(), list].map(or_null).to_vec()
}

/// Checks the records of `names`, and replaces them by `new` ones, if any are given.
fn exchange(table: &mut Table, model: &mut BTreeMap<i64, Vec<Value>>, names: &[i64], new: Vec<Vec<Value>>) {
    let mut touched = Touched::default();
    table.resolve(&keys(names), &mut touched).unwrap();
    table.touch(&mut touched);
    let records = table.gather(&touched, true).unwrap().unwrap().to_rows();
    assert!(names.iter().zip(&touched.rows).all(|(name, &slot)| model.get(name) == records.get(slot as usize)));
    table.commit(&mut touched, &Batch::from_rows(&schema(), &new), None).unwrap();
    table.tidy(touched.records());
    model.extend(names.iter().copied().zip(new));
}

#[test]
fn records_of_every_type_come_back_from_disk_and_from_what_was_evicted_and_frozen() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(7));
    let open = || Table::new(&schema(), None, &Budget::new(Some(BUDGET as u64), folder.path().join("cold")));
    let (mut table, mut model, mut parts) = (open(), BTreeMap::new(), Vec::new());
    for round in 0..300 {
        let names = Vec::from_iter((0..500).map(|_| random.i64(0..60_000) >> (round % 3 * 3)));
        let new = Vec::from_iter((0..random.usize(..500)).map(|_| record(&mut random)));
        exchange(&mut table, &mut model, &names, new);
        parts.extend(relieve(&mut table));
        if round % 50 == 49 {
            let Frozen { is_whole, parts: changed, .. } = table.freeze(0).unwrap();
            assert!(!is_whole);
            assert_by_group(&changed);
            parts.extend(changed);
        }
    }
    assert!(table.count() == model.len() && table.space().1.count() > model.len() / 2);

    let mut restored = open();
    for part in &parts {
        restored.restore(part, 0..KEY_GROUPS).unwrap();
        while restored.is_over_budget() {
            assert!(restored.evict().unwrap().is_empty());
        }
    }
    for names in Vec::from_iter(0..60_000).chunks(500) {
        exchange(&mut restored, &mut model, names, Vec::new());
        assert!(relieve(&mut restored).is_empty());
    }
    assert!(folder.path().join("cold").exists());
    drop((table, restored));
    assert!(!folder.path().join("cold").exists());
}

#[test]
fn cold_keys_come_due_once_and_in_order_within_the_budget() {
    for (count, times) in [(400_000, 1 << 40), (100_000, 3)] {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(8));
        let mut state = Timelines::new(&Schema::default(), &Budget::new(Some(BUDGET as u64), folder.path().into()));
        let (mut expected, mut numbers) = (BTreeSet::new(), Vec::new());
        for names in Vec::from_iter(0..count).chunks(1000) {
            state.resolve(&keys(names), &mut numbers).unwrap();
            for &key in &numbers {
                let (end, record) = (random.i64(0..times), state.allocate());
                state.replace(key, None, Some(Span { start: 0, end, record }));
                state.schedule(key, end);
                expected.insert((end, state.key(key).to_vec()));
            }
            // Keys that come back early must not also come due from where they were.
            let others = Vec::from_iter((0..200).map(|_| random.i64(0..count)));
            state.find(&keys(&others), &mut numbers).unwrap();
            assert!(others.iter().zip(&numbers).all(|(name, &key)| (key == ABSENT) == (name > &names[999])));
            relieve(&mut state);
        }
        assert_eq!(state.count(), 2 * count as usize);

        let mut fired = 0;
        for watermark in [times / 100, times / 2, i64::MAX] {
            while let Some((time, key)) = state.pop_due(watermark, watermark).unwrap() {
                assert!(time <= watermark && expected.first().unwrap().0 == time);
                assert!(expected.remove(&(time, state.key(key).to_vec())));
                state.free(state.spans(key).first().unwrap().record);
                state.replace(key, Some(time), None);
                state.tidy(key, 1);
                fired += 1;
                if fired % 1000 == 0 {
                    relieve(&mut state);
                }
            }
            assert!(expected.first().is_none_or(|(time, _)| *time > watermark));
        }
        assert_eq!(state.count(), 0);
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_reported() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut table = Table::new(&schema(), None, &Budget::new(Some(0), file.path().join("cold")));
    exchange(&mut table, &mut BTreeMap::new(), &[1], vec![vec![Value::Null; 5]]);
    assert!(table.is_over_budget());
    let report = table.evict().unwrap_err().to_string();
    assert!(report.contains("cannot move state to disk") && report.contains("/cold"), "{report}");
}
