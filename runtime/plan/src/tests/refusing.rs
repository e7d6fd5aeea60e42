//! Bad job files, each with the place, the fault and the remedy that its report must give.

use weir_record::{Blame, Report};

use super::*;

/// The text, then `line:column`, part of the message, and part of the remedy.
type Case = (&'static str, &'static str, &'static str, &'static str);

#[rustfmt::skip]
const BAD_FILES: &[Case] = &[
    ("", "1:1", "is empty", "`steps`"),
    ("# nothing\n---\n", "1:1", "is empty", "`steps`"),
    ("- sink: {}", "1:1", "not a job", "`steps`"),
    ("a: 1\n---\nb: 2", "3:1", "second document", "one job"),
    ("steps:\n\t- sink: {}", "2:2", "tab", "spaces"),
    ("steps:\n  - map: m.f\n   id: a", "3:4", "not valid YAML", "line up"),
    ("name: 'open\nsteps: []", "1:7", "not valid YAML", "quote"),
    ("modules: { m: ${M} }", "1:16", "not valid YAML", "in quotes"),
    ("steps: [out/${M}/x]", "1:14", "not valid YAML", "in quotes"),
    ("name: *.csv", "1:7", "not valid YAML", "in quotes"),
    ("name: !secret x", "1:15", "no YAML tags", "in quotes"),
    ("name: &a [*a]", "1:11", "inside the value", "move it"),
    ("name: {{ NAME }}", "1:8", "must be a name", "${NAME}"),
    ("name: a\nname: b", "2:1", "line 1", "remove one"),
    ("name: ${UNSET}", "1:7", "`UNSET` is not set", "--var UNSET="),
    ("name: ${A B}", "1:7", "valid variable", "$${"),
    ("name: ${OPEN", "1:7", "valid variable", "$${"),
    ("name: ../up", "1:7", "job's name", "letters"),
    ("paralelism: 2", "1:1", "unknown key", "`parallelism`"),
    ("parallelism: 257", "1:14", "from 1 to 256", "write it like"),
    ("parallelism: ${SECRET}", "1:14", "`${SECRET}`", "write it like"),
    ("limits: { memory: 5 }", "1:19", "a size", "MiB"),
    ("modules: { a.b: x }", "1:12", "module's name", "letters"),
    ("checkpoint:\n  intervall: 10s", "2:3", "unknown key `intervall`", "`interval`"),
    ("checkpoint: 10s", "1:13", "a mapping or `false`", "{ interval: 10s }"),
    ("checkpoint: { keep: 0 }", "1:21", "from 1 to 1000", "`1`"),
    ("checkpoint: { url: 'gs://b' }", "1:20", "only in a folder", "file:///"),
    ("restart: { delay: 5 }", "1:19", "a duration", "`250ms`"),
    ("state: { memory: 1KiB }", "1:18", "at least 64KiB", "`512MiB`"),
    ("name: a", "1:1", "needs `steps`", "add it"),
    ("steps: { sink: {} }", "1:8", "a list", "`- `"),
    ("steps: [{ sink: {} }]", "1:8", "no source", "- source:"),
    ("steps: [{ source: {} }]", "1:8", "no sink", "- sink:"),
    ("steps:\n- sink: {}\n- source: {}", "2:3", "nothing to read", "source above"),
];

