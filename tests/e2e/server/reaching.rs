//! What a server lets functions reach, and swaps of functions that do.

use serde_json::json;

use super::harness::Server;
use crate::peers::serve_lines;
use crate::probes::{numbers, sorted};
use crate::support::{Folder, module};

fn with_suite(options: &[&str]) -> Server {
    let server = Server::new(options);
    server.install("m", &module("tests/suite/rust"));
    server
}

#[test]
fn a_job_may_allow_only_what_the_operator_does() {
    let submit = |server: &Server, allow: &str| {
        server.api.submit(&format!(
            "name: job
modules: {{ m: m }}
steps:
- source: {{ type: collection, records: [notes/a.txt] }}
- map: {{ function: m.contents, allow: {allow} }}
- sink: {{ type: file, path: out }}"
        ))
    };
    let mut server = with_suite(&["--allow-net", "127.0.0.0/8:9", "--allow-path", "."]);
    submit(&server, "{ tcp: ['127.0.0.1:*'] }").refuses(400, &["`127.0.0.0/8:9`", "--allow-net '127.0.0.1:*'"]);
    submit(&server, "{ http: ['localhost:9'] }").refuses(400, &["does not let functions connect to `localhost:9`"]);
    submit(&server, "{ read: [../data] }").refuses(400, &["outside the folders"]);
    submit(&server, "{ read: [..] }").refuses(400, &["holds the server's own data"]);
    server.folder.write("files/notes/a.txt", "noted");
    submit(&server, "{ tcp: ['127.0.0.1:9'], read: [notes] }").is(201);
    server.wait_for_state("finished");
    assert_eq!(Vec::from_iter(server.folder.records("files/out")), [json!({ "value": "noted" })]);
    submit(&with_suite(&[]), "{ tcp: ['127.0.0.1:9'] }").refuses(400, &["it allows nothing"]);
}

#[test]
fn every_instance_of_a_concurrent_function_changes_at_one_cut() {
    let ports = ["old", "new"].map(|name| serve_lines(move |line| Some(format!("{name} {line}\n"))));
    let mut server = with_suite(&["--allow-net", "127.0.0.1:*"]);
    server.run(&format!(
        "steps:
- source: {{ type: sequence, from: 0, rate: 2000 }}
- map: {{ function: m.label, config: {{ prefix: a }} }}
- id: ask
  map: {{ function: m.ask, config: {{ host: 127.0.0.1, port: {} }}, allow: {{ tcp: ['127.0.0.1:*'] }}, concurrency: 5 }}
- sink: {{ type: file, path: out }}",
        ports[0]
    ));
    assert_eq!(server.api.post("swap", json!({ "config": { "ask": { "port": ports[1] } } })).is(200)["in_place"], true);
    let answers = server.output();
    let cut = answers.iter().position(|record| record["value"].as_str().unwrap().starts_with("new")).unwrap();
    for (at, record) in answers.iter().enumerate() {
        assert_eq!(record["value"], format!("{} a 0/1 {at}", if at < cut { "old" } else { "new" }));
    }
}

#[test]
fn a_source_function_with_a_new_config_goes_on_from_its_position() {
    let mut server = with_suite(&[]);
    server.run(
        "steps:
- { id: in, source: { type: function, function: m.count_up, config: { to: 1000000000000 } } }
- { id: few, filter: { function: m.within, config: { least: 1, most: 1000 } } }
- sink: { type: file, path: out }
- { input: in, sink: { type: discard } }",
    );
    let answer = server.api.post("swap", json!({ "config": { "in": { "to": 2_000_000_000_000_i64 } } })).is(200);
    assert_eq!(answer["in_place"], false, "{answer}");
    assert_eq!(server.api.post("swap", json!({ "config": { "few": { "least": 0 } } })).is(200)["in_place"], true);
    assert!(sorted(numbers(server.output(), "value")).into_iter().eq(1..=1000));
}

#[test]
fn https_needs_a_certificate_that_the_machine_trusts() {
    let server = Server::new(&["--listen", "0.0.0.0:0"]);
    let place = server.api.url.replace("https://0.0.0.0", "localhost");
    let fetch = || {
        let folder = Folder::new().with("url", format!("\"https://{place}/healthz\""));
        let call = server.folder.weir(["test"]).arg(module("tests/suite/rust")).arg("fetch");
        call.arg(format!("--allow={{ http: ['{place}'] }}")).stdin(std::fs::File::open(folder.path("url")).unwrap())
    };
    fetch().run().exits(1, &["cannot be reached", "certificate"]);
    assert_eq!(fetch().env("SSL_CERT_FILE", "data/certificate.pem").run().succeeds().records().len(), 1);
}
