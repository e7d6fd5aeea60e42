//! The interval join against a naive model, which compares each record with every earlier one.

use weir_plan::{IntervalJoin, Operation, Side};
use weir_record::{FieldPath, Schema, Type, Value};

use crate::harness::{Harness, Timed, in_order, stream};

#[test]
fn an_interval_join_equals_the_model() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let lower = random.i64(-30..10);
        let upper = lower + random.i64(0..40);
        let input = stream(&mut random, 2, |random, place| {
            vec![random.choice([Value::Null, "a".into(), "b".into()]).unwrap(), place.into()]
        });

        let (mut kept, mut seen, mut late, mut watermark) = (Vec::<&Timed>::new(), Vec::new(), Vec::new(), i64::MIN);
        let whole = |timed: &Timed| Value::Struct(timed.record.clone());
        for own in &input {
            if own.time < watermark {
                late.push(
                    [Side::Left, Side::Right]
                        .map(|side| if side == own.side { whole(own) } else { Value::Null })
                        .to_vec(),
                );
            } else if own.record[0] != Value::Null {
                for other in kept.iter().filter(|other| other.side != own.side && other.record[0] == own.record[0]) {
                    let (left, right) = if own.side == Side::Left { (own, *other) } else { (*other, own) };
                    if (lower..=upper).contains(&(right.time - left.time)) {
                        seen.push((vec![whole(left), whole(right)], left.time.max(right.time), watermark));
                    }
                }
                kept.push(own);
            }
            watermark = own.then.unwrap_or(watermark);
        }

        let join = IntervalJoin { keys: [vec![FieldPath::top(0)], vec![FieldPath::top(0)]], lower, upper };
        let schema = Schema::of([("key", Type::String), ("place", Type::Int64)]);
        let mut harness = Harness::new(Operation::IntervalJoin(join), schema, 0, |_, _| unreachable!());
        harness.feed_timed(&input, &mut random);
        assert_eq!((in_order(harness.seen.clone()), &harness.late), (in_order(seen), &late), "seed {seed}");
        assert_eq!(harness.subtasks.stored(), 0);
    }
}