/// Steps from line 4 on, after `ORDERS` and before a sink, that are wrong whatever the schemas are.
#[rustfmt::skip]
const BAD_STEPS: &[Case] = &[
    ("- select", "4:3", "a step", "sink:"),
    ("- flatmap: m.split", "4:3", "unknown key", "`flat_map`"),
    ("- id: a", "4:3", "no verb", "add one"),
    ("- map: m.convert\n  filter: m.is_big", "5:3", "one verb", "before `filter`"),
    ("- { id: orders, select: [user] }", "4:9", "two steps", "rename"),
    ("- { id: a.b, select: [user] }", "4:9", "cannot be an id", "letters"),
    ("- { id: '${SECRET}', select: [user] }", "4:9", "variable", "write it out"),
    ("- sum: amount", "4:3", "needs an `id`", "id: totals"),
    ("- { id: t, sum: amount, parallelism: 2 }", "4:38", "one subtask", "add `key_by`"),
    ("- { id: t, sum: amount, partition: global }", "4:36", "no `partition`", "`key_by`"),
    ("- { id: t, sum: [a, b] }", "4:17", "a field", "amount"),
    ("- { id: t, aggregate: { n: cuont() } }", "4:28", "unknown aggregate", "`count`"),
    ("- { id: t, aggregate: { n: sum() } }", "4:28", "needs a field", "sum(amount)"),
    ("- { id: t, aggregate: { n: count } }", "4:28", "an aggregate", "count()"),
    ("- select: []", "4:11", "no field", "[user, amount]"),
    ("- { select: [a], key_by: [] }", "4:26", "no field", "at least one"),
    ("- { select: [a], key_by: [a], partition: global }", "4:42", "both", "remove one"),
    ("- { select: [a], partition: rebalanse }", "4:29", "a partitioner", "partition: rebalance"),
    ("- { select: [a], partition: hash }", "4:29", "a partitioner", "{ hash: [user] }"),
    ("- { select: [a], partition: { hash: a, bounds: [] } }", "4:40", "unknown key", "`hash`"),
    ("- { select: [a], chain: nevr }", "4:25", "unknown way", "`never`"),
    ("- { select: [a], max_errors: 0 }", "4:30", "at least 1", "write it like"),
    ("- { select: [a], input: order }", "4:25", "names no step", "`orders`"),
    ("- { select: [a], input: '${SECRET}' }", "4:25", "names no step", "`id`"),
    ("- { select: [a], input: [] }", "4:25", "names no step", "at least one"),
    ("- { select: [a], input: orders.error }", "4:25", "no output", "orders.errors"),
    ("- { id: a, select: [a], input: [orders, b] }\n- { id: b, select: [a] }", "4:41", "`a` reads `b`, which reads `a`", "input"),
    ("- sink: { type: print }", "5:3", "below a sink", "input: orders"),
    ("- { id: out, sink: {} }\n- { input: out, select: [a] }", "5:12", "is a sink", "feeds it"),
    ("- source: {}", "3:3", "nothing reads", "sink below"),
    ("- { source: {}, input: orders }", "4:24", "reads no step", "next step"),
    ("- { id: a, map: m.f, on_error: fail }\n- { input: a.errors, select: [a] }", "5:12", "on_error: fail", "remove `on_error`"),
    ("- map: convert", "4:8", "with its module", "`m."),
    ("- map: shop.convert", "4:8", "not in `modules`", "add the module"),
    ("- map: { config: {} }", "4:8", "needs `function`", "add it"),
    ("- filter: { function: m.f, keep: true }", "4:34", "only `map`", "remove it"),
    ("- map: { function: m.f, allow: { http: [a.com] } }", "4:41", "not a host and a port", "api.example.com:443"),
    ("- map: { function: m.f, allow: { udp: [] } }", "4:34", "unknown key `udp`", "tcp"),
    ("- reduce: { function: m.f, concurrency: 2 }", "4:41", "cannot overlap", "parallelism"),
];

