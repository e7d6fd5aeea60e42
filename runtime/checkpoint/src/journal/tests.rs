//! Journals against a map, through merges and rescales.

use std::collections::BTreeMap;

use weir_record::{Batch, KEY_GROUPS, Keys, Schema, Type, Value, owned_groups};

use weir_state::Section;

use super::*;

/// Each key's entries in order. The key of no bytes stands for the broadcast state.
type Model = BTreeMap<Vec<u8>, Vec<i64>>;

fn group(key: &[u8]) -> u32 {
    let mut keys = Keys::default();
    keys.push(key);
    keys.groups().next().unwrap()
}

fn part(section: Section, rows: impl Iterator<Item = (Vec<u8>, i64)>) -> Option<(Section, Batch)> {
    let rows = Vec::from_iter(rows.map(|(key, number)| vec![Value::Bytes(key), number.into()]));
    (!rows.is_empty())
        .then(|| (section, Batch::from_rows(&Schema::of([("k", Type::Bytes), ("n", Type::Int64)]), &rows)))
}

/// Changes some keys of the model, and gives them frozen.
fn change(model: &mut Model, groups: &Range<u32>, random: &mut fastrand::Rng) -> Frozen {
    let is_own = |key: &Vec<u8>| !key.is_empty() && groups.contains(&group(key));
    let most = random.choice([2, 2, 30, 400]).unwrap();
    let picked = (0..random.usize(..most)).map(|_| random.u16(..500).to_string().into_bytes());
    let mut keys: Vec<_> = HashSet::<Vec<u8>>::from_iter(picked.filter(is_own)).into_iter().collect();
    keys.sort_by_key(|key| (group(key), key.clone()));
    let removed = Vec::from_iter(keys.iter().filter(|key| random.bool() && model.remove(*key).is_some()).cloned());
    keys.retain(|_| random.u8(..3) > 0);
    model.extend(keys.iter().map(|key| (key.clone(), (0..random.usize(..4)).map(|_| random.i64(..)).collect())));
    let is_whole = random.u8(..60) == 0;
    if is_whole {
        keys = model.keys().filter(|key| is_own(key)).cloned().collect();
    }
    let entries = keys.iter().flat_map(|key| model[key].iter().map(|&number| (key.clone(), number)));
    let parts = [
        part(Section::Removed, removed.into_iter().map(|key| (key, 0))),
        part(Section::Keys, keys.iter().map(|key| (key.clone(), 0))),
        part(Section::Entries, entries),
    ];
    let keys = model.keys().filter(|key| is_own(key)).count() as u64;
    let table = Extent { keys, bytes: 64 * keys };
    Frozen { watermark: 0, is_whole, parts: parts.into_iter().flatten().collect(), table }
}

fn broadcast(model: &Model, is_wanted: bool) -> Option<(Section, Batch)> {
    let shared = model.get(&[][..]).filter(|_| is_wanted);
    part(Section::Broadcast, shared.into_iter().map(|shared| (Vec::new(), shared[0])))
}

fn restored(storage: &Storage, shares: &[Share]) -> Model {
    let mut model = Model::new();
    for segment in shares.iter().flat_map(|share| &share.segments) {
        let restore = |(section, rows): (Section, Batch), groups: Range<u32>| {
            for row in rows.to_rows() {
                match (&row[..], section) {
                    ([_, Value::Int(number)], Section::Broadcast) => drop(model.insert(Vec::new(), vec![*number])),
                    ([Value::Bytes(key), _], _) if !groups.contains(&group(key)) => {}
                    ([Value::Bytes(key), _], Section::Removed) => drop(model.remove(key)),
                    ([Value::Bytes(key), _], Section::Keys) => drop(model.insert(key.clone(), Vec::new())),
                    ([Value::Bytes(key), Value::Int(number)], _) => model.get_mut(key).unwrap().push(*number),
                    _ => panic!("{row:?}"),
                }
            }
            Ok(())
        };
        segment.read(storage, &(0..KEY_GROUPS), restore).unwrap();
    }
    model
}

fn append_and_merge(journal: &mut Journal, frozen: Frozen) {
    journal.append(frozen).unwrap();
    while journal.merge.as_ref().is_some_and(|merge| !merge.thread.is_finished()) {
        std::thread::yield_now();
    }
}

