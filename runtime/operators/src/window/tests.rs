//! Windows against a naive model, which goes record by record and keeps every record of every window.

use weir_plan::{Contents, Domain, Extreme, Fold, Gap, Operation, Side, Window, Windowed};
use weir_record::{Batch, Binding, END_OF_TIME, FieldPath, Kind, Param, Schema, Shape, Type, Value};

use crate::Tally;
use crate::harness::{Harness, Model, Record, Seen, Timed, Verdict, in_order, planned, stream};

const KEY: usize = 0;
const NOTE: usize = 1;
const NUMBER: usize = 2;
const GAP: usize = 3;

fn schema() -> Schema {
    Schema::of([("key", Type::String), ("note", Type::String), ("number", Type::Int64), ("gap", Type::Int32)])
}

fn record(random: &mut fastrand::Rng, place: i64) -> Record {
    let key = random.choice([Value::Null, "a".into(), "b".into(), "a key that is too long to pack".into()]).unwrap();
    let note = Value::Text(format!(
        "{place}{}",
        random.choice([" "; 28].into_iter().chain(["!", "?"]).collect::<Vec<_>>()).unwrap()
    ));
    let mut rarely_null = |value: Value| if random.u8(..30) == 0 { Value::Null } else { value };
    vec![key, rarely_null(note), rarely_null((place % 7).into()), rarely_null((place % 13).into())]
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    Sum,
    MaxBy,
    /// Joins the notes, and so depends on their order. It fails or crashes on some.
    Reduce,
    Collect,
    Join,
}

const JOIN_NOTES: Model = |total, next| match (&total.unwrap()[0], &next[0]) {
    (_, Value::Text(next)) if next.ends_with('!') => Verdict::Fail,
    (_, Value::Text(next)) if next.ends_with('?') => Verdict::Crash,
    (Value::Text(total), Value::Text(next)) => Verdict::Emit(vec![vec![Value::Text(format!("{total}{next}"))]]),
    _ => unreachable!(),
};

fn harness(window: &Window, domain: Domain, allowed_lateness: i64, work: Work) -> Harness {
    let (key, is_count) = (vec![FieldPath::top(KEY)], matches!(window, Window::Count { .. }));
    let fold = |fold, columns: usize| Contents::Fold { fold, bounds: (!is_count).then_some([columns, columns + 1]) };
    let contents = match work {
        Work::Sum => fold(Fold::Sum(FieldPath::top(NUMBER)), 4),
        Work::MaxBy => fold(Fold::ExtremeBy(Extreme::Max, FieldPath::top(NUMBER)), 4),
        Work::Reduce => fold(Fold::Reduce(Box::new(planned(Kind::Reduce, &schema(), &["note"]))), 1),
        Work::Join => Contents::Join { right_key: key.clone() },
        Work::Collect => {
            let mut function = Box::new(planned(Kind::Window, &schema(), &["note"]));
            function.signature.key =
                Shape { bare: true, params: vec![Param { optional: true, ..Param::required("value", Type::String) }] };
            let key = Binding::by_position(&function.signature.key, &Schema::of([("key", Type::String)])).unwrap();
            Contents::Collect { function, key }
        }
    };
    let windowed = Windowed { key, window: window.clone(), domain, allowed_lateness, contents };
    Harness::new(Operation::Window(Box::new(windowed)), schema(), 0, JOIN_NOTES)
}

#[derive(Clone)]
struct Open {
    key: Value,
    start: i64,
    end: i64,
    /// With their places in line, in the order that they fold in.
    records: Vec<(usize, Side, Record)>,
}

#[derive(Default, Debug, PartialEq)]
struct Outcome {
    seen: Vec<Seen>,
    late: Vec<Record>,
    rejected: Vec<usize>,
    tally: Tally,
}