/// Steps, placed likewise, that do not fit their schemas or modules.
#[rustfmt::skip]
const MISFITS: &[Case] = &[
    ("- select: [usr]", "4:12", "`orders` gives { user: string", "`user`"),
    ("- select: [to.cty]", "4:12", "no field", "`to.city`"),
    ("- select: ['${SECRET}']", "4:12", "`${SECRET}`", "position"),
    ("- select: [user, 0]", "4:18", "named `user`", "rename"),
    ("- { id: t, sum: user }", "4:17", "needs a number", "int64"),
    ("- { id: t, max_by: to }", "4:20", "an order", "another field"),
    ("- { id: t, key_by: [user], aggregate: { user: count() } }", "4:41", "named `user`", "rename"),
    ("- { id: t, aggregate: { n: 'avg(${SECRET})' } }", "4:28", "no field", "position"),
    ("- map: m.convrt", "4:8", "`split` (flat_map)", "`convert`"),
    ("- map: m.${SECRET}", "4:8", "no function", "export"),
    ("- map: m.split", "4:8", "is a flat_map function", "flat_map: m.split"),
    ("- map: m.square", "4:8", "a single value", "`select`"),
    ("- filter: m.by_number", "4:11", "needs `user: int64`, but `orders` gives `user: string`", "`schema`"),
    ("- select: { amounts: amount }\n- filter: m.is_big", "5:11", "needs `amount: int64`", "`amounts`"),
    ("- filter: m.at_least", "4:11", "needs a `config`", "config: { least: int64 }"),
    ("- filter: { function: m.is_big, config: { a: 1 } }", "4:41", "takes no `config`", "remove it"),
    ("- filter: { function: m.at_least, config: { lest: 1 } }", "4:45", "unknown key", "`least`"),
    ("- filter: { function: m.at_least, config: { tags: [] } }", "4:43", "needs `least`", "int64"),
    ("- filter: { function: m.at_least, config: { least: hunter2 } }", "4:52", "`config.least`", "int64"),
    ("- filter: { function: m.at_least, config: hunter2 }", "4:43", "wrong type", "least: int64"),
    ("- filter: { function: m.at_least, config: { least: 1, tags: [a, ~] } }", "4:65", "`config.tags[1]`", "string"),
    ("- { id: a, select: [user] }\n- { input: [orders, a], select: [user] }", "5:21", "`a` gives { user: string }", "`select`"),
    ("- { select: [user], partition: forward }", "4:32", "same parallelism", "parallelism: 1"),
    ("- { select: [user], partition: { custom: m.pick } }", "4:42", "a single value", "`key`"),
    ("- { select: [user], partition: { range: amount, bounds: [1] } }", "4:57", "2 ranges", "list 3"),
    ("- { select: [user], partition: { range: amount, bounds: [1, 3, 3] } }", "4:64", "not above", "ascending"),
    ("- { select: [user], partition: { range: amount, bounds: [~, 1, 2] } }", "4:58", "null", "a value"),
    ("- sink: { type: print }\n- source: { type: sequence, from: 1 }\n- { select: [0], partition: { range: 0 } }", "6:38", "never end", "`bounds`"),
    ("- { id: a, select: [user] }\n- sink: { type: print }\n- { input: a.errors, select: [0] }", "6:12", "rejects no record", "function"),
    ("- sink: { type: file, path: out, format: json }\n- { input: orders, sink: { type: file, path: x/../out/, format: csv } }\n- { input: orders, select: [0] }", "5:3", "two sinks", "of its own"),
];

