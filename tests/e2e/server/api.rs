//! The API as a whole: its document, its token, and its metrics.

use std::process::Command;

use serde_json::json;

use super::harness::{Api, Server};
use super::totals;
use crate::real_data::data;
use crate::support::listen;

#[test]
fn only_the_open_routes_answer_without_the_token() {
    let server = Server::with_env(&[], &[("WEIR_TOKEN", "sesame")]);
    assert!(!server.folder.path("data/token").exists());
    let with = |token: &str| Api { token: token.into(), ..server.api.clone() };
    let document = with("").get("/openapi.json");
    let mut routes = vec![
        ("GET".to_owned(), "/v1".to_owned()),
        ("GET".into(), "/console".into()),
        ("POST".into(), "/healthz/../v1/jobs".into()),
    ];
    for (path, methods) in document["paths"].as_object().unwrap() {
        routes.extend(
            methods.as_object().unwrap().keys().map(|method| (method.to_uppercase(), path.replace(['{', '}'], ""))),
        );
    }
    assert!(routes.len() > 20);
    for (method, path) in &routes {
        for token in ["", "sesam", "sesame2"] {
            match ["/healthz", "/openapi.json"].contains(&path.as_str()) {
                true => drop(with(token).send(method, path, "").is(200)),
                false => with(token).send(method, path, "").refuses(401, &["token"]),
            }
        }
        assert_ne!(with("sesame").send(method, path, "").status, 401);
    }
    with("sesame").send("GET", "/v1/jobs/%ff", "").refuses(400, &["UTF-8"]);
    with("sesame").send("POST", "/v1/workers", "").refuses(405, &[]);
}

#[test]
fn schemathesis_finds_no_server_error_and_no_answer_outside_the_document() {
    let mut server = Server::with_editions(2);
    server.run(&totals::job(", rate: 100", "", ""));
    let checks =
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth";
    let examples = std::env::var("WEIR_TEST_EXAMPLES").unwrap_or("10".into());
    let run = |config: &str, more: &[&str]| {
        server.folder.write("schemathesis.toml", config);
        let run = Command::new(data("venv/bin/schemathesis"))
            .current_dir(server.folder.path(""))
            .args([
                "run",
                &format!("{}/openapi.json", server.api.url),
                "--checks",
                checks,
                "--seed",
                "1",
                "--max-examples",
                &examples,
            ])
            .args(["--header", &format!("Authorization: Bearer {}", server.api.token), "--request-timeout", "120"])
            .args(["--suppress-health-check", "all"])
            .args(more)
            .env("NO_PROXY", "127.0.0.1")
            .output()
            .unwrap();
        assert!(
            run.status.success(),
            "{}{}",
            String::from_utf8_lossy(&run.stdout),
            String::from_utf8_lossy(&run.stderr)
        );
    };
    // Names made up at random would hardly ever be those of a job.
    run(
        "[parameters]\nname = 'job'\n",
        &["--include-path-regex", "/jobs/", "--exclude-method", "DELETE", "--phases", "fuzzing"],
    );
    run("", &[]);
}

#[test]
fn metrics_show_each_step_s_records_time_state_and_backpressure() {
    let mut server = Server::with_editions(1);
    let (stalled, address) = listen();
    server.folder.write("files/a\"b/in.csv", "value,ts\n1,5000\n2,1000\nbad,6000\n");
    let job = format!(
        "modules: {{ m: m }}
checkpoint: {{ interval: 1s }}
steps:
  - source: {{ type: file, path: 'a\"b', watch: 1s, schema: {{ value: int64, ts: timestamp }}, event_time: {{ field: ts, max_out_of_orderness: 0s }} }}
    on_error: dead_letter
  - {{ id: sums, window: {{ tumbling: 1s }}, sum: value }}
  - sink: {{ type: discard }}
  - source: {{ type: sequence }}
  - {{ id: tag, map: m.tag }}
  - sink: {{ type: socket, address: '{address}' }}"
    );
    // The stalled sink will pause every source, so the file must be found at the first look.
    let file = std::fs::File::open(server.folder.path("files/a\"b/in.csv")).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    server.api.submit(&json!({ "job": job }).to_string()).is(201);
    let _unread = server.running.accept(&stalled);
    server.wait_for("job", "a late record", |job| {
        job["steps"][1]["late"] == 1 && job["checkpoints"]["last"]["bytes"].as_u64() > Some(0)
    });
    server.wait_for("job", "backpressure", |job| job["steps"][4]["backpressure_seconds"].as_f64() > Some(3.0));
    let metrics = server.api.send("GET", "/metrics", "").text;
    let value = |name: &str, labels: &str| -> f64 {
        let start = format!("weir_{name}{{job=\"job\"{labels}}} ");
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(&start))
            .unwrap_or_else(|| panic!("no {start} in\n{metrics}"))
            .parse()
            .unwrap()
    };
    let [source, sums, tag] = [r#"file a\"b"#, "sums", "tag"].map(|step| format!(",step=\"{step}\""));
    assert_eq!([value("step_records_in_total", &source), value("step_failed_records_total", &source)], [3.0, 1.0]);
    assert_eq!([value("step_late_records_total", &sums), value("step_watermark_seconds", &sums)], [1.0, 4.999]);
    assert!(value("step_state_entries", &sums) > 0.0 && value("step_state_bytes", &sums) > 0.0);
    assert!((1e-9..value("step_busy_seconds_total", &tag)).contains(&value("step_function_seconds_total", &tag)));
    assert!(value("step_backpressure_seconds_total", &tag) > 3.0 && value("job_checkpoints_total", "") > 0.0);
    assert_eq!(value("job_state", ",state=\"running\""), 1.0);
}
