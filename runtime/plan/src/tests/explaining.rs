//! What `weir check` prints.

use super::*;

const EXPECTED: &str = "\
job `job`: 8 steps in 4 chains, on 4 workers

steps
  orders  (job.yaml:3:3)
    source       collection (bounded, 1 split)
    parallelism  1
    emits        { user: string, amount: int32, to: { city: string }, note: string }
    skips        to, note
  filter m.is_user  (job.yaml:4:3)
    input        orders
    function     m.is_user
    parallelism  1
    emits        { user: string, amount: int32, to: { city: string }, note: string }
  slim  (job.yaml:5:3)
    input        filter m.is_user
    select       user, amount
    parallelism  1
    emits        { user: string, amount: int32 }
  totals  (job.yaml:6:3)
    input        slim
    key          from m.initial
    aggregate    count(), max(amount)
    parallelism  4
    emits        { key: string, n: int64, most: int32 }
    errors       dead letters in state/dead-letters/totals; 1000 in a row fail the job
  out  (job.yaml:7:3)
    input        totals
    sink         discard
    guarantee    GUARANTEE
    parallelism  4
    writes       { key: string, n: int64, most: int32 }
  top  (job.yaml:8:3)
    input        slim
    key          user
    max_by       amount
    parallelism  4
    emits        { user: string, amount: int32 }
    errors       to top.errors; 1000 in a row fail the job
  discard  (job.yaml:9:3)
    input        top
    sink         discard
    guarantee    GUARANTEE
    parallelism  4
    writes       { user: string, amount: int32 }
  discard #2  (job.yaml:10:3)
    input        top.errors
    sink         discard
    guarantee    GUARANTEE
    parallelism  4
    writes       { step: string, error: string, record: string, position: string }

chains
  1. (parallelism 1) orders -> filter m.is_user -> slim -> key m.initial
  2. (parallelism 4) totals -> out
  3. (parallelism 4) dead letters
  4. (parallelism 4) top -> discard
     and errors of top -> discard #2

exchanges
  key m.initial -> totals: hash by that key (parallelism 1 to 4)
  errors of key m.initial -> dead letters: rebalance (parallelism 1 to 4)
  errors of totals -> dead letters: forward (parallelism 4 to 4)
  slim -> top: hash by user (parallelism 1 to 4)

checkpoints
  every 10s, keeping 3, in state/checkpoints

notes
  step `slim`: `on_error` has no effect, since this step rejects no record";

#[test]
fn a_plan_shows_schemas_chains_exchanges_and_notes_but_no_config() {
    let plan = orders(
        "- filter: { function: m.is_user, config: '${SECRET}' }
- { id: slim, select: [user, amount], on_error: dead_letter }
- { id: totals, key_by: { function: m.initial }, aggregate: { n: count(), most: max(amount) }, on_error: dead_letter }
- { id: out, sink: { type: discard } }
- { id: top, input: slim, key_by: [user], max_by: amount }
- sink: { type: discard }
- { input: top.errors, sink: { type: discard } }",
    );
    let Operation::Sink(sink) = &node(&plan, "out").operation else { panic!() };
    assert_eq!(plan.to_string(), EXPECTED.replace("GUARANTEE", sink.guarantee()));
}

const EXPECTED_WITH_TIME: &str = "\
job `job`: 14 steps in 9 chains, on 4 workers