/// Steps from line 6 on, after `CLICKS`, that get time wrong whatever the schemas are.
#[rustfmt::skip]
const BAD_TIMES: &[Case] = &[
    ("- { id: w, sum: amount, window: 1m }", "6:33", "what kind", "tumbling: 1m"),
    ("- { id: w, sum: amount, window: {} }", "6:33", "what kind", "count: 100"),
    ("- { id: w, sum: amount, window: { tumblin: 1m } }", "6:35", "unknown key", "`tumbling`"),
    ("- { id: w, sum: amount, window: { tumbling: 0s } }", "6:45", "above zero", "5s"),
    ("- { id: w, sum: amount, window: { session: -1s } }", "6:44", "above zero", "5s"),
    ("- { id: w, sum: amount, window: { sliding: 1m, slide: 0s } }", "6:55", "above zero", "5s"),
    ("- { id: w, sum: amount, window: { count: 0 } }", "6:42", "from 1", "write it like"),
    ("- { id: w, sum: amount, window: { count: 5, slide: -1 } }", "6:52", "from 1", "write it like"),
    ("- { id: w, sum: amount, window: { tumbling: 4000000d } }", "6:45", "10,000 years", "shorter"),
    ("- { id: w, sum: amount, window: { tumbling: 1d, offset: -4000000d } }", "6:57", "10,000 years", "shorter"),
    ("- { id: w, sum: amount, window: { sliding: 1m } }", "6:33", "needs `slide`", "add it"),
    ("- { id: w, sum: amount, window: { sliding: 10001ms, slide: 1ms } }", "6:60", "more than 10000 windows", "`slide`"),
    ("- { id: w, sum: amount, window: { count: 20001, slide: 2 } }", "6:56", "more than 10000 windows", "`slide`"),
    ("- { id: w, sum: amount, window: { tumbling: 1m, slide: 1s } }", "6:49", "no `slide`", "`sliding`"),
    ("- { id: w, sum: amount, window: { session: 1m, offset: 1s } }", "6:48", "no `offset`", "remove it"),
    ("- { id: w, sum: amount, window: { count: 5, time: event } }", "6:45", "no `time`", "remove it"),
    ("- { id: w, sum: amount, window: { count: 5, session: 1m } }", "6:45", "no `session`", "remove it"),
    ("- { id: w, sum: amount, window: { session: 1m, time: procesing } }", "6:54", "kind of time", "`processing`"),
    ("- { id: w, sum: amount, window: { session: 1m, allowed_lateness: -1s } }", "6:66", "zero or more", "0s"),
    ("- { id: w, sum: amount, window: { session: 1m, time: processing, allowed_lateness: 1s } }", "6:84", "by the clock", "remove"),
    ("- { id: w, sum: amount, window: { session: { feild: a } } }", "6:46", "unknown key", "`field`"),
    ("- { process: m.median, window: { count: 5 } }", "6:3", "needs an `id`", "id: totals"),
    ("- { select: [a], window: { count: 5 } }", "6:26", "only a fold", "aggregate"),
    ("- { id: p, process: { function: m.median, keep: true }, window: { count: 5 } }", "6:49", "without a window", "remove it"),
    ("- { id: w, sum: a, window: { count: 5 }, ttl: 1h }", "6:47", "no `ttl`", "remove it"),
    ("- { map: m.f, ttl: 1h }", "6:20", "holds no state", "a fold"),
    ("- { id: t, sum: a, ttl: 0s }", "6:25", "above zero", "5s"),
    ("- { select: [a], event_time: { field: ts } }", "6:30", "only a source", "move it"),
    ("- { source: {}, event_time: { field: ts } }", "6:29", "options", "inside `source`"),
    ("- { map: m.f, event_time: ts }", "6:27", "a field and a bound", "field: ts"),
    ("- source: { event_time: {} }", "6:25", "needs `field`", "add it"),
    ("- { map: m.f, event_time: { field: a, max_out_of_orderness: -1s } }", "6:61", "zero or more", "0s"),
    ("- { select: [a], input: clicks.late }", "6:25", "no late records", "`window`"),
    ("- { id: w, sum: amount, window: { count: 5 } }\n- { select: [a], input: w.lat }", "7:25", "no output", "`w.late`"),
    ("- { id: j, join: clicks }", "6:18", "two inputs", "left_key"),
    ("- { id: j, join: { left: clicks, right: clicks, left_key: 0, right_key: 0 } }", "6:18", "how close", "`between"),
    ("- { id: j, join: { left: clicks, right: clicks, left_key: 0, right_key: 0, between: [0s, 1s] }, window: { tumbling: 1m } }", "6:85", "both", "remove one"),
    ("- { id: j, join: { left: clicks, right: clicks, left_key: 0, right_key: 0, between: [1s, 0s] } }", "6:85", "could match", "swap"),
    ("- { id: j, join: { left: clicks, right: clicks, left_key: 0, right_key: 0, between: 1s } }", "6:85", "two durations", "[-2s, 5s]"),
    ("- { id: j, join: { left: clicks, right: clicks, left_key: 0, right_key: 0 }, window: { count: 5 } }", "6:86", "no count window", "tumbling"),
    ("- { id: j, join: { left: clicks, right: clicks, left_key: 0, right_key: 0 }, window: { session: { function: m.gap } } }", "6:86", "from a function", "field: gap_ms"),
    ("- { id: j, join: { left: clicks, right: clicks, between: [0s, 1s] } }", "6:18", "needs `left_key`", "add it"),
    ("- { id: j, join: { left: clicks, between: [0s, 1s] } }", "6:18", "needs `right`", "add it"),
    ("- { id: j, join: { left: clicks, right: clicks, left_key: 0, right_key: 0, between: [0s, 1s] }, key_by: user }", "6:105", "no `key_by`", "`left_key`"),
    ("- { id: j, join: { left: clicks, right: clicks, left_key: 0, right_key: 0, between: [0s, 1s] }, ttl: 1h }", "6:102", "no `ttl`", "remove it"),
    ("- { id: p, process: { function: m.f, left: clicks, right: clicks, left_key: 0 } }", "6:21", "needs `right_key`", "add it"),
    ("- { id: p, process: { function: m.f, left: clicks, right: clicks, broadcast: left } }", "6:78", "only the right", "broadcast: right"),
    ("- { id: p, process: { function: m.f, left: clicks, right: clicks, left_key: 0, right_key: 0, broadcast: right } }", "6:105", "no `right_key`", "remove one"),
    ("- { id: p, process: { function: m.f, left: clicks, right: clicks }, window: { count: 5 } }", "6:77", "no `window`", "`join`"),
];