fn results(work: Work, open: &Open, has_bounds: bool) -> Vec<Record> {
    let (mut by_place, records) = (open.records.clone(), open.records.iter().map(|(.., record)| record));
    by_place.sort_by_key(|(place, ..)| *place);
    let number = |record: &Record| if let Value::Int(number) = record[NUMBER] { Some(number) } else { None };
    let bounds = [open.start, open.end].map(|bound| if has_bounds { Value::Int(bound) } else { Value::Null });
    let folded =
        |record: Record| vec![record.into_iter().chain(bounds.clone().into_iter().filter(|_| has_bounds)).collect()];
    let of_side = |side| by_place.iter().filter(move |it| it.1 == side).map(|it| Value::Struct(it.2.clone()));
    match work {
        Work::Sum => {
            let mut first = open.records[0].2.clone();
            first[NUMBER] = records.filter_map(number).reduce(|a, b| a + b).map_or(Value::Null, Value::Int);
            folded(first)
        }
        Work::MaxBy => folded(records.rev().max_by_key(|record| number(record)).unwrap().clone()),
        Work::Reduce => folded(vec![Value::Text(
            records.map(|it| if let Value::Text(note) = &it[NOTE] { note.as_str() } else { "" }).collect(),
        )]),
        Work::Collect => {
            let notes = Value::List(by_place.iter().map(|it| Value::Struct(vec![it.2[NOTE].clone()])).collect());
            vec![vec![open.key.clone(), bounds[0].clone(), bounds[1].clone(), notes]]
        }
        Work::Join => of_side(Side::Left)
            .flat_map(|left| of_side(Side::Right).map(move |right| vec![left.clone(), right]))
            .collect(),
    }
}