/// How many segments there are after each of these lots of keys, which take 10 kB each, in a table that also has `others`.
fn segment_counts(lots: impl Iterator<Item = Range<u64>>, others: u64) -> Vec<usize> {
    let (folder, mut keys) = (tempfile::tempdir().unwrap(), 0);
    let mut journal = Journal::new(&Storage::new(folder.path()), &Namer::new(1, "test"), 0..KEY_GROUPS, &[], 1 << 20);
    let append = |lot: Range<u64>| {
        keys = keys.max(lot.end);
        let parts = Vec::from_iter(part(Section::Keys, lot.map(|key| (format!("{key:10000}").into_bytes(), 0))));
        let table = Extent { keys: keys + others, bytes: keys * 10_000 };
        append_and_merge(&mut journal, Frozen { watermark: 0, is_whole: false, parts, table });
        journal.segments.len()
    };
    lots.map(append).collect()
}

#[test]
fn large_segments_are_merged_only_once_half_of_them_is_out_of_date() {
    let lots = |count: u64, distinct: u64| (0..count).map(move |lot| lot % distinct * 60..(lot % distinct + 1) * 60);
    assert_eq!(segment_counts(lots(20, 20), 0), Vec::from_iter(1..=20));
    assert_eq!(segment_counts(lots(9, 3), 0), [1, 2, 3, 4, 5, 6, 2, 3, 4]);
    // A few large keys that keep changing are out of date by their bytes, whatever the count of keys says.
    assert_eq!(segment_counts(lots(9, 3), 1_000_000), [1, 2, 3, 4, 5, 6, 2, 3, 4]);
}

#[test]
fn evictions_share_a_file_and_the_last_of_a_key_counts() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Storage::new(folder.path());
    let mut journal = Journal::new(&storage, &Namer::new(1, "test"), 0..KEY_GROUPS, &[], 1 << 20);
    let frozen = |key: &[u8], number| {
        let parts = [Section::Keys, Section::Entries].map(|section| part(section, [(key.into(), number)].into_iter()));
        let table = Extent { keys: 1 << 20, bytes: 1 << 30 };
        Frozen { watermark: 0, is_whole: false, parts: parts.into_iter().flatten().collect(), table }
    };
    for (key, number) in [(b"a", 1), (b"b", 2), (b"a", 3), (b"c", 4)] {
        journal.append_evicted(frozen(key, number)).unwrap();
    }
    journal.append(frozen(b"b", 5)).unwrap();
    let expected = Model::from([(b"a".into(), vec![3]), (b"b".into(), vec![5]), (b"c".into(), vec![4])]);
    let (share, files) = journal.share(0);
    assert_eq!((files.len(), restored(&storage, &[share])), (1, expected.clone()));

    journal.rewrite(&mut Ok).unwrap();
    let (share, _) = journal.share(0);
    assert_eq!((share.segments[0].keys, restored(&storage, &[share])), (3, expected));
}

#[test]
fn journals_give_back_the_state_through_merges_and_rescales_in_few_files() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(7));
    let (storage, mut model, mut shares) = (Storage::new(folder.path()), Model::new(), Vec::new());
    for attempt in 0..8 {
        let (namer, subtasks, memory) =
            (Namer::new(attempt, "test"), random.u32(1..4), random.choice([4000, 1 << 20]).unwrap());
        let open = |subtask| Journal::new(&storage, &namer, owned_groups(subtask, subtasks), &shares, memory);
        let mut journals = Vec::from_iter((0..subtasks).map(open));
        for round in 0..40 {
            let has_changed = random.u8(..9) == 0 && model.insert(Vec::new(), vec![round]) != Some(vec![round]);
            for journal in &mut journals {
                for _ in 0..random.choice([0, 0, 1, 5]).unwrap() {
                    let evicted = change(&mut model, &journal.groups, &mut random);
                    // It takes every layer until the barrier, or only a few.
                    let table =
                        Extent { bytes: evicted.table.bytes << random.choice([0, 8]).unwrap(), ..evicted.table };
                    let mut evicted = Frozen { table, ..evicted };
                    evicted.parts.extend(broadcast(&model, evicted.is_whole));
                    journal.append_evicted(evicted).unwrap();
                }
                let mut frozen = change(&mut model, &journal.groups, &mut random);
                frozen.parts.extend(broadcast(&model, has_changed || frozen.is_whole));
                append_and_merge(journal, frozen);
            }
            shares = journals.iter_mut().map(|journal| journal.share(0).0).collect();
            assert_eq!(restored(&storage, &shares), model);
        }
        assert!(shares.iter().all(|share| share.segments.len() <= 2 * FAN_IN));
    }
}