/// Steps, placed likewise, that do not fit their streams or functions.
#[rustfmt::skip]
const TIMED_MISFITS: &[Case] = &[
    ("- { input: clicks, sink: { type: discard } }\n- { id: w, input: rules, sum: amount, window: { tumbling: 1m } }", "7:47", "`rules` has none", "time: processing"),
    ("- { id: a, select: [user] }\n- { id: b, input: rules, select: [user] }\n- { id: w, input: [a, b], max: user, window: { session: 1m } }", "8:46", "the union has none", "event_time"),
    ("- { id: w, sum: amount, window: { tumbling: 1m, time: processing } }\n- { id: v, sum: amount, window: { tumbling: 1m } }", "7:33", "`w` has none", "event_time"),
    ("- { id: j, join: { left: clicks, right: rules, left_key: 0, right_key: 0, between: [0s, 1s] } }", "6:18", "`rules` has none", "event_time"),
    ("- { id: j, join: { left: clicks, right: rules, left_key: 0, right_key: 0 }, window: { tumbling: 1m } }", "6:85", "`rules` has none", "event_time"),
    ("- { id: j, join: { left: clicks, right: clicks, left_key: user, right_key: amount, between: [0s, 1s] } }", "6:76", "same types", "other fields"),
    ("- { id: w, sum: amount, window: { session: { field: user } } }", "6:53", "a whole number", "int64"),
    ("- { id: w, sum: amount, window: { session: { function: m.initial } } }", "6:56", "no session gap", "milliseconds"),
    ("- { id: w, window: { tumbling: 1m }, aggregate: { window_end: max(ts) } }", "6:51", "its own bound", "rename"),
    ("- { map: m.gap, event_time: { field: value } }", "6:29", "already has event time", "remove one"),
    ("- { input: clicks, sink: { type: discard } }\n- { input: rules, map: m.initial, event_time: { field: value } }", "7:56", "needs a time", "`timestamp`"),
    ("- { input: clicks, sink: { type: discard } }\n- { input: rules, map: m.gap, event_time: { field: amount } }", "7:52", "the function gives { value", "position"),
    ("- { id: w, sum: amount, window: { tumbling: 1m, time: processing } }\n- { map: m.gap, event_time: { field: value } }", "7:29", "after step `w`", "before `w`"),
    ("- { input: clicks, sink: { type: discard } }\n- source: { type: sequence, from: 1, event_time: { field: value } }", "7:50", "never end", "max_out_of_orderness: 5s"),
    ("- { id: p, process: m.median }", "6:21", "is a window function", "give the step a window"),
    ("- { id: p, process: m.score, window: { count: 5 } }", "6:21", "is a process function", "remove the step's `window`"),
    ("- { id: p, process: m.median, window: { count: 5 } }", "6:21", "has no key", "`key_by`"),
    ("- { id: p, process: m.watch, key_by: amount }", "6:21", "keyed by { amount: int32 }", "those types"),
    ("- process: m.tick", "6:3", "needs an `id`", "id: totals"),
    ("- { id: p, process: m.tick, parallelism: 2 }", "6:42", "one subtask", "add `key_by`"),
    ("- { id: p, process: m.tick, partition: shuffle }", "6:40", "no `partition`", "`key_by`"),
    ("- { id: p, process: m.tick, ttl: 1h }", "6:34", "holds no state", "remove it"),
    ("- { id: p, process: m.tardy }", "6:21", "reserved", "rename"),
    ("- { id: p, process: m.watch, key_by: user }", "6:3", "`alerts`, which nothing reads", "input: p.alerts"),
    ("- { id: p, process: m.watch, key_by: user }\n- sink: { type: discard }\n- { input: p.alert, select: [0] }", "8:12", "no output", "`alerts`"),
    ("- { id: p, process: m.settle }", "6:21", "reads two inputs", "right_key"),
    ("- { id: p, process: { function: m.score, left: clicks, right: clicks } }", "6:33", "reads one input", "`input`"),
    ("- { id: p, process: { function: m.apply, left: clicks, right: clicks, left_key: 0, right_key: 0 } }", "6:33", "no broadcast input", "broadcast: right"),
    ("- { id: p, process: { function: m.settle, left: clicks, right: rules, left_key: 0, right_key: 0 } }", "6:33", "`rules` has none", "give both"),
];

