//! What the API shows of a running job: its graph, its subtasks, its bottleneck and samples of its records.

use std::io::Write;
use std::time::Duration;

use serde_json::{Value, json};

use super::harness::{Api, Server};
use crate::cluster::harness::Cluster;
use crate::support::{json, listen, module};

fn with_probes() -> Server {
    let server = Server::new(&[]);
    server.install("m", &module("tests/guests/probes"));
    server
}

fn tail(server: &Server, arguments: &str) -> Vec<Value> {
    server.command(&format!("job tail job {arguments}")).run().succeeds().stdout.lines().map(json).collect()
}

#[test]
fn a_job_s_graph_has_each_step_s_inputs_chain_and_subtasks() {
    let mut server = with_probes();
    let steps = "parallelism: 2
steps:
  - { id: numbers, parallelism: 1, source: { type: sequence, from: 1, to: 100 } }
  - { id: picky, parallelism: 2, on_error: dead_letter, map: { function: m.misbehave, config: { how: no, every: 10 } } }
  - { id: sums, key_by: { function: m.next }, sum: value }
  - { id: first, partition: global, sink: { type: discard } }
  - { id: refused, input: picky.errors, sink: { type: discard } }";
    server.api.submit(&format!("name: job\nmodules: {{ m: m }}\n{steps}")).is(201);
    let steps = server.wait_for_state("finished")["steps"].take();
    let of_each = |pointer: &str| json!(Vec::from_iter(steps.as_array().unwrap().iter().map(|it| it.pointer(pointer))));
    assert_eq!(of_each("/verb"), json!(["source", "map", "sum", "sink", "sink"]));
    assert_eq!(of_each("/inputs/0/output"), json!([null, "numbers", "picky", "sums", "picky.errors"]));
    assert_eq!(of_each("/inputs/0/partitioner"), json!([null, "rebalance", "hash by that key", "global", null]));
    assert_eq!(of_each("/inputs/1"), json!([null, null, null, null, null]));
    assert_eq!((&steps[1]["chain"], &steps[1]["outputs"]), (&steps[4]["chain"], &json!(["picky", "picky.errors"])));
    assert_eq!([&steps[1]["subtasks"][0]["records_in"], &steps[1]["subtasks"][1]["records_in"]], [50, 50]);
    assert_eq!([&steps[3]["subtasks"][0]["records_in"], &steps[3]["subtasks"][1]["records_in"]], [90, 0]);
    server.command("job tail job").run().exits(1, &["is finished"]);
    let rerun = server.api.update(json!({ "dry_run": true })).is(200);
    assert_eq!(rerun["notes"], json!(["the job had finished, so it runs again from the beginning"]));
}

#[test]
fn a_sample_has_an_output_s_records_in_order() {
    let mut server = with_probes();
    server.run(&format!(
        "steps:
  - source: {{ type: sequence, from: 1, rate: 1000 }}
  - {{ id: picky, on_error: dead_letter, map: {{ function: m.misbehave, config: {{ how: {}, every: 10 }} }} }}
  - sink: {{ type: file, path: out }}",
        "é".repeat(20_000)
    ));
    for arguments in ["picky -n 12", "--records 12"] {
        let values = Vec::from_iter(tail(&server, arguments).iter().map(|record| record["value"].as_i64().unwrap()));
        assert!(values.len() == 12 && values.is_sorted_by(|a, b| a < b), "{values:?}");
        assert!(values.iter().all(|value| value % 10 != 0));
    }
    let error = tail(&server, "picky.errors -n 1").remove(0);
    assert!(error["step"] == "picky" && error["error"].as_str().unwrap().ends_with("é…"), "{error}");
    server.command("job tail job pikcy").run().exits(2, &["did you mean `picky`?"]);

    let mut following = server.command("job tail job").spawn();
    assert!(following.next_record()["value"].is_i64());
    server.api.post("stop", json!({})).is(200);
    following.finish().succeeds();
}

#[test]
fn a_followed_log_shows_each_new_line_once() {
    let (mut server, (listener, address)) = (Server::new(&[]), listen());
    server.install("m", &super::harness::edition(1));
    let source = format!("{{ type: socket, address: '{address}', format: json, schema: {{ value: int64 }} }}");
    let steps = format!("source: {source}, map: {{ function: m.tag, config: {{ greeting: hello }} }}");
    server.api.submit(&format!("name: job\nmodules: {{ m: m }}\nsteps: [{steps}, sink: {{ type: discard }}]")).is(201);
    let (mut peer, mut following) = (server.running.accept(&listener), server.command("job logs job --follow").spawn());
    let mut followed = String::new();
    for greetings in 1..=3 {
        peer.write_all(b"{\"value\":0}\n").unwrap();
        while followed.matches("hello").count() < greetings {
            followed += &(following.next_line().unwrap() + "\n");
        }
    }
    assert_eq!(server.command("job logs job").run().succeeds().stdout, followed);
}

