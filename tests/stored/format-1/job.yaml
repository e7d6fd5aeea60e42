# Has state of every kind. The savepoint beside it was made after 60 records, when `results` had what it holds now.
# Its module is left out, since a run uses the job's. Nothing here may change: users have such savepoints.
name: format-1
modules: { m: "${PROBES}" }
steps:
  - { id: rules, source: { type: collection, records: [3, 40, 70] } }
  - { id: ticks, source: { type: sequence, from: 0, to: 9 } }
  - { id: total, sum: value }
  - sink: { type: file, path: results/total, mode: append }
  - id: events
    source:
      type: file
      path: events.csv
      schema: { value: int64, group: int64, user: string, ts: timestamp }
      event_time: { field: ts, max_out_of_orderness: 5ms }
  - { id: rolling, key_by: [user], aggregate: { n: count(), mean: avg(value), top: max(value) }, ttl: 4ms }
  - sink: { type: file, path: results/rolling, mode: append }
  - { id: sliding, input: events, key_by: [user], window: { sliding: 20ms, slide: 5ms, allowed_lateness: 3ms }, sum: value }
  - sink: { type: file, path: results/sliding, mode: append }
  - { id: session, input: events, key_by: [user, group], window: { session: 9ms }, max_by: value }
  - sink: { type: file, path: results/session, mode: append }
  - { id: counted, input: events, key_by: [group], window: { count: 7, slide: 2 }, min: value }
  - sink: { type: file, path: results/counted, mode: append }
  - { id: near, join: { left: events, right: events, left_key: [group], right_key: [group], between: [0ms, 4ms] } }
  - select: { left: left.value, right: right.value }
  - sink: { type: file, path: results/near, mode: append }
  - { id: paired, join: { left: events, right: events, left_key: [user], right_key: [user] }, window: { tumbling: 10ms, offset: 3ms } }
  - select: { left: left.value, right: right.value }
  - sink: { type: file, path: results/paired, mode: append }
  - { id: hoard, input: events, process: { function: m.hoard, config: { read_all: true } } }
  - sink: { type: file, path: results/hoard, mode: append }
  - { id: ledger, input: events, key_by: [group], process: m.ledger }
  - sink: { type: file, path: results/ledger, mode: append }
  - { input: ledger.amounts, sink: { type: discard } }
  - { id: squares, process: { function: m.translate, left: events, right: rules, broadcast: right } }
  - sink: { type: file, path: results/squares, mode: append }