fn assert_all(cases: &[Case], refuse: impl Fn(&str) -> Option<Report>) {
    let fault = |(text, place, message, help): &Case| {
        let Some(report) = refuse(text) else { return Some(format!("{text}\nwas accepted")) };
        let shown = report.to_string();
        let (head, remedy) = shown.split_once("\n  help: ").unwrap_or_default();
        let fits =
            shown.contains(&format!("--> job.yaml:{place}\n")) && head.contains(message) && remedy.contains(help);
        (!fits || report.blame() != Blame::Invalid || shown.contains(SECRET)).then(|| format!("{text}\n{shown}"))
    };
    let faults: Vec<_> = cases.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

fn around(steps: &str) -> String {
    format!("{ORDERS}{steps}\n- sink: {{ type: discard }}")
}

#[test]
fn a_bad_file_is_refused_at_its_place_with_a_remedy() {
    assert_all(BAD_FILES, |text| parse(text).err());
}

#[test]
fn a_bad_step_is_refused_before_any_module_is_built() {
    assert_all(BAD_STEPS, |steps| parse(&around(steps)).err());
}

#[test]
fn a_step_that_does_not_fit_is_refused_by_the_plan() {
    assert_all(MISFITS, |steps| parse(&around(steps)).unwrap().plan(&context(Path::new(""))).err());
}

#[test]
fn a_bad_use_of_time_is_refused_as_early_as_it_can_be() {
    let parse = |steps: &str| parse(&format!("{CLICKS}{steps}\n- sink: {{ type: discard }}"));
    assert_all(BAD_TIMES, |steps| parse(steps).err());
    assert_all(TIMED_MISFITS, |steps| parse(steps).unwrap().plan(&context(Path::new(""))).err());
}

#[test]
fn joins_cannot_double_a_record_without_bound() {
    let join = |n: usize| {
        let keys = format!("left_key: {0}user, right_key: {0}user", "left.".repeat(n));
        format!("- {{ id: j{}, join: {{ left: j{n}, right: j{n}, {keys}, between: [0s, 0s] }} }}\n", n + 1)
    };
    let joins: String = (0..100).map(join).collect();
    let job = format!("{CLICKS}- {{ id: j0, select: [user] }}\n{joins}- sink: {{ type: discard }}");
    assert!(try_plan(&job).unwrap_err().message().contains("100000 fields"));
}

#[test]
fn a_job_may_have_a_thousand_steps_and_no_more() {
    assert_eq!(plan(&around(&"- select: [user]\n".repeat(998))).steps[998].name, "select #998");
    assert!(parse(&around(&"- select: [user]\n".repeat(999))).unwrap_err().message().contains("at most 1000"));
}

#[test]
fn connections_cannot_multiply_without_bound() {
    let union = format!("- {{ input: [{}], select: [user] }}", "orders, ".repeat(20_000));
    assert!(try_plan(&around(&union)).unwrap_err().message().contains("connections"));
}

#[test]
fn an_override_of_parallelism_is_bounded_too() {
    let context = PlanContext { parallelism: Some(0), ..context(Path::new("")) };
    assert!(parse(&around("")).unwrap().plan(&context).unwrap_err().to_string().contains("--parallelism"));
}