fn model(window: &Window, lateness: i64, work: Work, input: &[Timed]) -> Outcome {
    let (mut outcome, mut open, mut watermark) = (Outcome::default(), Vec::<Open>::new(), i64::MIN);
    let mut counts = Vec::<Value>::new();
    let is_bad =
        |record: &Record| work == Work::Reduce && matches!(&record[NOTE], Value::Text(note) if !note.ends_with(' '));
    for (place, Timed { side, record, time, then }) in input.iter().enumerate() {
        let (key, is_count) = (&record[KEY], matches!(window, Window::Count { .. }));
        let count = counts.iter().filter(|counted| *counted == key).count() as i64;
        let grid = |at: i64, size: i64, slide: i64, offset: i64| {
            Vec::from_iter(
                (at - size + 1..=at).filter(|start| (start - offset) % slide == 0).map(|start| (start, start + size)),
            )
        };
        let assigned = match (window, &record[GAP]) {
            _ if matches!(work, Work::Reduce | Work::Collect) && record[NOTE] == Value::Null => None,
            (&Window::Sliding { size, slide, offset }, _) => Some(grid(*time, size, slide, offset)),
            (&Window::Count { size, slide }, _) => Some(grid(count, size, slide, -size)),
            (&Window::Session(Gap::Fixed(gap)), _) | (Window::Session(_), &Value::Int(gap @ 1..)) => {
                Some(vec![(*time, time + gap)])
            }
            (Window::Session(_), _) => None,
        };
        let (mut after, mut changed, mut fails) = (open.clone(), Vec::new(), assigned.is_none());
        let is_unmatchable = work == Work::Join && *key == Value::Null;
        for &(start, end) in assigned.iter().flatten().filter(|_| !is_unmatchable) {
            let joins = |other: &mut Open| match window {
                Window::Session(_) => other.key == *key && other.start <= end && start <= other.end,
                _ => other.key == *key && other.end == end,
            };
            let mut parts = Vec::from_iter(after.extract_if(.., joins));
            parts.sort_by_key(|part| part.start);
            parts.push(Open { key: key.clone(), start, end, records: vec![(place, *side, record.clone())] });
            fails |= parts[1..].iter().any(|part| is_bad(&part.records.last().unwrap().2));
            let merged = parts.into_iter().reduce(|a, b| Open {
                start: a.start.min(b.start),
                end: a.end.max(b.end),
                records: [a.records, b.records].concat(),
                key: a.key,
            });
            changed.extend(merged.filter(|merged| is_count || merged.end - 1 + lateness > watermark));
        }
        let mut fire = |open: &Open, time: i64, watermark: i64| {
            outcome.seen.extend(results(work, open, !is_count).into_iter().map(|result| (result, time, watermark)));
        };
        let assigned = assigned.unwrap_or_default().len();
        if fails {
            outcome.rejected.push(place);
        } else if !is_unmatchable {
            counts.push(key.clone());
            changed
                .iter()
                .filter(|it| !is_count && it.end - 1 <= watermark)
                .for_each(|it| fire(it, it.end - 1, watermark));
            changed.iter().filter(|it| is_count && it.end - 1 == count).for_each(|it| fire(it, *time, watermark));
            let is_late = changed.is_empty() && !is_count && time + lateness <= watermark;
            let alone = |own| if *side == own { Value::Struct(record.clone()) } else { Value::Null };
            outcome.late.extend(is_late.then(|| {
                if work == Work::Join { [Side::Left, Side::Right].map(alone).into() } else { record.clone() }
            }));
            outcome.tally.late += u64::from(is_late);
            outcome.tally.between_windows += u64::from(assigned == 0 && !is_late);
            outcome.tally.partly_late += u64::from((1..assigned).contains(&changed.len()));
            open = after.into_iter().chain(changed.into_iter().filter(|it| !is_count || it.end - 1 > count)).collect();
        }
        if let Some(mark) = *then {
            open.iter()
                .filter(|it| !is_count && (watermark + 1..=mark).contains(&(it.end - 1)))
                .for_each(|it| fire(it, it.end - 1, watermark));
            open.retain(|it| is_count || it.end - 1 + lateness > mark);
            watermark = mark;
        }
    }
    // A record is unfinished if it is in a count window, but in none that has fired.
    if let &Window::Count { size, slide } = window {
        for key in counts.iter().enumerate().filter(|(at, key)| !counts[..*at].contains(key)).map(|(_, key)| key) {
            let count = counts.iter().filter(|counted| *counted == key).count() as i64;
            let fired = count / slide * slide;
            outcome.tally.unfinished += (fired..count).filter(|&at| at >= fired + slide - size).count() as u64;
        }
    }
    Outcome { seen: in_order(outcome.seen), ..outcome }
}

fn check(works: &[Work], window: impl Fn(&mut fastrand::Rng) -> Window) {
    for (&work, seed) in works.iter().flat_map(|work| (0..120).map(move |seed| (work, seed))) {
        let mut random = fastrand::Rng::with_seed(seed);
        let window = window(&mut random);
        let is_count = matches!(window, Window::Count { .. });
        let lateness = if is_count || random.bool() { 0 } else { random.i64(1..30) };
        let input = stream(&mut random, if work == Work::Join { 2 } else { 1 }, record);
        let mut harness = harness(&window, Domain::Event, lateness, work);
        harness.feed_timed(&input, &mut random);

        let (seen, stored) = (in_order(harness.seen.clone()), harness.subtasks.stored());
        let outcome = Outcome { seen, late: harness.late, rejected: harness.rejected, tally: harness.tally };
        let expected = model(&window, lateness, work, &input);
        let first = outcome.seen.iter().zip(&expected.seen).find(|(own, expected)| own != expected);
        assert!(
            outcome == expected,
            "{work:?}, seed {seed}, {window:?} {lateness}: {first:?}\n{:?}\n{:?}",
            (outcome.rejected, outcome.tally),
            (expected.rejected, expected.tally)
        );
        assert!(!expected.seen.is_empty() && (is_count || stored == 0), "{work:?}, seed {seed}: {stored} are left");
    }
}

