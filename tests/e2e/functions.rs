//! What functions see and give, through the real SDK and sandbox.

use serde_json::json;
use wasmparser::{KnownCustom, Name, Operator, Parser, Payload};

use crate::probes::{job, numbers, sorted};
use crate::support::{json, module};

const RUN: [&str; 2] = ["run", "job.yaml"];

#[test]
fn every_type_crosses_the_sandbox_both_ways() {
    let full = json!({
        "flag": true, "small": i32::MIN, "large": i64::MAX, "ratio": -1.5e300, "Some text": "雪 \"\n\u{0}", "raw": "AP8=",
        "at": "1969-12-31T23:59:59.999Z", "any": {"a": [1, null]}, "grid": [[1, null], [], [i64::MIN]],
        "homes": [{"city": "Tromsø", "zip": null}, null, {"city": "", "zip": 7}],
    });
    let mut records = vec![full.clone()];
    for (field, _) in full.as_object().unwrap() {
        let mut record = records[records.len() - 1].clone();
        record[field] = json!(null);
        records.extend([full.clone(), record]);
    }
    let records = Vec::from_iter(records.into_iter().cycle().take(3000));
    let folder = job("
- source:
    type: file
    path: all.jsonl
    schema: { flag: bool, small: int32, large: int64, ratio: float64, Some text: string, raw: bytes, at: timestamp,
              any: json, grid: [[int64]], homes: [{ zip: int32, unread: bool, city: string }] }
- { map: m.echo, chain: never }
- sink: { type: print }");
    folder.write("all.jsonl", String::from_iter(records.iter().map(|record| format!("{record}\n"))));
    assert_eq!(folder.weir(RUN).run().succeeds().records(), records);
}

#[test]
fn keep_carries_the_fields_that_a_function_never_sees() {
    let folder = job("
- source:
    type: collection
    schema: { id: int32, value: int32, address: { zip: int32, city: string } }
    records: [{ id: 1, value: 5, address: { city: oslo } }, { id: 2, value: 6, address: { city: rome } }]
- map: { function: m.city, keep: true }
- flat_map: { function: m.copies, config: { times: 2 }, keep: true }
- filter: m.is_odd
- select: { place: city, was: address.city, n: 0 }
- sink: { type: print }");
    assert_eq!(folder.weir(RUN).run().succeeds().stdout, "{\"place\":\"OSLO\",\"was\":\"oslo\",\"n\":1}\n".repeat(2));
}

#[test]
fn open_and_close_bracket_each_subtask() {
    let folder = job("
- source: { type: sequence, from: 1, to: 10 }
- id: counted
  parallelism: 2
  filter: { function: m.tally, config: { label: '${LABEL}', start: '${START}' } }
- sink: { type: discard }");
    let run = |start| folder.weir(RUN).var("LABEL", "007").var("START", start).run();
    let lines = ["[counted 0] opened 007 as 0 of 2", "[counted 1] opened 007 as 1 of 2", "[counted 1] closed at 105"];
    assert_eq!(run("100").exits(0, &lines).stdout, "");
    run("-100").exits(1, &["step `counted`", "`m.tally` failed in `close`: the tally is negative"]);
    assert!(!run("hunter2").exits(2, &["job.yaml:6", "config.start"]).stderr.contains("hunter2"));
}

#[test]
fn a_key_selector_s_key_reaches_an_aggregate_and_no_other_fold() {
    let folder = job("
- { id: numbers, source: { type: sequence, from: 1, to: 10000 } }
- { id: digits, key_by: { function: m.last_digit }, aggregate: { total: sum(value) } }
- sink: { type: file, path: totals }
- { id: greatest, input: numbers, key_by: { function: m.last_digit }, max_by: value }
- sink: { type: file, path: greatest }");
    folder.weir(RUN).parallelism(3).run().succeeds();
    let threes = numbers(folder.records("totals").filter(|record| record["key"] == 3), "total");
    assert_eq!(threes, Vec::from_iter((1..=1000).map(|count| 3 * count + 5 * count * (count - 1))));
    assert!(folder.records("greatest").all(|record| record.as_object().unwrap().len() == 1));
    assert_eq!(sorted(numbers(folder.records("greatest"), "value")), Vec::from_iter(1..=10000));
}

#[test]
fn a_null_that_a_function_does_not_allow_is_that_record_s_error() {
    let folder = job("
- source: { type: collection, records: [{ id: a, value: 1 }, { id: b, value: null }, { id: c, value: 3 }] }
- { id: next, map: m.next }
- sink: { type: print }
- { input: next.errors, sink: { type: file, path: errors } }");
    assert_eq!(folder.weir(RUN).run().succeeds().values(), [2, 4]);
    let errors = Vec::from_iter(folder.records("errors"));
    assert_eq!(Vec::from_iter(errors[0].as_object().unwrap().keys()), ["error", "position", "record", "step"]);
    assert_eq!(errors[0]["error"], "function `m.next` needs a value for `value`, but it is null");
    assert_eq!((errors.len(), json(errors[0]["record"].as_str().unwrap())), (1, json!({"id": "b", "value": null})));
}

#[test]
fn a_function_s_error_names_the_file_and_line_even_after_an_exchange() {
    let folder = job("
- source: { type: file, path: numbers.txt }
- { map: m.parse, parallelism: 3 }
- sink: { type: discard }");
    folder.write("numbers.txt", format!("{}seven\n8\n", "1\n".repeat(50_000)));
    folder.weir(RUN).run().exits(1, &["numbers.txt:50001", "invalid digit", r#"{"line":"seven"}"#, "dead_letter"]);
}

#[test]
fn an_overflowing_sum_is_an_error_and_never_wraps() {
    let folder = job("
- source: { type: collection, records: [9223372036854775806, 2, 1] }
- { id: total, sum: value, on_error: '${ON_ERROR:-fail}' }
- sink: { type: print }");
    folder.weir(RUN).run().exits(1, &["step `total`", "would overflow int64", r#"{"value":2}"#]);
    assert_eq!(folder.weir(RUN).var("ON_ERROR", "dead_letter").run().succeeds().values(), [i64::MAX - 1, i64::MAX]);
}

#[test]
fn a_function_that_does_not_fit_is_refused_before_anything_runs() {
    for (step, texts) in [
        ("map: m.nxet", ["job.yaml:4", "did you mean", "next"]),
        ("map: m.parse", ["job.yaml:4", "string", "int64"]),
        ("filter: m.next", ["job.yaml:4", "filter", "help:"]),
        ("flat_map: { function: m.copies, config: { time: 2 } }", ["job.yaml:4", "did you mean", "times"]),
    ] {
        let folder = job(&format!(
            "- source: {{ type: sequence, from: 1, to: 3 }}\n- {step}\n- sink: {{ type: file, path: out }}"
        ));
        for verb in ["check", "run"] {
            folder.weir([verb, "job.yaml"]).run().exits(2, &texts);
        }
        assert!(!folder.path("out").exists());
    }
}

#[test]
fn a_secret_that_a_function_repeats_is_hidden() {
    let folder = job("
- source: { type: sequence, from: 1, to: 2 }
- filter: { function: m.tally, config: { label: '${TOKEN}' } }
- { id: risky, map: { function: m.misbehave, config: { how: '${TOKEN}', every: 2 } } }
- { input: risky.errors, sink: { type: print } }");
    let run = folder.weir(RUN).var("TOKEN", "hunter2").run().exits(0, &["opened [hidden] as 0"]);
    assert_eq!(run.records()[0]["error"], "function `m.misbehave` failed: [hidden] 2");
    assert!(!run.stderr.contains("hunter2"));
}

#[test]
fn wide_products_are_those_of_native_code() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut factor = || match random.bool() {
        true => random.i64(..) >> random.u32(..64),
        false => (1_i64 << random.u32(..64)).wrapping_add(random.i64(-1..2)),
    };
    let cases = Vec::from_iter((0..20_000).map(|_| [(); 4].map(|()| factor())));
    let folder = job("
- source: { type: file, path: in.jsonl, schema: { factors: [int64] } }
- map: m.products
- sink: { type: print }");
    folder.write("in.jsonl", String::from_iter(cases.iter().map(|case| format!("{}\n", json!({ "factors": case })))));
    let wide = |high: i64, low: i64| i128::from(high) << 64 ^ i128::from(low);
    let expected = cases.iter().map(|&[a, b, c, d]| {
        format!("{:?}", (a.checked_mul(b), (a as u64).checked_mul(b as u64), wide(c, a).wrapping_mul(wide(d, b))))
    });
    assert_eq!(folder.weir(RUN).parallelism(1).run().succeeds().values(), Vec::from_iter(expected));
}

#[test]
fn a_built_module_makes_no_call_for_a_wide_product() {
    let (component, mut code) = (std::fs::read(module("tests/guests/probes")).unwrap(), Vec::new());
    for payload in Parser::new(0).parse_all(&component) {
        match payload.unwrap() {
            Payload::CodeSectionEntry(body) => code.extend(body.get_operators_reader().unwrap().into_iter().flatten()),
            Payload::CustomSection(section) if let KnownCustom::Name(kinds) = section.as_known() => {
                let Some(Name::Function(names)) = kinds.flatten().find(|it| matches!(it, Name::Function(_))) else {
                    break;
                };
                let routine = names.into_iter().flatten().find(|it| it.name == "__multi3").unwrap();
                return assert!(!code.contains(&Operator::Call { function_index: routine.index }));
            }
            _ => {}
        }
    }
    panic!("its functions have no names");
}