steps
  rules  (job.yaml:3:3)
    source       collection (bounded, 1 split)
    parallelism  1
    emits        { user: string, amount: int64 }
    read         before the other sources, since it is broadcast
  discard  (job.yaml:4:3)
    input        rules
    sink         discard
    parallelism  1
    writes       { user: string, amount: int64 }
  clicks  (job.yaml:5:3)
    source       collection (bounded, 1 split)
    parallelism  1
    emits        { user: string, amount: int32, ts: timestamp, note: string }
    event time   from ts
    watermark    5s behind the greatest time in each split
    aligned with past
  visits  (job.yaml:6:3)
    input        clicks
    key          from m.initial
    window       session, gap from m.gap, by event time
    function     m.median
    parallelism  4
    emits        { amount: int64 }
    event time   the window's end, less 1ms
    late         dead letters in state/dead-letters/visits.late
  checked  (job.yaml:7:3)
    left         visits
    right        rules, broadcast
    function     m.apply
    state        limits: broadcast map of string to int64
    parallelism  4
    emits        { score: float64 }
    event time   as in its input
  past  (job.yaml:8:3)
    source       sequence 1 to 9 (bounded, 1 split)
    parallelism  1
    emits        { value: int64 }
    event time   from value
    watermark    none until the input ends
    idle after   1m
    aligned with clicks
  pairs  (job.yaml:9:3)
    left         past
    right        clicks
    left key     value
    right key    amount
    join         right from -1s to 1m after left
    parallelism  4
    emits        { left: { value: int64 }, right: { user: string, amount: int32, ts: timestamp, note: string } }
    event time   that of the later record
    late         dead letters in state/dead-letters/pairs.late
  days  (job.yaml:10:3)
    input        pairs
    key          none: it spans the whole stream
    window       tumbling 1d, offset -8h, by event time, allowed lateness 1h
    aggregate    count()
    parallelism  1
    emits        { n: int64, window_start: timestamp, window_end: timestamp }
    event time   the window's end, less 1ms
    late         to days.late
  fraud  (job.yaml:11:3)
    input        clicks
    key          user
    function     m.watch
    state        total: value of int64
    timers       by event time or the clock
    ttl          30d, by event time
    parallelism  4
    emits        { score: float64 }
    side output  fraud.alerts { user: string }
    event time   as in its input
  all  (job.yaml:12:3)
    input        checked, fraud
    sink         discard
    parallelism  4
    writes       { score: float64 }
  odd  (job.yaml:13:3)
    input        fraud.alerts
    sink         discard
    parallelism  4
    writes       { user: string }
  slow  (job.yaml:14:3)
    input        days.late
    sink         discard
    parallelism  1
    writes       { left: { value: int64 }, right: { user: string, amount: int32, ts: timestamp, note: string } }
  select  (job.yaml:15:3)
    input        days
    select       n
    parallelism  1
    emits        { n: int64 }
    event time   as in its input
  discard #2  (job.yaml:16:3)
    input        select
    sink         discard
    parallelism  1
    writes       { n: int64 }

chains
  1. (parallelism 1) rules -> discard
  2. (parallelism 1) clicks -> time of clicks -> key m.initial -> gap m.gap
  3. (parallelism 4) visits -> window m.median
     and visits.late -> late records -> dead letters
  4. (parallelism 4) checked
  5. (parallelism 1) past -> time of past
  6. (parallelism 4) pairs
     and pairs.late -> late records -> dead letters
  7. (parallelism 1) days -> select -> discard #2
     and days.late -> slow
  8. (parallelism 4) fraud
     and fraud.alerts -> odd
  9. (parallelism 4) all

exchanges
  gap m.gap -> visits: hash by that key, with watermarks (parallelism 1 to 4)
  window m.median -> left of checked: forward, with watermarks (parallelism 4 to 4)
  rules -> right of checked: broadcast (parallelism 1 to 4)
  time of past -> left of pairs: hash by value, with watermarks (parallelism 1 to 4)
  time of clicks -> right of pairs: hash by amount, with watermarks (parallelism 1 to 4)
  pairs -> days: global, with watermarks (parallelism 4 to 1)
  time of clicks -> fraud: hash by user, with watermarks (parallelism 1 to 4)
  checked -> all: forward (parallelism 4 to 4)
  fraud -> all: forward (parallelism 4 to 4)

checkpoints
  every 10s, keeping 3, in state/checkpoints

notes
  step `past`: without `max_out_of_orderness`, all that waits for the watermark is kept as state until the input ends";

#[test]
fn a_plan_shows_event_time_windows_sides_state_and_where_late_records_go() {
    let plan = clicks(
        "- { id: visits, key_by: { function: m.initial }, window: { session: { function: m.gap } }, process: m.median }
- { id: checked, process: { function: m.apply, left: visits, right: rules, broadcast: right } }
- { id: past, source: { type: sequence, from: 1, to: 9, event_time: { field: value, idle_timeout: 1m } } }
- { id: pairs, join: { left: past, right: clicks, left_key: 0, right_key: amount, between: [-1s, 1m] } }
- { id: days, window: { tumbling: 1d, offset: -8h, allowed_lateness: 1h }, aggregate: { n: count() } }
- { id: fraud, input: clicks, key_by: [user], process: m.watch, ttl: 30d }
- { id: all, input: [checked, fraud], sink: { type: discard } }
- { id: odd, input: fraud.alerts, sink: { type: discard } }
- { id: slow, input: days.late, sink: { type: discard } }
- { input: days, select: [n] }",
    );
    let shown = plan.to_string();
    let lines: Vec<_> = shown.lines().filter(|line| !line.contains("guarantee")).collect();
    assert_eq!(lines.join("\n"), EXPECTED_WITH_TIME);
}