const ALL: [Work; 5] = [Work::Sum, Work::MaxBy, Work::Reduce, Work::Collect, Work::Join];

#[test]
fn tumbling_windows_equal_the_model() {
    check(&ALL, |random| {
        let size = random.i64(8..30);
        Window::Sliding { size, slide: size, offset: random.i64(-40..40) }
    });
}

#[test]
fn sliding_windows_equal_the_model_whether_they_overlap_or_leave_gaps() {
    check(&ALL, |random| Window::Sliding {
        size: random.i64(8..30),
        slide: random.i64(2..20),
        offset: random.i64(-40..40),
    });
}

#[test]
fn sessions_equal_the_model() {
    let field = || Gap::Field([FieldPath::top(GAP), FieldPath::top(GAP)]);
    check(&ALL, |random| Window::Session(if random.bool() { Gap::Fixed(random.i64(2..10)) } else { field() }));
}

#[test]
fn count_windows_equal_the_model() {
    check(&ALL[..4], |random| Window::Count { size: random.i64(1..8), slide: random.i64(1..8) });
}

fn one(number: i64) -> Batch {
    Batch::from_rows(&schema(), &[vec!["a".into(), "note ".into(), number.into(), Value::Null]])
}

#[test]
fn processing_time_windows_fire_with_no_input_also_after_a_restore_and_at_the_end() {
    for bytes in [u64::MAX, 0] {
        let mut harness =
            harness(&Window::Sliding { size: 10, slide: 10, offset: 0 }, Domain::Processing, 0, Work::Sum);
        let sums = |harness: &Harness| {
            Vec::from_iter(harness.emitted().into_iter().map(|it| [NUMBER, 4].map(|at| it[at].clone())))
        };
        for (now, number) in [(103, 1), (109, 2)] {
            harness.set_clock(now);
            harness.process(Side::Left, one(number));
        }
        harness.subtasks.restart(1, bytes);
        assert_eq!((harness.wake_at(), sums(&harness).len()), (Some(110), 0));

        harness.set_clock(110);
        harness.process(Side::Left, Batch::default());
        assert_eq!((harness.wake_at(), sums(&harness)), (None, vec![[3.into(), 100.into()]]));

        let mut last = one(4);
        last.marks.push(1, END_OF_TIME);
        harness.process(Side::Left, last);
        assert_eq!((sums(&harness).pop(), harness.subtasks.stored()), (Some([4.into(), 110.into()]), 0));
        assert!(
            harness.batches.iter().all(|batch| batch.times.is_none())
                && harness.batches.iter().any(|it| it.marks.ends_time())
        );
    }
}

#[test]
fn a_late_record_fires_its_latest_window_first() {
    let mut harness = harness(&Window::Sliding { size: 10, slide: 5, offset: 0 }, Domain::Event, 1000, Work::Sum);
    harness.process(Side::Left, Batch::of_watermark(29));
    let mut late = one(2);
    late.times = Some(vec![7].into());
    harness.process(Side::Left, late);
    assert_eq!(Vec::from_iter(harness.seen.into_iter().map(|(_, time, _)| time)), [14, 9]);
}

#[test]
fn a_window_join_hands_out_its_pairs_in_pieces_before_the_watermark() {
    let mut harness = harness(&Window::Sliding { size: 10, slide: 10, offset: 0 }, Domain::Event, 0, Work::Join);
    for side in [Side::Left, Side::Right] {
        let mut batch = Batch::concat(&vec![one(1); 300]).unwrap();
        batch.times = Some(vec![5; 300].into());
        harness.process(side, batch);
    }
    harness.process(Side::Left, Batch::of_watermark(9));
    assert!(harness.batches.iter().all(|batch| batch.rows() <= crate::operator::BATCH_ROWS));
    let all = Batch::concat(&harness.batches).unwrap();
    assert_eq!((all.rows(), all.marks.as_slice()[0].rows), (90_000, 90_000));
}