#[test]
fn a_sample_cuts_a_long_record_and_stays_json() {
    let (mut server, (listener, address)) = (Server::new(&[]), listen());
    let source = format!("{{ type: socket, address: '{address}', format: json, schema: {{ word: string }} }}");
    server.api.submit(&format!("name: job\nsteps: [source: {source}, sink: {{ type: discard }}]")).is(201);
    let mut peer = server.running.accept(&listener);
    let line = format!("{{\"word\":\"{}\"}}\n", "é".repeat(20_000));
    std::thread::spawn(move || {
        while peer.write_all(line.as_bytes()).is_ok() {
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    let record = tail(&server, "-n 1").remove(0);
    let text = record["cut"].as_str().unwrap();
    assert!(text.starts_with(r#"{"word":"é"#) && text.ends_with("é…") && text.len() < 17_000, "{text}");
}

#[test]
fn a_sample_comes_from_each_worker_and_has_the_fields_of_swapped_code() {
    let mut cluster = Cluster::new(0, &[1, 1]);
    let server = &mut cluster.server;
    ["v1", "v2"].iter().for_each(|version| server.install("m", &module(&format!("guest-examples/shop/{version}"))));
    let steps = "steps: [source: { type: sequence, rate: 100 }, { id: price, partition: rebalance, map: m.price }, sink: { type: discard }]";
    server.run(&format!("parallelism: 2\ncheckpoint: {{ url: state }}\n{steps}"));
    server.api.swap_to(2).is(200);
    let api = &server.api;
    server.running.wait_for("records of both subtasks", |_| {
        let lines = api.get("/v1/jobs/job/sample?step=price")["lines"].take();
        let has =
            |from| lines.as_array().unwrap().iter().any(|it| it["from"] == from && it.to_string().contains("reduced"));
        (has("0") && has("1")).then_some(())
    });
}

#[test]
fn the_bottleneck_is_the_slow_step_and_not_those_that_wait_for_it() {
    let (mut server, (stalled, address)) = (with_probes(), listen());
    let submit = |server: &Server, name: &str, steps: String| {
        server.api.submit(&format!("name: {name}\nmodules: {{ m: m }}\nchaining: false\nsteps: [{steps}]")).is(201)
    };
    let (endless, discard) = ("source: { type: sequence }, map: m.next", "sink: { type: discard }");
    submit(&server, "easy", format!("source: {{ type: sequence, rate: 10 }}, {discard}"));
    submit(&server, "function", format!("{endless}, {{ id: slow, map: m.dawdle }}, map: m.next, {discard}"));
    submit(&server, "sink", format!("{endless}, {{ id: slow, sink: {{ type: socket, address: '{address}' }} }}"));
    let _unread = server.running.accept(&stalled);
    for name in ["function", "sink"] {
        server.wait_for(name, "its bottleneck", |job| job["bottleneck"] == "slow");
    }
    server.wait_for("easy", "a rate", |job| job["rate"].as_f64() > Some(0.0) && job["bottleneck"].is_null());
}

#[test]
fn a_step_s_watermark_names_the_slowest_split_of_all_its_sources() {
    let mut server = Server::new(&[]);
    let source = |id: &str, address: &str| {
        let time = "schema: { ts: timestamp }, event_time: { field: ts, max_out_of_orderness: 0s }";
        format!("{{ id: {id}, source: {{ type: socket, address: '{address}', format: json, {time} }} }}")
    };
    let [(left, first), (right, second)] = [listen(), listen()];
    let rest = "{ id: n, input: [a, b], window: { tumbling: 1s }, aggregate: { n: count() } }, sink: { type: discard }";
    server.api.submit(&format!("steps: [{}, {}, {rest}]", source("a", &first), source("b", &second))).is(201);
    let mut peers = [server.running.accept(&left), server.running.accept(&right)];
    for (peer, time, holder, watermark) in
        [(0, 5000, "b", None), (1, 9000, "a", Some(4999)), (0, 20_000, "b", Some(8999))]
    {
        peers[peer].write_all(format!("{{\"ts\":{time}}}\n").as_bytes()).unwrap();
        server.wait_for("job", "the slowest split", |job| {
            let window = &job["steps"][2];
            window["held_by"]["source"] == holder && window["watermark"].as_i64() == watermark
        });
    }
}

#[test]
fn a_link_s_pass_stands_in_for_the_token_but_cannot_outlast_itself() {
    let mut server = Server::new(&[]);
    let printed = server.command("console").run().succeeds().stdout;
    let log = |server: &mut Server| {
        server.running.wait_for("its link", |it| Some(it.stderr()).filter(|log| log.contains("console")))
    };
    for text in [printed, log(&mut server)] {
        assert!(!text.contains(&server.api.token));
        let pass = text.split_once(&format!("{}/#", server.api.url)).unwrap().1.lines().next().unwrap();
        let api = Api { token: pass.into(), ..server.api.clone() };
        api.get("/v1/jobs");
        for route in ["/v1/passes", "/v1/heartbeats"] {
            api.send("POST", route, "").refuses(401, &["only the token"]);
        }
    }
    let public = log(&mut Server::new(&["--behind-proxy"]));
    assert!(public.contains("`weir console`") && !public.contains("pass."), "{public}");
}
